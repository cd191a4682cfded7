"""What people ask of the running daemon, through the socket or the page."""

import asyncio
import time
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from lineside.config import Config
from lineside.config.titles import Titles
from lineside.core.errors import UserError
from lineside.core.events import Ack, AlarmsSeen, Bypass, ChallengeStarted, Command, Decision, Label, Relearn
from lineside.core.settings import unknown
from lineside.core.status import DeviceStatus, Status
from lineside.daemon.answers import Answer, CommandDone, answer_to
from lineside.daemon.core import JOURNAL, Core
from lineside.daemon.decisions import pinned, subject_at_station, subjects_in_journal
from lineside.daemon.link import DeviceLink
from lineside.daemon.receipts import Receipts, RequestKey
from lineside.journal.reader import Journal

Order = tuple[str, Command]  # a station, and what it is to be told


class RunningBox:
    """Answers for the daemon's status, and carries out people's commands. It is the `Box` that services see."""

    def __init__(self, core: Core) -> None:
        self._core, self._started_s = core, time.time()
        self.name, self.data_dir = core.line.config.box, core.line.config.data_dir
        self._receipts = Receipts(core.memos.setdefault(JOURNAL, {}))  # no device can have that name

    def config(self) -> Config:
        return self._core.line.config

    def stored_seq(self) -> int:
        return self._core.writer.stored_seq

    def status(self) -> Status:
        core = self._core
        outcomes: dict[str, dict[str, int]] = {source: {} for source in core.line.config.sources}
        for (source, outcome), n in core.outcomes.items():
            outcomes.setdefault(source, {})[outcome.value] = n
        return Status(
            box=self.name,
            config=core.line.config.sha256,
            time_s=time.time(),
            started_s=self._started_s,
            clock_set=core.clock.is_set,
            seq=core.seq,
            stations={name: core.line.stations[name].status() for name in core.line.config.stations},
            devices={name: self._device_status(link) for name, link in core.links.items()},
            journal=core.writer.status(),
            outcomes=outcomes,
        )

    def _device_status(self, link: DeviceLink) -> DeviceStatus:
        return DeviceStatus(
            kind=getattr(link.settings, "kind", link.name),
            role=_role(self.config(), link.name),
            station=link.station,
            up=not link.trouble,
            reason=link.trouble,
            counts=dict(link.counts),
        )

    def standing_alarms(self, station: str) -> list[int]:
        line = self._core.line
        names = [station] if station else line.config.stations
        return [number for name in names if name in line.stations for number in line.stations[name].standing_alarms()]

    async def committed(self, after_seq: int) -> int:
        return await self._core.writer.committed(after_seq)

    async def tell(self, station: str, commands: Sequence[Command], key: RequestKey | None = None) -> Answer:
        try:
            orders = await self._orders(station, commands)
        except UserError:
            if not (key and self._receipts.find(*key)):  # a repeat can seem wrong just because the first was done
                raise
        # Nothing is awaited from here to the receipt, so no repeat can come between, and one commit holds it all.
        answer = self._receipts.find(*key) if key else None
        if not answer:
            answer = answer_to([self._carry_out(*order) for order in orders], Titles(self.config()))
            if key:
                changes = self._receipts.add(key, self._core.seq, answer)
                self._core.writer.put(memos={(JOURNAL, name): value for name, value in changes.items()})
        return await self._once_stored(answer)

    async def earlier_answer(self, request_id: str, digest: bytes | None = None) -> Answer | None:
        answer = self._receipts.find(request_id, digest)
        return await self._once_stored(answer) if answer else None

    async def _once_stored(self, answer: Answer) -> Answer:
        """Wait for the journal, and return the answer, with a note if it could not be stored."""
        is_stored = await self._core.stored()
        return answer if is_stored else answer.with_note("The journal is down, so this is not stored yet.")

    async def _orders(self, station: str, commands: Sequence[Command]) -> list[Order]:
        """Return what each station is to be told. Raises UserError if any of the commands cannot be carried out."""
        orders: list[Order] = []
        if labels := [replace(one, label=one.label.strip()) for one in commands if isinstance(one, Label)]:
            await self._core.stored()
            return await asyncio.to_thread(self._with_their_stations, labels)
        for command in commands:
            if isinstance(command, Decision):
                orders.append(await self._pin_down(self._stations(station, command), command))
            else:
                orders += [(name, command) for name in self._stations(station, command)]
        return orders

    async def _pin_down(self, stations: list[str], decision: Decision) -> Order:
        """Return the station and the very visit that a decision is about. Raises UserError."""
        running = self._core.line.stations
        found = {name: part for name in stations if (part := running[name].find_part(decision.visit, decision.part))}
        subjects = [subject_at_station(name, part) for name, part in found.items()]
        if not subjects and (decision.visit or decision.part):
            await self._core.stored()
            subjects = await asyncio.to_thread(subjects_in_journal, self.data_dir, stations, decision)
        return pinned(decision, subjects)

    def _with_their_stations(self, labels: list[Label]) -> list[Order]:
        """Return each label with the station that judged its record. This blocks."""
        orders: list[Order] = []
        with Journal(self.data_dir) as journal:
            for label in labels:
                entry, verdict = journal.row(label.record_seq, bulk=False) or (None, None)
                if not (entry and verdict):
                    raise UserError(f"the journal has no record with the number {label.record_seq}")
                orders.append((entry.station, label))
        return orders

    def _stations(self, station: str, command: Command) -> list[str]:
        """Return the stations that a command is for. Raises UserError if there are none, or too many."""
        line = self._core.line
        if station and station not in line.config.stations:
            raise unknown(str(line.config.path), station, line.config.stations, "station")
        names = [station] if station else list(line.config.stations)
        if not names:
            raise UserError("the configuration has no station")
        if isinstance(command, (Bypass, ChallengeStarted)) and len(names) > 1:
            raise UserError(f"name the station: {', '.join(names)}")
        if isinstance(command, ChallengeStarted) and line.stations[names[0]].status().challenge.started:
            raise UserError(f"{names[0]}: a challenge has been started already; run its part, or cancel it")
        if isinstance(command, Relearn):
            names = [n for n in names if any(check.answers_to(command.check) for check in line.stations[n].checks.all)]
            if not names:
                raise UserError(f"no check is called {command.check!r}; `lineside status` lists them")
        if isinstance(command, Ack) and command.alarms and len(names) > 1:
            names = [name for name in names if set(command.alarms).intersection(self.standing_alarms(name))] or names
        return names

    def _carry_out(self, name: str, command: Command) -> CommandDone:
        """Tell one station the command."""
        name = name if name in self._core.stations else ""  # a labelled record's station may be gone
        if name and isinstance(command, Decision) and command.fate == "released":
            part = self._core.line.stations[name].find_part(command.visit)
            self._core.tell(name, [command])
            return CommandDone(name, command, released=part)
        if isinstance(command, (Label, Decision)):
            self._core.tell(name, [command])
            return CommandDone(name, command)
        station = self._core.line.stations[name]
        before = station.status()
        [response] = self._core.tell(name, [command])
        seen = [notice for notice in response.notices if isinstance(notice, AlarmsSeen)]
        return CommandDone(name, command, sum(len(one.alarms) + one.unlisted for one in seen), before, station.status())


def _role(config: Config, device: str) -> Literal["source", "light", "plc", "service"]:
    if device in config.sources:
        return "source"
    if device in config.lights:
        return "light"
    return "plc" if device in config.plcs else "service"
