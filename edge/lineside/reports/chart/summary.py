"""Puts a study into plain values for JSON, and into lines for the terminal."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import to_builtins

from lineside.checks.spc.capability import index_text
from lineside.checks.spc.nelson import RULES
from lineside.checks.spc.shape import NORMAL, TAIL_SHARE
from lineside.checks.spc.shewhart import ControlChart
from lineside.core.numbers import format_number
from lineside.files.left_out import LeftOut
from lineside.files.series import Series
from lineside.reports.chart.plan import Charted
from lineside.reports.chart.verdict import drawing_limits, verdict_of

KINDS = {"i-mr": "I-MR", "xbar-r": "X̄-R", "xbar-s": "X̄-S"}
USUAL_BASELINE = 20  # points; textbooks ask for 20 to 25
_INDICES = ("Cp", "Cpk", "Pp", "Ppk")

Summary = dict[str, Any]


def title(series: Series) -> str:
    channel = f"{series.channel} [{series.unit}]" if series.unit else series.channel
    program = f"program {series.program}" if series.program else ""
    position = f"position {series.position}" if series.position else ""
    return ", ".join(filter(None, [series.source, channel, program, position]))


def identity(series: Series) -> Summary:
    """Return the keys that say which series a chart is of."""
    names = ("source", "channel", "unit", "program", "position")
    return {name: getattr(series, name) for name in names} | {"left_out": dict(series.left_out)}


def summarise(charted: Charted, elsewhere: LeftOut) -> Summary:
    """Return all figures of a chart, with limits for the usual size of subgroup.

    `elsewhere` are the records that were left out and belong to no chart.
    """
    study, charts = charted.study, charted.study.charts
    size = int(np.bincount(charts.sizes, minlength=2)[1:].argmax()) + 1  # the commonest, but for 0
    usual = int((charts.sizes == size).argmax())
    return identity(charted.series) | {
        "verdict": to_builtins(verdict_of(charted)),
        "kind": charts.kind,
        "points": len(charts.sizes),
        "values": charted.count,
        "missing": charted.series.values.size - charted.count,
        "subgroup_size": size,
        "baseline_points": int((study.baseline & (charts.sizes > 0)).sum()),
        "mean": charts.mean,
        "sigma": charts.sigma,
        "location": _chart_lines(charts.location, usual),
        "spread": _chart_lines(charts.spread, usual),
        "low": charted.low,
        "high": charted.high,
        "outside": int(charted.outside.sum()),
        "capability": to_builtins(study.capability),
        "rules": {str(rule): int(flags.sum()) for rule, flags in study.broken.items()},
        "spread_beyond": int(study.spread_beyond.sum()),
        "signals_by_chance": charted.chance.expected,
        "notes": list(_notes(charted, elsewhere)),
        "signals": _signals(charted),
    }


def _signals(charted: Charted) -> list[Summary]:
    """Return each point that breaks a rule, with the rules that it breaks."""
    study = charted.study
    points = np.flatnonzero(study.signals())
    broken = {rule: flags[points].tolist() for rule, flags in study.broken.items()}
    columns = (points, charted.names[points], study.charts.location.points[points], study.spread_beyond[points])
    return [
        {
            "point": point + 1,
            "id": name,
            "value": value,
            "rules": [rule for rule, flags in broken.items() if flags[index]],
            "spread": is_wide,
        }
        for index, (point, name, value, is_wide) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]


def _chart_lines(chart: ControlChart, point: int) -> Summary:
    """Return a chart's centre line and limits at one point."""
    lines = {"centre": chart.centre, "lcl": chart.lower, "ucl": chart.upper}
    return {"chart": chart.name, **{name: float(line[point]) for name, line in lines.items()}}


def _notes(charted: Charted, elsewhere: LeftOut) -> Iterator[str]:
    """Yield what a reader should know before trusting the chart."""
    study, charts = charted.study, charted.study.charts
    if reasons := charted.series.left_out:
        yield f"Left out: {'; '.join(f'{count:,} {reason}' for reason, count in reasons.items())}."
    if reasons := elsewhere.counts:
        yield f"Left out, and on no chart: {'; '.join(f'{count:,} {reason}' for reason, count in reasons.items())}."
    chosen = study.baseline & (charts.sizes > 0)
    if (count := int(chosen.sum())) < USUAL_BASELINE:
        yield f"The baseline has only {count} points. Limits estimated from fewer than {USUAL_BASELINE} are rough."
    if len(set(np.flatnonzero(np.bincount(charts.sizes)).tolist()) - {0}) > 1:
        yield "Subgroups differ in size, and each is judged by the limits for its own."
    beyond, expected = int((np.abs(charts.location.z[chosen]) > 3).sum()), 2 * TAIL_SHARE * count
    if beyond > expected + 3 * math.sqrt(expected) and not charted.chance.explains(int(study.signals().sum())):
        yield f"{beyond:,} of the baseline's points are beyond the limits. Capability holds only for a stable process."
    if (capability := study.capability) and (
        outside := int(charted.outside.sum())
    ) > capability.below + capability.above:
        yield f"{outside:,} values in all are outside the drawing's limits. Capability describes the baseline alone."
    steps = np.diff(np.unique(charted.series.values[:10_000]))
    if (steps := steps[steps > 0]).size and steps.min() > charts.sigma:
        step = format_number(steps.min(), digits=3)
        yield f"The readings move in steps of {step}, which is more than σ: the gauge is too coarse."


def value_text(value: float | None, summary: Summary) -> str:
    """Return a value to a ten-thousandth of σ or finer, and on its own side of every limit."""
    digits = 7
    if value and math.isfinite(value):
        digits = max(5 + math.floor(math.log10(abs(value))) - math.floor(math.log10(summary["sigma"])), digits)
    limits = summary["low"], summary["high"], summary["location"]["lcl"], summary["location"]["ucl"]
    return format_number(value, digits=min(digits, 15), apart_from=[limit for limit in limits if limit != value])


def facts(charted: Charted, summary: Summary) -> dict[str, str]:
    """Return the chart's figures in words, by their names."""
    points = "values" if summary["kind"] == "i-mr" else f"subgroups of {summary['subgroup_size']}"
    baseline = f"{summary['baseline_points']:,} in the baseline"
    missing = f"; {summary['missing']:,} without a number" if summary["missing"] else ""
    said = {"chart": f"{KINDS[summary['kind']]} of {summary['points']:,} {points}, {baseline}{missing}"}
    for lines in (summary["location"], summary["spread"]):
        lower, centre, upper = (value_text(lines[name], summary) for name in ("lcl", "centre", "ucl"))
        said[lines["chart"]] = f"LCL {lower}, centre {centre}, UCL {upper}"
    capability = summary["capability"]
    said["σ"] = f"{format_number(summary['sigma'])} within"
    if capability:
        said["σ"] += f", {format_number(capability['sigma_overall'])} overall"
    if capability and capability["cpk"] is not None:
        counts = f"the baseline has {capability['below']:,} values below and {capability['above']:,} above"
        said["drawing"] = f"{drawing_limits(charted)}; {counts}"
        said |= _capability_facts(capability, summary)
    for rule, count in summary["rules"].items():
        said[f"rule {rule}"] = f"{RULES[int(rule)].text}: {count:,}"
    said[f"{summary['spread']['chart']}s"] = f"beyond the limits: {summary['spread_beyond']:,}"
    return said


def _capability_facts(capability: Summary, summary: Summary) -> dict[str, str]:
    """Return the method and the indices in words, by their names."""
    said = {"method": capability["method"]}
    is_normal = capability["distribution"] == NORMAL
    for name in _INDICES if is_normal else ("Pp", "Ppk"):
        if (index := capability[name.lower()]) is not None:
            said[name] = index_text(index, 3)
            if interval := capability.get(f"{name.lower()}_interval"):
                said[name] += f" (95 %: {index_text(interval[0])} to {index_text(interval[1])})"
    if not is_normal:
        bottom, median, top = (value_text(value, summary) for value in capability["percentiles"])
        said["percentiles"] = f"0.135 % {bottom}, 50 % {median}, 99.865 % {top}"
        indices = ((name, capability["if_normal"][name.lower()]) for name in _INDICES)
        said["if taken as normal"] = ", ".join(f"{name} {index_text(x, 3)}" for name, x in indices if x is not None)
    return said


def what_broke(signal: Summary, summary: Summary) -> str:
    """Name the rules that a signal breaks, and the chart of spread if it is beyond that one's limits."""
    broken = [f"rule {rule}" for rule in signal["rules"]]
    if signal["spread"]:
        broken.append(summary["spread"]["chart"])
    return ", ".join(broken)


def text_lines(charted: Charted, summary: Summary, most: int = 20) -> Iterator[str]:
    """Yield the lines for the terminal, with the last `most` signals."""
    yield title(charted.series)
    yield f"  {summary['verdict']['headline']}."
    yield from (f"  {reason}" for reason in summary["verdict"]["reasons"])
    yield from (f"  {name:20} {text}" for name, text in facts(charted, summary).items())
    signals = summary["signals"]
    for signal in signals[-most:]:
        value = value_text(signal["value"], summary)
        yield f"  point {signal['point']:<14} {value} ({signal['id']}): {what_broke(signal, summary)}"
    if len(signals) > most:
        yield f"  These are the last {most} of {len(signals):,} signals; --json lists all."
    yield from (f"  {note}" for note in summary["notes"])
