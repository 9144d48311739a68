"""A version's memory: the labels that it was trained on, and those that were held out from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.records import Floats, Integers, Mask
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
    is_initial: Mask
    is_held_out: Mask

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

    def readable(self, tx: Transaction) -> Self:
        """One of each distinct row. A withdrawn sample may still be remembered, but its features are gone."""
        stored = self[np.isin(self.keys // BLOCK_SPAN, [block.id for block in blocks.find(tx)])]
        return stored[np.unique(stored.digests, return_index=True)[1]]

    def pack(self) -> bytes:
        return codec.pack_arrays(vars(self))


def of_version(tx: Transaction, version: versions.Version) -> Memory:
    return Memory(**codec.unpack_arrays(versions.artifact(tx.connection, version.memory)))
