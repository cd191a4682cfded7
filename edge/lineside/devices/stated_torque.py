"""Whether a curve shows the torque that the controller states for the tightening.

One that does not is cut short, in another unit, or another bolt's. Judging it would pass a bolt that nobody has seen.
"""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from lineside.core.records import PEAK_TORQUE, Curve, Floats, Outcome

Tolerance = Annotated[float, Meta(ge=0, le=1)]  # a share of the torque

DEFAULT_TOLERANCE = 0.05
# The true peak may fall between two samples. Torque climbs ever faster there, so that can hide more than one step.
_HIDDEN_STEPS = 2
_MOST_HIDDEN = 0.25  # of the stated torque, however coarse the curve
_LAST_STRETCH_DEG = 10  # of forward turning: the tool stops within it


def torque_mismatch(curve: Curve, stated_nm: float, tolerance: float = DEFAULT_TOLERANCE, step_nm: float = 0) -> str:
    """Return how the curve's samples contradict the stated torque, or "" if they do not or there is none.

    `step_nm` is the last digit of the stated torque.
    """
    if not len(curve.torque_nm) or len(curve.angle_deg) != len(curve.torque_nm) or math.isnan(stated_nm):
        return ""
    torque, stated_nm = np.abs(curve.torque_nm), abs(stated_nm)
    top = int(torque.argmax())
    peak_nm = float(torque[top])
    allowed_nm = tolerance * max(peak_nm, stated_nm) + step_nm
    if abs(peak_nm - stated_nm) <= allowed_nm:
        return ""
    if not (math.isfinite(peak_nm) and np.isfinite(curve.angle_deg).all()):  # `Curve.flaw` says so
        return ""

    if peak_nm < stated_nm:
        if stated_nm - peak_nm <= min(_HIDDEN_STEPS * _steepest_step(torque[: top + 1]), _MOST_HIDDEN * stated_nm):
            return ""
        return f"its curve stops short: it reaches {peak_nm:.4g} Nm, and the result says {stated_nm:.4g} Nm"

    # A bolt that strips or is undone ends far below its peak, at a torque that its last samples need not show.
    if curve.controller is Outcome.NOK or curve.torque_nm[top] < 0:
        return ""
    # One that yields, cuts its thread or is set back in a later step ends below its peak too, but shows that.
    if abs(_last_torque(curve.angle_deg, torque) - stated_nm) <= allowed_nm:
        return ""
    return f"its curve does not fit its result: it reaches {peak_nm:.4g} Nm, and the result says {stated_nm:.4g} Nm"


def with_true_peak(curve: Curve, stated_nm: float, step_nm: float = 0) -> Curve:
    """Return the curve with the stated torque as its peak, if its samples have missed that. Limits must see it."""
    if not len(curve.torque_nm):
        return curve
    sampled_nm = curve.number(PEAK_TORQUE)
    if abs(stated_nm) > abs(sampled_nm) + step_nm and not math.isclose(abs(stated_nm), abs(sampled_nm), rel_tol=1e-4):
        return replace(curve, values=curve.values | {PEAK_TORQUE: math.copysign(stated_nm, sampled_nm)})
    return curve


def checked(curve: Curve, stated_nm: float, tolerance: float = DEFAULT_TOLERANCE, step_nm: float = 0) -> Curve:
    """Return the curve with a fault if it contradicts the stated torque, and otherwise with its true peak."""
    if curve.fault:
        return curve
    if mismatch := torque_mismatch(curve, stated_nm, tolerance, step_nm):
        return replace(curve, fault=mismatch)
    return with_true_peak(curve, stated_nm, step_nm)


def _steepest_step(up_to_peak: Floats) -> float:
    """Return the largest change between neighbours among the last three samples."""
    return float(np.abs(np.diff(up_to_peak[-3:])).max(initial=0))


def _last_torque(angle_deg: Floats, torque: Floats) -> float:
    """Return the highest torque in the last stretch that the tool turned forward."""
    turned_deg = np.diff(angle_deg, prepend=angle_deg[0]).clip(min=0).cumsum()
    return float(torque[turned_deg >= turned_deg[-1] - _LAST_STRETCH_DEG].max())
