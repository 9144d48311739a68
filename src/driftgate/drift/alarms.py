"""When a signal deserves an alarm: when it is large, unusual for this stream, and not last period's news."""

from collections.abc import Mapping, Sequence

import numpy as np

from driftgate.drift.report import Group, Performance, Signal, Summary, Traffic
from driftgate.estimate import FEWEST_ROWS, Estimate, Interval
from driftgate.records import BASELINE, SERVED, Comparison

FLOORS: dict[Signal, float] = {
    "fall": 0.035,
    "false alarms": 0.0001,
    "errors": 0.03,
    "worse": 0.001,
    "outbreak": 0.005,
    "mix": 0.15,
    "confidence": 0.03,
    "features": 0.3,
}
MEMORY = 12
FALL_PERIODS = 3
FEWEST_MALWARE = 5
USUAL = 0.75
"""The quantile of the last MEMORY periods that counts as usual. A few odd ones do not raise it."""
UNUSUAL = 2
FLOOD_SHARE = 0.2
FLOOD_COPIES = 50


def measure(
    traffic: Traffic, performance: Performance | None, earlier: Sequence[Summary]
) -> dict[Signal, float]:
    """Each signal that this period's data can speak of. One that chance could explain is 0."""
    signals: dict[Signal, float] = {}
    if traffic.rows < FEWEST_ROWS:
        return signals
    if performance:
        # A model that has always been too sure of itself is no news.
        usual = [past.overconfidence for past in earlier if past.overconfidence is not None][-MEMORY:]
        signals["errors"] = max(0.0, performance.excess_errors - max(0.0, float(np.median(usual or [0]))))
        baseline = against_baseline(performance)
        signals["worse"] = _deficit(baseline) if baseline and baseline.outcome == "worse" else 0.0
    if shift := traffic.since_previous or traffic.since_learned:
        signals["features"] = shift.strength
    if shift or flood(traffic):
        signals["outbreak"] = max([flood(traffic), *(group.share for group in new_groups(traffic))])
    if (predictions := traffic.predictions) and predictions.before:
        signals["mix"] = predictions.mix_shift
        signals["confidence"] = predictions.confidence_drop
    return signals


def measure_estimate(
    estimate: Estimate | None, earlier: Sequence[Summary], limit: float
) -> dict[Signal, float]:
    signals: dict[Signal, float] = {}
    if not (estimate and estimate.labels and estimate.rows >= FEWEST_ROWS):
        return signals
    if (now := _quality(estimate)) and (usual := usual_quality(earlier)):
        # A small period's figure swings by chance, even where it is counted exactly.
        rows = estimate.rows * (1 if estimate.malicious is None else estimate.malicious)
        noise = np.hypot(now.high - now.value, 2 * np.sqrt(usual * (1 - usual) / max(rows, 1)))
        is_clear = usual - now.value > noise * (
            1.5 if estimate.is_provisional else 0.6 + 0.4 * estimate.labels / estimate.rows
        )
        signals["fall"] = usual - now.value if is_clear else 0.0
    if estimate.false_alarms:
        least = estimate.false_alarms.low - 2 * np.sqrt(limit / estimate.rows)
        signals["false alarms"] = max(0.0, float(least) - limit)
    return signals


def usual_quality(earlier: Sequence[Summary]) -> float | None:
    """The mean F1, or accuracy, of the last periods that had labels."""
    known = [_quality(each.estimate) for each in earlier if each.estimate]
    values = [each.value for each in known if each][-FALL_PERIODS:]
    return float(np.mean(values)) if values else None


def _quality(estimate: Estimate) -> Interval | None:
    """Where it says something of the model. With next to no malware, a few false alarms would sink F1."""
    has_malware = estimate.malicious is None or estimate.malicious * estimate.rows >= FEWEST_MALWARE
    return estimate.headline if estimate.labels and estimate.rows >= FEWEST_ROWS and has_malware else None


def _deficit(comparison: Comparison) -> float:
    return max(-comparison.difference, comparison.false_alarms or 0)


def against_baseline(performance: Performance) -> Comparison | None:
    comparisons = (contrast.comparison for contrast in performance.contrasts)
    return next((found for found in comparisons if (found.model, found.against) == (SERVED, BASELINE)), None)


def new_groups(traffic: Traffic) -> list[Group]:
    """A group of most of the rows is a shift of the whole, which is for the features to tell."""
    return [group for group in traffic.groups if group.is_new and group.share <= 0.5]


def flood(traffic: Traffic) -> float:
    """The share of rows that are copies of one unfamiliar row, if large. Every test counts them once."""
    repeat = traffic.most_repeated
    if repeat and repeat.unfamiliar and repeat.copies >= max(FLOOD_COPIES, FLOOD_SHARE * traffic.rows):
        return repeat.copies / traffic.rows
    return 0.0


def ringing(now: Mapping[Signal, float], earlier: Sequence[Mapping[Signal, float]]) -> list[Signal]:
    """The signals that raise an alarm, the gravest first. `earlier` runs from the oldest period to the last."""
    return [
        signal
        for signal, floor in FLOORS.items()
        if signal in now
        # A fall is measured against the last periods already, so each one is news.
        and _is_news(
            now[signal], [past[signal] for past in earlier if signal in past and signal != "fall"], floor
        )
    ]


def _is_news(value: float, history: Sequence[float], floor: float) -> bool:
    if not _is_raised(value, history, floor):
        return False
    still_raised = bool(history) and _is_raised(history[-1], history[:-1], floor)
    return not still_raised or value > UNUSUAL * history[-1]


def _is_raised(value: float, history: Sequence[float], floor: float) -> bool:
    return value >= floor and value > UNUSUAL * float(np.quantile(history[-MEMORY:] or [0], USUAL))
