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

from lineside.errors import UserError
from lineside.records import Floats
from lineside.simulators import sallen_key
from lineside_training.estimators.multi_svdd import MultiSVDD
from lineside_training.papers.result import Figure, Result, Trial

PLAIN, NEGATIVES = "multi-class SVDD", "with negative samples"
BOARDS = 15  # of each condition to train, and as many to test


def run(trial: Trial) -> Result:
    if trial.data:
        raise UserError("the SVDD paper runs on Iris and a simulated filter, and takes no --data")
    return Result(
        title="Multi-class SVDD with negative samples (Tong et al.)",
        data="Iris, as in the paper, and a simulated Sallen-Key filter with our own component and fault values.",
        figures=[*_iris(), *_filter(trial, [0, 3], "Filter at 10 kHz"), *_filter(trial, slice(None), "Filter, swept")],
        notes=[
            "The paper drives the filter at 10 kHz, but our copy does not say which features it takes, and has lost "
            "its table of accuracies. Here they are the output's amplitude and phase, standardised: at 10 kHz alone, "
            "and at the three frequencies of the shipped example. The SVMs have the spheres' kernel and C = 100."
        ],
    )


def iris_split() -> tuple[Floats, NDArray[np.str_], Floats, NDArray[np.str_]]:
    """Petal length and width: the first 25 of each species and their labels, then the last 25 and theirs."""
    iris = load_iris()
    petals, species, first = iris.data[:, 2:], iris.target_names[iris.target], np.arange(150) % 50 < 25
    return petals[first], species[first], petals[~first], species[~first]


def _iris() -> list[Figure]:
    train, train_labels, test, test_labels = iris_split()
    accuracies, areas = [], []
    for method, rounds, accuracy, area in ((PLAIN, 0, "lower", 0.960), (NEGATIVES, 5, 96.0, 0.996)):
        model = MultiSVDD(sigma=0.35, reject=0.05, rounds=rounds).fit(train, train_labels)
        accuracies.append(Figure("Iris, accuracy", method, [100 * model.score(test, test_labels)], accuracy))
        inside = model.spheres_[-1].decision_function(test)
        areas.append(
            Figure("Iris, virginica's AUC", method, [roc_auc_score(test_labels == "virginica", inside)], area, "", 3)
        )
    return accuracies + areas


def _filter(trial: Trial, columns: list[int] | slice, name: str) -> list[Figure]:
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
        train, test = (sallen_key.measure(conditions, random)[:, columns] for _ in range(2))
        for method, model in methods.items():
            fitted = make_pipeline(StandardScaler(), model).fit(train, conditions)
            accuracies[method].append(100 * fitted.score(test, conditions))
    return [
        Figure(f"{name}, accuracy", method, values, "best" if method == NEGATIVES else "lower")
        for method, values in accuracies.items()
    ]
