"""A random forest against networks of three depths, on four sets of features."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import elu

from driftgate.distributions import install_extra
from driftgate.errors import InputError
from driftgate.learning.network.batches import Inputs
from driftgate.learning.network.device import training_device
from driftgate.learning.network.loop import ForwardPass, Method, TrainingRows, fit
from driftgate.learning.network.mlp import Network
from driftgate.learning.network.steps import by_epoch
from driftgate.learning.scaling import Scaler
from driftgate.learning.trees.fitting import fit_forest, varied_features
from driftgate.metrics import confusion, quality
from driftgate.recipe import PRESETS, Recipe
from driftgate.records import BASELINE, Classes, Floats, Integers, Matrix
from driftgate.reports.wording import UNDEFINED, percent
from driftgate.studies.dataset import Dataset
from driftgate.studies.design import split
from driftgate.studies.findings import Findings, Table
from driftgate.studies.runner import Runner
from driftgate.studies.trial import Runs, probabilities, train_runs

FOREST, TREES = "RF", 100
# The paper gives the depths, but no widths.
NETWORKS = {"DNN 2L": (128, 32), "DNN 4L": (128, 64, 32, 16), "DNN 7L": (128, 96, 64, 48, 32, 24, 16)}
ENCODERS = {"AE 1L": (32,), "AE 3L": (128, 64, 32)}
RECIPE = PRESETS["paper"].model_copy(
    update={
        "scaling": "robust",
        "components": None,
        "activation": "elu",
        "dropout": 0.1,
        "noise": 0,
        "batch_size": 64,
        "beta1": 0.9,
        "ramp_down_epochs": 0,
        "elitism": False,
    }
)
RATES = {"accuracy": "Accuracy", "tpr": "TPR", "tnr": "TNR", "ppv": "PPV"}
NEIGHBOURS = 5


def forest_vs_dnn(runner: Runner, data: Dataset, runs: int, epochs: int, rows: int, seed: int) -> Findings:
    recipe, scores = RECIPE.model_copy(update={"epochs": epochs}), []
    for run in range(runs):
        training, test = split(data.labels, data.digests, rows, np.random.default_rng([seed, run]))
        if len(np.unique(data.labels[training])) < 2:
            raise InputError(f"The distinct rows of {data.name} are all of one class. A study needs two.")
        found, synthetic = _predictions(runner, data, training, test, recipe, seed + run)
        for key, predictions in found.items():
            counts = confusion(data.labels[test], predictions.astype(np.int64), len(data.classes.names))
            scores.append((*key, run, *rates(counts, data.classes)))
    every_run = pd.DataFrame(scores, columns=["classifier", "features", "run", *RATES])
    results = every_run.groupby(["classifier", "features"], sort=False)[list(RATES)].mean().reset_index()
    return Findings(
        "forest-vs-dnn",
        _headline(results),
        f"{data.name}: {len(training):,} rows to train on, {synthetic:,} synthetic ones from ADASYN, and "
        f"{len(test):,} to test on{f', in the last of {runs} splits' if runs > 1 else ''}; {epochs} epochs; "
        f"seed {seed}.",
        results,
        [_table(results, data.classes)],
        details={"runs": every_run},
    )


def rates(counts: Floats, classes: Classes) -> tuple[float, ...]:
    """counts: [true class, predicted class] -> RATES, NaN where one is undefined"""
    right, actual, predicted, total = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0), counts.sum()
    with np.errstate(invalid="ignore"):
        if classes.malicious:
            found, malicious = quality(counts, classes), classes.malicious_indices
            caught = counts[np.ix_(malicious, malicious)].sum()
            tpr, tnr = 1 - np.array([found.missed, found.false_alarms], float)
            return (
                right.sum() / total,
                tpr,
                tnr,
                caught / (caught + counts[classes.clean_index, malicious].sum()),
            )
        each = right / actual, 1 - (predicted - right) / (total - actual), right / np.maximum(predicted, 1)
    return right.sum() / total, *(rate[actual > 0].mean() for rate in each)


def _predictions(
    runner: Runner, data: Dataset, training: Integers, test: Integers, recipe: Recipe, seed: int
) -> tuple[dict[tuple[str, str], Floats], int]:
    """Everything is fitted on the training rows alone. -> each model's predictions, and the number of synthetic rows"""
    known, unknown = data.features(training), data.features(test)
    scaler = Scaler.fit(recipe, known)
    known, unknown = (np.where(np.isnan(raw), scaler.centre, raw) for raw in (known, unknown))
    varied = varied_features(known)
    known, labels = oversampled(known, data.labels[training], seed)
    raw = np.concatenate([known, unknown])
    scaled = scaler.dense(raw)
    codes = runner.run(
        {name: partial(encode, scaled, len(known), widths, recipe, seed) for name, widths in ENCODERS.items()}
    )
    sets = {"all": (raw, scaled), "VT": (raw[:, varied], scaled[:, varied])}
    sets |= {name: (code, code) for name, code in codes.items()}
    trials = {}
    for features, (for_forest, for_networks) in sets.items():
        trials[FOREST, features] = partial(_forest, for_forest, labels, seed)
        for name, hidden in NETWORKS.items():
            trials[name, features] = partial(
                _network, for_networks, labels, recipe.model_copy(update={"hidden": hidden}), seed
            )
    return runner.run(trials), len(known) - len(training)


def _forest(features: Matrix, labels: Integers, seed: int) -> Floats:
    """features: [training rows and then test rows, width], labels: [training rows] -> [test rows]"""
    forest = fit_forest(features[: len(labels)], labels, np.ones(len(labels)), TREES, seed)
    return np.asarray(forest.predict(features[len(labels) :]), float)


def _network(features: Matrix, labels: Integers, recipe: Recipe, seed: int) -> Floats:
    """As `_forest`."""
    one_run = Runs(np.arange(len(labels))[None], np.ones((1, len(labels)), bool))
    network = train_runs(features[: len(labels)], labels, one_run, BASELINE, recipe, seed)
    return np.asarray(probabilities(network, features[len(labels) :])[0].argmax(axis=1), float)


def _headline(results: pd.DataFrame) -> str:
    is_forest = results["classifier"] == FOREST
    forest, network = (
        part.loc[part["accuracy"].idxmax()] for part in (results[is_forest], results[~is_forest])
    )
    return (
        f"The best forest reaches {percent(forest['accuracy'], 2)} (features: {forest['features']}), and the "
        f"best network {percent(network['accuracy'], 2)} ({network['classifier']}, features: {network['features']})."
    )


def _table(results: pd.DataFrame, classes: Classes) -> Table:
    rows = [
        (classifier, features, *(UNDEFINED if np.isnan(rate) else percent(rate, 2) for rate in found))
        for classifier, features, *found in results.itertuples(index=False)
    ]
    meaning = (
        "Malicious is positive."
        if classes.malicious
        else (
            "There is no clean class (--clean-label), so the rates are means over the classes, each against the rest."
        )
    )
    note = f"VT: features with a variance above 0.1. AE: 32 outputs of an autoencoder. {meaning}"
    return Table("On the test rows", ("classifier", "features", *RATES.values()), rows, note)


def oversampled(raw: Matrix, labels: Integers, seed: int) -> tuple[Matrix, Integers]:
    """raw: [rows, features], with no NaN; labels: [rows] -> both, with the synthetic rows at the end"""
    try:
        from imblearn.over_sampling import ADASYN
    except ImportError:
        raise InputError(f"This study needs imbalanced-learn. {install_extra('studies')}") from None

    counts, parts = np.bincount(labels), [(raw, labels)]
    for label in np.flatnonzero((counts > NEIGHBOURS) & (counts < counts.max())):
        sampler = ADASYN(sampling_strategy={label: counts.max()}, n_neighbors=NEIGHBOURS, random_state=seed)
        try:
            more, more_labels = sampler.fit_resample(raw, labels)
        except (RuntimeError, ValueError):
            continue  # no row of the class lies near another class, or it lacks next to nothing
        parts.append((more[len(raw) :], more_labels[len(raw) :]))
    features, classes = map(np.concatenate, zip(*parts, strict=True))
    return features, classes


class Reconstruction(Method):
    def loss(self, forward: ForwardPass) -> Tensor:
        return ((forward.logits - forward.batch.dense()).square() * forward.unlabeled).sum(dim=(1, 2))


def encode(scaled: Matrix, training_rows: int, widths: tuple[int, ...], recipe: Recipe, seed: int) -> Matrix:
    """Learns from the first `training_rows` rows. scaled: [rows, width] -> [rows, the last of widths]"""
    recipe = recipe.model_copy(update={"hidden": (*widths, *widths[-2::-1]), "dropout": 0})
    rng, inputs = np.random.default_rng(seed), Inputs(scaled, training_device())
    data = TrainingRows(inputs, np.zeros((len(scaled), 1), np.float32))
    start = Network.fresh(recipe, scaled.shape[1], scaled.shape[1], rng, inputs.device)
    rows = np.arange(training_rows)[None]
    steps = (replace(step, ramp=1) for step in by_epoch(rows, np.ones(rows.shape), recipe, rng))
    whole = fit(start, data, steps, Reconstruction(data, recipe), recipe, rng)
    encoder = replace(whole, weights=whole.weights[: len(widths)], biases=whole.biases[: len(widths)])
    with torch.no_grad():
        return elu(encoder.logits(inputs.take(np.arange(len(scaled))[None])))[0].cpu().numpy()
