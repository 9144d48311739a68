"""The live version as a teacher on the unlabeled rows, and the class prior that keeps it in check."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftgate.records import Floats, Integers

SMOOTHING = 0.01
HARMLESS_DISAGREEMENT, USELESS_DISAGREEMENT = 0.1, 0.3
ENOUGH_CLEAN, ENOUGH_OF_THE_REST = 1000, 350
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
    reliability: float = 1
    """From 0 to 1. It scales the weight of the unlabeled rows."""


def reliability(disagreement: float, labels: Integers, clean: int | None) -> float:
    """disagreement: the share of unlabeled rows on which the trunk's networks and trees differ; labels: [examples]

    That share is about the teacher's error rate, and a teacher that often errs would only set its errors fast.
    So would one that has seen few clean samples, since clean software is so varied, or with no clean class,
    little besides its commonest class.
    """
    by_errors = np.interp(disagreement, (HARMLESS_DISAGREEMENT, USELESS_DISAGREEMENT), (1, 0))
    if clean is None:
        return float(by_errors * min(1, (len(labels) - np.bincount(labels).max()) / ENOUGH_OF_THE_REST) ** 2)
    return float(by_errors * min(1, (labels == clean).sum() / ENOUGH_CLEAN))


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
