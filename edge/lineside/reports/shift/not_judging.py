"""Works out when a station was not judging, and why. These are the times at which its lamp flashed, or was dead.

A part that went unjudged also makes the lamp flash until it is acknowledged. That is counted with the alarms, since the
station judges on meanwhile.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from lineside.core.events import ChallengeDue, ChallengeEnded, Checkpoint, Entry, Health
from lineside.journal.selection import Period
from lineside.journal.timeline import Timeline
from lineside.reports.shift.scope import MAX_LISTED, Scope
from lineside.reports.shift.spells import Spells, length_s, merged, without

Why = Literal[
    "not started",
    "stopped",
    "killed",
    "journal ends",
    "clock set",
    "connecting",
    "device down",
    "learning",
    "recording",
    "challenge overdue",
    "challenge failed",
]
JOURNAL = "journal"  # its name among the devices
_CONNECTING_S = 15  # a device that is up so soon after a start was not down
Reason = tuple[Why, str]  # with the name of the device, check or source, if it is about one

_WORDS: dict[Why, str] = {
    "not started": "Before the journal begins",
    "stopped": "lineside was stopped",
    "killed": "lineside was killed, or the box lost power (counted from its last entry)",
    "journal ends": "After the journal's last entry: lineside is not running, or this is a copy",
    "clock set": "Skipped when the clock was set: the box was probably off",
    "connecting": "Devices were connecting after a start",
    "device down": "{} was down",
    "learning": "{} was learning",
    "recording": "{} was only recorded",
    "challenge overdue": "A challenge was overdue",
    "challenge failed": "The last challenge had failed",
}


class TimeLost(Struct, frozen=True, kw_only=True):
    """The time that a station was not judging for one reason."""

    why: Why
    name: str
    words: str
    duration_s: float
    times: int
    periods: list[Period]  # the first of them


class NotJudging(Struct, frozen=True):
    duration_s: float  # for any reason, so less than their sum if some overlap
    reasons: list[TimeLost]  # the longest first


class BoxHistory(Struct, frozen=True):
    """What happened to the box as a whole, in and just before a period."""

    timeline: Timeline
    beginnings: list[Entry]  # starts and reloads
    skipped: list[Period]  # by the clock
    ends_s: float | None  # the journal's last entry, unless the daemon is still writing it


def not_judging(scope: Scope, box: BoxHistory, of_checks: dict[Reason, Spells]) -> NotJudging:
    """Put all reasons together."""
    away: dict[Reason, list[Period]] = defaultdict(list)
    for why, period in _daemon_away(box):
        away[why, ""].append(period)
    all_away = merged((period for periods in away.values() for period in periods), scope.period)
    by_reason = {reason: merged(periods, scope.period) for reason, periods in away.items()}
    # Nothing is known of devices and checks while the daemon is away.
    of_station = _devices_down(scope, box) | _challenges(scope, box.beginnings) | of_checks
    while_running: dict[Reason, list[Period]] = defaultdict(list)
    for reason, spells in of_station.items():
        for period in spells.periods():
            is_connecting = reason[0] == "device down" and _lies_just_after_a_start(period, box)
            while_running[("connecting", "") if is_connecting else reason].append(period)
    for reason, periods in while_running.items():
        by_reason[reason] = without(merged(periods, scope.period), all_away)
    reasons = [
        TimeLost(
            why=why,
            name=name,
            words=_in_words(scope, why, name),
            duration_s=length_s(periods),
            times=len(periods),
            periods=periods[:MAX_LISTED],
        )
        for (why, name), periods in by_reason.items()
        if periods
    ]
    in_all = merged((period for periods in by_reason.values() for period in periods), scope.period)
    return NotJudging(length_s(in_all), sorted(reasons, key=lambda lost: -lost.duration_s))


def _lies_just_after_a_start(period: Period, box: BoxHistory) -> bool:
    starts_s = (outage.start.time_s for outage in box.timeline.outages if outage.start)
    return any(start_s <= period.since_s and period.until_s <= start_s + _CONNECTING_S for start_s in starts_s)


def _in_words(scope: Scope, why: Why, name: str) -> str:
    return _WORDS[why].format(
        scope.titles.check(scope.station, name) if why == "learning" else scope.titles.device(name)
    )


def _daemon_away(box: BoxHistory) -> Iterator[tuple[Why, Period]]:
    for period in box.skipped:
        yield "clock set", period
    for outage in box.timeline.outages:
        until_s = outage.start.time_s if outage.start else Period().until_s
        if not outage.last:
            yield "not started", Period(until_s=until_s)
        elif isinstance(outage.last.event, Checkpoint) and outage.last.event.cause == "stop":
            yield "stopped", Period(outage.last.time_s, until_s)
        else:
            yield "killed", Period(outage.last.time_s, until_s)
    if box.ends_s is not None and all(outage.start for outage in box.timeline.outages):
        yield "journal ends", Period(box.ends_s)


def _in_order(*lists: Sequence[Entry]) -> list[Entry]:
    return sorted((entry for entries in lists for entry in entries), key=lambda entry: entry.seq)


def _devices_down(scope: Scope, box: BoxHistory) -> dict[Reason, Spells]:
    """Follow the station's sources, its PLC and the journal. A dead light or broker does not stop it from judging."""
    down: dict[Reason, Spells] = defaultdict(Spells)
    health = [entry for entry in (*box.timeline.health_before, *box.timeline.health) if entry.station == scope.station]
    for entry in _in_order(box.beginnings, health):
        event, config = entry.event, scope.setups.config_at(entry.seq)
        if isinstance(event, Checkpoint):
            # After a start each device says anew how it is. A reload ends only the trouble of those that are gone.
            for (_, device), spells in down.items():
                if event.cause == "start" or (device != JOURNAL and config.station_of(device) != scope.station):
                    spells.end(entry.time_s)
        elif isinstance(event, Health) and event.up:
            down["device down", event.device].end(entry.time_s)
        elif isinstance(event, Health) and event.device not in config.lights:
            down["device down", event.device].begin(entry.time_s)
    return down


def _challenges(scope: Scope, beginnings: Sequence[Entry]) -> dict[Reason, Spells]:
    """Follow the challenges as the station does. Only where there is a schedule does one stop it from judging."""
    overdue, failed = Spells(), Spells()
    is_overdue = has_failed = False
    before = [*scope.latest_before(["challenge-due"]), *scope.latest_before(["challenge-ended"], MAX_LISTED)]
    for entry in _in_order(beginnings, before, scope.entries(["challenge-due", "challenge-ended"])):
        station = scope.setups.config_at(entry.seq).stations.get(scope.station)
        has_schedule = bool(station and station.challenge_every_h)
        if isinstance(event := entry.event, ChallengeEnded):
            has_failed, is_overdue = not event.passed, is_overdue and not event.passed
        elif isinstance(event, ChallengeDue):
            is_overdue = True
        elif not has_schedule:
            is_overdue = False
        for spells, holds in ((failed, has_failed), (overdue, is_overdue and not has_failed)):
            if holds and has_schedule:
                spells.begin(entry.time_s)
            else:
                spells.end(entry.time_s)
    return {("challenge overdue", ""): overdue, ("challenge failed", ""): failed}
