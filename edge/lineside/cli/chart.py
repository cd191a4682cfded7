"""`lineside chart`: control charts and capability for a file or a journal."""

import logging
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from lineside.cli.arguments import files_argument, json_option
from lineside.cli.times import period_options
from lineside.core.errors import UserError
from lineside.core.text import printable
from lineside.files.atomic import write_atomically
from lineside.files.flags import file_options
from lineside.files.options import ReadOptions

if TYPE_CHECKING:
    from lineside.reports.chart.plan import ChartPlan

log = logging.getLogger(__name__)


def _spans(given: str) -> list[tuple[int, int]]:
    """Read a list such as "1-3,5" as the first and last number of each span."""
    matches = [re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part) for part in given.split(",")]
    spans = [(int(match[1]), int(match[2] or match[1])) for match in matches if match]
    if len(spans) < len(matches) or not all(1 <= first <= last for first, last in spans):
        raise click.BadParameter("write numbers from 1 on, like 1-3,5")
    return spans


def _baseline(_context: click.Context, _option: click.Parameter, given: str | None) -> tuple[tuple[int, int], ...]:
    """Read `--baseline` as spans of points. A lone number N means the first N."""
    return () if given is None else tuple(_spans(f"1-{given}" if given.isdecimal() else given))


def _rules(_context: click.Context, _option: click.Parameter, given: str) -> tuple[int, ...]:
    """Read `--rules` as the numbers of Nelson's rules, in order."""
    spans = _spans("1-8" if given == "all" else given)
    if any(last > 8 for _, last in spans):
        raise click.BadParameter("Nelson's rules are 1 to 8")
    return tuple(sorted({number for first, last in spans for number in range(first, last + 1)}))


def _finite(_context: click.Context, _option: click.Parameter, given: float | None) -> float | None:
    if given is not None and not math.isfinite(given):
        raise click.BadParameter("it must be a finite number")
    return given


@click.command()
@files_argument
@click.option(
    "--channel", "channels", metavar="NAME", multiple=True, help="Repeat it if a row's values are a subgroup."
)
@click.option("--program", metavar="NAME", help="Only this one. Each program always has its own chart.")
@click.option("--position", metavar="NAME", help="Only this one. So has each position on the part.")
@period_options
@click.option("--subgroup", type=click.IntRange(1, 10**6), metavar="N", help="So many records make a subgroup.")
@click.option("--subgroup-column", metavar="NAME", help="Rows in a row with the same text here make a subgroup.")
@click.option("--kind", type=click.Choice(["i-mr", "xbar-r", "xbar-s"]), help="By default from the subgroups' size.")
@click.option(
    "--baseline", metavar="POINTS", callback=_baseline, help="What sets the limits: 25 (the first), 1-14,16-25."
)
@click.option("--baseline-column", metavar="NAME", help="Rows with true, yes or 1 here set the limits.")
@click.option("--mean", type=float, callback=_finite, help="Given instead of estimated.")
@click.option("--sigma", type=click.FloatRange(0, min_open=True), callback=_finite, help="Of single values, likewise.")
@click.option("--low", type=float, callback=_finite, help="The drawing's lower limit, for Cp, Cpk, Pp and Ppk.")
@click.option("--high", type=float, callback=_finite, help="The drawing's upper limit.")
@click.option("--rules", default="1", callback=_rules, help="Nelson's rules, such as 1,2,5-6 or all.  [default: 1]")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The page.  [default: ./FILE.chart.html]")
@click.option("--no-page", is_flag=True, help="Print the figures only.")
@json_option
@file_options
def chart(
    files: tuple[Path, ...],
    channels: tuple[str, ...],
    program: str | None,
    position: str | None,
    since_s: float | None,
    until_s: float | None,
    out: Path | None,
    no_page: bool,
    as_json: bool,
    options: ReadOptions,
    **choices: Any,
) -> None:
    """Control limits, Nelson's rules and capability for a file or a journal, printed and drawn on an HTML page.

    A journal is named by its file, its data_dir or the configuration.
    """
    from lineside.files.left_out import LeftOut
    from lineside.files.series import read_series
    from lineside.files.stretches import Wanted
    from lineside.reports.chart import page, summary
    from lineside.reports.chart.plan import ChartPlan, carry_out

    plan, name = ChartPlan(**choices), files[0].absolute().name
    out = out or Path(f"{name.removesuffix('.gz').rsplit('.', 1)[0]}.chart.html")
    _refuse_contradictions(plan, out)
    wanted = Wanted(
        channels=channels, columns=plan.columns(), program=program, position=position, since_s=since_s, until_s=until_s
    )
    tally = LeftOut()
    gathered = read_series(map(_journal_if_configuration, files), options, wanted, tally)
    tally.report()
    has_given_values = any(value is not None for value in (plan.low, plan.high, plan.mean, plan.sigma))
    if len(gathered.series) > 1 and has_given_values:
        log.warning(
            "the given limits, mean and σ apply to each of %d charts; --channel, --program and --position pick one",
            len(gathered.series),
        )

    lines: list[str] = []
    sections, failures = [], []
    for series in gathered.series:
        title = summary.title(series)
        try:
            charted = carry_out(plan, series)
        except UserError as error:  # one program with a single part must not cost the others their charts
            failures.append(printable(f"{title}: {error}"))
            lines.append(_json(summary.identity(series) | {"error": str(error)}) if as_json else failures[-1])
            sections.append(page.section_without_chart(title, str(error)))
            continue
        found = summary.summarise(charted, gathered.left_out)
        lines += [_json(found)] if as_json else map(printable, summary.text_lines(charted, found))
        if not no_page:
            sections.append(page.section(charted, found, drawn=len(sections) < page.MAX_DRAWN))
    if len(failures) == len(gathered.series):
        raise UserError(failures[0])
    click.echo("\n".join(lines).encode())
    if not no_page:
        write_atomically(out, page.whole(name, sections, tally.sentence()).encode(errors="replace"))
        log.info("the page is %s", out)


def _refuse_contradictions(plan: "ChartPlan", out: Path) -> None:
    if plan.low is not None and plan.high is not None and plan.low >= plan.high:
        raise UserError("--low must be below --high")
    if plan.subgroup and plan.subgroup_column:
        raise UserError("give --subgroup or --subgroup-column, not both")
    if out.suffix.lower() not in (".html", ".htm"):  # so that a slip cannot overwrite the data
        raise UserError(f"--out: the page's name must end in .html, and {out} does not")


def _journal_if_configuration(path: Path) -> Path:
    """Return the folder of a configuration's journal, or any other path as it is."""
    if path.suffix.lower() != ".toml":
        return path
    from lineside.config import data_dir
    from lineside.journal.reader import is_journal

    if not is_journal(folder := data_dir(path)):
        raise UserError(f"{path}: there is no journal in its data_dir, {folder}")
    return folder


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
