"""Splits an entry into what it shares with many others, its shape, and what is its own. And joins them again.

A field that is not named here is the entry's own. So events and verdicts can gain kinds and fields with no change to
the format, and naming a field here later only makes new entries smaller.
"""

import math
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from lineside.core.events import Alarm, Event, PartClosed
from lineside.core.packing import pack_numpy, unpack_samples
from lineside.core.records import CURVE_CHANNELS, TIGHTENING, Curve, Reading, Record, Verdict
from lineside.journal.rows import axes_of, without_bulk

KNOWN_KINDS = frozenset(event.__struct_config__.tag for event in get_args(Event))

# By the event's kind. Each of these takes only a few values, since every combination of them makes a shape.
_SHARED_BY_ALL = ("kind", "source")
_SHARED_FIELDS = {
    "reading": (*_SHARED_BY_ALL, "units"),
    "curve": (*_SHARED_BY_ALL, "units", "controller", "operation", "batch_size"),
    "part": (*_SHARED_BY_ALL, "outcome", "release", "plc", "attempts"),
    "health": (*_SHARED_BY_ALL, "device"),
    "checkpoint": (*_SHARED_BY_ALL, "cause", "box", "config", "models", "version", "taught"),
}
_SHARED_OF_VERDICT = ("outcome", "source", "config", "bypassed", "attempt", "challenge")
_SHARED_OF_FINDING = ("check", "outcome", "label", "name", "shadow", "interlock", "model")
_MAX_SHARED_ATTEMPTS = 9  # a controller that never changes its part's name counts them up to a thousand
# Any field is shared too while it has one of these values.
_PLAIN_VALUES = frozenset(map(msgspec.msgpack.encode, (None, True, False, "", b"", [], {})))

_MAP_16 = b"\xde"  # in MessagePack, begins a map whose length follows in two bytes

encode_event = msgspec.msgpack.Encoder(enc_hook=pack_numpy).encode
decode_event = msgspec.msgpack.Decoder(Event, dec_hook=unpack_samples).decode
_decode_fields = msgspec.msgpack.Decoder(dict[str, Raw]).decode
_encode_json = msgspec.json.Encoder(enc_hook=pack_numpy).encode
_decode_json = msgspec.json.Decoder().decode


class EntryShape(Struct, frozen=True):
    """What an entry has in common with many others."""

    kind: str
    station: str
    source: str
    outcome: str | None
    bypassed: bool
    challenge: bool
    is_measurement: bool
    channels: tuple[tuple[str, str], ...]  # the name and the unit of each number
    field_count: int  # of the event, shared or not
    fields: bytes  # the shared ones, as MessagePack
    verdict: bytes | None  # JSON; an alarm has one for its finding

    def event_start(self) -> bytes:
        """Return the bytes that make a whole event when an entry's own follow them."""
        return _MAP_16 + self.field_count.to_bytes(2, "big") + _without_map_start(self.fields)


class OwnColumns(NamedTuple):
    """The last columns of the table `entries`."""

    record: str | None
    part: str | None
    visit: int | None
    findings: str | None
    more: str | None
    numbers: str | None
    event: bytes | None


def split_entry(seq: int, station: str, event: Event, verdict: Verdict | None) -> tuple[EntryShape, OwnColumns]:
    """Return an entry's shape and its own columns. They leave out samples, states, programs and positions."""
    kind = str(event.__struct_config__.tag)
    field_count, shared_fields, own_fields = _split_event(kind, event)
    if verdict and isinstance(event, (Curve, Reading)):
        shared_verdict, findings, more = _split_verdict(verdict)
        numbers = numbers_of(event)
        is_measurement = not verdict.challenge and getattr(event, "operation", TIGHTENING) == TIGHTENING
        shape = EntryShape(
            kind,
            station,
            verdict.source,
            verdict.outcome.value,
            verdict.bypassed,
            verdict.challenge,
            is_measurement,
            tuple([(channel, event.unit(channel)) for channel in numbers]),
            field_count,
            shared_fields,
            shared_verdict,
        )
        record = None if verdict.record == str(seq) else verdict.record
        numbers_json = _encode_json(list(numbers.values())).decode()
        part, visit = verdict.part or None, verdict.visit or None
        return shape, OwnColumns(record, part, visit, findings, more, numbers_json, own_fields)

    outcome, about_finding = None, None
    if isinstance(event, Alarm):
        outcome = event.finding.outcome.value
        about_finding = _encode_json({"findings": [_pop(_as_dict(event.finding), _SHARED_OF_FINDING)]})
    elif isinstance(event, PartClosed):
        outcome = event.outcome.value
    source, part = getattr(event, "source", ""), getattr(event, "part", "")
    bypassed, challenge = getattr(event, "bypassed", False) is True, getattr(event, "challenge", False) is True
    shape = EntryShape(
        kind, station, source, outcome, bypassed, challenge, False, (), field_count, shared_fields, about_finding
    )
    return shape, OwnColumns(None, part or None, None, None, None, None, own_fields)


def numbers_of(record: Record) -> dict[str, float]:
    """Return the record's number in each channel. A curve's are measured now, so that searches need no samples."""
    sent = {channel: value for channel, value in record.values.items() if not isinstance(value, str)}
    if not isinstance(record, Curve):
        return sent
    has_only_final_values = not len(record.torque_nm) and not record.fault
    if record.flaw() and not has_only_final_values:
        return sent
    measured = {channel: record.number(channel) for channel in CURVE_CHANNELS}
    return {channel: value for channel, value in measured.items() if math.isfinite(value)} | sent


def join_verdict(shared: dict[str, Any], seq: int, program: str, position: str, own: OwnColumns) -> Verdict:
    """Return a record's verdict, from its shape's decoded `verdict`, its place and its own columns."""
    fields = shared | {
        "record": str(seq) if own.record is None else own.record,
        "part": own.part or "",
        "program": program,
        "position": position,
        "visit": own.visit or 0,
    }
    if own.findings:
        pairs = zip(shared["findings"], _decode_json(own.findings), strict=False)
        fields["findings"] = [common | particular for common, particular in pairs]
    if own.more:
        fields |= _decode_json(own.more)
    return msgspec.convert(fields, Verdict)


def _split_event(kind: str, event: Event) -> tuple[int, bytes, bytes]:
    """Return how many fields the event has, the shared ones as a map, and the others without a map's start."""
    if isinstance(event, Curve):
        axes = axes_of(event)
        fields = _decode_fields(encode_event(replace(event, **dict.fromkeys(axes))))
        fields = {name: value for name, value in fields.items() if name not in axes}
    else:
        fields = _decode_fields(encode_event(without_bulk(event)))
    shared_names = _SHARED_FIELDS.get(kind, _SHARED_BY_ALL)
    if isinstance(event, PartClosed) and event.attempts > _MAX_SHARED_ATTEMPTS:
        shared_names = tuple(name for name in shared_names if name != "attempts")
    shared, own = {}, {}
    for name, value in fields.items():
        if name in shared_names or (len(value) <= 2 and bytes(value) in _PLAIN_VALUES):
            shared[name] = value
        else:
            own[name] = value
    return len(fields), encode_event(shared), _without_map_start(encode_event(own))


def _without_map_start(packed_map: bytes) -> bytes:
    return packed_map[3:] if packed_map.startswith(_MAP_16) else packed_map[1:]


def _split_verdict(verdict: Verdict) -> tuple[bytes, str | None, str | None]:
    """Return, as JSON: what is shared, the rest of each finding, and whatever else has no column."""
    fields = _as_dict(verdict)
    findings = fields.pop("findings")
    shared = _pop(fields, _SHARED_OF_VERDICT)
    if verdict.attempt > _MAX_SHARED_ATTEMPTS:
        fields["attempt"] = shared.pop("attempt")
    shared["findings"] = [_pop(finding, _SHARED_OF_FINDING) for finding in findings]
    _pop(fields, ("record", "part", "visit", "program", "position"))
    return (
        _encode_json(shared),
        _encode_json(findings).decode() if any(findings) else None,
        _encode_json(fields).decode() if fields else None,
    )


def _as_dict(struct: Struct) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(struct, enc_hook=pack_numpy)
    return fields


def _pop(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Take the named fields out, and return them."""
    return {name: fields.pop(name) for name in names if name in fields}
