"""Learns what good curves have in common besides their features: their band, and how they begin and end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineside.checks.tightening.curve_ends import FIRST_SAMPLES, Ends
from lineside.checks.tightening.features import Windows
from lineside.checks.tightening.good_band import Band, BandProfiler
from lineside.core.aligned import Aligned
from lineside.core.records import Floats

_BAND = (0.005, 0.995)  # the quantiles of the good curves at its edges
_NEAR_ZERO = 0.05  # of the usual angle or peak: good curves that all start within this keep to a rule
_WHOLE_TRACES = 0.97  # a few traces among the good ones may themselves be cut short
_RELEASE_SCATTER = 0.2  # of the peak: a last torque this far above the usual highest is still a release
_NO_RELEASE = 0.95  # of the peak
_LOADED_FAULTS = 0.02  # if more of the labelled faults than this end under load, that is how such faults end
_MOST_SET_ANGLES = 4  # in one program
_SET_ANGLE_WIDTH = 0.01  # curves that turn to one set angle lie within this share of it
_AT_SET_ANGLES = 0.95  # of the curves
_FEWEST_FOR_SET_ANGLES = 50


class CurveEnds(NamedTuple):
    """What `learn_ends` needs of a curve, so that its samples need not be kept."""

    start_deg: float
    start_nm: float
    end_share: float
    total_deg: float
    first_steps: float
    largest_step: float


def learn_band(good: Sequence[Aligned], windows: Windows) -> Band:
    """Return the band that holds 99 % of these curves at each angle."""
    profiler = BandProfiler(windows)
    low, high = np.quantile([profiler.profile(curve)[1] for curve in good], _BAND, axis=0)
    measures = [profiler.measures(curve) for curve in good]
    ranges = {name: _rounded(np.quantile([one[name].value for one in measures], _BAND)) for name in measures[0]}
    return Band(
        low_nm=_rounded(low),
        high_nm=_rounded(high),
        ranges={name: (lowest, highest) for name, (lowest, highest) in ranges.items()},
        direction=_agreed([curve.direction for curve in good]),
        sign=_agreed([curve.sign for curve in good]),
    )


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _agreed(signs: Sequence[float]) -> float:
    """Return the sign that all curves have, or 0 if they differ."""
    return signs[0] if len(set(signs)) == 1 else 0.0


def ends_of(curve: Aligned) -> CurveEnds:
    """Return how a curve begins and ends."""
    step_deg = curve.total_deg / len(curve.turned_deg)
    return CurveEnds(
        start_deg=curve.direction * curve.start_deg,
        start_nm=curve.torque_nm.item(0),
        end_share=curve.torque_nm.item(-1) / curve.peak_nm,
        total_deg=curve.total_deg,
        first_steps=curve.turned_deg.item(FIRST_SAMPLES) / step_deg,
        largest_step=float(np.diff(curve.turned_deg).max()) / step_deg,
    )


def learn_ends(good: Floats, faults: Floats, windows: Windows) -> Ends:
    """Return the rules that good curves keep to, from rows of `CurveEnds`. Each limit leaves room to spare."""
    start_deg, start_nm, end_share, total_deg, first_steps, largest_step = good.T
    usual_end = float(np.quantile(end_share, _WHOLE_TRACES, method="lower"))
    released = end_share[end_share <= usual_end + _RELEASE_SCATTER]
    end_limit = float(2 * released.max() - np.median(released)) + 0.05
    start_limit = _highest(start_nm) + _spread(start_nm) + 0.005 * windows.peak_nm
    loaded_faults = int((faults[:, CurveEnds._fields.index("end_share")] > end_limit).sum())
    return Ends(
        start_deg=_highest(start_deg) if _spread(start_deg) < _NEAR_ZERO * windows.total_deg else None,
        start_nm=start_limit if start_limit < _NEAR_ZERO * windows.peak_nm else None,
        start_steps=2 * _highest(first_steps) + 0.5,
        end_share=end_limit if windows.at_end and end_limit < _NO_RELEASE else None,
        faults_end_loaded=loaded_faults > _LOADED_FAULTS * len(faults),
        longest_deg=float(total_deg.max()),
        set_deg=_set_angle(total_deg),
        gap_steps=3 * _highest(largest_step),
    )


def _highest(values: Floats) -> float:
    return float(np.quantile(values, _BAND[1]))


def _spread(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, _BAND)))


def _set_angle(total_deg: Floats) -> float:
    """Return a hair less than the shortest total angle if nearly all are the same few, or else 0."""
    rising = np.sort(total_deg)
    clusters = np.split(rising, np.flatnonzero(np.diff(np.log(rising)) > _SET_ANGLE_WIDTH) + 1)
    narrow = [cluster for cluster in clusters if cluster[-1] < (1 + _SET_ANGLE_WIDTH) * cluster[0]]
    largest = sorted(narrow, key=len)[-_MOST_SET_ANGLES:]
    if len(rising) < _FEWEST_FOR_SET_ANGLES or sum(map(len, largest)) < _AT_SET_ANGLES * len(rising):
        return 0.0
    return 0.998 * float(min(cluster[0] for cluster in largest))
