"""`lineside replay`: judges files or a journal, and prints the verdicts."""

import logging
import sys
from collections import Counter
from pathlib import Path

import click
import msgspec

from lineside import config as configuration
from lineside.cli.arguments import FILE, files_argument, json_option
from lineside.config.line import Line
from lineside.config.model_files import read_model
from lineside.core.errors import UserError
from lineside.core.events import PartClosed
from lineside.core.records import Outcome, Verdict
from lineside.core.settings import Budget, convert
from lineside.core.text import printable
from lineside.files.flags import file_options
from lineside.files.options import ReadOptions
from lineside.reports.replay.driver import newest_of_each_part
from lineside.reports.replay.files import with_config, with_journals, with_model

log = logging.getLogger(__name__)

channel_option = click.option("--channel", default="", help="The column that a pattern model follows.")


@click.command()
@files_argument
@click.option("--model", "model_path", type=FILE, help="Judge with this model alone.")
@click.option("--config", "config_path", type=FILE, help="Judge with the checks of this configuration.")
@channel_option
@click.option("--false-alarm-every", type=click.FloatRange(2, 1e7), metavar="N", help="With --model: another budget.")
@click.option("--parts", is_flag=True, help="Print the verdicts of whole parts instead of records.")
@json_option
@file_options
def replay(
    files: tuple[Path, ...],
    model_path: Path | None,
    config_path: Path | None,
    channel: str,
    false_alarm_every: float | None,
    parts: bool,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Judge recorded curves, readings or a journal. No device and no live state is touched.

    A journal needs neither --model nor --config: it holds its own.
    """
    if model_path and config_path:
        raise UserError("give --model or --config, not both")
    if (channel or false_alarm_every) and not model_path:
        raise UserError("--channel and --false-alarm-every go with --model; a configuration has its own")
    if model_path:
        convert(false_alarm_every or 2, Budget, "--false-alarm-every", Path())  # click lets "nan" through
        judged = with_model(files, options, read_model(model_path), channel, false_alarm_every)
    elif config_path:
        judged = with_config(files, options, Line(configuration.with_taught(configuration.load(config_path))))
    else:
        judged = with_journals(files, options.source)

    outcomes: Counter[Outcome] = Counter()
    changed = 0
    write, encode = sys.stdout.buffer.write, msgspec.json.Encoder().encode
    for _, verdict, before, part in newest_of_each_part(judged) if parts else judged:
        if parts or not part:
            outcomes[verdict.outcome] += 1
            changed += before is not None and before.outcome is not verdict.outcome
            if as_json:
                write(encode(verdict.public() | _part_facts(part) if part else verdict.public()) + b"\n")
            else:
                write(describe(verdict, part).encode() + b"\n")
    sys.stdout.flush()
    counts = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in Outcome)
    differ = f"; {changed:,} differ from the journal's" if changed else ""
    log.info("%s %s: %s%s", f"{outcomes.total():,}", "parts" if parts else "records", counts, differ)


def _part_facts(part: PartClosed) -> dict[str, object]:
    """Return the keys that a whole part's JSON has beyond a record's."""
    keys = ("release", "plc", "variant", "attempts", "reworked", "released_by", "scrapped_by")
    return {key: getattr(part, key) for key in keys}


def describe(verdict: Verdict, part: PartClosed | None = None) -> str:
    """Return one line about a record, or about a whole part."""
    facts = {"part": verdict.part, "program": verdict.program, "position": verdict.position}
    notes = [verdict.reasons()]
    if part:
        facts["PLC"] = part.plc or ""
        notes.append(f"reworked, {part.attempts} attempts" if part.reworked else "")
        notes.append(part.released_by and f"released by {part.released_by}")
    named = "".join(f" {what} {value}" for what, value in facts.items() if value)
    return printable(f"{verdict.outcome:8} {verdict.record}{named}  {'; '.join(filter(None, notes))}".rstrip())
