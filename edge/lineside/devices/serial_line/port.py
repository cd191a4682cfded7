"""A serial port on the event loop."""

import asyncio
import contextlib
import errno
import os
import termios
from collections.abc import Callable
from pathlib import Path
from typing import Self

import serial

from lineside.core.errors import DeviceError
from lineside.devices.serial_line.protocol.parity import SUBSTITUTE, ParityMarks
from lineside.devices.serial_line.protocol.settings import Framing


class SerialPort:
    """A serial port that passes its input to `received`. It is open inside `with`.

    `received` is called straight from the loop, which saves a task switch for each part. Where the framing has parity,
    `for_damaged` stands in for each byte that fails it.
    """

    def __init__(
        self,
        path: Path,
        baud: int,
        framing: Framing = "8N1",
        received: Callable[[bytes], object] = lambda data: None,
        *,
        dtr: bool = True,
        rts: bool = True,
        xonxoff: bool = False,
        for_damaged: bytes = SUBSTITUTE,
    ) -> None:
        self._path, self._received = path, received
        self._parity_marks = None if "N" in framing else ParityMarks(for_damaged)
        if os.path.realpath(path).startswith("/dev/pts/"):
            framing = "8N1"  # a pseudo-terminal refuses any other at its second opening
        bits, parity, stops = int(framing[0]), framing[1], int(framing[2])
        self.serial = serial.Serial(None, baud, bits, parity, stops, timeout=0, xonxoff=xonxoff, exclusive=True)
        # Set before opening, because some cables draw their power from these lines.
        self.serial.port, self.serial.dtr, self.serial.rts = str(path), dtr, rts

    def __enter__(self) -> Self:
        try:
            self.serial.open()
            if self._parity_marks:
                self._check_parity()
        except (OSError, ValueError, termios.error) as error:
            self.serial.close()
            raise DeviceError(f"cannot open {self._path}: {_why_not_opened(error)}") from error
        self._loop, self._fd = asyncio.get_running_loop(), self.serial.fileno()
        self._error: Exception | None = None
        self._woken = asyncio.Event()
        self._loop.add_reader(self._fd, self._read)
        return self

    def __exit__(self, *error: object) -> None:
        if self._error or self.serial.xonxoff:
            with contextlib.suppress(OSError, termios.error):
                self.serial.reset_output_buffer()  # or closing would wait half a minute for output that is stuck
        self._fail(DeviceError(f"{self._path} is closed"))
        with contextlib.suppress(OSError):
            self.serial.close()

    def write(self, data: bytes) -> None:
        """Send the data. This never blocks or raises: `watch` reports a failure."""
        if self._error:
            return
        try:
            if os.write(self._fd, data) < len(data):
                raise BlockingIOError
        except BlockingIOError:
            self._fail(DeviceError(f"{self._path} takes no more data"))
        except OSError as error:
            self._fail(DeviceError(f"{self._path} is gone: {error.strerror}"))

    async def watch(self, timeout_s: float | None = None) -> None:
        """Sleep that long, or until `wake`. Raises DeviceError when the port fails, or what `received` raised."""
        self.check()
        self._woken.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._woken.wait()
        self.check()

    def hold(self, held: bool) -> None:
        """Stop reading, or start again. While the port is held, input waits in the kernel."""
        if self._error:
            return
        if held:
            self._loop.remove_reader(self._fd)
        else:
            self._loop.add_reader(self._fd, self._read)

    def wake(self) -> None:
        """Make `watch` return now."""
        self._woken.set()

    def check(self) -> None:
        """Raise what `watch` would, without waiting."""
        if self._error:
            raise self._error

    def _check_parity(self) -> None:
        """Have the kernel check parity and mark what fails. pyserial only sends it, and takes any byte that comes."""
        input_flags, *others = termios.tcgetattr(self.serial.fileno())
        input_flags = (input_flags | termios.INPCK | termios.PARMRK) & ~termios.IGNPAR
        termios.tcsetattr(self.serial.fileno(), termios.TCSANOW, [input_flags, *others])

    def _read(self) -> None:
        try:
            data = os.read(self._fd, 4096)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        try:
            if not data:
                raise DeviceError(f"{self._path} is gone: unplugged, or read by another program")
            self._received(self._parity_marks.remove(data) if self._parity_marks else data)
        except Exception as error:  # raised again by `watch`
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """Keep the first error for `watch` to raise, and stop reading."""
        if not self._error:
            self._error = error
            self._loop.remove_reader(self._fd)  # or the loop would spin on a dead port
            self._woken.set()


def _why_not_opened(error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code == errno.EAGAIN:
        return "another program has it open"
    return os.strerror(code) if code else str(error)
