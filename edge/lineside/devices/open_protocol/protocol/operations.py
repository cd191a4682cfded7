"""Results where there is no MID 0061: a MID 1201 lists an operation's bolts, and a MID 1202 has each one's values."""

import math

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import DeviceError
from lineside.core.records import LOOSENING, TIGHTENING
from lineside.devices.open_protocol.protocol import fields
from lineside.devices.open_protocol.protocol.fields import FieldReader, Variable, text
from lineside.devices.open_protocol.protocol.framing import Message, digest
from lineside.devices.open_protocol.protocol.results import Result


class _ParameterIds(Struct, frozen=True, kw_only=True):
    """Under which ids one family of controllers gives a bolt's values."""

    program: int
    operation: int
    verdict: int
    torque: int
    angle: int
    peak_torque: int  # may come once for each step
    errors: tuple[int, ...]
    tool: int
    part: tuple[int, ...]  # the first that is filled in


_VIN = 10
_POWER_FOCUS = _ParameterIds(
    program=1000,
    operation=1039,
    verdict=1400,
    torque=2001,
    angle=2011,
    peak_torque=5101,
    errors=(1401, 1421),
    tool=1205,
    part=(_VIN,),
)
_MT_FOCUS = _ParameterIds(
    program=30216,
    operation=30201,
    verdict=30202,
    torque=30237,
    angle=30238,
    peak_torque=30230,
    errors=(30205, 30206),
    tool=30214,
    part=(_VIN, 30245, 30247, 30249, 30251),
)
_MT_FOCUS_IDS = range(30200, 30300)
_OK, _MT_FOCUS_CANCELLED = "1", "2"  # verdicts
_OPERATIONS = {"": TIGHTENING, "0": TIGHTENING, "1": TIGHTENING, "2": LOOSENING}
_GUID_BYTES = 36


class BoltValues(Struct, frozen=True):
    """A MID 1202."""

    id: int  # the operation's
    bolt: int
    variables: list[Variable]

    def is_from_mt_focus(self) -> bool:
        return any(variable.pid in _MT_FOCUS_IDS for variable in self.variables)

    def ids(self) -> _ParameterIds:
        return _MT_FOCUS if self.is_from_mt_focus() else _POWER_FOCUS

    def all_of(self, pid: int) -> list[Variable]:
        return [variable for variable in self.variables if variable.pid == pid and variable.value.strip()]

    def last(self, pid: int) -> Variable | None:
        return next(reversed(self.all_of(pid)), None)

    def words(self, pid: int) -> str:
        variable = self.last(pid)
        return text(variable.value) if variable else ""

    def code(self, pid: int) -> str:
        variable = self.last(pid)
        return fields.unpadded(variable.value) if variable else ""

    def rejects(self) -> bool:
        return self.code(self.ids().verdict) not in ("", _OK)


def parse_operation(message: Message) -> list[Result]:
    """Return a result for each bolt of a MID 1201, still without its values. Raises DeviceError."""
    reader = FieldReader(message.data)
    try:
        messages, _this_message, id, time = reader.number(3), reader.take(3), reader.number(10), text(reader.take(19))
        all_ok, _kind_of_tool = _flag(reader), reader.take(2)
        reader.take(4 if message.revision >= 2 else 0)  # the MID that asked
        bolts: dict[int | None, bool] = {}
        for _ in range(reader.number(3)):
            number, ok = reader.number(4), _flag(reader)
            bolts[number] = ok and bolts.get(number, True)
            reader.take(5 if message.revision >= 3 else 0)  # its type, and what it refers to
        vin = next((text(variable.value) for variable in reader.variables() if variable.pid == _VIN), "")
    except ValueError:
        raise DeviceError(f"it makes no sense at byte {reader.at}") from None
    bolts = bolts or {None: all_ok}
    rejected_as_a_whole = not all_ok and all(bolts.values())
    results = []
    for bolt, ok in bolts.items():
        fingerprint = digest(b"%d %b" % (bolt or 0, message.data))
        result = Result(
            id=id,
            time=time,
            vin=vin,
            ok=ok and not rejected_as_a_whole,
            spindle=str(bolt or message.spindle or ""),
            bolt=bolt,
            awaits_values=messages > 1,
            values_digest=fingerprint,
            message_digest=fingerprint,
        )
        results.append(result)
    return results


def parse_values(message: Message) -> BoltValues:
    """Read a MID 1202. Raises DeviceError."""
    reader = FieldReader(message.data)
    try:
        reader.take(6)  # how many messages there are, and which this is
        id, bolt = reader.number(10), reader.number(4)
        reader.take(_GUID_BYTES if message.revision >= 2 else 0)
        return BoltValues(id, bolt, reader.variables())
    except ValueError:
        raise DeviceError(f"it makes no sense at byte {reader.at}") from None


def with_values(result: Result, values: BoltValues) -> Result:
    """Return the bolt's whole result. It is OK only if neither message says otherwise."""
    ids = values.ids()
    ok, operation = result.ok and not values.rejects(), values.code(ids.operation)
    torque, angle, peaks = values.last(ids.torque), values.last(ids.angle), values.all_of(ids.peak_torque)
    return replace(
        result,
        vin=result.vin or next(filter(None, map(values.words, ids.part)), ""),
        program=values.code(ids.program),
        ok=ok,
        reason="" if ok else _why_not_ok(values),
        torque=fields.decimal(torque.value) if torque else math.nan,
        nm_per_unit=_nm_per_unit(torque or next(iter(peaks), None)),
        peak_nm=max((_in_nm(peak) for peak in peaks), key=abs, default=math.nan),
        angle_deg=fields.decimal(angle.value) * fields.DEG_PER_UNIT.get(angle.unit, math.nan) if angle else math.nan,
        operation=_OPERATIONS.get(operation, f"result type {operation}"),
        tool=values.words(ids.tool),
        awaits_values=False,
        from_mt_focus=ids is _MT_FOCUS,
    )


def _why_not_ok(values: BoltValues) -> str:
    """Return the controller's error codes as it gives them. Only its manual explains them."""
    ids = values.ids()
    cancelled = ["cancelled"] if ids is _MT_FOCUS and values.code(ids.verdict) == _MT_FOCUS_CANCELLED else []
    codes = {pid: values.words(pid) for pid in ids.errors if values.words(pid).strip("0")}
    errors = [f"error code {code} in its manual (parameter {pid:05})" for pid, code in codes.items()]
    return ", ".join(cancelled + errors)


def _flag(reader: FieldReader) -> bool:
    flag = reader.take(1)
    if flag not in (b"0", b"1"):
        raise ValueError
    return flag == b"1"


def _nm_per_unit(torque: Variable | None) -> float | None:
    if torque is None or torque.unit == fields.NO_UNIT:
        return None
    return fields.NM_PER_UNIT.get(torque.unit, math.nan)


def _in_nm(torque: Variable) -> float:
    return fields.decimal(torque.value) * fields.NM_PER_UNIT.get(torque.unit, math.nan)
