"""All of a curve's scores in one row, as the check reads them."""

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lineside.checks.tightening.features import columns
from lineside.checks.tightening.learned import DISTANCE
from lineside.core.records import Floats
from lineside_training.export.graph import FEATURES, Graph
from lineside_training.kinds.tightening.scores.distance import Distance
from lineside_training.kinds.tightening.scores.edges import Edges
from lineside_training.kinds.tightening.scores.outline import Outline
from lineside_training.kinds.tightening.scores.vote import Vote
from lineside_training.kinds.tightening.views import Mask, by_coarseness

OUTLINE, EDGES = "outline", "edges"
UNLIKENESS = (DISTANCE, OUTLINE, EDGES)  # the first columns of a row, which need no labelled faults
VOTES = slice(len(UNLIKENESS), None)  # for each labelled fault, and last for an unnamed one
NAMED_VOTES = slice(len(UNLIKENESS), -1)

_COARSENESS = int(columns("coarseness")[0])
# A curve past an edge gets a vote for an unnamed fault, as trees do not see past the data that they grew on.
_VOTE_PER_TAIL = 0.5
_MOST_UNNAMED_VOTE = 0.5  # one good stray must not lift the vote's threshold out of reach


class Scorer:
    """Turns rows of features into rows of scores."""

    def __init__(self, views: Floats, good: Mask, kinds: NDArray[np.intp], faults: int, seed: int) -> None:
        """Fit each score. `kinds` counts the `faults` from 1. A curve that is 0 there and not `good` is left out."""
        good_rows, count = by_coarseness(views, good), int(good.sum())
        self._coarsest = len(good_rows) - 1
        edges = Edges(good_rows, count, beside_forest=faults > 0)
        self._unlikeness = Distance(good_rows, seed), Outline(good_rows, count), edges
        used = good | (kinds > 0)
        self._vote = Vote(views[:, used], kinds[used], faults, seed) if faults else None

    def __call__(self, rows: Floats) -> Floats:
        coarseness = np.minimum(rows[:, _COARSENESS].round().astype(int), self._coarsest)
        distance, outline, edges = (score(rows, coarseness) for score in self._unlikeness)
        if self._vote is None:
            return np.column_stack([distance, outline, edges])
        unnamed = np.clip(_VOTE_PER_TAIL * (edges - 1), 0, _MOST_UNNAMED_VOTE)
        return np.column_stack([distance, outline, edges, self._vote(rows), unnamed])

    def export(self, graph: Graph) -> str:
        """Add the same to the graph, and return the name of its rows."""
        rounded = graph.op("Min", graph.op("Round", graph.columns(FEATURES, _COARSENESS)), self._coarsest)
        coarseness = graph.op("Cast", rounded, to=TensorProto.INT64)
        distance, outline, edges = (score.export(graph, coarseness) for score in self._unlikeness)
        if self._vote is None:
            return graph.op("Concat", distance, outline, edges, axis=1)
        unnamed = graph.op("Clip", graph.op("Mul", graph.op("Sub", edges, 1), _VOTE_PER_TAIL), 0, _MOST_UNNAMED_VOTE)
        return graph.op("Concat", distance, outline, edges, self._vote.export(graph), unnamed, axis=1)
