"""Says what a chart comes to, in words that need no statistics."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from lineside.checks.spc.capability import CAPABLE, Capability, index_text
from lineside.checks.spc.shape import NORMAL, OBSERVED
from lineside.core.numbers import format_number
from lineside.files import left_out
from lineside.reports.chart.plan import Charted

Level = Literal["good", "doubt", "bad"]
LEVELS: tuple[Level, ...] = ("good", "doubt", "bad")
_ENOUGH_VALUES = 30  # for Ppk to be good to about a quarter


class ChartVerdict(Struct, frozen=True):
    level: Level
    headline: str
    reasons: list[str]


def verdict_of(charted: Charted) -> ChartVerdict:
    able = charted.study.capability
    ppk = able.ppk if able else None
    outside, signals = int(charted.outside.sum()), int(charted.study.signals().sum())
    is_steady = charted.chance.explains(signals)
    # A part without a number may have been the bad one.
    unknown = sum(charted.series.left_out[reason] for reason in (left_out.NO_NUMBER, left_out.UNREADABLE))
    reasons = [*_about_drawing(charted, outside), _about_signals(charted, signals)]
    if unknown:
        reasons.append(
            f"{unknown:,} more {_be(unknown)} missing or unreadable. If those were bad, it is worse than this."
        )

    if charted.series.mixed:
        reasons.insert(0, charted.series.mixed)

    level: Level
    if outside:
        level, headline = "bad", f"{outside:,} of {charted.count:,} values {_be(outside)} outside the drawing's limits"
    elif ppk is not None and ppk < 1:
        level, headline = "bad", "Not capable: expect parts outside the drawing's limits"
    elif ppk is not None and ppk < CAPABLE:
        level, headline = "doubt", "Inside the drawing's limits, but with too little room"
    elif not is_steady:
        level, headline = "doubt", "Not steady: the process has changed along the way"
    elif charted.series.mixed:
        level, headline = "doubt", "In doubt: the values seem to be of different things"
    elif able is None or able.count < _ENOUGH_VALUES:
        level, headline = "doubt", "Nothing wrong so far, but too few values to tell"
    else:
        level, headline = "good", "Steady" if ppk is None else "Capable and steady"
        if unknown:
            level, headline = "doubt", f"{headline}, as far as it was measured"
    return ChartVerdict(level, headline, reasons)


def drawing_limits(charted: Charted) -> str:
    """Return the limits in words, such as "11.95 to 12.05 mm" or "at most 0.02 mm"."""
    low, high, unit = charted.low, charted.high, charted.series.unit
    if low is None or high is None:
        return f"at most {_exact(high, unit)}" if low is None else f"at least {_exact(low, unit)}"
    return f"{_exact(low)} to {_exact(high, unit)}"


def _exact(value: float | None, unit: str = "") -> str:
    return format_number(value, unit, digits=15)


def _be(count: int) -> str:
    return "is" if count == 1 else "are"


def _about_drawing(charted: Charted, outside: int) -> Iterator[str]:
    if charted.low is None and charted.high is None:
        yield "Without the drawing's limits (--low and --high), this does not say whether the parts are good."
        return
    where = "" if outside else f", and all {charted.count:,} values are inside"
    yield f"The drawing allows {drawing_limits(charted)}{where}."
    if (able := charted.study.capability) and able.ppk is not None:
        yield _about_capability(able, able.ppk, is_of_all=able.count == charted.count)


def _about_capability(able: Capability, ppk: float, is_of_all: bool) -> str:
    meaning = "the process leaves a safe margin to the limits"
    if ppk < 1:
        meaning = "the process's usual scatter reaches past a limit"
    elif ppk < CAPABLE:
        meaning = "a small drift would put parts outside"
    subject = "Ppk" if is_of_all else f"Ppk of the baseline's {able.count:,} values"
    sentence = f"{subject} is {index_text(ppk)}, where {CAPABLE} or more is usually asked for: {meaning}."
    if able.distribution == NORMAL:
        return sentence
    shape = "do not follow one bell curve" if able.distribution == OBSERVED else "are skewed"
    return f"{sentence} The values {shape}, so it is worked out from {able.method}."


def _about_signals(charted: Charted, signals: int) -> str:
    chance, points = charted.chance, len(charted.names)
    expected = f"about {chance.expected:,.0f}" if chance.expected > 0.5 else "one now and then"
    by_chance = f"A steady process gives {expected} by chance in {points:,} points"
    if chance.wanders and signals <= chance.most:
        return "The level shifts or drifts: neighbouring points are more alike than in a steady process."
    if not signals:
        return "No point is a signal of change."
    found = f"{signals:,} {'point is a signal' if signals == 1 else 'points are signals'} of possible change."
    if chance.explains(signals):
        return f"{found} {by_chance}, so a few are expected and no cause for alarm."
    if signals <= chance.most:
        return f"{found} {by_chance}, but not so far out. Look at what happened there."
    return f"{found} {by_chance}, so these are too many. Look at what happened where they begin."
