"""The arithmetic of plausibility, for text and bytes alike.

A pair's surprisal is -log2 of its frequency in clean input. The mean surprisal of a sequence is thus the
geometric mean of its pairs' frequencies, in bits: the higher, the less plausible.
"""

import numpy as np

from driftgate.records import Floats


def surprisals(counts: Floats, total: float, possible_pairs: int) -> Floats:
    """Every possible pair gets one count more, so that a single unseen one does not decide the mean."""
    return np.asarray(-np.log2((counts + 1) / (total + possible_pairs)))


def window_means(values: Floats, width: int) -> Floats:
    """[values] -> [values - width + 1], or the mean of all where there are fewer than `width`."""
    width = min(width, len(values))
    sums = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    return np.asarray((sums[width:] - sums[:-width]) / width)


def best_threshold(clean: Floats, gibberish: Floats) -> float:
    """The midpoint between neighbouring examples that errs least, with the two groups weighing the same."""
    values = np.unique(np.concatenate([clean, gibberish]))
    cuts = (values + np.append(values[1:], values[-1])) / 2
    false_alarms = 1 - np.searchsorted(np.sort(clean), cuts, "right") / len(clean)
    missed = np.searchsorted(np.sort(gibberish), cuts, "right") / len(gibberish)
    return float(cuts[np.argmin(false_alarms + missed)])
