"""Finds the shape of a process's values, and from it the three percentiles that ISO 22514 measures capability by.

The values are taken as normal unless a test says otherwise. Then the likeliest skewed distribution that passes the
same kind of test is used. Where none passes, as with two cavities or a few wild values, the values speak for
themselves.
"""

import math

import numpy as np
from msgspec import Struct

from lineside.checks.spc.distributions import Distribution, Normal, skewed_fits
from lineside.core.records import Floats

NORMAL = "normal"
OBSERVED = "observed"  # no distribution fits

TAIL_SHARE = 0.001349898  # what lies beyond 3σ on one side of a normal distribution
MIN_VALUES = 8  # fewer have no shape to test
MAX_FITTED = 1000  # more values are thinned to these, but for the test of their tails

# Each of the three tests of normality is wrong about a normal process once in a hundred times, or less.
_MAX_NORMAL_MISFIT = 1.035  # Anderson and Darling's A², with Stephens's correction for the count
_MAX_SKEWNESS_Z = 2.576
_MIN_NORMAL_TAIL_CHANCE = 0.002
# Values within 3σ of a natural zero are skewed as a rule, so less evidence will do: five in a hundred, on one side.
_MAX_SKEWNESS_Z_NEAR_ZERO = 1.645
# A skewed distribution must do better, as it bends towards a wild value, and the observed percentiles are a safe
# second choice. These are both at the 5 % level.
_MAX_FITTED_MISFIT = 0.757
_MIN_FITTED_TAIL_CHANCE = 0.05
_UNROUNDING_ROUNDS = 8
_LEAST_SHARE = 1e-15  # keeps logarithms and quantiles finite


class Shape(Struct, frozen=True):
    """How a process's values are distributed."""

    name: str  # `NORMAL`, `OBSERVED`, or a distribution's
    percentiles: tuple[float, float, float]  # at 0.135 %, 50 % and 99.865 %


def shape_of(values: Floats) -> Shape:
    """Return the shape of two or more finite values."""
    values = np.sort(values)
    mean, sigma = float(values.mean()), float(values.std(ddof=1))
    normal = Shape(NORMAL, (mean - 3 * sigma, mean, mean + 3 * sigma))
    if len(values) < MIN_VALUES or values[0] == values[-1] or not 0 < sigma < math.inf:
        return normal
    step = gauge_step(values)
    with np.errstate(all="ignore"):  # a fit that overflows fails its test
        if _is_normal(values, step):
            return normal
        sample = _spread_evenly(_thinned(values), step)
        # Schwarz's criterion: a third parameter has to earn its place.
        penalty = math.log(len(sample)) / 2
        fits = [fit for fit in skewed_fits(sample) if math.isfinite(fit.log_likelihood)]
        for fit in sorted(fits, key=lambda fit: penalty * fit.parameters - fit.log_likelihood):
            fitted = fit.distribution
            fits_body = _misfit(fitted.share_below(sample)) <= _MAX_FITTED_MISFIT
            if fits_body and _tail_chance(fitted, values, step) >= _MIN_FITTED_TAIL_CHANCE:
                lower, median, upper = fitted.quantiles(np.array([TAIL_SHARE, 0.5, 1 - TAIL_SHARE])).tolist()
                return Shape(fit.name, (lower, median, upper))
    return _observed(_spread_evenly(values, step))


def gauge_step(values: Floats) -> float:
    """Return the step in which these values move, or 0 if none repeats.

    It is the usual gap between neighbouring values that both repeat, so one value off the gauge's grid changes nothing.
    """
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct)
    if not len(gaps) or len(distinct) == len(values):
        return 0.0
    repeats = np.minimum(counts[:-1], counts[1:]) - 1
    if not repeats.any():
        return float(gaps.min())
    return float(np.quantile(gaps, 0.25, weights=repeats, method="inverted_cdf"))


def _thinned(values: Floats) -> Floats:
    """Return at most MAX_FITTED of the sorted values, evenly spread."""
    if len(values) <= MAX_FITTED:
        return values
    return values[((np.arange(MAX_FITTED) + 0.5) * len(values) / MAX_FITTED).astype(np.intp)]


def _places_among_equals(values: Floats) -> Floats:
    """Number each run of equal values evenly from 0 to 1. A value on its own gets 0.5."""
    _, first, run, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    return np.asarray((np.arange(len(values)) - first[run] + 0.5) / counts[run])


def _spread_evenly(values: Floats, step: float) -> Floats:
    """Undo the gauge's rounding: equal readings are spread over the step that they stand for."""
    spread = values + step * (_places_among_equals(values) - 0.5)
    if values[0] == 0:  # nothing was below a natural zero
        zeros = int((values == 0).sum())
        spread[:zeros] = step / 2 * (np.arange(zeros) + 0.5) / zeros
    return np.sort(spread)


def _is_normal(values: Floats, step: float) -> bool:
    """Whether the sorted values pass all three tests of normality: of their body, their skew and their tails."""
    sample = _thinned(values)
    fitted = Normal(float(sample.mean()), float(sample.std(ddof=1)))
    if not fitted.sigma:
        return False
    if step:
        # Rounding alone would fail every test. So each reading is put where a normal process would have had it
        # within its step, and the process is estimated again from that.
        readings, places = sample, _places_among_equals(sample)
        for _ in range(_UNROUNDING_ROUNDS):
            below, above = fitted.share_below(readings - step / 2), fitted.share_below(readings + step / 2)
            shares = np.clip(below + places * (above - below), _LEAST_SHARE, 1 - _LEAST_SHARE)
            sample = np.sort(np.clip(fitted.quantiles(shares), readings - step / 2, readings + step / 2))
            fitted = Normal(float(sample.mean()), float(sample.std(ddof=1)))
    count = len(sample)
    skewness = float(np.mean(((sample - fitted.mean) / sample.std()) ** 3))
    skewness_z = skewness / math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
    is_near_zero = values[0] >= 0 and fitted.mean < 3 * fitted.sigma
    return (
        _misfit(fitted.share_below(sample)) * (1 + 0.75 / count + 2.25 / count**2) <= _MAX_NORMAL_MISFIT
        and -_MAX_SKEWNESS_Z <= skewness_z <= (_MAX_SKEWNESS_Z_NEAR_ZERO if is_near_zero else _MAX_SKEWNESS_Z)
        and _tail_chance(fitted, values, step) >= _MIN_NORMAL_TAIL_CHANCE
    )


def _misfit(shares: Floats) -> float:
    """Return Anderson and Darling's A², given the share of a distribution below each sorted value."""
    shares = np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE)
    weights = 2 * np.arange(len(shares)) + 1
    return float(-len(shares) - np.mean(weights * (np.log(shares) + np.log1p(-shares[::-1]))))


def _tail_chance(fitted: Distribution, values: Floats, step: float) -> float:
    """Return the chance that the distribution gives values as far out as these, on which capability depends most."""
    count = len(values)
    ranks = np.unique([1, 2, 3, math.ceil(count * TAIL_SHARE)])
    beyond_lowest = fitted.share_below(values[ranks - 1] + step / 2)
    beyond_highest = 1 - fitted.share_below(values[-ranks] - step / 2)
    return min(
        _chance_of_at_least(rank, count * share)
        for shares in (beyond_lowest, beyond_highest)
        for rank, share in zip(ranks.tolist(), shares.tolist(), strict=True)
    )


def _chance_of_at_least(count: int, expected: float) -> float:
    """Return the chance of `count` or more rare events where `expected` are expected, by Poisson's distribution."""
    if not expected > 0:
        return 0.0
    fewer = (math.exp(n * math.log(expected) - expected - math.lgamma(n + 1)) for n in range(count))
    return 1 - math.fsum(fewer)


def _observed(values: Floats) -> Shape:
    """Return the shape of sorted values that no distribution fits."""
    lower, upper = -_upper_percentile(-values[::-1]), _upper_percentile(values)
    return Shape(OBSERVED, (max(lower, 0.0) if values[0] >= 0 else lower, float(np.median(values)), upper))


def _upper_percentile(values: Floats) -> float:
    """Return the value that 0.135 % exceed, from sorted values alone.

    Fewer than 741 values do not reach so far. Their tail is then carried on as an exponential one, and never ends
    before the largest value.
    """
    count = len(values)
    if count * TAIL_SHARE >= 1:
        return float(values[-int(count * TAIL_SHARE)])
    in_tail = max(round(math.sqrt(count) / 2), 2)
    tail_start = float(values[-in_tail - 1])
    mean_excess = float(values[-in_tail:].mean()) - tail_start
    return max(tail_start + mean_excess * math.log(in_tail / count / TAIL_SHARE), float(values[-1]))
