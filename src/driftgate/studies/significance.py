"""Whether methods differ: Friedman's test, then Wilcoxon's on each pair with Holm's correction."""

from itertools import combinations, count
from math import comb

import numpy as np
import pandas as pd
from scipy import stats

from driftgate.records import Floats

LEVEL = 0.05


def fewest_runs(methods: int) -> int:
    """With fewer, even a method that wins every run is not significant."""
    return next(runs for runs in count(1) if comb(methods, 2) * 2 / 2**runs < LEVEL)


def friedman(scores: pd.DataFrame) -> float | None:
    """scores: [runs, methods] -> p. It takes three methods, and a run in which they are not all tied."""
    if scores.shape[1] < 3 or scores.nunique(axis=1).max() == 1:
        return None
    return float(stats.friedmanchisquare(*scores.to_numpy().T).pvalue)


def holm(p_values: Floats) -> Floats:
    """[tests] -> the same, corrected for their number"""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(stepped, 1)[np.argsort(order)])


def pairwise(scores: pd.DataFrame) -> pd.DataFrame:
    """scores: [runs, methods] -> a row for each pair. `winner` is empty unless both tests agree on one."""
    pairs = pd.DataFrame(combinations(scores.columns, 2), columns=["first", "second"])
    differences = [(scores[second] - scores[first]).round(12) for first, second in pairs.to_numpy()]
    overall = friedman(scores)
    pairs["difference"] = [runs.mean() for runs in differences]
    pairs["friedman_p"] = overall
    pairs["holm_p"] = holm(
        np.array([stats.wilcoxon(runs).pvalue if runs.any() else 1 for runs in differences])
    )
    # The ranks decide the direction: one collapsed run can turn the mean against them.
    leader = pairs["second"].where([_signed_ranks(runs) > 0 for runs in differences], pairs["first"])
    pairs["winner"] = leader.where((pairs["holm_p"] < LEVEL) & (overall is None or overall < LEVEL), "")
    return pairs


def _signed_ranks(differences: pd.Series) -> float:
    untied = differences[differences != 0]
    return float((np.sign(untied) * untied.abs().rank()).sum())
