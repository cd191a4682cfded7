"""Turns a Q-DAS file's values into readings. A part type is a program, and a characteristic a channel."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path

from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.records import Reading, Record, channel_key
from lineside.files import left_out
from lineside.files.batch import Batch
from lineside.files.dfq import MAX_VALUES, DfqCharacteristic, DfqValue, PartType, read_dfq
from lineside.files.left_out import LeftOut
from lineside.files.options import ReadOptions
from lineside.files.time_order import Order, order_of

_BATCH_ROWS = 2000
_VALID = ("", "0")
_OWN_NOTE = re.compile(r"\w+; seq (\d+); config ")  # how `lineside export` begins each value's text


class DfqChannel(Struct, frozen=True):
    """One measured characteristic, oldest value first."""

    program: str
    source: str  # only our own export names one
    name: str
    characteristic: DfqCharacteristic


def dfq_channels(path: Path, options: ReadOptions, tally: LeftOut) -> list[list[DfqChannel]]:
    """Return the measured characteristics of each part type."""
    parts = [_channels_of(part, path, options, tally) for part in read_dfq(path, options.encoding)]
    if not any(parts):
        of_source = f" of source {options.source!r}" if tally.counts[left_out.OTHER_SOURCE] else ""
        raise UserError(f"{path}: it holds no measured values{of_source}")
    return [channels for channels in parts if channels]


def _channels_of(part: PartType, path: Path, options: ReadOptions, tally: LeftOut) -> list[DfqChannel]:
    mapped = {channel_key(theirs): ours for ours, theirs in options.columns.items()}
    uses = Counter(channel_key(characteristic.name) for characteristic in part.characteristics)
    channels = []
    for characteristic in part.characteristics:
        values = characteristic.values
        if not values or not characteristic.is_measured:
            tally.add(left_out.NOT_MEASURED, path, count=len(values))
            continue
        program, source, name = part.number or part.title, "", characteristic.name
        if _OWN_NOTE.match(values[0].text):
            program = part.title.partition(" program ")[2]
            source, _, name = name.partition(".")
            if options.source not in (None, source):
                tally.add(left_out.OTHER_SOURCE, count=len(values))
                continue
        elif uses[channel_key(name)] > 1:
            name = f"{name} ({characteristic.number})"
        if not source and order_of(measured.time for measured in values) is Order.NEWEST_FIRST:
            values.reverse()
        channels.append(DfqChannel(program, source, mapped.get(channel_key(name), name), characteristic))
    return channels


def why_invalid(measured: DfqValue) -> str | None:
    """Return the reason for which the file itself says that a value does not count, if it does."""
    if measured.attribute in _VALID:
        return None
    if not measured.is_measurement:
        return "that the file marks as not measured"
    return f"that the file marks as invalid, by attribute {measured.attribute[:10]}"


def dfq_readings(path: Path, options: ReadOptions, tally: LeftOut) -> Iterator[Batch]:
    """Yield one reading for each measured part. A value that the file marks as invalid is no number."""
    count = 0
    for channels in dfq_channels(path, options, tally):
        rows = _rows(channels)
        units = {channel.name: channel.characteristic.unit for channel in channels if channel.characteristic.unit}
        is_own = bool(channels[0].source)
        if not is_own and len(rows) * len(channels) > 10 * MAX_VALUES:
            raise UserError(f"{path}: too few of its values belong together to make parts of them")
        blank: dict[str, float | str] = {} if is_own else {channel.name: math.nan for channel in channels}
        records: list[Record] = []
        for row in rows:
            channel, first = row[0]
            if not any(measured.is_measurement for _, measured in row):
                tally.add(why_invalid(first) or "", path, first.line)
                continue
            count += 1
            records.append(
                Reading(
                    source=channel.source,
                    id=str(count),
                    program=channel.program,
                    part=next((measured.serial for _, measured in row if measured.serial), ""),
                    device_time=first.time,
                    values=blank | {own.name: math.nan if why_invalid(one) else one.value for own, one in row},
                    units={own.name: own.characteristic.unit for own, _ in row} if is_own else units,
                )
            )
            if len(records) == _BATCH_ROWS:
                yield Batch(records)
                records = []
        if records:
            yield Batch(records)


def _rows(channels: list[DfqChannel]) -> list[list[tuple[DfqChannel, DfqValue]]]:
    """Gather the values that were measured on one part."""
    counts = {len(channel.characteristic.values) for channel in channels}
    rows: dict[Hashable, list[tuple[DfqChannel, DfqValue]]] = {}
    # The characteristic with most values goes first, and so sets the order of the parts.
    for channel in sorted(channels, key=lambda channel: -len(channel.characteristic.values)):
        seen: Counter[Hashable] = Counter()
        for measured in channel.characteristic.values:
            if channel.source and (note := _OWN_NOTE.match(measured.text)):
                key: Hashable = int(note[1])
            elif measured.is_from_value_line:
                key = ("line", measured.line)
            else:  # by serial number; or else the nth with the nth, at the same time if some parts lack some values
                name = measured.serial or ("" if len(counts) == 1 else measured.time)
                seen[name] += 1
                key = (name, seen[name])
            rows.setdefault(key, []).append((channel, measured))
    numbers = [key for key in rows if isinstance(key, int)]
    return [rows[number] for number in sorted(numbers)] if len(numbers) == len(rows) else list(rows.values())
