"""The live version as a teacher on the unlabeled rows, and the class prior that keeps it in check."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftgate.records import Floats, Integers

SMOOTHING = 0.01
LABELS_TO_HALVE = 50
LEAST_PRIOR = 1e-9
"""Of a class that the trunk has learned. A prior of 0 marks one that it has not."""


@dataclass(frozen=True)
class Teacher:
    predict: Callable[[], Floats]
    """-> [unlabeled rows, classes]. It may run the networks on all those rows, so it waits until it is needed."""
    class_prior: Floats
    """[classes]"""
    labels: Integers
    """[examples], the classes of those that it learned from"""
    clean: int | None
    """The clean class, if there is one"""


def refreshed(teacher: Floats, before: Floats, after: Floats) -> Floats:
    """The teacher has not seen the newest labels, so it is moved as far as they moved the trunk.

    All are [rows, classes]; `before` and `after` are the trunk's probabilities.
    """
    moved = (teacher + SMOOTHING) * (after + SMOOTHING) / (before + SMOOTHING)
    return np.asarray(moved / moved.sum(axis=1, keepdims=True))


def updated_prior(prior: "Floats | None", new_labels: Integers, predicted: Integers, classes: int) -> Floats:
    """The share that each class is expected to have: [classes]. It only moves when new labels have come.

    Labels alone would not do, since the queue picks hard cases and the memory favours rare classes.
    """
    counts = np.bincount(np.concatenate([new_labels, predicted]), minlength=classes)
    current = counts / max(counts.sum(), 1)
    if prior is None:
        return current
    return np.asarray(current + (prior - current) * 0.5 ** (len(new_labels) / LABELS_TO_HALVE))
