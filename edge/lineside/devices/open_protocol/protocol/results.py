"""What the controller says of a tightening: MID 0061 as it happens, and MID 0065 when asked later."""

import math
from collections.abc import Mapping

from msgspec import Struct

from lineside.core.errors import DeviceError
from lineside.core.records import LOOSENING, TIGHTENING
from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.devices.open_protocol.protocol.fields import KGF_M_NM, LBF_FT_NM, text
from lineside.devices.open_protocol.protocol.framing import Message, digest

OPERATIONS = {
    1: TIGHTENING,
    2: LOOSENING,
    3: "batch increment",
    4: "batch decrement",
    5: "bypass",
    6: "job abort",
    7: TIGHTENING,  # by several spindles in step
    8: "reference set-up",
}
_HUNDREDTH = 0.01  # torques are whole numbers of these
# A result numbers its units otherwise than a trace does.
_NM_PER_UNIT = {1: 1.0, 2: LBF_FT_NM, 3: LBF_FT_NM / 12, 4: KGF_M_NM, 5: KGF_M_NM / 100, 6: LBF_FT_NM / 192, 8: 0.01}
_ERROR_BITS = {
    1: "rundown angle too high",
    2: "rundown angle too low",
    3: "torque too high",
    4: "angle too high",
    14: "trigger released",
    15: "torque under target",
    16: "tool too hot",
    18: "re-hit",
    20: "current limit reached",
    21: "time-out",
}
_MONITORS = ("torque", "angle", "rundown_angle", "current", "self-tap_torque", "prevailing_torque")

# Each field is name:width and follows its two-digit number. A revision adds to the one before, but 2 starts afresh.
_STATUSES = " ".join(f"{name}_status:1" for name in (*_MONITORS, "compensation"))
_IDENTIFIERS = "identifier_2:25 identifier_3:25 identifier_4:25"
_REVISIONS = {
    Mid.RESULT: (
        """cell:4 channel:2 controller:25 vin:25 job:2 program:3 batch_size:4 batch_count:4 status:1 torque_status:1
        angle_status:1 torque_min:6 torque_max:6 torque_target:6 torque:6 angle_min:5 angle_max:5 angle_target:5 angle:5
        time:19 changed:19 batch_status:1 id:10""",
        f"""cell:4 channel:2 controller:25 vin:25 job:4 program:3 strategy:2 options:5 batch_size:4 batch_count:4
        status:1 batch_status:1 {_STATUSES} errors:10 torque_min:6 torque_max:6 torque_target:6 torque:6 angle_min:5
        angle_max:5 angle_target:5 angle:5 rundown_min:5 rundown_max:5 rundown:5 current_min:3 current_max:3 current:3
        self_tap_min:6 self_tap_max:6 self_tap:6 prevailing_min:6 prevailing_max:6 prevailing:6 id:10 job_sequence:5
        sync_id:5 tool:14 time:19 changed:19""",
        "program_name:25 unit:1 operation:2",
        _IDENTIFIERS,
        "customer_error:4",
        "compensation:6 more_errors:10",
    ),
    Mid.OLD_RESULT: (
        """id:10 vin:25 program:3 batch_count:4 status:1 torque_status:1 angle_status:1 torque:6 angle:5 time:19
        batch_status:1""",
        f"""id:10 vin:25 job:4 program:3 strategy:2 options:5 batch_size:4 batch_count:4 status:1 batch_status:1
        {_STATUSES} errors:10 torque:6 angle:5 rundown:5 current:3 self_tap:6 prevailing:6 job_sequence:5 sync_id:5
        tool:14 time:19""",
        "unit:1 operation:2",
        _IDENTIFIERS,
        "customer_error:4",
        "compensation:6 more_errors:10",
        "station:10 station_name:25",
    ),
}
Layout = Mapping[str, tuple[bytes, int, int]]  # each field's number, and where its value starts and ends


def _layout(fields: str) -> Layout:
    layout, end = {}, 0
    for number, field in enumerate(fields.split(), 1):
        name, width = field.split(":")
        start, end = end + 2, end + 2 + int(width)
        layout[name] = (b"%02d" % number, start, end)
    return layout


LAYOUTS: Mapping[int, list[Layout]] = {
    mid: [_layout(" ".join(added[min(n, 1) : n + 1])) for n in range(len(added))] for mid, added in _REVISIONS.items()
}
_LENGTHS = {mid: [max(end for _, _, end in layout.values()) for layout in each] for mid, each in LAYOUTS.items()}


class Result(Struct, frozen=True, kw_only=True):
    """What the controller says of one bolt, in whichever message. What it does not say is empty, 0 or NaN."""

    id: int
    time: str
    vin: str
    program: str = ""
    ok: bool
    reason: str = ""  # why it is not
    torque: float = math.nan  # the final one, in the result's own unit, as are the next two
    torque_step: float = 0.0  # its last digit
    prevailing: float = 0.0
    nm_per_unit: float | None = None  # None if it names no unit, and NaN for one such as per cent
    peak_nm: float = math.nan
    angle_deg: float = math.nan
    operation: str = TIGHTENING
    tool: str = ""
    station: int | None = None  # only in MID 0065 revision 7
    fetched: bool = False  # it was made at some time while we were not connected
    batch_size: int = 0  # both as sent
    batch_count: int = 0
    spindle: str = ""
    header_spindle: int = 0
    values_digest: str  # of what the history would say of it too
    message_digest: str
    # Only with MID 1201.
    bolt: int | None = None
    awaits_values: bool = False
    from_mt_focus: bool = False

    @property
    def torque_nm(self) -> float:
        """The final torque, taken to be in Nm if it names no unit."""
        return self.torque * (1.0 if self.nm_per_unit is None else self.nm_per_unit)


class Fields:
    """A result's fields by name. One that this revision lacks is blank."""

    def __init__(self, message: Message) -> None:
        self._data = message.data
        # The length counts as well as the header, as a controller may answer in an older revision than it names.
        fitting = sum(length <= len(message.data) for length in _LENGTHS[message.mid])
        if not fitting:
            raise DeviceError(f"it has only {len(message.data)} bytes")
        self._layout = LAYOUTS[message.mid][min(message.revision, fitting) - 1]

    def raw(self, name: str) -> bytes:
        if name not in self._layout:
            return b""
        number, start, end = self._layout[name]
        if not self._data.startswith(number, start - 2):
            raise DeviceError(f"field {number.decode()} ({name}) is not in its place")
        return self._data[start:end]

    def text(self, name: str) -> str:
        return text(self.raw(name))

    def number(self, name: str) -> int | None:
        digits = self.raw(name).strip()
        try:
            return int(digits) if digits else None
        except ValueError:
            raise DeviceError(f"its {name} is not a number") from None

    def count(self, name: str) -> int:
        """Return a number that the result can do without, or 0 if the field holds none."""
        digits = self.raw(name).strip()
        return int(digits) if digits.isdigit() else 0


def parse_result(message: Message) -> Result:
    """Read a MID 0061 or a MID 0065. Raises DeviceError."""
    fields = Fields(message)
    id, status, program = fields.number("id"), fields.number("status"), fields.number("program")
    if id is None or id < 0 or status not in (0, 1):
        raise DeviceError("it has no tightening id, or says neither OK nor NOK")
    torque, angle, operation = fields.number("torque"), fields.number("angle"), fields.number("operation") or 1
    unit, vin = fields.number("unit"), fields.text("vin")
    return Result(
        id=id,
        time=fields.text("time"),
        vin=vin,
        program="" if program is None else str(program),
        ok=status == 1,
        reason="" if status == 1 else _why_not_ok(fields),
        torque=math.nan if torque is None else torque / 100,
        torque_step=_HUNDREDTH,
        prevailing=(fields.count("compensation") or fields.count("prevailing")) * _HUNDREDTH,
        nm_per_unit=_NM_PER_UNIT.get(unit, math.nan) if unit else None,
        angle_deg=math.nan if angle is None else float(angle),
        operation=OPERATIONS.get(operation) or f"result type {operation}",
        tool=fields.text("tool"),
        station=fields.number("station"),
        fetched=message.mid == Mid.OLD_RESULT,
        batch_size=fields.count("batch_size"),
        batch_count=fields.count("batch_count"),
        spindle=_spindle(message, fields.count("channel")),
        header_spindle=message.spindle,
        values_digest=digest(f"{vin} {program} {status} {torque} {angle}".encode()),
        message_digest=message.digest(),
    )


def _spindle(message: Message, channel: int) -> str:
    """Return the result's channel, unless the header says more. A header has spindle 1 by default."""
    if message.spindle > 1:
        return str(message.spindle)
    if message.mid == Mid.OLD_RESULT:  # it has no channel, so that default would be a guess
        return ""
    return str(channel or message.spindle or "")


def _why_not_ok(fields: Fields) -> str:
    """Return the result's error bits and failed limits in words."""
    mask = fields.count("errors")  # decimal; bit 1 has the value 1
    reasons = [_ERROR_BITS.get(bit, f"error bit {bit}") for bit in range(1, 35) if mask >> (bit - 1) & 1]
    for monitor in _MONITORS:
        if side := {b"0": "low", b"2": "high"}.get(fields.raw(f"{monitor}_status")):
            reasons.append(f"{monitor.replace('_', ' ')} too {side}")
    return ", ".join(dict.fromkeys(reasons))
