"""Patlite network towers, by the PNS command over TCP."""

import asyncio
from typing import Annotated, Literal

from msgspec import Meta

from lineside.core.errors import DeviceError
from lineside.core.lamp import Lamp
from lineside.core.settings import Seconds, TcpPort
from lineside.devices.base import Light, LightSettings, Link
from lineside.devices.light import BaseLight

PRODUCT_IDS = {"nh": b"XX", "lr5-lan": b"AB", "la6-poe": b"AB"}
OPERATE = b"S\x00\x00\x06"  # then five lamps and the buzzer
DONE, REFUSED = b"\x06", b"\x15"
YELLOW = {"off": 0, "steady": 1, "flashing": 2}
BUZZER_PLACE = 6  # after the five lamps

Place = Annotated[int, Meta(ge=1, le=5)]  # red, amber, green, blue, white; on the LA6, the tiers from the top


class PatliteSettings(LightSettings, frozen=True, kw_only=True):
    """A light of the kind `patlite`."""

    model: Literal["nh", "lr5-lan", "la6-poe"]
    host: Annotated[str, Meta(pattern=r"^[\w:%-]{1,63}(\.[\w:%-]{1,63})*\.?$")]
    port: TcpPort = 10000
    red: Place = 1
    yellow: Place = 2
    green: Place = 3
    timeout_s: Seconds = 1.0

    def __post_init__(self) -> None:
        if len({self.red, self.yellow, self.green}) < 3:
            raise ValueError("`red`, `yellow` and `green` must differ")

    def frame(self, lamp: Lamp) -> bytes:
        """Return the PNS command that shows this lamp."""
        places = {
            self.red: lamp.red,
            self.yellow: YELLOW[lamp.yellow],
            self.green: lamp.green,
            BUZZER_PLACE: lamp.buzzer,
        }
        return PRODUCT_IDS[self.model] + OPERATE + bytes(places.get(place, 0) for place in range(1, BUZZER_PLACE + 1))

    def open(self, link: Link) -> Light:
        return Patlite(self, link)


class Patlite(BaseLight):
    """Sends each lamp as one command, and waits for the tower's answer."""

    def __init__(self, settings: PatliteSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._settings = settings
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def run(self) -> None:
        try:
            await self.keep_showing(self._send, flashes_itself=True)
        finally:
            self._hang_up()  # so a late reply is never taken for the next command's

    async def _send(self, lamp: Lamp) -> None:
        settings, frame = self._settings, self._settings.frame(lamp)
        tower = f"{settings.host}:{settings.port}"
        try:
            async with asyncio.timeout(settings.timeout_s):
                # A tower may hang up after each command, which is no fault.
                reply = await self._exchange(frame) if self._streams else b""
                if not reply:
                    self._hang_up()
                    self._streams = await asyncio.open_connection(settings.host, settings.port)
                    reply = await self._exchange(frame)
        except TimeoutError:
            raise DeviceError(f"{tower} did not answer within {settings.timeout_s:g} s") from None
        except OSError as error:
            raise DeviceError(f"cannot reach {tower}: {error.strerror or error}") from error
        self.link.heard(reply, "done" if reply == DONE else "")
        if reply == REFUSED:
            raise DeviceError(f"{tower} refused the command: check `model`, and that the tower takes PNS commands")
        if reply != DONE:
            raise DeviceError(
                f"{tower} answered {reply[:8].hex(' ')}, which is no PNS" if reply else f"{tower} hung up"
            )

    async def _exchange(self, frame: bytes) -> bytes:
        """Send a command and return the answer, which is empty if the tower has hung up."""
        assert self._streams
        reader, writer = self._streams
        try:
            writer.write(frame)
            return await reader.read(64)
        except ConnectionError:
            return b""

    def _hang_up(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
        self._streams = None
