"""Writes a trained model and its report, and prints the summary."""

import logging
from collections.abc import Mapping, Sequence

import click

from lineside.checks.model import Card
from lineside.core.errors import UserError
from lineside.core.text import printable
from lineside.files.atomic import write_atomically
from lineside_training.export.model_file import model_bytes
from lineside_training.flow.call import Call
from lineside_training.jobs.programs import ProgramFit, positions_words
from lineside_training.report.page import heading, report, verdicts

log = logging.getLogger(__name__)


def check_call(call: Call) -> None:
    """Refuse before the work what would fail, or destroy an input, after it."""
    if call.example and (call.files or call.labels or call.label_column):
        raise UserError("--example makes its own data: give no FILE and no labels with it")
    if not call.files and (call.programs or call.since_s is not None or call.until_s is not None):
        raise UserError("--program, --since and --until choose among the records of a FILE, and none is named")
    if call.out.suffix.lower() != ".onnx":
        raise UserError(f"--out {call.out}: a model's name ends in .onnx")
    if not call.out.parent.is_dir():
        raise UserError(f"--out {call.out}: there is no folder {call.out.parent}")
    inputs = {path.resolve() for path in (*call.files, call.labels) if path}
    for path in (call.out, call.out.with_suffix(".html")):
        if path.resolve() in inputs or path.is_dir():
            raise UserError(f"--out {call.out} would overwrite {path}")


def write(call: Call, kind: str, programs: Mapping[str, ProgramFit], *, data: str, notes: Sequence[str] = ()) -> None:
    """Write the model and its report, and print the summary. `data` says in words what it was trained on."""
    card = card_of(call, kind, programs, data)
    content = model_bytes(card, [fit.graph for own in programs.values() for fit in own.fits])
    page = call.out.with_suffix(".html")
    write_atomically(page, report(call.out.name, content, card, programs, notes).encode())
    write_atomically(call.out, content)

    _print_summary(programs, notes)
    _log_warnings(programs)
    click.echo(f"Wrote {call.out} ({len(content) / 1000:,.0f} kB) and its report, {page}")


def card_of(call: Call, kind: str, programs: Mapping[str, ProgramFit], data: str) -> Card:
    """Return the card of the file that holds these programs."""
    simulated = call.simulated or call.example
    fits = [fit for own in programs.values() for fit in own.fits]
    return Card(
        kind=kind,
        channels=list(dict.fromkeys(channel for fit in fits for channel in fit.channels)),
        units={channel: unit for fit in fits for channel, unit in fit.units.items() if unit},
        false_alarm_every=call.false_alarm_every,
        data=f"{data}, simulated" if simulated else data,
        simulated=simulated,
        programs={program: own.card() for program, own in programs.items() if own.fits},
    )


def _print_summary(programs: Mapping[str, ProgramFit], notes: Sequence[str]) -> None:
    lines = [f"{about}: {fitness.words()}" if about else fitness.words() for about, fitness in verdicts(programs)]
    lines += notes
    for program, own in programs.items():
        for fit in own.fits:
            if about := heading(program, fit.card.positions):
                lines += [f"{about}:", *(f"  {line}" for line in fit.summary)]
            else:
                lines += fit.summary
    for line in lines:
        click.echo(printable(line))


def _log_warnings(programs: Mapping[str, ProgramFit]) -> None:
    lines = []
    for program, own in programs.items():
        for short in own.left_out:
            if short.positions:
                which = f" of program {program!r}" if program else ""
                lines.append(f"no model for {positions_words(short.positions)}{which}: {short.why}")
            else:
                lines.append(f"program {program!r} is left out: {short.why}")
        for fit in own.fits:
            about = heading(program, fit.card.positions)
            lines += [f"{about}: {line}" if about else line for line in fit.warnings]
    for line in lines:
        log.warning("warning: %s", printable(line))
