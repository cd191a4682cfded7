"""The distributions that capability studies use, each fitted to sorted values by maximum likelihood.

Every fit is a formula or a few rounds of arithmetic on arrays, because the page repeats it on the box.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Protocol

import numpy as np
from msgspec import Struct

from lineside.core.records import Floats

# A distribution that does not start at zero is tried with starts this far below the smallest value, in σ.
_START_OFFSETS = np.geomspace(0.002, 20, 40)
_WEIBULL_ROUNDS = 12  # of Newton's method, which needs about six
_FOLDING_ROUNDS = 60
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)

_erfc = np.vectorize(math.erfc, otypes=[np.float64])
normal_quantiles = np.vectorize(NormalDist().inv_cdf, otypes=[np.float64])


def normal_shares(z: Floats) -> Floats:
    """Return the share of a standard normal distribution that lies below each value."""
    return np.asarray(0.5 * _erfc(-z / math.sqrt(2)))


class Distribution(Protocol):
    """What a capability study needs of a distribution."""

    def share_below(self, values: Floats) -> Floats: ...

    def quantiles(self, shares: Floats) -> Floats: ...


class DistributionFit(Struct, frozen=True):
    """A fitted distribution, and how well it fits."""

    name: str
    distribution: Distribution
    parameters: int
    log_likelihood: float


class Normal(Struct, frozen=True):
    mean: float
    sigma: float

    def share_below(self, values: Floats) -> Floats:
        return normal_shares((values - self.mean) / self.sigma)

    def quantiles(self, shares: Floats) -> Floats:
        return np.asarray(self.mean + self.sigma * normal_quantiles(shares))


class Lognormal(Struct, frozen=True):
    start: float
    logs: Normal  # of the distance from the start

    def share_below(self, values: Floats) -> Floats:
        return self.logs.share_below(_log_distance(values, self.start))

    def quantiles(self, shares: Floats) -> Floats:
        return self.start + np.exp(self.logs.quantiles(shares))


class Weibull(Struct, frozen=True):
    start: float
    shape: float
    scale: float

    def share_below(self, values: Floats) -> Floats:
        return -np.expm1(-np.exp(self.shape * (_log_distance(values, self.start) - math.log(self.scale))))

    def quantiles(self, shares: Floats) -> Floats:
        return self.start + self.scale * (-np.log1p(-shares)) ** (1 / self.shape)


class FoldedNormal(Struct, frozen=True):
    """A normal deviation without its sign, as flatness and other errors of form are."""

    signed: Normal

    def share_below(self, values: Floats) -> Floats:
        return np.maximum(self.signed.share_below(values) - self.signed.share_below(-values), 0)

    def quantiles(self, shares: Floats) -> Floats:
        grid = np.linspace(0, self.signed.mean + 6 * self.signed.sigma, 600)  # there is no formula
        return np.asarray(np.interp(shares, self.share_below(grid), grid))


class Mirrored(Struct, frozen=True):
    """A distribution turned round, so that its long tail is the lower one."""

    original: Distribution

    def share_below(self, values: Floats) -> Floats:
        return 1 - self.original.share_below(-values)

    def quantiles(self, shares: Floats) -> Floats:
        return -self.original.quantiles(1 - shares)


def skewed_fits(values: Floats) -> Iterator[DistributionFit]:
    """Fit each skewed distribution that these sorted values could come from."""
    has_long_lower_tail = float(np.mean((values - values.mean()) ** 3)) < 0
    for sign in (1, -1):
        sizes = np.sort(sign * values)
        fits = []
        if sizes[0] > 0:
            zero = np.zeros(1)
            fits += [fit_lognormal(sizes, zero), fit_weibull(sizes, zero), fit_folded_normal(sizes)]
        if has_long_lower_tail == (sign < 0):
            starts = sizes[0] - _START_OFFSETS * sizes.std()
            fits += [fit_lognormal(sizes, starts), fit_weibull(sizes, starts)]
        for fit in fits:
            if sign < 0:
                yield DistributionFit(
                    f"mirrored {fit.name}", Mirrored(fit.distribution), fit.parameters, fit.log_likelihood
                )
            else:
                yield fit


def fit_lognormal(values: Floats, starts: Floats) -> DistributionFit:
    """Fit a lognormal distribution that begins at the likeliest of `starts`."""
    logs = np.log(values - starts[:, None])
    means, sigmas = logs.mean(axis=1), logs.std(axis=1, ddof=1)  # n - 1, as in statistics packages
    z = (logs - means[:, None]) / sigmas[:, None]
    log_densities = -0.5 * z**2 - np.log(sigmas)[:, None] - logs - _LOG_ROOT_2PI
    best = _likeliest_start(log_densities, normal_shares(z[:, 0]))
    found = Lognormal(float(starts[best]), Normal(float(means[best]), float(sigmas[best])))
    return _named("lognormal", found, starts, log_densities[best])


def fit_weibull(values: Floats, starts: Floats) -> DistributionFit:
    """Fit a Weibull distribution that begins at the likeliest of `starts`."""
    logs = np.log(values - starts[:, None])
    top = logs[:, -1:]
    below_top = logs - top  # so that no power overflows
    shapes = math.pi / math.sqrt(6) / logs.std(axis=1, keepdims=True)  # the estimate from moments, to start with
    for _ in range(_WEIBULL_ROUNDS):
        weights = np.exp(shapes * below_top)
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * below_top).sum(axis=1, keepdims=True)
        variance = (weights * (below_top - mean) ** 2).sum(axis=1, keepdims=True)
        error = mean - below_top.mean(axis=1, keepdims=True) - 1 / shapes
        shapes = np.maximum(shapes - error / (variance + 1 / shapes**2), shapes / 2)
    log_scales = top + np.log(np.exp(shapes * below_top).mean(axis=1, keepdims=True)) / shapes
    powers = shapes * (logs - log_scales)
    log_densities = np.log(shapes) + powers - np.exp(powers) - logs
    best = _likeliest_start(log_densities, -np.expm1(-np.exp(powers[:, 0])))
    found = Weibull(float(starts[best]), float(shapes[best, 0]), float(np.exp(log_scales[best, 0])))
    return _named("Weibull", found, starts, log_densities[best])


def fit_folded_normal(values: Floats) -> DistributionFit:
    """Fit by expectation and maximisation: each round gives every value the sign that it probably had."""
    mean, mean_square = values.mean(), np.mean(values**2)
    for _ in range(_FOLDING_ROUNDS):
        mean = values @ np.tanh(mean * values / (mean_square - mean**2)) / len(values)
    sigma = np.sqrt(mean_square - mean**2)
    either_sign = np.logaddexp(-0.5 * ((values - mean) / sigma) ** 2, -0.5 * ((values + mean) / sigma) ** 2)
    log_likelihood = float(np.sum(either_sign - np.log(sigma) - _LOG_ROOT_2PI))
    return DistributionFit("folded normal", FoldedNormal(Normal(float(mean), float(sigma))), 2, log_likelihood)


def _likeliest_start(log_densities: Floats, shares_below_smallest: Floats) -> int:
    """Return the row with the greatest likelihood, counting the smallest value as "this or less".

    Its density would grow without bound as the start nears it, and the fit would then claim that no part can be
    smaller than the smallest seen.
    """
    likelihoods = log_densities[:, 1:].sum(axis=1) + np.log(shares_below_smallest)
    return int(np.nan_to_num(likelihoods, nan=-np.inf).argmax())


def _named(name: str, distribution: Distribution, starts: Floats, log_densities: Floats) -> DistributionFit:
    """Return the fit. A distribution whose start was searched for has a third parameter."""
    if len(starts) > 1:
        return DistributionFit(f"three-parameter {name}", distribution, 3, float(log_densities.sum()))
    return DistributionFit(name, distribution, 2, float(log_densities.sum()))


def _log_distance(values: Floats, start: float) -> Floats:
    return np.asarray(np.log(np.maximum(values - start, np.finfo(np.float64).tiny)))
