"""Oversampling of rare defects: improved MDSMOTE, and the two samplers that its authors measure it against.

Xiao et al., "Application of improved MDSMOTE and PSO-SVM in classification prediction of automobile combination
instrument". Each sampler adds rows of the rarer class after the given ones, until the two classes are equal.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import validate_data

from lineside.core.records import Floats


class _Balancer(BaseEstimator):
    """The base of the samplers, which draw each new row at a random point of a line. They differ in the lines."""

    random_state: int | None

    def fit_resample(self, X: Floats, y: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
        X, y = validate_data(self, X, y, dtype=np.float64)
        classes, counts = np.unique(y, return_counts=True)
        if len(classes) != 2:
            raise ValueError(f"two classes are required, and {len(classes)} arrived")
        rare, wanted = classes[counts.argmin()], int(np.ptp(counts))
        rng = np.random.default_rng(self.random_state)
        starts, ends = self._lines(X, y == rare, wanted, rng)
        new = starts + rng.random((wanted, 1)) * (ends - starts)
        return np.vstack([X, new]), np.concatenate([y, np.full(wanted, rare)])

    def _lines(
        self, X: Floats, rare: NDArray[np.bool_], wanted: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the two ends of the line that each new row is drawn from."""
        raise NotImplementedError


class MDSMOTE(_Balancer):
    """Draws on the lines from the defects' centroid to the farthest of them.

    The improved method takes as many lines as there are good rows to each defect. The plain one takes one.
    """

    def __init__(self, *, improved: bool = True, random_state: int | None = None) -> None:
        self.improved = improved
        self.random_state = random_state

    def _lines(
        self, X: Floats, rare: NDArray[np.bool_], wanted: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        defects = X[rare]
        centroid = defects.mean(axis=0)
        lines = round((~rare).sum() / len(defects)) if self.improved else 1
        farthest = np.argsort(-np.linalg.norm(defects - centroid, axis=1), kind="stable")[:lines]
        return centroid, defects[np.resize(farthest, wanted)]


class BorderlineSMOTE(_Balancer):
    """Han, Wang and Mao's first variant: draws between a defect on the border and one of its nearest defects.

    A defect is on the border when at least half of its `m_neighbors`, but not all, are good. If none is, all count.
    """

    def __init__(self, *, k_neighbors: int = 5, m_neighbors: int = 10, random_state: int | None = None) -> None:
        self.k_neighbors = k_neighbors
        self.m_neighbors = m_neighbors
        self.random_state = random_state

    def _lines(
        self, X: Floats, rare: NDArray[np.bool_], wanted: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        defects = X[rare]
        if len(defects) < 2:
            raise ValueError("two rows of the rarer class are required, and one arrived")
        good_share = (~rare)[_nearest(X, defects, self.m_neighbors)].mean(axis=1)
        border = np.flatnonzero((good_share >= 0.5) & (good_share < 1))
        starts = rng.choice(border if len(border) else np.arange(len(defects)), wanted)
        near = _nearest(defects, defects, self.k_neighbors)
        return defects[starts], defects[near[starts, rng.integers(near.shape[1], size=wanted)]]


def _nearest(among: Floats, of: Floats, count: int) -> NDArray[np.intp]:
    """Return the places in `among` of each row's nearest neighbours.

    Each row of `of` must be one of `among`, and is not counted as its own neighbour.
    """
    search = NearestNeighbors(n_neighbors=min(count + 1, len(among))).fit(among)
    return np.asarray(search.kneighbors(of, return_distance=False)[:, 1:])
