"""The three methods that the paper only describes, against their formulas."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from driftgate.learning.methods.mean_teacher import MeanTeacher
from driftgate.learning.methods.temporal_ensembling import TemporalEnsembling
from driftgate.learning.methods.virtual_adversarial import VirtualAdversarial
from driftgate.learning.network.batches import DenseBatch, Inputs, Noise
from driftgate.learning.network.loop import ForwardPass, TrainingRows
from driftgate.learning.network.mlp import Network
from driftgate.learning.network.steps import TrainingStep
from driftgate.recipe import PRESETS

CPU = torch.device("cpu")
RECIPE = PRESETS["paper"].model_copy(
    update={
        "members": 2,
        "hidden": (8,),
        "activation": "elu",
        "dropout": 0,
        "noise": 0,
        "adversarial_radius": 0.1,
    }
)
ROWS = np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32)
DATA = TrainingRows(Inputs(ROWS, CPU), np.zeros((6, 2), np.float32))
STEP = TrainingStep(
    np.array([[0, 1, 2], [5, 1, 0]]), np.zeros((2, 3), np.float32), np.ones((2, 3), np.float32), 0, 0
)


def network(seed):
    return Network.fresh(RECIPE, 5, 2, np.random.default_rng(seed), CPU)


def forward(by, step=STEP):
    return ForwardPass(by, DATA, step, RECIPE, Noise(np.random.default_rng(0), CPU))


def predicted(by):
    return by.probabilities(DATA.inputs, STEP.rows)


def test_temporal_ensembling_aims_at_the_running_mean_of_earlier_predictions():
    method, networks = TemporalEnsembling(DATA, RECIPE), [network(seed) for seed in range(3)]
    losses = [method.loss(forward(each)).numpy() for each in networks]
    first, second, third = map(predicted, networks)
    assert losses[2] == pytest.approx(
        20 * np.square(third - 0.6 * first - 0.4 * second).sum((1, 2)), rel=1e-4
    )


def test_the_mean_teacher_is_the_running_mean_of_the_weights():
    method, first, second, mean = MeanTeacher(DATA, RECIPE), network(0), network(1), network(0)
    method.loss(forward(first))
    method.after_step(second)
    for kept, new in zip(mean.parameters, second.parameters, strict=True):
        kept.copy_(0.99 * kept + 0.01 * new)
    expected = 20 * np.square(predicted(second) - predicted(mean)).sum((1, 2))
    assert method.loss(forward(second)).numpy() == pytest.approx(expected, rel=1e-4)


def test_virtual_adversarial_training_equals_a_push_of_the_inputs_along_the_steepest_direction():
    student, inputs = network(0), torch.tensor(ROWS[STEP.rows], requires_grad=True)
    weight = student.weights[0].requires_grad_()
    logits = student.logits(DenseBatch(inputs))
    (slope,) = torch.autograd.grad((logits[..., 1] - logits[..., 0]).sum(), inputs)
    push, target = 0.1 * slope / slope.norm(dim=2, keepdim=True), logits.detach().log_softmax(2)
    # With two classes the worst direction is the slope's, but for its sign, which the random probe decides.
    moved = torch.stack([student.logits(DenseBatch(inputs + sign * push)) for sign in (1, -1)])
    either = 20 * (target.exp() * (target - moved.log_softmax(3))).sum(3)[:, 0, 0]
    first_row = replace(STEP, unlabeled=np.float32([[1, 0, 0], [0, 0, 0]]))
    loss = VirtualAdversarial(DATA, RECIPE).loss(forward(student, first_row))[0]
    ours, *direct = (torch.autograd.grad(each, weight, retain_graph=True)[0] for each in (loss, *either))
    errors = torch.stack([(ours - each).norm() / each.norm() for each in direct])
    assert errors.min() < 0.02
    assert loss.item() == pytest.approx(either[errors.argmin()].item(), rel=0.02)
