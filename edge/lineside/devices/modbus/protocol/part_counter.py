"""What it means when a PLC's part counter moves."""

from typing import NamedTuple

from msgspec import Struct

MAX_WRAP_STEP = 100  # a drop that is further round than this is a restart
# Counters that end before their register does: a byte, a signed integer, or so many digits.
_ROLLOVERS = frozenset({2**8, 2**15, 2**16, 2**31, *(10**digits for digits in range(2, 10))})


class CounterMove(NamedTuple):
    """What a change of the counter means."""

    new_part: bool
    missed: int = 0  # parts before this one that were never seen
    restarted: bool = False


class PartCounter(Struct, frozen=True):
    """Where a part counter stands."""

    last: int
    before_zero: int = 0  # a PLC that is starting may show 0 until it has loaded its retained count

    def moved_to(self, now: int, modulus: int) -> tuple[CounterMove, "PartCounter"]:
        """Return what it means that the counter now shows `now`, and the counter at that place."""
        if now == self.last:
            return CounterMove(new_part=False), self
        has_loaded_retained_count = 2 < self.before_zero <= now
        last = self.before_zero if has_loaded_retained_count else self.last
        step = (now - last) % modulus
        has_come_round = step == 1 or (now > 0 and step <= MAX_WRAP_STEP)
        if now >= last or has_come_round:
            return CounterMove(new_part=step > 0, missed=max(step - 1, 0)), PartCounter(now)
        if now > 0:
            return CounterMove(new_part=True, missed=now - 1, restarted=True), PartCounter(now)
        if last + 1 in _ROLLOVERS:
            return CounterMove(new_part=True), PartCounter(now)
        return CounterMove(new_part=False, restarted=True), self.restarted()

    def restarted(self) -> "PartCounter":
        """Return the counter of a device that has started again at 0."""
        return PartCounter(0, before_zero=self.last)


def missed_words(missed: int) -> str:
    return "1 part was missed" if missed == 1 else f"{missed} parts were missed"
