"""Predicts from a part's process values that it will fail the final test."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lineside.checks.base import Check, LearnedSettings
from lineside.checks.columns import Columns
from lineside.checks.defect.features import DefectCard, Preparer, beyond
from lineside.checks.model import Calibration, Fitted
from lineside.checks.rows import MAX_BATCH_ROWS, among_unjudged, read_rows
from lineside.core.numbers import format_number
from lineside.core.records import Finding, Floats, Outcome, Record, channel_words

KIND = "defect"
END_BUDGET_DIVISOR = 4  # a warning ends at the threshold of a budget that is this many times shorter
RANGE_SHARE = 0.1  # of the budget, for values outside all that training saw
SUSPECTS = 16  # so many of the model's most telling inputs are tried as causes, and as many of the part's most unusual
MAX_NAMED = 3  # causes, in a finding
_MAX_EXPONENT = 700  # `math.exp` overflows a little above this


class DefectSettings(LearnedSettings, frozen=True, kw_only=True):
    """A check of the kind `defect`."""

    takes = "row"

    def build(self, fitted: Fitted | None) -> Check:
        assert fitted is not None
        return Defect(fitted, fitted.budget(self.false_alarm_every))


def threshold(calibration: Calibration, every: float) -> float:
    """Return the score above which a warning starts, with the part of the budget that `out-of-range` leaves."""
    return calibration.threshold(every / (1 - RANGE_SHARE))


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, _MAX_EXPONENT)))


class Defect(Check):
    """Scores each part by itself. All that it remembers is whether a warning stands."""

    def __init__(self, fitted: Fitted, every: float) -> None:
        self._fitted, self._card = fitted, fitted.settings(DefectCard)
        self._columns, self._preparer = Columns(self._card.columns), Preparer(self._card.inputs)
        calibration = fitted.card.calibrations["score"]
        self._start, self._end = threshold(calibration, every), threshold(calibration, every / END_BUDGET_DIVISOR)
        self._range = np.array(self._card.low), np.array(self._card.high)
        self._far_threshold = max(fitted.card.calibrations["range"].threshold(every / RANGE_SHARE), 0)
        self._owners = np.array(self._columns.owners)
        made_of = [[owner] for owner in self._columns.owners]
        made_of += [made_of[pair.left] + made_of[pair.right] for pair in self._card.inputs.pairs]
        self._made_of = [made_of[place] for place in self._card.inputs.order]  # the columns behind each input
        self._standing = False

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        findings = []
        for start in range(0, len(records), MAX_BATCH_ROWS):
            matrix, faults = read_rows(self._columns, records[start : start + MAX_BATCH_ROWS])
            gaps = np.isnan(matrix).sum(axis=1)
            for row in np.flatnonzero(gaps > self._card.most_gaps):
                lacking = f"{gaps[row]} of {matrix.shape[1]} channels have no value"
                faults[row] = faults[row] or f"{lacking}, and the model can do without {self._card.most_gaps}"
            matrix = matrix[[not fault for fault in faults]]
            features = self._preparer.features(self._columns.one_hot(matrix))
            far = beyond(matrix, *self._range) > self._far_threshold
            findings += among_unjudged(KIND, faults, list(map(self._finding, matrix, features, far)))
        return findings

    def _finding(self, row: Floats, features: Floats, far: NDArray[np.bool_]) -> Finding:
        """Score one part, and start or end the warning. `far` flags its values that are far outside their range."""
        # One at a time: in single precision the last digits would depend on the size of the batch.
        raw = self._fitted.run(features[None])[0].item()
        if not math.isfinite(raw):
            return Finding(check=KIND, outcome=Outcome.UNJUDGED, reason="the model gave no number")
        self._standing = raw > (self._end if self._standing else self._start)
        score = self._score(raw)
        if not self._standing and not far.any():
            return Finding(check=KIND, outcome=Outcome.OK, score=score)
        if not self._standing:  # far from its data, an SVM's score falls back to a constant
            label, said = "out-of-range", "far outside all that the model has seen"
        elif self._card.risk:
            risk = format_number(min(100 * score, 99), "%", digits=2)
            label, said = "likely-defect", f"{risk} risk of failing the test"
        else:
            label, said = "unusual", "unlike the good parts"
        drivers = self._main_causes(row, features, raw) if self._standing else np.flatnonzero(far)[:MAX_NAMED].tolist()
        reason = f"{said}: {'; '.join(self._describe_value(place, row[place]) for place in drivers)}"
        details = {"drivers": [self._card.columns[place].name for place in drivers]}
        return Finding(check=KIND, outcome=Outcome.WARN, label=label, score=score, reason=reason, details=details)

    def _score(self, raw: float) -> float:
        """Return the score to report: a probability if the model gives a risk, and otherwise its own distance."""
        return probability(raw) if self._card.risk else raw

    def _main_causes(self, row: Floats, features: Floats, raw: float) -> list[int]:
        """Return the channels that, each put back to its usual value, take most of the risk away."""
        unusual = np.argsort(-np.abs(features), kind="stable")[:SUSPECTS].tolist()
        inputs = [*unusual, *range(min(SUSPECTS, len(features)))]
        suspects = list(dict.fromkeys(place for at in inputs for place in self._made_of[at]))
        without = np.where(self._owners == np.array(suspects)[:, None], np.nan, self._columns.one_hot(row[None]))
        relief = raw - self._fitted.run(self._preparer.features(without))[0].ravel()
        if not relief.max() > 1e-3:  # each of several causes would be enough
            return suspects[:1]
        return [suspects[at] for at in np.argsort(-relief, kind="stable")[:MAX_NAMED] if relief[at] > relief.max() / 3]

    def _describe_value(self, place: int, value: float) -> str:
        column = self._card.columns[place]
        name = channel_words(column.name)
        if math.isnan(value):
            return f"{name} has no value"
        if column.categories:
            return f"{name} is {column.categories[int(value)]!r}"
        usual = self._preparer.usual[self._owners.searchsorted(place)]
        return f"{name} is {format_number(value, column.unit)}, usually {format_number(usual, column.unit)}"

    def state(self) -> Any:
        return self._standing

    def restore(self, state: Any) -> None:
        self._standing = state is True

    def summary(self) -> dict[str, Any]:
        return {"threshold": self._score(self._start), "warning": self._standing, "members": self._card.members}
