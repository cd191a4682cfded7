"""`lineside activate` and `lineside rollback`: swapping the file that a check's `model` names."""

import contextlib
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from lineside import config as configuration
from lineside.checks.model import Model
from lineside.cli.arguments import FILE, by_option, config_argument
from lineside.config import Config
from lineside.config.line import Line, configured_model
from lineside.config.model_files import read_model
from lineside.config.taught_checks import teachable_check
from lineside.config.taught_file import read_taught
from lineside.core.errors import UserError
from lineside.core.records import program_key
from lineside.daemon.control import ControlRequest, NotRunning, ask
from lineside.files.atomic import write_atomically
from lineside.station import model_name
from lineside.station.checking import SHIPPED

target_option = click.option("--instead-of", metavar="NAME", help="The configuration's name for the model to replace.")


@click.command()
@config_argument
@click.argument("model_path", metavar="MODEL", type=FILE)
@target_option
@click.option("--drop-others", is_flag=True, help="Do not keep the programs that only the old model has.")
@by_option
def activate(path: Path, model_path: Path, instead_of: str | None, drop_others: bool, by: str) -> None:
    """Put MODEL in the place of the active model of its kind, and keep the old one.

    The programs that MODEL does not have go on being judged as they are.
    """
    config, new = configuration.load(path), read_model(model_path)
    name = _one(_names(config, new.card.kind, instead_of), f"no active {new.card.kind} check names such a `model` file")
    target = config.path.parent / name
    old = target.read_bytes() if target.exists() else None
    if old and old != new.content:
        new = _with_other_programs(target, new, drop_others)
    _say_what_was_taught(config, name)
    if old == new.content:
        click.echo(f"{name} is that model already")
        return
    with contextlib.ExitStack() as undo:
        if old is not None:
            number = max((int(kept.stem) for kept in _history(target)), default=0) + 1
            kept = _folder(target) / f"{number:04}.onnx"
            kept.parent.mkdir(exist_ok=True)
            write_atomically(kept, old)
            undo.callback(kept.unlink)
        click.echo(_swap(config, name, new, ControlRequest("reload", by=by, via="activate")))
        undo.pop_all()


@click.command()
@config_argument
@target_option
@by_option
def rollback(path: Path, instead_of: str | None, by: str) -> None:
    """Go back to the model that was there before the last `activate`."""
    config = configuration.load(path)
    names = [name for name in _names(config, None, instead_of) if _history(config.path.parent / name)]
    name = _one(names, "there is no earlier model to go back to; for one taught at the line, use `lineside teach`")
    target = config.path.parent / name
    previous = _history(target)[-1]
    if target.exists():  # it may be the only copy
        content = target.read_bytes()
        write_atomically(previous.with_stem(f"rolled-back-{hashlib.sha256(content).hexdigest()[:12]}"), content)
    click.echo(_swap(config, name, read_model(previous), ControlRequest("reload", by=by, via="rollback")))
    previous.unlink()


def _with_other_programs(target: Path, new: Model, drop_others: bool) -> Model:
    """Return the new model with the programs that only the old one has, unless those are to be dropped."""
    try:
        old = read_model(target)
    except UserError:  # a damaged file judges nothing, and must be replaceable
        return new
    has = {program_key(program) for program in new.card.programs}
    lacking = [program for program in old.card.programs if program_key(program) not in has]
    if not lacking or new.card.serves_any_program() or old.card.kind != new.card.kind:
        if lacking := [program for program in lacking if program]:
            click.echo(f"{new.name} names no program, so it now judges program {', '.join(lacking)} too")
        return new
    others = ", ".join(f"program {program}" if program else "every other program" for program in lacking)
    if drop_others:
        click.echo(f"there is no model for {others} any more, so those parts will not be judged")
        return new
    # Merging needs the training package, which this one never imports.
    with tempfile.TemporaryDirectory() as folder:
        both = Path(folder, "merged.onnx")
        command = [
            sys.executable,
            "-P",
            "-m",
            "lineside",
            "train",
            "merge",
            "--out",
            str(both),
            "--",
            str(target),
            new.name,
        ]
        merging = subprocess.run(command, capture_output=True, text=True)
        if merging.returncode:
            why = merging.stderr.strip().removeprefix("Error: ")
            raise UserError(
                f"{new.name} has no model for {others}, and the old one cannot be kept: {why}."
                " Train all programs together, or give --drop-others"
            )
        click.echo(f"keeping the old model for {others}")
        return Model(both.read_bytes(), new.name)


def _say_what_was_taught(config: Config, name: str) -> None:
    """Say which programs the file does not judge, because a model that was taught at the line stands in its place."""
    for taught in read_taught(config.data_dir).in_force():
        station = config.stations.get(config.station_of(taught.source))
        check = teachable_check(station.checks, taught.source) if station else None
        if check and not taught.in_shadow and model_name(check.settings(taught.program)) == name:
            click.echo(f"the model {taught.name()} stays in force, until `lineside teach CONFIG rollback`")


def _names(config: Config, kind: str | None, wanted: str | None) -> list[str]:
    """Return the configuration's names for the model files of this kind that could be meant."""
    variants = [s for station in config.stations.values() for check in station.checks for s in check.variants()]
    names = [model_name(s) for s in variants if kind in (None, s.kind) and (wanted or not s.shadow)]
    return [name for name in dict.fromkeys(names) if name and not name.startswith(SHIPPED) and wanted in (None, name)]


def _one(names: list[str], none: str) -> str:
    if len(names) != 1:
        raise UserError(f"choose with --instead-of from {', '.join(names)}" if names else none)
    return names[0]


def _folder(target: Path) -> Path:
    return target.with_suffix(".history")


def _history(target: Path) -> list[Path]:
    """Return the models that this file has replaced, oldest first."""
    return sorted((kept for kept in _folder(target).glob("*.onnx") if kept.stem.isdigit()), key=lambda k: int(k.stem))


def _swap(config: Config, name: str, model: Model, reload: ControlRequest) -> str:
    """Write the model and reload. The file changes only if the configuration works with it and the daemon agrees."""
    Line(config, lambda wanted: model if wanted == name else configured_model(config, wanted))
    target = config.path.parent / name
    before = target.read_bytes() if target.exists() else None
    write_atomically(target, model.content)
    try:
        ask(config.data_dir, reload)
    except NotRunning:
        return f"{name} is now {model.sha256[:12]}; the daemon will use it when it starts"
    except UserError:
        if before is None:
            target.unlink()
        else:
            write_atomically(target, before)
        raise
    return f"{name} is now {model.sha256[:12]}, and the daemon judges with it"
