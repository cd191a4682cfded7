"""A Shewhart chart of single values with a given mean and σ, and those of Nelson's rules that are switched on."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from lineside.checks.base import Check, CheckSettings
from lineside.checks.model import Fitted
from lineside.checks.natural_zero import lower_control_limit
from lineside.checks.spc.nelson import MEMORY, RULES, breaks, standardise
from lineside.core.numbers import format_number
from lineside.core.records import Finding, Outcome, Record, channel_words

_MAX_Z = 1e9  # keeps an absurd reading finite through the arithmetic
_FAR_SIGMAS = 100  # beyond this, a count of σ means nothing to anyone
# By rule: the readings to one alarm, where they are normal, independent, and have the given mean and σ. A run of points
# that break a rule is one alarm. Counted in 40 million simulated readings.
_FALSE_ALARM_EVERY = {1: 371, 2: 511, 3: 419, 4: 602, 5: 499, 6: 267, 7: 971, 8: 14_300}


class SpcSettings(CheckSettings, frozen=True, kw_only=True):
    """A check of the kind `spc`."""

    takes = "channel"

    mean: float
    sigma: Annotated[float, Meta(gt=0)]
    rules: Annotated[tuple[Annotated[int, Meta(ge=1, le=8)], ...], Meta(min_length=1)] = (1,)

    def __post_init__(self) -> None:
        if not math.isfinite(self.mean) or not math.isfinite(self.sigma):
            raise ValueError("`mean` and `sigma` must be finite")

    def budget(self, trained_for: float | None) -> float:
        """Add up the rules' own rates. That is up to a fifth too many alarms, since one run can break two rules."""
        return round(1 / sum(1 / _FALSE_ALARM_EVERY[rule] for rule in set(self.rules)))

    def build(self, fitted: Fitted | None) -> Check:
        return Spc(self)


_IN_CONTROL = Finding(check="spc", outcome=Outcome.OK)


class Spc(Check):
    """Tries the rules on each reading, and keeps the few latest ones that they look back on."""

    def __init__(self, settings: SpcSettings) -> None:
        self._settings = settings
        self._rules = sorted(set(settings.rules))
        self._recent: list[float] = []
        self._has_been_negative = False

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        channel, mean, sigma = self._settings.channel, self._settings.mean, self._settings.sigma
        values = [record.number(channel) for record in records]
        rows = [row for row, value in enumerate(values) if math.isfinite(value)]
        findings = [_IN_CONTROL] * len(records)
        if len(rows) < len(records):
            for row in set(range(len(records))).difference(rows):
                reason = records[row].why_no_number(channel)
                findings[row] = Finding(check="spc", outcome=Outcome.UNJUDGED, reason=reason)
        series = self._recent + [values[row] for row in rows]
        bounded = np.minimum(np.maximum(series, mean - _MAX_Z * sigma), mean + _MAX_Z * sigma)
        z = standardise(bounded, mean, sigma)
        broken: dict[int, list[int]] = {}
        for number in self._rules:
            for point in breaks(z, number)[len(self._recent) :].nonzero()[0].tolist():
                broken.setdefault(point, []).append(number)
        for point, numbers in broken.items():
            findings[rows[point]] = self._warning(records[rows[point]], float(z[len(self._recent) + point]), numbers)
        self._recent = series[-MEMORY:]
        self._has_been_negative |= min(series, default=0) < 0
        return findings

    def _warning(self, record: Record, z: float, numbers: list[int]) -> Finding:
        channel = self._settings.channel
        measured = format_number(record.number(channel), record.unit(channel), digits=10)
        if abs(z) < _FAR_SIGMAS:
            measured += f" ({format_number(z, resolution=0.1, signed=True)}σ)"
        rules = "; ".join(f"rule {number}, {RULES[number].text}" for number in numbers)
        return Finding(
            check="spc",
            outcome=Outcome.WARN,
            label=f"rule {numbers[0]}",
            score=z,
            reason=f"{channel_words(channel)} {measured} breaks {rules}",
            details={"rules": numbers},
        )

    def state(self) -> Any:
        return {"recent": self._recent, "has_been_negative": self._has_been_negative}

    def restore(self, state: Any) -> None:
        saved = state if isinstance(state, dict) else {}
        self._recent, self._has_been_negative = list(saved.get("recent", [])), saved.get("has_been_negative", False)

    def summary(self) -> dict[str, Any]:
        mean, sigma = self._settings.mean, self._settings.sigma
        lower = lower_control_limit(mean - 3 * sigma, mean, self._has_been_negative)
        return {"mean": mean, "sigma": sigma, "lcl": lower, "ucl": mean + 3 * sigma, "rules": self._rules}
