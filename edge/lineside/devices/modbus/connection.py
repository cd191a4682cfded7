"""The connection settings that every Modbus kind has."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, defstruct
from msgspec.structs import fields

from lineside.devices.base import DeviceSettings, LightSettings
from lineside.devices.serial_line.protocol.settings import Baud, Framing

PollSeconds = Annotated[float, Meta(ge=0.002, le=1)]  # at least each second, so that a dead device is noticed


class Connection(DeviceSettings, frozen=True, kw_only=True):
    """Where a Modbus device is, and how it is asked.

    TCP takes `host` and `port`. RTU takes a serial port as `device`, or its full path as `port` as for a gauge.
    """

    host: str = ""
    port: int | str = 502
    device: Path | None = None
    baud: Baud = 9600
    framing: Framing = "8N1"
    unit_id: Annotated[int, Meta(ge=0, le=255)] = 1
    timeout_s: Annotated[float, Meta(ge=0.01, le=10)] = 0.5
    block_size: Annotated[int, Meta(ge=1, le=125)] = 125  # registers in one read

    def __post_init__(self) -> None:
        ways_given = [bool(self.host), bool(self.device), isinstance(self.port, str)]
        if ways_given.count(True) != 1:
            raise ValueError('give either `host` for Modbus TCP, or for RTU a serial port: `device = "/dev/ttyUSB0"`')
        if self.host:
            if not isinstance(self.port, int) or not 1 <= self.port <= 65535:
                raise ValueError("`port` must be a TCP port from 1 to 65535")
        elif not self.device and not self.where().startswith("/"):
            raise ValueError("`port` must be a full path; one that starts at this file goes under `device`")
        elif not 1 <= self.unit_id <= 247:
            raise ValueError("on a serial bus `unit_id` must be from 1 to 247")
        elif not self.framing.startswith("8"):
            raise ValueError("Modbus RTU needs a `framing` with 8 data bits")

    def where(self) -> str:
        """Return the host and port, or the serial port. Devices with the same answer are on one bus."""
        return f"{self.host}:{self.port}" if self.host else os.path.normpath(self.device or str(self.port))


if TYPE_CHECKING:

    class ConnectedLight(Connection, LightSettings, frozen=True, kw_only=True): ...

else:  # a struct cannot have two bases that both add fields
    ConnectedLight = defstruct(
        "ConnectedLight",
        [(field.name, field.type, field.default) for field in fields(Connection) if not field.required],
        bases=(LightSettings,),
        namespace={"__post_init__": Connection.__post_init__, "where": Connection.where},
        module=__name__,
        frozen=True,
        kw_only=True,
    )
