"""A station's `checks`, with their settings by program and by position."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from lineside import checks
from lineside.checks.base import CheckSettings, LearnedSettings
from lineside.config.kinds import Table, read_kind
from lineside.core.errors import UserError
from lineside.core.records import MAX_PROGRAMS, PEAK_TORQUE, channel_key, program_key
from lineside.core.settings import convert, unknown
from lineside.devices.base import SourceSettings
from lineside.station.setup import CheckConfig

Sources = Mapping[str, SourceSettings]

MAX_SETTINGS = 10_000  # programs times positions, for one check
_SAME_FOR_ALL = ("kind", "name", "title", "source", "sources")


def read_checks(tables: Sequence[Table], key: str, sources: Sources, folder: Path) -> list[CheckConfig]:
    """Check a station's list of checks, and give each a name of its own. Raises UserError."""
    by_name: dict[str, CheckConfig] = {}
    for place, table in enumerate(tables, 1):
        check = _read_check(table, f"{key}[{place}]", sources, folder)
        if check.name in by_name:
            if check.default.name:
                raise UserError(f"{key}[{place}].name: another check is called {check.name!r}")
            twins = sum(name.partition("#")[0] == check.name for name in by_name)
            check = replace(check, name=f"{check.name}#{twins + 1}")
        by_name[check.name] = check
    return list(by_name.values())


def _read_check(table: Table, key: str, sources: Sources, folder: Path) -> CheckConfig:
    """Read one check's table, with its settings for each program and position."""
    table = dict(table)
    by_program = _take_overrides(table, "programs", key, folder)
    by_position = _take_overrides(table, "positions", key, folder)

    def settings(own: Table, where: str) -> CheckSettings:
        return _with_channel(read_kind(table | own, checks.KINDS, where, folder), where, sources)

    default = settings({}, key)
    programs, positions = {}, {}
    for program, own in {"": {}, **by_program}.items():
        where = f'{key}.programs."{program}"' if program else key
        by_both = _take_overrides(own, "positions", where, folder)
        if program:
            programs[program] = settings(own, where)
        for position in {**by_position, **by_both}:
            general, special = by_position.get(position, {}), by_both.get(position, {})
            if set_twice := [name for name in own if name in general and name not in special]:
                raise UserError(
                    f"{where}.{set_twice[0]}: position {position} sets this too; say which holds"
                    f' in {where}.positions."{position}"'
                )
            positions[program, position] = settings(own | general | special, f'{where}.positions."{position}"')
        if len(positions) > MAX_SETTINGS:
            raise UserError(f"{key}: a check may have settings for at most {MAX_SETTINGS:,} programs and positions")
    if default.sources and (positions or default.by_position):
        raise UserError(f"{key}: a check that joins several `sources` judges the whole part, and has no positions")

    # Its baselines are stored under its name, so that comes from what it reads and not from its place in the list.
    name = f"{default.kind}:{'+'.join(default.sources) or default.source}"
    if default.takes == "channel" and len(sources[default.source].channel_names()) > 1:
        name += f".{default.channel}"
    check = CheckConfig(default.name or name, default, programs, positions)
    if not isinstance(default, LearnedSettings) and not any(variant.complete() for variant in check.variants()):
        raise UserError(f"{key}: there is nothing to judge by; give `low`, `high` or both")
    return check


def _take_overrides(table: Table, group: str, key: str, folder: Path) -> dict[str, Table]:
    """Take the `programs` or the `positions` out of a check's table. `7` and `007` are the same one."""
    given = convert(table.pop(group, {}), dict[str, Table], f"{key}.{group}", folder)
    if len(given) > MAX_PROGRAMS:
        raise UserError(f"{key}.{group}: a check may have at most {MAX_PROGRAMS} {group}")
    overrides = {}
    for name, own in given.items():
        where = f'{key}.{group}."{name}"'
        if fixed := [setting for setting in own if setting in _SAME_FOR_ALL]:
            raise UserError(f"{where}.{fixed[0]}: this is the same for all {group}; add another check instead")
        if not name or program_key(name) in overrides:
            raise UserError(f"{where}: this {group.removesuffix('s')} is listed twice, or has no name")
        overrides[program_key(name)] = dict(own)
    return overrides


def _with_channel(settings: CheckSettings, key: str, sources: Sources) -> CheckSettings:
    """Return the settings with the channel as its source spells it. Raises UserError if it cannot read the source."""
    if bool(settings.source) == bool(settings.sources) or (settings.sources and settings.takes != "row"):
        several = ", or several as `sources`" if settings.takes == "row" else ""
        raise UserError(f"{key}: name one `source`{several}. Allowed: {', '.join(sources) or 'none'}")
    needs = ("curves",) if settings.takes == "curve" else ("curves", "readings")
    for name in settings.sources or (settings.source,):
        if name not in sources:
            raise unknown(f"{key}.source", name, sources, "source")
        if sources[name].gives not in needs:
            raise UserError(f"{key}.source: a {settings.kind} check needs {' or '.join(needs)}; {name!r} gives none")
    if settings.takes != "channel":
        if settings.channel:
            raise UserError(f"{key}.channel: a {settings.kind} check chooses its own channels")
        return settings
    source = sources[settings.source]
    names = source.channel_names()
    wanted = settings.channel or _default_channel(source)
    if not wanted:
        raise UserError(f"{key}: {settings.source!r} has several channels; set `channel` to one of {', '.join(names)}")
    for name in names:
        if channel_key(name) == channel_key(wanted):
            return replace(settings, channel=name)
    raise unknown(f"{key}.channel", wanted, names, "channel")


def _default_channel(source: SourceSettings) -> str:
    """Return the channel that a check reads when it names none, or "" if the source has no obvious one."""
    if source.gives == "curves":
        return PEAK_TORQUE
    names = source.channel_names()
    return names[0] if len(names) == 1 else ""
