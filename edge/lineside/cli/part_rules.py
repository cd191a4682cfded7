"""For `lineside check`: what a station's parts need and what holds them, in plain words."""

from collections.abc import Iterator
from itertools import groupby

from lineside.station import Station
from lineside.station.plan import Need, Plan
from lineside.station.setup import CheckConfig, StationConfig


def describe_parts(station: Station) -> Iterator[str]:
    """Say what a part needs at this station, what holds it, and how it can be put right."""
    own = station.config
    plans = own.plans or ((own.counted_plan,) if own.plc else ())
    if not plans:
        yield "each record stands alone: without `expects` or `plans`, nothing notices a missing bolt or reading"
        for source in own.sources:
            if own.source(source).borrows_program and station.checks.depend_on_program(source):
                yield f"{source} is judged by the program that the station ran last; `expects` would tie it to its part"
        return
    for plan in plans:
        yield f"{_which_parts(plan)} needs:"
        yield from (f"  {line}" for source, need in plan.needs.items() for line in _need(source, need, plan, own))
        if not plan.needs:
            yield "  a record from a source that is not polled by the clock, and the station has none"
    for source in own.sources:
        if own.source(source).sampled:
            yield f"{source} measures only a sample: a part does not need it, but is held if it is bad"
    yield f"{'the PLC holds a part for' if own.plc else 'a part is not good if it has'}:"
    yield from (f"  {reason}" for reason in _what_holds(own))
    if free := [check.name for check in own.checks if not _holds(check)]:
        yield f"no part is held by {', '.join(free)}"
    if any(own.source(source).gives == "curves" for source in own.sources):
        how = "loosened and tightened again" if own.reports_loosenings else "tightened again, as the next bolt"
        yield f"a rejected bolt is good once it has been {how}; each position has {own.max_attempts} attempts"
    if own.challenge_every_h:
        yield f"the station stops judging unless it has passed a challenge within {own.challenge_every_h:g} h"


def _which_parts(plan: Plan) -> str:
    if not plan.variant:
        return "a part"
    serial = f", with a serial number like {plan.serial.pattern}," if plan.serial else ""
    return f"a part of variant {plan.variant}{serial}"


def _need(source: str, need: Need, plan: Plan, config: StationConfig) -> Iterator[str]:
    """Say what a part needs of one source."""
    at_least = "at least " if need.open_ended else ""
    if need.bolts:
        for (programs, spindle), same in groupby(need.bolts, lambda bolt: (bolt.programs, bolt.spindle)):
            names = [bolt.position for bolt in same]
            where = f"position {names[0]}" if len(names) == 1 else f"positions {', '.join(names)}"
            by = f" by spindle {spindle}" if spindle else ""
            program = f" with program {' or '.join(programs)}" if programs else ""
            yield f"{_counted(len(names), 'bolt')} from {source}{by}{program}: {where}"
    elif config.source(source).gives == "curves":
        yield f"{at_least}{_counted(need.count, 'bolt')} from {source}"
    else:
        channels = dict.fromkeys(config.checked_channels(source, plan.program), need.each_checked) | need.channels
        wanted = [name if count == 1 else f"{name} {count} times" for name, count in channels.items() if count]
        amount = f"{at_least}{_counted(need.count, 'reading')}" if need.count else "readings"
        yield f"{amount} from {source}" + (f", with {' and '.join(wanted)}" if wanted else "")


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _what_holds(config: StationConfig) -> Iterator[str]:
    if any(config.source(source).gives == "curves" for source in config.sources):
        yield "the controller's NOK"
    if holding := [check.name for check in config.checks if _holds(check)]:
        yield f"a finding of {', '.join(holding)}"
    if config.plans:
        has_programs = any(bolt.programs for plan in config.plans for bolt in plan.bolts())
        yield "more work than the plan has" + (", or the wrong program at a position" if has_programs else "")
    yield f"anything that cannot be judged, or is still missing after {config.part_timeout_s:g} s"
    yield "two different names from the station's devices"


def _holds(check: CheckConfig) -> bool:
    """Whether a finding of this check can hold a part, in any program."""
    for settings in check.variants():
        rejects = (settings.severity or settings.raises) == "nok"
        holds = rejects if settings.interlock is None else settings.interlock
        if holds and settings.complete() and not settings.shadow:
            return True
    return False
