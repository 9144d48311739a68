"""Pseudo-labels: confident guesses are treated as labels."""

from torch import Tensor

from driftgate.learning.loop import Method, Pass


class PseudoLabel(Method):
    """The teacher guesses, once. Without one the network guesses at each step, as in the paper."""

    def loss(self, seen: Pass) -> Tensor:
        if self.course.guesses is not None:
            labels = seen.tensor(self.course.guesses[seen.rows])
        else:
            own = seen.unmixed_probabilities()
            labels = (own >= self.recipe.confidence) & (own == own.amax(dim=2, keepdim=True))
        return self.recipe.pseudo_label_weight * seen.cross_entropy(labels * seen.unlabeled)
