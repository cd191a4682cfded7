"""The USB tower light with a CH340 (Adafruit 5125): one byte switches one lamp, and nothing comes back."""

import functools
from pathlib import Path

from lineside.core.lamp import Lamp
from lineside.devices.base import Light, LightSettings, Link
from lineside.devices.light import BaseLight
from lineside.devices.serial_line.port import SerialPort
from lineside.devices.serial_line.protocol.settings import Baud

# A command is one action joined with one lamp.
ON, OFF, BLINK = 0x10, 0x20, 0x40
RED, YELLOW, GREEN, BUZZER = 0x01, 0x02, 0x04, 0x08


class UsbTowerSettings(LightSettings, frozen=True, kw_only=True):
    """A light of the kind `usb-tower`."""

    port: Path
    baud: Baud = 9600

    def exclusive_port(self) -> Path:
        return self.port

    def open(self, link: Link) -> Light:
        return UsbTower(self, link)


@functools.cache
def commands(lamp: Lamp, yellow_was: str | None, may_buzz: bool) -> bytes:
    """Return the bytes that set every lamp, with green going off first or coming on last.

    `yellow_was` is None when the tower's state is unknown.
    """
    if lamp.yellow == "off":
        yellow = [OFF | YELLOW]
    elif lamp.yellow == "flashing":
        yellow = [] if yellow_was == "flashing" else [BLINK | YELLOW]  # a repeat would restart the blink
    elif yellow_was in ("off", "steady"):
        yellow = [ON | YELLOW]
    else:  # it may be blinking, and only OFF ends that
        yellow = [OFF | YELLOW, ON | YELLOW]
    others = [(ON if lamp.red else OFF) | RED, *yellow, (ON if lamp.buzzer and may_buzz else OFF) | BUZZER]
    return bytes([*others, ON | GREEN] if lamp.green else [OFF | GREEN, *others])


class UsbTower(BaseLight):
    """Writes each new lamp to the tower at once, and the whole state again every second."""

    _BLINK_AGAIN_EVERY = 10  # refreshes: seldom enough not to be seen, and a lost byte is still made good

    def __init__(self, settings: UsbTowerSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._settings = settings
        self._port: SerialPort | None = None
        self._yellow: str | None = None
        self._refreshes = 0

    def show(self, lamp: Lamp) -> None:
        """Write the lamp without waking a task, since this is the last step from a part to its light."""
        if self._port and lamp != self.lamp:
            self._port.write(commands(lamp, self._yellow, self._buzzer))
            self._yellow = lamp.yellow
        self.lamp = lamp

    async def run(self) -> None:
        with SerialPort(self._settings.port, self._settings.baud) as port:

            async def send(lamp: Lamp) -> None:
                self._refreshes += 1
                if self._yellow == "flashing" and self._refreshes % self._BLINK_AGAIN_EVERY == 0:
                    self._yellow = None
                port.write(commands(lamp, self._yellow, self._buzzer))
                self._yellow = lamp.yellow
                port.check()

            self._port, self._yellow = port, None
            try:
                await self.keep_showing(send, flashes_itself=True)
            finally:
                self._port = None
