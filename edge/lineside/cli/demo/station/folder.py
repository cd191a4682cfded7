"""The station's folder: its configuration, the simulators that this calls for, and where the last run stopped."""

import contextlib
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from lineside import config
from lineside.config import Config
from lineside.core.errors import UserError
from lineside.core.events import PartOpened
from lineside.core.records import Curve
from lineside.core.shipped import shipped
from lineside.daemon.control import NotRunning, ask_status
from lineside.journal.reader import Journal, is_journal

CONFIG_NAME = "station.toml"
TOOL, GAUGE, SCANNER, PLC, TOWER = "nutrunner", "bore", "scanner", "plc", "tower"
BOLTS = 4

_PORTS = "ports"  # the folder of the links to the simulated serial ports
_LOOPBACK = "127.0.0.1"
_KINDS = {TOOL: "open-protocol", GAUGE: "gauge", SCANNER: "scanner", PLC: "modbus", TOWER: "usb-tower"}


class BuiltSoFar(NamedTuple):
    """The latest numbers in the journal, from which a new run counts on."""

    part_number: int = 0
    tightening_id: int = 0


def serial_number(part_number: int) -> str:
    return f"HUB-{part_number:04}"


def prepare(folder: Path) -> Config:
    """Copy the example into the folder, unless it is there, and return the configuration if it can be simulated."""
    path = folder / CONFIG_NAME
    (folder / _PORTS).mkdir(parents=True, exist_ok=True)
    if not path.exists():
        shutil.copyfile(shipped("examples") / CONFIG_NAME, path)
    station = config.load_to_run(path)
    with contextlib.suppress(NotRunning):
        ask_status(station.data_dir)
        raise UserError(f"the station in {folder} is running already")
    if problem := _why_not_simulated(station, folder):
        raise UserError(f"{path}: {problem}. For real devices, use `lineside run`")
    return station


def _why_not_simulated(station: Config, folder: Path) -> str:
    """Return what the demo cannot play, or "". A real PLC must never be given the verdicts of simulated parts."""
    devices = station.devices()
    if {name: device.kind for name, device in devices.items()} != _KINDS:
        return f"the demo plays just these devices: {', '.join(f'{name} ({kind})' for name, kind in _KINDS.items())}"
    for name in (TOOL, PLC):
        if getattr(devices[name], "host", "") != _LOOPBACK:
            return f'the simulated {name} needs host = "{_LOOPBACK}"'
    for name in (GAUGE, SCANNER, TOWER):
        if getattr(devices[name], "port", None) != folder.absolute() / _PORTS / name:
            return f'the simulated {name} needs port = "{_PORTS}/{name}"'
    if len({station.station_of(name) for name in devices}) > 1 or not station.station_of(TOOL):
        return "the demo needs all its devices in one station"
    if "web" not in station.services:
        return "the demo needs the table [web]"
    return ""


def built_so_far(data_dir: Path) -> BuiltSoFar:
    if not is_journal(data_dir):
        return BuiltSoFar()
    with Journal(data_dir) as journal:
        openings = (entry.event for entry, _ in journal.rows(kinds=["part-opened"], newest_first=True))
        serials = (re.fullmatch(r"HUB-(\d+)", event.part) for event in openings if isinstance(event, PartOpened))
        records = (entry.event for entry, _ in journal.rows(source=TOOL, newest_first=True, bulk=False))
        return BuiltSoFar(
            part_number=next((int(serial[1]) for serial in serials if serial), 0),
            tightening_id=next((int(r.id) for r in records if isinstance(r, Curve) and r.id.isdecimal()), 0),
        )


def simulators(station: Config, so_far: BuiltSoFar) -> dict[str, list[str]]:
    """Return the arguments of `lineside sim` for each device. None sends anything unasked."""
    ports = {name: getattr(device, "port", "") for name, device in station.devices().items()}
    seed = f"--seed={so_far.part_number}"  # or a later run would repeat the very bolts that were taught
    return {
        TOOL: [
            *("controller", "--count=0", f"--port={ports[TOOL]}", f"--positions={BOLTS}", seed),
            f"--first-id={so_far.tightening_id + 1}",
            "--set=vin=filler",  # only the scanner knows the part's name
        ],
        GAUGE: ["gauge", "--count=0", f"--link={ports[GAUGE]}", seed],
        SCANNER: ["scanner", "--count=0", f"--link={ports[SCANNER]}"],
        PLC: ["plc", "--count=0", f"--port={ports[PLC]}", "--interlock"],
        TOWER: ["usb-tower", f"--link={ports[TOWER]}"],
    }
