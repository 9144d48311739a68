"""The fast path of `/score`: plain JSON rows go straight into a matrix.

Every other body, and so every error, goes to the reader in tables/formats/json_rows.py. That one would be too slow
here: scoring one row of 20 features takes 2.3 ms through it and 0.2 ms this way, and it loads Arrow and pandas, which
add 63 MB to the server.
"""

import re
from operator import itemgetter
from typing import Any

import numpy as np
from pydantic_core import from_json

from driftgate.records import Floats
from driftgate.tables.limits import CHUNK_ROWS, NAME_CHARACTERS
from driftgate.workflows.scoring import Served

NUMBERS = frozenset((int, float, type(None)))
SPREADSHEET_ID = re.compile(r"'|(Total|TOTAL|Grand Total)$|\d[.,]\d+E")
MOST_CELLS = 8_000_000
Row = dict[str, Any]


def plain_rows(body: bytes, served: Served) -> tuple[Floats, list[str] | None] | None:
    """[rows, features] and the ids. None for anything that takes judgement, which the reader of tables has."""
    if served.scorer.manifest.string_columns:
        return None
    # An object or an array takes forty times its bytes once it is parsed.
    if body.count(b"{") + body.count(b"[") > CHUNK_ROWS:
        return None
    try:
        parsed = from_json(body, allow_inf_nan=False)
    except ValueError:
        return None
    rows, manifest = parsed if isinstance(parsed, list) else [parsed], served.scorer.manifest
    if set(map(type, rows)) != {dict} or len(rows) * len(manifest.features) > MOST_CELLS:
        return None
    if not served.places.keys().isdisjoint(served.choices.ignore):
        return None
    ids = None
    if (id_column := served.choices.id_column or "id") in rows[0]:
        ids = [row.pop(id_column, None) for row in rows]
        if not all(map(_is_plain_id, ids)):
            return None
    elif not all(row.keys() <= served.places.keys() for row in rows):
        return None  # another key may be the id, spelled otherwise
    try:
        values = _sparse(rows, served.places) if manifest.absent_is_zero else _dense(rows, manifest.features)
    except (KeyError, TypeError, OverflowError):
        return None
    return values, ids


def _is_plain_id(cell: object) -> bool:
    """Whether the reader of tables would neither change nor refuse it."""
    return (
        isinstance(cell, str)
        and 0 < len(cell) <= NAME_CHARACTERS
        and cell.isprintable()
        and cell == cell.strip()
        and not SPREADSHEET_ID.match(cell)
    )


def _dense(rows: list[Row], features: tuple[str, ...]) -> Floats:
    values, pick = np.empty((len(rows), len(features))), itemgetter(*features)
    for at, row in enumerate(rows):
        values[at] = _numbers(pick(row) if len(features) > 1 else (pick(row),))
    return values


def _sparse(rows: list[Row], places: dict[str, int]) -> Floats:
    values = np.zeros((len(rows), len(places)))
    for at, row in enumerate(rows):
        values[at, [places[name] for name in row]] = _numbers(tuple(row.values()))
    return values


def _numbers(cells: tuple[Any, ...]) -> tuple[Any, ...]:
    """numpy would read text and truth values too, but by other rules than the reader of tables."""
    if not NUMBERS.issuperset(map(type, cells)):
        raise TypeError
    return cells
