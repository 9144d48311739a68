"""One trial: every run of one method, trained as the members of one network, and scored on some tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from driftgate.learning.methods import METHODS
from driftgate.learning.model import Model
from driftgate.learning.network.batches import Inputs
from driftgate.learning.network.device import training_device
from driftgate.learning.network.loop import TrainingRows, fit_from_scratch
from driftgate.learning.network.mlp import Network
from driftgate.learning.train import train
from driftgate.learning.training_set import Labeled, TrainingSet, Unlabeled
from driftgate.metrics import confusion, quality
from driftgate.recipe import Recipe
from driftgate.records import BASELINE, Classes, Floats, Integers, Mask, Matrix

LABELED_ONLY = "labeled-only"
"""The baseline of the authors' code. Its epochs pass over the labeled rows alone, so it takes fewer steps."""
FIGURES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}
"""The paper reports accuracy alone, which can rise when a model collapses to the largest class."""


@dataclass(frozen=True)
class LabeledRows:
    features: Matrix
    """[rows, width]. Scaled for a recipe with epochs; raw for the service's training, which scales them."""
    labels: Integers
    digests: Integers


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
    recipe = recipe.model_copy(update={"members": len(rows)})
    data = TrainingRows(Inputs(scaled, training_device()), np.eye(labels.max() + 1, dtype=np.float32)[labels])
    learner = None if method in (BASELINE, LABELED_ONLY) else METHODS[method](data, recipe)
    rows_rng, noise_rng = np.random.default_rng(seed).spawn(2)
    return fit_from_scratch(data, rows, trust, learner, recipe, rows_rng, noise_rng)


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


def trial(
    training: LabeledRows, runs: Runs, tests: Sequence[LabeledRows], method: str, recipe: Recipe, seed: int
) -> Floats:
    """-> [runs, tests, FIGURES]"""
    count = 1 + max(int(sample.labels.max()) for sample in (training, *tests))
    classes = Classes(tuple(map(str, range(count))))
    if recipe.epochs:
        network = train_runs(training.features, training.labels, runs, method, recipe, seed)
        predictions = [probabilities(network, test.features).argmax(axis=2) for test in tests]
    else:
        models = list(_cold_starts(training, runs, classes, method, recipe, seed))
        predictions = [np.argmax([m.probabilities(test.features) for m in models], axis=2) for test in tests]
    pairs = zip(tests, predictions, strict=True)
    return np.stack([[_figures(test.labels, run, classes) for run in of_runs] for test, of_runs in pairs], 1)


def as_frame(results: Mapping[Any, Floats], keys: Sequence[str], tests: Sequence[str]) -> pd.DataFrame:
    """A row for each trial, run and test. A trial with fewer tests has taken the last of them."""
    rows = [
        (*key, run, test, *figures)
        for key, result in results.items()
        for run, of_run in enumerate(result)
        for test, figures in zip(tests[-len(of_run) :], of_run, strict=True)
    ]
    return pd.DataFrame(rows, columns=[*keys, "run", "tested_on", *FIGURES])


def _figures(truth: Integers, predictions: Integers, classes: Classes) -> list[float]:
    found = quality(confusion(truth, predictions, len(classes.names)), classes)
    return [getattr(found, name) for name in FIGURES]


def _cold_starts(
    sample: LabeledRows, runs: Runs, classes: Classes, arm: str, recipe: Recipe, seed: int
) -> Iterator[Model]:
    """For each run, what the service's first cycle would make of its rows."""
    names = tuple(map(str, range(sample.features.shape[1])))
    for run, (rows, known) in enumerate(zip(runs.rows, runs.known, strict=True)):
        kept, rest = rows[known], rows[~known]
        labeled = Labeled(
            features=sample.features[kept],
            classes=sample.labels[kept],
            trust=np.ones(len(kept)),
            ages=np.zeros_like(kept),
            is_new=known[known],
            is_initial=known[known],
            digests=sample.digests[kept],
            is_reported=~known[known],
            errors=np.zeros(len(kept)),
        )
        unlabeled = Unlabeled(sample.features[rest], sample.digests[rest], np.zeros_like(rest))
        training_set = TrainingSet(names, classes, labeled, unlabeled)
        yield train(training_set, None, recipe, [arm], seed + run).arms[arm]
