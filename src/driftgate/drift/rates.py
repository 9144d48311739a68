"""A model's rates on rows of which few have labels, from the posterior over the others."""

import numpy as np

from driftgate.drift.hindsight import Posterior
from driftgate.estimate import LEVEL, Interval, Rates
from driftgate.records import Floats, Integers, Mask


def estimate_rates(posterior: Posterior, rows: Mask, said: Integers, has_clean: bool) -> Rates:
    """said: [rows], the model's verdicts"""
    count = int(rows.sum())
    if not has_clean:
        return Rates(None, None, None, _interval(posterior.count(rows, said) / count))
    flagged = int((rows & (said == 1)).sum())
    caught, missed = (posterior.count(rows & (said == verdict), 1) for verdict in (1, 0))
    malware, false_alarms = caught + missed, flagged - caught
    has_malware, has_clean_rows = np.median(malware) >= 0.5, np.median(count - malware) >= 0.5
    return Rates(
        f1=_share(2 * caught, malware + flagged) if has_malware else None,
        missed=_share(missed, malware) if has_malware else None,
        false_alarms=_share(false_alarms, count - malware) if has_clean_rows else None,
        accuracy=_interval(1 - (missed + false_alarms) / count),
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


def _share(part: Floats, whole: Floats) -> Interval:
    return _interval(part[whole > 0.25] / whole[whole > 0.25])


def _interval(draws: Floats) -> Interval:
    return Interval(*np.quantile(draws.clip(0, 1), [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]).round(6).tolist())
