"""The one reader of tables. It hands out a file's cells block by block, so memory does not grow with the file."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import Struct

from lineside.errors import UserError
from lineside.files import numbers
from lineside.files.columns import Columns
from lineside.files.layout import SAMPLE_LINES, SPACES, find_layout, split_line
from lineside.files.options import ReadOptions
from lineside.files.text import MAX_CELL_LINES, pieces
from lineside.records import Floats

log = logging.getLogger(__name__)


class Block(Struct, frozen=True):
    cells: list[str]  # row after row
    stride: int
    lines: Sequence[int]  # each row's line in the file
    damaged: dict[int, str] = {}  # by row, why its cells cannot be trusted; all but the first are emptied

    def column(self, position: int) -> list[str]:
        return self.cells[position :: self.stride]


class Sheet(Columns):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._pieces = pieces(path, options.encoding)
        start = next((piece for piece in self._pieces), "")
        if "\0" in start[:1000]:
            raise UserError(f"{path}: this is not {options.encoding} text; if it is UTF-16, add --encoding utf-16")
        if not start.strip():
            raise UserError(f"{path}: the file is empty")
        sample_lines = max(SAMPLE_LINES, (options.header_line or 0) + 2)
        lines = start.split("\n", sample_lines)
        layout = find_layout(lines[:sample_lines], options)
        if not layout.headings:
            raise UserError(f"{path}: no header was found; give its line with --header-line")
        if layout.title_lines and options.header_line is None:
            log.info("%s: the table starts below %d title lines (--header-line overrides)", path, layout.title_lines)
        super().__init__(path, layout.headings, layout.units, options.columns)
        self._layout = layout
        self._decimal = options.decimal
        self._marks: dict[str, str] = {}  # by column, once it is known
        self._warned = 0
        self._line = layout.first_line + 1
        self._above: list[str] = []  # the last column's latest cells
        blocks = filter(
            lambda block: block.lines, map(self._cut, chain(["\n".join(lines[layout.first_line :])], self._pieces))
        )
        self.first = next(blocks, Block([], 1, []))
        self._blocks = blocks

    def blocks(self) -> Iterator[Block]:
        """Once only."""
        if self.first.lines:
            yield self.first
        yield from self._blocks

    def texts(self, block: Block, name: str) -> list[str]:
        return list(map(str.strip, block.column(self.positions[name])))

    def numbers(self, block: Block, name: str) -> Floats:
        """NaN where a cell holds no number, and in a damaged row."""
        cells = block.column(self.positions[name])
        joined = "\0".join(cells)
        found = numbers.to_numbers(cells, joined, self._decimal or self._mark(block, name, cells, joined))
        if block.damaged:
            found[list(block.damaged)] = np.nan
        return found

    def warn(self, message: str) -> None:
        self._warned += 1
        if self._warned <= 5:
            log.warning("%s: %s%s", self.path, message, " (no more of these are shown)" * (self._warned == 5))

    def _mark(self, block: Block, name: str, cells: list[str], joined: str) -> str:
        """The column's decimal mark: what its own cells prove, or else the other columns', or else the separator's."""
        if name not in self._marks:
            if "." not in joined and "," not in joined:
                return "."
            usual = "," if self._layout.separator == ";" else "."
            proven = numbers.proven_mark(cells) or self._neighbours_mark(block)
            if not proven:
                self._refuse_ambiguous(block, name, cells, numbers.OTHER_MARK[usual])
            self._marks[name] = proven or usual
        mark = self._marks[name]
        other = numbers.OTHER_MARK[mark]
        # 12.005 among 12,004 and 12,01 is as likely a slip as twelve thousand, unless the column has 1.200,5 too.
        if other in joined and mark in joined and not any(mark in cell and other in cell for cell in cells):
            self._refuse_ambiguous(block, name, cells, other)
        return mark

    def _neighbours_mark(self, block: Block) -> str | None:
        if self._marks:
            return next(iter(self._marks.values()))
        names = [name for name in self.names if name not in ("id", "time", "program", "part")]
        return numbers.proven_mark(chain.from_iterable(block.column(self.positions[name]) for name in names))

    def _refuse_ambiguous(self, block: Block, name: str, cells: list[str], mark: str) -> None:
        for line, cell in zip(block.lines, cells, strict=True):
            if mark in cell and numbers.is_ambiguous(cell):
                raise UserError(
                    f"{self.path}, line {line}: {cell.strip()} in column {self.headings[name]!r} could be a decimal "
                    f"number or {cell.strip().replace(mark, '')}; say which mark is the decimal one with "
                    "--decimal point or --decimal comma"
                )

    def _cut(self, text: str) -> Block:
        separator, width = self._layout.separator, len(self._layout.headings)
        if "\0" in text:
            text = text.replace("\0", "\ufffd")  # what a power cut leaves; NUL joins cells in here
        is_ended = text.endswith("\n") or not text
        text += "" if is_ended else "\n"
        count = text.count("\n")
        lines = range(self._line, self._line + count)
        self._line += count
        # Where no cell is quoted and every row is whole, one split cuts them all. Each line end becomes a cell.
        is_plain = '"' not in text and separator != SPACES and text.count(separator) == count * (width - 1)
        cells = text.replace("\n", f"{separator}\n{separator}").split(separator) if is_plain else [""]
        cells.pop()
        block = Block(cells, width + 1, lines, {})
        if not (is_plain and block.column(width).count("\n") == count and self._are_data(block.column(0))):
            block = self._cut_rows(text.split("\n")[:-1], lines)
        above = self._above + block.cells[-200 * block.stride :][width - 1 :: block.stride]
        self._above = above[-200:]
        if not is_ended and block.lines and block.lines[-1] == lines[-1] and _looks_cut_off(above[-1], above[:-1]):
            why = f"line {lines[-1]} looks cut off at {above[-1][:40]!r}; if it is whole, end it with a line break"
            block.damaged.setdefault(len(block.lines) - 1, why)
            self.warn(why)
        return block

    def _are_data(self, first_cells: list[str]) -> bool:
        distinct = set(map(str.strip, set(first_cells)))
        return "" not in distinct and self._layout.headings[0] not in distinct

    def _cut_rows(self, texts: list[str], lines: range) -> Block:
        headings, width = self._layout.headings, len(self._layout.headings)
        rows: list[list[str]] = []
        kept: list[int] = []
        odd: dict[int, list[str]] = {}
        for index, row in self._rows(texts):
            if not row or not row[0].strip() or row[0] == headings[0]:
                is_empty = not "".join(row).strip() and (width > 1 or '"' not in texts[index])
                if is_empty or [cell.strip() for cell in row[:width]] == headings:
                    continue
            if len(row) != width:
                if len(row) == 1 and row[0].startswith("#"):
                    continue
                if len(row) < width or "".join(row[width:]).strip():
                    odd[len(rows)] = row
                row = (row + [""] * width)[:width]
            rows.append(row)
            kept.append(lines[index])
        # Spreadsheets leave out empty cells at the end of a row. Where numbers are due, any cell may be the lost one.
        sample = rows[:: len(rows) // 50 + 1] if odd else []
        due = (
            max(
                (n + 1 for n in range(width) if 2 * sum(numbers.is_number(row[n]) for row in sample) >= len(sample)),
                default=1,
            )
            if odd
            else 0
        )
        damaged = {}
        for index, row in odd.items():
            if not due <= len(row) < width:
                damaged[index] = f"line {kept[index]} has {len(row)} cells, but the header has {width}"
                rows[index] = [row[0], *[""] * (width - 1)]
                self.warn(damaged[index])
        return Block(list(chain.from_iterable(rows)), width, kept, damaged)

    def _rows(self, texts: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Rows with the index of their first line. A stray quote never swallows the rows below it."""
        separator, width = self._layout.separator, len(self._layout.headings)
        if separator != SPACES:
            try:
                rows = list(csv.reader([*texts, ""], delimiter=separator, skipinitialspace=True))[:-1]
            except csv.Error:
                rows = []
            if len(rows) == len(texts):
                yield from enumerate(rows)
                return
        end = 0
        for index, text in enumerate(texts):
            if index < end:
                continue
            row = split_line(text, separator)
            if text.count('"') % 2 and separator + '"' in separator + text:
                below = texts[index + 1 : index + MAX_CELL_LINES]
                last = next((n for n, line in enumerate(below) if line.count('"') % 2), len(below))
                whole = split_line("\n".join([text, *below[: last + 1]]), separator)
                swallows = all(line.count(separator) >= width - 1 for line in [text, *below[: last + 1]])
                if last < len(below) and len(whole) == width and not swallows:
                    row, end = whole, index + last + 2
                else:
                    row[-1] = '"' + row[-1]
            yield index, row


def _looks_cut_off(cell: str, above: list[str]) -> bool:
    """Whole files often lack the last line break too, so the number must also be shorter than all those above it."""
    above = [other for other in above if numbers.is_number(other)]
    if re.fullmatch(r"\s*[+-]?(\d*[.,]|[\d.,]+[eE][+-]?)", cell):
        return bool(above)
    if len(above) < 2 or not numbers.is_number(cell):
        return False
    return _digits(cell) < min(map(_digits, above))


def _digits(cell: str) -> tuple[int, int]:
    """After the decimal mark, or else in all."""
    *whole, last = re.split("[.,]", cell.strip().lstrip("+-"))
    return (len(last), 0) if whole else (0, len(last))
