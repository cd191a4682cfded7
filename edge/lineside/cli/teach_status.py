"""What `lineside teach` prints about where each program stands, with the command for its next step."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import msgspec
from msgspec import Struct

from lineside.config import Config
from lineside.config.taught_file import TaughtModel, read_taught
from lineside.core.text import capitalised, printable
from lineside.journal.search import Search
from lineside.teaching import trainer
from lineside.teaching.standing import ProgramStanding, signed, standing_of
from lineside.teaching.subjects import Subject, choose_subject, chosen_tools, subjects_of, tools

NAMED_RECORDS = 10
_NEXT_STEPS = {
    "collect": ("run more good parts", ""),
    "teach": ("look at the curves", "show"),
    "teach-again": ("find the cause; if the change is meant, look at the curves", "show --since-change"),
    "wait": ("wait until training has ended", ""),
    "try": ("try the new model in shadow", "try"),
    "decide": ("once its alarms look right", "activate"),
}


class CommandHints(Struct, frozen=True):
    """Spells out the command for the next step."""

    path: Path  # as the person named it
    config: Config

    def command(self, subject: Subject, step: str) -> str:
        words = ["lineside", "teach", str(self.path), *step.split()]
        if len(tools(self.config)) > 1:
            words += ["--source", subject.source]
        return shlex.join([*words, "--program", subject.program] if subject.program else words)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))


def print_status(
    hints: CommandHints, search: Search, station: str | None, source: str | None, program: str | None, as_json: bool
) -> None:
    """Print the programs that these names mean, or all."""
    config, taught = hints.config, read_taught(hints.config.data_dir)
    if program is not None:
        one = choose_subject(config, search, taught, station, source, program)
        by_tool = {(one.station, one.source): [one]}
    else:
        by_tool = {tool: subjects_of(search, taught, *tool) for tool in chosen_tools(config, station, source)}
    for (its_station, tool), subjects in by_tool.items():
        standings = [standing_of(config, search, taught, subject) for subject in subjects]
        if as_json:
            print_lines(msgspec.json.encode(standing).decode() for standing in standings)
            continue
        print_lines([f"station {its_station}, {tool}" + ("" if standings else ": no tightening has been recorded yet")])
        print_lines(f"  {line}" for standing in standings for line in _describe(standing, hints))
    if not trainer.is_installed():
        click.echo(capitalised(trainer.NEEDS_EXTRA), err=True)


def _describe(standing: ProgramStanding, hints: CommandHints) -> Iterator[str]:
    subject = standing.subject
    yield f"{subject.words()}: {standing.judged_by}"
    lines = [] if standing.is_judged else list(standing.about_curves)
    if standing.not_fit:
        lines.append(standing.not_fit)
    if standing.change:
        lines.append(f"The process has changed. {standing.change.words}")
    if standing.on_trial and standing.trial:
        trial = standing.trial
        lines += [f"In shadow: {_model_words(standing.on_trial)}", *(f"  {line}" for line in trial.words())]
        if not standing.on_trial.fitness.fit_to_use:
            lines.append(f"  {standing.on_trial.fitness.why}")
        for words, seqs in trial.to_see().items():
            lines.append(f"  {words} The newest records: {', '.join(map(str, seqs[-NAMED_RECORDS:]))}")
    if standing.trained:
        lines += [f"Not in use: {_model_words(standing.trained)}", f"  {standing.trained.fitness.why}"]
    if standing.broken_off:
        lines.append(standing.broken_off)
    if standing.next_step in _NEXT_STEPS:
        words, step = _NEXT_STEPS[standing.next_step]
        lines.append(f"Next, {words}: {hints.command(subject, step)}" if step else f"Next, {words}.")
    yield from (f"  {line}" for line in lines)


def _model_words(model: TaughtModel) -> str:
    return f"model {model.number}, trained {signed(model.trained)}. {model.fitness.headline()}"
