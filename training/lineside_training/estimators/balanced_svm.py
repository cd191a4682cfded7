"""An RBF SVM for rare defects.

It oversamples inside `fit`, so that made-up rows never reach a validation fold.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from lineside.core.records import Floats


class BalancedSVM(ClassifierMixin, BaseEstimator):
    """Balances the classes with `sampler`, or with class weights if there is none.

    It reads the first `columns` columns only (all by default), so with the columns in order of merit a search can
    choose how many to keep. `gamma` is divided by that number, so one range of it suits them all.
    """

    def __init__(
        self, *, C: float = 1.0, gamma: float = 1.0, columns: float | None = None, sampler: Any = None
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.columns = columns
        self.sampler = sampler

    def fit(self, X: Floats, y: NDArray[Any]) -> Self:
        X, y = validate_data(self, X, y)
        X = X[:, : round(self.columns or X.shape[1])]
        if self.sampler is not None:
            X, y = clone(self.sampler).fit_resample(X, y)
        self.svm_ = SVC(C=self.C, gamma=self.gamma / X.shape[1], class_weight="balanced").fit(X, y)
        self.classes_ = self.svm_.classes_
        return self

    def decision_function(self, X: Floats) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return np.asarray(self.svm_.decision_function(X[:, : self.svm_.n_features_in_]))

    def predict(self, X: Floats) -> NDArray[Any]:
        check_is_fitted(self)
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(int)])
