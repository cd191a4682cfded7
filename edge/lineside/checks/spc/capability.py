"""How well a process fits the drawing's limits: Cp, Cpk, Pp and Ppk, by the method that suits its shape."""

import math

import numpy as np
from msgspec import Struct

from lineside.checks.spc.shape import NORMAL, OBSERVED, Shape, shape_of
from lineside.core.numbers import format_number
from lineside.core.records import Floats

CAPABLE = 1.33  # the Ppk that customers usually ask for
_Z95 = 1.959964  # 95 % of a normal distribution lies within so many σ of its mean


class Indices(Struct, frozen=True):
    """An index is None where it needs a limit that the drawing does not have, or values that vary."""

    cp: float | None
    cpk: float | None
    pp: float | None
    ppk: float | None


class Capability(Struct, frozen=True, kw_only=True):
    """The indices by the method that suits the values. Where they are not normal, Cp is Pp and Cpk is Ppk."""

    count: int
    mean: float
    sigma_within: float
    sigma_overall: float
    cp: float | None
    cpl: float | None
    cpu: float | None
    cpk: float | None
    cpm: float | None  # against the middle of the tolerance; only of normal values, as are the intervals
    pp: float | None
    ppk: float | None
    cp_interval: tuple[float, float] | None  # 95 %
    cpk_interval: tuple[float, float] | None
    below: int  # values outside the drawing's limits
    above: int
    distribution: str  # "normal", a fitted one such as "Weibull", or "observed" where none fits
    method: str  # in words, to be shown beside the indices
    percentiles: tuple[float, float, float]  # at 0.135 %, 50 % and 99.865 %
    if_normal: Indices  # by the formulas for normal values, to compare with a package that does not look at the shape


class _Ratios(Struct, frozen=True):
    """The room that the limits leave, divided by the room that the process takes: in all, and on each side."""

    both: float | None
    lower: float | None
    upper: float | None

    @property
    def least(self) -> float | None:
        return _least(self.lower, self.upper)


def capability(values: Floats, sigma_within: float, low: float | None, high: float | None) -> Capability:
    """Work out the indices of at least two numbers. NaN is a missing value.

    For normal values, Cp and Cpk use the chart's σ, and Pp and Ppk the standard deviation of all values. Otherwise
    all four use the percentiles of ISO 22514.
    """
    values = values[~np.isnan(values)]
    count, mean, sigma_overall = len(values), float(values.mean()), float(values.std(ddof=1))
    below = 0 if low is None else int((values < low).sum())
    above = 0 if high is None else int((values > high).sum())
    within = _ratios(mean, 3 * sigma_within, 3 * sigma_within, low, high)
    overall = _ratios(mean, 3 * sigma_overall, 3 * sigma_overall, low, high)
    if_normal = Indices(within.both, within.least, overall.both, overall.least)

    shape = shape_of(values)
    cpm, cp_interval, cpk_interval = None, None, None
    if shape.name == NORMAL:
        method = "normal distribution"
        if within.both is not None and low is not None and high is not None:
            cpm = within.both / math.hypot(1, (mean - (low + high) / 2) / sigma_within)
            cp_interval = _cp_interval(within.both, count)
        if within.least is not None:
            cpk_interval = _cpk_interval(within.least, count)
    else:
        overall, method = _by_percentiles(shape, overall, low, high, below, above)
        within = overall
    return Capability(
        count=count,
        mean=mean,
        sigma_within=sigma_within,
        sigma_overall=sigma_overall,
        cp=within.both,
        cpl=within.lower,
        cpu=within.upper,
        cpk=within.least,
        cpm=cpm,
        pp=overall.both,
        ppk=overall.least,
        cp_interval=cp_interval,
        cpk_interval=cpk_interval,
        below=below,
        above=above,
        distribution=shape.name,
        method=method,
        percentiles=shape.percentiles,
        if_normal=if_normal,
    )


def _by_percentiles(
    shape: Shape, if_normal: _Ratios, low: float | None, high: float | None, below: int, above: int
) -> tuple[_Ratios, str]:
    """Return the indices of values that are not normal, and the method's name."""
    bottom, median, top = shape.percentiles
    ratios = _ratios(median, median - bottom, top - median, low, high)
    if shape.name == OBSERVED:
        method = "observed percentiles (ISO 22514), as no distribution fits"
    else:
        method = f"percentiles of a {shape.name} distribution (ISO 22514)"
    # A runout's "0 to 0.05" has one limit. Its values crowd against zero, which no part can pass.
    if low == 0 and high is not None and not below and median - bottom < top - median:
        ratios = _Ratios(None, None, ratios.upper)
        method += "; the lower limit is a natural zero"
    # A percentile says how far out a second heap of parts lies, but not how many are in it.
    if shape.name == OBSERVED and (below or above):
        lower = _least(ratios.lower, if_normal.lower) if below else ratios.lower
        upper = _least(ratios.upper, if_normal.upper) if above else ratios.upper
        if _least(lower, upper) != ratios.least:
            method = "mean and σ, as no distribution fits and the observed percentiles would flatter"
        ratios = _Ratios(ratios.both, lower, upper)
    return ratios, method


def _ratios(centre: float, reach_down: float, reach_up: float, low: float | None, high: float | None) -> _Ratios:
    """Return the ratios of a process that reaches so far down and up from its centre."""
    reach = reach_down + reach_up
    return _Ratios(
        None if low is None or high is None or not reach else (high - low) / reach,
        None if low is None or not reach_down else (centre - low) / reach_down,
        None if high is None or not reach_up else (high - centre) / reach_up,
    )


def _least(*indices: float | None) -> float | None:
    return min((index for index in indices if index is not None), default=None)


def _cp_interval(cp: float, count: int) -> tuple[float, float]:
    """Return the 95 % interval from the χ² distribution, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * (count - 1))
    low, high = (cp * max(1 - variance + z * math.sqrt(variance), 0) ** 1.5 for z in (-_Z95, _Z95))
    return low, high


def _cpk_interval(cpk: float, count: int) -> tuple[float, float]:
    """Return the 95 % interval by Bissell's approximation."""
    margin = _Z95 * math.sqrt(1 / (9 * count) + cpk * cpk / (2 * (count - 1)))
    return cpk - margin, cpk + margin


def index_text(index: float, decimals: int = 2) -> str:
    """Return a capability index, which is never rounded up to a figure that it has not reached."""
    return format_number(index, resolution=10.0**-decimals, apart_from=(1, CAPABLE, 1.67))
