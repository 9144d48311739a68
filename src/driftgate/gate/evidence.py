"""What the models said of a period's rows before they learned from them, and the labels that came."""

from dataclasses import dataclass

import numpy as np

from driftgate.gate.sampling import FAIR
from driftgate.records import Floats, Integers, Mask, Matrix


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

    @property
    def is_fair(self) -> Mask:
        """[labels]"""
        return np.isin(self.sampling, FAIR)
