"""Turns the scores of held-out good records into a threshold for every budget.

Whatever their distribution, a new good record scores above the k-th highest of n with probability k / (n + 1).
That gives the threshold as far as the data reaches. Beyond it the tail is extrapolated, with more margin for less data.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from lineside.checks.model import Calibration
from lineside.checks.tails import USUAL_TAIL, TailPrior, extrapolate
from lineside_training.jobs.job import TooFew

MIN_SCORES = 10
MIN_ABOVE = 3  # a threshold counts as shown by the data while this many scores reach it

# Past the largest budget, because scores that share a budget are each given a longer one.
_EVERY = np.concatenate([np.geomspace(2, 10_000, 38)[:-1], np.geomspace(10_000, 1e9, 21)])
_SQUARED_TAIL = TailPrior(2 * USUAL_TAIL.shape, 2 * USUAL_TAIL.spread)  # squaring a score doubles its tail's shape
_TAIL_ROOTS = 3  # the tail is fitted to this many times the root of the number of independent scores


def calibrate(
    scores: ArrayLike, *budgets: float, independent: float | None = None, squared: bool = False
) -> Calibration:
    """Return the thresholds. Higher scores are worse, and an alarm is `score > threshold`.

    The table is exact at each of `budgets`.
    Give scores that have no ceiling (a logit and not a probability), or the tail may be extrapolated past it.
    `independent` is how many independent records they are worth, when they are autocorrelated or overlap.
    `squared` scores, such as squared distances, are expected to have heavier tails.
    """
    falling = np.sort(np.asarray(scores, np.float64).ravel())[::-1]
    count = len(falling)
    if count < MIN_SCORES:
        raise TooFew(f"{count} held-out good records cannot set a threshold: it takes at least {MIN_SCORES}")
    if not np.isfinite(falling).all():
        raise ValueError("a held-out score is not a number")
    worth = min(max(independent or count, MIN_SCORES), count)
    proven_every = (worth + 1) / MIN_ABOVE
    every = np.unique([*(float(f"{step:.3g}") for step in _EVERY), proven_every, *budgets])
    thresholds = np.interp((count + 1) / np.minimum(every, proven_every), np.arange(1, count + 1), falling)
    beyond = every > proven_every
    thresholds[beyond] = extrapolate(
        falling,
        thresholds[-1],
        every[beyond] / proven_every,
        highest=int(min(count / 2, _TAIL_ROOTS * math.sqrt(worth) * count / worth)),
        prior=_SQUARED_TAIL if squared else USUAL_TAIL,
        weight=worth / count,
    )
    return Calibration(every=every.tolist(), thresholds=thresholds.tolist(), proven_every=proven_every)


def budget_words(calibration: Calibration, every: float, good: int, records: str) -> str:
    """Say whether so many good records are enough to measure the budget, and if not, how many would be."""
    set_for = f"The threshold is set for 1 false alarm in {every:,.0f} good {records}"
    if every <= calibration.proven_every:
        return f"{set_for}, and there are enough to measure that."
    enough = float(f"{good * every / calibration.proven_every:.2g}")
    return f"{set_for}. That is an estimate: it takes about {enough:,.0f} to measure such a rate."
