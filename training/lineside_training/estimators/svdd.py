"""Support vector data description, with or without negative samples (Tax and Duin, Machine Learning 54, 2004)."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import OneClassSVM
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from lineside.core.records import Floats

_BATCH_ROWS = 2048
# No weight can pass 1 without negatives, and a far larger bound would only blunt the solver's tolerance.
_MAX_WEIGHT = 100


class SVDD(OutlierMixin, BaseEstimator):
    """The smallest sphere round the targets, in the space of the kernel exp(−‖x − y‖² / sigma²).

    sigma: "scale" is the root of the mean squared distance between two targets.
    reject: the share of the targets that may lie outside. It sets C = 1 / (reject · targets).
    reject_negatives: likewise the share of the negatives that may stay inside.
    max_samples: more targets, or negatives, than this are subsampled, which bounds time, memory and the model.

    >>> SVDD().fit([[0.0], [1.0], [2.0]]).predict([[1.0], [9.0]]).tolist()
    [1, -1]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "sigma": [Interval(Real, 0, None, closed="neither"), StrOptions({"scale"})],
        "reject": [Interval(Real, 0, 1, closed="neither")],
        "reject_negatives": [Interval(Real, 0, 1, closed="right")],
        "max_samples": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        sigma: float | str = "scale",
        reject: float = 0.05,
        reject_negatives: float = 0.99,
        max_samples: int = 2000,
        random_state: int | None = 0,
    ) -> None:
        self.sigma = sigma
        self.reject = reject
        self.reject_negatives = reject_negatives
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fit the sphere. Rows whose `y` is −1 are negatives, to be kept outside, and all others are targets."""
        self._validate_params()
        rows = validate_data(self, X, dtype=np.float64)
        negative = np.zeros(len(rows), bool) if y is None else np.asarray(y) == -1
        if negative.shape != (len(rows),) or negative.all():
            raise ValueError(f"y needs a label for each of the {len(rows)} rows, and at least one that is not -1")
        random = check_random_state(self.random_state)
        targets, negatives = (
            some[random.choice(len(some), self.max_samples, replace=False)] if len(some) > self.max_samples else some
            for some in (rows[~negative], rows[negative])
        )
        squared = 2 * targets.var(axis=0).sum() if isinstance(self.sigma, str) else self.sigma**2
        self.gamma_ = 1 / float(squared or 1)

        vectors = np.vstack([negatives, targets])
        kernel = np.exp(_exponents(vectors, vectors, self.gamma_))
        bounds = np.full(len(vectors), min(1 / (self.reject * len(targets)), _MAX_WEIGHT))
        bounds[: len(negatives)] = min(1 / (self.reject_negatives * max(len(negatives), 1)), _MAX_WEIGHT)
        weights, self.level_ = _solve(kernel, bounds, len(negatives))
        support = np.abs(weights) > 1e-9
        self.support_vectors_, self.dual_coef_ = vectors[support], weights[support]
        self.centre_norm_ = float(weights @ kernel @ weights)
        self.radius_ = float(np.sqrt(max(1 - 2 * self.level_ + self.centre_norm_, 1e-12)))
        self.offset_ = 2 * self.level_
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return twice the weighted sum of the kernel over the support vectors, which is high near the centre."""
        return np.concatenate([2 * np.exp(powers) @ self.dual_coef_ for powers in self._batches(X)], dtype=np.float64)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the squared radius less the squared distance from the centre, which is positive inside."""
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def remoteness(self, X: ArrayLike) -> Floats:
        """Return how far each row is from the targets: about 0 on the sphere, and (distance / sigma)² far outside.

        The distance from the centre has a ceiling, which all far rows reach alike. This has none, so its tail can be
        extrapolated. Without negatives the two rank rows in the same order.
        """
        batches = self._batches(X)
        own = self.dual_coef_ > 0
        sums = [logsumexp(powers[:, own] + np.log(self.dual_coef_[own]), axis=1) for powers in batches]
        return np.asarray(np.log(self.level_) - np.concatenate(sums))

    def _batches(self, X: ArrayLike) -> Any:
        """Return the kernel's exponents against the support vectors, a batch of rows at a time to bound memory."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        batches = gen_batches(len(rows), _BATCH_ROWS)
        return (_exponents(rows[batch], self.support_vectors_, self.gamma_) for batch in batches)


def _exponents(rows: Floats, vectors: Floats, gamma: float) -> Floats:
    """Return −gamma times the squared distance from each row to each vector."""
    centre = vectors.mean(axis=0)
    return np.asarray(-gamma * euclidean_distances(rows - centre, vectors - centre, squared=True))


def _solve(kernel: Floats, bounds: Floats, negatives: int) -> tuple[Floats, float]:
    """Return the signed weights a that minimise aᵀKa with Σa = 1, and the value of Ka on the sphere.

    The negatives come first, with −bound ≤ a ≤ 0. Adding their bounds to their weights leaves libsvm's one-class
    problem and a linear term, and because the weights' sum is fixed, that term can be moved into the kernel.
    """
    shift = np.where(np.arange(len(bounds)) < negatives, bounds, 0)
    total = 1 + shift.sum()
    linear = -(kernel @ shift) / total
    solver = OneClassSVM(kernel="precomputed", nu=total / bounds.sum(), tol=1e-6, max_iter=2_000_000)
    solver.fit(kernel + linear[:, None] + linear if negatives else kernel, sample_weight=bounds)
    shifted = np.zeros(len(bounds))
    shifted[solver.support_] = solver.dual_coef_[0]
    return shifted - shift, max(float(solver.offset_[0] - linear @ shifted), 1e-9)
