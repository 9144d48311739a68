"""Notices a stray quote in CSV, which takes all up to the next quote, rows included, for one cell."""

import pyarrow.compute as pc

from driftgate.phrases import quoted
from driftgate.tables.cells import Column


def refuse_stray_quote(column: Column, position: int, width: int, delimiter: str) -> None:
    text = bytes(column.cells.buffers()[2] or b"")  # Far quicker to search than the cells.
    if b"\n" in text or b"\r" in text:
        rows = pc.indices_nonzero(pc.match_substring(column.cells, delimiter))
        for row, cell in zip(rows.to_pylist(), column.cells.take(rows).to_pylist(), strict=True):
            if holds_rows(cell, position, width, delimiter):
                raise column.refusal(row, stray_quote_problem(cell))


def holds_rows(cell: str, position: int, width: int, delimiter: str) -> bool:
    """Whether its first line would complete its own row, and a later one would begin another."""
    first, *later = (line.count(delimiter) for line in cell.replace("\r", "\n").split("\n"))
    # Prose has a space after every comma. So may rows, but in those only the first cell can be quoted.
    is_prose = cell.count(delimiter) == (cell.count(f"{delimiter} ") if position else 0)
    return not is_prose and first >= width - 1 - position and any(count >= position for count in later)


def stray_quote_problem(cell: str) -> str:
    return (
        f"the quote before {quoted(cell)} is never closed on its line, and what follows looks like more rows. "
        "Close or remove the quote. If this is all one cell, save the table as xlsx or Parquet."
    )
