"""What carries a bus's bytes. Both kinds call `received` with each chunk, and `lost` when they break."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable
from pathlib import Path

from lineside.core.errors import DeviceError
from lineside.devices import tcp
from lineside.devices.modbus.connection import Connection
from lineside.devices.serial_line.port import SerialPort

CONNECT_S = 1.0  # or `timeout_s`, if that is longer
_BITS_PER_BYTE = 11  # with the start, parity and stop bits
# A frame ends with a silence of so many bytes, which the standard fixes at the least time for rates above 19,200 baud.
_GAP_BYTES, _LEAST_GAP_S = 3.5, 0.00175


class TcpWire(asyncio.BufferedProtocol):
    """A TCP connection to a device or a gateway."""

    byte_s = gap_s = 0.0  # a byte takes no time to speak of, and frames need no gap

    def __init__(self, settings: Connection, received: Callable[[bytes], None], lost: Callable[[str], None]) -> None:
        self._settings, self._received, self._lost = settings, received, lost
        self._name = settings.where()
        self._buffer = memoryview(bytearray(1024))
        self._transport: asyncio.Transport | None = None

    async def open(self) -> None:
        host, port = self._settings.host, int(self._settings.port)
        self._transport = await tcp.connect(self, host, port, max(CONNECT_S, self._settings.timeout_s))

    def write(self, data: bytes) -> None:
        if self._transport:
            self._transport.write(data)

    def close(self) -> None:
        if transport := self._transport:
            self._transport = None
            # Reset, or the kernel would still deliver an old green or verdict when the cable is mended.
            with contextlib.suppress(OSError):
                linger = struct.pack("ii", 1, 0)
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            transport.abort()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._received(bytes(self._buffer[:nbytes]))

    def connection_lost(self, exc: Exception | None) -> None:
        if self._transport:
            self._transport = None
            self._lost(f"{self._name} closed the connection")


class SerialWire:
    """A serial port, with the timing of Modbus RTU."""

    def __init__(self, settings: Connection, received: Callable[[bytes], None], lost: Callable[[str], None]) -> None:
        self._port = SerialPort(Path(settings.where()), settings.baud, settings.framing, received)
        self._lost = lost
        self._opened = contextlib.ExitStack()
        self.write = self._port.write
        self.byte_s = _BITS_PER_BYTE / settings.baud
        self.gap_s = max(_GAP_BYTES * self.byte_s, _LEAST_GAP_S)

    async def open(self) -> None:
        self._opened.enter_context(self._port)
        self._opened.callback(asyncio.ensure_future(self._watch()).cancel)

    def close(self) -> None:
        self._opened.close()

    async def _watch(self) -> None:
        try:
            await self._port.watch()
        except DeviceError as error:
            self._lost(str(error))
