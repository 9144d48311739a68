"""Decides what each column of a table of samples is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.tables.choices import Choices, DecimalMark
from driftgate.tables.grid import PLAIN_NAMES, Grid, is_nameless
from driftgate.tables.names import column_key, find_column, hash_columns
from driftgate.tables.numbers import count_numbers

_JUDGED_ROWS = 100


@dataclass(frozen=True)
class Layout:
    """How a table is read. `features` has the stream's names for them; the rest have the table's own."""

    format: str
    encoding: str | None
    assumed_word: str | None
    """Where the encoding is a code page that was assumed, a word as it was read."""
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
    family_column: str | None = None
    """It is among the metadata too."""


@dataclass(frozen=True)
class Roles:
    """The columns that are found by name."""

    id: str | None
    time: str | None
    label: str | None
    incumbent: str | None
    ignored: tuple[str, ...]
    family: str | None
    """Unlike the others, it is read as metadata is."""

    @property
    def named(self) -> list[str]:
        return [column for column in (self.id, self.time, self.label, self.incumbent) if column]


@dataclass(frozen=True)
class Contents:
    """The columns that are found by what they hold."""

    known: dict[str, str]
    """The column of each known feature that has one."""
    numeric: list[str]
    empty: list[str]
    text: list[str]


def find_roles(columns: Sequence[str], choices: Choices) -> Roles:
    """A chosen column that the table lacks gives way to the plain name, and then is simply absent."""
    ignored = [column for name in choices.ignore if (column := find_column(name, columns))]
    names = (choices.id_column, choices.time_column, choices.label_column, choices.incumbent_column)
    found = [find_column(name, columns) if name else None for name in names]
    for column, count in Counter(filter(None, found)).items():
        if count > 1:
            raise InputError(f"The column {column!r} is chosen twice. Give each flag a column of its own.")
    taken = {*ignored, *found}
    free = [column for column in columns if column not in taken]
    for role, name in enumerate(PLAIN_NAMES):
        found[role] = found[role] or find_column(name, free)
    id_column, time, label, incumbent = (None if column in ignored else column for column in found)
    family = find_column(choices.family_column or "family", free) or find_column("family", free)
    return Roles(id_column, time, label, incumbent, tuple(ignored), None if family in found else family)


def find_contents(grid: Grid, roles: Roles, known_features: Sequence[str]) -> Contents:
    taken = {*roles.named, *roles.ignored}
    known = _match_features(known_features, [column for column in grid.columns if column not in taken])
    taken.update(known.values())
    rest = [column for column in grid.columns if column not in taken]
    numeric = _hold_numbers(grid, rest)
    # Beside --label-column family, a column `label` of 0 and 1 would give the answer away as a feature.
    numeric.update((column, False) for name in PLAIN_NAMES if (column := find_column(name, rest)))
    # A family is known only after labeling, and an empty column of digests is no feature.
    numeric.update((column, False) for column in rest if column == roles.family)
    numeric.update((column, False) for column in hash_columns(rest) if column not in numeric)
    # Without a name, the first column is the index that pandas and R write.
    if nameless := [c for c in grid.columns[1:] if c.startswith("(column ") and numeric.get(c)]:
        raise InputError(f"There are numbers but no name in {listed(nameless)}. Name or remove it.")
    named = [column for column in rest if not is_nameless(column)]
    return Contents(
        known,
        numeric=[column for column in named if numeric.get(column)],
        empty=[column for column in named if column not in numeric],
        text=[column for column in named if numeric.get(column) is False],
    )


def _match_features(known: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """By exact name, or else despite case and spacing where that leaves no doubt."""
    present = set(columns)
    matched = {feature: feature for feature in known if feature in present}
    if len(matched) < len(known):
        spare = {column: column_key(column) for column in columns if column not in matched}
        lost = {feature: column_key(feature) for feature in known if feature not in matched}
        uses = Counter([*spare.values(), *lost.values()])
        by_key = {key: column for column, key in spare.items() if uses[key] == 2}
        matched |= {feature: by_key[key] for feature, key in lost.items() if key in by_key}
    return matched


def _hold_numbers(grid: Grid, columns: Sequence[str]) -> dict[str, bool]:
    """For each column that holds anything, whether at least half of its first values look like numbers.

    A stray word thus leaves a column numeric, and is refused when it is read.
    """
    numeric = dict.fromkeys(grid.declared_numeric().intersection(columns), True) if columns else {}
    undecided = [column for column in columns if column not in numeric]
    for batch in grid.batches(undecided) if undecided else ():
        for part in (batch[:_JUDGED_ROWS], batch[_JUDGED_ROWS:]):
            counts = zip(undecided, *count_numbers(part.select(undecided)), strict=True)
            numeric |= {column: bool(numbers * 2 >= filled) for column, numbers, filled in counts if filled}
            if not (undecided := [column for column in undecided if column not in numeric]):
                return numeric
    return numeric
