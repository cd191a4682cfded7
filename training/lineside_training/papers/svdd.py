"""Tong et al.: multi-class SVDD with negative samples, on Iris and on a Sallen-Key filter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lineside.core.errors import UserError
from lineside.core.records import Floats
from lineside.synthetic import sallen_key
from lineside_training.estimators.multi_svdd import MultiSVDD
from lineside_training.papers.result import Figure, Reproduction, Trial

PLAIN, NEGATIVES = "multi-class SVDD", "with negative samples"
BOARDS = 15  # of each condition to train, and as many to test


def run(trial: Trial) -> Reproduction:
    """Compare SVDD with and without negative samples, on Iris and on the simulated filter."""
    if trial.data:
        raise UserError("the SVDD paper runs on Iris and a simulated filter, and takes no --data")
    return Reproduction(
        title="Multi-class SVDD with negative samples (Tong et al.)",
        data="Iris, as in the paper, and a simulated Sallen-Key filter with our own component and fault values.",
        figures=[*_iris_figures(), *_filter_figures(trial, 0.5), *_filter_figures(trial, 0.2)],
        notes=[
            "The paper's text has lost its rule for a row in several spheres or in none, so Iris is scored by two: the "
            "least distance in radii, and lineside's own, the greatest kernel sum over its value on the surface.",
            "It has also lost the filter's values, features and accuracies. The features here: the output's amplitude "
            "and phase at the paper's 10 kHz, standardised, and the rule is the distance in radii. At 20 % the faults "
            "overlap, as the paper's did. The SVMs have the spheres' kernel and C = 100.",
        ],
    )


def iris_split() -> tuple[Floats, NDArray[np.str_], Floats, NDArray[np.str_]]:
    """Return petal length and width of the first 25 of each species and their labels, then the last 25 and theirs."""
    iris = load_iris()
    petals, species, first = iris.data[:, 2:], iris.target_names[iris.target], np.arange(150) % 50 < 25
    return petals[first], species[first], petals[~first], species[~first]


def _iris_figures() -> list[Figure]:
    train, train_labels, test, test_labels = iris_split()
    by_radii, by_kernel, areas = [], [], []
    for method, rounds, published_accuracy, published_area in ((PLAIN, 0, "lower", 0.960), (NEGATIVES, 5, 96.0, 0.996)):
        model = MultiSVDD(sigma=0.35, reject=0.05, rounds=rounds).fit(train, train_labels)
        right = model.predict(test) == test_labels
        by_radii.append(Figure("Iris, accuracy by distance in radii", method, [100 * right.mean()], published_accuracy))
        right = model.classes_[model.nearness(test).argmax(axis=1)] == test_labels
        by_kernel.append(Figure("Iris, accuracy by lineside's rule", method, [100 * right.mean()], published_accuracy))
        found = roc_auc_score(test_labels == "virginica", model.spheres_[-1].decision_function(test))
        areas.append(Figure("Iris, virginica's AUC", method, [found], published_area, "", 3))
    return by_kernel + by_radii + areas


def _filter_figures(trial: Trial, fault_size: float) -> list[Figure]:
    """Return each method's accuracy on simulated filters whose faulty component is off by the share `fault_size`."""
    at_10_khz = [name.endswith("_10khz") for name in sallen_key.UNITS]
    svm = SVC(C=100, gamma=1 / 5**2)
    methods: dict[str, Any] = {
        PLAIN: MultiSVDD(sigma=5, reject=0.03, rounds=0),
        NEGATIVES: MultiSVDD(sigma=5, reject=0.03),
        "SVM, one against one": svm,
        "SVM, one against the rest": OneVsRestClassifier(svm),
    }
    conditions = [sallen_key.GOOD, *sallen_key.FAULTS] * BOARDS
    accuracies: dict[str, list[float]] = {method: [] for method in methods}
    for seed in trial.seeds:
        random = np.random.default_rng(seed)
        train, test = (sallen_key.measure(conditions, random, fault_size)[:, at_10_khz] for _ in range(2))
        for method, model in methods.items():
            fitted = make_pipeline(StandardScaler(), model).fit(train, conditions)
            accuracies[method].append(100 * fitted.score(test, conditions))
    return [
        Figure(
            f"Filter, faults of {100 * fault_size:.0f} %, accuracy",
            method,
            values,
            "best" if method == NEGATIVES else "lower",
        )
        for method, values in accuracies.items()
    ]
