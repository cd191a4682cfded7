"""`lineside teach`: reads the options, and prints what `lineside.teaching` says."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from lineside import config as configuration
from lineside.cli.arguments import by_option, json_option
from lineside.cli.teach_status import NAMED_RECORDS, CommandHints, print_lines, print_status
from lineside.cli.times import period_options
from lineside.config import Config
from lineside.config.taught_file import read_taught, report_path
from lineside.core.errors import UserError
from lineside.core.text import capitalised
from lineside.daemon.teaching import LineBySocket
from lineside.files.atomic import write_atomically
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.journal.selection import between
from lineside.teaching.drawing import oddest, overlaid, overlay_page
from lineside.teaching.standing import about_curves
from lineside.teaching.steps import Teacher
from lineside.teaching.stretch import DEFAULT_CURVES, MAX_CURVES, ChosenCurve, ChosenCurves, StretchChoice, read_stretch
from lineside.teaching.subjects import Subject, choose_subject

INSTALLED_CONFIG = Path("/etc/lineside/lineside.toml")


_OF_STRETCH = {"since_s", "until_s", "from_part", "to_part", "records", "last", "since_change"}
# The options that each step takes, besides the station, the source and the program.
_STEPS = {
    "status": {"as_json"},
    "show": {*_OF_STRETCH, "out"},
    "strike": {"by", "undo"},
    "accept": {*_OF_STRETCH, "by", "reason"},
    "train": {*_OF_STRETCH, "by"},
    "try": {"by", "model"},
    "activate": {"by", "model", "anyway"},
    "discard": {"by", "model"},
    "rollback": {"by", "model"},
}


def _range(_context: click.Context, _option: click.Parameter, given: str | None) -> tuple[int, int] | None:
    if given is None:
        return None
    if not (ends := re.fullmatch(r"([1-9]\d{0,17})-([1-9]\d{0,17})", given, re.ASCII)):
        raise click.BadParameter("write the first and the last number, as in 120-480")
    return int(ends[1]), int(ends[2])


@click.command()
@click.argument("path", metavar="[CONFIG]", required=False, type=click.Path(path_type=Path))
@click.argument("step", metavar="[STEP]", default="status", type=click.Choice(list(_STEPS)))
@click.argument("numbers", metavar="[RECORD]...", nargs=-1, type=click.IntRange(1, 2**63 - 2))
@click.option("--station", metavar="NAME", help="Needed only where several could be meant, as are the next two.")
@click.option("--source", metavar="NAME", help="The tool.")
@click.option("--program", metavar="P", help="7 and 007 are the same.")
@period_options
@click.option("--from-part", metavar="SERIAL", help="From this part on.")
@click.option("--to-part", metavar="SERIAL", help="Up to and with this part.")
@click.option("--records", metavar="FIRST-LAST", callback=_range, help="Between these numbers in the journal.")
@click.option("--since-change", is_flag=True, help='From where "the process has changed".')
@click.option(
    "--last", metavar="N", type=click.IntRange(1, MAX_CURVES), help=f"The newest N.  [default: {DEFAULT_CURVES}]"
)
@click.option(
    "--out", metavar="HTML", type=click.Path(dir_okay=False, path_type=Path), help="For show.  [default: curves.html]"
)
@click.option("--undo", is_flag=True, help="For strike: put the curves back.")
@click.option("--reason", help="For accept: why these bolts are good.")
@click.option("--model", metavar="N", type=click.IntRange(1), help="The model's number, where two could be meant.")
@click.option("--anyway", is_flag=True, help="For activate: although training found the model not fit to use.")
@by_option
@json_option
def teach(
    path: Path | None,
    step: str,
    numbers: tuple[int, ...],
    station: str | None,
    source: str | None,
    program: str | None,
    **given: Any,
) -> None:
    """Teach a tightening check from the curves that the box has recorded, one program at a time.

    With no STEP it says where each program stands, and what to do next. Only `activate` and `rollback` change what the
    box accepts. CONFIG is by default the installed one.

    \b
    show       draw a stretch of curves in an HTML file, and name the odd ones
    strike     leave these RECORDs out of teaching
    accept     call a stretch's unreviewed alarms good, with a --reason
    train      make a model of a stretch, and say whether it is fit to use
    try        run the new model in shadow, beside the active one
    activate   let it judge
    discard    drop it instead
    rollback   go back to what judged before
    """
    _refuse_idle_options(step, numbers)
    if path is None and not INSTALLED_CONFIG.exists():
        raise UserError("name the configuration, as in: lineside teach line.toml")
    named = path or INSTALLED_CONFIG
    config = configuration.with_taught(configuration.load(named.absolute()))
    if "by" in _STEPS[step]:
        _act_as_owner_of(config.data_dir)
    with _open_journal(config) as journal:
        search, taught = Search(journal), read_taught(config.data_dir)
        if step == "status":
            print_status(CommandHints(named, config), search, station, source, program, given["as_json"])
            return
        subject = choose_subject(config, search, taught, station, source, program)
        teacher = Teacher(config, LineBySocket(config.data_dir), subject, given["by"])
        print_lines(_take_step(step, teacher, search, subject, CommandHints(named, config), numbers, given))


def _refuse_idle_options(step: str, numbers: tuple[int, ...]) -> None:
    """Refuse what the step would ignore, since the person has then meant something else."""
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
        takers = [name for name, own in _STEPS.items() if option.name in own]
        if is_given and takers and step not in takers and option.name != "by":
            raise UserError(f"{option.opts[0]} goes with {', '.join(takers)}, and not with {step}")
    if bool(numbers) != (step == "strike"):
        raise UserError("records' numbers go with strike, which needs at least one; `show` names them")


def _act_as_owner_of(data_dir: Path) -> None:
    """Under sudo, become the service's user, or the daemon could not read and replace the files that are written."""
    if os.geteuid() == 0 and data_dir.is_dir() and (owner := data_dir.stat()).st_uid != 0:
        os.setgroups([])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)


def _open_journal(config: Config) -> Journal:
    if not config.data_dir.exists():
        raise UserError(f"nothing has been recorded yet; start the daemon with: lineside run {config.path}")
    return Journal(config.data_dir)


def _take_step(
    step: str,
    teacher: Teacher,
    search: Search,
    subject: Subject,
    hints: CommandHints,
    numbers: tuple[int, ...],
    given: dict[str, Any],
) -> Iterator[str]:
    """Take any step but `status`, and yield what there is to say."""
    match step:
        case "show":
            yield from _show(search, _stretch(search, subject, given), given["out"] or Path("curves.html"), hints)
        case "strike":
            curves = [_numbered_curve(search, subject, number) for number in dict.fromkeys(numbers)]
            yield teacher.put_back(curves) if given["undo"] else teacher.strike_out(curves)
        case "accept":
            if not any(given[name] for name in _OF_STRETCH):
                raise UserError("say which stretch you have looked at, as with the --records that `show` prints")
            stretch = _stretch(search, subject, given)
            yield teacher.accept_alarms(stretch, given["reason"] or "")
            yield f"Next: {hints.command(subject, f'train {_pinned(stretch)}')}"
        case "train":
            stretch = _stretch(search, subject, given)
            model = teacher.train(stretch, lambda: click.echo(f"training on {stretch.extent()} ...", err=True))
            yield f"Model {model.number} for {subject.words()}. {model.fitness.headline()} {model.fitness.why}"
            yield f"Next: {model.fitness.next_step}"
            yield from (f"  {remark}" for remark in model.remarks)
            yield f"Its report is {report_path(hints.config.data_dir, model.sha256)}"
            yield f"It judges nothing yet. To try it in shadow: {hints.command(subject, 'try')}"
        case "try":
            yield teacher.try_in_shadow(given["model"])
            yield f"To see how it does: {hints.command(subject, 'status')}"
        case "activate":
            yield teacher.activate(given["model"], given["anyway"])
            yield f"To undo this: {hints.command(subject, 'rollback')}"
        case "discard":
            yield teacher.discard(given["model"])
        case "rollback":
            yield teacher.roll_back(given["model"])


def _stretch(search: Search, subject: Subject, given: dict[str, Any]) -> ChosenCurves:
    """Return the stretch that the options mean. One that has a beginning is taken whole, as far as that can be."""
    has_beginning = given["since_s"] is not None or given["from_part"] or given["records"] or given["since_change"]
    choice = StretchChoice(
        periods=between(given["since_s"], given["until_s"]),
        from_part=given["from_part"] or "",
        to_part=given["to_part"] or "",
        since_change=given["since_change"],
        newest=given["last"] or (MAX_CURVES if has_beginning else DEFAULT_CURVES),
    )
    if given["records"]:
        choice = replace(choice, first_seq=given["records"][0], last_seq=given["records"][1])
    stretch = read_stretch(search, subject, choice)
    if not stretch.curves:
        raise UserError(f"{subject.words()} has no tightening in that stretch")
    if stretch.has_older and not given["last"]:
        click.echo(f"taking the newest {choice.newest} records of {subject.words()}; there are older ones", err=True)
    return stretch


def _pinned(stretch: ChosenCurves) -> str:
    """Return the option that means just these curves, whatever comes later."""
    return f"--records {stretch.curves[0].record.seq}-{stretch.curves[-1].record.seq}"


def _numbered_curve(search: Search, subject: Subject, number: int) -> ChosenCurve:
    if not (curves := read_stretch(search, subject, StretchChoice(first_seq=number, last_seq=number)).curves):
        raise UserError(f"record {number} is no tightening of {subject.words()}")
    return curves[0]


def _show(search: Search, stretch: ChosenCurves, out: Path, hints: CommandHints) -> Iterator[str]:
    subject, curves = stretch.subject, overlaid(search, stretch.curves)
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out {out}: the name must end in .html")
    write_atomically(out, overlay_page(stretch, curves).encode())
    yield f"{capitalised(subject.words())}, {stretch.extent()}, is drawn in {out}"
    yield from (f"  {line}" for line in (*stretch.tally(), *about_curves(stretch)))
    if odd := [str(curve.chosen.record.seq) for curve in oddest(curves)[:NAMED_RECORDS]]:
        yield f"Least like the rest: records {', '.join(odd)}. If they are bad:"
        yield "  " + hints.command(subject, f"strike {' '.join(odd)}")
    if stretch.alarms():
        yield "If the red curves are good bolts, strike out any bad ones among them, and then say so:"
        yield "  " + hints.command(subject, f"accept {_pinned(stretch)} --reason WHY")
    if not stretch.curves_needed():
        lead = "Next, run more good parts, or see if these will do" if stretch.needed_by_position() else "Next"
        yield f"{lead}: {hints.command(subject, f'train {_pinned(stretch)}')}"
