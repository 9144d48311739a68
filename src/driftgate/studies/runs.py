"""Trains all the runs of one method as the members of one network."""

from dataclasses import dataclass

import numpy as np

from driftgate.learning.inputs import Inputs, training_device
from driftgate.learning.loop import Course, fit
from driftgate.learning.methods.catalogue import METHODS
from driftgate.learning.network import Network
from driftgate.learning.plans import by_epoch
from driftgate.recipe import Recipe
from driftgate.records import BASELINE, Integers, Mask, Matrix

LABELED_ONLY = "labeled-only"
"""The baseline of the authors' code. Its epochs pass over the labeled rows alone, so it takes fewer steps."""


@dataclass(frozen=True)
class Runs:
    """What each run trains on. Both are [runs, rows], and every run has as many labels."""

    rows: Integers
    known: Mask
    """Whose labels the run may use"""


def train_runs(
    scaled: Matrix, labels: Integers, runs: Runs, method: str, recipe: Recipe, seed: int
) -> Network:
    """With equal seeds, every method starts from the same weights and meets the same batches.

    scaled: [all rows, width], labels: [all rows]
    """
    rows, trust = runs.rows, runs.known.astype(np.float32)
    if method == LABELED_ONLY:
        rows = rows[runs.known].reshape(len(rows), -1)
        trust = np.ones(rows.shape, np.float32)
    recipe, device = recipe.model_copy(update={"members": len(rows)}), training_device()
    rows_rng, noise_rng = np.random.default_rng(seed).spawn(2)
    classes = int(labels.max()) + 1
    course = Course(Inputs(scaled, device), np.eye(classes, dtype=np.float32)[labels])
    start = Network.fresh(recipe, scaled.shape[1], classes, rows_rng, device)
    assert recipe.epochs
    plan = by_epoch(recipe.epochs, rows, trust, recipe, rows_rng)
    learner = None if method in (BASELINE, LABELED_ONLY) else METHODS[method](course, recipe)
    return fit(start, course, plan, learner, recipe, noise_rng)


def probabilities(network: Network, scaled: Matrix, rows: "Integers | None" = None) -> Matrix:
    """scaled: [all rows, width], rows: [runs, rows], by default all -> [runs, rows, classes]"""
    return network.probabilities(Inputs(scaled, training_device()), rows)


def with_epochs(recipe: Recipe, epochs: int | None) -> Recipe:
    """The ramps keep their share of the training."""
    if not epochs or not recipe.epochs:
        return recipe
    stretch = epochs / recipe.epochs
    up, down = max(1, round(recipe.ramp_up_epochs * stretch)), round(recipe.ramp_down_epochs * stretch)
    return recipe.model_copy(update={"epochs": epochs, "ramp_up_epochs": up, "ramp_down_epochs": down})
