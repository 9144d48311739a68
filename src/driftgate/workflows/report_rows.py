"""Reads the rows that a report looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.errors import VerificationError
from driftgate.records import Classes, Integers, Matrix
from driftgate.store import blocks, digests, features, memory, samples, versions
from driftgate.store.database import Transaction
from driftgate.store.memory import Memory
from driftgate.store.streams import Profile
from driftgate.workflows.home import Stream


@dataclass(frozen=True)
class Rows:
    """Samples without their features. Each array is [rows]."""

    keys: Integers
    digests: Integers

    def __len__(self) -> int:
        return len(self.keys)

    def digests_of(self, keys: Integers) -> Integers:
        order = np.argsort(self.keys)
        return self.digests[order[np.searchsorted(self.keys, keys, sorter=order)]]

    @classmethod
    def of(cls, tx: Transaction, found: Sequence[blocks.Block]) -> Self:
        return cls(features.keys_of(found), digests.of_blocks(tx, found))


@dataclass(frozen=True)
class Reading:
    """One snapshot of a stream."""

    stream: Stream
    tx: Transaction
    profile: Profile

    @property
    def classes(self) -> Classes:
        return self.stream.classes(self.profile)

    def blocks(self, *periods: int) -> list[blocks.Block]:
        return [block for period in periods for block in blocks.in_periods(self.tx, period, period)]

    def features(self, *key_sets: Integers, remembered: bool = False) -> list[Matrix]:
        """A matrix for each set of keys, in one pass over their blocks. Ignored features read as 0."""
        matrix = features.read(self.tx, self.profile, np.concatenate(key_sets), remembered=remembered)
        matrix[:, np.isin(self.profile.features, self.stream.settings.ignored_features)] = 0
        return np.split(matrix, np.cumsum([len(keys) for keys in key_sets[:-1]], dtype=int))

    def feature_names(self, columns: Integers) -> tuple[str, ...]:
        names = (self.profile.features[column] for column in columns)
        return tuple(name for name in names if name not in self.stream.settings.ignored_features)

    def ids(self, keys: Integers) -> tuple[str, ...]:
        found = samples.by_key(self.tx, keys.tolist())
        return tuple(found[key].id for key in keys.tolist() if key in found)

    def memory(self, version: int) -> Memory:
        """The labeled samples that a version learned from. Some may have been withdrawn since."""
        try:
            return memory.of_version(self.tx, versions.get(self.tx, version)).learned
        except VerificationError:
            # An old version is never replaced, so its damage would otherwise block every later report.
            return Memory.empty()
