"""The daemon as the page and the MQTT sender see it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from lineside.config import Config
from lineside.core.events import Command
from lineside.core.status import Status
from lineside.daemon.answers import Answer
from lineside.daemon.receipts import RequestKey

SENT_SEQ = "sent_seq"  # a service that keeps this in its memo holds back the retention of later entries


class Box(Protocol):
    """What a service may ask of the daemon."""

    name: str
    data_dir: Path  # for `Journal`, which is slow enough to belong on another thread

    def config(self) -> Config:
        """Return the configuration that is running. It never changes, so another thread may read it."""

    def status(self) -> Status: ...

    def stored_seq(self) -> int:
        """Return the number of the journal's newest entry. Unlike `status`, this costs nothing."""

    def standing_alarms(self, station: str) -> list[int]:
        """Return the numbers of the standing alarms, for `Selection.alarm_numbers`. No station means all."""

    async def tell(self, station: str, commands: Sequence[Command], key: RequestKey | None = None) -> Answer:
        """Carry out all of these commands or none, and journal them. No station means all. Raises UserError.

        Several commands must be of one kind. A request with a `key` is carried out once, however often it comes.
        """

    async def earlier_answer(self, request_id: str, digest: bytes | None = None) -> Answer | None:
        """Return the answer to a request that has been carried out. Raises UserError if it had another digest."""

    async def committed(self, after_seq: int) -> int:
        """Wait until the journal holds an entry after that one, and return the newest."""
