"""The pattern check's warnings, in the plant's words and units."""

from typing import Any

from lineside.checks.pattern.baseline import Baseline
from lineside.checks.pattern.drift import Mark, StandingDrift, either_way
from lineside.checks.pattern.fits import SPREAD
from lineside.core.numbers import format_number
from lineside.core.records import Finding, Outcome, Record, channel_words

KIND = "pattern"
OUTLIER = "outlier"
STUCK = "stuck"

_WHAT = {
    "shift-up": "has shifted up by {size}",
    "shift-down": "has shifted down by {size}",
    "trend-up": "is rising by {size} a part",
    "trend-down": "is falling by {size} a part",
    "systematic": "alternates by {size} either way",
    "cyclic": "cycles by {size} either way, every {period:.0f} parts",
    "stratification": "scatters too little: {size} where {usual} is usual",
    SPREAD: "scatters more: {size} where {usual} is usual",
}


class Wording:
    """Makes the findings for one channel and one baseline."""

    def __init__(self, channel: str, baseline: Baseline, subgroup: int) -> None:
        self._channel, self._baseline, self._subgroup = channel, baseline, subgroup
        # A standing drift is told on every part, so its words are kept until they change.
        self._described_drift: tuple[object, ...] = ()
        self._drift_words: tuple[str, dict[str, Any]] = ("", {})

    def drift(self, drift: StandingDrift, record: Record, parts_in_subgroup: int) -> Finding:
        """Return the warning of a standing drift, on a part that is so far into its subgroup."""
        unit = record.unit(self._channel)
        state = (drift.label, drift.shape, drift.size, drift.period, drift.onset, unit, record.program)
        if state != self._described_drift:
            self._described_drift, self._drift_words = state, self._describe(drift, record)
        what, details = self._drift_words
        parts = drift.age * self._subgroup + parts_in_subgroup
        return Finding(
            check=KIND,
            outcome=Outcome.WARN,
            label=drift.label,
            score=drift.score,
            reason=f"{what}, {_since(drift.onset, parts)}",
            details={**details, "parts_ago": parts - 1},
        )

    def _describe(self, drift: StandingDrift, record: Record) -> tuple[str, dict[str, Any]]:
        """Return the reason and the details of a drift, without how long it has lasted."""
        baseline, unit = self._baseline, record.unit(self._channel)
        size = drift.size * baseline.point_sigma
        if drift.shape.startswith("trend"):
            size /= self._subgroup
        details = self._details(drift.onset, size, unit)
        if drift.period:
            details["period_parts"] = round(drift.period * self._subgroup, 1)
        what = _WHAT[drift.shape].format(
            size=format_number(abs(size), unit, digits=3),
            usual=format_number(either_way(baseline, 1) * baseline.point_sigma, unit, digits=3),
            period=drift.period * self._subgroup,
        )
        return f"{drift.label}: {self._subject(record)} {what}", details

    def outlier(self, record: Record, reading: float, is_wild_itself: bool) -> Finding:
        """Return the warning of a wild reading, or of a later one in its subgroup."""
        unit, mean = record.unit(self._channel), self._baseline.mean
        value, size = format_number(reading, unit), format_number(abs(reading - mean), unit, digits=3)
        usual = format_number(mean, unit, resolution=self._baseline.sigma / 2)
        what = "one wild reading" if is_wild_itself else "after a wild reading"
        side = "above" if reading > mean else "below"
        return Finding(
            check=KIND,
            outcome=Outcome.WARN,
            label=OUTLIER,
            reason=f"{what}: {self._subject(record)} is {value}, {size} {side} the usual {usual}",
            details={**self._details((record.id, record.part), reading - mean, unit), "parts_ago": 0},
        )

    def stuck(self, record: Record, reading: float, onset: Mark, parts: int) -> Finding:
        """Return the warning of a gauge that has shown one value for so many parts."""
        unit = record.unit(self._channel)
        _, first_part = onset
        since = f", since part {first_part}" if first_part else ""
        return Finding(
            check=KIND,
            outcome=Outcome.WARN,
            label=STUCK,
            reason=f"the gauge may be stuck: {self._subject(record)} has been {format_number(reading, unit)} "
            f"for {parts} parts in a row{since}",
            details={**self._details(onset, 0.0, unit), "parts_ago": parts - 1},
        )

    def _subject(self, record: Record) -> str:
        words = channel_words(self._channel)
        return f"{words} in program {record.program}" if record.program else words

    def _details(self, onset: Mark, size: float, unit: str) -> dict[str, Any]:
        record_id, part = onset
        return {
            "onset_record": record_id,
            "onset_part": part,
            "size": _three_digits(size),
            "size_sigma": _three_digits(size / self._baseline.sigma),
            "unit": unit,
        }


def _since(onset: Mark, parts: int) -> str:
    """Name the first part, or else count back to it: a record's number means nothing at the station."""
    _, part = onset
    if part:
        return f"since part {part}"
    return f"over the last {parts} parts" if parts > 1 else "from this part on"


def _three_digits(number: float) -> float:
    return float(f"{number:.3g}")
