"""The distance of a curve from the good ones, by an SVDD. It sees a change of any kind in the curve's shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from lineside.checks.tightening.features import NAMES, columns
from lineside.core.records import Floats
from lineside_training.estimators.svdd import SVDD
from lineside_training.export import kernels
from lineside_training.export.graph import FEATURES, Graph
from lineside_training.kinds.tightening.views import Mask

# The families that the distance is taken over, each with the least scatter that it is credited with, as a share:
# a tool that hits its target exactly must not make a trifle look like a fault.
_LEAST_SCATTER = {
    "ramp": 0.01,
    "whole": 0.01,
    "uneven": 0.1,
    "drops": 0.1,
    "rise": 0.02,
    "peak": 0.005,
    "angle": 0.005,
    "work": 0.01,
    "signs": 0.02,
}
_COLUMNS = columns(*_LEAST_SCATTER)
_FLOORS = np.array([_LEAST_SCATTER[name] for name in NAMES[_COLUMNS]])
# Two lone columns would drown among the families of many, and friction shows as a small shift in every bin.
_WEIGHTS = np.array([{"peak": 1.5, "angle": 1.5, "whole": 1.3}.get(name, 1.0) for name in NAMES[_COLUMNS]])
# A narrow kernel follows good curves that come in several kinds, and leaves the gaps between them outside.
_KERNEL_WIDTH = 0.3  # of the usual distance between two good curves
_OUTSIDE = 0.5  # with this share of the curves outside, the sphere rests on the bulk and not on the strays
_MOST_ROWS = 500
_NORMAL_EIGHTH_MOMENT = 105
_MAD_TO_SIGMA = 1.48
_CORE = 0.85  # the share of the curves that is trusted to be good
_FAR = 8  # times the spread of the core's distances
_NEVER_FAR = 3.0  # a whitened distance that even copies of one curve may have


class Distance:
    """Scores how far a curve's features lie from those of good curves.

    Each coarseness has its own mean and scatter, so that coarse is not taken for abnormal.
    """

    def __init__(self, by_coarseness: list[Floats], seed: int) -> None:
        chosen = [rows[:, _COLUMNS].astype(float) for rows in by_coarseness]
        self._means = np.array([rows.mean(axis=0) for rows in chosen])
        self._gains = _WEIGHTS / np.maximum([_scatter(rows) for rows in chosen], _FLOORS)
        scaled = (chosen[0] - self._means[0]) * self._gains[0]
        self._whitening = _whitening(scaled / _WEIGHTS)
        rows = self._whitening.transform(scaled)
        sigma = _KERNEL_WIDTH * max(float(np.sqrt(2 * rows.var(axis=0).sum())), 1)
        self._sphere = SVDD(sigma=sigma, reject=_OUTSIDE, max_samples=_MOST_ROWS, random_state=seed).fit(rows)

    def __call__(self, rows: Floats, coarseness: NDArray[np.intp]) -> Floats:
        scaled = (rows[:, _COLUMNS] - self._means[coarseness]) * self._gains[coarseness]
        remoteness = self._sphere.remoteness(self._whitening.transform(scaled))
        return np.asarray(np.sqrt(np.abs(remoteness - np.log(self._sphere.level_))))

    def export(self, graph: Graph, coarseness: str) -> str:
        """Add the score to the graph, and return its name."""
        centred = graph.op("Sub", graph.columns(FEATURES, _COLUMNS), graph.op("Gather", self._means, coarseness))
        scaled = graph.op("Mul", centred, graph.op("Gather", self._gains, coarseness))
        remoteness = kernels.remoteness(graph, make_pipeline(self._whitening, self._sphere), scaled)
        return graph.op("Sqrt", graph.op("Abs", graph.op("Sub", remoteness, np.log(self._sphere.level_))))


def far_from_the_rest(rows: Floats) -> Mask:
    """Return the curves that no scatter explains. They are measured from the core, so they cannot hide each other."""
    rows = rows[:, _COLUMNS].astype(float)
    offset = rows - np.median(rows, axis=0)
    robust_scatter = np.maximum(_MAD_TO_SIGMA * np.median(np.abs(offset), axis=0), _FLOORS)
    distance = np.linalg.norm(offset / robust_scatter, axis=1)
    for _ in range(2):
        core = distance <= np.quantile(distance, _CORE)
        scaled = (rows - rows[core].mean(axis=0)) / np.maximum(rows[core].std(axis=0), _FLOORS)
        distance = np.linalg.norm(_whitening(scaled[core]).transform(scaled), axis=1)
    middle, edge = np.quantile(distance, [0.5, _CORE])
    # A small core fits itself too well, which makes all the others look far.
    least_spread = middle * (0.2 + 3 / len(rows))
    return np.asarray(distance > max(middle + _FAR * max(edge - middle, least_spread), _NEVER_FAR))


def _whitening(scaled: Floats) -> Any:
    """Return a mild whitening, which few curves can support: the added rows mix in five parts of the identity."""
    axes = np.sqrt(2.5 * len(scaled)) * np.eye(scaled.shape[1])
    return PCA(whiten=True, svd_solver="covariance_eigh").fit(np.vstack([scaled, axes, -axes]))


def _scatter(rows: Floats) -> Floats:
    """Return the standard deviation, or more for a long tail, whose rare good values would else set the threshold."""
    eighth_moment = np.mean((rows - rows.mean(axis=0)) ** 8, axis=0)
    return np.asarray(np.maximum(rows.std(axis=0), (eighth_moment / _NORMAL_EIGHTH_MOMENT) ** (1 / 8)))
