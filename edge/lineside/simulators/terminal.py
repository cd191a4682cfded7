"""A simulated serial port."""

import asyncio
import contextlib
import os
import tty
from collections.abc import Callable
from pathlib import Path

import click

link_option = click.option(
    "--link", type=click.Path(path_type=Path), help="Keep a symbolic link here that points at the port, as udev does."
)


class Terminal:
    """The device's end of a pseudo-terminal. With `link`, a symbolic link follows it, as udev's do."""

    def __init__(self, received: Callable[[bytes], object], link: Path | None = None) -> None:
        self._received, self._link = received, link
        self._ends: tuple[int, int] | None = None
        self._unsent = bytearray()
        self.address = ""

    def plug(self) -> None:
        """Plug the cable in, under a new device name."""
        self.unplug()
        ours, theirs = self._ends = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        self.address = os.ttyname(theirs)
        if self._link:
            if self._link.is_symlink():
                self._link.unlink()
            self._link.symlink_to(self.address)
            self.address = str(self._link)
        asyncio.get_running_loop().add_reader(ours, lambda: self._received(os.read(ours, 65536)))

    def unplug(self) -> None:
        """Pull the cable."""
        if self._ends:
            loop = asyncio.get_running_loop()
            loop.remove_reader(self._ends[0])
            loop.remove_writer(self._ends[0])
            for end in self._ends:
                os.close(end)
            if self._link:
                self._link.unlink(missing_ok=True)
        self._ends = None
        self._unsent.clear()

    def write(self, data: bytes) -> None:
        if self._ends:
            self._unsent += data
            self._flush(self._ends[0])

    async def drain(self) -> None:
        while self._unsent:
            await asyncio.sleep(0.005)

    def _flush(self, end: int) -> None:
        with contextlib.suppress(BlockingIOError):
            del self._unsent[: os.write(end, self._unsent)]
        if self._unsent:
            asyncio.get_running_loop().add_writer(end, self._flush, end)
        else:
            asyncio.get_running_loop().remove_writer(end)
