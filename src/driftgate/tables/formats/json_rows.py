"""JSON Lines, JSON arrays of objects, and lists of Python's dictionaries."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftgate.errors import InputError
from driftgate.tables import limits
from driftgate.tables.cells import parse_json
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, blocks_of, check_unpacked
from driftgate.tables.grid import Grid, Nested
from driftgate.tables.limits import Allowance
from driftgate.tables.nesting import Record, Survey, cells_of

BOM = b"\xef\xbb\xbf"
_OBJECT_COST = 8  # Python objects take several times the room of Arrow's cells.
_ITEMS_IN_CACHE, _ITEMS_A_COLUMN = 10_000, 500  # Arrow has a cost for each column of each group.
Part: TypeAlias = "tuple[pa.RecordBatch, pa.RecordBatch | NDArray[Any]]"


class RecordGrid(Grid):
    """Objects, perhaps nested. The columns are all the keys that any of them has."""

    format = "records"

    def __init__(self, read: Callable[[], Iterable[object]], allowance: Allowance, choices: Choices) -> None:
        """read: gives the objects anew each time."""
        self._read, self._choices = read, choices
        # With one row more than is allowed, it will be refused.
        self._survey = Survey(islice(self._records(), allowance.rows(1) + 1), choices)
        if self._survey.rows and not self._survey.columns:
            raise InputError("Its rows are all empty objects. Give them a feature, which may be 0 or null.")
        super().__init__(self._survey.columns)

    def has_more_rows_than(self, most: int) -> bool:
        return self._survey.rows > most

    def nested(self) -> dict[str, Nested]:
        return self._survey.nested

    def sometimes_absent(self) -> set[str]:
        return self._survey.sometimes_absent

    def empty_objects(self) -> set[str]:
        return self._survey.empty_objects

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for records in self._groups(len(self._first_group)):
            yield self._batch(records, columns, None)

    def parts(self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool) -> Iterator[Part]:
        places = {key: place for place, key in enumerate(self._keys(features))}

        def part(records: list[Record]) -> Part:
            numbers = _sparse(records, places, absent_is_zero) if len(records[0]) < len(places) else None
            if numbers is None:
                numbers = self._batch(records, features, 0 if absent_is_zero else None)
            return self._batch(records, others, None), numbers

        # Long lists are parsed twice as fast if a few at a time go to Arrow, while they are in the processor's cache.
        few = self._rows_with(_ITEMS_IN_CACHE + _ITEMS_A_COLUMN * len(self.columns))
        parts = map(part, self._groups(few))
        yield from islice(parts, 1)
        for _, alike in groupby(parts, _schemas):
            while some := list(islice(alike, max(1, len(self._first_group) // few))):
                yield _joined(some)

    def _keys(self, columns: Sequence[str]) -> list[str]:
        return [self._survey.columns[self.positions[column]] for column in columns]

    def _batch(self, records: list[Record], columns: Sequence[str], absent: int | None) -> pa.RecordBatch:
        cells = cells_of(records, self._keys(columns), absent, self._choices)
        return pa.record_batch(cells, names=list(columns))

    def _groups(self, rows: int) -> Iterator[list[Record]]:
        """The first is the one that is kept, and the others have this many rows."""
        if first := self._first_group:
            yield first
        if len(first) < self._survey.rows:
            records = map(self._survey.flattened, islice(self._records(), len(first), None))
            while group := list(islice(records, rows)):
                yield group

    @cached_property
    def _first_group(self) -> list[Record]:
        """Kept, since each question about the columns looks at it."""
        return list(
            map(self._survey.flattened, islice(self._records(), self._rows_with(limits.CHUNK_STRINGS)))
        )

    def _rows_with(self, items: int) -> int:
        """As many as hold about so many items in their lists, and no more than a chunk."""
        rows = min(items, limits.CHUNK_STRINGS) * self._survey.rows // (self._survey.items + 1)
        return max(1, min(rows, limits.chunk_rows(_OBJECT_COST * len(self.columns))))

    def _records(self) -> Iterator[Record]:
        for row, record in enumerate(self._read(), 1):
            if not isinstance(record, dict):
                raise InputError(
                    f'Data row {row:,} is not a JSON object. Write rows like {{"id": "a", "size": 1}}.'
                )
            yield record


def _schemas(part: Part) -> list[pa.Schema | None]:
    return [getattr(each, "schema", None) for each in part]


def _joined(parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    text, numbers = zip(*parts, strict=True)
    join = np.concatenate if isinstance(numbers[0], np.ndarray) else pa.concat_batches
    return pa.concat_batches(text), join(numbers)


def _sparse(records: list[Record], places: dict[str, int], absent_is_zero: bool) -> NDArray[Any] | None:
    """[rows, features], at a cost that follows the keys that are present. None unless they are plain numbers."""
    cells = [(row, places[k], each[k]) for row, each in enumerate(records) for k in each if k in places]
    if not all(type(value) in (int, float, bool) and abs(value) < 2**63 for _, _, value in cells):
        return None
    numbers = np.full((len(records), len(places)), 0.0 if absent_is_zero else np.nan)
    rows, columns, values = np.array(cells, np.float64).reshape(-1, 3).T
    numbers[rows.astype(np.int64), columns.astype(np.int64)] = values
    return numbers


class JsonGrid(RecordGrid):
    """One object a line, or one array of objects."""

    def __init__(self, content: Content, allowance: Allowance, choices: Choices, *, is_array: bool) -> None:
        self._content, self.format = content, "json" if is_array else "jsonl"
        super().__init__(self._array if is_array else self._lines, allowance, choices)

    def _array(self) -> Iterator[object]:
        with self._content.open() as stream:
            text = bytearray()
            for block in blocks_of(stream):
                text += block
                check_unpacked(len(text), limits.UNSTREAMED_BYTES)
        try:
            yield from parse_json(text.removeprefix(BOM))
        except ValueError as error:
            raise InputError(f"It is not valid JSON ({error}). Correct it, or export it again.") from None

    def _lines(self) -> Iterator[object]:
        for number, line in self._numbered_lines():
            if len(line) >= limits.ROW_BYTES:
                limit = limits.size(limits.ROW_BYTES)
                raise InputError(f"Line {number:,} is over the limit of {limit}. Write one object a line.")
            try:
                if line := line.removeprefix(BOM).strip():
                    yield parse_json(line)
            except ValueError as error:
                cause = str(error).replace("line 1 ", "")
                raise InputError(
                    f"Line {number:,} is not valid JSON ({cause}). Write one whole object a line."
                ) from None

    def _numbered_lines(self) -> Iterator[tuple[int, bytes]]:
        """A block at a time, so that long runs of blank lines are passed in one step."""
        number, unpacked = 1, 0
        with io.BufferedReader(self._content.open(), 2**20) as stream:
            while block := stream.read(2**16) + stream.readline(limits.ROW_BYTES):
                check_unpacked(unpacked := unpacked + len(block))
                lines = () if block.isspace() else io.BytesIO(block).readlines()
                yield from enumerate(lines, number)
                number += len(lines) or block.count(b"\n")
