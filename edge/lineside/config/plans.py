"""A station's `expects` and `plans`: what a part needs."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta

from lineside.core.errors import UserError
from lineside.core.records import channel_key, program_key
from lineside.core.settings import Settings, unknown
from lineside.devices.base import SourceSettings
from lineside.station.plan import Bolt, Need, Plan
from lineside.station.setup import CheckConfig, SourceTraits

MAX_OPERATIONS = 1000  # of one source on one part
Name = str | int


class BoltTable(Settings, frozen=True, kw_only=True):
    """One entry of a plan's `bolts`, as it is written."""

    position: Name = ""  # by default its number
    program: Name | tuple[Name, ...] = ()
    source: str = ""  # by default the station's only tool
    spindle: Name = ""
    count: Annotated[int, Meta(ge=1, le=MAX_OPERATIONS)] = 1


class PlanTable(Settings, frozen=True, kw_only=True):
    """One of a station's `plans`, as it is written."""

    bolts: tuple[BoltTable, ...] = ()
    readings: dict[str, Annotated[int, Meta(ge=0, le=MAX_OPERATIONS)]] = {}  # by source, or by "source.channel"
    serial: str = ""
    program: Name = ""
    part_number: Name = ""


def sources_in(table: PlanTable, key: str, sources: Mapping[str, SourceSettings]) -> list[str]:
    """Return the sources that a plan names."""
    tools = [name for name, settings in sources.items() if settings.gives == "curves"]
    for place, bolt in enumerate(table.bolts, 1):
        if bolt.source and bolt.source not in tools:
            raise unknown(f"{key}.bolts[{place}].source", bolt.source, tools, "tool")
    gauges = [_source_and_channel(name, f"{key}.readings", sources)[0] for name in table.readings]
    return [*(bolt.source for bolt in table.bolts if bolt.source), *gauges]


class Planner:
    """Makes a station's plans. Each also needs every source that a check reads, unless that is only sampled."""

    def __init__(
        self,
        sources: Mapping[str, SourceSettings],
        traits: Mapping[str, SourceTraits],
        checks: Sequence[CheckConfig],
        has_plc: bool,
    ) -> None:
        self._sources = sources
        self._tools = [name for name, own in traits.items() if own.gives == "curves"]
        # A PLC's part is never satisfied by a source that is polled by the clock.
        self._usable = [
            name
            for name, own in traits.items()
            if own.gives != "signals" and not own.sampled and not (own.polled and has_plc)
        ]
        in_earnest = [check for check in checks if not all(settings.shadow for settings in check.variants())]
        self._checked = [
            name for name in self._usable if not traits[name].polled and any(name in c.sources for c in in_earnest)
        ]

    def counted(self) -> Plan:
        """Return the plan for a PLC's part where the configuration gives none: something from each source."""
        return Plan(dict.fromkeys(self._usable, Need(open_ended=True)))

    def short_form(self, expects: Mapping[str, int]) -> Plan:
        """Return the plan that `expects` stands for."""
        return Plan(self._with_checked({name: Need(count) for name, count in expects.items()}))

    def variant(self, name: str, table: PlanTable, key: str, is_only_one: bool) -> Plan:
        """Return the plan of one `[plans.NAME]` table."""
        try:
            serial = re.compile(table.serial, re.IGNORECASE) if table.serial else None
        except re.error as error:
            raise UserError(f"{key}.serial: this is no regular expression: {error}") from error
        bolts = self._bolts(table, key)
        needs = {source: Need(len(own), bolts=tuple(own)) for source, own in bolts.items()} | self._readings(table, key)
        needs = {source: need for source, need in self._with_checked(needs).items() if need.count or need.channels}
        if not needs:
            raise UserError(f"{key}: this plan needs nothing; give it `bolts` or `readings`")
        first_programs = [bolt.programs[0] for own in bolts.values() for bolt in own[:1] if bolt.programs]
        program = program_key(str(table.program)) or next(iter(first_programs), "" if is_only_one else name)
        return Plan(needs, name, serial, program, str(table.part_number))

    def _with_checked(self, needs: dict[str, Need]) -> dict[str, Need]:
        """Return the needs, with one added for each checked source that they do not list."""
        listed = {name: need for name, need in needs.items() if name in self._usable}
        return listed | {name: Need(open_ended=True) for name in self._checked if name not in listed}

    def _bolts(self, table: PlanTable, key: str) -> dict[str, list[Bolt]]:
        """Return the plan's bolts in their order, by tool."""
        by_source: dict[str, list[Bolt]] = {}
        for place, entry in enumerate(table.bolts, 1):
            where = f"{key}.bolts[{place}]"
            if not entry.source and len(self._tools) != 1:
                raise UserError(f"{where}: name its `source`. The station's tools: {', '.join(self._tools) or 'none'}")
            if entry.position != "" and entry.count > 1:
                raise UserError(f"{where}: a `position` names one bolt, so it takes no `count`")
            programs = entry.program if isinstance(entry.program, tuple) else (entry.program,)
            own = by_source.setdefault(entry.source or self._tools[0], [])
            if len(own) + entry.count > MAX_OPERATIONS:
                raise UserError(f"{where}: a tool may have at most {MAX_OPERATIONS} bolts on a part")
            for _ in range(entry.count):
                position = program_key(str(entry.position).strip()) or str(len(own) + 1)
                if any(bolt.position == position for bolt in own):
                    raise UserError(f"{where}: position {position} is listed twice")
                keys = tuple(program_key(str(program)) for program in programs)
                own.append(Bolt(position, keys, program_key(str(entry.spindle))))
        return by_source

    def _readings(self, table: PlanTable, key: str) -> dict[str, Need]:
        """Return what the plan needs of each gauge."""
        counts: dict[str, dict[str, int]] = {}
        for name, count in table.readings.items():
            source, channel = _source_and_channel(name, f"{key}.readings", self._sources)
            counts.setdefault(source, {})[channel] = count
        needs = {}
        for source, by_channel in counts.items():
            whole = by_channel.pop("", None)
            channels = self._sources[source].channel_names()
            if len(channels) == 1:
                needs[source] = Need(next(iter(by_channel.values()), whole or 0))
            elif by_channel:
                needs[source] = Need(0, each_checked=1 if whole is None else whole, channels=by_channel)
            else:
                needs[source] = Need(whole or 0, each_checked=whole or 0)
        return needs


def _source_and_channel(name: str, key: str, sources: Mapping[str, SourceSettings]) -> tuple[str, str]:
    """Split a key of `readings` into its source and its channel, which is "" for the whole source."""
    gauges = {source: settings.channel_names() for source, settings in sources.items() if settings.gives == "readings"}
    if name in gauges:
        return name, ""
    known = {f"{source}.{channel}": (source, channel) for source, own in gauges.items() for channel in own}
    for spelling, found in known.items():
        if channel_key(spelling) == channel_key(name):
            return found
    raise unknown(key, name, [*gauges, *known], "source or channel")
