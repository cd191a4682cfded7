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
# Two lone columns would drown among the families of many, and friction shows as a small shift in every bin.
_WEIGHTS = np.array([{"peak": 1.5, "angle": 1.5, "whole": 1.3}.get(name, 1.0) for name in NAMES[_COLUMNS]])
_CORE = 0.85  # the share of the curves that is trusted to be good
_FAR = 8  # times the spread of the core's distances
_TREE_ROWS = 12_000
# Tools have limits on these, so the trees are offered them more often than any one bin.
_LIMITED = np.flatnonzero(np.isin(NAMES, ["peak", "final", "angle"]))
_OFFERED = np.concatenate([np.arange(len(NAMES)), np.repeat(_LIMITED, 3)])


def far_from_the_rest(rows: Floats) -> Mask:
    """Curves that no scatter explains. They are measured from the core, so they cannot hide each other."""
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
    return np.asarray(distance > max(middle + _FAR * max(edge - middle, least_spread), 3))


def _whitening(scaled: Floats) -> Any:
    """A mild whitening, which few curves can support: the added rows mix the covariance 1:5 with the identity."""
    axes = np.sqrt(2.5 * len(scaled)) * np.eye(scaled.shape[1])
    return PCA(whiten=True, svd_solver="covariance_eigh").fit(np.vstack([scaled, axes, -axes]))


def _scatter(rows: Floats) -> Floats:
    """The standard deviation, or more for a long tail, whose rare good values would else set the threshold."""
    eighth_moment = np.mean((rows - rows.mean(axis=0)) ** 8, axis=0)
    return np.asarray(np.maximum(rows.std(axis=0), (eighth_moment / 105) ** (1 / 8)))  # 105 for a normal distribution


class Distance:
    """An SVDD of the good curves. Each coarseness has its own mean and scatter, so coarse is not taken for abnormal."""

    def __init__(self, views: Floats, seed: int) -> None:
        chosen = views[:, :, _COLUMNS].astype(float)
        by_coarseness = [np.vstack(list(chosen[FINE])), *chosen[FINE.stop :]]
        self._means = np.array([rows.mean(axis=0) for rows in by_coarseness])
        self._gains = _WEIGHTS / np.maximum([_scatter(rows) for rows in by_coarseness], _FLOORS)
        scaled = (by_coarseness[0] - self._means[0]) * self._gains[0]
        whitening = _whitening(scaled / _WEIGHTS)
        # With half of the curves outside, the sphere rests on the bulk and not on the strays.
        # A narrow kernel follows good curves that come in several kinds, and leaves the gaps between them outside.
        rows = whitening.transform(scaled)
        sigma = 0.3 * float(np.sqrt(2 * rows.var(axis=0).sum()))
        sphere = SVDD(sigma=max(sigma, 0.3), reject=0.5, max_samples=500, random_state=seed).fit(rows)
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


def _beyond_limits(good: Floats, rng: np.random.Generator) -> Floats:
    """Good curves, each with one limited number moved out of range: a forest alone says nothing of what it never saw.

    The range ends close to a sharp edge of the good curves, and far from a thin tail.
    """
    rows = good[rng.integers(len(good), size=max(len(good) // 25, 12))]
    tail = min(0.005 + 5 / len(good), 0.5)
    extreme, inner = (np.quantile(good[:, _LIMITED], shares, axis=0) for shares in ([0, 1], [tail, 1 - tail]))
    margin = extreme - inner + np.array([[-0.005], [0.005]])
    side, column = rng.integers(2, size=len(rows)), rng.integers(len(_LIMITED), size=len(rows))
    moved = extreme[side, column] + margin[side, column] * rng.uniform(1, 5, len(rows))
    rows[np.arange(len(rows)), _LIMITED[column]] = moved
    return rows


class Vote:
    """The weighted forest. `kinds` is 0 for a good curve, and counts the `faults` from 1."""

    def __init__(self, views: Floats, kinds: NDArray[np.intp], faults: int, seed: int) -> None:
        self._faults = faults
        shown = list(views[FINE])
        if len(views) > FINE.stop:
            each = np.arange(len(kinds))
            shown.append(views[FINE.stop + each % (len(views) - FINE.stop), each])
        sampler = ImprovedSMOTE(ratio=0.2, most_growth=2, random_state=seed)
        beyond = _beyond_limits(views[0, kinds == 0], np.random.default_rng(seed))
        taught = [*(sampler.fit_resample(view, kinds) for view in shown), (beyond, np.full(len(beyond), faults + 1))]
        rows, labels = zip(*taught, strict=True)
        # Random cuts are several times quicker to grow, and their vote falls off smoothly between good and bad.
        self._forest = WeightedForest(
            max_features=0.4,
            max_samples=_TREE_ROWS,
            criterion="entropy",
            splitter="random",
            n_jobs=-1,
            random_state=seed,
        ).fit(np.vstack(rows)[:, _OFFERED], np.concatenate(labels))

    def __call__(self, rows: Floats) -> Floats:
        """Each fault's share, and last that of a fault without a name."""
        shares = np.zeros((len(rows), 2 + self._faults))
        shares[:, self._forest.classes_] = self._forest.predict_proba(rows[:, _OFFERED])
        return shares[:, 1:]

    def export(self, graph: Graph) -> str:
        shares = forest.shares(graph, self._forest, graph.columns(FEATURES, _OFFERED))
        return graph.columns(shares, 1 + np.arange(self._faults + 1))
