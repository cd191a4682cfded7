"""Judges the whole curve: by how unlike the good curves it is and, where faults were labelled, by a forest's vote."""

import math
from collections.abc import Sequence
from operator import truediv
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from lineside.checks.base import Check, LearnedSettings
from lineside.checks.model import Fitted
from lineside.checks.tightening.curve_ends import cut_short
from lineside.checks.tightening.features import Featuriser
from lineside.checks.tightening.good_band import BandComparer
from lineside.checks.tightening.learned import Learned, thresholds
from lineside.checks.tightening.red_runs import RedRun, RedRuns
from lineside.core.aligned import Aligned
from lineside.core.errors import UserError
from lineside.core.numbers import format_number
from lineside.core.records import Curve, Finding, Floats, Outcome, Record

ABNORMAL = "abnormal"
_OUTPUTS = ["scores"]
_WORTH_SAYING = 0.25  # a second departure is named if it has this share of the first one's size


class TighteningSettings(LearnedSettings, frozen=True, kw_only=True):
    takes = "curve"
    raises = "nok"

    def build(self, fitted: Fitted | None) -> Check:
        if fitted is None:
            raise UserError("a tightening check needs a `model`; make one with `lineside train tightening`")
        return Tightening(fitted, fitted.budget(self.false_alarm_every))


def good_band(fitted: Fitted, curve: Curve) -> tuple[Floats, Floats, Floats]:
    """Return angle, low torque and high torque, to draw under this curve. All three are empty if it is no curve."""
    if curve.flaw():
        return np.empty(0), np.empty(0), np.empty(0)
    learned = fitted.settings(Learned)
    return BandComparer(learned.windows, learned.band).placed(Aligned(curve))


class _TighteningState(Struct):
    model_sha256: str  # what was red to one model says nothing of the next
    runs: dict[str, RedRun]


class Tightening(Check):
    def __init__(self, fitted: Fitted, every: float) -> None:
        self._fitted, self._every = fitted, every
        self._learned = learned = fitted.settings(Learned)
        self._features = Featuriser(learned.windows)
        self._comparer = BandComparer(learned.windows, learned.band)
        self._thresholds = [
            thresholds(fitted.card, learned.shares, coarseness, every) for coarseness in range(len(learned.ends))
        ]
        self._reds = RedRuns()

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        # One by one, as a batch would round differently from a live run and could tip a verdict.
        return [self.judge_one(record) for record in records]

    def judge_one(self, record: Record) -> Finding:
        with np.errstate(all="ignore"):
            return self._finding(record)

    def _finding(self, record: Record) -> Finding:
        if not isinstance(record, Curve) or not len(record.torque_nm):
            return _unjudged("no-curve", "there is no curve, only final values")
        curve, learned = record.aligned, self._learned
        coarseness = learned.windows.coarseness(curve)
        if coarseness >= len(self._thresholds):
            samples = f"{len(record.torque_nm)} samples for {format_number(curve.total_deg, 'deg', digits=4)}"
            return _unjudged("too-coarse", f"the curve is too coarse to judge: it has {samples}")

        row = self._fitted.run(self._features(curve)[None], _OUTPUTS)[0].tolist()[0]
        unlikeness, votes = row[: len(learned.shares)], row[len(learned.shares) :]
        if not math.isfinite(sum(unlikeness)):
            return _unjudged("faulty", "the curve's numbers are too large to judge")
        limits = self._thresholds[coarseness]
        score = max(map(truediv, (*unlikeness, sum(votes)), limits))
        if why := cut_short(learned.ends[coarseness], record, curve, abnormal=score > 1):
            return _unjudged("cut-short", f"the curve is cut short: {why}")
        if score > 1:
            return self._red(record, curve, score, self._fault_named(votes, most_votes=limits[-1]))
        if self._reds.runs:
            self._reds.add_good(record)
        return Finding(check="tightening", outcome=Outcome.OK, score=round(score, 4))

    def _fault_named(self, votes: list[float], most_votes: float) -> str | None:
        """Return the labelled fault that has an alarm's worth of votes, or most of the votes of an alarm."""
        for_named_faults, in_all = votes[:-1], sum(votes)
        most = max(for_named_faults, default=0.0)
        if most > min(most_votes, 0.5) or (in_all > most_votes and most > in_all / 2):
            return self._learned.faults[votes.index(most)]
        return None

    def _red(self, record: Curve, curve: Aligned, score: float, fault: str | None) -> Finding:
        departures = self._comparer.departures(curve)
        first = departures[0]
        words = [first.words, *(other.words for other in departures[1:2] if other.size > _WORTH_SAYING * first.size)]
        ways = [departure.way for departure in departures if departure.size > 0]
        shape = f"its shape is like the faults labelled {fault}" if fault else "its shape is unusual"
        if not ways:
            words.append(shape)
        if fault or not ways:
            ways.append(shape)
        details: dict[str, Any] = {"from_deg": first.from_deg, "to_deg": first.to_deg, "percent": first.percent}
        if change := self._reds.add_red(record, ways):
            words.append(change.words())
            details["process_changed"] = msgspec.to_builtins(change)
        return Finding(
            check="tightening",
            outcome=Outcome.NOK,
            label=fault or ABNORMAL,
            score=round(score, 4),
            reason="; ".join(words),
            details=details,
        )

    def state(self) -> Any:
        if not self._reds.runs:
            return None
        return msgspec.to_builtins(_TighteningState(self._fitted.model.sha256, self._reds.runs))

    def restore(self, state: Any) -> None:
        old = msgspec.convert(state, _TighteningState | None)
        self._reds.runs = old.runs if old and old.model_sha256 == self._fitted.model.sha256 else {}

    def summary(self) -> dict[str, Any]:
        change = self._reds.change()
        return {
            "false_alarm_every": self._every,
            "faults": self._learned.faults,
            "process_changed": msgspec.to_builtins(change),
            "notes": [change.words()] if change else [],
        }


def _unjudged(label: str, reason: str) -> Finding:
    return Finding(check="tightening", outcome=Outcome.UNJUDGED, label=label, reason=reason)
