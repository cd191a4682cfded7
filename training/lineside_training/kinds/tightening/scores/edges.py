"""How far a curve's peak torque or total angle lies out, beside the most extreme good curves.

A tool's shut-off or a program's window gives good curves a sharp edge, which neither a sphere nor a forest sees. The
unit on each side is the length of the good curves' tail there: short at a shut-off, and long where they thin out. The
most extreme good curve scores about 1.
"""

import numpy as np
from numpy.typing import NDArray

from lineside.checks.tightening.features import columns
from lineside.core.records import Floats
from lineside_training.export.graph import FEATURES, Graph

_COLUMNS = np.tile(columns("peak", "angle"), 2)
_OUTWARD = np.array([1, 1, -1, -1])  # the highest peak and angle, and the lowest
# As shares of the value. A tool overshoots now and then, which a few curves need not show.
_LEAST_TAIL = np.array([0.03, 0.001, 0.001, 0.001])
# Beside a forest the edges also add to its vote, and labelled faults are caught best with all four alike.
_LEAST_TAIL_BESIDE_FOREST = np.full(4, 0.005)
_STEPS = np.concatenate([[0], np.geomspace(1e-3, 1e4, 300)])  # past the edge, in tails


class Edges:
    """Scores how far past the good curves' edges a curve's peak or angle lies.

    Each coarseness has its own edges, as a coarse trace misses the peak.
    """

    def __init__(self, by_coarseness: list[Floats], curves: int, *, beside_forest: bool = False) -> None:
        outward = [rows[:, _COLUMNS].astype(float) * _OUTWARD for rows in by_coarseness]
        tail_share = min((_in_tail(curves) - 1) / (curves - 1), 0.5)
        starts = np.array([np.quantile(rows, 1 - tail_share, axis=0) for rows in outward])
        least_tail = _LEAST_TAIL_BESIDE_FOREST if beside_forest else _LEAST_TAIL
        tails = np.array([rows.max(axis=0) for rows in outward]) - starts + least_tail
        self._starts, self._gains = starts * _OUTWARD, _OUTWARD / tails

    def __call__(self, rows: Floats, coarseness: NDArray[np.intp]) -> Floats:
        return np.asarray(((rows[:, _COLUMNS] - self._starts[coarseness]) * self._gains[coarseness]).max(axis=1))

    def export(self, graph: Graph, coarseness: str) -> str:
        past = graph.op("Sub", graph.columns(FEATURES, _COLUMNS), graph.op("Gather", self._starts, coarseness))
        in_tails = graph.op("Mul", past, graph.op("Gather", self._gains, coarseness))
        return graph.op("ReduceMax", in_tails, graph.constant([1], np.int64))


def exponential_thresholds(curves: int, every: Floats) -> Floats:
    """Return the scores that a new good curve passes once in `every`, if one of the four tails is exponential.

    A sharp edge, or a normal tail, spends far less than that. A new curve passes the most extreme of n by c times the
    span of the k most extreme with the chance 1 / ((n + 1) (1 + c/2) (1 + c/3) ... (1 + c/k)), whatever the scale.
    """
    log_rarity = np.log1p(_STEPS[:, None] / np.arange(2, _in_tail(curves) + 1)).sum(axis=1)
    return np.asarray(1 + np.interp(np.log(every / (curves + 1)), log_rarity, _STEPS))


def _in_tail(curves: int) -> int:
    """Return how many of the most extreme curves make a tail: seven, and one more for every two hundred."""
    return 7 + curves // 200
