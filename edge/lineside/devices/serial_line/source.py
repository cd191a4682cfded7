"""What gauges, scanners and transducers share: a serial port whose lines are whole, and not too many."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from lineside.devices.base import Link, SourceSettings
from lineside.devices.serial_line.port import SerialPort
from lineside.devices.serial_line.protocol.lines import LineSplitter, quoted

SETTLE_S = 0.05  # a line that begins this soon after the port opens may have begun before it
STALL_S = 1.5  # from a line's first byte to its last; 300 bytes take 1.25 s at 2400 baud
TAIL_S = 10  # how long after that its tail may still come
BURST_S = 30  # this many seconds' worth of lines may come at once
_FLOOD = "flood"  # a cause of being down

LinesPerSecond = Annotated[int, Meta(ge=1, le=10_000_000)]


class LineSettings(SourceSettings, frozen=True, kw_only=True):
    """The settings that all sources of text lines on a serial port have."""

    port: Path
    end: Annotated[str, Meta(pattern=r"^[\x00-\x7f]?$")] = ""  # ends a line, besides CR and LF
    max_lines_per_s: LinesPerSecond = 2000

    def exclusive_port(self) -> Path:
        return self.port


class LineSource:
    """The base class of sources that send lines. It passes whole lines to `take`, and reports the rest to `lose`.

    A line is lost if it stalls, if it may be the tail of another, or if it comes in a flood. A subclass opens a
    SerialPort on `received`, awaits `settle`, and calls `closed` at the end.
    """

    marked_start = False  # whether the tail of a line can never pass for a whole one
    heard_despite: tuple[str, ...] = ()  # the causes of being down that lose none of its input

    def __init__(self, settings: LineSettings, link: Link) -> None:
        self.link = link
        self.troubles: dict[str, str] = {}  # why the device is down, by cause
        self._splitter = LineSplitter(settings.end.encode())
        self._rate = settings.max_lines_per_s
        self._allowance, self._allowed_at = self._rate * BURST_S, 0.0  # lines that may still come, as of that time
        self._refused = 0  # lines in this second of a flood
        self._stall: asyncio.TimerHandle | None = None
        self._flood: asyncio.TimerHandle | None = None
        self._cut_at = 0.0
        self._may_be_tail = True  # whether the next line may be the rest of one that was cut short, or began unheard
        self._head = b""  # the start of the line that was cut short; empty if it began unheard

    def take(self, lines: list[bytes]) -> None:
        """Handle whole lines."""
        raise NotImplementedError

    def lose(self, reason: str) -> None:
        """Handle the loss of input that may have stood for a part."""
        raise NotImplementedError

    def is_sound(self, line: bytes) -> bool:
        """Whether the line, as it stands, is a measurement or a scan."""
        raise NotImplementedError

    def trouble(self, cause: str, reason: str = "") -> None:
        """Set one cause of being down, or clear it when there is no reason. With none left, the device is up."""
        self.troubles.pop(cause, None)
        if reason:
            self.troubles[cause] = reason
        if self.troubles:
            heard = all(cause in self.heard_despite for cause in self.troubles)
            self.link.down("; ".join(sorted(set(self.troubles.values()))), heard=heard)
        else:
            self.link.up()

    async def settle(self, port: SerialPort) -> None:
        """Listen for a moment after the port opens. If no line is under way by then, the next one is whole."""
        self._allowed_at = asyncio.get_running_loop().time()
        await asyncio.sleep(SETTLE_S)
        port.check()
        if not self._splitter.pending:
            self._may_be_tail = False

    def closed(self) -> None:
        """Give up the line that has begun, and get ready for the port's next opening."""
        began_unheard = self._may_be_tail and not self._head
        if not began_unheard and not self._flood:
            self.cut()
        for timer in (self._stall, self._flood):
            if timer:
                timer.cancel()
        self._stall = self._flood = None
        self._splitter.pending = self._head = b""
        self._may_be_tail = True
        self.troubles.clear()

    def received(self, data: bytes) -> None:
        """Take bytes from the port, and pass on the lines that they complete."""
        self.link.heard(data)
        if lines := self._splitter.feed(data):
            self._allowance -= len(lines)
            if (self._allowance < 0 or self._flood) and self._is_flood(len(lines)):
                self._may_be_tail = False
            elif not self._may_be_tail:
                self.take(lines)
            else:
                self.take(self._unless_tail(lines[0]) + lines[1:])
        if self._stall and (lines or not self._splitter.pending):
            self._stall.cancel()
            self._stall = None
        if self._splitter.pending and not self._stall:
            self._stall = asyncio.get_running_loop().call_later(STALL_S, self.cut)

    def cut(self) -> None:
        """Give up the line that has begun, if one has."""
        if not self._stall:
            return
        self._stall.cancel()
        self._cut_at = asyncio.get_running_loop().time()
        self._head, self._splitter.pending, self._stall = self._splitter.pending, b"", None
        self._may_be_tail = True
        reason = f"a line was cut short after {quoted(self._head)}"
        self.link.count("cut_lines", reason)
        self.lose(reason)

    def _unless_tail(self, line: bytes) -> list[bytes]:
        """Return the line in a list if it is surely whole, and otherwise an empty list."""
        head, self._may_be_tail = self._head, False
        if head:
            whole = asyncio.get_running_loop().time() - self._cut_at > TAIL_S or not self.is_sound(head + line)
        else:
            whole = self.marked_start and self.is_sound(line)
        if whole:
            return [line]
        reason = f"{quoted(line)} may be the tail of a line"
        self.link.count("cut_lines", reason)
        if head and self.is_sound(line):  # it may also be whole, and another part's
            self.lose(reason)
        return []

    def _is_flood(self, lines: int) -> bool:
        """Return whether these lines are past the allowed rate, and count them as refused if they are."""
        loop = asyncio.get_running_loop()
        reason = f"more than {self._rate} lines a second are refused (`max_lines_per_s`)"
        if not self._flood:
            earned = int((loop.time() - self._allowed_at) * self._rate)
            self._allowance, self._allowed_at = min(self._allowance + earned, self._rate * BURST_S), loop.time()
            if self._allowance >= 0:
                return False
            self._flood = loop.call_later(1, self._review_flood)
            self.trouble(_FLOOD, reason)
            self.lose(reason)
        self._refused += lines
        self.link.count("refused_lines", reason, lines)
        return True

    def _review_flood(self) -> None:
        """End the flood if the last second kept to the allowed rate, or else look again in a second."""
        refused, self._refused = self._refused, 0
        if refused > self._rate:
            self._flood = asyncio.get_running_loop().call_later(1, self._review_flood)
        else:
            self._flood, self._allowance = None, self._rate
            self.lose("lines were refused in a flood")
            self.trouble(_FLOOD)
