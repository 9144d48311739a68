"""Autoencoders, trained by the one loop: their whole loss is the unsupervised one."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import elu

from driftgate.learning.inputs import Inputs, training_device
from driftgate.learning.loop import Course, Method, Pass, fit
from driftgate.learning.network import Network
from driftgate.learning.plans import by_epoch
from driftgate.recipe import Recipe
from driftgate.records import Matrix


class Reconstruction(Method):
    def loss(self, seen: Pass) -> Tensor:
        return ((seen.logits - seen.batch.dense()).square() * seen.unlabeled).sum(dim=(1, 2))


def encode(scaled: Matrix, training_rows: int, widths: tuple[int, ...], recipe: Recipe, seed: int) -> Matrix:
    """Learns from the first `training_rows` rows. scaled: [rows, width] -> [rows, the last of widths]"""
    recipe = recipe.model_copy(update={"hidden": (*widths, *widths[-2::-1]), "dropout": 0})
    rng, inputs = np.random.default_rng(seed), Inputs(scaled, training_device())
    course = Course(inputs, np.zeros((len(scaled), 1), np.float32))
    start = Network.fresh(recipe, scaled.shape[1], scaled.shape[1], rng, inputs.device)
    rows = np.arange(training_rows)[None]
    assert recipe.epochs
    plan = (replace(step, ramp=1) for step in by_epoch(recipe.epochs, rows, np.ones(rows.shape), recipe, rng))
    whole = fit(start, course, plan, Reconstruction(course, recipe), recipe, rng)
    encoder = replace(whole, weights=whole.weights[: len(widths)], biases=whole.biases[: len(widths)])
    with torch.no_grad():
        return elu(encoder.logits(inputs.take(np.arange(len(scaled))[None])))[0].cpu().numpy()
