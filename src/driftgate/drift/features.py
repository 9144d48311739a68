"""Which features moved between two sets of rows.

A binary feature gets one test of shares. A count gets that test at each of its common values, and a
continuous feature at each of its quantiles, like a Kolmogorov-Smirnov test that also sees the tails. Both
get a rank test too, unless one value fills most rows. Every feature's share of blanks is tested besides.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfc
from scipy.stats import false_discovery_control

from driftgate.drift.shares import share_effect, share_test
from driftgate.records import Floats, Integers, Mask, Matrix

FALSE_DISCOVERIES = 0.01
SMALLEST_EFFECT = 0.1
QUANTILES = np.array([0, 0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])
ROWS_IN_CACHE = 250


@dataclass(frozen=True)
class FeatureTests:
    """Each array is [features]."""

    q_values: Floats
    effects: Floats
    """Cohen's h at the value where the two sides differ most, or between their shares of blanks."""

    @property
    def drifted(self) -> Mask:
        return (self.q_values <= FALSE_DISCOVERIES) & (self.effects >= SMALLEST_EFFECT)

    @property
    def strength(self) -> float:
        """One figure for the whole shift. It can raise an alarm, so it counts only the surest features."""
        sure = self.drifted & (self.q_values <= FALSE_DISCOVERIES / 5)
        return float(np.linalg.norm(self.effects[sure]))


def compare_features(before: Matrix, after: Matrix) -> FeatureTests:
    """before, after: [rows, features], without repeated rows; NaN is a blank."""
    (zeros_a, ones_a, filled_a), (zeros_b, ones_b, filled_b) = _tally(before), _tally(after)
    p_values, effects = _test_cuts(ones_a[:, None], filled_a, ones_b[:, None], filled_b)

    ordered = np.flatnonzero((zeros_a + ones_a < filled_a) | (zeros_b + ones_b < filled_b))
    p_values[ordered], effects[ordered] = _test_ordered(
        _sorted_columns(before, ordered),
        filled_a[ordered],
        _sorted_columns(after, ordered),
        filled_b[ordered],
    )

    gappy = np.flatnonzero((filled_a < len(before)) | (filled_b < len(after)))
    blanks_p = share_test(filled_a[gappy], len(before), filled_b[gappy], len(after))
    blanks_effect = share_effect(filled_a[gappy] / len(before), filled_b[gappy] / len(after))
    effects[gappy] = np.where(blanks_p < p_values[gappy], blanks_effect, effects[gappy])
    p_values[gappy] = np.minimum(1, 2 * np.minimum(p_values[gappy], blanks_p))
    return FeatureTests(false_discovery_control(p_values, method="bh"), effects)


def _tally(rows: Matrix) -> Integers:
    """[rows, features] -> [zeros | ones | not blank, features]"""
    counts = np.zeros((3, rows.shape[1]), np.int64)
    for start in range(0, len(rows), ROWS_IN_CACHE):
        part = rows[start : start + ROWS_IN_CACHE]
        for total, found in zip(counts, (part == 0, part == 1, part == part), strict=True):
            total += found.view(np.uint8).sum(axis=0, dtype=np.uint8)  # a part has under 256 rows
    return counts


def _sorted_columns(rows: Matrix, columns: Integers) -> Matrix:
    """[rows, features] -> [columns, rows], blanks last. Transposing in parts is several times faster."""
    values = np.empty((len(columns), len(rows)), np.float32)
    for start in range(0, len(rows), ROWS_IN_CACHE):
        values[:, start : start + ROWS_IN_CACHE] = rows[start : start + ROWS_IN_CACHE].T[columns]
    values.sort(axis=1)
    return values


def _test_ordered(a: Matrix, filled_a: Integers, b: Matrix, filled_b: Integers) -> tuple[Floats, Floats]:
    """a, b: [features, rows], sorted -> p-values and effects, [features]"""
    cuts = np.sort(np.hstack([_quantiles(a, filled_a), _quantiles(b, filled_b)]), axis=1)
    below_a, below_b = _count_below(a, filled_a, cuts), _count_below(b, filled_b, cuts)
    cuts_p, effects = _test_cuts(below_a, filled_a, below_b, filled_b)
    bins_a = np.diff(below_a, prepend=0, append=filled_a[:, None])
    bins_b = np.diff(below_b, prepend=0, append=filled_b[:, None])
    bins = bins_a + bins_b
    cuts_p *= np.maximum(1, np.count_nonzero(bins, axis=1) - 1)
    spread_out = (bins.max(axis=1) <= 0.8 * bins.sum(axis=1)) & (np.minimum(filled_a, filled_b) >= 30)
    p_values = np.where(spread_out, 2 * np.minimum(cuts_p, _test_ranks(bins_a, bins_b)), cuts_p)
    return np.minimum(1, p_values), effects


def _quantiles(values: Matrix, filled: Integers) -> Matrix:
    positions = (np.maximum(filled - 1, 0)[:, None] * QUANTILES).astype(np.int64)
    return np.take_along_axis(values, positions, axis=1)


def _count_below(values: Matrix, filled: Integers, cuts: Matrix) -> Integers:
    """How many values are at or below each cut. -> [features, cuts]"""
    counts = [column.searchsorted(at, "right") for column, at in zip(values, cuts, strict=True)]
    return np.minimum(np.array(counts, np.int64).reshape(cuts.shape), filled[:, None])


def _test_cuts(
    hits_a: Integers, rows_a: Integers, hits_b: Integers, rows_b: Integers
) -> tuple[Floats, Floats]:
    """hits: [features, cuts], rows: [features] -> each feature's least p-value and greatest effect."""
    rows_a, rows_b = rows_a[:, None], rows_b[:, None]
    p_values = share_test(hits_a, rows_a, hits_b, rows_b)
    effects = share_effect(hits_a / np.maximum(rows_a, 1), hits_b / np.maximum(rows_b, 1))
    comparable = (rows_a > 0) & (rows_b > 0)
    return p_values.min(axis=1), (effects * comparable).max(axis=1)


def _test_ranks(bins_a: Integers, bins_b: Integers) -> Floats:
    """Mann-Whitney with ties. bins: [features, bins], counts -> [features]"""
    bins = bins_a + bins_b
    n, m = bins_a.sum(axis=1), bins_b.sum(axis=1)
    centred_ranks = bins.cumsum(axis=1) - bins / 2 - (n + m)[:, None] / 2
    variance = n * m / np.maximum((n + m) * (n + m - 1), 1) * (bins * centred_ranks**2).sum(axis=1)
    return np.asarray(erfc(np.abs((bins_a * centred_ranks).sum(axis=1)) / np.sqrt(2 * variance + 1e-12)))
