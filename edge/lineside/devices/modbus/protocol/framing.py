"""Modbus requests, and which reply answers which. No I/O.

pymodbus does the framing. Its client is not used: it takes a late RTU reply for the next request's, takes an adapter's
echo for a confirmation, and cannot carry a relay's timed command. Messages here are a unit id followed by the PDU.
"""

import logging
import struct
from collections import deque
from functools import lru_cache
from typing import NamedTuple

from pymodbus.framer.base import FramerRTU, FramerSocket

from lineside.devices.modbus.protocol.registers import BIT_TABLES, Span, Table

READ: dict[Table, int] = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
_LAST_READ = max(READ.values())  # higher function codes write
WRITE_COIL, WRITE_REGISTERS = 5, 16
ON, OFF = 0xFF00, 0x0000
REFUSED = 0x80  # added to the function code
CRC_BYTES = 2  # after each RTU message
MAX_BUFFER = 1024  # an echo, a late reply and the reply, of 256 bytes each, and some noise
MAX_OWED = 64  # unanswered requests that are remembered for one unit: a minute's worth

logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # it logs each bad frame, which the devices count instead


class Request(NamedTuple):
    """A message to send, with what its reply must look like."""

    message: bytes
    reply_start: bytes  # what a good reply begins with
    reply_size: int

    def answered_by(self, reply: bytes) -> bool:
        """Whether this is a reply or a refusal that fits the request."""
        if reply[1] & REFUSED:
            return len(reply) == 3 and reply[0] == self.message[0] and reply[1] - REFUSED == self.message[1]
        return len(reply) == self.reply_size and reply.startswith(self.reply_start)


@lru_cache(maxsize=4096)
def read(unit: int, span: Span) -> Request:
    """Return the request that reads a span."""
    size = (span.registers + 7) // 8 if span.table in BIT_TABLES else 2 * span.registers
    message = struct.pack(">BBHH", unit, READ[span.table], span.address, span.registers)
    return Request(message, message[:2] + bytes([size]), 3 + size)


def registers_in(reply: bytes, span: Span) -> bytes:
    """Return the registers in a reply to `read`, with each bit widened to a register."""
    if span.table not in BIT_TABLES:
        return reply[3:]
    bits = int.from_bytes(reply[3:], "little")
    return b"".join((bits >> n & 1).to_bytes(2) for n in range(span.registers))


def write_coil(unit: int, address: int, value: int) -> Request:
    message = struct.pack(">BBHH", unit, WRITE_COIL, address, value)
    return Request(message, message, 6)


def write_registers(unit: int, address: int, raw: bytes) -> Request:
    head = struct.pack(">BBHH", unit, WRITE_REGISTERS, address, len(raw) // 2)
    return Request(head + bytes([len(raw)]) + raw, head, 6)


class Reply(NamedTuple):
    """A message that has arrived."""

    message: bytes
    current: bool  # False if it is late, or not for the latest request at all


class TcpDialogue:
    """Frames requests for Modbus TCP, and matches the replies to them by transaction id."""

    def __init__(self) -> None:
        self._framer = FramerSocket(False, None)
        self._buffer = b""
        self._id = 0

    def connected(self) -> None:
        self._buffer = b""

    def fence(self, request: Request) -> Request | None:
        """Return None: with transaction ids, no request has to wait behind another. See `RtuDialogue.fence`."""
        return None

    def frame(self, request: Request) -> bytes:
        """Return the bytes to send for a request, which becomes the current one."""
        self._id = self._framer.next_transaction_id(self._id)
        return self._framer.intern_encode(request.message, self._id)

    def feed(self, data: bytes) -> list[Reply]:
        """Take bytes from the wire, and return the replies that they complete."""
        self._buffer += data
        replies = []
        while self._buffer:
            size = 6 + int.from_bytes(self._buffer[4:6])  # cut here, as the framer joins a stray byte to a short frame
            used, _, transaction, message = self._framer.intern_decode(self._buffer[: max(size, 8)])
            if not used:
                break
            self._buffer = self._buffer[used:] if message else b""
            if message:
                replies.append(Reply(message, transaction == self._id))
        return replies


class RtuDialogue:
    """Frames requests for Modbus RTU, and matches the replies to them by their order.

    RTU has no transaction id, but a unit answers in order. So each unanswered request stays owed until its reply, or
    that of a later one, has come. A read whose reply would look like an owed one must wait behind a `fence`: a read
    whose reply looks different.
    """

    def __init__(self) -> None:
        self._framer = FramerRTU(False, None)
        self._owed: dict[int, deque[Request]] = {}
        self._buffer = bytearray()
        self._request: Request | None = None
        self._sent = b""
        self._echo_due = False
        self.echoes: bool | None = None  # whether the adapter hands back what it sends; learned from any read

    def connected(self) -> None:
        self._buffer.clear()
        self.echoes = None

    def fence(self, request: Request) -> Request | None:
        """Return what must be asked and answered before this request, if anything."""
        unit, function = request.message[:2]
        if function > _LAST_READ or all(owed.reply_start != request.reply_start for owed in self._owed.get(unit, ())):
            return None
        table = next(table for table, code in READ.items() if code == function)
        address = int.from_bytes(request.message[2:4])
        fences = (read(unit, Span(table, address, registers)) for registers in (1, 2, 9))  # nine bits take two bytes
        return next(fence for fence in fences if fence.reply_size != request.reply_size)

    def frame(self, request: Request) -> bytes:
        """Return the bytes to send for a request, which becomes the current one."""
        self._owed.setdefault(request.message[0], deque(maxlen=MAX_OWED)).append(request)
        self._request, self._sent = request, self._framer.intern_encode(request.message, 0)
        self._echo_due = self.echoes if self.echoes is not None else request.message[1] != WRITE_COIL
        self._buffer.clear()
        return self._sent

    def feed(self, data: bytes) -> list[Reply]:
        """Take bytes from the wire, drop the adapter's echo, and return the replies that they complete."""
        buffer = self._buffer
        buffer += data
        if self._echo_due and (at := buffer.find(self._sent)) >= 0:
            del buffer[at : at + len(self._sent)]
            self._echo_due, self.echoes = False, True
        replies = []
        while found := self._next_frame():
            start, message = found
            current = self._request is not None and self._request.answered_by(message)
            if current and message[1] != WRITE_COIL and (self._echo_due or not self.echoes):
                self.echoes = self._sent in buffer[:start]
            if current:
                self._request = None
            del buffer[: start + len(message) + CRC_BYTES]
            self._settle(message)
            replies.append(Reply(message, current))
        del buffer[:-MAX_BUFFER]
        return replies

    def _settle(self, message: bytes) -> None:
        """Stop waiting for the oldest request that this message answers, and for all before it."""
        owed = self._owed[message[0]]
        for _ in range(next((n for n, request in enumerate(owed, 1) if request.answered_by(message)), 0)):
            owed.popleft()

    def _next_frame(self) -> tuple[int, bytes] | None:
        """Return where the next reply starts in the buffer, and its message.

        It is found by length and CRC, because USB adapters hide the pauses, and noise may come before it.
        """
        buffer = self._buffer
        for start in range(len(buffer) - 4):
            if owed := self._owed.get(buffer[start]):
                function = buffer[start + 1]
                end = start + _reply_size(function, byte_count=buffer[start + 2])
                if end + CRC_BYTES <= len(buffer) and any(
                    request.message[1] == function & ~REFUSED for request in owed
                ):
                    message = bytes(buffer[start:end])
                    if FramerRTU.check_CRC(message, int.from_bytes(buffer[end : end + CRC_BYTES])):
                        return start, message
        return None


def _reply_size(function: int, byte_count: int) -> int:
    """Return a reply's length without its CRC. Only a read's depends on the count in its third byte."""
    if function & REFUSED:
        return 3  # unit, function and exception code
    if function <= _LAST_READ:
        return 3 + byte_count
    return 6  # unit, function, address and value
