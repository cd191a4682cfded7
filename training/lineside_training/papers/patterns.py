"""Wang and Zhuo's control-chart pattern recognition, beside statistical or shape features alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lineside.checks.pattern.features import MIN_WINDOW, PAPER, STATISTICAL
from lineside.core.errors import UserError
from lineside.core.records import Floats
from lineside.files.options import ReadOptions
from lineside.files.table import read_table
from lineside.synthetic.patterns import paper_windows
from lineside_training.estimators.progress import progress
from lineside_training.kinds.pattern.namer import feature_rows, namer
from lineside_training.papers.result import Figure, Reproduction, Trial

Labels = NDArray[np.str_]
Split = tuple[Floats, Floats, Labels, Labels]  # features to train and to test, then their labels

_METHODS = {  # the features, and the share of their variance that PCA keeps
    "statistical features alone": (slice(len(STATISTICAL)), None),
    "shape features alone": (slice(len(STATISTICAL), len(PAPER)), None),
    "all 41 features, PCA to 85 %": (slice(len(PAPER)), 0.85),
}
_OURS = "lineside's features and settings"
_MEASURES = ("accuracy", "abnormal called normal", "normal called abnormal")
_PUBLISHED_SIMULATED = ((73.05, 94.33, 96.6), (40.99, 1.14, 0.0), (15.1, 21.3, 20.0))  # by measure and method
_PUBLISHED_PUBLIC = ((67.3, 81.8, 98.1),)


def run(trial: Trial) -> Reproduction:
    """Compare the feature sets on the paper's generator, and on the named data set if there is one."""
    per_pattern = 10 if trial.quick else 100

    def simulated(seed: int) -> Split:
        rng = np.random.default_rng(seed)
        (train, labels), (test, _) = paper_windows(rng, per_pattern), paper_windows(rng, per_pattern)
        return feature_rows(train), feature_rows(test), np.array(labels), np.array(labels)

    figures = list(_figures("Eight simulated patterns", simulated, "normal", _PUBLISHED_SIMULATED, trial))
    data = f"the paper's generator, {per_pattern} windows a pattern to train and as many to test"
    notes = [
        "No classifier can average much over 96.6 % on this generator, so the published figure lies at its limit. "
        "The paper names its shape features without formulas, and its text has lost the trends' steepest slope, "
        "which is taken as 0.1 sigma a point. Its wavelet and raw-data rivals are not rerun."
    ]
    if trial.data:
        split = _read_named_set(trial.data)
        figures += _figures("The named data set", split, "", _PUBLISHED_PUBLIC, trial)
        data += f"; and {trial.data.name}, a quarter to train, beside the figures published for UCI's synthetic control"
    else:
        notes.append("Name UCI's synthetic control charts with --data, as a table with a `label` column, to add them.")
    return Reproduction(
        title="Control-chart patterns: PCA and SVM (Wang and Zhuo)", data=data, figures=figures, notes=notes
    )


def _figures(
    name: str, split: Callable[[int], Split], normal: str, published: tuple[tuple[float, ...], ...], trial: Trial
) -> Iterator[Figure]:
    """Yield each method's figures on one data set. `split` gives a seed's data, and `normal` is the good label."""
    runs = defaultdict(list)
    for seed in progress(trial.seeds, name):
        train, test, labels, truth = split(seed)
        answers = {
            method: _as_published(train[:, columns], labels, test[:, columns], kept, trial.quick)
            for method, (columns, kept) in _METHODS.items()
        }
        for method, predicted in (answers | {_OURS: namer().fit(train, labels).predict(test)}).items():
            shares = [predicted == truth, predicted[truth != normal] == normal, predicted[truth == normal] != normal]
            runs[method].append([100 * float(share.mean()) for share in shares[: len(published)]])
    for place, figures in enumerate(published):
        for (method, values), figure in zip(runs.items(), (*figures, None), strict=True):
            yield Figure(f"{name}, {_MEASURES[place]}", method, [value[place] for value in values], figure)


def _as_published(train: Floats, labels: Labels, test: Floats, kept: float | None, quick: bool) -> Labels:
    """Return the test windows' labels by the paper's method: scaling, PCA if `kept` is given, and a tuned SVM."""
    for step in [StandardScaler(), *([PCA(kept)] if kept else [])]:
        train, test = step.fit_transform(train), step.transform(test)
    grid = {"C": [10], "gamma": [0.03]} if quick else {"C": [1, 8, 64, 512], "gamma": [0.002, 0.008, 0.03, 0.125]}
    return np.asarray(GridSearchCV(SVC(), grid, cv=3).fit(train, labels).predict(test))


def _read_named_set(path: Path) -> Callable[[int], Split]:
    """Read a table of labelled windows, and return the function that splits it for a seed."""
    if path.is_dir():
        if len(tables := sorted(path.glob("*.csv"))) != 1:
            raise UserError(f"{path}: name the one table of labelled windows")
        path = tables[0]
    table = read_table(path, ReadOptions())
    label = table.find("label")
    points = [name for name in table.names if name != label and table.is_numeric(name)]
    if not label or len(points) < MIN_WINDOW:
        raise UserError(f"{path}: it takes a `label` column and at least {MIN_WINDOW} columns of numbers")
    windows, labels = np.column_stack([table.numbers(name) for name in points]), np.array(table.texts(label))
    if not np.isfinite(windows).all() or len(set(labels)) < 2 or np.unique(labels, return_counts=True)[1].min() < 12:
        raise UserError(f"{path}: it takes whole windows, and at least 12 of each of two labels or more")

    def split(seed: int) -> Split:
        train, test, known, truth = train_test_split(
            windows, labels, train_size=0.25, stratify=labels, random_state=seed
        )
        centre, sigma = train[:, 0].mean(), train[:, 0].std() or 1.0  # no pattern has moved far by its first point
        return feature_rows((train - centre) / sigma), feature_rows((test - centre) / sigma), known, truth

    return split
