"""Several multilayer perceptrons of one shape, held and run as one batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import elu, pad, relu

from driftgate.learning.network.batches import Batch, Inputs
from driftgate.recipe import Recipe
from driftgate.records import Integers, Matrix

ROWS_AT_ONCE = 2048
UNSEEN_CLASS_HANDICAP = 2.0
QUANTISED_FROM = 25_000
LEVELS = 63


@dataclass(frozen=True)
class Network:
    weights: tuple[Tensor, ...]
    """For each layer, [members, in, out]"""
    biases: tuple[Tensor, ...]
    """For each layer, [members, 1, out]"""
    activation: str

    @classmethod
    def fresh(
        cls, recipe: Recipe, width: int, classes: int, rng: np.random.Generator, device: torch.device
    ) -> Self:
        def uniform(inner: int, *shape: int) -> Tensor:
            drawn = rng.uniform(-1, 1, (recipe.members, *shape)) / np.sqrt(inner)
            return torch.as_tensor(drawn, dtype=torch.float32, device=device)

        layers = list(pairwise((width, *recipe.hidden, classes)))
        weights = tuple(uniform(inner, inner, out) for inner, out in layers)
        return cls(weights, tuple(uniform(inner, 1, out) for inner, out in layers), recipe.activation)

    @property
    def members(self) -> int:
        return len(self.weights[0])

    @property
    def parameters(self) -> list[Tensor]:
        return [*self.weights, *self.biases]

    def copy(self) -> Self:
        weights = tuple(weight.detach().clone() for weight in self.weights)
        return replace(self, weights=weights, biases=tuple(bias.detach().clone() for bias in self.biases))

    def grown(self, width: int, classes: int) -> Self:
        """With room for appended features and classes, which change no verdict until they are trained."""
        weights, biases = list(self.weights), list(self.biases)
        more = classes - weights[-1].shape[2]
        weights[0] = pad(weights[0], (0, 0, 0, width - weights[0].shape[1]))
        # A new class starts a little below the average one: it never wins, yet a few steps can lift it.
        for layers, handicap in ((weights, 0), (biases, UNSEEN_CLASS_HANDICAP)):
            average = layers[-1].mean(dim=2, keepdim=True) - handicap
            layers[-1] = torch.cat([layers[-1], average.expand(-1, -1, more)], dim=2)
        return replace(self, weights=tuple(weights), biases=tuple(biases))

    def quantised(self) -> Self:
        """With a wide first layer rounded to 7 bits, which makes an update a third of the size."""
        if self.weights[0][0].numel() < QUANTISED_FROM:
            return self
        levels, steps = self.first_layer_in_bytes()
        return replace(self, weights=(levels * steps, *self.weights[1:]))

    def first_layer_in_bytes(self) -> tuple[Tensor, Tensor]:
        """-> levels, [members, in, out], and each input's step between two of them, [members, in, 1]"""
        steps = self.weights[0].abs().amax(dim=2, keepdim=True).clamp(min=1e-12) / LEVELS
        return (self.weights[0] / steps).round().to(torch.int8), steps

    def first_layer(self, batch: Batch) -> Tensor:
        """-> [members, rows, first width], before the activation"""
        return batch.linear(self.weights[0], self.biases[0])

    def later_layers(
        self, hidden: Tensor, dropout: Callable[[Tensor], Tensor] = lambda units: units
    ) -> Tensor:
        """[members, rows, first width] -> logits [members, rows, classes]"""
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            active = relu(hidden) if self.activation == "relu" else elu(hidden)
            hidden = torch.baddbmm(bias, dropout(active), weight)
        return hidden

    def logits(self, batch: Batch) -> Tensor:
        """Without dropout. -> [members, rows, classes]"""
        return self.later_layers(self.first_layer(batch))

    @torch.no_grad()
    def probabilities(self, inputs: Inputs, rows: "Integers | None" = None) -> Matrix:
        """rows: [rows] or [members, rows], by default all -> [members, rows, classes]"""
        rows = np.arange(inputs.rows) if rows is None else rows
        rows = np.broadcast_to(rows, (self.members, rows.shape[-1]))
        if not rows.size:
            return np.zeros((self.members, 0, self.weights[-1].shape[2]), np.float32)
        parts = np.split(rows, range(ROWS_AT_ONCE, rows.shape[1], ROWS_AT_ONCE), axis=1)
        scores = [self.logits(inputs.take(part.copy())).softmax(dim=2) for part in parts]
        return torch.cat(scores, dim=1).cpu().numpy()
