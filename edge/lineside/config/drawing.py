"""Finds the drawing's limits among a station's checks."""

from typing import NamedTuple

from lineside.checks.limits import LimitsSettings
from lineside.config.shapes import Config


class LimitPair(NamedTuple):
    """A lower and an upper limit, either of which may be missing."""

    low: float | None = None
    high: float | None = None

    def excludes(self, value: float) -> bool:
        """Whether the value lies outside. One on a limit is inside."""
        return (self.low is not None and value < self.low) or (self.high is not None and value > self.high)


NO_LIMITS = LimitPair()


def drawing_limits(config: Config, source: str, channel: str, program: str, position: str) -> LimitPair:
    """Return the limits beyond which a part is rejected. Those that only warn, or are in shadow, are no drawing's."""
    checks = _limits_checks(config, source, channel, program, position)
    return _tightest([check for check in checks if check.severity != "warn"])


def warning_limits(config: Config, source: str, channel: str, program: str, position: str) -> LimitPair:
    """Return the limits beyond which a part gets a warning."""
    checks = _limits_checks(config, source, channel, program, position)
    return _tightest([check for check in checks if check.severity == "warn"])


def _limits_checks(config: Config, source: str, channel: str, program: str, position: str) -> list[LimitsSettings]:
    station = config.stations.get(config.station_of(source))
    in_force = [check.settings(program, position) for check in station.checks] if station else []
    return [
        check
        for check in in_force
        if isinstance(check, LimitsSettings) and (check.source, check.channel) == (source, channel) and not check.shadow
    ]


def _tightest(checks: list[LimitsSettings]) -> LimitPair:
    lows = [check.low for check in checks if check.low is not None]
    highs = [check.high for check in checks if check.high is not None]
    return LimitPair(max(lows, default=None), min(highs, default=None))
