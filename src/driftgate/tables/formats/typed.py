"""Tables whose columns have types: Parquet and Feather files, Arrow tables and pandas frames."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftgate.tables import limits
from driftgate.tables.cells import LISTS, from_objects, is_list
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content
from driftgate.tables.grid import Grid, Nested
from driftgate.tables.numbers import numeric_columns

if TYPE_CHECKING:
    import pandas as pd

NESTED_ROWS = 4096
"""Rows of a table in memory that are read at once, where one cell may hold thousands of values."""


class ArrowGrid(Grid):
    format = "arrow"

    def __init__(self, table: pa.Table) -> None:
        for name, numbers in _range_index(table.schema, table.num_rows).items():
            table = table.append_column(name, pa.array(numbers))
        self._table = table
        super().__init__(table.schema.names)

    def has_more_rows_than(self, most: int) -> bool:
        return bool(self._table.num_rows > most)

    def declared_numeric(self) -> set[str]:
        return numeric_columns(self.columns, self._table.schema)

    def nested(self) -> dict[str, Nested]:
        return _nested(self.columns, self._table.schema)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        table = self._table.select([self.positions[column] for column in columns])
        most = NESTED_ROWS if _nested(columns, table.schema) else limits.CHUNK_ROWS
        for batch in table.to_batches(min(most, limits.chunk_rows(len(columns)))):
            if batch.num_rows:
                yield _renamed(batch, columns)


class FeatherGrid(ArrowGrid):
    """Arrow's own files and streams."""

    format = "feather"

    def __init__(self, content: Content, _choices: Choices) -> None:
        from pyarrow import feather

        with content.seekable().open() as file:
            is_stream = content.head(1) == b"\xff"
            table = pa.ipc.open_stream(file).read_all() if is_stream else feather.read_table(file)
        table.validate(full=True)  # Arrow trusts the offsets in a file.
        super().__init__(table)


class ParquetGrid(Grid):
    format = "parquet"

    def __init__(self, content: Content, _choices: Choices) -> None:
        from pyarrow.parquet import ParquetFile

        self._content = content.seekable()
        # With a buffer, a large row group is read a page at a time.
        self._file = ParquetFile(
            self._content.open(), buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
        )
        metadata, self._schema = self._file.metadata, self._file.schema_arrow
        self._index = _range_index(self._schema, metadata.num_rows)
        super().__init__([*self._schema.names, *self._index])

    def has_more_rows_than(self, most: int) -> bool:
        """By its row groups, since those are what is read."""
        metadata = self._file.metadata
        return sum(abs(metadata.row_group(n).num_rows) for n in range(metadata.num_row_groups)) > most

    def declared_numeric(self) -> set[str]:
        return numeric_columns(self.columns[: len(self._schema)], self._schema)

    def nested(self) -> dict[str, Nested]:
        return _nested(self.columns, self._schema)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        names = [*self._schema.names, *self._index]
        wanted = [names[self.positions[column]] for column in columns]
        stored = [name for name in wanted if name not in self._index]
        start, rows = 0, limits.chunk_rows(len(columns))
        if any(self._schema.field(name).type.num_fields for name in stored):
            rows = min(rows, self._nested_rows)
        for batch in self._file.iter_batches(rows, columns=stored or names[:1]):
            for name, numbers in self._index.items():
                batch = batch.append_column(name, pa.array(numbers[start : start + batch.num_rows]))
            start += batch.num_rows
            if batch.num_rows:
                yield _renamed(batch.select(wanted), columns)

    @cached_property
    def _nested_rows(self) -> int:
        """As many as make a chunk in the row group with the longest lists."""
        groups = map(self._file.metadata.row_group, range(self._file.metadata.num_row_groups))
        values = (
            sum(max(0, group.column(n).num_values - group.num_rows) for n in range(group.num_columns))
            // max(group.num_rows, 1)
            for group in groups
        )
        return max(1, limits.CHUNK_STRINGS // (1 + max(values, default=0)))


class FrameGrid(Grid):
    format = "frame"

    def __init__(self, frame: "pd.DataFrame", choices: Choices) -> None:
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self._frame = frame.reset_index(named) if named else frame
        self._types = self._frame.dtypes.tolist()
        self._decimal = choices.decimal
        super().__init__(self._frame.columns.tolist())

    def declared_numeric(self) -> set[str]:
        return {name for name, kind in zip(self.columns, self._types, strict=True) if kind.kind in "biuf"}

    def nested(self) -> dict[str, Nested]:
        return self._nested

    @cached_property
    def _nested(self) -> dict[str, Nested]:
        found: dict[str, Nested] = {}
        for position, kind in enumerate(self._types):
            if kind == np.dtype(object) or hasattr(kind, "pyarrow_dtype"):
                kinds = set(map(type, self._frame.iloc[:, position].dropna()[:NESTED_ROWS]))
                if not kinds.isdisjoint((*LISTS, dict)):
                    found[self.columns[position]] = "object" if dict in kinds else "list"
        return found

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for rows in self._slices(len(columns)):
            yield self._batch(rows, columns)

    def parts(
        self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch | NDArray[Any]]]:
        """Plain numbers leave pandas as one matrix, which spares its cost per column."""
        positions = [self.positions[feature] for feature in features]
        types = {self._types[position] for position in positions}
        if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in types):
            yield from super().parts(others, features, absent_is_zero)
            return
        common = np.result_type(np.float32, *types)
        for rows in self._slices(len(others) + len(features)):
            yield self._batch(rows, others), rows.take(positions, axis=1).to_numpy(common)

    def _slices(self, width: int) -> Iterator["pd.DataFrame"]:
        step, count = limits.chunk_rows(width), len(self._frame)
        step = min(step, NESTED_ROWS) if self._nested else step
        for start in range(0, count, step):
            yield self._frame if count <= step else self._frame.iloc[start : start + step]

    def _batch(self, rows: "pd.DataFrame", columns: Sequence[str]) -> pa.RecordBatch:
        cells = [from_objects(rows.iloc[:, self.positions[column]], self._decimal) for column in columns]
        return pa.record_batch(cells, names=list(columns))


def _nested(names: Sequence[str], schema: pa.Schema) -> dict[str, Nested]:
    return {
        name: "list" if is_list(kind) else "object" if pa.types.is_struct(kind) else "map"
        for name, kind in zip(names, schema.types, strict=False)
        if kind.num_fields
    }


def _range_index(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas saves an index of consecutive ids as a note in the schema, and not as a column."""
    try:
        named = [i for i in schema.pandas_metadata["index_columns"] if isinstance(i, dict) and i["name"]]
        ranges = {str(index["name"]): range(index["start"], index["stop"], index["step"]) for index in named}
    except (LookupError, TypeError, ValueError):  # There is no such note, or it is another program's.
        return {}
    return {name: ids for name, ids in ranges.items() if len(ids) == rows and name not in schema.names}


def _renamed(batch: pa.RecordBatch, columns: Sequence[str]) -> pa.RecordBatch:
    return batch if batch.schema.names == list(columns) else batch.rename_columns(list(columns))
