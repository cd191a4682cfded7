"""Correlated measurements, flags and counts, watched together."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, structs

from lineside.checks.base import Check, LearnedSettings
from lineside.checks.columns import Column, Columns, category
from lineside.checks.model import Fitted
from lineside.checks.multivariate.alarm import ProcessAlarm, limits
from lineside.checks.multivariate.features import (
    SUBGROUP,
    ProcessBaseline,
    ProcessCard,
    ProcessVariable,
    WindowEvidence,
    as_variables,
)
from lineside.checks.multivariate.moved import MoveFinder
from lineside.checks.rows import MAX_BATCH_ROWS, among_unjudged, read_rows
from lineside.core.errors import UserError
from lineside.core.records import Finding, Floats, Outcome, Record, channel_key

KIND = "multivariate"
_LABELS = {"high": "shift", "low": "shift", "wider": "spread", "narrower": "spread", "out of step": "relation"}


class MultivariateSettings(LearnedSettings, frozen=True, kw_only=True):
    """A check of the kind `multivariate`."""

    takes = "row"

    def build(self, fitted: Fitted | None) -> Check:
        assert fitted is not None
        return Multivariate(fitted, fitted.budget(self.false_alarm_every))


def subgroup_of(record: Record) -> str:
    """Return the value of the record's `subgroup` channel, or "" if it has none."""
    for name, value in record.values.items():
        if len(name) == len(SUBGROUP) and channel_key(name) == SUBGROUP:
            return category(value)
    return ""


class _ProcessState(Struct):
    """What the check stores to carry on after a restart. A new field needs a default."""

    columns: list[Column]
    variables: list[ProcessVariable]
    rows: list[list[float]]
    filled: int
    subgroup: str
    standing: Finding | None
    calm: int
    plain: int = 0
    back: int = 0


class Multivariate(Check):
    """Scores each row with the windows that end at it, and warns from a high score until the process is back."""

    def __init__(self, fitted: Fitted, every: float) -> None:
        self._fitted, self._card = fitted, fitted.settings(ProcessCard)
        try:
            self._baseline = ProcessBaseline.from_card(self._card.baseline)
        except ValueError as error:
            raise UserError(f"{fitted.model.name}: the model's card is damaged: {error}") from error
        self._columns, self._moves = Columns(self._card.columns), MoveFinder(self._card, self._baseline)
        self._length = self._baseline.windows[-1].rows
        self._alarm = ProcessAlarm(
            *limits(fitted.card.calibrations["score"], every), self._length, self._card.subgroups
        )
        self._recent: Floats = np.empty((0, len(self._card.variables)))
        self._filled, self._subgroup = 0, ""  # of the subgroup under way

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        findings = []
        for start in range(0, len(records), MAX_BATCH_ROWS):
            batch = records[start : start + MAX_BATCH_ROWS]
            matrix, faults = read_rows(self._columns, batch)
            sound = [place for place, fault in enumerate(faults) if not fault]
            judged: list[Finding] = []
            while rest := sound[len(judged) :]:
                judged += self._judge_rows(matrix[rest], [batch[place] for place in rest])
            findings += among_unjudged(KIND, faults, judged)
        return findings

    def _judge_rows(self, matrix: Floats, records: list[Record]) -> list[Finding]:
        """Judge the rows, or only those before one at which the longest window starts anew."""
        rows = np.concatenate([self._recent, as_variables(matrix, self._card.variables)])
        at = np.arange(len(self._recent), len(rows))
        filled = (
            [self._place_in_subgroup(record) for record in records]
            if self._card.subgroups
            else [self._length] * len(at)
        )
        floor = np.maximum(at + 1 - filled, 0)
        evidence = self._baseline.evidence(self._baseline.surprises(rows), at, floor)
        features = self._baseline.statistics(evidence)
        if self._fitted.card.labels:
            features = np.hstack([features, self._baseline.signature(evidence)])
        self._recent = rows[-self._length - 1 :].copy()

        alarm, scores = self._alarm, self._scores(features)
        may_end_early = self._card.ends_early and (alarm.standing or max(scores) > alarm.start)
        short_scores = self._short_scores(features, evidence) if may_end_early else None
        findings: list[Finding] = []
        for row, score in enumerate(scores):
            if short_scores and alarm.is_plainly_over(short_scores[row]):
                self._recent = rows[max(at[row] - self._baseline.windows[-2].rows, 0) : at[row]].copy()
                break
            is_calm = alarm.is_calm(score) and filled[row] == self._length
            if not math.isfinite(score):
                findings.append(Finding(check=KIND, outcome=Outcome.UNJUDGED, reason="the model gave no number"))
            elif score > alarm.start:
                alarm.standing = self._warning(score, evidence, row, features, rows[floor[row] : at[row] + 1])
                findings.append(alarm.standing)
            elif alarm.standing and not is_calm:
                # The evidence is now too weak to say anew what moved.
                reason = f"earlier, {alarm.standing.reason}"
                findings.append(structs.replace(alarm.standing, score=score, reason=reason))
            else:
                alarm.end()
                findings.append(Finding(check=KIND, outcome=Outcome.OK, score=score))
        return findings

    def _scores(self, features: Floats) -> list[float]:
        scores: list[float] = self._fitted.run(features, ["score"])[0].ravel().tolist()
        return scores

    def _short_scores(self, features: Floats, evidence: list[WindowEvidence]) -> list[float]:
        """Return what the rows would score if the longest window showed nothing."""
        first = self._baseline.statistics(evidence[:-1]).shape[1]
        without = features.copy()
        without[:, first : first + self._baseline.statistics(evidence[-1:]).shape[1]] = 0
        return self._scores(without)

    def _place_in_subgroup(self, record: Record) -> int:
        """Return the record's place in its subgroup, from 1."""
        subgroup = subgroup_of(record)
        self._filled = self._filled % self._length + 1 if subgroup == self._subgroup else 1
        self._subgroup = subgroup
        return self._filled

    def _warning(
        self, score: float, evidence: list[WindowEvidence], row: int, features: Floats, recent: Floats
    ) -> Finding:
        """Return the warning for one row, which says what moved and names a known fault if it is like one."""
        moves = self._moves.find(evidence, row)
        label, reason = _LABELS[moves[0].change], self._moves.words(moves, recent)
        if known := self._fitted.card.labels:
            fault = int(self._fitted.run(features[row : row + 1], ["fault"])[0].item())
            if fault:  # the first class is everything else
                label, reason = known[fault - 1], f"like {known[fault - 1]}: {reason}"
        details = {"moved": [{"channel": self._moves.name(move), "change": move.change} for move in moves]}
        return Finding(check=KIND, outcome=Outcome.WARN, label=label, score=score, reason=reason, details=details)

    def state(self) -> Any:
        card, alarm = self._card, self._alarm
        rows = self._recent.tolist()
        state = _ProcessState(
            card.columns,
            card.variables,
            rows,
            self._filled,
            self._subgroup,
            alarm.standing,
            alarm.calm,
            alarm.plain,
            alarm.back,
        )
        return msgspec.to_builtins(state)

    def restore(self, state: Any) -> None:
        try:
            saved = msgspec.convert(state, _ProcessState)
        except msgspec.ValidationError:
            return
        if (saved.columns, saved.variables) == (self._card.columns, self._card.variables):
            self._recent = np.array(saved.rows[-self._length - 1 :]).reshape(-1, len(saved.variables))
            self._filled, self._subgroup = min(saved.filled, self._length), saved.subgroup
            alarm = self._alarm
            alarm.standing, alarm.calm, alarm.plain, alarm.back = saved.standing, saved.calm, saved.plain, saved.back

    def summary(self) -> dict[str, Any]:
        rows = {"subgroup_rows": self._length} if self._card.subgroups else {"window_rows": self._length}
        return {**rows, "threshold": self._alarm.start, "warning": self._alarm.standing is not None}
