"""Sums the evidence that one channel has risen or fallen, as a CUSUM chart does."""

import math

from msgspec import Struct

from lineside.checks.joint_drift.baseline import MOST_DEVIATION, SLACK, ChannelBaseline
from lineside.core.records import Record

_CEILING = 1.5  # in thresholds: however long a drift has stood, its evidence is soon gone once it ends
_LEVEL_CURVES = 20  # a drift's size is the mean of about this many of the latest curves
_LEAST_THRESHOLD = 2.0


class Lean(Struct, array_like=True):
    """The latest curves, for as long as they lie to one side of the usual on the whole."""

    since: str  # the first one's name
    evidence: float = 0.0  # in thresholds
    curves: int = 0
    level: float = 0.0  # the channel's value now
    warns: bool = False  # from when the evidence passes 1 until it has gone


class ChannelState(Struct, array_like=True):
    """One channel's baseline, and the evidence that it has left that either way."""

    baseline: ChannelBaseline
    falling: Lean | None = None
    rising: Lean | None = None

    def add(self, value: float, record: Record, threshold: float) -> None:
        """Take in one curve's finite value."""
        baseline = self.baseline
        offset = value - baseline.median
        if offset < 0:
            deviation = max(offset / baseline.sigma_below, -MOST_DEVIATION) - baseline.mean_deviation
        else:
            deviation = min(offset / baseline.sigma_above, MOST_DEVIATION) - baseline.mean_deviation
        # A wild value on the other side must not spoil a lean's level.
        if self.falling or deviation < -SLACK:
            tame = min(value, baseline.median + MOST_DEVIATION * baseline.sigma_above)
            self.falling = _leaning(
                self.falling, (-deviation - SLACK) * baseline.weight_below / threshold, tame, record
            )
        if self.rising or deviation > SLACK:
            tame = max(value, baseline.median - MOST_DEVIATION * baseline.sigma_below)
            self.rising = _leaning(self.rising, (deviation - SLACK) * baseline.weight_above / threshold, tame, record)


def threshold_for(every: float) -> float:
    """Return the evidence that any of the channels passes by chance, either way, at most once in `every` curves.

    The bound for a single side is loose by enough to cover all the sides together, which is measured and not proved.
    """
    return max(math.log(every), _LEAST_THRESHOLD)


def _leaning(lean: Lean | None, evidence: float, value: float, record: Record) -> Lean | None:
    """Return the lean with one more curve, or None once its evidence has gone."""
    lean = lean or Lean(record.name())
    lean.evidence = min(lean.evidence + evidence, _CEILING)
    if lean.evidence <= 0:
        return None
    lean.curves += 1
    lean.level += (value - lean.level) / min(lean.curves, _LEVEL_CURVES)
    lean.warns = lean.warns or lean.evidence > 1
    return lean
