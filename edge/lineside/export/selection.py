"""The records that an export asks for, each with what became of it later: its part, its label, who reacted."""

import heapq
from bisect import bisect
from collections.abc import Iterator
from math import inf

from msgspec import Struct

from lineside.errors import UserError
from lineside.events import Ack, Alarm, Entry, Label, PartClosed
from lineside.files.configurations import Configurations
from lineside.files.history import NO_FAULT
from lineside.journal.format import RECORD_KINDS
from lineside.journal.reader import Journal, Row
from lineside.records import CURVE_CHANNELS, Curve, Outcome, Reading, Record, Verdict


class Selection(Struct, frozen=True, kw_only=True):
    station: str | None = None
    source: str | None = None
    part: str | None = None
    since_s: float | None = None
    until_s: float | None = None
    outcomes: tuple[Outcome, ...] = ()
    bypassed: bool = False


class Item(Struct, frozen=True):
    entry: Entry
    record: Record | None  # None for a part that ended with something wrong that none of its records shows
    verdict: Verdict
    part: str
    part_outcome: Outcome | None
    label: Label | None
    ack: tuple[float, Ack] | None  # with its time

    def values(self) -> dict[str, float | str]:
        if isinstance(record := self.record, Curve):
            measured = {name: record.number(name) for name in CURVE_CHANNELS} if not record.flaw() else {}
            return {name: value for name, value in measured.items() if value == value} | record.values
        return record.values if record else {}

    def units(self) -> dict[str, str]:
        return self.record.units if self.record else {}

    def models(self) -> list[str]:
        return list(dict.fromkeys([finding.model for finding in self.verdict.findings if finding.model]))


class Selected:
    """Memory holds only what people did. A journal that is in use is read as it stood at the start."""

    def __init__(self, journal: Journal, selection: Selection) -> None:
        self._journal, self._selection = journal, selection
        self._newest = journal.newest_seq()
        self.configurations = Configurations(journal)
        self._labels: dict[int, Label] = {}
        self._acks: dict[str, list[tuple[int, float, Ack]]] = {}
        for entry, _ in journal.rows(kinds=["ack", "label"], through=self._newest):
            if isinstance(entry.event, Label):
                self._labels[entry.event.record_seq] = entry.event
            elif isinstance(entry.event, Ack):
                self._acks.setdefault(entry.station, []).append((entry.seq, entry.time_s, entry.event))
        self._closings: dict[str, Iterator[PartClosed]] = {}
        self._next_closing: dict[str, PartClosed | None] = {}
        self._next_good: dict[str, float] = {}
        if selection.station is not None and not any(journal.rows(station=selection.station, limit=1)):
            known = [name for (name,) in journal.query("SELECT DISTINCT station FROM tallies") if name]
            raise UserError(f"{journal.path}: there is no station {selection.station!r}, only {', '.join(known)}")

    def __iter__(self) -> Iterator[Item]:
        chosen = self._selection
        for entry, verdict in self._rows():
            item = self._of_record(entry, verdict) if verdict else self._of_part(entry)
            if item is None or (chosen.outcomes and item.verdict.outcome not in chosen.outcomes):
                continue
            if item.verdict.bypassed or not chosen.bypassed:
                yield item

    def _rows(self) -> Iterator[Row]:
        chosen = self._selection
        rows = self._journal.rows(
            kinds=[*RECORD_KINDS, "part"],
            through=self._newest,
            station=chosen.station,
            source=chosen.source,
            part=chosen.part,
            since_s=chosen.since_s,
            until_s=chosen.until_s,
        )
        return rows if chosen.part is None else heapq.merge(self._named_later(), rows, key=lambda row: row[0].seq)

    def _named_later(self) -> Iterator[Row]:
        """The part's records that came before the scanner named it."""
        chosen = self._selection
        for seq in sorted(seq for closed in self._closed(chosen.station, 0) for seq in closed.record_seqs):
            limits = {"source": chosen.source, "since_s": chosen.since_s, "until_s": chosen.until_s}
            rows = self._journal.rows(after=seq - 1, through=seq, **limits)  # type: ignore[arg-type]
            yield from ((entry, verdict) for entry, verdict in rows if verdict and not verdict.part)

    def _closed(self, station: str | None, after: int) -> Iterator[PartClosed]:
        part = self._selection.part
        rows = self._journal.rows(kinds=["part"], after=after, through=self._newest, station=station, part=part)
        return (entry.event for entry, _ in rows if isinstance(entry.event, PartClosed))

    def _closing(self, entry: Entry) -> PartClosed | None:
        """Of the record's part. It is further on in the log, where a second reader runs ahead for each station."""
        if entry.station not in self._closings:
            self._closings[entry.station] = self._closed(entry.station, entry.seq)
            self._next_closing[entry.station] = next(self._closings[entry.station], None)
        closed = self._next_closing[entry.station]
        while closed and max(closed.record_seqs, default=0) < entry.seq:
            closed = self._next_closing[entry.station] = next(self._closings[entry.station], None)
        return closed if closed and entry.seq in closed.record_seqs else None

    def _of_record(self, entry: Entry, verdict: Verdict) -> Item:
        assert isinstance(entry.event, Curve | Reading)
        closed = self._closing(entry)
        ack = None if verdict.outcome is Outcome.OK else self._ack_of_record(entry, verdict)
        part = verdict.part or (closed.part if closed else "")
        return Item(
            entry, entry.event, verdict, part, closed.outcome if closed else None, self._labels.get(entry.seq), ack
        )

    def _of_part(self, entry: Entry) -> Item | None:
        closed = entry.event
        assert isinstance(closed, PartClosed)
        against = [finding for finding in closed.findings if finding.outcome is not Outcome.OK]
        row = self._journal.row(closed.record_seqs[-1]) if against and closed.record_seqs else None
        last = row[1] if row else None
        if not against or (last and against[0] in last.findings):
            return None
        verdict = Verdict(
            record="",
            part=closed.part,
            program=last.program if last else "",
            outcome=closed.outcome,
            findings=closed.findings,
            config=last.config if last else "",
            bypassed=closed.bypassed,
        )
        before = self._journal.row(entry.seq - 1)
        alarm = before[0].event if before else None
        found = self._first_ack(entry.station, alarm.seq) if isinstance(alarm, Alarm) else None
        return Item(entry, None, verdict, closed.part, closed.outcome, None, found[1:] if found else None)

    def _first_ack(self, station: str, alarm_seq: int) -> tuple[int, float, Ack] | None:
        acks = self._acks.get(station, [])
        later = (acks[place] for place in range(bisect(acks, (alarm_seq,)), len(acks)))
        return next((ack for ack in later if ack[2].through is None or ack[2].through >= alarm_seq), None)

    def _ack_of_record(self, entry: Entry, verdict: Verdict) -> tuple[float, Ack] | None:
        """The first that covers it, and only if its alarm still stood then."""
        if not (found := self._first_ack(entry.station, entry.seq)):
            return None
        raised = {f.outcome for f in verdict.findings if not f.shadow and f.label not in NO_FAULT} - {Outcome.OK}
        if raised == {Outcome.WARN}:
            if self._next_good.get(verdict.source, 0) < entry.seq:
                self._next_good[verdict.source] = self._next_record(entry, verdict, "AND outcome = 'ok'")
            stood = found[0] < self._next_good[verdict.source]
        else:
            stood = self.configurations.latches(verdict) or found[0] < self._next_record(entry, verdict)
        return found[1:] if raised and stood else None

    def _next_record(self, entry: Entry, verdict: Verdict, condition: str = "") -> float:
        sql = f"SELECT seq FROM log WHERE source = ? AND seq > ? {condition} ORDER BY seq LIMIT 1"
        return next((seq for (seq,) in self._journal.query(sql, [verdict.source, entry.seq])), inf)
