from dataclasses import replace

import numpy as np
import pytest

from driftgate.learning.training_set import Examples, choose_memory


def test_a_rare_class_and_old_rows_outlast_years_of_new_labels():
    rng = np.random.default_rng(0)
    classes, periods, digests = np.array([2] * 5 + [1] * 100), np.zeros(105, int), np.arange(105)
    for period in range(1, 200):
        classes, periods = np.append(classes, rng.random(100) < 0.1), np.append(periods, [period] * 100)
        digests = np.append(digests, rng.integers(2**62, size=100))
        kept = choose_memory(
            classes, period - periods, digests, np.ones(len(classes)), np.zeros(len(classes)), 1000
        )
        classes, periods, digests = classes[kept], periods[kept], digests[kept]
    assert len(classes) == 1000
    assert (classes == 2).sum() == 5
    assert ((classes == 1) & (periods == 0)).sum() >= 10
    assert (periods == 199).sum() >= 50


def test_needless_copies_go_first_then_the_least_trusted():
    digests = np.array([1, 1, 1, 2, 2, 3, 4])
    classes = np.array([0, 0, 0, 0, 1, 0, 0])
    trust = np.array([1, 1, 1, 1, 1, 0.4, 1])

    def kept(limit):
        return digests[choose_memory(classes, np.zeros(7, int), digests, trust, np.zeros(7), limit)].tolist()

    assert kept(7) == digests.tolist()
    assert kept(5) == [1, 2, 2, 3, 4]
    assert kept(4) == [1, 2, 2, 4]


def test_hard_cases_outlast_easy_labels_and_are_drawn_more_where_labels_are_plentiful(dense, quick):
    count = 4000
    errors = np.where(np.arange(count) % 100 < 2, 0.4, 0.001)
    kept = choose_memory(
        np.arange(count) % 2, np.zeros(count, int), np.arange(count), np.ones(count), errors, 400
    )
    assert (errors[kept] > 0.1).sum() == 80

    def share_of_hard_cases(rows):
        labeled = replace(dense.training_set(*dense.rows(rows)).labeled, errors=errors[:rows])
        examples = Examples.of(labeled, quick())
        return examples.chances[errors[examples.rows] > 0.1].sum() / (errors[:rows] > 0.1).mean()

    assert share_of_hard_cases(50) == pytest.approx(1)
    assert share_of_hard_cases(count) > 8
