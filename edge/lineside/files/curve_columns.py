"""Decides whether a table holds curves, and which of its columns are their angle, torque and time."""

import numpy as np

from lineside.core.errors import UserError
from lineside.core.records import CURVE_CHANNELS, MIN_SAMPLES, Floats, channel_key
from lineside.core.units import FACTORS, factor, split_unit
from lineside.files.sheet import TableReader

ANGLE, TORQUE, TIME = "angle_deg", "torque_nm", "time_s"
NAMING_A_CURVE = ("id", "step", "program", "part", "position")

# A curve's angle turns one way for at least this share of its steps, or moves in steps below this share of its
# quartiles' distance. The final angles of separate bolts do neither.
_ONE_WAY_SHARE, _SMALL_STEP_SHARE = 0.85, 0.1


def find_axis(sheet: TableReader, axis: str) -> str | None:
    """Return the column of an axis: `torque_nm`, or else one such as `torque` or `torque_ncm`."""
    if exact := sheet.find(axis):
        return exact
    stem = axis.partition("_")[0]
    found = []
    for name in sheet.names:
        first, _, suffix = channel_key(split_unit(name)[0]).partition("_")
        if first == stem and (not suffix or factor(axis, suffix)):
            found.append(name)
    if len(found) > 1:  # such as a date beside the seconds, or the torque in per cent beside that in Nm
        found = [name for name in found if factor(axis, sheet.units.get(name) or axis.partition("_")[2])]
        found = [name for name in found if not np.isnan(sheet.numbers(sheet.first, name)).all()]
    return found[0] if found else None


def unit_factor(sheet: TableReader, axis: str, name: str, unit: str) -> float:
    """Return what turns the column's numbers, in this unit or in the one that its name ends with, into the axis's."""
    if not unit:
        return factor(axis, channel_key(sheet.headings[name]).partition("_")[2]) or 1.0
    if (found := factor(axis, unit)) is None:
        known = ", ".join(list(FACTORS[axis])[:14])
        raise UserError(f"{sheet.path}: the unit {unit!r} of column {sheet.headings[name]!r} is none of {known}")
    return found


def further_columns(sheet: TableReader) -> list[str]:
    """Return the columns that hold something, and are neither an axis nor one that names a curve."""
    known = {*(find_axis(sheet, axis) for axis in FACTORS), *NAMING_A_CURVE}
    return [name for name in sheet.names if name not in known and not sheet.is_empty(name)]


def holds_curves(sheet: TableReader, *, prefer_readings: bool = False) -> bool:
    """Whether each row is a sample. A table of results has a torque and an angle too, but one row a bolt.

    With `prefer_readings`, a table with further channels and no ids is taken as a log of several sensors.
    """
    if sheet.unmatched.keys() & FACTORS.keys():
        return True
    angle, torque = find_axis(sheet, ANGLE), find_axis(sheet, TORQUE)
    if not (angle and torque):
        return False
    # Whoever names a column that no curve has means readings.
    wants_column = any(sheet.is_wanted(name) and name not in CURVE_CHANNELS for name in sheet.names)
    if "id" in sheet.positions and not sheet.is_empty("id"):
        ids = sheet.texts(sheet.first, "id")
        return 2 * len(set(ids)) <= len(ids) and (not wants_column or _turns_like_a_tool(sheet, angle))
    others = [name for name in sheet.names if name not in (angle, torque, "step") and not sheet.is_empty(name)]
    if "id" in sheet.unmatched or not set(others) - {TIME}:
        return "id" in sheet.unmatched or not wants_column or _turns_like_a_tool(sheet, angle)
    return not prefer_readings and not wants_column and _turns_like_a_tool(sheet, angle)


def _turns_like_a_tool(sheet: TableReader, angle_column: str) -> bool:
    angles: Floats = sheet.numbers(sheet.first, angle_column)
    angles = np.clip(angles[~np.isnan(angles)], -1e300, 1e300)
    steps = np.diff(angles)
    if len(moves := steps[steps != 0]) < MIN_SAMPLES - 1:
        return False
    rising_share = float(np.mean(moves > 0))
    lower, upper = np.quantile(angles, [0.25, 0.75])
    is_smooth = np.median(np.abs(moves)) < _SMALL_STEP_SHARE * (upper - lower)
    return max(rising_share, 1 - rising_share) >= _ONE_WAY_SHARE or bool(is_smooth)
