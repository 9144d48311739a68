"""Stages a table's chunks: its new rows as blocks, and its labels."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import zip_longest

import numpy as np
import xxhash

from driftgate.errors import InputError
from driftgate.periods import Calendar
from driftgate.records import Integers, Label, id_key, is_digest
from driftgate.store import codec, features, labels, rescans, samples, strings
from driftgate.store.samples import EPOCH
from driftgate.tables.names import class_key, hash_columns
from driftgate.tables.samples import Chunk
from driftgate.workflows.home import Snapshot, clean_keys
from driftgate.workflows.intake.staging import Staging

MICROSECOND = timedelta(microseconds=1)
DAY = timedelta(days=1) // MICROSECOND
FURTHEST_AHEAD = timedelta(days=366)
FINGERPRINT_ROWS = 256
STRING_WIDTH = 400


class SampleWriter:
    def __init__(
        self,
        staged: Staging,
        stated_time: datetime | None,
        source: str,
        protected: bool,
        replacing: tuple[int, ...],
        family_column: str | None,
    ) -> None:
        """`stated_time` dates a table that has no times of its own, and `source` gave its labels."""
        self.staged, self.stream = staged, staged.lease.stream
        self.stated_time, self.source, self.protected = stated_time, source, protected
        self.default_time = _microseconds(self.stated_time or self.stream.now())
        self.absent = 0.0 if staged.profile_changes["absent_is_zero"] else np.nan
        self.replacing, self.family_column = replacing, family_column
        # A block is scored as one matrix, in which its strings take thousands of columns.
        self.string_width = STRING_WIDTH if staged.profile_changes["string_columns"] else 0
        self.fingerprint: int | None = None
        self.rows = self.labeled = 0

    def write(self, chunk: Chunk) -> None:
        self._take_extractor(chunk)
        digests, of_repeats = strings.digests(codec.digests(chunk.values, self.absent), chunk.strings)
        times = self._times(chunk)
        ids = chunk.ids or self._made_ids(
            digests, times if chunk.seen_at is not None or self.stated_time else None
        )
        periods = periods_of(times, self.stream.calendar)
        with self.staged.lease.write() as tx:
            ids, known = _as_stored(tx, ids)
            replaced = samples.ids_in_imports(tx, known, self.replacing)
            new, rescanned = self._new_rows(tx, ids, digests.tolist(), known, replaced)
            if chunk.extractors:  # `extract` leaves a blank row for a file that it could not read.
                new = new[~np.isnan(chunk.values[new]).all(axis=1)]
            for period in np.unique(periods[new]).tolist():
                rows = new[periods[new] == period]
                size = features.rows_per_block(chunk.values.shape[1] + self.string_width)
                for start in range(0, len(rows), size):
                    block = self._block(
                        chunk, rows[start : start + size], period, ids, times, (of_repeats, digests)
                    )
                    features.add_block(tx, self.staged.import_id, block)
                if not self.protected:
                    self.staged.periods.add(period)
            if rescanned and self.staged.takes_rescans:
                self._stage_rescans(tx, chunk, rescanned, (of_repeats, digests))
            samples.add_aliases(tx, _aliases(chunk, ids, new))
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
        places = self.rows + np.arange(len(digests))
        parts = np.column_stack(
            [places, digests, np.zeros_like(places) if stated_times is None else stated_times]
        )
        ids = []
        if self.fingerprint is None:
            self.fingerprint = _fingerprint(digests[:FINGERPRINT_ROWS])
            ids = self._ids_of_stored_beginning(parts[:FINGERPRINT_ROWS], digests)
        return ids + [_made_id(row, self.fingerprint) for row in parts[len(ids) :]]

    def _ids_of_stored_beginning(self, parts: Integers, digests: Integers) -> list[str]:
        """A copy of this table that was cut within its first rows had another fingerprint. Its rows keep their ids."""
        fingerprints = {end: _fingerprint(digests[:end]) for end in range(1, len(parts))}
        last_ids = {end: _made_id(parts[end - 1], each) for end, each in fingerprints.items()}
        with self.stream.read() as tx:
            stored = samples.by_id(tx, list(last_ids.values()))
        ids: list[str] = []
        for end in (end for end, last_id in last_ids.items() if last_id in stored):
            ids += [_made_id(row, fingerprints[end]) for row in parts[len(ids) : end]]
        return ids

    def _new_rows(
        self,
        tx: Snapshot,
        ids: list[str],
        digests: list[int],
        known: dict[str, samples.Sample],
        replaced: set[str],
    ) -> tuple[Integers, dict[str, int]]:
        """With the last row of each id that came with other features."""
        seen = dict(zip(known, samples.exact_digests(tx, list(known.values())), strict=True))
        new, rescanned = [], dict[str, int]()
        for row, (name, digest) in enumerate(zip(ids, digests, strict=True)):
            if name not in seen:
                seen[name] = digest
                new.append(row)
            elif seen[name] == digest or name in replaced:
                rescanned.pop(name, None)
            elif self.staged.profile_changes["rescan"] in ("keep-first", "take-new"):
                rescanned[name] = row
            else:
                raise InputError(
                    f"{self.staged.name}: the id {name!r} already stands for a sample with other features. If it "
                    "was scanned again, pass --rescan keep-first or --rescan take-new. Otherwise give this one its "
                    "own id, or withdraw the earlier import (`driftgate imports list`)."
                )
        self.staged.rescanned += len(rescanned)
        ordinary = next((name for name, sample in known.items() if sample.role != "protected"), None)
        if self.protected and ordinary:
            raise InputError(
                f"{self.staged.name}: {ordinary!r} is already an ordinary sample, which models may have learned "
                "from. Leave it out of the protected set."
            )
        return np.array(new, np.int64), rescanned

    def _stage_rescans(
        self, tx: Snapshot, chunk: Chunk, row_of: dict[str, int], digests: tuple[Integers, Integers]
    ) -> None:
        stored, rows = samples.by_id(tx, list(row_of), staged_too=True), np.array(list(row_of.values()))
        keys = np.array([stored[name].key for name in row_of])
        new = rescans.Scans(keys, digests[0][rows], digests[1][rows], chunk.values[rows], chunk.strings[rows])
        rescans.stage(tx, self.staged.import_id, new)
        self.staged.periods |= {each.period for each in stored.values() if each.role != "protected"}

    def _block(
        self,
        chunk: Chunk,
        rows: Integers,
        period: int,
        ids: list[str],
        times: Integers,
        digests: tuple[Integers, Integers],
    ) -> features.NewBlock:
        places = rows.tolist()
        is_run = places[-1] - places[0] == len(places) - 1
        return features.NewBlock(
            period=period,
            protected=self.protected,
            ids=[ids[row] for row in places],
            seen_at_microseconds=times[rows].tolist(),
            digests=digests[0][rows].tolist(),
            exact_digests=digests[1][rows].tolist(),
            strings=chunk.strings[rows],
            values=chunk.values[places[0] : places[-1] + 1] if is_run else chunk.values[rows],
            incumbent=[chunk.incumbent[row] for row in places] if chunk.incumbent else None,
            metadata={name: [column[row] for row in places] for name, column in chunk.metadata.items()},
        )

    def _add_labels(
        self, tx: Snapshot, chunk: Chunk, ids: list[str], known: dict[str, samples.Sample]
    ) -> None:
        said = zip_longest(ids, chunk.labels or (), chunk.metadata.get(self.family_column or "", ()))
        given = [
            Label(sample_id, name or "", self.source, family=family)
            for sample_id, name, family in said
            if name or family
        ]
        self.labeled += sum(bool(label.name) for label in given)
        if self.protected:
            self._require_clean(given)
            given = []
        earlier = labels.history(tx, ids, staged_too=True)
        was_labeled = earlier.keys() & known.keys()
        self.staged.add_labels(tx, given, known, earlier)
        self.staged.newly_labeled += len(earlier.keys() - was_labeled)

    def _require_clean(self, given: list[Label]) -> None:
        clean = clean_keys(self.staged.profile.clean_label)
        for label in given:
            if label.name and class_key(label.name) not in clean:
                raise InputError(
                    f"{self.staged.name}: {label.sample_id!r} is labeled {label.name!r}, but --protected is for "
                    "clean samples only."
                )


def _as_stored(tx: Snapshot, ids: list[str]) -> tuple[list[str], dict[str, samples.Sample]]:
    """The ids as their samples first had them, and those samples that are known."""
    found, spellings = samples.by_id(tx, ids, staged_too=True), dict[str, str]()
    own = [found[each].id if each in found else spellings.setdefault(id_key(each), each) for each in ids]
    return own, {sample.id: sample for sample in found.values()}


def _aliases(chunk: Chunk, ids: list[str], new: Integers) -> dict[str, str]:
    """The id that each other key stands for. Of rows that share a digest, the first gets it."""
    columns: list[Sequence[str | None]] = [
        *(chunk.metadata[name] for name in hash_columns(list(chunk.metadata))),
        ids,
    ]
    return {
        digest.lower(): ids[row]
        for cells in columns
        for row in reversed(new.tolist())
        if (digest := cells[row]) and is_digest(digest) and digest.lower() != ids[row]
    }


def periods_of(microseconds: Integers, calendar: Calendar) -> Integers:
    """[rows] -> [rows]"""
    days, day_of_row = np.unique(microseconds // DAY, return_inverse=True)
    return np.array([calendar.number(EPOCH + timedelta(day)) for day in days.tolist()])[day_of_row]


def _fingerprint(digests: Integers) -> int:
    return xxhash.xxh3_64_intdigest(digests.tobytes())


def _made_id(parts: Integers, fingerprint: int) -> str:
    return "row-" + xxhash.xxh3_64_hexdigest(parts.tobytes(), fingerprint)


def _microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND
