"""Feeds the demo's line, and reports what the journal says."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import click

from lineside.cli.demo import plant, view
from lineside.cli.demo.processes import DemoSimulator
from lineside.cli.demo.rig import DemoRig
from lineside.journal.reader import Journal

BOLT_S, BORE_S, MACHINE_S = 1.2, 0.25, 0.5  # from one part to the next
_REPORT_S = 0.15


@dataclass
class _Feed:
    """Commands that are typed at a simulator, one at a time."""

    simulator: DemoSimulator
    commands: Iterator[str]
    every_s: float
    due_s: float = 0.0

    def type_if_due(self, now_s: float) -> None:
        if now_s >= self.due_s:
            self.simulator.type_in(next(self.commands))
            self.due_s = now_s + self.every_s


def run_demo(rig: DemoRig, seconds: float) -> None:
    """Bring the line up, and then feed the simulators and print the verdicts for this long."""
    _start(rig)
    feeds = _feeds(rig)
    end_s = time.monotonic() + seconds
    report_s = 0.0
    reported_seq = 0
    with Journal(rig.folder / "data") as journal:
        while (now_s := time.monotonic()) < end_s:
            for feed in feeds:
                feed.type_if_due(now_s)
            if now_s >= report_s:
                reported_seq = _report(rig, journal, reported_seq)
                report_s = now_s + _REPORT_S
            rig.pause()


def _start(rig: DemoRig) -> None:
    """Start the simulators and the daemon, and print the introduction."""
    rig.start_simulators(plant.simulators())
    addresses = {name: simulator.latest["address"] for name, simulator in rig.simulators.items()}
    ports = {name: int(address.rpartition(":")[2]) for name, address in addresses.items() if ":" in address}
    config = rig.folder / "demo.toml"
    config.write_text(plant.configuration(ports))
    page = rig.start_daemon(config)

    click.echo("A simulated line, judged by the real daemon with the shipped models. Ctrl-C stops it.")
    click.echo("Every third bolt has a fault that the controller passes, and the bore gauge will drift.")
    click.echo(f"The page is at {page}\n\n{click.style(view.HEADING, bold=True)}")


def _feeds(rig: DemoRig) -> list[_Feed]:
    feeds = [
        _Feed(rig.simulators[plant.TOOL], (f"tighten {bolt}" for bolt in plant.tightenings()), BOLT_S),
        _Feed(rig.simulators[plant.GAUGE], (f"send {mm:.4f}" for mm in plant.bores_mm()), BORE_S),
    ]
    for station, machine in plant.MACHINES.items():
        commands = (f"send {' '.join(map(str, row.values()))}" for row in machine.rows())
        feeds.append(_Feed(rig.simulators[station], commands, MACHINE_S))
    return feeds


def _report(rig: DemoRig, journal: Journal, reported_seq: int) -> int:
    """Print what the journal has gained after this entry, and return the number of its newest."""
    rows = list(journal.rows(after=reported_seq))
    if not rows:
        return reported_seq
    status = rig.status()
    lamps = {name: station.lamp.words() for name, station in status.stations.items()}
    # The station with a light shows what the simulated light itself shows.
    lamps[status.devices[plant.TOWER].station] = rig.simulators[plant.TOWER].latest.get("lamp", "dark")
    for entry, verdict in rows:
        if text := view.line(entry, verdict, lamps.get(entry.station, "")):
            click.echo(text)
    newest, _ = rows[-1]
    return newest.seq
