"""Picks up where the last run stopped, however it stopped."""

import logging

from msgspec import Struct

from lineside.config import Config
from lineside.config.line import Line
from lineside.core.errors import UserError
from lineside.core.events import Checkpoint, JournalLoss
from lineside.journal.format import FILE_NAME, is_damage
from lineside.journal.reader import Journal
from lineside.journal.store import Store
from lineside.reports.replay.driver import Archive, feed_line
from lineside.teaching import store

log = logging.getLogger(__name__)

RECENT_KEYS = 256  # of each source; a device resends only its last few records


class Recovered(Struct):
    """What a run takes over from the journal, besides the stations' state."""

    seq: int = 0
    time_s: float = 0.0  # of that entry
    memos: dict[str, dict[str, bytes]] = {}
    keys: dict[str, list[str]] = {}  # by source, oldest first
    loss: JournalLoss | None = None


def bring_back_taught(config: Config) -> None:
    """Bring back the taught models if their list is gone, as after a restored backup. Raises UserError."""
    try:
        store.bring_back(config.data_dir)
    except UserError as error:
        if not is_damage(error.__cause__):  # `recover` sets a damaged journal aside, and raises an alarm
            raise


def recover(line: Line) -> Recovered:
    """Give the stations their state back. A damaged journal is set aside, with as much taken from it as can be."""
    data_dir, recovered = line.config.data_dir, Recovered()
    if not (data_dir / FILE_NAME).exists():
        return recovered
    try:
        with Journal(data_dir) as journal:
            _read(journal, line, recovered)
    except UserError as error:
        if not is_damage(error.__cause__):
            raise
        kept = Store(data_dir).set_aside()
        log.error("the journal is damaged: %s", error.__cause__)
        reason = f"the journal was damaged and is kept as {kept.name}; alarms and baselines may be lost"
        recovered.loss = JournalLoss(label="damaged", reason=reason)
    for station in line.stations.values():
        station.go_dark()
    return recovered


def _read(journal: Journal, line: Line, recovered: Recovered) -> None:
    """Fill in `recovered` piece by piece, so that damage to one piece does not cost those before it."""
    recovered.seq = journal.newest_seq()
    for entry, _ in journal.rows(newest_first=True, limit=1, bulk=False):
        recovered.time_s = entry.time_s
    recovered.memos = journal.memos()
    for entry, _ in journal.rows(kinds=["checkpoint"], newest_first=True, limit=1):
        assert isinstance(entry.event, Checkpoint)
        if entry.seq < recovered.seq:
            _judge_again(journal, line, entry.event, entry.seq)
        else:
            line.restore(entry.event.state)
    for source in line.config.sources:
        recent = journal.rows(source=source, newest_first=True, limit=RECENT_KEYS, bulk=False)
        recovered.keys[source] = [key for entry, _ in recent if (key := getattr(entry.event, "key", ""))][::-1]


def _judge_again(journal: Journal, line: Line, checkpoint: Checkpoint, checkpoint_seq: int) -> None:
    """Bring the line to the state after the entries that follow a checkpoint, which were judged by its settings."""
    try:
        then = Archive(journal).line(checkpoint)
    except UserError as error:  # after an upgrade, perhaps
        then = Line(line.config, line.models.__getitem__)  # not `line`, which must not hear of devices that were down
        then.restore(checkpoint.state)
        log.warning("the entries after %d are judged again with today's settings: %s", checkpoint_seq, error)
    try:
        for _ in feed_line(journal.rows(after=checkpoint_seq), then):
            pass  # only the state that they leave is wanted
    finally:
        line.restore(then.state())
