"""Decides what each column of a table of samples is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from driftgate.errors import InputError
from driftgate.phrases import listed, quoted
from driftgate.records import StringColumn, StringKind
from driftgate.tables.choices import Choices, DecimalMark
from driftgate.tables.grid import PLAIN_NAMES, Grid, is_nameless
from driftgate.tables.names import column_key, find_column, hash_columns
from driftgate.tables.nesting import parents, usual_length
from driftgate.tables.numbers import count_numbers
from driftgate.tables.strings import likely_kind

_JUDGED_ROWS = 100
_MOST_HINTS = 50
_PLAIN_NAME = re.compile(r"[\w -]+")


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
    string_columns: dict[str, StringColumn] = field(default_factory=dict)
    """The stream's, and then any new ones."""
    likely_strings: dict[str, StringKind] = field(default_factory=dict)
    """The columns of metadata that look as if they could be features."""
    absent_is_zero: bool = False
    clean_label: str | None = None
    """Where the format says which label is clean."""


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
    strings: dict[str, str] = field(default_factory=dict)
    """The column behind each of the stream's columns of strings that has one."""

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
    ignored = [column for name in choices.ignore for column in find_within(name, columns)]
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


def find_within(name: str, columns: Sequence[str]) -> list[str]:
    """The column of that name, or else those of the nested object or the list that has it."""
    if column := find_column(name, columns):
        return [column]
    return [column for column in columns if column.startswith((f"{name}.", f"{name}["))]


def find_strings(
    grid: Grid, roles: Roles, choices: Choices, known: Mapping[str, StringColumn], features: Sequence[str]
) -> tuple[dict[str, StringColumn], dict[str, str]]:
    """The known and the chosen columns of strings, and the table's column behind each that has one."""
    free = [column for column in grid.columns if column not in roles.ignored]
    kinds, behind = dict(known), {name: found for name in known if (found := find_column(name, free))}
    chosen: dict[StringKind, Sequence[str]] = {"tokens": choices.tokens, "category": choices.category}
    for kind, name in ((kind, name) for kind, names in chosen.items() for name in names):
        if not (column := find_column(name, free)):
            if find_column(name, roles.ignored):
                raise InputError(f"{quoted(name)} is ignored, so --{kind} cannot make it a feature.")
            if grid.columns and not find_column(name, list(known)):
                raise InputError(f"It has no column {quoted(name)}, only {listed(free)}. Check --{kind}.")
            continue
        own = next((own for own, found in behind.items() if found == column), column)
        if column in (*roles.named, roles.family) or find_column(column, PLAIN_NAMES):
            raise InputError(
                f"{quoted(column)} names, dates or labels the samples, so it cannot be a feature."
            )
        if kinds[own].kind != kind if own in kinds else find_within(column, features):
            held = f"--{kinds[own].kind}" if own in kinds else "numbers"
            raise InputError(f"{quoted(column)} is read as {held} already, so --{kind} cannot apply to it.")
        kinds.setdefault(own, StringColumn(kind, column in grid.sometimes_absent()))
        behind[own] = column
    return kinds, behind


def find_sets(grid: Grid, roles: Roles, text: Sequence[str]) -> dict[str, StringColumn]:
    """The nested columns that are sets with no flag: all but lists of numbers of many lengths."""
    nested, absent = grid.nested(), grid.sometimes_absent()
    return {
        column: StringColumn("tokens", column in absent)
        for column in text
        if column in nested and _may_be_feature(column, roles) and usual_length(grid, column) is None
    }


def likely_strings(grid: Grid, roles: Roles, text: Sequence[str]) -> dict[str, StringKind]:
    columns = [column for column in text[:_MOST_HINTS] if _may_be_feature(column, roles)]
    batch = next(grid.batches(columns), None) if columns else None
    nested = grid.nested()
    return {
        column: kind
        for column in (columns if batch else ())
        if batch and (kind := "tokens" if column in nested else likely_kind(batch.column(column)))
    }


def _may_be_feature(column: str, roles: Roles) -> bool:
    reserved = find_column(column, (*PLAIN_NAMES, "extractor")) or hash_columns([column])
    return not reserved and column != roles.family


def find_contents(
    grid: Grid, roles: Roles, known_features: Sequence[str], *, are_data: bool = False
) -> Contents:
    """are_data: whether columns come and go, so that a name that differs at all may be another feature."""
    taken = {*roles.named, *roles.ignored, *roles.strings.values()}
    free = [column for column in grid.columns if column not in taken]
    has_keys = grid.format in ("json", "jsonl", "records")
    loose = [
        column
        for column in free
        if ((not has_keys and _PLAIN_NAME.fullmatch(column)) if are_data else "::" not in column)
    ]
    known = _match_features(known_features, free, loose)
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
    # An object that is null in some rows leaves an empty column beside those of its keys.
    objects = parents(grid.columns) if len(numeric) < len(rest) else set()
    return Contents(
        known,
        numeric=[column for column in named if numeric.get(column)],
        empty=[column for column in named if column not in numeric and column not in objects],
        text=[column for column in named if numeric.get(column) is False],
    )


def _match_features(known: Sequence[str], columns: Sequence[str], loose: Sequence[str]) -> dict[str, str]:
    """By exact name. The `loose` columns match despite case and spacing too, where that leaves no doubt."""
    present = set(columns)
    matched = {feature: feature for feature in known if feature in present}
    if len(matched) < len(known):
        spare = {column: column_key(column) for column in loose if column not in matched}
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


def require_columns(typed: Choices, columns: Sequence[str], features: Sequence[str] = ()) -> None:
    """A remembered column may be absent, but a flag that was just given must take effect.

    Ignoring one of the stream's `features` does, since it lets a table lack it.
    """
    named = [(role, name) for role, name in typed if role.endswith("_column") and name]
    for role, name in (*named, *(("ignore", name) for name in typed.ignore)) if columns else ():
        if not (find_within(name, columns) or (role == "ignore" and find_within(name, features))):
            raise InputError(
                f"It has no column {quoted(name)}, only {listed(columns)}. Check --{role.replace('_', '-')}."
            )
