"""Linear maps under which one Gaussian kernel suits the data. Both leave two rows of a class about 1 apart."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted, validate_data

from lineside.core.records import Floats

_MAX_CLUSTERS = 8
_MAX_CLUSTERED_ROWS = 2000
_LEAST_CLUSTER_ROWS = 15  # on average
_MAX_NORM = 25  # of a mapped row: float32 could not expand a narrow kernel's square much further out
_ROWS_PER_COLUMN = 10  # from here on a covariance can be trusted as it is
_FLAT = 1e-6  # a variance, beside the columns' own, below which float32 would show its rounding


class LinearMap(TransformerMixin, BaseEstimator):
    """The base of transformers that compute (x − mean_) @ matrix_."""

    mean_: Floats
    matrix_: Floats

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray((validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.matrix_)

    def inverse_transform(self, X: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.matrix_.T, X.T).T + self.mean_)


class Whitener(LinearMap):
    """Makes one class round, so that a broken relation between columns is as far out as a large value.

    A class that comes in clusters, such as the cavities of a mould, is measured by the spread within them.
    floor: a variance added to each column, such as that of a gauge's last digit.
    centres: of the clusters, to start from. By default they are searched for, and counted by the BIC.
    """

    def __init__(
        self, *, floor: Floats | float = 0.0, centres: Floats | None = None, random_state: int | None = 0
    ) -> None:
        self.floor = floor
        self.centres = centres
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        count, width = rows.shape
        self.mean_ = rows.mean(axis=0)
        spread = np.sqrt(np.maximum(rows.var(axis=0) + self.floor, 1e-12))
        scaled, floor = (rows - self.mean_) / spread, np.diag(np.maximum(self.floor / spread**2, _FLAT))
        # Shrinking would fill in the thin directions, which are the telling ones, so it fades as rows come.
        lack_of_rows = max(0.0, 1 - count / (_ROWS_PER_COLUMN * width)) ** 2
        shrinkage = lack_of_rows * max(ledoit_wolf_shrinkage(scaled), 0.5 if count <= 2 * width else 0)
        covariance = (1 - shrinkage) * scaled.T @ scaled / count + shrinkage * np.eye(width)
        whiten = _inverse_root(covariance + floor)
        self.matrix_, self.centres_ = whiten / spread[:, None], self.mean_[None]
        has_enough_rows = not lack_of_rows
        may_have_clusters = has_enough_rows if self.centres is None else len(self.centres) > 1
        if may_have_clusters:
            mixture = self._clusters(scaled @ whiten, whiten.T @ floor @ whiten)
            self.centres_ = self.inverse_transform(mixture.means_)
            self.matrix_ = self.matrix_ @ _inverse_root(mixture.covariances_)
        self.matrix_ /= np.sqrt(2 * width)
        return self

    def _clusters(self, rows: Floats, floor: Floats) -> GaussianMixture:
        """Fit clusters that share one covariance: from the given centres, or else as many as the BIC favours."""
        random = np.random.default_rng(self.random_state)
        rows = random.permutation(rows)[:_MAX_CLUSTERED_ROWS]
        # Without this dither, each value of a flag or a coarse gauge would be a cluster of no width.
        rows = rows + random.normal(size=rows.shape) @ np.linalg.cholesky(floor + 1e-12 * np.eye(len(floor))).T
        if self.centres is not None:
            start = self.transform(self.centres)
            offsets = rows - start[pairwise_distances_argmin(rows, start)]
            within = offsets.T @ offsets / len(rows) + 1e-3 * np.eye(rows.shape[1])
            return self._mixture(rows, len(start), means_init=start, precisions_init=np.linalg.inv(within))
        best = self._mixture(rows, 1)
        for clusters in range(2, min(_MAX_CLUSTERS, len(rows) // _LEAST_CLUSTER_ROWS) + 1):
            if clusters > best.n_components + 2:
                break
            best = min(best, self._mixture(rows, clusters, n_init=3), key=lambda mixture: mixture.bic(rows))
        return best

    def _mixture(self, rows: Floats, clusters: int, **start: Any) -> GaussianMixture:
        mixture = GaussianMixture(
            clusters, covariance_type="tied", reg_covar=1e-3, max_iter=30, random_state=self.random_state, **start
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return mixture.fit(rows)


class Separator(LinearMap):
    """Stretches the directions in which classes differ, relative to their own spread.

    shrinkage: from 0, which removes the correlation within classes, to 1, which only scales each column.
    rest: the weight of a direction in which no class differs. One that parts classes gets up to 1 more.
    """

    def __init__(self, *, shrinkage: float = 0.3, rest: float = 0.3) -> None:
        self.shrinkage = shrinkage
        self.rest = rest

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        self.mean_, spread = rows.mean(axis=0), rows.std(axis=0)
        spread[spread < 1e-9] = 1
        scaled = (rows - self.mean_) / spread
        classes, of_row = np.unique(labels, return_inverse=True)
        centres = np.array([scaled[of_row == place].mean(axis=0) for place in range(len(classes))])
        residuals = scaled - centres[of_row]
        within = residuals.T @ residuals / len(rows)
        matrix = _inverse_root((1 - self.shrinkage) * within + max(self.shrinkage, _FLAT) * np.eye(len(within)))
        between, directions = np.linalg.eigh(np.atleast_2d(np.cov(centres @ matrix, rowvar=False, bias=True)))
        matrix = matrix @ directions * np.sqrt(np.clip(between, 0, 1) + self.rest)
        apart = np.sqrt(2 * (residuals @ matrix).var(axis=0).sum())
        furthest = np.linalg.norm(scaled @ matrix, axis=1).max()
        self.matrix_ = matrix / spread[:, None] / max(apart, furthest / _MAX_NORM, 1e-6)
        return self


def _inverse_root(covariance: Floats) -> Floats:
    """Return a matrix that maps rows with this covariance to uncorrelated ones of unit variance."""
    variances, directions = np.linalg.eigh(covariance)
    return np.asarray(directions / np.sqrt(variances))
