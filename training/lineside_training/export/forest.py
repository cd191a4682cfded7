"""Writes the weighted forest as one tree-ensemble node. Importing this registers it with skl2onnx."""

from collections import defaultdict
from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType

from lineside_training.estimators.weighted_forest import WeightedForest, node_votes
from lineside_training.export.graph import FEATURES, Graph


def shares(graph: Graph, forest: WeightedForest, tensor: str = FEATURES) -> str:
    """Add the forest's `predict_proba` to the graph, and return its name."""
    return graph.convert(forest, tensor)[1]


def _parse(scope: Any, model: WeightedForest, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """Declare the outputs to skl2onnx. The label is the place in `classes_`."""
    operator = scope.declare_local_operator("LinesideWeightedForest", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", Int64TensorType()))
    operator.outputs.append(scope.declare_local_variable("probabilities", FloatTensorType()))
    return list(operator.outputs)


def _shape(operator: Any) -> None:
    rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].type.shape = [rows]
    operator.outputs[1].type.shape = [rows, len(operator.raw_operator.classes_)]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """Write all the trees as one node, in which each leaf adds its tree's weight to the class that it votes for."""
    forest = operator.raw_operator
    lists: dict[str, list[Any]] = defaultdict(list)
    for number, (estimator, weight) in enumerate(zip(forest.estimators_, forest.weights_, strict=True)):
        tree = estimator.tree_
        leaf = tree.children_left < 0
        leaves = np.flatnonzero(leaf)
        # Rounded down, a float32 feature falls on the same side as it does of the tree's float64 threshold.
        split = tree.threshold.astype(np.float32)
        split = np.where(split > tree.threshold, np.nextafter(split, np.float32(-np.inf)), split)
        for name, values in {
            "nodes_treeids": np.full(len(leaf), number),
            "nodes_nodeids": np.arange(len(leaf)),
            "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": np.maximum(tree.feature, 0),
            "nodes_values": split,
            "nodes_truenodeids": np.maximum(tree.children_left, 0),
            "nodes_falsenodeids": np.maximum(tree.children_right, 0),
            "target_treeids": np.full(len(leaves), number),
            "target_nodeids": leaves,
            "target_ids": node_votes(estimator)[leaves],
            "target_weights": np.full(len(leaves), weight),
        }.items():
            lists[name] += values.tolist()
    label, probabilities = (output.full_name for output in operator.outputs)
    # The regressor's plain sums avoid the classifier's special handling of two classes.
    container.add_node(
        "TreeEnsembleRegressor",
        operator.inputs[0].full_name,
        probabilities,
        op_domain="ai.onnx.ml",
        op_version=3,
        name=scope.get_unique_operator_name("forest"),
        n_targets=len(forest.classes_),
        **lists,
    )
    name = scope.get_unique_operator_name("winner")
    container.add_node("ArgMax", probabilities, label, op_version=13, name=name, axis=1, keepdims=0)


update_registered_converter(WeightedForest, "LinesideWeightedForest", _shape, _convert, parser=_parse)
