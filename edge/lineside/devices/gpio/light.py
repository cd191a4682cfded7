"""A stack light behind relays on GPIO lines."""

from lineside.core.lamp import Lamp
from lineside.devices.base import Light, LightSettings, Link
from lineside.devices.gpio.lines import Pin, load_gpiod, request_lines
from lineside.devices.light import BaseLight


class GpioSettings(LightSettings, frozen=True, kw_only=True):
    """A light of the kind `gpio`."""

    red: Pin
    yellow: Pin
    green: Pin
    buzzer_pin: Pin | None = None
    active_low: bool  # no default: the wrong one lights green whenever it should be dark
    chip: str = ""

    def __post_init__(self) -> None:
        if len(set(self.pins())) < len(self.pins()):
            raise ValueError("`red`, `yellow`, `green` and `buzzer_pin` must differ")
        if self.buzzer and self.buzzer_pin is None:
            raise ValueError("`buzzer` needs `buzzer_pin`")

    def pins(self) -> list[int]:
        return [pin for pin in (self.red, self.yellow, self.green, self.buzzer_pin) if pin is not None]

    def open(self, link: Link) -> Light:
        return GpioLight(self, link)


class GpioLight(BaseLight):
    """Switches one GPIO line for each lamp."""

    def __init__(self, settings: GpioSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._settings, self._gpiod = settings, load_gpiod()

    async def run(self) -> None:
        settings, line, pins = self._settings, self._gpiod.line, self._settings.pins()
        # Off is part of the request, so that no relay clicks at the start.
        as_outputs = {"direction": line.Direction.OUTPUT, "output_value": line.Value.INACTIVE}
        with request_lines(self._gpiod, settings.chip, pins, active_low=settings.active_low, **as_outputs) as request:

            async def send(lamp: Lamp) -> None:
                lit = zip(pins, (lamp.red, lamp.yellow != "off", lamp.green, lamp.buzzer), strict=False)
                request.set_values({pin: line.Value.ACTIVE if on else line.Value.INACTIVE for pin, on in lit})

            await self.keep_showing(send)
