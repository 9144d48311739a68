"""How a model fares on rows that are all labeled, with intervals that take the rows to be independent.

`truth` is [rows], as `metrics.true_verdicts` gives it. `called` is [rows], as `metrics.verdicts` gives it.
So with a clean class, only flagging counts, and confusing two malicious classes is no error.
"""

from bisect import bisect_left
from dataclasses import dataclass
from math import floor, hypot, sqrt

import numpy as np
from scipy.special import bdtr

from driftgate.drift.report import WorseSlice
from driftgate.drift.shares import share_at_least
from driftgate.records import Floats, Integers, Mask, Outcome

TAIL = 0.025
LIMITS = (0.001, 0.01)
CURVE = (1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)

Interval = tuple[float, float]


@dataclass(frozen=True)
class Figures:
    """A figure that the labels leave undefined is None, and has no interval."""

    rows: int
    malicious: int | None
    clean: int | None
    f1: float | None
    missed: float | None
    false_alarms: float | None
    accuracy: float | None
    intervals: dict[str, Interval]
    """At 95%, by the figure's name."""


@dataclass(frozen=True)
class Point:
    """The most that a threshold detects while it flags at most `limit` of the clean rows."""

    limit: float
    threshold: float
    """A score above it is flagged."""
    false_alarms: float
    detection: float
    low: float
    high: float


@dataclass(frozen=True)
class Marks(Figures):
    model: str
    threshold: float | None
    detection_at: dict[str, float | None]
    """None where too few rows are clean to show the rate. The intervals are in `curve`."""
    roc_auc: float | None
    curve: tuple[Point, ...]


@dataclass(frozen=True)
class Difference:
    """In one kind of error, between a model and another on the same rows."""

    only_ours: int
    only_theirs: int
    """Rows on which that model alone erred."""
    difference: float
    """Our share of errors minus theirs."""
    low: float
    high: float
    outcome: Outcome


@dataclass(frozen=True)
class Rival(Marks):
    """Another version, or the incumbent, on the rows that it answered."""

    differences: dict[str, Difference]
    flips: int
    """Rows on which the two verdicts differ, labeled or not."""


@dataclass(frozen=True)
class SliceFigures(Figures):
    value: str | None


@dataclass(frozen=True)
class Evaluation(Marks):
    version: int
    table: str
    unlabeled: int
    learned: int
    """Labeled rows that the version, or one that it grew from, was trained on."""
    without_learned: Figures | None
    against: Rival | None
    incumbent: Rival | None
    by: str | None
    slices: tuple[SliceFigures, ...]
    """The largest first."""
    worse_slices: tuple[WorseSlice, ...]
    notes: tuple[str, ...]


def error_kinds(truth: Integers, has_clean: bool) -> dict[str, Mask]:
    """The rows on which each kind of error can be made."""
    return {"missed": truth == 1, "false_alarms": truth == 0} if has_clean else {"errors": truth >= 0}


def figures(truth: Integers, called: Integers, has_clean: bool) -> Figures:
    is_wrong, kinds = truth != called, error_kinds(truth, has_clean)
    counts = {kind: (int(is_wrong[rows].sum()), int(rows.sum())) for kind, rows in kinds.items()}
    errors, judged = map(sum, zip(*counts.values(), strict=True))
    counts["accuracy"] = judged - errors, judged
    found = {name: _share(*count) for name, count in counts.items() if count[1] and name != "errors"}
    if "missed" in found and "false_alarms" in found:
        # F1 = 2J / (1 + J), where J is the caught rows' share of those and all the errors.
        missed, malicious = counts["missed"]
        found["f1"] = tuple(2 * j / (1 + j) for j in _share(malicious - missed, malicious - missed + errors))
    return Figures(
        rows=len(truth),
        malicious=counts["missed"][1] if has_clean else None,
        clean=counts["false_alarms"][1] if has_clean else None,
        **{n: found[n][0] if n in found else None for n in ("f1", "missed", "false_alarms", "accuracy")},
        intervals={name: (low, high) for name, (_, low, high) in found.items()},
    )


def marks(
    model: str,
    threshold: float | None,
    truth: Integers,
    called: Integers,
    scores: Floats | None,
    has_clean: bool,
) -> Marks:
    """scores: [rows], higher for the more suspect; None for a model that gives only verdicts"""
    curve, area = list[Point](), None
    if scores is not None and (truth == 0).any() and (truth == 1).any():
        clean, malicious = np.sort(scores[truth == 0]), np.sort(scores[truth == 1])
        curve = [_point(clean, malicious, limit) for limit in CURVE if _allowed(limit, len(clean))]
        wins = clean.searchsorted(malicious, "left").sum() + clean.searchsorted(malicious, "right").sum()
        area = float(wins / (2 * len(clean) * len(malicious)))
    detection = {point.limit: point.detection for point in curve}
    return Marks(
        **vars(figures(truth, called, has_clean)),
        model=model,
        threshold=threshold,
        detection_at={str(limit): detection.get(limit) for limit in LIMITS},
        roc_auc=area,
        curve=tuple(curve),
    )


def threshold_for(clean: Floats, false_alarms: int) -> float:
    """The lowest that at most this many pass. clean: [rows], ascending scores"""
    if false_alarms < 0:
        return np.inf
    return float(clean[-1 - false_alarms]) if false_alarms < len(clean) else -np.inf


def differences(truth: Integers, ours: Integers, theirs: Integers, has_clean: bool) -> dict[str, Difference]:
    we_err, they_err = ours != truth, theirs != truth
    return {
        kind: _difference(int((we_err & ~they_err)[rows].sum()), int((they_err & ~we_err)[rows].sum()), count)
        for kind, rows in error_kinds(truth, has_clean).items()
        if (count := int(rows.sum()))
    }


def _difference(only_ours: int, only_theirs: int, rows: int) -> Difference:
    """Newcombe's square-and-add interval. The two shares exclude each other, which widens it."""
    (a, a_low, a_high), (b, b_low, b_high) = _share(only_ours, rows), _share(only_theirs, rows)
    opposed = sqrt(a * b / ((1 - a) * (1 - b))) if a and b else 0

    def spread(one: float, other: float) -> float:
        return sqrt(one**2 + other**2 + 2 * opposed * one * other)

    low, high = a - b - spread(a - a_low, b_high - b), a - b + spread(a_high - a, b - b_low)
    outcome: Outcome = "better" if high < 0 else "worse" if low > 0 else "unclear"
    return Difference(only_ours, only_theirs, a - b, low, high, outcome)


def _point(clean: Floats, malicious: Floats, limit: float) -> Point:
    """The interval adds the doubt about where the threshold lies to the doubt about the share that passes it.

    The number of clean rows above the true threshold is binomial, which puts it between two of their scores.
    With under 3.7 / limit clean rows it may lie above them all, and the interval begins at 0.
    """

    def above(scores: Floats, threshold: float) -> int:
        return len(scores) - int(scores.searchsorted(threshold, "right"))

    fewest, most = (
        bisect_left(range(len(clean)), chance, key=lambda count: bdtr(count, len(clean), limit))
        for chance in (TAIL, 1 - TAIL)
    )
    threshold = threshold_for(clean, _allowed(limit, len(clean)))
    detection, low, high = _share(above(malicious, threshold), len(malicious))
    strict, lax = (above(malicious, threshold_for(clean, n)) / len(malicious) for n in (fewest - 1, most))
    return Point(
        limit=limit,
        threshold=threshold,
        false_alarms=above(clean, threshold) / len(clean),
        detection=detection,
        low=max(0.0, detection - hypot(detection - low, detection - strict)),
        high=min(1.0, detection + hypot(high - detection, lax - detection)),
    )


def _allowed(limit: float, clean_rows: int) -> int:
    return floor(round(limit * clean_rows, 9))


def _share(hits: int, rows: int) -> tuple[float, ...]:
    """The share, with Clopper and Pearson's bounds."""
    return hits / rows, share_at_least(hits, rows, TAIL), 1 - share_at_least(rows - hits, rows, TAIL)
