"""Reads the rows that a report looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.errors import VerificationError
from driftgate.records import Integers, Matrix
from driftgate.store import blocks, features, memory, samples, versions
from driftgate.store.database import Transaction
from driftgate.store.memory import Memory
from driftgate.workflows.home import Snapshot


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
        return cls(features.keys_of(found), features.digests_of(tx, found))


def traffic_blocks(tx: Snapshot, *periods: int) -> list[blocks.Block]:
    return [block for period in periods for block in blocks.in_periods(tx, period, period)]


def read_features(tx: Snapshot, *key_sets: Integers, remembered: bool = False) -> list[Matrix]:
    """A matrix for each set of keys, in one pass over their blocks. Ignored features read as 0."""
    matrix = features.read(tx, np.concatenate(key_sets), remembered=remembered)
    matrix[:, np.isin(tx.profile.features, tx.settings.ignored_features)] = 0
    return np.split(matrix, np.cumsum([len(keys) for keys in key_sets[:-1]], dtype=int))


def feature_names(tx: Snapshot, columns: Integers) -> tuple[str, ...]:
    names = (tx.profile.features[column] for column in columns)
    return tuple(name for name in names if name not in tx.settings.ignored_features)


def sample_ids(tx: Snapshot, keys: Integers) -> tuple[str, ...]:
    found = samples.by_key(tx, keys.tolist())
    return tuple(found[key].id for key in keys.tolist() if key in found)


def learned_by(tx: Snapshot, version: int) -> Memory:
    """The labeled samples that a version learned from. Some may have been withdrawn since."""
    try:
        return memory.of_version(tx, versions.get(tx, version)).learned
    except VerificationError:
        # An old version is never replaced, so its damage would otherwise block every later report.
        return Memory.empty()
