"""What the models said of a period's rows before they learned from them, and the labels that came."""

from dataclasses import dataclass

import numpy as np

from driftgate.records import Floats, Integers, Mask, Matrix

ABSENT = -1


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
    pick_probabilities: Floats
    """[labels]: 1 for a deliberate pick, less for a random one, NaN for a label that nobody asked for"""

    @property
    def is_deliberate(self) -> Mask:
        """[labels]"""
        return np.asarray(self.pick_probabilities == 1)

    @property
    def weights(self) -> Floats:
        """[labels], how many of the period's rows each label stands for.

        Labels that nobody asked for are taken as one more random sample of the rows.
        """
        rest = max(1, len(self.keys) - int(self.is_deliberate.sum()))
        unasked = np.isnan(self.pick_probabilities)
        random_share = (self.pick_probabilities < 1).sum() / rest
        chance = np.where(unasked, random_share, self.pick_probabilities) + unasked.sum() / rest
        return np.asarray(1 / np.minimum(1, chance))
