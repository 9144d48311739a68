"""An arm's finished model, and its ONNX graph: raw features in; probabilities, prediction and unfamiliarity out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from driftgate.bundle import INPUT, OUTPUTS
from driftgate.learning.blend import FLOOR, Blend
from driftgate.learning.network.mlp import QUANTISED_FROM, Network
from driftgate.learning.scaling import Scaler
from driftgate.learning.trees.ensemble import Trees
from driftgate.learning.trunk import Trunk
from driftgate.records import Classes, Floats, Matrix

OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
TREE_SCORES = "tree_scores"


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
        graph, trunk, blend = _Graph(), self.trunk, self.blend
        scaled = _scaled(graph, trunk.scaler)
        mixed = _networks(graph, scaled, trunk.network)
        if trunk.trees and self.tree_node:
            graph.nodes.append(self.tree_node)
            # Not the node's own base_values: onnxruntime drops those of a class that gets no vote.
            scores = graph.add("Add", TREE_SCORES, trunk.trees.base)
            voted = graph.add("Softmax", scores) if trunk.trees.are_logits else scores
            parts = graph.add("Mul", mixed, 1 - blend.tree_weight), graph.add("Mul", voted, blend.tree_weight)
            mixed = graph.add("Add", *parts)
        logits = graph.add("Mul", graph.add("Log", graph.add("Add", mixed, FLOOR)), blend.inverse_temperature)
        probabilities = graph.add("Softmax", graph.add("Add", logits, blend.offsets), output=OUTPUTS[0])
        eligible = _eligible(graph, probabilities, self.classes, threshold)
        graph.add("ArgMax", eligible, output=OUTPUTS[1], axis=1, keepdims=0)
        offsets = graph.add("Sub", scaled, trunk.familiarity.mean)
        distances = graph.add(
            "MatMul", graph.add("Mul", offsets, offsets), trunk.familiarity.weights[:, None]
        )
        is_blank = graph.add("Cast", graph.add("IsNaN", INPUT), to=TensorProto.FLOAT)
        blanks = graph.add("MatMul", is_blank, self.blank_weights[:, None])
        graph.add("Squeeze", graph.add("Add", distances, blanks), [1], output=OUTPUTS[2])
        return _serialised(graph, len(trunk.scaler.gain), len(self.classes.names))


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Each input is an earlier output's name or a constant. Returns the name of the node's output."""
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def tree_node(trees: Trees) -> NodeProto:
    """The slow part of an export, which arms with the same trees share."""
    nodes = np.arange(len(trees.features))
    tree = np.searchsorted(trees.roots, nodes, side="right") - 1
    root, is_leaf = trees.roots[tree], trees.features < 0
    children = np.where(is_leaf[:, None], 0, trees.children - root[:, None])
    arrays = {
        "nodes_treeids": tree,
        "nodes_nodeids": nodes - root,
        "nodes_featureids": np.maximum(trees.features, 0),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_values": trees.thresholds,
        "nodes_truenodeids": children[:, 0],
        "nodes_falsenodeids": children[:, 1],
        "nodes_missing_value_tracks_true": trees.missing_goes_left.astype(np.int64),
        "target_treeids": tree[trees.vote_nodes],
        "target_nodeids": (nodes - root)[trees.vote_nodes],
        "target_ids": trees.vote_classes,
        "target_weights": trees.vote_values,
    }
    attributes: dict[str, Any] = {name: array.tolist() for name, array in arrays.items()}
    return helper.make_node(
        "TreeEnsembleRegressor",
        [INPUT],
        [TREE_SCORES],
        domain="ai.onnx.ml",
        n_targets=len(trees.base),
        **attributes,
    )


def _scaled(graph: _Graph, scaler: Scaler) -> str:
    scaled = graph.add("Mul", graph.add("Sub", INPUT, scaler.centre), scaler.gain)
    scaled = graph.add("Where", graph.add("IsNaN", scaled), 0.0, scaled)
    scaled = graph.add("Clip", scaled, -scaler.limit, scaler.limit)
    if scaler.robust:
        # asinh, spelled out: onnxruntime's own is not vectorised, and takes many times as long.
        root = graph.add("Sqrt", graph.add("Add", graph.add("Mul", scaled, scaled), 1.0))
        size = graph.add("Log", graph.add("Add", graph.add("Abs", scaled), root))
        scaled = graph.add("Mul", graph.add("Sign", scaled), size)
    return (
        scaled if scaler.projection is None else graph.add("Gemm", scaled, scaler.projection, scaler.offset)
    )


def _networks(graph: _Graph, scaled: str, network: Network) -> str:
    members = []
    for member in range(network.members):
        units = scaled
        for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            units = graph.add(network.activation.capitalize(), units) if layer else units
            matrix: Any = weight[member].cpu().numpy()
            if not layer and matrix.size >= QUANTISED_FROM:  # onnxruntime folds this when it loads the model
                levels, steps = (each[member].cpu().numpy() for each in network.first_layer_in_bytes())
                matrix = graph.add("Mul", graph.add("Cast", levels, to=TensorProto.FLOAT), steps)
            units = graph.add("Gemm", units, matrix, bias[member, 0].cpu().numpy())
        members.append(graph.add("Softmax", units))
    return graph.add("Mean", *members)


def _eligible(graph: _Graph, probabilities: str, classes: Classes, threshold: float) -> str:
    """The rule of `bundle.decide`: only a malicious class can win above the threshold, and none below it."""
    if not classes.malicious:
        return probabilities
    malicious = np.isin(np.arange(len(classes.names)), classes.malicious_indices)
    total = graph.add("MatMul", probabilities, malicious[:, None].astype(np.float32))
    barred = graph.add("Xor", graph.add("Greater", total, float(threshold)), malicious)
    return graph.add("Where", barred, -1.0, probabilities)


def _serialised(graph: _Graph, features: int, classes: int) -> bytes:
    declare = helper.make_tensor_value_info
    outputs = [
        declare(OUTPUTS[0], TensorProto.FLOAT, ["rows", classes]),
        declare(OUTPUTS[1], TensorProto.INT64, ["rows"]),
        declare(OUTPUTS[2], TensorProto.FLOAT, ["rows"]),
    ]
    inputs = [declare(INPUT, TensorProto.FLOAT, ["rows", features])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "driftgate", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="driftgate",
    )
    return bytes(model.SerializeToString())
