"""What a tightening model's card holds, and how its scores share one budget of false alarms."""

import math

from msgspec import Struct, field

from lineside.checks.model import ProgramCard
from lineside.checks.tightening.curve_ends import Ends
from lineside.checks.tightening.features import Windows
from lineside.checks.tightening.good_band import Band

DISTANCE = "distance"
VOTE = "vote"
MIN_GOOD = 20  # curves that it takes to train a model
FOREST_SHARE = 0.9  # of the budget, where there is a forest


class Learned(Struct, frozen=True, kw_only=True):
    """The card's settings.

    The graph gives a row of scores: one for each of `shares`, and then, with a forest, the share of its vote for each
    of `faults` and for an unnamed one.
    """

    windows: Windows
    band: Band
    ends: list[Ends]  # for each coarseness that the model can judge
    faults: list[str]
    # Each score's share of the budget that the forest leaves. Model format 1 has only the distance.
    shares: dict[str, float] = field(default_factory=lambda: {DISTANCE: 1.0})


def calibration_name(score: str, coarseness: int) -> str:
    return f"{score}/{coarseness}"


def thresholds(card: ProgramCard, shares: dict[str, float], coarseness: int, every: float) -> list[float]:
    """Return the threshold of each score in `shares`, and last the vote's, for one false alarm in `every` curves."""
    vote = card.calibrations.get(calibration_name(VOTE, coarseness))
    rest_every = every / (1 - FOREST_SHARE) if vote else every
    own = [
        card.calibrations[calibration_name(score, coarseness)].threshold(rest_every / share)
        for score, share in shares.items()
    ]
    return [*own, vote.threshold(every / FOREST_SHARE) if vote else math.inf]
