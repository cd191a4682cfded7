"""Sorts the rows below a header into those of parts and the rest, which is counted.

A part's row that cannot be trusted is kept and marked, so that its record is not lost.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.files import left_out, looks
from lineside.files.captions import CaptionFacts, facts_in, is_row_of_names
from lineside.files.cells import Rows
from lineside.files.layout import SAMPLE_ROWS, Layout
from lineside.files.left_out import LeftOut
from lineside.files.looks import Look
from lineside.files.sections import Sections
from lineside.files.usual import Next, Surroundings, UsualRow

_ROWS_AHEAD = 40  # the most captions and totals that stand between two sections
_PART, _BLANK = "part", "blank"  # what a row can be, beside the reasons for leaving it out
_NUMBER_CUT_AT_COMMA = re.compile(r"(^|,) ?[-+]?\d+,\d")


class Block(Struct, frozen=True):
    """The rows of some parts, held by column."""

    columns: Sequence[Sequence[str]]
    lines: Sequence[int]  # each row's line in the file
    damaged: dict[int, str] = {}  # by row, why it cannot be judged
    short: set[int] = set()  # the rows that end early; the cells that they lack are empty
    sections: dict[
        int, CaptionFacts
    ] = {}  # the rows with anything but a part above them, and what the captions there say
    programs: Sequence[str] = ()  # of each row, if captions name any


class _LeadingColumns(Sequence[Sequence[str]]):
    """The first columns of some rows of one length. Each is cut out only when it is asked for."""

    def __init__(self, rows: list[list[str]], width: int) -> None:
        self._cells = list(chain.from_iterable(rows))
        self._width, self._row_length = width, len(rows[0]) if rows else width

    def __len__(self) -> int:
        return self._width

    def __getitem__(self, place: int) -> Sequence[str]:  # type: ignore[override]
        if place >= self._width:
            raise IndexError(place)
        return self._cells[place :: self._row_length]


class RowSorter:
    """Turns the rows of one file into blocks of parts."""

    def __init__(
        self, path: Path, layout: Layout, separator: str, given: set[str], tally: LeftOut, warn: Callable[[str], None]
    ) -> None:
        self._path, self._layout, self._separator, self._tally, self._warn = path, layout, separator, tally, warn
        self._width = len(layout.headings)
        self._usual = UsualRow(layout)
        self._sections = Sections(path, layout, self._usual, given)
        self._previous = left_out.HEADER  # what the latest row was
        self._below_summary = False
        self._empty_lines: list[int] = []  # since the latest part, in a table of one column
        self._captions: deque[list[str]] = deque(maxlen=SAMPLE_ROWS)  # since the latest part
        self._has_text_above = False  # whether anything but empty rows stands below the latest part
        self._is_double_spaced = False  # whether the latest part had an empty row above it
        self._latest_part: Sequence[str] = ()

    def blocks(self, batches: Iterator[Rows]) -> Iterator[Block]:
        """Yield the parts' rows. No block is empty."""
        for rows, following in pairwise(chain(self._below_header(batches), [Rows([], [])])):
            block = self._sort(rows, following)
            if rows.lacks_line_break and block.lines and block.lines[-1] == rows.lines[-1]:
                block = self._with_last_cell_checked(block, len(rows.cells[-1]))
            if block.lines:
                for why in islice(block.damaged.values(), 5):
                    self._warn(why)
                yield block

    def facts_below(self) -> CaptionFacts:
        """Return what the captions below the last part say, once all blocks are read."""
        return facts_in(self._captions)

    def _below_header(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        for rows in batches:
            if rows.lines[0] < self._layout.first_line:
                start = sum(line < self._layout.first_line for line in rows.lines)
                rows = Rows(rows.cells[start:], rows.lines[start:], rows.lacks_line_break)
            if rows.cells:
                yield rows

    def _sort(self, rows: Rows, following: Rows) -> Block:
        """Return the parts among the rows. Most blocks hold nothing else, which a look at their columns shows."""
        width, lengths = self._width, set(map(len, rows.cells))
        longest = max(width, *lengths)
        cells, short = rows.cells, set()
        if lengths != {longest}:
            short = {index for index, row in enumerate(cells) if len(row) < width}
            cells = [(row + [""] * (width - len(row)))[:width] for row in cells]
        columns = _LeadingColumns(cells, width)
        unusual = self._usual.unusual_rows(columns) | self._sections.rows_like_header(columns)
        has_extra = longest > width and any("".join(row[width:]).strip() for row in rows.cells)
        may_have_moved = short and self._usual.may_have_moved(columns, lengths)
        if has_extra and not self._latest_part:
            self._refuse_decimal_commas(rows)
        follows_part = self._previous == _PART or not (self._latest_part or self._captions)
        if unusual or has_extra or may_have_moved or not self._sections.is_as_first or not follows_part:
            return self._sort_one_by_one(rows, following, unusual)
        self._previous, self._below_summary, self._latest_part = _PART, False, cells[-1]
        self._is_double_spaced = self._has_text_above = False
        return Block(columns, rows.lines, {}, short)

    def _refuse_decimal_commas(self, rows: Rows) -> None:
        """Refuse a table in which most rows are too long because their numbers have been cut at a comma."""
        filled = [(line, row) for line, row in zip(rows.lines, rows.cells, strict=True) if row]
        cut = [
            (line, row)
            for line, row in filled
            if "".join(row[self._width :]).strip() and _NUMBER_CUT_AT_COMMA.search(",".join(row))
        ]
        if self._separator == "," and 2 * len(cut) > len(filled) and not any("." in cell for cell in cut[0][1][1:]):
            line, row = cut[0]
            raise UserError(
                f"{self._path}, line {line}: {','.join(row)[:60]!r} has {len(row)} cells, but the header has "
                f"{self._width}. Commas seem to stand both between the cells and inside the numbers; save the file "
                "with semicolons between the cells, or with decimal points"
            )

    def _sort_one_by_one(self, rows: Rows, following: Rows, unusual: set[int]) -> Block:
        everything = rows.cells + following.cells[:_ROWS_AHEAD]
        kept: list[list[str]] = []
        lines: list[int] = []
        damaged: dict[int, str] = {}
        short: set[int] = set()
        sections: dict[int, CaptionFacts] = {}
        for index, (line, row) in enumerate(zip(rows.lines, rows.cells, strict=True)):
            what = _PART
            if self._previous == left_out.CAPTION and self._holds_values_of_caption(row):
                what = left_out.CAPTION
            elif index in unusual or not self._sections.is_as_first:
                what = self._what_is(row, line, everything[index + 1 : index + 1 + _ROWS_AHEAD])
            if what == _PART:
                if self._begins_section():
                    sections[len(kept)] = facts_in(self._captions)
                self._captions.clear()
                self._is_double_spaced, self._has_text_above = self._previous == _BLANK, False
            elif what != _BLANK:
                self._has_text_above = True
            if what in (left_out.CAPTION, left_out.SUMMARY):
                self._captions.append(row)
            self._count(what, line)
            if what != _PART:
                continue
            row = self._latest_part = self._sections.in_first_order(row)
            if len(row) != self._width:
                if len(row) < self._width:
                    short.add(len(kept))
                row, why = self._to_width(row)
                if why:
                    damaged[len(kept)] = f"line {line} {why}"
            kept.append(row)
            lines.append(line)
        return Block(_LeadingColumns(kept, self._width), lines, damaged, short, sections)

    def _begins_section(self) -> bool:
        """Whether the next part begins a section. In a file with an empty line below every row, none does."""
        if not self._latest_part:
            return bool(self._captions)
        return self._has_text_above or (self._previous == _BLANK and not self._is_double_spaced)

    def _holds_values_of_caption(self, row: list[str]) -> bool:
        """Whether the row stands below a caption such as "Result ID,Pset,Status", and is not the header."""
        return is_row_of_names(self._captions[-1]) and not self._sections.is_header(row) and any(row)

    def _what_is(self, row: list[str], line: int, ahead: list[list[str]]) -> str:
        """Return `_PART`, `_BLANK`, or the reason for leaving the row out."""
        if not "".join(row).strip():
            return _PART if row == [""] and self._width == 1 else _BLANK  # a lone column's empty cell is written ""
        stands_apart = self._previous == _BLANK or self._below_summary
        if line == self._layout.unit_line or self._sections.takes(row, line, ahead, self._previous, stands_apart):
            return left_out.HEADER
        row = self._sections.in_first_order(row)
        around = Surroundings(
            part_above=self._latest_part,
            below_empty_row=self._previous == _BLANK,
            below_summary=self._below_summary,
            ahead=ahead,
            look_ahead=lambda: self._what_is_next(ahead),
        )
        if why := self._usual.why_no_part(row, around):
            return why
        if why := self._sections.why_outside(line):
            return why
        if self._usual.may_be_no_part(row, around):
            written = self._separator.join(row)[:60]
            self._warn(f"line {line}: {written!r} is taken as a part, but may be a total; if it is one, delete it")
        return _PART

    def _what_is_next(self, ahead: list[list[str]]) -> Next:
        for row in ahead:
            if self._sections.is_header(row):
                return Next.HEADER
            if self._is_plainly_a_part(row):
                return Next.PART
        return Next.END if len(ahead) < _ROWS_AHEAD else Next.PART

    def _is_plainly_a_part(self, row: list[str]) -> bool:
        label = looks.first_filled(row)[1]
        if not label or looks.is_summary_word(label) or self._usual.repeats_title(row):
            return False
        return Look.NUMBER in looks.looks_of(row) and not self._usual.has_unusual_label(row)

    def _count(self, what: str, line: int) -> None:
        if what == _BLANK:
            if self._width == 1 and (self._previous == _PART or self._empty_lines):
                self._empty_lines.append(line)  # it may be a reading that is missing
        else:
            if what == _PART and self._empty_lines:
                self._tally.add(left_out.EMPTY, self._path, self._empty_lines[0], len(self._empty_lines))
            elif what != _PART and line != self._layout.unit_line:
                self._tally.add(what, self._path, line)
            self._empty_lines = []
            self._below_summary = what == left_out.SUMMARY or (self._below_summary and what == left_out.CAPTION)
        self._previous = what

    def _to_width(self, row: list[str]) -> tuple[list[str], str]:
        """Return the row with one cell a column, and what is wrong with it. No value stays in a wrong column."""
        width = self._width
        extra = row[width:]
        if len(row) > width and not "".join(extra).strip():
            return row[:width], ""
        why = f"has {len(row)} cells, but the header has {width}"
        names_the_part = looks.look_of(row[0]) is not Look.NUMBER or looks.name_key(self._layout.headings[0]) == "id"
        emptied = [row[0] if names_the_part else "", *[""] * (width - 1)]
        if len(row) > width:
            return row[:width] if self._goes_on_after_header(row) else emptied, why
        # Controllers end a row after the last step that ran. But a cell may also be lost from its middle.
        return (emptied, why) if self._usual.has_moved_left(row) else (row + [""] * (width - len(row)), "")

    def _goes_on_after_header(self, row: list[str]) -> bool:
        """Whether a long row only has more at its end, such as an error text or further steps."""
        width = self._width
        if self._usual.misfits(row[:width]):
            return False
        extra = [look for look in looks.looks_of(row[width:]) if look is not Look.EMPTY]
        if Look.NUMBER not in extra:
            return True
        # A decimal comma, a row's number, or a lost line break would each explain further numbers too.
        return self._separator != "," and len(extra) > 1 and len(row) != 2 * width - 1

    def _with_last_cell_checked(self, block: Block, cell_count: int) -> Block:
        """Point out a last cell that may be cut off. If the cells after it are missing too, it is not used."""
        place = min(cell_count, self._width) - 1
        *above, last = block.columns[place]
        is_short = len(block.lines) - 1 in block.short
        if 2 * sum(len(last) < len(cell) for cell in above) < len(above):
            if not is_short:
                return block
            self._warn(f"line {block.lines[-1]} ends early, without a line break; the file may be cut off")
            return block
        if not is_short or not place:
            self._warn(f"line {block.lines[-1]} ends at {last[:40]!r} without a line break; it is taken as whole")
            return block
        self._warn(f"line {block.lines[-1]} ends at {last[:40]!r} without a line break; that cell is taken as cut off")
        columns = list(block.columns)
        columns[place] = [*above, ""]
        return replace(block, columns=columns)
