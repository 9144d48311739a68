"""Which rows each step of training sees, and at what rate: drawn at random, or epoch by epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Matrix

WARM_UP_STEPS = 10
HALF_WEIGHT_AT = 300
FULL_STEPS_FROM = 5000
LEAST_SHARE_OF_STEPS = 0.2


@dataclass(frozen=True)
class TrainingStep:
    """The loss is the sum over rows of labeled * Ls + ramp * unlabeled * (the method's weight) * Lu."""

    rows: Integers
    """[members, rows], indices into the inputs"""
    labeled: Matrix
    """[members, rows]; 0 where a row's label is unknown to this member"""
    unlabeled: Matrix
    """[members, rows]"""
    rate: float
    beta1: float
    ramp: float = 1.0
    ends_epoch: bool = False


def sampled(
    steps: int, chances: Floats, unlabeled_rows: int, recipe: Recipe, rng: np.random.Generator
) -> Iterator[TrainingStep]:
    """A fixed number of steps on rows drawn with replacement, so that the cost does not grow with the data.

    chances: [labeled rows]. The unlabeled rows follow them in the inputs, and are drawn evenly.
    Equal seeds give equal labeled rows, whether or not there are unlabeled ones.
    """
    shape = (steps, recipe.members, recipe.batch_size)
    rows = _drawn(chances, shape, rng)
    if unlabeled_rows:
        rows = np.concatenate([rows, len(chances) + _drawn(np.ones(unlabeled_rows), shape, rng)], axis=2)
    labeled = (rows[0] < len(chances)) / np.float32(recipe.batch_size)
    weight = unlabeled_weight(unlabeled_rows)
    unlabeled = (rows[0] >= len(chances)) * np.float32(weight / recipe.batch_size)
    for step in range(steps):
        rate = recipe.learning_rate * min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / steps)
        yield TrainingStep(rows[step], labeled, unlabeled, rate, recipe.beta1)


def unlabeled_weight(rows: int) -> float:
    """A few dozen unlabeled rows say little, and would be learned by heart at the full weight."""
    return rows / (rows + HALF_WEIGHT_AT)


def step_count(rows: int, most: int) -> int:
    """A small set of rows is learned in fewer steps."""
    return math.ceil(most * min(max(math.sqrt(rows / FULL_STEPS_FROM), LEAST_SHARE_OF_STEPS), 1))


def by_epoch(
    rows: Integers, trust: Floats, recipe: Recipe, rng: np.random.Generator
) -> Iterator[TrainingStep]:
    """Shuffled passes over all rows, with the unsupervised loss on the labeled ones too, as in the paper.

    rows: [members, rows], each member's own; trust: [members, rows], 0 for an unlabeled row.
    """
    epochs = recipe.epochs
    assert epochs
    labeled_share = (trust > 0).mean(axis=1, keepdims=True)
    for epoch in range(epochs):
        order = rng.permuted(np.broadcast_to(np.arange(rows.shape[1]), rows.shape), axis=1)
        shuffled = np.take_along_axis(rows, order, 1)
        labeled = (np.take_along_axis(trust, order, 1) / recipe.batch_size).astype(np.float32)
        unlabeled = np.broadcast_to(labeled_share / recipe.batch_size, rows.shape).astype(np.float32)
        down = ramp_down(epoch, epochs, recipe.ramp_down_epochs)
        beta1 = recipe.beta1 if epoch < epochs - recipe.ramp_down_epochs else 0.4 * down + 0.5
        for start in range(0, rows.shape[1], recipe.batch_size):
            part = np.s_[:, start : start + recipe.batch_size]
            yield TrainingStep(
                shuffled[part],
                labeled[part],
                unlabeled[part],
                rate=recipe.learning_rate * down,
                beta1=beta1,
                ramp=ramp_up(epoch, recipe.ramp_up_epochs),
                ends_epoch=start + recipe.batch_size >= rows.shape[1],
            )


def ramp_up(epoch: int, length: int) -> float:
    return math.exp(-5 * (1 - min(epoch / length, 1)) ** 2)


def ramp_down(epoch: int, epochs: int, length: int) -> float:
    into = epoch - (epochs - length)
    return math.exp(-12.5 * (into / length) ** 2) if into > 0 else 1.0


def _drawn(chances: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Integers:
    """Evenly spaced draws, shuffled: each row comes up as often as its chance says, give or take one."""
    count = math.prod(shape)
    marks = np.floor(np.cumsum(chances / chances.sum(), dtype=np.float64) * count + rng.random())
    marks[np.flatnonzero(chances)[-1] :] = count
    times = np.diff(np.minimum(marks, count), prepend=0).astype(np.int64)
    return rng.permutation(np.repeat(np.arange(len(chances)), times)).reshape(shape)
