"""Finds a feature that gives the label away, such as a scanner's verdict that was left in the table."""

import numpy as np

from driftgate.card import Check
from driftgate.phrases import listed
from driftgate.records import Classes, Integers, Mask, Matrix

FEWEST_ROWS = 20
MOST_ROWS = 500
MOST_GIVEAWAYS = 3


def leaking_features(features: Matrix, truth: Integers, classes: Classes) -> Integers:
    """Columns that alone tell the classes apart, where hardly any other comes close.

    features: [rows, features]; truth: [rows]. When many features do it, the task is merely easy.
    """
    if len(samples := _by_group(features, truth, classes)) < 2:
        return np.zeros(0, np.int64)
    close = _apart(samples, 0.05).sum()
    if close > min(MOST_GIVEAWAYS, features.shape[1] / 2):
        return np.zeros(0, np.int64)
    return np.flatnonzero(_apart(samples, 0.005))


def leaking_columns(filled: Mask, truth: Integers, classes: Classes) -> Integers:
    """Columns of strings that are filled for one side alone. filled: [rows, columns]; truth: [rows]"""
    samples = _by_group(filled.astype(np.float32), truth, classes)
    return np.flatnonzero(_apart(samples, 0.005) if len(samples) > 1 else ())


def check_label_leaks(names: list[str]) -> Check:
    if not names:
        return Check("label leak", "passed", None, None, "No feature gives the label away.")
    text = (
        f"The label is given away by {listed(names)} alone. If that is known only after labelling, add it to "
        "`ignored_features` and update. If it is sound, promote this version, which acknowledges it."
    )
    return Check("label leak", "needs a person", None, None, text)


def _by_group(features: Matrix, truth: Integers, classes: Classes) -> list[Matrix]:
    if classes.malicious:
        groups = [truth == classes.clean_index, np.isin(truth, classes.malicious_indices)]
    else:
        groups = [truth == index for index in range(len(classes.names))]
    return [_sorted_sample(features, group) for group in groups if group.sum() >= FEWEST_ROWS]


def _sorted_sample(features: Matrix, group: Mask) -> Matrix:
    rows = np.flatnonzero(group)
    sample = features[rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).astype(np.int64)]]
    # Being blank for one class alone gives it away too.
    return np.sort(np.where(np.isnan(sample), -np.inf, sample), axis=0)


def _apart(samples: list[Matrix], trim: float) -> Mask:
    """[features], whether the groups' ranges overlap nowhere once this share is cut from each end."""
    lows = np.array([sample[int(trim * len(sample))] for sample in samples])
    highs = np.array([sample[-1 - int(trim * len(sample))] for sample in samples])
    return np.asarray((np.sort(lows, axis=0)[1:] > np.sort(highs, axis=0)[:-1]).all(axis=0))
