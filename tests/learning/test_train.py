from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from driftgate.bundle import decide
from driftgate.learning.train import train
from driftgate.learning.training_set import Examples
from driftgate.records import BASELINE, Classes

ARMS = [BASELINE, "pseudo-label"]


def test_with_no_new_label_the_trunk_stays(dense, quick):
    rows, truth = dense.rows(60)
    trunk = train(dense.training_set(rows, truth), None, quick(), [], 0).trunk
    training_set = dense.training_set(
        rows, truth, dense.rows(50)[0], is_new=False, teacher=np.tile([0.0, 1.0], (50, 1))
    )
    assert train(training_set, trunk, quick(), ARMS, 1).trunk == trunk


def test_a_teacher_reaches_neither_the_trunks_models_nor_the_baseline(dense, quick):
    (rows, truth), (unlabeled, hidden) = dense.rows(60), dense.rows(200)
    trunk = train(dense.training_set(rows, truth), None, quick(), [], 0).trunk
    honest, lying = (
        train(dense.training_set(rows, truth, unlabeled, teacher=np.eye(2)[guess]), trunk, quick(), ARMS, 1)
        for guess in (hidden, 1 - hidden)
    )
    one, other = (safetensors.numpy.load(each.trunk) for each in (honest, lying))
    # The class prior is carried in the trunk, but only pseudo-labelling reads it.
    assert all(np.array_equal(one[name], other[name]) for name in one if name != "trunk.mix")
    assert honest.arms[BASELINE].export(0.5) == lying.arms[BASELINE].export(0.5)
    assert honest.arms["pseudo-label"].export(0.5) != lying.arms["pseudo-label"].export(0.5)


def test_pseudo_labels_follow_a_drift_that_the_baseline_loses(dense, quick):
    def period(turned):
        """Both classes circle the origin."""
        truth = np.arange(600) % 2
        centre = 3 * np.array([np.cos(turned), np.sin(turned)])
        rows = dense.rng.normal(size=(600, 2)) * 0.7 + np.where(truth[:, None], centre, -centre)
        return rows.astype(np.float32), truth

    recipe, first = quick(trees="none", arm_steps=60, input_dropout=0), period(0)
    trained = train(dense.training_set(*first), None, recipe, ARMS, 0)
    for turned in np.linspace(0.3, 1.8, 6):
        rows, truth = period(turned)
        training_set = dense.training_set(
            *first, rows, is_new=False, teacher=trained.arms[ARMS[1]].probabilities(rows)
        )
        trained = train(training_set, trained.trunk, recipe, ARMS, 0)
    baseline, taught = (
        (trained.arms[arm].probabilities(rows).argmax(axis=1) == truth).mean() for arm in ARMS
    )
    assert baseline < 0.6 and taught > 0.9


@pytest.mark.parametrize(
    ("crippled", "low", "high"),
    [({"learning_rate": 1e-9}, 0.7, 1), ({"tree_rounds": 1, "first_steps": 500}, 0, 0.2)],
)
def test_the_blend_follows_the_losses_on_new_labels_a_step_at_a_time(dense, quick, crippled, low, high):
    recipe, trunk, weights = quick(**crippled), None, []
    for _ in range(9):
        trained = train(dense.training_set(*dense.rows(200)), trunk, recipe, [], 0)
        trunk = trained.trunk
        weights.append(trained.details["tree_weight"])
    assert weights[0] == pytest.approx(recipe.tree_weight, abs=0.02)
    assert np.abs(np.diff(weights)).max() < 0.12
    assert low < weights[-1] < high


@pytest.mark.parametrize("trees", ["boosted", "forest"])
def test_the_pseudo_label_arms_trees_learn_from_the_pseudo_labels(dense, quick, trees):
    recipe, (rows, truth) = quick(trees=trees, tree_weight=1), dense.rows(60)
    trunk = train(dense.training_set(rows, truth), None, recipe, [], 0).trunk
    disguised, hidden = dense.rows(600, classes=(0, 1))
    disguised[hidden == 1] = dense.rows(300, classes=(0,))[0] + 3 * (np.arange(14) > 10)
    training_set = dense.training_set(rows, truth, disguised, is_new=False, teacher=np.eye(2)[hidden])
    arms = train(training_set, trunk, recipe, ARMS, 1).arms
    baseline, taught = ((arms[arm].probabilities(disguised).argmax(axis=1) == hidden).mean() for arm in ARMS)
    assert baseline < 0.6 and taught > 0.9


@pytest.mark.parametrize("trees", ["boosted", "forest", "none"])
def test_two_labels_make_a_model(dense, quick, exported, trees):
    rows, truth = dense.rows(2)
    model = train(dense.training_set(rows, truth), None, quick(trees=trees), [BASELINE], 0).arms[BASELINE]
    np.testing.assert_array_equal(exported(model, rows).predictions, truth)


@pytest.mark.parametrize("clean", ["clean", None])
@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_the_graph_holds_the_decision_rule(dense, quick, exported, clean, threshold):
    training_set = dense.training_set(*dense.rows(100, classes=range(4)), classes=4)
    training_set = replace(training_set, classes=Classes(training_set.classes.names, clean, ("adware",)))
    model = train(training_set, None, quick(), [BASELINE], 0).arms[BASELINE]
    scores = exported(model, dense.rng.normal(1, 2, (500, 14)), threshold)
    np.testing.assert_array_equal(
        scores.predictions, decide(scores.probabilities, training_set.classes, threshold)
    )
    assert exported(model, np.zeros((0, 14))).probabilities.shape == (0, 4)


@pytest.mark.parametrize("labels", [20, 2000])
def test_only_strange_rows_are_unfamiliar(synthetic, quick, exported, labels):
    training_set = synthetic.training_set(*synthetic.rows(labels))
    model = train(training_set, None, quick(first_steps=1, trees="none"), [BASELINE], 0).arms[BASELINE]
    usual = synthetic.rows(3000)[0]
    assert (exported(model, usual).unfamiliarity > 1).mean() <= 0.01
    assert (exported(model, usual + 50).unfamiliarity > 1).all()


def test_elitism_changes_nothing_without_epochs(dense, quick):
    training_set = dense.training_set(*dense.rows(60))
    plain, elitist = (train(training_set, None, quick(elitism=on), [], 0).trunk for on in (False, True))
    assert plain == elitist


def test_repeats_count_once_and_share_their_vote(dense, quick):
    labeled = dense.training_set(*dense.rows(7, classes=(0, 0, 0, 1, 0, 0, 1))).labeled
    labeled = replace(labeled, digests=np.array([5, 5, 5, 5, 6, 6, 7]), trust=np.array([1] * 6 + [0.4]))
    assert Examples.of(labeled, quick()).weights.tolist() == [0.75, 0.25, 1, 0.4]
