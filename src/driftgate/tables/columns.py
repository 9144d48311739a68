"""Reads one column of a table by its name, whatever role it has."""

from collections.abc import Iterator

import numpy as np

from driftgate.records import Floats
from driftgate.tables.cells import Column, parse_families, parse_metadata
from driftgate.tables.choices import Choices
from driftgate.tables.grid import Grid
from driftgate.tables.limits import Allowance
from driftgate.tables.names import class_key
from driftgate.tables.nesting import unnested
from driftgate.tables.numbers import count_numbers, find_decimal, is_numeric, parse_numbers
from driftgate.tables.source import Opened, Source, grid_of, parse

ROWS_AT_ONCE = 2**14


def read_text(
    source: Source, choices: Choices, column: str, name: str, *, is_family: bool = False
) -> Iterator[list[str | None]]:
    return parse(_text, source, name, choices, column, is_family)


def read_numbers(source: Source, choices: Choices, column: str, name: str) -> Floats | None:
    """-> [rows], with NaN for a blank. None for a column of text."""
    parts = list(parse(_numbers, source, name, choices, column))
    return np.concatenate(parts) if parts else None


def _text(
    opened: Opened, allowance: Allowance, choices: Choices, column: str, is_family: bool
) -> Iterator[list[str | None]]:
    first_row, spellings = 0, dict[str, str]()
    for batch in _grid(opened, allowance, choices, column).batches([column]):
        for start in range(0, batch.num_rows, ROWS_AT_ONCE):
            cells = Column(column, batch.column(0)[start : start + ROWS_AT_ONCE], first_row + start)
            if is_family:  # `AgentTesla` and `agenttesla` are one.
                yield [name and spellings.setdefault(class_key(name), name) for name in parse_families(cells)]
            else:
                yield parse_metadata(cells)
        first_row += batch.num_rows


def _numbers(opened: Opened, allowance: Allowance, choices: Choices, column: str) -> Iterator[Floats]:
    grid, decimal, first_row = _grid(opened, allowance, choices, column), choices.decimal, 0
    for batch in grid.batches([column]):
        if is_numeric(batch.column(0).type):
            break
        [numbers], [filled] = count_numbers(batch)
        if numbers * 2 < filled:
            return
        if filled:
            decimal = decimal or find_decimal(batch, grid.delimiter)
            break
    for batch in grid.batches([column]):
        yield parse_numbers(batch, [column], first_row, decimal)[:, 0].astype(np.float64)
        first_row += batch.num_rows


def _grid(opened: Opened, allowance: Allowance, choices: Choices, column: str) -> Grid:
    return unnested(grid_of(opened, allowance, choices), choices, {column}, takes_new=False)
