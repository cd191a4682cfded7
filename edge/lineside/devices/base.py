"""The interfaces between sources, lights and PLCs and whatever runs them, and the base classes of their settings."""

from collections.abc import Callable, Collection, Hashable, Mapping
from pathlib import Path
from typing import ClassVar, Literal, Protocol, TypeVar

from msgspec.structs import replace

from lineside.core.events import FromDevice
from lineside.core.lamp import Lamp, Signals
from lineside.core.records import CURVE_CHANNELS
from lineside.core.settings import Settings, Title
from lineside.devices.channel_units import wrong_unit

T = TypeVar("T")
Memo = Mapping[str, bytes | None]  # None deletes the key


class Link(Protocol):
    """What a device reports to: the daemon, or `lineside probe`. Each device has its own."""

    name: str  # the device's, in the configuration

    @property
    def memo(self) -> Mapping[str, bytes]:
        """What the device must know after a restart: unpaired messages, a counter."""

    def up(self) -> None:
        """Say that the device works. It counts as down until it says so. Cheap to repeat."""

    def down(self, reason: str, heard: bool = False) -> None:
        """Say that the device does not work, though `run` goes on. Cheap to repeat.

        `heard` says that nothing it sends is being lost, as when a curve is only overdue.
        """

    def submit(self, *events: FromDevice, memo: Memo | None = None) -> None:
        """Judge the events and set the light, then queue them and the memo's changes as one transaction."""

    async def stored(self) -> bool:
        """Wait until all that was submitted is on disk. Return False within two seconds if the disk fails or stalls."""

    @property
    def keys(self) -> Collection[str]:
        """The keys of this source's recent records, from before a restart too. `submit` drops a record that has one."""

    def count(self, what: str, detail: str = "", n: int = 1) -> None:
        """Tally something that is no record ("garbage", "missed_parts"), and log the detail now and then."""

    def heard(self, raw: bytes, meaning: str | Callable[[], str] = "") -> None:
        """Pass raw input on, for `lineside probe` to show. A meaning that is costly to word is passed as a function."""

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the one object that all devices with this key share, such as an RS-485 bus. The first makes it."""


class Device(Protocol):
    """A source, a light or a PLC, as the daemon runs it."""

    async def run(self) -> None:
        """Connect and work until cancelled, and leave nothing open.

        After DeviceError or OSError the device is down, and this is called again, on the same object, within a second.
        """


class Light(Device, Protocol):
    """A device that shows a station's lamp."""

    def show(self, lamp: Lamp) -> None:
        """Set the lamp to show. This never blocks or raises, and may be called before `run`.

        `run` sends the whole state again every second.
        """

    async def shown(self) -> None:
        """Wait, while `run` is running, until the light has been sent the latest lamp."""


class Tool(Device, Protocol):
    """A source whose settings say that it `locks_tool`."""

    def lock(self, locked: bool) -> None:
        """Lock or release the tool. This never blocks or raises, and may be called before `run`.

        Until it is first called, the tool is left as it is.

        The device restores the lock on each new connection, and is down while the controller does not comply.
        """


class Interlock(Device, Protocol):
    """A PLC that is told whether each part may leave."""

    def show(self, signals: Signals) -> None:
        """Set the signals to send, as for a light. The device awaits `Link.stored` before a verdict goes out."""

    async def shown(self) -> None:
        """Wait, while `run` is running, until the PLC has been sent the latest signals."""


class DeviceSettings(Settings, frozen=True, kw_only=True):
    """The base class of a device's table in the configuration."""

    kind: str
    title: Title = ""

    def works_like(self, other: object) -> bool:
        """Whether other settings differ at most in their title, so that a running device can stay connected."""
        return isinstance(other, DeviceSettings) and replace(self, title=other.title) == other

    def exclusive_port(self) -> Path | None:
        """Return the serial port that no other device may name, if it has one."""
        return None


def device_address(settings: DeviceSettings) -> str:
    """Return where a device is, such as "10.0.0.5:4545" or "/dev/ttyUSB0", or "" if its settings name no place."""
    keys = ("device",) if getattr(settings, "device", None) else ("host", "port", "path")
    return ":".join(str(value) for key in keys if (value := getattr(settings, key, None)))


class SourceSettings(DeviceSettings, frozen=True, kw_only=True):
    """The base class of a `[sources.NAME]` table. Its methods tell the station what kind of source it is."""

    gives: ClassVar[Literal["curves", "readings", "signals"]]  # signals: part names and acknowledgements

    def channel_names(self) -> tuple[str, ...]:
        """Return the channels that a check may read."""
        return CURVE_CHANNELS if self.gives == "curves" else ()

    def units_of(self, channel: str) -> tuple[str, ...]:
        """Return the unit of the channel's limits: several if that depends on the quantity, and none if not known."""
        return ()

    def unit_fault(self, channel: str, unit: str) -> str:
        """Return why a value in this unit cannot be judged on this channel, or "". Replay asks this too."""
        return wrong_unit(channel, unit, self.units_of(channel))

    def names_programs(self) -> bool:
        """Whether the device itself says which program or variant is running."""
        return False

    def fixed_program(self) -> str:
        """Return the program that the configuration gives to all of its records, or ""."""
        return ""

    def is_polled_by_clock(self) -> bool:
        """Whether it makes a record every so often, part or no part."""
        return False

    def catches_up(self) -> bool:
        """Whether, after an outage, it can deliver records that were made during it."""
        return False

    def locks_tool(self) -> bool:
        """Whether its device is a `Tool`, which the station locks while it holds a part."""
        return False

    def names_parts(self) -> bool:
        """Whether it is a scanner, whose silence leaves in doubt which part is there."""
        return False

    def open(self, link: Link) -> Device:
        """Make the device. This does no I/O: that is for its `run`."""
        raise NotImplementedError


class LightSettings(DeviceSettings, frozen=True, kw_only=True):
    """The base class of a `[lights.NAME]` table."""

    buzzer: bool = False

    def has_timer(self) -> bool:
        """Whether green goes out by itself when the host dies or the cable is cut."""
        return False

    def open(self, link: Link) -> Light:
        raise NotImplementedError


class InterlockSettings(DeviceSettings, frozen=True, kw_only=True):
    """The base class of a `[plcs.NAME]` table."""

    def names_programs(self) -> bool:
        """Whether the PLC says which variant each part is."""
        return False

    def open(self, link: Link) -> Interlock:
        raise NotImplementedError
