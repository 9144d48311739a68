"""The false-alarm limit. It only ever raises the threshold: lowering one to spend the limit overshoots later."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from driftgate.gate.intervals import effective_count, mean_bounds, share_bounds
from driftgate.records import Floats

LOWEST_THRESHOLD = 0.5
HIGHEST_THRESHOLD = 0.999


@dataclass(frozen=True)
class FalseAlarms:
    threshold: float
    clean_rows: int
    certified: float | None
    """The rate on those rows is at most this, with 95% confidence."""
    more_needed: int | None
    """Further clean labels, at the rate seen, that would certify the limit. None if the rate is too near it."""


def set_threshold(scores: Floats, weights: Floats, limit: float) -> FalseAlarms:
    """scores, weights: [clean rows], held out or picked at random; a score is the probability of malice."""
    count = effective_count(weights)
    threshold = LOWEST_THRESHOLD
    # Among a few dozen rows, one false alarm is no evidence that the limit is passed.
    if count >= rows_to_certify(limit) or mean_bounds(scores > threshold, weights)[0] > limit:
        quantile = np.quantile(scores, 1 - limit, weights=weights, method="inverted_cdf")
        threshold = float(np.clip(quantile, LOWEST_THRESHOLD, HIGHEST_THRESHOLD))
    flagged = scores > threshold
    rate = float(np.average(flagged, weights=weights)) if count else 0
    needed = rows_to_certify(limit, rate)
    certified = mean_bounds(flagged, weights)[1] if count else None
    return FalseAlarms(
        threshold, len(scores), certified, None if math.isinf(needed) else max(0, math.ceil(needed - count))
    )


def rows_to_certify(limit: float, rate: float = 0) -> float:
    """The fewest clean rows whose upper bound is within the limit, if this share of them is flagged."""
    counts = range(1, 10**8)
    place = bisect_left(counts, True, key=lambda count: share_bounds(rate * count, count)[1] <= limit)
    return counts[place] if place < len(counts) else math.inf
