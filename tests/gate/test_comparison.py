import numpy as np
import pytest

from driftgate.gate.comparison import compare
from driftgate.gate.evidence import Evidence, sampling_weights
from driftgate.records import ABSENT, Classes, Sampling

CLASSES = Classes(("clean", "malware", "adware"), "clean")
NO_CLEAN = Classes(("a", "b"))


def evidence(predictions, truth, labeled, chances):
    rows = len(truth)
    blank = np.zeros(rows)
    sampling = np.select(
        [np.isnan(chances), chances == 1], [Sampling.DECLARED, Sampling.DELIBERATE], Sampling.RANDOM
    )
    weights = sampling_weights(sampling, chances, rows)
    return Evidence(
        0, np.arange(rows), blank, predictions, blank, blank, labeled, truth[labeled], sampling, weights
    )


def queued_period(rng, labels, win_rate):
    """The queue's deliberate picks are the arm's own mistakes: as unfair a sample as there can be."""
    rows = 1000
    truth = rng.integers(2, size=rows)
    differ = rng.random(rows) < rng.uniform(0.01, 0.15)
    wins = rng.random(rows) < win_rate
    arm, baseline = np.where(differ & ~wins, 1 - truth, truth), np.where(differ & wins, 1 - truth, truth)
    deliberate = np.argsort(arm == truth, kind="stable")[: 3 * labels // 4]
    chances = np.where(differ, 20.0, 1.0)
    chances[deliberate] = 0
    chances = np.minimum(0.9, chances * (labels // 4) / chances.sum())
    chances[deliberate] = 1
    labeled = np.flatnonzero(rng.random(rows) < chances)
    found = evidence({"arm": arm, "supervised": baseline}, truth, labeled, chances[labeled])
    return found, (arm == truth).mean() - (baseline == truth).mean()


@pytest.mark.parametrize(("labels", "periods"), [(12, 1), (12, 8), (50, 1), (50, 8)])
@pytest.mark.parametrize("win_rate", [0.1, 0.5, 0.9])
def test_intervals_cover_the_true_difference(labels, periods, win_rate):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        found, truths = zip(*(queued_period(rng, labels, win_rate) for _ in range(periods)), strict=True)
        result = compare(found, "arm", "supervised", NO_CLEAN)
        covered.append(result.low <= np.mean(truths) <= result.high)
    assert np.mean(covered) >= 0.95


@pytest.mark.parametrize(("win_rate", "outcome"), [(0.9, "better"), (0.1, "worse")])
def test_evidence_adds_up_to_a_verdict_despite_biased_picks(win_rate, outcome):
    rng = np.random.default_rng(0)
    found = [queued_period(rng, 20, win_rate)[0] for _ in range(12)]
    assert compare(found, "arm", "supervised", CLASSES).outcome == outcome
    assert compare(found[:1], "arm", "supervised", CLASSES).low < 0


def test_without_labels_nothing_is_claimed():
    found = evidence(
        {"a": np.ones(9, int), "b": np.zeros(9, int)}, np.ones(9, int), np.zeros(0, int), np.zeros(0)
    )
    result = compare([found], "a", "b", CLASSES)
    assert (result.outcome, result.labels) == ("unclear", 0)


def test_an_incumbent_is_judged_on_flagging_and_only_where_it_spoke():
    truth = np.full(100, 2)
    verdicts = np.where(np.arange(100) < 60, 1, ABSENT)
    found = evidence({"served": truth, "incumbent": verdicts}, truth, np.arange(100), np.full(100, np.nan))
    result = compare([found], "served", "incumbent", CLASSES)
    assert (result.outcome, result.difference, result.labels) == ("unclear", 0, 60)


def test_with_a_clean_class_detection_decides_unless_false_alarms_differ_by_much():
    truth = np.repeat([0, 1, 2], [9000, 500, 500])
    baseline = np.where(np.arange(10_000) >= 9900, 0, truth)

    def outcome(arm, limit=0.01):
        found = evidence(
            {"arm": arm, "supervised": baseline}, truth, np.arange(10_000), np.full(10_000, np.nan)
        )
        return compare([found], "arm", "supervised", CLASSES, limit)

    confused = outcome(np.where(baseline > 0, 3 - baseline, 0))
    assert (confused.outcome, confused.in_points) == ("unclear", "the same verdicts")
    keener = np.where(np.arange(10_000) < 200, 1, truth)
    assert outcome(keener, limit=0.05).outcome == "better"
    assert outcome(keener).outcome == "worse"
    assert outcome(keener).false_alarms == pytest.approx(200 / 9000, rel=0.02)
    assert outcome(keener).difference == pytest.approx(0.1, rel=0.06)


def test_a_single_label_makes_no_model_worse():
    truth = np.arange(200) % 2
    worse = np.where(np.arange(200) == 1, 0, truth)
    found = evidence({"a": worse, "b": truth}, truth, np.arange(200), np.full(200, np.nan))
    assert compare([found], "a", "b", CLASSES).outcome == "unclear"
