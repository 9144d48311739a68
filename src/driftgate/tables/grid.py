"""What every format is read into: named columns, in batches of cells that are not yet interpreted."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import pyarrow as pa
from numpy.typing import NDArray

from driftgate.errors import InputError
from driftgate.phrases import listed, quoted
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.formulas import unescape_name
from driftgate.tables.names import column_key, find_column

HEADER_WITHIN_ROWS = 50
Nested = Literal["list", "object", "map"]
"""A map is an object whose keys are data, and so make no columns."""
PLAIN_NAMES = ("id", "seen_at", "label")
_NAMELESS = re.compile(r"\(column \d+\)|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


class Grid(ABC):
    """A table that can be read any number of times. A column without a name is called `(column N)`."""

    format: str
    encoding: str | None = None
    assumed_word: str | None = None
    delimiter: str | None = None
    usual = Choices()
    """Which field is what, where the format says so."""
    clean_label: str | None = None
    absent_is_zero = False
    """Whether the format leaves out what is 0."""

    def __init__(self, header: Sequence[object]) -> None:
        check_width(len(header))
        self.columns = tuple(unescape_name(str(name)) or f"(column {n})" for n, name in enumerate(header, 1))
        if len(set(self.columns)) < len(self.columns):
            repeated = [name for name, count in Counter(self.columns).items() if count > 1]
            raise InputError(
                f"More than one column is called {listed(repeated)}. "
                "The table needs a header that gives each column a name of its own."
            )
        check_name(max(self.columns, key=len, default=""))

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """These columns, in this order and under these names. No batch is empty."""

    def parts(
        self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch | NDArray[Any]]]:
        """Batches with their features set apart, as [rows, features] where a format has them so already."""
        for batch in self.batches([*others, *features]):
            yield batch.select(range(len(others))), batch.select(range(len(others), batch.num_columns))

    def has_more_rows_than(self, most: int) -> bool:
        counts = accumulate(batch.num_rows for batch in self.batches(self.columns[:1]))
        return bool(self.columns) and any(count > most for count in counts)

    def declared_numeric(self) -> set[str]:
        """The columns that the format itself says are numbers."""
        return set()

    def nested(self) -> dict[str, Nested]:
        """The columns that hold lists or objects. Their cells have Arrow's nested types, or are JSON as text."""
        return {}

    def sometimes_absent(self) -> set[str]:
        """The columns that some rows have no key for, in a format that has keys."""
        return set()

    def empty_objects(self) -> set[str]:
        """Those that the rows have, and never with anything in them, so that they make no column."""
        return set()

    def completed(self, given: Choices, features: Collection[str] = ()) -> Choices:
        """With the format's own in place of those that are not given, or name no column. features: the stream's"""
        usual = self.usual.model_dump(exclude_defaults=True)
        for role, plain in zip(("id_column", "time_column", "label_column"), PLAIN_NAMES, strict=True):
            if role in usual and any(
                find_column(name or plain, self.columns) for name in (getattr(given, role), plain)
            ):
                del usual[role]
        if given.family_column and find_column(given.family_column, self.columns):
            usual.pop("family_column", None)
        usual["minus_one"] = given.minus_one or self.usual.minus_one
        ignored = (name for name in self.usual.ignore if name not in features)
        chosen = (*given.ignore, *given.tokens, *given.category)
        lists = {"ignore": (*given.ignore, *ignored)}
        for kind in ("tokens", "category"):
            own = (
                name
                for name in getattr(self.usual, kind)
                if not f"{name}.".startswith(tuple(f"{each}." for each in chosen))
            )
            lists[kind] = (*getattr(given, kind), *(() if features else own))
        return given.model_copy(update=usual | lists)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.columns)}


def is_nameless(column: str) -> bool:
    return _NAMELESS.fullmatch(column) is not None


def check_name(column: str) -> None:
    if len(column) > limits.NAME_CHARACTERS:
        raise InputError(
            f"The name {quoted(column)} is over the limit of {limits.NAME_CHARACTERS} characters. "
            "Shorten it, or check that the columns are separated by commas, semicolons or tabs."
        )


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {limits.COLUMNS:,}. Drop some. If their names "
            "are data, give them as a list of strings, or name the object that holds them with --tokens."
        )


def names_a_role(cells: Iterable[str], choices: Choices) -> bool:
    roles = (*PLAIN_NAMES, choices.id_column, choices.label_column, choices.time_column)
    return not {column_key(role) for role in roles if role}.isdisjoint(map(column_key, cells))


def find_header(rows: Sequence[Sequence[str]], choices: Choices) -> int:
    """Which of the first rows is the header. Titles and notes above it fill few of the columns."""
    filled = [len(row) - [cell.strip() for cell in row].count("") for row in rows]
    typical = min(sorted(filled)[-2:])  # The second fullest, as one row may be ragged.
    full = [n for n, count in enumerate(filled) if count * 2 > typical]
    for n in full[:5]:
        if names_a_role(rows[n], choices):
            return n
    # Columns may be numbered, but then the numbers rise and nothing stands above them.
    values = [cell.strip() for cell in rows[full[0]] if re.fullmatch(r"\s*-?\d[\d.,:/ -]*", cell)]
    numbers = [int(value) for value in values if value.isdigit() and len(value) < 20]
    if len(numbers) < len(values) or numbers != sorted(numbers) or (numbers and full[0]):
        raise InputError(
            f"The first full row holds values ({listed(values)}). Add a header that names the columns."
        )
    return full[0]
