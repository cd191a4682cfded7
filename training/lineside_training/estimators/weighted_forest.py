"""The weighted random forest of An et al.: a tree's vote counts by how well it did on the rows that it never saw."""

from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

_KAPPA_RANGE = (0.001, 0.999)  # a perfect tree would weigh infinitely, and one worse than chance less than nothing
_MOST_UNSEEN = 20_000  # rows that one tree is weighed on


class WeightedForest(ClassifierMixin, BaseEstimator):
    """Each tree votes for one class, with the weight ln((1+κ)/(1−κ)) from Cohen's kappa on its out-of-bag rows.

    `predict_proba` gives each class's share of the weighted vote. `weighted=False` gives a plain majority vote.
    `max_samples` caps the rows drawn for one tree. `splitter="random"` tries one random cut in each feature.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 159,
        max_features: float | str = "sqrt",
        max_samples: int | None = None,
        splitter: str = "best",
        weighted: bool = True,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_samples = max_samples
        self.splitter = splitter
        self.weighted = weighted
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        grown = Parallel(self.n_jobs, prefer="threads")(delayed(self._grow)(rows, codes, seed) for seed in seeds)
        self.estimators_ = [tree for tree, _ in grown]
        self.kappas_ = np.array([kappa for _, kappa in grown])
        kappas = np.clip(self.kappas_, *_KAPPA_RANGE)
        weights = np.log((1 + kappas) / (1 - kappas)) if self.weighted else np.ones(len(kappas))
        self.weights_ = weights / weights.sum()
        return self

    def _grow(self, rows: NDArray[Any], codes: NDArray[Any], seed: int) -> tuple[Any, float]:
        """Grow one tree on a bootstrap sample, and return it with its kappa on the rows that were not drawn."""
        drawn = np.random.default_rng(seed).integers(len(rows), size=min(self.max_samples or len(rows), len(rows)))
        times = np.bincount(drawn, minlength=len(rows))
        tree = DecisionTreeClassifier(splitter=self.splitter, max_features=self.max_features, random_state=seed)
        seen, unseen = np.flatnonzero(times), np.flatnonzero(times == 0)
        tree.fit(np.asfortranarray(rows[seen]), codes[seen], sample_weight=times[seen].astype(float), check_input=False)
        unseen = unseen[:: len(unseen) // _MOST_UNSEEN + 1]
        return tree, _kappa(codes[unseen], _votes(tree, rows[unseen]), len(self.classes_))

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float32, reset=False)
        shares, each = np.zeros((len(rows), len(self.classes_))), np.arange(len(rows))
        for tree, weight in zip(self.estimators_, self.weights_, strict=True):
            shares[each, _votes(tree, rows)] += weight
        return shares

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        winners = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[winners]
        return labels


def node_votes(tree: Any) -> NDArray[np.intp]:
    """Return the class that each node of a tree votes for."""
    votes: NDArray[np.intp] = tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)]
    return votes


def _votes(tree: Any, rows: NDArray[Any]) -> NDArray[np.intp]:
    votes: NDArray[np.intp] = node_votes(tree)[tree.tree_.apply(rows)]
    return votes


def _kappa(truth: NDArray[Any], votes: NDArray[Any], classes: int) -> float:
    """Return Cohen's kappa. scikit-learn's own function takes longer than growing a small tree."""
    if not len(truth):
        return 0.0
    chance = np.bincount(truth, minlength=classes) @ np.bincount(votes, minlength=classes) / len(truth) ** 2
    return float((np.mean(truth == votes) - chance) / (1 - chance)) if chance < 1 else 0.0
