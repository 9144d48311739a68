"""Two synthetic moons, with a few labels spread over them or many labels near their centre."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_moons

from driftgate.learning.scaling import Scaler
from driftgate.recipe import ARMS, PRESETS, Recipe
from driftgate.records import BASELINE, Floats, Integers, Mask, Matrix
from driftgate.reports.wording import UNDEFINED, percent
from driftgate.studies.figures import boundary
from driftgate.studies.findings import Findings, Table
from driftgate.studies.runner import Runner
from driftgate.studies.trial import Runs, probabilities, train_runs, with_epochs


@dataclass(frozen=True)
class Case:
    points: int
    labels: int
    """Both for each class."""
    pull: int
    """A point's chance of a label grows with its closeness to the centre, to this power."""


CASES = {"uniform": Case(1000, 16, pull=0), "centre": Case(10_000, 1000, pull=8)}
PUBLISHED = {
    "uniform": {BASELINE: 0.891, "pseudo-label": 0.854, "pi-model": 0.957},
    "centre": {BASELINE: 0.462, "pseudo-label": 0.429, "pi-model": 0.760},
}
# What the paper leaves open for the moons is set as in its authors' code.
PAPER = PRESETS["paper"].model_copy(
    update={
        "components": None,
        "hidden": (64, 32),
        "dropout": 0,
        "noise": 0.05,
        "beta1": 0.9,
        "ramp_up_epochs": 30,
    }
)
TUNED = PAPER.model_copy(
    update={
        "scaling": "robust",
        "noise": 0,
        "additive_noise": 0.09,
        "adversarial_radius": 0.12,
        "batch_size": 200,
        "learning_rate": 0.01,
        "ramp_up_epochs": 50,
        "elitism": False,
    }
)
RECIPES = {
    ("uniform", "paper"): PAPER.model_copy(update={"epochs": 300}),
    ("uniform", "tuned"): TUNED,
    ("centre", "paper"): PAPER,
    ("centre", "tuned"): with_epochs(TUNED, 20),
}
TICKS = np.linspace(-0.1, 1.1, 80, dtype=np.float32)


def moons(runner: Runner, runs: int, epochs: int | None, seed: int) -> Findings:
    trials = {
        (case, preset, method): partial(_trial, CASES[case], method, with_epochs(recipe, epochs), runs, seed)
        for (case, preset), recipe in RECIPES.items()
        for method in (PUBLISHED[case] if preset == "paper" else ARMS)
    }
    found = runner.run(trials)
    rows = [(*key, run, score) for key, result in found.items() for run, score in enumerate(result[:, 0])]
    scores = pd.DataFrame(rows, columns=["case", "preset", "method", "run", "accuracy"])
    grouped = scores.groupby(["case", "method", "preset"], sort=False)["accuracy"]
    results = grouped.agg(accuracy="mean", lowest="min", highest="max").reset_index()
    weaker = results.groupby(["method", "preset"], sort=False)["accuracy"].min()
    method, preset = weaker.idxmax()
    return Findings(
        "moons",
        f"The best method is {method} with the {preset} preset: at least {percent(weaker.max())} in both cases.",
        f"Synthetic data. Means of {runs} runs, each with its own points, labels and weights, and tested on as "
        f"many fresh points{f'; {epochs} epochs' if epochs else ''}; seed {seed}. Figures show the first run.",
        results,
        [_table(case, results[results["case"] == case]) for case in CASES],
        [
            boundary(
                ", ".join(key), TICKS, result[0, 1:].reshape(len(TICKS), -1), *_draw(CASES[key[0]], seed, 0)
            )
            for key, result in found.items()
        ],
        {"runs": scores},
        has_small_charts=True,
    )


def _draw(case: Case, *seed: int) -> tuple[Matrix, Integers, Mask]:
    """-> points in the unit square [rows, 2], their classes, and which of them are labeled"""
    rng = np.random.default_rng(seed)
    points, labels = make_moons(2 * case.points, noise=0.08, random_state=int(rng.integers(2**31)))
    points = (points - [-1.25, -0.75]) / [3.5, 2]
    known = np.zeros(len(points), bool)
    for label in (0, 1):
        rows = np.flatnonzero(labels == label)
        distance = np.linalg.norm(points[rows] - 0.5, axis=1)
        chances = (distance.max() - distance + 0.01) ** case.pull
        known[rng.choice(rows, case.labels, replace=False, p=chances / chances.sum())] = True
    return points.astype(np.float32), labels, known


def _trial(case: Case, method: str, recipe: Recipe, runs: int, seed: int) -> Floats:
    """-> [runs, 1 + ticks * ticks]: the accuracy, then the probability of class 1 over the square"""
    points, labels, known = map(np.stack, zip(*(_draw(case, seed, run) for run in range(runs)), strict=True))
    fresh, truth, _ = _draw(case, seed, runs)
    scaler = Scaler.fit(recipe, points.reshape(-1, 2))
    own_rows = Runs(np.arange(known.size).reshape(known.shape), known)
    network = train_runs(scaler.dense(points.reshape(-1, 2)), labels.ravel(), own_rows, method, recipe, seed)
    right = probabilities(network, scaler.dense(fresh)).argmax(axis=2) == truth
    square = np.stack(np.meshgrid(TICKS, TICKS), axis=2).reshape(-1, 2)
    return np.column_stack([right.mean(axis=1), probabilities(network, scaler.dense(square))[:, :, 1]])


def _table(name: str, results: pd.DataFrame) -> Table:
    cells = {
        (row.method, row.preset): f"{percent(row.accuracy)} ({row.lowest:.0%} to {row.highest:.0%})"
        for row in results.itertuples()
    }
    rows = [
        (arm, percent(PUBLISHED[name].get(arm)), cells.get((arm, "paper"), UNDEFINED), cells[arm, "tuned"])
        for arm in ARMS
    ]
    title = f"Accuracy, {name}: {CASES[name].labels:,} of {CASES[name].points:,} points a class are labeled"
    return Table(title, ("method", "published", "paper preset", "tuned preset"), rows)
