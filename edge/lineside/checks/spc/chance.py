"""Works out how many signals a chart would show by chance alone, by charting a long process that never changes."""

import math
from functools import lru_cache

import numpy as np
from msgspec import Struct

from lineside.checks.spc.constants import MAX_RANGE_SIZE
from lineside.checks.spc.distributions import normal_shares
from lineside.checks.spc.shape import NORMAL, OBSERVED
from lineside.checks.spc.shewhart import Charts, Kind, individuals, subgroups
from lineside.checks.spc.study import Study, try_rules
from lineside.core.records import Floats

_STRETCHES, _STRETCH_POINTS = 200, 100  # signals come in clusters, and their scatter is measured over stretches
_ALLOWED_DEVIATIONS = 3
_FAR_OUT_CHANCE = 0.005
_FAR_OUT_SIGMAS_IF_SKEWED = 15  # an exponential tail gets there once in a million
_SKEWED_RATIO = 1.7  # of the two halves of the middle 80 %
_LEAST_CORRELATION = 0.15  # of neighbours; less than this widens the scatter by under a tenth


class ByChance(Struct, frozen=True):
    """What chance alone would show on a chart, and how this one differs."""

    expected: float  # signals on a chart of this length
    most: float  # more than these are hardly ever chance
    far_out: bool  # some point lies further out than chance would put any
    wanders: bool  # neighbouring points are more alike than chance would make them

    def explains(self, signals: int) -> bool:
        return signals <= self.most and not self.far_out and not self.wanders


def by_chance(study: Study, values: Floats) -> ByChance:
    """Return what chance does to this chart. Skewed values cross normal limits more often, and that counts too."""
    charts, rules = study.charts, tuple(study.broken)
    points, size = int((charts.sizes > 0).sum()), min(int(np.median(charts.sizes[charts.sizes > 0])), MAX_RANGE_SIZE)
    size = size if charts.kind == "i-mr" else max(size, 2)
    baseline = values[np.repeat(study.baseline, np.diff(study.starts, append=len(values))) & ~np.isnan(values)]
    shape = study.capability.distribution if study.capability else NORMAL
    furthest = np.nanmax(np.abs(charts.location.z), keepdims=True)
    if shape == NORMAL or (shape == OBSERVED and not _is_skewed_throughout(baseline)):
        rate, variance = _of_normal_process(charts.kind, size, rules)
        far_out = bool(2 * points * normal_shares(-furthest)[0] < _FAR_OUT_CHANCE)
    else:  # the baseline's own values, in random order, stand for the process
        steady = np.random.default_rng(0).choice(baseline, _STRETCHES * _STRETCH_POINTS * size)
        rate, variance = _signals_per_point(steady, charts.kind, size, rules)
        far_out = bool(furthest[0] > _FAR_OUT_SIGMAS_IF_SKEWED)
    # The simulated rate has an error too, which tells on a chart that is longer than the simulation.
    scatter = math.sqrt(points * variance * (1 + points / (_STRETCHES * _STRETCH_POINTS)))
    return ByChance(points * rate, points * rate + _ALLOWED_DEVIATIONS * scatter + 1, far_out, _wanders(charts))


def _is_skewed_throughout(values: Floats) -> bool:
    """Whether the bulk of the values is skewed, and not only a few wild ones."""
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9]).tolist()
    return low < median < high and not 1 / _SKEWED_RATIO < (high - median) / (median - low) < _SKEWED_RATIO


def _wanders(charts: Charts) -> bool:
    """Whether the level shifts or drifts, which it can do by a σ or two with hardly a point beyond the limits."""
    z = np.clip(charts.location.z[charts.sizes > 0], -5, 5)
    z -= z.mean()
    return bool(z[1:] @ z[:-1] > max(_ALLOWED_DEVIATIONS / math.sqrt(len(z)), _LEAST_CORRELATION) * (z @ z))


@lru_cache(64)
def _of_normal_process(kind: Kind, size: int, rules: tuple[int, ...]) -> tuple[float, float]:
    steady = np.random.default_rng(0).normal(size=_STRETCHES * _STRETCH_POINTS * size)
    return _signals_per_point(steady, kind, size, rules)


def _signals_per_point(values: Floats, kind: Kind, size: int, rules: tuple[int, ...]) -> tuple[float, float]:
    """Return the mean and the variance of the number of signals, for each point of the chart."""
    charts = individuals(values) if kind == "i-mr" else subgroups(values, np.arange(0, len(values), size), kind)
    broken, spread_beyond = try_rules(charts, rules)
    counts = np.any([spread_beyond, *broken.values()], axis=0).reshape(_STRETCHES, _STRETCH_POINTS).sum(axis=1)
    return float(counts.mean()) / _STRETCH_POINTS, float(counts.var()) / _STRETCH_POINTS
