"""How large a named pattern is and where it began, by maximum likelihood over every onset."""

import math
from typing import NamedTuple

import numpy as np

from lineside.core.records import Floats

REACH = 64  # points that are searched for the onset
SPREAD = "spread"  # more scatter: not among the paper's patterns, but a line has it
SHAPES = ("shift-up", "shift-down", "trend-up", "trend-down", "systematic", "stratification", SPREAD, "cyclic")

_DECISIVE = 5.0  # a log-likelihood ratio of 150 to 1
_CYCLE_FREEDOM = 3.0  # what a cycle gains on plain noise by choosing its period and phase
_SPREAD_WEIGHT = 0.7  # any large pattern is also more scatter, so that counts for less
_LEAST_VARIANCE = 0.04  # or two equal readings would be boundless evidence of stratification
_TREND_ERRORS, _TREND_KEPT_ERRORS = 4, 1.5  # standard errors of a slope away from the centre
_AGES = np.arange(1.0, REACH + 1)
_PERIODS = 128 / np.concatenate([np.arange(2, 8, 0.5), np.arange(8, 52)])  # from 64 points down to 2.5
_WAVES = np.exp(2j * np.pi * _AGES / _PERIODS[:, None])
_WAVE_AGES = np.maximum(_AGES, _PERIODS[:, None] / 2)  # under half a turn, a sine and a cosine would fit anything

# By point, newest first, then by shape and age.
_RAMPS = np.maximum(_AGES - _AGES[:, None] + 1, 0)
_LINEAR = np.stack([_RAMPS > 0, _RAMPS, (_RAMPS > 0) * (-1.0) ** _AGES[:, None]], axis=1)
_NORMS = np.linalg.norm(_LINEAR, axis=0)
_UNITS = (_LINEAR / _NORMS).reshape(REACH, -1)


class ShapeFit(NamedTuple):
    """One shape at its likeliest size and onset. Fits compare by their gain, so `max` gives the likeliest."""

    gain: float  # log-likelihood ratio
    age: int  # points since the onset, the newest included
    size: float  # in sigmas: the shift, the slope a point, the amplitude, or the scatter
    shape: str
    period: float = 0.0


def fit(levels: list[float], label: str) -> ShapeFit:
    """Fit the shape that the label names, or another that is decisively likelier.

    The namer can be wrong, as it sees fewer points, clipped. A label of the user's own gets the likeliest shape.
    """
    newest_first = np.array(levels[: -REACH - 1 : -1])
    fits = _plain_fits(newest_first)
    named = next((one for one in fits if one.shape == label), None)
    if not named or max(fits).gain > named.gain + _DECISIVE:
        fits.append(_cycle(newest_first))  # it costs as much as all the others
        named = fits[-1] if label == "cyclic" else named
    best = max(fits)
    # The namer does not know more scatter, so that needs no margin.
    margin = 0.0 if best.shape == SPREAD else _DECISIVE
    return named if named and best.gain <= named.gain + margin else best


def _plain_fits(newest_first: Floats) -> list[ShapeFit]:
    """Fit every shape but the cycle."""
    count = len(newest_first)
    shift, trend, alternation = (newest_first @ _UNITS[:count]).reshape(3, REACH)[:, :count]
    ages = _AGES[:count]
    variances = (newest_first * newest_first).cumsum() / ages
    bounded = np.array([np.minimum(np.maximum(variances, _LEAST_VARIANCE), 1), np.maximum(variances, 1)])
    quiet, loud = ages * (variances - variances / bounded - np.log(bounded)) / 2
    evidence = np.array([shift, -shift, trend, -trend, np.abs(alternation), quiet, _SPREAD_WEIGHT * loud])

    fits = []
    for row, place in enumerate(evidence.argmax(axis=1).tolist()):
        shape, best = SHAPES[row], max(evidence.item(row, place), 0.0)
        if shape in ("stratification", SPREAD):
            fits.append(ShapeFit(best, place + 1, math.sqrt(variances.item(place)), shape))
        else:
            size = best / _NORMS.item(row // 2, place)
            fits.append(ShapeFit(best * best / 2, place + 1, -size if shape.endswith("down") else size, shape))
    return fits


def _cycle(newest_first: Floats) -> ShapeFit:
    """Fit the sine wave of the likeliest period, phase and onset."""
    count = len(newest_first)
    sums = (_WAVES[:, :count] * newest_first).cumsum(axis=1)
    gains = (sums * sums.conj()).real / _WAVE_AGES[:, :count]
    row, place = divmod(int(gains.argmax()), count)
    amplitude = 2 * abs(sums.item(row, place)) / _WAVE_AGES.item(row, place)
    return ShapeFit(gains.item(row, place) - _CYCLE_FREEDOM, place + 1, amplitude, "cyclic", _PERIODS.item(row))


def settled(levels: list[float], earlier: str, autocorrelation: float) -> tuple[str, float]:
    """Return shift or trend, and its size, from all the points of an alarm whose onset the namer no longer sees."""
    points = np.array(levels)
    time = np.arange(len(points)) - (len(points) - 1) / 2
    slope, level = float(time @ points / (time @ time)), float(points[-32:].mean())
    outward = slope * math.copysign(1, level) * math.sqrt(time @ time * (1 - autocorrelation) / (1 + autocorrelation))
    # A slope must be plain to make a trend, but less so to keep one.
    is_trend = outward > (_TREND_KEPT_ERRORS if earlier.startswith("trend") else _TREND_ERRORS)
    side = "up" if level > 0 else "down"
    return (f"trend-{side}", slope) if is_trend else (f"shift-{side}", level)
