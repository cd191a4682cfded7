"""Reads a table with one row a part and one column a channel."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from lineside.core.errors import UserError
from lineside.core.records import CONTROLLER_REJECTED, VALUE, Outcome, Reading, Record
from lineside.files.batch import Batch
from lineside.files.columns import NAMING_COLUMNS
from lineside.files.controller_words import verdict_in
from lineside.files.doubts import checked_blocks
from lineside.files.numbers import is_missing, is_number
from lineside.files.rows import Block
from lineside.files.sheet import TableReader
from lineside.files.table import mostly_numbers
from lineside.files.verdict_columns import verdict_columns

NOT_CHANNELS = NAMING_COLUMNS
_MAX_POSITION_DIGITS = 3


def position_column(sheet: TableReader) -> str | None:
    """Return "position" if that column says where on the part a row belongs. It may as well hold a measured one."""
    if "position" in sheet.options.columns:
        return sheet.require("position")
    if (name := sheet.find("position")) is None:
        return None
    if name in sheet.units or sheet.is_wanted(name) or set(sheet.names) <= {name, *NAMING_COLUMNS}:
        return None
    numbers = [cell for cell in set(sheet.texts(sheet.first, name)) if is_number(cell)]
    return name if all(cell.isdigit() and len(cell) <= _MAX_POSITION_DIGITS for cell in numbers) else None


def channels_of(sheet: TableReader) -> list[str]:
    """Return the columns that hold readings."""
    for name in sheet.unmatched.keys() & {VALUE, *NAMING_COLUMNS}:
        sheet.require(name)
    position = position_column(sheet)
    channels = [name for name in sheet.names if name not in NOT_CHANNELS and name != position]
    if not channels:
        raise UserError(f"{sheet.path}: there is no column of readings beside {sheet.listing()}")
    return channels


def texts_or_blanks(sheet: TableReader, block: Block, name: str | None) -> list[str]:
    return sheet.texts(block, name) if name and name in sheet.positions else [""] * len(block.lines)


def ids_of(sheet: TableReader, block: Block, rows_before: int) -> list[str]:
    """Return the rows' ids. A row without one gets its number."""
    if "id" not in sheet.positions:
        return list(map(str, range(rows_before + 1, rows_before + 1 + len(block.lines))))
    ids = sheet.texts(block, "id")
    return ids if all(ids) else [given or str(row) for row, given in enumerate(ids, rows_before + 1)]


def readings_in(sheet: TableReader, as_text: Sequence[str] = ()) -> Iterator[Batch]:
    """Yield the table's readings. The columns `as_text`, such as a label's, are kept as written."""
    channels, position = channels_of(sheet), position_column(sheet)
    for name in ("id", "program", "part", *(sheet.options.wanted or [VALUE])):
        sheet.optional(name)
    used = set(filter(sheet.is_wanted, channels)) or set(channels)
    units = {name: sheet.units[name] for name in channels if name in sheet.units}
    blank: dict[str, float | str] = dict.fromkeys(channels, np.nan)
    done = 0
    for block in checked_blocks(sheet, [name for name in channels if name in used]):
        rows = [blank.copy() for _ in block.lines]
        for name in channels:
            column = sheet.texts(block, name) if name in as_text else _values(sheet, block, name, name in used)
            for row, value in zip(rows, column, strict=True):
                row[name] = value
        times, parts, positions = (texts_or_blanks(sheet, block, name) for name in ("time", "part", position))
        named = times, sheet.programs(block), parts, positions
        faults = map(block.damaged.get, range(len(rows)), repeat(""))
        records: list[Record] = [
            Reading(
                id=id_, device_time=time, program=program, part=part, position=at, values=row, units=unit, fault=fault
            )
            for id_, time, program, part, at, row, unit, fault in zip(
                ids_of(sheet, block, done), *named, rows, _units_by_row(sheet, block, units), faults, strict=False
            )
        ]
        yield Batch(records, rejected=_rejected(sheet, block))
        done += len(rows)


def _rejected(sheet: TableReader, block: Block) -> dict[int, str]:
    """Return the rows whose column of results says NOK."""
    rejected = {}
    for name in verdict_columns(sheet):
        cells = sheet.cells(block, name)
        if words := {cell for cell in set(cells) if verdict_in(cell) is Outcome.NOK}:
            rejected.update({row: CONTROLLER_REJECTED for row, cell in enumerate(cells) if cell in words})
    return rejected


def _units_by_row(sheet: TableReader, block: Block, of_header: dict[str, str]) -> Iterator[dict[str, str]]:
    if not sheet.unit_columns:
        return repeat(of_header)
    rows = list(zip(*(sheet.texts(block, column) for column in sheet.unit_columns.values()), strict=True))
    shared = {
        row: of_header | {name: unit for name, unit in zip(sheet.unit_columns, row, strict=True) if unit}
        for row in set(rows)
    }
    return map(shared.__getitem__, rows)


def _values(sheet: TableReader, block: Block, name: str, is_used: bool) -> Sequence[float | str]:
    """Return a column's numbers, or its text if it holds mostly that."""
    try:
        numbers = sheet.numbers(block, name)
    except UserError:
        if is_used:
            raise
        return sheet.texts(block, name)  # a doubt about its decimal mark stops nothing
    values: list[float | str] = numbers.tolist()
    if others := np.flatnonzero(np.isnan(numbers)).tolist():
        cells = sheet.texts(block, name)
        if not mostly_numbers(cells, numbers):
            for row in others:
                values[row] = cells[row]
        elif is_used:
            warn_of_text(sheet, block, name, others)
    return values


def warn_of_text(sheet: TableReader, block: Block, name: str, rows: list[int]) -> None:
    """Point out the first of these cells that holds something other than a number."""
    cells = sheet.cells(block, name)
    for row in rows:
        if not is_missing(cells[row]):
            sheet.warn(f"line {block.lines[row]}: {cells[row].strip()[:40]!r} in column {name!r} is not a number")
            return
