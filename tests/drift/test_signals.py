import numpy as np
import pytest
from synthetic_rows import Population

from driftgate.drift.alarms import ringing
from driftgate.drift.attribution import contributions
from driftgate.drift.detectors import detect_change
from driftgate.drift.novelty import find_clusters, tell_apart
from driftgate.drift.online import OnlineLearner
from driftgate.drift.shift import describe_shift
from driftgate.drift.space import Pair


def points(before, after):
    pair = Pair.of(before, after)
    return pair.old_points, pair.new_points


def logistic(weights):
    def model(rows):
        chance = 1 / (1 + np.exp(-rows @ np.array(weights, float)))
        return np.column_stack([1 - chance, chance])

    return model


@pytest.mark.parametrize(("marks", "by"), [(range(0, 540, 27), 3), (range(400, 405), 5)])
def test_a_new_cluster_of_two_percent_is_found_and_nothing_else(marks, by):
    population = Population(0)
    before, after = population.draw(2000), population.draw(2000)
    assert not find_clusters(*points(before, after))
    after[:40] = population.draw(40, marks, by)
    (cluster,) = find_clusters(*points(before, after))
    assert len(set(cluster.members) ^ set(range(40))) <= 3


def test_a_cluster_that_was_there_before_is_not_new():
    population = Population(0)
    sides = [
        np.vstack([population.draw(100, range(0, 540, 27), by=3), population.draw(900)]) for _ in range(2)
    ]
    assert not find_clusters(*points(*sides))


def test_the_tail_of_a_shift_in_all_rows_is_no_group():
    for seed in range(5):
        before, after = np.random.default_rng(seed).standard_normal((2, 1000, 20), np.float32)
        after[:, 0] += 1 + seed / 4
        assert not find_clusters(*points(before, after))


def test_many_shifts_too_small_to_name_still_tell_the_periods_apart():
    population = Population(0)
    before = population.draw(1000)
    assert tell_apart(*points(before, population.draw(1000)))[1] > 0.01
    area, p_value = tell_apart(*points(before, population.draw(1000, range(540), by=0.06)))
    assert area > 0.6
    assert p_value < 1e-6


def test_a_feature_that_the_model_relies_on_outranks_a_larger_shift_that_it_ignores():
    before, after = np.random.default_rng(0).standard_normal((2, 1000, 3), np.float32)
    pair, names = Pair.of(before, after + np.float32([1, 0.6, 0])), ["ignored", "used", "still"]
    assert describe_shift(pair, names, ["2026-W01"], None).drifted == ("ignored", "used")
    shift = describe_shift(pair, names, ["2026-W01"], logistic([0, 2, 1]))
    assert shift.drifted == ("used", "ignored")
    assert shift.top[1].reliance == pytest.approx(0)


def test_contributions_to_a_linear_model_are_its_terms():
    found = contributions(logistic([2, -1, 0, 3]), np.float32([1, 1, 1, 0]), 1, np.zeros((1, 4), np.float32))
    assert found == pytest.approx([2, -1, 0, 0])


def test_detectors_fire_on_a_change_even_after_a_blank():
    random = np.random.default_rng(0)
    earlier, same, worse = ((random.random(1000) < rate).astype(float) for rate in (0.05, 0.05, 0.4))
    earlier[10] = np.nan
    assert detect_change(earlier, same) == ()
    assert detect_change(earlier, worse) == ("ADWIN", "Page-Hinkley")


def test_the_online_learner_carries_on_from_its_state():
    rows = np.random.default_rng(0).normal(100, 5, (900, 4)).astype(np.float32)
    labels = rows[:, :3].argmax(axis=1)
    first = OnlineLearner({})
    assert not len(first.predict(rows))
    first.learn(rows[:600], labels[:600])
    guesses = OnlineLearner(first.state()).predict(rows[600:])
    assert (guesses == first.predict(rows[600:])).all()
    assert (guesses == labels[600:]).mean() > 0.85


@pytest.mark.parametrize(
    ("strengths", "rings_at"),
    [
        ([0, 0, 0.1, 0], []),
        ([0, 0, 1, 1, 1, *[0] * 8, 1], [2, 13]),
        ([0, 0, 1, 3], [2, 3]),
        ([1, 1.2, 0.8, 1.4, 1, 0.9, 1.3, 4], [0, 7]),
    ],
)
def test_an_alarm_is_for_something_new(strengths, rings_at):
    periods = [{"features": strength} for strength in strengths]
    assert [at for at, now in enumerate(periods) if ringing(now, periods[:at])] == rings_at
