"""Reads a configuration file, and checks it into a Config."""

import contextlib
import hashlib
import os
import pkgutil
import re
import socket
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lineside.config.kinds import Table, read_kind
from lineside.config.services import SERVICES
from lineside.config.shapes import Config
from lineside.config.shifts import read_shifts
from lineside.config.soundness import check_soundness
from lineside.config.stations import read_station
from lineside.config.taught_file import read_taught
from lineside.core.errors import UserError
from lineside.core.settings import Settings, convert, unknown
from lineside.core.taught import ModelInForce
from lineside.devices import LIGHT_KINDS, PLC_KINDS, SOURCE_KINDS

MAX_CONFIG_BYTES = 2**20
MAX_LINE_CHARS = 50_000
MAX_DEPTH = 32  # of tables and lists in one another; a real configuration has fewer than ten

# Reading a dotted key takes time and memory by the square of its length, so one that is too long is looked for first.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MAX_DEPTH}}}")
_TOO_DEEP = f"its lists or tables are nested too deeply; the limit is {MAX_DEPTH}"


class _TopLevel(Settings, frozen=True, kw_only=True):
    """The keys at the top of the file."""

    box: str = ""
    data_dir: Path | None = None
    keep_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    sources: dict[str, Table] = {}
    lights: dict[str, Table] = {}
    plcs: dict[str, Table] = {}
    stations: dict[str, Table] = {}
    shifts: Table = {}
    web: Table | None = None
    mqtt: Table | None = None
    boxes: dict[str, Table] = {}


def load(path: Path, box: str = "") -> Config:
    """Read and check a configuration file, without what was taught. `box` chooses a `[boxes.NAME]` table."""
    return parse(_read(path), path, box)


def load_to_run(path: Path) -> Config:
    """Load a configuration that is to run a line, which must be sound as well as valid."""
    config = load(path)
    check_soundness(config)
    return with_taught(config)


def with_taught(config: Config, models: tuple[ModelInForce, ...] | None = None) -> Config:
    """Return the configuration with taught models laid over it: these, or else those in force in its `data_dir`."""
    models = read_taught(config.data_dir).in_force() if models is None else models
    return config if models == config.taught else parse(config.content, config.path, config.box, models)


def data_dir(path: Path) -> Path:
    """Return the configuration's `data_dir`. That reaches the daemon even while the rest of the file is wrong."""
    content = _read(path)
    with _errors_naming(path):
        table, _ = _for_box(_parse_toml(content), "")
        return convert(table.get("data_dir", "data"), Path, "data_dir", path.absolute().parent)


def as_written(content: bytes, box: str = "") -> Table:
    """Return a configuration's tables for one box, without checking what they say. Raises UserError."""
    table, _ = _for_box(_parse_toml(content), box)
    return {key: value for key, value in table.items() if key != "boxes"}


def parse(content: bytes, path: Path, box: str = "", taught: tuple[ModelInForce, ...] = ()) -> Config:
    """Check a configuration's content, as if it were the file at `path`. Raises UserError."""
    folder = path.absolute().parent
    with _errors_naming(path):
        table, box = _for_box(_parse_toml(content), box)
        top = convert(table, _TopLevel, "", folder)

        def devices(group: str, kinds: Mapping[str, str]) -> dict[str, Any]:
            return {name: read_kind(t, kinds, f"{group}.{name}", folder) for name, t in getattr(top, group).items()}

        source_settings = devices("sources", SOURCE_KINDS)
        plcs = devices("plcs", PLC_KINDS)
        config = Config(
            path=path,
            content=content,
            sha256=hashlib.sha256(content).hexdigest(),
            box=box,
            data_dir=top.data_dir or folder / "data",
            keep_days=top.keep_days,
            sources=source_settings,
            lights=devices("lights", LIGHT_KINDS),
            plcs=plcs,
            services={
                name: convert(table[name], pkgutil.resolve_name(shape), name, folder)
                for name, shape in SERVICES.items()
                if name in table
            },
            stations={
                name: read_station(own, f"stations.{name}", source_settings, plcs, folder, taught)
                for name, own in top.stations.items()
            },
            shifts=read_shifts(top.shifts),
            taught=taught,
        )
        _check_wiring(config)
        return config


@contextlib.contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Put the file's path before the message of any UserError."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _read(path: Path) -> bytes:
    """Return the file's bytes, or one more than the limit of them, so that a file that is too long can be told."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot read the configuration: {error.strerror}") from error


def _parse_toml(content: bytes) -> Table:
    if len(content) > MAX_CONFIG_BYTES:
        raise UserError(f"a configuration may have at most {MAX_CONFIG_BYTES >> 20} MB")
    try:
        text = content.decode("utf-8-sig")
        _refuse_long_lines(text)
        table = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise UserError(f"byte {error.start} is not UTF-8; save the file as UTF-8") from error
    except ValueError as error:
        raise UserError(f"not valid TOML: {error}") from error
    except RecursionError as error:
        raise UserError(_TOO_DEEP) from error
    _refuse_deep_nesting(table)
    return table


def _refuse_long_lines(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if _DEEP_KEY.search(line, 0, MAX_LINE_CHARS) and not line.lstrip().startswith("#"):
            raise UserError(f"line {number}: {_TOO_DEEP}")
        if len(line) > MAX_LINE_CHARS:
            raise UserError(f"line {number} is longer than the limit of {MAX_LINE_CHARS:,} characters")


def _refuse_deep_nesting(table: Table) -> None:
    level: list[Any] = [table]
    for _ in range(MAX_DEPTH):
        inside = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        level = [item for item in inside if isinstance(item, dict | list)]
    if level:
        raise UserError(_TOO_DEEP)


def _for_box(table: Table, box: str) -> tuple[Table, str]:
    """Return the table with this box's own `[boxes.NAME]` laid over it, and the box's name."""
    box = box or os.environ.get("LINESIDE_BOX") or convert(table.get("box", ""), str, "box", Path())
    box = box or socket.gethostname()
    boxes = convert(table.get("boxes", {}), dict[str, Table], "boxes", Path())
    if boxes and box not in boxes:  # or it would run on another box's addresses
        raise UserError(f"{unknown('boxes', box, boxes, 'box')}. Add [boxes.{box}], or set LINESIDE_BOX")
    return _overlay(table, boxes.get(box, {})), box


def _overlay(base: Table, own: Table) -> Table:
    """Return `base` with the values of `own` in place of its own. Tables that both have are merged."""
    both = {key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict)}
    return base | {key: _overlay(base[key], value) if key in both else value for key, value in own.items()}


def _check_wiring(config: Config) -> None:
    """Raise UserError unless every device has a name and a port of its own, and is in at most one station."""
    names = [*config.sources, *config.lights, *config.plcs, "journal", *SERVICES]
    if not config.devices():
        raise UserError("it names no device; add a [sources.NAME] table")
    for name in [*names, *config.stations]:
        if not name or names.count(name) > 1:
            raise UserError(f"the name {name!r} is empty or taken; give each source, light and PLC its own")
    owners: dict[str, str] = {}
    for name, station in config.stations.items():
        for key, device, known in (("light", station.light, config.lights), ("plc", station.plc, config.plcs)):
            if device and device not in known:
                raise unknown(f"stations.{name}.{key}", device, known, key)
        for device in filter(None, (*station.sources, station.light, station.plc)):
            if owners.setdefault(device, name) != name:
                raise UserError(f"stations.{name}: {device!r} is in stations.{owners[device]}; it can be in only one")
    ports: dict[str, str] = {}
    for name, settings in config.devices().items():
        if (port := settings.exclusive_port()) and (first := ports.setdefault(os.path.realpath(port), name)) != name:
            raise UserError(f"{first!r} and {name!r} both name the port {port}; each needs its own")
