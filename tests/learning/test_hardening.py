import numpy as np

from driftgate.grafts import additive_features, grafted
from driftgate.learning.train import train


def apps(rng, count):
    """Synthetic flags. Malware has a few of its own, but clean apps are easier told by theirs."""
    truth, columns = (rng.random(count) < 0.3).astype(np.int64), np.arange(200)
    chances = np.where(
        truth[:, None] == 1, np.where(columns < 8, 0.6, 0.01), np.where(columns >= 160, 0.4, 0.01)
    )
    return (rng.random(chances.shape) < chances).astype(np.float32), truth


def test_padding_with_clean_features_no_longer_evades(dense, quick, exported):
    rng = np.random.default_rng(0)
    training_set, (rows, truth) = dense.training_set(*apps(rng, 2000)), apps(rng, 1000)
    padded = np.fmax(rows[truth == 1][:200], rows[truth == 0][:200])

    def figures(hardening):
        recipe = quick(hardening=hardening, members=1, hidden=(128, 8), first_steps=400, tree_rounds=30)
        model = train(training_set, None, recipe, ["supervised"], 0).arms["supervised"]
        assert np.abs(exported(model, rows).probabilities - model.probabilities(rows)).max() < 1e-4
        return (exported(model, rows).predictions == truth).mean(), (
            exported(model, padded).predictions == 0
        ).mean()

    (_, plain_escapes), (accuracy, escapes) = figures(0), figures(0.1)
    assert (accuracy > 0.98, plain_escapes > 0.5, escapes < 0.15) == (True, True, True), (
        accuracy,
        plain_escapes,
        escapes,
    )


def test_only_flags_and_sparse_counts_are_grafted():
    rng = np.random.default_rng(0)
    flags, counts = rng.random((300, 5)) < 0.7, rng.poisson(0.3, (300, 3))
    sizes, signed = rng.integers(1, 9999, (300, 2)), rng.normal(size=(300, 2))
    rows = np.hstack([flags, counts, sizes, signed]).astype(np.float32)
    is_additive = additive_features(rows)
    assert is_additive.tolist() == [True] * 8 + [False] * 4
    assert (grafted(rows[:9], rows[9:18], is_additive)[:, 8:] == rows[:9, 8:]).all()
    assert not additive_features(rows[:, 5:]).any()
