"""A configuration, once it has been checked."""

from pathlib import Path

from msgspec import Struct

from lineside.checks.base import CheckSettings
from lineside.devices import DeviceSettings, InterlockSettings, LightSettings, SourceSettings
from lineside.records import program_key
from lineside.service import ServiceSettings


def stops_parts(settings: CheckSettings) -> bool:
    """At the PLC."""
    return settings.kind == "limits" if settings.interlock is None else settings.interlock


class CheckConfig(Struct, frozen=True):
    name: str
    default: CheckSettings
    programs: dict[str, CheckSettings] = {}

    @property
    def sources(self) -> tuple[str, ...]:
        return self.default.sources or (self.default.source,)

    def settings(self, program: str) -> CheckSettings:
        return self.programs.get(program_key(program), self.default)

    def variants(self) -> list[CheckSettings]:
        return [self.default, *self.programs.values()]


class StationConfig(Struct, frozen=True, kw_only=True):
    sources: tuple[str, ...]  # all that belong to it
    checks: tuple[CheckConfig, ...] = ()
    light: str = ""
    plc: str = ""
    latch: bool = True
    idle_after_s: float = 300
    expects: dict[str, int] = {}
    part_timeout_s: float = 120
    by_channel: frozenset[str] = frozenset()  # sources with several channels, which may report one at a time


class Config(Struct, frozen=True, kw_only=True):
    path: Path
    content: bytes
    sha256: str
    box: str
    data_dir: Path
    keep_days: int | None
    sources: dict[str, SourceSettings]
    lights: dict[str, LightSettings]
    plcs: dict[str, InterlockSettings]
    services: dict[str, ServiceSettings]
    stations: dict[str, StationConfig]

    def devices(self) -> dict[str, DeviceSettings]:
        return {**self.sources, **self.lights, **self.plcs}

    def station_of(self, device: str) -> str:
        """Empty for a device that is in no station."""
        return next((name for name, s in self.stations.items() if device in (*s.sources, s.light, s.plc)), "")
