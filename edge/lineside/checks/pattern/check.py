"""Drift on one gauge: warns early, names the pattern, and keeps to a budget of false alarms."""

import logging
import math
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from lineside.checks.base import Check, LearnedSettings
from lineside.checks.model import Fitted
from lineside.checks.natural_zero import lower_control_limit
from lineside.checks.pattern.baseline import MIN_POINTS, Baseline, Given
from lineside.checks.pattern.learner import MAX_PARTS, Learner, LearnerState
from lineside.checks.pattern.model import PatternModel
from lineside.checks.pattern.sample import AUTOCORRELATIONS
from lineside.checks.pattern.watch import Watch, WatchState
from lineside.checks.pattern.windows import WholeWindows
from lineside.checks.pattern.wording import KIND
from lineside.core.numbers import format_number
from lineside.core.records import LEARNING, VALUE, Finding, Outcome, Record

log = logging.getLogger(__name__)

LARGEST = 1e30  # a reading past this is an error code, and its square would overflow
_PIECE = 512  # records at a time, so that the detector's matrices stay in the cache
_BASELINE_PARTS, _BASELINE_SUBGROUPS = 200, 50  # by default, whichever is more
_CONTROL_SIGMAS = 3
_ALL_EQUAL = "all readings so far are the same, so the gauge is stuck or too coarse to show sigma"


class PatternSettings(LearnedSettings, frozen=True, kw_only=True):
    """A check of the kind `pattern`."""

    takes = "channel"
    shipped_model = "pattern.onnx"

    mean: Annotated[float, Meta(ge=-LARGEST, le=LARGEST)] | None = None
    sigma: Annotated[float, Meta(ge=1 / LARGEST, le=LARGEST)] | None = None  # of single parts
    autocorrelation: Annotated[float, Meta(ge=AUTOCORRELATIONS[0], le=AUTOCORRELATIONS[1])] | None = None
    subgroup: Annotated[int, Meta(ge=1, le=25)] = 1
    baseline_parts: Annotated[int, Meta(ge=MIN_POINTS, le=MAX_PARTS)] | None = None

    def __post_init__(self) -> None:
        if self.baseline_parts and self.baseline_parts < MIN_POINTS * self.subgroup:
            least = MIN_POINTS * self.subgroup
            raise ValueError(f"`baseline_parts` must be at least {least}, which is {MIN_POINTS} subgroups")

    def build(self, fitted: Fitted | None) -> Check:
        assert fitted
        model = PatternModel(fitted)
        if not self.channel and model.settings.columns:
            return WholeWindows(model)
        return Pattern(self, model, fitted.budget(self.false_alarm_every))


class _PatternState(Struct):
    """What the check stores, to carry on after a restart."""

    learned: LearnerState
    watched: WatchState | None
    has_been_negative: bool = False


class Pattern(Check):
    """Learns a channel's baseline from its first readings, and hands all later ones to a `Watch`."""

    def __init__(self, settings: PatternSettings, model: PatternModel, every: float) -> None:
        self._model, self._every = model, every
        self._channel, self._subgroup = settings.channel or VALUE, settings.subgroup
        parts = settings.baseline_parts or max(_BASELINE_PARTS, _BASELINE_SUBGROUPS * settings.subgroup)
        given = Given(settings.mean, settings.sigma, settings.autocorrelation, settings.subgroup)
        self._learner = Learner(given, math.ceil(parts / settings.subgroup) * settings.subgroup)
        self._watch = self._new_watch(None)
        self._has_been_negative = False

    def judge_one(self, record: Record) -> Finding:
        watch, reading = self._watch, record.number(self._channel)
        if watch is None or not -LARGEST < reading < LARGEST:
            return super().judge_one(record)
        self._has_been_negative |= reading < 0
        finding = watch.judge_one(record, reading)
        if not self._learner.learning.frozen:
            self._review_baseline(watch, [reading])
        return finding

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        readings = [record.number(self._channel) for record in records]
        sound = [place for place, reading in enumerate(readings) if -LARGEST < reading < LARGEST]
        if len(sound) < len(records):
            judged = dict(zip(sound, self.judge([records[place] for place in sound]), strict=True))
            return [judged.get(place) or self._no_number(record) for place, record in enumerate(records)]
        self._has_been_negative |= min(readings, default=0) < 0
        findings: list[Finding] = []
        while (start := len(findings)) < len(records):
            # The baseline can change only after the last reading of a piece.
            end = start + min(self._learner.room, _PIECE)
            if self._watch:
                findings += self._judge_piece(self._watch, records[start:end], readings[start:end])
            else:
                findings += self._learn_piece(readings[start:end])
        return findings

    def _no_number(self, record: Record) -> Finding:
        return Finding(check=KIND, outcome=Outcome.UNJUDGED, reason=record.why_no_number(self._channel))

    def _judge_piece(self, watch: Watch, records: Sequence[Record], readings: list[float]) -> list[Finding]:
        """Judge the readings, and start a new watch if they have changed the baseline."""
        findings = watch.judge(records, readings)
        if not self._learner.learning.frozen:
            self._review_baseline(watch, readings)
        return findings

    def _review_baseline(self, watch: Watch, judged_readings: list[float]) -> None:
        """Let a given baseline, whose shape is still open, learn from readings that it has judged."""
        self._learner.add(judged_readings)
        if self._learner.learning.baseline is not watch.baseline:
            self._watch = self._new_watch(watch.state())

    def _learn_piece(self, readings: list[float]) -> list[Finding]:
        """Add the readings to the baseline, and return findings that say how far learning has come."""
        needed = self._learner.room
        self._learner.add(readings)
        self._watch = self._new_watch(None)
        countdown = range(needed - 1, needed - 1 - len(readings), -1)
        findings = [_still_learning(f"parts still needed: {left}", left) for left in countdown]
        if self._learner.has_only_equal_readings():
            findings[-1] = _still_learning(_ALL_EQUAL, 1)
        elif self._watch:
            baseline = self._watch.baseline
            mean = format_number(baseline.mean, resolution=baseline.sigma / 10)
            result = f"done, mean {mean} and sigma {format_number(baseline.sigma, digits=3)}"
            findings[-1] = _still_learning("; ".join([result, "judging starts with the next part", *baseline.notes]), 0)
        return findings

    def _new_watch(self, past: WatchState | None) -> Watch | None:
        """Return a watch on the present baseline that carries on from `past`, or None while there is no baseline."""
        if not (baseline := self._learner.learning.baseline):
            return None
        return Watch(self._model, baseline, self._channel, self._subgroup, self._every, past)

    def state(self) -> Any:
        watched = self._watch.state() if self._watch else None
        return msgspec.to_builtins(_PatternState(self._learner.learning, watched, self._has_been_negative))

    def restore(self, state: Any) -> None:
        try:
            old = msgspec.convert(state, _PatternState)
        except msgspec.ValidationError as error:
            log.warning(
                "the pattern check on %s cannot read its stored state, and starts again: %s", self._channel, error
            )
            return
        self._has_been_negative = old.has_been_negative
        has_same_settings = self._learner.restore(old.learned)
        self._watch = self._new_watch(old.watched if has_same_settings else None)

    def relearn(self) -> bool:
        if forgot := self._learner.forget():
            self._watch = self._new_watch(None)
        return forgot

    def _lower_limit(self, baseline: Baseline) -> float:
        return lower_control_limit(baseline.reading_at(-_CONTROL_SIGMAS), baseline.mean, self._has_been_negative)

    def summary(self) -> dict[str, Any]:
        learner, watch = self._learner, self._watch
        baseline = learner.learning.baseline
        known = baseline or learner.learning.given
        notes = [_ALL_EQUAL] if learner.has_only_equal_readings() else []
        return {
            "mean": known.mean,
            "sigma": known.sigma,
            "lcl": self._lower_limit(baseline) if baseline else None,
            "ucl": baseline.reading_at(_CONTROL_SIGMAS) if baseline else None,
            "autocorrelation": known.autocorrelation,
            "subgroup": self._subgroup,
            "learns_baseline": learner.learns,
            "parts_needed": 0 if baseline else learner.room,
            "threshold": round(watch.threshold, 3) if watch else None,
            "notes": list(baseline.notes) if baseline else notes,
        }


def _still_learning(progress: str, parts_needed: int) -> Finding:
    reason, details = f"learning the baseline: {progress}", {"parts_needed": parts_needed}
    return Finding(check=KIND, outcome=Outcome.UNJUDGED, label=LEARNING, reason=reason, details=details)
