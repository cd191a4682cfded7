"""Takes the values to be charted out of each kind of file, a stretch of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from math import nan
from pathlib import Path

import numpy as np
from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.events import ReadingUndone
from lineside.core.records import (
    CURVE_CHANNELS,
    PEAK_TORQUE,
    TIGHTENING,
    VALUE,
    Curve,
    Floats,
    Record,
    Verdict,
    channel_key,
)
from lineside.files import history, left_out
from lineside.files.batch import Batch
from lineside.files.curve_columns import holds_curves
from lineside.files.curves import CurveReader
from lineside.files.dfq import is_dfq
from lineside.files.dfq_records import DfqChannel, dfq_channels, dfq_readings, why_invalid
from lineside.files.doubts import checked_blocks, why_mixed
from lineside.files.left_out import LeftOut
from lineside.files.options import ReadOptions
from lineside.files.own_export import exported_records, is_own_export
from lineside.files.readings import channels_of, ids_of, position_column, texts_or_blanks, warn_of_text
from lineside.files.records import is_json, open_sheet, read_file
from lineside.files.sheet import TableReader
from lineside.files.table import mostly_numbers
from lineside.journal.configurations import Configurations, Limits
from lineside.journal.reader import Journal, is_journal

_JOURNAL_BATCH = 500
_LISTED = 20  # names in a message


class Wanted(Struct, frozen=True, kw_only=True):
    """Which values are to be charted."""

    channels: Sequence[str] = ()  # none: the obvious one. Several: a row's values are one subgroup
    columns: Sequence[str] = ()  # further ones, as text
    program: str | None = None
    position: str | None = None
    since_s: float | None = None
    until_s: float | None = None


class Stretch(Struct, kw_only=True):
    """Some records in a row, of any programs and positions. Where a text is the same for all, it is given once."""

    source: str = ""
    channel: str
    values: Floats  # a row a record, a column a channel
    ids: Sequence[str]
    columns: list[Sequence[str]]  # as `Wanted` lists them
    programs: Sequence[str] = ("",)
    positions: Sequence[str] = ("",)
    units: Sequence[str] = ("",)
    limits: dict[tuple[str, str], Limits] = {}  # the drawing's, by program and position
    set_aside: dict[int, str] = {}  # by row, why it is no point of a chart
    faulty: set[int] = set()  # rows that have no number because their record is faulty
    mixed: str = ""  # a sentence, if the values seem to be of several features or spindles
    edition: Limits | None = None  # tells apart characteristics of one name that have different limits


def stretches_of(path: Path, options: ReadOptions, wanted: Wanted, tally: LeftOut) -> Iterator[Stretch]:
    if is_journal(path):
        return _of_journal(path, options, wanted)
    if wanted.since_s is not None or wanted.until_s is not None:
        raise UserError(f"{path}: --since and --until need a journal")
    if is_json(path):
        return _of_batches(read_file(path, options, tally), wanted)
    if is_dfq(path):
        return _of_dfq(path, options, wanted, tally)
    sheet = open_sheet(path, options, tally)
    if is_own_export(sheet):
        return _of_batches(_of_one_source(exported_records(sheet, wanted.columns), path), wanted)
    if holds_curves(sheet):
        return _of_batches(CurveReader(sheet).batches(), wanted)
    return _of_table(sheet, wanted)


def _choose(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the wanted channels as `names` spells them, or else the obvious one."""
    by_key = {channel_key(name): name for name in names}
    listing = ", ".join(map(repr, names[:_LISTED])) or "none"
    if missing := [name for name in wanted if channel_key(name) not in by_key]:
        raise UserError(f"there is no channel {missing[0]!r}; there are {listing}")
    if wanted:
        return [by_key[channel_key(name)] for name in wanted]
    obvious = [name for name in (VALUE, PEAK_TORQUE) if name in names] or list(names)
    if len(obvious) != 1:
        raise UserError(f"pick a channel with --channel; those with numbers are {listing}")
    return obvious


def _refuse_several_sources(path: Path, sources: set[str]) -> None:
    if len(sources) > 1:
        raise UserError(f"{path}: it holds rows of {sorted(sources)[:_LISTED]}; pick one with --source")


def _of_table(sheet: TableReader, wanted: Wanted) -> Iterator[Stretch]:
    further = [sheet.require(name) for name in wanted.columns]
    channels = [sheet.require(name) for name in wanted.channels] or _obvious_channel(sheet, further)
    for name in ("program", *(sheet.unmatched.keys() & {"id", "time"})):
        sheet.optional(name)
    naming = {"positions": position_column(sheet), "units": sheet.unit_columns.get(channels[0])}
    source_column, sources = sheet.find("source"), set[str]()
    done = 0
    first = sheet.first
    apart = [texts_or_blanks(sheet, first, name) for name in (*naming.values(), source_column)]
    mixed = why_mixed(sheet, channels[0], [sheet.programs(first), *apart])
    for block in checked_blocks(sheet, channels):
        values = np.column_stack([sheet.numbers(block, name) for name in channels])
        for name, numbers in zip(channels, values.T, strict=True):
            warn_of_text(sheet, block, name, np.flatnonzero(np.isnan(numbers)).tolist())
        stretch = Stretch(
            channel=", ".join(channels),
            values=values,
            ids=ids_of(sheet, block, done),
            columns=[sheet.texts(block, name) for name in further],
            programs=sheet.programs(block),
            units=[sheet.units.get(channels[0], "")],
            faulty=set(block.damaged),
            mixed=mixed,
        )
        for field, column in naming.items():
            if column and column in sheet.positions:
                setattr(stretch, field, sheet.texts(block, column))
        if source_column:
            of_row = sheet.texts(block, source_column)
            if (source := sheet.options.source) is None:
                sources.update(filter(None, of_row))
                _refuse_several_sources(sheet.path, sources)
            else:
                stretch.set_aside = {row: left_out.OTHER_SOURCE for row, name in enumerate(of_row) if name != source}
        yield stretch
        done += len(block.lines)


def _obvious_channel(sheet: TableReader, further: list[str]) -> list[str]:
    names = [name for name in channels_of(sheet) if name not in further]
    if len(names) > 1 and (VALUE not in names or sheet.is_empty(VALUE)):
        names = [name for name in names if _holds_numbers(sheet, name)]
    return _choose(names, ())


def _holds_numbers(sheet: TableReader, name: str) -> bool:
    try:
        numbers = sheet.numbers(sheet.first, name)
    except UserError:  # only its decimal mark is in doubt
        return True
    return not np.isnan(numbers).all() and mostly_numbers(sheet.texts(sheet.first, name), numbers)


def _of_one_source(batches: Iterable[Batch], path: Path) -> Iterator[Batch]:
    sources: set[str] = set()
    for batch in batches:
        sources.update(record.source for record in batch.records)
        _refuse_several_sources(path, sources)
        yield batch


def _of_batches(batches: Iterable[Batch], wanted: Wanted) -> Iterator[Stretch]:
    """Yield a stretch for each batch. The channel is chosen by the first records that have any."""
    channels: list[str] = []
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if not channels:
            held = (CURVE_CHANNELS if isinstance(record, Curve) else record.values for record in batch.records)
            names = [name for name in dict.fromkeys(chain.from_iterable(held)) if name not in wanted.columns]
            if not names:
                continue
            channels = _choose(names, wanted.channels)
        yield from (_of_records(one, channels, wanted) for one in waiting if one.records)
        waiting = []


def _of_records(batch: Batch, channels: list[str], wanted: Wanted) -> Stretch:
    # A gauge with several channels may send one at a time. A faulty record may have been of any.
    rows = [
        row
        for row, record in enumerate(batch.records)
        if isinstance(record, Curve) or channels[0] in record.values or (record.fault and not record.values)
    ]
    records = [batch.records[row] for row in rows]
    values = np.array([[_number(record, name) for record in records] for name in channels]).T
    values[np.isinf(values)] = nan
    units = [record.unit(channels[0]) for record in records]
    usual_unit = next(filter(None, units), "")
    return Stretch(
        source=batch.records[0].source,
        channel=", ".join(channels),
        values=values,
        ids=[record.id for record in records],
        columns=[_texts(records, name) for name in wanted.columns],
        programs=[record.program for record in records],
        positions=[record.position for record in records],
        units=[unit or usual_unit if np.isnan(row[0]) else unit for unit, row in zip(units, values, strict=True)],
        set_aside={index: batch.set_aside[row] for index, row in enumerate(rows) if row in batch.set_aside},
        faulty={index for index, record in enumerate(records) if record.fault},
    )


def _number(record: Record, channel: str) -> float:
    """Return a record's value. An aborted bolt often has no whole curve, and then the controller's torque counts."""
    if not record.fault:
        return record.number(channel)
    if isinstance(record, Curve):
        final = record.values.get("torque_nm" if channel == PEAK_TORQUE else channel, nan)
        return nan if isinstance(final, str) else final
    return nan


def _texts(records: list[Record], name: str) -> list[str]:
    if channel_key(name) == "part":
        return [record.part for record in records]
    if records and not any(name in record.values for record in records):
        raise UserError(f"these records have no column {name!r}")
    return [str(record.values.get(name, "")) for record in records]


def _of_journal(path: Path, options: ReadOptions, wanted: Wanted) -> Iterator[Stretch]:
    with Journal(path) as journal:
        source = history.choose_source(journal, options.source)
        configurations = Configurations(journal)
        undone = (entry.event for entry, _ in journal.rows(kinds=["reading-undone"]))
        cancelled = {event.record_seq for event in undone if isinstance(event, ReadingUndone)}
        rows = history.judged_in(journal, source, wanted.since_s, wanted.until_s)
        latest: dict[tuple[str, str], Verdict] = {}  # by program and position, in the batch in hand

        def batches() -> Iterator[Batch]:
            while judged := list(islice(rows, _JOURNAL_BATCH)):
                set_aside = {}
                latest.clear()
                for row, (seq, record, verdict) in enumerate(judged):
                    latest[verdict.program, verdict.position] = verdict
                    if isinstance(record, Curve) and record.operation != TIGHTENING:
                        set_aside[row] = left_out.NO_TIGHTENING
                    elif seq in cancelled:
                        set_aside[row] = left_out.CANCELLED
                    elif verdict.challenge:
                        set_aside[row] = left_out.CHALLENGE
                yield Batch([record for _, record, _ in judged], set_aside)

        for stretch in _of_batches(batches(), wanted):
            channel = stretch.channel.partition(", ")[0] if len(wanted.channels) > 1 else stretch.channel
            stretch.limits = {place: configurations.limits(verdict, channel) for place, verdict in latest.items()}
            yield stretch


def _of_dfq(path: Path, options: ReadOptions, wanted: Wanted, tally: LeftOut) -> Iterator[Stretch]:
    """Yield a stretch for each characteristic, or for those that are wanted."""
    if len(wanted.channels) > 1:  # one part's values are a subgroup
        yield from _of_batches(dfq_readings(path, options, tally), wanted)
        return
    if others := [name for name in wanted.columns if channel_key(name) != "part"]:
        raise UserError(f"{path}: a Q-DAS file has no column {others[0]!r}")
    channels = list(chain.from_iterable(dfq_channels(path, options, tally)))
    if wanted.channels:
        key = channel_key(wanted.channels[0])
        named = [one for one in channels if key in map(channel_key, (one.name, one.characteristic.name))]
        chosen = named or [one for one in channels if key == channel_key(one.characteristic.number)]
        if not chosen:
            _choose(list(dict.fromkeys(one.name for one in channels)), wanted.channels)
        channels = chosen
    yield from (_of_characteristic(channel, wanted) for channel in channels)


def _of_characteristic(channel: DfqChannel, wanted: Wanted) -> Stretch:
    values = channel.characteristic.values
    low, high = limits = channel.characteristic.limits()
    set_aside = {}
    for row, measured in enumerate(values):
        if why := why_invalid(measured):
            is_outside = (low is not None and measured.value < low) or (high is not None and measured.value > high)
            set_aside[row] = f"{why}, outside the limits" if is_outside and measured.is_measurement else why
    return Stretch(
        source=channel.source,
        channel=channel.name,
        values=np.array([[measured.value] for measured in values]),
        ids=[measured.serial or str(number) for number, measured in enumerate(values, 1)],
        columns=[[measured.serial for measured in values] for _ in wanted.columns],
        programs=[channel.program],
        units=[channel.characteristic.unit],
        limits={(channel.program, ""): limits},
        set_aside=set_aside,
        edition=limits,
    )
