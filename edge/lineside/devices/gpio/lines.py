"""GPIO lines through gpiod 2. The chip is found by its label, since its number changes with the kernel."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from lineside.core.errors import DeviceError, UserError

PI_HEADERS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")  # Pi 5, Pi 4, earlier ones
MAX_CHIPS = 64

Pin = Annotated[int, Meta(ge=0, le=1023)]  # the line's offset on its chip: on a Pi, the BCM number


def load_gpiod() -> Any:
    """Import and return the gpiod module. Raises UserError if version 2 is not installed."""
    try:
        import gpiod
    except ImportError as error:
        raise UserError("GPIO needs the `gpio` extra: in a checkout, run pip install '.[gpio]'") from error
    if not hasattr(gpiod, "request_lines"):
        raise UserError("GPIO needs gpiod 2, and an older one is installed: run pip install 'gpiod>=2.2'")
    return gpiod


def request_lines(gpiod: Any, label: str, pins: Sequence[int], **settings: Any) -> Any:
    """Take these pins and return the gpiod.LineRequest. With no `label`, the chip is a Raspberry Pi's header."""
    path = _find_chip(gpiod, (label,) if label else PI_HEADERS)
    try:
        return gpiod.request_lines(path, consumer="lineside", config={tuple(pins): gpiod.LineSettings(**settings)})
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DeviceError(f"cannot take GPIO {', '.join(map(str, pins))} of {path}: {cause}") from error


def _find_chip(gpiod: Any, labels: Sequence[str]) -> str:
    """Return the path of the first chip that has one of these labels."""
    seen = []
    for path in filter(gpiod.is_gpiochip_device, (f"/dev/gpiochip{number}" for number in range(MAX_CHIPS))):
        try:
            with gpiod.Chip(path) as chip:
                label = chip.get_info().label
        except OSError as error:
            label = f"{path} ({error.strerror})"
        if label in labels:
            return str(path)
        seen.append(label)
    raise DeviceError(f"no GPIO chip is labelled {' or '.join(labels)}; found {', '.join(seen) or 'none'}")
