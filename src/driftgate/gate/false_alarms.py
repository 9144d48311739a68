"""The false-alarm limit. It only ever raises the threshold: lowering one to spend the limit overshoots later."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from driftgate.card import FalseAlarms
from driftgate.gate.intervals import mean_bounds, share_bounds
from driftgate.metrics import effective_count
from driftgate.records import Floats, Mask

LOWEST_THRESHOLD = 0.5
HIGHEST_THRESHOLD = 0.999
FEWEST_FALSE_ALARMS = 3
WORTHWHILE = 2
HARMLESS = 0.9
LEARNED_SHARE = 0.7
"""On rows that it has learned, a model must keep to this share of the limit."""
MOST_SHED = 0.025
MOST_NEW_SHED = 0.2


@dataclass(frozen=True)
class CleanScores:
    """Fairly sampled clean rows. A score is the summed probability of the malicious classes."""

    unseen: Floats
    """[rows] that the model that scored them had not learned: held-out labels, and random picks when they came"""
    weights: Floats
    """[unseen rows]"""
    learned: Floats
    """[rows] that this model has learned, which flatter it"""


def set_threshold(
    clean: CleanScores, malicious: Floats, limit: float, ceiling: float = HIGHEST_THRESHOLD
) -> FalseAlarms:
    """The lowest threshold that keeps the limit, or as near to it as the ceiling allows. malicious: [rows]"""
    scores, weights, each = clean.unseen, clean.weights, np.ones(len(clean.learned))
    threshold = max(
        _lowest_within(limit, scores, weights, malicious, ceiling),
        _lowest_within(LEARNED_SHARE * limit, clean.learned, each, malicious, ceiling),
    )
    flagged, count = scores > threshold, effective_count(weights)
    needed = rows_to_certify(limit, float(np.average(flagged, weights=weights)) if count else 0)
    over_limit = [
        float(np.average(rows > threshold, weights=weight))
        for rows, weight in ((scores, weights), (clean.learned, each))
        if _is_clearly_above(limit, rows > threshold, weight)
    ]
    return FalseAlarms(
        threshold=threshold,
        clean_rows=len(scores),
        certified=mean_bounds(flagged, weights)[1] if count else None,
        more_needed=None if math.isinf(needed) else max(0, math.ceil(needed - count)),
        over_limit=max(over_limit, default=None),
    )


def threshold_ceiling(trusted: Floats, live_misses: int, slide: float, new: Floats) -> float:
    """How far a threshold may rise before it, rather than the model, loses too much malware.

    trusted: [malware of the reference]; new: [malware that this cycle learned]. Both are scores.
    """
    caught = new[new > LOWEST_THRESHOLD]
    misses = live_misses + int(max(0.0, MOST_SHED - slide) * len(trusted))
    first_kept = [*np.sort(trusted)[misses:][:1], *np.sort(caught)[int(MOST_NEW_SHED * len(caught)) :][:1]]
    return float(min(HIGHEST_THRESHOLD, *first_kept, 1))


def rows_to_certify(limit: float, rate: float = 0) -> float:
    """The fewest clean rows whose upper bound is within the limit, if this share of them is flagged."""
    counts = range(1, 10**8)
    place = bisect_left(counts, True, key=lambda count: share_bounds(rate * count, count)[1] <= limit)
    return counts[place] if place < len(counts) else math.inf


def _lowest_within(limit: float, clean: Floats, weights: Floats, malicious: Floats, ceiling: float) -> float:
    scores = np.minimum(np.unique(clean[clean > LOWEST_THRESHOLD]), HIGHEST_THRESHOLD).tolist()
    steps = [
        LOWEST_THRESHOLD,
        *(score for score in scores if score < ceiling or ceiling == HIGHEST_THRESHOLD),
    ]
    is_plenty = effective_count(weights) >= rows_to_certify(limit)

    def is_within_limit(threshold: float) -> bool:
        if is_plenty:
            return bool(np.average(clean > threshold, weights=weights) <= limit)
        return not _is_clearly_above(limit, clean > threshold, weights)

    return _worthwhile(steps[: bisect_left(steps, True, key=is_within_limit) + 1], clean, weights, malicious)


def _is_clearly_above(limit: float, flagged: Mask, weights: Floats) -> bool:
    """Among a few dozen rows, a false alarm or two is no evidence that the limit is passed."""
    return bool(flagged.sum() >= FEWEST_FALSE_ALARMS and mean_bounds(flagged, weights)[0] > limit)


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
