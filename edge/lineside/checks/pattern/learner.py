"""Collects the first parts, makes the baseline of them, and freezes it."""

from bisect import bisect_right

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lineside.checks.pattern.baseline import Baseline, Given, as_given, learn, review
from lineside.checks.pattern.repeats import repeats_of_judged

REVIEWS = (50, 150, 800)  # points after which a given baseline's shape is looked at
MAX_PARTS = 10_000
_FEWEST_POINTS_TO_REUSE = 10


class LearnerState(Struct):
    """How far the baseline has come. It is stored, so a new field needs a default."""

    given: Given
    readings: list[float]  # kept, so that other settings can be served from the same parts
    baseline: Baseline | None
    frozen: bool = False
    knows_shapes: bool = False  # False in what version 0.1.0 stored, whose baselines have no shape and no repeats


class Learner:
    """Learns a baseline from `parts` readings. One that is given is only reviewed, at each of REVIEWS."""

    def __init__(self, given: Given, parts: int) -> None:
        self._given, self._parts = given, parts
        self.learns = as_given(given) is None
        self._reviews = [points * given.subgroup for points in REVIEWS if points * given.subgroup <= MAX_PARTS]
        self.learning = self._start([])

    def _start(self, readings: list[float]) -> LearnerState:
        """Return the state at the start, with these readings already in hand."""
        return LearnerState(self._given, readings, as_given(self._given), knows_shapes=True)

    @property
    def room(self) -> int:
        """How many readings may come before the baseline can change."""
        if self.learning.frozen:
            return MAX_PARTS
        have = len(self.learning.readings)
        if self.learns:
            return max(self._parts - have, 1)
        return self._reviews[bisect_right(self._reviews, have)] - have

    def has_only_equal_readings(self) -> bool:
        """Whether enough parts have come, but give no baseline because they all read the same."""
        return self.learning.baseline is None and len(self.learning.readings) >= self._parts

    def add(self, readings: list[float]) -> None:
        """Take in at most `room` readings, and none once the baseline is frozen."""
        learning = self.learning
        is_due = len(readings) == self.room
        if self.has_only_equal_readings() and readings == learning.readings[-1:]:
            return
        learning.readings += readings
        if is_due and self.learns:
            learning.readings = learning.readings[-self._parts :]
            self._learn()
        elif is_due and learning.baseline:
            learning.baseline = review(np.array(learning.readings), self._given, learning.baseline)
            if len(learning.readings) == self._reviews[-1]:
                learning.readings, learning.frozen = [], True

    def _learn(self) -> None:
        self.learning.baseline = learn(np.array(self.learning.readings), self._given)
        self.learning.frozen = self.learning.baseline is not None

    def restore(self, old: LearnerState) -> bool:
        """Take up what still holds of an earlier state. Return whether its settings were the same, so that all does."""
        if old.given == self._given:
            self.learning = old
            if not old.knows_shapes:
                self._upgrade()
            return True
        if self.learns and as_given(old.given) is None:
            self.learning = self._start(old.readings)
            if old.frozen and len(old.readings) >= _FEWEST_POINTS_TO_REUSE * self._given.subgroup:
                self._learn()
        return False

    def _upgrade(self) -> None:
        """Give a baseline of version 0.1.0 its shape and its repeats. Its mean and σ stay as they are."""
        learning, baseline = self.learning, self.learning.baseline
        learning.knows_shapes = True
        if baseline and self.learns:
            self._learn()
        elif baseline:
            readings = np.array(learning.readings)  # none once it is frozen
            repeats = repeats_of_judged(readings, baseline.step, baseline.sigma, baseline.autocorrelation)
            learning.baseline = replace(baseline, repeats=repeats)

    def forget(self) -> bool:
        """Start again. Return False, and keep all, if everything in use was given."""
        if not self.learns and self.learning.baseline and not self.learning.baseline.notes:
            return False
        self.learning = self._start([])
        return True
