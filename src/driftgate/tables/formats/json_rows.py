"""JSON Lines, and JSON arrays of objects."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from driftgate.errors import InputError
from driftgate.tables import limits
from driftgate.tables.cells import from_objects
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, blocks_of, check_unpacked
from driftgate.tables.grid import Grid, check_name, check_width
from driftgate.tables.limits import Allowance

BOM = b"\xef\xbb\xbf"
_OBJECT_COST = 8  # Python objects take several times the room of Arrow's cells.


def _flattened(record: dict[str, Any]) -> dict[str, object]:
    """{"pe": {"size": 1}} becomes {"pe.size": 1}."""
    return dict(_leaves(record, "")) if dict in set(map(type, record.values())) else record


def _leaves(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif value:
            check_name(prefix + key)  # before it is repeated for each key below it
            yield from _leaves(value, f"{prefix}{key}.")


class JsonGrid(Grid):
    """One object a line, or one array of objects. The columns are all the keys that any of them has."""

    def __init__(self, content: Content, allowance: Allowance, choices: Choices, *, is_array: bool) -> None:
        self._content, self._decimal = content, choices.decimal
        self.format = "json" if is_array else "jsonl"
        keys: dict[str, object] = {}
        self._rows, most = 0, allowance.rows(1)
        for record in self._records():
            keys.update(record)
            check_width(len(keys))
            self._rows += 1
            if self._rows > most:
                break  # It will be refused for that.
        self._keys = list(keys)
        super().__init__(self._keys)

    def has_more_rows_than(self, most: int) -> bool:
        return self._rows > most

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for records in self._groups():
            yield self._batch(records, columns, None)

    def parts(
        self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch | NDArray[Any]]]:
        for records in self._groups():
            yield (
                self._batch(records, others, None),
                self._batch(records, features, 0 if absent_is_zero else None),
            )

    def _batch(
        self, records: list[dict[str, object]], columns: Sequence[str], absent: int | None
    ) -> pa.RecordBatch:
        keys = [self._keys[self.positions[column]] for column in columns]
        # In a sparse table, most columns have nothing in any one group of rows.
        present = (
            set(keys).intersection(chain.from_iterable(records)) if len(records[0]) < len(keys) else None
        )
        nothing = pa.array([absent] * len(records), pa.string() if absent is None else pa.int64())
        cells = [
            from_objects([record.get(key, absent) for record in records], self._decimal)
            if present is None or key in present
            else nothing
            for key in keys
        ]
        return pa.record_batch(cells, names=list(columns))

    def _groups(self) -> Iterator[list[dict[str, object]]]:
        records = self._records()
        while group := list(islice(records, limits.chunk_rows(_OBJECT_COST * len(self.columns)))):
            yield group

    def _records(self) -> Iterator[dict[str, object]]:
        for row, record in enumerate(self._array() if self.format == "json" else self._lines(), 1):
            if not isinstance(record, dict):
                raise InputError(
                    f'Data row {row:,} is not a JSON object. Write rows like {{"id": "a", "size": 1}}.'
                )
            yield _flattened(record)

    def _array(self) -> Iterator[object]:
        with self._content.open() as stream:
            text = bytearray()
            for block in blocks_of(stream):
                text += block
                check_unpacked(len(text), limits.UNSTREAMED_BYTES)
        try:
            yield from from_json(text.removeprefix(BOM))
        except ValueError as error:
            raise InputError(f"It is not valid JSON ({error}). Correct it, or export it again.") from None

    def _lines(self) -> Iterator[object]:
        for number, line in self._numbered_lines():
            if len(line) >= limits.ROW_BYTES:
                limit = limits.size(limits.ROW_BYTES)
                raise InputError(f"Line {number:,} is over the limit of {limit}. Write one object a line.")
            try:
                if line := line.removeprefix(BOM).strip():
                    yield from_json(line)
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
                if not block.isspace():
                    yield from enumerate(block.split(b"\n"), number)
                number += block.count(b"\n")
