"""The labels of a period: how each was chosen, and what the models had said of its row before they learned it."""

from dataclasses import dataclass

import numpy as np

from driftgate.records import Floats, Integers, Mask, Matrix, Sampling

WHOLE_SHARE = 0.9
ANSWERED_SHARE = 0.8
FAIR = (Sampling.WHOLE, Sampling.DECLARED, Sampling.RANDOM)
"""These speak for the traffic. The others speak only for the rows that they name."""


@dataclass(frozen=True)
class PeriodLabels:
    """All the labels of one period. Each array is [labels]."""

    rows: int
    offered: int
    """How many of the period's rows the queue has offered."""
    verdicts: Integers
    pick_probabilities: Floats
    """1 for a deliberate pick, less for a random one, and NaN for a label that nobody asked for"""
    is_question: Mask
    is_declared: Mask


def how_chosen(labels: PeriodLabels) -> Integers:
    """-> [labels], values of `Sampling`"""
    count, chances = len(labels.verdicts), labels.pick_probabilities
    if count >= WHOLE_SHARE * labels.rows and len(np.unique(labels.verdicts)) > 1:
        return np.full(count, Sampling.WHOLE, np.int64)
    is_picked = ~np.isnan(chances)
    # An analyst who returns only the malware, say, has turned the queue into a one-class feed.
    if is_picked.sum() < ANSWERED_SHARE * labels.offered and len(np.unique(labels.verdicts[is_picked])) < 2:
        is_picked[:] = False
    kinds = {
        Sampling.QUESTION: is_picked & labels.is_question,
        Sampling.DELIBERATE: is_picked & (chances == 1),
        Sampling.RANDOM: is_picked,
        Sampling.DECLARED: labels.is_declared,
    }
    return np.select(list(kinds.values()), list(kinds), Sampling.REPORTED).astype(np.int64)


def sampling_weights(sampling: Integers, pick_probabilities: Floats, rows: int) -> Floats:
    """How many of a period's rows each of its labels stands for: [labels].

    The weights of the fair labels are scaled to sum to the other rows (Hájek's estimator), so that neither a
    second call of the queue nor an unanswered pick changes the total.
    """
    is_fair, is_random = np.isin(sampling, FAIR), sampling == Sampling.RANDOM
    if not is_fair.any():
        return np.ones(len(sampling))
    rest = rows - (~is_fair).sum()
    chances = (
        np.where(is_random, pick_probabilities, is_random.sum() / rest) + (is_fair & ~is_random).sum() / rest
    )
    weights = is_fair / np.where(is_fair, chances, 1)
    return np.where(is_fair, weights * rest / weights.sum(), 1)


@dataclass(frozen=True)
class Evidence:
    period: int
    keys: Integers
    """[rows], ascending"""
    versions: Integers
    """[rows], the version that was live when the row was scored"""
    predictions: dict[str, Integers]
    """By model: [rows], indices into the stream's classes, or ABSENT where that model gave no verdict"""
    probabilities: Matrix
    """[rows, classes], the live version's"""
    unfamiliarity: Matrix
    """[rows], the live version's"""
    labeled: Integers
    """[labels], the row of each label"""
    truth: Integers
    """[labels]"""
    sampling: Integers
    """[labels], how each was chosen"""
    weights: Floats
    """[labels], how many of the period's rows each label stands for"""
    is_set_aside: "Mask | None" = None
    """[labels], whether the gate found it to be wrong"""

    @property
    def is_fair(self) -> Mask:
        """[labels]"""
        return np.isin(self.sampling, FAIR)
