"""The process that trains one program for teaching at the line. `lineside.teaching.trainer` starts it."""

import dataclasses
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.records import Curve, Record
from lineside.files.dataset import dataset_of
from lineside.files.labels import Labelled
from lineside.files.records import Allowance
from lineside.journal.reader import Journal
from lineside.teaching.trainer import REFUSED, Lesson, LessonResult
from lineside_training.export.model_file import model_bytes
from lineside_training.flow.call import Call
from lineside_training.flow.load import jobs_of
from lineside_training.flow.train import fit_program
from lineside_training.flow.write import card_of
from lineside_training.jobs.programs import ProgramFit, SkippedProgram, positions_words, said_once
from lineside_training.kinds.tightening import recipe
from lineside_training.kinds.tightening.positions import divide
from lineside_training.report.page import report
from lineside_training.report.words import TRY_IN_SHADOW

_TRY_AT_THE_LINE = "Try it in shadow, and activate it once its alarms look right."


def learn(lesson: Lesson) -> LessonResult:
    """Train as `lineside train tightening` does. Raises UserError if the curves are too few."""
    call = Call(out=Path(), false_alarm_every=lesson.false_alarm_every)
    [job] = jobs_of(dataset_of(_curves(lesson)), call, takes=Curve).jobs
    fitted = fit_program(job, recipe.fit, divide)
    if not fitted.fits:
        short = [f"At {positions_words(one.positions)} {one.why}." for one in fitted.left_out if one.positions]
        raise UserError(" ".join(["there are too few curves.", fitted.why_divided, *short]))
    fitted = _with_missing_positions(fitted, lesson.positions)
    programs = {job.program: fitted}
    card = card_of(call, "tightening", programs, lesson.learned_from)
    content = model_bytes(card, [fit.graph for fit in fitted.fits])
    fitness = card.programs[job.program].fitness
    assert fitness
    page = report(lesson.title, content, card, programs, [*lesson.notes, fitted.why_divided])
    return LessonResult(
        model=content,
        report=page.replace(TRY_IN_SHADOW, _TRY_AT_THE_LINE),
        fitness=replace(fitness, next_step=fitness.next_step.replace(TRY_IN_SHADOW, _TRY_AT_THE_LINE)),
        remarks=_remarks(fitted),
    )


def _with_missing_positions(fitted: ProgramFit, positions: list[str]) -> ProgramFit:
    """Note the positions that models by position would leave unjudged, because the stretch had nothing of them."""
    known = {position for fit in fitted.fits for position in fit.card.positions}
    known |= {position for short in fitted.left_out for position in short.positions}
    if not known or not (missing := [position for position in positions if position not in known]):
        return fitted
    short = SkippedProgram(missing, "the program is run there too, but these curves have no good one from there")
    return dataclasses.replace(fitted, left_out=[*fitted.left_out, short])


def _curves(lesson: Lesson) -> list[tuple[Record, Labelled]]:
    """Return the lesson's curves, each at the position that it was judged under."""
    kept: list[tuple[Record, Labelled]] = []
    allowance = Allowance()
    with Journal(Path(lesson.journal)) as journal:
        for given in lesson.curves:
            entry, verdict = journal.row(given.journal_number) or (None, None)
            if not (entry and verdict and isinstance(entry.event, Curve)):
                raise UserError(f"record {given.journal_number} is no longer in the journal; choose the stretch again")
            curve = replace(
                entry.event, id=verdict.record, part=given.group, program=lesson.program, position=verdict.position
            )
            allowance.take(curve)
            kept.append((curve, given))
    return kept


def _remarks(fitted: ProgramFit) -> list[str]:
    """Return how the positions were divided, and each model's warnings and figures."""
    said = [fitted.why_divided] if fitted.why_divided else []
    by_group = [(fit.card.positions, [*fit.warnings, *fit.summary]) for fit in fitted.fits]
    positions, lines = by_group[0]
    return said + (said_once(by_group) if positions else lines)


def main() -> None:
    """Read a lesson from standard input, and write its result to standard output."""
    try:
        result = learn(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Lesson))
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(REFUSED)
    sys.stdout.buffer.write(msgspec.msgpack.encode(result))


if __name__ == "__main__":
    main()
