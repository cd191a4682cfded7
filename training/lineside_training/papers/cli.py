"""The command `lineside papers`.

The box imports this for `lineside --help`, so it must need nothing from the `train` extra.
"""

import dataclasses
import itertools
import json
import pkgutil
import textwrap
from pathlib import Path

import click
import numpy as np

from lineside.core.errors import UserError
from lineside_training.estimators.progress import stage
from lineside_training.papers.result import Figure, Reproduction, Trial

PAPERS = {
    "tightening": "lineside_training.papers.tightening:run",
    "patterns": "lineside_training.papers.patterns:run",
    "mixed-data": "lineside_training.papers.mixed_data:run",
    "svdd": "lineside_training.papers.svdd:run",
    "defects": "lineside_training.papers.defects:run",
}
_LINE_CHARS = 110


@click.command()
@click.argument("names", nargs=-1, metavar="[PAPER]...", type=click.Choice(list(PAPERS)))
@click.option("--seeds", default=5, show_default=True, type=click.IntRange(1, 1000), help="Runs of each experiment.")
@click.option(
    "--data",
    multiple=True,
    metavar="[PAPER=]PATH",
    help="A public data set for a paper; PAPER= can be left out when only one is run. May be repeated.",
)
@click.option("--quick", is_flag=True, help="Tiny experiments, which only show that everything runs.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each paper.")
def papers(names: tuple[str, ...], seeds: int, data: tuple[str, ...], quick: bool, as_json: bool) -> None:
    """Rerun the papers' experiments beside their published figures.

    PAPER is tightening, patterns, mixed-data, svdd or defects; all five by default. Each runs with its own settings and
    its own rivals. Where a paper's data is private, a simulator or the set given by --data stands in.
    """
    chosen = list(dict.fromkeys(names or PAPERS))
    paths = dict(_data_set(given, chosen) for given in data)
    for name in chosen:
        with stage(f"running {name}"):
            result = pkgutil.resolve_name(PAPERS[name])(Trial(seeds=range(seeds), data=paths.get(name), quick=quick))
        if as_json:
            click.echo(json.dumps({"paper": name, "quick": quick, **dataclasses.asdict(result)}, default=_for_json))
        else:
            click.echo(_as_text(result, quick))


def _for_json(array: np.ndarray | np.generic) -> object:
    return array.tolist()


def _data_set(given: str, chosen: list[str]) -> tuple[str, Path]:
    """Return the paper and the path that one `--data` option names."""
    name, _, path = given.partition("=")
    if name not in PAPERS or not path:
        if len(chosen) > 1:
            raise UserError(f"--data {given}: say which paper it is for, as in --data {chosen[0]}={given}")
        name, path = chosen[0], given
    if name not in chosen:
        raise UserError(f"--data {given}: {name} is not among the papers to run")
    if not Path(path).exists():
        raise UserError(f"--data {given}: there is no {path}")
    return name, Path(path)


def _as_text(result: Reproduction, quick: bool) -> str:
    """Return a paper's figures as a table for the terminal, followed by its notes."""
    lines = [result.title, *textwrap.wrap(f"Data: {result.data}", _LINE_CHARS)]
    width = max((max(len(f.method) + 2, len(f.experiment)) for f in result.figures), default=0)
    for experiment, figures in itertools.groupby(result.figures, lambda figure: figure.experiment):
        lines += ["", f"{experiment:<{width}}  {'published':>12}  reproduced"]
        lines += [f"  {f.method:<{width - 2}}  {_published(f):>12}  {_reproduced(f)}" for f in figures]
    notes = list(result.notes)
    if quick:
        notes.append("This was a quick run: its figures mean little.")
    for note in notes:
        lines += ["", *textwrap.wrap(note, _LINE_CHARS)]
    return "\n".join(lines) + "\n"


def _published(figure: Figure) -> str:
    if figure.published is None or isinstance(figure.published, str):
        return figure.published or "-"
    return f"{figure.published:.{figure.digits}f} {figure.unit}".rstrip()


def _reproduced(figure: Figure) -> str:
    """Return a figure's one value, or its mean, spread and range over the runs."""
    values, digits = np.asarray(figure.values, float), figure.digits
    if len(values) == 1:
        return f"{values[0]:.{digits}f} {figure.unit}".rstrip()
    spread = f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f} {figure.unit}".rstrip()
    return f"{spread}  ({values.min():.{digits}f} to {values.max():.{digits}f} in {len(values)} runs)"
