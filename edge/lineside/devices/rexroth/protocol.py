"""Bosch Rexroth result files, as the CS351 and the Nexo write them: one JSON file a tightening."""

import codecs
import math
from itertools import accumulate

import msgspec
import numpy as np
from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.records import MAX_SAMPLES, Curve, Floats, Outcome, join_steps
from lineside.core.units import factor
from lineside.devices.stated_torque import checked

MAX_JSON_BYTES = 32 << 20  # a curve of the most samples, with all six arrays and indentation, takes 15 MB
MAX_STEPS = 1000
_MAX_COUNT_DIGITS = 9
_TOO_LONG = f"it has more than the limit of {MAX_SAMPLES:,} samples or {MAX_STEPS:,} steps"

_Samples = list[float | None]


class _SpacedKeys(Struct, rename=lambda name: name.replace("_", " ")):
    """The base of the file's objects, whose keys have spaces where our fields have underscores."""


class _StepGraph(_SpacedKeys):
    angle_values: _Samples = []
    torque_values: _Samples = []
    time_values: _Samples = []

    def is_whole(self) -> bool:
        """Whether there is an angle for each torque, and a time too unless there are none."""
        samples = len(self.torque_values)
        return len(self.angle_values) == samples and len(self.time_values) in (0, samples)


class _Function(_SpacedKeys):
    """One limit or target of a step: its nominal value, and what was measured."""

    name: str | None = None
    nom: float | None = None
    act: float | None = None

    def is_broken_limit(self) -> bool:
        """Whether this is a minimum that was not reached, or a maximum that was passed."""
        if self.act is None or self.nom is None or self.act == self.nom:
            return False
        return _text(self.name).endswith("Min" if self.act < self.nom else "Max")


class _RexrothStep(_SpacedKeys):
    name: str | None = None
    result: str | None = None
    torque: float | None = None
    angle: float | None = None
    tightening_functions: list[_Function] = []
    graph: _StepGraph | None = None


class _RexrothResult(_SpacedKeys):
    tightening_steps: list[_RexrothStep]
    result: str | None = None
    cycle: int | str | None = None
    prg_nr: int | str | None = None
    id_code: int | str | None = None
    date: str | None = None
    torque_unit: str = "Nm"
    # Of any type, since a result is whole without them.
    spindle_id: object = None
    channel: object = None
    batch_max_OK: object = None
    batch_OK: object = None


_DECODER = msgspec.json.Decoder(_RexrothResult, strict=False)


def parse_rexroth(content: bytes, name: str) -> Curve:
    """Return the curve in a result file. A flawed curve is returned too, with its fault.

    Raises UserError, naming `name`, for what is no result file.
    """
    if len(content) > MAX_JSON_BYTES:
        raise UserError(f"{name}: it is larger than the limit of {MAX_JSON_BYTES >> 20} MB for a result file")
    if content.count(b",") > 10 * MAX_SAMPLES or content.count(b"{") > 50 * MAX_STEPS:  # before they become objects
        raise UserError(f"{name}: {_TOO_LONG}")
    try:
        result = _DECODER.decode(content.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise UserError(f"{name}: this is no Rexroth result file: it is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UserError(f"{name}: this is no whole Rexroth result file: {error}") from None
    steps = result.tightening_steps
    graphs = [step.graph for step in steps if step.graph]
    lengths = [len(graph.torque_values) for graph in graphs]
    if sum(lengths) > MAX_SAMPLES or len(steps) > MAX_STEPS:
        raise UserError(f"{name}: {_TOO_LONG}")
    if (to_nm := factor("torque_nm", result.torque_unit)) is None:
        raise UserError(f"{name}: the torque unit {result.torque_unit[:40]!r} is unknown")

    verdict = _text(result.result).upper()
    controller = {"OK": Outcome.OK, "NOK": Outcome.NOK}.get(verdict)
    fault = ""
    if controller is None:
        fault = f"the controller's result is {verdict[:40]!r}, neither OK nor NOK"
    elif not all(graph.is_whole() for graph in graphs):
        fault = "the curve is cut short: a step's angle, torque and time differ in length"
    curve = Curve(
        id=_text(result.cycle) or name.rpartition("/")[2].partition(".")[0],
        part=_text(result.id_code),
        program=_text(result.prg_nr),
        device_time=_text(result.date),
        fault=fault,
        values=_final_values(steps[-1], to_nm) if steps else {},
        angle_deg=_joined([graph.angle_values for graph in graphs]),
        torque_nm=_joined([graph.torque_values for graph in graphs]) * to_nm,
        time_s=join_steps(_joined([graph.time_values for graph in graphs]), list(accumulate(lengths))),
        controller=controller,
        controller_reason=_why_nok(steps) if controller is Outcome.NOK else "",
        batch_size=_count(result.batch_max_OK),
        batch_count=_count(result.batch_OK),
        spindle=_text_if_any(result.spindle_id) or _text_if_any(result.channel),
    )
    # The last step may only release the socket, so the curve is held to the step that ended highest.
    finals = [_final_values(step, to_nm).get("torque_nm") for step in steps]
    return checked(curve, max((abs(final) for final in finals if isinstance(final, float)), default=math.nan))


def _text_if_any(value: object) -> str:
    return _text(value) if isinstance(value, int | str) else ""


def _count(value: object) -> int:
    """Return a batch counter's number, or 0. A controller that counts no batches writes -1."""
    digits = _text_if_any(value)
    return int(digits) if digits.isdecimal() and len(digits) <= _MAX_COUNT_DIGITS else 0


def _text(value: int | str | None) -> str:
    return "" if value is None else str(value).strip()


def _joined(steps: list[_Samples]) -> Floats:
    return np.concatenate([np.empty(0), *(np.array(step, dtype=np.float64) for step in steps)])


def _final_values(step: _RexrothStep, to_nm: float) -> dict[str, float | str]:
    """Return the torque and angle at which a step ended.

    The Nexo states them. The CS351 has them only as what the step's functions measured.
    """
    values: dict[str, float | str] = {}
    for channel, word, stated, scale in (
        ("torque_nm", "Torque", step.torque, to_nm),
        ("angle_deg", "Angle", step.angle, 1),
    ):
        measured = [stated, *(function.act for function in step.tightening_functions if word in _text(function.name))]
        if (value := next((value for value in measured if value is not None), None)) is not None:
            values[channel] = value * scale
    return values


def _why_nok(steps: list[_RexrothStep]) -> str:
    """Return the first step that failed, with the limits that it broke."""
    failed = next((step for step in steps if _text(step.result).upper() == "NOK"), None)
    if failed is None:
        return ""
    broken = [
        f"{function.name} is {function.nom:g}, measured {function.act:g}"
        for function in failed.tightening_functions
        if function.is_broken_limit()
    ]
    return "; ".join([f"step {_text(failed.name)!r} failed", *broken])[:500]
