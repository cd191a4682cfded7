"""Teaching, as the page shows it: where each program stands, and the curves to teach one from."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lineside.config.taught_file import TaughtModel, read_taught, report_path
from lineside.core.errors import UserError
from lineside.core.text import capitalised
from lineside.daemon.web.views import filters
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.curves import CurveLine, OverlaidCurve
from lineside.daemon.web.views.filters import Option
from lineside.daemon.web.views.words import (
    SINCE_CHANGE,
    Said,
    ViewLink,
    joined,
    moment,
    position_words,
    program_words,
    record_link,
    teaching_link,
)
from lineside.files.learnable import Objection
from lineside.journal.finder import MAX_SEQ
from lineside.reports.printing.words import counted
from lineside.teaching import drawing, trainer
from lineside.teaching.standing import ProgramStanding, about_curves, signed, standing_of
from lineside.teaching.stretch import DEFAULT_CURVES, ChosenCurve, StretchChoice, read_stretch
from lineside.teaching.subjects import NO_CHECK, Subject, choose_subject, subjects_of, tools
from lineside.teaching.trial import ENOUGH_CURVES, TrialResult

MAX_CURVES = 1000  # of a stretch, which the page draws whole

_NEWEST = {str(count): count for count in (DEFAULT_CURVES, 30, 100, MAX_CURVES)}
_PERIODS = {"shift": "The latest shift", "today": "Today", "yesterday": "Yesterday", "week": "The last 7 days"}
_STRETCHES = (
    {name: f"The newest {count}" for name, count in _NEWEST.items()}
    | _PERIODS
    | {SINCE_CHANGE: "Since the process changed"}
)
_LINKED_RECORDS = 8
_LEGEND = [Said("Learned as good", "ok"), Said("Odd", "warn"), Said("Alarm", "nok"), Said("Left out", "unjudged")]
_NO_EXTRA = "This box cannot train, since lineside was installed without its `train` extra. Ask whoever looks after it."


class RecordsToSee(Struct, frozen=True):
    words: str
    links: list[ViewLink]


class ModelPanel(Struct, frozen=True, kw_only=True):
    """A model that is not active yet."""

    number: int
    title: str
    is_in_shadow: bool
    is_fit: bool
    is_ready: bool  # it is fit, and has been in shadow for long enough
    verdict: Said
    why: str
    advice: str
    trial: list[str]
    to_see: list[RecordsToSee]
    details: list[str]
    report: ViewLink


class ProgramPanel(Struct, frozen=True, kw_only=True):
    source: str
    program: str
    title: str
    state: Said
    lines: list[Said]
    is_training: bool
    active_number: int | None
    goes_back_to: str  # what judges after a rollback, in a sentence
    active_report: ViewLink | None
    models: list[ModelPanel]
    teach: ViewLink
    is_teaching_next: bool


class TeachingOverview(Struct, frozen=True):
    notes: list[str]
    programs: list[ProgramPanel]


def overview(context: ViewContext, query: Query) -> TeachingOverview:
    """Return where each program stands, or only the one that the query names."""
    config, taught = context.config, read_taught(context.config.data_dir)
    notes = [] if trainer.is_installed() else [_NO_EXTRA]
    if not tools(config):
        return TeachingOverview([f"Nothing can be taught here: {NO_CHECK}."], [])
    subjects = [subject_of(context, query)] if query.text("source") else []
    for station, source in () if subjects else tools(config):
        subjects += (own := subjects_of(context.search, taught, station, source))
        if not own:
            notes.append(f"{context.titles.device(source)} has sent no curve yet. Run some good parts first.")
    standings = [standing_of(config, context.search, taught, subject) for subject in subjects]
    return TeachingOverview(notes, [_program_panel(context, standing) for standing in standings])


def subject_of(context: ViewContext, query: Query) -> Subject:
    """Return the program that the parameters name. Raises UserError."""
    taught = read_taught(context.config.data_dir)
    return choose_subject(
        context.config, context.search, taught, None, query.text("source"), query.text("program") or ""
    )


def _title(context: ViewContext, subject: Subject) -> str:
    titles = dict.fromkeys([context.titles.station(subject.station), context.titles.device(subject.source)])
    return joined(*titles, program_words(subject.program))


def _program_panel(context: ViewContext, standing: ProgramStanding) -> ProgramPanel:
    subject = standing.subject
    lines = [Said(standing.judged_by)]
    if not standing.is_judged and not (standing.trained or standing.on_trial):
        lines += map(Said, standing.about_curves)
    if standing.change:
        advice = "Find the cause. Teach again only if the change is meant."
        lines.append(Said(f"The process has changed. {standing.change.words} {advice}", "nok"))
    if standing.broken_off:
        lines.append(Said(standing.broken_off, "warn"))
    models = [_model_panel(subject, standing.trained, None)] if standing.trained else []
    if standing.on_trial:
        models.append(_model_panel(subject, standing.on_trial, standing.trial))
    words = (
        "Teach again" if standing.is_judged or models else "Look at the curves" if standing.curves_needed else "Teach"
    )
    return ProgramPanel(
        source=subject.source,
        program=subject.program,
        title=_title(context, subject),
        state=_state(standing),
        lines=lines,
        is_training=standing.is_training,
        active_number=standing.active.number if standing.active else None,
        goes_back_to=standing.after_rollback,
        active_report=_report_link(subject, standing.active) if standing.active else None,
        models=models,
        teach=teaching_link(words, subject.source, subject.program, since_change=bool(standing.change)),
        is_teaching_next=standing.next_step in ("teach", "teach-again"),
    )


def _state(standing: ProgramStanding) -> Said:
    """Return the program's badge. None is green, since that would say that parts are good."""
    if standing.change:
        return Said("Changed", "nok")
    if standing.is_judged:
        return Said("Judged")
    return Said("Collecting" if standing.next_step == "collect" else "Not judged", "unjudged")


def _model_panel(subject: Subject, model: TaughtModel, trial: TrialResult | None) -> ModelPanel:
    to_see = [
        RecordsToSee(words, [record_link(seq, str(seq)) for seq in seqs[-_LINKED_RECORDS:]])
        for words, seqs in (trial.to_see() if trial else {}).items()
    ]
    return ModelPanel(
        number=model.number,
        title=f"Model {model.number} runs in shadow" if trial else f"Model {model.number} is not in use",
        is_in_shadow=trial is not None,
        is_fit=model.fitness.fit_to_use,
        is_ready=model.fitness.fit_to_use and trial is not None and trial.curves >= ENOUGH_CURVES,
        verdict=Said(model.fitness.headline(), "ok" if model.fitness.fit_to_use else "nok"),
        why=model.fitness.why,
        advice="" if trial else model.fitness.next_step,
        trial=trial.words() if trial else [],
        to_see=to_see,
        details=[f"Trained {signed(model.trained)}, on {model.learned_from}.", *model.remarks],
        report=_report_link(subject, model),
    )


def _report_link(subject: Subject, model: TaughtModel) -> ViewLink:
    query = {"source": subject.source, "program": subject.program, "model": str(model.number)}
    return ViewLink("Report", "teach-report", query)


def report(context: ViewContext, query: Query) -> str:
    """Return the report that training wrote on a model."""
    data_dir, number = context.config.data_dir, query.number("model")
    for own in read_taught(data_dir).programs:
        for model in (*own.activated, *own.candidates()):
            if model.number == number and (path := report_path(data_dir, model.sha256)).is_file():
                return path.read_text("utf-8", errors="replace")
    raise UserError(f"there is no report of model {number}")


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
        tally.append(Said(about_curves(chosen)[0] + hint, "warn"))
    else:
        tally += map(Said, about_curves(chosen)[1:])
    if not trainer.is_installed():
        tally.append(Said(_NO_EXTRA, "warn"))
    older = " There are older ones." if chosen.has_older else ""
    return StretchView(
        title=_title(context, subject),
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
