"""How the networks and the trees are combined, as learned from labels that neither had seen."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers

FLOOR = 1e-6
TREE_WEIGHTS = np.linspace(0, 1, 11)
SHARPNESSES = np.geomspace(0.5, 2, 7)
WEIGHT_SPREAD = 0.2
SHARPNESS_SPREAD = 0.2
LABELS_REMEMBERED = 400
WORST_LOSS = 5.0


@dataclass(frozen=True)
class Blend:
    tree_weight: float
    sharpness: float
    """The inverse of a temperature, which calibrates the result"""

    def apply(self, networks: Floats, trees: "Floats | None") -> Floats:
        """Both [rows, classes] -> [rows, classes]"""
        mixed = networks if trees is None else (1 - self.tree_weight) * networks + self.tree_weight * trees
        return np.asarray(softmax(self.sharpness * np.log(mixed + FLOOR), axis=1))


def empty_record() -> Floats:
    """A record is the fading sum of the log loss of every candidate blend: [tree weights, sharpnesses]."""
    return np.zeros((len(TREE_WEIGHTS), len(SHARPNESSES)))


def extended_record(
    record: Floats, networks: Floats, trees: "Floats | None", classes: Integers, trust: Floats
) -> Floats:
    """networks, trees: [rows, classes], scored before training on these labels; classes, trust: [rows]"""
    losses = empty_record()
    for (row, weight), (column, sharpness) in product(enumerate(TREE_WEIGHTS), enumerate(SHARPNESSES)):
        blended = Blend(weight, sharpness).apply(networks, trees)
        # The cap keeps one wrong label, or one new class, from deciding the blend.
        losses[row, column] = -trust @ np.log(blended[np.arange(len(classes)), classes] + np.exp(-WORST_LOSS))
    labels = trust.sum() / LABELS_REMEMBERED
    return np.asarray(record * np.exp(-labels) + losses * -np.expm1(-labels) / labels)


def chosen_blend(record: Floats, recipe: Recipe) -> Blend:
    """The posterior mean, which starts at the recipe's weight and no sharpening, and follows the record."""
    prior = ((TREE_WEIGHTS[:, None] - recipe.tree_weight) / WEIGHT_SPREAD) ** 2
    prior = prior + (np.log(SHARPNESSES) / SHARPNESS_SPREAD) ** 2
    belief = -record - prior / 2
    belief = np.exp(belief - logsumexp(belief))
    sharpness = np.exp(belief.sum(axis=0) @ np.log(SHARPNESSES))
    weight = 1.0 if recipe.tree_weight == 1 else belief.sum(axis=1) @ TREE_WEIGHTS
    return Blend(float(weight), float(sharpness))
