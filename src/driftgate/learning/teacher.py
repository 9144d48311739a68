"""Turns the live version's probabilities into pseudo-labels that neither fade nor run away.

A teacher that was itself self-taught amplifies its own drift. A quota for each class pulls it back: a class
that swells has its doubtful rows left unlabeled, and a class that shrinks has more of its rows taken.
"""

import numpy as np

from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Matrix

SMOOTHING = 0.01
LABELS_TO_HALVE = 50


def refreshed(teacher: Floats, before: Floats, after: Floats) -> Floats:
    """The teacher has not seen the newest labels, so it is moved as far as they moved the trunk.

    All are [rows, classes]; `before` and `after` are the trunk's probabilities.
    """
    moved = (teacher + SMOOTHING) * (after + SMOOTHING) / (before + SMOOTHING)
    return np.asarray(moved / moved.sum(axis=1, keepdims=True))


def updated_mix(mix: "Floats | None", new_classes: Integers, guessed: Integers, classes: int) -> Floats:
    """The share that each class is expected to have: [classes]. It only moves when labels vouch for the model.

    Labels alone would not do, since the queue picks hard cases and the memory favours rare classes.
    """
    counts = np.bincount(np.concatenate([new_classes, guessed]), minlength=classes)
    current = counts / max(counts.sum(), 1)
    if mix is None:
        return current
    return np.asarray(current + (mix - current) * 0.5 ** (len(new_classes) / LABELS_TO_HALVE))


def guesses(teacher: Floats, mix: Floats, recipe: Recipe) -> Matrix:
    """[rows, classes] -> the same shape: one-hot where a guess is taken, and zeros elsewhere"""
    rows, classes = teacher.shape
    quotas = np.ceil(recipe.quota * mix * rows).astype(np.int64)
    best, confidence = teacher.argmax(axis=1), teacher.max(axis=1)
    taken = np.zeros((rows, classes), np.float32)
    for index, quota in enumerate(quotas):
        eligible = np.flatnonzero((best == index) & (confidence >= recipe.confidence))
        taken[eligible[np.argsort(-confidence[eligible], kind="stable")[:quota]], index] = 1
    return taken
