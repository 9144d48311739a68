"""Opens nested cells into columns: an object into its keys, and a list of numbers into its places.

Any other list stays one column, and so does an object whose keys are data. `strings.py` reads those.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftgate.errors import InputError
from driftgate.phrases import counted
from driftgate.tables import limits
from driftgate.tables.cells import LISTS, Column, as_text, from_objects, is_list, written_out
from driftgate.tables.choices import Choices
from driftgate.tables.grid import Grid, Nested, check_name
from driftgate.tables.names import column_key
from driftgate.tables.numbers import is_numeric

Record = dict[str, Any]
Opener = Callable[[Column, Sequence[str], int | None], Sequence[pa.Array]]
"""A nested column, the names that are wanted of it and the value of an absent key -> the cells of each"""
MOST_FIELDS = 1000
USUAL_LENGTH_SHARE = 0.8
_NULL = type(None)
_NUMBERS = {int, float, bool, _NULL}
_SCALARS = {str, *_NUMBERS}


@dataclass
class _Objects:
    """Those that the records have at one path."""

    is_chosen: bool
    count: int = 0
    keys: Counter[str] = field(default_factory=Counter)
    kinds: set[type] = field(default_factory=set)
    item_kinds: set[type] = field(default_factory=set)

    @property
    def have_data_as_keys(self) -> bool:
        """As imports have, where each library is a key."""
        kinds, item_kinds = self.kinds - {_NULL}, self.item_kinds - {_NULL}
        if kinds and kinds.issubset(LISTS):
            odd_keys = sum(not str(key).isidentifier() for key in self.keys)
            if item_kinds <= {str}:
                return odd_keys > 0 or any(count < self.count for count in self.keys.values())
            # Some functions are imported by number, or come as objects.
            if item_kinds - _NUMBERS and 2 * odd_keys > len(self.keys):
                return True
        return len(self.keys) > MOST_FIELDS and not kinds.isdisjoint((str, *LISTS))


class Survey:
    """The columns that records have between them. {"pe": {"size": 1}} has the column `pe.size`."""

    def __init__(self, records: Iterable[Record], choices: Choices, known: Collection[str] = ()) -> None:
        chosen = (*choices.tokens, *choices.category, *choices.ignore)
        self._chosen = set(map(column_key, chosen))
        self._objects: dict[str, _Objects] = {}
        self._counts, self._lists = Counter[str](), dict[str, bool]()  # and whether any has an item
        self.rows = self.items = 0
        for record in records:
            self.rows += 1
            self._note(record, "")
        opened = parents([*known, *chosen])
        self._whole = {
            path
            for path, found in self._objects.items()
            if found.is_chosen or (path not in opened and (found.have_data_as_keys or self._lists.get(path)))
        }
        # Some programs write one item as an object and several as a list, and others an empty object as [].
        for path in (self._objects.keys() & self._lists.keys()) - self._whole:
            if not self._lists[path]:
                del self._lists[path], self._counts[path]
        self._counts.update({path: self._objects[path].count for path in self._whole})
        self.columns = [
            name for name in self._counts if not self._whole or self._whole.isdisjoint(parents([name]))
        ]

    @cached_property
    def nested(self) -> dict[str, Nested]:
        kinds: dict[str, Nested] = dict.fromkeys(self._lists, "list")
        kinds.update(dict.fromkeys(self._whole, "map"))
        return {name: kinds[name] for name in self.columns if name in kinds}

    @property
    def sometimes_absent(self) -> set[str]:
        return {name for name in self.columns if self._counts[name] < self.rows}

    @property
    def empty_objects(self) -> set[str]:
        empty = {path for path, found in self._objects.items() if not (found.kinds or found.is_chosen)}
        return empty.union(path for path, has_items in self._lists.items() if not has_items)

    def flattened(self, record: Record) -> Record:
        return dict(self._leaves(record, "")) if self._objects else record

    def _leaves(self, record: Record, prefix: str) -> Iterator[tuple[str, object]]:
        for key, value in record.items():
            name = f"{prefix}{key}" if prefix else key
            if isinstance(value, dict) and str(name) not in self._whole:
                yield from self._leaves(value, f"{name}.")
            else:
                yield name, value

    def _note(self, record: Record, prefix: str) -> None:
        if not prefix and _SCALARS.issuperset(map(type, record.values())):
            self._counts.update(record.keys())
            return
        for key, value in record.items():
            name = f"{prefix}{key}" if prefix else key
            if isinstance(value, dict):
                self._note_object(value, str(name))
                continue
            self._counts[name] += 1
            if isinstance(value, LISTS):
                self._lists[name] = self._lists.get(name) or len(value) > 0
                self.items += len(value)

    def _note_object(self, value: Record, path: str) -> None:
        if path not in self._objects:
            check_name(path)  # before it is repeated for each key below it
            self._objects[path] = _Objects(column_key(path) in self._chosen)
        found, lists = self._objects[path], [each for each in value.values() if isinstance(each, LISTS)]
        found.count += 1
        if found.is_chosen:
            self.items += len(value) + sum(map(len, lists))
            return
        found.keys.update(key for key, each in value.items() if each is not None)
        found.kinds.update(map(type, value.values()))
        found.item_kinds.update(type(next(iter(each), None)) for each in lists)
        self._note(value, f"{path}.")


def cells_of(
    records: list[Record], keys: Sequence[str], absent: int | None, choices: Choices
) -> list[pa.Array]:
    """records: flattened"""
    # In a sparse table, most columns have nothing in any one group of rows.
    present = set(chain.from_iterable(records)) if len(records[0]) < len(keys) else keys
    nothing = pa.array([absent] * len(records), pa.string() if absent is None else pa.int64())
    found = {
        key: from_objects([record.get(key, absent) for record in records], choices.decimal)
        for key in set(keys).intersection(present)
    }
    return [found.get(key, nothing) for key in keys]


def parents(names: Iterable[str]) -> set[str]:
    """`pe` and `pe.bytes` for `pe.bytes[0]`."""
    return {name[: mark.start()] for name in names for mark in re.finditer(r"[.\[]", name)}


def unnested(grid: Grid, choices: Choices, known: Collection[str], *, takes_new: bool) -> Grid:
    """known: the stream's features and columns of strings. Without `takes_new`, only their cells are opened."""
    names = (
        re.fullmatch(r"(.+)\[(\d{1,5})\]", name) for name in (*known, *choices.ignore) if name[-1:] == "]"
    )
    lengths = dict(sorted((found[1], int(found[2]) + 1) for found in names if found))
    if not (grid.nested() or lengths):
        return grid
    needed = parents(known)
    chosen = set(map(column_key, (*choices.tokens, *choices.category, *choices.ignore)))

    def to_open(*kinds: Nested) -> list[str]:
        if takes_new and len(grid.nested()) > limits.LIST_COLUMNS:
            raise InputError(
                f"It has {len(grid.nested()):,} columns of lists or objects, and the limit is {limits.LIST_COLUMNS:,}. "
                "If their names are data, put them in one object, and name that with --tokens."
            )
        return [
            name
            for name, kind in grid.nested().items()
            if kind in kinds and column_key(name) not in chosen
            if name in needed or (takes_new and kind != "map")
        ]

    surveys = {name: Survey(_records(grid, name), choices, known) for name in to_open("object", "map")}
    if surveys:
        grid = _Opened(grid, {n: (s.columns, partial(_open_object, s, choices)) for n, s in surveys.items()})
        for survey in surveys.values():
            grid.own_nested |= survey.nested
            grid.own_absent |= survey.sometimes_absent
            grid.own_empty |= survey.empty_objects
    if takes_new:
        lengths = {name: usual_length(grid, name) or 0 for name in to_open("list")} | lengths
    places: dict[str, tuple[list[str], Opener]] = {
        name: ([f"{name}[{place}]" for place in range(length)], partial(_open_list, length))
        for name, length in lengths.items()
        if length and name in grid.positions and column_key(name) not in chosen
        if name not in known and f"{name}[{length - 1}]" not in grid.positions
    }
    return _Opened(grid, places) if places else grid


def usual_length(grid: Grid, name: str) -> int | None:
    """That of a column's lists of numbers, or 0 if they have many lengths. None if it holds other things."""
    for batch in grid.batches([name]):
        cells = batch.column(0)
        if not is_list(cells.type):
            if cells.null_count < len(cells):
                return _usual(lists) if all(map(_is_numbers, lists := _parsed(cells))) else None
        elif len(cells.flatten()):
            is_numbers = is_numeric(cells.type.value_type)
            return _commonest(pc.list_value_length(cells).to_pylist()) if is_numbers else None
    return None


def _usual(lists: list[Any]) -> int | None:
    return _commonest([len(each or ()) for each in lists]) if any(lists) else None


def _commonest(lengths: list[int | None]) -> int:
    """A few lists of another length are mistakes, and are refused when they are read."""
    counts = Counter(filter(None, lengths))
    [(length, count)] = counts.most_common(1)
    return length if count >= USUAL_LENGTH_SHARE * counts.total() else 0


def _is_numbers(cell: object) -> bool:
    return cell is None or (isinstance(cell, list) and set(map(type, cell)) <= _NUMBERS)


def _parsed(cells: pa.Array) -> list[Any]:
    """Cells that agree on no type come as JSON."""

    def parsed(text: str) -> Any:
        return text or None if (found := written_out(text)) is None else found

    is_typed = pa.types.is_nested(cells.type)
    return list(cells.to_pylist() if is_typed else map(parsed, as_text(cells).to_pylist()))


def _records(grid: Grid, name: str) -> Iterator[Record]:
    for batch in grid.batches([name]):
        yield from _as_records(name, batch.column(0))


def _as_records(name: str, cells: pa.Array) -> list[Record]:
    return [{} if cell is None else {name: cell} for cell in _parsed(cells)]


def _open_object(
    survey: Survey, choices: Choices, column: Column, names: Sequence[str], absent: int | None
) -> Sequence[pa.Array]:
    return cells_of(
        list(map(survey.flattened, _as_records(column.name, column.cells))), names, absent, choices
    )


def _open_list(length: int, column: Column, names: Sequence[str], _absent: int | None) -> Sequence[pa.Array]:
    cells = column.cells
    if not (is_list(cells.type) and is_numeric(cells.type.value_type)):
        lists = _parsed(cells)
        if wrong := [row for row, cell in enumerate(lists) if not _is_numbers(cell)]:
            raise column.refusal(
                wrong[0], f"a list of {length:,} numbers is needed. Correct or empty the cell."
            )
        # As text, a number of any size is read by the same rules as in a column of its own.
        texts = [cell and [None if each is None else str(each) for each in cell] for cell in lists]
        cells = pa.array(texts, pa.list_(pa.string()))
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    if (is_wrong := (lengths != length) & (lengths > 0)).any():
        raise column.refusal(
            row := int(is_wrong.argmax()),
            f"the list has {counted(int(lengths[row]), 'number')} where the stream has {length:,}. "
            "Correct it, or leave the column out with --ignore.",
        )
    flat, starts = cells.flatten(), np.cumsum(lengths) - lengths
    places = (int(name[len(column.name) + 1 : -1]) for name in names)
    return [flat.take(pa.array(starts + place, mask=lengths == 0)) for place in places]


class _Opened(Grid):
    """Another grid, in which some columns have given way to those that they hold."""

    def __init__(self, grid: Grid, opened: dict[str, tuple[list[str], Opener]]) -> None:
        self._grid, self._openers = grid, {name: opener for name, (_, opener) in opened.items()}
        self._source = {name: source for source, (names, _) in opened.items() for name in names}
        self.own_nested = {name: kind for name, kind in grid.nested().items() if name not in opened}
        self.own_absent, self.own_empty = set(grid.sometimes_absent()), set(grid.empty_objects())
        self.format, self.encoding, self.assumed_word = grid.format, grid.encoding, grid.assumed_word
        self.delimiter = grid.delimiter
        super().__init__(
            [n for name in grid.columns for n in (opened[name][0] if name in opened else [name])]
        )

    def nested(self) -> dict[str, Nested]:
        return self.own_nested

    def sometimes_absent(self) -> set[str]:
        return self.own_absent

    def empty_objects(self) -> set[str]:
        return self.own_empty

    def has_more_rows_than(self, most: int) -> bool:
        return self._grid.has_more_rows_than(most)

    def declared_numeric(self) -> set[str]:
        places = (name for name, source in self._source.items() if name.startswith(f"{source}["))
        return self._grid.declared_numeric().union(places)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (batch for batch, _ in self._pairs(columns, (), None))

    def parts(
        self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch | NDArray[Any]]]:
        return self._pairs(others, features, 0 if absent_is_zero else None)

    def _pairs(
        self, others: Sequence[str], features: Sequence[str], absent: int | None
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
        plain = [name for name in features if name not in self._source]
        sources = [self._source.get(name, name) for name in others]
        sources = list(dict.fromkeys([*sources, *(self._source[n] for n in features if n in self._source)]))
        first_row, step = 0, limits.chunk_rows(len(others) + len(features))
        for batch, numbers in self._grid.parts(sources, plain, absent == 0):
            arrays = map(pa.array, numbers.T) if isinstance(numbers, np.ndarray) else numbers.columns
            whole = dict(zip([*sources, *plain], [*batch.columns, *arrays], strict=True))
            rows = max(len(batch), len(numbers))
            for at in range(0, rows, step):
                found = {n: Column(n, cells[at : at + step], first_row + at) for n, cells in whole.items()}
                yield self._batch(found, others, None), self._batch(found, features, absent)
            first_row += rows

    def _batch(self, found: dict[str, Column], names: Sequence[str], absent: int | None) -> pa.RecordBatch:
        cells = {name: column.cells for name, column in found.items()}
        wanted = defaultdict[str, list[str]](list)
        for name in names:
            if name in self._source:
                wanted[self._source[name]].append(name)
        for source, own in wanted.items():
            cells.update(zip(own, self._openers[source](found[source], own, absent), strict=True))
        return pa.record_batch([cells[name] for name in names], names=list(names))
