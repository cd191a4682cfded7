"""A stack light on a Waveshare Modbus RTU Relay, whose own timer puts green out when the box or the cable fails."""

from lineside.core.lamp import Lamp
from lineside.devices.base import Light, Link
from lineside.devices.modbus.coils import CoilLight, ModbusCoilsSettings
from lineside.devices.modbus.protocol.registers import Address

TIMED_ON = 0x0200  # plus the relay's number; the value is the time
STEP_S = 0.1  # the unit of that time
HOLD_S = 2.5  # outlasts one lost renewal, and ends within the 3 s in which a dead box must lose its green
MAX_RELAY = 31
TIMED = ("green", "alive")


class WaveshareSettings(ModbusCoilsSettings, frozen=True, kw_only=True):
    """A light of the kind `waveshare-relay`."""

    alive: Address | None = None  # a relay that is held while the box runs, for a fault lamp on its closed contact

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.coils().values()) > MAX_RELAY:
            raise ValueError(f"relays are numbered from 0 to {MAX_RELAY}")

    def coils(self) -> dict[str, int]:
        return super().coils() | ({} if self.alive is None else {"alive": self.alive})

    def has_timer(self) -> bool:
        return True

    def open(self, link: Link) -> Light:
        return WaveshareRelay(self, link)


class WaveshareRelay(CoilLight):
    """Switches green and `alive` on for HOLD_S at a time, and renews them at each refresh."""

    def wanted(self, lamp: Lamp) -> set[str]:
        return super().wanted(lamp) | (self.coils.keys() & {"alive"})

    async def switch(self, lit: set[str], wanted: set[str]) -> None:
        await super().switch(lit - wanted.intersection(TIMED), wanted)  # taken as off, they are renewed

    async def switch_on(self, name: str) -> None:
        if name in TIMED:
            await self.unit.write_coil(TIMED_ON + self.coils[name], round(HOLD_S / STEP_S))
        else:
            await super().switch_on(name)
