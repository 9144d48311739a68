"""One trial: every run of one method, scored on some tests."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from driftgate.learning.lesson import Labeled, Lesson, Unlabeled
from driftgate.learning.model import Model
from driftgate.learning.train import train
from driftgate.metrics import confusion, quality
from driftgate.recipe import Recipe
from driftgate.records import Classes, Floats, Integers
from driftgate.studies.design import Sample
from driftgate.studies.runs import Runs, probabilities, train_runs

FIGURES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}
"""The paper reports accuracy alone, which can rise when a model collapses to the largest class."""


def trial(
    training: Sample, runs: Runs, tests: Sequence[Sample], method: str, recipe: Recipe, seed: int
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
    sample: Sample, runs: Runs, classes: Classes, arm: str, recipe: Recipe, seed: int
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
        )
        unlabeled = Unlabeled(sample.features[rest], sample.digests[rest], np.zeros_like(rest))
        yield train(Lesson(names, classes, labeled, unlabeled), None, recipe, [arm], seed + run).arms[arm]
