"""How the page and the MQTT sender meet the daemon."""

from pathlib import Path
from typing import Protocol

from lineside.devices import Device, Link
from lineside.events import Command
from lineside.settings import Settings
from lineside.status import Status

# By the table that switches each on. A module is imported only when its table is there.
SERVICES = {
    "web": "lineside.web.settings:WebSettings",
    "mqtt": "lineside.outputs.mqtt:MqttSettings",
}
SENT_SEQ = "sent_seq"  # a service that keeps this in its memo holds back the retention of later entries


class Box(Protocol):
    name: str
    data_dir: Path  # for `Journal`, which is slow enough to belong on another thread

    def status(self) -> Status: ...

    async def tell(self, station: str, command: Command) -> str:
        """Carries it out, journals it, and says what it did. No station means all. Raises UserError."""

    async def committed(self, after_seq: int) -> int:
        """Waits until the journal holds an entry after that one, and gives the newest."""


class ServiceSettings(Settings, frozen=True, kw_only=True):
    def describe(self, box: str) -> str:
        """For `lineside check`: what it listens on, or whom it calls. Raises UserError if it could not start."""
        raise NotImplementedError

    def open(self, link: Link, box: Box) -> Device:
        """Does no I/O: that is for `run`."""
        raise NotImplementedError
