"""Decides what each column of a table of samples is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from driftgate.errors import InputError
from driftgate.tables.choices import Choices, DecimalMark
from driftgate.tables.grid import Grid
from driftgate.tables.names import column_key, find_column
from driftgate.tables.numbers import count_numbers


@dataclass(frozen=True)
class Layout:
    """How a table is read. `features` has the stream's names for them; the rest have the table's own."""

    format: str
    encoding: str | None
    delimiter: str | None
    decimal: DecimalMark | None
    columns: tuple[str, ...]
    id_column: str | None
    time_column: str | None
    label_column: str | None
    incumbent_column: str | None
    features: tuple[str, ...]
    metadata: tuple[str, ...]
    ignored: tuple[str, ...]
    date_in_name: datetime | None


@dataclass(frozen=True)
class Roles:
    """The columns that are found by name."""

    id: str | None
    time: str | None
    label: str | None
    incumbent: str | None
    ignored: tuple[str, ...]

    @property
    def named(self) -> list[str]:
        return [column for column in (self.id, self.time, self.label, self.incumbent) if column]


def find_roles(columns: Sequence[str], choices: Choices) -> Roles:
    """A chosen column that the table lacks gives way to the plain name, and then is simply absent."""
    ignored = [column for name in choices.ignore if (column := find_column(name, columns))]
    names = (choices.id_column, choices.time_column, choices.label_column, choices.incumbent_column)
    chosen = [find_column(name, columns) if name else None for name in names]
    for column, count in Counter(filter(None, chosen)).items():
        if count > 1:
            raise InputError(
                f"The column {column!r} is chosen for two purposes. Give each flag its own column."
            )
    free = [column for column in columns if column not in ignored and column not in chosen]
    plain = [
        find_column(name, free) if not column else None
        for name, column in zip(("id", "seen_at", "label"), chosen)
    ]
    found = [column or other for column, other in zip(chosen, [*plain, None], strict=True)]
    id_column, time, label, incumbent = (None if column in ignored else column for column in found)
    return Roles(id_column, time, label, incumbent, tuple(ignored))


def match_features(known: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """The column of each known feature that has one: by its exact name, or else despite case and spacing."""
    present = set(columns)
    matched = {feature: feature for feature in known if feature in present}
    if len(matched) < len(known):
        spare = {column: column_key(column) for column in columns if column not in matched}
        lost = {feature: column_key(feature) for feature in known if feature not in matched}
        uses = Counter([*spare.values(), *lost.values()])
        by_key = {key: column for column, key in spare.items() if uses[key] == 2}
        matched |= {feature: by_key[key] for feature, key in lost.items() if key in by_key}
    return matched


def sort_columns(grid: Grid, columns: Sequence[str]) -> tuple[set[str], set[str]]:
    """Which of these columns hold numbers, and which hold text. The rest hold nothing.

    A column is judged by the first batch in which it holds anything. If half of that looks like numbers it is
    numeric, so that a stray word is refused later and does not turn a feature into text.
    """
    numeric = grid.declared_numeric().intersection(columns) if columns else set()
    text: set[str] = set()
    undecided = {column: n for n, column in enumerate(c for c in columns if c not in numeric)}
    for batch in grid.batches(list(undecided)) if undecided else ():
        for column, position in list(undecided.items()):
            numbers, filled = count_numbers(batch.column(position))
            if filled:
                (numeric if numbers * 2 >= filled else text).add(column)
                del undecided[column]
        if not undecided:
            break
    return numeric, text
