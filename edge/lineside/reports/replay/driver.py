"""Telling stations what a journal or a file holds."""

import functools
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lineside import config as configuration
from lineside.checks.model import Model
from lineside.config.line import Line
from lineside.core.events import Checkpoint, Entry, PartClosed, WaitEnded
from lineside.core.records import Curve, Outcome, Verdict
from lineside.journal.reader import Journal
from lineside.journal.rows import Row, take, without_bulk
from lineside.station import Station

log = logging.getLogger(__name__)

BATCH = 1000  # entries
BATCH_BYTES = 4 * 2**20
MODELS_KEPT = 16
MAX_HELD_BACK = 10_000  # records behind one that waits for its program
PARTS_HELD_BACK = 1000  # a person's decision can change a part's verdict long after it has left


Swap = Callable[[str, Model], Model]  # from a model, and the configuration's name for it, to the one to use


def _same(name: str, model: Model) -> Model:
    return model


class Judged(NamedTuple):
    """A verdict that replay has come to."""

    entry: Entry  # without a curve's samples, since many of these may be held back
    verdict: Verdict
    before: Verdict | None = None  # what the journal holds
    part: PartClosed | None = None  # for a whole part's verdict rather than a record's


class Archive:
    """The configurations and models that a journal has kept."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.model = functools.lru_cache(MODELS_KEPT)(self._load_model)

    def _load_model(self, sha256: str, name: str) -> Model:
        return Model.loaded.get(sha256) or Model(self._journal.file(sha256), name)  # a daemon has most of them already

    def line(self, checkpoint: Checkpoint, swap: Swap = _same) -> Line:
        """Return the stations as they were at a checkpoint that has its state."""
        line = self.line_as_new(checkpoint, swap)
        line.restore(checkpoint.state)
        return line

    def line_as_new(self, checkpoint: Checkpoint, swap: Swap = _same) -> Line:
        """Return the stations of a checkpoint's configuration, with nothing judged or learned."""
        path = Path(f"{self._journal.path} (configuration {checkpoint.config[:12]})")
        config = configuration.parse(self._journal.file(checkpoint.config), path, checkpoint.box, checkpoint.taught)
        return Line(config, lambda name: swap(name, self.model(checkpoint.models[name], name)))


def feed(rows: Iterable[Row], station_for: Callable[[Entry], Station | None]) -> Iterator[Judged]:
    """Tell each entry to its station, in batches. An entry that has none is left out."""
    for station, group in groupby(rows, lambda row: station_for(row[0])):
        while station and (batch := take(group, BATCH, BATCH_BYTES)):
            for (entry, before), result in zip(batch, station.take([entry for entry, _ in batch]), strict=True):
                if type(entry.event) is Curve:
                    entry = replace(entry, event=without_bulk(entry.event))
                if result.verdict:
                    yield Judged(entry, result.verdict, before)
                for notice in result.notices:
                    if type(notice) is PartClosed:
                        yield Judged(entry, notice.as_verdict(), None, notice)
                    elif type(notice) is WaitEnded:
                        yield Judged(replace(entry, seq=notice.record_seq, event=notice), notice.verdict)


def final_verdicts(judged: Iterable[Judged]) -> Iterator[Judged]:
    """Give each record once and in order, with the verdict that it waited for if it had to wait."""
    held: deque[Judged] = deque()
    waited_for: dict[int, Verdict] = {}

    def released(to_the_end: bool) -> Iterator[Judged]:
        while held:
            seq = held[0].entry.seq
            if held[0].part is None and held[0].verdict.is_waiting():
                if seq not in waited_for and not to_the_end and len(held) < MAX_HELD_BACK:
                    return
                held[0] = held[0]._replace(verdict=waited_for.pop(seq, held[0].verdict))
            yield held.popleft()

    for one in judged:
        if type(one.entry.event) is WaitEnded and one.part is None:
            waited_for[one.entry.seq] = one.verdict
        elif held or (one.verdict.outcome is not Outcome.OK and one.verdict.is_waiting()):
            held.append(one)
        else:
            yield one
            continue
        yield from released(to_the_end=False)
    yield from released(to_the_end=True)


def newest_of_each_part(judged: Iterable[Judged]) -> Iterator[Judged]:
    """Give each visit of a part once, with the verdict that it had in the end."""
    newest: dict[tuple[str, int], Judged] = {}
    for one in judged:
        if one.part:
            newest[one.entry.station, one.part.visit] = one
            if len(newest) > PARTS_HELD_BACK:
                yield newest.pop(next(iter(newest)))
    yield from newest.values()


def feed_line(rows: Iterable[Row], line: Line, heirs: Mapping[str, str] = {}) -> Iterator[Judged]:
    """Tell each record to the station that has its source now, and all else to the station that it was told to."""
    by_source = {source: station for station in line.stations.values() for source in station.config.sources}

    def station_for(entry: Entry) -> Station | None:
        if source := getattr(entry.event, "source", ""):
            return by_source.get(source)
        return line.stations.get(heirs.get(entry.station, entry.station))

    return feed(rows, station_for)


def as_it_ran(journal: Journal, swap: Swap = _same) -> Iterator[Judged]:
    """Replay with the journal's own configurations and models, or with some of those models swapped for others."""
    return final_verdicts(_as_it_ran(journal, swap))


def _as_it_ran(journal: Journal, swap: Swap) -> Iterator[Judged]:
    archive, line = Archive(journal), None
    for checkpoint, rows in _stretches(journal):
        if not checkpoint:
            _warn_of_older_records(rows)
            continue
        if not line or checkpoint.cause not in ("routine", "stop"):
            # Where the journal has dropped the state, it is carried over as the daemon carried it over.
            state = checkpoint.state or (line.state() if line else b"")
            line = archive.line(replace(checkpoint, state=state), swap)
            if checkpoint.cause == "start":
                for station in line.stations.values():
                    station.go_dark()
        yield from feed_line(rows, line)


def through(journal: Journal, line: Line) -> Iterator[Judged]:
    """Replay with another configuration, which takes from the journal only the state that it cannot work out."""
    return final_verdicts(_through(journal, line))


def _through(journal: Journal, line: Line) -> Iterator[Judged]:
    if strangers := [source for source in journal.sources() if source not in line.config.sources]:
        log.warning("%s has no source %s, whose records are left out", line.config.path, ", ".join(strangers))
    archive, config_sha256 = Archive(journal), None
    heirs: dict[str, str] = {}
    for checkpoint, rows in _stretches(journal):
        if not checkpoint:
            _warn_of_older_records(rows)
            continue
        if config_sha256 is None or checkpoint.cause == "gap":
            line.restore(checkpoint.state)
        if checkpoint.config != config_sha256:
            config_sha256 = checkpoint.config
            heirs = line.heirs(checkpoint.state or archive.line_as_new(checkpoint).state())
        yield from feed_line(rows, line, heirs)


def _warn_of_older_records(rows: Iterable[Row]) -> None:
    if older := sum(1 for _, verdict in rows if verdict):
        log.warning("%d records from before the journal's first state are left out; `--model` judges those too", older)


def _stretches(journal: Journal) -> Iterator[tuple[Checkpoint | None, Iterator[Row]]]:
    """Yield each checkpoint from the first that has its state, with the entries up to the next.

    Whatever is older, such as what retention has spared, comes first and with no checkpoint.
    """
    checkpoint, after, newest = None, 0, journal.newest_seq()
    for entry, _ in journal.rows(kinds=["checkpoint"], through=newest):
        assert isinstance(entry.event, Checkpoint)
        if not (checkpoint or entry.event.state):
            continue
        if checkpoint or any(journal.rows(through=entry.seq - 1, limit=1, bulk=False)):
            yield checkpoint, journal.rows(after=after, through=entry.seq - 1)
        checkpoint, after = entry.event, entry.seq
    yield checkpoint, journal.rows(after=after, through=newest)
