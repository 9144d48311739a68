"""One arm's finished model."""

from dataclasses import dataclass

from onnx import NodeProto

from driftgate.learning.blend import Blend
from driftgate.learning.export import export
from driftgate.learning.network.batches import Inputs
from driftgate.learning.trunk import Trunk
from driftgate.records import Classes, Floats, Matrix


@dataclass(frozen=True)
class Model:
    trunk: Trunk
    """With the arm's own networks and trees"""
    blend: Blend
    classes: Classes
    tree_node: NodeProto | None
    blank_weights: Matrix

    def probabilities(self, raw: Matrix) -> Floats:
        """[rows, features] -> [rows, classes]"""
        return self.blend.apply(*opinions(self.trunk, raw))

    def export(self, threshold: float) -> bytes:
        trunk = self.trunk
        trees = (trunk.trees, self.tree_node) if trunk.trees and self.tree_node else None
        return export(
            trunk.scaler,
            trunk.network,
            trees,
            trunk.familiarity,
            self.blank_weights,
            self.blend,
            self.classes,
            threshold,
        )


def opinions(trunk: Trunk, raw: Matrix) -> "tuple[Floats, Floats | None]":
    """The probabilities of the networks and of the trees: [rows, features] -> two of [rows, classes]"""
    network = trunk.network
    inputs = Inputs(trunk.scaler.transform(raw), network.weights[0].device)
    return network.probabilities(inputs).mean(axis=0), trunk.trees.probabilities(raw) if trunk.trees else None
