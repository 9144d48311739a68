import numpy as np
import pytest
from scipy.special import expit

from driftgate.card import Check
from driftgate.gate import vetoes
from driftgate.gate.decision import Record, rule, with_holds
from driftgate.gate.false_alarms import THRESHOLDS, Scores, describe_threshold, set_threshold
from driftgate.gate.label_leaks import leaking_features
from driftgate.records import Classes, Comparison

CLASSES = Classes(("clean", "malware"), "clean")
ARMS = ("supervised", "pseudo-label", "pi-model")


def record(baseline="unclear", live="unclear", incumbent="unclear", default=None):
    outcomes = {
        "supervised": baseline,
        "served": live,
        "incumbent": incumbent,
        "default": default or baseline,
    }
    return Record(*(Comparison("arm", name, outcome, 0, 0, 0, 9, 3) for name, outcome in outcomes.items()))


def ruling(records=(), holds=(), **results):
    """results: for each result that is not a pass, the arms that get it"""
    names = {"failed": "failed", "doubted": "needs labels", "waiting": "needs a person"}

    def examine(arm):
        return [Check(name, names[name], 0, 0, "Found.") for name, arms in results.items() if arm in arms]

    found = with_holds(
        rule(dict.fromkeys(ARMS, record()) | dict(records), examine, "pseudo-label", "Default."), holds
    )
    assert found.reasons
    return found.arm, found.decision


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        ({}, ("pseudo-label", "promoted")),
        ({"records": {"pi-model": record("better")}}, ("pi-model", "promoted")),
        ({"records": {"pi-model": record("better")}, "failed": ["pi-model"]}, ("pseudo-label", "promoted")),
        ({"records": {"pi-model": record("better", default="unclear")}}, ("pseudo-label", "promoted")),
        ({"records": {"pseudo-label": record("worse")}}, ("supervised", "promoted")),
        ({"failed": ["pseudo-label"]}, ("supervised", "promoted")),
        ({"doubted": ["pseudo-label"]}, ("supervised", "promoted")),
        ({"failed": ARMS, "holds": ["Wait."]}, ("supervised", "rejected")),
        ({"doubted": ARMS}, ("pseudo-label", "held")),
        ({"doubted": ARMS, "failed": ["pseudo-label"]}, ("supervised", "held")),
        ({"waiting": ARMS}, ("pseudo-label", "held")),
        ({"failed": ARMS, "records": {"pseudo-label": record(live="better")}}, ("supervised", "rejected")),
        ({"holds": ["Wait."]}, ("pseudo-label", "held")),
        ({"records": dict.fromkeys(ARMS, record(incumbent="worse"))}, ("pseudo-label", "held")),
        (
            {"records": dict.fromkeys(ARMS, record(live="better", incumbent="worse"))},
            ("pseudo-label", "promoted"),
        ),
    ],
)
def test_the_ruling(situation, expected):
    assert ruling(**situation) == expected


def threshold_for(clean, malicious, learned=(), limit=0.01, traffic=None, **more):
    scores = Scores(clean, np.ones(len(clean)), np.array(learned), malicious, traffic)
    return describe_threshold(scores, set_threshold(scores, limit, **more), limit)


@pytest.mark.parametrize("limit", [0.001, 0.003, 0.03])
def test_the_threshold_follows_the_estimates_both_ways_and_states_its_cost(limit):
    rng = np.random.default_rng(0)
    clean, malicious = expit(rng.normal(-4, 1.7, 100_000)), expit(rng.normal(3, 1.7, 10_000))
    traffic = np.array([(rows > THRESHOLDS[:, None]).sum(axis=1) for rows in (clean, malicious)])
    found = threshold_for(np.zeros(0), malicious[:0], limit=limit, traffic=traffic)
    assert (clean > found.threshold).mean() == pytest.approx(limit, rel=0.15)
    assert (found.threshold < 0.5) == (limit > 0.01)
    assert found.cost == pytest.approx(
        (malicious > 0.5).mean() - (malicious > found.threshold).mean(), abs=0.005
    )


def test_the_threshold_rises_to_meet_the_default_limit_and_stays_at_a_half_below_it():
    scores = np.linspace(0, 0.8, 1000)
    raised = threshold_for(scores, np.linspace(0.6, 1, 99))
    assert (scores > raised.threshold).mean() == pytest.approx(0.01, abs=0.001)
    calm = threshold_for(scores / 10, scores)
    assert calm.threshold == 0.5
    assert calm.certified == pytest.approx(0.003, abs=1e-4)


def test_malware_that_is_labeled_clean_does_not_blind_the_model():
    rng = np.random.default_rng(0)
    malicious, mislabeled = rng.beta(20, 1, 500), rng.beta(20, 1, 50)
    found = threshold_for(np.append(rng.beta(1, 20, 950), mislabeled), malicious)
    assert (malicious > found.threshold).mean() > 0.9
    assert found.over_limit > 0.01


def test_one_false_alarm_among_a_few_rows_moves_nothing():
    assert threshold_for(np.append(np.zeros(30), 0.9), np.ones(9)).threshold == 0.5
    assert threshold_for(np.zeros(0), np.ones(9)).certified is None


def test_a_giveaway_is_told_from_an_easy_task():
    rng = np.random.default_rng(0)
    truth, values = np.arange(200) % 2, rng.normal(size=(200, 10))
    assert not len(leaking_features(values + truth[:, None], truth, CLASSES))
    assert not len(leaking_features(values + 20 * truth[:, None], truth, CLASSES))
    values[:, 4] = truth * rng.integers(1, 40, 200)
    values[truth == 0, 7] = np.nan
    assert leaking_features(values, truth, CLASSES).tolist() == [4, 7]


def test_an_export_that_differs_is_vetoed():
    trained = np.array([[0.6, 0.4]])
    found = [vetoes.check_export(trained, trained + gap).result for gap in (1e-5, 0.1, np.nan)]
    assert found == ["passed", "failed", "failed"]


def test_false_alarms_on_learned_rows_raise_the_threshold_but_certify_nothing():
    learned = np.linspace(0, 0.8, 1000)
    found = threshold_for(np.zeros(0), np.ones(99), learned)
    assert ((learned > found.threshold).mean() <= 0.01, found.certified) == (True, None)


def test_a_threshold_stops_at_its_ceiling_and_says_that_the_limit_is_passed():
    found = threshold_for(np.linspace(0, 1, 1000), np.ones(99), ceiling=0.7)
    assert 0.69 < found.threshold < 0.7
    assert found.over_limit == pytest.approx(0.3, abs=0.01)
