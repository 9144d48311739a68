"""One arm's finished model."""

from dataclasses import dataclass

from onnx import NodeProto

from driftgate.learning.blend import Blend
from driftgate.learning.export import export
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
        return self.blend.apply(*self.trunk.probabilities(raw))

    def export(self, threshold: float) -> bytes:
        return export(self.trunk, self.tree_node, self.blank_weights, self.blend, self.classes, threshold)
