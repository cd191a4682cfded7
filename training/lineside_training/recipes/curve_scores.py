"""The two scores of a curve: its distance from the good ones, and the forest's vote. Each is fitted and exported here.

`views` holds the features of every curve several times over: as recorded, then as a controller might send it at each
coarseness from 0 up. Its shape is (views, curves, features).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from lineside.features.tightening import NAMES
from lineside.records import Floats
from lineside_training.estimators.improved_smote import ImprovedSMOTE
from lineside_training.estimators.svdd import SVDD
from lineside_training.estimators.weighted_forest import WeightedForest
from lineside_training.export import forest, kernels
from lineside_training.export.graph import FEATURES, Graph

Mask = NDArray[np.bool_]

FINE = slice(0, 2)  # the views of coarseness 0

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
_COLUMNS = np.flatnonzero(np.isin(NAMES, list(_LEAST_SCATTER)))
_FLOORS = np.array([_LEAST_SCATTER[name] for name in NAMES[_COLUMNS]])
_WEIGHTS = np.where(np.isin(NAMES[_COLUMNS], ["peak", "angle"]), 2.0, 1.0)  # lone columns, among families of many
_CORE = 0.85  # the share of the curves that is trusted to be good
_FAR = 8  # times the spread of the core's distances
_TREE_ROWS = 6000


def far_from_the_rest(rows: Floats) -> Mask:
    """Curves that no scatter of the others explains. They are measured from the core, so they cannot hide each other."""
    rows = rows[:, _COLUMNS].astype(float)
    offset = rows - np.median(rows, axis=0)
    distance = np.linalg.norm(offset / np.maximum(1.48 * np.median(np.abs(offset), axis=0), _FLOORS), axis=1)
    for _ in range(2):
        core = distance <= np.quantile(distance, _CORE)
        scaled = (rows - rows[core].mean(axis=0)) / np.maximum(rows[core].std(axis=0), _FLOORS)
        distance = np.linalg.norm(_whitening(scaled[core]).transform(scaled), axis=1)
    middle, edge = np.quantile(distance, [0.5, _CORE])
    # A small core fits itself too well, which makes all the others look far.
    least_spread = middle * (0.2 + 3 / len(rows))
    return np.asarray(distance > max(middle + _FAR * max(edge - middle, least_spread), _FAR))


def _whitening(scaled: Floats) -> Any:
    """Halfway to full whitening: the added rows average the covariance with the identity, which few curves need."""
    axes = np.sqrt(len(scaled) / 2) * np.eye(scaled.shape[1])
    return PCA(whiten=True, svd_solver="covariance_eigh").fit(np.vstack([scaled, axes, -axes]))


class Distance:
    """An SVDD of the good curves. Each coarseness has its own mean and scatter, so coarse is not taken for abnormal."""

    def __init__(self, views: Floats, seed: int) -> None:
        chosen = views[:, :, _COLUMNS].astype(float)
        by_coarseness = [np.vstack(list(chosen[FINE])), *chosen[FINE.stop :]]
        self._means = np.array([rows.mean(axis=0) for rows in by_coarseness])
        self._gains = _WEIGHTS / np.maximum([rows.std(axis=0) for rows in by_coarseness], _FLOORS)
        scaled = (by_coarseness[0] - self._means[0]) * self._gains[0]
        whitening = _whitening(scaled / _WEIGHTS)
        # With half of the curves outside, the sphere rests on the bulk and not on the strays.
        sphere = SVDD(reject=0.5, max_samples=400, random_state=seed).fit(whitening.transform(scaled))
        self._pipeline = make_pipeline(whitening, sphere)

    def __call__(self, rows: Floats) -> Floats:
        coarseness = np.minimum(rows[:, -1].round().astype(int), len(self._means) - 1)
        scaled = (rows[:, _COLUMNS] - self._means[coarseness]) * self._gains[coarseness]
        whitening, sphere = self._pipeline
        return np.asarray(np.sqrt(np.abs(sphere.remoteness(whitening.transform(scaled)) - np.log(sphere.level_))))

    def export(self, graph: Graph) -> str:
        last = graph.op("Min", graph.op("Round", graph.columns(FEATURES, len(NAMES) - 1)), len(self._means) - 1)
        coarseness = graph.op("Cast", last, to=7)
        centred = graph.op("Sub", graph.columns(FEATURES, _COLUMNS), graph.op("Gather", self._means, coarseness))
        scaled = graph.op("Mul", centred, graph.op("Gather", self._gains, coarseness))
        remoteness = kernels.remoteness(graph, self._pipeline, scaled)
        return graph.op("Sqrt", graph.op("Abs", graph.op("Sub", remoteness, np.log(self._pipeline[-1].level_))))


class Vote:
    """The weighted forest. `kinds` is 0 for a good curve, and counts the `faults` from 1."""

    def __init__(self, views: Floats, kinds: NDArray[np.intp], faults: int, seed: int) -> None:
        self._faults = faults
        shown = list(views[FINE])
        if len(views) > FINE.stop:
            each = np.arange(len(kinds))
            shown.append(views[FINE.stop + each % (len(views) - FINE.stop), each])
        sampler = ImprovedSMOTE(ratio=0.2, most_growth=2, random_state=seed)
        rows, labels = zip(*(sampler.fit_resample(view, kinds) for view in shown), strict=True)
        self._forest = WeightedForest(
            max_features=0.2, max_samples=_TREE_ROWS, criterion="entropy", n_jobs=-1, random_state=seed
        ).fit(np.vstack(rows), np.concatenate(labels))

    def __call__(self, rows: Floats) -> Floats:
        """Each fault's share."""
        shares = np.zeros((len(rows), 1 + self._faults))
        shares[:, self._forest.classes_] = self._forest.predict_proba(rows)
        return shares[:, 1:]

    def export(self, graph: Graph) -> str:
        return graph.columns(forest.shares(graph, self._forest), 1 + np.arange(self._faults))
