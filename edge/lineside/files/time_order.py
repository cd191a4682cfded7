"""Tells whether rows run oldest first or newest first, from their dates and times as people write them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from enum import Enum, auto
from itertools import chain, groupby, islice, pairwise

from lineside.files.numbers import to_number

_COMPARED = 200  # different times
_CLEAR_SHARE = 0.8  # of the steps; a clock is set back now and then, and spindles report out of turn
_DAY_S = 86_400
_LATEST_CLOCK_S = 101 * 3600  # a clock has two digits for its hours
# A plain number is a moment if it is as large as a spreadsheet's count of days. A smaller one may be a cycle time,
# which would not fall so many times in a row.
_LEAST_MOMENT, _LEAST_FALLS = 30_000, 7

_DATE = re.compile(r"(\d{1,4})([-./ 年])(\d\d?|[A-Za-zä]{3})[a-z]*[-./ 月](\d{1,4})")
_COMPACT = re.compile(r"^(20\d\d)(\d\d)(\d\d)(?:[_T -]?(\d\d)(\d\d)(\d\d)?)?$")  # 20250314_080000
_MONTH_FIRST = re.compile(r"([A-Za-z]{3})[a-z]*\.? (\d\d?),? (\d{4})")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([AP]M)?", re.IGNORECASE)
_ENGLISH_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS = {name: number for number, name in enumerate(_ENGLISH_MONTHS, 1)} | {"mär": 3, "mai": 5, "okt": 10, "dez": 12}


class Order(Enum):
    OLDEST_FIRST = auto()  # also where the times do not say
    NEWEST_FIRST = auto()
    MIXED = auto()
    AMBIGUOUS = auto()  # it depends on whether 01/02 is in January or in February


def order_of(stamps: Iterable[str]) -> Order:
    """Return the order of the rows that begin with these dates, times, or both."""
    return order_within([stamps])


def order_within(sections: Iterable[Iterable[str]]) -> Order:
    """Return the order that the rows have inside their sections, whatever the order of those."""
    distinct: list[list[str]] = []
    room = _COMPARED
    for stamps in sections:
        if room > 0:
            distinct.append([stamp for stamp, _ in islice(groupby(filter(None, map(str.strip, stamps))), room)])
            room -= len(distinct[-1])
    joined = list(chain.from_iterable(distinct))
    if not any(_moments(joined[:5], day_first) for day_first in (True, False)):
        return _order_of_numbers([to_number(stamp, ".") for stamp in joined])
    if all(len(stamps) <= 1 for stamps in distinct):
        distinct = [joined]
    orders = {
        _order_of_moments([_moments(stamps, day_first) for stamps in distinct]) for day_first in ways_to_read(joined)
    }
    if len(orders) > 1:
        orders.discard(Order.MIXED)
    return orders.pop() if len(orders) == 1 else Order.AMBIGUOUS


def ways_to_read(stamps: Sequence[str]) -> list[bool]:
    """Return whether the day comes first in these dates: yes, no, or both if as many of them can be read either way."""
    counts = {day_first: len(_moments(stamps, day_first)) for day_first in (True, False)}
    return [day_first for day_first, count in counts.items() if count == max(counts.values())]


def _moments(stamps: Sequence[str], day_first: bool) -> list[float]:
    return [moment for stamp in stamps if (moment := seconds_of(stamp, day_first)) is not None]


def dated_seconds(stamp: str, day_first: bool) -> float | None:
    """As `seconds_of`, but None for a time of day without a date."""
    seconds = seconds_of(stamp, day_first)
    return seconds if seconds is not None and seconds > _LATEST_CLOCK_S else None


def _order_of_numbers(numbers: list[float]) -> Order:
    falls = sum(later < earlier for earlier, later in pairwise(numbers))
    if falls and falls == len(numbers) - 1 and (falls >= _LEAST_FALLS or numbers[-1] >= _LEAST_MOMENT):
        return Order.NEWEST_FIRST
    return Order.OLDEST_FIRST


def _order_of_moments(sections: list[list[float]]) -> Order:
    steps = [later - earlier for moments in sections for earlier, later in pairwise(moments) if later != earlier]
    if not steps:
        return Order.OLDEST_FIRST
    has_dates = max(chain.from_iterable(sections)) > _DAY_S
    if not has_dates:  # a time of day comes round at midnight
        steps = [(step + _DAY_S / 2) % _DAY_S - _DAY_S / 2 for step in steps]
    falling_share = sum(step < 0 for step in steps) / len(steps)
    if falling_share >= _CLEAR_SHARE:
        return Order.NEWEST_FIRST
    return Order.MIXED if has_dates and falling_share > 1 - _CLEAR_SHARE else Order.OLDEST_FIRST


def seconds_of(stamp: str, day_first: bool) -> float | None:
    """Return the seconds since some fixed moment, or since midnight if there is no date. None if it is no time."""
    days, rest = 0, stamp[:60]
    if compact := _COMPACT.match(rest):
        rest = "{}-{}-{} {}:{}:{}".format(*compact.groups("00"))
    if written := _MONTH_FIRST.search(rest):
        parts = written[3], written[1], written[2]
    elif written := _DATE.search(rest):
        first, mark, middle, last = written.groups()
        if len(first) == 4:
            parts = first, middle, last
        elif day_first or mark == "." or not middle.isdigit():
            parts = last, middle, first
        else:
            parts = last, first, middle
    if written:
        if not (days := _day_number(*parts)):
            return None
        rest = rest[: written.start()] + " " + rest[written.end() :]
    if not (clock := _CLOCK.search(rest)):
        return days * _DAY_S or None
    hours = int(clock[1])
    if clock[4]:
        hours = hours % 12 + (12 if clock[4].upper() == "PM" else 0)
    return days * _DAY_S + 3600 * hours + 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))


def _day_number(year: str, month: str, day: str) -> int:
    """Return the day's number in the calendar, or 0 if there is no such day."""
    with suppress(ValueError):
        century = 2000 if len(year) <= 2 else 0
        return date(century + int(year), _MONTHS.get(month.casefold()) or int(month), int(day)).toordinal()
    return 0
