"""One set of checks for every method."""

import numpy as np
import pytest

from driftgate.bundle import decide
from driftgate.learning.methods import METHODS
from driftgate.learning.train import train
from driftgate.recipe import ARMS
from driftgate.records import BASELINE

every_arm = pytest.mark.parametrize("arm", ARMS)


def test_every_arm_but_the_baseline_has_a_method():
    assert {BASELINE, *METHODS} == set(ARMS)


@every_arm
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_it_learns_from_awkward_rows_and_exports_what_it_learned(arm, preset, synthetic, quick, exported):
    rows, truth = synthetic.rows(400, classes=(0, 2))  # class 1 has no label
    rows[synthetic.rng.random(rows.shape) < 0.03] = np.nan
    rows[:, -1], rows[:, -2] = 7, np.nan
    rows[:, -3] += 1e6
    training_set = synthetic.training_set(rows[:150], truth[:150], rows[150:300], classes=3)
    model = train(training_set, None, quick(preset), [arm], 0).arms[arm]

    rows[-1], rows[-2], rows[-3] = np.nan, 3e38, -3e38
    scores = exported(model, rows[300:])
    assert (scores.predictions == truth[300:]).mean() > 0.85
    np.testing.assert_allclose(
        scores.probabilities, model.probabilities(rows[300:]), atol=1e-4, equal_nan=False
    )
    np.testing.assert_array_equal(scores.predictions, decide(scores.probabilities, training_set.classes, 0.5))
    assert np.isfinite(scores.unfamiliarity).all()


@every_arm
def test_the_seed_decides_the_result(arm, synthetic, quick):
    training_set = synthetic.training_set(*synthetic.rows(60), synthetic.rows(60)[0])
    first, same, other = (train(training_set, None, quick(first_steps=20), [arm], seed) for seed in (1, 1, 2))
    assert first.trunk == same.trunk != other.trunk
    assert first.arms[arm].export(0.5) == same.arms[arm].export(0.5) != other.arms[arm].export(0.5)


@every_arm
def test_it_learns_a_class_that_only_new_features_reveal(arm, dense, quick, exported):
    rows, truth = dense.rows(100)
    rows[:, -1] = 0
    first = train(dense.training_set(rows, truth), None, quick(), [BASELINE], 0)

    later, later_truth = dense.rows(300, classes=(0, 1, 0))
    later_truth[2::3] = 2
    later[:, -1] = 5000 * (later_truth == 2)  # constant until now
    later = np.column_stack([later, later_truth == 2]).astype(np.float32)
    teacher = np.pad(first.arms[BASELINE].probabilities(later[100:200, :-1]), ((0, 0), (0, 1)))
    training_set = dense.training_set(
        later[:100], later_truth[:100], later[100:200], classes=3, teacher=teacher
    )
    grown = train(training_set, first.trunk, quick(trees="boosted", trunk_steps=300), [arm], 1)
    assert not grown.details["cold_start"]
    assert (exported(grown.arms[arm], later[200:]).predictions == later_truth[200:]).mean() > 0.9


def test_only_the_unlabeled_rows_set_an_arm_apart_from_the_baseline(dense, quick):
    rows, truth = dense.rows(60)
    for unlabeled, kinds in ((None, 1), (dense.rows(60)[0], len(ARMS))):
        arms = train(dense.training_set(rows, truth, unlabeled), None, quick(), ARMS, 0).arms
        assert len({model.export(0.5) for model in arms.values()}) == kinds
