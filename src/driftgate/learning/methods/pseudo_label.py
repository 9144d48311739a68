"""Pseudo-labels: the live version's confident guesses are treated as labels.

A teacher that was itself self-taught amplifies its own drift. A quota for each class pulls it back: a class
that swells has its doubtful rows left unlabeled, and a class that shrinks has more of its rows taken.
"""

import numpy as np
from torch import Tensor

from driftgate.learning.network.loop import ForwardPass, Method
from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Matrix

SMOOTHING = 0.01
LABELS_TO_HALVE = 50
UNTAUGHT_SHARE = 0.5
MOST_DOUBT = 0.25
LABELS_TO_BELIEVE = 300
LEAST_SHARE = 1e-9
"""Of a class that the trunk has learned. A share of 0 marks one that it has not."""


class PseudoLabel(Method):
    """The teacher guesses, once. Without one the network guesses at each step, as in the paper."""

    def loss(self, seen: ForwardPass) -> Tensor:
        if self.course.guesses is not None:
            labels = seen.tensor(self.course.guesses[seen.rows])
        else:
            own = seen.unmixed_probabilities()
            labels = (own >= self.recipe.confidence) & (own == own.amax(dim=2, keepdim=True))
        return self.recipe.pseudo_label_weight * seen.cross_entropy(labels * seen.unlabeled)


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


def guesses(teacher: Floats, mix: Floats, labels: Integers, clean: int | None, recipe: Recipe) -> Matrix:
    """teacher: [rows, classes] -> the same shape: one-hot where a guess is taken, and zeros elsewhere

    labels: [labeled rows], the classes of those behind the teacher
    """
    rows, classes = teacher.shape
    best, confidence = teacher.argmax(axis=1), teacher.max(axis=1)
    is_sure = confidence >= recipe.confidence
    quotas = np.ceil(recipe.quota * mix * rows).astype(np.int64)
    if clean is not None:
        counts = np.minimum(np.bincount(best[is_sure], minlength=classes), quotas)
        room = _clean_room(teacher[:, clean], counts.sum() - counts[clean], (labels != clean).sum())
        quotas[clean] = max(quotas[clean], room)
    taken = np.zeros((rows, classes), np.float32)
    for index, quota in enumerate(quotas):
        eligible = np.flatnonzero((best == index) & is_sure)
        taken[eligible[np.argsort(-confidence[eligible], kind="stable")[:quota]], index] = 1
    return taken


def _clean_room(clean_probabilities: Floats, other_guesses: int, other_labels: int) -> int:
    """When malware grows rare, a fixed quota leaves many clean rows untaught, and false alarms spread among them.

    A teacher that has seen little malware finds little too, and would unlearn the rest. So it must be surer.
    """
    doubt = MOST_DOUBT * other_labels / (other_labels + LABELS_TO_BELIEVE)
    room = len(clean_probabilities) - (1 + UNTAUGHT_SHARE) * other_guesses
    return int(min(room, (clean_probabilities >= 1 - doubt).sum()))
