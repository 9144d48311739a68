"""All that is carried from cycle to cycle, learned from labels alone, and its safetensors form."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch

from driftgate.learning.familiarity import Familiarity
from driftgate.learning.network import Network
from driftgate.learning.scaling import Scaler
from driftgate.learning.trees import Trees
from driftgate.recipe import Recipe
from driftgate.records import Floats


@dataclass(frozen=True)
class Trunk:
    scaler: Scaler
    network: Network
    trees: Trees | None
    familiarity: Familiarity
    record: Floats
    """How each candidate blend has fared; see blend.py"""
    mix: Floats
    """[classes], the share of rows that each is expected to have; see teacher.py"""

    def grown(self, features: int, classes: int) -> Self:
        scaler = self.scaler.padded(features)
        return replace(
            self,
            scaler=scaler,
            network=self.network.grown(scaler.width, classes),
            trees=self.trees and self.trees.grown(classes),
            familiarity=self.familiarity.grown(scaler.width),
            mix=np.pad(self.mix, (0, classes - len(self.mix))),
        )

    def pack(self) -> bytes:
        groups: dict[str, dict[str, Any]] = {
            "trunk": {"record": self.record, "mix": self.mix},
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
        weights, biases = (
            tuple(torch.tensor(layers[str(layer)], device=device) for layer in range(len(layers)))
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
