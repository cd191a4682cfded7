"""How large a named pattern is and where it began, by maximum likelihood over every onset."""

import math
from typing import NamedTuple

import numpy as np

from lineside.records import Floats

REACH = 64  # points that are searched for the onset
SPREAD = "spread"  # more scatter: not among the paper's patterns, but a line has it

_AGES = np.arange(1.0, REACH + 1)
_RAMP_SQUARES = np.cumsum(_AGES**2)
_SIGNS = (-1.0) ** _AGES
_PERIODS = 128 / np.arange(4.0, 52)
_WAVES = np.exp(2j * np.pi * _AGES / _PERIODS[:, None])


class Fit(NamedTuple):
    gain: float  # log-likelihood ratio
    age: int  # points since the onset, the newest included
    size: float  # in sigmas: the shift, the slope a point, the amplitude, or the scatter
    shape: str
    period: float = 0.0


def _sized(shape: str, sums: Floats, squares: Floats, sign: int) -> Fit:
    along = np.maximum(sign * sums, 0) if sign else np.abs(sums)
    gains = along * along / squares[: len(sums)]
    best = int(gains.argmax())
    return Fit(gains.item(best) / 2, best + 1, along.item(best) / squares.item(best) * (sign or 1), shape)


def _cycle(newest_first: Floats) -> Fit:
    count = len(newest_first)
    sums = np.abs((_WAVES[:, :count] * newest_first).cumsum(axis=1))
    # Under half a turn, a sine and a cosine fit anything, so each cycle is taken to have lasted that long.
    ages = np.maximum(_AGES[:count], _PERIODS[:, None] / 2)
    gains = sums * sums / ages
    row, best = divmod(int(gains.argmax()), count)
    return Fit(
        gains.item(row, best), best + 1, 2 * sums.item(row, best) / ages.item(row, best), "cyclic", _PERIODS.item(row)
    )


def _scatter(newest_first: Floats, shape: str) -> Fit:
    ages = _AGES[: len(newest_first)]
    variances = (newest_first * newest_first).cumsum() / ages
    bounded = np.maximum(variances, 1) if shape == SPREAD else variances.clip(0.04, 1)
    gains = ages * (variances - variances / bounded - np.log(bounded))
    best = int(gains.argmax())
    return Fit(gains.item(best) / 2, best + 1, math.sqrt(variances.item(best)), shape)


def _fit(newest_first: Floats, shape: str) -> Fit:
    sign = -1 if shape.endswith("down") else 1
    if shape.startswith("shift"):
        return _sized(shape, newest_first.cumsum(), _AGES, sign)
    if shape.startswith("trend"):
        return _sized(shape, newest_first.cumsum().cumsum(), _RAMP_SQUARES, sign)
    if shape == "systematic":
        return _sized(shape, (newest_first * _SIGNS[: len(newest_first)]).cumsum(), _AGES, 0)
    return _cycle(newest_first) if shape == "cyclic" else _scatter(newest_first, shape)


SHAPES = ("shift-up", "shift-down", "trend-up", "trend-down", "systematic", "cyclic", "stratification")


def fit(levels: list[float], label: str) -> Fit:
    """The shape that the label names, or the best of all for a label of the user's own."""
    newest_first = np.array(levels[: -REACH - 1 : -1])
    fits = (_fit(newest_first, shape) for shape in ([label] if label in SHAPES else SHAPES))
    named = max(fits, key=lambda fit: fit.gain - 2 * bool(fit.period))  # a cycle has two more things to choose
    spread = _scatter(newest_first, SPREAD)
    return spread if 0.7 * spread.gain > named.gain else named


def settled(levels: list[float], earlier: str, autocorrelation: float) -> tuple[str, float]:
    """Shift or trend, and its size, from all the points of an alarm whose onset the namer no longer sees."""
    points = np.array(levels)
    time = np.arange(len(points)) - (len(points) - 1) / 2
    slope, level = float(time @ points / (time @ time)), float(points[-32:].mean())
    outward = slope * math.copysign(1, level) * math.sqrt(time @ time * (1 - autocorrelation) / (1 + autocorrelation))
    trend = outward > 4 or (earlier.startswith("trend") and outward > 1.5)  # in standard errors
    return f"{'trend' if trend else 'shift'}-{'up' if level > 0 else 'down'}", slope if trend else level
