"""A version's memory: the labels that it was trained on, and those that were held out from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.records import Floats, Integers, Mask, Sampling
from driftgate.store import blocks, codec, versions
from driftgate.store.database import Transaction
from driftgate.store.imports import BLOCK_SPAN


@dataclass(frozen=True)
class Memory:
    """Every field is [rows]."""

    keys: Integers
    classes: Integers
    """indices into the stream's classes"""
    periods: Integers
    digests: Integers
    trust: Floats
    sampling: Integers
    seen_by: Integers
    """the first version whose cycle had both the sample and this label"""
    is_held_out: Mask
    errors: Floats
    """the probability that the version then live gave to the other classes; 0 if none was live"""

    @classmethod
    def empty(cls) -> Self:
        none = np.zeros(0, np.int64)
        return cls(
            none,
            none,
            none,
            none,
            np.zeros(0, np.float32),
            none,
            none,
            np.zeros(0, bool),
            np.zeros(0, np.float32),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Integers | Mask | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(np.concatenate(pair) for pair in pairs))

    @property
    def learned(self) -> Self:
        return self[~self.is_held_out]

    @property
    def is_initial(self) -> Mask:
        return np.asarray(self.seen_by == 1)

    def is_in(self, other: Self) -> Mask:
        """Whether the other has the same sample with the same class, of which a stream has at most 1,000."""
        return np.isin(self.keys * 1024 + self.classes, other.keys * 1024 + other.classes)

    def readable(self, tx: Transaction) -> Self:
        """One of each distinct row. A withdrawn sample may still be remembered, but its features are gone."""
        stored = self[np.isin(self.keys // BLOCK_SPAN, [block.id for block in blocks.find(tx)])]
        return stored[np.unique(stored.digests, return_index=True)[1]]

    def pack(self) -> bytes:
        return codec.pack_arrays(vars(self))


def of_version(tx: Transaction, version: versions.Version) -> Memory:
    arrays = codec.unpack_arrays(versions.artifact(tx.connection, version.memory))
    if (is_initial := arrays.pop("is_initial", None)) is not None:
        # Release 0.1.0 did not record how a label was chosen.
        arrays["sampling"] = np.where(is_initial | arrays["is_held_out"], Sampling.WHOLE, Sampling.DELIBERATE)
        arrays["seen_by"] = np.where(is_initial, 1, version.number)
        arrays["errors"] = np.where(is_initial, 0, 0.5).astype(np.float32)
    return Memory(**arrays)
