"""The readings that a baseline is made from, and what can be estimated of them.

A point is one reading, or the mean of one subgroup.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lineside.checks.tails import glitches
from lineside.core.records import Floats

AUTOCORRELATIONS = (-0.6, 0.9)  # past these the residuals would hide a pattern altogether

_WILD_SIGMAS = 4.0
_THREE_QUARTERS_SIGMAS = 1.15  # three quarters of normal readings lie within this
_TRIMMING_ROUNDS = 3
_DRIFT_ERRORS = 4.5  # standard errors by which a line or a step must stand out
_UPSET_CHANCE = 0.01  # a run of wild readings that is less likely than this is an upset of the process


class Slips(NamedTuple):
    """Which wild readings are bad parts, and no sign of a long tail."""

    gap: float  # they lie this many times as far out as any tame reading
    share: float  # of the readings, at most, but always two; any more are how the channel behaves


SLIPS_WHILE_JUDGING = Slips(gap=2, share=0.02)
SLIPS_WHILE_LEARNING = Slips(gap=3, share=0.01)  # fewer, as the shape is never looked at again


class BaselineSample:
    """Readings in whole subgroups, their points without the wild readings, and the gauge's step."""

    def __init__(self, readings: Floats, subgroup: int) -> None:
        self.readings = readings = readings[: len(readings) // subgroup * subgroup]
        self.subgroup = subgroup
        gaps = np.diff(np.unique(readings))
        gaps = gaps[gaps > 1e-12 * abs(np.median(readings))]  # smaller ones are rounding in binary
        self.gap = float(gaps.min()) if len(gaps) else 0.0  # the least between two different readings
        self.step = self.gap if len(gaps) < len(readings) / 2 else 0.0  # 0 unless many readings repeat

        centre = float(np.median(readings))
        scale = float(np.quantile(np.abs(readings - centre), 0.75)) / _THREE_QUARTERS_SIGMAS
        for _ in range(_TRIMMING_ROUNDS):
            tame = np.abs(readings - centre) <= _WILD_SIGMAS * max(scale, self.gap / 2)
            centre, scale = float(readings[tame].mean()), float(readings[tame].std())
        self.wild = ~tame
        self._groups = np.where(tame, readings, centre).reshape(-1, subgroup)
        self._has_point = tame.reshape(-1, subgroup).any(axis=1)
        self.points: Floats = self._groups.mean(axis=1)[self._has_point]
        self.within_variance = float(self._groups.var(axis=1).mean())

    def point_sigma(self, sigma: float, seen: float) -> float:
        """Return the σ of points, for a given σ of parts and the scatter of points that was seen.

        Points may scatter more than σ/√n only as far as rounding or like neighbours explain.
        """
        alike = proven_autocorrelation(self._groups.ravel() / sigma) if self.subgroup > 1 else 0.0
        least = sigma / math.sqrt(self.subgroup)
        return min(max(seen, least), least * math.sqrt(1 + (self.step / sigma) ** 2 / 12 + self.subgroup * alike))

    def drift(self) -> Floats | None:
        """Return the line or single step that the points follow, unless chance and autocorrelation explain it."""
        count, centred = len(self.points), self.points - self.points.mean()
        line = np.arange(count) - (count - 1) / 2
        before = np.arange(1, count)
        cut = 1 + int(np.argmax(np.cumsum(centred)[:-1] ** 2 / (before * (count - before))))
        step = (np.arange(count) >= cut) - (count - cut) / count
        fits = [course * (course @ centred) / (course @ course) for course in (line, step)]
        best = max(fits, key=lambda fit: fit @ fit)
        left = centred - best
        phi = max(autocorrelation(left), 0.0)
        variance = max(left @ left / (count - 3), self.gap**2 / 4 / self.subgroup)
        noise = variance * (1 + phi) / (1 - phi)
        return best + self.points.mean() if best @ best > _DRIFT_ERRORS**2 * noise else None

    def levelled(self, drift: Floats | None) -> Floats:
        """Return all the readings, less the drift of their points."""
        if drift is None:
            return self.readings
        of_groups = np.interp(np.arange(len(self._groups)), np.flatnonzero(self._has_point), drift - drift.mean())
        return np.asarray(self.readings - np.repeat(of_groups, self.subgroup))

    def usual(self) -> NDArray[np.bool_]:
        """Return which readings show how the channel behaves: all but glitches, such as a 9999, and upsets.

        Wild readings that come singly are among them. They are the channel's long tail.
        """
        usual = ~self._upsets()
        usual[usual] = ~glitches(self.readings[usual], self.gap)
        return usual

    def usual_without_slips(self, slips: Slips) -> NDArray[np.bool_]:
        """Return the same, less a few slips that stand clear of all the others.

        A long tail reaches out from the rest without a gap. One bad part must not teach that its like are usual.
        """
        usual = self.usual()
        offsets = np.abs(self.readings - self.readings[~self.wild].mean())
        far = offsets[usual & self.wild]
        stand_clear = (far > slips.gap * offsets[~self.wild].max()).all()
        return usual & ~self.wild if stand_clear and len(far) <= max(slips.share * len(offsets), 2) else usual

    def _upsets(self) -> NDArray[np.bool_]:
        """Return which readings lie in runs of wild ones that are too long for chance."""
        upset = np.zeros(len(self.wild), bool)
        edges = np.flatnonzero(np.diff(self.wild, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            is_too_long = end - start > 1 and len(upset) * self.wild.mean() ** (end - start) < _UPSET_CHANCE
            upset[start:end] = is_too_long
        return upset


def autocorrelation(centred: Floats) -> float:
    """Return the correlation of neighbouring points, without the bias that a short series gives it."""
    if not (squares := float(centred @ centred)):
        return 0.0
    phi = float(centred[1:] @ centred[:-1]) / squares
    return min(max(phi + (1 + 4 * phi) / len(centred), AUTOCORRELATIONS[0]), AUTOCORRELATIONS[1])


def proven_autocorrelation(sigmas: Floats) -> float:
    """Return the autocorrelation of points that may hold a pattern, or 0 if a pattern could explain it.

    True autocorrelation brings neighbours closer than σ would have them, which a pattern on top of noise never does.
    """
    phi = autocorrelation(sigmas - sigmas.mean())
    closeness = 1 - float(np.square(np.diff(sigmas)).mean()) / 2
    return phi if phi > 3 / math.sqrt(len(sigmas)) and closeness > 0.6 * phi else 0.0


def skewness(centred: Floats, phi: float) -> float:
    """Return the skewness of what is left once each point is predicted from the one before it."""
    surprises = centred[1:] - phi * centred[:-1]
    spread = surprises.std()
    return float(np.mean(((surprises - surprises.mean()) / spread) ** 3)) if spread else 0.0
