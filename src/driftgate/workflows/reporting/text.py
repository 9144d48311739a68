"""Watches the text that a stream keeps as metadata, since a new packer matters even where it is no feature."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import pyarrow as pa

from driftgate.drift.report import RisenString
from driftgate.drift.sampling import some_of
from driftgate.drift.strings import risen_in_text
from driftgate.errors import InputError
from driftgate.records import Integers, StringColumn
from driftgate.store import blocks
from driftgate.store.imports import BLOCK_SPAN
from driftgate.tables.cells import Column
from driftgate.tables.names import column_key
from driftgate.tables.strings import likely_kind, parse_strings
from driftgate.workflows.home import Snapshot

MOST_ROWS = 1000
MOST_COLUMNS = 20
MOST_CHARACTERS = 4000
OF_LABELS = ("label", "family")


def risen_in_metadata(tx: Snapshot, old: Integers, new: Integers) -> list[RisenString]:
    """old, new: the keys of distinct rows"""
    old, new = (keys[some_of(len(keys), MOST_ROWS)] for keys in (old, new))
    found: list[RisenString] = []
    for name, cells in _text(tx, np.append(old, new)).items():
        column = Column(name, pa.array(cells, pa.string()))
        if kind := likely_kind(column.cells):
            with suppress(InputError):  # Nobody has promised that it can be read as strings.
                strings = parse_strings({name: column}, {name: StringColumn(kind)}, len(cells))
                found += risen_in_text(strings, len(old))
    return found


def _text(tx: Snapshot, keys: Integers) -> dict[str, list[str | None]]:
    profile, cells = tx.profile, defaultdict[str, list[str | None]](lambda: [None] * len(keys))
    others = (*profile.string_columns, *OF_LABELS, profile.choices.get("family_column") or "")
    skipped = set(map(column_key, others))
    for block_id in np.unique(keys // BLOCK_SPAN).tolist():
        rows = np.flatnonzero(keys // BLOCK_SPAN == block_id)
        for name, column in blocks.metadata(tx, block_id).items():
            if column_key(name) not in skipped and (name in cells or len(cells) < MOST_COLUMNS):
                for row, place in zip(rows.tolist(), (keys[rows] % BLOCK_SPAN).tolist(), strict=True):
                    cells[name][row] = (cell := column[place]) and cell[:MOST_CHARACTERS]
    return cells
