"""The false-alarm limit. It only ever raises the threshold: lowering one to spend the limit overshoots later."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from driftgate.gate.intervals import mean_bounds, share_bounds
from driftgate.metrics import effective_count
from driftgate.records import Floats

LOWEST_THRESHOLD = 0.5
HIGHEST_THRESHOLD = 0.999
FEWEST_FALSE_ALARMS = 3
WORTHWHILE = 2
HARMLESS = 0.9


@dataclass(frozen=True)
class FalseAlarms:
    threshold: float
    clean_rows: int
    certified: float | None
    """The rate on those rows is at most this, with 95% confidence."""
    more_needed: int | None
    """Further clean labels, at the rate seen, that would certify the limit. None if no number would."""


def set_threshold(clean: Floats, weights: Floats, malicious: Floats, limit: float) -> FalseAlarms:
    """clean, weights: [clean rows]; malicious: [malicious rows]. All were held out or picked at random.

    A score is the summed probability of the malicious classes.
    """
    count = effective_count(weights)
    flagged_scores = np.unique(clean[clean > LOWEST_THRESHOLD])
    steps = [LOWEST_THRESHOLD, *np.minimum(flagged_scores, HIGHEST_THRESHOLD).tolist()]
    is_plenty = count >= rows_to_certify(limit)

    def is_within_limit(threshold: float) -> bool:
        flagged = clean > threshold
        if is_plenty:
            return bool(np.average(flagged, weights=weights) <= limit)
        # Among a few dozen rows, a false alarm or two is no evidence that the limit is passed.
        return flagged.sum() < FEWEST_FALSE_ALARMS or mean_bounds(flagged, weights)[0] <= limit

    threshold = _worthwhile(
        steps[: bisect_left(steps, True, key=is_within_limit) + 1], clean, weights, malicious
    )
    flagged = clean > threshold
    needed = rows_to_certify(limit, float(np.average(flagged, weights=weights)) if count else 0)
    return FalseAlarms(
        threshold=threshold,
        clean_rows=len(clean),
        certified=mean_bounds(flagged, weights)[1] if count else None,
        more_needed=None if math.isinf(needed) else max(0, math.ceil(needed - count)),
    )


def rows_to_certify(limit: float, rate: float = 0) -> float:
    """The fewest clean rows whose upper bound is within the limit, if this share of them is flagged."""
    counts = range(1, 10**8)
    place = bisect_left(counts, True, key=lambda count: share_bounds(rate * count, count)[1] <= limit)
    return counts[place] if place < len(counts) else math.inf


def _worthwhile(steps: list[float], clean: Floats, weights: Floats, malicious: Floats) -> float:
    """The last step, unless it sheds catches about as fast as false alarms.

    Then the false alarms are most likely malware with a wrong label, and chasing them would blind the model.
    """
    caught = malicious[malicious > LOWEST_THRESHOLD]
    if len(steps) == 1 or not len(caught):
        return steps[-1]
    false_alarms = np.array([weights[clean > step].sum() for step in steps])
    alarms_kept = false_alarms / false_alarms[0]
    catches_kept = np.array([(caught > step).mean() for step in steps])
    if catches_kept[-1] > min(HARMLESS, WORTHWHILE * alarms_kept[-1]):
        return steps[-1]
    return steps[int(np.argmax(WORTHWHILE * catches_kept - alarms_kept))]
