"""Reads a table of labels."""

from collections.abc import Iterator
from datetime import UTC

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.records import Label
from driftgate.tables.cells import Column, parse_ids, parse_labels, parse_metadata
from driftgate.tables.choices import Choices
from driftgate.tables.dates import DateReader
from driftgate.tables.grid import Grid
from driftgate.tables.layout import find_roles
from driftgate.tables.names import find_column
from driftgate.tables.source import Source, open_grid, reading, source_name


def read_labels(source: Source, choices: Choices, *, name: str | None = None) -> list[Label]:
    """From the columns id, label and perhaps source and known_at. Rows with no label are skipped."""
    with reading(name or source_name(source)):
        grid = open_grid(source, choices)
        return list(_labels(grid, choices)) if grid.columns else []


def _labels(grid: Grid, choices: Choices) -> Iterator[Label]:
    # What a stream ignores in its samples says nothing about a table of labels.
    roles = find_roles(grid.columns, Choices(id_column=choices.id_column, label_column=choices.label_column))
    if not (roles.id and roles.label):
        lacking = "label" if roles.id else "id"
        raise InputError(
            f"It has no column {lacking!r}, only {listed(grid.columns)}. "
            f"Rename the column, or name it with --{lacking}-column."
        )
    rest = [column for column in grid.columns if column not in (roles.id, roles.label)]
    source, known_at = find_column("source", rest), find_column("known_at", rest)
    names = [name for name in (roles.id, roles.label, source, known_at) if name]
    dates = DateReader(choices.date_order, lambda: grid.batches([str(known_at)]))
    first_row = 0
    for batch in grid.batches(names):
        column = {name: Column(name, batch.column(name), first_row) for name in names}
        classes = parse_labels(column[roles.label], choices)
        nothing = [None] * len(classes)
        # A row that has no label, such as a closing note, needs no id either.
        ids = parse_ids(column[roles.id], needed=pa.array([label is not None for label in classes]))
        sources = parse_metadata(column[source]) if source else nothing
        times = dates.parse(column[known_at]).tolist() if known_at else nothing
        for sample_id, label, who, when in zip(ids, classes, sources, times, strict=True):
            if label is not None:
                yield Label(sample_id, label, who, when and when.replace(tzinfo=UTC))
        first_row += batch.num_rows
