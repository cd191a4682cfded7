"""One configured device's reads and writes."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from msgspec.structs import replace

from lineside.core.errors import DeviceError
from lineside.devices.base import Link
from lineside.devices.modbus.bus import Bus, NoReply
from lineside.devices.modbus.connection import Connection
from lineside.devices.modbus.lookout import Lookout
from lineside.devices.modbus.pace import tick
from lineside.devices.modbus.protocol import framing as modbus
from lineside.devices.modbus.protocol.registers import ReadPlan, Register, Span

T = TypeVar("T")

_BAD_ADDRESS = 2
_REFUSALS = {
    1: "it does not have that function",
    _BAD_ADDRESS: "no such address; `address` counts from 0, and a manual's 40001 goes under `reference`",
    3: "bad value; if it takes fewer registers at a time, lower `block_size`",
    4: "it has failed",
    6: "it is busy",
}


class Refused(DeviceError):
    """The device has answered with a Modbus exception code."""

    def __init__(self, unit_id: int, what: str, code: int) -> None:
        super().__init__(f"unit {unit_id} refused to {what} with code {code}: {_REFUSALS.get(code, 'see its manual')}")
        self.code = code


class Unit:
    """Reads and writes one device's registers, over the bus that it may share with others."""

    def __init__(self, settings: Connection, link: Link) -> None:
        self._settings, self._link, self.id = settings, link, settings.unit_id
        self._bus = link.shared(("modbus", settings.where()), lambda: Bus(tcp=bool(settings.host)))
        self._latest: tuple[Span, bytes] | None = None  # the latest read, and its reply
        self._lookout: Lookout | None = None

    def ask_as(self, unit_id: int) -> None:
        """Use another unit id than the configured one. Call it while not `connected`."""
        self._settings, self.id = replace(self._settings, unit_id=unit_id), unit_id

    def connected(self) -> AbstractContextManager[None]:
        """Return the context inside which every request must be made."""
        return self._bus.used_by(self._settings)

    async def with_retry(self, step: Callable[[], Awaitable[T]]) -> T:
        """Do the step, and once more if it gets no reply, since one lost frame is no outage.

        The whole step is done again, so that a write never rests on an old read.
        """
        try:
            return await step()
        except NoReply as error:
            self._link.count("unanswered", str(error))
        return await step()

    async def read(self, span: Span) -> bytes:
        """Return the span's registers. Raises Refused or NoReply."""
        reply = await self._bus.ask(self._settings, modbus.read(self.id, span))
        if reply[1] & modbus.REFUSED:
            raise Refused(self.id, f"read {span.words()}", reply[2])
        self._latest = span, reply
        return modbus.registers_in(reply, span)

    async def rest(self, plan: ReadPlan, period_s: float) -> None:
        """Wait for the next poll. If the latest read was of this whole plan, skip polls that find the same again."""
        if not self._latest or [self._latest[0]] != plan.blocks:
            await tick(period_s)
            return
        span, reply = self._latest
        self._lookout = Lookout(self._bus, self._settings, modbus.read(self.id, span), reply, period_s)
        try:
            await self._lookout.ended
        finally:
            self.end_rest()

    def end_rest(self) -> None:
        """Make `rest` return now, if it is skipping polls."""
        if self._lookout:
            self._lookout.end()

    async def fetch(self, plan: ReadPlan, *, backwards: bool = False) -> dict[str, bytes]:
        """Return the bytes of each named register. If the device refuses the gaps between them, read around those."""
        step = -1 if backwards else 1
        try:
            if len(plan.blocks) == 1:  # as for a poll, which is worth keeping cheap
                return plan.cut([await self.read(plan.blocks[0])])
            return plan.cut([await self.read(block) for block in plan.blocks[::step]][::step])
        except Refused as error:
            if error.code != _BAD_ADDRESS or not plan.avoid_gaps():
                raise
        return await self.fetch(plan, backwards=backwards)

    async def write_coil(self, address: int, value: int) -> None:
        await self._write(modbus.write_coil(self.id, address, value), f"coil {address}")

    async def write_registers(self, address: int, raw: bytes) -> None:
        await self.write_latest(address, lambda: raw)

    async def write_latest(self, address: int, latest: Callable[[], bytes]) -> None:
        """Write the registers that `latest` gives once the bus is free, since they may change during the wait."""

        def request() -> modbus.Request:
            return modbus.write_registers(self.id, address, latest())

        await self._write(request(), Span("holding", address, len(latest()) // 2).words(), renew=request)

    async def write(self, register: Register, value: int) -> None:
        span = register.span()
        if span.table == "coil":
            await self.write_coil(span.address, modbus.ON if value else modbus.OFF)
        else:
            await self.write_registers(span.address, register.pack(value))

    async def _write(
        self, request: modbus.Request, what: str, renew: Callable[[], modbus.Request] | None = None
    ) -> None:
        reply = await self._bus.ask(self._settings, request, renew)
        if reply[1] & modbus.REFUSED:
            raise Refused(self.id, f"write {what}", reply[2])
