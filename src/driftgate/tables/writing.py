"""Writes a table as CSV or Parquet, a batch at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from driftgate.errors import InputError
from driftgate.tables.formulas import escape
from driftgate.tables.outputs import Kind, Output
from driftgate.tables.source import STANDARD_STREAM


def table_output(
    path: Path, kind: Kind | None = None, find_work: Callable[[Path], str | None] | None = None
) -> Output | Path:
    """Where `write_table` may write, checked before the work begins."""
    if path == STANDARD_STREAM:
        return path
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: Tables are written as CSV or Parquet. End the name in .csv or .parquet.")
    return Output(path, kind, find_work)


def write_table(to: Output | Path, batches: Iterable[Mapping[str, Any]]) -> None:
    """Each batch maps the same column names to sequences or arrays. A batch with no rows gives the header.

    to: from `table_output`, or the path of a new file
    """
    output = table_output(to) if isinstance(to, Path) else to
    if isinstance(output, Path):
        sys.stdout.flush()
        _write_csv(sys.stdout.buffer, _tables(batches))
        sys.stdout.buffer.flush()
        return
    with output.open() as file:
        (_write_csv if output.path.suffix.lower() == ".csv" else _write_parquet)(file, _tables(batches))


def _tables(batches: Iterable[Mapping[str, Any]]) -> Iterator[pa.Table]:
    for batch in batches:
        columns = [pa.array(values, from_pandas=True) for values in batch.values()]
        # Nothing but None has no type, and later batches may have text there.
        typed = [cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells for cells in columns]
        yield pa.table(typed, names=list(batch))


def _write_csv(file: IO[bytes], tables: Iterator[pa.Table]) -> None:
    for number, table in enumerate(tables):
        if number == 0:
            _write_rows(file, pa.table([[name] for name in table.column_names], names=table.column_names))
        _write_rows(file, table)


def _write_rows(file: IO[bytes], table: pa.Table) -> None:
    columns, quoting = table.columns, "none"
    for n, cells in enumerate(columns):
        if cells.type in (pa.string(), pa.large_string()) or pa.types.is_dictionary(cells.type):
            columns[n] = escape(cells.cast(pa.string()))
            # Arrow quotes all text or none, and none is kinder to cut and awk.
            if pc.any(pc.match_substring_regex(columns[n], r'[,;"\t\r\n]')).as_py():
                quoting = "needed"
    options = arrow_csv.WriteOptions(include_header=False, quoting_style=quoting)
    arrow_csv.write_csv(pa.table(columns, names=table.column_names), file, options)


def _write_parquet(file: IO[bytes], tables: Iterator[pa.Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = pa.table({})
    for first in tables:
        if first.num_rows:  # An empty batch does not know its types.
            break
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))
