"""Tightening curves from arrays of registers."""

import contextlib
import math
from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from lineside.core.records import Curve, Floats, Outcome, Record
from lineside.core.settings import Seconds
from lineside.devices.base import Device, Link
from lineside.devices.modbus import kducer
from lineside.devices.modbus.bus import NoReply
from lineside.devices.modbus.handover import Handover, HandoverSettings, Raw
from lineside.devices.modbus.lock_coil import LockCoil
from lineside.devices.modbus.protocol.registers import Address, Channel, Register, split
from lineside.devices.modbus.unit import Refused
from lineside.devices.stated_torque import DEFAULT_TOLERANCE, Tolerance, checked

ARRAYS = ("torque", "angle", "time")
RESULTS = ("final_torque", "peak_torque", "final_angle")


class ModbusCurveSettings(HandoverSettings, frozen=True, kw_only=True):
    """A source of the kind `modbus-curve`. `scale` brings torques to Nm, angles to degrees and times to seconds."""

    gives = "curves"

    preset: Literal["kolver-kducer"] | None = None  # fills in the keys that are left out
    torque: Channel | None = None  # the first value of each array
    angle: Channel | None = None
    time: Channel | None = None
    max_samples: Annotated[int, Meta(ge=8, le=32_768)] | None = None  # the arrays' length
    samples: Register | None = None  # how many are used; without it, trailing zeros of the angle mark the rest
    interval: Channel | None = None  # between samples, instead of `time`
    interval_s: Seconds | None = None
    result: Register | None = None  # the controller's verdict: OK when it holds `result_ok`
    result_ok: int = 1
    final_torque: Channel | None = None
    final_angle: Channel | None = None
    peak_torque: Channel | None = None  # where the final torque is not the highest
    torque_tolerance: Tolerance = DEFAULT_TOLERANCE  # between those and the curve
    tool_lock: bool = False
    lock_coil: Address | None = None  # the tool does not run while it is on

    def __post_init__(self) -> None:
        super().__post_init__()
        self.filled_in().check_map()

    def filled_in(self) -> "ModbusCurveSettings":
        """Return the settings with the preset's value for each key that was left out."""
        missing = {key: value for key, value in kducer.PRESET.items() if getattr(self, key) is None}
        return replace(self, **missing) if self.preset and missing else self

    def torque_depends_on_model(self) -> bool:
        """Whether the curve's torques are a K-Ducer's, whose unit depends on the screwdriver."""
        return bool(self.preset) and self.torque in (None, kducer.PRESET["torque"])

    def check_map(self) -> None:
        super().check_map()
        if not (self.torque and self.angle and self.max_samples):
            raise ValueError("give `torque`, `angle` and `max_samples`, or a `preset`")
        if not (self.counter or self.ready):
            raise ValueError("say what makes a new curve: `counter`, or `ready` with `acknowledge`")
        if self.tool_lock and self.lock_coil is None:
            raise ValueError("`tool_lock` needs `lock_coil`, the address of the coil that stops the tool")
        if len(self.given("time", "interval", "interval_s")) > 1:
            raise ValueError("give only one of `time`, `interval` and `interval_s`")
        if not all(register.is_integer() for register in self.given("samples", "result").values()):
            raise ValueError("`samples` and `result` must be integers")
        for key, register in self.given(*ARRAYS, "interval", *RESULTS).items():
            if register.type == "text" or register.is_bit():
                raise ValueError(f"`{key}` must be a number")
        spans = {key: register.span() for key, register in self.given("acknowledge", *ARRAYS).items()}
        for key, register in self.given(*ARRAYS).items():
            first = register.span()
            end = first.address + first.registers * self.max_samples
            if end > 65536 or first.registers > self.block_size:
                raise ValueError(f"`{key}` runs past address 65535, or its values are wider than `block_size`")
            for other, span in spans.items():
                if other != key and span.table == first.table and first.address <= span.address < end:
                    raise ValueError(f"`{key}`, with {self.max_samples} samples, runs into `{other}`")

    def data(self) -> dict[str, Register]:
        model = {"model": kducer.SCREWDRIVER_MODEL} if self.torque_depends_on_model() else {}
        return super().data() | self.given("samples", "interval", "result", *RESULTS) | model

    def locks_tool(self) -> bool:
        return self.tool_lock

    def names_programs(self) -> bool:
        return self.filled_in().program is not None

    def open(self, link: Link) -> Device:
        return ModbusCurves(self.filled_in(), link)


class ModbusCurves(Handover):
    """Makes a curve of the arrays for each tightening that is handed over, and works the tool's lock."""

    settings: ModbusCurveSettings

    def __init__(self, settings: ModbusCurveSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._arrays: dict[str, Channel] = {key: getattr(settings, key) for key in settings.given(*ARRAYS)}
        finals = (("final_torque", "torque_nm"), ("final_angle", "angle_deg"))
        self._finals = {key: (name, channel) for key, name in finals if (channel := getattr(settings, key))}
        self._max_samples = settings.max_samples or 0
        self._lock = LockCoil(self.unit, settings.lock_coil or 0)
        self._has_worked = False

    def lock(self, locked: bool) -> None:
        self._lock.wanted = locked
        self.unit.end_rest()

    async def run(self) -> None:
        self._lock.doubt()
        try:
            await super().run()
        except (NoReply, Refused):
            # Nothing says whether a K-Ducer heeds the unit id, so the one that Kolver itself uses is tried in turn.
            if self.settings.preset and self.settings.host and not self._has_worked:
                self.unit.ask_as(self.settings.unit_id if self.unit.id == kducer.UNIT_ID else kducer.UNIT_ID)
            raise

    async def after_poll(self) -> None:
        self._has_worked = True
        if refusal := await self._lock.keep():
            self.link.down(refusal, heard=True)
        else:
            self.link.up()

    def in_one_request(self) -> bool:
        return False

    def may_tear(self) -> bool:
        return True

    async def fetch(self) -> Raw:
        raw = await super().fetch()
        samples = self._sample_count(raw)
        if samples > self._max_samples:  # `_curve` makes a fault of that, so there is nothing to read
            samples = 0
        for key, channel in self._arrays.items():
            first = channel.span()
            span = first._replace(registers=first.registers * samples)
            blocks = split(span, first.registers, self.settings.block_size)
            raw[key] = b"".join([await self.unit.read(block) for block in blocks])
        return raw

    async def look(self) -> Raw:
        """Read the data, and for `lineside probe` also describe the middle sample of each array."""
        raw = await super().look()
        for key, channel in self._arrays.items():
            size = 2 * channel.span().registers  # of one sample, in bytes
            if samples := len(raw[key]) // size:
                middle = raw[key][samples // 2 * size :][:size]
                table, first, width = channel.span()
                placed = replace(channel, table=table, address=first + samples // 2 * width, reference=None)
                self.link.heard(middle, partial(placed.describe, f"{key}, the middle of {samples}", middle))
        return raw

    def no_record(self, fault: str) -> Record:
        return Curve(fault=fault)

    def record(self, raw: Raw) -> Record:
        if self._lock.wanted:  # and yet the tool has run
            self._lock.doubt()
        try:
            curve = self._curve(raw)
        except ValueError as error:
            curve = Curve(fault=str(error))
        if result := self.settings.result:
            code = result.unsigned(raw["result"])
            good = code == self.settings.result_ok
            reason = "" if good else f"its result register holds {code}"
            curve = replace(curve, controller=Outcome.OK if good else Outcome.NOK, controller_reason=reason)
        curve = self.complete(raw, curve, self._finals)
        stated_nm, step_nm = self._stated_torque(raw)
        return checked(curve, stated_nm, self.settings.torque_tolerance, step_nm)

    def _stated_torque(self, raw: Raw) -> tuple[float, float]:
        """Return the higher of the controller's own torques, or NaN if it gives none, and the size of a last digit."""
        stated = []
        for key in ("final_torque", "peak_torque"):
            if channel := getattr(self.settings, key):
                with contextlib.suppress(ValueError):
                    stated.append((abs(channel.value(raw[key])), channel.step() + self._torque_array(raw).step()))
        return max((each for each in stated if not math.isnan(each[0])), default=(math.nan, 0.0))

    def _torque_array(self, raw: Raw) -> Channel:
        if "model" in raw:
            return kducer.torque_array(kducer.SCREWDRIVER_MODEL.unsigned(raw["model"]))
        return self._arrays["torque"]

    def _sample_count(self, raw: Raw) -> int:
        """Return how many samples the device says that it has, or the arrays' length if it does not say."""
        return self.settings.samples.unsigned(raw["samples"]) if self.settings.samples else self._max_samples

    def _curve(self, raw: Raw) -> Curve:
        """Return the curve in the arrays. Raises ValueError if they hold none."""
        settings, samples = self.settings, self._sample_count(raw)
        if samples > self._max_samples:
            raise ValueError(f"the curve has {samples} samples, and `max_samples` is {self._max_samples}")
        if not settings.samples:
            samples = len(np.trim_zeros(self._arrays["angle"].array(raw["angle"]) != 0, "b"))
        arrays = self._arrays | {"torque": self._torque_array(raw)}
        axes = {key: _series(key, channel, raw[key], samples) for key, channel in arrays.items()}
        interval_s = (
            _series("interval", settings.interval, raw["interval"], 1)[0] if settings.interval else settings.interval_s
        )
        time_s = axes.get("time", np.arange(float(samples)) * interval_s if interval_s else np.empty(0))
        return Curve(torque_nm=axes["torque"], angle_deg=axes["angle"], time_s=time_s)


def _series(key: str, channel: Channel, raw: bytes, samples: int) -> Floats:
    try:
        return channel.series(raw[: 2 * channel.span().registers * samples])
    except ValueError as error:
        raise ValueError(f"the curve's {key} {error}") from None
