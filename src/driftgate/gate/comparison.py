"""Compares two models on labels that neither had seen.

Where both say the same, they are equally right, label or no label. So the difference lies wholly in the rows on
which they disagree, whose number is known. Deliberate picks and reports speak for themselves alone, and the
fair labels speak for all the other disagreements.
"""

from collections.abc import Sequence

import numpy as np

from driftgate.card import DEFAULT_FALSE_ALARM_LIMIT
from driftgate.gate.evidence import Evidence
from driftgate.gate.intervals import mean_bounds
from driftgate.metrics import GREY, true_verdicts, verdicts
from driftgate.records import ABSENT, Classes, Comparison, Floats, Outcome

TAIL = 0.025
FEWEST_TELLING = 5
"""Labels on rows where the two differ, before either is called better."""


def compare(
    periods: Sequence[Evidence],
    model: str,
    against: str,
    classes: Classes,
    limit: float = DEFAULT_FALSE_ALARM_LIMIT,
) -> Comparison:
    """With a clean class it compares detection, each model at the threshold that it got for the false-alarm limit.

    If their false alarms differ by over half the limit all the same, the one with fewer errors in all is better.
    """
    rows = labels = only_ours = only_theirs = both_flag = disagreements = 0
    gains, weights, is_fair = [np.zeros(0)], [np.zeros(0)], [np.zeros(0, bool)]
    for evidence in periods:
        if not (len(evidence.truth) and model in evidence.predictions and against in evidence.predictions):
            continue
        both = (evidence.predictions[model] != ABSENT) & (evidence.predictions[against] != ABSENT)
        ours, theirs = (verdicts(evidence.predictions[each], classes) for each in (model, against))
        truth, differ = true_verdicts(evidence.truth, classes), both & (ours != theirs)
        differ[evidence.labeled[truth == GREY]] = False
        rows, labels = rows + int(both.sum()), labels + int(both[evidence.labeled].sum())
        disagreements += int(differ.sum())
        only_ours, only_theirs = (
            only_ours + int((differ & (ours == 1)).sum()),
            only_theirs + int((differ & (theirs == 1)).sum()),
        )
        both_flag += int((both & (ours == 1) & (theirs == 1)).sum())
        telling = differ[evidence.labeled]
        gains.append(((ours[evidence.labeled] == truth) * 1.0 - (theirs[evidence.labeled] == truth))[telling])
        weights.append(evidence.weights[telling])
        is_fair.append(evidence.is_fair[telling])
    if not labels:
        return Comparison(model, against, "unclear", 0, -1, 1, 0, 0)
    gain, weight, fair = np.concatenate(gains), np.concatenate(weights), np.concatenate(is_fair)
    named = int((~fair).sum())
    right = _total_gain(gain[~fair], weight[~fair], named) + _total_gain(
        gain[fair], weight[fair], disagreements - named
    )
    if not classes.malicious:
        difference, low, high = (right / rows).tolist()
        return Comparison(
            model, against, _outcome(right, len(gain)), difference, low, high, labels, len(gain)
        )

    # Each further flag is a catch or a false alarm, so the gain in right verdicts settles both.
    more_flagged = only_ours - only_theirs
    catches, malware = (right + more_flagged) / 2, both_flag + disagreements / 2
    false_alarms = float(more_flagged - catches[0]) / max(rows - malware, 1)
    outcome = _outcome(catches if abs(false_alarms) <= limit / 2 else right, len(gain))
    difference, low, high = (catches / max(malware, 1)).clip(-1, 1).tolist()
    return Comparison(model, against, outcome, difference, low, high, labels, len(gain), false_alarms)


def _total_gain(gains: Floats, weights: Floats, rows: int) -> Floats:
    """[estimate, low, high] of the gain summed over `rows` rows, of which these are a sample."""
    low, high = mean_bounds((gains + 1) / 2, weights, TAIL)
    mean = np.average(gains, weights=weights) if len(gains) else 0
    return np.array([rows * share for share in (mean, 2 * low - 1, 2 * high - 1)])


def _outcome(gain: Floats, labels: int) -> Outcome:
    if labels < FEWEST_TELLING:
        return "unclear"
    return "better" if gain[1] > 0 else "worse" if gain[2] < 0 else "unclear"
