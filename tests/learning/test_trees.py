"""The flat trees and their export, against the libraries that fitted them."""

import numpy as np
import pytest

from driftgate.learning.train import train
from driftgate.learning.trees.fitting import (
    fit_booster,
    fit_forest,
    read_booster,
    read_forest,
    varied_features,
)
from driftgate.records import BASELINE


def on_split_points(trees, rows):
    """For each split, rows whose value is the threshold, the next float32 above it, and missing."""
    splits = np.flatnonzero((trees.features >= 0) & (np.abs(trees.thresholds) < 1e30))
    probes = []
    for values in (
        trees.thresholds[splits],
        np.nextafter(trees.thresholds[splits], np.float32(np.inf)),
        np.nan,
    ):
        probe = np.resize(rows, (len(splits), rows.shape[1]))
        probe[np.arange(len(splits)), trees.features[splits]] = values
        probes.append(probe)
    return np.concatenate(probes)


def awkward(synthetic, classes):
    rows, truth = synthetic.rows(300, range(classes))
    rows[:, 0] += 1e6
    rows[::7, 3] = np.nan
    return rows, truth


@pytest.mark.parametrize("classes", [2, 3])
def test_boosted_trees_agree_with_lightgbm(synthetic, classes):
    rows, truth = awkward(synthetic, classes)
    booster = fit_booster(rows, truth, np.ones(300), 10, 0)
    trees = read_booster(booster, 1 + np.arange(classes), classes + 1)
    probes = on_split_points(trees, rows)
    probes[np.abs(probes) < 1e-30] = 0  # as LightGBM reads them
    expected = booster.predict(probes).reshape(len(probes), -1)
    np.testing.assert_allclose(trees.probabilities(probes)[:, -expected.shape[1] :], expected, atol=1e-6)
    assert trees.probabilities(probes)[:, 0].max() < 1e-9


def test_a_forest_agrees_with_scikit_learn(synthetic):
    rows, truth = awkward(synthetic, 3)
    features = varied_features(rows)
    forest = fit_forest(rows[:, features], truth, np.ones(300), 5, 0)
    trees = read_forest(forest, features, 3)
    probes = on_split_points(trees, rows)
    np.testing.assert_allclose(
        trees.probabilities(probes), forest.predict_proba(probes[:, features]), atol=1e-6
    )


@pytest.mark.parametrize("settings", [{}, {"trees": "forest"}, {"monotone": True}])
def test_the_export_agrees_on_split_points(synthetic, quick, exported, settings):
    rows, truth = awkward(synthetic, 3)
    model = train(
        synthetic.training_set(rows, truth, classes=3), None, quick(**settings), [BASELINE], 0
    ).arms[BASELINE]
    probes = on_split_points(model.trunk.trees, rows)
    np.testing.assert_allclose(exported(model, probes).probabilities, model.probabilities(probes), atol=1e-5)


def test_adding_content_never_makes_a_row_cleaner_to_monotone_trees(dense, quick):
    rows, truth = dense.rows(300, range(3))
    training_set = dense.training_set(rows, truth, classes=3)
    for monotone in (True, False):
        trees = train(training_set, None, quick(monotone=monotone), [BASELINE], 0).arms[BASELINE].trunk.trees
        padded = rows + np.float32(3) * (np.arange(14) < 3)
        gain = trees.probabilities(padded)[:, 0] - trees.probabilities(rows)[:, 0]
        assert (gain.max() <= 0) == monotone
