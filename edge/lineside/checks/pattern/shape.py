"""The distribution of a channel that is not normal, such as a final torque that overshoots now and then.

A reading is replaced by its normal score: the value that is as rare among normal readings as this one is on its own
channel. The detector then sees the noise that its thresholds were measured on, whatever the channel's shape.
"""

import math
from bisect import bisect_right
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from lineside.checks.tails import USUAL_TAIL, extrapolate
from lineside.core.records import Floats

_NORMAL = NormalDist()
_KNOT_SPACING = 0.2  # in normal scores
_TAIL_KNOTS = (0.4, 0.8, 1.2, 1.6, 2.2, 3.0)  # in normal scores beyond the farthest reading
_TAIL_ROOTS = 1.5  # a tail is fitted to this many times the root of the number of readings
_CHANGE_ERRORS = 3.5  # standard errors


class ChannelShape(Struct, frozen=True):
    """A rising line through knots, from readings to their normal scores. It runs on straight past both ends."""

    readings: list[float]
    scores: list[float]
    tied: float  # the share of the readings that had the commonest value

    def score(self, reading: float) -> float:
        return _along(self.readings, self.scores, reading)

    def scores_of(self, readings: Floats) -> Floats:
        return np.array([self.score(reading) for reading in readings.tolist()])

    def reading(self, score: float) -> float:
        return _along(self.scores, self.readings, score)

    def least_square(self) -> float:
        """Return the mean square of the normal scores that the commonest value stands for, were it in the middle."""
        edge = _NORMAL.inv_cdf((1 + self.tied) / 2)
        return 1 - 2 * edge * _NORMAL.pdf(edge) / self.tied

    def moved(self, centre: float, offset: float, stretch: float) -> "ChannelShape":
        """Return the shape stretched about `centre`, and then moved by `offset`."""
        if (offset, stretch) == (0, 1):
            return self
        readings = centre + offset + stretch * (np.array(self.readings) - centre)
        return replace(self, readings=_strictly_rising(readings))


def _along(inputs: list[float], outputs: list[float], value: float) -> float:
    """Return the value of the line through these knots, which runs on straight past its ends."""
    right = bisect_right(inputs, value, 1, len(inputs) - 1)
    left = right - 1
    return outputs[left] + (value - inputs[left]) * (outputs[right] - outputs[left]) / (inputs[right] - inputs[left])


def departure_from_normal(readings: Floats, independent: float) -> float:
    """Return how plainly the readings are not normal, in standard errors: normal ones give about 0 ± 1.

    This is Shapiro and Francia's test, with Royston's approximation of its distribution. Equal readings share a
    score, so a coarse gauge is not held against them. They are worth so many `independent` ones.
    """
    values, counts = np.unique(readings, return_counts=True)
    if len(values) < 2:
        return 0.0
    in_range = (values - values[0]) / (values[-1] - values[0])
    agreement = np.corrcoef(np.repeat(in_range, counts), np.repeat(_normal_scores(counts), counts))[0, 1] ** 2
    size = math.log(max(independent, 10))
    # Royston's fitted coefficients.
    expected = -1.2725 + 1.0521 * (math.log(size) - size)
    error = 1.0308 - 0.26758 * (math.log(size) + 2 / size)
    return (math.log(max(1 - agreement, 1e-12)) - expected) / error


def scatter_changes(scores: Floats) -> bool:
    """Whether the far normal scores gather before or after some moment, as those of a long tail do not."""
    sizes, count = np.abs(scores), len(scores)
    before = np.arange(1, count)
    excess = np.cumsum(sizes - sizes.mean())[:-1] / np.sqrt(before * (count - before) / count)
    return bool(np.abs(excess).max() > _CHANGE_ERRORS * sizes.std())


def learn_shape(readings: Floats) -> ChannelShape:
    """Follow the readings' own ranks as far as they reach, and extrapolate each tail from there."""
    values, counts = np.unique(readings, return_counts=True)
    scores = _normal_scores(counts)
    wanted = np.linspace(scores[0], scores[-1], math.ceil((scores[-1] - scores[0]) / _KNOT_SPACING) + 1)
    knots = np.unique(np.abs(scores - wanted[:, None]).argmin(axis=1))

    rising = np.sort(readings)
    high_readings, high_scores = _tail(rising[::-1])
    low_readings, low_scores = _tail(-rising)
    return ChannelShape(
        readings=_strictly_rising(np.concatenate([-low_readings[::-1], values[knots], high_readings])),
        scores=np.concatenate([-low_scores[::-1], scores[knots], high_scores]).round(4).tolist(),
        tied=int(counts.max()) / (len(readings) + 1),
    )


def _tail(falling: Floats) -> tuple[Floats, Floats]:
    """Return the knots above the highest reading. Whatever the shape, a new reading passes that once in n + 1."""
    passed = 1 / (len(falling) + 1)
    scores = -_NORMAL.inv_cdf(passed) + np.array(_TAIL_KNOTS)
    rarer = np.array([passed / _NORMAL.cdf(-score) for score in scores.tolist()])
    highest = min(round(_TAIL_ROOTS * math.sqrt(len(falling))), len(falling) // 2)
    return extrapolate(falling, falling[0], rarer, highest=highest, prior=USUAL_TAIL), scores


def _normal_scores(counts: NDArray[np.intp]) -> Floats:
    """Return the mean normal score of the ranks that each value takes up, given how often each came."""
    edges = (np.concatenate([[0], np.cumsum(counts)]) + 0.5) / (counts.sum() + 1)
    densities = np.array([_NORMAL.pdf(_NORMAL.inv_cdf(edge)) for edge in edges.tolist()])
    return np.asarray(-np.diff(densities) / np.diff(edges))


def _strictly_rising(readings: Floats) -> list[float]:
    """Part knots that rounding has made equal, since the line between two knots divides by their distance."""
    rising: list[float] = readings.tolist()
    for place in range(1, len(rising)):
        rising[place] = max(rising[place], math.nextafter(rising[place - 1], math.inf))
    return rising
