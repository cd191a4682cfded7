"""Tells a trace that was cut short from a tightening that really was short, by how whole traces begin and end."""

from msgspec import Struct

from lineside.core.aligned import Aligned
from lineside.core.records import Curve

FIRST_SAMPLES = 4  # these show whether the tool starts from rest
_PEAK_MISSED = 0.98  # of the controller's own final torque
_LATE_STEPS, _LATE_SHARE = 1.5, 0.01  # a start is late by more than both: in mean steps, and of the total angle
_MOVED_ZERO = 1.1  # of the longest good curve: one that ends later than this has had its angle counted from elsewhere
_LEAST_HOLE = 0.02  # of the longest good curve
_SHORT_STEPS = 2  # a set angle may be missed by this many mean steps


class Ends(Struct, frozen=True, kw_only=True):
    """How good curves begin and end. A value is None, or 0, where they keep to no rule."""

    start_deg: float | None  # the latest start, in the direction of turning
    start_nm: float | None  # the highest first torque
    start_steps: float  # the most that the first samples turn, in mean steps
    end_share: float | None  # the highest last torque, as a share of the curve's peak
    faults_end_loaded: bool  # some labelled faults end without a release
    longest_deg: float
    set_deg: float  # the shortest set angle, where the program turns to one
    gap_steps: float  # the largest step in angle, in mean steps


def cut_short(ends: Ends, record: Curve, curve: Aligned, abnormal: bool) -> str:
    """Return why the trace is not whole, or "". `abnormal` is the model's word, which stands where both could hold."""
    step_deg = curve.total_deg / len(curve.torque_nm)
    why = _lost_start(ends, curve, step_deg) or _lost_release(ends, curve, abnormal) or _hole(ends, curve, step_deg)
    if why:
        return why
    if abnormal:
        final_nm, last_nm = record.values.get("torque_nm"), curve.torque_nm.item(-1)
        if isinstance(final_nm, float) and last_nm == curve.peak_nm < _PEAK_MISSED * abs(final_nm):
            return f"it ends at {last_nm:.3g} Nm, and the controller reached {abs(final_nm):.3g} Nm"
        return ""
    if curve.turned_deg.item(FIRST_SAMPLES) > ends.start_steps * step_deg:
        return "its start is missing, as it begins at full speed"
    if curve.total_deg < ends.set_deg - _SHORT_STEPS * step_deg:
        return f"it ends after {curve.total_deg:.0f} deg, and good curves turn at least {ends.set_deg:.0f}"
    return ""


def _lost_start(ends: Ends, curve: Aligned, step_deg: float) -> str:
    """Return why the trace seems to lack its start, or ""."""
    if ends.start_deg is not None:
        late_deg = curve.direction * curve.start_deg - ends.start_deg
        starts_late = late_deg > max(_LATE_STEPS * step_deg, _LATE_SHARE * curve.total_deg)
        if starts_late and late_deg + curve.total_deg < _MOVED_ZERO * ends.longest_deg:
            return f"its start is missing, as it begins at {curve.start_deg:.0f} deg"
    if ends.start_nm is not None and curve.torque_nm.item(0) > ends.start_nm:
        return f"its start is missing, as it begins with {curve.torque_nm.item(0):.3g} Nm applied"
    return ""


def _lost_release(ends: Ends, curve: Aligned, abnormal: bool) -> str:
    """Return why the trace seems to stop before the tool let go, or ""."""
    last_nm = curve.torque_nm.item(-1)
    if ends.end_share is None or not last_nm > ends.end_share * curve.peak_nm:
        return ""
    if abnormal and (ends.faults_end_loaded or curve.total_deg > ends.longest_deg):
        return ""  # a bad joint that ran on until the tool gave up
    return f"it ends at {curve.end_deg:.0f} deg with {last_nm:.3g} Nm still applied, and good curves let go"


def _hole(ends: Ends, curve: Aligned, step_deg: float) -> str:
    """Return where the trace lacks samples in its middle, or ""."""
    steps = curve.turned_deg[1:] - curve.turned_deg[:-1]
    widest = int(steps.argmax())
    beside_deg = steps.item(widest - 1) + steps.item((widest + 1) % len(steps))
    if steps.item(widest) > max(ends.gap_steps * step_deg, _LEAST_HOLE * ends.longest_deg, beside_deg):
        first, last = curve.own_deg(curve.turned_deg[widest : widest + 2])
        return f"it has no samples from {first:.0f} to {last:.0f} deg"
    return ""
