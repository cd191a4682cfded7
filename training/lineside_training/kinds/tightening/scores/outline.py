"""A curve's outline in six numbers, judged by Hotelling's T²: friction in each quarter, total angle and stiffness.

Thirty curves say little about the fifty columns of the distance, but enough about six. Each is the logarithm of a mean
over a long stretch, and so close to normal. The threshold can therefore come from theory, where the distance's has to
be extrapolated with a wide margin.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, chdtrc, fdtri
from scipy.stats import skewtest

from lineside.checks.tightening.features import NAMES, columns
from lineside.core.records import Floats
from lineside_training.export.graph import FEATURES, Graph

_QUARTERS = np.split(columns("whole"), 4)
_UPPER_RAMP = columns("rise")[2:]  # the angles from 60 % of the peak and more
_MEANS = [*_QUARTERS, columns("angle"), _UPPER_RAMP]
_COUNT = len(_MEANS)
_AVERAGING = np.array([np.isin(np.arange(len(NAMES)), own) / len(own) for own in _MEANS]).T
_LEAST_SCATTER = 0.003  # as a share of each value, so that a trifle never looks like a fault
_HIGHEST = 10  # held-out scores that are compared with the theory
_BEYOND_CHANCE = 0.002  # for any one of those, or for the skew of any one quarter


class Outline:
    """Scores a curve's outline by its Mahalanobis distance from the good ones.

    Each coarseness has its own means and covariance.
    """

    def __init__(self, by_coarseness: list[Floats], curves: int) -> None:
        weights, offsets = [], []
        for rows in by_coarseness:
            outlines = rows @ _AVERAGING
            covariance = np.cov(outlines.T, ddof=0) * curves / (curves - 1) + _LEAST_SCATTER**2 * np.eye(_COUNT)
            whitening = np.linalg.cholesky(np.linalg.inv(covariance))
            weights.append(_AVERAGING @ whitening)
            offsets.append(-outlines.mean(axis=0) @ whitening)
        self._weights, self._offsets = np.hstack(weights), np.concatenate(offsets)

    def __call__(self, rows: Floats, coarseness: NDArray[np.intp]) -> Floats:
        whitened = (rows @ self._weights + self._offsets).reshape(len(rows), -1, _COUNT)
        return np.asarray(np.linalg.norm(whitened[np.arange(len(rows)), coarseness], axis=1))

    def export(self, graph: Graph, coarseness: str) -> str:
        whitened = graph.op("Gemm", FEATURES, self._weights, self._offsets)
        apart = graph.op("Reshape", whitened, graph.constant([0, -1, _COUNT], np.int64))
        lengths = graph.op("ReduceL2", apart, graph.constant([2], np.int64), keepdims=0)
        column = graph.op("Unsqueeze", coarseness, graph.constant([1], np.int64))
        return graph.op("GatherElements", lengths, column, axis=1)


def normal_thresholds(curves: int, every: Floats) -> Floats:
    """Return the scores that a new good curve passes once in `every`, if outlines are normal."""
    spare = curves - _COUNT
    return np.asarray(np.sqrt(_COUNT * (curves**2 - 1) / (curves * spare) * fdtri(_COUNT, spare, 1 - 1 / every)))


def as_if_fitted_to(scores: Floats, fitted_to: int, curves: int) -> Floats:
    """Return the scores that are as rare for a model of `curves` as these are for one that was `fitted_to` fewer."""
    growth = np.expm1(_chi_squared(scores, fitted_to) / _bartlett_factor(curves))
    return np.asarray(np.sqrt(growth * (curves**2 - 1) / curves))


def look_normal(rows: Floats, held_out: Floats) -> bool:
    """Whether the theory fits these good curves, given the features and the held-out score of each.

    It does not if friction is skewed, as in a mix of new and worn threads, or if the highest scores are too high.
    """
    friction = rows @ _AVERAGING[:, : len(_QUARTERS)]
    varying = friction[:, friction.std(axis=0) > _LEAST_SCATTER]
    if varying.size and skewtest(varying).pvalue.min() < _BEYOND_CHANCE:
        return False
    chances = np.sort(chdtrc(_COUNT, _chi_squared(held_out, len(rows))))[:_HIGHEST]
    rank = np.arange(1, len(chances) + 1)
    # The k-th lowest of n even chances has a beta distribution.
    return bool(betainc(rank, len(rows) + 1 - rank, chances).min() > _BEYOND_CHANCE)


def _chi_squared(scores: Floats, curves: int) -> Floats:
    """Return Bartlett's transform of T², which is distributed alike for any number of curves."""
    return np.asarray(_bartlett_factor(curves) * np.log1p(scores**2 * curves / (curves**2 - 1)))


def _bartlett_factor(curves: int) -> float:
    return max(curves - 1 - _COUNT / 2, 1)
