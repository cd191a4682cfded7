"""The `[stations]` tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from lineside.config.checks import read_checks
from lineside.config.kinds import Table
from lineside.config.plans import MAX_OPERATIONS, Planner, PlanTable, sources_in
from lineside.config.taught_checks import with_taught_models
from lineside.core.errors import UserError
from lineside.core.settings import Seconds, Settings, Title, convert, refuse_unknown
from lineside.core.taught import ModelInForce
from lineside.devices.base import InterlockSettings, SourceSettings
from lineside.station.setup import CheckConfig, PositionBy, SourceTraits, StationConfig

Sources = Mapping[str, SourceSettings]

DEFAULT_IDLE_S = 300


class _StationTable(Settings, frozen=True, kw_only=True):
    """A `[stations.NAME]` table as it is written."""

    title: Title = ""
    part_number: str | int = ""
    sources: tuple[str, ...] = ()
    checks: list[Table] = []
    light: str = ""
    plc: str = ""
    latch: bool = True
    idle_after_s: Seconds | dict[str, Seconds] = DEFAULT_IDLE_S
    expects: dict[str, Annotated[int, Meta(ge=1, le=MAX_OPERATIONS)]] = {}
    plans: dict[str, PlanTable] = {}
    sampled: tuple[str, ...] = ()
    part_timeout_s: Seconds = 120
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 3
    position_by: PositionBy = "auto"
    reports_loosenings: bool = True
    loosening_counts_down: bool = False
    no_name: tuple[str, ...] = ()
    challenge_every_h: Annotated[float, Meta(gt=0, le=24 * 366)] | None = None


def read_station(
    table: Table,
    key: str,
    sources: Sources,
    plcs: Mapping[str, InterlockSettings],
    folder: Path,
    taught: Sequence[ModelInForce] = (),
) -> StationConfig:
    """Check one `[stations.NAME]` table. Raises UserError."""
    station = convert(table, _StationTable, key, folder)
    checks = with_taught_models(read_checks(station.checks, f"{key}.checks", sources, folder), taught)
    own = _own_sources(station, checks, key, sources)
    plc_names_variants = station.plc in plcs and plcs[station.plc].names_programs()
    has_programs = plc_names_variants or len(station.plans) > 1 or any(map(_knows_its_program, own.values()))
    traits = {name: _traits(name, settings, station, has_programs) for name, settings in own.items()}

    planner = Planner(sources, traits, checks, bool(station.plc))
    plans = [
        planner.variant(name, plan, f"{key}.plans.{name}", len(station.plans) == 1)
        for name, plan in station.plans.items()
    ]
    if station.expects:
        plans = [planner.short_form(station.expects)]
    for place, check in enumerate(checks, 1):
        listed = station.expects or {name for plan in plans for name in plan.needs}
        if unexpected := [name for name in check.default.sources if name not in listed]:
            raise UserError(
                f"{key}.checks[{place}].sources: to join a part's records, `expects` must list {unexpected}"
            )
    return StationConfig(
        title=station.title,
        sources=tuple(own),
        traits=traits,
        checks=tuple(checks),
        joins_sources=any(check.default.sources for check in checks),
        light=station.light,
        plc=station.plc,
        latch=station.latch,
        plans=tuple(plans),
        counted_plan=planner.counted(),
        part_timeout_s=station.part_timeout_s,
        max_attempts=station.max_attempts,
        position_by=station.position_by,
        reports_loosenings=station.reports_loosenings,
        loosening_counts_down=station.loosening_counts_down,
        no_name=frozenset(name.strip().casefold() for name in station.no_name),
        challenge_every_h=station.challenge_every_h,
        part_number=str(station.part_number),
    )


def _own_sources(station: _StationTable, checks: list[CheckConfig], key: str, sources: Sources) -> Sources:
    """Return the sources that the station names anywhere."""
    if station.expects and station.plans:
        raise UserError(f"{key}: `expects` is the short form of `plans`; give only one of them")
    if "" in station.plans:
        raise UserError(f"{key}.plans: each plan needs a name")
    measuring = [name for name in sources if sources[name].gives != "signals"]
    refuse_unknown(f"{key}.sources", station.sources, sources, "source")
    refuse_unknown(f"{key}.expects", station.expects, measuring, "source")
    planned = [s for name, plan in station.plans.items() for s in sources_in(plan, f"{key}.plans.{name}", sources)]
    read = [name for check in checks for name in check.sources]
    own = {name: sources[name] for name in (*read, *station.expects, *planned, *station.sources)}
    refuse_unknown(f"{key}.sampled", station.sampled, own, "source")
    if isinstance(station.idle_after_s, dict):
        refuse_unknown(f"{key}.idle_after_s", station.idle_after_s, own, "source")
    for name in station.sampled:
        if name in station.expects or name in planned:
            raise UserError(f"{key}.sampled: {name!r} cannot both measure a sample of the parts and be needed by each")
    return own


def _knows_its_program(source: SourceSettings) -> bool:
    return source.names_programs() or bool(source.fixed_program())


def _traits(name: str, source: SourceSettings, station: _StationTable, has_programs: bool) -> SourceTraits:
    """Return what the station must know of one of its sources."""
    idle_after_s = station.idle_after_s
    return SourceTraits(
        title=source.title,
        gives=source.gives,
        several_channels=source.gives == "readings" and len(source.channel_names()) > 1,
        borrows_program=has_programs and not _knows_its_program(source),
        polled=source.is_polled_by_clock(),
        catches_up=source.catches_up(),
        names_parts=source.names_parts(),
        sampled=name in station.sampled,
        idle_after_s=idle_after_s.get(name, DEFAULT_IDLE_S) if isinstance(idle_after_s, dict) else idle_after_s,
    )
