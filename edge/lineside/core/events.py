"""What a station is told besides records, and what it announces besides verdicts."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lineside.core.records import Curve, Finding, Outcome, Reading, Verdict
from lineside.core.taught import ModelInForce

MAX_BYPASS_S = 24 * 3600  # a longer one is a change of configuration

Text = Annotated[str, Meta(max_length=500)]
Required = Annotated[str, Meta(max_length=500, pattern=r"\S")]


class _Event(Struct, frozen=True, kw_only=True, tag_field="kind"):
    pass


# What devices and timers tell a station.


class PartOpened(_Event, frozen=True, kw_only=True, tag="part-opened"):
    """A scanner or the PLC says that a part has arrived."""

    part: str = ""
    counter: int | None = None  # the PLC's, which goes back to it with the verdict
    variant: str = ""


class PartGone(_Event, frozen=True, kw_only=True, tag="part-gone"):
    """The PLC's counter no longer stands for the part that it opened, as after a restart of the PLC."""


class WorkBegun(_Event, frozen=True, kw_only=True, tag="work-begun"):
    """The first message of a record has come, and the rest is still to follow.

    The record belongs to the part that is there now, and that part gets no OK meanwhile. A record that lists the
    ticket in `begun` must follow, with a fault if need be. Telling the same ticket twice changes nothing.
    """

    source: str = ""
    ticket: str


class Cancelled(_Event, frozen=True, kw_only=True, tag="cancelled"):
    """The operator has taken back the latest reading of this channel."""

    source: str = ""
    channel: str


class PartTimeout(_Event, frozen=True, kw_only=True, tag="part-timeout"):
    """`part_timeout_s` has passed."""

    visit: int | None = None  # of one part, or the `seq` of a record that waits alone; None for all


class Idle(_Event, frozen=True, kw_only=True, tag="idle"):
    """A source has sent nothing for its `idle_after_s`."""

    source: str = ""  # empty for the station as a whole


class Health(_Event, frozen=True, kw_only=True, tag="health"):
    """A device or the journal has begun or ceased to work."""

    device: str
    up: bool
    reason: str = ""
    heard: bool = False  # it is down, but nothing that it sends is being lost


class ChallengeDue(_Event, frozen=True, kw_only=True, tag="challenge-due"):
    """`challenge_every_h` has passed without a challenge."""


class JournalLoss(_Event, frozen=True, kw_only=True, tag="journal-loss"):
    """The daemon has started, and the journal may lack some of what the station was told before."""

    label: str  # "damaged", "not stored" or "interrupted"
    reason: str
    lost: int = 0  # entries, where that is known


# What people tell a station.


class Ack(_Event, frozen=True, kw_only=True, tag="ack"):
    """A person has seen alarms. With neither `alarms` nor `through`, it covers all that stand."""

    by: Required
    cause: Text = ""
    through: int | None = None  # the `seq` of the newest alarm that the person saw; later ones stay
    alarms: list[int] | None = None  # the `number` of each alarm that the person saw


Fate = Literal["released", "scrapped", "reworked", "false alarm", "undecided"]


class Decision(_Event, frozen=True, kw_only=True, tag="decision"):
    """A person says what becomes of one part, or of one record that stands alone. The newest decision counts.

    Only "released" and "scrapped" change what the PLC is told. "undecided" takes an earlier decision back.
    """

    by: Required
    reason: Required
    fate: Fate
    part: Text = ""  # the serial number
    visit: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0  # or the lone record's `seq`; the daemon finds it from `part`


class ChallengeStarted(_Event, frozen=True, kw_only=True, tag="challenge"):
    """The next part is a known one, which is run to prove that the station judges rightly."""

    by: Required
    expected: Literal["nok", "unjudged", "ok"]
    master: Text = ""  # what the plant calls the known part


class ChallengeCancelled(_Event, frozen=True, kw_only=True, tag="challenge-cancelled"):
    """A challenge is called off before its part has come."""

    by: Required


class Relearn(_Event, frozen=True, kw_only=True, tag="relearn"):
    """A person asks checks to forget their baselines and learn them anew."""

    by: Required
    reason: Text = ""
    check: Text = ""  # a check's name, kind or source; all that learn when empty
    program: Text | None = None  # all when None


class Bypass(_Event, frozen=True, kw_only=True, tag="bypass"):
    """A person lets parts leave for a while, whatever their verdicts."""

    by: Required
    reason: Required
    duration_s: Annotated[float, Meta(gt=0, le=MAX_BYPASS_S)]


class BypassEnded(_Event, frozen=True, kw_only=True, tag="bypass-ended"):
    """A person has ended the bypass, or its time has run out."""

    by: Text = ""  # empty when it expired


class Label(_Event, frozen=True, kw_only=True, tag="label"):
    """A person marks a record as "good" or as a named fault. The newest label counts, and "" takes it away."""

    by: Required
    record_seq: Annotated[int, Meta(ge=1, le=2**63 - 1)]
    label: Text
    reason: Text = ""


# What the daemon and the stations announce.


class Checkpoint(_Event, frozen=True, kw_only=True, tag="checkpoint"):
    """The stations' state and configuration: all that is needed to carry on without the entries before it."""

    cause: Literal["start", "reload", "routine", "gap", "stop"]
    box: str
    config: str  # SHA-256, as are the models; the journal holds a copy of each
    models: dict[str, str]  # by the name that the configuration uses
    state: bytes  # empty where the journal has dropped it, since the entries before it lead to the same
    lost: int = 0  # entries that could not be stored just before this one
    version: str = ""  # of lineside
    by: str = ""  # who asked for a reload
    via: str = ""  # and how: "reload", "activate", "rollback", "SIGHUP", or a step such as "teach try"
    taught: tuple[ModelInForce, ...] = ()  # what lies over the configuration; their files are among `models`


class Alarm(_Event, frozen=True, kw_only=True, tag="alarm"):
    """A new alarm: one for each `nok` or `unjudged` record or part, and one for a drift however long it lasts."""

    seq: int  # of the entry that raised it
    time_s: float
    source: str
    part: str
    program: str
    finding: Finding
    number: int = 0  # tells it from all others, since one entry can raise several; journal format 1 has only `seq`
    position: str = ""
    visit: int = 0
    challenge: bool = False


class AlarmEnded(_Event, frozen=True, kw_only=True, tag="alarm-ended"):
    """The evidence for a drift has gone."""

    alarm: Alarm


class AlarmsSeen(_Event, frozen=True, kw_only=True, tag="alarms-seen"):
    """The alarms that an acknowledgement covered."""

    by: str
    cause: str
    alarms: list[int]  # by `number`
    unlisted: int = 0  # how many more, all older than those, in a backlog too long to list


class WaitEnded(_Event, frozen=True, kw_only=True, tag="wait-ended"):
    """A record that waited for its program gets its verdict."""

    record_seq: int
    verdict: Verdict


class ReadingUndone(_Event, frozen=True, kw_only=True, tag="reading-undone"):
    """The reading that a cancellation took back."""

    record_seq: int


class PartClosed(_Event, frozen=True, kw_only=True, tag="part"):
    """A part's verdict. Later work or a person can change it: the newest entry of a `visit` counts."""

    part: str
    outcome: Outcome
    release: Outcome  # whether it may leave: ok, nok or unjudged
    record_seqs: list[int]  # of this visit
    findings: list[Finding]  # of the part as a whole
    counter: int | None = None
    bypassed: bool = False
    visit: int = 0  # the `seq` at which it came to the station
    variant: str = ""
    program: str = ""
    plc: Outcome | None = None  # what the PLC was told; None without a PLC, or if it got no verdict
    attempts: int = 1  # at the position that took the most
    reworked: bool = False
    released_by: str = ""
    scrapped_by: str = ""
    challenge: bool = False

    def as_verdict(self) -> Verdict:
        """Return it in the form of a record's verdict, with no record, for listing among those."""
        return Verdict(
            record="",
            part=self.part,
            program=self.program,
            outcome=self.outcome,
            findings=self.findings,
            bypassed=self.bypassed,
            visit=self.visit,
            challenge=self.challenge,
        )


class ChallengeEnded(_Event, frozen=True, kw_only=True, tag="challenge-ended"):
    """Whether the station gave the expected result for a known part."""

    started: ChallengeStarted
    got: Outcome
    passed: bool
    part: str
    visit: int  # or the `seq` of the record, where records stand alone


Command = Ack | Decision | Relearn | Bypass | BypassEnded | Label | ChallengeStarted | ChallengeCancelled
FromDevice = Curve | Reading | PartOpened | PartGone | WorkBegun | Cancelled | Ack
Notice = Alarm | AlarmEnded | AlarmsSeen | WaitEnded | ReadingUndone | PartClosed | ChallengeEnded
Event = FromDevice | PartTimeout | Idle | Health | ChallengeDue | JournalLoss | Checkpoint | Command | Notice


class Entry(Struct, frozen=True):
    """An event in its place in the log. Order comes from `seq`, never from the clock."""

    seq: int
    time_s: float  # Unix time on the box
    station: str  # empty for the box itself, and for a source that is in no station
    event: Event
    clock_set: bool = True
