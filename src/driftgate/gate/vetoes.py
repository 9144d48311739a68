"""Checks on a new model that need no new labels. Each gives its objections in plain words."""

import numpy as np

from driftgate.bundle import Scores
from driftgate.gate.comparison import compare_on_sample
from driftgate.gate.intervals import share_bounds
from driftgate.records import Classes, Floats, Integers, Mask

EXPORT_TOLERANCE = 1e-3
HOLDOUT_MARGIN = 0.01


def export_differs(trained: Floats, exported: Scores) -> list[str]:
    """trained: [rows, classes]"""
    gap = float(np.abs(trained - exported.probabilities).max())
    if gap <= EXPORT_TOLERANCE:
        return []
    if np.isnan(gap):
        return ["Its probabilities are not finite."]
    return [f"Its exported model differs from the trained one, by up to {gap:.3f} in probability."]


def collapsed(predicted: Integers, truth: Integers, classes: Classes) -> list[str]:
    """Both are [rows that it was trained on]."""
    if len(np.unique(predicted)) > 1 or len(np.unique(truth)) < 2:
        return []
    return [f"It calls every row {classes.names[predicted[0]]}, even those that it was taught are not."]


def newly_flags_protected(flagged: Mask, live_flagged: Mask, limit: float) -> list[str]:
    """Both are [protected rows]."""
    count = int((flagged & ~live_flagged).sum())
    if count <= limit * len(flagged):
        return []
    return [
        f"It newly flags {count} of the {len(flagged)} protected clean samples (`protected_limit` is {limit:g})."
    ]


def newly_misses(flagged: Mask, live_flagged: Mask, limit: float) -> list[str]:
    """Both are [known malware]."""
    caught, missed = int(live_flagged.sum()), int((live_flagged & ~flagged).sum())
    if share_bounds(missed, caught)[0] <= limit:
        return []
    return [
        f"It misses {missed} of the {caught} known malicious samples that the live version catches "
        f"(`newly_missed_limit` is {limit:g})."
    ]


def worse_on_holdout(predicted: Integers, live_predicted: Integers, truth: Integers) -> list[str]:
    """Each is [held-out rows]."""
    difference, _, high = compare_on_sample(predicted, live_predicted, truth)
    if high >= -HOLDOUT_MARGIN:
        return []
    return [
        f"It is {-100 * difference:.1f} points less accurate than the live version on {len(truth)} held-out labels."
    ]
