import numpy as np
import pytest
from scipy import stats
from synthetic_rows import Population, digests

from driftgate.drift.features import compare_features
from driftgate.drift.sampling import one_copy_each
from driftgate.drift.shares import share_test


def drifted(before, after):
    old, new = one_copy_each(digests(before), digests(after), 10_000)
    return set(np.flatnonzero(compare_features(before[old], after[new]).drifted))


def noise(seed, rows, features=6):
    return np.random.default_rng(seed).standard_normal((rows, features), np.float32)


@pytest.mark.parametrize("how", ["draw", "bursts"])
def test_shifted_features_of_every_kind_are_named_and_no_others(how):
    population, shifted = Population(1), {3, 90, 170, 200, 250, 300, 350, 400, 450, 500}
    draw = getattr(population, how)
    assert drifted(draw(2000), draw(2000, shifted)) == shifted


def test_repeats_do_not_inflate_significance():
    population = Population(2)
    before, after = population.bursts(2000), population.bursts(2000)
    assert compare_features(before, after).drifted.sum() > 20
    assert not drifted(before, after)


def test_removing_repeats_from_samples_of_unequal_size_invents_no_drift():
    population = Population(3, features=60)
    pool = np.vstack([population.draw(200, shifted=range(60), by=1), population.draw(20_000)])
    popularity = np.append(np.full(200, 0.5 / 200), np.full(20_000, 0.5 / 20_000))
    before, after = (pool[population.random.choice(len(pool), rows, p=popularity)] for rows in (10_000, 500))
    assert compare_features(np.unique(before, axis=0), np.unique(after, axis=0)).drifted.sum() > 20
    assert not drifted(before, after)


def test_a_rare_features_shift_is_found_though_small_in_absolute_terms():
    before, after = noise(0, 5000), noise(1, 5000)
    before[:, 0], after[:, 0] = np.arange(5000) < 5, np.arange(5000) < 75
    assert drifted(before, after) == {0}


def test_a_wider_spread_with_the_same_mean_is_found():
    assert drifted(noise(0, 2000), noise(1, 2000) * np.float32([1, 2, 1, 1, 1, 1])) == {1}


def test_a_shift_of_a_fiftieth_is_significant_in_100_000_rows_but_too_small():
    tests = compare_features(noise(0, 100_000), noise(1, 100_000) + np.float32(0.02))
    assert tests.q_values.min() < 0.01
    assert not tests.drifted.any()


def test_blanks_alike_on_both_sides_are_no_drift():
    before, after = noise(0, 1000), noise(1, 1000)
    for rows in (before, after):
        rows[:, 0], rows[::20, 1] = np.nan, np.nan
    after[:, 2] += 1
    tests = compare_features(before, after)
    assert np.isfinite([tests.q_values, tests.effects]).all()
    assert np.flatnonzero(tests.drifted).tolist() == [2]


def test_p_values_are_adjusted_for_the_number_of_features():
    before, after = noise(0, 1000), noise(1, 1000)
    after[:, 0] += 0.3
    alone, among_all = compare_features(before[:, :1], after[:, :1]), compare_features(before, after)
    assert among_all.q_values[0] / alone.q_values[0] == pytest.approx(before.shape[1])


@pytest.mark.parametrize("share", [0.001, 0.01, 0.5])
@pytest.mark.parametrize("rows", [(50, 5000), (500, 500)])
def test_the_share_test_keeps_its_level_far_into_the_tail(share, rows):
    a, b = np.arange(rows[0] + 1)[:, None], np.arange(rows[1] + 1)
    chance = stats.binom.pmf(a, rows[0], share) * stats.binom.pmf(b, rows[1], share)
    p_values = share_test(a, rows[0], b, rows[1])
    for level in (1e-2, 1e-5):
        assert chance[p_values <= level].sum() <= level
