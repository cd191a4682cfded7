"""Times, counts and limits, as the sheets write them. Times are the box's local time."""

import time
from datetime import date

from lineside.config.drawing import LimitPair
from lineside.config.shifts import Shift
from lineside.core.numbers import format_number
from lineside.core.records import Outcome
from lineside.reports.printing.blocks import Tone

OUTCOME_WORDS = {Outcome.OK: "OK", Outcome.WARN: "warning", Outcome.UNJUDGED: "not judged", Outcome.NOK: "NOK"}
OUTCOME_TONES: dict[Outcome, Tone] = {
    Outcome.OK: "good",
    Outcome.WARN: "doubt",
    Outcome.UNJUDGED: "doubt",
    Outcome.NOK: "bad",
}
HASH_CHARS = 12  # of a SHA-256, as everywhere else in lineside


def local(time_s: float, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    """Return a moment in a `strftime` layout. In the hour that comes twice in autumn, the zone says which is meant."""
    moment = time.localtime(time_s)
    an_hour_off = (time.localtime(time_s + step_s) for step_s in (-3600, 3600))
    comes_twice = any(other.tm_hour == moment.tm_hour for other in an_hour_off)
    return time.strftime(f"{layout} %Z" if comes_twice and "%Z" not in layout else layout, moment)


def time_in(shift: Shift, time_s: float) -> str:
    """Return the time of day, and the date too if it lies outside the shift."""
    return local(time_s, "%H:%M" if shift.since_s <= time_s <= shift.until_s else "%Y-%m-%d %H:%M")


def span_in(shift: Shift, since_s: float, until_s: float) -> str:
    """Return "14:00 to 14:20", or one time for what began and ended within the same minute."""
    return " to ".join(dict.fromkeys([time_in(shift, since_s), time_in(shift, until_s)]))


def time_near(known_s: float, time_s: float) -> str:
    """Return the time of day to the second, and the date too unless it is that of a moment which the reader knows."""
    return local(time_s, "%H:%M:%S") if date.fromtimestamp(time_s) == date.fromtimestamp(known_s) else local(time_s)


def zone(time_s: float) -> str:
    """Return the time zone at this moment, such as "CET (UTC+01:00)"."""
    moment = time.localtime(time_s)
    offset = time.strftime("%z", moment)
    return "UTC" if moment.tm_zone == "UTC" else f"{moment.tm_zone} (UTC{offset[:3]}:{offset[3:]})"


def duration(seconds: float, coarse: bool = False) -> str:
    """Return a length of time in its two largest units, such as "2 h 5 min". If `coarse`, minutes are rounded."""
    if 0 < seconds < 1:
        return "under 1 s"
    whole = round(seconds)
    if whole < 60:
        return f"{whole} s"
    if whole < 3600 and not coarse:
        minutes, rest = divmod(whole, 60)
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(round(seconds / 60), 60)
    if not hours:
        return f"{minutes} min"
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def counted(count: int, thing: str, things: str = "") -> str:
    """Return "1 part" or "2 parts"."""
    return f"1 {thing}" if count == 1 else f"{count} {things or thing + 's'}"


def percent(share: float) -> str:
    """Return a share in per cent, which is never rounded to all or to nothing."""
    return format_number(100 * share, "%", resolution=0.1, apart_from=(0, 100))


def limits(pair: LimitPair, unit: str) -> str:
    """Return limits such as "11.95 to 12.05 mm" or "at most 0.02 mm", or "" if there are none."""
    low, high = (None if limit is None else format_number(limit, digits=15) for limit in pair)
    if not (low or high):
        return ""
    text = f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
    return f"{text} {unit}".rstrip()
