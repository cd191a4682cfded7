"""The drawing's limits. They work from the first part, and a value on a limit is inside."""

import math
from collections.abc import Sequence
from typing import Any

from lineside.checks.base import Check, CheckSettings
from lineside.checks.model import Fitted
from lineside.core.numbers import format_number
from lineside.core.records import Finding, Outcome, Record, channel_words


class LimitsSettings(CheckSettings, frozen=True, kw_only=True):
    """A check of the kind `limits`."""

    takes = "channel"
    raises = "nok"

    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if not all(math.isfinite(limit) for limit in (self.low, self.high) if limit is not None):
            raise ValueError("`low` and `high` must be finite; leave one out for a one-sided limit")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"`low` ({self.low}) must not be above `high` ({self.high})")

    def complete(self) -> bool:
        return self.low is not None or self.high is not None

    def build(self, fitted: Fitted | None) -> Check:
        return Limits(self)


_INSIDE = Finding(check="limits", outcome=Outcome.OK)


class Limits(Check):
    """Gives `nok` for a value outside the limits, and remembers nothing."""

    def __init__(self, settings: LimitsSettings) -> None:
        self._settings = settings
        self._low = -math.inf if settings.low is None else settings.low
        self._high = math.inf if settings.high is None else settings.high
        self._channel_words = channel_words(settings.channel)
        self._too_low = f"is below the limit of {format_number(self._low, digits=10)}"
        self._too_high = f"is above the limit of {format_number(self._high, digits=10)}"

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        return [self.judge_one(record) for record in records]

    def judge_one(self, record: Record) -> Finding:
        channel = self._settings.channel
        value = record.number(channel)
        if not math.isfinite(value):
            return Finding(check="limits", outcome=Outcome.UNJUDGED, reason=record.why_no_number(channel))
        if self._low <= value <= self._high:
            return _INSIDE
        if value < self._low:
            label, limit, words = "low", self._low, self._too_low
        else:
            label, limit, words = "high", self._high, self._too_high
        measured = format_number(value, record.unit(channel), apart_from=[limit])
        reason = f"{self._channel_words} {measured} {words}"
        return Finding(check="limits", outcome=Outcome.NOK, label=label, reason=reason)

    def summary(self) -> dict[str, Any]:
        return {"low": self._settings.low, "high": self._settings.high}
