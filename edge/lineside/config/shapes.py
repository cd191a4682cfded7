"""A configuration, once it has been checked."""

from pathlib import Path

from msgspec import Struct

from lineside.config.services import ServiceSettings
from lineside.config.shifts import Shifts
from lineside.core.taught import ModelInForce
from lineside.devices.base import DeviceSettings, InterlockSettings, LightSettings, SourceSettings
from lineside.station.setup import StationConfig


class Config(Struct, frozen=True, kw_only=True):
    """All the settings of one box, with the file that they came from."""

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
    shifts: Shifts = Shifts()
    taught: tuple[ModelInForce, ...] = ()  # laid over the checks of `stations`

    def devices(self) -> dict[str, DeviceSettings]:
        return {**self.sources, **self.lights, **self.plcs}

    def station_of(self, device: str) -> str:
        """Return the name of the station that has this device, or "" if none has."""
        return next((name for name, s in self.stations.items() if device in (*s.sources, s.light, s.plc)), "")
