"""The PLC interlock, with the box as Modbus client. docs/plc.md describes the registers."""

import asyncio
import math
import struct
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from lineside.core.errors import DeviceError
from lineside.core.events import Ack
from lineside.core.lamp import Signals
from lineside.devices.base import Interlock, InterlockSettings, Link
from lineside.devices.modbus.connection import Connection, PollSeconds
from lineside.devices.modbus.pace import GRID_S, Pace, next_tick
from lineside.devices.modbus.protocol import interlock
from lineside.devices.modbus.protocol.interlock import CountedPart, InterlockBlock, InterlockState
from lineside.devices.modbus.protocol.part_counter import missed_words
from lineside.devices.modbus.protocol.registers import Address, Span
from lineside.devices.modbus.unit import Unit

HEARTBEAT_S = 0.5
PACE = Pace(active_s=GRID_S, for_s=10.0, resting_s=2 * GRID_S)  # the PLC waits until the box has opened its part
MAX_HEARTBEAT = 32767  # so that it is never negative in a PLC's INT, and never 0 as after a PLC's restart
EARLY_S = 0.01  # a timer may fire this much before the heartbeat is due
MAX_REREADS = 5  # of a new part's registers, before it is clear that they do not stand still


class PlcSettings(Connection, InterlockSettings, frozen=True, kw_only=True):
    """A PLC of the kind `modbus`."""

    address: Address  # of the block's first holding register
    name_length: Annotated[int, Meta(ge=0, le=200)] = interlock.NAME_LENGTH  # 0 if the PLC has no name registers
    name_order: Literal["ABCD", "BADC"] = "ABCD"
    variant: bool = False  # whether register +7 holds the variant's number
    counter_max: Annotated[int, Meta(ge=1, le=65535)] = 65535  # the part after this one has the count 0
    poll_s: PollSeconds | None = None  # by default, as PACE says

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.span().registers > self.block_size:
            raise ValueError(f"the block has {self.span().registers} registers, more than `block_size`")
        if self.span().end > 65536:
            raise ValueError("the block runs past the last address, 65535")

    def span(self) -> Span:
        """Return where the whole block lies."""
        return Span("holding", self.address, interlock.PART_NAME + (self.name_length + 1) // 2)

    def names_programs(self) -> bool:
        return self.variant

    def open(self, link: Link) -> Interlock:
        return Plc(self, link)


class Plc:
    """Reads the block, and writes what InterlockState answers. Only a new verdict waits for the disk."""

    def __init__(self, settings: PlcSettings, link: Link) -> None:
        self._settings, self._link, self._unit = settings, link, Unit(settings, link)
        self._span = settings.span()
        self._name = interlock.part_name(settings.name_length or 1, settings.name_order == "BADC")
        self._memo_key = f"part at unit {settings.unit_id}, holding {settings.address}"
        self._state = InterlockState(modulus=settings.counter_max + 1)
        self._changed, self._sent = asyncio.Event(), asyncio.Event()
        self._asking_disk: asyncio.Task[None] | None = None
        self._beat, self._beat_due = 0, 0.0
        self._heard = b""
        self._latest: tuple[bytes, InterlockBlock] | None = None
        self._active_at = -math.inf

    def show(self, signals: Signals) -> None:
        if self._state.show(signals):
            self._active_at = time.monotonic()
            self._sent.clear()
            self._changed.set()

    async def shown(self) -> None:
        await self._sent.wait()

    async def run(self) -> None:
        if self._state.part is None and self._memo_key in self._link.memo:
            self._state.part = msgspec.json.decode(self._link.memo[self._memo_key], type=CountedPart)
        self._state.connected()
        self._beat_due = 0.0
        try:
            with self._unit.connected():
                while True:
                    self._changed.clear()
                    await self._unit.with_retry(self._cycle)
                    self._link.up()  # only now, as the station takes it for proof that the counter has not moved
                    if not self._changed.is_set() and not self._state.awaits_disk():
                        self._sent.set()
                    await self._rest()
        finally:
            if self._asking_disk:
                self._asking_disk.cancel()
                self._asking_disk = None

    async def _rest(self) -> None:
        """Wait until the next poll or heartbeat is due, or there is something new to write."""
        period_s = self._settings.poll_s or PACE.period_s(self._active_at)
        timer = asyncio.get_running_loop().call_at(min(next_tick(period_s), self._beat_due), self._changed.set)
        try:
            await self._changed.wait()
        finally:
            timer.cancel()

    async def _cycle(self) -> None:
        """Read the PLC's counter and then write, so that a verdict is still the part's own."""
        state = self._state
        # A standing OK is asked about with each heartbeat, so that it goes when the disk fails.
        if state.awaits_disk() or (state.gives_ok() and self._is_beat_due()):
            self._ask_disk()
        block = await self._read()
        if state.has_moved(block):
            block = await self._read_until_steady(block)
            if state.has_moved(block):
                self._turn_to(block)
        if state.is_asked_to_acknowledge(block.acknowledge):
            self._link.submit(Ack(by=f"PLC {self._link.name}"))

        if state.answer() != block.answer or self._is_beat_due():
            self._beat = (self._beat or block.heartbeat) % MAX_HEARTBEAT + 1
            self._beat_due = next_tick(HEARTBEAT_S)
            await self._unit.write_latest(self._span.address, lambda: struct.pack(">6H", self._beat, *state.answer()))

    def _is_beat_due(self) -> bool:
        return time.monotonic() + EARLY_S >= self._beat_due

    def _ask_disk(self) -> None:
        """Start waiting for the journal in the background, unless that is under way."""
        if self._asking_disk is None:
            self._asking_disk = asyncio.create_task(self._wait_for_disk())

    async def _wait_for_disk(self) -> None:
        """Tell the state whether the verdict is on disk, and wake the poll if that changes what is to be written."""
        state = self._state
        verdict_number = state.verdict_number
        stored = await self._link.stored()
        before = state.answer()
        state.disk_answered(verdict_number, stored)
        self._asking_disk = None
        if state.answer() != before or state.verdict_number != verdict_number:
            self._changed.set()

    async def _read(self) -> InterlockBlock:
        """Read the block, and describe it for `lineside probe` if the PLC's own registers have changed."""
        raw = await self._unit.read(self._span)
        if self._latest and raw == self._latest[0]:  # as nearly every poll is
            return self._latest[1]
        block = InterlockBlock.parse(raw, self._settings.variant)
        self._latest = raw, block
        if (theirs := raw[2 * interlock.VARIANT :]) != self._heard:
            self._heard, self._active_at = theirs, time.monotonic()
            variant = f", variant {block.variant}" if self._settings.variant else ""
            self._link.heard(raw, f"part counter {block.count}{variant}, acknowledge {int(block.acknowledge)}")
        return block

    async def _read_until_steady(self, block: InterlockBlock) -> InterlockBlock:
        """Read until two readings agree. A PLC may answer in mid-scan, with one part's count and another's name."""
        for _ in range(MAX_REREADS):
            earlier, block = block, await self._read()
            if block.same_part(earlier):
                return block
        raise DeviceError("the part's counter, name or variant changes at every reading: is `address` right?")

    def _turn_to(self, block: InterlockBlock) -> None:
        """Follow the counter to the part in this block, and tell the station."""
        move, events = self._state.turn_to(block, self._name_in(block))
        if move.restarted:
            self._link.count("restarts", "the PLC has restarted, or has reset its counter")
        if move.missed:
            self._link.count("missed_parts", f"{missed_words(move.missed)} before counter {block.count}", move.missed)
        self._link.submit(*events, memo={self._memo_key: msgspec.json.encode(self._state.part)})

    def _name_in(self, block: InterlockBlock) -> str:
        try:
            return self._name.text(block.raw_name)
        except ValueError as error:
            self._link.count("garbage", f"the part's name {error}")
            return ""
