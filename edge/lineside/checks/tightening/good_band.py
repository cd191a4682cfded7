"""Says where good curves run, and where one curve leaves that band. It explains a verdict, and never decides one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from lineside.checks.tightening.features import RAMP_BINS, Windows, centres, denoised
from lineside.core.aligned import Aligned
from lineside.core.numbers import format_number
from lineside.core.records import Floats

_RUN_BINS = 36  # on either side of the ramp
_BIN_POINTS = 6  # averaged in each bin
_LEAST_TORQUE = 0.01  # of the usual peak; it keeps a ratio sane near zero
_LONG_RUN_POWER = 0.75  # a stretch of n bins outside the band counts n to the power of (1 − this) times as much as one

Range = tuple[float, float]


class Band(Struct, frozen=True, kw_only=True):
    """The good curves' torque by bin, and their range for each of `BandProfiler.measures`."""

    low_nm: list[float]
    high_nm: list[float]
    ranges: dict[str, Range]
    direction: float  # 1 or -1; 0 if good curves turn both ways
    sign: float  # likewise of the torque


class Departure(NamedTuple):
    """One way in which a curve leaves the band."""

    size: float  # in widths of the band, to rank them; 0 or less if it stays inside
    words: str
    from_deg: float  # on the curve's own angle axis
    to_deg: float
    percent: float  # past the band's edge; negative below it
    way: str  # without the numbers, such as "torque below the good band", to tell whether two curves are bad alike


class Measure(NamedTuple):
    """A number of a curve, and the stretch of angle turned that shows it."""

    value: float
    from_deg: float
    to_deg: float


class _MeasureWording(NamedTuple):
    words: str
    unit: str
    weight: float  # how much it counts beside the torque's own band


_MEASURES = {
    "angle": _MeasureWording("total angle", "deg", 2.0),
    "peak": _MeasureWording("peak torque", "Nm", 1.0),
    "rise": _MeasureWording("rise from half torque", "deg", 4.0),
    "drop": _MeasureWording("drop in torque", "Nm", 0.5),
}


class BandProfiler:
    """Cuts a curve into the band's bins. Those of the ramp keep their width, and the others stretch to fit."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        # A place runs from 0 to 1 before the ramp, from 1 to 2 over it, and from 2 to 3 after it.
        bins = [_RUN_BINS, RAMP_BINS] if windows.at_end else [_RUN_BINS, RAMP_BINS, _RUN_BINS]
        self._point_places = np.concatenate([part + centres(count * _BIN_POINTS) for part, count in enumerate(bins)])
        starts = [part + np.arange(count) / count for part, count in enumerate(bins)]
        self._edge_places = np.concatenate([*starts, [len(bins)]])
        self._averaging = np.full(_BIN_POINTS, 1 / _BIN_POINTS)

    def ramp_deg(self, curve: Aligned) -> Range:
        """Return the angles turned at which the ramp's window begins and ends."""
        anchor = self._windows.anchor_deg(curve)
        return max(anchor - self._windows.before_deg, 0), min(anchor + self._windows.after_deg, curve.total_deg)

    def profile(self, curve: Aligned) -> tuple[Floats, Floats]:
        """Return the bins' edges in degrees turned, and the mean torque in each."""
        places, corners_deg = (0, 1, 2, 3), (0, *self.ramp_deg(curve), curve.total_deg)
        points = np.interp(np.interp(self._point_places, places, corners_deg), curve.turned_deg, curve.torque_nm)
        return np.interp(self._edge_places, places, corners_deg), points.reshape(-1, _BIN_POINTS) @ self._averaging

    def measures(self, curve: Aligned) -> dict[str, Measure]:
        """Return the numbers that a reason may name besides the torque."""
        highest_so_far, peak_at = denoised(curve), curve.peak_at
        half_at = int(highest_so_far.searchsorted(0.5 * curve.peak_nm))
        half_deg, peak_deg = curve.turned_deg.item(half_at), curve.turned_deg.item(peak_at)
        fallen = highest_so_far[half_at : peak_at + 1] - curve.torque_nm[half_at : peak_at + 1]
        return {
            "angle": Measure(curve.total_deg, 0, curve.total_deg),
            "peak": Measure(curve.peak_nm, half_deg, peak_deg),
            "rise": Measure(peak_deg - half_deg, half_deg, peak_deg),
            "drop": Measure(fallen.item(fallen.argmax()), half_deg, peak_deg),
        }


class BandComparer:
    """Compares curves with the band."""

    def __init__(self, windows: Windows, band: Band) -> None:
        self._profiler, self._band = BandProfiler(windows), band
        self._low, self._high = np.array(band.low_nm), np.array(band.high_nm)
        self._least = {"Nm": _LEAST_TORQUE * windows.peak_nm, "deg": windows.step_deg}
        self._width = np.maximum(self._high - self._low, self._least["Nm"])

    def placed(self, curve: Aligned) -> tuple[Floats, Floats, Floats]:
        """Return the band's angle, low torque and high torque, in this curve's own angle and sign."""
        edges, _ = self._profiler.profile(curve)
        kept, sign = edges[1:] > edges[:-1], self._band.sign or curve.sign
        low, high = np.sort([sign * self._low[kept], sign * self._high[kept]], axis=0)
        return curve.own_deg((edges[1:] + edges[:-1])[kept] / 2), low, high

    def departures(self, curve: Aligned) -> list[Departure]:
        """Return how the curve leaves the band, the largest first. One inside gets the place nearest to the edge."""
        angle_is_reversed = curve.direction * self._band.direction < 0
        if angle_is_reversed or curve.sign * self._band.sign < 0:
            way = f"{'the angle runs' if angle_is_reversed else 'the torque acts'} against the good band's direction"
            return [_departure(curve, 1, way, way, (0, curve.total_deg), 0)]
        found = sorted([self._in_torque(curve), *self._in_measures(curve)], reverse=True)
        return [departure for departure in found if departure.size > 0] or found[:1]

    def _in_torque(self, curve: Aligned) -> Departure:
        """Return the run of bins round the one that lies farthest outside."""
        edges, torque = self._profiler.profile(curve)
        above, below = (torque - self._high) / self._width, (self._low - torque) / self._width
        outside = np.maximum(above, below)
        outside[edges[1:] <= edges[:-1]] = -1  # a curve shorter than the ramp has no rundown
        first = last = worst = int(outside.argmax())
        is_high = above.item(worst) > below.item(worst)
        if outside.item(worst) <= 0:
            way = f"torque near the good band's {'upper' if is_high else 'lower'} edge"
            return _departure(curve, outside.item(worst), way, way, (edges.item(worst), edges.item(worst + 1)), 0)

        same_side = (above if is_high else below).tolist()
        while first > 0 and same_side[first - 1] > 0:
            first -= 1
        while last + 1 < len(same_side) and same_side[last + 1] > 0:
            last += 1
        run, bins = slice(first, last + 1), last + 1 - first
        edge_sum = sum((self._high if is_high else self._low)[run].tolist())
        past_nm = (sum(torque[run].tolist()) - edge_sum) / bins
        percent = 100 * past_nm / max(abs(edge_sum) / bins, self._least["Nm"])
        size = sum(same_side[run]) / bins**_LONG_RUN_POWER
        words = f"torque {_percent(percent)} {_side(percent)}"
        stretch = edges.item(first), edges.item(last + 1)
        return _departure(curve, size, words, f"torque {_side(percent)}", stretch, percent)

    def _in_measures(self, curve: Aligned) -> Iterator[Departure]:
        """Yield a departure for each measure that is outside its range."""
        for name, (value, from_deg, to_deg) in self._profiler.measures(curve).items():
            (words, unit, weight), (low, high) = _MEASURES[name], self._band.ranges[name]
            edge = min(max(value, low), high)
            if edge == value or (name == "drop" and value < low):
                continue
            percent = 100 * (value - edge) / max(edge, self._least[unit])
            stretch = (value, edge) if name == "angle" else (from_deg, to_deg)
            size = weight * abs(value - edge) / max(high - low, self._least[unit])
            # Without the last words, the stretch of angle would read as the band's own limits.
            amount = format_number(value, unit, digits=3)
            reason = f"{words} of {amount} is {_percent(percent)} {_side(percent)}, seen on the curve"
            yield _departure(curve, size, reason, f"{words} {_side(percent)}", stretch, percent)


def _percent(percent: float) -> str:
    return f"{abs(percent):.0f} %" if abs(percent) >= 2 else f"{abs(percent):.1f} %"


def _side(percent: float) -> str:
    return "above the good band" if percent > 0 else "below the good band"


def _departure(curve: Aligned, size: float, words: str, way: str, turned_deg: Range, percent: float) -> Departure:
    """Return a departure, with its stretch put on the curve's own angle axis and into its words."""
    first, last = sorted(curve.start_deg + curve.direction * angle for angle in turned_deg)
    where = f"at {first:.0f}" if round(first) == round(last) else f"from {first:.0f} to {last:.0f}"
    return Departure(size, f"{words} {where} deg", round(first, 1), round(last, 1), round(percent, 1), way)
