"""Finds the results that an outage hid, by walking backwards through the controller's history."""

from collections.abc import Callable, Mapping

from msgspec import Struct, msgpack

from lineside.core.records import Curve
from lineside.devices.open_protocol.protocol.framing import Message
from lineside.devices.open_protocol.protocol.outbox import Outbox
from lineside.devices.open_protocol.protocol.results import Result

NEWEST = 0  # in place of an id
_MAX_UNUSED_IDS = 200  # asked for in a row, of a controller whose ids jump and which answers only for exact ones
_MAX_ASKS_PER_RESULT = 10  # the others are known already, or belong to the controller's other stations
_MAX_RUNS = 50
_MEMO = "backlog"


class _ResultMark(Struct, frozen=True, array_like=True):
    """Enough of a result to know it again."""

    id: int = 0
    time: str = ""
    values: str = ""

    @classmethod
    def of(cls, result: Result) -> "_ResultMark":
        return cls(result.id, result.time, f"{result.vin} {result.torque_nm} {result.angle_deg}")

    def is_namesake_of(self, other: "_ResultMark") -> bool:
        """Return whether it is another result with the same id and time, as a second spindle gives."""
        return (self.id, self.time) == (other.id, other.time) and self.values != other.values


class _Progress(Struct, array_like=True):
    """How far the results are known to be complete. It is stored, so that a kill during a walk loses nothing."""

    whole_to: _ResultMark | None = None  # nothing before this result was missed; None until the first is seen
    newest: _ResultMark | None = None  # of those that came since
    since: int = 0
    runs: list[
        tuple[_ResultMark, _ResultMark]
    ] = []  # first and last of those that came unbroken: more than `knows` may recall


class _Walk(Struct):
    """One search backwards through the history."""

    ask: int = NEWEST
    top: _ResultMark | None = None
    found: list[tuple[Result, Message]] = []
    asks: int = 0
    unused: int = 0  # ids in a row
    unknown: int = 0  # ids in all


class Backlog:
    """Says which stored result to ask for next, and collects the missed ones from the answers."""

    def __init__(self, limit: int, knows: Callable[[Result], bool], out: Outbox) -> None:
        self._limit, self._knows, self._out = limit, knows, out
        self._known = _Progress()
        self._restored = _ResultMark()  # the newest result when the daemon last stopped
        self._walk: _Walk | None = None
        self.unbroken = False  # nothing can have been lost since the latest result
        self._blind = False  # the history is not to be had, so only a gap in the ids can tell of a loss

    def restore(self, memo: Mapping[str, bytes]) -> None:
        if _MEMO in memo:
            self._known = msgpack.decode(memo[_MEMO], type=_Progress)
            self._restored = self._known.newest or self._known.whole_to or _ResultMark()

    def is_namesake_of_restored(self, result: Result) -> bool:
        """Return whether the result has the id and time of the newest from before this start, and other values."""
        return self._restored.is_namesake_of(_ResultMark.of(result))

    def was_missed(self, stored: Result) -> bool:
        """Take the last stored result, as a subscription to MID 1201 brings it. Return whether it is news."""
        floor = self._known.whole_to
        if floor is None:  # what was made before the box came is not its business
            self._settle(_ResultMark.of(stored))
        elif self._knows(stored) or (floor.id, floor.time) == (stored.id, stored.time):
            self._blind = False
        else:
            return True
        return False

    def begin_here(self) -> None:
        """Note that the controller has nothing stored, so that every later result counts."""
        if self._known.whole_to is None:
            self._settle(_ResultMark())

    @property
    def wanted(self) -> int | None:
        """The id to ask for next."""
        return self._walk.ask if self._walk else None

    @property
    def may_find_more(self) -> bool:
        """Whether a search is under way that may bring results. The very first one only finds where to begin."""
        return self._walk is not None and self._known.whole_to is not None

    def outage(self) -> None:
        """Begin a search, since something may have been missed."""
        self._walk, self._blind, self.unbroken = _Walk(), False, False
        if not self._limit:
            self.no_history()

    def live(self, result: Result) -> None:
        """Note a result that has come as it was made."""
        known = self._known
        known.newest, known.since = _ResultMark.of(result), known.since + 1
        if self._walk:
            first = known.runs.pop()[0] if self.unbroken and known.runs else known.newest
            known.runs, self.unbroken = [*known.runs, (first, known.newest)][-_MAX_RUNS:], True
            self._out.memo[_MEMO] = msgpack.encode(known)
        else:
            self._settle(known.newest)

    def no_history(self) -> list[tuple[Result, Message]]:
        """End the search, as the controller will not answer. Return what was found so far, as `answer` does."""
        found = self._walk.found[::-1] if self._walk else []
        self._known.since += len(found)
        if self._walk and self._walk.top:
            self._known.newest = self._later(self._walk.top)
        self._walk, self._blind = None, True
        if self._known.newest:
            self._settle(self._known.newest)
        return found

    def answer(self, result: Result, message: Message, ours: bool) -> list[tuple[Result, Message]]:
        """Take a stored result. Once the walk is over, return the missed results, oldest first."""
        if not (walk := self._walk):
            return []
        if walk.ask != NEWEST and result.id > walk.ask:
            return self.no_history()  # it gives its newest, whatever is asked
        mark, floor = _ResultMark.of(result), self._known.whole_to
        top = walk.top = walk.top or mark
        if floor is None:
            return self._finish(walk)  # what was made before the box came is not its business
        reached = mark.id == floor.id and (mark.time == floor.time or mark.values == floor.values)
        known = self._knows(result) or any(
            first.id <= mark.id <= last.id and first.time <= mark.time <= last.time for first, last in self._known.runs
        )
        if ours and not result.ok and mark.is_namesake_of(floor) and not self._knows(result):
            walk.found.append((result, message))
        # Below the floor lie old results, unless the controller has started its ids again.
        if reached or (mark.id <= floor.id and mark.time <= floor.time and (known or top.id > floor.id)):
            return self._finish(walk)
        if ours and not known:
            if len(walk.found) >= self._limit:
                return self._finish(
                    walk, f"more than {self._limit} results were missed: the older ones were not fetched"
                )
            walk.found.append((result, message))
        walk.unused = 0
        return self._step(walk, result.id - 1)

    def no_such_result(self) -> list[tuple[Result, Message]]:
        """Take the answer that the id asked for is unused, and return as `answer` does."""
        if not (walk := self._walk):
            return []
        floor = self._known.whole_to
        if walk.top is None:
            return self.no_history() if floor and floor.id else self._finish(walk)
        walk.unused += 1
        walk.unknown += 1
        if walk.unused >= _MAX_UNUSED_IDS:
            return self._finish(walk)
        return self._step(walk, walk.ask - 1)

    def _step(self, walk: _Walk, id: int) -> list[tuple[Result, Message]]:
        """Go on to this id, or end the walk if there is no use in asking for it."""
        walk.ask, walk.asks = id, walk.asks + 1
        floor = self._known.whole_to or _ResultMark()
        if id <= 0 or (walk.unused and id <= floor.id < (walk.top or floor).id):
            return self._finish(walk)
        if walk.asks > _MAX_ASKS_PER_RESULT * self._limit + _MAX_UNUSED_IDS:
            return self._finish(
                walk, f"results before {id + 1} may have been missed: the history is too long to search"
            )
        return []

    def _finish(self, walk: _Walk, fault: str = "") -> list[tuple[Result, Message]]:
        """End the walk, and return what it found, oldest first. `fault` says why some results may still be missing."""
        floor = self._known.whole_to
        if fault:
            self._out.events.append(Curve(fault=fault, late=True))
        elif walk.unknown and floor and floor.id:
            detail = f"the controller has no result for {walk.unknown} of the ids since {floor.id}"
            self._out.count("unknown_ids", detail, walk.unknown)
        if walk.found:
            self._out.count("fetched_results", f"{len(walk.found)} missed results were fetched", len(walk.found))
        self._walk = None
        self._settle(self._later(walk.top or _ResultMark()))
        return walk.found[::-1]

    def _later(self, top: _ResultMark) -> _ResultMark:
        """Return the later of `top` and the newest result that came live."""
        newest = self._known.newest
        return newest if newest and newest.id > top.id and newest.time >= top.time else top

    def _settle(self, newest: _ResultMark) -> None:
        """Take all up to `newest` as accounted for. Without a history, a gap in the ids is recorded as a fault."""
        floor = self._known.whole_to
        if self._blind and floor and floor.id and (gap := newest.id - floor.id - self._known.since) > 0:
            fault = f"up to {gap} results between {floor.id} and {newest.id} were missed, and cannot be fetched"
            self._out.events.append(Curve(fault=fault, late=True))
            self._out.count("missed_parts", fault, gap)
        self._known, self._blind = _Progress(newest), False
        self._out.memo[_MEMO] = msgpack.encode(self._known)
