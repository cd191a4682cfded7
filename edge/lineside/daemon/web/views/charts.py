"""One channel's values as a chart, with the drawing's limits and the capability, or one check's scores.

A chart never mixes programs or positions, and its indices never reach back past a relearn.
"""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from lineside.checks.spc.capability import CAPABLE, capability, index_text
from lineside.checks.spc.shewhart import individuals
from lineside.config import Config
from lineside.config.drawing import NO_LIMITS, LimitPair, drawing_limits, warning_limits
from lineside.core.errors import UserError
from lineside.core.events import Entry, Relearn
from lineside.core.numbers import format_number
from lineside.core.records import Finding, Outcome, Reading, channel_words, program_key, worst
from lineside.core.text import capitalised
from lineside.daemon.web.views.context import ViewContext
from lineside.daemon.web.views.rows import channel_name
from lineside.daemon.web.views.words import Said, ViewLink, joined, position_words, program_words, shown_position
from lineside.journal.loading import StoredRow
from lineside.reports.printing.words import counted
from lineside.reports.printing.words import limits as limits_words

MIN_FOR_CAPABILITY = 30
_FAR_LIMIT = 2.5  # a limit further from the values than so many times their range would flatten the chart
_MARGIN = 0.08  # of the range, above and below
_CONTROL_STEPS = 25  # a control limit is written to this share of its distance from the centre
_ROWS_AT_ONCE = 100  # are decoded, which bounds the memory
_RELEARNS_LOOKED_AT = 200

Mark = Literal["ok", "warn", "nok", "unjudged", "other"]  # "other": the record was rejected for something else


class ChartSubject(NamedTuple):
    """What one chart is of."""

    source: str
    channel: str
    program: str
    position: str


class ChartPoint(Struct, frozen=True, gc=False):
    seq: int
    time_s: float
    value: float
    unit: str
    mark: Mark
    record: str  # as findings name it
    config: str


class ChartLine(Struct, frozen=True):
    value: float
    style: Literal["drawing", "warning", "control", "centre"]


class LegendEntry(Struct, frozen=True):
    words: str
    style: str  # of a line, or the mark of a point


class RelearnOffer(Struct, frozen=True):
    check: str
    program: str
    words: str


class PageChart(Struct, kw_only=True):
    key: str
    title: str
    about: str  # its program and position
    y_name: str
    y_range: tuple[float, float]
    seqs: list[int]
    values: list[float]
    marks: list[Mark]
    times: list[str]
    lines: list[ChartLine]
    legend: list[LegendEntry]
    latest: Said | None
    relearns_at: list[int] = []  # the first point after each
    drift_from: int | None = None  # the point at which a standing drift began
    indices: list[Said] = []
    notes: list[str] = []
    relearn: RelearnOffer | None = None
    link: ViewLink | None = None


def stored_rows(context: ViewContext, seqs: Sequence[int]) -> Iterator[StoredRow]:
    """Yield these entries, oldest first."""
    in_order = sorted(seqs)
    for first in range(0, len(in_order), _ROWS_AT_ONCE):
        yield from context.journal.stored_rows(in_order[first : first + _ROWS_AT_ONCE])


def channel_points(context: ViewContext, seqs: Sequence[int], channel: str) -> list[ChartPoint]:
    """Return these records' values, without those that are no number or that the device itself did not trust."""
    points = []
    for row in stored_rows(context, seqs):
        entry, verdict, value = row.entry, row.verdict, row.numbers().get(channel, math.nan)
        if verdict and math.isfinite(value) and not (isinstance(entry.event, Reading) and entry.event.fault):
            readers = [name for name, subject in row.shape.checks.items() if subject.channel == channel]
            mark = mark_of([finding for finding in verdict.findings if finding.name in readers])
            if mark == "ok" and verdict.outcome is Outcome.NOK:
                mark = "other"
            unit = dict(row.shape.channels)[channel]
            points.append(ChartPoint(entry.seq, entry.time_s, value, unit, mark, verdict.record, verdict.config))
    return points


def mark_of(findings: Sequence[Finding]) -> Mark:
    """Return how a point is drawn. A check that is in shadow, or still learning, does not colour it."""
    said = [finding.outcome for finding in findings if not finding.shadow and finding.outcome is not Outcome.UNJUDGED]
    marks: dict[Outcome, Mark] = {Outcome.NOK: "nok", Outcome.WARN: "warn"}
    return marks.get(worst(said), "ok")


def relearns(context: ViewContext, of: ChartSubject) -> list[Entry]:
    """Return the latest times that a person said this characteristic starts anew, newest first."""
    station = context.config.station_of(of.source)
    checks = context.config.stations[station].checks if station else ()
    readers = [check for check in checks if of.source in check.sources and check.default.channel in ("", of.channel)]
    rows = context.journal.rows(kinds=["relearn"], station=station, newest_first=True, limit=_RELEARNS_LOOKED_AT)
    return [
        entry
        for entry, _ in rows
        if isinstance(event := entry.event, Relearn)
        and (event.program is None or program_key(event.program) == program_key(of.program))
        and any(check.answers_to(event.check) for check in readers)
    ]


def chart_of(
    key: str, title: str, about: str, y_name: str, points: Sequence[ChartPoint], lines: Sequence[ChartLine]
) -> PageChart:
    """Return a chart of these points, with a scale that takes in all lines but limits that lie far away."""
    values = [point.value for point in points]
    near = [*values, *(line.value for line in lines if line.style in ("control", "centre"))]
    near = near or [line.value for line in lines] or [0.0]
    reach = _FAR_LIMIT * (max(near) - min(near)) if len(values) >= MIN_FOR_CAPABILITY else math.inf
    shown = [line for line in lines if min(near) - reach <= line.value <= max(near) + reach]
    low, high = (pick([*near, *(line.value for line in shown)]) for pick in (min, max))
    margin = _MARGIN * (high - low) or abs(high) / 100 or 1
    spans_days = bool(points) and time.localtime(points[0].time_s)[:3] != time.localtime(points[-1].time_s)[:3]
    time_format = "%m-%d %H:%M" if spans_days else "%H:%M:%S"
    return PageChart(
        key=key,
        title=title,
        about=about,
        y_name=y_name,
        y_range=(low - margin, high + margin),
        seqs=[point.seq for point in points],
        values=values,
        marks=[point.mark for point in points],
        times=[time.strftime(time_format, time.localtime(point.time_s)) for point in points],
        lines=shown,
        legend=[],
        latest=None,
    )


def about_words(context: ViewContext, of: ChartSubject) -> str:
    return joined(program_words(of.program), position_words(shown_position(context.config, of.source, of.position)))


def channel_chart(
    context: ViewContext,
    of: ChartSubject,
    points: Sequence[ChartPoint],
    config: Config | None,
    control: LimitPair = NO_LIMITS,
    centre: float | None = None,
) -> PageChart:
    """Return a channel's chart, with the limits that this configuration gives it."""
    drawing = drawing_limits(config, *of) if config else NO_LIMITS
    warning = warning_limits(config, *of) if config else NO_LIMITS
    unit = points[-1].unit if points else ""
    lines = [ChartLine(limit, "drawing") for limit in drawing if limit is not None]
    lines += [ChartLine(limit, "warning") for limit in warning if limit is not None]
    lines += [ChartLine(limit, "control") for limit in control if limit is not None]
    if centre is not None:
        lines.append(ChartLine(centre, "centre"))
    name = channel_name(context, of.source, of.channel)
    title, y_name = context.titles.channel(of.source, of.channel), f"{name} ({unit})" if unit else name
    chart = chart_of("\n".join(of), title, about_words(context, of), y_name, points, lines)

    for style, words, limits in (("drawing", "Drawing", drawing), ("warning", "Warning limits", warning)):
        if limits != NO_LIMITS:
            is_drawn = any(line.style == style for line in chart.lines)
            off_chart = "" if is_drawn else " (off the chart)"
            chart.legend.append(LegendEntry(f"{words} {limits_words(limits, unit)}{off_chart}", style))
    if control.high is not None and centre is not None:
        low, high = (format_number(limit, resolution=(control.high - centre) / _CONTROL_STEPS) for limit in control)
        chart.legend.append(LegendEntry(f"Control limits {low} to {high}", "control"))
    if "other" in chart.marks:
        chart.legend.append(LegendEntry(f"Rejected, but not for its {_short_name(of.channel)}", "other"))
    if points:
        latest, digits = points[-1], 7 if channel_words(of.channel) == of.channel else 4
        words = format_number(latest.value, unit, digits=digits, apart_from=[*drawing, *warning])
        chart.latest = Said(f"Latest {words}", "nok" if latest.mark == "nok" else "plain")
    return chart


def _short_name(channel: str) -> str:
    return channel_words(channel).replace("_", " ")


def add_capability(chart: PageChart, values: Sequence[float], limits: LimitPair, are_in_a_row: bool = True) -> None:
    """Give the chart its indices and their method. Cp and Cpk need values that follow one another."""
    if limits == NO_LIMITS:
        return
    if len(values) < MIN_FOR_CAPABILITY:
        chart.notes.append(f"Capability needs {counted(MIN_FOR_CAPABILITY - len(values), 'more value')}.")
        return
    numbers, able = np.array(values), None
    with contextlib.suppress(UserError):
        able = capability(numbers, individuals(numbers).sigma, *limits)
    if able is None:
        chart.notes.append("No capability, since the values do not vary.")
        return
    indices = {"Cp": able.cp, "Cpk": able.cpk} if are_in_a_row else {}
    for name, index in (indices | {"Pp": able.pp, "Ppk": able.ppk}).items():
        if index is not None:
            chart.indices.append(Said(f"{name} {index_text(index)}", "plain" if index >= CAPABLE else "warn"))
    chart.notes.append(capitalised(f"capability of {counted(len(values), 'value')}. Method: {able.method}."))
