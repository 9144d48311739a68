"""All that is carried from cycle to cycle, learned from labels alone, and its safetensors form."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch
from scipy import sparse

from driftgate.learning.network.batches import Inputs
from driftgate.learning.network.mlp import Network
from driftgate.learning.scaling import Scaler
from driftgate.learning.trees.ensemble import Trees
from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Matrix

UNFAMILIAR_SHARE = 0.004
LEAST_VARIANCE = 0.01
UNFAMILIAR_BLANKS = 0.25
ROWS_FOR_BLANKS = 2000


@dataclass(frozen=True)
class Familiarity:
    """Unfamiliarity is the sum of weights * (scaled row - mean)². Both are [width]."""

    mean: Matrix
    weights: Matrix

    @classmethod
    def fit(cls, scaled: "Matrix | sparse.csr_array") -> Self:
        """scaled: [rows, width]. Half of the rows give the moments; the other half say how far is usual."""
        known, fresh = scaled[::2], scaled[1::2]
        mean = known.mean(axis=0, dtype=np.float64)
        weights = 1 / ((known * known).mean(axis=0, dtype=np.float64) - mean**2 + LEAST_VARIANCE)
        distances = (fresh * fresh) @ weights - 2 * (fresh @ (weights * mean)) + weights @ mean**2
        # A few rows do not reach into the tail, so the limit is widened for them.
        limit = np.quantile(np.append(distances, len(mean) * LEAST_VARIANCE), 1 - UNFAMILIAR_SHARE)
        limit *= 1 + 40 / (len(distances) + 1)
        return cls(mean.astype(np.float32), (weights / limit).astype(np.float32))

    def grown(self, width: int) -> Self:
        more = (0, width - len(self.mean))
        return replace(self, mean=np.pad(self.mean, more), weights=np.pad(self.weights, more))


def blank_weights(raw: Matrix) -> Matrix:
    """What a blank in each feature adds to a row's unfamiliarity: [rows, features] -> [features].

    A blank is scaled to the centre, where it would look as familiar as can be.
    """
    is_always_filled = np.isnan(raw[:: max(1, len(raw) // ROWS_FOR_BLANKS)]).mean(axis=0) <= UNFAMILIAR_SHARE
    return np.asarray(is_always_filled / (UNFAMILIAR_BLANKS * is_always_filled.sum() + 0.5), np.float32)


@dataclass(frozen=True)
class Trunk:
    scaler: Scaler
    network: Network
    trees: Trees | None
    familiarity: Familiarity
    blend_losses: Floats
    """How each candidate blend has fared; see blend.py"""
    class_prior: Floats
    """[classes], the share of rows that each is expected to have; see teacher.py"""

    def probabilities(self, raw: Matrix) -> "tuple[Floats, Floats | None]":
        """Those of the networks and those of the trees: [rows, features] -> two of [rows, classes]"""
        inputs = Inputs(self.scaler.transform(raw), self.network.weights[0].device)
        networks = self.network.probabilities(inputs).mean(axis=0)
        return networks, self.trees.probabilities(raw) if self.trees else None

    def grown(self, features: int, classes: int) -> Self:
        scaler = self.scaler.padded(features)
        return replace(
            self,
            scaler=scaler,
            network=self.network.grown(scaler.width, classes),
            trees=self.trees and self.trees.grown(classes),
            familiarity=self.familiarity.grown(scaler.width),
            class_prior=np.pad(self.class_prior, (0, classes - len(self.class_prior))),
        )

    def rearranged(self, sources: Integers) -> Self:
        """sources: [features], the present column of each. What was learned of the others is let go."""
        scaler, network, familiarity = self.scaler, self.network, self.familiarity
        scaler = replace(scaler, centre=scaler.centre[sources], gain=scaler.gain[sources])
        if scaler.projection is not None:
            scaler = replace(scaler, projection=scaler.projection[sources])
        else:
            first, *later = network.weights
            network = replace(network, weights=(first[:, sources.tolist()], *later))
            familiarity = Familiarity(familiarity.mean[sources], familiarity.weights[sources])
        trees = self.trees and self.trees.rearranged(sources, len(self.scaler.gain))
        return replace(self, scaler=scaler, network=network, trees=trees, familiarity=familiarity)

    def pack(self) -> bytes:
        groups: dict[str, dict[str, Any]] = {
            "trunk": {"record": self.blend_losses, "mix": self.class_prior},
            "scaler": vars(self.scaler),
            "trees": vars(self.trees) if self.trees else {},
            "familiarity": vars(self.familiarity),
            "weights": {str(layer): w.cpu().numpy() for layer, w in enumerate(self.network.weights)},
            "biases": {str(layer): b.cpu().numpy() for layer, b in enumerate(self.network.biases)},
        }
        return safetensors.numpy.save(
            {
                f"{group}.{name}": np.array(array, order="C")
                for group, arrays in groups.items()
                for name, array in arrays.items()
                if array is not None
            }
        )

    @classmethod
    def unpack(cls, packed: bytes, recipe: Recipe, device: torch.device) -> Self:
        groups: dict[str, dict[str, Any]] = {}
        for key, array in safetensors.numpy.load(packed).items():
            group, name = key.split(".")
            groups.setdefault(group, {})[name] = array
        members = np.arange(recipe.members) % len(groups["weights"]["0"])  # A release may change the default.
        weights, biases = (
            tuple(torch.tensor(layers[str(layer)][members], device=device) for layer in range(len(layers)))
            for layers in (groups["weights"], groups["biases"])
        )
        return cls(
            Scaler(**groups["scaler"]),
            Network(weights, biases, recipe.activation),
            Trees(**groups["trees"]) if "trees" in groups else None,
            Familiarity(**groups["familiarity"]),
            groups["trunk"]["record"],
            groups["trunk"]["mix"],
        )
