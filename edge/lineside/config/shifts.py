"""The `[shifts]` table, and the plant's days and shifts as ranges of time.

    config.shifts.at(time.time())                 the shift that is running, or None between two
    config.shifts.on(date(2027, 1, 4))            those that begin on that day
    config.shifts.named("night", date(2027, 1, 4))
    whole_day(date(2027, 1, 4))

Each gives a `Shift`, whose `since_s` and `until_s` make a `Period` for a search. All times of day are the box's local
time, so a shift or a day in which daylight saving changes is an hour longer or shorter.
"""

import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.settings import refuse_unknown, unknown

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MAX_SHIFTS = 50
_DAY_MINUTES = 24 * 60
_WEEK_MINUTES = 7 * _DAY_MINUTES
_HOURS = re.compile(r"(?P<days>[a-z][a-z, -]*)?(?P<start>\d\d?[:.]\d\d) *(?:-|to) *(?P<end>\d\d?[:.]\d\d)", re.ASCII)
_HOW_TO_WRITE = 'write it like "06:00-14:00", or with the days on which it begins, like "mon-fri 22:00-06:00"'


class Shift(Struct, frozen=True):
    """One shift as it was worked, or one whole day."""

    name: str  # empty for a whole day
    day: date  # on which it begins
    since_s: float  # Unix time
    until_s: float  # up to, but not including


class WorkingHours(Struct, frozen=True):
    """When a shift is worked in each week."""

    name: str
    start_minute: int  # after midnight
    minutes: int  # on the clock
    weekdays: frozenset[int]  # on which it begins; Monday is 0


def whole_day(day: date) -> Shift:
    """Return the local day, from midnight to midnight."""
    return Shift("", day, _local_s(day, 0), _local_s(day, _DAY_MINUTES))


def _local_s(day: date, minutes: int) -> float:
    """Return the Unix time at which the clock on the wall shows this many minutes after the day's midnight."""
    return (datetime.combine(day, time()) + timedelta(minutes=minutes)).timestamp()


class Shifts(Struct, frozen=True):
    """The plant's shifts. If the configuration gives none, each local day is one."""

    hours: tuple[WorkingHours, ...] = ()  # by their start

    def names(self) -> list[str]:
        """Return the shifts' names, for a menu."""
        return list(dict.fromkeys(hours.name for hours in self.hours))

    def on(self, day: date) -> list[Shift]:
        """Return the shifts that begin on this day, in their order."""
        if not self.hours:
            return [whole_day(day)]
        return [
            Shift(own.name, day, _local_s(day, own.start_minute), _local_s(day, own.start_minute + own.minutes))
            for own in self.hours
            if day.weekday() in own.weekdays
        ]

    def between(self, first_day: date, last_day: date, name: str | None = None) -> list[Shift]:
        """Return the shifts that begin on these days and between them: all, or those of one name."""
        days = (first_day + timedelta(days) for days in range((last_day - first_day).days + 1))
        return [shift for day in days for shift in self.on(day) if name in (None, shift.name)]

    def named(self, name: str, day: date) -> Shift:
        """Return the shift of this name that begins on this day. No name means the whole day. Raises UserError."""
        if not name:
            return whole_day(day)
        name = self._spelling(name)
        if shifts := self.between(day, day, name):
            return shifts[0]
        raise UserError(f"no {name} shift begins on {day:%A} {day}")

    def at(self, time_s: float) -> Shift | None:
        """Return the shift that this moment lies in."""
        latest = self.latest(time_s)
        return latest if time_s < latest.until_s else None

    def latest(self, time_s: float, name: str | None = None) -> Shift:
        """Return the last shift that had begun by this moment, or the last of one name. Raises UserError."""
        today = date.fromtimestamp(time_s)
        recent = self.between(today - timedelta(7), today, self._spelling(name) if name else None)
        return [shift for shift in recent if shift.since_s <= time_s][-1]

    def before(self, shift: Shift) -> Shift:
        """Return the shift that began before this one."""
        return self.latest(shift.since_s - 1)

    def _spelling(self, name: str) -> str:
        for known in self.names():
            if known.casefold() == name.casefold():
                return known
        raise unknown("shifts", name, self.names(), "shift")


def read_shifts(table: Mapping[str, object]) -> Shifts:
    """Check the `[shifts]` table. A shift that has other hours on some days is a list. Raises UserError."""
    hours: list[WorkingHours] = []
    for name, given in table.items():
        if not name.strip() or any(name.casefold() == other.name.casefold() for other in hours):
            raise UserError(f"shifts: the name {name!r} is empty or taken")
        hours += [_read_hours(name, text) for text in (given if given and isinstance(given, list) else [given])]
        if len(hours) > MAX_SHIFTS:
            raise UserError(f"shifts: there may be at most {MAX_SHIFTS}")
    _refuse_overlaps(hours)
    return Shifts(tuple(sorted(hours, key=lambda own: own.start_minute)))


def _read_hours(name: str, text: object) -> WorkingHours:
    key = f"shifts.{name}"
    found = _HOURS.fullmatch(text.strip().lower().replace("–", "-")) if isinstance(text, str) else None
    if not found:
        raise UserError(f"{key}: {_HOW_TO_WRITE}, not {text!r}")
    start, end = _read_minute(found["start"], key) % _DAY_MINUTES, _read_minute(found["end"], key)
    minutes = (end - start) % _DAY_MINUTES or _DAY_MINUTES
    return WorkingHours(name, start, minutes, _read_weekdays(found["days"] or "mon-sun", key))


def _read_minute(text: str, key: str) -> int:
    hour, minute = map(int, re.split("[:.]", text))
    if minute >= 60 or 60 * hour + minute > _DAY_MINUTES:
        raise UserError(f"{key}: {text} is no time of day")
    return 60 * hour + minute


def _read_weekdays(text: str, key: str) -> frozenset[int]:
    """Read a list of days and of runs of days, such as "mon-thu, sat"."""
    days: set[int] = set()
    for run in re.sub(" *- *", "-", text).replace(",", " ").split():
        ends = run.split("-", 1)
        refuse_unknown(key, ends, WEEKDAYS, "day")
        first, last = WEEKDAYS.index(ends[0]), WEEKDAYS.index(ends[-1])
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return frozenset(days)


def _refuse_overlaps(hours: list[WorkingHours]) -> None:
    """Raise UserError unless each moment lies in at most one shift, and each name begins at most once a day."""
    week = [(day * _DAY_MINUTES + own.start_minute, own) for own in hours for day in own.weekdays]
    week.sort(key=lambda pair: pair[0])
    next_weeks_first = [(start + _WEEK_MINUTES, own) for start, own in week[:1]]
    for (start, earlier), (next_start, later) in pairwise(week + next_weeks_first):
        if start + earlier.minutes > next_start:
            raise UserError(
                f"shifts: {later.name} begins before {earlier.name} has ended, so parts would be counted in both."
                " Let one end when the other begins"
            )
    beginnings = [(own.name, day) for own in hours for day in own.weekdays]
    for name, day in beginnings:
        if beginnings.count((name, day)) > 1:
            raise UserError(f"shifts.{name}: it begins twice on {WEEKDAYS[day]}; give each its own name")
