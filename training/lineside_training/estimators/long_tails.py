"""Finds the columns whose tails are longer than normal ones, and how hard to draw each in.

A few hundred rows hold too few of a long tail's far values to set a threshold by. Once drawn in, the tail is about
normal, and the threshold can be extrapolated as for any other data.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.stats import norm

from lineside.checks.squash import Squash
from lineside.core.records import Floats

FEWEST_VALUES = 12  # a column with fewer different ones is a flag, a count or a very coarse gauge
ENOUGH_ROWS = 3000  # from here on, a record shows its tails as far as the default budget reaches

# Distances are in the σ of a column's middle two thirds, from its median.
_KNEE = 1.5
_CHANCE = 0.005  # that one side of a normal column is taken for a long tail
_SIGMA_ERROR = 1.7  # over the root of the rows: how far that σ may be too small
_AS_IT_IS = 1e9  # a softness that changes nothing
# Where this share of the sides has a long tail, and the rows are few, the others have probably only not shown theirs.
_WIDESPREAD, _SUSPECT_SOFTNESS = 0.1, 1.5
_HABIT = 0.6  # where more of the columns than this are long on one side, none is taken as shorter than their median


def least_step(values: Floats) -> float:
    """Return the last digit of the gauge, as far as the values show it, or 0 if they are all equal."""
    steps = np.diff(np.unique(values))
    return float(steps.min()) if steps.size else 0.0


def finely_measured(rows: Floats) -> NDArray[np.bool_]:
    """Return which columns take enough different values to have a tail, or a course."""
    return np.array([len(np.unique(column)) >= FEWEST_VALUES for column in rows.T])


def long_sides(rows: Floats, is_fine: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return, for the low side and the high side of each column, whether it reaches further than a normal one would."""
    normal_reach = norm.isf(_CHANCE / len(rows)) * (1 + _SIGMA_ERROR / math.sqrt(len(rows)))
    return np.asarray((_reach(rows) > normal_reach) & is_fine)


def are_widespread(is_long: NDArray[np.bool_], is_fine: NDArray[np.bool_]) -> bool:
    """Return whether long tails are common among the columns, and not the quirk of one channel."""
    return bool(is_long.sum() >= max(2, _WIDESPREAD * 2 * is_fine.sum()))


def fit_squash(rows: Floats, is_fine: NDArray[np.bool_], kept: float, *, is_short: bool) -> Squash | None:
    """Return what brings each long tail's farthest value to where a normal one's would lie, if there is any.

    `kept` is the σ that a value gains at least, each time that it goes as far again as the farthest in training.
    `is_short` is of the whole record, so that a fold of it is treated alike.
    """
    is_long, reach = long_sides(rows, is_fine), _reach(rows)
    if not is_long.any():
        return None
    softness = np.full(is_long.shape, _AS_IT_IS)
    if are_widespread(is_long, is_fine) and is_short:
        softness[:, is_fine] = _SUSPECT_SOFTNESS
        for side in np.flatnonzero(is_long.sum(axis=1) > _HABIT * is_fine.sum()):
            reach[side, is_fine] = np.maximum(reach[side, is_fine], np.median(reach[side, is_long[side]]))
            is_long[side] = is_fine
    landing = norm.isf(0.5 / len(rows))
    fitted = [_softness(one - _KNEE, max(landing - _KNEE - kept, kept)) for one in reach[is_long].tolist()]
    softness[is_long] = np.minimum(softness[is_long], fitted)
    slope = np.where(softness < _AS_IT_IS, kept / np.maximum(reach - _KNEE, landing), 0)
    middle, sigma = _body(rows)
    return Squash(middle - _KNEE * sigma, middle + _KNEE * sigma, *(softness * sigma), *slope)


def _body(rows: Floats) -> tuple[Floats, Floats]:
    """Return each column's median and σ, whatever its tails. Where most values are equal, the rest give the σ."""
    low, middle, high = np.quantile(rows, [0.16, 0.5, 0.84], axis=0)
    mean_distance = np.abs(rows - middle).mean(axis=0)
    return middle, np.maximum(np.where(high - low > 1e-3 * mean_distance, (high - low) / 2, mean_distance), 1e-12)


def _reach(rows: Floats) -> Floats:
    """Return how many σ each column's lowest and highest value lie from its median."""
    middle, sigma = _body(rows)
    return np.asarray(np.array([middle - rows.min(axis=0), rows.max(axis=0) - middle]) / sigma)


def _softness(beyond_knee: float, wanted: float) -> float:
    """Return the softness that turns the one distance beyond the knee into the other, smaller one."""
    return float(brentq(lambda softness: softness * math.log1p(beyond_knee / softness) - wanted, 1e-9, _AS_IT_IS))
