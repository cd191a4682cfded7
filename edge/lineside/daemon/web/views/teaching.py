"""Where each program stands in teaching, with its models, as the page shows it."""

from msgspec import Struct

from lineside.config.taught_file import TaughtModel, read_taught, report_path
from lineside.core.errors import UserError
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.words import (
    Said,
    ViewLink,
    joined,
    program_words,
    record_link,
    teaching_link,
)
from lineside.teaching import trainer
from lineside.teaching.standing import ProgramStanding, signed, standing_of
from lineside.teaching.subjects import NO_CHECK, Subject, choose_subject, subjects_of, tools
from lineside.teaching.trial import ENOUGH_CURVES, TrialResult

_LINKED_RECORDS = 6
NO_EXTRA = "This box cannot train, since lineside was installed without its `train` extra. Ask whoever looks after it."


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
    notes = [] if trainer.is_installed() else [NO_EXTRA]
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


def title_of(context: ViewContext, subject: Subject) -> str:
    titles = dict.fromkeys([context.titles.station(subject.station), context.titles.device(subject.source)])
    return joined(*titles, program_words(subject.program))


def _program_panel(context: ViewContext, standing: ProgramStanding) -> ProgramPanel:
    subject = standing.subject
    lines = [Said(standing.judged_by)]
    if standing.not_fit:
        lines.append(Said(standing.not_fit, "nok"))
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
        title=title_of(context, subject),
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
    if standing.not_fit:
        return Said("Not fit to use", "nok")
    if standing.is_judged:
        return Said("Judged")
    return Said("Collecting" if standing.next_step == "collect" else "Not judged", "unjudged")


def _model_panel(subject: Subject, model: TaughtModel, trial: TrialResult | None) -> ModelPanel:
    to_see = [
        RecordsToSee(words, [record_link(seq) for seq in seqs[-_LINKED_RECORDS:]])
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
    raise UserError(f"there is no report of model {number}; one that was brought back from the journal has none")
