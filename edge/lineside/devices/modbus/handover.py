"""Takes one part at a time from a device's registers. A Handshake decides, and this reads and writes."""

import asyncio
import hashlib
import math
import time
import uuid
from collections.abc import Mapping
from functools import partial
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from lineside.core.errors import DeviceError
from lineside.core.events import WorkBegun
from lineside.core.records import Curve, Reading, Record
from lineside.devices.base import Link, SourceSettings
from lineside.devices.modbus.connection import Connection, PollSeconds
from lineside.devices.modbus.pace import GRID_S, Pace, tick
from lineside.devices.modbus.protocol.handshake import (
    ABANDONED,
    ByCounter,
    ByReady,
    Contents,
    HandoverState,
    Poll,
    Step,
)
from lineside.devices.modbus.protocol.part_counter import missed_words
from lineside.devices.modbus.protocol.registers import Channel, ReadPlan, Register
from lineside.devices.modbus.unit import Unit

Raw = dict[str, bytes]  # registers as they were read, by their key in the settings
R = TypeVar("R", Curve, Reading)

# A bare counter must be seen at each of ten parts a second. A device that waits loses nothing by a slow poll.
COUNTER_PACE = Pace(active_s=0.025, for_s=1.0, resting_s=GRID_S)
WAITING_PACE = Pace(active_s=0.05, for_s=10.0, resting_s=2 * GRID_S)
MAX_WRITES = 4  # of the acknowledgement for one part, before it is clear that it does not hold
PROMPT_S = 0.01  # about one PLC scan: the wait for the answer to a write
LABELS = ("part", "program", "position")  # registers that say whose measurements these are
_TAKEN = "taken from"  # how the keys in the memo begin
_LISTED_FAULTS = 3  # in one record


class HandoverSettings(Connection, SourceSettings, frozen=True, kw_only=True):
    """The settings that sources of one part at a time share: the registers of the handshake and of the labels."""

    counter: Register | None = None
    busy: Register | None = None
    ready: Register | None = None
    acknowledge: Register | None = None
    part: Register | None = None
    program: Register | None = None
    position: Register | None = None  # the job step
    poll_s: PollSeconds | None = None

    def signals(self) -> dict[str, Register]:
        """Return the handshake's registers. They are read in this order before the data, and backwards after it."""
        return self.given("counter", "ready", "busy", "acknowledge")

    def data(self) -> dict[str, Register]:
        """Return the registers that make a part's record."""
        return self.given(*LABELS)

    def names_programs(self) -> bool:
        return self.program is not None

    def catches_up(self) -> bool:
        return True

    def given(self, *keys: str) -> dict[str, Register]:
        """Return those of these settings that are set, by key."""
        return {key: register for key in keys if (register := getattr(self, key))}

    def check_map(self) -> None:
        """Raise ValueError if the registers make no handshake, overlap, or are too wide to read."""
        for key, register in self.signals().items():
            if not register.is_integer():
                raise ValueError(f"`{key}` must be an integer or a bit")
        if self.counter and self.counter.is_bit():
            raise ValueError("`counter` must be a whole register; for a bit, use `ready` and `acknowledge`")
        if self.ready and not self.acknowledge:
            raise ValueError("`ready` needs `acknowledge`: a pulse alone is missed when it is shorter than a poll")
        if self.busy and (self.ready or not self.counter):
            raise ValueError("`busy` goes with `counter`, and not with `ready`")
        if self.acknowledge:
            ours = self.acknowledge.span()
            if ours.table not in ("holding", "coil") or self.acknowledge.bit is not None:
                raise ValueError("`acknowledge` is written to: it must be a coil or a whole holding register")
            if not self.ready and not (
                self.counter and ours.table == "holding" and ours.registers == self.counter.span().registers
            ):
                raise ValueError("without `ready`, `acknowledge` repeats `counter`: give it a register of that size")
            for key, register in (self.signals() | self.data()).items():
                if key != "acknowledge" and register.span().overlaps(ours):
                    raise ValueError(f"`acknowledge` would overwrite `{key}`")
        for key, register in (self.signals() | self.data()).items():
            if register.span().registers > self.block_size:
                raise ValueError(f"`{key}` takes {register.span().registers} registers, more than `block_size`")


class Handover:
    """The base class of sources that poll the signals, read each part's data and acknowledge it.

    A subclass says what record the registers make.
    """

    def __init__(self, settings: HandoverSettings, link: Link) -> None:
        self.settings, self.link, self.unit = settings, link, Unit(settings, link)
        self._signals, self._data = settings.signals(), settings.data()
        self._signal_plan = ReadPlan(self._signals, settings.block_size)
        self._data_plan = ReadPlan(self._data, settings.block_size)
        self._named = self._signals | self._data
        self._whole_plan = ReadPlan(self._named, settings.block_size)
        modulus = 2 ** (16 * settings.counter.span().registers) if settings.counter else 0
        self._handshake = ByReady(modulus) if settings.ready else ByCounter(modulus)
        # Named after the signals, so that a changed map starts afresh.
        places = [register.span().words() for register in settings.given("counter", "ready").values()]
        self._memo_key = f"{_TAKEN} unit {settings.unit_id}, {', '.join(places)}"
        self._submitted = HandoverState()  # as it stands in the memo
        self._writes = 0
        self._active_at = -math.inf
        self._described: Raw = {}
        self._at_rest: Raw | None = None  # the latest poll, if it left nothing to do

    def record(self, raw: Raw) -> Record:
        """Return the record that the data registers make."""
        raise NotImplementedError

    def no_record(self, fault: str) -> Record:
        """Return the record that stands in for a part whose data could not be had."""
        raise NotImplementedError

    def in_one_request(self) -> bool:
        """Whether each poll brings the data with the signals, which cannot then be torn."""
        return len(self._whole_plan.blocks) == 1

    async def fetch(self) -> Raw:
        """Read the data registers."""
        return await self.unit.fetch(self._data_plan)

    def may_tear(self) -> bool:
        """Whether `fetch` takes several requests."""
        return len(self._data_plan.blocks) > 1

    async def run(self) -> None:
        settings = self.settings
        if self._submitted == HandoverState():
            self.restore()
        self._handshake.watching, self._at_rest = False, None
        pace = WAITING_PACE if settings.acknowledge else COUNTER_PACE
        with self.unit.connected():
            await self.unit.with_retry(self._step)
            await self.unit.with_retry(self.look)  # a map that the device refuses shows now, and not at the first part
            while True:
                await self.after_poll()
                period_s = settings.poll_s or pace.period_s(self._active_at)
                is_resting = self._at_rest is not None and period_s >= GRID_S
                await (self.unit.rest(self._poll_plan(), period_s) if is_resting else tick(period_s))
                while await self.unit.with_retry(self._step):
                    await asyncio.sleep(PROMPT_S)

    async def after_poll(self) -> None:
        """Say how the device is, now that it has answered."""
        self.link.up()

    def restore(self) -> None:
        """Carry on from the memo. A part that was announced under another map of registers can no longer be read."""
        for key, kept in list(self.link.memo.items()):
            if not key.startswith(_TAKEN):
                continue
            taken = msgspec.json.decode(kept, type=HandoverState)
            if key == self._memo_key:
                self._handshake.taken = self._submitted = taken
                if taken.ticket:
                    self.link.submit(WorkBegun(ticket=taken.ticket))
            elif taken.ticket:
                self.link.submit(replace(self.no_record(ABANDONED), begun=(taken.ticket,)), memo={key: None})

    async def look(self) -> Raw:
        """Read the data registers, and describe them for `lineside probe`."""
        raw = await self.fetch()
        self._describe(raw)
        return raw

    def complete(self, raw: Raw, record: R, channels: Mapping[str, tuple[str, Channel]]) -> R:
        """Return the record with its labels and channels added, and a fault for any that is unreadable.

        `channels` holds the name and the register of each, under its key in `raw`.
        """
        faults = [record.fault] if record.fault else []
        names: dict[str, str] = {}
        values: dict[str, float | str] = {}
        for key in LABELS:
            if register := self._data.get(key):
                try:
                    names[key] = register.text(raw[key]) if any(raw[key]) or key == "program" else ""
                except ValueError as error:
                    faults.append(f"the {key} {error}")
        for key, (name, channel) in channels.items():
            try:
                values[name] = channel.value(raw[key])
            except ValueError as error:
                values[name] = math.nan
                faults.append(f"{name} {error}")
        units = {name: channel.unit for name, channel in channels.values() if channel.unit}
        return replace(record, values=values, units=units, fault="; ".join(faults[:_LISTED_FAULTS]), **names)

    def _poll_plan(self) -> ReadPlan:
        """Return what a poll reads: everything if one request holds it, and otherwise the signals alone."""
        return self._whole_plan if self.in_one_request() else self._signal_plan

    async def _poll(self) -> Raw:
        plan = self._poll_plan()
        raw = await self.unit.fetch(plan)
        if plan is not self._poll_plan():  # the device has just refused the gaps in it
            return await self._poll()
        return raw

    def _signals_in(self, raw: Raw) -> Poll:
        return Poll(**{key: register.unsigned(raw[key]) for key, register in self._signals.items()})

    async def _step(self) -> bool:
        """Poll once, and do what the handshake says. Return True after a write, which the device will soon answer."""
        raw = await self._poll()
        if raw == self._at_rest:  # as nearly every poll is
            return False
        if self.in_one_request():
            self._describe(raw)
        handshake, poll = self._handshake, self._signals_in(raw)
        step = handshake.polled(poll)
        self._at_rest = raw if step == Step() else None
        events: list[Record | WorkBegun] = [*self._account(step)]
        if step.fetch:
            whole = True
            if not self.in_one_request():
                if handshake.needs_ticket():
                    handshake.announced(uuid.uuid4().hex)
                    events.append(WorkBegun(ticket=handshake.taken.ticket))
                self._submit(events)
                events = []
                raw, whole = await self._fetch_part(poll)
            record, contents = self._part_in(raw, poll, whole)
            step = handshake.fetched(poll, contents)
            events += self._account(step, record)
        self._submit(events)
        if step.write is not None:
            await self._acknowledge(step.write)
        return step.write is not None

    async def _fetch_part(self, poll: Poll) -> tuple[Raw, bool]:
        """Read the data that the signals announce, and return it with whether it stood still meanwhile."""
        raw, whole = await self.look(), True
        # With a bare counter, nothing says that the next part is being written: only a second reading can.
        if self.may_tear() and len(self._signals) == 1:
            whole = raw == await self.fetch()
        after = await self.unit.fetch(self._signal_plan, backwards=True)
        return raw, whole and self._signals_in(after) == poll

    def _part_in(self, raw: Raw, poll: Poll, whole: bool) -> tuple[Record, Contents]:
        """Return the data's record, and what tells it from another part's."""
        name = "" if poll.counter is None else str(poll.counter)
        if not whole:
            self.link.count("torn", f"part {name} changed while it was being read")
            return replace(self.no_record("its registers changed while they were being read"), id=name), Contents()
        data = {key: value for key, value in raw.items() if key not in self._signals}
        values = b"".join(value for key, value in data.items() if key not in LABELS)
        digest = f"{name}:{_digest(b''.join(data.values()))}" if self.settings.acknowledge else ""
        return replace(self.record(raw), id=name), Contents(digest, _digest(values), blank=not any(values))

    def _account(self, step: Step, fetched: Record | None = None) -> list[Record]:
        """Count what the step found, and return its records."""
        if step.restarted:
            self.link.count("restarts", "its counter has started again")
        if step.missed:
            self.link.count("missed_parts", missed_words(step.missed), step.missed)
        if step.repeat:
            self.link.count("repeats", "it offers the stored part again")
        records = []
        for owed in step.records:
            record = self.no_record(owed.fault) if owed.fault or fetched is None else fetched
            records.append(replace(record, late=owed.late, begun=(owed.ticket,) if owed.ticket else ()))
        return records

    def _submit(self, events: list[Record | WorkBegun]) -> None:
        """Submit the events, in one transaction with how far the handover has come."""
        taken = self._handshake.taken
        if events or taken != self._submitted:
            self._submitted, self._writes, self._active_at = taken, 0, time.monotonic()
            self.link.submit(*events, memo={self._memo_key: msgspec.json.encode(taken)})

    async def _acknowledge(self, value: int) -> None:
        """Wait for the journal, and then write the acknowledgement."""
        assert self.settings.acknowledge
        if not await self.link.stored() and value:  # a failing disk shows on the lamp, and does not stop the line
            self.link.count("acknowledged_unstored", "the journal could not store the part")
        await self.unit.write(self.settings.acknowledge, value)
        self._writes += 1
        if self._writes > MAX_WRITES:
            raise DeviceError("`acknowledge` does not keep what is written to it: does the PLC write there too?")

    def _describe(self, raw: Raw) -> None:
        """Describe the registers that have changed, for `lineside probe`."""
        if raw != self._described:
            for key, register in self._named.items():
                if key in raw and raw[key] != self._described.get(key):
                    self.link.heard(raw[key], partial(register.describe, key, raw[key]))
            self._described = raw


def _digest(data: bytes) -> str:
    return hashlib.blake2s(data, digest_size=8).hexdigest()
