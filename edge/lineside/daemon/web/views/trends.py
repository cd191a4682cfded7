"""A selection as trends of one channel: a chart for each program and position in it."""

from bisect import bisect_left

from msgspec import Struct
from msgspec.structs import replace

from lineside.config.drawing import NO_LIMITS, LimitPair, drawing_limits
from lineside.core.records import PEAK_TORQUE, program_key
from lineside.daemon.web.views import charts
from lineside.daemon.web.views.charts import ChartPoint, ChartSubject, LegendEntry, PageChart
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.filters import chosen
from lineside.journal.format import RECORD_KINDS, json_list
from lineside.journal.selection import Selection
from lineside.reports.printing.words import counted

POINTS = 500  # on a chart
CHARTS_A_PAGE = 6
_LOOKED_AT = 2000  # records, both the newest and from all over, to find the selection's programs and positions


class ChannelChoice(Struct, frozen=True):
    source: str
    channel: str
    words: str


class Trends(Struct, frozen=True, kw_only=True):
    words: str  # of the selection
    heading: str
    channels: list[ChannelChoice]
    shown: ChannelChoice | None
    charts: list[PageChart]
    next_offset: int | None
    can_spread: bool  # whether a chart has more values than it shows


def trends(context: ViewContext, query: Query) -> Trends:
    """Return the charts of one channel.

    In the query, `channel`, with `of` as its source, says what to chart. `spread` takes the values from all over the
    selection.
    """
    choice, offset = chosen(context, query), query.number("offset") or 0
    with context.journal.snapshot():
        channels = _channels(context, choice.selection)
        shown = _wanted(context, channels, query)
        found: list[tuple[PageChart, int]] = []
        places: list[tuple[str, str]] = []
        total = 0
        if shown:
            selection = replace(choice.selection, source=shown.source, channel=shown.channel, measurements_only=True)
            places, total = _places(context, selection)
            for program, position in places[offset : offset + CHARTS_A_PAGE]:
                of = ChartSubject(shown.source, shown.channel, program, position)
                found.append(_chart(context, of, selection, spread=bool(query.text("spread"))))
    heading = counted(total, "value")
    if len(places) > len(found) > 0:
        heading += f": charts {offset + 1} to {offset + len(found)} of {len(places)}"
    return Trends(
        words=choice.words,
        heading=heading,
        channels=channels,
        shown=shown,
        charts=[chart for chart, _ in found],
        next_offset=offset + len(found) if offset + len(found) < len(places) else None,
        can_spread=any(count > POINTS for _, count in found),
    )


def _channels(context: ViewContext, selection: Selection) -> list[ChannelChoice]:
    """Return every channel that the journal has of the selection's sources."""
    config = context.config
    return [
        ChannelChoice(source, channel, context.titles.channel(source, channel))
        for source, channels in context.search.choices().channels.items()
        if selection.source in (None, source)
        and (source not in config.sources or selection.station in (None, config.station_of(source)))
        for channel in dict.fromkeys(channels)
    ]


def _wanted(context: ViewContext, channels: list[ChannelChoice], query: Query) -> ChannelChoice | None:
    """Return the channel that is asked for, or else the first that a check reads."""
    source, channel = query.text("of"), query.text("channel")
    asked = [one for one in channels if one.channel == channel and source in (None, one.source)]
    read = [
        one
        for station in context.config.stations.values()
        for check in station.checks
        for one in channels
        if (one.source, one.channel) == (check.default.source, check.default.channel or PEAK_TORQUE)
    ]
    return next(iter([*asked, *read, *channels]), None)


def _places(context: ViewContext, selection: Selection) -> tuple[list[tuple[str, str]], int]:
    """Return the selection's programs and positions in their natural order, and how many values it has."""
    finder = context.search.finder(selection, RECORD_KINDS)
    total, seqs = finder.total(), finder.seqs(_LOOKED_AT, newest_first=True)
    if total > _LOOKED_AT:
        seqs += finder.spread(_LOOKED_AT)
    query = "SELECT DISTINCT place FROM entries WHERE seq IN (SELECT value FROM json_each(?))"
    found = (context.journal.loader.place(place) for (place,) in context.journal.query(query, [json_list(seqs)]))
    places = {(program_key(program), program_key(position)) for program, position in found}
    return sorted(places, key=lambda place: [(len(name), name) for name in place]), total


def _chart(context: ViewContext, of: ChartSubject, whole: Selection, spread: bool) -> tuple[PageChart, int]:
    """Return one program's and position's chart, and how many values the selection has for it."""
    finder = context.search.finder(replace(whole, program=of.program, position=of.position), RECORD_KINDS)
    total = finder.total()
    is_spread = spread and total > POINTS
    seqs = finder.spread(POINTS) if is_spread else finder.seqs(POINTS, newest_first=True)
    points = charts.channel_points(context, seqs, of.channel)
    config = context.config_of(points[-1].config) if points else context.config
    chart = charts.channel_chart(context, of, points, config)
    chart.latest = None
    if total > POINTS:
        which = f"{len(points)} from all over" if is_spread else f"the newest {len(points)}"
        chart.notes.append(f"Of {total} values, these are {which}.")

    starts = {bisect_left(chart.seqs, entry.seq) for entry in charts.relearns(context, of)}
    chart.relearns_at = sorted(start for start in starts if 0 < start < len(points))
    if chart.relearns_at:
        chart.legend.append(LegendEntry("Relearn: capability counts from the last one", "relearn"))
    limits = drawing_limits(config, *of) if config else NO_LIMITS
    if points and _limits_at(context, of, points[0]) != limits:
        chart.notes.append("The limits have changed within these values. The chart has those of the newest.")
    if whole.outcomes or whole.label is not None:
        chart.notes.append("No capability, since values that are chosen by outcome or label are no fair sample.")
    else:
        charts.add_capability(chart, chart.values[max(chart.relearns_at, default=0) :], limits, not is_spread)
    return chart, total


def _limits_at(context: ViewContext, of: ChartSubject, point: ChartPoint) -> LimitPair:
    config = context.config_of(point.config)
    return drawing_limits(config, *of) if config else NO_LIMITS
