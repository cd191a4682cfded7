"""Runs the station, and has its operator carry out what is typed."""

import queue
import time

import click

from lineside.cli.demo.rig import DemoRig
from lineside.cli.demo.station import folder, view
from lineside.cli.demo.station.folder import BOLTS, GAUGE, PLC, SCANNER, TOOL, TOWER
from lineside.cli.demo.station.operator import CannotDo, Hub, StationOperator
from lineside.core.status import StationStatus
from lineside.core.text import printable
from lineside.simulators import console
from lineside.synthetic import bolts

_MAX_PARTS = 1000  # in one `build`, which takes no other order meanwhile
_WORKING_STEP_S = 0.7  # for each scan, bolt and reading during `run`
_IDLE_S = 0.1
_BAD_POSITION = 3
_BAD_BORE_MM = 12.08
_WEAR_BOLTS = 200  # until the threads are quite worn out


def run_station(rig: DemoRig, seconds: float) -> None:
    """Bring the station up in the rig's folder, and obey what is typed for this long."""
    station = folder.prepare(rig.folder)
    so_far = folder.built_so_far(station.data_dir)
    rig.start_simulators(folder.simulators(station, so_far))
    page = rig.start_daemon(rig.folder / folder.CONFIG_NAME)
    orders = StationOrders(StationOperator(rig, so_far.part_number))
    click.echo(f"A simulated station, judged by the real daemon. It is kept in {rig.folder}/, and Ctrl-C stops it.")
    click.echo(f"The page is at {page}\n")
    orders.help()
    click.echo(f"\n{click.style(view.HEADING, bold=True)}")

    orders.carry_on()  # prints the lamp

    typed: queue.SimpleQueue[str] = queue.SimpleQueue()
    console.read_lines_in_background(typed.put)
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        try:
            if typed.empty():
                orders.carry_on()
                rig.pause(_IDLE_S)
            else:
                orders.obey(typed.get())
        except CannotDo as error:
            orders.pause()
            click.echo(printable(f"Not done: {error}."))


class StationOrders:
    """What can be typed. `help` prints the first line of each order's docstring."""

    def __init__(self, operator: StationOperator) -> None:
        self._operator = operator
        self._keeps_building = False
        self._printed: list[str] = []  # the latest report
        self._printed_lamp = ""
        orders = console.by_name(
            *(self.build, self.run, self.pause),
            *(self.bad_bolt, self.nok_bolt, self.missing_bolt, self.bad_bore, self.rework, self.aside),
            *(self.wear, self.drift, self.mend, self.unplug, self.plug, self.help),
        )
        self._orders = {name.replace("_", "-"): order for name, order in orders.items()}

    def obey(self, line: str) -> None:
        """Carry out one typed line. An empty one builds a part."""
        try:
            order = console.bound_command(line.lower() or "build", self._orders)
        except ValueError as error:
            raise CannotDo(str(error)) from None
        order()

    def carry_on(self) -> None:
        """With no order waiting: build the next part during `run`, or else report what others have changed."""
        if self._keeps_building and not self._operator.hub:
            self._operator.step_s = _WORKING_STEP_S
            try:
                self.build()
            finally:
                self._operator.step_s = 0
        else:
            self._report()

    def build(self, parts: str = "1") -> None:
        """Build so many good parts quickly. Enter alone builds one."""
        if not (parts.isdecimal() and 1 <= float(parts) <= _MAX_PARTS):
            raise CannotDo(f"give a number of parts from 1 to {_MAX_PARTS}, as in `build 50`")
        for _ in range(int(parts)):
            self._operator.finish(self._bring_in())
            self._report()
            if self._operator.hub:  # it is held
                break

    def run(self) -> None:
        """Keep building, at a working pace."""
        self._keeps_building = True

    def pause(self) -> None:
        """Stop building."""
        self._keeps_building = False

    def bad_bolt(self, fault: str = "cross-thread") -> None:
        """Build a part with a bad bolt that the controller passes."""
        if fault not in bolts.FAULTS:
            raise CannotDo(f"the faults are {', '.join(bolts.FAULTS)}")
        self._build_with_bolt(f"tighten {fault}")

    def nok_bolt(self) -> None:
        """Build a part with a bolt that the controller rejects."""
        self._build_with_bolt("nok")

    def missing_bolt(self) -> None:
        """Build a part, and forget its last bolt."""
        hub = self._bring_in()
        self._operator.do_bolts(hub, last=BOLTS - 1)
        self._operator.measure(hub)
        self._report()

    def bad_bore(self) -> None:
        """Build a part whose bore is too large."""
        hub = self._bring_in()
        self._operator.do_bolts(hub)
        self._operator.measure(hub, f"send {_BAD_BORE_MM}")
        self._report()

    def rework(self) -> None:
        """Loosen and redo the held part's bad bolt, and do what is missing."""
        hub = self._held_hub()
        self._operator.undo_bad_bolts(hub)
        self._operator.finish(hub)
        self._printed = []  # answer even if nothing has changed
        self._report()

    def aside(self) -> None:
        """Take the held part off the line."""
        hub = self._held_hub()
        self._operator.hub = None
        click.echo(view.part_line(self._operator.lamp(), hub, self._operator.plc_verdict(hub), "is put aside"))

    def wear(self) -> None:
        """Let the tap wear, so that the threads get looser with each part."""
        self._operator.wear(_WEAR_BOLTS)
        click.echo("The tap begins to wear.")

    def drift(self) -> None:
        """Let the bores grow with each part."""
        self._operator.drift("trend-up")
        click.echo("The bores begin to grow.")

    def mend(self) -> None:
        """End the wear and the drift."""
        self._operator.wear(0)
        self._operator.drift("normal")
        click.echo("Threads and bores are as they were.")

    def unplug(self, device: str) -> None:
        """Pull the cable of the nutrunner, bore, scanner, plc or tower."""
        devices = (TOOL, GAUGE, SCANNER, PLC, TOWER)
        if device not in devices:
            raise CannotDo(f"the devices are {', '.join(devices)}")
        self._operator.unplug(device)
        click.echo("The cable is out.")
        self._report()

    def plug(self) -> None:
        """Plug every cable in again."""
        self._operator.plug_all()
        click.echo("Every cable is in.")
        self._report()

    def help(self) -> None:
        """Show this list."""
        click.echo("Type one of these, and press Enter:")
        for line in console.help_lines(self._orders):
            click.echo(f"  {line}")

    def _bring_in(self) -> Hub:
        self._report()  # a part that has just been released leaves first
        if held := self._operator.hub:
            raise CannotDo(f"{held.serial} is still at the station: type `rework` or `aside`")
        return self._operator.bring_in()

    def _held_hub(self) -> Hub:
        if not self._operator.hub:
            raise CannotDo("no part is at the station")
        return self._operator.hub

    def _build_with_bolt(self, command: str) -> None:
        hub = self._bring_in()
        self._operator.do_bolts(hub, last=_BAD_POSITION - 1)
        if not self._operator.is_rejected():
            self._operator.tighten(hub, _BAD_POSITION, command)
        self._operator.finish(hub)
        self._report()

    def _report(self) -> None:
        """Print what has changed. The part goes if the PLC lets it, or if somebody has scrapped it."""
        station = self._operator.look()
        lamp = self._operator.lamp()
        if hub := self._operator.hub:
            lines = self._part_lines(hub, station, lamp)
        elif lamp != self._printed_lamp:
            lines = [view.lamp_line(lamp)]
        else:
            return
        if lines != self._printed:
            click.echo("\n".join(lines))
        self._printed, self._printed_lamp = lines, lamp

    def _part_lines(self, hub: Hub, station: StationStatus, lamp: str) -> list[str]:
        part = station.part
        reasons: list[str] = []
        if self._operator.gate_is_open():
            fate = "leaves, in a bypass" if station.bypass else "leaves"
            self._operator.hub = None
        elif part and part.scrapped_by:
            fate = "goes in the scrap bin"
            self._operator.hub = None
        else:
            fate = "is held"
            reasons = [*part.held_for, part.next_step] if part else []
        line = view.part_line(lamp, hub, self._operator.plc_verdict(hub), fate)
        return [line, *(f"    {printable(reason)}" for reason in reasons)]
