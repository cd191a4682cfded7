"""A station's latest curves and charts. Where an alarm stands, they show the work that raised it."""

from collections.abc import Collection

from msgspec import Struct

from lineside.config.drawing import LimitPair, drawing_limits
from lineside.core.errors import UserError
from lineside.core.events import Alarm
from lineside.core.numbers import format_number
from lineside.core.records import Outcome, program_key
from lineside.core.status import CheckStatus, StationStatus
from lineside.daemon.web.views import charts
from lineside.daemon.web.views.charts import ChartLine, ChartPoint, ChartSubject, LegendEntry, PageChart, RelearnOffer
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.curves import CurvePlot, curve_plot
from lineside.daemon.web.views.rows import ListRow, record_row
from lineside.daemon.web.views.scores import alarm_level, scale_of, score_words, summary_of
from lineside.daemon.web.views.words import OUTCOME_WORDS, Said, ViewLink, near_moment
from lineside.journal.format import RECORD_KINDS
from lineside.journal.selection import Selection

POINTS = 125  # on a chart
_UNCHECKED_CHANNELS = 4  # that are charted of a source which is only recorded


class CurvePanel(Struct, frozen=True):
    key: str
    title: str
    why: str  # this curve is shown, and not another
    row: ListRow
    plot: CurvePlot | None
    note: str


class Panels(Struct, frozen=True):
    curves: list[CurvePanel]
    charts: list[PageChart]


def panels(context: ViewContext, query: Query) -> Panels:
    """Return the panels of the station that the query names, or else of the first."""
    name = query.text("station") or next(iter(context.status.stations), "")
    if name not in context.status.stations:
        raise UserError(f"there is no station {name!r}")
    station, found = context.status.stations[name], Panels([], [])
    with context.journal.snapshot():
        for source in context.config.stations[name].sources:
            if context.config.sources[source].gives == "curves" and (panel := _curve_panel(context, station, source)):
                found.curves.append(panel)
            for channel in _charted_channels(context, station, source):
                found.charts.append(_channel_chart(context, station, source, channel))
        for check in station.checks:
            if not check.channel and check.kind != "tightening" and (chart := _score_chart(context, name, check)):
                found.charts.append(chart)
    return found


def _newest(context: ViewContext, selection: Selection, limit: int, after: int = 0) -> list[int]:
    return context.search.finder(selection, RECORD_KINDS, after=after).seqs(limit, newest_first=True)


def _curve_panel(context: ViewContext, station: StationStatus, source: str) -> CurvePanel | None:
    alarms = [alarm for alarm in station.latched if alarm.source == source]
    alarms.sort(key=lambda alarm: alarm.finding.outcome is Outcome.NOK)  # a red one last
    positions = station.part.positions if station.part else []
    holding = [p.record_seq for p in positions if p.source == source and p.state == "bad" and p.record_seq]
    if holding:
        seq, why = holding[0], "The part's bad tightening"
    elif alarms:
        seq, why = alarms[-1].seq, "The tightening that raised the alarm"
    else:
        seq, why = next(iter(_newest(context, Selection(source=source), 1)), 0), "The latest"
    # If the journal does not have it yet, no curve is better than another bolt's under this one's reason.
    if not (record := context.search.record(seq)):
        return None
    plot = curve_plot(context, record)
    note = f"The controller said {OUTCOME_WORDS[record.controller]}." if record.controller else ""
    note = note if plot else f"{note} It sent no curve.".strip()
    return CurvePanel(source, context.titles.device(source), why, record_row(context, record, False), plot, note)


def _charted_channels(context: ViewContext, station: StationStatus, source: str) -> list[str]:
    checks, settings = [check for check in station.checks if source in check.sources], context.config.sources[source]
    if checks or settings.gives != "readings":
        return list(dict.fromkeys(check.channel for check in checks if check.channel))
    return list(settings.channel_names()[:_UNCHECKED_CHANNELS])


def _standing_alarm(station: StationStatus, checks: Collection[str]) -> Alarm | None:
    """Return the newest alarm or drift of these checks that lights the lamp."""
    own = [alarm for alarm in (*station.drifts, *station.latched) if alarm.finding.name in checks and alarm.source]
    return max(own, key=lambda alarm: alarm.number, default=None)


def _in_focus(context: ViewContext, alarm: Alarm | None, source: str, channel: str) -> ChartSubject:
    """Return the program and the position to chart: those of a standing alarm, or else of the latest record."""
    if alarm:
        return ChartSubject(source, channel, alarm.program, alarm.position)
    latest = _newest(context, Selection(source=source, channel=channel or None, measurements_only=True), 1)
    verdict = next((row.verdict for row in context.journal.stored_rows(latest)), None)
    return ChartSubject(source, channel, verdict.program if verdict else "", verdict.position if verdict else "")


def _channel_chart(context: ViewContext, station: StationStatus, source: str, channel: str) -> PageChart:
    checks = [check for check in station.checks if source in check.sources and check.channel == channel]
    names = [check.name for check in checks]
    of = _in_focus(context, _standing_alarm(station, names), source, channel)
    relearn = next(iter(charts.relearns(context, of)), None)
    selection = Selection(**of._asdict(), measurements_only=True)
    points = charts.channel_points(context, _newest(context, selection, POINTS, relearn.seq if relearn else 0), channel)

    summaries = [summary_of(check, of.program, of.position) for check in checks if not check.shadow]
    baseline = next((summary for summary in summaries if summary.get("ucl") is not None), {})
    control = LimitPair(baseline.get("lcl"), baseline.get("ucl"))
    chart = charts.channel_chart(context, of, points, context.config, control, baseline.get("mean"))
    charts.add_capability(chart, chart.values, drawing_limits(context.config, *of))
    if relearn and len(points) < POINTS:
        chart.notes.append(f"It starts anew at the relearn of {near_moment(relearn.time_s, context.status.time_s)}.")
    chart.notes += [note for summary in summaries for note in summary.get("notes", [])]
    chart.key = f"{source}\n{channel}"  # the same panel, whichever position it shows
    chart.drift_from = _onset(station, names, of, points)
    chart.relearn = _relearn_offer(context, checks, of)
    chart.link = ViewLink("All trends", "trends", {"source": source, "channel": channel, "program": of.program})
    return chart


def _onset(station: StationStatus, checks: Collection[str], of: ChartSubject, points: list[ChartPoint]) -> int | None:
    """Return the point at which a standing drift began, or the first if that was earlier."""
    for drift in station.drifts:
        if drift.finding.name in checks and program_key(drift.program) == program_key(of.program) and points:
            onset = drift.finding.details.get("onset_record")
            places = [place for place, point in enumerate(points) if point.record == onset]
            if places:
                return places[-1]
            if drift.finding.details.get("parts_ago", 0) >= len(points):
                return 0
            return next((place for place, point in enumerate(points) if point.seq >= drift.seq), None)
    return None


def _relearn_offer(context: ViewContext, checks: list[CheckStatus], of: ChartSubject) -> RelearnOffer | None:
    for check in checks:
        if summary_of(check, of.program, of.position).get("learns_baseline"):
            title = context.titles.check(context.config.station_of(of.source), check.name)
            return RelearnOffer(check.name, of.program, f"{title}, program {of.program}" if of.program else title)
    return None


def _score_chart(context: ViewContext, station_name: str, check: CheckStatus) -> PageChart | None:
    station = context.status.stations[station_name]
    of = _in_focus(context, _standing_alarm(station, [check.name]), check.sources[-1], "")
    if not check.positions:  # it scores all positions as one run
        of = of._replace(position="")
    relearn = next(iter(charts.relearns(context, of)), None)
    seqs = []
    for source in check.sources:
        selection = Selection(source=source, program=of.program, position=of.position or None, measurements_only=True)
        seqs += _newest(context, selection, POINTS, relearn.seq if relearn else 0)
    points, latest = [], None
    for row in charts.stored_rows(context, seqs):
        for finding in row.verdict.findings if row.verdict else ():
            if finding.name == check.name and finding.score is not None:
                latest, entry = finding, row.entry
                points.append(ChartPoint(entry.seq, entry.time_s, finding.score, "", charts.mark_of([finding]), "", ""))
    if not latest:
        return None

    summary = summary_of(check, of.program, of.position)
    level, title = alarm_level(check.kind, summary), context.titles.check(station_name, check.name)
    lines = [] if level is None else [ChartLine(level, "control")]
    title = f"{title} (in shadow)" if check.shadow else title
    about = charts.about_words(context, of)
    chart = charts.chart_of(check.name, title, about, scale_of(check.kind).name, points[-POINTS:], lines)
    if level is not None:
        chart.legend.append(LegendEntry(f"An alarm is above {format_number(level, digits=3)}", "control"))
    chart.latest = Said(score_words(latest, summary))
    chart.notes += summary.get("notes", [])
    chart.relearn = _relearn_offer(context, [check], of)
    return chart
