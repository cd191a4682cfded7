"""Readings from a PLC's or a gauge's registers."""

import asyncio
from typing import Annotated

from msgspec import Meta

from lineside.core.records import Reading, Record, channel_key
from lineside.devices.base import Device, Link
from lineside.devices.modbus.handover import Handover, HandoverSettings, Raw
from lineside.devices.modbus.protocol.registers import Channel, Register

MAX_CHANNELS = 2000
ALIVE_EVERY_S = 1.0  # the longest time between two polls


class ModbusSettings(HandoverSettings, frozen=True, kw_only=True):
    """A source of the kind `modbus`."""

    gives = "readings"

    channels: dict[str, Channel]
    every_s: Annotated[float, Meta(ge=0.01, le=86_400)] | None = None  # plain polling: each poll is a reading

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= len(self.channels) <= MAX_CHANNELS:
            raise ValueError(f"`channels` must name from 1 to {MAX_CHANNELS} values")
        if len({channel_key(name) for name in self.channels}) < len(self.channels):
            raise ValueError("two `channels` differ only in case or spacing")
        if self.every_s and (self.signals() or self.poll_s):
            raise ValueError("`every_s` makes a reading of each poll: leave out `counter`, `ready` and `poll_s`")
        if not (self.every_s or self.counter or self.ready):
            raise ValueError("say what makes a new reading: `counter`, `ready` with `acknowledge`, or `every_s`")
        self.check_map()

    def data(self) -> dict[str, Register]:
        return super().data() | {f"channels.{name}": channel for name, channel in self.channels.items()}

    def channel_names(self) -> tuple[str, ...]:
        return tuple(self.channels)

    def units_of(self, channel: str) -> tuple[str, ...]:
        stated = self.channels[channel].unit if channel in self.channels else ""
        return (stated,) if stated else ()

    def is_polled_by_clock(self) -> bool:
        return self.every_s is not None

    def open(self, link: Link) -> Device:
        return ModbusReadings(self, link)


class ModbusReadings(Handover):
    """Makes a reading of the channels for each part that is handed over, or by the clock."""

    def __init__(self, settings: ModbusSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._channels = {f"channels.{name}": (name, channel) for name, channel in settings.channels.items()}
        self._every_s = settings.every_s
        self._due = 0.0

    def record(self, raw: Raw) -> Record:
        return self.complete(raw, Reading(), self._channels)

    def no_record(self, fault: str) -> Record:
        return Reading(fault=fault)

    async def run(self) -> None:
        await (self._keep_sampling(self._every_s) if self._every_s else super().run())

    async def _keep_sampling(self, every_s: float) -> None:
        """Submit a reading every `every_s`, and poll in between so that a dead device is noticed."""
        clock = asyncio.get_running_loop().time
        self.restore()
        with self.unit.connected():
            while True:
                raw = await self.unit.with_retry(self.look)
                self.link.up()
                if (now := clock()) >= self._due:
                    self._due = self._due + every_s if now < self._due + every_s else now + every_s
                    self.link.submit(self.record(raw))
                await asyncio.sleep(min(self._due - clock(), ALIVE_EVERY_S))
