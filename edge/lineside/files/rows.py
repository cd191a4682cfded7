"""Text to rows of cells. A row that cannot be trusted is kept and marked, so that its record is not lost."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from lineside.files.layout import SPACES, Layout, split_line
from lineside.files.numbers import is_number
from lineside.files.text import MAX_CELL_LINES

_COMPARED_ROWS = 200  # above a last line that may be cut off
_TOTALS = re.compile(r"(grand )?total|sum|mean|average|summe|gesamt|mittelwert|合计|总计|平均值?", re.IGNORECASE)
_MAX_FOOTER_ROWS = 10


class Block(Struct, frozen=True):
    cells: list[str]  # row after row
    stride: int
    lines: Sequence[int]  # each row's line in the file
    damaged: dict[int, str] = {}  # by row, why its numbers cannot be trusted

    def column(self, position: int) -> list[str]:
        return self.cells[position :: self.stride]


class Cutter:
    def __init__(self, layout: Layout, warn: Callable[[str], None]) -> None:
        self._separator, self._headings, self._width = layout.separator, layout.headings, len(layout.headings)
        self._line = layout.first_line + 1
        self._warn = warn
        self._above: list[str] = []  # the last column's latest cells

    def blocks(self, pieces: Iterator[str]) -> Iterator[Block]:
        """None is empty."""
        text = next(pieces, None)
        while text is not None:
            following = next(pieces, None)
            block = self._cut(text)
            if following is None:
                block = self._ending(block, is_ended=text.endswith("\n"))
            self._above = self._last_cells(block)
            if block.lines:
                for why in list(block.damaged.values())[:5]:
                    self._warn(why)
                yield block
            text = following

    def _cut(self, text: str) -> Block:
        separator, width = self._separator, self._width
        text = text.replace("\0", "\ufffd")  # what a power cut leaves; NUL joins cells in here
        text += "" if text.endswith("\n") else "\n"
        count = text.count("\n")
        lines = range(self._line, self._line + count)
        self._line += count
        # Where no cell is quoted and every row is whole, one split cuts them all. Each line end becomes a cell.
        if '"' not in text and separator != SPACES:
            cells = text.replace("\n", f"{separator}\n{separator}").split(separator)
            cells.pop()
            block = Block(cells, width + 1, lines, {})
            if len(cells) == count * block.stride and block.column(width).count("\n") == count:
                first = set(map(str.strip, set(block.column(0))))
                if "" not in first and self._headings[0] not in first:
                    return block
        return self._cut_rows(text.split("\n")[:-1], lines)

    def _cut_rows(self, texts: list[str], lines: range) -> Block:
        headings, width = self._headings, self._width
        rows: list[list[str]] = []
        kept: list[int] = []
        odd: dict[int, int] = {}  # by row, its number of cells
        for index, row in self._rows(texts):
            if not row or row[0].strip() in ("", headings[0]):
                is_empty = not "".join(row).strip() and (width > 1 or '"' not in texts[index])
                if is_empty or [" ".join(cell.split()) for cell in row[:width]] == headings:
                    continue
            if len(row) != width:
                if len(row) == 1 and row[0].startswith("# "):
                    continue
                if len(row) < width or "".join(row[width:]).strip():
                    odd[len(rows)] = len(row)
                row = (row + [""] * width)[:width]
            rows.append(row)
            kept.append(lines[index])
        # Spreadsheets leave out empty cells at the end of a row. Where numbers are due, any cell may be the lost one.
        due = self._cells_due([row for n, row in enumerate(rows) if n not in odd] or rows) if odd else 0
        damaged = {}
        for index, count in odd.items():
            if not due <= count < width:
                damaged[index] = f"line {kept[index]} has {count} cells, but the header has {width}"
                rows[index][1:] = [""] * (width - 1)
        return Block(list(chain.from_iterable(rows)), width, kept, damaged)

    def _cells_due(self, rows: list[list[str]]) -> int:
        sample = rows[:: len(rows) // 50 + 1]
        numeric = (n for n in reversed(range(self._width)) if 2 * sum(is_number(r[n]) for r in sample) >= len(sample))
        return max(next(numeric, 0) + 1, 2)

    def _rows(self, texts: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Rows with the index of their first line. A stray quote never swallows the rows below it."""
        separator, width = self._separator, self._width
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
                if last < len(below) and len(whole) <= width and not swallows:
                    row, end = whole, index + last + 2
                else:
                    row[-1] = '"' + row[-1]  # it may be cut off, so it must not pass for a number
            yield index, row

    def _last_cells(self, block: Block) -> list[str]:
        own = block.cells[-_COMPARED_ROWS * block.stride :][self._width - 1 :: block.stride]
        return (self._above + own)[-_COMPARED_ROWS:]

    def _ending(self, block: Block, *, is_ended: bool) -> Block:
        first, rows = [cell.strip(" :") for cell in block.column(0)], len(block.lines)
        end = rows
        while end > max(rows - _MAX_FOOTER_ROWS, 0) and end - 1 in block.damaged and _is_remark(first[end - 1]):
            end -= 1
        totals = (row for row in range(max(end - _MAX_FOOTER_ROWS, 1), end) if _TOTALS.fullmatch(first[row]))
        for row in totals:  # below it there may be a minimum and a maximum, but no more parts
            if first.count(first[row]) == 1 and all(name.isalpha() or _is_remark(name) for name in first[row:end]):
                if not first[row - 1].isalpha():
                    end = row
                break
        if end < rows:
            self._warn(f"line {block.lines[end]}, {first[end][:40]!r}, and what follows is left out as a footer")
            damaged = {row: why for row, why in block.damaged.items() if row < end}
            return Block(block.cells[: end * block.stride], block.stride, block.lines[:end], damaged)
        *above, last = self._last_cells(block) or [""]
        if not is_ended and rows and block.lines[-1] == self._line - 1:
            line, shortfall = block.lines[-1], _shortfall(last, above)
            if shortfall == 1:
                why = f"line {line} looks cut off at {last[:40]!r}; if it is whole, end it with a line break"
                block.damaged.setdefault(rows - 1, why)
            elif shortfall > 0.5:
                self._warn(f"line {line} ends at {last[:40]!r} without a line break; it is taken as whole")
        return block


def _is_remark(text: str) -> bool:
    """Words, unlike an id or a time."""
    return bool(re.match(r"[^\W\d_]{3,}[.:]? +[^\W\d_]", text))


def _shortfall(cell: str, above: list[str]) -> float:
    """The share of the cells above that a last cell is shorter than. Whole files often lack the last line break too."""
    numbers = [other for other in above if is_number(other)]
    if re.fullmatch(r"\s*([+-]|[+-]?\d*[.,]|[+-]?[\d.,]+[eE][+-]?)", cell):
        return float(bool(numbers))
    if not is_number(cell):  # "cross thr" below "cross thread"
        return float(cell.strip() != "" and cell not in above and any(other.startswith(cell) for other in above))
    return sum(_digits(cell) < _digits(other) for other in numbers) / max(len(numbers), 2)


def _digits(cell: str) -> tuple[int, int]:
    """After the decimal mark, or else in all."""
    *whole, last = re.split("[.,]", cell.strip().lstrip("+-"))
    return (len(last), 0) if whole else (0, len(last))
