"""Confidence bounds that hold for a handful of unequally weighted labels."""

import numpy as np
from scipy.special import betaincinv

from driftgate.metrics import effective_count
from driftgate.records import Floats, Mask


def share_bounds(hits: float, trials: float, tail: float = 0.05) -> tuple[float, float]:
    """Clopper and Pearson's bounds on a share. Each is wrong with a probability of at most `tail`."""
    low = betaincinv(hits, trials - hits + 1, tail) if hits > 0 else 0
    high = betaincinv(hits + 1, trials - hits, 1 - tail) if hits < trials else 1
    return float(low), float(high)


def mean_bounds(values: Floats | Mask, weights: Floats, tail: float = 0.05) -> tuple[float, float]:
    """Bounds on the mean of values in [0, 1]. They assume the most spread possible, not the spread seen."""
    count = effective_count(weights)
    return share_bounds(float(np.average(values, weights=weights)) * count, count, tail) if count else (0, 1)
