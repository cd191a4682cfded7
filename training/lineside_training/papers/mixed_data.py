"""SVM control and diagnosis of mixed data, on the paper's own generators."""

import warnings
from collections import defaultdict
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from lineside.core.errors import UserError
from lineside.core.records import Floats
from lineside_training.estimators.progress import progress
from lineside_training.papers.result import Figure, Reproduction, Trial

KERNELS = {"linear": "linear", "polynomial": "poly", "RBF": "rbf", "sigmoid": "sigmoid"}
GRID = 2.0 ** np.arange(-4, 5, 2)
SEARCH_SUBGROUPS = 600
MAX_ITERATIONS = 50_000  # the polynomial kernel hardly converges at the far corner of the grid


class _Case(NamedTuple):
    """One of the paper's simulated processes."""

    mixed: bool  # a normal variable, a flag and a count; otherwise two normal variables
    rho: float  # the correlation between them
    size: int  # rows in a subgroup
    shift: float  # of a variable that has moved, in σ


# The first case tries all four kernels, and the rest the better two.
CASES = [
    _Case(mixed=False, rho=0.3, size=10, shift=1),
    _Case(mixed=False, rho=0.3, size=10, shift=2),
    _Case(mixed=False, rho=0.3, size=5, shift=1),
    _Case(mixed=False, rho=0.3, size=20, shift=1),
    _Case(mixed=False, rho=-0.7, size=10, shift=1),
    _Case(mixed=False, rho=0.7, size=10, shift=1),
    _Case(mixed=True, rho=0.3, size=10, shift=1),
    _Case(mixed=True, rho=0.7, size=10, shift=1),
]
POWER_RATIO = "SVM's power over Hotelling's"  # the only figure that is not a percentage
PUBLISHED: dict[tuple[str, str], float | str] = {
    **{(f"mixed, ρ {rho}, n 10, 1σ: accuracy", kernel): "above 93" for rho in (0.3, 0.7) for kernel in KERNELS},
    ("normal, ρ 0.7, n 10, 1σ: beside Hotelling", "false alarms of both"): 2.6,
    ("normal, ρ 0.7, n 10, 1σ: beside Hotelling", POWER_RATIO): "just below 1",
    ("mixed, ρ 0.7, n 10, 1σ: beside Hotelling", "false alarms of both"): 2.5,
    ("mixed, ρ 0.7, n 10, 1σ: beside Hotelling", POWER_RATIO): "above 1.5",
}


def normal_rows(rng: np.random.Generator, count: int, rho: float, shift: ArrayLike) -> Floats:
    """Draw rows of equally correlated standard normal variables, one for each entry of `shift`."""
    means = np.asarray(shift, float)
    return rng.multivariate_normal(means, rho + (1 - rho) * np.eye(len(means)), count)


def mixed_rows(rng: np.random.Generator, count: int, rho: float, shift: ArrayLike = (0, 0, 0)) -> Floats:
    """Draw rows of N(0, 1), Bernoulli(0.2) and Poisson(3), joined by a Gaussian copula. `shift` is in each one's σ."""
    normal, flag, counted = np.asarray(shift, float)
    latent = normal_rows(rng, count, rho, np.zeros(3))
    shares = stats.norm.cdf(latent)
    counts = np.searchsorted(stats.poisson.cdf(np.arange(60), 3 + np.sqrt(3) * counted), shares[:, 2])
    return np.column_stack([latent[:, 0] + normal, shares[:, 1] > 0.8 - 0.4 * flag, counts])


def subgroup_features(subgroups: Floats, correlations: bool) -> Floats:
    """Return each subgroup's means, standard deviations, and the correlation or covariance of each pair."""
    means, sigmas = subgroups.mean(axis=1), subgroups.std(axis=1, ddof=1)
    left, right = np.triu_indices(subgroups.shape[2], 1)
    centred = subgroups - means[:, None]
    pairs = (centred[..., left] * centred[..., right]).sum(axis=1) / (subgroups.shape[1] - 1)
    return np.hstack([means, sigmas, pairs / (sigmas[:, left] * sigmas[:, right]) if correlations else pairs])


def run(trial: Trial) -> Reproduction:
    """Run the paper's cases on its own generators."""
    if trial.data:
        raise UserError("mixed-data runs on the paper's own generators, and takes no --data")
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    cases = [CASES[0], CASES[-1]] if trial.quick else CASES
    for case in progress(cases, "cases"):
        tuned: dict[str, dict[str, float]] = {}
        for seed in trial.seeds:
            for key, value in _run_case(case, np.random.default_rng(seed), tuned, trial.quick).items():
                values[key].append(value)
    figures = []
    for key, found in values.items():
        ratio = key[1] == POWER_RATIO
        figures.append(Figure(*key, found, PUBLISHED.get(key), unit="" if ratio else "%", digits=2 if ratio else 1))
    return Reproduction(
        title="Mixed data: SVM control and diagnosis",
        data="the paper's generators. It does not say how it correlates its variables; here a Gaussian copula does.",
        figures=figures,
        notes=[
            f"To save hours, C and γ are searched in steps of 4 and not of √2, on {SEARCH_SUBGROUPS} training "
            "subgroups of the first seed, and the diagnosis uses the same values. Features are standardised.",
            "Hotelling's limit is the χ² quantile of the SVM's false alarms on its training set, as in the paper.",
        ],
    )


def _run_case(
    case: _Case, rng: np.random.Generator, tuned: dict[str, Any], quick: bool
) -> dict[tuple[str, str], float]:
    """Simulate one case, and return its figures by experiment and method.

    `tuned` holds each kernel's parameters. They are searched for at the first seed, and kept there for the others.
    """
    mixed, rho, size, shift = case
    k = 3 if mixed else 2  # variables
    draw = mixed_rows if mixed else normal_rows
    each = 20 if quick else 500  # subgroups for each way of moving
    shifts = np.array(list(product((0, shift), repeat=k)))  # the first row is the process in control
    out_of_control = [each] * (len(shifts) - 1)
    counts = [sum(out_of_control), *out_of_control]
    moved = np.repeat(np.arange(len(shifts)), counts)  # each subgroup's row of `shifts`

    def simulate() -> Floats:
        rows = np.vstack([draw(rng, count * size, rho, by) for by, count in zip(shifts, counts, strict=True)])
        return subgroup_features(rows.reshape(-1, size, k), correlations=not mixed)

    train, test = simulate(), simulate()
    means = test[:, :k]
    train, test = ((features - train.mean(axis=0)) / train.std(axis=0) for features in (train, test))
    name, found = f"{'mixed' if mixed else 'normal'}, ρ {rho}, n {size}, {shift}σ", {}
    kernels = list(KERNELS) if case == CASES[0] else ["polynomial", "RBF"]
    svms = {}
    for kernel in kernels:
        if kernel not in tuned:
            tuned[kernel] = _search(KERNELS[kernel], train, moved > 0, rng, quick)
        svms[kernel] = _fitted(SVC(**tuned[kernel]), train, moved > 0)
        found[f"{name}: accuracy", kernel] = 100 * svms[kernel].score(test, moved > 0)
    if mixed or len(kernels) == len(KERNELS):
        for kernel in ("polynomial", "RBF"):
            accuracy = _fitted(SVC(**tuned[kernel]), train, moved).score(test, moved)
            found[f"{name}: which variables moved", kernel] = 100 * accuracy
    if rho == 0.7:  # the paper compares with Hotelling's T² only at this correlation
        alpha = max(svms["RBF"].predict(train[moved == 0]).mean(), 1 / counts[0])
        known = draw(rng, 200_000, rho, np.zeros(k))
        centred = means[moved > 0] - known.mean(axis=0)
        t2 = size * ((centred @ np.linalg.inv(np.cov(known.T))) * centred).sum(axis=1)
        svm, hotelling = svms["RBF"].predict(test[moved > 0]).mean(), (t2 > stats.chi2.isf(alpha, k)).mean()
        shares = {"false alarms of both": alpha, "SVM's power": svm, "Hotelling's power": hotelling}
        found |= {(f"{name}: beside Hotelling", what): 100 * share for what, share in shares.items()}
        found[f"{name}: beside Hotelling", POWER_RATIO] = svm / hotelling
    return found


def _search(kernel: str, features: Floats, faulty: NDArray[np.bool_], rng: np.random.Generator, quick: bool) -> Any:
    """Return the SVM's parameters for one kernel, from a grid search on some of the subgroups."""
    some, steps = rng.permutation(len(features))[:SEARCH_SUBGROUPS], GRID[:1] if quick else GRID
    grid = {"C": steps} if kernel == "linear" else {"C": steps, "gamma": steps}
    fixed = {"kernel": kernel, "coef0": float(kernel == "poly")}  # or a cubic would lack its lower powers
    search = GridSearchCV(SVC(**fixed, max_iter=MAX_ITERATIONS), grid, cv=5, refit=False)
    return fixed | {"max_iter": 40 * MAX_ITERATIONS} | _fitted(search, features[some], faulty[some]).best_params_


def _fitted(estimator: Any, features: Floats, classes: NDArray[Any]) -> Any:
    """Fit the estimator, without a warning if it stops at its limit of iterations."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return estimator.fit(features, classes)
