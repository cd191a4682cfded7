"""The improved SMOTE of An et al.: a new fault lies in the space between several neighbours, not on a line to one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.neighbors import KDTree
from sklearn.utils import check_random_state, check_X_y


class ImprovedSMOTE(BaseEstimator):
    """Adds rows to each smaller class until it has `ratio` times the largest, or `most_growth` times its own size.

    A new row is P plus the sum of d·(neighbour − P) over D of P's `neighbours`, each d uniform in [0, 1/D]. D is
    `directions`, by default the number of features, capped by the neighbours at hand; 1 gives the original SMOTE.
    Unlike the paper, neighbours are found on standardised features.
    """

    def __init__(
        self,
        *,
        neighbours: int = 5,
        directions: int | None = None,
        ratio: float = 1.0,
        most_growth: float = float("inf"),
        random_state: int | None = None,
    ) -> None:
        self.neighbours = neighbours
        self.directions = directions
        self.ratio = ratio
        self.most_growth = most_growth
        self.random_state = random_state

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the given rows followed by the new ones, and the labels of both."""
        rows, labels = check_X_y(X, y, dtype=[np.float64, np.float32])
        rng = check_random_state(self.random_state)
        spread = rows.std(axis=0)
        classes, counts = np.unique(labels, return_counts=True)
        wanted = np.minimum(self.ratio * counts.max(), self.most_growth * counts).astype(int) - counts
        wanted = np.where(counts > 1, np.maximum(wanted, 0), 0)  # a lone fault has no neighbour
        made = [
            self._new_rows(rows[labels == label], np.where(spread > 0, spread, 1), count, rng)
            for label, count in zip(classes, wanted, strict=True)
            if count
        ]
        return np.vstack([rows, *made]).astype(rows.dtype), np.concatenate([labels, np.repeat(classes, wanted)])

    def _new_rows(self, faults: NDArray[Any], spread: NDArray[Any], count: int, rng: Any) -> NDArray[Any]:
        """Make `count` new rows, each between one of the faults and some of its nearest neighbours."""
        at_hand = min(self.neighbours, len(faults) - 1)
        directions = min(self.directions or faults.shape[1], at_hand)
        seeds = np.resize(rng.permutation(len(faults)), count)
        used, place = np.unique(seeds, return_inverse=True)
        nearest = KDTree(faults / spread).query(faults[used] / spread, at_hand + 1, return_distance=False)[place, 1:]
        chosen = np.take_along_axis(nearest, rng.rand(count, at_hand).argsort(axis=1)[:, :directions], axis=1)
        shares = rng.uniform(0, 1 / directions, (count, directions, 1))
        made: NDArray[Any] = faults[seeds] + (shares * (faults[chosen] - faults[seeds, None])).sum(axis=1)
        return made
