"""An acknowledge button on a GPIO line."""

import asyncio
import contextlib
from typing import Annotated, Any

from msgspec import Meta

from lineside.core.events import Ack
from lineside.core.settings import Seconds
from lineside.devices.base import Device, Link, SourceSettings
from lineside.devices.gpio.lines import Pin, load_gpiod, request_lines

LOOK_S = 1.0  # with no edge, the line is still read this often, which shows that the chip is there


class GpioButtonSettings(SourceSettings, frozen=True, kw_only=True):
    """A source of the kind `gpio-button`."""

    gives = "signals"

    pin: Pin
    active_low: bool = True  # the button closes to ground
    chip: str = ""
    debounce_s: Annotated[float, Meta(gt=0, le=1)] = 0.03
    stuck_after_s: Seconds = 5.0

    def open(self, link: Link) -> Device:
        return GpioButton(self, link)


class GpioButton:
    """Acknowledges when the button is let go, so that one that jams or a wire that shorts acknowledges nothing."""

    def __init__(self, settings: GpioButtonSettings, link: Link) -> None:
        self._settings, self._link, self._gpiod = settings, link, load_gpiod()

    async def run(self) -> None:
        settings, line = self._settings, self._gpiod.line
        with request_lines(
            self._gpiod,
            settings.chip,
            [settings.pin],
            direction=line.Direction.INPUT,
            edge_detection=line.Edge.BOTH,
            active_low=settings.active_low,
            bias=line.Bias.PULL_UP if settings.active_low else line.Bias.PULL_DOWN,
        ) as request:
            await self._follow(request)

    async def _follow(self, request: Any) -> None:
        """Follow the line's level, and submit an `Ack` at the end of each short press that was seen to begin."""
        settings, clock = self._settings, asyncio.get_running_loop().time
        was_pressed, since = None, clock()
        saw_press_begin = False
        while True:
            pressed, now = request.get_value(settings.pin) == self._gpiod.line.Value.ACTIVE, clock()
            if pressed != was_pressed:
                self._link.heard(bytes([pressed]), "pressed" if pressed else "released")
                if saw_press_begin and now - since < settings.stuck_after_s:
                    self._link.submit(Ack(by=f"button {self._link.name}"))
                saw_press_begin = pressed and was_pressed is not None
                was_pressed, since = pressed, now
            if pressed and now - since >= settings.stuck_after_s:
                self._link.down(f"the button has been held for {settings.stuck_after_s:g} s: it is stuck, or shorted")
            else:
                self._link.up()
            await _wait_for_edge(request.fd, LOOK_S)
            while request.wait_edge_events(0):  # until the contact has stopped bouncing
                request.read_edge_events()
                await asyncio.sleep(settings.debounce_s)


async def _wait_for_edge(fd: int, timeout_s: float) -> None:
    loop, came = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(fd, came.set)
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await came.wait()
    finally:
        loop.remove_reader(fd)
