"""Compares two models on labels that neither had seen.

Where both say the same, they are equally right, label or no label. So the difference lies wholly in the rows on
which they disagree, whose number is known. Deliberate picks and reports speak for themselves alone, and the
fair labels speak for all the other disagreements.
"""

from collections.abc import Sequence

import numpy as np

from driftgate.gate.evidence import Evidence
from driftgate.gate.intervals import mean_bounds
from driftgate.metrics import verdicts
from driftgate.records import ABSENT, INCUMBENT, Classes, Comparison, Floats, Integers, Outcome

TAIL = 0.025


def compare(periods: Sequence[Evidence], model: str, against: str, classes: Classes) -> Comparison:
    rows = labels = disagreements = 0
    gains, weights, is_deliberate = [np.zeros(0)], [np.zeros(0)], [np.zeros(0, bool)]
    for evidence in periods:
        if not (len(evidence.truth) and model in evidence.predictions and against in evidence.predictions):
            continue
        ours, theirs, truth = evidence.predictions[model], evidence.predictions[against], evidence.truth
        both = (ours != ABSENT) & (theirs != ABSENT)
        if INCUMBENT in (model, against):
            # An existing product may name families differently or not at all, so only flagging is compared.
            ours, theirs, truth = (verdicts(each, classes) for each in (ours, theirs, truth))
        differ = both & (ours != theirs)
        rows, labels = rows + int(both.sum()), labels + int(both[evidence.labeled].sum())
        disagreements += int(differ.sum())
        telling = differ[evidence.labeled]
        gains.append(_gains(ours[evidence.labeled], theirs[evidence.labeled], truth)[telling])
        weights.append(evidence.weights[telling])
        is_deliberate.append(~evidence.is_fair[telling])
    gain, weight, deliberate = np.concatenate(gains), np.concatenate(weights), np.concatenate(is_deliberate)
    if not labels:
        return Comparison(model, against, "unclear", 0, -1, 1, 0, 0)
    picked = _total_gain(gain[deliberate], weight[deliberate], int(deliberate.sum()))
    rest = _total_gain(gain[~deliberate], weight[~deliberate], disagreements - int(deliberate.sum()))
    difference, low, high = ((picked + rest) / rows).tolist()
    outcome: Outcome = "better" if low > 0 else "worse" if high < 0 else "unclear"
    return Comparison(model, against, outcome, difference, low, high, labels, len(gain))


def _gains(ours: Integers, theirs: Integers, truth: Integers) -> Floats:
    return np.asarray((ours == truth).astype(np.float64) - (theirs == truth))


def _total_gain(gains: Floats, weights: Floats, rows: int) -> Floats:
    """[estimate, low, high] of the gain summed over `rows` rows, of which these are a sample."""
    low, high = mean_bounds((gains + 1) / 2, weights, TAIL)
    mean = np.average(gains, weights=weights) if len(gains) else 0
    return np.array([rows * share for share in (mean, 2 * low - 1, 2 * high - 1)])
