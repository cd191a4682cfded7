"""Takes one series through the whole method: charts, rules and capability."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from lineside.checks.spc.capability import Capability, capability
from lineside.checks.spc.nelson import Flags, violations
from lineside.checks.spc.shewhart import Charts, Kind, Sizes, above_natural_zero, individuals, subgroups
from lineside.core.records import Floats

MAX_USUAL_RANGE_SIZE = 9  # from ten on, textbooks turn to the standard deviation


class Study(Struct, frozen=True):
    """All that the method found in one series."""

    charts: Charts
    starts: Sizes  # each point's first value
    baseline: Flags  # by point
    broken: dict[int, Flags]  # by rule, on the chart of individuals or means
    spread_beyond: Flags  # only rule 1 suits a range or a standard deviation, which is skewed
    capability: Capability | None  # of the baseline; None with fewer than two numbers

    def signals(self) -> Flags:
        """Flag the points that break any rule, on either chart."""
        return np.asarray(np.any([self.spread_beyond, *self.broken.values()], axis=0))


def study(
    values: Floats,
    starts: Sizes,
    baseline: Flags,
    *,
    kind: Kind | None = None,
    rules: Sequence[int] = (1,),
    mean: float | None = None,
    sigma: float | None = None,
    low: float | None = None,
    high: float | None = None,
) -> Study:
    """Chart the values, try the rules on every point, and work out the baseline's capability.

    `starts` holds the index of each subgroup's first value. Without a `kind`, the largest subgroup decides.
    """
    sizes = np.diff(starts, append=len(values))
    if kind is None:
        kind = _usual_kind(int(sizes.max()))
    if kind == "i-mr":
        charts = individuals(values, baseline, mean=mean, sigma=sigma)
    else:
        charts = subgroups(values, starts, kind, baseline, mean=mean, sigma=sigma)
    charts = above_natural_zero(charts, values, low)
    chosen = values[np.repeat(baseline, sizes) & ~np.isnan(values)]
    of_baseline = capability(chosen, charts.sigma, low, high) if len(chosen) > 1 else None
    return Study(charts, starts, baseline, *try_rules(charts, rules), of_baseline)


def _usual_kind(largest_subgroup: int) -> Kind:
    if largest_subgroup == 1:
        return "i-mr"
    return "xbar-r" if largest_subgroup <= MAX_USUAL_RANGE_SIZE else "xbar-s"


def try_rules(charts: Charts, rules: Sequence[int]) -> tuple[dict[int, Flags], Flags]:
    """Return the points that break each rule, and those whose spread is beyond its limits."""
    heights = (charts.location.points - charts.mean) / charts.sigma
    return violations(charts.location.z, rules, heights), violations(charts.spread.z, [1])[1]
