"""Where events meet the stations: the light first, then the journal, then the PLC."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, cast

from msgspec.structs import replace

from lineside import VERSION
from lineside.config.line import Line
from lineside.core.events import (
    Alarm,
    Cancelled,
    Checkpoint,
    Entry,
    Event,
    Health,
    JournalLoss,
    WaitEnded,
    WorkBegun,
)
from lineside.core.records import Curve, Outcome, Reading
from lineside.daemon.clock import Clock
from lineside.daemon.link import DeviceLink
from lineside.daemon.live_station import LiveStation
from lineside.daemon.recovery import Recovered
from lineside.daemon.run_marks import RunMarks
from lineside.devices.base import Interlock, Light, Memo, Tool
from lineside.journal.format import DAY_S
from lineside.journal.rows import Row
from lineside.journal.writer import Writer
from lineside.station import Response

log = logging.getLogger(__name__)

# After a crash, at most about this much is judged again.
CHECKPOINT_ENTRIES = 2000
CHECKPOINT_SAMPLES = 2_000_000

JOURNAL = "journal"
_NAMES_ITS_SOURCE = (Reading, Curve, WorkBegun, Cancelled)


class Core:
    """The running stations, with their devices and the journal's writer."""

    def __init__(self, line: Line, recovered: Recovered, marks: RunMarks) -> None:
        self.line, self.memos, self._marks = line, recovered.memos, marks
        self._loss = recovered.loss  # until the stations have been told of it
        lost = recovered.loss.lost if recovered.loss else 0
        self.seq = recovered.seq + lost  # people may have seen the lost numbers, so those are not used again
        self.clock = Clock(recovered.time_s)
        self.writer = Writer(
            line.config.data_dir, recovered.seq, self._journal_health_changed, self._checkpoint_after_gap, lost
        )
        self.links: dict[str, DeviceLink] = {}
        self.stations: dict[str, LiveStation] = {}
        self.outcomes: Counter[tuple[str, Outcome]] = Counter()
        # Gets the first device whose port another program already had.
        self.taken_port: asyncio.Future[DeviceLink] = asyncio.get_running_loop().create_future()
        self._checkpoint_seq, self._checkpoint_s, self._samples_since_checkpoint = 0, 0.0, 0
        self._journal_trouble = ""

    def begin(self, line: Line, cause: Literal["start", "reload"], by: str = "", via: str = "") -> None:
        """Let these stations judge from here on. `links` must hold their devices."""
        self.line, earlier = line, self.stations
        for link in self.links.values():
            link.station = line.config.station_of(link.name)
        devices = {name: link.device for name, link in self.links.items()}
        self.stations = {
            name: LiveStation(
                station,
                cast(Light | None, devices.get(station.config.light)),
                cast(Interlock | None, devices.get(station.config.plc)),
                [cast(Tool, devices[s]) for s in station.config.sources if line.config.sources[s].locks_tool()],
            )
            for name, station in line.stations.items()
        }
        loss, self._loss = self._loss, None
        self.checkpoint(cause, loss.lost if loss else 0, by, via)
        for name, live in self.stations.items():
            if cause == "start":
                live.resume(time.monotonic(), time.time(), self.clock.is_set)
            elif name in earlier:
                live.carry_on(earlier[name])
            self._tell_health(name, live)
            live.show()
            live.signal()
        if loss:
            self._tell_all(loss)
        self.tick()

    async def end(self) -> None:
        """Store the stations' state and close the journal. The next start is told if that fails."""
        self.checkpoint("stop")
        self._marks.must_store(self.seq)
        if await self.writer.close():
            self._marks.end()

    def _tell_health(self, name: str, live: LiveStation) -> None:
        """Tell a station that has just been built how its devices are, so that replay will know it too."""
        states = [self._health_of(self.links[device]) for device in self._judging_devices(live)]
        states.append(Health(device=JOURNAL, up=not self._journal_trouble, reason=self._journal_trouble))
        if news := [health for health in states if not health.up or health.device in live.station.unheard()]:
            self.tell(name, news)

    def _health_of(self, link: DeviceLink) -> Health:
        return Health(device=link.name, up=not link.trouble, reason=link.trouble, heard=link.still_heard)

    def tell(
        self, station: str, events: Sequence[Event], memos: Mapping[tuple[str, str], bytes | None] | None = None
    ) -> list[Response]:
        """Tell a station these events, and pass on what it says: to the light, the journal and the PLC."""
        live, now_s, clock_set = self.stations[station], time.time(), self.clock.is_set
        entries = [Entry(seq, now_s, station, event, clock_set) for seq, event in enumerate(events, self.seq + 1)]
        results = live.station.take(entries)
        live.show()

        self.seq += len(entries)
        rows: list[Row] = []
        for entry, result in zip(entries, results, strict=True):
            rows.append((entry, result.verdict))
            if type(entry.event) is Curve:
                self._samples_since_checkpoint += len(entry.event.torque_nm)
            late = [notice.verdict for notice in result.notices if type(notice) is WaitEnded]
            for verdict in (result.verdict, *late):
                if verdict and not verdict.is_waiting():
                    self.outcomes[verdict.source, verdict.outcome] += 1
        rows += [self._row(station, notice) for result in results for notice in result.notices]
        has_notices = len(rows) > len(entries)
        if self._journal_trouble or (has_notices and any(map(_raises_alarm_only_once, events, results))):
            self._marks.must_store(self.seq)
        self.writer.put(rows, memos, urgent=has_notices)  # an alarm must outlive a crash
        live.signal()
        return results

    def _row(self, station: str, event: Event) -> Row:
        """Return the event as the journal's next entry."""
        self.seq += 1
        return Entry(self.seq, time.time(), station, event, self.clock.is_set), None

    def checkpoint(
        self, cause: Literal["start", "reload", "routine", "gap", "stop"], lost: int = 0, by: str = "", via: str = ""
    ) -> None:
        """Put the stations' state in the journal. `lost` entries are missing just before it."""
        config, models = self.line.config, self.line.models
        hashes = {name: model.sha256 for name, model in models.items()}
        event = Checkpoint(
            cause=cause,
            box=config.box,
            config=config.sha256,
            models=hashes,
            state=self.line.state(),
            lost=lost,
            version=VERSION,
            by=by,
            via=via,
            taught=config.taught,
        )
        files, memos = {}, {}
        if cause not in ("routine", "stop"):  # the journal may be a new one
            files = {config.sha256: config.content} | {model.sha256: model.content for model in models.values()}
            memos = {(device, key): value for device, own in self.memos.items() for key, value in own.items()}
        self.writer.put([self._row("", event)], memos, files, urgent=True)
        self._checkpoint_seq, self._checkpoint_s, self._samples_since_checkpoint = self.seq, time.monotonic(), 0

    def tick(self) -> None:
        """Run the timers, and write a checkpoint if one is due."""
        if step_s := self.clock.look():
            log.warning("the clock was stepped by %+.0f s", step_s)
        for name, live in self.stations.items():
            for event in live.due(time.monotonic(), time.time()):
                self.tell(name, [event])
        if self._is_checkpoint_due():
            self.checkpoint("routine")

    def _is_checkpoint_due(self) -> bool:
        entries = self.seq - self._checkpoint_seq
        if entries >= CHECKPOINT_ENTRIES or self._samples_since_checkpoint >= CHECKPOINT_SAMPLES:
            return True
        return entries > 0 and time.monotonic() - self._checkpoint_s >= DAY_S  # retention cuts only at a checkpoint

    def _judging_devices(self, live: LiveStation) -> list[str]:
        """Return the devices without which the station does not judge. A dead light or broker does not stop it."""
        return [name for name in (*live.station.config.sources, live.station.config.plc) if name]

    def _journal_health_changed(self, trouble: str) -> None:
        """Tell the stations that the journal is down for this reason, or with "" that it is up again."""
        self._journal_trouble = trouble
        if trouble:
            self._marks.must_store(self.seq)
        log.warning("the journal is %s", f"down: {trouble}" if trouble else "up again")
        # Later, because the writer may be in the middle of taking entries.
        asyncio.get_running_loop().call_soon(self._tell_all, Health(device=JOURNAL, up=not trouble, reason=trouble))

    def _tell_all(self, event: Event) -> None:
        for name in self.line.config.stations or self.stations:
            self.tell(name, [event])

    def _checkpoint_after_gap(self, lost: int) -> None:
        """Store the stations' state, which replay could not work out across the lost entries."""
        if lost:
            log.error("the journal could not store %d entries", lost)
        self.checkpoint("gap", lost)

    # What a DeviceLink asks of its host.

    def submit(self, link: DeviceLink, events: Sequence[Event], memo: Memo | None) -> None:
        name = link.name
        events = [
            replace(e, source=name) if isinstance(e, _NAMES_ITS_SOURCE) and e.source != name else e for e in events
        ]
        self.tell(link.station, events, {(name, key): value for key, value in memo.items()} if memo else None)

    def health_changed(self, link: DeviceLink, news: bool) -> None:
        health = self._health_of(link)
        live = self.stations[link.station]
        if link.name not in self._judging_devices(live):
            if news:
                self.writer.put([self._row(link.station, health)])
        elif news:
            self.tell(link.station, [health])
        else:
            live.station.down[link.name] = link.trouble

    def port_taken(self, link: DeviceLink) -> None:
        with contextlib.suppress(asyncio.InvalidStateError):
            self.taken_port.set_result(link)

    async def stored(self) -> bool:
        return await self.writer.stored()


def _raises_alarm_only_once(event: Event, response: Response) -> bool:
    """Whether this raised an alarm that would not be raised again after a crash.

    A time-out comes again, and so does a record with a `key`, which its device keeps until it is acknowledged.
    """
    comes_once = isinstance(event, (Cancelled, JournalLoss)) or (isinstance(event, (Reading, Curve)) and not event.key)
    return comes_once and any(type(notice) is Alarm for notice in response.notices)
