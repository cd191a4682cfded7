"""A search for an estimator's parameters by particle swarm (Kennedy and Eberhart), used like GridSearchCV."""

from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils.validation import check_is_fitted

from lineside.core.records import Floats
from lineside_training.estimators.progress import progress

INERTIA, PULL = 0.729, 1.494  # Clerc and Kennedy's constriction, under which a swarm settles
# A place goes from 0 to 1 across each parameter's range, and a speed is the share of the range crossed in a step.
_START_SPEED, _MAX_SPEED = 0.2, 0.4


class ParticleSwarmSearch(BaseEstimator):
    """Finds the parameters with the best cross-validated score.

    `bounds` gives each parameter's least and greatest value, and the swarm flies on their logarithms. It stops after
    `steps`, or after `patience` steps without a better score.
    """

    def __init__(
        self,
        estimator: Any,
        bounds: dict[str, tuple[float, float]],
        *,
        scoring: Any = None,
        cv: Any = 3,
        particles: int = 20,
        steps: int = 100,
        patience: int | None = None,
        refit: bool = True,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.bounds = bounds
        self.scoring = scoring
        self.cv = cv
        self.particles = particles
        self.steps = steps
        self.patience = patience
        self.refit = refit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Floats, y: NDArray[Any]) -> Self:
        if not all(0 < low <= high for low, high in self.bounds.values()):
            raise ValueError(f"bounds must be positive and in order, and {self.bounds} arrived")
        rng = np.random.default_rng(self.random_state)
        folds = list(check_cv(self.cv, y, classifier=True).split(X, y))
        # A Latin hypercube, so that even a small swarm starts in every part of each range.
        strata = np.column_stack([rng.permutation(self.particles) for _ in self.bounds])
        places = (strata + rng.random(strata.shape)) / self.particles
        speeds = rng.uniform(-_START_SPEED, _START_SPEED, places.shape)
        best_places, best_scores = places.copy(), np.full(self.particles, -np.inf)
        self.history_: list[float] = []
        with Parallel(n_jobs=self.n_jobs) as parallel:
            for _ in progress(range(self.steps), "swarm steps"):
                trials = (delayed(_fitness)(self._estimator_at(place), X, y, folds, self.scoring) for place in places)
                scores = np.array(parallel(trials))
                better = scores > best_scores
                best_places[better], best_scores[better] = places[better], scores[better]
                leader = best_places[best_scores.argmax()]
                own, shared = PULL * rng.random((2, *places.shape))
                speeds = INERTIA * speeds + own * (best_places - places) + shared * (leader - places)
                places = np.clip(places + np.clip(speeds, -_MAX_SPEED, _MAX_SPEED), 0, 1)
                self.history_.append(float(best_scores.max()))
                if self._has_settled():
                    break
        self.best_score_, self.best_estimator_ = self.history_[-1], self._estimator_at(leader)
        self.best_params_ = {name: self.best_estimator_.get_params()[name] for name in self.bounds}
        if self.refit:
            self.best_estimator_.fit(X, y)
        return self

    def predict(self, X: Floats) -> NDArray[Any]:
        check_is_fitted(self)
        return np.asarray(self.best_estimator_.predict(X))

    def _has_settled(self) -> bool:
        if self.patience is None or len(self.history_) <= self.patience:
            return False
        return self.history_[-1] <= self.history_[-1 - self.patience]

    def _estimator_at(self, place: Floats) -> Any:
        """Return an unfitted estimator with the parameters that a particle's place stands for."""
        shares = zip(self.bounds.items(), place.tolist(), strict=True)
        return clone(self.estimator).set_params(
            **{name: low * (high / low) ** at for (name, (low, high)), at in shares}
        )


def _fitness(estimator: Any, X: Floats, y: NDArray[Any], folds: list[Any], scoring: Any) -> float:
    return float(cross_val_score(estimator, X, y, cv=folds, scoring=scoring, error_score="raise").mean())
