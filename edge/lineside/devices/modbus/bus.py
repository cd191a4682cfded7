"""One serial port or TCP connection, shared by all the devices that name it: one request at a time, in turn."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic  # the loop's clock too
from typing import NamedTuple

from lineside.core.errors import DeviceError
from lineside.devices.modbus.connection import Connection
from lineside.devices.modbus.protocol.framing import CRC_BYTES, REFUSED, Request, RtuDialogue, TcpDialogue
from lineside.devices.modbus.wires import SerialWire, TcpWire

# A silent unit that shares its bus is given this long, and twice what it last took, so that the others keep their pace.
BRIEF_S = 0.04
# Now and then it gets all of `timeout_s`, as a slow reply may be lost in the others' traffic.
FULL_TRY_EVERY_S = 600.0
STRANGER_EVERY_S = 30.0  # for a unit on a serial bus whose pace is not known yet
GATEWAY_CODES = (10, 11)  # a gateway's way of saying that the unit behind it is silent
_SLOW_REPLY_KEPT = 0.9  # the share of a slow reply's time that is still expected after each quicker one


class NoReply(DeviceError):
    """The request may or may not have been carried out. Asking again may help."""


@dataclass
class _UnitHistory:
    """How one unit has been answering."""

    silent: bool = False
    answered: bool = False  # ever
    took_s: float = 0.0  # its slowest recent answer
    failed_at: float = -math.inf
    failure: str = ""
    full_try_at: float = -math.inf  # when it last failed to answer in all of `timeout_s`
    quiet_until: float = -math.inf  # it is not asked again before this


class BusClosed(NamedTuple):
    """Stands in for the reply to a request that was out when the bus closed."""

    reason: str


Awaited = bytes | BusClosed | None  # what the wait for a reply ends with; None if the time ran out


class _Glance(NamedTuple):
    """A request that has gone out with no task waiting for its reply."""

    settings: Connection
    sent_at: float
    replied: Callable[[Awaited], None]


class Bus:
    """Sends one request at a time, and keeps a silent unit from holding up the others."""

    def __init__(self, tcp: bool) -> None:
        self._dialogue = TcpDialogue() if tcp else RtuDialogue()
        self._tcp = tcp
        self._users: list[Connection] = []
        self._units: defaultdict[int, _UnitHistory] = defaultdict(_UnitHistory)
        self._one_at_a_time = asyncio.Lock()
        self._wire: TcpWire | SerialWire | None = None
        self._reply: asyncio.Future[Awaited] | None = None
        self._glance: _Glance | None = None
        self._heard_at = self._open_failed_at = -math.inf
        self._open_failure = ""
        self._bytes_heard = 0
        self._units_fallen_silent = 0  # units that fell silent since any was last heard

    @contextmanager
    def used_by(self, settings: Connection) -> Iterator[None]:
        """Count a device among the bus's users. The first request opens the bus, and the last to leave closes it."""
        for other in self._users:
            if not self._tcp and (other.baud, other.framing) != (settings.baud, settings.framing):
                raise DeviceError(f"{settings.where()} is used at {other.baud} {other.framing} by another device")
        self._users.append(settings)
        try:
            yield
        finally:
            self._users.remove(settings)
            if not self._users:
                self._close("the bus is closed")

    async def ask(self, settings: Connection, request: Request, renew: Callable[[], Request] | None = None) -> bytes:
        """Send a request, and return the reply or refusal. Raises NoReply, or DeviceError if the bus cannot be opened.

        `renew` gives the same request with the latest values, and is called at the moment that it goes out.
        """
        unit, asked_at = self._units[settings.unit_id], monotonic()
        if unit.quiet_until > asked_at:
            await asyncio.sleep(unit.quiet_until - asked_at)
            asked_at = monotonic()
        async with self._one_at_a_time:
            if self._glance:
                await self._finish_glance(self._glance)
            # Whoever queued behind a failure shares it, so that many sources on one dead PLC all know at once.
            if unit.failed_at > asked_at:
                raise NoReply(unit.failure)
            if self._open_failed_at > asked_at:
                raise DeviceError(self._open_failure)
            while fence := self._dialogue.fence(request):
                await self._exchange(settings, unit, fence)
            return await self._exchange(settings, unit, request, renew)

    def glance(self, settings: Connection, request: Request, replied: Callable[[Awaited], None]) -> bool:
        """Send a request now, if a TCP connection is open and free, and return whether it was.

        `replied` gets the reply unchecked. Silence is noticed only by the next `ask`.
        """
        if not (self._tcp and self._wire) or self._glance or self._one_at_a_time.locked():
            return False
        self._glance, self._bytes_heard = _Glance(settings, monotonic(), replied), 0
        self._wire.write(self._dialogue.frame(request))
        return True

    async def _finish_glance(self, glance: _Glance) -> None:
        """Wait for the reply to a glance, so that only one request is out at a time."""
        settings = glance.settings
        if await self._reply_by(glance.sent_at + settings.timeout_s) is None:
            failure = self._describe_silence(settings, 0)
            self._note_failure(settings, failure, glance.sent_at, on_wire_s=0, patience_s=settings.timeout_s)

    async def _reply_by(self, deadline: float) -> Awaited:
        """Wait for the reply to the request that is out, and return None if the deadline comes first."""
        loop = asyncio.get_running_loop()
        self._reply = loop.create_future()
        timer = loop.call_at(deadline, self._deliver, None)
        try:
            return await self._reply
        finally:
            timer.cancel()

    async def _exchange(
        self, settings: Connection, unit: _UnitHistory, request: Request, renew: Callable[[], Request] | None = None
    ) -> bytes:
        """Send one request now, and return its reply. Raises NoReply."""
        wire = self._wire or await self._open(settings)
        if (gap_s := self._heard_at + wire.gap_s - monotonic()) > 0:
            await asyncio.sleep(gap_s)
        if wire is not self._wire:
            raise NoReply(f"{settings.where()} is gone")
        if renew:
            request = renew()
        frame, sent_at = self._dialogue.frame(request), monotonic()
        on_wire_s = wire.byte_s * (len(frame) + request.reply_size + CRC_BYTES)
        patience_s = self._patience_s(settings, unit, sent_at)
        self._bytes_heard = 0
        wire.write(frame)
        reply = await self._reply_by(sent_at + on_wire_s + patience_s)
        if reply is None:
            failure = self._describe_silence(settings, len(frame))
        elif isinstance(reply, BusClosed):
            failure = reply.reason
        elif not request.answered_by(reply):
            failure = f"unit {settings.unit_id} sent a reply of the wrong length or kind: {reply[:12].hex(' ')}"
        elif reply[1] & REFUSED and reply[2] in GATEWAY_CODES:
            failure = f"the gateway has no reply from unit {settings.unit_id}"
        else:
            unit.answered, unit.took_s = True, max(monotonic() - sent_at - on_wire_s, _SLOW_REPLY_KEPT * unit.took_s)
            return reply
        self._note_failure(settings, failure, sent_at, on_wire_s, patience_s)
        raise NoReply(failure)

    def _note_failure(
        self, settings: Connection, failure: str, sent_at: float, on_wire_s: float, patience_s: float
    ) -> None:
        """Mark a unit as silent. Close a TCP connection that is in doubt, and on a shared bus let the unit rest."""
        unit = self._units[settings.unit_id]
        if not unit.silent:
            self._units_fallen_silent += 1
        unit.silent, unit.failed_at, unit.failure = True, monotonic(), failure
        if patience_s == settings.timeout_s:
            unit.full_try_at = sent_at
        if self._tcp and (unit.full_try_at == sent_at or all(self._units[u.unit_id].silent for u in self._users)):
            self._close(failure)  # it may be half open, or out of step
        if not self._tcp or self._is_shared(settings):  # room for a late reply to pass, and for the others
            unit.quiet_until = sent_at + on_wire_s + 2 * settings.timeout_s

    def _patience_s(self, settings: Connection, unit: _UnitHistory, now: float) -> float:
        """Return how long to wait for this unit's reply."""
        # When one unit after another falls silent the cable is cut, and waiting out each would delay the news.
        doubted = self._units_fallen_silent >= 2
        if unit.silent:
            doubted = now - unit.full_try_at < (FULL_TRY_EVERY_S if unit.answered or self._tcp else STRANGER_EVERY_S)
        if doubted and self._is_shared(settings):
            return min(settings.timeout_s, BRIEF_S + 2 * unit.took_s)
        return settings.timeout_s

    def _is_shared(self, settings: Connection) -> bool:
        """Whether other units are on this bus."""
        return any(other.unit_id != settings.unit_id for other in self._users)

    def _describe_silence(self, settings: Connection, sent: int) -> str:
        """Return in words that no reply came, and what was heard instead."""
        words = f"no reply from unit {settings.unit_id} on {settings.where()}"
        if isinstance(self._dialogue, RtuDialogue) and self._dialogue.echoes and self._bytes_heard == sent:
            return f"{words}, only the adapter's echo"
        return f"{words}, only {self._bytes_heard} bytes that are no answer" if self._bytes_heard else words

    async def _open(self, settings: Connection) -> TcpWire | SerialWire:
        wire = (TcpWire if self._tcp else SerialWire)(settings, self._received, self._close)
        self._dialogue.connected()
        try:
            await wire.open()
        except DeviceError as error:
            self._open_failure, self._open_failed_at = str(error), monotonic()
            raise
        self._wire = wire
        return wire

    def _close(self, reason: str) -> None:
        if wire := self._wire:
            self._wire = None
            wire.close()
        self._deliver(BusClosed(reason))

    def _received(self, data: bytes) -> None:
        self._bytes_heard += len(data)
        if not self._tcp:
            self._heard_at = monotonic()
        for message, current in self._dialogue.feed(data):
            if not (message[1] & REFUSED and message[-1] in GATEWAY_CODES):
                self._units[message[0]].silent, self._units_fallen_silent = False, 0
            if current:
                self._deliver(message)

    def _deliver(self, reply: Awaited) -> None:
        """Hand the reply to whoever waits for it."""
        if glance := self._glance:
            self._glance = None
            glance.replied(reply)
        if self._reply and not self._reply.done():
            self._reply.set_result(reply)
