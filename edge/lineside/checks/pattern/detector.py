"""Says when readings have stopped being plain noise.

Its score is the log of the mean likelihood ratio over many patterns, each from many onsets. It works on surprises:
what is left of each point once the baseline, its autocorrelation and its skew are allowed for. While the process is in
control, those are standard normal noise.
"""

import math
from array import array
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from lineside.checks.pattern.baseline import Baseline
from lineside.core.records import Floats

WINDOW = 32  # points
WILD = 4.0  # a lone surprise beyond this is kept out of the window
CLIP = 6.0  # no surprise counts for more than this
_NEUTRAL = (0.0, 1.0)  # a surprise and a square that speak for no pattern
_WILD_SHARE = 0.25  # of the false-alarm budget, at most
_BYTES = 8  # of each number in the window


def wild_limit(every: float, baseline_points: int) -> tuple[float, float]:
    """Return how far out a lone point is reported, and how often a good one lies there."""
    limit = max(WILD, -NormalDist().inv_cdf(_WILD_SHARE / every / 2))
    rate = 2 * NormalDist().cdf(-limit)
    if baseline_points:  # Student's t in place of the normal
        limit *= 1 + (limit**2 + 3) / (4 * baseline_points)
    return limit, rate


def _together(surprise: float, neighbour: float) -> bool:
    """Whether a wild point and its neighbour are more likely one pattern than a slip and a good part.

    The neighbour must be rare by itself, and within 2.5σ of the wild point's size unless it is wild too.
    """
    return abs(neighbour) > min(WILD, max(2.3, abs(surprise) - 2.5))


def bears_out(surprise: float, following: float) -> bool:
    """Whether the next point makes a barely wild one the first of a moderate shift: same side, and within 3σ."""
    return following * surprise > 0 and abs(following) > max(1.6, abs(surprise) - 3)


class RecentPoints(Struct):
    """The latest points, oldest first. Both lists end at the newest."""

    levels: list[float]  # in sigmas from the mean
    pairs: list[float]  # each one's surprise and its square
    doubted: tuple[float, float] | None = None  # the newest point's own level and surprise, if it was held back


class Detector:
    """Keeps the latest points, and scores the window that ends at each."""

    def __init__(self, weights: Floats, baseline: Baseline, trail: RecentPoints | None = None) -> None:
        """Start from `trail`, or with no points.

        Each column of `weights` is one pattern's: for each point and its square in turn, and last its log prior.
        """
        self._weights, self._priors = np.ascontiguousarray(weights[:-1]), np.exp(weights[-1])
        self._mean, self._sigma, self._phi = baseline.mean, baseline.point_sigma, baseline.autocorrelation
        self._gain = 1 / math.sqrt(1 - self._phi**2)
        self._skew_high, self._skew_low = baseline.skew_high, baseline.skew_low
        self._least_square = _least_square(baseline, self._gain)

        trail = trail or RecentPoints([], [])
        self.levels, self._doubted = trail.levels, trail.doubted
        # A whole window of neutral pairs comes first, and then there is a pair for each level.
        missing = WINDOW + len(trail.levels) - len(trail.pairs) // 2
        self._pairs = array("d", [*_NEUTRAL * missing, *trail.pairs])

    def push(self, point: float, doubt: bool = True) -> float:
        """Add a point, given `as_normal`. Return its surprise if it is wild and alone so far, and otherwise 0.

        Such a point is doubted: it stays out of the window, and has no score, unless the next one bears it out.
        """
        level = (point - self._mean) / self._sigma
        levels = self.levels
        expected = self._phi * levels[-1] if levels else 0.0
        surprise = self.unskewed((level - expected) * self._gain)
        if self._doubted:
            (doubted_level, doubted_surprise), self._doubted = self._doubted, None
            if _together(doubted_surprise, surprise) or bears_out(doubted_surprise, surprise):
                levels[-1] = doubted_level
                self._pairs[-2], self._pairs[-1] = self._pair(doubted_surprise)
        if abs(surprise) > WILD and doubt and not _together(surprise, self._pairs[-2]):
            self._doubted = level, surprise
            levels.append(expected)
            self._pairs.extend(_NEUTRAL)
            return surprise
        levels.append(level)
        self._pairs.extend(self._pair(surprise))
        return 0.0

    def unskewed(self, sigmas: float) -> float:
        """Draw in a long tail by Wilson and Hilferty's cube root, which makes a gamma tail normal."""
        if -1 <= sigmas <= 1:
            return sigmas
        skew = self._skew_high if sigmas > 0 else self._skew_low
        if not skew:
            return sigmas
        return math.copysign(6 / skew * (math.cbrt(1 + skew * abs(sigmas) / 2) - 1) + skew / 6, sigmas)

    def _pair(self, surprise: float) -> tuple[float, float]:
        """Return what the window holds of a surprise: itself, clipped, and its square."""
        if not -CLIP < surprise < CLIP:
            surprise = math.copysign(CLIP, surprise)
        square = surprise * surprise
        return surprise, square if square > self._least_square else self._least_square

    def scores(self, count: int) -> list[float]:
        """Return the scores of so many of the newest points, from one matrix product."""
        first = len(self._pairs) - 2 * (WINDOW + count - 1)
        windows = np.ndarray((count, 2 * WINDOW), float, self._pairs, _BYTES * first, (2 * _BYTES, _BYTES))
        return [_rounded_log(ratio) for ratio in np.exp(windows.dot(self._weights)).dot(self._priors).tolist()]

    def newest_score(self) -> float:
        """Return `scores(1)[0]`, with the least work: this is what each live part waits for."""
        window = np.frombuffer(self._pairs[-2 * WINDOW :])
        return _rounded_log(np.exp(window.dot(self._weights)).dot(self._priors))

    def surprises(self, end: int, count: int) -> list[float]:
        """Return so many surprises up to that place in `levels`, or fewer if there are not so many."""
        return self._pairs[2 * (WINDOW + max(end - count, 0)) : 2 * (WINDOW + end) : 2].tolist()

    def keep_only(self, points: int) -> None:
        """Forget all but so many of the newest points, which must be at least a window."""
        if (extra := len(self.levels) - points) > 0:
            del self.levels[:extra], self._pairs[: 2 * extra]

    def trail(self, levels: int, surprises: int) -> RecentPoints:
        """Return what a new detector needs to carry on, with so many of the newest levels and surprises."""
        pairs = 2 * min(surprises, len(self.levels))
        return RecentPoints(self.levels[-levels:], self._pairs[len(self._pairs) - pairs :].tolist(), self._doubted)


def _least_square(baseline: Baseline, gain: float) -> float:
    """Return what a surprise's square counts as at least: a coarse gauge repeats itself, which is no stratification."""
    if baseline.shape:
        return min(baseline.shape.least_square() * gain**2, 1.0)
    step = baseline.step / baseline.sigma
    # Rounding adds a twelfth of the step's square. A step above σ hides more, up to the square of half a step.
    return min((step * gain) ** 2 / (12 if step < 1 else 4), 1.0)


def _rounded_log(ratio: float) -> float:
    """Round to thousandths, because the last bits of a matrix product depend on how many rows it has."""
    return math.floor(1000 * math.log(ratio) + 0.5) / 1000
