"""`lineside report`: a shift's report, a part's record, or the changes of configuration and model."""

import contextlib
import time
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import click
import msgspec

from lineside import config as configuration
from lineside.cli.export import journal_argument, open_journal
from lineside.cli.output import write_output
from lineside.cli.times import period_options
from lineside.config.shifts import Shift, Shifts, whole_day
from lineside.core.errors import UserError
from lineside.daemon.control import ask_status
from lineside.journal.format import FILE_NAME
from lineside.journal.search import Search
from lineside.journal.searchable import searchable
from lineside.journal.selection import Period, between
from lineside.reports.changes import changes_sheet, list_changes
from lineside.reports.part_record import part_record, record_sheet
from lineside.reports.printing.blocks import Sheet
from lineside.reports.printing.page import as_html
from lineside.reports.printing.text import as_text
from lineside.reports.setups import Setups
from lineside.reports.shift import shift_report, shift_sheet

_BY_SUFFIX = {".html": "html", ".htm": "html", ".json": "json"}
_EARLIEST_YEAR, _LATEST_YEAR = 1971, 9998  # the day before and the day after must be dates too


class _ShiftByDefault(click.Group):
    """Takes `lineside report JOURNAL` for `lineside report shift JOURNAL`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            args = ["shift", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_ShiftByDefault)
def report() -> None:
    """Print a shift's report, a part's record, or the changes of configuration and model.

    Without one of these commands it is a shift's report: lineside report JOURNAL. JOURNAL is its file, its data_dir or
    the configuration, and the daemon may be running.
    """


def _output_options(command: Callable[..., None]) -> Callable[..., None]:
    forms = click.Choice(["text", "json", "html"])
    for decorate in (
        click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Instead of standard output."),
        click.option("--json", "as_json", is_flag=True, help="The same as --format json."),
        click.option("--format", "form", type=forms, help="By default from the name of --out, or else text."),
    ):
        command = decorate(command)
    return command


@contextlib.contextmanager
def _searching(path: Path, out: Path | None) -> Iterator[Search]:
    if out and not out.parent.is_dir():
        raise UserError(f"{out}: there is no folder {out.parent}")
    if out and out.suffix.lower() == ".pdf":
        raise UserError(f"{out}: write the report to an .html file, and print that to PDF from a browser")
    with open_journal(path, out) as journal, searchable(journal) as search:
        yield search


def _write(figures: object, sheet: Callable[[], Sheet], form: str | None, as_json: bool, out: Path | None) -> None:
    """Write the figures as JSON, or the sheet as text or HTML."""
    form = "json" if as_json else form or _BY_SUFFIX.get(out.suffix.lower() if out else "", "text")
    if form == "json":
        content = msgspec.json.encode(figures) + b"\n"
    else:
        content = (as_html(sheet()) if form == "html" else as_text(sheet())).encode()
    write_output([content], out)


def _day(_context: click.Context, _option: click.Parameter, given: str | None) -> date | None:
    if given is None:
        return None
    if given in ("today", "yesterday"):
        return date.today() - timedelta(1 if given == "yesterday" else 0)
    with contextlib.suppress(ValueError):
        if _EARLIEST_YEAR <= (day := date.fromisoformat(given)).year <= _LATEST_YEAR:
            return day
    raise click.BadParameter("write it like 2027-01-31, or as today or yesterday")


@report.command("shift")
@journal_argument
@click.option("--date", "day", metavar="DAY", callback=_day, help="On which the shift began; alone, that whole day.")
@click.option("--shift", "name", metavar="NAME", help="From [shifts]; without --date, the latest of that name.")
@click.option("--last", is_flag=True, help="The latest shift that has ended, not the one that is running.")
@click.option("--station", metavar="NAME", help="By default all.")
@_output_options
def shift(path: Path, day: date | None, name: str | None, last: bool, station: str | None, **output: Any) -> None:
    """Report on one shift: by default the latest, or without [shifts] today."""
    if day and last:
        raise UserError("give either --date or --last")
    with _searching(path, output["out"]) as search:
        is_running, now_s = _is_running(search.original.path), time.time()
        chosen = _chosen_shift(_shifts(path, search), day, name, last, now_s)
        figures = shift_report(search, chosen, now_s, station, is_running)
    _write(figures, lambda: shift_sheet(figures), **output)


def _shifts(path: Path, search: Search) -> Shifts:
    """Return the shifts of the configuration that was named, or else of the journal's newest."""
    if path.suffix.lower() == ".toml":
        return configuration.load(path).shifts
    with search.journal.snapshot():
        return Setups(search).config_at(search.journal.newest_seq()).shifts


def _chosen_shift(shifts: Shifts, day: date | None, name: str | None, last: bool, now_s: float) -> Shift:
    if day:
        return shifts.named(name, day) if name else whole_day(day)
    latest = shifts.latest(now_s, name)
    return shifts.latest(latest.since_s - 1, name) if last and now_s < latest.until_s else latest


def _is_running(journal_file: Path) -> bool:
    """Whether a daemon answers for this very file."""
    try:
        return journal_file.name == FILE_NAME and bool(ask_status(journal_file.parent))
    except UserError:
        return False


@report.command("part")
@journal_argument
@click.argument("serial", default="")
@click.option("--number", type=click.IntRange(1), help="For a part with no serial number: its visit's or a record's.")
@_output_options
def part(path: Path, serial: str, number: int | None, **output: Any) -> None:
    """Print all that is known of one part. SERIAL may be in any letter case."""
    if bool(serial.strip()) == bool(number):
        raise UserError("name the part by either its serial number or --number")
    with _searching(path, output["out"]) as search:
        record = part_record(search, serial=serial, visit=number or 0, now_s=time.time())
    _write(record, lambda: record_sheet(record), **output)


@report.command("changes")
@journal_argument
@period_options
@_output_options
def changes(path: Path, since_s: float | None, until_s: float | None, **output: Any) -> None:
    """List each change of configuration, model or baseline: when, by whom, and what changed."""
    [period] = between(since_s, until_s) or [Period()]
    with _searching(path, output["out"]) as search:
        found = list_changes(search, period, limit=search.journal.newest_seq())
    _write(found.items, lambda: changes_sheet(found), **output)
