from dataclasses import replace

import numpy as np
import pytest

from driftgate.query_strategy import Candidates, pick
from driftgate.records import Classes


def candidates(rows=200, **changes):
    """Synthetic rows like the labeled ones, all surely clean."""
    rng = np.random.default_rng(0)
    plain = Candidates(
        features=rng.normal(size=(rows, 8)).astype(np.float32),
        digests=np.arange(rows),
        classes=Classes(("clean", "malware"), "clean"),
        probabilities=np.tile(np.float32([0.999, 0.001]), (rows, 1)),
        predictions=np.zeros((2, rows), int),
        unfamiliarity=np.zeros(rows),
        labeled_features=rng.normal(size=(100, 8)).astype(np.float32),
        labeled_digests=-1 - np.arange(100),
    )
    return replace(plain, **changes)


def deliberate(found, count):
    return [each for each in pick(found, count, 0) if each.probability == 1]


def test_doubt_goes_first_weighted_by_copies_and_each_is_asked_once():
    found = candidates()
    found.probabilities[:10], found.probabilities[10:12] = (0.7, 0.3), (0.5, 0.5)
    found.features[:10], found.digests[:10] = found.features[0], 0
    found.digests[11] = -1  # a copy is labeled already
    first, second, third = deliberate(found, 4)
    assert (first.index, second.index) == (0, 10) and third.index > 11
    assert first.reason == "the model is unsure (clean at 70%); 10 rows have these very features"


def test_a_new_group_is_picked_once_though_the_model_is_sure():
    found = candidates()
    found.features[:15] = 8 + found.features[:15] / 100
    picks = deliberate(found, 8)
    assert [each.index < 15 for each in picks] == [True] + [False] * 5
    assert "few labeled rows are like it" in picks[0].reason


@pytest.mark.parametrize(("count", "disputed"), [(1, 4), (8, 0), (8, 6), (12, 1), (12, 30)])
def test_rows_are_drawn_as_often_as_their_stated_probability(count, disputed):
    found = candidates(30, labeled_digests=np.arange(30))  # nothing is left to pick deliberately
    found.predictions[1, :disputed] = 1
    drawn, stated, trials = np.zeros(30), np.zeros(30), 2000
    for seed in range(trials):
        picks = pick(found, count, seed)
        assert len({each.index for each in picks}) == count
        for each in picks:
            drawn[each.index] += 1
            stated[each.index] = each.probability
    assert stated.min() > 0 and stated.sum() == pytest.approx(count)
    assert (np.abs(drawn / trials - stated) <= 4 * np.sqrt(stated * (1 - stated) / trials)).all()
    assert (stated[0] > stated[-1]) == (0 < disputed < 30)


@pytest.mark.parametrize(("rows", "count"), [(0, 5), (1, 5), (3, 3), (40, 0), (40, 39), (1500, 1500)])
def test_awkward_candidates(rows, count):
    found = candidates(rows, labeled_features=np.zeros((0, 8), np.float32), labeled_digests=np.zeros(0, int))
    found.features[:, 0], found.features[::2, 1], found.features[:, 2] = np.nan, 3e38, 7
    found.predictions[1, ::3] = 1
    picks = pick(found, count, 0)
    assert len({each.index for each in picks}) == len(picks) == min(rows, count)
    assert all(0 < each.probability <= 1 and each.reason for each in picks)
    assert picks == pick(found, count, 0)
