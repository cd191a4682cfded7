"""Units as headers and controllers spell them."""

import math
import re
import unicodedata

MAX_HEADING_CHARS = 500

_LBF_IN = 4.4482216152605 * 0.0254  # in Nm: a pound-force in newtons, times an inch in metres
_TO_NM = {
    **dict.fromkeys(("nm", "牛米"), 1.0),
    "knm": 1000.0,
    "danm": 10.0,
    "dnm": 0.1,
    **dict.fromkeys(("cnm", "ncm", "牛厘米"), 0.01),
    "mnm": 0.001,
    "nmm": 0.001,
    **dict.fromkeys(("kgfm", "kgm", "kpm"), 9.80665),
    **dict.fromkeys(("kgfcm", "kgcm", "kpcm"), 0.0980665),
    **dict.fromkeys(("lbfft", "lbft", "ftlbf", "ftlb", "ftlbs"), 12 * _LBF_IN),
    **dict.fromkeys(("lbfin", "lbin", "inlbf", "inlb", "inlbs"), _LBF_IN),
    **dict.fromkeys(("ozfin", "ozin", "inozf", "inoz"), _LBF_IN / 16),
}
_TO_DEG = {
    **dict.fromkeys(("deg", "degree", "degrees", "°", "grad", "度"), 1.0),  # "Grad" is German for degrees
    **dict.fromkeys(("rad", "radians"), 180 / math.pi),
    **dict.fromkeys(("rev", "turns"), 360.0),
}
_TO_S = {
    **dict.fromkeys(("s", "sec", "sek", "seconds", "秒"), 1.0),
    **dict.fromkeys(("ms", "msec", "毫秒"), 1e-3),
    **dict.fromkeys(("us", "μs"), 1e-6),
    "min": 60.0,
}
FACTORS = {"torque_nm": _TO_NM, "angle_deg": _TO_DEG, "time_s": _TO_S}

_OTHERS = (
    "mm cm m um μm in inch mil g kg mg lb oz n kn bar mbar pa kpa mpa hpa psi k °c °f degc v mv kv a ma w kw hz khz "
    "rpm 1/min u/min % ppm h l ml l/min m/s mm/s ohm ω db zoll 毫米 微米 牛 千牛 克 千克 兆帕"
)
_KNOWN = {*_TO_NM, *_TO_DEG, *_TO_S, *_OTHERS.split()}

# The forms of a heading with a unit. Brackets may be the full-width ones of Chinese and Japanese text.
_IN_SQUARE_BRACKETS = r"(.*\S) ?[\[【]([^\[\]]*)[\]】]"  # torque [Nm]
_IN_ROUND_BRACKETS = r"(.*\S) ?[(\uff08]([^()]*)[)\uff09]"  # torque (Nm)
_AFTER_SEPARATOR = r"(.*?\S)(?: in | ?/ ?|, )(\S+)"  # "torque in Nm", "torque / Nm" or "torque, Nm"


def _key(unit: str) -> str:
    """Return what is the same for all spellings of a unit: "nm" for "N·m", "N m" and "NM"."""
    return re.sub(r"[\s_.·⋅*-]", "", unicodedata.normalize("NFKC", unit).casefold())


def is_unit(text: str) -> bool:
    return _key(text) in _KNOWN


def factor(axis: str, unit: str) -> float | None:
    """Return the factor from `unit` to the unit in the name of `axis`, or None if that axis has no such unit."""
    return FACTORS[axis].get(_key(unit))


def split_unit(heading: str) -> tuple[str, str]:
    """Split a column's heading into its name and its unit, which is "" if it has none.

    Square brackets always hold a unit. Other forms do if it is a known one, so "bore (left)" stays a name.
    """
    if len(heading) > MAX_HEADING_CHARS:
        return heading, ""
    if match := re.fullmatch(_IN_SQUARE_BRACKETS, heading):
        return match[1], match[2].strip()
    match = re.fullmatch(_IN_ROUND_BRACKETS, heading) or re.fullmatch(_AFTER_SEPARATOR, heading)
    return (match[1], match[2].strip()) if match and is_unit(match[2]) else (heading, "")
