"""Notices when many bolts in a row are red in the same way: then the process has changed, and not one joint.

This only adds words to findings that are red anyway. The box never changes what it accepts by itself.
"""

from collections.abc import Iterable

from msgspec import Struct

from lineside.core.records import MAX_PROGRAMS, Record

BOLTS = 8  # in a row
PARTS = 3  # so that one part with many wrong bolts is no change of the process
GOOD_TO_END = 3  # good bolts in a row; a changed process still makes a good one now and then
TEACH = "lineside teach"
_ALL_POSITIONS = ""


class RedRun(Struct):
    """The latest red bolts, which all have something in common."""

    ways: list[str]  # what they have in common, the plainest first
    since: str  # the first one's name
    bolts: int = 0
    parts: int = 0
    last_part: str = ""
    good_since: int = 0

    def is_a_change(self) -> bool:
        return self.bolts >= BOLTS and self.parts >= PARTS


class ProcessChange(Struct, frozen=True):
    """A change of the process, as a finding's details and the check's summary give it."""

    way: str
    bolts: int
    since: str
    position: str  # "" if it shows at all of them
    command: str = TEACH

    def words(self) -> str:
        where = f" at position {self.position}" if self.position else ""
        return (
            f"the process has changed: {self.bolts} bolts{where} have been red in the same way since {self.since}. "
            f"Find the cause, or if the change is meant, teach again with `{self.command}`"
        )


class RedRuns:
    """Follows all the bolts, and those of each position, since the others may be good between them."""

    def __init__(self) -> None:
        self.runs: dict[str, RedRun] = {}  # by position

    def add_good(self, record: Record) -> None:
        for position in _followed(record):
            if run := self.runs.get(position):
                run.good_since += 1
                if not run.is_a_change() or run.good_since >= GOOD_TO_END:
                    del self.runs[position]

    def add_red(self, record: Record, ways: list[str]) -> ProcessChange | None:
        """Take in a red bolt with all the ways in which it is bad. Return the change that it is part of, if any."""
        joined = [position for position in _followed(record) if self._extend(position, record, ways)]
        return self.change(joined)

    def _extend(self, position: str, record: Record, ways: list[str]) -> bool:
        """Add the bolt to this position's run, and return whether it belongs there."""
        run = self.runs.get(position)
        shared = [way for way in run.ways if way in ways] if run else []
        if run and shared:
            run.ways = shared
        elif run and run.is_a_change():
            return False  # one bolt with a fault of its own does not end the change
        elif run or len(self.runs) <= MAX_PROGRAMS:
            run = self.runs[position] = RedRun(ways, record.name())
        else:
            return False
        run.bolts += 1
        if not record.part or record.part != run.last_part:
            run.parts += 1
        run.last_part, run.good_since = record.part, 0
        return True

    def change(self, positions: Iterable[str] | None = None) -> ProcessChange | None:
        """Return the change that stands at one of these positions, or at any."""
        for position in sorted(self.runs) if positions is None else positions:
            if (run := self.runs[position]).is_a_change():
                return ProcessChange(run.ways[0], run.bolts, run.since, position)
        return None


def _followed(record: Record) -> tuple[str, ...]:
    return (_ALL_POSITIONS, record.position) if record.position else (_ALL_POSITIONS,)
