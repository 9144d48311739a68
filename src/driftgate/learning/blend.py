"""How the networks and the trees are combined, as learned from labels that neither had seen."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers

FLOOR = 1e-6
TREE_WEIGHTS = np.linspace(0, 1, 11)
INVERSE_TEMPERATURES = np.geomspace(0.5, 2, 7)
WEIGHT_SPREAD = 0.2
TEMPERATURE_SPREAD = 0.2
LABELS_REMEMBERED = 400
WORST_LOSS = 5.0
MOST_EVIDENCE, MOST_FADING = 2.5, 0.125
"""In one cycle. So the trees' weight moves by about 0.1 at most."""


@dataclass(frozen=True)
class Blend:
    tree_weight: float
    inverse_temperature: float
    """Calibrates the result"""
    offsets: "Floats | float" = 0.0
    """[classes], added to the log-probabilities"""

    def apply(self, networks: Floats, trees: "Floats | None") -> Floats:
        """Both [rows, classes] -> [rows, classes]"""
        mixed = networks if trees is None else (1 - self.tree_weight) * networks + self.tree_weight * trees
        return np.asarray(softmax(self.inverse_temperature * np.log(mixed + FLOOR) + self.offsets, axis=1))


def no_losses() -> Floats:
    """The decaying sum of every candidate blend's log loss, before any label: [tree weights, temperatures]"""
    return np.zeros((len(TREE_WEIGHTS), len(INVERSE_TEMPERATURES)))


def updated_losses(
    earlier: Floats, networks: Floats, trees: "Floats | None", classes: Integers, trust: Floats
) -> Floats:
    """networks, trees: [rows, classes], scored before training on these labels; classes, trust: [rows]"""
    losses = no_losses()
    for row, weight in enumerate(TREE_WEIGHTS):
        for column, inverse_temperature in enumerate(INVERSE_TEMPERATURES):
            blended = Blend(weight, inverse_temperature).apply(networks, trees)
            # The cap keeps one wrong label, or one new class, from deciding the blend.
            of_truth = blended[np.arange(len(classes)), classes]
            losses[row, column] = -trust @ np.log(of_truth + np.exp(-WORST_LOSS))
    # Many labels of one new group say which model happened to suit that group, and little about the rest.
    spread = float(np.ptp(losses[:, len(INVERSE_TEMPERATURES) // 2]))
    fading = min(MOST_FADING, trust.sum() / LABELS_REMEMBERED)
    return np.asarray(earlier * np.exp(-fading) + losses * min(1, MOST_EVIDENCE / max(spread, 1e-9)))


def chosen_blend(losses: Floats, recipe: Recipe) -> Blend:
    """The posterior mean, which starts at the recipe's weight and a temperature of 1, and follows the losses."""
    prior = ((TREE_WEIGHTS[:, None] - recipe.tree_weight) / WEIGHT_SPREAD) ** 2
    prior = prior + (np.log(INVERSE_TEMPERATURES) / TEMPERATURE_SPREAD) ** 2
    posterior = -losses - prior / 2
    posterior = np.exp(posterior - logsumexp(posterior))
    inverse_temperature = np.exp(posterior.sum(axis=0) @ np.log(INVERSE_TEMPERATURES))
    weight = 1.0 if recipe.tree_weight == 1 else posterior.sum(axis=1) @ TREE_WEIGHTS
    return Blend(float(weight), float(inverse_temperature))
