import numpy as np

from driftgate.learning.teacher import guesses, refreshed, updated_mix
from driftgate.recipe import Recipe


def two_classes(second):
    return np.column_stack([1 - np.array(second), second])


def test_a_flood_of_one_class_is_cut_to_its_quota():
    teacher = two_classes([0.05] * 10 + [0.45] * 10 + list(np.linspace(0.7, 0.99, 80)))
    taken = guesses(teacher, np.array([0.9, 0.1]), Recipe(quota=1, confidence=0.6))
    assert np.flatnonzero(taken[:, 0]).tolist() == list(range(10))
    assert np.flatnonzero(taken[:, 1]).tolist() == list(range(90, 100))


def test_new_labels_overrule_the_teacher_only_where_they_moved_the_trunk():
    moved = refreshed(two_classes([0.1, 0.9]), two_classes([0.1, 0.3]), two_classes([0.95, 0.3]))
    assert moved[0, 1] > 0.9
    np.testing.assert_allclose(moved[1], [0.1, 0.9], atol=0.01)


def test_the_expected_mix_moves_as_far_as_labels_vouch_for_it():
    mix, guessed = np.array([0.9, 0.1]), np.ones(100_000, int)
    after = [updated_mix(mix, np.ones(labels, int), guessed, 2)[1] for labels in (0, 50, 5000)]
    np.testing.assert_allclose(after, [0.1, 0.55, 1])
