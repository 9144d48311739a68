"""Reads a table of samples, a chunk at a time."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.records import Floats, StringColumn
from driftgate.string_sets import StringSets
from driftgate.tables import limits
from driftgate.tables.cells import (
    Column,
    parse_families,
    parse_ids,
    parse_labels,
    parse_metadata,
    parse_verdicts,
)
from driftgate.tables.choices import Choices, DecimalMark
from driftgate.tables.dates import DateReader, date_in_name
from driftgate.tables.grid import Grid
from driftgate.tables.layout import (
    Layout,
    find_contents,
    find_roles,
    find_sets,
    find_strings,
    find_within,
    likely_strings,
    require_columns,
)
from driftgate.tables.limits import Allowance
from driftgate.tables.nesting import parents, unnested
from driftgate.tables.numbers import find_decimal, parse_numbers
from driftgate.tables.source import Opened, Source, grid_of, parse, reading, source_name, within_limits
from driftgate.tables.strings import parse_strings

__all__ = ["Chunk", "Layout", "SampleTable", "read_samples"]
T = TypeVar("T")
_CELL_WEIGHT = 16
_STRING_WEIGHT = 8


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. A field is None where the table has no such column."""

    first_row: int
    """How many rows came before."""
    ids: list[str] | None
    seen_at: NDArray[np.datetime64] | None
    """[rows] in microseconds, UTC."""
    labels: list[str | None] | None
    incumbent: list[str | None] | None
    values: Floats
    """[rows, features], C-contiguous, float32 where that is exact and float64 otherwise. NaN is missing."""
    metadata: dict[str, list[str | None]]
    strings: StringSets

    @property
    def extractors(self) -> list[str]:
        """The programs that made the features, as a text column `extractor` names them."""
        return sorted(set(filter(None, self.metadata.get("extractor", ()))))

    @property
    def characters(self) -> int:
        columns = (self.ids or (), *self.metadata.values())
        of_strings = self.strings.names.nbytes + _STRING_WEIGHT * len(self.strings.codes)
        return int(of_strings + sum(sum(map(len, filter(None, column))) for column in columns))

    @property
    def text_weight(self) -> int:
        """In characters. Many short cells take more memory than a few long ones."""
        filled = sum(len(cells) - cells.count(None) for cells in self.metadata.values())
        return self.characters + _CELL_WEIGHT * filled

    def in_parts(self, rows: int) -> Iterator["Chunk"]:
        if len(self.values) <= rows:
            yield self
            return
        for start in range(0, len(self.values), rows):
            part = slice(start, start + rows)
            yield Chunk(
                first_row=self.first_row + start,
                ids=self.ids and self.ids[part],
                seen_at=None if self.seen_at is None else self.seen_at[part],
                labels=self.labels and self.labels[part],
                incumbent=self.incumbent and self.incumbent[part],
                values=self.values[part],
                metadata={name: cells[part] for name, cells in self.metadata.items()},
                strings=self.strings[part],
            )


@dataclass(frozen=True)
class _Request:
    choices: Choices
    known_features: Sequence[str]
    known_strings: Mapping[str, StringColumn]
    add_features: bool
    absent_is_zero: bool
    skip_extra: bool
    with_labels: bool
    date_in_name: datetime | None
    omits_empty_sets: bool = False

    @property
    def is_first(self) -> bool:
        return not (self.known_features or self.known_strings)

    @property
    def takes_nested(self) -> bool:
        """A stream of plain numbers stays one until a flag says otherwise, since its clients may know no better."""
        return self.is_first or (self.add_features and bool(self.known_strings))


@dataclass(frozen=True)
class _Plan:
    layout: Layout
    features: dict[int, str]
    """The column behind each place in the layout's features that has one."""
    strings: dict[str, str]
    """The same for its columns of strings."""


@dataclass(frozen=True)
class SampleTable:
    name: str
    layout: Layout
    allowance: Allowance
    _places: list[int]
    """The places in `layout.features` that have a column."""
    _pieces: Generator[Chunk, None, None]
    """As they are parsed: with the table's own features only, in the type that they had."""
    vocabulary_size: int = 0
    """How many columns the caller will make of the strings, for which a chunk must leave room."""

    def require(self, typed: Choices) -> None:
        with reading(self.name):
            require_columns(typed, self.layout.columns, [*self.layout.features, *self.layout.string_columns])

    def chunks(self) -> Iterator[Chunk]:
        """Can be called once. May raise InputError at any point, so keep nothing until it has ended."""
        enough = limits.chunk_rows(
            len(self.layout.features) + self.vocabulary_size + len(self.layout.metadata) + 4
        )
        step = max(enough, limits.LEAST_CHUNK_ROWS)
        parts: list[Chunk] = []
        weight = 0
        with closing(self._pieces):
            for part in (part for piece in self._pieces for part in piece.in_parts(step)):
                parts.append(replace(part, values=self._widen(part.values)))
                weight += part.text_weight
                has_enough = part.first_row + 2 * len(part.values) - parts[0].first_row > enough
                has_enough |= 4 * sum(len(each.strings.codes) for each in parts) > limits.CHUNK_STRINGS
                if has_enough or weight > limits.CHUNK_CHARACTERS:
                    chunk, parts, weight = _join(parts), [], 0
                    yield chunk
        if parts:
            yield _join(parts)

    def _widen(self, values: NDArray[Any]) -> Floats:
        """[rows, columns] to [rows, features]"""
        kind = np.result_type(values, np.float32)
        if values.shape[1] == len(self.layout.features):
            return values.astype(kind, copy=False)
        omits_zeros = self.layout.absent_is_zero or self.layout.format == "libsvm"
        wide = np.full((len(values), len(self.layout.features)), 0 if omits_zeros else np.nan, kind)
        wide[:, self._places] = values
        return wide


def read_samples(
    source: Source,
    choices: Choices,
    known_features: Sequence[str] = (),
    *,
    known_strings: Mapping[str, StringColumn] | None = None,
    name: str | None = None,
    add_features: bool = False,
    absent_is_zero: bool = False,
    skip_extra: bool = False,
    with_labels: bool = True,
) -> SampleTable:
    """Settles how a table will be read. Its features are `known_features`, then any new ones."""
    name = name or source_name(source)
    date = date_in_name(PurePath(name).name) if isinstance(source, Path) else None
    known = known_features, known_strings or {}
    request = _Request(choices, *known, add_features, absent_is_zero, skip_extra, with_labels, date)
    parsed = parse(_parse_samples, source, name, request)
    layout, places, allowance = next(parsed)
    return SampleTable(name, layout, allowance, places, parsed)


def _parse_samples(opened: Opened, allowance: Allowance, request: _Request) -> Iterator[Any]:
    """First the layout, the places of the features that have a column, and the allowance. Then the pieces."""
    known, allowance = request.known_strings, replace(allowance, known_features=len(request.known_features))
    choices = request.choices.model_copy(update={"tokens": (*request.choices.tokens, *known)})
    stored = grid_of(opened, allowance, choices)
    request = replace(
        request,
        choices=stored.completed(request.choices, {*request.known_features, *known}),
        absent_is_zero=request.absent_is_zero or (request.is_first and stored.absent_is_zero),
        omits_empty_sets=stored.absent_is_zero and stored.format != "libsvm",
    )
    choices = request.choices.model_copy(update={"tokens": (*request.choices.tokens, *known)})
    grid = unnested(stored, choices, {*request.known_features, *known}, takes_new=request.takes_nested)
    plan = _lay_out(grid if grid is stored else within_limits(grid, opened, allowance), request)
    clean_label = stored.clean_label if plan.layout.label_column == "label" else None
    yield replace(plan.layout, clean_label=clean_label), list(plan.features), allowance
    characters = 0
    for piece in _pieces(grid, plan, request):
        if (characters := characters + piece.characters) > allowance.characters:
            raise allowance.refusal(f"It holds over {limits.size(allowance.characters)} of text")
        yield from _with_little_text(piece)


def _lay_out(grid: Grid, request: _Request) -> _Plan:
    choices, known = request.choices, request.known_features
    roles = find_roles(grid.columns, choices)
    kinds, strings = find_strings(grid, roles, choices, request.known_strings, known)
    contents = find_contents(grid, replace(roles, strings=strings), known, are_data=request.absent_is_zero)
    sets = find_sets(grid, roles, contents.text) if request.takes_nested else {}
    kinds, strings = kinds | sets, strings | {column: column for column in sets}
    text = [column for column in contents.text if column not in sets]
    may_add = request.add_features or request.is_first or (request.absent_is_zero and not request.skip_extra)
    # An empty column is a feature where features may be added. Elsewhere nothing is lost without it.
    empty = {*contents.empty, *grid.empty_objects()}
    null_objects = empty & parents([*known, *request.known_strings]) if empty else empty
    unknown = {*contents.numeric, *contents.empty} - null_objects
    new = sorted(unknown, key=grid.positions.__getitem__) if may_add else []
    if new and not _has_rows(grid):
        new = []  # A header alone does not show which columns are text.
    features = (*known, *new)
    column_of = contents.known | {column: column for column in new}
    columns = {n: column_of[feature] for n, feature in enumerate(features) if feature in column_of}
    extra = [] if may_add or request.skip_extra else contents.numeric
    excused = {*column_of, *strings, *choices.ignore, *roles.named, *roles.ignored}
    absent = _absent(grid, request, excused, null_objects)
    has_features = bool(columns or kinds or null_objects) or grid.format == "libsvm"
    problem = _problem(absent, extra, has_features, grid, kinds)
    if problem and _has_rows(grid):
        raise InputError(problem)
    used = {*roles.named, *columns.values(), *strings.values(), *text}
    decimal = choices.decimal or _decimal(grid, list(columns.values()))
    layout = Layout(
        format=grid.format,
        encoding=grid.encoding,
        assumed_word=grid.assumed_word,
        delimiter=grid.delimiter,
        decimal=decimal,
        columns=grid.columns,
        id_column=roles.id,
        time_column=roles.time,
        label_column=roles.label,
        incumbent_column=roles.incumbent,
        features=features,
        metadata=tuple(text),
        ignored=tuple(column for column in grid.columns if column not in used),
        date_in_name=request.date_in_name,
        family_column=roles.family if roles.family in contents.text else None,
        string_columns=kinds,
        likely_strings={} if request.skip_extra else likely_strings(grid, roles, text),
        absent_is_zero=request.absent_is_zero or (request.is_first and _omits_zeros(grid, new, decimal)),
    )
    return _Plan(layout, columns, strings)


def _absent(grid: Grid, request: _Request, excused: set[str], null_objects: set[str]) -> list[str]:
    """What the stream needs and the table lacks. All that a null or empty object would hold is missing, not absent."""
    strings, nested = request.known_strings, grid.nested()
    needed = [] if request.absent_is_zero or grid.format == "libsvm" else list(request.known_features)
    # Where a set has been spread over columns of its own, its strings would be lost in silence.
    needed += [
        n
        for n, each in strings.items()
        if not (each.optional or request.omits_empty_sets) or find_within(n, grid.columns)
    ]
    whole = null_objects.union(request.choices.ignore)
    # pandas' json_normalize leaves a set's own column too, for the rows in which it is null.
    spread = parents(name for name in nested if name not in excused) - nested.keys() - whole
    return [
        name
        for name in needed
        if (name not in excused and whole.isdisjoint(parents([name])))
        or (name in spread and name in strings and strings[name].kind == "tokens")
    ]


def _omits_zeros(grid: Grid, features: Sequence[str], decimal: DecimalMark | None) -> bool:
    """Whether these are rows such as {"name": 1}, which list only what they have."""
    absent = grid.sometimes_absent()
    sparse = [feature for feature in features if feature in absent]
    if 2 * len(sparse) <= len(features):
        return False
    values = parse_numbers(next(grid.parts((), sparse, False))[1], sparse, 0, decimal)
    given = values[~np.isnan(values)]
    are_counts = given.size and (given >= 1).all() and (given % 1 == 0).all()
    return bool(are_counts and ((given == 1).all() or 2 * given.size < values.size))


def _pieces(grid: Grid, plan: _Plan, request: _Request) -> Iterator[Chunk]:
    layout, features, kinds = plan.layout, list(plan.features.values()), plan.layout.string_columns
    choices, roles = request.choices, [layout.time_column, layout.label_column, layout.incumbent_column]
    time, label, incumbent = roles if request.with_labels else (None, None, None)
    texts = (layout.id_column, time, label, incumbent, *layout.metadata, *plan.strings.values())
    others = list(dict.fromkeys(filter(None, texts)))
    # A category is metadata too, so that reports can be sliced by it.
    metadata = [*layout.metadata, *(c for name, c in plan.strings.items() if kinds[name].kind == "category")]
    if not (others or features) and (kinds or layout.features):
        others = list(grid.columns[:1])  # to count the rows by
    dates = DateReader(choices.date_order, lambda: grid.batches([str(time)]))
    first_row = 0
    parts = (
        grid.parts(others, features, layout.absent_is_zero)
        if features or ((kinds or layout.features) and others)
        else ()
    )
    for batch, cells in _in_slices(parts):
        rows = len(cells) if features else len(batch)
        column = {name: Column(name, batch.column(n), first_row) for n, name in enumerate(others)}
        yield Chunk(
            first_row=first_row,
            ids=parse_ids(column[layout.id_column]) if layout.id_column else None,
            seen_at=_required_dates(dates, column[time]) if time else None,
            labels=parse_labels(column[label], choices) if label else None,
            incumbent=parse_verdicts(column[incumbent], choices) if incumbent else None,
            values=parse_numbers(cells, features, first_row, layout.decimal)
            if features
            else np.empty((rows, 0), np.float32),
            metadata={
                name: (parse_families if name == layout.family_column else parse_metadata)(column[name])
                for name in metadata
            },
            strings=parse_strings({name: column[own] for name, own in plan.strings.items()}, kinds, rows),
        )
        first_row += rows


def _in_slices(parts: Iterable[tuple[pa.RecordBatch, Any]]) -> Iterator[tuple[pa.RecordBatch, Any]]:
    """As Python's strings, the text of a whole batch can take many times what it takes in Arrow."""
    for text, features in parts:
        rows = max(len(text), len(features))
        weight = text.nbytes + _CELL_WEIGHT * text.num_rows * text.num_columns
        step = max(limits.LEAST_CHUNK_ROWS, rows * limits.CHUNK_CHARACTERS // (weight + 1))
        if step >= rows:
            yield text, features
        else:
            yield from ((text[at : at + step], features[at : at + step]) for at in range(0, rows, step))


def _with_little_text(piece: Chunk) -> Iterator[Chunk]:
    """Halves it until each part is small enough for the process that takes it, which has no cap."""
    if piece.text_weight <= limits.CHUNK_CHARACTERS:
        yield piece
    elif len(piece.values) == 1:
        raise InputError(
            f"Data row {piece.first_row + 1:,} holds over {limits.size(limits.CHUNK_CHARACTERS)} of text. "
            "Leave some columns out with --ignore."
        )
    else:
        for half in piece.in_parts((len(piece.values) + 1) // 2):
            yield from _with_little_text(half)


def _problem(
    absent: Sequence[str], new: Sequence[str], has_features: bool, grid: Grid, strings: Collection[str]
) -> str | None:
    if absent:
        instead = f" It has {listed(new)}, which the stream does not know." if new else ""
        fix = (
            "Restore what is missing, which may be empty or null. If an absent column means a count of 0, "
            "start a stream with --absent-is-zero."
        )
        if absent[-1] in strings:
            fix = "Give a list or an object as one column, which may be empty."
        return f"It lacks the stream's feature{'s' * (len(absent) > 1)} {listed(absent)}.{instead} {fix}"
    if new:
        return (
            f"The stream has no feature {listed(new)}. "
            "Pass --add-features to add new columns, or leave them out with --ignore."
        )
    if not has_features:
        return (
            f"It has no features, only the columns {listed(grid.columns)}. Samples need numeric columns, "
            "separated by commas, semicolons or tabs, or text that --tokens or --category names. For labels alone, "
            "use `driftgate labels import`."
        )
    return None


def _has_rows(grid: Grid) -> bool:
    return bool(grid.columns) and next(grid.batches(grid.columns[:1]), None) is not None


def _decimal(grid: Grid, features: Sequence[str]) -> DecimalMark | None:
    declared = grid.declared_numeric()
    written = [feature for feature in features if feature not in declared]
    batch: pa.RecordBatch = next(grid.batches(written), None) if written else None
    return None if batch is None else find_decimal(batch, grid.delimiter)


def _required_dates(dates: DateReader, column: Column) -> NDArray[np.datetime64]:
    instants = dates.parse(column)
    if (empty := np.isnat(instants)).any():
        raise column.refusal(
            int(empty.argmax()),
            "the date is empty. Fill it in or remove the row, or remove the column and pass --seen-at.",
        )
    return instants


def _join(pieces: list[Chunk]) -> Chunk:
    def joined(lists: Sequence[list[T] | None]) -> list[T] | None:
        return None if lists[0] is None else list(chain.from_iterable(filter(None, lists)))

    first = pieces[0]
    if len(pieces) == 1:
        return first
    times = [piece.seen_at for piece in pieces if piece.seen_at is not None]
    return Chunk(
        first_row=first.first_row,
        ids=joined([piece.ids for piece in pieces]),
        seen_at=np.concatenate(times) if times else None,
        labels=joined([piece.labels for piece in pieces]),
        incumbent=joined([piece.incumbent for piece in pieces]),
        values=np.concatenate([piece.values for piece in pieces]),
        metadata={
            name: [cell for piece in pieces for cell in piece.metadata[name]] for name in first.metadata
        },
        strings=StringSets.joined([piece.strings for piece in pieces]),
    )
