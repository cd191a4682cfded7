"""A barcode scanner on a serial port, which names the part that has arrived."""

import asyncio
import re
from typing import Annotated

from msgspec import Meta

from lineside.core.events import PartOpened
from lineside.devices.base import Device, Link
from lineside.devices.scanner.protocol import VARIANT, read_scan
from lineside.devices.serial_line.port import SerialPort
from lineside.devices.serial_line.protocol.lines import quoted
from lineside.devices.serial_line.protocol.settings import Baud, Framing
from lineside.devices.serial_line.source import LineSettings, LineSource

# A failed scan is shown for this long. Shown until the next scan, it would hold back the part whose scan clears it.
FAILED_S = 3
_FAILED_SCAN = "failed scan"  # a cause of being down


class ScannerSettings(LineSettings, frozen=True, kw_only=True):
    """A source of the kind `scanner`."""

    gives = "signals"

    baud: Baud = 9600
    framing: Framing = "8N1"
    pattern: str = ""
    repeat_s: Annotated[float, Meta(ge=0, le=86_400)] = 2.0

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"`pattern` is no regular expression: {error}") from error

    def names_parts(self) -> bool:
        return True

    def names_programs(self) -> bool:
        return VARIANT in re.compile(self.pattern).groupindex

    def open(self, link: Link) -> Device:
        return Scanner(self, link)


class Scanner(LineSource):
    """Opens a part for each scan.

    A failed scan opens a part with no name, so that its records never go to the part before.
    """

    heard_despite = (_FAILED_SCAN,)

    def __init__(self, settings: ScannerSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._settings = settings
        self._pattern = re.compile(settings.pattern) if settings.pattern else None
        self._last, self._last_at = PartOpened(), 0.0
        self._failed: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        try:
            with SerialPort(self._settings.port, self._settings.baud, self._settings.framing, self.received) as port:
                await self.settle(port)
                self.trouble(_FAILED_SCAN)
                await port.watch()
        finally:
            self.closed()
            if self._failed:
                self._failed.cancel()

    def take(self, lines: list[bytes]) -> None:
        now = asyncio.get_running_loop().time()
        for line in lines:
            scan = read_scan(line, self._pattern)
            if not scan.part:
                reason = f"the scan {quoted(line)} names no part"
                self.link.count("failed_scans", reason)
                self.lose(reason)
                continue
            if scan == self._last and now - self._last_at < self._settings.repeat_s:
                self.link.count("repeats", f"{scan.part} was scanned again")
            else:
                self.trouble(_FAILED_SCAN)
                self.link.submit(scan)
            self._last, self._last_at = scan, now

    def lose(self, reason: str) -> None:
        if self._failed:
            self._failed.cancel()
        self._failed = asyncio.get_running_loop().call_later(FAILED_S, self.trouble, _FAILED_SCAN)
        self._last = PartOpened()
        self.trouble(_FAILED_SCAN, reason)
        self.link.submit(PartOpened())

    def is_sound(self, line: bytes) -> bool:
        return bool(read_scan(line, self._pattern).part)
