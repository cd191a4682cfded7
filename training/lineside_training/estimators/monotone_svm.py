"""An SVM whose score can only rise with each of its features."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lineside.core.records import Floats

# A feature's σ is taken from two quantiles of the first class, each divided by about where it lies in normal data.
# The larger counts, so that a feature with a heavy tail does not spend the whole budget.
_QUANTILES = [0.9, 0.995]
_SIGMAS_AT_QUANTILES = [[1.28], [2.9]]
_LEAST_SCALE = 0.4
_LEAST_WEIGHT = 0.15  # as a share of the prior


class MonotoneSVM(ClassifierMixin, BaseEstimator):
    """A squared-hinge SVM on the features max(z - knot, 0)², with positive weights.

    z is a feature's standard score among the rows of the first class. A Gaussian kernel falls back to its intercept
    far from the training data, so it would score a gross fault below a slight one; this score keeps rising. The
    penalty draws the weights to `prior`, so a feature that the examples never needed is not switched off.
    `far_prior` is added to it at the last knot, so that any one feature is enough when it is far out.
    `first_weight` is the weight of the first class as a whole against the second: high, for rare false alarms.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        first_weight: float = 5.0,
        knots: tuple[float, ...] = (0.0, 1.5, 3.0),
        prior: float | Floats = 0.01,
        far_prior: float = 0.0,
    ) -> None:
        self.C = C
        self.first_weight = first_weight
        self.knots = knots
        self.prior = prior
        self.far_prior = far_prior

    def fit(self, X: Floats, y: Floats) -> Self:
        X, y = validate_data(self, X, y)
        self.classes_, second = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"two classes are required, and {len(self.classes_)} arrived")
        first = X[second == 0]
        self.centre_ = np.median(first, axis=0)
        sigmas = (np.quantile(first, _QUANTILES, axis=0) - self.centre_) / _SIGMAS_AT_QUANTILES
        self.scale_ = np.maximum(sigmas.max(axis=0), _LEAST_SCALE)
        prior = np.repeat(np.broadcast_to(self.prior, X.shape[1]), len(self.knots))
        prior[len(self.knots) - 1 :: len(self.knots)] += self.far_prior
        basis, sign = self._basis(X) * prior, 2.0 * second - 1
        cost = self.C * np.where(second, len(first) / second.sum(), self.first_weight)

        def loss(values: Floats) -> tuple[float, Floats]:
            """Return the loss and its gradient, for the weights followed by the intercept."""
            weights, intercept = values[:-1], values[-1]
            short = np.maximum(1 - sign * (basis @ weights + intercept), 0)  # of the margin, for each row
            pull = -2 * cost * short * sign
            slope = np.r_[basis.T @ pull + weights - 1, pull.sum()]
            return float(cost @ short**2 + np.square(weights - 1).sum() / 2), slope

        size = basis.shape[1]
        bounds = [(_LEAST_WEIGHT, None)] * size + [(None, None)]
        found = minimize(loss, np.r_[np.ones(size), -1], jac=True, method="L-BFGS-B", bounds=bounds).x
        self.coef_, self.intercept_ = found[:-1] * prior, found[-1]
        return self

    def _basis(self, X: Floats) -> Floats:
        """Return max(z - knot, 0)² for each feature and knot."""
        standard = (X - self.centre_) / self.scale_
        return np.asarray(np.square(np.maximum(standard[:, :, None] - self.knots, 0)).reshape(len(X), -1))

    def decision_function(self, X: Floats) -> Floats:
        check_is_fitted(self)
        return np.asarray(self._basis(validate_data(self, X, reset=False)) @ self.coef_ + self.intercept_)

    def predict(self, X: Floats) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(int)])
