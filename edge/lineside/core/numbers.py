"""Writes numbers for people: in findings, in the terminal, in reports and on charts."""

import math
from collections.abc import Iterable

NO_NUMBER = "-"
_FLOAT_DIGITS = 17  # these tell any two floats apart
# No gauge reads outside this range, and a value there would fill a line with zeros.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-15, 1e15


def format_number(
    value: float | None,
    unit: str = "",
    *,
    digits: int = 7,
    resolution: float | None = None,
    apart_from: Iterable[float | None] = (),
    signed: bool = False,
) -> str:
    """Return the value in plain decimals, followed by its unit if it has one.

    There is no exponent, and no thousands mark, which half of the world reads as a decimal mark.

    `digits` is how many significant digits to show. Those before the point are always shown, and zeros at the end
    are not: with three digits, 1623.4 is "1623" and 0.5 is "0.5".

    `resolution` replaces `digits`. It is the smallest difference that must show, such as a fifth of σ. Zeros at the
    end then stay, so that values line up: with 0.002, 12 is "12.000".

    `apart_from` are the limits, or other numbers, that the reader will compare the value with. It gets as many more
    digits as it needs to stay on its own side of each: beside a limit of 12.05, 12.0504 is never "12.05".
    """
    if value is None or not math.isfinite(value):
        return NO_NUMBER
    value = float(value)  # numpy's floats round in binary, which moves ties
    exponent = _exponent(value)
    if resolution is not None and 0 < resolution < math.inf:
        decimals, keep_zeros = -_exponent(resolution), True
    else:
        decimals, keep_zeros = digits - 1 - exponent, False
    most_decimals = _FLOAT_DIGITS - 1 - exponent
    is_plain = abs(value) < _LARGEST_PLAIN
    decimals = min(max(decimals, 0) if is_plain else digits - 1 - exponent, most_decimals)
    others = [float(other) for other in apart_from if other is not None and math.isfinite(other)]
    while others and decimals < most_decimals and not all(_keeps_its_side(value, one, decimals) for one in others):
        decimals += 1

    if is_plain and (abs(value) >= 1 or not 0 < abs(round(value, decimals)) < _SMALLEST_PLAIN):
        text = f"{value:z.{decimals}f}"
        text = text if keep_zeros else _without_last_zeros(text)
    else:
        mantissa, _, power = f"{value:.{max(decimals + exponent, 0)}e}".partition("e")
        text = f"{_without_last_zeros(mantissa)}×10^{int(power)}"
    if signed and not text.startswith("-"):
        text = f"+{text}"
    return f"{text} {unit}" if unit else text


def _exponent(value: float) -> int:
    """Return the power of ten of the value's first digit."""
    return math.floor(math.log10(abs(value))) if value else 0


def _keeps_its_side(value: float, other: float, decimals: int) -> bool:
    """Whether the rounded value compares with `other` as the value does, be `other` shown in full or rounded alike."""
    if abs(value - other) > 2 * 10.0**-decimals:  # rounding moves each by at most half of the last digit
        return True
    try:
        rounded, other_rounded = round(value, decimals), round(other, decimals)
    except OverflowError:
        return False
    side = _compare(value, other)
    return _compare(rounded, other) == side and _compare(rounded, other_rounded) == side


def _compare(first: float, second: float) -> int:
    return (first > second) - (first < second)


def _without_last_zeros(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text else text
