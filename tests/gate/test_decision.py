import numpy as np
import pytest

from driftgate.bundle import Scores
from driftgate.gate import vetoes
from driftgate.gate.decision import Objections, Record, rule
from driftgate.gate.false_alarms import rows_to_certify, set_threshold
from driftgate.gate.giveaway import giveaways
from driftgate.records import Classes, Comparison

CLASSES = Classes(("clean", "malware"), "clean")
ARMS = ("supervised", "pseudo-label", "pi-model")


def record(baseline="unclear", live="unclear", incumbent="unclear"):
    outcomes = {"supervised": baseline, "served": live, "incumbent": incumbent}
    return Record(*(Comparison("arm", name, outcome, 0, 0, 0, 9, 3) for name, outcome in outcomes.items()))


def ruling(records=(), vetoed=(), regressed=(), holds=()):
    def examine(arm):
        return Objections(["Vetoed."] * (arm in vetoed), ["Regressed."] * (arm in regressed))

    found = rule(dict.fromkeys(ARMS, record()) | dict(records), examine, "pseudo-label", "Default.", holds)
    assert found.reasons
    return found.arm, found.decision


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        ({}, ("pseudo-label", "promoted")),
        ({"records": {"pi-model": record("better")}}, ("pi-model", "promoted")),
        ({"records": {"pi-model": record("better")}, "vetoed": ["pi-model"]}, ("pseudo-label", "promoted")),
        ({"records": {"pseudo-label": record("worse")}}, ("supervised", "promoted")),
        ({"vetoed": ["pseudo-label"]}, ("supervised", "promoted")),
        ({"vetoed": ARMS, "holds": ["Wait."]}, ("supervised", "rejected")),
        ({"regressed": ARMS}, ("supervised", "rejected")),
        (
            {"regressed": ARMS, "records": {"pseudo-label": record(live="better")}},
            ("pseudo-label", "promoted"),
        ),
        ({"vetoed": ARMS, "records": {"pseudo-label": record(live="better")}}, ("supervised", "rejected")),
        ({"holds": ["Wait."]}, ("pseudo-label", "held")),
        ({"records": {"pseudo-label": record(incumbent="worse")}}, ("pseudo-label", "held")),
        (
            {"records": {"pseudo-label": record(live="better", incumbent="worse")}},
            ("pseudo-label", "promoted"),
        ),
    ],
)
def test_the_ruling(situation, expected):
    assert ruling(**situation) == expected


def test_rows_needed_to_certify_a_rate():
    assert (rows_to_certify(0.01), rows_to_certify(0.001)) == (299, 2995)


def test_the_threshold_rises_to_meet_the_limit_and_never_falls():
    scores = np.linspace(0, 0.8, 1000)
    raised = set_threshold(scores, np.ones(1000), np.linspace(0.6, 1, 99), 0.01)
    assert (scores > raised.threshold).mean() == pytest.approx(0.01, abs=0.001)
    calm = set_threshold(scores / 10, np.ones(1000), scores, 0.01)
    assert (calm.threshold, calm.more_needed) == (0.5, 0)
    assert calm.certified == pytest.approx(0.003, abs=1e-4)


def test_malware_that_is_labeled_clean_does_not_blind_the_model():
    rng = np.random.default_rng(0)
    malicious, mislabeled = rng.beta(20, 1, 500), rng.beta(20, 1, 50)
    found = set_threshold(np.append(rng.beta(1, 20, 950), mislabeled), np.ones(1000), malicious, 0.01)
    assert (malicious > found.threshold).mean() > 0.9
    assert (found.certified > 0.01, found.more_needed) == (True, None)


def test_one_false_alarm_among_a_few_rows_moves_nothing():
    assert set_threshold(np.append(np.zeros(30), 0.9), np.ones(31), np.ones(9), 0.01).threshold == 0.5
    assert set_threshold(np.zeros(100), np.ones(100), np.ones(9), 0.01).more_needed == 199
    assert set_threshold(np.zeros(0), np.zeros(0), np.ones(9), 0.01).certified is None


def test_a_giveaway_is_told_from_an_easy_task():
    rng = np.random.default_rng(0)
    truth, values = np.arange(200) % 2, rng.normal(size=(200, 10))
    assert not len(giveaways(values + truth[:, None], truth, CLASSES))
    assert not len(giveaways(values + 20 * truth[:, None], truth, CLASSES))
    values[:, 4] = truth * rng.integers(1, 40, 200)
    values[truth == 0, 7] = np.nan
    assert giveaways(values, truth, CLASSES).tolist() == [4, 7]


def test_an_export_that_differs_is_vetoed():
    trained = np.array([[0.6, 0.4]])
    found = [vetoes.export_differs(trained, Scores(trained + gap, None, None)) for gap in (1e-5, 0.1, np.nan)]
    assert list(map(len, found)) == [0, 1, 1]


def test_missing_known_malware_is_vetoed_beyond_the_limit():
    caught = np.ones(200, bool)
    assert not vetoes.newly_misses(np.arange(200) >= 8, caught, 0.05)
    assert "misses 40 of the 200" in vetoes.newly_misses(np.arange(200) >= 40, caught, 0.05)[0]
