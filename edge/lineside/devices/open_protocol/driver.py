"""A tightening controller that speaks Open Protocol, over TCP or a serial line."""

import asyncio
import contextlib
import errno
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Annotated, Literal, Protocol, cast

from msgspec import Meta

from lineside.core.errors import DeviceError
from lineside.core.records import Curve
from lineside.core.units import factor
from lineside.devices import tcp
from lineside.devices.base import Device, Link, SourceSettings
from lineside.devices.open_protocol.protocol.dialogue import CONNECTING, TICK_S
from lineside.devices.open_protocol.protocol.framing import Message, to_controller
from lineside.devices.open_protocol.protocol.holding import MAX_FETCHED
from lineside.devices.open_protocol.protocol.session import Session
from lineside.devices.open_protocol.protocol.traces import ByteOrder
from lineside.devices.serial_line.port import SerialPort
from lineside.devices.serial_line.protocol.settings import Baud, Framing
from lineside.devices.stated_torque import DEFAULT_TOLERANCE, Tolerance

Revision = Annotated[int, Meta(ge=1, le=6)]
Timeout = Annotated[float, Meta(ge=0.5, le=120)]

_CONNECT_S = 3.0
_READ_BYTES = 32_768
_MAX_UNSENT_BYTES = 1_000_000  # acknowledgements for a controller that does not read them
# The kernel probes an idle connection each second, which only the controller's TCP stack sees, and ends it when probes
# or data have gone unanswered this long. So a pulled cable is found without hurrying the keep-alives.
_PROBE_EVERY_S = 1
_UNREACHABLE_MS = 2500


class OpenProtocolSettings(SourceSettings, frozen=True, kw_only=True):
    """A source of the kind `open-protocol`."""

    gives = "curves"

    host: str = ""
    port: int | str = 4545  # or a serial port's full path, as for a gauge
    device: Path | None = None  # a serial port, instead of `host`
    baud: Baud = 9600
    framing: Framing = "8N1"
    traces: bool = True  # false for a controller that has no curves
    byte_order: ByteOrder | None = None  # little for an MT Focus, and big for all others
    torque_unit: str = ""  # of results that name none; by default their trace's, or else Nm
    torque_tolerance: Tolerance = DEFAULT_TOLERANCE  # between a result and its curve
    time_tolerance_s: Annotated[float, Meta(ge=0, le=86_400)] = 4.0  # the same, beyond the curve's own length
    tool_lock: bool = False
    judge_loosenings: bool = False  # for a station that only unfastens
    pair_by: Literal["id", "time"] = "id"  # "time" never goes by a trace's id
    curve_timeout_s: Timeout = 5.0
    timeout_s: Timeout | None = None  # for any answer, before connecting again
    keep_alive_s: Annotated[float, Meta(ge=1, le=14)] = 7.0  # some controllers mind under 5, and hang up after 15
    fetch_missed: Annotated[int, Meta(ge=0, le=MAX_FETCHED)] = MAX_FETCHED
    start_revision: Revision | None = None  # both are found by trying, when left out
    result_revision: Revision | None = None

    def __post_init__(self) -> None:
        ways_given = [bool(self.host), bool(self.device), isinstance(self.port, str)]
        if ways_given.count(True) != 1:
            raise ValueError("give either `host`, for TCP, or `device`, for a serial port")
        if not (self.port.startswith("/") if isinstance(self.port, str) else 1 <= self.port <= 65535):
            raise ValueError("`port` must be a TCP port from 1 to 65535, or a serial port's full path")
        if self.torque_unit and factor("torque_nm", self.torque_unit) is None:
            raise ValueError(f'`torque_unit` must be one such as "Nm", "lbf-ft" or "kgf-cm", not {self.torque_unit!r}')

    def exclusive_port(self) -> Path | None:
        return Path(self.port) if isinstance(self.port, str) else self.device

    def names_programs(self) -> bool:
        return True

    def catches_up(self) -> bool:
        return True

    def locks_tool(self) -> bool:
        return self.tool_lock

    def open(self, link: Link) -> Device:
        return OpenProtocolSource(self, link)


class _Wire(Protocol):
    """What the driver needs of a TCP connection or a serial port."""

    def write(self, data: bytes) -> None: ...

    async def watch(self, timeout_s: float | None = None) -> None: ...


class _Socket(asyncio.BufferedProtocol):
    """A TCP connection that is used as a SerialPort is."""

    def __init__(self, received: Callable[[bytes], object]) -> None:
        self._received = received
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._error: Exception | None = None
        self._failed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        connection = transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _PROBE_EVERY_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _PROBE_EVERY_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREACHABLE_MS)

    def connection_lost(self, exc: Exception | None) -> None:
        if getattr(exc, "errno", None) in (errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH):
            self._fail(DeviceError("the controller cannot be reached: is its cable in?"))
        else:
            self._fail(DeviceError("the controller closed the connection"))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        try:
            self._received(self._buffer[:nbytes].tobytes())
        except Exception as error:  # raised again by `watch`
            self._transport.pause_reading()
            self._fail(error)

    def write(self, data: bytes) -> None:
        if self._transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            self._fail(DeviceError("the controller takes no more data"))
        elif not self._transport.is_closing():
            self._transport.write(data)

    async def watch(self, timeout_s: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._failed.wait()
        if self._error:
            raise self._error

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self._failed.set()


class OpenProtocolSource:
    """Does the I/O for a `Session`: it connects, passes on what arrives, and empties the session's outbox."""

    def __init__(self, settings: OpenProtocolSettings, link: Link) -> None:
        self._settings, self._link = settings, link
        self._serial_port = settings.exclusive_port()
        self._session = Session(settings, serial=bool(self._serial_port))
        self._restored = self._was_up = False
        self._wire: _Wire | None = None
        self._acknowledging: asyncio.Task[None] | None = None

    def lock(self, locked: bool) -> None:
        self._session.lock(locked, asyncio.get_running_loop().time(), connected=bool(self._wire))
        self._send_requests()

    async def run(self) -> None:
        self._now = asyncio.get_running_loop().time
        if not self._restored:
            self._restored = True
            self._session.restore(self._link.memo, self._link.keys, self._now())
        while True:
            self._session.tick(self._now(), connected=False)
            self._submit()
            async with self._connect() as wire:
                try:
                    await self._converse(wire)
                except DeviceError:
                    if self._was_up or not self._session.falling_back:
                        raise

    @contextlib.asynccontextmanager
    async def _connect(self) -> AsyncIterator[_Wire]:
        settings = self._settings
        if self._serial_port:
            # A damaged byte is left out, so that its message comes out too short. Any other could pass for a sample.
            port = SerialPort(self._serial_port, settings.baud, settings.framing, self._received, for_damaged=b"")
            with port:
                yield port
            return
        wire = _Socket(self._received)
        transport = await tcp.connect(wire, settings.host, int(settings.port), _CONNECT_S)
        try:
            yield wire
        finally:
            transport.abort()  # not `close`, which would wait on a dead peer with its socket open

    async def _converse(self, wire: _Wire) -> None:
        """Run the session over one connection, until that fails or the source is stopped."""
        session, self._wire, self._was_up = self._session, wire, False
        try:
            session.connected(self._now())
            while True:
                self._deliver()
                await wire.watch(TICK_S)
                session.tick(self._now())
        except asyncio.CancelledError:
            if self._acknowledging:  # or the controller would keep, or drop, what is already stored
                await asyncio.wait([self._acknowledging], timeout=1)
            raise
        finally:
            self._submit()
            if self._acknowledging:
                self._acknowledging.cancel()
            self._send(session.goodbye())
            session.disconnected(self._now())
            self._wire = self._acknowledging = None

    def _received(self, data: bytes) -> None:
        if self._wire:
            self._session.received(data, self._now())
            self._deliver()

    def _deliver(self) -> None:
        """Empty the outbox: say whether the source is up, submit its events, and send its messages."""
        session, out = self._session, self._session.out
        trouble = session.trouble(self._now())
        if any(isinstance(event, Curve) and event.late for event in out.events):
            self._submit()  # or the lamp would show green for a part whose missed work is about to be told
        if not trouble:
            self._was_up = True
            self._link.up()  # first, so that a record which ends the trouble sets the light only once
        self._submit()
        if trouble and trouble != CONNECTING:  # it is down already, for a reason that says more
            self._link.down(trouble, heard=session.is_heard(self._now()))
        self._send_requests()
        if out.acks and not self._acknowledging:
            self._acknowledging = asyncio.create_task(self._acknowledge())

    def _submit(self) -> None:
        """Pass the outbox's events, counts and raw bytes to the link."""
        out, link = self._session.out, self._link
        for raw, meaning in out.heard:
            link.heard(raw, meaning)
        if out.events or out.memo:
            events, memo, out.events, out.memo = out.events, out.memo, [], {}
            link.submit(*events, memo=memo)
        for what, detail, n in out.counts:
            link.count(what, detail, n)
        out.heard.clear()
        out.counts.clear()

    async def _acknowledge(self) -> None:
        """Send each waiting acknowledgement, once what it is for has been stored."""
        out = self._session.out
        while out.acks:
            acks, out.acks = out.acks, []
            await self._link.stored()  # also when that fails: a broken disk must not stop the controller
            self._send(acks)
        self._acknowledging = None

    def _send_requests(self) -> None:
        self._send(self._session.out.requests)
        self._session.out.requests.clear()

    def _send(self, messages: list[Message]) -> None:
        if messages and self._wire:
            self._wire.write(b"".join(to_controller(message, bool(self._serial_port)) for message in messages))
