"""Chooses what a defect model reads. It looks at the labels, so it is run again inside every fold."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

from lineside.checks.defect.features import OPERATIONS, Inputs, Pair, Preparer, with_pairs
from lineside.core.records import Floats

Mask = NDArray[np.bool_]

PAIRED_COLUMNS = 8  # the most telling; pairs of all would grow as the square, and some would fit by luck
MAX_PAIRS = 6
MIN_PAIR_SHARE = 0.04  # of all that the columns and pairs explain
_CHOOSING_ROWS = (3000, 1000)  # the most good parts and defects that the choice looks at


def thinned(defect: Mask, goods: int, defects: int) -> NDArray[np.intp]:
    """Return at most so many rows of each class, drawn at random."""
    rng = np.random.default_rng(0)
    kept = [rng.permutation(np.flatnonzero(rows))[:most] for rows, most in ((~defect, goods), (defect, defects))]
    return np.sort(np.concatenate(kept))


def balancing(defect: Mask) -> Floats:
    """Return a weight for each row, so that the defects together count as much as the good parts."""
    return np.asarray(np.where(defect, 0.5 / defect.mean(), 0.5 / (1 - defect.mean())))


def plain_inputs(matrix: Floats) -> Inputs:
    """Return inputs that are simply every column, for which no labels are needed."""
    usual = [float(np.median(known)) if len(known := column[np.isfinite(column)]) else 0.0 for column in matrix.T]
    return _scaled(np.where(np.isfinite(matrix), matrix, usual), usual, [], list(range(len(usual))))


def fit_inputs(matrix: Floats, defect: Mask, paired: bool) -> Inputs:
    """Choose the inputs and their order of merit. With `paired`, telling pairs of columns are added."""
    rows = thinned(defect, *_CHOOSING_ROWS)
    matrix, defect = matrix[rows], defect[rows]
    inputs = plain_inputs(matrix)
    filled, order = Preparer(inputs).filled(matrix), _by_merit(inputs, matrix, defect)
    pairs = _telling_pairs(filled, defect, order) if paired else []
    if pairs:
        order = _by_merit(_scaled(filled, inputs.usual, pairs, list(range(len(order) + len(pairs)))), matrix, defect)
    return _scaled(filled, inputs.usual, pairs, order)


def _scaled(filled: Floats, usual: list[float], pairs: list[Pair], order: list[int]) -> Inputs:
    """Return these inputs, each with a centre and a scale that its farthest 1 % on either side do not sway."""
    values = with_pairs(filled, pairs)[:, order]
    tamed = np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0))
    scale = np.where(np.ptp(tamed, axis=0) > 0, tamed.std(axis=0), np.maximum(np.ptp(values, axis=0) / 4, 1e-9))
    return Inputs(usual=usual, pairs=pairs, order=order, centre=tamed.mean(axis=0).tolist(), scale=scale.tolist())


def _by_merit(inputs: Inputs, matrix: Floats, defect: Mask) -> list[int]:
    """Order the columns by a forest's importances, which also see one that is bad at both ends or beside another."""
    forest = ExtraTreesRegressor(60, max_features=0.3, max_leaf_nodes=24, min_samples_leaf=8, random_state=0)
    forest.fit(Preparer(inputs).features(matrix), defect, balancing(defect))
    return [int(column) for column in np.argsort(-forest.feature_importances_, kind="stable")]


def _telling_pairs(filled: Floats, defect: Mask, order: list[int]) -> list[Pair]:
    """Return the pairs that add most. Boosting takes one up only for what is unexplained, so it skips near copies."""
    columns = [column for column in order[: 2 * PAIRED_COLUMNS] if len(np.unique(filled[:, column])) > 2]
    columns = columns[:PAIRED_COLUMNS]
    pairs = [
        Pair(left, operation, right)
        for left, right in combinations(columns, 2)
        for operation in OPERATIONS
        if operation != "/" or filled[:, right].min() > 0
    ]
    if not pairs:
        return []
    values = with_pairs(filled, pairs)[:, [*columns, *range(filled.shape[1], filled.shape[1] + len(pairs))]]
    boosting = GradientBoostingRegressor(n_estimators=30, learning_rate=0.2, max_features=0.4, random_state=0)
    shares = boosting.fit(rankdata(values, axis=0), defect).feature_importances_
    shares = shares[len(columns) :]
    return [pairs[at] for at in np.argsort(-shares, kind="stable")[:MAX_PAIRS] if shares[at] >= MIN_PAIR_SHARE]
