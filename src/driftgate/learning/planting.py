"""Fits the trees that the recipe asks for, on a bounded sample of the labels and perhaps of the guesses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.learning.boosting import fit_booster, read_booster
from driftgate.learning.examples import Examples
from driftgate.learning.forest import fit_forest, read_forest, varied_features
from driftgate.learning.plans import unlabeled_weight
from driftgate.learning.trees import Trees
from driftgate.recipe import Recipe
from driftgate.records import Classes, Floats, Integers, Matrix


@dataclass(frozen=True)
class Sample:
    raw: Matrix
    """[rows, features]"""
    classes: Integers
    weights: Floats

    def __add__(self, other: Self) -> "Sample":
        return Sample(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def of_labels(raw: Matrix, examples: Examples, recipe: Recipe, rng: np.random.Generator) -> Sample:
    """Priority sampling: later labels and rare classes are all but sure to be in; weights make up for it."""
    priority = examples.chances / np.bincount(examples.classes)[examples.classes] ** 0.5
    keys = priority / (1 - rng.random(len(priority)))
    order = np.argsort(-keys)
    chosen = np.sort(order[: recipe.tree_rows])
    cut = keys[order[recipe.tree_rows]] if len(order) > recipe.tree_rows else 0
    # Trees fit few heavy rows too eagerly, so the differences are softened.
    weights = np.sqrt(examples.chances[chosen] * np.maximum(1, cut / priority[chosen]))
    return Sample(raw[examples.rows[chosen]], examples.classes[chosen], weights / weights.mean())


def of_guesses(
    raw: Matrix, rows: Integers, guesses: Matrix, recipe: Recipe, rng: np.random.Generator
) -> Sample:
    """rows: [unlabeled rows], indices into raw; guesses: [unlabeled rows, classes], one-hot or all zero"""
    chosen = rng.permutation(np.flatnonzero(guesses.any(axis=1)))[: recipe.tree_rows]
    weight = recipe.pseudo_label_weight * unlabeled_weight(len(rows))
    return Sample(raw[rows[chosen]], guesses[chosen].argmax(axis=1), np.full(len(chosen), weight))


def plant(sample: Sample, roles: Classes, recipe: Recipe, rng: np.random.Generator) -> Trees:
    raw, classes, weights = sample.raw, sample.classes, sample.weights
    count, seed = len(roles.names), int(rng.integers(2**31))
    if recipe.trees == "forest":
        features = varied_features(raw)
        forest = fit_forest(raw[:, features], classes, weights, recipe.tree_rounds, seed)
        return read_forest(forest, features, count)
    present, numbered = np.unique(classes, return_inverse=True)
    clean = roles.clean_index
    if recipe.monotone and clean is not None and clean in present and len(present) > 1:
        # Only the clean class gets trees. The others share the rest as they do in the labels.
        is_clean = classes == clean
        booster = fit_booster(raw, is_clean.astype(np.int64), weights, recipe.tree_rounds, seed, falling=True)
        trees = read_booster(booster, np.array([clean]), count)
        others = np.bincount(classes, weights * ~is_clean, count)
        trees.base[others > 0] = np.log(others[others > 0] / others.sum())
        return trees
    return read_booster(fit_booster(raw, numbered, weights, recipe.tree_rounds, seed), present, count)
