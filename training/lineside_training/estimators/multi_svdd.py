"""Multi-class SVDD with negative samples (Tong et al., Computer Measurement & Control 24(1), 2016)."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lineside.core.records import Floats
from lineside_training.estimators.svdd import SVDD


class MultiSVDD(ClassifierMixin, BaseEstimator):
    """A sphere for each class. A row belongs to the sphere whose centre is nearest, measured in its radii.

    A sphere that holds rows of other classes is fitted again with those as negatives, up to `rounds` times, and
    `rounds=0` is plain multi-class SVDD. The other parameters are each sphere's: see `SVDD`.

    >>> MultiSVDD(sigma=1).fit([[0.0], [1.0], [5.0], [6.0]], list("aabb")).predict([[5.5]]).tolist()
    ['b']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SVDD._parameter_constraints,
        "rounds": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        sigma: float | str = "scale",
        reject: float = 0.05,
        reject_negatives: float = 0.99,
        rounds: int = 5,
        max_samples: int = 2000,
        random_state: int | None = 0,
    ) -> None:
        self.sigma = sigma
        self.reject = reject
        self.reject_negatives = reject_negatives
        self.rounds = rounds
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        self.spheres_ = [self._sphere(rows, labels == label) for label in self.classes_]
        return self

    def _sphere(self, rows: Floats, own: NDArray[np.bool_]) -> SVDD:
        """Fit one class's sphere, and fit it again while rows of other classes lie inside."""
        sphere = SVDD(**{name: getattr(self, name) for name in SVDD._parameter_constraints}).fit(rows[own])
        taken = own
        for _ in range(self.rounds):
            intruders = (sphere.decision_function(rows) > 0) & ~taken
            if not intruders.any():
                break
            taken = taken | intruders  # earlier negatives stay, or the sphere would grow back over them
            sphere.fit(rows[taken], np.where(own[taken], 1, -1))
        return sphere

    def distances(self, X: ArrayLike) -> Floats:
        """Return each row's distance from each class's centre, in that sphere's radii: under 1 is inside."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        squared = [1 - sphere.decision_function(rows) / sphere.radius_**2 for sphere in self.spheres_]
        return np.sqrt(np.maximum(np.column_stack(squared), 0))

    def nearness(self, X: ArrayLike) -> Floats:
        """Return each sphere's kernel sum divided by its value on the surface: over 1 is inside, and 0 is far away.

        Outside all spheres `distances` favours the widest, however far away it is. This does not.
        """
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return np.column_stack([sphere.score_samples(rows) / sphere.offset_ for sphere in self.spheres_])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class of the nearest sphere, even for a row that is outside all of them."""
        nearest = self.distances(X).argmin(axis=1)
        return np.asarray(self.classes_[nearest])
