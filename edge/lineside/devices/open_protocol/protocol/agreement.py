"""How well one curve agrees with one result, ids aside: in part, program, spindle, time, unit and torque."""

from typing import NamedTuple

from lineside.core.records import PEAK_TORQUE, TIGHTENING, Curve, program_key
from lineside.devices.open_protocol.protocol.curves import compare
from lineside.devices.open_protocol.protocol.held import Held
from lineside.devices.open_protocol.protocol.options import Options
from lineside.devices.open_protocol.protocol.stamps import stamps_apart_s

TOGETHER_S = 0.5  # messages that follow each other this closely were sent in one go
_VIN_CHARS = 25  # a result has room for no more, and a trace may have


class PairDistance(NamedTuple):
    """What speaks against a pair that agrees. Where there is a choice, the least of it wins."""

    seconds: float  # between their timestamps, beyond the curve's own length; with no timestamps, 1 if they came apart
    torque_differs: bool  # the peak is not the result's torque, as happens to a bolt that strips
    spindle_differs: bool


class CurveBesideResult(NamedTuple):
    """A whole curve beside a result that it may be from."""

    curve: Curve  # their record, with a fault if the samples are damaged or do not show the result's torque
    distance: PairDistance
    is_exact: bool  # the peak is the result's torque to the last digit


def other_origin(of_result: Held, of_curve: Held, options: Options) -> str:
    """Return what shows that the curve, whole or not, is from another tightening than the result, or ""."""
    result, samples = of_result.result, of_curve.samples
    assert result and samples
    origin = samples.origin
    if origin.vin and result.vin and origin.vin[:_VIN_CHARS].casefold() != result.vin[:_VIN_CHARS].casefold():
        return f"is of part {origin.vin}"
    if origin.program and result.program and program_key(origin.program) != program_key(result.program):
        return f"is of program {origin.program}"
    if origin.header_spindle and result.header_spindle and origin.header_spindle != result.header_spindle:
        return f"is of spindle {origin.header_spindle}"
    if (stamps_apart_s(result.time, origin.time, samples.duration_s()) or 0) > options.time_tolerance_s:
        return f"is stamped {origin.time}, further off than `time_tolerance_s`"
    if origin.id is None and (result.fetched or of_result.first_s - of_curve.latest_s > options.time_tolerance_s):
        return "came at another time"
    return ""


def fit(of_result: Held, of_curve: Held, options: Options) -> CurveBesideResult | None:
    """Return how the whole curve fits the result, or None if it is from another tightening."""
    result, samples = of_result.result, of_curve.samples
    assert result and samples
    if other_origin(of_result, of_curve, options):
        return None
    curve, stated_nm, step_nm = compare(result, samples.traces, options)
    seconds = stamps_apart_s(result.time, samples.origin.time, samples.duration_s())
    if seconds is None:
        seconds = 0 if samples.origin.id == result.id or came_together(of_result, of_curve) else 1

    off_nm = abs(abs(curve.sampled_peak_nm()) - stated_nm) - step_nm
    spindles = {samples.origin.spindle, result.spindle} - {""}
    distance = PairDistance(seconds, off_nm > options.torque_tolerance * stated_nm, len(spindles) > 1)
    return CurveBesideResult(curve, distance, is_exact=off_nm <= 0)


def agrees(found: CurveBesideResult, same_id: bool) -> bool:
    """Return whether the curve may be taken for the result's own."""
    curve = found.curve
    if curve.operation == TIGHTENING:
        return not curve.fault
    # A loosening's torque says little of its curve. So with no id to go by, the curve must look like one.
    return same_id or (not curve.fault and (not found.distance.torque_differs or curve.number(PEAK_TORQUE) < 0))


def came_together(one: Held, other: Held) -> bool:
    return max(one.first_s - other.latest_s, other.first_s - one.latest_s) <= TOGETHER_S
