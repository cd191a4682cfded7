"""Makes one record of a result and its two traces."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lineside.core.records import LOOSENING, PEAK_TORQUE, TIGHTENING, Curve, Floats, Outcome
from lineside.core.units import factor
from lineside.devices.open_protocol.protocol.options import Options
from lineside.devices.open_protocol.protocol.results import Result
from lineside.devices.open_protocol.protocol.traces import ANGLE, DTYPES, TORQUE, ByteOrder, Origin, Trace
from lineside.devices.stated_torque import checked

_SCRAMBLED_RATIO = 3  # real traces are 34 and 260 times rougher in the wrong byte order
_OTHER_ORDER: dict[ByteOrder, ByteOrder] = {"big": "little", "little": "big"}
_MIN_OVERLAP = 0.9  # of the longer trace's duration
_SAME_UNIT = 0.15  # torques this close are in one unit: the nearest two, Nm and lbf ft, are 26 % apart
_MILLI = 0.001
_UNITS = {"torque_nm": "Nm", "angle_deg": "deg", "peak_torque_nm": "Nm", "total_angle_deg": "deg", "duration_s": "s"}


class _NoSamples(Exception):
    """Says why two traces make no curve."""


def operation(result: Result, options: Options) -> str:
    """Return what kind of work the result is. Only what this calls a tightening is judged."""
    return TIGHTENING if result.operation == LOOSENING and options.judge_loosenings else result.operation


def lone_curve(origin: Origin, traces: Mapping[str, Trace], options: Options, fault: str) -> Curve:
    """Return the record of a curve that has no result."""
    id = "" if origin.id is None else str(origin.id)
    curve = Curve(id=id, part=origin.vin, program=origin.program, device_time=origin.time, fault=fault)
    try:
        return _with_samples(curve, traces, options.byte_order or "big", None) if len(traces) == 2 else curve
    except _NoSamples as flaw:
        return replace(curve, fault=f"{fault}; {flaw}")


class Compared(NamedTuple):
    """The record of a result and a whole curve, and how their torques compare."""

    curve: Curve  # it has a fault if the samples are damaged, or do not show the result's torque
    stated_nm: float = math.nan
    step_nm: float = 0.0  # by how much rounding alone may set the two apart


def make_curve(result: Result, traces: Mapping[str, Trace], options: Options) -> Curve:
    """Return the record of a result, with the samples of its traces if there are both."""
    if len(traces) < 2:
        return _without_samples(result, _own_unit(result, options) or 1.0, options)
    return compare(result, traces, options).curve


def compare(result: Result, traces: Mapping[str, Trace], options: Options) -> Compared:
    """Make the record of a result and both traces."""
    order = options.byte_order or ("little" if result.from_mt_focus else "big")
    result_unit, trace_unit = _torque_units(result, traces[TORQUE], order, options)
    curve = _without_samples(result, result_unit, options)
    try:
        curve = _with_samples(curve, traces, order, trace_unit)
    except _NoSamples as flaw:
        return Compared(replace(curve, fault=str(flaw)))
    if math.isnan(result_unit):
        return Compared(replace(curve, fault="its result's torque is in a unit that its curve cannot be compared with"))

    stated_nm, tolerance = _stated_nm(result, result_unit), options.torque_tolerance
    step_nm = result.torque_step * result_unit + abs(traces[TORQUE].coefficient) * trace_unit
    plain = checked(curve, stated_nm, tolerance, step_nm)
    if plain.fault and result.prevailing:  # the controller may have taken that off its result
        in_all_nm = stated_nm + result.prevailing * result_unit
        if not (compensated := checked(curve, in_all_nm, tolerance, step_nm)).fault:
            return Compared(compensated, in_all_nm, step_nm)
    return Compared(plain, stated_nm, step_nm)


def _stated_nm(result: Result, nm_per_unit: float) -> float:
    """Return the highest torque that the result states, without its sign, or NaN."""
    stated = [abs(torque) for torque in (result.torque * nm_per_unit, result.peak_nm) if not math.isnan(torque)]
    return max(stated, default=math.nan)


def _own_unit(result: Result, options: Options) -> float | None:
    """Return the size in Nm of the unit that the result or else the configuration names."""
    if result.nm_per_unit is None and options.torque_unit:
        return factor("torque_nm", options.torque_unit)
    return result.nm_per_unit


def _torque_units(result: Result, trace: Trace, order: ByteOrder, options: Options) -> tuple[float, float]:
    """Return the size in Nm of the result's unit and of the trace's.

    One that is not stated is the other's, unless only Nm makes the two torques agree.
    """
    of_result, of_trace = _own_unit(result, options), trace.unit_size
    if of_result is None:
        readings = [(of_trace or 1.0, of_trace or 1.0), (1.0, of_trace or 1.0)]
    elif of_trace is None and not math.isnan(of_result):
        readings = [(of_result, of_result), (of_result, 1.0)]
    else:
        readings = [(of_result, of_trace or 1.0)]
    if result.from_mt_focus and of_trace in (None, 1.0):  # its manual says mNm, and not which unit code goes with that
        readings.insert(0, (readings[0][0], _MILLI))
    if len(set(readings)) > 1:
        peak = float(np.abs(trace.values(order, unit_size=1.0)).max(initial=0))
        for result_unit, trace_unit in readings:
            if math.isclose(peak * trace_unit, _stated_nm(result, result_unit), rel_tol=_SAME_UNIT):
                return result_unit, trace_unit
    return readings[0]


def _without_samples(result: Result, nm_per_unit: float, options: Options) -> Curve:
    stated = {"torque_nm": result.torque * nm_per_unit, "angle_deg": result.angle_deg, PEAK_TORQUE: result.peak_nm}
    values: dict[str, float | str] = {name: value for name, value in stated.items() if not math.isnan(value)}
    if result.tool:
        values["tool"] = result.tool
    return Curve(
        id=str(result.id),
        part=result.vin,
        program=result.program,
        device_time=result.time,
        values=values,
        units=_UNITS,
        controller=Outcome.OK if result.ok else Outcome.NOK,
        controller_reason=result.reason,
        operation=operation(result, options),
        batch_size=result.batch_size,
        batch_count=result.batch_count,
        spindle=result.spindle,
        late=result.fetched,
    )


def _with_samples(curve: Curve, traces: Mapping[str, Trace], order: ByteOrder, nm_per_unit: float | None) -> Curve:
    """Return the curve with angle, torque and time, on the torque's samples. Raises _NoSamples."""
    angle, torque = traces[ANGLE], traces[TORQUE]
    for trace in (torque, angle):
        if trace.flaw or not trace.samples:
            raise _NoSamples(f"its {trace.kind} trace {trace.flaw or 'is empty'}")
    if not torque.sample_type and scrambled(angle.samples + torque.samples, order):
        other = _OTHER_ORDER[order]
        raise _NoSamples(f'its curve is scrambled, as if {other}-endian: set `byte_order = "{other}"` for this source')
    time_s = torque.time_s()
    return replace(
        curve,
        angle_deg=_angle_at(time_s, angle, torque, order),
        torque_nm=torque.values(order, nm_per_unit),
        time_s=time_s,
        values={name: value for name, value in curve.values.items() if name != PEAK_TORQUE},  # the samples tell now
    )


def _angle_at(time_s: Floats, angle: Trace, torque: Trace, order: ByteOrder) -> Floats:
    """Return the angle at each of the torque's samples. Raises _NoSamples."""
    angle_deg, both_timed = angle.values(order), bool(angle.spacing and torque.spacing)
    if len(angle_deg) == torque.count() and (angle.spacing == torque.spacing or not both_timed):
        return angle_deg
    if both_timed:
        angle_time_s = angle.time_s()
        shorter_s, longer_s = sorted((angle_time_s[-1], time_s[-1]))
        if shorter_s >= _MIN_OVERLAP * longer_s > 0:
            return np.interp(time_s, angle_time_s, angle_deg)
    counts = f"{len(angle_deg)} and {torque.count()} samples"
    raise _NoSamples(f"its angle and torque traces do not cover the same time ({counts})")


def scrambled(samples: bytes, order: ByteOrder) -> bool:
    """Return whether the samples would be far smoother in the other byte order."""
    return _roughness(samples, order) > _SCRAMBLED_RATIO * _roughness(samples, _OTHER_ORDER[order])


def _roughness(samples: bytes, order: ByteOrder) -> float:
    """Return the sum of the steps between neighbouring samples."""
    counts = np.frombuffer(samples, DTYPES[order]).astype(np.float64)
    return float(np.add.reduce(np.abs(counts[1:] - counts[:-1])))
