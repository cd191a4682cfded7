"""What a part's record holds. All of it is plain data, which msgspec can turn into JSON."""

from msgspec import Struct

from lineside.core.events import Decision, Label
from lineside.core.records import Finding, Outcome
from lineside.journal.found import Acknowledgement, Logged
from lineside.reports.bypasses import BypassFacts
from lineside.reports.results import PartResult
from lineside.reports.setups import ModelFacts


class Measured(Struct, frozen=True, kw_only=True):
    """One value of a record, with the limits that were in force for it."""

    channel: str
    value: float | str  # NaN, which is null in JSON, where the device had no number
    unit: str
    low: float | None = None  # the drawing's
    high: float | None = None
    warn_low: float | None = None
    warn_high: float | None = None


class CurveOutline(Struct, frozen=True):
    """The samples that show in a small chart, and the good band of the model that judged the curve."""

    angle_deg: list[float]
    torque_nm: list[float]
    band: tuple[list[float], list[float], list[float]] | None  # angle, low and high


class Operation(Struct, frozen=True, kw_only=True):
    """One record: a tightening, a loosening or a reading."""

    seq: int
    time_s: float
    clock_set: bool
    source: str
    source_title: str
    kind: str  # "reading", "tightening", "loosening", or another of a controller's operations
    device_id: str  # the device's own number for it, if it has one
    program: str
    position: str
    attempt: int  # at that position; 0 where attempts are not counted
    outcome: Outcome
    controller: Outcome | None
    findings: list[Finding]
    values: list[Measured]
    curve: CurveOutline | None
    cancelled: bool
    bypassed: bool
    drift_acknowledged: Acknowledgement | None  # for a warning whose alarm an earlier part had raised


class InForce(Struct, frozen=True, kw_only=True):
    """The configuration and the models that some of a visit's operations were judged by."""

    first_seq: int
    last_seq: int
    config: str  # SHA-256
    since_s: float
    brought_in: str  # by whom, in words
    checks: list[str]  # their titles
    models: list[ModelFacts]


class PartVerdict(Struct, frozen=True, kw_only=True):
    """A verdict on the whole part. Later work or a person can replace it."""

    seq: int
    time_s: float
    outcome: Outcome
    back_in_work: bool  # it only takes the verdict before it back
    may_leave: bool
    counter: int | None  # the PLC's; None without a PLC
    plc: Outcome | None  # what the PLC was told; None if it got no verdict
    bypassed: bool
    reasons: list[str]  # against the part as a whole


class RaisedAlarm(Struct, frozen=True, kw_only=True):
    seq: int
    number: int
    time_s: float
    record_seq: int | None  # None for an alarm about the whole part, such as a missing bolt
    finding: Finding
    acknowledged: Acknowledgement | None
    ended_s: float | None  # of a drift


class PartVisit(Struct, frozen=True, kw_only=True):
    """One stay at one station. At a station that knows no parts, it is a run of records with this serial number."""

    station: str
    station_title: str
    visit: int
    time_s: float  # of its first entry
    part_number: str
    variant: str
    knows_parts: bool
    challenge: bool
    challenge_passed: bool | None
    operations: list[Operation]
    in_force: list[InForce]
    verdicts: list[PartVerdict]
    alarms: list[RaisedAlarm]
    decisions: list[Logged[Decision]]
    labels: list[Logged[Label]]
    bypasses: list[BypassFacts]


class StationResult(Struct, frozen=True):
    """Where the part stands at one station, after all its visits there."""

    station: str
    station_title: str
    result: PartResult | None  # None while its latest visit has no verdict, and for a challenge part


class PartRecord(Struct, frozen=True, kw_only=True):
    serial: str  # empty for a part that has none
    box: str
    made_s: float
    cautions: list[str]
    results: list[StationResult]
    visits: list[PartVisit]  # oldest first
