"""Converters that let skl2onnx itself write lineside's fast kernel machines.

Importing this registers `SVDD`. skl2onnx has its own converter for `SVC`, so the faster one is asked for by name:

    convert_sklearn(pipeline, initial_types=..., custom_conversion_functions=FAST_SVC, options={"zipmap": False})
"""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType
from sklearn.svm import SVC

from lineside_training.estimators.svdd import SVDD
from lineside_training.export import kernels
from lineside_training.export.graph import FEATURES, Graph, renamed


def _svdd_outputs(scope: Any, model: SVDD, inputs: Any, custom_parsers: Any = None) -> Any:
    """Declare an SVDD's outputs to skl2onnx."""
    operator = scope.declare_local_operator("LinesideSVDD", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", Int64TensorType()))
    operator.outputs.append(scope.declare_local_variable("scores", FloatTensorType()))
    return operator.outputs


def _svdd_shapes(operator: Any) -> None:
    for output in operator.outputs:
        output.type.shape = [operator.inputs[0].get_first_dimension(), 1]


def _convert_svdd(scope: Any, operator: Any, container: Any) -> None:
    """Write `predict` and `decision_function`, as skl2onnx gives them for OneClassSVM."""
    graph = Graph(operator.raw_operator.n_features_in_)
    scores = kernels.svdd(graph, operator.raw_operator)
    sides = (graph.constant(side, np.int64) for side in (1, -1))
    graph.output("label", graph.op("Where", graph.op("GreaterOrEqual", scores, 0.0), *sides), np.int64)
    graph.output("scores", scores)
    _emit(graph, scope, operator, container)


def _convert_svc(scope: Any, operator: Any, container: Any) -> None:
    """Write `predict`, and in place of probabilities each class's votes. Labels must be whole numbers."""
    svc = operator.raw_operator
    if svc.classes_.dtype.kind not in "iu":
        raise ValueError(f"the classes must be whole numbers, not {svc.classes_.dtype}")
    graph = Graph(svc.n_features_in_)
    votes = kernels.votes(graph, kernels.svm(graph, svc), len(svc.classes_))
    winner = graph.op("ArgMax", votes, axis=1, keepdims=0)
    graph.output("label", graph.op("Gather", graph.constant(svc.classes_, np.int64), winner), np.int64)
    graph.output("votes", votes)
    _emit(graph, scope, operator, container)


def _emit(graph: Graph, scope: Any, operator: Any, container: Any) -> None:
    """Copy the graph into skl2onnx's, with its input and outputs."""
    if container.target_opset < 18:
        raise ValueError("lineside's converters need opset 18 or later")
    made, prefix = graph.proto(), scope.get_unique_variable_name("kernel") + "_"
    nodes, constants = renamed(made.node, made.initializer, lambda name: prefix + name)
    theirs = {prefix + ours.name: output.full_name for ours, output in zip(made.output, operator.outputs, strict=True)}
    theirs[FEATURES] = operator.inputs[0].full_name
    for constant in constants:
        container.add_initializer(
            constant.name, constant.data_type, list(constant.dims), numpy_helper.to_array(constant).ravel()
        )
    for node in nodes:
        container.add_node(
            node.op_type,
            [theirs.get(name, name) for name in node.input],
            [theirs.get(name, name) for name in node.output],
            op_version=container.target_opset,
            name=scope.get_unique_operator_name(node.op_type),
            **{attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute},
        )


update_registered_converter(SVDD, "LinesideSVDD", _svdd_shapes, _convert_svdd, parser=_svdd_outputs)
FAST_SVC = {SVC: _convert_svc}
