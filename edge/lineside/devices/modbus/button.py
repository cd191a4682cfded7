"""An acknowledge button on a Modbus input."""

import time

from lineside.core.events import Ack
from lineside.devices.base import Device, Link, SourceSettings
from lineside.devices.modbus.connection import Connection, PollSeconds
from lineside.devices.modbus.pace import tick
from lineside.devices.modbus.protocol.registers import Register
from lineside.devices.modbus.unit import Unit

STUCK_AFTER_S = 30.0


class ModbusButtonSettings(Connection, SourceSettings, frozen=True, kw_only=True):
    """A source of the kind `modbus-button`."""

    gives = "signals"

    input: Register = Register(table="discrete", address=0)
    active_low: bool = False  # for a normally closed contact
    poll_s: PollSeconds = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.input.is_integer():
            raise ValueError("`input` must be a bit or an integer")

    def open(self, link: Link) -> Device:
        return ModbusButton(self, link)


class ModbusButton:
    """Polls the input, and acknowledges at each press.

    Only a press that was seen to begin counts, so a button that is stuck or taped down acknowledges nothing.
    """

    def __init__(self, settings: ModbusButtonSettings, link: Link) -> None:
        self._settings, self._link, self._unit = settings, link, Unit(settings, link)

    async def run(self) -> None:
        settings, link, span = self._settings, self._link, self._settings.input.span()
        was: bool | None = None
        since = time.monotonic()
        with self._unit.connected():
            while True:
                raw = await self._unit.with_retry(lambda: self._unit.read(span))
                pressed = bool(settings.input.unsigned(raw)) != settings.active_low
                link.up()
                if pressed != was:
                    link.heard(raw, "pressed" if pressed else "released")
                    if pressed and was is not None:
                        link.submit(Ack(by=f"button {link.name}"))
                    was, since = pressed, time.monotonic()
                elif pressed and time.monotonic() - since > STUCK_AFTER_S:
                    link.count("stuck", f"the button has been held for over {STUCK_AFTER_S:g} s")
                    since = float("inf")  # so that it is counted once
                await tick(settings.poll_s)
