"""Watches the channels of a joint for drift, under one budget of false alarms."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from lineside.checks.base import Check, CheckSettings
from lineside.checks.joint_drift.baseline import learn_baseline
from lineside.checks.joint_drift.evidence import ChannelState, threshold_for
from lineside.checks.joint_drift.sample import Sample
from lineside.checks.joint_drift.wording import Movement, reason
from lineside.checks.model import Fitted
from lineside.core import joint
from lineside.core.records import ABOUT_CURVE_CHANNELS, LEARNING, PEAK_TORQUE, Curve, Finding, Outcome, Record
from lineside.core.settings import Budget

KIND = "joint-drift"
DRIFT = "drift"
# In the order in which a reason names them. A stored sample has a column for each, so this order stays.
CHANNELS = (
    joint.PREVAILING_TORQUE,
    joint.SEATING_TORQUE,
    joint.SEATING_ANGLE,
    joint.ANGLE_AFTER_SEATING,
    joint.GRADIENT,
    joint.WORK,
    PEAK_TORQUE,
)
STAGE_CURVES = 50  # judging starts with a baseline of this many, which is learned again with each as many more
BASELINE_CURVES = 200
_MOSTLY = 0.8  # a channel is watched if this share of the baseline's curves have it
_WORTH_NAMING = 0.5  # beside a channel that warns, others are named from this share of the threshold
_LARGEST = 1e30  # past this a value is an error code


class JointDriftSettings(CheckSettings, frozen=True, kw_only=True):
    """A check of the kind `joint-drift`."""

    takes = "curve"

    by_position: bool = True
    false_alarm_every: Budget = 1000

    def budget(self, trained_for: float | None) -> float | None:
        return self.false_alarm_every

    def build(self, fitted: Fitted | None) -> Check:
        return JointDrift(self.false_alarm_every, names_position=self.by_position)


class _DriftState(Struct, array_like=True):
    sample: Sample | None  # None once the baseline is complete
    baseline_curves: int = 0
    channels: dict[str, ChannelState] = {}  # those that are watched


def _fresh_state() -> _DriftState:
    return _DriftState(Sample([math.nan] * len(CHANNELS)))


class JointDrift(Check):
    """Learns each channel's baseline from the first curves, and warns while the evidence of a drift stands."""

    def __init__(self, every: float, *, names_position: bool = True) -> None:
        self._every, self._threshold, self._names_position = every, threshold_for(every), names_position
        self._state = _fresh_state()

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        return [self.judge_one(record) for record in records]

    def judge_one(self, record: Record) -> Finding:
        if not isinstance(record, Curve) or not len(record.torque_nm):
            return _unjudged("no-curve", "there is no curve, only final values")
        values = _values_of(record)
        if joint.WORK not in values:  # which every true curve has
            return _unjudged("faulty", record.joint.why_missing or "the curve's numbers are too large to judge")
        if not self._state.baseline_curves:
            self._learn(values)
            return self._learning()

        score, warns = 0.0, False
        for name, channel in self._state.channels.items():
            if name in values:
                channel.add(values[name], record, self._threshold)
            for lean in (channel.falling, channel.rising):
                if lean:
                    score, warns = max(score, lean.evidence), warns or lean.warns
        if warns:
            return self._warning(record, score)
        self._learn(values)
        return Finding(check=KIND, outcome=Outcome.OK, score=round(score, 3))

    def _learn(self, values: dict[str, float]) -> None:
        """Add a curve to the sample, and at the end of each stage learn the baseline from all of it."""
        state = self._state
        if state.sample is None:
            return
        state.sample.add([values.get(name, math.nan) for name in CHANNELS])
        if len(state.sample) < state.baseline_curves + STAGE_CURVES:
            return
        state.baseline_curves = len(state.sample)
        for name, column in zip(CHANNELS, state.sample.values().T, strict=True):
            known = column[np.isfinite(column)]
            if len(known) < _MOSTLY * len(column):
                state.channels.pop(name, None)
            elif name in state.channels:
                state.channels[name].baseline = learn_baseline(known)
            else:
                state.channels[name] = ChannelState(learn_baseline(known))
        if state.baseline_curves >= BASELINE_CURVES:
            state.sample = None

    def _learning(self) -> Finding:
        needed = self._curves_needed()
        progress = f"curves still needed: {needed}" if needed else "done; judging starts with the next curve"
        return _unjudged(LEARNING, f"learning the baseline: {progress}", parts_needed=needed)

    def _curves_needed(self) -> int:
        state = self._state
        return 0 if state.baseline_curves or state.sample is None else STAGE_CURVES - len(state.sample)

    def _warning(self, record: Record, score: float) -> Finding:
        state = self._state
        if state.sample is not None:
            # The curves that led up to a drift must not be learned as usual.
            state.sample.keep_first(state.baseline_curves)
        movements = self._movements()
        return Finding(
            check=KIND,
            outcome=Outcome.WARN,
            label=DRIFT,
            score=round(score, 3),
            reason=reason(movements, record.program, record.position if self._names_position else ""),
            details={"movements": [movement.details() for movement in movements]},
        )

    def _movements(self) -> list[Movement]:
        """Return the channels that warn, and after them those that are well on their way."""
        movements = [
            Movement(name, channel.baseline, lean, rising)
            for name in CHANNELS
            if (channel := self._state.channels.get(name))
            for lean, rising in ((channel.falling, False), (channel.rising, True))
            if lean and (lean.warns or lean.evidence > _WORTH_NAMING)
        ]
        return sorted(movements, key=lambda movement: not movement.lean.warns)

    def state(self) -> Any:
        return msgspec.to_builtins(self._state, builtin_types=[bytes])

    def restore(self, state: Any) -> None:
        self._state = msgspec.convert(state, _DriftState, builtin_types=[bytes])

    def relearn(self) -> bool:
        self._state = _fresh_state()
        return True

    def summary(self) -> dict[str, Any]:
        state = self._state
        return {
            "false_alarm_every": self._every,
            "learns_baseline": True,
            "parts_needed": self._curves_needed(),
            "baseline_curves": state.baseline_curves,
            "baseline_is_complete": state.sample is None,
            "threshold": 1.0,  # of the score
            "usual": {
                name: {"value": float(f"{channel.baseline.mean:.5g}"), "unit": ABOUT_CURVE_CHANNELS[name].unit}
                for name, channel in state.channels.items()
            },
            "movements": [movement.details() for movement in self._movements() if movement.lean.warns],
        }


def _values_of(curve: Curve) -> dict[str, float]:
    """Return the channels that this curve has."""
    values = curve.joint.values | {PEAK_TORQUE: curve.joint.peak_nm}
    return {name: value for name, value in values.items() if -_LARGEST < value < _LARGEST}


def _unjudged(label: str, reason: str, **details: Any) -> Finding:
    return Finding(check=KIND, outcome=Outcome.UNJUDGED, label=label, reason=reason, details=details)
