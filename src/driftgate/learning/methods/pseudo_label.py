"""Pseudo-labels: confident predictions are treated as labels.

A teacher that was itself self-taught amplifies its own drift. A quota for each class pulls it back: a class
that swells has its least confident rows left unlabeled, and a class that shrinks has more of its rows taken.
"""

import numpy as np
from torch import Tensor

from driftgate.learning.network.loop import ForwardPass, Method
from driftgate.learning.teacher import Teacher
from driftgate.recipe import Recipe
from driftgate.records import Floats, Matrix

UNLABELED_MARGIN = 0.5
MOST_UNCERTAINTY = 0.25
LABELS_TO_BELIEVE = 300


class PseudoLabel(Method):
    """The teacher labels the rows once. Without one the network labels each batch itself, as in the paper."""

    _targets: "Matrix | None" = None
    """[all rows, classes]"""

    def prepare(self, teacher: Teacher) -> Matrix:
        labels = pseudo_labels(teacher, self.recipe)
        self._targets = np.pad(labels, ((self.data.inputs.rows - len(labels), 0), (0, 0)))
        return labels

    def loss(self, forward: ForwardPass) -> Tensor:
        if self._targets is not None:
            labels = forward.tensor(self._targets[forward.rows])
        else:
            own = forward.unmixed_probabilities()
            labels = (own >= self.recipe.confidence) & (own == own.amax(dim=2, keepdim=True))
        return self.recipe.pseudo_label_weight * forward.cross_entropy(labels * forward.unlabeled)


def pseudo_labels(teacher: Teacher, recipe: Recipe) -> Matrix:
    """-> [unlabeled rows, classes]: one-hot where the teacher's prediction is taken, and zeros elsewhere"""
    probabilities, clean = teacher.predict(), teacher.clean
    rows, classes = probabilities.shape
    best, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    is_sure = confidence >= recipe.confidence
    quotas = np.ceil(recipe.quota * teacher.class_prior * rows).astype(np.int64)
    if clean is not None:
        counts = np.minimum(np.bincount(best[is_sure], minlength=classes), quotas)
        others = counts.sum() - counts[clean]
        raised = _clean_quota(probabilities[:, clean], others, (teacher.labels != clean).sum())
        quotas[clean] = max(quotas[clean], raised)
    taken = np.zeros((rows, classes), np.float32)
    for index, quota in enumerate(quotas):
        eligible = np.flatnonzero((best == index) & is_sure)
        taken[eligible[np.argsort(-confidence[eligible], kind="stable")[:quota]], index] = 1
    return taken


def _clean_quota(clean_probabilities: Floats, other_pseudo_labels: int, other_labels: int) -> int:
    """When malware grows rare, a fixed quota leaves many clean rows unlabeled, and false alarms spread among them.

    A teacher that has seen little malware finds little too, and would unlearn the rest. So it must be surer.
    """
    uncertainty = MOST_UNCERTAINTY * other_labels / (other_labels + LABELS_TO_BELIEVE)
    remaining = len(clean_probabilities) - (1 + UNLABELED_MARGIN) * other_pseudo_labels
    return int(min(remaining, (clean_probabilities >= 1 - uncertainty).sum()))
