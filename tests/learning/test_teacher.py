import numpy as np
import pytest

from driftgate.learning.methods.pseudo_label import pseudo_labels
from driftgate.learning.teacher import Teacher, refreshed, reliability, updated_prior
from driftgate.recipe import Recipe


def two_classes(second):
    return np.column_stack([1 - np.array(second), second])


def test_a_flood_of_one_class_is_cut_to_its_quota():
    teacher = two_classes([0.05] * 10 + [0.45] * 10 + list(np.linspace(0.7, 0.99, 80)))
    taken = pseudo_labels(
        Teacher(lambda: teacher, np.array([0.9, 0.1]), np.arange(2), 0), Recipe(quota=1, confidence=0.6)
    )
    assert np.flatnonzero(taken[:, 0]).tolist() == list(range(10))
    assert np.flatnonzero(taken[:, 1]).tolist() == list(range(90, 100))


@pytest.mark.parametrize(
    ("uncertainty", "malware_labels", "clean", "clean_taken"),
    [(0.1, 1000, 0, 970), (0.3, 1000, 0, 810), (0.1, 30, 0, 810), (0.1, 1000, None, 810)],
)
def test_when_malware_grows_rare_sure_clean_rows_take_the_room(
    uncertainty, malware_labels, clean, clean_taken
):
    teacher, labels = two_classes([uncertainty] * 980 + [0.9] * 20), np.repeat([0, 1], [5000, malware_labels])
    taken = pseudo_labels(Teacher(lambda: teacher, np.array([0.9, 0.1]), labels, clean), Recipe(quota=0.9))
    assert taken.sum(axis=0).tolist() == [clean_taken, 20]


def test_new_labels_overrule_the_teacher_only_where_they_moved_the_trunk():
    moved = refreshed(two_classes([0.1, 0.9]), two_classes([0.1, 0.3]), two_classes([0.95, 0.3]))
    assert moved[0, 1] > 0.9
    np.testing.assert_allclose(moved[1], [0.1, 0.9], atol=0.01)


def test_the_class_prior_moves_as_far_as_labels_vouch_for_it():
    prior, predicted = np.array([0.9, 0.1]), np.ones(100_000, int)
    after = [updated_prior(prior, np.ones(labels, int), predicted, 2)[1] for labels in (0, 50, 5000)]
    np.testing.assert_allclose(after, [0.1, 0.55, 1])


def test_a_teacher_counts_for_less_where_it_often_errs_or_knows_few_clean_samples():
    many, few = np.arange(4000) % 2, np.arange(200) % 2
    assert [reliability(0.02, many, 0), reliability(0.4, many, 0), reliability(0.02, many, None)] == [1, 0, 1]
    assert reliability(0.02, few, 0) == 0.1
    assert reliability(0.02, np.repeat([0, 1], [20, 2000]), None) < 0.01
