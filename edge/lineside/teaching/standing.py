"""Where a program stands: what judges it, what has been taught, and what to do next."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lineside.checks.model import Model
from lineside.checks.tightening.learned import MIN_GOOD
from lineside.config import Config, with_taught
from lineside.config.line import configured_model
from lineside.config.taught_file import Signature, Taught, TaughtModel, TaughtProgram
from lineside.core.events import Checkpoint
from lineside.core.text import capitalised
from lineside.journal.search import Search
from lineside.reports.printing.words import counted, local
from lineside.station import model_name
from lineside.teaching.later_labels import as_it_stands
from lineside.teaching.store import is_training
from lineside.teaching.stretch import (
    DEFAULT_CURVES,
    ChosenCurves,
    RedStretch,
    StretchChoice,
    newest_change,
    read_stretch,
)
from lineside.teaching.subjects import Subject, check_of
from lineside.teaching.trial import TrialResult, trial_result

NextStep = Literal["collect", "teach", "teach-again", "wait", "try", "decide", "nothing"]

_RECOMMENDED_CURVES = 30
_CHANGE_STANDS_FOR = 10  # bolts after the last one that was part of it
_ENOUGH_TO_SEE_A_CHANGE = 100  # of the newest curves
_MOST_NAMED = 8  # positions in one sentence


class ProgramStanding(Struct, frozen=True, kw_only=True):
    """All that there is to say about one program."""

    subject: Subject
    is_judged: bool
    judged_by: str  # a sentence
    not_fit: str  # sentences, if the taught model that judges is not fit to use
    good_curves: int  # among the newest, that could be learned from
    curves_needed: int
    about_curves: list[str]  # sentences
    change: RedStretch | None
    active: TaughtModel | None
    after_rollback: str  # a sentence, if a taught model is active
    on_trial: TaughtModel | None
    trial: TrialResult | None
    trained: TaughtModel | None
    is_training: bool
    broken_off: str  # a sentence, if the latest training gave no model
    next_step: NextStep


def standing_of(config: Config, search: Search, taught: Taught, subject: Subject) -> ProgramStanding:
    """Work out where one program stands, from its newest curves."""
    own = _with_todays_verdicts(search, subject, taught.of(subject.source, subject.program))
    active, is_running = own.active(), bool(own.unfinished) and is_training(config.data_dir)
    configured = None if active else _configured_model(config, search, subject)
    judging = active or configured
    count = _ENOUGH_TO_SEE_A_CHANGE if judging and not own.on_trial else DEFAULT_CURVES  # a box may have many programs
    newest = read_stretch(search, subject, StretchChoice(newest=count))
    change = _standing_change(newest, judging.sha256) if judging else None
    next_step: NextStep
    if is_running:
        next_step = "wait"
    elif own.trained and not own.trained.activated:  # one that was rolled back is not urged on anybody
        next_step = "try" if own.trained.fitness.fit_to_use else "teach"
    elif own.on_trial:
        next_step = "decide" if own.on_trial.fitness.fit_to_use else "teach"
    elif active and not active.fitness.fit_to_use and not change:
        next_step = "teach"
    elif judging:
        next_step = "teach-again" if change else "nothing"
    else:
        next_step = "collect" if newest.curves_needed() else "teach"
    return ProgramStanding(
        subject=subject,
        is_judged=judging is not None,
        judged_by=_judged_by(config, subject, active, configured),
        not_fit=_not_fit(active) if active else "",
        good_curves=len(newest.good()),
        curves_needed=newest.curves_needed(),
        about_curves=about_curves(newest),
        change=change,
        active=active,
        after_rollback=_after_rollback(config, search, taught, subject) if active else "",
        on_trial=own.on_trial,
        trial=trial_result(newest.curves, own.on_trial) if own.on_trial else None,
        trained=own.trained,
        is_training=is_running,
        broken_off=_broken_off(own.unfinished, own.failure) if own.unfinished and not is_running else "",
        next_step=next_step,
    )


def _with_todays_verdicts(search: Search, subject: Subject, own: TaughtProgram) -> TaughtProgram:
    """Return a copy in which the active, the tried and the new model heed the labels given since their training."""

    def today(model: TaughtModel) -> TaughtModel:
        return as_it_stands(search.journal, subject, model)

    return replace(
        own,
        activated=[*own.activated[:-1], *map(today, own.activated[-1:])],
        on_trial=today(own.on_trial) if own.on_trial else None,
        trained=today(own.trained) if own.trained else None,
    )


def about_curves(stretch: ChosenCurves) -> list[str]:
    """Return in sentences whether these curves are enough to teach from."""
    good, needed, short = len(stretch.good()), stretch.curves_needed(), stretch.needed_by_position()
    among = f" among the newest {len(stretch.curves)}" if stretch.has_older else ""
    if not short:
        if needed:
            return [f"It needs {counted(needed, 'more good curve')}, as it has {good} of {MIN_GOOD}."]
        enough = "enough" if good >= _RECOMMENDED_CURVES else f"just enough; {_RECOMMENDED_CURVES} or more teach better"
        return [f"There are {good} good curves{among}, which is {enough}."]
    if_alike = f"if its {len(stretch.good_by_position())} positions are alike"
    if needed:
        pooled = f"It needs {counted(needed, 'more good curve')} {if_alike}, as it has {good} of {MIN_GOOD}."
    else:
        pooled = f"There are {good} good curves{among}, which is enough only {if_alike}. Training will tell."
    each = [f"{count} at position {name}" for name, count in short.items()]
    named = ", ".join(each[:_MOST_NAMED]) + (", and so on" if len(each) > _MOST_NAMED else "")
    return [pooled, f"If they all differ, each needs {MIN_GOOD}, which takes {sum(short.values())} more: {named}."]


def signed(signature: Signature) -> str:
    """Return "by NAME on 2027-01-04 06:10"."""
    return f"by {signature.by} on {local(signature.time_s, '%Y-%m-%d %H:%M')}"


def _configured_model(config: Config, search: Search, subject: Subject) -> Model | None:
    """Return the configuration's own model, if that judges this program in earnest."""
    settings = check_of(config, subject).settings(subject.program)
    if settings.shadow or not (name := model_name(settings)):
        return None
    newest = (
        entry.event for entry, _ in search.journal.rows(kinds=["checkpoint"], newest_first=True, limit=1, bulk=False)
    )
    running = next((event.models.get(name, "") for event in newest if isinstance(event, Checkpoint)), "")
    model = Model.loaded.get(running) or configured_model(config, name)  # the daemon need not load it again
    return model if model.program_for(subject.program) is not None else None


def _judged_by(config: Config, subject: Subject, active: TaughtModel | None, configured: Model | None) -> str:
    if active and active.activated:
        return f"Model {active.number} judges it, activated {signed(active.activated)}."
    if configured:
        name = model_name(check_of(config, subject).settings(subject.program))
        return f"The model {name} judges it, trained on {configured.card.data}."
    return "No model judges its curves."


def _not_fit(model: TaughtModel) -> str:
    return "" if model.fitness.fit_to_use else f"Model {model.number} is not fit to use. {model.fitness.why}"


def _standing_change(newest: ChosenCurves, model_sha256: str) -> RedStretch | None:
    """Return the change of the process that the judging model still sees."""
    change = newest_change(newest.curves)
    if not change or change.model_sha256 != model_sha256:
        return None
    positions = max(len(newest.good_by_position()), 1)  # a change may show at only one of them
    bolts_since = sum(curve.record.seq > change.last_seq for curve in newest.curves)
    return change if bolts_since <= _CHANGE_STANDS_FOR * positions else None


def _after_rollback(config: Config, search: Search, taught: Taught, subject: Subject) -> str:
    own = taught.of(subject.source, subject.program)
    if len(own.activated) > 1:
        return f"Model {own.activated[-2].number} will judge it again."
    return without_taught_model(config, search, taught, subject)


def without_taught_model(config: Config, search: Search, taught: Taught, subject: Subject) -> str:
    """Return in a sentence what becomes of the program's curves once no taught model judges them."""
    others = tuple(one for one in taught.in_force() if (one.source, one.program) != (subject.source, subject.program))
    untaught = with_taught(config, others)
    check = check_of(untaught, subject)
    settings = check.settings(subject.program)
    if _configured_model(untaught, search, subject):
        return f"That leaves its curves to the model {model_name(settings)}."
    has_no_model = check.records_the_untaught or not any(own.complete() for own in check.variants())
    if has_no_model or settings.shadow:
        return "That leaves its curves only recorded: the PLC gets OK on the controller's word and any other checks."
    return "The configuration's model does not know this program, so its bolts cannot be judged."


def _broken_off(begun: Signature, failure: str) -> str:
    if failure:
        return f"The training {signed(begun)} gave no model. {capitalised(failure).rstrip('.')}."
    return f"The training that was begun {signed(begun)} did not end, and has changed nothing. Train again."
