"""What all lights share: the latest lamp, sent at each change and again every second."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from lineside.core.lamp import DARK, Lamp
from lineside.devices.base import LightSettings, Link

REFRESH_S = 1.0
FLASH_S = 0.5  # lit for this long, then dark for as long


class BaseLight:
    """The base class of lights, which keeps the latest lamp and does the flashing for those that cannot.

    A subclass's `run` connects, and then awaits `keep_showing` with its way of sending one lamp.
    """

    def __init__(self, settings: LightSettings, link: Link) -> None:
        self.link = link
        self.lamp = DARK
        self._buzzer = settings.buzzer
        self._changed, self._sent = asyncio.Event(), asyncio.Event()
        self._lit_from = 0.0  # when the present run of flashes began; 0 when there is none

    def show(self, lamp: Lamp) -> None:
        if lamp != self.lamp:
            self.lamp = lamp
            self._sent.clear()
            self._changed.set()

    async def shown(self) -> None:
        # Sent once more, in the lit phase, so that a light that is left alone from here on stays yellow.
        self._lit_from = 0.0
        self._sent.clear()
        self._changed.set()
        await self._sent.wait()

    async def keep_showing(self, send: Callable[[Lamp], Awaitable[object]], *, flashes_itself: bool = False) -> None:
        """Send the lamp at each change and every REFRESH_S, until cancelled.

        `send` raises DeviceError if the light did not take the lamp; otherwise the light is up. It sees `buzzer` only
        if the settings allow it, and "flashing" only if the light flashes by itself.
        """
        clock = asyncio.get_running_loop().time
        while True:
            self._changed.clear()
            lamp, now = replace(self.lamp, buzzer=self.lamp.buzzer and self._buzzer), clock()
            due = now + REFRESH_S
            if lamp.yellow == "flashing" and not flashes_itself:
                self._lit_from = self._lit_from or now
                phase = int((now - self._lit_from) / FLASH_S + 0.01)  # a timer may fire a little early
                lamp = replace(lamp, yellow="off" if phase % 2 else "steady")
                due = self._lit_from + (phase + 1) * FLASH_S
            else:
                self._lit_from = 0.0
            await send(lamp)
            self.link.up()
            if not self._changed.is_set():
                self._sent.set()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    await self._changed.wait()
