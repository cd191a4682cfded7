"""Charts of individuals and of subgroups, with limits at 3σ. NaN is a missing value everywhere."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from lineside.checks.spc.constants import D2, D3, MAX_RANGE_SIZE, c4
from lineside.checks.spc.nelson import Flags, standardise
from lineside.core.errors import UserError
from lineside.core.records import Floats

Kind = Literal["i-mr", "xbar-r", "xbar-s"]
Sizes = NDArray[np.intp]


class ControlChart(Struct, frozen=True):
    """One control chart. Each array has a value for each point, since subgroups of another size have other limits."""

    name: str
    points: Floats
    centre: Floats
    error: Floats  # the standard deviation of a point
    floor: float = -math.inf  # no limit lies below it

    @property
    def lower(self) -> Floats:
        return np.maximum(self.centre - 3 * self.error, self.floor)

    @property
    def upper(self) -> Floats:
        return self.centre + 3 * self.error

    @property
    def z(self) -> Floats:
        return standardise(self.points, self.centre, self.error)


class Charts(Struct, frozen=True):
    """The pair of charts that Shewhart draws: where the process lies, and how much it scatters."""

    kind: Kind
    mean: float
    sigma: float  # of single values, within subgroups
    location: ControlChart
    spread: ControlChart
    sizes: Sizes  # the values that each point stands for


def individuals(
    values: Floats, baseline: Flags | None = None, *, mean: float | None = None, sigma: float | None = None
) -> Charts:
    """Make I-MR charts. The points in `baseline` (by default all) set whichever of `mean` and `sigma` is not given."""
    chosen = ~np.isnan(values) if baseline is None else baseline & ~np.isnan(values)
    ranges = np.abs(np.diff(values, prepend=math.nan))
    pairs = chosen & np.roll(chosen, 1) & ~np.isnan(ranges)
    mean = _mean(values[chosen]) if mean is None else mean
    sigma = _sigma(ranges[pairs] / D2[2], np.ones(pairs.sum())) if sigma is None else sigma
    ones = np.ones(len(values))
    return Charts(
        "i-mr",
        mean,
        sigma,
        ControlChart("individuals", values, mean * ones, sigma * ones),
        ControlChart("moving range", ranges, D2[2] * sigma * ones, D3[2] * sigma * ones, floor=0.0),
        (~np.isnan(values)).astype(np.intp),
    )


def subgroups(
    values: Floats,
    starts: Sizes,
    kind: Kind = "xbar-r",
    baseline: Flags | None = None,
    *,
    mean: float | None = None,
    sigma: float | None = None,
) -> Charts:
    """Make X̄-R or X̄-S charts. `starts` holds each subgroup's first index, and `baseline` a flag for each."""
    present = ~np.isnan(values)
    sizes = np.add.reduceat(present, starts, dtype=np.intp)
    counts = np.where(sizes > 0, sizes, math.nan)
    means = np.add.reduceat(np.where(present, values, 0), starts) / counts
    if kind == "xbar-r":
        if sizes.max() > MAX_RANGE_SIZE:
            raise UserError(f"ranges suit subgroups of up to {MAX_RANGE_SIZE}, and one has {sizes.max()}; use xbar-s")
        spreads = np.fmax.reduceat(values, starts) - np.fmin.reduceat(values, starts)
        expected, scatter = D2[sizes], D3[sizes]
    else:
        offsets = np.where(present, values - np.repeat(means, np.diff(starts, append=len(values))), 0)
        spreads = np.sqrt(np.add.reduceat(offsets**2, starts) / np.maximum(counts - 1, 1))
        expected = c4(sizes)
        scatter = np.sqrt(1 - expected**2)
    spreads[sizes < 2] = math.nan
    chosen = np.ones(len(starts), dtype=bool) if baseline is None else baseline
    if mean is None:
        mean = _mean(values[present & np.repeat(chosen, np.diff(starts, append=len(values)))])
    if sigma is None:  # each subgroup weighs by its precision, which for equal sizes gives the textbook's R̄/d2 and S̄/c4
        usable = chosen & (sizes > 1)
        sigma = _sigma((spreads / expected)[usable], ((expected / scatter) ** 2)[usable])
    return Charts(
        kind,
        mean,
        sigma,
        ControlChart("mean", means, np.full(len(starts), mean), sigma / np.sqrt(counts)),
        ControlChart(
            "range" if kind == "xbar-r" else "standard deviation", spreads, expected * sigma, scatter * sigma, 0.0
        ),
        sizes,
    )


def above_natural_zero(charts: Charts, values: Floats, low: float | None) -> Charts:
    """Keep the lower control limit at zero or above, if the values are of a kind that cannot be negative.

    They are taken to be so when none is, and the drawing's lower limit is not. No signal changes by this.
    """
    if charts.mean <= 0 or (values < 0).any() or (low is not None and low < 0):
        return charts
    return replace(charts, location=replace(charts.location, floor=0.0))


def _mean(values: Floats) -> float:
    if not len(values):
        raise UserError("there is no number to set the limits from")
    return float(values.mean())


def _sigma(estimates: Floats, weights: Floats) -> float:
    if not len(estimates):
        raise UserError("limits need at least two numbers in a row, or in one subgroup")
    sigma = float(np.average(estimates, weights=weights))
    if not math.isfinite(sigma * sigma):
        raise UserError("the values are too large to calculate with")
    if sigma <= 0:
        raise UserError("the values that set the limits do not vary: the gauge is stuck or too coarse")
    return sigma
