"""Cuts a stream into messages, and finds its place again after garbage or half a message."""

import hashlib
import re
from functools import lru_cache

from msgspec import Struct

from lineside.devices.open_protocol.protocol.codes import Mid

HEADER_BYTES = 20
MAX_DATA_BYTES = 9999 - HEADER_BYTES  # in one part; a message has at most nine
NUL, STX, ETX = b"\0", b"\x02", b"\x03"
SERIAL_CALL = b"\x07\x09\x07\x09"  # the host wakes a serial controller with this

_FILLER = re.compile(rb"[\0\x02\x03\x07\t\r\n]*")
_HEADER = re.compile(rb"(\d{4})(\d{4})([ \d]{3})[ \d]{3}([ \d]{2})[ \d]{2}([ \d])([ \d])")
# Any run of digits looks like a header. These go on into the data, so neither a result's digits nor samples match.
_SURE_START = re.compile(
    rb"\d\d\d\d(?:(?<=0020)9999[ \d]{12}\0"
    rb"|(?<=002[467])000[45][ \d]{12}\d{4,7}\0"
    rb"|00(?:02|61)[ \d]{12}01[ \d]{4}02[ \d]{2}03"
    rb"|0065[ \d]{12}01[ \d]{10}02[^\0]{25}03"
    rb"|090[01][ \d]{22}\d{4}-\d\d-\d\d"
    rb"|1201[ \d]{28}\d{4}-\d\d-\d\d"
    rb"|7410[ \d]{12}01[ \d]{2}02[ \d]{3}03)"
)
# These never hold a NUL, and have such long runs of digits that a start is not sure until one has ended them.
_ENDED_BY_NUL = (Mid.OPERATION, Mid.BOLT_VALUES, Mid.FRAME)
_DIGEST_BYTES = 6  # a few thousand are compared at a time
_ANSWER_BYTES = 30
_SURE_START_BYTES = 61  # the longest match


class Message(Struct, frozen=True):
    """One message, with its parts joined if it came in several."""

    mid: int
    revision: int = 1
    data: bytes = b""
    spindle: int = 0  # from the header; 0 where that is blank

    def digest(self) -> str:
        """Return what tells it from any other message."""
        return _message_digest(self.spindle, self.data)


@lru_cache(maxsize=8)  # each is asked for several times on the way to the lamp
def _message_digest(spindle: int, data: bytes) -> str:
    return digest(b"%d %b" % (spindle, data))


def digest(data: bytes) -> str:
    return hashlib.blake2s(data, digest_size=_DIGEST_BYTES).hexdigest()


class Garbage(Struct, frozen=True):
    """Stands for bytes that make no sense: one for each time that the stream is lost."""

    mid: int | None = None  # of the message that was cut short, if that is the cause


def frames(message: Message) -> list[bytes]:
    """Return the message's parts, each with its header and without what closes it on the wire."""
    parts = [message.data[at : at + MAX_DATA_BYTES] for at in range(0, len(message.data) or 1, MAX_DATA_BYTES)]
    count = len(parts) if len(parts) > 1 else 0
    return [
        b"%04d%04d%03d000%02d00%d%d%b"
        % (HEADER_BYTES + len(part), message.mid, message.revision, message.spindle, count, count and n, part)
        for n, part in enumerate(parts, 1)
    ]


def to_controller(message: Message, serial: bool) -> bytes:
    """Return the bytes that send a message of one part."""
    (frame,) = frames(message)
    return SERIAL_CALL + STX + frame + NUL + ETX if serial else frame + NUL


class Framer:
    """Cuts a stream into messages by their length field.

    Nothing else would do: a trace has no closing NUL, and its samples hold every byte value.
    """

    def __init__(self, serial: bool = False) -> None:
        self._serial = serial
        self._buffer = b""  # never more than one part and one read
        self._searched = 1  # how much of an unfinished message is known to hold no other's start
        self._lost = False
        self._split: list[Message] = []

    @property
    def inside_message(self) -> bool:
        """Whether a message that is longer than any answer is on its way in."""
        return not self._lost and len(self._buffer) > _ANSWER_BYTES

    def feed(self, data: bytes) -> list[Message | Garbage]:
        """Take more bytes, and return the messages that they complete, and any garbage."""
        buffer, at = self._buffer + data, 0
        events: list[Message | Garbage] = []
        while at < len(buffer):
            if self._lost:
                if not (found := _SURE_START.search(buffer, at)):
                    at = max(at, len(buffer) - _SURE_START_BYTES)
                    break
                at, self._lost = found.start(), False
            at = filler.end() if (filler := _FILLER.match(buffer, at)) else at
            if (after := self._take(buffer, at, events)) is None:
                break
            at, self._searched = after, 1
        self._buffer = buffer[at:]
        return events

    def _take(self, buffer: bytes, at: int, events: list[Message | Garbage]) -> int | None:
        """Take one message from `at` into `events`. Return where to go on from, or None if more bytes are needed."""
        if len(buffer) - at < HEADER_BYTES:
            return None
        header = _HEADER.match(buffer, at)
        if not header or (length := int(header[1])) < HEADER_BYTES:
            self._lose(None, events)
            return at + 1
        mid, end = int(header[2]), at + length
        if mid in _ENDED_BY_NUL:
            cut = _SURE_START.search(buffer, at + 1, end) if buffer.find(NUL, at, end) >= 0 else None
        else:
            cut = _SURE_START.search(buffer, at + self._searched, end)
        if not cut:
            closing = buffer[end : end + 2].removeprefix(NUL)
            if end > len(buffer) or (self._serial and not closing):
                self._searched = max(1, min(length, len(buffer) - at) - _SURE_START_BYTES)
                return None
        # A serial line can lose bytes, which would shift every sample after them.
        if cut or (self._serial and not closing.startswith(ETX)):
            self._lose(mid, events)
            return at + 1
        revision = int(header[3].replace(b" ", b"") or 1) or 1
        message = Message(mid, revision, buffer[at + HEADER_BYTES : end], spindle=int(header[4].strip() or 0))
        if header[5] in b" 01":
            events.append(message)
        else:
            self._join(message, int(header[5]), int(header[6].strip() or 0), events)
        return end

    def _lose(self, mid: int | None, events: list[Message | Garbage]) -> None:
        events.append(Garbage(mid))
        self._lost, self._split = True, []

    def _join(self, part: Message, count: int, number: int, events: list[Message | Garbage]) -> None:
        """Add one of `count` parts, and put the whole message into `events` once it is complete."""
        if self._split and (number != len(self._split) + 1 or part.mid != self._split[0].mid):
            events.append(Garbage(self._split[0].mid))
            self._split = []
        elif not self._split and number != 1:
            events.append(Garbage(part.mid))
        if number == len(self._split) + 1:
            self._split.append(part)
        if len(self._split) >= count:
            events.append(Message(part.mid, part.revision, b"".join(each.data for each in self._split), part.spindle))
            self._split = []
