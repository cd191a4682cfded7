"""How long a coarse gauge may show one value before it counts as stuck.

Where σ is below the gauge's step, equal readings are the usual thing, and the detector can make nothing of them.
"""

import math
from bisect import bisect_left
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from lineside.core.records import Floats

SHORTEST_STUCK_RUN = 10
_LONGEST_RUN = 10**7
_AS_IF_SEEN = 200  # readings that a calculated rate of repeats is taken to be worth
_COMPARED_AT = 10_000  # readings to one run


class Repeats(Struct, frozen=True):
    """What followed the value that a gauge repeated most, in so many readings."""

    stayed: float  # how often the same value came next
    left: float  # how often another did
    readings: int

    def stuck_from(self, every: float) -> int:
        """Return the length of a run of equal readings that an honest gauge reaches once in `every` readings."""
        lengths = range(SHORTEST_STUCK_RUN, _LONGEST_RUN)
        return SHORTEST_STUCK_RUN + bisect_left(lengths, math.log(every), key=self._log_rarity)

    def _log_rarity(self, length: int) -> float:
        """Return the log of the readings to one run of this length.

        The chance of staying is only an estimate, and a long run is far likelier at the high end of it. So the run's
        chance is averaged over all that the counts allow, which gives a beta-geometric distribution.
        """
        stayed, both, more = self.stayed + 1, self.stayed + self.left + 2, length - 1
        log_chance = math.lgamma(stayed + more) - math.lgamma(stayed) + math.lgamma(both) - math.lgamma(both + more)
        runs_begun = (self.left + 1) / self.readings
        return -log_chance - math.log(runs_begun)


def count_repeats(readings: Floats) -> Repeats | None:
    """Count the repeats in these readings. Return None if no reading equals the one before it."""
    before, stays = readings[:-1], readings[1:] == readings[:-1]
    if not stays.any():
        return None
    values, counts = np.unique(before[stays], return_counts=True)
    stayed, seen = int(counts.max()), int((before == values[counts.argmax()]).sum())
    return Repeats(float(stayed), float(seen - stayed), len(readings))


def repeats_of_judged(readings: Floats, step: float, sigma: float, autocorrelation: float) -> Repeats | None:
    """Return the repeats of a gauge whose σ is given, from readings in which it may already have stuck.

    Their longest run is left out. That understates a gauge which seldom changes, so the repeats that σ and the step
    imply stand where they allow more.
    """
    if not step:
        return None
    edges = np.flatnonzero(np.diff(readings, prepend=math.nan, append=math.nan) != 0)
    counted = None
    if len(edges) > 2:
        longest = int(np.diff(edges).argmax())
        counted = count_repeats(np.delete(readings, np.s_[edges[longest] : edges[longest + 1]]))
    implied = _implied_repeats(step, sigma, autocorrelation)
    return max(implied, counted or implied, key=lambda repeats: repeats.stuck_from(_COMPARED_AT))


def _implied_repeats(step: float, sigma: float, autocorrelation: float) -> Repeats:
    """Work the repeats out for a mean that lies right on a step, where there are most of them."""
    share = 2 * NormalDist().cdf(step / 2 / sigma) - 1
    stays = 2 * NormalDist().cdf(step / 2 / sigma / math.sqrt(1 - autocorrelation**2)) - 1
    return Repeats(_AS_IF_SEEN * share * stays, _AS_IF_SEEN * share * (1 - stays), _AS_IF_SEEN)
