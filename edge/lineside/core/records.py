"""The records that are judged, and the findings and verdicts that are given on them."""

import math
import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict
from numpy.typing import NDArray

from lineside.core import joint
from lineside.core.aligned import Aligned
from lineside.core.joint import Joint, measure_joint

Floats = NDArray[np.float64]

MIN_SAMPLES = 8
MAX_SAMPLES = 100_000  # in one curve; Open Protocol carries at most 45,000
MAX_PROGRAMS = 1000  # for one check or model; controllers number them with three digits

VALUE = "value"  # a lone gauge's channel
PEAK_TORQUE = "peak_torque_nm"
TOTAL_ANGLE = "total_angle_deg"
TIGHTENING = "tightening"
LOOSENING = "loosening"

LEARNING = "learning"  # the label of an `unjudged` finding whose check has too few parts yet
RECORDED = "recorded"  # the same, of a record that no check is there to judge
WAITING = "waiting"  # the same, of a record that waits for its program, or for the rest of its part
NO_FAULT = (LEARNING, RECORDED, WAITING)  # these hold nothing against the record, so they do not latch

# How two of the station's reasons begin. An export is read back by them, so they must stay as they are.
CONTROLLER_REJECTED = "the controller rejected it"
NOT_A_TIGHTENING = "not a tightening: "


class CurveChannel(Struct, frozen=True):
    """How one of a curve's numbers is shown to people."""

    words: str
    unit: str


JOINT_CHANNELS = {
    joint.PREVAILING_TORQUE: CurveChannel("prevailing torque", "Nm"),
    joint.SEATING_ANGLE: CurveChannel("seating angle", "deg"),
    joint.SEATING_TORQUE: CurveChannel("seating torque", "Nm"),
    joint.ANGLE_AFTER_SEATING: CurveChannel("angle after seating", "deg"),
    joint.CLAMP_TORQUE: CurveChannel("clamp torque", "Nm"),
    joint.GRADIENT: CurveChannel("gradient", "Nm/deg"),
    joint.WORK: CurveChannel("work", "J"),
}
ABOUT_CURVE_CHANNELS = {
    PEAK_TORQUE: CurveChannel("peak torque", "Nm"),
    TOTAL_ANGLE: CurveChannel("total angle", "deg"),
    "duration_s": CurveChannel("duration", "s"),
    "torque_nm": CurveChannel("controller's torque", "Nm"),
    "angle_deg": CurveChannel("controller's angle", "deg"),
    **JOINT_CHANNELS,
}
CURVE_CHANNELS = tuple(ABOUT_CURVE_CHANNELS)


class Outcome(StrEnum):
    """How a record or a part was judged, from best to worst."""

    OK = "ok"
    WARN = "warn"
    UNJUDGED = "unjudged"
    NOK = "nok"


_RANK = {outcome: rank for rank, outcome in enumerate(Outcome)}


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """Return the worst of the outcomes. With none, nothing was judged."""
    found = None
    for outcome in outcomes:  # `max` with a key takes longer, on the way to the lamp
        if found is None or _RANK[outcome] > _RANK[found]:
            found = outcome
    return found or Outcome.UNJUDGED


def channel_key(name: str) -> str:
    """Return what is the same for all spellings of a channel, however people space or capitalise them."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def channel_words(channel: str) -> str:
    """Return a channel's name for people: "peak torque" for `peak_torque_nm`. A gauge's channel keeps its own."""
    about = ABOUT_CURVE_CHANNELS.get(channel)
    return about.words if about else channel


def program_key(program: str) -> str:
    """Return a program's or position's name without leading zeros, which controllers add and spreadsheets strip."""
    if not program.isdigit():
        return program
    return program.lstrip("0") or "0"


def join_steps(time_s: Floats, starts: list[int]) -> Floats:
    """Make the time run on, in place, where a controller starts each step's anew."""
    for start in starts:
        if 0 < start < len(time_s) and time_s[start] < time_s[start - 1]:
            time_s[start:] += time_s[start - 1]
    return time_s


class _Record(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", gc=False):
    """What readings and curves have in common. No record is in a reference cycle, so the collector can skip them."""

    source: str = ""
    id: str = ""  # the device's or the file's; the sequence number stands in when there is none
    part: str = ""
    program: str = ""
    position: str = ""  # on the part, where the device or the file names it outright
    begun: tuple[str, ...] = ()  # the tickets of the `WorkBegun` events that announced this record
    late: bool = False  # made at some time while its source was not being heard, and fetched afterwards
    device_time: str = ""  # as the device or the file wrote it
    key: str = ""  # set when the device may send this record again: a second one with this key is a repeat
    fault: str = ""  # why it cannot be judged: "its curve never came", "3 parts were missed"
    values: dict[str, float | str] = {}  # by channel; NaN where the device had no number
    units: dict[str, str] = {}

    def name(self) -> str:
        """Return what people call it: "part WH-4711", or without a part "record 17"."""
        return f"part {self.part}" if self.part else f"record {self.id}"

    def number(self, channel: str) -> float:
        """Return the channel's value, or NaN if the record has no number for it."""
        value = self.values.get(channel, math.nan)
        return math.nan if isinstance(value, str) else value

    def unit(self, channel: str) -> str:
        """Return the channel's unit, or "" if it is not known."""
        return self.units.get(channel, "")

    def all_units(self) -> dict[str, str]:
        """Return the units that the device gave, and for a curve those of JOINT_CHANNELS."""
        return self.units

    def why_no_number(self, channel: str) -> str:
        """Return the reason for a finding on a channel whose `number` is not finite."""
        return f"{channel} is not a number"


class Reading(_Record, frozen=True, kw_only=True, tag="reading"):
    """One part's measurements from one source."""


class Curve(_Record, frozen=True, kw_only=True, tag="curve", dict=True, gc=True):  # cached properties need both
    """One tightening. `values` holds the controller's own final `torque_nm` and `angle_deg`, if it gave them."""

    angle_deg: Floats = field(default_factory=lambda: np.empty(0))
    torque_nm: Floats = field(default_factory=lambda: np.empty(0))
    time_s: Floats = field(default_factory=lambda: np.empty(0))  # empty when the source has no time axis
    controller: Outcome | None = None
    controller_reason: str = ""
    operation: str = TIGHTENING  # or "loosening", "batch increment" and so on, which no check sees
    batch_size: int = 0  # 0 where the controller counts no batches
    batch_count: int = 0  # as the controller sent it; the station works out the position
    spindle: str = ""

    @cached_property
    def aligned(self) -> Aligned:
        """The samples turned to rise, for all the checks that read them. The curve must have samples."""
        return Aligned(self)

    @cached_property
    def joint(self) -> Joint:
        """The JOINT_CHANNELS, which are measured together when the first is asked for."""
        if not len(self.torque_nm):
            return Joint({}, "there is no curve, only final values")
        if flaw := self._flaw_in_length():
            return Joint({}, flaw)
        with np.errstate(all="ignore"):  # what is not a number is left out, with the reason
            return measure_joint(self.aligned)

    def number(self, channel: str) -> float:
        """Return one of CURVE_CHANNELS or of the controller's own values, or NaN if the curve has no such thing."""
        if channel in JOINT_CHANNELS and channel not in self.values:
            return self.joint.values.get(channel, math.nan)
        if channel == PEAK_TORQUE and channel in self.values:  # the controller measured more than the samples show
            return super().number(channel)
        if not len(self.torque_nm):
            if channel in self.values:  # as when an export is read back
                return super().number(channel)
            channel = {PEAK_TORQUE: "torque_nm", TOTAL_ANGLE: "angle_deg"}.get(channel, channel)
        elif channel == PEAK_TORQUE:
            return self.sampled_peak_nm()
        elif channel == TOTAL_ANGLE:
            return _span(self.angle_deg)
        elif channel == "duration_s" and len(self.time_s):
            return _span(self.time_s)
        return super().number(channel)

    def sampled_peak_nm(self) -> float:
        """Return the torque sample that is farthest from zero, or 0 if there are none."""
        return float(self.torque_nm.item(np.abs(self.torque_nm).argmax())) if len(self.torque_nm) else 0.0

    def unit(self, channel: str) -> str:
        about = ABOUT_CURVE_CHANNELS.get(channel)
        return self.units.get(channel, about.unit if about else "")

    def all_units(self) -> dict[str, str]:
        return {channel: about.unit for channel, about in JOINT_CHANNELS.items()} | self.units

    def why_no_number(self, channel: str) -> str:
        if channel in JOINT_CHANNELS and channel not in self.values:
            return f"there is no {channel_words(channel)}: {self.joint.why_missing}"
        return super().why_no_number(channel)

    def flaw(self) -> str:
        """Return why the samples are no curve at all, or "" when they are one."""
        if flaw := self._flaw_in_length():
            return flaw
        for name, axis in (("torque", self.torque_nm), ("angle", self.angle_deg), ("time", self.time_s)):
            span = _span(axis) if len(axis) else 0.0
            if not math.isfinite(span):
                return f"the curve's {name} is not a number"
            if span == 0 and name != "time":
                return f"the curve's {name} is flat"
        return ""

    def _flaw_in_length(self) -> str:
        samples = len(self.torque_nm)
        if len(self.angle_deg) != samples or len(self.time_s) not in (0, samples):
            return "the curve is cut short: its angle, torque and time differ in length"
        if not samples:
            return "the curve is empty"
        if samples < MIN_SAMPLES:
            return f"the curve is cut short: it has {samples} {'sample' if samples == 1 else 'samples'}"
        return ""


def _span(axis: Floats) -> float:
    """Return the highest value less the lowest, or NaN if any is NaN. On one curve this is quicker than `np.ptp`."""
    return float(axis.item(axis.argmax()) - axis.item(axis.argmin()))


Record = Curve | Reading


class Finding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one check says of one record. The station fills in the fields from `name` on."""

    check: str  # its kind; or "controller", "record", "program" and "part" for what the station itself finds
    outcome: Outcome
    label: str = ""
    score: float | None = None  # finite
    reason: str = ""  # in the plant's words and units
    details: dict[str, Any] = {}  # the reason's numbers, as plain JSON values, for pages and programs
    name: str = ""  # tells two checks of one kind apart
    shadow: bool = False
    interlock: bool = False  # whether a `nok` or `warn` of this finding holds the part at the PLC
    model: str = ""  # SHA-256 of the model file

    def words(self) -> str:
        """Return the finding as people read it, in the terminal, in exports and on the page."""
        reason_says_all = (
            self.outcome is Outcome.UNJUDGED or self.check in ("limits", "part") or self.label in self.reason
        )
        text = self.reason if reason_says_all else f"{self.label}: {self.reason}"
        return f"(shadow) {text}" if self.shadow else text


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A station's judgement of one record: the worst outcome, and the findings behind it."""

    record: str
    part: str
    program: str
    outcome: Outcome
    findings: list[Finding]
    source: str = ""
    config: str = ""  # SHA-256 of the configuration
    bypassed: bool = False
    position: str = ""
    attempt: int = 0  # at that position, from 1; 0 for a record that is no attempt at a part's position
    visit: int = 0  # the `seq` at which its part came to the station; 0 for a record that stands alone
    challenge: bool = False  # a known part that was run to test the station

    def reasons(self) -> str:
        """Return what the findings hold against the record, in one line."""
        return "; ".join(finding.words() for finding in self.findings if finding.outcome is not Outcome.OK)

    def is_waiting(self) -> bool:
        """Whether this only stands in for the verdict, until the record's program is known."""
        return any(finding.label == WAITING and finding.check == "program" for finding in self.findings)

    def public(self) -> dict[str, Any]:
        """Return the JSON that programs read: every key is there, even where it is empty."""
        return {**asdict(self), "findings": [asdict(finding) for finding in self.findings]}
