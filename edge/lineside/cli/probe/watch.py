"""Runs one device by itself, and prints what it sends. Nothing is judged."""

import asyncio
import contextlib
import errno
import signal
import sys
import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from lineside.cli.probe.words import in_words
from lineside.config import Config
from lineside.core.errors import DeviceError, UserError
from lineside.core.events import FromDevice, WorkBegun
from lineside.core.lamp import NOT_JUDGING, Lamp, Signals
from lineside.core.text import printable
from lineside.daemon.control import NotRunning, ask_status
from lineside.devices.base import Device, Light, Memo, device_address

T = TypeVar("T")
RETRY_S = 0.5
PATIENCE_S = 5  # for a device that has never worked
LAMP_S = 1.5  # for which each lamp is lit in the test
MAX_RAW = 400  # bytes shown of one message
_HOPELESS = (errno.EAGAIN, errno.ENOENT, errno.EACCES, errno.EBUSY)  # the port is locked, missing, forbidden or busy


class PrintingLink:
    """Stands in for the daemon's `Link`, and prints all that the device tells it."""

    def __init__(self, name: str, count: int | None, raw: bool) -> None:
        self.name = name
        self.memo: Mapping[str, bytes] = {}
        self.keys: tuple[str, ...] = ()
        self.finished = asyncio.Event()
        self.worked = False  # whether the device has ever been up, or sent anything
        self.trouble = "it did not answer"  # why it is down; empty while it is up
        self._events_left = count
        self._show_raw = raw
        self._started = time.monotonic()
        self._raw = ""  # held for a moment, to be printed beside what comes of it
        self._warned = self._submitted = False

    def up(self) -> None:
        if self.trouble:
            self.worked, self.trouble = True, ""
            self.say("up")

    def down(self, reason: str, heard: bool = False) -> None:
        if reason != self.trouble:
            self.trouble = reason
            self.say(f"down, but still heard: {reason}" if heard else f"down: {reason}")

    def submit(self, *events: FromDevice, memo: Memo | None = None) -> None:
        self.memo = {key: fact for key, fact in {**self.memo, **(memo or {})}.items() if fact is not None}
        for event in events:
            self.worked = self._submitted = True
            self.say(in_words(event))
        if self._events_left is not None:
            # A `WorkBegun` does not count, as its record is still to come.
            self._events_left -= sum(not isinstance(event, WorkBegun) for event in events)
            if self._events_left <= 0:
                self.finished.set()

    async def stored(self) -> bool:
        if self._submitted and not self._warned:
            self._warned = True
            print(
                f"If {self.name} waits for an acknowledgement, it now gets one for a part that no journal has.",
                file=sys.stderr,
            )
        return True

    def count(self, what: str, detail: str = "", n: int = 1) -> None:
        self.say(f"{what} +{n}: {detail}".removesuffix(": "))

    def heard(self, raw: bytes, meaning: str | Callable[[], str] = "") -> None:
        self.print_held_bytes()
        if self._show_raw:
            self._raw = repr(raw[:MAX_RAW]).removeprefix("b")
            if len(raw) > MAX_RAW:
                self._raw += f" and {len(raw) - MAX_RAW} bytes more"
            asyncio.get_running_loop().call_soon(self.print_held_bytes)
        if words := meaning if isinstance(meaning, str) else meaning():
            self.say(words)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        return make()

    def print_held_bytes(self) -> None:
        """Print the bytes last heard by themselves, if nothing has come of them."""
        if self._raw:
            self.say("")

    def say(self, words: str) -> None:
        """Print the time, the bytes last heard if they are still held, and the words."""
        raw, self._raw = self._raw, ""
        for line in words.split("\n") if words or raw else ():
            try:
                print(f"{time.monotonic() - self._started:8.3f}  {raw:28}  {printable(line)}".rstrip(), flush=True)
            except BrokenPipeError:  # the reader has seen enough, which is no fault of the device
                self.finished.set()
            raw = ""


async def run_probe(config: Config, name: str, seconds: float | None, count: int | None, raw: bool) -> None:
    """Run one device until the time or the count is reached. Raises UserError if it does not work."""
    devices = config.devices()
    if name not in devices:
        raise UserError(f"{config.path} has no device {name!r}; it has {', '.join(devices) or 'none'}")
    with contextlib.suppress(NotRunning):
        ask_status(config.data_dir)
        what = device_address(devices[name]) or f"that {devices[name].kind}"
        raise UserError(f"the daemon on {config.data_dir} is using {what}: stop it to probe {name}")
    link = PrintingLink(name, count, raw)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, link.finished.set)
    light: Light | None = None
    device: Device
    if name in config.lights:
        device = light = config.lights[name].open(link)
    elif name in config.plcs:
        device = plc = config.plcs[name].open(link)
        plc.show(Signals())
        print("The PLC is told that the box is not ready, and gets no verdict.", file=sys.stderr)
    else:
        device = config.sources[name].open(link)
        print("Nothing shown here is journalled, though results may be acknowledged. Ctrl-C ends.", file=sys.stderr)
    running = asyncio.create_task(_keep_running(device, link))
    running.add_done_callback(lambda _: link.finished.set())
    try:
        if light:
            await _test_lamps(light, config.lights[name].buzzer, link, seconds)
        else:
            await _wait(link, seconds)
    finally:
        running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await running
        link.print_held_bytes()
    if not link.worked or (light and link.trouble):
        raise UserError(printable(f"{name}: {link.trouble}"))


async def _keep_running(device: Device, link: PrintingLink) -> None:
    """Run the device, and start it again after each failure. Return only if it cannot be made to work at all."""
    give_up_at, task = time.monotonic() + PATIENCE_S, asyncio.current_task()
    while task and not task.cancelling():
        try:
            await device.run()
        except (DeviceError, OSError) as error:
            link.down(str(error))
            hopeless = getattr(error.__cause__, "errno", None) in _HOPELESS or time.monotonic() > give_up_at
            if task.cancelling() or (hopeless and not link.worked):
                return
        await asyncio.sleep(RETRY_S)


async def _test_lamps(light: Light, buzzer: bool, link: PrintingLink, seconds: float | None) -> None:
    """Light each lamp in turn. However it is stopped it ends on "not judging", so green is never left lit."""
    lamps = [Lamp(red=True), Lamp(yellow="steady"), Lamp(green=True)]
    if buzzer:
        lamps.append(Lamp(red=True, buzzer=True))
    for lamp in [*lamps, NOT_JUDGING]:
        if link.finished.is_set() and lamp != NOT_JUDGING:
            continue
        light.show(lamp)
        if not await _takes_lamp(light, link):
            link.finished.set()
        elif lamp == NOT_JUDGING:
            link.say(f"{lamp.words()}, as it stays until the daemon runs")
        else:
            link.say(f"{lamp.words()} and the buzzer" if lamp.buzzer else lamp.words())
            await _wait(link, seconds / len(lamps) if seconds else LAMP_S)


async def _takes_lamp(light: Light, link: PrintingLink) -> bool:
    """Wait until the light shows the lamp that it was given, and return False if it does not in time."""
    for _ in range(PATIENCE_S):
        if link.finished.is_set() and not link.worked:
            break
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(light.shown(), 1)
            return True
    link.trouble = link.trouble or "it did not take the lamp"
    return False


async def _wait(link: PrintingLink, seconds: float | None) -> None:
    """Wait until the probe is finished, or for at most so many seconds."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(link.finished.wait(), seconds)
