"""Draws a study. Red is a value outside the drawing's limits, and amber a signal on the control chart."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lineside.checks.spc.nelson import Flags
from lineside.checks.spc.shape import NORMAL, gauge_step
from lineside.checks.spc.shewhart import ControlChart
from lineside.core.records import Floats
from lineside.files.series import Texts
from lineside.reports.chart.plan import Charted
from lineside.reports.chart.summary import Summary, value_text
from lineside.reports.drawing.chart import Chart
from lineside.reports.drawing.html import Html

_MAX_DOTS = 400
_MAX_BASELINE_EDGES = 10
_LOCAL_MEANS = 300  # along a long series
# Limits that would squeeze the points into less than one part in so many of the chart are left to the histogram.
_MAX_SQUEEZE = 8
_FAR = 1e300  # keeps the span of any values finite


def figures(charted: Charted, summary: Summary) -> Iterator[Html]:
    """Yield a study's figures: its two control charts and the histogram, after the single values if needed."""
    study, charts = charted.study, charted.study.charts
    broken = np.asarray(np.any([np.zeros_like(study.baseline), *study.broken.values()], axis=0))
    if charts.kind == "i-mr":
        location = _control_chart(charted, summary, charts.location, broken, "Each value", 320)
        _draw_limits(location, charted, summary, charted.names)
    else:  # the drawing is about single parts, and a subgroup's mean can be inside while they are not
        if charted.low is not None or charted.high is not None:
            yield _single_values(charted, summary).html()
        location = _control_chart(charted, summary, charts.location, broken, "Mean of each subgroup", 320)
    yield location.html()
    yield _control_chart(
        charted, summary, charts.spread, study.spread_beyond, charts.spread.name.capitalize(), 220
    ).html()
    yield _histogram(charted).html()


def _control_chart(
    charted: Charted, summary: Summary, chart: ControlChart, signals: Flags, title: str, height: int
) -> Chart:
    """Draw one control chart, with its limits and signals."""
    x_name = "part" if charted.study.charts.kind == "i-mr" else "subgroup"
    drawing = Chart(title, x=x_name, y=charted.series.unit, height=height)
    if len(edges := np.flatnonzero(np.diff(charted.study.baseline))) <= _MAX_BASELINE_EDGES:
        for edge in edges.tolist():
            drawing.rule(x=edge + 1.5, label="edge of the baseline")
    _draw_series(drawing, chart.points, charted.names, summary)
    _draw_steps(drawing, chart.centre, "green", "centre")
    _draw_steps(drawing, chart.lower, "amber", "control limits")
    _draw_steps(drawing, chart.upper, "amber", "control limits")
    _draw_dots(drawing, chart.points, signals, charted.names, summary, "amber", "signal")
    return drawing


def _single_values(charted: Charted, summary: Summary) -> Chart:
    """Draw every value of the subgroups against the drawing's limits."""
    drawing = Chart("Each value", x="part", y=charted.series.unit, height=260)
    names = charted.series.ids.repeat(charted.series.values.shape[1])
    _draw_series(drawing, charted.series.values.ravel(), names, summary)
    _draw_limits(drawing, charted, summary, names)
    return drawing


def _draw_limits(drawing: Chart, charted: Charted, summary: Summary, names: Texts) -> None:
    """Draw the drawing's limits, and the values outside them."""
    values, charts = charted.series.values.ravel(), charted.study.charts
    span = max(float(np.nanmax(values)) - float(np.nanmin(values)), 6 * charts.sigma)
    for limit in (charted.low, charted.high):
        if limit is not None and abs(limit - charts.mean) < _MAX_SQUEEZE / 2 * span:
            drawing.rule(y=limit, colour="red", label="drawing's limits", dashed=False)
    _draw_dots(drawing, values, charted.outside, names, summary, "red", "outside the drawing")


def _draw_series(drawing: Chart, points: Floats, names: Texts, summary: Summary) -> None:
    """Draw the points as a line: with dots if they are few, and with local means if they are very many."""
    count, shown = len(points), _extremes(points)
    is_dense = len(shown) < count
    drawing.line(shown + 1, points[shown], width=1.2 if count <= _MAX_DOTS else 0.7, opacity=0.3 if is_dense else 1)
    if is_dense:  # the extremes alone would hide a drift
        size, present = count // _LOCAL_MEANS, ~np.isnan(points)
        starts = np.arange(0, count, size)
        counts = np.add.reduceat(present, starts, dtype=np.float64)
        means = np.add.reduceat(np.where(present, points, 0), starts) / np.where(counts, counts, np.nan)
        drawing.line(starts + counts / 2, means, label=f"mean of {size:,} points")
    if count <= _MAX_DOTS:
        _draw_dots(drawing, points, ~np.isnan(points), names, summary, "blue", "")


def _draw_dots(
    drawing: Chart, points: Floats, chosen: Flags, names: Texts, summary: Summary, colour: str, label: str
) -> None:
    """Draw the chosen points. Those with a label stand out."""
    places = np.flatnonzero(chosen)
    if len(places) > _MAX_DOTS:
        places = places[_extremes(points[places])]
        drawing.points(places + 1, points[places], colour=colour, radius=1.8, label=label)
    elif len(places):
        titles = [f"{names[place]}: {value_text(points[place], summary)}" for place in places]
        radius, opacity = (3.6, 1.0) if label else (2.0, 0.85)
        drawing.points(
            places + 1, points[places], colour=colour, radius=radius, opacity=opacity, label=label, titles=titles
        )


def _draw_steps(drawing: Chart, line: Floats, colour: str, label: str) -> None:
    """Draw a limit or the centre, which changes with the size of the subgroup."""
    known = np.flatnonzero(~np.isnan(line))
    changes = known[np.diff(line[known], prepend=np.nan) != 0]
    if len(changes):
        sides = np.append(changes + 0.5, len(line) + 0.5).repeat(2)[1:-1]
        drawing.line(sides, line[changes].repeat(2), colour=colour, label=label, dashed=colour == "amber")


def _extremes(points: Floats, stretches: int = 1000) -> NDArray[np.intp]:
    """Return the places of the highest and the lowest of each stretch, which is all that a screen can show."""
    size = len(points) // stretches
    if size < 3:
        return np.arange(len(points))
    rows = np.append(points, np.full(-len(points) % size, np.nan)).reshape(-1, size)
    lowest = np.where(np.isnan(rows), np.inf, rows).argmin(axis=1)
    highest = np.where(np.isnan(rows), -np.inf, rows).argmax(axis=1)
    return np.unique(np.array([lowest, highest]) + size * np.arange(len(rows)))


def _histogram(charted: Charted) -> Chart:
    values = charted.series.values.ravel()
    present = ~np.isnan(values)
    values, outside = np.clip(values[present], -_FAR, _FAR), charted.outside[present]
    edges = _bar_edges(values, charted.study.charts.sigma)
    drawing = Chart("How often each value occurs", x=charted.series.unit, y="count", height=220)
    drawing.bars(edges, np.histogram(values, edges)[0])
    if outside.any():
        drawing.bars(edges, np.histogram(values[outside], edges)[0], colour="red", label="outside the drawing")
    for limit in (charted.low, charted.high):
        if limit is not None:
            drawing.rule(x=limit, colour="red", label="drawing's limits", dashed=False)
    if (capability := charted.study.capability) and capability.distribution != NORMAL:
        lowest, _, highest = capability.percentiles
        for percentile in (lowest, highest):
            drawing.rule(x=percentile, label="99.73 % of parts, by the percentiles")
    return drawing


def _bar_edges(values: Floats, sigma: float) -> Floats:
    """Return the edges of the histogram's bars."""
    low, high = float(values.min()), float(values.max())
    bars = min(max(len(values) ** 0.5, 5), 60)
    width = max(high - low, sigma, abs(high) * 1e-9) / bars
    # Bars that are no whole number of the gauge's steps wide would look like a comb.
    step = gauge_step(values[:10_000])
    step = step if step > width / 1000 else width
    width = max(round(width / step), 1) * step
    return low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)
