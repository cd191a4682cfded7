"""One device as the daemon keeps it: its task, its health and its counts."""

import asyncio
import contextlib
import errno
import logging
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum
from typing import Any, Protocol, TypeVar

from lineside.core.errors import DeviceError
from lineside.core.events import Event
from lineside.core.text import printable
from lineside.daemon.recovery import RECENT_KEYS
from lineside.devices.base import Device, Memo

log = logging.getLogger(__name__)

T = TypeVar("T")
RETRY_S = 0.5  # before a driver that has failed is run again
QUIET_S = 60  # between two log lines about one recurring trouble
STARTING = "not connected yet"  # a device's trouble until it first reports


class _Trouble(Enum):
    """Topics of the log, besides the things that a device counts."""

    DOWN = "down"
    BUG = "bug"


class Host(Protocol):
    """What a link passes its device's news on to."""

    def submit(self, link: "DeviceLink", events: Sequence[Event], memo: Memo | None) -> None:
        """Judge and store the device's events, with the changes to its memo."""

    def health_changed(self, link: "DeviceLink", news: bool) -> None:
        """Take note that the device is up or down. Unless it is `news`, only the wording of its trouble is new."""

    def port_taken(self, link: "DeviceLink") -> None:
        """Take note that another program had the device's port at the first try."""

    async def stored(self) -> bool:
        """Wait for the journal, as `Link.stored` does."""


class DeviceLink:
    """The `Link` that a driver is given. It runs the driver, and starts it again whenever it fails."""

    device: Device

    def __init__(
        self, host: Host, name: str, settings: object, memo: dict[str, bytes], peers: "Mapping[str, DeviceLink]"
    ) -> None:
        """Make a link that is down. `peers` are those with which it may share objects, such as a bus."""
        self._host, self.name, self.settings, self.memo, self.peers = host, name, settings, memo, peers
        self.station = ""
        self.trouble = STARTING  # empty while it is up
        self.still_heard = False  # in spite of its trouble
        self.counts: Counter[str] = Counter()
        self.keys: dict[str, None] = {}  # oldest first
        self._objects: dict[Hashable, Any] = {}
        self._logged_s: dict[str | _Trouble, float] = {}
        self._task: asyncio.Task[None] | None = None

    def up(self) -> None:
        if self.trouble:
            log.info("%s is up", self.name)
            self.trouble, self.still_heard = "", False
            self._host.health_changed(self, True)

    def down(self, reason: str, heard: bool = False) -> None:
        reason = reason or "it does not answer"
        if reason != self.trouble or heard != self.still_heard:
            news = self._is_due_in_log(_Trouble.DOWN) or self.trouble in ("", STARTING) or heard != self.still_heard
            if news:
                log.warning("%s is down: %s", self.name, printable(reason))
            self.trouble, self.still_heard = reason, heard
            self._host.health_changed(self, news)

    def submit(self, *events: Event, memo: Memo | None = None) -> None:
        fresh = [event for event in events if not (key := getattr(event, "key", "")) or self._is_new_key(key)]
        for name, value in (memo or {}).items():
            if value is None:
                self.memo.pop(name, None)
            else:
                self.memo[name] = value
        self._host.submit(self, fresh, memo)

    def _is_new_key(self, key: str) -> bool:
        """Remember a record's key, and return whether it is new."""
        if key in self.keys:
            self.count("repeats")
            return False
        self.keys[key] = None
        if len(self.keys) > RECENT_KEYS:
            del self.keys[next(iter(self.keys))]
        return True

    async def stored(self) -> bool:
        return await self._host.stored()

    def count(self, what: str, detail: str = "", n: int = 1) -> None:
        self.counts[what] += n
        if detail and self._is_due_in_log(what):
            log.warning("%s: %s (%s: %d so far)", self.name, printable(detail), what, self.counts[what])

    def heard(self, raw: bytes, meaning: str | Callable[[], str] = "") -> None:
        pass

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        owner = next((link for link in (self, *self.peers.values()) if key in link._objects), None)
        found: T = owner._objects[key] if owner else make()
        self._objects[key] = found
        return found

    def _is_due_in_log(self, topic: str | _Trouble) -> bool:
        """Whether it is time to log this topic again."""
        due = time.monotonic() >= self._logged_s.get(topic, -QUIET_S) + QUIET_S
        if due:
            self._logged_s[topic] = time.monotonic()
        return due

    def start(self) -> None:
        self._task = asyncio.create_task(self._supervise(), name=self.name)

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._task

    async def _supervise(self) -> None:
        """Run the driver until the link is stopped. After each failure the device is down, and is tried again."""
        task = asyncio.current_task()
        while task and not task.cancelling():  # a device's clean-up may have swallowed the cancellation
            try:
                await self.device.run()
            except (DeviceError, OSError) as error:
                first = self.trouble == STARTING
                self.down(str(error))
                if first and getattr(error.__cause__, "errno", None) == errno.EAGAIN:
                    self._host.port_taken(self)
            except Exception as error:  # our bug, but the other devices must carry on
                if self._is_due_in_log(_Trouble.BUG):
                    log.exception("%s failed", self.name)
                self.down(f"its driver failed: {error!r}")
            else:
                self.down("its driver stopped")
            if not task.cancelling():
                await asyncio.sleep(RETRY_S)
