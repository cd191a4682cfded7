"""A standing alarm: its name, size and onset, kept up to date."""

import math
import statistics

import numpy as np
from msgspec import Struct

from lineside.checks.pattern.baseline import Baseline
from lineside.checks.pattern.detector import WINDOW
from lineside.checks.pattern.features import MAX_WINDOW
from lineside.checks.pattern.fits import REACH, SHAPES, fit, settled
from lineside.checks.pattern.model import PatternModel

Mark = tuple[str, str]  # a record's id and part

MEMORY = 256  # points: enough to tell slow wear from a shift
_LONGEST_LULL = 10  # points
_POINTS_TO_EARN_LULL = 12  # each time that an alarm has stood this long, it outlasts two more weak points
_FAINT = 15.0  # an alarm whose score has not peaked above this may have lulls
_PEAK_KEPT = 0.98  # the share of the peak score that is kept from one point to the next
_YOUNG = WINDOW + 8  # points for which an alarm is named anew often
_GOLDEN = 0.618034  # its multiples fill the range from 0 to 1 more evenly than any other number's


def _stand_in_noise(place: int) -> float:
    """Return a fixed value that looks like normal noise, from the middle 98 % of it."""
    share = (place * place * _GOLDEN + 0.4) % 0.98 + 0.01
    return statistics.NormalDist().inv_cdf(share)


# For the points before the first, which the namer would otherwise see as unusually quiet.
_NOISE = [_stand_in_noise(place) for place in range(MAX_WINDOW)]


class StandingDrift(Struct):
    """One alarm. Counts are in points, and the size is in the σ of points. It is stored, so its fields stay."""

    label: str = ""
    shape: str = ""  # what the size is of: the label, unless that is the user's own
    size: float = 0.0
    period: float = 0.0
    onset: Mark = ("", "")
    age: int = 0  # since the onset
    standing: int = 0  # since the alarm
    unnamed: int = 0  # since the latest look
    score: float = 0.0
    peak: float = 0.0
    lull: int = 0  # since the score was last high enough to keep the alarm

    def ends(self, is_weak: bool) -> bool:
        """Count a point with or without evidence, and return whether the alarm is over.

        A faint pattern has lulls, so the longer its alarm has stood, the longer one it outlasts.
        """
        self.lull = self.lull + 1 if is_weak else 0
        if self.peak >= _FAINT:
            return is_weak
        return self.lull > min((self.standing - self.lull) // _POINTS_TO_EARN_LULL * 2, _LONGEST_LULL)

    def advance(self, score: float) -> None:
        """Count one more point, which has this score."""
        self.age, self.standing, self.unnamed = self.age + 1, self.standing + 1, self.unnamed + 1
        self.score, self.peak = score, max(score, _PEAK_KEPT * self.peak)

    def is_due_a_look(self) -> bool:
        """Whether it is time to name and measure the pattern anew.

        That costs as much as ten ordinary parts, and the older an alarm, the less a new point tells.
        """
        pause = min(self.standing // 4, 2) if self.standing <= _YOUNG else min(self.standing // 3, REACH)
        # While a pattern fades, the window shows the way back, which must not give it a new name.
        is_fading = self.score <= 0.85 * self.peak - 1.5
        return self.unnamed > pause and not is_fading

    def look(
        self, model: PatternModel, baseline: Baseline, surprises: list[float], levels: list[float], marks: list[Mark]
    ) -> None:
        """Name and measure the pattern anew. The lists end at the newest point."""
        label = model.name(np.array(_NOISE[len(surprises) : model.settings.window] + surprises))
        found = fit(levels, label)
        shape, size = found.shape, found.size
        known_for = min(self.age, self.standing)
        # An old alarm keeps its onset, unless another kind of pattern has plainly taken over.
        if known_for <= WINDOW or (found.age < REACH and _family(shape) != _family(self.shape)):
            self.age, self.onset = found.age, marks[-found.age]
        elif _family(shape) == "level":
            shape, size = settled(levels[2 - known_for :], self.shape, baseline.autocorrelation)
        if baseline.shape:
            size = _true_size(baseline, shape, size, levels, self.age)
        self.label = shape if label in SHAPES else label
        self.shape, self.size, self.period, self.unnamed = shape, size, found.period, 0


def _family(shape: str) -> str:
    """Return "level" for any shift or trend, and any other shape as it is."""
    return "level" if shape.startswith(("shift", "trend")) else shape


def _true_size(baseline: Baseline, shape: str, size: float, levels: list[float], age: int) -> float:
    """Turn a size that was fitted to normal scores into what the gauge shows. Only medians survive that exactly."""
    if _family(shape) != "level":
        return either_way(baseline, size)
    is_trend = shape.startswith("trend")
    recent = min(math.ceil(age / 2) if is_trend else age, WINDOW)
    moved = _departure(baseline, statistics.median(levels[-recent:]))
    return moved / (age - (recent - 1) / 2) if is_trend else moved


def either_way(baseline: Baseline, level: float) -> float:
    """Return how far the gauge's readings go either way when the detector's go this far, both in the σ of points."""
    return (_departure(baseline, level) - _departure(baseline, -level)) / 2


def _departure(baseline: Baseline, level: float) -> float:
    """Return how far the gauge reads from its centre when the detector's level is this, in the σ of points."""
    score = level * baseline.point_sigma / baseline.sigma
    return (baseline.reading_at(score) - baseline.reading_at(0)) / baseline.point_sigma
