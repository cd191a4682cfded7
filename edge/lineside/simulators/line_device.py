"""What the simulated gauge, scanner and transducer share: a cable, and the ways that a line goes wrong."""

import asyncio
import random
from collections.abc import Callable
from pathlib import Path

from lineside.simulators import console
from lineside.simulators.terminal import Terminal


class LineDevice:
    def __init__(self, link: Path | None, say: Callable[..., object]) -> None:
        self.terminal, self.say = Terminal(self.received, link), say
        self.silent = False

    def received(self, data: bytes) -> None:
        """Only a gauge takes requests."""

    async def work(self) -> None:
        """What the device does unasked."""

    async def run(self) -> None:
        self.plug()
        try:
            await self.work()
            await asyncio.Event().wait()
        finally:
            self.terminal.unplug()

    def write(self, data: bytes) -> None:
        if not self.silent:
            self.terminal.write(data)

    def plug(self) -> None:
        """Plug the cable in, under a new device name."""
        self.terminal.plug()
        self.say(address=self.terminal.address)

    def silence(self) -> None:
        """Send nothing, until `resume`."""
        self.silent = True

    def resume(self) -> None:
        """Behave again."""
        self.silent = False

    def garbage(self) -> None:
        """Send a line of noise."""
        self.write(bytes(random.Random(0).choices(range(0x80, 0x100), k=20)) + b"\x00\r")

    def raw(self, text: str) -> None:
        """raw 'TEXT': send just that, with escapes such as \\r and \\x02."""
        self.write(text.encode().decode("unicode_escape").encode("latin-1"))

    def commands(self) -> console.Commands:
        actions = (self.plug, self.terminal.unplug, self.silence, self.resume, self.garbage, self.raw)
        return {action.__name__: action for action in actions}
