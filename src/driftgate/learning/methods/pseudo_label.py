"""Pseudo-labels: confident guesses are treated as labels."""

import torch
from torch import Tensor

from driftgate.learning.loop import Course, Method, Pass
from driftgate.recipe import Recipe


class PseudoLabel(Method):
    """The teacher guesses, once. With no teacher the network guesses for itself at each step, as in the paper."""

    def __init__(self, course: Course, recipe: Recipe) -> None:
        super().__init__(course, recipe)
        self._needed = torch.full(course.targets.shape[1:], recipe.confidence, device=course.inputs.device)
        self._needed[list(course.malicious)] = recipe.malicious_confidence

    def loss(self, seen: Pass) -> Tensor:
        if self.course.teacher is not None:
            guessed = seen.tensor(self.course.teacher[seen.rows])
        else:
            guessed = seen.unmixed_probabilities()
        labels = (guessed >= self._needed) & (guessed == guessed.amax(dim=2, keepdim=True))
        return self.recipe.pseudo_label_weight * seen.cross_entropy(labels * seen.unlabeled)
