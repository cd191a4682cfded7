"""One axis of a chart: turns values into pixels, and picks round numbers to mark."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lineside.core.numbers import format_number
from lineside.core.records import Floats

_MARGIN = 0.03  # of the range, left free at each end
_FAR = 1e300  # keeps the span of any values finite
_MAX_OUTSIDE = 100  # a value is placed at most so many lengths of the axis away


class Axis:
    """Maps values to the pixels from `start` to `end`. Its range is `fixed`, or else fits all that is included."""

    def __init__(self, start: float, end: float, log: bool, fixed: tuple[float, float] | None) -> None:
        self.start, self.end, self._log = start, end, log
        self._low, self._high, self._fixed = math.inf, -math.inf, False
        if fixed:
            self.include(fixed)
            self._fixed = True

    def include(self, values: ArrayLike) -> Floats:
        """Make room for the values, and return them as an array."""
        array = np.atleast_1d(np.asarray(values, np.float64))
        scaled = self._scaled(array)
        if not self._fixed and (known := scaled[np.isfinite(scaled)]).size:
            self._low, self._high = min(self._low, float(known.min())), max(self._high, float(known.max()))
        return array

    def place(self, values: Floats) -> Floats:
        """Return the values' pixels. Ask only once all values are included."""
        low, high = self._span()
        share = np.clip((self._scaled(values) - low) / (high - low), -_MAX_OUTSIDE, _MAX_OUTSIDE)
        return self.start + share * (self.end - self.start)

    def ticks(self, spacing: float) -> list[tuple[float, str]]:
        """Return the place and the text of round values, about `spacing` pixels apart."""
        low, high = self._span()
        room = max(abs(self.end - self.start) / spacing, 2)
        if self._log and high - low >= 1:
            decades = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / room / 1.5))
            multiples = (1, 2, 5) if 2 * (high - low) <= room else (1,)
            values = [
                m * 10.0**decade for decade in decades for m in multiples if low <= decade + math.log10(m) <= high
            ]
        else:
            low, high = (10**low, 10**high) if self._log else (low, high)
            power = 10.0 ** math.floor(math.log10((high - low) / room))
            step = next(m * power for m in (1, 2, 5, 10) if 1.4 * m * power >= (high - low) / room)
            values = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
        places = self.place(np.array(values)).tolist()
        return [(place, format_number(value, digits=13)) for place, value in zip(places, values, strict=True)]

    def _scaled(self, values: Floats) -> Floats:
        """Return the values on the axis's own scale, with NaN for those that it cannot show."""
        usable = np.isfinite(values) & (values > 0 if self._log else True)
        bounded = np.where(usable, np.clip(values, -_FAR, _FAR), np.nan)
        return np.log10(bounded) if self._log else bounded

    def _span(self) -> tuple[float, float]:
        """Return the ends of the axis on its own scale, with a margin. They are never equal."""
        low, high = (self._low, self._high) if self._low <= self._high else (0, 1)
        if high - low <= max(1e-12 * abs(low), 1 / _FAR):
            margin = max(abs(low) * 0.01, 1e-9) if low else 1
        else:
            margin = 0 if self._fixed else min((high - low) * _MARGIN, 1 if self._log else math.inf)
        return low - margin, high + margin
