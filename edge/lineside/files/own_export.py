"""Reads back the CSV that `lineside export` writes: one row a record, of any of the line's sources."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from lineside.core.records import (
    ABOUT_CURVE_CHANNELS,
    NOT_A_TIGHTENING,
    PEAK_TORQUE,
    Curve,
    Reading,
    Record,
    channel_key,
)
from lineside.core.units import split_unit
from lineside.files import left_out
from lineside.files.batch import Batch
from lineside.files.numbers import is_number, proven_mark, to_numbers
from lineside.files.readings import position_column, texts_or_blanks
from lineside.files.rows import Block
from lineside.files.sheet import TableReader

# Every export begins with these columns, and those of the channels follow.
FIXED_COLUMNS = (
    *("seq", "time", "box", "station", "source", "id", "part", "program", "outcome", "reason", "part_outcome"),
    *("label", "labelled_by", "bypassed", "acknowledged_by", "acknowledged_at", "cause"),
    *("device_time", "clock_set", "config_sha256", "model_sha256"),
    *("position", "attempt", "visit", "plc", "part_attempts", "reworked", "released_by", "fate"),
    *("cancelled", "challenge"),
)
CHANNEL_PREFIX = "channel "  # before a channel that is called as one of those

_TELLING_COLUMNS = ("seq", "station", "source", "outcome")
_TRUE = ("true", "wahr", "1")  # a spreadsheet may have saved the file again
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")
# An export has only the words of a finding in shadow. Those of a check with nothing to judge by are no objection.
_OBJECTION_IN_SHADOW = re.compile(r"\(shadow\) (?!recorded only|no model|no limits|learning)")
_NO_CURVE = "its curve was missing or faulty"
_NO_VALUE = "the export has no value for it"


def is_own_export(sheet: TableReader) -> bool:
    return all(map(sheet.find, _TELLING_COLUMNS))


def exported_records(sheet: TableReader, as_text: Sequence[str] = ()) -> Iterator[Batch]:
    """Yield each row as a reading of its source, with the channels that it has a value for."""
    position = position_column(sheet)
    fixed = {*FIXED_COLUMNS} - (
        set() if position else {"position"}
    )  # the first version had none, but might measure one
    mapped = {channel_key(theirs): ours for ours, theirs in sheet.options.columns.items()}
    channels = {}
    for place, heading in enumerate(sheet.layout.headings):
        if heading and channel_key(heading) not in fixed:
            name, unit = split_unit(heading)
            if channel_key(bare := name.removeprefix(CHANNEL_PREFIX)) in FIXED_COLUMNS:
                name = bare
            if not unit and name in ABOUT_CURVE_CHANNELS:
                unit = ABOUT_CURVE_CHANNELS[name].unit
            channels[place] = mapped.get(channel_key(heading), mapped.get(channel_key(name), name)), unit
    for block in sheet.blocks_in_time_order():
        yield _batch(sheet, block, channels, position, as_text)


def _batch(
    sheet: TableReader, block: Block, channels: dict[int, tuple[str, str]], position: str | None, as_text: Sequence[str]
) -> Batch:
    def column(name: str | None) -> list[str]:
        cells = texts_or_blanks(sheet, block, name and sheet.find(name))
        return [_GUARDED_FORMULA.sub("", cell) for cell in cells] if "'" in "".join(cells) else cells

    values, units = _values(sheet, block, channels)
    extra = {name: column(name) for name in as_text if sheet.find(name)}
    names = ("source", "id", "time", "part", "program", position, "outcome", "reason", "cancelled", "challenge")
    tools = {source for source, own in zip(column("source"), values, strict=True) if PEAK_TORQUE in own}
    records: list[Record] = []
    set_aside, rejected, alarmed = {}, {}, set()
    for row, cells in enumerate(zip(*map(column, names), strict=True)):
        source, id_, time, part, program, at, outcome, reason, cancelled, challenge = cells
        if not source:
            sheet.tally.add(left_out.NO_RECORD, sheet.path, block.lines[row])
            continue
        if sheet.options.source not in (None, source):
            sheet.tally.add(left_out.OTHER_SOURCE)
            continue
        if NOT_A_TIGHTENING in reason:
            set_aside[len(records)] = left_out.NO_TIGHTENING
        elif cancelled.casefold() in _TRUE:
            set_aside[len(records)] = left_out.CANCELLED
        elif challenge.casefold() in _TRUE:
            set_aside[len(records)] = left_out.CHALLENGE
        if outcome == "nok":
            rejected[len(records)] = reason
        elif outcome == "warn" or _OBJECTION_IN_SHADOW.search(reason):
            alarmed.add(len(records))
        fault = block.damaged.get(row, "" if values[row] else _NO_VALUE)
        # A tightening whose curve was faulty has only the controller's final values.
        lacks_curve = source in tools and PEAK_TORQUE not in values[row] and outcome != "ok"
        records.append(
            (Curve if lacks_curve else Reading)(
                source=source,
                id=id_,
                device_time=time,
                part=part,
                program=program,
                position=at,
                fault=fault or (_NO_CURVE if lacks_curve else ""),
                values=values[row] | {name: texts[row] for name, texts in extra.items()},
                units=units[row],
            )
        )
    return Batch(records, set_aside, rejected, alarmed)


def _values(
    sheet: TableReader, block: Block, channels: dict[int, tuple[str, str]]
) -> tuple[list[dict[str, float | str]], list[dict[str, str]]]:
    """Return each row's values and units. Two sources may each have a `value`, in columns of different units."""
    values: list[dict[str, float | str]] = [{} for _ in block.lines]
    units: list[dict[str, str]] = [{} for _ in block.lines]
    for place, (name, unit) in channels.items():
        cells = block.columns[place]
        # An export has no thousands marks, so whichever mark a number has is the decimal one.
        has_comma = any("," in cell and is_number(cell) for cell in cells) if "," in "".join(cells) else False
        numbers = to_numbers(cells, sheet.options.decimal or proven_mark(cells) or ("," if has_comma else ".")).tolist()
        for row in np.flatnonzero(list(map(bool, cells))).tolist():
            values[row][name] = cells[row] if math.isnan(numbers[row]) else numbers[row]
            if unit:
                units[row][name] = unit
    return values, units
