"""`lineside compare`."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from lineside.checks.model import Model
from lineside.cli.arguments import FILE, files_argument, json_option
from lineside.cli.replay import channel_option
from lineside.config.model_files import read_model
from lineside.core.errors import UserError
from lineside.core.records import RECORDED, Outcome, Verdict, worst
from lineside.core.text import printable
from lineside.files.flags import file_options
from lineside.files.labels import is_good, is_struck_out
from lineside.files.options import ReadOptions
from lineside.journal.reader import Journal, is_journal
from lineside.reports.replay.driver import Judged, as_it_ran
from lineside.reports.replay.files import open_journal, with_model

log = logging.getLogger(__name__)


@click.command()
@files_argument
@click.option("--new", "new_path", type=FILE, required=True, help="The candidate.")
@click.option("--old", "old_path", type=FILE, help="By default, the model that judged each record of the journal.")
@click.option("--instead-of", metavar="NAME", help="The configuration's name for the model that it would replace.")
@channel_option
@json_option
@file_options
def compare(
    files: tuple[Path, ...],
    new_path: Path,
    old_path: Path | None,
    instead_of: str | None,
    channel: str,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Replay history through the old and the new model, and list the verdicts that change."""
    new = read_model(new_path)
    if old_path:
        if (old := read_model(old_path)).card.kind != new.card.kind:
            raise UserError(f"--old is a {old.card.kind} model and --new a {new.card.kind} model; give two of one kind")
        both = (with_model(files, options, model, channel) for model in (old, new))
        judged: Iterator[Judged] = (after._replace(before=before.verdict) for before, after in zip(*both, strict=True))
    elif len(files) == 1 and is_journal(files[0]):
        judged = _swapped(files[0], options.source, new, instead_of)
    else:
        raise UserError("give --old too; only a single journal knows its own model")

    labels = _labels(files)
    changes: Counter[str] = Counter()
    agree: Counter[str] = Counter()
    total = 0
    for entry, verdict, before, _ in judged:
        assert before
        total += 1
        label = labels.get(entry.seq)
        if label and not is_struck_out(label):
            agree.update(side for side, v in (("old", before), ("new", verdict)) if _agrees(v, label))
            agree["labelled"] += 1
        if verdict.outcome is not before.outcome:
            changes[f"{before.outcome} to {verdict.outcome}"] += 1
            click.echo(_change(entry.seq, before, verdict, label, as_json))
    kinds = "".join(f"; {n:,} {change}" for change, n in changes.most_common())
    log.info("%s of %s verdicts change%s", f"{changes.total():,}", f"{total:,}", kinds)
    if agree["labelled"]:
        log.info("of %(labelled)d labelled records, the old model agrees on %(old)d and the new on %(new)d", agree)
        log.info("(records that the new model was trained on flatter it)")


def _swapped(path: Path, source: str | None, new: Model, instead_of: str | None) -> Iterator[Judged]:
    replaced: set[str] = set()

    def swap(name: str, model: Model) -> Model:
        if model.card.kind != new.card.kind or instead_of not in (None, name):
            return model
        replaced.add(name)
        if len(replaced) > 1:
            raise UserError(f"several {new.card.kind} models ran: choose with --instead-of from {', '.join(replaced)}")
        return new

    with open_journal(path, source) as journal:
        for one in as_it_ran(journal, swap):
            names = {finding.name for finding in one.verdict.findings if finding.model == new.sha256}
            if one.before and names and source in (None, one.verdict.source):
                # A candidate that ran in shadow must not count for the old model.
                names = names - {f.name for f in one.before.findings if f.model == new.sha256} or names
                yield one._replace(verdict=_said_by(one.verdict, names), before=_said_by(one.before, names))
    if not replaced:
        raise UserError(f"{path}: no {instead_of or new.card.kind} model ran in it; use --old, or `replay --model`")


def _said_by(verdict: Verdict, checks: set[str]) -> Verdict:
    """As if the checks that are compared were active, so that a model in shadow can be compared too."""
    findings = [finding for finding in verdict.findings if finding.name in checks or not finding.shadow]
    return replace(verdict, outcome=worst(f.outcome for f in findings if f.label != RECORDED), findings=findings)


def _labels(files: Sequence[Path]) -> dict[int, str]:
    if len(files) > 1 or not is_journal(files[0]):
        return {}
    with Journal(files[0]) as journal:
        return journal.labels()


def _agrees(verdict: Verdict, label: str) -> bool:
    return verdict.outcome in ((Outcome.OK,) if is_good(label) else (Outcome.NOK, Outcome.WARN))


def _change(seq: int, old: Verdict, new: Verdict, label: str | None, as_json: bool) -> str:
    if as_json:
        line = {"seq": seq, "record": new.record, "part": new.part, "label": label}
        return msgspec.json.encode(line | {"old": old.public(), "new": new.public()}).decode()
    facts = [new.record, new.part and f"part {new.part}", label and f"(labelled {label})"]
    reasons = new.reasons() or f"was: {old.reasons()}"
    return printable(f"{old.outcome:>8} -> {new.outcome:8} {' '.join(filter(None, facts))}  {reasons}")
