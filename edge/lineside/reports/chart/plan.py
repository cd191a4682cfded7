"""Studies one series as the user has asked."""

import numpy as np
from msgspec import Struct

from lineside.checks.spc.chance import ByChance, by_chance
from lineside.checks.spc.nelson import Flags
from lineside.checks.spc.shewhart import Kind, Sizes
from lineside.checks.spc.study import Study, study
from lineside.core.errors import UserError
from lineside.files import left_out
from lineside.files.series import Series, Texts

_YES = ("1", "1.0", "true", "yes", "y", "x", "wahr", "ja", "是")


class ChartPlan(Struct, frozen=True, kw_only=True):
    """The options of `lineside chart` that say how to study a series."""

    subgroup: int | None = None
    subgroup_column: str | None = None
    kind: Kind | None = None
    baseline: tuple[tuple[int, int], ...] = ()  # first and last points, counted from 1
    baseline_column: str | None = None
    rules: tuple[int, ...] = (1,)
    mean: float | None = None
    sigma: float | None = None
    low: float | None = None
    high: float | None = None

    def columns(self) -> list[str]:
        """Return the further columns that the study needs."""
        return [name for name in (self.subgroup_column, self.baseline_column) if name]


class Charted(Struct, frozen=True):
    """A series, and all that was found out about it."""

    series: Series
    study: Study
    names: Texts  # of the points: the subgroup's, or its first record's
    low: float | None  # the drawing's limits
    high: float | None
    count: int  # of the values that are numbers
    outside: Flags  # by value, whether it is outside the drawing's limits
    chance: ByChance


def carry_out(plan: ChartPlan, series: Series) -> Charted:
    """Chart the series as planned. Raises UserError if it cannot be charted."""
    values, width = series.values.ravel(), series.values.shape[1]
    if np.isnan(values).all():
        raise UserError(f"there is no number to set the limits from: {_why_no_number(series)}")
    starts = _subgroup_starts(plan, series)
    low, high = series.limits if plan.low is None and plan.high is None else (plan.low, plan.high)
    with np.errstate(over="ignore", invalid="ignore"):
        found = study(
            values,
            starts * width,
            _baseline(plan, series, starts),
            kind=plan.kind,
            rules=plan.rules,
            mean=plan.mean,
            sigma=plan.sigma,
            low=low,
            high=high,
        )
        chance = by_chance(found, values)
    names = series.columns[0] if plan.subgroup_column else series.ids
    outside = (values < (-np.inf if low is None else low)) | (values > (np.inf if high is None else high))
    return Charted(series, found, names[starts], low, high, int(found.charts.sizes.sum()), outside, chance)


def _why_no_number(series: Series) -> str:
    if series.left_out[left_out.UNREADABLE]:
        return "the records are faulty, or their rows do not fit the header"
    return "every value is empty or text. In a workbook, a formula is empty until a spreadsheet has saved its value"


def _subgroup_starts(plan: ChartPlan, series: Series) -> Sizes:
    """Return the first record of each point."""
    if plan.subgroup_column:
        names = series.columns[0]
        named = np.flatnonzero(names != "")  # merged cells name a subgroup on its first row only
        starts = np.union1d([0], named[1:][names[named[1:]] != names[named[:-1]]]).astype(np.intp)
        if len(starts) == series.values.size:
            raise UserError(f"no two rows in a row have the same {plan.subgroup_column!r}; sort the file by it")
    else:
        starts = np.arange(0, len(series.values), plan.subgroup or 1)
    if plan.kind and (plan.kind == "i-mr") != (len(starts) == series.values.size):
        raise UserError("i-mr takes single values, and the other kinds need --subgroup or --subgroup-column")
    return starts


def _baseline(plan: ChartPlan, series: Series, starts: Sizes) -> Flags:
    """Flag the points that set the limits."""
    baseline: Flags = np.full(len(starts), not plan.baseline)
    for first, last in plan.baseline:
        baseline[first - 1 : last] = True
    if plan.baseline_column:
        marks = series.columns[-1]
        yes = [mark for mark in set(marks.tolist()) if mark.casefold() in _YES]
        baseline &= np.logical_and.reduceat(np.isin(marks, yes), starts)
    return baseline
