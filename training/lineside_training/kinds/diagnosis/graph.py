"""A `Diagnoser` as a graph. All the naming spheres share one matrix of distances."""

import numpy as np
from onnx import TensorProto

from lineside.checks.squash import Squash
from lineside.core.records import Floats
from lineside_training.estimators.diagnoser import LEAN_SIGMA, MAX_LEAN, Diagnoser, NamingSpheres
from lineside_training.export import kernels
from lineside_training.export.graph import FEATURES, Graph


def diagnoser_graph(diagnoser: Diagnoser) -> Graph:
    """Return the graph that computes `Diagnoser.outputs`."""
    graph = Graph(diagnoser.guards[0].n_features_in_)
    first, *others = diagnoser.guards
    scores = [kernels.remoteness(graph, first, _squashed(graph, diagnoser.squash) if diagnoser.squash else FEATURES)]
    scores += [kernels.remoteness(graph, guard) for guard in others]
    remoteness = graph.op("Concat", *scores, axis=1)
    if diagnoser.namer:
        nearness, lean = _naming(graph, diagnoser.namer)
    else:  # with a single class there is nothing to name
        nearness = lean = graph.op("Mul", remoteness, 0.0)
    graph.output("remoteness", remoteness)
    graph.output("nearness", nearness)
    graph.output("lean", lean)
    return graph


def _squashed(graph: Graph, squash: Squash) -> str:
    """Add what `squash` does to the features. It is in double precision, as ONNX has no exact log(1 + x)."""

    def exact(values: Floats) -> str:
        return graph.constant(values, np.float64)

    rows = graph.op("Cast", FEATURES, to=TensorProto.DOUBLE)
    body = graph.op("Min", graph.op("Max", rows, exact(squash.low_knee)), exact(squash.high_knee))
    beyond, drawn_in = graph.op("Sub", rows, body), body
    for softness, slope in ((squash.high_softness, squash.high_slope), (-squash.low_softness, squash.low_slope)):
        on_this_side = graph.op("Max", graph.op("Div", beyond, exact(softness)), exact(np.zeros(1)))
        logarithm = graph.op("Log", graph.op("Add", on_this_side, exact(np.ones(1))))
        both = graph.op("Add", logarithm, graph.op("Mul", on_this_side, exact(slope)))
        drawn_in = graph.op("Add", drawn_in, graph.op("Mul", both, exact(softness)))
    return graph.op("Cast", drawn_in, to=TensorProto.FLOAT)


def _naming(graph: Graph, namer: NamingSpheres) -> tuple[str, str]:
    """Add the naming spheres, and return the tensors of nearness and lean."""
    rows = FEATURES
    if namer.space.compress:
        rows = graph.op("Asinh", graph.op("Div", graph.op("Sub", rows, namer.middle), namer.spread))
    vectors, weights = _shared_vectors(namer)
    powers = kernels.exponents(graph, rows, vectors, 1.0, (namer.separator,))
    scaled = [graph.op("Mul", powers, sigma**-2) for sigma in namer.sigmas]
    no_offsets = np.zeros(weights.shape[2])
    sums = (kernels.weighted_sum(graph, at, weighed, no_offsets) for at, weighed in zip(scaled, weights, strict=True))
    nearness = graph.op("Mean", *sums)

    width, across = namer.sigmas.index(LEAN_SIGMA), graph.constant([1], np.int64)
    # Relative to the nearest vector, so that the sums of a far row do not all round to 0.
    relative = graph.op("Sub", scaled[width], graph.op("ReduceMax", scaled[width], across))
    logs = graph.op("Log", kernels.weighted_sum(graph, relative, np.maximum(weights[width], 0), no_offsets + 1e-35))
    others = graph.op("ReduceMax", graph.columns(logs, np.arange(1, len(no_offsets))), across)
    return nearness, graph.op("Clip", graph.op("Sub", others, graph.columns(logs, [0])), -MAX_LEAN, MAX_LEAN)


def _shared_vectors(namer: NamingSpheres) -> tuple[Floats, Floats]:
    """Return each support vector once, and its weight by width, vector and class."""
    spheres = [
        (width, place, sphere)
        for width, model in enumerate(namer.models)
        for place, sphere in enumerate(model.spheres_)
    ]
    vectors, where = np.unique(np.vstack([s.support_vectors_ for *_, s in spheres]), axis=0, return_inverse=True)
    weights = np.zeros((len(namer.models), len(vectors), len(namer.models[0].spheres_)))
    for width, place, sphere in spheres:
        own, where = np.split(where.ravel(), [len(sphere.dual_coef_)])
        np.add.at(weights[width, :, place], own, sphere.dual_coef_ / sphere.level_)
    return vectors, weights
