"""A coil that keeps a tool from running while it is on."""

import time

from lineside.devices.modbus.protocol.framing import OFF, ON
from lineside.devices.modbus.unit import Refused, Unit

RETRY_S = 1.0  # after a refusal, as a K-Ducer gives while its menu is open


class LockCoil:
    """Keeps the coil as the station wants it, and tries again after a refusal."""

    def __init__(self, unit: Unit, address: int) -> None:
        self.wanted: bool | None = None  # whether the tool is to be locked; None until a station has said
        self._unit, self._address = unit, address
        self._written: bool | None = None
        self._refusal, self._retry_at = "", 0.0

    def doubt(self) -> None:
        """Write the coil again, since the controller may have lost it."""
        self._written = None

    async def keep(self) -> str:
        """Write the coil if it is not as wanted. Return why the controller refuses that, or ""."""
        while self.wanted not in (None, self._written) and time.monotonic() >= self._retry_at:
            await self._write(bool(self.wanted))  # which may change meanwhile
        return self._refusal

    async def _write(self, locked: bool) -> None:
        try:
            await self._unit.with_retry(lambda: self._unit.write_coil(self._address, ON if locked else OFF))
            self._written, self._refusal = locked, ""
        except Refused as error:
            self._written, self._retry_at = None, time.monotonic() + RETRY_S
            self._refusal = f"the tool cannot be {'locked' if locked else 'released'}: {error}"
