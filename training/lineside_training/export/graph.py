"""One program's ONNX graph, built node by node or from estimators.

graph = Graph(width=rows.shape[1])
graph.output("margin", kernels.svm(graph, pipeline))
graph.expect(rows, margin=pipeline.decision_function(rows))
held_out_scores = graph.run(held_out)["margin"]
"""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

from lineside.checks.model import open_session
from lineside.core.errors import UserError

FEATURES = "features"
OPSETS = {"": 21, "ai.onnx.ml": 3}
IR_VERSION = 10
MAX_PROBE_ROWS = 1000  # of one expectation
_BATCH_ROWS = 2048  # bounds the kernel matrix


class Disagreement(UserError):
    """The exported graph does not compute what the estimator does."""


@dataclass(frozen=True)
class Expectation:
    """What one output must be for some rows. See `Graph.expect`."""

    features: NDArray[np.float32]
    output: str
    values: NDArray[Any]
    tolerance: float
    share: float

    def check(self, exported: NDArray[Any]) -> None:
        """Raise Disagreement unless the exported graph's output is near enough to the expected values."""
        if exported.size != self.values.size:
            raise Disagreement(f"no model is written: the graph's {self.output!r} has the wrong shape")
        rows = len(self.features)
        got, wanted = exported.reshape(rows, -1).astype(float), self.values.reshape(rows, -1).astype(float)
        allowed = self.tolerance * (np.abs(wanted) + wanted.std()) + 1e-6
        agrees = (np.abs(got - wanted) <= allowed).all(axis=1)  # a NaN does not
        wrong = int((~agrees).sum())
        if wrong > self.share * rows:
            raise Disagreement(
                f"no model is written: the graph's {self.output!r} differs from the estimator's on {wrong} of "
                f"{rows} rows, by up to {np.abs(got - wanted).max():.3g}"
            )


class Graph:
    """An ONNX graph being built. Tensors go by name. The input is `features`: a float32 row for each record."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.expectations: list[Expectation] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._outputs: dict[str, tuple[str, int]] = {}
        self._names = 0

    def _name(self) -> str:
        self._names += 1
        return f"t{self._names}"

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        """Add a constant, and return its name."""
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), self._name()))
        return self._constants[-1].name

    def op(self, kind: str, *inputs: str | ArrayLike, domain: str = "", **attributes: Any) -> str:
        """Add a node. An input that is no name is a float32 constant; for axes use `constant([1], np.int64)`."""
        return self.ops(kind, *inputs, outputs=1, domain=domain, **attributes)[0]

    def ops(self, kind: str, *inputs: str | ArrayLike, outputs: int, domain: str = "", **attributes: Any) -> list[str]:
        """Add a node that has several outputs."""
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        results = [self._name() for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, names, results, domain=domain, **attributes))
        return results

    def columns(self, tensor: str, which: ArrayLike) -> str:
        """Add some columns of a tensor, and return their name."""
        return self.op("Gather", tensor, self.constant(which, np.int64), axis=1)

    def convert(self, estimator: Any, tensor: str = FEATURES, **options: Any) -> list[str]:
        """Add what skl2onnx makes of the estimator, and return its outputs. Classifiers want `zipmap=False`."""
        from skl2onnx import to_onnx

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads attributes that scikit-learn is retiring
            sample = np.zeros((1, estimator.n_features_in_), np.float32)
            made = to_onnx(estimator, sample, target_opset=OPSETS, options=options or None).graph
        prefix = self._name() + "_"
        its_input = made.input[0].name
        nodes, constants = renamed(
            made.node, made.initializer, lambda name: tensor if name == its_input else prefix + name
        )
        self._nodes += nodes
        self._constants += constants
        return [prefix + output.name for output in made.output]

    def output(self, name: str, tensor: str, dtype: DTypeLike = np.float32) -> None:
        """Make a tensor one of the graph's outputs."""
        self._outputs[name] = (tensor, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def expect(self, features: ArrayLike, *, tolerance: float = 1e-3, share: float = 0, **outputs: ArrayLike) -> None:
        """Note what the estimator says of these rows, by output. No model is written unless its file says the same.

        `tolerance` is relative to each value and to their spread. `share` of the rows may differ by more, for
        steps such as a tree's, which rounding can tip.
        """
        rows = np.asarray(features, np.float32)
        some = slice(None, None, math.ceil(len(rows) / MAX_PROBE_ROWS))
        for name, values in outputs.items():
            self.expectations.append(Expectation(rows[some], name, np.asarray(values)[some], tolerance, share))

    def run(self, features: ArrayLike) -> dict[str, NDArray[Any]]:
        """Return every output as the box will compute it. Each call loads the graph anew, so give all rows at once."""
        session = open_session(as_model(self.proto()).SerializeToString(), "the exported graph")
        rows = np.asarray(features, np.float32)
        starts = range(0, max(len(rows), 1), _BATCH_ROWS)
        batches = [session.run(None, {FEATURES: rows[start : start + _BATCH_ROWS]}) for start in starts]
        return {
            name: np.concatenate(parts) for name, parts in zip(self._outputs, zip(*batches, strict=True), strict=True)
        }

    def proto(self) -> onnx.GraphProto:
        """Return the graph, without what its outputs do not need."""
        needed = {tensor for tensor, _ in self._outputs.values()}
        nodes = [helper.make_node("Identity", [tensor], [name]) for name, (tensor, _) in self._outputs.items()]
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self._constants if constant.name in needed]
        inputs = [helper.make_tensor_value_info(FEATURES, onnx.TensorProto.FLOAT, ["records", self.width])]
        outputs = [helper.make_tensor_value_info(name, kind, None) for name, (_, kind) in self._outputs.items()]
        return helper.make_graph(nodes[::-1], "lineside", inputs, outputs, constants)


def renamed(
    nodes: Iterable[onnx.NodeProto], constants: Iterable[onnx.TensorProto], rename: Callable[[str], str]
) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
    """Return copies in which every tensor but the input has a new name."""
    copy = onnx.GraphProto(node=nodes, initializer=constants)
    for node in copy.node:
        node.ClearField("name")
        for names in (node.input, node.output):
            # An empty name stands for an optional input that is left out.
            names[:] = [name if name in ("", FEATURES) else rename(name) for name in names]
    for constant in copy.initializer:
        constant.name = rename(constant.name)
    return list(copy.node), list(copy.initializer)


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    """Wrap a graph as a model, with the versions that the box reads."""
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="lineside")
