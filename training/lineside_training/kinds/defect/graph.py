"""A defect model's members as one graph."""

from typing import Any

import numpy as np

from lineside.core.records import Floats
from lineside_training.export import kernels
from lineside_training.export.graph import FEATURES, Graph
from lineside_training.kinds.defect.search import FOREST, FOREST_FLOOR, SVM, Ensemble


def ensemble_graph(ensemble: Ensemble, weights: Floats, offset: float) -> Graph:
    """Return the graph whose `score` is `ensemble.scores(...) @ weights + offset`."""
    graph = Graph(len(ensemble.inputs.order))
    scores = [_member(graph, name, member) for name, member in ensemble.members.items()]
    graph.output("score", graph.op("Gemm", graph.op("Concat", *scores, axis=1), weights[:, None], [offset]))
    return graph


def _member(graph: Graph, name: str, member: Any) -> str:
    """Add one member's score, as `Ensemble.scores` gives it."""
    if name == SVM:
        return kernels.svm(graph, member.svm_, graph.columns(FEATURES, np.arange(member.svm_.n_features_in_)))
    if name == FOREST:
        return graph.op("Log", graph.op("Add", graph.convert(member)[0], FOREST_FLOOR))
    return graph.columns(graph.convert(member, zipmap=False, raw_scores=True)[1], [1])
