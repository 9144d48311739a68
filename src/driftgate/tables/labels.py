"""Reads a table of labels."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from sys import getsizeof

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.records import Label
from driftgate.tables import limits
from driftgate.tables.cells import Column, parse_ids, parse_labels, parse_metadata
from driftgate.tables.choices import Choices
from driftgate.tables.dates import DateReader
from driftgate.tables.grid import Grid
from driftgate.tables.layout import find_contents, find_roles
from driftgate.tables.limits import Allowance
from driftgate.tables.names import find_column
from driftgate.tables.source import Opened, Source, grid_of, parse, source_name

_OF_LABELS = ("source", "known_at")
_BYTES_PER_LABEL = 160  # beside its texts
Fields = tuple[str, str, str | None, datetime | None]


def read_labels(source: Source, choices: Choices, *, name: str | None = None) -> list[Label]:
    """From the columns id, label and perhaps source and known_at. Rows with no label are skipped."""
    groups = parse(_grouped_labels, source, name or source_name(source), choices)
    return [Label(*fields) for group in groups for fields in group]


def holds_only_labels(source: Source, choices: Choices, features: Sequence[str], name: str) -> bool:
    """Ids and labels, and no features. Text beside them, such as the queue's reasons, does not matter."""
    [answer] = parse(_holds_only_labels, source, name, choices, features)
    return answer


def _holds_only_labels(
    opened: Opened, allowance: Allowance, choices: Choices, features: Sequence[str]
) -> Iterator[bool]:
    grid = grid_of(opened, allowance, choices)
    roles = find_roles(grid.columns, choices)
    contents = find_contents(grid, roles, features) if roles.id and roles.label else None
    of_labels = {find_column(name, grid.columns) for name in _OF_LABELS}
    yield contents is not None and not contents.known and set(contents.numeric) <= of_labels


def _grouped_labels(opened: Opened, allowance: Allowance, choices: Choices) -> Iterator[list[Fields]]:
    grid, held = grid_of(opened, allowance, choices), 0
    for group in _labels(grid, choices) if grid.columns else ():
        held += sum(
            _BYTES_PER_LABEL + getsizeof(sample_id) + getsizeof(who) for sample_id, _, who, _ in group
        )
        held += sum(map(getsizeof, {label for _, label, _, _ in group}))
        if held > allowance.label_bytes:
            raise allowance.refusal(f"Its labels take over {limits.size(allowance.label_bytes)} of memory")
        yield group


def _labels(grid: Grid, choices: Choices) -> Iterator[list[Fields]]:
    # What a stream ignores in its samples says nothing about a table of labels.
    roles = find_roles(grid.columns, Choices(id_column=choices.id_column, label_column=choices.label_column))
    if not (roles.id and roles.label):
        lacking = "label" if roles.id else "id"
        raise InputError(
            f"It has no column {lacking!r}, only {listed(grid.columns)}. "
            f"Rename the column, or name it with --{lacking}-column."
        )
    rest = [column for column in grid.columns if column not in (roles.id, roles.label)]
    source, known_at = (find_column(name, rest) for name in _OF_LABELS)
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
        yield [
            (sample_id, label, who, when and when.replace(tzinfo=UTC))
            for sample_id, label, who, when in zip(ids, classes, sources, times, strict=True)
            if label is not None
        ]
        first_row += batch.num_rows
