"""The labeled rows of a stream. A file is studied by storing it in a scratch home first."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from driftgate.config import Settings
from driftgate.errors import InputError
from driftgate.periods import PeriodUnit
from driftgate.records import Classes, Integers, Matrix
from driftgate.store import blocks, features, labels, streams
from driftgate.tables.choices import Choices
from driftgate.tables.limits import UNLIMITED, Allowance
from driftgate.tables.source import reading
from driftgate.workflows.admin.setup import scratch_stream
from driftgate.workflows.home import Stream, real_time
from driftgate.workflows.intake.ingest import IngestOptions, ingest

FEWEST_ROWS = 100
ROWS_COUNTED = 20_000


@dataclass(frozen=True)
class Dataset:
    """All arrays are [rows]. Features are read when they are needed."""

    name: str
    stream: Stream
    profile: streams.Profile
    classes: Classes
    allowance: Allowance
    """Of the file, if it came from one."""
    keys: Integers
    labels: Integers
    periods: Integers
    digests: Integers

    @classmethod
    def of(cls, stream: Stream, name: str, allowance: Allowance = UNLIMITED) -> Self:
        with stream.read() as tx:
            profile, roles = tx.profile, tx.classes
            with reading(name):
                allowance.check_held(rows=profile.labeled)
            found = [block.id for block in blocks.find(tx) if not block.protected]
            # A block at a time, so that the ids are never all in memory.
            truths = (
                truth for block in found for truth in labels.of_blocks(tx, [block], stream.settings.trust)
            )
            index = {label: place for place, label in enumerate(profile.classes)}
            table = [(t.key, index[t.name], t.period, t.digest) for t in truths if t.role != "set aside"]
        columns = np.array(table, np.int64).reshape(-1, 4).T
        classes, distinct = len(np.unique(columns[1])), len(np.unique(columns[3]))
        if distinct < FEWEST_ROWS or classes < 2:
            raise InputError(
                f"A study needs {FEWEST_ROWS} distinct labeled rows and two classes, and {name} has "
                f"{distinct:,} in {classes}. Add labels, or name their column with --label-column."
            )
        return cls(
            name, stream, _with_common_strings(stream, profile, columns[0]), roles, allowance, *columns
        )

    def period_name(self, period: int) -> str:
        return self.stream.calendar.name(int(period))

    def features(self, rows: Integers) -> Matrix:
        """rows: [rows] -> [rows, features]"""
        with reading(self.name):
            self.allowance.check_held(cells=len(rows) * len(self.profile.features))
        with self.stream.read() as tx:
            values = features.read(tx.seeing(self.profile), self.keys[rows])
        ignored = np.isin(self.profile.features, self.stream.settings.ignored_features)
        return values[:, ~ignored] if ignored.any() else values


def _with_common_strings(stream: Stream, profile: streams.Profile, keys: Integers) -> streams.Profile:
    """Labels have no say in which, since any row may be a test row."""
    if not profile.string_columns:
        return profile
    with stream.read() as tx:
        strings = features.read_strings(tx, keys[:: 1 + len(keys) // ROWS_COUNTED])
    counts, settings = strings.counts(), stream.settings
    commonest = np.argsort(-counts, kind="stable")[: (counts > 1).sum()]
    return profile.with_vocabulary(
        strings.named(commonest, settings.recipe.vocabulary, settings.ignored_features)
    )


@contextmanager
def stored(
    file: Path, settings: Settings, choices: Choices, period: PeriodUnit, clean_label: str | None
) -> Iterator[Stream]:
    with TemporaryDirectory(prefix="driftgate-study-") as scratch:
        stream = scratch_stream(Path(scratch), settings, real_time, period, clean_label)
        try:
            ingest(stream, file, IngestOptions(choices))
            yield stream
        finally:
            stream.home.database.close()
