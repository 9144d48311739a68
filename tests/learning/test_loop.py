import numpy as np
import pytest
import torch
from scipy import sparse

from driftgate.learning.network.batches import Inputs
from driftgate.learning.network.loop import BestEpoch, TrainingRows, fit_from_scratch
from driftgate.learning.network.mlp import Network
from driftgate.learning.network.steps import by_epoch, sampled
from driftgate.recipe import PRESETS

CPU = torch.device("cpu")


def test_the_papers_schedule():
    trust = (np.arange(200) < 10)[None].astype(float)
    steps = list(by_epoch(np.arange(200)[None], trust, PRESETS["paper"], np.random.default_rng(0)))
    assert [step.ends_epoch for step in steps] == [False, True] * 100
    assert sorted(np.concatenate([steps[0].rows[0], steps[1].rows[0]])) == list(range(200))
    # exp(-5), exp(-1.25); exp(-3.125), exp(-11.28125)
    expected = {
        0: (0.0067379, 0.001, 0.99),
        35: (0.2865048, 0.001, 0.99),
        70: (1, 0.001, 0.99),
        80: (1, 0.001, 0.9),
        90: (1, 0.001 * 0.0439369, 0.5175748),
        99: (1, 0.001 * 1.26071e-5, 0.500005),
    }
    for epoch, values in expected.items():
        step = steps[2 * epoch]
        assert (step.ramp, step.rate, step.beta1) == pytest.approx(values, rel=1e-4)
        np.testing.assert_allclose(step.unlabeled, 10 / 200 / 100)
        np.testing.assert_array_equal(step.labeled > 0, step.rows < 10)


def test_elitism_keeps_each_members_best_epoch():
    def network(value):
        return Network((torch.full((2, 1, 1), value),), (torch.full((2, 1, 1), value),), "relu")

    best = BestEpoch(network(0.0))
    for epoch, steps in enumerate([[(3, 3), (3, 3)], [(1, 5), (1, 0)], [(4, 2), (0, 2)]], 1):
        for step, loss in enumerate(steps):
            best.add_step(torch.tensor(loss), network(float(epoch)), ends_epoch=step == 1)
    assert best.network.weights[0].flatten().tolist() == [2, 3]


def test_sampling_follows_the_chances_and_gives_every_arm_the_same_labels(quick):
    chances = np.array([0.5, 0, 0.25, 0.25, 0])
    alone, with_unlabeled = (
        np.array([step.rows for step in sampled(10, chances, others, quick(), np.random.default_rng(0))])
        for others in (0, 9)
    )
    np.testing.assert_array_equal(alone, with_unlabeled[:, :, :32])
    assert np.bincount(alone.ravel(), minlength=5).tolist() == [320, 0, 160, 160, 0]
    assert set(with_unlabeled[:, :, 32:].ravel()) == set(range(5, 14))


def test_the_sparse_layer_has_the_dense_ones_values_and_gradients():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(20, 9)) * (rng.random((20, 9)) < 0.15)).astype(np.float32)
    rows, bias = rng.integers(20, size=(3, 11)), torch.ones(3, 1, 4)
    weight = torch.tensor(rng.normal(size=(3, 9, 4)), dtype=torch.float32, requires_grad=True)
    found = []
    for stored in (values, sparse.csr_array(values)):
        batch = Inputs(stored, CPU).take(rows)
        result = batch.linear(weight, bias)
        found.append((batch.dense(), result, *torch.autograd.grad(result.square().sum(), weight)))
    torch.testing.assert_close(*found)


def test_members_learn_nothing_from_each_other(dense, quick):
    (rows, truth), recipe = dense.rows(80), quick("paper", epochs=3)
    own_rows = np.arange(80).reshape(2, 40)

    def trained(labels):
        rng = np.random.default_rng(0)
        data = TrainingRows(Inputs(rows, CPU), np.eye(2, dtype=np.float32)[labels])
        return fit_from_scratch(data, own_rows, np.ones((2, 40)), None, recipe, rng, rng).weights[0]

    one, other = trained(truth), trained(np.concatenate([truth[:40], 1 - truth[40:]]))
    assert torch.equal(one[0], other[0]) and not torch.equal(one[1], other[1])
