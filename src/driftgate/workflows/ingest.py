"""Stores a table of samples, whole or not at all."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import xxhash

from driftgate.errors import InputError
from driftgate.periods import Calendar
from driftgate.records import Integers, Label
from driftgate.store import codec, features, labels, samples, streams
from driftgate.store.database import Transaction
from driftgate.store.samples import EPOCH
from driftgate.tables.choices import Choices
from driftgate.tables.names import class_key, find_column, listed
from driftgate.tables.samples import Chunk, Layout, SampleTable, read_samples
from driftgate.tables.source import Source
from driftgate.workflows.home import Stream, clean_keys
from driftgate.workflows.staging import Staging, staging

FILE_SOURCE = "ingest"
MICROSECOND = timedelta(microseconds=1)
DAY = timedelta(days=1) // MICROSECOND
FURTHEST_AHEAD = timedelta(days=366)
FINGERPRINT_ROWS = 256


@dataclass(frozen=True)
class IngestOptions:
    choices: Choices = field(default_factory=Choices)
    """Laid over those that the stream remembers, and remembered in turn."""
    seen_at: datetime | None = None
    """For a table with no times of its own."""
    source: str = FILE_SOURCE
    add_features: bool = False
    absent_is_zero: bool = False
    protected: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Ingested:
    name: str
    import_id: int | None
    rows: int
    new: int
    labeled: int
    """Rows of the table that carry a label."""
    corrected: int
    outranked: int
    periods: list[str]
    layout: Layout


class _DryRunError(Exception):
    """Unwinds a dry run, so that it meets every check of a real one and keeps nothing."""


def ingest(
    stream: Stream, source: Source, options: IngestOptions | None = None, name: str | None = None
) -> Ingested:
    options = options or IngestOptions()
    name = name or (str(source) if isinstance(source, Path) else "the table")
    try:
        with staging(stream, name) as staged:
            table = _open(staged, source, options)
            writer = _SampleWriter(staged, table.layout, options)
            for chunk in table.chunks():
                writer.write(chunk)
            if options.dry_run:
                raise _DryRunError
    except _DryRunError:
        pass
    is_kept = not options.dry_run and (staged.samples or staged.labels.new)
    return Ingested(
        name=name,
        import_id=staged.import_id if is_kept else None,
        rows=writer.rows,
        new=staged.samples,
        labeled=writer.labeled,
        corrected=staged.labels.corrected,
        outranked=staged.labels.outranked,
        periods=[stream.calendar.name(period) for period in sorted(staged.periods)],
        layout=table.layout,
    )


def choices_of(profile: streams.Profile, given: Choices) -> Choices:
    typed = given.model_dump(exclude_defaults=True)
    ignore = dict.fromkeys((*profile.choices.get("ignore", ()), *given.ignore))
    return Choices.model_validate(profile.choices | typed | {"ignore": tuple(ignore)})


def periods_of(microseconds: Integers, calendar: Calendar) -> Integers:
    """[rows] -> [rows]"""
    days, day_of_row = np.unique(microseconds // DAY, return_inverse=True)
    return np.array([calendar.number(EPOCH + timedelta(day)) for day in days.tolist()])[day_of_row]


def _open(staged: Staging, source: Source, options: IngestOptions) -> SampleTable:
    profile = staged.profile
    if profile.features and options.absent_is_zero and not profile.absent_is_zero:
        raise InputError(
            "--absent-is-zero would change what stored rows mean. Give it with a stream's first file."
        )
    choices = choices_of(profile, options.choices)
    absent_is_zero = profile.absent_is_zero or options.absent_is_zero
    table = read_samples(
        source,
        choices,
        profile.features,
        name=staged.name,
        add_features=options.add_features or absent_is_zero,
        absent_is_zero=absent_is_zero,
    )
    _require_columns(staged.name, options, choices, table.layout)
    staged.profile_changes = {
        "features": list(table.layout.features),
        "choices": choices.model_dump(mode="json", exclude_defaults=True, exclude={"encoding", "sheet"}),
        "absent_is_zero": absent_is_zero,
        "extractor": profile.extractor,
    }
    return table


def _require_columns(name: str, options: IngestOptions, choices: Choices, layout: Layout) -> None:
    """A later file may lack its labels, but not a column that was just named, nor its ids or times."""
    typed, is_dated = options.choices, options.seen_at or layout.date_in_name
    needed = [
        ("--id-column", typed.id_column or choices.id_column, layout.id_column and not typed.id_column),
        (
            "--time-column or --seen-at",
            choices.time_column,
            (layout.time_column or is_dated) and not typed.time_column,
        ),
        ("--label-column", typed.label_column, False),
        ("--incumbent-column", typed.incumbent_column, False),
        *(("--ignore", column, False) for column in typed.ignore),
    ]
    for flag, column, is_replaced in needed:
        if layout.columns and column and not is_replaced and not find_column(column, layout.columns):
            raise InputError(f"{name} has no column {column!r}, only {listed(layout.columns)}. Check {flag}.")


class _SampleWriter:
    def __init__(self, staged: Staging, layout: Layout, options: IngestOptions) -> None:
        self.staged, self.options, self.stream = staged, options, staged.lease.stream
        self.stated_time = options.seen_at or layout.date_in_name
        self.default_time = _microseconds(self.stated_time or self.stream.now())
        self.absent = 0.0 if staged.profile_changes["absent_is_zero"] else np.nan
        self.fingerprint: int | None = None
        self.rows = self.labeled = 0

    def write(self, chunk: Chunk) -> None:
        self._take_extractor(chunk)
        digests = codec.digests(chunk.values, self.absent)
        times = self._times(chunk)
        ids = chunk.ids or self._made_ids(
            digests, times if chunk.seen_at is not None or self.stated_time else None
        )
        periods = periods_of(times, self.stream.calendar)
        with self.staged.lease.write() as tx:
            known = samples.by_id(tx, ids, staged_too=True)
            new = self._new_rows(ids, digests.tolist(), known)
            if chunk.extractors:  # `extract` leaves a blank row for a file that it could not read.
                new = new[~np.isnan(chunk.values[new]).all(axis=1)]
            for period in np.unique(periods[new]).tolist():
                rows = new[periods[new] == period]
                size = features.rows_per_block(chunk.values.shape[1])
                for start in range(0, len(rows), size):
                    block = self._block(chunk, rows[start : start + size], period, ids, times, digests)
                    features.add_block(tx, self.staged.import_id, block)
                if not self.options.protected:
                    self.staged.periods.add(period)
            self._add_labels(tx, chunk, ids, known)
        self.staged.samples += len(new)
        self.rows += len(ids)

    def _take_extractor(self, chunk: Chunk) -> None:
        changes = self.staged.profile_changes
        for name in chunk.extractors:
            if name != changes["extractor"] and (changes["extractor"] or self.staged.profile.features):
                raise InputError(
                    f"{self.staged.name} has features from {name}, and this stream's come from "
                    f"{changes['extractor'] or 'other tables'}. A new extractor needs a new stream: "
                    "`driftgate init --stream NAME`."
                )
            changes["extractor"] = name

    def _times(self, chunk: Chunk) -> Integers:
        times = (
            np.full(len(chunk.values), self.default_time)
            if chunk.seen_at is None
            else chunk.seen_at.astype(np.int64)
        )
        if times.max() > _microseconds(self.stream.now() + FURTHEST_AHEAD):
            day = np.datetime64(int(times.max()), "us").astype("datetime64[D]")
            raise InputError(
                f"{self.staged.name} has a sample dated {day}, over a year from now. Correct the date."
            )
        return times

    def _made_ids(self, digests: Integers, stated_times: Integers | None) -> list[str]:
        """The same for the same table again, yet different for equal rows, in this table or in another."""
        if self.fingerprint is None:
            self.fingerprint = xxhash.xxh3_64_intdigest(digests[:FINGERPRINT_ROWS].tobytes())
        places = self.rows + np.arange(len(digests))
        parts = np.column_stack(
            [places, digests, np.zeros_like(places) if stated_times is None else stated_times]
        )
        return ["row-" + xxhash.xxh3_64_hexdigest(row.tobytes(), self.fingerprint) for row in parts]

    def _new_rows(self, ids: list[str], digests: list[int], known: dict[str, samples.Sample]) -> Integers:
        seen = {name: sample.digest for name, sample in known.items()}
        new = []
        for row, (name, digest) in enumerate(zip(ids, digests, strict=True)):
            if name not in seen:
                seen[name] = digest
                new.append(row)
            elif seen[name] != digest:
                raise InputError(
                    f"{self.staged.name}: the id {name!r} already stands for a sample with other features. "
                    "Give this one its own id, or withdraw the earlier import (`driftgate imports list`)."
                )
        ordinary = next((name for name, sample in known.items() if sample.role != "protected"), None)
        if self.options.protected and ordinary:
            raise InputError(
                f"{self.staged.name}: {ordinary!r} is already an ordinary sample, which models may have learned "
                "from. Leave it out of the protected set."
            )
        return np.array(new, np.int64)

    def _block(
        self, chunk: Chunk, rows: Integers, period: int, ids: list[str], times: Integers, digests: Integers
    ) -> features.NewBlock:
        places = rows.tolist()
        is_run = places[-1] - places[0] == len(places) - 1
        return features.NewBlock(
            period=period,
            protected=self.options.protected,
            ids=[ids[row] for row in places],
            seen_at_microseconds=times[rows].tolist(),
            digests=digests[rows].tolist(),
            values=chunk.values[places[0] : places[-1] + 1] if is_run else chunk.values[rows],
            incumbent=[chunk.incumbent[row] for row in places] if chunk.incumbent else None,
            metadata={name: [column[row] for row in places] for name, column in chunk.metadata.items()},
        )

    def _add_labels(
        self, tx: Transaction, chunk: Chunk, ids: list[str], known: dict[str, samples.Sample]
    ) -> None:
        pairs = zip(ids, chunk.labels or (), strict=False)
        given = [Label(sample_id, name, self.options.source) for sample_id, name in pairs if name]
        self.labeled += len(given)
        if self.options.protected:
            self._require_clean(given)
            given = []
        earlier = labels.history(tx, ids, staged_too=True)
        was_labeled = earlier.keys() & known.keys()
        added = self.staged.add_labels(tx, given, earlier)
        self.staged.newly_labeled += len(earlier.keys() - was_labeled)
        self.staged.periods |= {known[label.sample_id].period for label in added if label.sample_id in known}

    def _require_clean(self, given: list[Label]) -> None:
        clean = clean_keys(self.staged.profile.clean_label)
        for label in given:
            if class_key(label.name) not in clean:
                raise InputError(
                    f"{self.staged.name}: {label.sample_id!r} is labeled {label.name!r}, but --protected is for "
                    "clean samples only."
                )


def _microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND
