"""Mistakes that show only in a station as a whole, and that would let a bad part pass or hold a good one.

They stop `check`, `run` and `reload`. Replay does not look for them, since its files can name programs by themselves,
and a journal holds configurations that an earlier lineside accepted.
"""

from itertools import combinations

from lineside.config.shapes import Config
from lineside.core.errors import UserError
from lineside.station.plan import first_programs
from lineside.station.setup import CheckConfig, StationConfig


def check_soundness(config: Config) -> None:
    """Raise UserError for the first such mistake."""
    _check_tool_locks(config)
    for name, station in config.stations.items():
        key = f"{config.path}: stations.{name}"
        _check_variants(station, config, key)
        for place, check in enumerate(station.checks, 1):
            _check_polling(check, station, f"{key}.checks[{place}]")
            _check_programs(check, station, config, f"{key}.checks[{place}]")
            _check_positions(check, station, f"{key}.checks[{place}]")


def _check_tool_locks(config: Config) -> None:
    """Refuse a tool lock that no station drives, or that a PLC would work against."""
    for name, source in config.sources.items():
        if not source.locks_tool():
            continue
        key, station = f"{config.path}: sources.{name}.tool_lock", config.station_of(name)
        if not station:
            raise UserError(f"{key}: this source is in no station, so nothing would ever lock its tool")
        if config.stations[station].plc:
            raise UserError(
                f"{key}: station {station!r} has a PLC, and two masters would undo each other's locks."
                " Have the PLC lock the tool on the verdict, and take `tool_lock` out"
            )


def _check_polling(check: CheckConfig, station: StationConfig, key: str) -> None:
    """Refuse a check that could release a PLC's part on a value that is polled by the clock."""
    may_hold = any(settings.interlock is not False and not settings.shadow for settings in check.variants())
    for source in check.sources:
        if station.plc and may_hold and station.source(source).polled:
            raise UserError(
                f"{key}: {source!r} is polled by the clock, so it cannot tell one part from the next, and the last"
                " part's value would release this one. Have the device hand over each reading, or give the check"
                " `interlock = false`"
            )


def _check_programs(check: CheckConfig, station: StationConfig, config: Config, key: str) -> None:
    """Refuse settings for programs that nothing at the station can name."""
    if not check.programs:
        return
    own = [config.sources[source] for source in check.sources]
    if len(own) == 1 and own[0].fixed_program():
        nameable = {own[0].fixed_program()}
    elif names_any_program(station, config):
        return
    else:
        nameable = {config.sources[source].fixed_program() for source in station.sources}
        nameable |= {plan.program for plan in station.plans}
    if not any(check.settings(program) is not check.default for program in nameable if program):
        raise UserError(
            f'{key}.programs."{next(iter(check.programs))}": nothing at this station can name that program, so these'
            " settings would never apply. Add what names it (a controller, the PLC's or the scanner's variant, or the"
            " source's `program`), or take them out"
        )


def names_any_program(station: StationConfig, config: Config) -> bool:
    """Whether a device of the station says which program or variant is running."""
    by_plc = bool(station.plc) and config.plcs[station.plc].names_programs()
    return by_plc or any(config.sources[source].names_programs() for source in station.sources)


def _check_positions(check: CheckConfig, station: StationConfig, key: str) -> None:
    """Refuse settings for a position that no plan has."""
    needs = [plan.need(check.default.source) for plan in station.plans]
    if not needs or not all(need.bolts or not need.count for need in needs):
        return
    known = dict.fromkeys(bolt.position for need in needs for bolt in need.bolts)
    for _, position in check.positions:
        if known and position not in known:
            raise UserError(f'{key}.positions."{position}": no plan has that position. They have: {", ".join(known)}')


def _check_variants(station: StationConfig, config: Config, key: str) -> None:
    """Refuse two plans that nothing tells apart."""
    by_plc = bool(station.plc) and config.plcs[station.plc].names_programs()
    naming = [config.sources[source] for source in station.sources if config.sources[source].names_programs()]
    if by_plc or any(source.gives == "signals" for source in naming):
        return
    for one, other in combinations(station.plans, 2):
        by_program = naming and first_programs(one).isdisjoint(first_programs(other))
        if not (one.serial or other.serial or by_program):
            raise UserError(
                f"{key}.plans: nothing tells {one.variant!r} from {other.variant!r}. Give them a `serial`, begin them"
                " with different programs, or let the PLC or the scanner name the variant"
            )
