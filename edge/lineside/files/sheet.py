"""The one reader of tables. It hands out a file's cells block by block, so memory does not grow with the file."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.records import Floats, channel_key
from lineside.core.text import printable
from lineside.core.units import is_unit
from lineside.files import left_out, looks, numbers
from lineside.files.captions import facts_in
from lineside.files.columns import HeaderColumns, refuse_past_limits
from lineside.files.decimal_marks import DecimalMarks
from lineside.files.left_out import LeftOut
from lineside.files.looks import Look
from lineside.files.oldest_first import Dated, oldest_first
from lineside.files.options import ReadOptions
from lineside.files.rows import Block, RowSorter
from lineside.files.separator import open_text
from lineside.files.time_order import dated_seconds
from lineside.files.workbook import is_workbook, open_workbook

log = logging.getLogger(__name__)

_MAX_WARNINGS = 5
_FIRST_CELLS = 20  # of a column, which show what it holds
_NAMES_NOT_NUMBERS = ("id", "program", "position", "label")
_POINT_ZERO = re.compile(r"^(\d+)[.,]0$")
_TIME_WORDS = re.compile(r"time|date|zeit|datum|stamp|时间|日期", re.IGNORECASE)


class TableReader(HeaderColumns):
    """One table, from a text file or a workbook."""

    def __init__(self, path: Path, options: ReadOptions, tally: LeftOut) -> None:
        if is_workbook(path):
            (layout, rows), separator = open_workbook(path, options), "\t"  # a tab says nothing of the decimal mark
        else:
            layout, rows, separator = open_text(path, options)
        if not layout.headings:
            raise UserError(f"{path}: no header was found; give its line with --header-line")
        refuse_past_limits(path, layout.headings)
        tally.add(left_out.TITLE, path, count=len(layout.titles))
        self.path, self.layout, self.options, self.tally = path, layout, options, tally
        self.separator = separator
        self._warned = 0
        self.facts_above = facts_in(layout.titles)
        sorter = RowSorter(path, layout, separator, options.given_keys(), tally, self.warn)
        self.facts_below = sorter.facts_below
        self._blocks = _with_programs(sorter.blocks(rows), self.facts_above.program)
        self.first = next(self._blocks, Block([], []))  # what the columns hold is judged by these rows
        super().__init__(path, layout, self.first.columns, options)
        self._marks = DecimalMarks(self, separator)
        self._suffixes = dict(self._units_in_cells())
        self.units.update(self._suffixes)

    def blocks(self) -> Iterator[Block]:
        """Yield the rows as the file has them. This can be done once only."""
        if self.first.lines:
            yield self.first
        yield from self._blocks

    def blocks_in_time_order(self) -> Iterator[Block]:
        """As `blocks`, but rows and sections that run newest first are turned round."""
        if self.time_columns:
            dated = (Dated(block, self.stamps(block), list(block.sections)) for block in self.blocks())
            return oldest_first(dated, _rows_of, Block, self.say_of_order(self.time_columns))
        if any(facts.time for facts in self.first.sections.values()):
            sections = _dated_by_captions(self.blocks(), self.facts_above.time)
            return oldest_first(sections, _rows_of, Block, self.say_of_order([]), only_sections=True)
        return self.blocks()

    def say_of_order(self, time_columns: list[str]) -> Callable[[str], None]:
        """Return what tells the user about the order that these columns show, or without any the captions."""
        named = " and ".join(repr(self.headings[name]) for name in time_columns) or "the captions"
        return lambda remark: log.warning("%s: by %s %s", self.path, printable(named), remark)

    def stamps(self, block: Block) -> Sequence[str]:
        """Return each row's date and time, as they are written."""
        if len(self.time_columns) == 1:
            return self.cells(block, self.time_columns[0])
        return list(map(" ".join, zip(*(self.cells(block, name) for name in self.time_columns), strict=True)))

    def programs(self, block: Block) -> Sequence[str]:
        """Return each row's program, from its column or else from the captions. It is "" where neither has one."""
        if "program" in self.positions:
            return self.texts(block, "program")
        return self.tidy("program", block.programs) if block.programs else [""] * len(block.lines)

    @cached_property
    def time_columns(self) -> list[str]:
        """The column of the rows' times, or the two that hold the date and the time of day."""
        if not self.first.lines:
            return []
        names = self.names[: looks.LOOKED_AT_CELLS]
        dated = [name for name in names if self._holds_dates(name)]
        if "time" in self.positions and "time" not in dated:
            return [*dated[:1], "time"] if self._first_value("time").count(":") else dated[:1] or ["time"]
        dated.sort(key=lambda name: (name != "time", not _TIME_WORDS.search(name)))
        clocks = [name for name in dated if ":" in self._first_value(name)[:3]]
        days = [name for name in dated if ":" not in self._first_value(name)]
        if dated and clocks and days and dated[0] in clocks + days:
            return [days[0], clocks[0]]
        return dated[:1]

    def _holds_dates(self, name: str) -> bool:
        """Whether the column looks like dates, or is called so and has some other form, such as 20250314_080000."""
        first = self._first_value(name)
        if looks.look_of(first) is Look.DATE:
            return True
        return bool(_TIME_WORDS.search(name)) and any(dated_seconds(first, day_first) for day_first in (True, False))

    def _first_value(self, name: str) -> str:
        cells = self.cells(self.first, name)[:_FIRST_CELLS]
        return next((cell.strip() for cell in cells if not numbers.is_missing(cell)), "")

    def is_empty(self, name: str) -> bool:
        """Whether the column holds nothing in the first rows."""
        return not "".join(self.cells(self.first, name)).strip()

    def is_wanted(self, name: str) -> bool:
        """Whether the command has named this column as one that it uses."""
        return channel_key(name) in self._wanted or channel_key(self.headings[name]) in self._wanted

    @cached_property
    def _wanted(self) -> set[str]:
        return set(map(channel_key, self.options.wanted))

    def cells(self, block: Block, name: str) -> Sequence[str]:
        return block.columns[self.positions[name]] if block.lines else ()

    def texts(self, block: Block, name: str) -> list[str]:
        return self.tidy(name, self.cells(block, name))

    def tidy(self, name: str, cells: Sequence[str]) -> list[str]:
        """Return the cells without the spaces around them. Program 7 stays 7 where pandas has written 7.0."""
        joined = "".join(cells)
        if "\ufffd" in joined:  # what has become of the NULs with which a PLC pads its text
            cells = [cell.rstrip("\ufffd") for cell in cells]
        texts = list(map(str.strip, cells))
        if name in _NAMES_NOT_NUMBERS and (".0" in joined or ",0" in joined):
            return [_POINT_ZERO.sub(r"\1", text) for text in texts]
        return texts

    def numbers(self, block: Block, name: str) -> Floats:
        """Return the column's numbers, with NaN where a cell holds none."""
        cells = self.cells(block, name)
        if suffix := self._suffixes.get(name):
            cells = [cell.strip().removesuffix(suffix) for cell in cells]
        return numbers.to_numbers(cells, self.options.decimal or self._marks.mark(block, name, cells))

    def _units_in_cells(self) -> Iterator[tuple[str, str]]:
        """Yield each column whose numbers have a unit behind them, with that unit."""
        for name in self.names:
            unit = numbers.unit_in(self._first_value(name))
            if unit and self.units.get(name, unit) == unit:
                cells = [cell for cell in self.cells(self.first, name)[:_FIRST_CELLS] if not numbers.is_missing(cell)]
                if 4 * sum(numbers.unit_in(cell) == unit for cell in cells[1:]) >= 3 * len(cells[1:]):
                    yield name, unit

    @cached_property
    def unit_columns(self) -> dict[str, str]:
        """For each column whose unit stands in a column of its own, that column.

        Such a column is about the one to its left. If it is the only one, it is also about `value`.
        """
        by_position = {position: name for name, position in self.positions.items()}
        found = {}
        of_units = [
            name
            for name in self.names
            if looks.is_unit_word(self.layout.headings[self.positions[name]].rpartition(" ")[2])
            and is_unit(self._first_value(name))
        ]
        for name in of_units:
            if left := by_position.get(self.positions[name] - 1):
                found[left] = name
        if len(of_units) == 1 and "value" in self.positions:
            found["value"] = of_units[0]
        return {name: column for name, column in found.items() if name not in self.units}

    def warn(self, message: str) -> None:
        self._warned += 1
        if self._warned <= _MAX_WARNINGS:
            last = " (no more are shown)" if self._warned == _MAX_WARNINGS else ""
            log.warning("%s: %s%s", self.path, printable(message), last)


def _with_programs(blocks: Iterator[Block], in_title: str) -> Iterator[Block]:
    """Give each row the program that the latest caption named.

    A title's "Program: housing.prg" may be the measuring machine's own. It counts if it is a number, as controllers'
    programs are, or if the next sections name theirs too.
    """
    program = in_title
    for index, block in enumerate(blocks):
        changes = {row: facts.program for row, facts in block.sections.items() if facts.program}
        if index == 0 and not changes and not program.isdigit():
            program = ""
        if program or changes:
            block = replace(block, programs=_carried_down(program, changes, len(block.lines)))
            program = block.programs[-1]
        yield block


def _dated_by_captions(blocks: Iterator[Block], stamp: str) -> Iterator[Dated[Block]]:
    """Give each row the time that the latest caption named. `stamp` is that of the title."""
    for block in blocks:
        changes = {row: facts.time for row, facts in block.sections.items() if facts.time}
        stamps = _carried_down(stamp, changes, len(block.lines))
        stamp = stamps[-1]
        yield Dated(block, stamps, list(changes))


def _carried_down(first: str, changes: dict[int, str], count: int) -> list[str]:
    """Return a text for each row: `first`, until a row of `changes` has another."""
    texts, text = [], first
    for row in range(count):
        text = changes.get(row, text)
        texts.append(text)
    return texts


def _rows_of(block: Block, rows: range) -> Block:
    """Return these rows of the block, which may be asked for backwards."""
    chosen = slice(rows.start, rows.stop if rows.stop >= 0 else None, rows.step)
    return Block(
        columns=[column[chosen] for column in block.columns],
        lines=list(block.lines[chosen]),
        damaged={rows.index(row): why for row, why in block.damaged.items() if row in rows},
        short={rows.index(row) for row in block.short if row in rows},
        programs=block.programs[chosen],
    )
