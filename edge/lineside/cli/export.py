"""`lineside export` and `lineside backup`."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lineside.cli.output import is_plain_file, write_output
from lineside.cli.times import period_options
from lineside.core.errors import UserError
from lineside.core.records import Outcome
from lineside.files.history import undone_in
from lineside.journal.format import FILE_NAME
from lineside.journal.reader import Journal, is_journal
from lineside.journal.selection import Period, Selection, between

if TYPE_CHECKING:
    from lineside.reports.export.items import Item

log = logging.getLogger(__name__)

FORMATS = ("csv", "jsonl", "dfq", "labels")
_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".dfq": "dfq"}

journal_argument = click.argument("path", metavar="JOURNAL", type=click.Path(exists=True, path_type=Path))


@click.command()
@journal_argument
@click.option("--format", "form", type=click.Choice(FORMATS), help="By default from the name of --out, or else csv.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Instead of standard output.")
@period_options
@click.option("--between", "spans", type=(float, float), multiple=True, hidden=True)  # Unix times, from the page
@click.option("--station", metavar="NAME")
@click.option("--source", metavar="NAME")
@click.option("--part", "--serial", "serial", metavar="SERIAL", help="One serial number, in any letter case.")
@click.option("--program", metavar="NAME")
@click.option("--position", metavar="NAME", help="On the part.")
@click.option("--label", metavar="LABEL", help='What people have labelled so; "" for what has no label.')
@click.option("--outcome", "outcomes", type=click.Choice([o.value for o in Outcome]), multiple=True)
@click.option("--bypassed", is_flag=True, help="Only what was built during a bypass.")
@click.option("--curves", is_flag=True, help="The samples: as csv, in the form that `train` reads; or in jsonl.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), default="point", help="A comma brings semicolons.")
def export(
    path: Path,
    form: str | None,
    out: Path | None,
    curves: bool,
    decimal: str,
    since_s: float | None,
    until_s: float | None,
    spans: tuple[tuple[float, float], ...],
    outcomes: tuple[str, ...],
    bypassed: bool,
    **names: Any,
) -> None:
    """Write records with their verdicts as CSV, JSON Lines or Q-DAS DFQ.

    JOURNAL is its file, its data_dir or the configuration. The daemon may be running.
    """
    from lineside.files.history import choose_source
    from lineside.journal.configurations import Configurations
    from lineside.journal.searchable import searchable
    from lineside.reports.export import dfq, json_lines, tables
    from lineside.reports.export.items import selected_items, with_samples
    from lineside.reports.export.spool import Spool

    form = form or _BY_SUFFIX.get(out.suffix.lower() if out else "", "csv")
    if curves and form == "dfq":
        raise UserError("--curves goes with csv or jsonl; DFQ holds a curve's peak torque, angle and duration")
    if decimal == "comma" and (curves or form != "csv"):
        raise UserError("--decimal goes with the csv of records")
    if since_s is not None and until_s is not None and since_s >= until_s:
        raise UserError("--since must be before --until")
    if out and not out.parent.is_dir():
        raise UserError(f"{out}: there is no folder {out.parent}")
    with (
        open_journal(path, out) as journal,
        searchable(journal) as search,
        tempfile.TemporaryFile(dir=out.parent if out and is_plain_file(out) else None) as scratch,
    ):
        one_joint = curves and form != "jsonl" and names["serial"] is None  # training must not pool two tools' curves
        if names["source"] is not None or one_joint:
            names["source"] = choose_source(journal, names["source"], curves=curves, station=names["station"])
        selection = Selection(
            periods=tuple(Period(*span) for span in spans) or between(since_s, until_s),
            outcomes=tuple(map(Outcome, outcomes)),
            bypassed=bypassed or None,
            **names,
        )
        items, configurations = _counted(selected_items(search, selection)), Configurations(journal)
        box = configurations.box
        if curves or form == "labels":  # whether a curve is fit for training shows in its samples
            items = with_samples(items, search)
        if form == "dfq":
            pieces = dfq.dfq(items, configurations, Spool(scratch))
        elif form == "jsonl":
            pieces = json_lines.json_lines(items, box, curves=curves)
        elif form == "labels":
            sources = [selection.source] if selection.source else journal.sources()
            pieces = tables.label_rows(items, {seq for source in sources for seq in undone_in(journal, source)})
        elif curves:
            pieces = tables.sample_rows(items)
        else:
            pieces = tables.record_rows(items, box, Spool(scratch), "." if decimal == "point" else ",")
        write_output(pieces, out)


def _counted(items: Iterable["Item"]) -> Iterator["Item"]:
    """Pass the items on, and log at the end how many records they held."""
    count = 0
    for item in items:
        count += item.record is not None
        yield item
    log.info("1 record matches" if count == 1 else f"{count:,} records match")


def open_journal(path: Path, out: Path | None) -> Journal:
    """Open the journal that a command was given. Raises UserError, also if `out` would overwrite it."""
    named = path
    if path.suffix.lower() == ".toml":
        from lineside.config import data_dir

        path = data_dir(path)
    if not is_journal(path):
        raise UserError(f"{path}: there is no journal here; name its file, its data_dir or the configuration")
    file = (path / FILE_NAME if path.is_dir() else path).resolve()
    if out and out.resolve() in (named.resolve(), *(Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm"))):
        raise UserError(f"{out}: this is what is being read; name another file")
    return Journal(path)


@click.command()
@journal_argument
@click.argument("target", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Replace an earlier backup of that name.")
def backup(path: Path, target: Path, replace: bool) -> None:
    """Copy a journal, with its models and configurations, while the daemon runs.

    JOURNAL is its file, its data_dir or the configuration. In a TARGET that is a folder, the copy is named by the time.
    """
    from datetime import datetime

    from lineside.reports.export.backup import back_up

    if target.is_dir():
        target /= f"journal-{datetime.now():%Y%m%d-%H%M%S}.sqlite3"
    with open_journal(path, target) as journal:
        if target.exists() and not (replace and target.is_file()):
            raise UserError(f"{target} exists; name another file, or add --replace")
        if Path(f"{target}-wal").exists():
            raise UserError(f"{target} is a journal that is in use, or was not closed; name another file")
        entries = back_up(journal, target)
    log.info("copied and checked %s entries", f"{entries:,}")
    click.echo(target)
