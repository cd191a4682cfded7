"""Replays the files that a user names, through one model or through a configuration."""

import math
import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from lineside import checks
from lineside.checks.model import Model
from lineside.config import Config
from lineside.config.line import Line
from lineside.core.errors import UserError
from lineside.core.events import Cancelled, Entry, PartTimeout
from lineside.core.records import CURVE_CHANNELS, PEAK_TORQUE, VALUE, Curve, Reading, Record, channel_key
from lineside.core.settings import unknown
from lineside.files.left_out import LeftOut
from lineside.files.options import ReadOptions
from lineside.files.records import read_batches, read_records
from lineside.journal.format import RECORD_KINDS
from lineside.journal.reader import Journal, Row, is_journal
from lineside.journal.rows import take
from lineside.reports.replay.addressing import Addresser, wanted_columns
from lineside.reports.replay.driver import BATCH_BYTES, Judged, as_it_ran, feed, feed_line, final_verdicts, through
from lineside.station import Station
from lineside.station.setup import CheckConfig, StationConfig

_HEAD_RECORDS = 100  # in which channels are looked for, as a gauge may report them one at a time


def with_model(
    paths: Sequence[Path], options: ReadOptions, model: Model, channel: str = "", budget: float | None = None
) -> Iterator[Judged]:
    """Judge the records with one model. Each source is a stream of its own."""
    if model.card.kind not in checks.KINDS:
        raise unknown(model.name, model.card.kind, checks.KINDS, "kind of model")
    settings_type = pkgutil.resolve_name(checks.KINDS[model.card.kind])
    if any(map(is_journal, paths)):
        rows = _journal_rows(paths, ("curve",) if settings_type.takes == "curve" else RECORD_KINDS, options.source)
    else:
        if settings_type.takes != "curve":
            names = [channel] if channel else model.card.channels
            options = options.wanting(names)
        rows = _numbered(chain.from_iterable(read_records(paths, options)))
    head = take(rows, _HEAD_RECORDS, BATCH_BYTES)
    stations: dict[str, Station] = {}

    def station_for(entry: Entry) -> Station:
        record = entry.event
        assert isinstance(record, (Curve, Reading))
        if record.source not in stations:
            if settings_type.takes == "curve" and isinstance(record, Reading):
                raise UserError(
                    f"{model.name} judges curves, and these are readings: curves need id, angle_deg, torque_nm"
                )
            own = {"channel": _channel(record, head, model, channel)} if settings_type.takes == "channel" else {}
            check = settings_type(
                kind=model.card.kind, source=record.source, model=model.name, false_alarm_every=budget, **own
            )
            config = StationConfig(sources=(record.source,), checks=(CheckConfig(check.kind, check),), latch=False)
            stations[record.source] = Station(config, {model.name: model})
        return stations[record.source]

    return feed(chain(head, rows), station_for)


def with_config(paths: Sequence[Path], options: ReadOptions, line: Line) -> Iterator[Judged]:
    """Judge the records with a configuration's stations."""
    config = line.config
    if options.source and options.source not in config.sources:
        raise unknown("--source", options.source, config.sources, "source")
    if any(map(is_journal, paths)):
        return with_journals(paths, options.source, line)
    rows = _numbered(_from_sources(paths, options.wanting(wanted_columns(line, options.source)), config))
    ends = ((Entry(0, 0.0, name, PartTimeout()), None) for name in config.stations)
    return final_verdicts(feed_line(chain(rows, ends), Line(_for_files(config), line.models.__getitem__)))


def _from_sources(paths: Sequence[Path], options: ReadOptions, config: Config) -> Iterator[Record | Cancelled]:
    """Yield the files' records as the configuration's sources would have sent them."""
    tally = LeftOut()
    events = Addresser(config, options.source, tally).events(read_batches(paths, options, tally))
    if (first := next(events, None)) is None:
        raise UserError(f"no row is of a source in {config.path}. {tally.sentence()}")
    yield first
    yield from events
    tally.report()


def _for_files(config: Config) -> Config:
    """Return the configuration with no record waiting for its program: a file names it in a column, or not at all."""
    stations = {
        name: replace(own, traits={source: replace(t, borrows_program=False) for source, t in own.traits.items()})
        for name, own in config.stations.items()
    }
    return replace(config, stations=stations)


def with_journals(paths: Sequence[Path], source: str | None, line: Line | None = None) -> Iterator[Judged]:
    """Judge journals again, with another line or else as they ran."""
    for path in paths:
        with open_journal(path, source) as journal:
            judged = through(journal, line) if line else as_it_ran(journal)
            yield from (one for one in judged if not source or one.verdict.source == source)


def open_journal(path: Path, source: str | None = None) -> Journal:
    """Open a journal. Raises UserError if the path is none, or if it lacks the source."""
    if not is_journal(path):
        raise UserError(f"{path} is not a journal: such a file needs --model or --config, and no journal beside it")
    journal = Journal(path)
    if source and source not in (known := journal.sources()):
        raise unknown(str(path), source, known, "source")
    return journal


def _journal_rows(paths: Sequence[Path], kinds: Sequence[str], source: str | None) -> Iterator[Row]:
    """Yield the journals' records of these kinds, each with the program and position that it was judged under."""
    for path in paths:
        with open_journal(path, source) as journal:
            for entry, verdict in journal.rows(kinds=kinds, source=source):
                assert verdict and isinstance(entry.event, (Curve, Reading))
                record = replace(entry.event, program=verdict.program, position=verdict.position)  # as it was judged
                yield replace(entry, event=record), verdict


def _numbered(records: Iterable[Record | Cancelled]) -> Iterator[Row]:
    """Make entries of a file's records, numbered from 1 and with no time."""
    return ((Entry(seq, 0.0, "", record), None) for seq, record in zip(count(1), records))


def _channel(record: Record, head: Sequence[Row], model: Model, wanted: str) -> str:
    """Return the channel that a model of one channel follows, or "" when each row is a whole window."""
    curve = isinstance(record, Curve)
    same_source = [
        record,
        *(e.event for e, _ in head if isinstance(e.event, Reading) and e.event.source == record.source),
    ]
    numeric = {name: None for one in same_source for name, value in one.values.items() if not isinstance(value, str)}
    names = list(CURVE_CHANNELS if curve else numeric)
    by_key = {channel_key(name): name for name in names}
    if wanted:
        if channel_key(wanted) not in by_key:
            raise unknown("--channel", wanted, names, "channel")
        return by_key[channel_key(wanted)]
    if curve or not names:
        return PEAK_TORQUE if curve else VALUE
    if len(model.card.channels) > 1 and by_key.keys() >= set(map(channel_key, model.card.channels)):
        return ""
    filled = [name for name in names if not all(math.isnan(one.number(name)) for one in same_source)] or names
    if VALUE not in filled and len(filled) > 1:
        raise UserError(f"there are several channels: choose with --channel from {', '.join(filled)}")
    return VALUE if VALUE in filled else filled[0]
