"""Grafts: a sample with a clean sample's features added, as an evader would make it. Nothing is taken away."""

import numpy as np

from driftgate.records import Mask, Matrix

ROWS_PROBED = 1000


def additive_features(raw: Matrix) -> Mask:
    """Flags, strings, and counts that are mostly zero: [rows, features] -> [features]

    None is marked unless they are most of the features that vary. A header's field or a signed value cannot be
    added to, and a graft would mean nothing.
    """
    probe = raw[:: max(1, len(raw) // ROWS_PROBED)]
    low, high = np.fmin.reduce(probe), np.fmax.reduce(probe)
    is_whole = ~(probe > np.floor(probe)).any(axis=0) & ~(low < 0)
    found = is_whole & (~(high > 1) | ((probe == 0).mean(axis=0) >= 0.5))
    return np.asarray(found & (2 * (found & (high > low)).sum() > (high > low).sum()))


def grafted(rows: Matrix, donors: Matrix, is_additive: Mask) -> Matrix:
    """rows, donors: [rows, features]. For flags, the union of the two."""
    larger = np.fmax(rows, donors)
    return larger if is_additive.all() else np.where(is_additive, larger, rows)
