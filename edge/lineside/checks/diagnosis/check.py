"""Names a known fault from one part's measurements, and says `unknown` for anything else that is not good."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lineside.checks.base import Check, LearnedSettings
from lineside.checks.columns import UNSEEN
from lineside.checks.diagnosis.features import OUTPUTS, UNKNOWN, AnswerRule, DiagnosisCard, Scaler
from lineside.checks.model import Fitted
from lineside.core.errors import UserError
from lineside.core.numbers import format_number
from lineside.core.records import Finding, Floats, Outcome, Record, channel_words
from lineside.core.settings import Budget

KIND = "diagnosis"
MAX_NAMED_CHANNELS = 3
NOTABLE_SIGMAS = 3.0  # a measurement that is nearer to the usual is not named
FAR_SIGMAS = 100.0


class DiagnosisSettings(LearnedSettings, frozen=True, kw_only=True):
    """A check of the kind `diagnosis`."""

    takes = "row"
    raises = "nok"

    unknown_every: Budget | None = None  # parts with a known fault to one that is called `unknown`

    def build(self, fitted: Fitted | None) -> Check:
        if fitted is None:
            raise UserError("a diagnosis check needs a `model`: make one with `lineside train diagnosis`")
        return Diagnosis(self, fitted)


class Diagnosis(Check):
    """Judges each part by itself, and remembers nothing."""

    def __init__(self, settings: DiagnosisSettings, fitted: Fitted) -> None:
        self._fitted, self._labels = fitted, fitted.card.labels
        self._card = fitted.settings(DiagnosisCard)
        self._scaler = Scaler(self._card)
        self._every = fitted.budget(settings.false_alarm_every)
        self._rule = AnswerRule(
            fitted.card.calibrations, len(self._labels), self._card.has_good, self._every, settings.unknown_every
        )
        columns = self._card.columns
        self._text_columns = [place for place, column in enumerate(columns) if column.categories]
        self._owners = self._scaler.columns.owners
        self._numeric = np.array([not columns[owner].categories for owner in self._owners])

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        matrix, faults = self._scaler.columns.matrix(records)
        features = self._scaler.features(matrix)
        remoteness, nearness, lean = self._fitted.run(features, OUTPUTS)
        is_finite = np.isfinite(remoteness + nearness + lean).all(axis=1).tolist()
        answers = zip(*(answer.tolist() for answer in self._rule(remoteness, nearness, lean)), strict=True)
        scores = remoteness.astype(float).round(4).tolist()
        findings = []
        for row, (nearest, fault, known, good) in enumerate(answers):
            if faults[row] or not is_finite[row]:
                reason = faults[row] or "the model gave no number"
                findings.append(Finding(check=KIND, outcome=Outcome.UNJUDGED, reason=reason))
                continue
            details: dict[str, Any] = {"nearest": self._labels[nearest]}
            unseen = [self._card.columns[place].name for place in self._text_columns if matrix[row, place] == UNSEEN]
            if unseen:
                label, reason = UNKNOWN, f"{unseen[0]} has a value that the model was not trained on"
            elif good:
                label, reason = self._labels[0], ""
            else:
                details["channels"] = self._furthest(matrix[row], features[row])
                label = self._labels[fault] if known else UNKNOWN
                reason = self._reason(self._labels[fault], known, details["channels"])
            outcome = Outcome.NOK if reason else Outcome.OK
            score = scores[row][0 if self._card.has_good else fault]
            findings.append(
                Finding(check=KIND, outcome=outcome, label=label, score=score, reason=reason, details=details)
            )
        return findings

    def _furthest(self, values: Floats, features: Floats) -> list[dict[str, Any]]:
        """Return the measurements that are far from those of good parts, the furthest first."""
        sigmas = np.abs(features) * self._numeric
        return [
            {
                "channel": self._card.columns[self._owners[place]].name,
                "value": float(values[self._owners[place]]),
                "unit": self._card.columns[self._owners[place]].unit,
                "usual": self._card.mean[place],
                "sigmas": round(float(features[place]), 1),
            }
            for place in np.argsort(-sigmas)[:MAX_NAMED_CHANNELS].tolist()
            if sigmas[place] >= NOTABLE_SIGMAS
        ]

    def _reason(self, fault: str, known: bool, channels: list[dict[str, Any]]) -> str:
        if known:
            what = f"looks like the known fault {fault}"
        elif self._card.has_good and len(self._labels) == 1:
            what = "unlike the good parts"
        elif self._card.has_good:
            what = f"unlike the good parts and every known fault (nearest: {fault})"
        else:
            what = f"unlike every known fault (nearest: {fault})"
        if channels:
            return f"{what}: {', '.join(map(_describe_departure, channels))}"
        return f"{what}: no measurement is far out alone, but their combination is" if self._card.has_good else what

    def summary(self) -> dict[str, Any]:
        faults = self._labels[1:] if self._card.has_good else self._labels
        return {"faults": faults, "false_alarm_every": self._every}


def _describe_departure(far: dict[str, Any]) -> str:
    """Say how far a measurement is from the usual. Beyond some dozens, a count of σ means nothing to anyone."""
    sigmas, side = abs(far["sigmas"]), "above" if far["sigmas"] > 0 else "below"
    size = format_number(sigmas, "σ", digits=2) if sigmas < FAR_SIGMAS else "far"
    usual = format_number(far["usual"], far["unit"], resolution=abs(far["value"] / 20 - far["usual"] / 20))
    value = format_number(far["value"], far["unit"], digits=10)
    return f"{channel_words(far['channel'])} {value} is {size} {side} the usual {usual}"
