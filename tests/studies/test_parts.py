from functools import partial

import numpy as np
import pandas as pd
import pytest

from driftgate.recipe import PRESETS
from driftgate.records import Classes
from driftgate.studies.design import keep_labels, split
from driftgate.studies.forest_vs_dnn import RECIPE, encode, oversampled, rates
from driftgate.studies.label_ratio import fewest_runs, holm, pairwise
from driftgate.studies.moons import CASES, RECIPES, _trial
from driftgate.studies.runner import Runner
from driftgate.studies.trial import LABELED_ONLY, probabilities, train_runs, with_epochs

LABELS = np.repeat([0, 1, 2], [900, 99, 1])


def test_a_split_is_stratified_and_keeps_equal_rows_on_one_side():
    digests = np.arange(1000) // 3
    training, test = split(LABELS, digests, 300, np.random.default_rng(0))
    assert (len(training), len(test)) == (300, 150)
    assert not set(digests[training]) & set(digests[test])
    assert np.bincount(LABELS[training]).tolist() == [269, 30, 1]


def test_runs_draw_their_own_labels_and_a_higher_ratio_adds_to_them():
    few, more = (keep_labels(LABELS, ratio, runs=2, seed=0) for ratio in (0.001, 0.1))
    assert LABELS[few.rows[few.known]].tolist() == [0, 1, 2, 0, 1, 2]
    assert set(few.rows[0, few.known[0]]) < set(more.rows[0, more.known[0]])
    assert set(more.rows[0, more.known[0]]) != set(more.rows[1, more.known[1]])


@pytest.mark.parametrize("method", ["supervised", LABELED_ONLY, "pseudo-label", "pi-model"])
def test_a_hidden_label_changes_nothing(method):
    scaled = np.random.default_rng(0).normal(size=(1000, 4)).astype(np.float32)
    runs, recipe = keep_labels(LABELS, 0.05, runs=1, seed=0), with_epochs(PRESETS["paper"], 2)
    hidden, shown = LABELS.copy(), LABELS.copy()
    hidden[runs.rows[~runs.known]], shown[runs.rows[runs.known][5:]] = 2, 2
    true, with_hidden, with_shown = (
        probabilities(train_runs(scaled, labels, runs, method, recipe, 0), scaled)
        for labels in (LABELS, hidden, shown)
    )
    assert np.array_equal(true, with_hidden)
    assert not np.array_equal(true, with_shown)


def test_unlabeled_points_carry_central_labels_to_the_tips_of_the_moons():
    baseline, learned = (
        _trial(CASES["centre"], method, RECIPES["centre", "tuned"], 1, 0)[0, 0]
        for method in ("supervised", "virtual-adversarial")
    )
    assert baseline < 0.97 <= learned


def test_holm_corrects_in_steps():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_only_a_steady_difference_has_a_winner():
    base, steps = np.linspace(0.7, 0.8, 10), np.arange(1, 11) / 1000
    found = pairwise(
        pd.DataFrame({"a": base, "b": base + steps * np.tile([1, -1], 5), "c": base + 0.02 + steps})
    )
    assert found["winner"].tolist() == ["", "c", "c"]
    assert found["holm_p"][1] == pytest.approx(3 * 2 / 2**10)
    assert found["friedman_p"][0] == pytest.approx(np.exp(-15 / 2))  # rank sums 15, 15, 30 give a χ² of 15


@pytest.mark.parametrize("methods", [2, 3, 4])
def test_the_fewest_runs_are_just_enough_for_a_winner(methods):
    def has_winner(runs):
        scores = np.outer(np.arange(1, runs + 1), np.arange(methods)) / 100
        return (pairwise(pd.DataFrame(scores))["winner"] != "").any()

    assert has_winner(fewest_runs(methods)) and not has_winner(fewest_runs(methods) - 1)


def test_ties_have_no_winner():
    found = pairwise(pd.DataFrame({name: [0.9] * 5 for name in "abc"}))
    assert found["winner"].tolist() == [""] * 3


def test_rates_with_and_without_a_clean_class():
    counts = np.array([[90.0, 10], [5, 15]])
    assert rates(counts, Classes(("ok", "bad"), "ok")) == pytest.approx((105 / 120, 0.75, 0.9, 0.6))
    assert rates(counts, Classes(("a", "b"))) == pytest.approx((105 / 120, 0.825, 0.825, (90 / 95 + 0.6) / 2))


def test_adasyn_fills_up_mingled_classes_and_passes_over_tiny_and_distant_ones():
    labels = np.repeat([0, 1, 2, 3], [200, 40, 3, 20])
    raw = (np.random.default_rng(0).normal(size=(263, 3)) + 100 * (labels[:, None] == 3)).astype(np.float32)
    features, classes = oversampled(raw, labels, 0)
    assert np.array_equal(features[:263], raw)
    assert np.bincount(classes) == pytest.approx([200, 200, 3, 20], rel=0.1)


@pytest.mark.parametrize("widths", [(2,), (16, 8, 2)])
def test_an_autoencoder_finds_the_hidden_factors_without_the_test_rows(widths):
    rng = np.random.default_rng(0)
    factors = rng.normal(0, 0.3, (700, 2))
    scaled = (factors @ rng.normal(size=(2, 20)) + rng.normal(0, 0.3, (700, 20))).astype(np.float32)
    recipe = RECIPE.model_copy(update={"epochs": 25, "learning_rate": 0.01})
    codes = encode(scaled, 640, widths, recipe, 0)
    residuals = np.linalg.lstsq(np.column_stack([codes, np.ones(700)]), factors)[1]
    assert residuals.sum() < 0.15 * np.square(factors).sum()
    scaled[640:] = 9
    assert np.array_equal(encode(scaled, 640, widths, recipe, 0)[:640], codes[:640])


def noted(log, value):
    if (log.parent / f"stop-at-{value}").exists():
        raise KeyboardInterrupt
    with log.open("a") as file:
        file.write(str(value))
    return np.array([value])


def test_an_interrupted_study_repeats_no_finished_trial(tmp_path):
    log, runner = tmp_path / "log", Runner(tmp_path)
    trials = {value: partial(noted, log, value) for value in range(4)}
    (tmp_path / "stop-at-2").touch()
    with pytest.raises(KeyboardInterrupt):
        runner.run(trials)
    (tmp_path / "stop-at-2").unlink()
    assert runner.run(trials) == {0: 0, 1: 1, 2: 2, 3: 3}
    assert runner.run({0: partial(noted, log, 7)}) == {0: 7}
    assert log.read_text() == "01237"
