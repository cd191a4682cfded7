"""The simulated operator, who takes parts through the station by typing at the simulators."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from lineside.cli.demo.rig import DemoRig
from lineside.cli.demo.station.folder import BOLTS, GAUGE, PLC, SCANNER, TOOL, TOWER, serial_number
from lineside.core.errors import UserError
from lineside.core.records import Outcome
from lineside.core.status import PartStatus, StationStatus

_LOOK_S = 0.005  # between two looks while waiting for the station
_PATIENCE_S = 20.0
# The simulated PLC's word for each verdict.
_PLC_VERDICTS = {None: "none", Outcome.OK: "ok", Outcome.NOK: "nok", Outcome.UNJUDGED: "not judged"}


class CannotDo(UserError):
    """The operator cannot do this now. The demo says why, and goes on."""


@dataclass
class Hub:
    """A part at the station, as the operator knows it."""

    serial: str
    counter: int  # the PLC's
    controller_said: dict[int, str] = field(default_factory=dict)  # "OK" or "NOK", for each bolt that is tight
    bore_mm: float | None = None


class StationOperator:
    """Does each step when lineside has taken the one before, and stops working on a part as soon as it is rejected."""

    def __init__(self, rig: DemoRig, parts_built: int) -> None:
        self.hub: Hub | None = None
        self.step_s = 0.0  # that each step takes
        self._rig = rig
        self._parts_built = parts_built
        self._counter = 0
        self._unplugged: set[str] = set()

    # What the operator does.

    def bring_in(self) -> Hub:
        """Have the PLC announce the next part, and scan it."""
        if PLC in self._unplugged:
            raise CannotDo("the PLC has no line to lineside, and lets no part in: type `plug`")
        self._parts_built += 1
        self._counter += 1
        hub = self.hub = Hub(serial_number(self._parts_built), self._counter)
        self._type(TOOL, "part")
        self._type(PLC, "part")
        self._wait("open the part", lambda: hub.counter in (self._plc("opened"), self._plc("counter")))
        if SCANNER not in self._unplugged:
            self._type(SCANNER, f"scan {hub.serial}")
            self._wait("take the scan", lambda: (part := self.part()) and part.name)
        self._take_time()
        return hub

    def tighten(self, hub: Hub, position: int, command: str = "tighten good") -> None:
        """Tighten one bolt, with this command of the simulated controller."""
        if self._make_record(TOOL, f"{command} {position}"):
            hub.controller_said[position] = self._rig.simulators[TOOL].latest["controller"].upper()

    def measure(self, hub: Hub, command: str = "play") -> None:
        """Measure the bore, with this command of the simulated gauge."""
        if self._make_record(GAUGE, command):
            hub.bore_mm = self._rig.simulators[GAUGE].latest["sent"]

    def do_bolts(self, hub: Hub, last: int = BOLTS) -> None:
        """Tighten the bolts up to this position that are not tight yet."""
        for position in range(1, last + 1):
            if position not in hub.controller_said and not self.is_rejected():
                self.tighten(hub, position)

    def finish(self, hub: Hub) -> None:
        """Do all that the part still needs."""
        self.do_bolts(hub)
        if hub.bore_mm is None and not self.is_rejected():
            self.measure(hub)

    def undo_bad_bolts(self, hub: Hub) -> None:
        """Loosen each bolt that the page shows as bad, and tighten it again."""
        part = self.part()
        bad = [own for own in part.positions if own.source == TOOL and own.state == "bad"] if part else []
        for bolt in bad:
            if self._make_record(TOOL, f"loosen {bolt.position}"):
                self.tighten(hub, int(bolt.position))

    def wear(self, bolts: int) -> None:
        """Let the threads wear out over so many bolts. 0 ends the wear."""
        self._type(TOOL, f"wear {bolts}")

    def drift(self, pattern: str) -> None:
        """Let the bores follow this pattern."""
        self._type(GAUGE, f"pattern {pattern}")

    def unplug(self, device: str) -> None:
        self._type(device, "unplug")
        self._unplugged.add(device)
        self._wait(f"miss the {device}", lambda: not self._rig.status().devices[device].up)

    def plug_all(self) -> None:
        plugged, self._unplugged = self._unplugged, set()
        for device in plugged:
            self._type(device, "plug")
        self._wait("find its devices", lambda: all(self._rig.status().devices[device].up for device in plugged))

    # What the operator sees.

    def station(self) -> StationStatus:
        status = self._rig.status()
        return status.stations[status.devices[TOOL].station]

    def part(self) -> PartStatus | None:
        return self.station().part

    def is_rejected(self) -> bool:
        """Whether to stop work on the part. A challenge part is built to its end, whatever is found."""
        part = self.part()
        return part is not None and part.release is Outcome.NOK and not part.challenge

    def lamp(self) -> str:
        """Return what the simulated tower itself shows."""
        return str(self._rig.simulators[TOWER].latest.get("lamp", "dark"))

    def plc_verdict(self, hub: Hub) -> str:
        """Return the verdict that the simulated PLC itself has for this part."""
        return str(self._plc("verdict")) if self._plc("counter") == hub.counter else _PLC_VERDICTS[None]

    def gate_is_open(self) -> bool:
        return self._plc("gate") == "open"

    def look(self) -> StationStatus:
        """Return the station's status, once the tower and the PLC have caught up with it."""
        station = self.station()

        def caught_up() -> bool:
            nonlocal station
            station = self.station()
            return self._tower_agrees(station) and self._plc_agrees(station)

        self._wait("reach the tower and the PLC", caught_up)
        return station

    def _tower_agrees(self, station: StationStatus) -> bool:
        return self.lamp() == ("dark" if TOWER in self._unplugged else station.lamp.words())

    def _plc_agrees(self, station: StationStatus) -> bool:
        if PLC in self._unplugged or not (self.hub and station.part):
            return True
        if self.plc_verdict(self.hub) != _PLC_VERDICTS[station.part.plc]:
            return False
        # The PLC prints its gate a moment after the verdict.
        should_open = station.part.plc is Outcome.OK and self._plc("box") == "ready"
        return self.gate_is_open() or not should_open

    def _plc(self, fact: str) -> object:
        return self._rig.simulators[PLC].latest.get(fact)

    def _make_record(self, source: str, command: str) -> bool:
        """Have a device send one record, and wait until it is judged. Return False if the device is unplugged."""
        if source in self._unplugged:
            return False

        before = self._work_shown(source)
        printed = self._rig.simulators[source].latest
        printed.pop("sent", None)
        self._type(source, command)
        self._wait(f"hear the {source}", lambda: "sent" in printed and self._work_shown(source) != before)
        self._take_time()
        return True

    def _work_shown(self, source: str) -> object:
        """Return something that changes with each record of this source.

        The counts alone would miss a reading that waits for its program, and the positions alone a bolt too many.
        """
        status = self._rig.status()
        part = status.stations[status.devices[source].station].part
        return status.outcomes[source], [own for own in part.positions if own.source == source] if part else []

    def _type(self, device: str, command: str) -> None:
        self._rig.simulators[device].type_in(command)

    def _take_time(self) -> None:
        if self.step_s:
            self._rig.pause(self.step_s)

    def _wait(self, what: str, condition: Callable[[], object]) -> None:
        give_up_s = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > give_up_s:
                raise CannotDo(f"lineside did not {what}: `lineside status` may say why")
            self._rig.pause(_LOOK_S)
