"""Judges a defect model as it will be used: on parts that were made after all those that it learned from.

Folds that hold out the middle of a file let a model learn from the future. Where the causes of defects change from
week to week, it then looks useful and is no better than chance.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

from lineside.core.records import Floats
from lineside_training.estimators.folds import FoldNumbers, Places, Split
from lineside_training.kinds.defect.inputs import Mask

SKIPPED = (0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9)  # shares of the tests
FEWEST_TO_FIT = 3  # defects, and good parts
_FIRST_JUDGED = 2  # stretch, of five: a model of the first alone would be far weaker than the one that is written
_CONFIDENCE, _STANDARD_ERRORS = 0.95, 1.645
# A model predicts if its AUC is above this with that confidence. Chance is 0.5.
_LEAST_AUC = 0.6
_FADED_ERRORS = 2.0  # standard errors by which the newest stretch must fall short of those before


@dataclass(frozen=True)
class Skipping:
    """What would have happened if so many tests had been skipped, those of the lowest risks."""

    skipped: float
    score_below: float
    escapes: int
    ppm: int
    ppm_at_most: int


@dataclass(frozen=True)
class LaterParts:
    """The scores of parts, each from a model that was fitted to earlier stretches alone."""

    log_odds: Floats
    defect: Mask
    stretch: FoldNumbers

    @cached_property
    def auc(self) -> float:
        """How often a defect scores above a good part of its own stretch. Knowing the bad weeks earns nothing."""
        mixed = self._mixed_stretches()
        aucs = [roc_auc_score(self.defect[own], self.log_odds[own]) for own in mixed]
        return float(np.average(aucs, weights=[self.defect[own].sum() for own in mixed]))

    def predicts(self) -> bool:
        """Whether it ranks these parts clearly better than chance would."""
        return is_beyond_chance(self.auc, self.defect)

    def has_faded(self) -> bool:
        """Whether it clearly does not predict the newest stretch, however it did on those before."""
        is_newest = self.stretch == self.stretch.max()
        newest, before = self._only(is_newest), self._only(~is_newest)
        if not newest or not before or newest.predicts():
            return False
        error = math.hypot(_standard_error(newest.auc, newest.defect), _standard_error(before.auc, before.defect))
        return before.auc - newest.auc > _FADED_ERRORS * error

    def _only(self, rows: Mask) -> "LaterParts | None":
        """Return these parts alone, or None unless some stretch of them has both good ones and defects."""
        some = LaterParts(self.log_odds[rows], self.defect[rows], self.stretch[rows])
        return some if some._mixed_stretches() else None

    def _mixed_stretches(self) -> list[Mask]:
        stretches = [self.stretch == number for number in np.unique(self.stretch)]
        return [own for own in stretches if 0 < self.defect[own].mean() < 1]

    def skipping(self) -> list[Skipping]:
        """Return what skipping each share in SKIPPED would have cost."""
        order, rows = np.argsort(self.log_odds, kind="stable"), []
        for share in SKIPPED:
            skipped = order[: max(round(share * len(order)), 1)]
            escapes = int(self.defect[skipped].sum())
            at_most = beta.ppf(_CONFIDENCE, escapes + 1, len(skipped) - escapes) if escapes < len(skipped) else 1
            risk = 1 / (1 + math.exp(-self.log_odds[skipped[-1]]))
            rows.append(Skipping(share, risk, escapes, round(1e6 * escapes / len(order)), round(1e6 * share * at_most)))
        return rows

    def half_skipped(self) -> Skipping:
        """Return what skipping the safest half would have cost."""
        return self.skipping()[SKIPPED.index(0.5)]

    def can_skip_tests(self) -> bool:
        """Whether it predicts, and skipping the safest half clearly lets fewer escape than skipping any half."""
        at_random_ppm = 1e6 * self.defect.mean() / 2
        return self.predicts() and not self.has_faded() and self.half_skipped().ppm_at_most < at_random_ppm


def forward_splits(stretch: FoldNumbers, defect: Mask) -> list[Split]:
    """Hold out each later stretch, and fit to all before it. Return none if the rows do not allow that.

    They do not if they are sorted by their result, or if the defects all come at one end.
    """
    found: list[Split] = []
    for number in np.unique(stretch)[_FIRST_JUDGED:]:
        earlier, held = np.flatnonzero(stretch < number), np.flatnonzero(stretch == number)
        if _fewer_kind(defect, earlier) >= FEWEST_TO_FIT:
            found.append((earlier, held))
    return found if sum(_fewer_kind(defect, held) for _, held in found) >= FEWEST_TO_FIT else []


def is_beyond_chance(auc: float, defect: Mask) -> bool:
    """Whether an AUC that was measured on these parts shows that a model predicts."""
    return auc - _STANDARD_ERRORS * _standard_error(auc, defect) > _LEAST_AUC


def _fewer_kind(defect: Mask, rows: Places) -> int:
    """Return how many of these rows are defects, or good parts if those are fewer."""
    return int(min(defect[rows].sum(), (~defect[rows]).sum()))


def _standard_error(auc: float, defect: Mask) -> float:
    """Return the standard error of an AUC, by Hanley and McNeil.

    One more defect is ranked at random, so that a perfect AUC has an error too.
    """
    defects, goods = int(defect.sum()), int((~defect).sum())
    auc = (auc * defects + 0.5) / (defects + 1)
    of_defects, of_goods = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    return math.sqrt((auc * (1 - auc) + (defects - 1) * of_defects + (goods - 1) * of_goods) / (defects * goods))
