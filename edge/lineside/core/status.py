"""What the running daemon says of itself."""

from typing import Any, Literal

from msgspec import Struct

from lineside.core.events import Alarm, ChallengeStarted
from lineside.core.lamp import Lamp
from lineside.core.records import Outcome


class DeviceStatus(Struct, frozen=True, kw_only=True):
    """Whether a device or a service works, and if not, why."""

    kind: str
    role: Literal["source", "light", "plc", "service"]
    station: str
    up: bool
    reason: str
    counts: dict[str, int]  # since the daemon started


class CheckStatus(Struct, frozen=True, kw_only=True):
    """What a check reads, and what it has learned."""

    name: str
    kind: str
    sources: list[str]
    channel: str
    shadow: bool
    false_alarm_every: float | None
    programs: dict[str, dict[str, Any]]  # each Check.summary
    positions: dict[str, dict[str, dict[str, Any]]]  # the same by program and position, where those are kept apart


class BypassStatus(Struct, frozen=True, kw_only=True):
    """The bypass that is in force."""

    by: str
    reason: str
    since_s: float
    until_s: float


class PositionStatus(Struct, frozen=True, kw_only=True):
    """One bolt or measurement of the part that is at the station."""

    source: str
    position: str
    channels: list[str]
    state: Literal["to do", "done", "bad", "not judged"]
    attempts: int
    record_seq: int | None  # of the attempt that stands


class PartStatus(Struct, frozen=True, kw_only=True):
    """The part that is at the station."""

    name: str
    visit: int
    counter: int | None
    variant: str
    program: str
    positions: list[PositionStatus]
    complete: bool
    outcome: Outcome
    release: Outcome  # whether it may leave as it stands: ok, nok or unjudged
    plc: Outcome | None  # the verdict that the PLC has
    held_for: list[str]  # in words
    next_step: str  # for the operator
    released_by: str
    scrapped_by: str
    challenge: bool


class ChallengeStatus(Struct, frozen=True, kw_only=True):
    """When a station last proved itself on a known part, and when it must again."""

    started: ChallengeStarted | None  # until its part has been judged
    passed_s: float | None  # when one last passed
    failed: bool = False  # the latest one
    due_s: float | None  # where there is a schedule
    trouble: str  # why the station is not judging


class StationStatus(Struct, frozen=True, kw_only=True):
    """A station's lamp and all that lies behind it."""

    lamp: Lamp
    why: list[str]  # the lamp's reasons, in words
    latched: list[Alarm]  # waiting to be acknowledged, oldest first; only the newest are listed
    latched_count: int  # of all that wait
    drifts: list[Alarm]  # standing warnings, each with its latest finding
    drifts_seen_by: dict[int, str] = {}  # who has acknowledged each, by its `number`
    learning: dict[str, str] = {}  # how far each check is that has no baseline yet
    only_recorded: dict[str, str] = {}  # the sources that nothing judges, each with the reason
    idle: list[str] = []  # the sources whose silence keeps the lamp from green
    bypass: BypassStatus | None
    open_part: str | None  # the name of a part whose work is not finished
    part: PartStatus | None
    challenge: ChallengeStatus
    checks: list[CheckStatus]


class JournalStatus(Struct, frozen=True, kw_only=True):
    """Whether the journal is storing entries, and how much room it has."""

    up: bool
    reason: str
    stored_seq: int
    waiting: int  # entries in memory
    lost: int  # entries that could not be stored, since the daemon started
    size_bytes: int
    free_bytes: int


class Status(Struct, frozen=True, kw_only=True):
    """The whole box at one moment, as `lineside status` and the page show it."""

    box: str
    config: str  # SHA-256
    time_s: float
    started_s: float
    clock_set: bool
    seq: int
    stations: dict[str, StationStatus]
    devices: dict[str, DeviceStatus]
    journal: JournalStatus
    outcomes: dict[str, dict[str, int]]  # records by source and outcome, since the daemon started
