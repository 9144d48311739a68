"""Cells as sets of strings, and which columns of text look as if they held such."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftgate.records import Integers, StringColumn, StringKind
from driftgate.string_sets import TEXT, StringSets
from driftgate.tables import limits
from driftgate.tables.cells import BLANKS, Column, as_text, decoded, is_list, written_out
from driftgate.tables.formulas import unescape

JUDGED_ROWS = 2000
# A category that passes through pandas or a spreadsheet comes out spelled otherwise.
_RESPELLED = {r"^(-?\d+)\.0$": r"\1", "^(true|TRUE)$": "True", "^(false|FALSE)$": "False"}
_BEGINS_AS_STRINGS = re.compile(r"""[\[{]+["']""")


def parse_strings(columns: Mapping[str, Column], kinds: Mapping[str, StringColumn], rows: int) -> StringSets:
    """Both are by the stream's names."""
    return StringSets.of(rows, ((name, *_strings(each, kinds[name].kind)) for name, each in columns.items()))


def _strings(column: Column, kind: StringKind) -> tuple[Integers, pa.Array]:
    """The row of each string, and the strings."""
    cells = decoded(column.cells)
    if is_list(cells.type) and (flat := decoded(cells.flatten())).type in (pa.string(), pa.large_string()):
        found = [(_owners(cells), flat)]
    elif pa.types.is_nested(cells.type):
        found = [_of_objects(range(len(cells)), cells.to_pylist())]
    else:
        found = _of_text(Column(column.name, unescape(as_text(cells)), column.first_row), kind)
    owners = np.concatenate([rows for rows, _ in found])
    strings = pa.concat_arrays([each.cast(TEXT) for _, each in found])
    lengths = pc.binary_length(strings).fill_null(0).to_numpy()
    if lengths.max(initial=0) > limits.CELL_BYTES:
        problem = f"a string is over the limit of {limits.size(limits.CELL_BYTES)}. Shorten it."
        raise column.refusal(int(owners[lengths.argmax()]), problem)
    return (owners, strings) if lengths.all() else (owners[lengths > 0], strings.filter(lengths > 0))


def _owners(lists: pa.Array) -> Integers:
    return np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())


def _of_text(column: Column, kind: StringKind) -> list[tuple[Integers, pa.Array]]:
    """A cell may also be a list or an object that was written out."""
    text = column.cells
    rows = pc.indices_nonzero(pc.match_substring_regex(text, r"^[\[{]")).to_pylist()
    cells = zip(rows, text.take(pa.array(rows, pa.int64())).to_pylist(), strict=True)
    objects = {}
    for row, cell in cells:
        if (found := written_out(cell)) is not None:
            objects[row] = found
        elif kind == "tokens" and _BEGINS_AS_STRINGS.match(cell):
            raise column.refusal(row, "a list is cut short, or is not JSON. Write it as JSON.")
    is_plain = ~np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(BLANKS)))
    is_plain[list(objects)] = False
    owners, plain = np.flatnonzero(is_plain), text.filter(is_plain)
    if kind == "tokens":
        words = pc.ascii_split_whitespace(plain)
        owners, plain = owners[_owners(words)], words.flatten()
    else:
        for spellings, usual in _RESPELLED.items():
            plain = pc.replace_substring_regex(plain, spellings, usual)
    return [(owners, plain), _of_objects(list(objects), list(objects.values()))]


def _of_objects(rows: Sequence[int], cells: list[Any]) -> tuple[Integers, pa.Array]:
    found = [list(_within(cell, "", names_keys=True)) for cell in cells]
    owners = np.repeat(np.array(rows, np.int64), np.array([len(each) for each in found], np.int64))
    return owners, pa.array([string for each in found for string in each], TEXT)


def _within(value: Any, path: str, *, names_keys: bool = False) -> Iterator[str]:
    """{"a.dll": ["f"]} holds `a.dll` and `a.dll:f`, and [{"name": ".text"}] holds `name:.text`."""
    if isinstance(value, dict) or (isinstance(value, list) and all(map(_is_entry, value))):
        for key, below in value.items() if isinstance(value, dict) else value:
            if names_keys and below not in (None, 0):
                yield str(key)
            if not (names_keys and below in (0, 1)):
                yield from _within(below, f"{path}{key}:"[: limits.NAME_CHARACTERS])
    elif isinstance(value, list | tuple | set):
        for each in value:
            yield from (path + each,) if each and isinstance(each, str) else _within(each, path)
    elif text := _spelled(value):
        yield path + text


def _spelled(value: object) -> str:
    if isinstance(value, float):  # A measure would hardly ever recur unless it is rounded.
        return (
            "" if value != value else f"{value:.0f}" if value.is_integer() else f"{float(f'{value:.2g}'):g}"
        )
    return (
        value.decode(errors="backslashreplace")
        if isinstance(value, bytes)
        else ""
        if value is None
        else str(value)
    )


def _is_entry(item: object) -> bool:
    """Arrow and pandas give a map as a list of pairs."""
    if isinstance(item, list) and len(item) == 2:
        return isinstance(item[0], str) and not isinstance(item[1], str)
    return isinstance(item, tuple) and len(item) == 2


def likely_kind(cells: pa.Array) -> StringKind | None:
    """What a column of text looks like. None for one whose text hardly recurs, or is dates."""
    text = as_text(cells[:JUDGED_ROWS])
    text = text.filter(pc.invert(pc.is_in(pc.ascii_lower(text), pa.array(BLANKS))))
    if pc.match_substring_regex(text, r"^(\d{4}-\d\d|\d\d?[./]\d\d?[./]\d\d)").true_count * 2 >= len(text):
        return None
    words = pc.ascii_split_whitespace(text).flatten()
    distinct, distinct_words = len(text.unique()), len(words.unique())
    is_varied = distinct > distinct_words or distinct * 3 > len(text)
    if is_varied and len(words) >= 1.5 * len(text) and distinct_words * 1.5 <= len(words):
        return "tokens"
    return "category" if 1 < distinct <= len(text) / 2 else None
