"""A simulated serial port."""

import asyncio
import contextlib
import os
import tty
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

_DRAIN_POLL_S = 0.005

link_option = click.option(
    "--link", type=click.Path(path_type=Path), help="Keep a symbolic link here that points at the port, as udev does."
)


class _Descriptors(NamedTuple):
    """The file descriptors of a pseudo-terminal."""

    device: int
    host: int  # kept open, or the device's end would fail whenever no program has the port


class Terminal:
    """The device's end of a pseudo-terminal. With `link`, a symbolic link follows it, as udev's do."""

    def __init__(self, received: Callable[[bytes], object], link: Path | None = None) -> None:
        self.address = ""
        self._received = received
        self._link = link
        self._ends: _Descriptors | None = None
        self._unsent = bytearray()

    def plug(self) -> None:
        """Plug the cable in, under a new device name."""
        self.unplug()
        ends = self._ends = _Descriptors(*os.openpty())
        tty.setraw(ends.host)
        os.set_blocking(ends.device, False)
        self.address = os.ttyname(ends.host)
        if self._link:
            if self._link.is_symlink():
                self._link.unlink()
            self._link.symlink_to(self.address)
            self.address = str(self._link)
        asyncio.get_running_loop().add_reader(ends.device, lambda: self._received(os.read(ends.device, 65536)))

    def unplug(self) -> None:
        """Pull the cable."""
        if self._ends:
            loop = asyncio.get_running_loop()
            loop.remove_reader(self._ends.device)
            loop.remove_writer(self._ends.device)
            for end in self._ends:
                os.close(end)
            if self._link and self._link.is_symlink():
                self._link.unlink()
        self._ends = None
        self._unsent.clear()

    def write(self, data: bytes) -> None:
        """Send the data as fast as the port takes it. It is lost if the cable is out."""
        if self._ends:
            self._unsent += data
            self._flush(self._ends.device)

    async def drain(self) -> None:
        """Wait until the port has taken all that was written."""
        while self._unsent:
            await asyncio.sleep(_DRAIN_POLL_S)

    def _flush(self, device: int) -> None:
        with contextlib.suppress(BlockingIOError):
            written = os.write(device, self._unsent)
            del self._unsent[:written]
        if self._unsent:
            asyncio.get_running_loop().add_writer(device, self._flush, device)
        else:
            asyncio.get_running_loop().remove_writer(device)
