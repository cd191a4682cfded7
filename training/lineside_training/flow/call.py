"""The options that all `lineside train` commands share.

A command imports its recipe inside its function, so that `--help` stays quick:

    @click.command("diagnosis")
    @training_options
    def command(call: Call) -> None:
        from lineside_training.flow.train import train
        from lineside_training.kinds.diagnosis import recipe

        train(call, "diagnosis", recipe.fit, example=recipe.example)
"""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lineside.cli.times import period_options
from lineside.files.flags import file_options
from lineside.files.options import ReadOptions


@dataclasses.dataclass(frozen=True, kw_only=True)
class Call:
    """What the user asked for."""

    out: Path
    files: tuple[Path, ...] = ()
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    labels: Path | None = None
    label_column: str | None = None
    good: str | None = None
    false_alarm_every: float = 1000
    since_s: float | None = None
    until_s: float | None = None
    programs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    seed: int = 0
    simulated: bool = False
    example: bool = False


def _budget(context: click.Context, parameter: click.Parameter, every: float) -> float:
    if not 2 <= every <= 10_000_000:  # unlike click's ranges, this refuses NaN
        raise click.BadParameter("it must be from 2 to 10000000")
    return every


_OPTIONS = (
    click.argument("files", nargs=-1, metavar="FILE...", type=click.Path(exists=True, path_type=Path)),
    click.option(
        "--out",
        required=True,
        metavar="M.onnx",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The model to write. Its report goes to M.html.",
    ),
    click.option(
        "--labels",
        metavar="CSV",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A table of id, label and optionally group. Records that it does not list are left out.",
    ),
    click.option("--label-column", metavar="NAME", help="The column of the data that holds the labels."),
    click.option("--good", metavar="LABEL", help="The label of good parts, unless it is good, ok, pass or the like."),
    click.option(
        "--false-alarm-every",
        metavar="N",
        default=1000.0,
        callback=_budget,
        help="Good records to one false alarm.  [default: 1000]",
    ),
    period_options,
    click.option("--program", "programs", multiple=True, metavar="P", help="Only this program. May be repeated."),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column out. May be repeated."),
    click.option(
        "--seed", default=0, metavar="N", type=click.IntRange(0, 2**31 - 1), help="The same seed gives the same model."
    ),
    click.option("--simulated", is_flag=True, help="Note in the model's card that the data is simulated."),
    click.option("--example", is_flag=True, help="Train on this kind's simulated example instead of files."),
)


def training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which gets them as `call`. The command's own options are passed as usual."""

    @functools.wraps(command)
    def with_call(**given: Any) -> None:
        command(call=Call(**{field.name: given.pop(field.name) for field in dataclasses.fields(Call)}), **given)

    decorated: Callable[..., None] = file_options(with_call)
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
