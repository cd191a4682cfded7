"""MID 0900: one quantity of one tightening, sampled over time."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec import Struct

from lineside.core.errors import DeviceError
from lineside.core.records import Floats
from lineside.devices.open_protocol.protocol import fields
from lineside.devices.open_protocol.protocol.fields import FieldReader, text
from lineside.devices.open_protocol.protocol.framing import NUL, Message

ByteOrder = Literal["big", "little"]
Spacing = tuple[tuple[int, int, float], ...]  # first sample, last sample, and the seconds before each of them

ANGLE, TORQUE = "angle", "torque"
DTYPES = {"big": np.dtype(">i2"), "little": np.dtype("<i2")}

_KINDS = {1: ANGLE, 2: TORQUE}
_VIN, _PROGRAM, _MT_FOCUS_PROGRAM, _DIVISOR, _FACTOR = 10, 1000, 30216, 2213, 2214  # parameter ids


class Origin(Struct, frozen=True, kw_only=True):
    """What a message with samples says of the tightening that they are from. It leaves empty what it does not say."""

    id: int | None
    time: str = ""
    vin: str = ""
    program: str = ""
    spindle: str = ""
    header_spindle: int = 0


class Trace(Struct, frozen=True, kw_only=True):
    """The samples of one quantity, as the controller sent them."""

    origin: Origin
    kind: str  # ANGLE or TORQUE; empty for current and the like, which are not used
    samples: bytes = b""
    sample_type: str = ""  # as numpy names it; empty for 16 bits with a sign, in a byte order that nothing states
    coefficient: float = 1.0
    unit_size: float | None = None  # in degrees or Nm; None for a torque that names no unit
    spacing: Spacing = ()
    flaw: str = ""  # why the samples cannot be used

    def count(self) -> int:
        return len(self.samples) // np.dtype(self.sample_type or DTYPES["big"]).itemsize

    def values(self, byte_order: ByteOrder, unit_size: float | None = None) -> Floats:
        """Return the samples in degrees or Nm, each as its whole number times one factor."""
        counts = np.frombuffer(self.samples, self.sample_type or DTYPES[byte_order])
        return counts.astype(np.float64) * (self.coefficient * (unit_size or self.unit_size or 1.0))

    def time_s(self) -> Floats:
        """Return each sample's time, or nothing if the controller did not say."""
        if len(self.spacing) == 1:
            return np.arange(self.count(), dtype=np.float64) * self.spacing[0][2]
        if not self.spacing:
            return np.empty(0)
        steps, done = np.full(self.count(), self.spacing[-1][2]), 0
        for _, last, seconds in self.spacing:
            steps[done : last + 1], done = seconds, max(done, last + 1)
        steps[:1] = 0
        return steps.cumsum()

    def duration_s(self) -> float:
        return sum(max(last - first, 0) * seconds for first, last, seconds in self.spacing)


def parse_trace(message: Message) -> Trace:
    """Read a MID 0900.

    Raises DeviceError if not even the tightening can be told. Any other damage is the trace's `flaw`.
    """
    reader = FieldReader(message.data)
    try:
        id, time = reader.number(10), text(reader.take(19))
        bolt = reader.number(4) if message.revision >= 3 else 0
        reader.take(5 if message.revision >= 3 else 0)  # the bolt's type, and what it refers to
        variables = {variable.pid: variable.value for variable in reader.variables()}
        kind = _KINDS.get(reader.number(2), "")
    except ValueError:
        raise DeviceError(f"it makes no sense at byte {reader.at}") from None

    def origin() -> Origin:
        return Origin(
            id=id,
            time=time,
            vin=text(variables.get(_VIN, b"")),
            program=fields.unpadded(variables.get(_PROGRAM) or variables.get(_MT_FOCUS_PROGRAM, b"")),
            spindle=str(bolt or message.spindle or ""),
            header_spindle=message.spindle,
        )

    if not kind:
        return Trace(origin=origin(), kind=kind)
    try:
        reader.take(4 if message.revision >= 3 else 2)  # the transducer, after a count of traces in revision 3
        unit = reader.number(3)
        reader.take(4 if message.revision >= 2 else 0)  # the MID that asked
        variables |= {variable.pid: variable.value for variable in reader.variables()}
        spacing, count = _spacing(reader), reader.number(5)
        if reader.take(1) != NUL:
            raise ValueError
    except ValueError:
        return Trace(origin=origin(), kind=kind, flaw=f"makes no sense at byte {reader.at}")

    samples, coefficient = message.data[reader.at :], _coefficient(variables)
    unit_size = (fields.DEG_PER_UNIT if kind == ANGLE else fields.NM_PER_UNIT).get(unit)
    if len(samples) != 2 * count and samples[2 * count :] != NUL:
        flaw = f"has {len(samples) // 2} samples where it announces {count}"
    elif not 0 < abs(coefficient) < fields.MAX_NUMBER:
        flaw = "has no usable coefficient"
    elif unit_size is None and unit != fields.NO_UNIT:
        flaw = f"is in unit {unit:03}, which cannot be converted"
    else:
        return Trace(
            origin=origin(),
            kind=kind,
            samples=samples[: 2 * count],
            coefficient=coefficient,
            unit_size=unit_size,
            spacing=spacing,
        )
    return Trace(origin=origin(), kind=kind, spacing=spacing, flaw=flaw)


def _spacing(reader: FieldReader) -> Spacing:
    """Read the resolution fields. If one of them gives no time, there is none."""
    ranges = []
    for _ in range(reader.number(3)):
        first, last, width = reader.number(5), reader.number(5), reader.number(3)
        _data_type, unit = reader.take(2), reader.number(3)
        ranges.append((first, last, float(reader.take(width)) * fields.SECONDS_PER_UNIT.get(unit, math.nan)))
    return tuple(sorted(ranges)) if all(0 <= seconds < fields.MAX_NUMBER for _, _, seconds in ranges) else ()


def _coefficient(variables: Mapping[int, bytes]) -> float:
    """Return what each sample is multiplied by. Controllers state either that or a divisor."""
    if _FACTOR in variables:
        return fields.decimal(variables[_FACTOR])
    return 1 / (fields.decimal(variables.get(_DIVISOR, b"")) or math.nan)
