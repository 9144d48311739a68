"""Which rows to compare, so that copies of one row count once and cost stays bounded."""

import numpy as np
from numpy.typing import NDArray

from driftgate.records import Integers

MOST_CELLS = 6_000_000
MOST_ROWS = 10_000
FEWEST_ROWS = 1_000


def row_limit(features: int) -> int:
    return min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // max(1, features)))


def one_copy_each(
    before: NDArray[np.integer], after: NDArray[np.integer], limit: int
) -> tuple[Integers, Integers]:
    """Keeps one copy of each distinct row, drawn from both sides together, and at most `limit` a side.

    before, after: [rows], digests -> the sorted positions to keep on each side.

    Removing repeats on each side apart would invent drift: the larger side sees more rare rows, while a
    popular row counts once on both. Here the side that a row lands on does not depend on its popularity.
    """
    order = np.random.default_rng(0).permutation(len(before) + len(after))
    _, first = np.unique(np.concatenate([before, after])[order], return_index=True)
    kept = order[np.sort(first)]
    old = kept < len(before)
    return np.sort(kept[old][:limit]), np.sort(kept[~old][:limit]) - len(before)


def some_of(count: int, limit: int) -> Integers:
    """At most `limit` of `count` positions, in a shuffled order that is the same on every run."""
    return np.random.default_rng(0).choice(count, min(count, limit), replace=False)
