"""What the configuration says about one station."""

from typing import Literal

from msgspec import Struct

from lineside.checks.base import CheckSettings
from lineside.core.records import program_key
from lineside.station.plan import Plan


class CheckConfig(Struct, frozen=True):
    """One check's settings, with those that differ by program or by position."""

    name: str
    default: CheckSettings
    programs: dict[str, CheckSettings] = {}
    positions: dict[tuple[str, str], CheckSettings] = {}  # by program (empty for any other) and position
    records_the_untaught: bool = False  # its only models were taught at the line, and other programs stay as they were
    is_trial: bool = False  # it runs taught models in shadow, and says nothing of the programs that have none

    @property
    def sources(self) -> tuple[str, ...]:
        return self.default.sources or (self.default.source,)

    def settings(self, program: str, position: str = "") -> CheckSettings:
        """Return the settings in force for this program and position."""
        program = program_key(program)
        if program not in self.programs:
            program = ""
        return self.positions.get((program, program_key(position))) or self.programs.get(program, self.default)

    def variants(self) -> list[CheckSettings]:
        """Return all the settings that can be in force."""
        return [self.default, *self.programs.values(), *self.positions.values()]

    def is_in_shadow(self) -> bool:
        """Whether all of the check is in shadow, and not only some programs."""
        return all(settings.shadow for settings in self.variants())

    def answers_to(self, which: str) -> bool:
        """Whether a person who names this check, kind or source means it."""
        return which in ("", self.name, self.default.kind, *self.sources)

    def is_active(self, program: str) -> bool:
        """Whether the check judges this program, at any position. For an empty one: whether it judges any."""
        if program:
            variants = [self.settings(program), *(self.settings(program, position) for _, position in self.positions)]
        else:
            variants = self.variants()
        return any(settings.complete() and not settings.shadow for settings in variants)


class SourceTraits(Struct, frozen=True, kw_only=True):
    """What a station must know about one of its sources."""

    title: str = ""  # if the configuration gives one
    gives: Literal["curves", "readings", "signals"] = "readings"
    several_channels: bool = False  # which it may report one at a time
    borrows_program: bool = False  # it names no program itself, while something else at the station does
    polled: bool = False  # by the clock, so it cannot tell one part from the next
    catches_up: bool = False  # after an outage it can deliver what was made meanwhile
    names_parts: bool = False  # a scanner
    sampled: bool = False  # it measures only some of the parts
    idle_after_s: float = 300


PLAIN_SOURCE = SourceTraits()
PositionBy = Literal["auto", "spindle", "order"]


class StationConfig(Struct, frozen=True, kw_only=True):
    """A station's table in the configuration, checked. docs/parts.md explains the settings for parts."""

    title: str = ""
    sources: tuple[str, ...]  # all that belong to it
    traits: dict[str, SourceTraits] = {}
    checks: tuple[CheckConfig, ...] = ()
    joins_sources: bool = False  # a check reads several, and so judges the whole part
    light: str = ""
    plc: str = ""
    latch: bool = True
    plans: tuple[Plan, ...] = ()  # from `plans` or `expects`
    counted_plan: Plan = Plan()  # for a part that the PLC opens, where there are no plans
    part_timeout_s: float = 120
    max_attempts: int = 3
    position_by: PositionBy = "auto"
    reports_loosenings: bool = True
    loosening_counts_down: bool = False
    no_name: frozenset[str] = frozenset()  # in lower case
    challenge_every_h: float | None = None
    part_number: str = ""  # for reports, where the plan has none

    def source(self, name: str) -> SourceTraits:
        """Return what is known about a source."""
        return self.traits.get(name, PLAIN_SOURCE)

    def checked_channels(self, source: str, program: str) -> list[str]:
        """Return the channels of a source with several that an active check reads in this program."""
        if not self.source(source).several_channels:
            return []
        readers = [check for check in self.checks if check.default.source == source and check.is_active(program)]
        return [channel for check in readers if (channel := check.settings(program).channel)]
