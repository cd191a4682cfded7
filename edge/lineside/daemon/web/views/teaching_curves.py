"""The curves to teach one program from, as the page shows them."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lineside.core.text import capitalised
from lineside.daemon.web.views import filters
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.curves import CurveLine, OverlaidCurve
from lineside.daemon.web.views.filters import Option
from lineside.daemon.web.views.teaching import NO_EXTRA, subject_of, title_of
from lineside.daemon.web.views.words import (
    SINCE_CHANGE,
    Said,
    joined,
    moment,
    position_words,
)
from lineside.files.learnable import Objection
from lineside.journal.finder import MAX_SEQ
from lineside.reports.printing.words import counted
from lineside.teaching import drawing, trainer
from lineside.teaching.standing import about_curves
from lineside.teaching.stretch import DEFAULT_CURVES, ChosenCurve, StretchChoice, read_stretch

MAX_CURVES = 1000  # of a stretch, which the page draws whole

_NEWEST = {str(count): count for count in (DEFAULT_CURVES, 30, 100, MAX_CURVES)}
_PERIODS = {"shift": "The latest shift", "today": "Today", "yesterday": "Yesterday", "week": "The last 7 days"}
_STRETCHES = (
    {name: f"The newest {count}" for name, count in _NEWEST.items()}
    | _PERIODS
    | {SINCE_CHANGE: "Since the process changed"}
)
_LEGEND = [Said("Learned as good", "ok"), Said("Odd", "warn"), Said("Alarm", "nok"), Said("Left out", "unjudged")]


class CurveFacts(Struct, frozen=True):
    """What the page says of a curve when it is picked out."""

    seq: int
    position: str
    title: str
    said: Said
    findings: str
    is_struck_out: bool
    has_open_alarm: bool


class StretchView(Struct, frozen=True, kw_only=True):
    title: str
    stretches: list[Option]
    extent: str
    records: tuple[int, int] | None  # the first and the last, which name this very stretch in later requests
    tally: list[Said]
    can_train: bool
    good: int
    alarms: int
    positions: list[Option]
    odd: list[int]  # the oddest first
    facts: list[CurveFacts]
    curves: list[msgspec.Raw]  # each an OverlaidCurve, newest first
    legend: list[Said]
    x_name: str = "Angle from the peak (deg)"
    y_name: str = "Torque (Nm)"


def stretch(context: ViewContext, query: Query) -> StretchView:
    """Return a stretch of one program's curves, each with what training would do with it."""
    subject = subject_of(context, query)
    chosen = read_stretch(context.search, subject, _choice(context, query))
    drawn = drawing.overlaid(context.search, chosen.curves)[::-1]
    tally = [Said(words) for words in chosen.tally()]
    if chosen.curves_needed():
        hint = " Red curves count only once you have called them good." if chosen.alarms() else ""
        tally.append(Said(" ".join(about_curves(chosen)) + hint, "warn"))
    elif chosen.needed_by_position():
        tally.append(Said(" ".join(about_curves(chosen))))
    if not trainer.is_installed():
        tally.append(Said(NO_EXTRA, "warn"))
    older = " There are older ones." if chosen.has_older else ""
    return StretchView(
        title=title_of(context, subject),
        stretches=[Option(name, words) for name, words in _STRETCHES.items()],
        extent=f"{counted(len(chosen.curves), 'bolt')}: {chosen.extent()}.{older}",
        records=(chosen.curves[0].record.seq, chosen.curves[-1].record.seq) if chosen.curves else None,
        tally=tally,
        can_train=trainer.is_installed() and not chosen.curves_needed(),
        good=len(chosen.good()),
        alarms=len(chosen.alarms()),
        positions=[Option(name, f"{name} ({count} good)") for name, count in chosen.good_by_position().items()],
        odd=[curve.chosen.record.seq for curve in drawing.oddest(drawn)],
        facts=[_facts(curve) for curve in drawn],
        curves=[_encoded(curve) for curve in drawn],
        legend=_LEGEND,
    )


def _choice(context: ViewContext, query: Query) -> StretchChoice:
    choice = StretchChoice(newest=MAX_CURVES)
    if first_seq := query.number("first"):
        return replace(choice, first_seq=first_seq, last_seq=query.number("last") or MAX_SEQ)
    if query.text("from_part") or query.text("to_part"):
        return replace(choice, from_part=query.text("from_part") or "", to_part=query.text("to_part") or "")
    name = query.one_of("stretch", _STRETCHES) or str(DEFAULT_CURVES)
    if name in _PERIODS:
        return replace(choice, periods=filters.chosen(context, Query({"period": name})).selection.periods)
    return replace(choice, newest=_NEWEST.get(name, MAX_CURVES), since_change=name == SINCE_CHANGE)


def _facts(curve: drawing.PeakAlignedCurve) -> CurveFacts:
    chosen, record = curve.chosen, curve.chosen.record
    title = joined(
        f"Record {record.seq}", record.serial, position_words(record.verdict.position), moment(record.time_s)
    )
    words = capitalised(chosen.words()) + (". It is unlike the others." if curve.is_odd() else ".")
    return CurveFacts(
        seq=record.seq,
        position=record.verdict.position,
        title=title,
        said=Said(words, "warn" if curve.is_odd() else "plain"),
        findings=capitalised(record.verdict.reasons()) if chosen.had_an_alarm() else "",
        is_struck_out=chosen.objection is Objection.STRUCK_OUT,
        has_open_alarm=chosen.objection is Objection.ALARM,
    )


def _tone(chosen: ChosenCurve, is_odd: bool) -> str:
    if chosen.objection is Objection.ALARM:
        return "nok"
    if is_odd:
        return "warn"
    return "ok" if chosen.is_learned_as_good() else "unjudged"


def _encoded(curve: drawing.PeakAlignedCurve) -> msgspec.Raw:
    """Encode one curve at a time, since hundreds as Python's numbers would fill megabytes."""
    line = CurveLine(curve.angle_deg.tolist(), curve.torque_nm.tolist())
    return msgspec.Raw(
        msgspec.json.encode(OverlaidCurve(curve.chosen.record.seq, _tone(curve.chosen, curve.is_odd()), 0, line))
    )
