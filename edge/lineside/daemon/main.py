"""The daemon's life: start, reload, stop."""

import asyncio
import contextlib
import fcntl
import gc
import logging
import signal
import sys
import time
from collections.abc import Coroutine, Iterable, Iterator
from typing import Any, Literal

import msgspec

from lineside import config as configuration
from lineside.config import Config
from lineside.config.line import Line, retaught
from lineside.core.errors import UserError
from lineside.daemon import memory, systemd
from lineside.daemon.commands import RunningBox
from lineside.daemon.control import SOCKET_NAME, ControlReply, ControlRequest, socket_path
from lineside.daemon.core import Core
from lineside.daemon.link import DeviceLink
from lineside.daemon.recovery import Recovered, bring_back_taught, recover
from lineside.daemon.run_marks import RunMarks
from lineside.daemon.services import open_service
from lineside.daemon.stopping import clear, show_not_judging
from lineside.daemon.upkeep import keep_up
from lineside.devices.base import DeviceSettings

log = logging.getLogger(__name__)

TICK_S = 0.25  # between two runs of the timers
HUNG_S = 10  # once a commit has taken this long, the watchdog is no longer fed
GIVE_BACK_S = 10  # between two returns of freed memory to the system
STARTING_S = 2  # a port that is found taken this early means that a second daemon was started by mistake
# How long another thread may keep Python's global lock while the loop waits for it. Python's own is 5 ms.
SWITCH_S = 0.0002


def run(config: Config) -> None:
    """Run the daemon until it is told to stop."""
    memory.use_one_heap()
    sys.setswitchinterval(SWITCH_S)
    line = Line(config)
    for service in config.services.values():
        log.info("%s", service.describe(config.box))
    with _only_daemon(config):
        bring_back_taught(config)
        if configuration.with_taught(config) is not config:
            line = retaught(line)
        recovered, marks = recover(line), RunMarks(config.data_dir)
        recovered.loss = recovered.loss or marks.loss_in_last_run(recovered.seq)
        if recovered.loss:
            log.error("%s", recovered.loss.reason)
        # A loss must itself be stored, or the next start would forget it.
        marks.begin(recovered.seq + recovered.loss.lost + 1 if recovered.loss else 0)
        asyncio.run(Daemon(line, recovered, marks).run())


@contextlib.contextmanager
def _only_daemon(config: Config) -> Iterator[None]:
    """Hold the lock on `data_dir`. Raises UserError if another daemon has it."""
    config.data_dir.mkdir(parents=True, exist_ok=True)
    with (config.data_dir / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            ports = ", ".join(str(port) for s in config.devices().values() if (port := s.exclusive_port()))
            held = f", and has {ports}" if ports else ""
            raise UserError(f"another lineside is running on {config.data_dir}{held}") from None
        yield


@contextlib.contextmanager
def _running(job: Coroutine[None, None, None]) -> Iterator[None]:
    """Run a job in the background for the length of a `with` block."""
    task = asyncio.create_task(job)
    try:
        yield
    finally:
        task.cancel()


def _can_stay(running: object, wanted: object) -> bool:
    """Whether a device or a service that runs with these settings need not be opened again for the new ones."""
    return running.works_like(wanted) if isinstance(running, DeviceSettings) else running == wanted


def _credentials(config: Config) -> dict[str, bytes]:
    """Return, by service, the digest of the passwords and certificates that are now in its files."""
    return {name: service.credentials_digest() for name, service in config.services.items()}


class Daemon:
    """Opens the devices, runs the stations until a signal ends it, and answers the control socket."""

    def __init__(self, line: Line, recovered: Recovered, marks: RunMarks) -> None:
        self._first_line, self._recovered, self._marks = line, recovered, marks
        self._reloading, self._stop = asyncio.Lock(), asyncio.Event()
        self._tasks: set[asyncio.Task[object]] = set()
        self._credentials = _credentials(line.config)

    async def run(self) -> None:
        loop, line = asyncio.get_running_loop(), self._first_line
        self._core = core = Core(line, self._recovered, self._marks)
        self._box = RunningBox(core)
        core.links = self._open(line.config)
        for name, keys in self._recovered.keys.items():
            core.links[name].keys = dict.fromkeys(keys)
        for stop in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop, self._stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload_on_signal)
        try:
            self._begin(line, "start", core.links.values())
            gc.collect()
            gc.freeze()  # what start-up made is there for good, and scanning it would delay a part now and then
            await core.stored()
            with socket_path(line.config.data_dir) as path:
                server = await asyncio.start_unix_server(self._answer, path)
            systemd.notify("READY=1")
            with contextlib.closing(server), _running(keep_up(core)):
                await self._keep_time()
        finally:
            self._stop.set()
            systemd.notify("STOPPING=1")
            with contextlib.suppress(OSError):  # the lights must be cleared even if the card has turned read-only
                (line.config.data_dir / SOCKET_NAME).unlink()
            async with self._reloading:
                await self._close(list(core.links.values()))
            await core.end()

    async def _keep_time(self) -> None:
        """Run the timers and feed the watchdog, until the daemon is to stop."""
        core, started_s = self._core, time.monotonic()
        give_back_s = started_s
        while not self._stop.is_set():
            if core.taken_port.done() and time.monotonic() < started_s + STARTING_S:
                raise UserError(f"{core.taken_port.result().name}: {core.taken_port.result().trouble}")
            core.tick()
            if core.writer.busy_s() < HUNG_S:
                systemd.notify("WATCHDOG=1")
            if time.monotonic() >= give_back_s:
                give_back_s = time.monotonic() + GIVE_BACK_S
                memory.give_back()
            await asyncio.sleep(TICK_S - time.monotonic() % TICK_S)  # when Modbus devices are polled anyway

    def _background(self, task: asyncio.Task[object]) -> None:
        """Hold on to a task until it is done, since the loop itself would not."""
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _open(self, config: Config) -> dict[str, DeviceLink]:
        """Return a link for each device. One whose settings and credentials are the same keeps its connection."""
        core, credentials = self._core, _credentials(config)
        wanted: dict[str, Any] = {**config.devices(), **config.services}
        links = {
            name: link
            for name, link in core.links.items()
            if _can_stay(link.settings, wanted.get(name)) and credentials.get(name) == self._credentials.get(name)
        }
        for name, settings in wanted.items():
            if name not in links:
                link = links[name] = DeviceLink(core, name, settings, core.memos.setdefault(name, {}), links)
                link.device = (
                    open_service(name, settings, link, self._box) if name in config.services else settings.open(link)
                )
        self._credentials = credentials
        return links

    def _begin(
        self, line: Line, cause: Literal["start", "reload"], fresh: Iterable[DeviceLink], by: str = "", via: str = ""
    ) -> None:
        """Let a line judge, and start the devices that are new to it."""
        core, config = self._core, line.config
        core.begin(line, cause, by, via)
        for name in (*config.lights, *config.plcs):
            if not core.links[name].station:
                show_not_judging(config, core.links[name])
        for link in fresh:
            link.start()
        if copy := systemd.running_copy():
            with contextlib.suppress(OSError):
                copy.write_bytes(config.content)
        for taught in config.taught:
            if taught.name() not in line.models:
                log.warning("the model %s is not used, as that source has no tightening check now", taught.name())
        models = "".join(f"; model {name} {model.sha256[:12]}" for name, model in line.models.items())
        log.info("box %s runs %s (%s)%s", config.box, config.path, config.sha256[:12], models)

    async def _close(self, links: list[DeviceLink]) -> None:
        """Stop these devices. Outputs are taken from their stations first, so that nothing can light them again."""
        config = self._core.line.config
        for live in self._core.stations.values():
            live.let_go_of([link.device for link in links])
        outputs = [link for link in links if link.name in config.lights or link.name in config.plcs]
        await asyncio.gather(clear(config, outputs), *(link.stop() for link in links if link not in outputs))

    async def reload(self, by: str, via: str, only_taught: bool = False) -> str:
        """Take up the configuration anew. Everything that can fail comes before the old one is touched."""
        async with self._reloading:
            if self._stop.is_set():  # or it would start devices again after they were cleared
                raise UserError("the daemon is stopping")
            core, old = self._core, self._core.line.config
            try:
                if only_taught:
                    line = await asyncio.to_thread(retaught, core.line)
                else:
                    await asyncio.to_thread(bring_back_taught, old)
                    line = await asyncio.to_thread(lambda: Line(configuration.load_to_run(old.path)))
                if (line.config.data_dir, line.config.box) != (old.data_dir, old.box):
                    raise UserError(f"{old.path}: a new `data_dir` or `box` needs a restart")
                for service in line.config.services.values():
                    service.describe(old.box)
                links = self._open(line.config)
            except UserError as error:
                log.error("reload refused, the old configuration stays: %s", error)
                raise UserError(f"{error}\nThe old configuration is still running.") from error
            fresh = [link for name, link in links.items() if link is not core.links.get(name)]
            await self._close([link for name, link in core.links.items() if link is not links.get(name)])
            for link in fresh:
                if earlier := core.links.get(link.name):
                    link.keys, link.counts = earlier.keys, earlier.counts
            line.restore(core.line.state())
            core.links = links
            for link in links.values():
                link.peers = links
            self._begin(line, "reload", fresh, by, via)
            await core.stored()
            return f"reloaded {old.path} ({line.config.sha256[:12]})"

    def _reload_on_signal(self) -> None:
        async def reload() -> None:
            with contextlib.suppress(UserError):  # it is logged
                await self.reload("", "SIGHUP")

        self._background(asyncio.create_task(reload()))

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer one request on the control socket."""
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            try:
                request = msgspec.json.decode(await asyncio.wait_for(reader.readline(), 10), type=ControlRequest)
                commands = [request.command] if request.command else request.labels
                if request.action == "reload":
                    reply = ControlReply(message=await self.reload(request.by, request.via, request.only_taught))
                elif commands:
                    answer = await self._box.tell(request.station, commands)
                    reply = ControlReply(message=answer.message)
                else:
                    reply = ControlReply(status=self._box.status())
            except (UserError, ValueError) as error:
                reply = ControlReply(error=str(error))
            writer.write(msgspec.json.encode(reply) + b"\n")
            await writer.drain()
