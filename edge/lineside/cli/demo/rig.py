"""Starts a demo's simulators and its daemon, waits on them, and stops them."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from lineside import config
from lineside.cli.demo.processes import DemoDaemon, DemoProcess, DemoSimulator
from lineside.core.errors import UserError
from lineside.core.status import Status
from lineside.daemon.control import ask_status

_STEP_S = 0.05


class _Stopped(Exception):
    """The user has stopped the demo."""


class DemoRig:
    """The processes of a demo. Whoever waits for them does so with `pause`, which is how the demo ends."""

    def __init__(self, folder: Path, running: contextlib.ExitStack, is_stopped: Callable[[], bool]) -> None:
        self.folder = folder
        self.simulators: dict[str, DemoSimulator] = {}
        self._running = running
        self._is_stopped = is_stopped
        self._processes: list[DemoProcess] = []
        self._data_dir = folder

    def start_simulators(self, arguments: Mapping[str, Sequence[str]]) -> None:
        """Start `lineside sim` with the arguments of each device, and wait until all have an address."""
        self.pause()
        for name, own in arguments.items():
            self.simulators[name] = self._running.enter_context(DemoSimulator(name, own, self.folder))
        self._processes += self.simulators.values()
        while not all("address" in simulator.latest for simulator in self.simulators.values()):
            self.pause()

    def start_daemon(self, path: Path) -> str:
        """Start the daemon, wait until its devices are up, and return the address of its page."""
        self._data_dir = config.data_dir(path)
        daemon = self._running.enter_context(DemoDaemon(path))
        self._processes.append(daemon)
        while not (daemon.page and self._all_devices_are_up()):
            self.pause()
        return daemon.page

    def pause(self, seconds: float = _STEP_S) -> None:
        """Wait for a moment, and then raise if the user has stopped the demo or one of its processes has ended."""
        time.sleep(seconds)
        if self._is_stopped():
            raise _Stopped
        for process in self._processes:
            process.check()

    def status(self) -> Status:
        """Return the daemon's status, as soon as it answers."""
        while True:
            with contextlib.suppress(UserError):  # it is not listening yet; if it has ended, `pause` says so
                return ask_status(self._data_dir)
            self.pause()

    def _all_devices_are_up(self) -> bool:
        return all(device.up for name, device in self.status().devices.items() if name in self.simulators)


@contextlib.contextmanager
def demo_rig(folder: Path, is_stopped: Callable[[], bool]) -> Iterator[DemoRig]:
    """Give a rig in this folder. The block ends quietly when the user stops the demo, and no process outlives it.

    The processes are stopped in the reverse order of their start, and so the daemon first.
    """
    with contextlib.suppress(_Stopped), contextlib.ExitStack() as running:
        yield DemoRig(folder, running, is_stopped)
