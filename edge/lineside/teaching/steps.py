"""The steps of teaching that change something. Each is a person's, and returns in sentences what it did.

They all block, and raise UserError if they cannot be done.
"""

import contextlib
import hashlib
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec.structs import replace

from lineside.checks.base import LearnedSettings
from lineside.checks.model import Fitness
from lineside.config import Config
from lineside.config.line import Line
from lineside.config.loader import with_taught
from lineside.config.model_files import read_model
from lineside.config.taught_file import Signature, Taught, TaughtModel, TaughtProgram, model_path, read_taught
from lineside.core.errors import UserError
from lineside.core.events import Label
from lineside.core.settings import convert
from lineside.files.history import learned_as
from lineside.files.labels import GOOD, STRUCK_OUT
from lineside.files.learnable import Objection
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.reports.printing.words import counted
from lineside.teaching import store, trainer
from lineside.teaching.later_labels import as_it_stands, labels_before_striking
from lineside.teaching.standing import about_curves, without_taught_model
from lineside.teaching.stretch import ChosenCurve, ChosenCurves
from lineside.teaching.subjects import Subject, check_of, positions_in_use

_DEFAULT_BUDGET = 1000.0
_KEPT_TO_ROLL_BACK = 20  # models of each program; the journal has a copy of every one that has run


class RunningLine(Protocol):
    """The daemon, as teaching needs it."""

    def label(self, labels: Sequence[Label]) -> None:
        """Put these labels in the journal."""

    def take_up_taught(self, by: str, via: str) -> bool:
        """Have the daemon judge by what is now taught, and return False if none is running."""


class Teacher:
    """One person who teaches one program."""

    def __init__(self, config: Config, line: RunningLine, subject: Subject, by: str) -> None:
        self._config, self._line, self._subject, self._by = config, line, subject, by
        self._data_dir = config.data_dir

    # Which curves are good. These steps are labels, so the journal has them with a name, and `train` heeds them too.

    def strike_out(self, curves: Sequence[ChosenCurve]) -> str:
        """Keep these curves from being learned."""
        self._label(curves, STRUCK_OUT)
        return f"Struck out {counted(len(curves), 'curve')}."

    def put_back(self, curves: Sequence[ChosenCurve]) -> str:
        """Undo `strike_out`. Each curve gets back the label that it had before."""
        struck = [curve for curve in curves if curve.objection is Objection.STRUCK_OUT]
        with Journal(self._data_dir) as journal:
            earlier = labels_before_striking(journal, {curve.record.seq for curve in struck})
        restored = [replace(label, by=self._by) for label in earlier.values() if label.label]
        labelled = {label.record_seq for label in restored}
        self._label([curve for curve in struck if curve.record.seq not in labelled], "")
        self._line.label(restored)
        again = [f"Record {label.record_seq} is labelled {label.label} again." for label in restored]
        return " ".join([f"Put back {counted(len(struck), 'curve')}.", *again])

    def accept_alarms(self, stretch: ChosenCurves, reason: str) -> str:
        """Call the stretch's unreviewed alarms good, but none that the controller, the limits or a person rejected."""
        if not reason.strip():
            raise UserError("say why these bolts are good, as a reason for the record")
        scrapped = sum(curve.objection is Objection.SCRAPPED for curve in stretch.curves)
        left_out = f" Left out: {scrapped} {Objection.SCRAPPED.value}." if scrapped else ""
        if not (alarms := stretch.alarms()):
            return f"No curve of this stretch has an alarm that waits for review.{left_out}"
        self._label(alarms, GOOD, reason.strip())
        return (
            f"{counted(len(alarms), 'curve')} with an alarm now count as good for teaching, in the name of {self._by}."
            f" Their verdicts stay as they were, and no part is released.{left_out}"
        )

    def _label(self, curves: Sequence[ChosenCurve], label: str, reason: str = "") -> None:
        fields = {"by": self._by, "label": label, "reason": reason}
        given = [fields | {"record_seq": curve.record.seq} for curve in curves]
        self._line.label([convert(one, Label, "", self._data_dir) for one in given])

    # Training.

    def train(self, stretch: ChosenCurves, on_begun: Callable[[], None] = lambda: None) -> TaughtModel:
        """Make a model of the stretch. It judges nothing until a person tries or activates it."""
        if not trainer.is_installed():
            raise UserError(trainer.NEEDS_EXTRA)
        if stretch.curves_needed():
            raise UserError(" ".join(["this stretch is too short.", *about_curves(stretch), *stretch.left_out()]))
        lesson, begun = self._lesson(stretch), self._signature()
        with store.only_training(self._data_dir):
            self._note_unfinished(begun)
            on_begun()
            try:
                return self._keep(stretch, lesson, trainer.run_training(lesson), begun)
            except UserError as error:
                with contextlib.suppress(UserError):  # the disk may be too full even for this
                    self._note_unfinished(begun, failure=str(error))
                raise

    def _note_unfinished(self, begun: Signature, failure: str = "") -> None:
        with store.changing(self._data_dir) as taught:
            own = self._own(taught)
            own.unfinished, own.failure = begun, failure
            store.save(self._data_dir, taught)

    def _keep(
        self, stretch: ChosenCurves, lesson: trainer.Lesson, result: trainer.LessonResult, begun: Signature
    ) -> TaughtModel:
        """Store the new model, in the place of any earlier one that is not in use."""
        with store.changing(self._data_dir) as taught:
            taught.latest_number += 1
            model = TaughtModel(
                number=taught.latest_number,
                sha256=hashlib.sha256(result.model).hexdigest(),
                learned_from=lesson.learned_from,
                curves=stretch.numbers(),
                fitness=result.fitness,
                remarks=[*lesson.notes, *result.remarks],
                trained=begun,
            )
            store.keep_model(self._data_dir, model.sha256, result.model, result.report)
            own = self._own(taught)
            own.trained, own.unfinished = model, None
            store.save(self._data_dir, taught)
        return model

    def _lesson(self, stretch: ChosenCurves) -> trainer.Lesson:
        subject = self._subject
        learned = [curve for curve in stretch.curves if not curve.objection]
        notes = stretch.tally()
        if unseen := [position for position, count in stretch.good_by_position().items() if not count]:
            notes.append(f"It has seen no good curve at position {', '.join(unseen)}.")
        were_alarms = sum(curve.is_learned_as_good() and curve.had_an_alarm() for curve in learned)
        reviewed = f", {were_alarms} of them alarms that people called good" if were_alarms else ""
        with Journal(self._data_dir) as journal:
            positions = positions_in_use(Search(journal), subject, stretch.curves[0].record.time_s)
        settings = check_of(self._config, subject).settings(subject.program)
        assert isinstance(settings, LearnedSettings)
        return trainer.Lesson(
            journal=str(self._data_dir.absolute()),
            program=subject.program,
            positions=positions,
            curves=[learned_as(curve.label, curve.record.serial, curve.record.seq) for curve in learned],
            false_alarm_every=settings.false_alarm_every or _DEFAULT_BUDGET,
            title=f"{subject.station}, {subject.words()}",
            learned_from=f"{len(learned)} curves ({stretch.extent()}){reviewed}, chosen by {self._by}",
            notes=notes,
        )

    # What judges. `number` says which model is meant, so that nobody acts on one that they have not seen.

    def try_in_shadow(self, number: int | None = None) -> str:
        """Let the newly trained model judge beside the active one, with no effect on the lamp or the PLC."""
        with store.changing(self._data_dir) as taught:
            own = self._own(taught)
            model = self._candidate(own, number or (own.trained.number if own.trained else None))
            if model is own.on_trial:
                return f"Model {model.number} is in shadow already."
            own.on_trial, own.trained = replace(model, tried=self._signature()), None
            when = self._put_in_force(taught, "teach try")
        warning = self._warning(model)
        return f"Model {model.number} runs in shadow on {self._subject.words()}{when}. It lights no lamp.{warning}"

    def activate(self, number: int | None = None, anyway: bool = False) -> str:
        """Let a model judge the program in earnest. The one before is kept, to roll back to."""
        with store.changing(self._data_dir) as taught:
            own = self._own(taught)
            model = self._candidate(own, number)
            fitness = self._fitness(model)
            if not fitness.fit_to_use and not anyway:
                raise UserError(f"model {model.number} is not fit to use. {fitness.why} Give --anyway to use it")
            own.activated = [*own.activated[-_KEPT_TO_ROLL_BACK:], replace(model, activated=self._signature())]
            _forget(own, model)
            when = self._put_in_force(taught, "teach activate")
        return f"Model {model.number} judges {self._subject.words()}{when}.{self._warning(model)}"

    def discard(self, number: int | None = None) -> str:
        """Drop a model that was trained or tried, and is not active."""
        with store.changing(self._data_dir) as taught:
            own = self._own(taught)
            model = self._candidate(own, number)
            _forget(own, model)
            self._put_in_force(taught, "teach discard")
        return f"Model {model.number} is discarded."

    def roll_back(self, number: int | None = None) -> str:
        """Go back to what judged the program before the active model."""
        with store.changing(self._data_dir) as taught:
            own = self._own(taught)
            if not (model := own.active()):
                raise UserError(f"no taught model judges {self._subject.words()}, so there is nothing to roll back")
            if number not in (None, model.number):
                raise UserError(f"model {number} is not the active one; that is model {model.number}")
            own.activated.pop()
            own.trained = own.trained or model  # so that rolling back can be undone too
            when = self._put_in_force(taught, "teach rollback")
        if before := own.active():
            return f"Model {before.number} judges {self._subject.words()} again{when}.{self._warning(before)}"
        with Journal(self._data_dir) as journal:
            now = without_taught_model(self._config, Search(journal), taught, self._subject)
        return f"Model {model.number} no longer judges {self._subject.words()}{when}. {now}"

    def _fitness(self, model: TaughtModel) -> Fitness:
        with Journal(self._data_dir) as journal:
            return as_it_stands(journal, self._subject, model).fitness

    def _warning(self, model: TaughtModel) -> str:
        """Return sentences to append if the model is not fit to use, or else nothing."""
        fitness = self._fitness(model)
        return "" if fitness.fit_to_use else f" It is not fit to use. {fitness.why}"

    def _candidate(self, own: TaughtProgram, number: int | None) -> TaughtModel:
        fitting = [model for model in own.candidates() if number in (None, model.number)]
        if len(fitting) > 1:
            raise UserError(f"choose with --model from {fitting[0].number} (new) and {fitting[1].number} (in shadow)")
        if fitting:
            return fitting[0]
        if number is None:
            raise UserError(f"{self._subject.words()} has no new model; train one first")
        is_active = own.activated and own.activated[-1].number == number
        raise UserError(
            f"model {number} is active already"
            if is_active
            else f"there is no new model {number} for {self._subject.words()}"
        )

    def _put_in_force(self, taught: Taught, via: str) -> str:
        """Save, and have the daemon take it up. Return from when it holds, to follow a sentence."""
        before = read_taught(self._data_dir).in_force()
        if taught.in_force() == before:
            store.save(self._data_dir, taught)
            return ""
        for model in set(taught.in_force()).difference(before):  # a damaged one would keep the daemon from starting
            read_model(model_path(self._data_dir, model.sha256))
        with store.saved_unless_it_fails(self._data_dir, taught):
            if self._line.take_up_taught(self._by, via):
                return " from now on"
            Line(with_taught(self._config))
        return " from the daemon's next start"

    def _own(self, taught: Taught) -> TaughtProgram:
        return taught.of(self._subject.source, self._subject.program)

    def _signature(self) -> Signature:
        return Signature(self._by, time.time())


def _forget(own: TaughtProgram, model: TaughtModel) -> None:
    """Take a model from the program's candidates."""
    if model is own.trained:
        own.trained = None
    else:
        own.on_trial = None
