"""Packs a curve's samples so that every bit comes back.

Samples are float64, but they began as small whole numbers: a controller's counts times its coefficient, or the digits
in a file. Packing finds those counts again and keeps their differences. Whatever the counts do not explain is kept as
corrections to the bits, so a wrong guess costs room and never accuracy.
"""

import math
import zlib
from collections.abc import Iterator
from fractions import Fraction

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from lineside.core.records import Floats

Integers = NDArray[np.int64]

_MAX_COUNT = 2**24  # two ratios of counts up to this differ by more than a float64's rounding
_MAX_DECIMALS = 9
_OFF_GRID = 1e-5  # of one count: more than rounding can cause, even summed over a whole time axis
_ZLIB_LEVEL = 4  # higher levels save 1 % on real curves, and take several times as long on long ones


class _Scale(Struct, frozen=True, array_like=True):
    """A sample is `count * step / divisor`, worked out in that order in float64."""

    step: float
    divisor: float = 1.0

    def counts(self, samples: Floats) -> Integers:
        return np.rint(samples * self.divisor / self.step).astype(np.int64)

    def samples(self, counts: Integers) -> Floats:
        return counts * self.step / self.divisor


class _StoredSeries(Struct, frozen=True, array_like=True):
    """Whole numbers, as they are stored. With `levels`, `squeezed` holds each one's place among those."""

    squeezed: bytes
    level_count: int = 0
    levels: bytes = b""  # the numbers that occur, in ascending order


class _PackedAxis(Struct, frozen=True, array_like=True):
    """One array of samples, as it is stored."""

    length: int
    scale: _Scale | None
    counts: _StoredSeries | None
    corrections: _StoredSeries | None  # to add to each sample's 64 bits; without a scale, the bits themselves


_decode_axes = msgspec.msgpack.Decoder(dict[str, _PackedAxis]).decode


def pack_axes(axes: dict[str, Floats]) -> bytes:
    """Return a curve's arrays, which are given by name, as one piece."""
    return msgspec.msgpack.encode({name: _pack(samples) for name, samples in axes.items()})


def unpack_axes(packed: bytes) -> dict[str, Floats]:
    """Return the arrays that `pack_axes` was given."""
    return {name: _unpack(axis) for name, axis in _decode_axes(packed).items()}


def _pack(samples: Floats) -> _PackedAxis:
    samples = np.ascontiguousarray(samples, np.float64)
    bits = samples.view(np.int64)
    with np.errstate(all="ignore"):
        scale = _best_scale(samples)
        if scale is None:
            return _PackedAxis(len(samples), None, None, _pack_series(bits))
        counts = scale.counts(samples)
        corrections = bits - scale.samples(counts).view(np.int64)
    return _PackedAxis(len(samples), scale, _pack_series(counts), _pack_series(corrections))


def _unpack(axis: _PackedAxis) -> Floats:
    bits = _unpack_series(axis.corrections, axis.length)
    if axis.scale:
        bits += axis.scale.samples(_unpack_series(axis.counts, axis.length)).view(np.int64)
    return bits.view(np.float64)


def _best_scale(samples: Floats) -> _Scale | None:
    """Return the scale that gives the most samples exactly, or None if they are no multiples of one step."""
    step = _common_step(samples)
    if step is None:
        return None
    counts = _Scale(step).counts(samples)
    best, fewest_misses = None, len(samples) + 1
    for scale in _scales_near(step):
        misses = int(np.count_nonzero(scale.samples(counts) != samples))
        if not misses:
            return scale
        if misses < fewest_misses:
            best, fewest_misses = scale, misses
    return best


def _common_step(samples: Floats) -> float | None:
    """Return the largest step of which all samples are multiples, but for rounding."""
    sizes = np.abs(samples[samples != 0])
    if not len(sizes) or not math.isfinite(largest := float(sizes.max())):
        return None
    steps_in_largest = 1
    while True:
        counts = sizes / largest * steps_in_largest
        off_grid = np.abs(counts - np.rint(counts)) > _OFF_GRID
        if not off_grid.any():
            return largest / steps_in_largest or None
        stray = float(counts[off_grid.argmax()])
        finer = _simplest_denominator(stray % 1, _MAX_COUNT // steps_in_largest)
        if finer is None:
            return None
        steps_in_largest *= finer


def _simplest_denominator(fraction: float, at_most: int) -> int | None:
    """Return a small number that turns the fraction into a whole number, but for rounding."""
    exact = Fraction(fraction)
    for limit in (2**8, 2**16, _MAX_COUNT):  # a fine grid would also fit the rounding, so coarse ones come first
        denominator = exact.limit_denominator(min(limit, at_most)).denominator
        if denominator > 1 and abs(math.remainder(fraction * denominator, 1)) <= _OFF_GRID / limit**0.5:
            return denominator
    return None


def _scales_near(step: float) -> Iterator[_Scale]:
    """Yield the ways in which a source may have made its samples with about this step."""
    for decimals in range(_MAX_DECIMALS + 1):  # as text, which is read as digits divided by a power of ten
        digits = step * 10**decimals
        if 0.5 < digits < _MAX_COUNT and math.isclose(digits, round(digits)):
            yield _Scale(float(round(digits)), 10.0**decimals)
            break
    # As counts times a coefficient. The step was found by a division, so it may be the coefficient's neighbour.
    yield _Scale(step)
    yield _Scale(math.nextafter(step, 0))
    yield _Scale(math.nextafter(step, math.inf))


def _pack_series(numbers: Integers) -> _StoredSeries | None:
    """Return the numbers in the smaller of two forms, or None if all are 0."""
    if not numbers.any():
        return None
    # A sensor that is coarser than the numbers that it is sent in takes only a few of their values.
    ascending = np.sort(numbers)
    levels = ascending[np.concatenate([[True], ascending[1:] != ascending[:-1]])]
    by_level = _StoredSeries(_squeeze(levels.searchsorted(numbers).astype(np.int64)), len(levels), _squeeze(levels))
    return min(_StoredSeries(_squeeze(numbers)), by_level, key=lambda series: len(series.squeezed) + len(series.levels))


def _unpack_series(series: _StoredSeries | None, length: int) -> Integers:
    if series is None:
        return np.zeros(length, np.int64)
    numbers = _expand(series.squeezed, length)
    return _expand(series.levels, series.level_count)[numbers] if series.level_count else numbers


def _squeeze(numbers: Integers) -> bytes:
    """Return the differences between neighbours, compressed."""
    differences = numbers.copy()
    differences[1:] -= numbers[:-1]
    # 0, -1, 1, -2 become 0, 1, 2, 3, so that small differences of either sign have only zeros in their high bytes.
    folded = (differences << 1) ^ (differences >> 63)
    width = (int(folded.view(np.uint64).max()).bit_length() + 7) // 8
    # All lowest bytes come first, then all second bytes, and so on, since like bytes compress better together.
    planes = folded.astype("<i8").view(np.uint8).reshape(-1, 8).T[:width]
    return zlib.compress(planes.tobytes(), _ZLIB_LEVEL)


def _expand(squeezed: bytes, length: int) -> Integers:
    """Return the numbers that `_squeeze` was given."""
    planes = np.frombuffer(zlib.decompress(squeezed), np.uint8).reshape(-1, length)
    little_endian = np.zeros((length, 8), np.uint8)
    little_endian[:, : len(planes)] = planes.T
    folded = little_endian.view("<u8")[:, 0]
    differences: Integers = (folded >> 1).astype(np.int64) ^ -(folded & 1).astype(np.int64)
    return differences.cumsum()
