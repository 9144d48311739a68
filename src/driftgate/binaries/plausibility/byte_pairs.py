"""The plausibility of a file's bytes and of its strings, by tables of pairs learned from clean programs.

The tables ship with the extractor. So every machine computes the same features, and no stream's own labels
shape them. `benchmarks/pair_tables.py` learns them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from driftgate.binaries.plausibility.log_likelihood import window_means
from driftgate.records import Floats

Bytes: TypeAlias = NDArray[np.uint8]

TABLES = Path(__file__).with_name("pair_tables.npz")
STEPS_A_BIT = 8
"""Surprisal is stored as whole eighths of a bit, so that its sums are exact on every machine."""
BLOCK = 2**18
STRIDES = {"bytes": 128, "strings": 16}
"""A window is two strides long, and one starts at each stride."""


@dataclass(frozen=True)
class PairTable:
    surprisal: Bytes
    """[65536], by first byte * 256 + second"""
    stride: int
    limit: float
    """The mean surprisal above which a window is implausible."""

    def figures(self, data: Bytes) -> tuple[float, float, float]:
        """Mean surprisal of the whole, that of its worst window, and the number of implausible windows."""
        if len(data) < 2:
            return np.nan, np.nan, 0
        values = self._values(data)
        windows = self._windows(values)
        return float(values.mean()) / STEPS_A_BIT, float(windows.max()), int((windows > self.limit).sum())

    def windows(self, data: Bytes) -> Floats:
        return self._windows(self._values(data))

    def _values(self, data: Bytes) -> Bytes:
        return np.concatenate([self.surprisal.take(pairs) for pairs in pairs_of(data)])

    def _windows(self, values: Bytes) -> Floats:
        stride = min(self.stride, len(values))
        strides = values[: len(values) // stride * stride].reshape(-1, stride).sum(axis=1, dtype=np.uint16)
        return window_means(strides / (stride * STEPS_A_BIT), 2)


def pairs_of(data: Bytes) -> Iterator[NDArray[np.integer]]:
    """A block at a time, since numpy widens indices to eight bytes."""
    for start in range(0, len(data) - 1, BLOCK):
        block = data[start : start + BLOCK + 1]
        yield block[:-1].astype(np.uint16) << 8 | block[1:]


@cache
def pair_tables() -> dict[str, PairTable]:
    with np.load(TABLES) as stored:
        return {
            what: PairTable(stored[what], stride, float(stored[f"{what}_limit"]))
            for what, stride in STRIDES.items()
        }
