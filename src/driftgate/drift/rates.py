"""A model's rates on rows of which few have labels, from the posterior over the others."""

import numpy as np

from driftgate.drift.hindsight import Posterior
from driftgate.estimate import LEVEL, Interval, Rates
from driftgate.records import Floats, Integers, Mask

HALF_A_ROW = 0.5


def estimate_rates(posterior: Posterior, rows: Mask, said: Integers, has_clean: bool) -> Rates:
    """said: [rows], the model's verdicts"""
    count, slack = int(rows.sum()), 0 if posterior.is_counted(rows) else HALF_A_ROW
    if not has_clean:
        return Rates(None, None, None, _interval(posterior.count(rows, said), count, slack))
    flagged = int((rows & (said == 1)).sum())
    caught, missed = (posterior.count(rows & (said == verdict), 1) for verdict in (1, 0))
    malware, false_alarms = caught + missed, flagged - caught
    has_malware, has_clean_rows = np.median(malware) >= 0.5, np.median(count - malware) >= 0.5
    return Rates(
        f1=_interval(2 * caught, malware + flagged, 2 * slack) if has_malware else None,
        missed=_interval(missed, malware, slack) if has_malware else None,
        false_alarms=_interval(false_alarms, count - malware, slack) if has_clean_rows else None,
        accuracy=_interval(count - missed - false_alarms, count, slack),
        malicious=round(float(np.median(malware)) / count, 6),
    )


def rows_above(posterior: Posterior, rows: Mask, scores: Floats, thresholds: Floats) -> Floats:
    """How many clean and how many malicious rows score above each threshold: [rows], [thresholds] -> [2, thresholds]"""
    bins = np.searchsorted(thresholds, scores)
    malware = [
        posterior.count(rows & (bins == each + 1), 1, with_chance=False) for each in range(len(thresholds))
    ]
    malicious = np.median(np.cumsum(malware[::-1], axis=0)[::-1], axis=1)
    return np.array([(rows & (scores > thresholds[:, None])).sum(axis=1) - malicious, malicious])


def _interval(part: Floats, whole: "Floats | int", slack: float) -> Interval:
    """part, whole: [draws]. slack: a continuity correction, since the draws are in whole rows"""
    wholes = np.broadcast_to(whole, part.shape)
    shares, step = part[wholes > 0.25] / wholes[wholes > 0.25], slack / np.median(wholes)
    found = np.quantile(shares, [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]) + step * np.array([0, -1, 1])
    return Interval(*found.clip(0, 1).tolist())
