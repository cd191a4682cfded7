"""Puts graphs and a card into one sealed file, as `lineside.checks.model` reads it, and takes the graphs out again."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper

from lineside.checks.model import BLANK_SEAL, CARD_KEY, SEAL_KEY, Card, Fitted, Model, sealed
from lineside.config.model_files import MAX_MODEL_BYTES
from lineside.core.errors import UserError
from lineside_training.export.graph import FEATURES, Graph, as_model, renamed

_SELECTOR = "program"  # the input that says which graph runs


def model_bytes(card: Card, graphs: Sequence[Graph]) -> bytes:
    """Return the file, given a graph for each of `card.graphs()`. Raises Disagreement if it computes wrongly."""
    protos = [graph.proto() for graph in graphs]
    sample = graphs[0].run(np.zeros((1, graphs[0].width)))
    for proto in protos:
        for output in proto.output:  # the standard wants each one's rank
            dimensions = (onnx.TensorShapeProto.Dimension() for _ in sample[output.name].shape)
            output.type.tensor_type.shape.dim.extend(dimensions)
    content = assembled(card, protos)
    model = Model(content, "the exported model")
    for place, graph in enumerate(graphs):
        if not graph.expectations:
            raise ValueError("a graph must be compared with its estimator: call `expect` on it")
        for expectation in graph.expectations:
            expectation.check(Fitted(model, place).run(expectation.features, [expectation.output])[0])
    return content


def assembled(card: Card, graphs: Sequence[onnx.GraphProto]) -> bytes:
    """Return the sealed file that holds these graphs. Raises UserError if it is too large for the box."""
    if len(graphs) != len(card.graphs()):
        raise ValueError("the card and the graphs do not match")
    proto = as_model(graphs[0] if len(graphs) == 1 else _joined(graphs))
    # The seal comes last in the file, where `sealed` looks for it.
    helper.set_model_props(proto, {CARD_KEY: msgspec.json.encode(card, enc_hook=_plain).decode(), SEAL_KEY: BLANK_SEAL})
    if proto.ByteSize() > MAX_MODEL_BYTES:
        raise UserError(f"the model would have more than {MAX_MODEL_BYTES >> 20} MB: train fewer programs in one file")
    return sealed(proto.SerializeToString())


def graphs_of(model: Model) -> list[onnx.GraphProto]:
    """Return each of the model's graphs as it would stand alone, in the order of `card.graphs()`."""
    whole = onnx.load_from_string(model.content).graph
    if len(model.graph_cards) == 1:
        return [whole]
    leaves = _leaves(whole, 0, len(model.graph_cards), "")
    for leaf in leaves:
        leaf.input.append(whole.input[0])
        del leaf.output[:]
        leaf.output.extend(whole.output)
    return leaves


def _plain(value: Any) -> Any:
    """Turn numpy's values into Python's own, for the card's JSON."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"a card cannot hold {type(value)}")


def _joined(graphs: Sequence[onnx.GraphProto]) -> onnx.GraphProto:
    """Return one graph that holds them all, and runs the one that its `program` input chooses."""
    if any(graph.output != graphs[0].output for graph in graphs[1:]):
        raise ValueError("every program's graph must have the same outputs")
    joined = _choice(graphs, 0, len(graphs), "")
    if all(graph.input == graphs[0].input for graph in graphs[1:]):
        joined.input.extend(graphs[0].input)
    else:
        joined.input.append(helper.make_tensor_value_info(FEATURES, onnx.TensorProto.FLOAT, ["records", "width"]))
    joined.input.append(helper.make_tensor_value_info(_SELECTOR, onnx.TensorProto.INT64, []))
    return joined


def _choice(graphs: Sequence[onnx.GraphProto], first: int, end: int, prefix: str) -> onnx.GraphProto:
    """Return a balanced tree of `If` nodes: only the chosen graph runs, and a thousand nest only ten deep."""
    outputs = [onnx.ValueInfoProto(name=prefix + output.name, type=output.type) for output in graphs[0].output]
    if end - first == 1:
        nodes, constants = renamed(graphs[first].node, graphs[first].initializer, lambda name: prefix + name)
        return helper.make_graph(nodes, prefix + "lineside", [], outputs, constants)  # it sees the outer graph's input
    middle = (first + end) // 2
    nodes = [
        helper.make_node("Less", [_SELECTOR, f"split{middle}"], [f"below{middle}"]),
        helper.make_node(
            "If",
            [f"below{middle}"],
            [output.name for output in outputs],
            then_branch=_choice(graphs, first, middle, _prefix(first, middle)),
            else_branch=_choice(graphs, middle, end, _prefix(middle, end)),
        ),
    ]
    split = numpy_helper.from_array(np.array(middle, np.int64), f"split{middle}")
    return helper.make_graph(nodes, prefix + "programs", [], outputs, [split])


def _leaves(tree: onnx.GraphProto, first: int, end: int, prefix: str) -> list[onnx.GraphProto]:
    """Undo `_choice`. Model format 1 has the same tree."""
    if end - first == 1:
        nodes, constants = renamed(tree.node, tree.initializer, lambda name: name.removeprefix(prefix))
        return [helper.make_graph(nodes, "lineside", [], [], constants)]
    middle, branching = (first + end) // 2, tree.node[-1]
    below = _leaves(helper.get_node_attr_value(branching, "then_branch"), first, middle, _prefix(first, middle))
    return below + _leaves(helper.get_node_attr_value(branching, "else_branch"), middle, end, _prefix(middle, end))


def _prefix(first: int, end: int) -> str:
    """Return what the names in a branch begin with, as no name may come twice in a file."""
    return f"p{first}-{end}/"
