"""Reads a table of labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from itertools import compress
from sys import getsizeof

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.records import Label, is_digest
from driftgate.tables import limits
from driftgate.tables.cells import Column, parse_families, parse_ids, parse_labels, parse_metadata
from driftgate.tables.choices import Choices
from driftgate.tables.dates import DateReader
from driftgate.tables.grid import Grid
from driftgate.tables.layout import Roles, find_contents, find_roles, require_columns
from driftgate.tables.limits import Allowance
from driftgate.tables.names import find_column, hash_columns
from driftgate.tables.nesting import parents
from driftgate.tables.source import Opened, Source, grid_of, parse, source_name

_OF_LABELS = ("source", "known_at")
_BYTES_PER_LABEL = 180  # beside its texts


def read_labels(
    source: Source, choices: Choices, *, name: str | None = None, typed: Choices | None = None
) -> list[Label]:
    """From the columns id, label or family, and perhaps source and known_at. Rows that name neither are skipped.

    typed: those of the choices that were given for this very table, and not remembered from tables of samples.
    """
    typed = typed or Choices()
    if typed.incumbent_column or typed.tokens or typed.category:
        raise InputError(
            "--incumbent-column, --tokens and --category are for tables of samples. Leave them out."
        )
    groups = parse(_grouped_labels, source, name or source_name(source), choices, typed)
    return [label for group in groups for label in group]


def holds_only_labels(source: Source, choices: Choices, features: Sequence[str], name: str) -> bool:
    """Ids and labels, and no features. Text beside them, such as the queue's reasons, does not matter.

    features: the stream's, with its columns of strings.
    """
    [answer] = parse(_holds_only_labels, source, name, choices, features)
    return answer


def _holds_only_labels(
    opened: Opened, allowance: Allowance, choices: Choices, features: Sequence[str]
) -> Iterator[bool]:
    grid = grid_of(opened, allowance, choices)
    choices = grid.completed(choices)
    roles = replace(find_roles(grid.columns, choices), id=_roles(grid, choices).id)
    contents = find_contents(grid, roles, features) if roles.id and (roles.label or roles.family) else None
    of_labels = {find_column(name, grid.columns) for name in _OF_LABELS}
    nested = grid.nested().keys() & parents(features) if features else grid.nested()
    is_queue = (
        bool(features) and find_column("reason", grid.columns) is not None
    )  # Its metadata may be digits.
    yield (
        contents is not None
        and not (contents.known or nested)
        and (is_queue or set(contents.numeric) <= of_labels)
    )


def _grouped_labels(
    opened: Opened, allowance: Allowance, choices: Choices, typed: Choices
) -> Iterator[list[Label]]:
    grid, held = grid_of(opened, allowance, choices), 0
    require_columns(typed, grid.columns)
    for group in _labels(grid, grid.completed(choices), typed) if grid.columns else ():
        held += _BYTES_PER_LABEL * len(group)
        held += sum(getsizeof(text) for each in group for text in (each.sample_id, each.source, *each.hashes))
        held += sum(map(getsizeof, {text for each in group for text in (each.name, each.family)}))
        if held > allowance.label_bytes:
            raise allowance.refusal(f"Its labels take over {limits.size(allowance.label_bytes)} of memory")
        yield group


def _labels(grid: Grid, choices: Choices, typed: Choices) -> Iterator[list[Label]]:
    roles = _roles(grid, choices, typed.ignore)
    if not (roles.id and (roles.label or roles.family)):
        lacking = "label" if roles.id else "id"
        raise InputError(
            f"It has no column {lacking!r}, only {listed(grid.columns)}. "
            f"Rename the column, or name it with --{lacking}-column."
        )
    rest = [
        column
        for column in grid.columns
        if column not in (roles.id, roles.label, roles.family, *roles.ignored)
    ]
    source, known_at = (find_column(name, rest) for name in ("source", typed.time_column or "known_at"))
    hashes = hash_columns(rest)
    names = list(
        dict.fromkeys(filter(None, (roles.id, roles.label, roles.family, source, known_at, *hashes)))
    )
    dates = DateReader(choices.date_order, lambda: grid.batches([str(known_at)]))
    first_row = 0
    for batch in grid.batches(names):
        column = {name: Column(name, batch.column(name), first_row) for name in names}
        nothing = [None] * batch.num_rows
        classes = parse_labels(column[roles.label], choices) if roles.label else nothing
        families = parse_families(column[roles.family]) if roles.family else nothing
        # A row that says nothing, such as a closing note, needs no id either.
        is_said = [bool(name or family) for name, family in zip(classes, families, strict=True)]
        ids = parse_ids(column[roles.id], needed=pa.array(is_said))
        sources = parse_metadata(column[source]) if source else nothing
        times = dates.parse(column[known_at]).tolist() if known_at else nothing
        digests = [parse_metadata(column[name]) for name in hashes]
        yield [
            Label(
                ids[row],
                classes[row] or "",
                sources[row],
                when.replace(tzinfo=UTC) if (when := times[row]) else None,
                families[row],
                tuple(cell for cells in digests if (cell := cells[row]) and is_digest(cell)),
            )
            for row in compress(range(batch.num_rows), is_said)
        ]
        first_row += batch.num_rows


def _roles(grid: Grid, choices: Choices, ignore: tuple[str, ...] = ()) -> Roles:
    """What a stream ignores in its samples says nothing about a table of labels. Without ids, a hash will do."""
    chosen = Choices(
        **choices.model_dump(include={"id_column", "label_column", "family_column"}), ignore=ignore
    )
    roles = find_roles(grid.columns, chosen)
    if roles.label and roles.label == grid.usual.family_column:
        roles = replace(roles, family=roles.label)
    return replace(roles, id=roles.id or next(iter(hash_columns(grid.columns)), None))
