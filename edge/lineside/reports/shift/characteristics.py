"""Capability for each characteristic that has limits on the drawing.

Programs and positions are kept apart. A series also ends where its limits change, or where its baseline is learned
again, as after a change of tool.
"""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from lineside.checks.spc.capability import Capability, capability
from lineside.checks.spc.shewhart import individuals
from lineside.config.drawing import LimitPair, drawing_limits
from lineside.core.errors import UserError
from lineside.core.events import Entry, Relearn
from lineside.core.records import Floats, program_key
from lineside.journal.loading import StoredShape, decode_numbers
from lineside.journal.scan import BareRecord
from lineside.reports.shift.scope import Scope

MIN_VALUES = 30  # for an index; with fewer, it could be out by more than a quarter


class Characteristic(Struct, frozen=True, kw_only=True):
    """One series of values under the same limits."""

    title: str
    source: str
    channel: str
    unit: str
    program: str
    position: str
    low: float | None
    high: float | None
    since_s: float  # of its first value
    until_s: float  # of its last
    begins_with: str  # "new limits" or "relearning", if it follows another series in this shift
    count: int
    mean: float
    least: float
    most: float
    outside: int  # a value on a limit is inside
    capability: Capability | None
    why_no_capability: str


class _Stream(NamedTuple):
    source: str
    channel: str
    unit: str
    program: str
    position: str


class _ValueRun(Struct):
    limits: LimitPair
    begins_with: str
    since_s: float
    until_s: float
    values: "array[float]"
    ended_by: str = ""


class _WantedNumber(NamedTuple):
    """One of the numbers that the records of some shape and place have."""

    column: int
    stream: _Stream
    limits: LimitPair


class Characteristics:
    """Tell it the period's records in their order, then ask for its `results`."""

    def __init__(self, scope: Scope, relearnings: Sequence[Entry]) -> None:
        self._scope, self._relearnings = scope, list(reversed(relearnings))
        self._wanted: dict[tuple[int, int], list[_WantedNumber]] = {}  # by shape and place
        self._series: dict[_Stream, list[_ValueRun]] = {}

    def add(self, record: BareRecord) -> None:
        """Take in one record, unless it is no measurement of the process."""
        while self._relearnings and self._relearnings[-1].seq < record.seq:
            self._end_relearned(self._relearnings.pop())
        key = (record.shape_id, record.place_id)
        if key not in self._wanted:
            self._wanted[key] = self._look_up(*key)
        if record.is_cancelled or not self._wanted[key]:
            return
        numbers = decode_numbers(record.numbers_json)
        for column, stream, limits in self._wanted[key]:
            if math.isfinite(numbers[column]):
                self._add_value(stream, limits, record.time_s, numbers[column])

    def _add_value(self, stream: _Stream, limits: LimitPair, time_s: float, value: float) -> None:
        earlier = self._series.setdefault(stream, [])
        if earlier and earlier[-1].limits != limits:
            earlier[-1].ended_by = "new limits"
        if not earlier or earlier[-1].ended_by:
            earlier.append(_ValueRun(limits, earlier[-1].ended_by if earlier else "", time_s, time_s, array("d")))
        earlier[-1].values.append(value)
        earlier[-1].until_s = time_s

    def _look_up(self, shape_id: int, place_id: int) -> list[_WantedNumber]:
        """Return the channels that have limits, or have had some earlier in the shift."""
        loader = self._scope.search.journal.loader
        shape, (program, position) = loader.shape(shape_id), map(program_key, loader.place(place_id))
        if not shape.is_measurement or _is_faulty(shape):
            return []
        config, wanted = self._scope.setups.config(shape.verdict.get("config", "")), []
        for column, (channel, unit) in enumerate(shape.channels):
            stream = _Stream(shape.source, channel, unit, program, position)
            limits = drawing_limits(config, shape.source, channel, program, position)
            if limits != LimitPair() or stream in self._series:
                wanted.append(_WantedNumber(column, stream, limits))
        return wanted

    def _end_relearned(self, entry: Entry) -> None:
        relearn, station = entry.event, self._scope.setups.config_at(entry.seq).stations.get(entry.station)
        assert isinstance(relearn, Relearn)
        checks = [check for check in station.checks if check.answers_to(relearn.check)] if station else []
        for stream, series in self._series.items():
            is_read = any(
                stream.source in check.sources and check.default.channel in ("", stream.channel) for check in checks
            )
            if is_read and (relearn.program is None or program_key(relearn.program) == stream.program):
                series[-1].ended_by = "relearning"

    def results(self) -> list[Characteristic]:
        """Return each series with its figures, in the order of sources, channels, programs and positions."""
        streams = sorted(self._series, key=lambda s: (s.source, s.channel, s.program.zfill(9), s.position.zfill(9)))
        return [
            self._summed_up(stream, series)
            for stream in streams
            for series in self._series[stream]
            if series.limits != LimitPair()
        ]

    def _summed_up(self, stream: _Stream, series: _ValueRun) -> Characteristic:
        values, (low, high) = np.array(series.values), series.limits
        outside = (values < (-math.inf if low is None else low)) | (values > (math.inf if high is None else high))
        able, why_not = _capability(values, series.limits)
        return Characteristic(
            title=self._scope.titles.channel(stream.source, stream.channel),
            **stream._asdict(),
            low=low,
            high=high,
            since_s=series.since_s,
            until_s=series.until_s,
            begins_with=series.begins_with,
            count=len(values),
            mean=float(values.mean()),
            least=float(values.min()),
            most=float(values.max()),
            outside=int(outside.sum()),
            capability=able,
            why_no_capability=why_not,
        )


def _is_faulty(shape: StoredShape) -> bool:
    """Whether the station did not trust these records' numbers enough to let a check see them."""
    return any(
        (finding["check"], finding.get("label")) == ("record", "faulty") for finding in shape.verdict["findings"]
    )


def _capability(values: Floats, limits: LimitPair) -> tuple[Capability | None, str]:
    if len(values) < MIN_VALUES:
        return None, f"fewer than {MIN_VALUES} values"
    try:
        return capability(values, individuals(values).sigma, *limits), ""
    except UserError:
        return None, "the values do not vary"
