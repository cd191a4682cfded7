"""What a tightening model did on curves that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lineside.checks.model import ProgramCard
from lineside.checks.tightening.learned import Learned, thresholds
from lineside.core.records import Curve, Floats
from lineside_training.jobs.job import Job
from lineside_training.jobs.names import row_name
from lineside_training.kinds.tightening.scores.scorer import UNLIKENESS, VOTES
from lineside_training.kinds.tightening.views import AS_RECORDED, Mask, coarseness_of

_STILL_CAUGHT = 0.7  # of the faults that fine traces show


class Caught(NamedTuple):
    """How many of some curves raised an alarm."""

    alarms: int
    curves: int

    def share(self) -> float:
        return self.alarms / self.curves

    def words(self) -> str:
        return f"{self.alarms:,} of {self.curves:,}"


@dataclass(frozen=True)
class Evidence:
    """The held-out scores of a model's curves, and the figures that follow from them."""

    job: Job
    curves: Sequence[Curve]
    card: ProgramCard
    learned: Learned
    held_out: Floats  # the views of the scores
    trusted: Mask  # the good curves that were not set aside
    far: Mask  # the good curves that are far from the rest, set aside or not

    def overall(self, rows: Floats, coarseness: int = 0, every: float | None = None) -> Floats:
        """Return the check's one score for each row of scores. Above 1 is an alarm."""
        limits = thresholds(self.card, self.learned.shares, coarseness, every or self.job.false_alarm_every)
        scores = np.column_stack([rows[:, : len(UNLIKENESS)], rows[:, VOTES].sum(axis=1)])
        return np.asarray((scores / limits).max(axis=1))

    def scores(self, view: int = AS_RECORDED, every: float | None = None) -> Floats:
        """Return each curve's held-out score."""
        return self.overall(self.held_out[view], coarseness_of(view), every)

    def caught(self, chosen: Mask, view: int = AS_RECORDED) -> Caught:
        return Caught(int((self.scores(view)[chosen] > 1).sum()), int(chosen.sum()))

    def faults(self) -> dict[str, Mask]:
        """Return the curves of each labelled fault."""
        labels = np.array(self.job.labels)
        return {label: labels == label for label in sorted(set(labels[~self.job.good].tolist()))}

    def set_aside(self) -> list[int]:
        """Return the places of the good curves that were not learned from."""
        return list(np.flatnonzero(self.job.good & ~self.trusted).tolist())

    def usable_coarsenesses(self) -> int:
        """Return how many are judged. A trace too coarse to show the labelled faults must not pass as green."""
        caught = [self.caught(~self.job.good, view).alarms for view in range(1, len(self.held_out))]
        return next((place for place, count in enumerate(caught) if count < _STILL_CAUGHT * caught[0]), len(caught))

    def performance(self) -> dict[str, Any]:
        """Return the figures that go into the card."""
        false_alarms = self.caught(self.trusted)
        return {
            "good": false_alarms.curves,
            "false_alarms": false_alarms.alarms,
            "caught": {label: list(self.caught(own)) for label, own in self.faults().items()},
        }

    def name(self, place: int) -> str:
        """Return what a person finds this curve by."""
        return row_name(self.job, place)
