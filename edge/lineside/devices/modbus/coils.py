"""A stack light wired to the coils of a Modbus relay board, I/O coupler or PLC."""

from functools import partial
from typing import Annotated

from msgspec import Meta

from lineside.core.errors import DeviceError
from lineside.core.lamp import Lamp
from lineside.devices.base import Light, Link
from lineside.devices.light import BaseLight
from lineside.devices.modbus.connection import ConnectedLight
from lineside.devices.modbus.protocol.framing import OFF, ON
from lineside.devices.modbus.protocol.registers import Address, ReadPlan, Register
from lineside.devices.modbus.unit import Refused, Unit

COILS_PER_READ = 8  # one byte, since Waveshare's larger boards send several in the wrong order


class ModbusCoilsSettings(ConnectedLight, frozen=True, kw_only=True):
    """A light of the kind `modbus-coils`."""

    red: Address = 0
    yellow: Address = 1
    green: Address = 2
    buzzer_coil: Address = 3  # touched only with `buzzer = true`
    read_offset: Annotated[int, Meta(ge=0, le=65535)] = 0  # for couplers that show their outputs at other addresses

    def __post_init__(self) -> None:
        super().__post_init__()
        coils = list(self.coils().values())
        if len(set(coils)) < len(coils):
            raise ValueError(f"each of {', '.join(self.coils())} needs a coil of its own")
        if max(coils) + self.read_offset > 65535:
            raise ValueError("`read_offset` leads past the last address, 65535")

    def coils(self) -> dict[str, int]:
        """Return each lamp's coil, with green first."""
        lamps = {"green": self.green, "red": self.red, "yellow": self.yellow}
        return lamps | {"buzzer": self.buzzer_coil} if self.buzzer else lamps

    def open(self, link: Link) -> Light:
        return CoilLight(self, link)


class CoilLight(BaseLight):
    """Writes the coils that differ from the lamp, and reads them back.

    A write's reply proves nothing, since an adapter's echo looks the same.
    """

    def __init__(self, settings: ModbusCoilsSettings, link: Link) -> None:
        super().__init__(settings, link)
        self.unit, self.coils = Unit(settings, link), settings.coils()
        shown = {name: Register(table="coil", address=coil + settings.read_offset) for name, coil in self.coils.items()}
        self._read_plan = ReadPlan(shown, min(settings.block_size, COILS_PER_READ))
        self._lit: set[str] | None = None  # as last read

    async def run(self) -> None:
        self._lit = None
        with self.unit.connected():
            await self.keep_showing(lambda lamp: self.unit.with_retry(partial(self._send, lamp)))

    def wanted(self, lamp: Lamp) -> set[str]:
        """Return the names of the coils that should be on for this lamp."""
        lit = {"red": lamp.red, "yellow": lamp.yellow != "off", "green": lamp.green, "buzzer": lamp.buzzer}
        return {name for name, on in lit.items() if on}

    async def switch(self, lit: set[str], wanted: set[str]) -> None:
        """Switch from the coils that are lit to those wanted. Green is the first to go off and the last to come on."""
        for name in self.coils:
            if name in lit - wanted:
                await self.unit.write_coil(self.coils[name], OFF)
        for name in reversed(self.coils):
            if name in wanted - lit:
                await self.switch_on(name)

    async def switch_on(self, name: str) -> None:
        await self.unit.write_coil(self.coils[name], ON)

    async def _send(self, lamp: Lamp) -> None:
        """Show the lamp. If the board does not take it, put green out and raise DeviceError."""
        wanted, lit, self._lit = self.wanted(lamp), self._lit, None
        try:
            if lit is None:
                lit = await self._read()
            for _ in range(2):  # once more if the board has restarted, or someone else has written to it
                await self.switch(lit, wanted)
                if (lit := await self._read()) == wanted:
                    self._lit = lit
                    return
        except Refused:
            await self.unit.write_coil(self.coils["green"], OFF)
            raise
        await self.unit.write_coil(self.coils["green"], OFF)
        raise DeviceError(f"the coil for {' and '.join(sorted(lit ^ wanted))} does not read back as it was written")

    async def _read(self) -> set[str]:
        """Return the names of the coils that are on."""
        return {name for name, raw in (await self.unit.fetch(self._read_plan)).items() if any(raw)}
