"""Lays a stretch's curves over one another, and finds those that are least like the rest."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from lineside.core.records import Curve, Floats
from lineside.files.learnable import Objection
from lineside.journal.outline import outline
from lineside.journal.search import Search
from lineside.reports.drawing.chart import Chart
from lineside.reports.drawing.html import Html, note, page, paragraph, section, table
from lineside.reports.printing.words import local
from lineside.teaching.standing import about_curves
from lineside.teaching.stretch import ChosenCurve, ChosenCurves

_DRAWN_SAMPLES = 160
_DRAWN_DIGITS = 5
_SLICES = 16  # of a curve's angle, in each of which its mean torque is compared with the others'
_READINGS_A_SLICE = 8
_LEAST_SCATTER = 0.01  # as a share of the usual size, so that a trifle among like curves is not odd
_MAD_TO_SIGMA = 1.4826
_ODD_SIGMAS = 6
_FEWEST_TO_COMPARE = 10
_ODD_COLOURS = ("amber", "purple", "teal", "pink", "brown")
_RAMP_FROM = 0.85  # of the usual angle up to the peak


class PeakAlignedCurve(Struct, kw_only=True):
    """A curve as it is drawn: its peak is at 0 degrees, and its torque is positive."""

    chosen: ChosenCurve
    angle_deg: Floats
    torque_nm: Floats
    unlikeness: float = 0  # in σ of the curves that it is compared with, where it is furthest from them

    def is_odd(self) -> bool:
        """Whether a person should look at it before it is learned as good."""
        return self.unlikeness > _ODD_SIGMAS


def overlaid(search: Search, curves: Sequence[ChosenCurve]) -> list[PeakAlignedCurve]:
    """Return those of the curves that can be drawn, in the same order."""
    drawn: list[PeakAlignedCurve] = []
    # A position's good curves are compared among themselves, and so are its alarms, which may become the good ones.
    groups: dict[tuple[str, bool], list[tuple[PeakAlignedCurve, Floats]]] = defaultdict(list)
    for chosen in curves:
        curve = search.curve(chosen.record.seq)
        if not curve or curve.flaw():
            continue
        aligned = curve.aligned
        turned = Curve(angle_deg=aligned.turned_deg - aligned.turned_deg[aligned.peak_at], torque_nm=aligned.torque_nm)
        angle_deg, torque_nm = map(_rounded, outline(turned, _DRAWN_SAMPLES))
        drawn.append(PeakAlignedCurve(chosen=chosen, angle_deg=angle_deg, torque_nm=torque_nm))
        if chosen.is_learned_as_good() or chosen.objection is Objection.ALARM:
            groups[chosen.record.verdict.position, chosen.is_learned_as_good()].append((drawn[-1], _measures(curve)))
    for group in groups.values():
        if len(group) >= _FEWEST_TO_COMPARE:
            _set_unlikeness(group)
    return drawn


def _rounded(values: list[float]) -> Floats:
    """Return the values with no more digits than a plot can show."""
    largest = max(map(abs, values)) or 1
    return np.round(values, _DRAWN_DIGITS - 1 - math.floor(math.log10(largest)))


def _measures(curve: Curve) -> Floats:
    """Return the total angle, the peak torque, and the mean torque in each slice of the angle."""
    aligned = curve.aligned
    angles = np.linspace(0, aligned.total_deg, _SLICES * _READINGS_A_SLICE)
    slices = np.interp(angles, aligned.turned_deg, aligned.torque_nm).reshape(_SLICES, -1).mean(axis=1)
    return np.array([aligned.total_deg, aligned.peak_nm, *slices])


def _set_unlikeness(curves: list[tuple[PeakAlignedCurve, Floats]]) -> None:
    """Compare each of these curves with their median."""
    measures = np.array([own for _, own in curves])
    usual = np.median(measures, axis=0)
    sizes = np.array([usual[0], *[usual[1]] * (_SLICES + 1)])
    scatter = _MAD_TO_SIGMA * np.median(np.abs(measures - usual), axis=0)
    distances = np.abs(measures - usual) / np.maximum(scatter, _LEAST_SCATTER * sizes)
    for (curve, _), distance in zip(curves, distances.max(axis=1).tolist(), strict=True):
        curve.unlikeness = distance


def oddest(curves: Sequence[PeakAlignedCurve]) -> list[PeakAlignedCurve]:
    """Return the odd curves, the oddest first."""
    return sorted((curve for curve in curves if curve.is_odd()), key=lambda curve: -curve.unlikeness)


def overlay_page(stretch: ChosenCurves, curves: Sequence[PeakAlignedCurve]) -> Html:
    """Return a whole HTML document with two charts for each position, and a list of all curves."""
    by_position: dict[str, list[PeakAlignedCurve]] = defaultdict(list)
    for curve in curves:
        by_position[curve.chosen.record.verdict.position].append(curve)
    charts = [
        section(f"Position {position}" if position else "Curves", *_charts(by_position[position]), level=2)
        for position in sorted(by_position, key=lambda name: (len(name), name))
    ]
    rows = [_row(curve) for curve in sorted(curves, key=lambda curve: (not curve.is_odd(), -curve.unlikeness))]
    header = ["Record", "Part", "Position", "Time", "Unlike the rest, in σ", "In training", "Findings"]
    return page(
        f"Curves to teach from: {stretch.subject.station}, {stretch.subject.words()}",
        note(" ".join([*about_curves(stretch), *stretch.tally()])),
        paragraph(f"These are {stretch.extent()}. Rest the pointer on the dot at a curve's start to see its number."),
        *charts,
        section("All curves, the oddest first", table(header, rows), level=2),
    )


def _row(curve: PeakAlignedCurve) -> list[str]:
    record = curve.chosen.record
    where = [str(record.seq), record.serial, record.verdict.position, local(record.time_s)]
    return [
        *where,
        f"{curve.unlikeness:.1f}" if curve.unlikeness else "",
        curve.chosen.words(),
        record.verdict.reasons(),
    ]


def _charts(curves: Sequence[PeakAlignedCurve]) -> list[Html]:
    """Return one chart of the whole curves, and one of their last part."""
    ramp_from_deg = (1 - _RAMP_FROM) * float(np.median([curve.angle_deg[0] for curve in curves]))
    colours = dict(zip((curve.chosen.record.seq for curve in oddest(curves)), _ODD_COLOURS, strict=False))
    charts = []
    for title, from_deg in (("Whole curves", -np.inf), ("The ramp", ramp_from_deg)):
        chart = Chart(title, x="angle before the peak, deg", y="torque, Nm")
        for curve in sorted(
            curves, key=lambda one: (one.chosen.record.seq in colours, one.chosen.is_learned_as_good())
        ):
            seq, angle, torque = curve.chosen.record.seq, curve.angle_deg, curve.torque_nm
            shown = angle >= from_deg
            colour, label = (colours[seq], f"odd: record {seq}") if seq in colours else _look(curve.chosen)
            is_named = seq in colours
            width, opacity = (2, 1) if is_named else (1, 0.4)
            chart.line(angle[shown], torque[shown], colour=colour, label=label, width=width, opacity=opacity)
            chart.points(angle[shown][:1], torque[shown][:1], colour=colour, titles=[f"record {seq}"])
        charts.append(chart.html())
    return charts


def _look(curve: ChosenCurve) -> tuple[str, str]:
    """Return a curve's colour, and what the legend calls it."""
    if curve.is_learned_as_good():
        return "blue", "learned as good"
    if curve.objection is Objection.ALARM:
        return "red", "alarm, not reviewed"
    return "grey", "not learned as good"
