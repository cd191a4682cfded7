"""Putting lights and PLCs in the not-judging state: as the daemon stops, and after it has died."""

import asyncio
import logging
from collections.abc import Sequence
from typing import cast

from lineside.config import Config
from lineside.core.events import Event
from lineside.core.lamp import NOT_JUDGING, Signals
from lineside.daemon.link import DeviceLink
from lineside.devices.base import Interlock, InterlockSettings, Light, LightSettings, Memo

log = logging.getLogger(__name__)

CLEAR_S = 2.5  # the longest wait for an output to take it


def show_not_judging(config: Config, output: DeviceLink) -> None:
    """Set a light to flashing yellow, or a PLC to not ready."""
    if output.name in config.lights:
        cast(Light, output.device).show(NOT_JUDGING)
    else:
        cast(Interlock, output.device).show(Signals())


async def clear(config: Config, outputs: Sequence[DeviceLink]) -> None:
    """Show each running output that nothing is being judged, and stop it."""

    async def clear_one(link: DeviceLink) -> None:
        show_not_judging(config, link)
        try:
            await asyncio.wait_for(cast(Light | Interlock, link.device).shown(), CLEAR_S)
        except TimeoutError:
            log.warning("%s could not be cleared: %s", link.name, link.trouble or "it does not answer")
        await link.stop()

    await asyncio.gather(*map(clear_one, outputs))


async def clear_without_daemon(config: Config) -> None:
    """Open the configuration's lights and PLCs only to clear them."""
    links: dict[str, DeviceLink] = {}
    outputs: dict[str, LightSettings | InterlockSettings] = {**config.lights, **config.plcs}
    for name, settings in outputs.items():
        link = links[name] = DeviceLink(_NoHost(), name, settings, {}, links)
        link.device = settings.open(link)
        link.start()
    await clear(config, list(links.values()))


class _NoHost:
    """A host with no station and no journal."""

    def submit(self, link: DeviceLink, events: Sequence[Event], memo: Memo | None) -> None:
        pass

    def health_changed(self, link: DeviceLink, news: bool) -> None:
        pass

    def port_taken(self, link: DeviceLink) -> None:
        pass

    async def stored(self) -> bool:
        return False
