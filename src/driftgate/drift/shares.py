"""Statistics of shares, for whole arrays at once."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, erfc, xlogy

from driftgate.records import Floats


def share_test(hits_a: ArrayLike, rows_a: ArrayLike, hits_b: ArrayLike, rows_b: ArrayLike) -> Floats:
    """Two-sided p-value that two shares are equal: a G-test with Yates's correction.

    Unlike the normal approximation, it stays honest for a feature that a handful of rows have.
    """
    a, n, b, m = (np.asarray(value, np.float64) for value in (hits_a, rows_a, hits_b, rows_b))
    pooled = (a + b) / np.maximum(n + m, 1)
    correction = np.clip(a - n * pooled, -0.5, 0.5)
    a, b = a - correction, b + correction
    cells = ((a, n * pooled), (n - a, n * (1 - pooled)), (b, m * pooled), (m - b, m * (1 - pooled)))
    half_g = sum(xlogy(seen, np.maximum(seen, 0) / np.maximum(expected, 1e-300)) for seen, expected in cells)
    return np.asarray(erfc(np.sqrt(np.maximum(half_g, 0))))


def share_effect(share_a: ArrayLike, share_b: ArrayLike) -> Floats:
    """Cohen's h. It reads like a shift in standard deviations, so 0.1% to 2% weighs as much as 50% to 61%."""
    return np.asarray(2 * np.abs(np.arcsin(np.sqrt(share_a)) - np.arcsin(np.sqrt(share_b))))


def share_at_least(hits: int, rows: int, risk: float) -> float:
    """The Clopper-Pearson lower bound on a share."""
    return float(betaincinv(hits, rows - hits + 1, risk)) if hits else 0.0
