"""A station on the line: it drives its light, PLC and tool locks, and runs the timers that it has no clock for."""

from collections.abc import Collection, Hashable, Sequence

from lineside.core.events import BypassEnded, Event
from lineside.core.lamp import Lamp, Signals
from lineside.devices.base import Device, Interlock, Light, Tool
from lineside.station import Station

_FIRED = float("inf")  # in place of a timer's start, so that it fires only once


class LiveStation:
    """Passes a station's lamp, lock and signals to its devices when they change, and times its timers."""

    def __init__(
        self, station: Station, light: Light | None, plc: Interlock | None, tools: Sequence[Tool] = ()
    ) -> None:
        self.station, self._light, self._plc, self._tools = station, light, plc, tools
        self._locked: bool | None = None
        self._lamp: Lamp | None = None
        self._signals: Signals | None = None
        self._started_s: dict[Hashable, float] = {}  # of each running timer, by the monotonic clock

    def show(self) -> None:
        """Send the lamp to the light and the lock to the tools, if they have changed."""
        if self._light and (lamp := self.station.lamp()) != self._lamp:
            self._lamp = lamp
            self._light.show(lamp)
        if self._tools and (locked := self.station.holds_work()) != self._locked:
            self._locked = locked
            for tool in self._tools:
                tool.lock(locked)

    def signal(self) -> None:
        """Send the signals to the PLC. Call it once the journal has the verdict, since the PLC waits for the disk."""
        if self._plc and (signals := self.station.signals()) != self._signals:
            self._signals = signals
            self._plc.show(signals)

    def let_go_of(self, devices: Collection[Device]) -> None:
        """Stop driving these outputs."""
        self._light = None if self._light in devices else self._light
        self._plc = None if self._plc in devices else self._plc

    def carry_on(self, earlier: "LiveStation") -> None:
        """Take over the running timers, so that a reload gives none of them more time."""
        self._started_s = earlier._started_s

    def resume(self, monotonic_s: float, now_s: float, clock_set: bool) -> None:
        """Count the time that the daemon was away toward the timers, since the line ran on meanwhile."""
        for timer in self.station.timers():
            if timer.since_s is not None:
                age_s = now_s - timer.since_s
                if age_s < 0 or not (clock_set or isinstance(timer.event, BypassEnded)):
                    age_s = timer.if_clock_unknown
                self._started_s[timer.key] = monotonic_s - age_s

    def due(self, monotonic_s: float, now_s: float) -> list[Event]:
        """Return the events of the timers that have run out.

        It is called several times a second, and notices new timers then, which keeps clocks off a record's path.
        """
        running, events = {}, []
        for timer in self.station.timers():
            started_s = running[timer.key] = self._started_s.get(timer.key, monotonic_s)
            if monotonic_s - started_s >= timer.after_s:
                running[timer.key] = _FIRED
                events.append(timer.event)
        self._started_s = running
        # A bypass also ends by the wall clock, and when that is set back, so that nothing can stretch it.
        bypass = self.station.bypass
        if bypass and not bypass.since_s <= now_s < bypass.until_s and BypassEnded() not in events:
            events.append(BypassEnded())
        return events
