"""What is known of one part. It is plain data, so that a checkpoint can hold it."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from lineside.core.records import Finding, Outcome
from lineside.station.release import NOT_JUDGED, doubt, effect, rejects

Ticket = tuple[str, str]  # a source, and its name for a record that has begun to arrive
Namer = Literal["", "PLC", "scanner", "controller"]
NAMES_DIFFER, UNHEARD, UNSCANNED = "names differ", "unheard", "unscanned work"  # the labels of three kinds of doubt


class Attempt(Struct, omit_defaults=True):
    """One tightening or one reading at a position."""

    seq: int
    findings: list[Finding] = []  # those that count and are not `ok`
    program: str = ""  # as its source named it
    borrowed_program: str = ""  # the part's, if its limits or model were chosen by that
    channels: tuple[str, ...] = ()  # of a reading from a source with several
    batch_count: int = 0
    wrong_program: bool = False  # for its position in the plan
    values: dict[str, float | str] = {}  # only for a check that joins several sources
    units: dict[str, str] = {}

    def is_rejected(self) -> bool:
        return self.wrong_program or any(map(rejects, self.findings))

    def is_unjudged(self) -> bool:
        return not self.is_rejected() and any(effect(finding) is NOT_JUDGED for finding in self.findings)

    def controller_rejected_it(self) -> bool:
        return any(finding.check == "controller" for finding in self.findings)


class Position(Struct, omit_defaults=True):
    """One bolt's place on the part, or one measurement's."""

    standing: list[Attempt] = []  # more than one if it was done again without being undone
    attempts: int = 0
    reworked: bool = False
    name: str = ""  # as the device said it
    spindle: str = ""  # that tightened it last
    channels: tuple[str, ...] = ()  # that were read there last

    def is_undone(self) -> bool:
        """Whether work here was taken back, and has not been done again."""
        return self.attempts > 0 and not self.standing

    def is_bad(self) -> bool:
        """Whether what stands here must be done again."""
        return len(self.standing) > 1 or any(one.is_rejected() or one.is_unjudged() for one in self.standing)

    def latest_seq(self) -> int:
        return self.standing[-1].seq if self.standing else 0


Work = dict[str, list[Position]]  # by source, in the plan's order


class Announcement(Struct, frozen=True):
    """What the part's latest journal entry said. When any of this changes, the part gets another entry."""

    name: str
    outcome: Outcome
    release: Outcome
    plc: Outcome | None
    attempts: int
    released_by: str
    scrapped_by: str


class Part(Struct, omit_defaults=True):
    """One visit of a part to the station."""

    visit: int  # the `seq` of the entry that brought it
    since_s: float = 0.0  # Unix time from which its time-out runs, for after a restart

    # Who it is.
    name: str = ""
    named_by: Namer = ""
    announced: bool = False  # by the PLC or a scanner, rather than by its own first record
    name_confirmed: bool = False  # by a record that carried it
    counter: int | None = None  # the PLC's
    variant: str = ""
    challenge: bool = False
    began_with_bolt: bool = False  # where nothing announced it
    came_back_good: bool = False  # it was scanned, and had left as good before
    may_be_more_of: str = ""  # the scanned part before it, if it came without a scan of its own

    # What was done to it.
    work: Work = {}
    earlier_work: Work = {}  # of a visit that left nothing open; it counts only if this one begins with a loosening
    batch_counts_repairs: bool = False  # it came back into a fresh batch, whose count is no position
    record_seqs: list[int] = []
    begun: list[Ticket] = []
    joined_findings: list[Finding] | None = None  # of the checks that join several sources, once they have run
    done_without: list[str] = []  # missing sources that those checks could do without

    # What cannot be known about it.
    doubts: list[Finding] = []  # no work during this visit removes these
    outages: list[str] = []  # sources that went unheard during the visit
    resumed: list[str] = []  # those of them that have sent fresh work since, so that older work is out of turn
    unheard_at_arrival: list[str] = []  # sources that may yet deliver the work of the part before
    has_unknown_bolts: bool = False  # it came with bolts that the station has no account of
    left_unheard: bool = False  # it left while a tool was not being heard, so its last work may be unknown
    counter_unconfirmed: bool = False  # it was worked on while the PLC was not being heard

    # What became of it.
    complete: bool = False
    timed_out: bool = False
    left: bool = False
    released_by: str = ""
    scrapped_by: str = ""
    decided_here: bool = False  # by a person, during this visit or after it
    decided_after_leaving: bool = False
    plc_verdict: Outcome | None = None  # the one that stands, or that stood when it left
    alarmed: list[str] = []  # labels of the part's own findings that have had their alarm
    announcement: Announcement | None = None
    records_announced: int = 0
    end_announced: bool = False

    def positions(self) -> Iterator[Position]:
        return (position for positions in self.work.values() for position in positions)

    def standing(self) -> Iterator[Attempt]:
        return (attempt for position in self.positions() for attempt in position.standing)

    def first_program(self) -> str:
        """Return the program of the earliest work that stands and names one."""
        first: Attempt | None = None
        for positions in self.work.values():
            for position in positions:
                for attempt in position.standing:
                    if attempt.program and (first is None or attempt.seq < first.seq):
                        first = attempt
        return first.program if first else ""

    def has_doubt(self, label: str) -> bool:
        return any(known.label == label for known in self.doubts)

    def add_doubt(self, label: str, reason: str) -> Finding:
        """Hold the part for the rest of its visit, and return the finding. It keeps the first of each label."""
        finding = doubt(label, reason)
        if not self.has_doubt(label):
            self.doubts.append(finding)
        self.released_by = ""  # the person did not know of this
        return finding

    def is_only_looked_up(self) -> bool:
        """Whether a good part was scanned again and nothing else happened, so that its earlier verdict stands."""
        is_untouched = not (self.record_seqs or self.begun or self.doubts or self.decided_here or self.challenge)
        return self.came_back_good and self.counter is None and is_untouched

    def has_ended(self) -> bool:
        """Whether no more work is awaited, so that what is missing now counts against it."""
        return self.timed_out or (self.left and not self.begun)
