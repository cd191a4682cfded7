"""MID 7410: a Desoutter controller's curve, which comes in frames of torque and angle points."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import DeviceError
from lineside.devices.open_protocol.protocol import fields
from lineside.devices.open_protocol.protocol.framing import Message
from lineside.devices.open_protocol.protocol.traces import ANGLE, TORQUE, Origin, Trace

# Each value follows its two-digit number. Revision 2 adds the tightening's id, and the speed.
_HEADS = {
    1: re.compile(
        rb"01(?P<tool>[ \d]{2})02(?P<program>[ \d]{3})03(?P<time>.{14})04(?P<torque>.{14})05(?P<angle>.{14})"
        rb"06(?P<points>[ \d]{3}\d)07(?P<frames>[ \d]\d)08(?P<number>[ \d]\d)"
    ),
    2: re.compile(
        rb"01(?P<tool>[ \d]{2})02(?P<program>[ \d]{3})03(?P<id>[ \d]{9}\d)04(?P<time>.{14})05(?P<torque>.{14})"
        rb"06(?P<angle>.{14})07.{14}08(?P<points>[ \d]{3}\d)09(?P<frames>[ \d]\d)10(?P<number>[ \d]\d)"
    ),
}
# The manual calls the angle unsigned. With a sign it reads the same up to two thousand million counts.
_POINTS = {
    1: np.dtype([(TORQUE, "<u2"), (ANGLE, "<i4")]),
    2: np.dtype([(TORQUE, "<u2"), (ANGLE, "<i4"), ("speed", "<u2")]),
}
# So that no NUL is sent, each byte comes with 1 added, and then 0x00 as FF FE and 0xFF as FF FF.
_ESCAPED = re.compile(rb"\xff(.?)", re.DOTALL)
_UNESCAPED = {b"\xfe": b"\x00", b"\xff": b"\xff"}
_LESS_ONE = bytes((byte - 1) % 256 for byte in range(256))


class FrameHead(Struct, frozen=True, kw_only=True):
    """What all frames of one curve have in common."""

    origin: Origin
    revision: int
    seconds_per_point: bytes  # the three coefficients, as they were written
    torque_per_count: bytes
    degrees_per_count: bytes
    points: int
    frames: int


class Frame(Struct, frozen=True):
    """One MID 7410: some of a curve's points."""

    head: FrameHead
    number: int  # from 1
    points: bytes | None  # decoded; None if they are damaged


def parse_frame(message: Message) -> Frame:
    """Read a MID 7410. Raises DeviceError if it cannot be told which frame of which curve this is."""
    # The layout counts and not the header, as a controller may answer in another revision than it names.
    revision, found = next(((n, found) for n, head in _HEADS.items() if (found := head.match(message.data))), (0, None))
    if not found:
        raise DeviceError("its fields are not in their places")
    try:
        number, frames = int(found["number"]), int(found["frames"])
        origin = Origin(
            id=int(found["id"]) if revision > 1 else None,
            program=fields.unpadded(found["program"]),
            spindle=str(int(found["tool"].strip() or 0) or ""),
        )
        points = int(found["points"])
    except ValueError:
        raise DeviceError("one of its numbers has a blank inside") from None
    if not 1 <= number <= frames:
        raise DeviceError(f"it calls itself frame {number} of {frames}")
    head = FrameHead(
        origin=origin,
        revision=revision,
        seconds_per_point=found["time"],
        torque_per_count=found["torque"],
        degrees_per_count=found["angle"],
        points=points,
        frames=frames,
    )
    return Frame(head, number, decode(message.data[found.end() :]))


def decode(sent: bytes) -> bytes | None:
    """Return the bytes that a frame's binary part stands for, or None if it breaks the rules."""
    try:
        return _ESCAPED.sub(lambda escape: _UNESCAPED[escape[1]], sent).translate(_LESS_ONE)
    except KeyError:
        return None


def traces_of(frames: Sequence[Frame]) -> dict[str, Trace]:
    """Return the angle and the torque in all the frames of one curve. Damage is their `flaw`."""
    head = frames[0].head
    point = _POINTS[head.revision]
    coefficients = {TORQUE: fields.decimal(head.torque_per_count), ANGLE: fields.decimal(head.degrees_per_count)}
    data = b"".join(frame.points or b"" for frame in frames)
    if any(frame.points is None or len(frame.points) % point.itemsize for frame in frames[:-1]):
        flaw = "has a damaged frame"
    elif len(data) < head.points * point.itemsize:
        flaw = f"has {len(data) // point.itemsize} samples where it announces {head.points}"
    elif not all(abs(coefficient) > 0 for coefficient in coefficients.values()):
        flaw = "has no usable coefficient"
    else:
        flaw = ""
    if flaw:
        return {kind: Trace(origin=head.origin, kind=kind, flaw=flaw) for kind in coefficients}

    points = np.frombuffer(data, point, head.points)  # the last frame may be filled up with more
    interval_s = fields.decimal(head.seconds_per_point)
    traces = {
        kind: Trace(
            origin=head.origin,
            kind=kind,
            samples=points[kind].tobytes(),
            sample_type=point[kind].str,
            coefficient=coefficient,
            spacing=((0, head.points - 1, interval_s),) if interval_s > 0 else (),
        )
        for kind, coefficient in coefficients.items()
    }
    if _has_sign(traces[TORQUE].samples):
        traces[TORQUE] = replace(traces[TORQUE], sample_type="<i2")
    return traces


def _has_sign(torques: bytes) -> bool:
    """Return whether the torques are smoother with a sign. The manual gives none, but noise around 0 would wrap."""
    signed, unsigned = (np.abs(np.diff(np.frombuffer(torques, kind).astype(float))).sum() for kind in ("<i2", "<u2"))
    return bool(signed < unsigned)
