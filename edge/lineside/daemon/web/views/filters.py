"""Turns the filter that a person has chosen into a `Selection`, and offers the menus to choose it from.

Lists, trends, the overlay and exports all read the same parameters here, so they all mean the same selection.
Days and shifts are the plant's own, in the box's time zone.
"""

import math
import re
from datetime import date, datetime, timedelta

from msgspec import Struct

from lineside.config.shifts import Shift, whole_day
from lineside.core.errors import UserError
from lineside.core.records import Outcome
from lineside.core.text import capitalised
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.words import OUTCOME_WORDS, joined, moment, position_words, program_words
from lineside.journal.format import DAY_S
from lineside.journal.selection import MAX_PERIODS, Period, Selection


class _Days(Struct, frozen=True):
    """Some whole days, counted back from today."""

    words: str
    first_ago: int
    last_ago: int = 0


_DAYS = {
    "today": _Days("Today", 0),
    "yesterday": _Days("Yesterday", 1, 1),
    "week": _Days("Last 7 days", 6),
    "month": _Days("Last 30 days", 29),
    "year": _Days("Last 365 days", 364),
}
_SHIFTS = {"shift": "Latest shift", "shift-before": "The shift before"}
_PERIODS = _SHIFTS | {name: days.words for name, days in _DAYS.items()}

_NOT_OK = "not-ok"
_OUTCOMES = {_NOT_OK: "All but OK"} | {outcome.value: words for outcome, words in OUTCOME_WORDS.items()}
_ONLY = {"bypassed": "Built in a bypass", "unlabelled": "Without a label"}
_ALARM_STATES = {"standing": "To acknowledge", "acknowledged": "Acknowledged", "shadow": "In shadow"}

_NO_TIME = Period(0, 0)  # a selection without any period would mean all time
_LATEST_S = 10**11  # past the year 5000


class Chosen(Struct, frozen=True):
    selection: Selection
    words: str  # "Today · OP10 · NOK"


class Option(Struct, frozen=True):
    value: str
    words: str


class Menu(Struct, frozen=True):
    name: str  # of its parameter
    title: str
    options: list[Option]  # the first leaves the parameter out
    only_for_alarms: bool = False


def chosen(context: ViewContext, query: Query, of_alarms: bool = False) -> Chosen:
    """Return the selection that the parameters name. Raises UserError."""
    span, span_words = _span(context, query)
    shift = query.one_of("shift", dict.fromkeys(context.config.shifts.names()))
    outcome, only = query.one_of("outcome", _OUTCOMES), query.one_of("only", _ONLY)
    state = query.one_of("state", _ALARM_STATES) if of_alarms else None
    station, source, label = query.text("station"), query.text("source"), query.text("label")
    if label and only == "unlabelled":
        raise UserError("choose either a label, or only what has none")
    if of_alarms and only == "bypassed":
        raise UserError("an alarm does not know of a bypass; choose those under Parts or Records")
    selection = Selection(
        periods=_periods(context, span, shift),
        station=station,
        source=source,
        program=query.text("program"),
        position=query.text("position"),
        serial=query.text("part"),
        outcomes=_outcomes(outcome),
        label="" if only == "unlabelled" else label,
        bypassed=True if only == "bypassed" else None,
        acknowledged=True if state == "acknowledged" else None,
        shadow=True if state == "shadow" else None,
        alarm_numbers=tuple(context.to_acknowledge) if state == "standing" else None,
    )
    words = joined(
        _ALARM_STATES[state] if state else "",
        span_words,
        f"{shift} shift" if shift else "",
        context.titles.station(station) if station else "",
        context.titles.device(source) if source else "",
        program_words(selection.program or ""),
        position_words(selection.position or ""),
        selection.serial or "",
        _OUTCOMES[outcome] if outcome else "",
        f"labelled {label}" if label else "",
        _ONLY[only].lower() if only else "",
    )
    return Chosen(selection, capitalised(words) or "All time")


def _outcomes(outcome: str | None) -> tuple[Outcome, ...]:
    if outcome == _NOT_OK:
        return tuple(one for one in Outcome if one is not Outcome.OK)
    return (Outcome(outcome),) if outcome else ()


def _span(context: ViewContext, query: Query) -> tuple[Period, str]:
    """Return the one stretch of time that is asked for, and its words."""
    now_s, shifts = context.status.time_s, context.config.shifts
    name = query.one_of("period", _PERIODS)
    if name in _SHIFTS:
        shift = shifts.latest(now_s) if name == "shift" else shifts.before(shifts.latest(now_s))
        return Period(shift.since_s, shift.until_s), shift_words(shift)
    if name:
        days, today = _DAYS[name], date.fromtimestamp(now_s)
        first, last = whole_day(today - timedelta(days.first_ago)), whole_day(today - timedelta(days.last_ago))
        return Period(first.since_s, last.until_s), days.words
    since_s, until_s = _time_s(query, "since"), _time_s(query, "until")
    if since_s is not None and until_s is not None and since_s >= until_s:
        raise UserError("the start must lie before the end")
    words = [f"{word} {moment(time_s)}" for word, time_s in (("from", since_s), ("until", until_s)) if time_s]
    return Period(since_s or -math.inf, math.inf if until_s is None else until_s), " ".join(words)


def shift_words(shift: Shift) -> str:
    """Return "Night shift of 2027-01-04", or for a whole day its date."""
    return capitalised(f"{shift.name} shift of {shift.day}") if shift.name else str(shift.day)


def _time_s(query: Query, name: str) -> float | None:
    """Read a time, which is the plant's unless it has an offset. A date alone as the end includes that day."""
    if (text := query.text(name)) is None:
        return None
    try:
        if re.fullmatch(r"@\d+(\.\d+)?", text, re.ASCII):
            time_s = float(text[1:])
        else:
            is_last_day = name == "until" and len(text) <= len("2027-01-31")
            time_s = (datetime.fromisoformat(text) + timedelta(days=is_last_day)).timestamp()
    except (ValueError, OverflowError):
        time_s = math.nan
    if not 0 <= time_s < _LATEST_S:
        raise UserError(f"{name} must be a time like 2027-01-31T06:00")
    return time_s


def _periods(context: ViewContext, span: Period, shift_name: str | None) -> tuple[Period, ...]:
    """Return the span, or what lies within it of each shift of this name."""
    if not shift_name:
        return () if span == Period() else (span,)
    # The journal counts its days in UTC. A shift that reaches into one may begin on the local day before or after.
    judged_on = [date.fromtimestamp(day * DAY_S) for (day,) in context.journal.query("SELECT day FROM days")]
    days = sorted({day + timedelta(step) for day in judged_on for step in (-1, 0, 1)})
    shifts = [shift for day in days for shift in context.config.shifts.on(day) if shift.name == shift_name]
    cut = [Period(max(shift.since_s, span.since_s), min(shift.until_s, span.until_s)) for shift in shifts]
    periods = tuple(period for period in cut if period.since_s < period.until_s)
    if len(periods) > MAX_PERIODS:
        raise UserError(f"a selection may have at most {MAX_PERIODS} shifts; choose a shorter time")
    return periods or (_NO_TIME,)


def menus(context: ViewContext, query: Query) -> list[Menu]:
    """Return the filter's menus. Those with nothing to choose from are left out."""
    known, config, titles = context.search.choices(), context.config, context.titles
    measuring = [name for name, source in config.sources.items() if source.gives != "signals"]
    periods = {name: words for name, words in _PERIODS.items() if config.shifts.names() or name not in _SHIFTS}
    found = [
        _menu("state", "Alarms", "All", _ALARM_STATES, only_for_alarms=True),
        _menu("period", "Time", "All time", periods),
        _menu("shift", "Shift", "Any", {name: capitalised(name) for name in config.shifts.names()}),
        _menu("station", "Station", "Any", {n: titles.station(n) for n in (*config.stations, *known.stations)}),
        _menu("source", "Device", "Any", {name: titles.device(name) for name in (*measuring, *known.channels)}),
        _menu("program", "Program", "Any", {name: name for name in known.programs}),
        _menu("position", "Position", "Any", {name: name for name in known.positions}),
        _menu("outcome", "Outcome", "Any", _OUTCOMES),
        _menu("label", "Label", "Any", {name: name for name in known.labels}),
        _menu("only", "Other", "Any", _ONLY),
    ]
    return [menu for menu in found if len(menu.options) > 1]


def _menu(name: str, title: str, left_out: str, options: dict[str, str], only_for_alarms: bool = False) -> Menu:
    return Menu(name, title, [Option(*pair) for pair in ({"": left_out} | options).items()], only_for_alarms)
