"""The threshold that keeps the false-alarm limit, and what it costs."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from driftgate.card import DEFAULT_FALSE_ALARM_LIMIT, FalseAlarms
from driftgate.gate.intervals import mean_bounds, share_bounds
from driftgate.metrics import effective_count
from driftgate.records import Floats, Mask

EVEN_THRESHOLD = 0.5
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.1, 0.999
THRESHOLDS = np.append(-1, expit(np.arange(-2.25, 7, 0.25)))
"""Where a period's estimate counts the rows above a score. The first counts them all."""
STEPS = expit(np.arange(-2.2, 7, 0.05))
BURST, BURST_FLOOR = 3, 0.002
FEWEST_FALSE_ALARMS = 3
WORTHWHILE = 2
HARMLESS = 0.9
LEARNED_SHARE = 0.7
"""On rows that it has learned, a model must keep to this share of the limit."""
MOST_SHED, MOST_SHED_WHEN_STRICT = 0.025, 0.05
MOST_COST = 0.06
"""Detection that the threshold may cost in all, unless the limit is stricter than the default."""
MOST_REPORTS_SHED = 0.2


@dataclass(frozen=True)
class Scores:
    """A score is the summed probability of the malicious classes."""

    unseen: Floats
    """[fair clean rows] that the model that scored them had not learned: held-out labels, and random picks"""
    weights: Floats
    """[unseen rows]"""
    learned: Floats
    """[fair clean rows] that this model has learned, which flatter it"""
    malicious: Floats
    """[fair malicious rows]"""
    traffic: "Floats | None" = None
    """[2, THRESHOLDS]: the clean and the malicious rows of recent periods that, in hindsight, scored above each"""


def set_threshold(scores: Scores, limit: float, ceiling: float = HIGHEST_THRESHOLD) -> float:
    """The lowest that keeps the limit by every measure, or as near to it as the ceiling allows.

    Under the default limit, or a stricter one, it is never below a half. A looser limit says that false alarms are
    cheaper, so it may then fall in proportion, once there is an estimate to show that the limit is kept.
    """
    floor, by_traffic = EVEN_THRESHOLD, []
    if scores.traffic is not None:
        floor = float(np.clip(EVEN_THRESHOLD * DEFAULT_FALSE_ALARM_LIMIT / limit, LOWEST_THRESHOLD, floor))
        by_traffic = [_lowest_in_hindsight(limit, scores.traffic, floor, ceiling)]
    each = np.ones(len(scores.learned))
    return max(
        _lowest_on_labels(limit, scores.unseen, scores.weights, scores.malicious, floor, ceiling),
        _lowest_on_labels(LEARNED_SHARE * limit, scores.learned, each, scores.malicious, floor, ceiling),
        *by_traffic,
    )


def describe_threshold(scores: Scores, threshold: float, limit: float) -> FalseAlarms:
    samples = (scores.unseen, scores.weights), (scores.learned, np.ones(len(scores.learned)))
    over_limit = [
        float(np.average(rows > threshold, weights=weights))
        for rows, weights in samples
        if _is_clearly_above(limit, rows > threshold, weights)
    ]
    expected = cost = None
    if scores.traffic is not None:
        false_alarms, catches = _shares(scores.traffic, np.array([threshold, EVEN_THRESHOLD])).tolist()
        expected, cost = false_alarms[0], catches[1] - catches[0]
    elif len(scores.malicious):
        cost = float((scores.malicious > EVEN_THRESHOLD).mean() - (scores.malicious > threshold).mean())
    return FalseAlarms(
        threshold=threshold,
        clean_rows=len(scores.unseen),
        certified=mean_bounds(scores.unseen > threshold, scores.weights)[1] if len(scores.unseen) else None,
        over_limit=max(over_limit, default=None),
        expected=expected,
        cost=cost,
    )


def usual_traffic(periods: Floats) -> Floats:
    """[periods, 2, THRESHOLDS] -> [2, THRESHOLDS], their sum

    A burst of false alarms is left out. It comes from wrong labels, or from new software that has been learned since.
    """
    rates = np.array([_shares(each, np.array([EVEN_THRESHOLD]))[0, 0] for each in periods])
    return np.asarray(
        periods[rates <= BURST * np.quantile(rates, 0.5, method="lower") + BURST_FLOOR].sum(axis=0)
    )


@dataclass(frozen=True)
class Stakes:
    """What a higher threshold could lose."""

    trusted: Floats
    """[malware of the reference], scores"""
    reported: Floats
    """[malware of new reports], scores"""
    live_misses: int
    live_threshold: float
    slide: float


def threshold_ceiling(stakes: Stakes, traffic: "Floats | None", limit: float) -> float:
    """How far a threshold may rise in one version before it, rather than the model, loses too much malware."""
    is_strict = limit < DEFAULT_FALSE_ALARM_LIMIT
    shed = MOST_SHED_WHEN_STRICT if is_strict else max(0.0, MOST_SHED - stakes.slide)
    caught = np.sort(stakes.reported[stakes.reported > EVEN_THRESHOLD])
    first_kept = [
        *np.sort(stakes.trusted)[stakes.live_misses + int(shed * len(stakes.trusted)) :][:1],
        *caught[int(MOST_REPORTS_SHED * len(caught)) :][:1],
    ]
    if traffic is not None:  # The model has learned the reference, where a loss shows smaller than it is.
        even, live = _shares(traffic, np.array([EVEN_THRESHOLD, stakes.live_threshold]))[1]
        least = live - MOST_SHED_WHEN_STRICT if is_strict else max(live - MOST_SHED, even - MOST_COST)
        first_kept += list(STEPS[_shares(traffic, STEPS)[1] < least][:1])
    return float(min(HIGHEST_THRESHOLD, *first_kept, 1))


def _shares(traffic: Floats, thresholds: Floats) -> Floats:
    """-> [2, thresholds], the false-alarm rate and the detection rate"""
    return np.array([np.interp(thresholds, THRESHOLDS[1:], rows[1:]) / max(rows[0], 1) for rows in traffic])


def _lowest_in_hindsight(limit: float, traffic: Floats, floor: float, ceiling: float) -> float:
    steps = np.append(floor, STEPS[(floor < STEPS) & (ceiling > STEPS)])
    false_alarms, catches = _shares(traffic, steps)
    count = int((false_alarms > limit).sum()) + 1
    return _worthwhile(steps[:count], false_alarms[:count], catches[:count])


def _lowest_on_labels(
    limit: float, clean: Floats, weights: Floats, malicious: Floats, floor: float, ceiling: float
) -> float:
    scores = np.minimum(np.unique(clean[clean > floor]), HIGHEST_THRESHOLD)
    steps = np.append(floor, scores[(scores < ceiling) | (ceiling == HIGHEST_THRESHOLD)])
    could_certify = len(clean) and share_bounds(0, effective_count(weights))[1] <= limit

    def is_within_limit(threshold: float) -> bool:
        if could_certify:
            return bool(np.average(clean > threshold, weights=weights) <= limit)
        return not _is_clearly_above(limit, clean > threshold, weights)

    steps = steps[: bisect_left(steps.tolist(), True, key=is_within_limit) + 1]
    return _worthwhile(steps, (clean > steps[:, None]) @ weights, (malicious > steps[:, None]).sum(axis=1))


def _is_clearly_above(limit: float, flagged: Mask, weights: Floats) -> bool:
    """Among a few dozen rows, a false alarm or two is no evidence that the limit is passed."""
    return bool(flagged.sum() >= FEWEST_FALSE_ALARMS and mean_bounds(flagged, weights)[0] > limit)


def _worthwhile(steps: Floats, false_alarms: Floats, catches: Floats) -> float:
    """The last step, unless it sheds catches about as fast as false alarms. All are [steps].

    Then the false alarms are most likely malware with a wrong label, and chasing them would blind the model.
    """
    if len(steps) == 1 or not catches[0]:
        return float(steps[-1])
    alarms_kept, catches_kept = false_alarms / false_alarms[0], catches / catches[0]
    if catches_kept[-1] > min(HARMLESS, WORTHWHILE * alarms_kept[-1]):
        return float(steps[-1])
    return float(steps[int(np.argmax(WORTHWHILE * catches_kept - alarms_kept))])
