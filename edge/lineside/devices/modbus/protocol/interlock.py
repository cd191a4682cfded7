"""The PLC interlock without its I/O: the block of registers, which part the counter stands for, and what to write.

docs/plc.md describes the registers, as offsets from the block's first address.
"""

import struct
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.events import PartGone, PartOpened
from lineside.core.lamp import Signals
from lineside.core.records import Outcome
from lineside.devices.modbus.protocol.part_counter import CounterMove, PartCounter
from lineside.devices.modbus.protocol.registers import Register

# The box writes these, always together.
HEARTBEAT, READY, BYPASS, VERDICT_COUNTER, VERDICT, ACKNOWLEDGED = range(6)
BOX_REGISTERS = 6
# The PLC writes these.
VARIANT, PART_COUNTER, ACKNOWLEDGE, PART_NAME = 7, 8, 9, 10
NAME_LENGTH = 32

NO_VERDICT, OK, NOK, NOT_JUDGED = range(4)
VERDICTS = {None: NO_VERDICT, Outcome.OK: OK, Outcome.NOK: NOK}  # and anything else is not judged

REGISTER_MODULUS = 2**16
MAX_SKIPPED = 10  # skipped parts that are opened one by one; all are counted


def part_name(length: int, swapped: bool = False) -> Register:
    """Return the registers that hold the part's name."""
    return Register(address=PART_NAME, type="text", length=length, order="BADC" if swapped else "ABCD")


class InterlockBlock(Struct, frozen=True):
    """One reading of the registers."""

    heartbeat: int
    answer: tuple[int, ...]  # the box's other registers, from READY to ACKNOWLEDGED
    variant: int
    count: int
    acknowledge: bool
    raw_name: bytes

    @classmethod
    def parse(cls, raw: bytes, with_variant: bool) -> "InterlockBlock":
        found = struct.unpack_from(f">{PART_NAME}H", raw)
        return cls(
            heartbeat=found[HEARTBEAT],
            answer=found[READY:BOX_REGISTERS],
            variant=found[VARIANT] if with_variant else 0,
            count=found[PART_COUNTER],
            acknowledge=bool(found[ACKNOWLEDGE]),
            raw_name=raw[2 * PART_NAME :],
        )

    def is_wiped(self) -> bool:
        """Whether the box's registers are all zero. The heartbeat never is, so the PLC has restarted."""
        return not self.heartbeat and not any(self.answer)

    def same_part(self, other: "InterlockBlock") -> bool:
        return (self.count, self.variant, self.raw_name) == (other.count, other.variant, other.raw_name)


class CountedPart(Struct, frozen=True):
    """The part that the PLC's counter stands at. It is kept across restarts of the box."""

    counter: PartCounter
    name: str = ""
    opened: bool = False  # by the box, and with no restart of the PLC since: only then can a verdict be its own
    doubtful_zero: bool = False  # the counter fell to 0 while the PLC ran on, so a part may be waiting there


class PartChange(NamedTuple):
    """What a change of the counter meant, and what the station must be told of it."""

    move: CounterMove
    events: list[PartGone | PartOpened]


class InterlockState:
    """Takes the station's signals, the PLC's registers and the disk's answers, and gives the registers to write."""

    def __init__(self, part: CountedPart | None = None, modulus: int = REGISTER_MODULUS) -> None:
        self.part, self._modulus = part, modulus
        self._signals = Signals()
        self.verdict_number = 0  # one more at each change of the verdict or of its part
        self._stored = False  # whether the disk has confirmed the verdict with that number
        self._asked: bool | None = None  # the PLC's acknowledge register at the last poll
        self._acknowledged = False

    def connected(self) -> None:
        """Start on a new connection, on which an acknowledge register that is already set is no rising edge."""
        self._asked = None

    def show(self, signals: Signals) -> bool:
        """Take the station's signals, and return whether they are new."""
        old, before = self._signals, self._verdict()
        self._signals = signals
        if self._verdict() != before or signals.visit != old.visit:
            self._new_verdict()
        return signals != old

    def awaits_disk(self) -> bool:
        """Whether there is a verdict that cannot go out until the disk has confirmed it."""
        return self._verdict() != NO_VERDICT and not self._stored

    def gives_ok(self) -> bool:
        return self._stored and self._verdict() == OK

    def disk_answered(self, verdict_number: int, stored: bool) -> None:
        """Take the disk's answer. It counts only for the verdict that stood when the disk was asked."""
        if verdict_number == self.verdict_number:
            self._stored = stored

    def answer(self) -> tuple[int, ...]:
        """Return what the registers from READY to ACKNOWLEDGED should hold now."""
        count = self.part.counter.last if self.part else 0
        verdict = self._verdict() if self._stored else NO_VERDICT
        return (self._signals.ready, self._signals.bypassed, count, verdict, self._acknowledged)

    def has_moved(self, block: InterlockBlock) -> bool:
        """Whether the counter no longer stands for what it did, so that `turn_to` must be called."""
        part = self.part
        return part is None or block.count != part.counter.last or (block.is_wiped() and part.opened)

    def turn_to(self, block: InterlockBlock, name: str) -> PartChange:
        """Follow the counter to the part in this block."""
        known, count = self.part, block.count
        if known is None:  # the count that is found at the very first start is no new part
            move, counter = CounterMove(new_part=False), PartCounter(count)
            gone = self._signals.counter is not None  # the station has a part from an earlier configuration
        else:
            move, counter = self._move(known, block, name)
            gone = known.opened and (move.restarted or block.is_wiped() or not move.new_part)

        events: list[PartGone | PartOpened] = [PartGone()] if gone else []
        if move.new_part:
            for back in range(min(move.missed, MAX_SKIPPED), 0, -1):
                events.append(PartOpened(counter=(count - back) % self._modulus))
            events.append(PartOpened(part=name, counter=count, variant=str(block.variant) if block.variant else ""))

        doubtful_zero = count == 0 and move.restarted and not block.is_wiped()
        self.part = CountedPart(counter, name, opened=move.new_part, doubtful_zero=doubtful_zero)
        self._signals = replace(self._signals, verdict=None)  # it was an earlier part's, whatever its counter
        self._new_verdict()
        return PartChange(move, events)

    def is_asked_to_acknowledge(self, asked: bool) -> bool:
        """Take the acknowledge register. Only a rising edge counts, so one that is stuck at 1 acknowledges nothing."""
        rising = asked and self._asked is False
        self._asked, self._acknowledged = asked, rising or (asked and self._acknowledged)
        return rising

    def _move(self, known: CountedPart, block: InterlockBlock, name: str) -> tuple[CounterMove, PartCounter]:
        """Return what the counter's change means, and its new place. A name can tell a new part from a reset."""
        renamed = bool(name and known.name and name != known.name)
        if block.count == known.counter.last:
            # The PLC has restarted unseen. This may be the same part, or another that has come to the same count.
            return CounterMove(new_part=renamed, restarted=True), known.counter
        if block.is_wiped():  # a restart, so a lower count has not come round
            if block.count == 0:
                return CounterMove(new_part=False, restarted=True), known.counter.restarted()
            return known.counter.moved_to(block.count, REGISTER_MODULUS)
        if block.count == 0 and renamed:  # a PLC that only resets its counter names no new part
            return CounterMove(new_part=True), PartCounter(0)
        return known.counter.moved_to(block.count, self._modulus)

    def _verdict(self) -> int:
        """Return the verdict that is due for the part at the counter, whether it is on disk or not."""
        part, signals = self.part, self._signals
        if part is None:
            return NO_VERDICT
        if not part.opened:
            may_be_waiting = part.counter.last != 0 or part.doubtful_zero
            return NOT_JUDGED if may_be_waiting and signals.ready else NO_VERDICT
        if signals.counter != part.counter.last:
            return NO_VERDICT
        return VERDICTS.get(signals.verdict, NOT_JUDGED)

    def _new_verdict(self) -> None:
        self.verdict_number += 1
        self._stored = False
