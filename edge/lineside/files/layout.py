"""Finds a table's separator and header in its first lines."""

import csv
import re
from collections import Counter
from itertools import pairwise

from msgspec import Struct

from lineside.files.columns import STANDARD
from lineside.files.numbers import is_missing, is_number
from lineside.files.options import ReadOptions
from lineside.files.units import is_unit, split_unit
from lineside.records import channel_key

SAMPLE_LINES = 200  # the header is among these
SAMPLE_CELLS = 40  # of each row: enough to tell a header from data
SPACES = " "  # as a separator: any run of them
_SEPARATORS = "\t;|,"  # a tie goes to the first: "1;2,5" is two cells, 1 and 2,5
_DATE = re.compile(r"\d{1,4}[-./:]\d\d?[-./:]\d")


class Layout(Struct, frozen=True):
    separator: str
    headings: list[str]
    units: list[str]  # from a row of their own below the header
    title_lines: int  # that hold something, above the header
    first_line: int  # of the data, counted from 0


def split_line(line: str, separator: str) -> list[str]:
    if separator == SPACES and '"' not in line:
        return line.split()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    known = {*STANDARD, *map(channel_key, options.columns.values())}
    if options.separator:
        return _Reading(lines, options.separator, known, options.header_line).layout()
    present = [separator for separator in _SEPARATORS + SPACES if any(separator in line for line in lines)]
    readings = [_Reading(lines, separator, known, options.header_line) for separator in present]
    best = max(readings, key=_Reading.fit, default=None)
    if best is None or not best.fit():
        # One column. A spreadsheet that writes 12,5 there without quotes would have put semicolons between columns.
        unquoted = any("," in line and '"' not in line and is_number(line) for line in lines)
        best = _Reading(lines, ";" if unquoted else ",", known, options.header_line)
    return best.layout()


class _Reading:
    """The lines as one separator cuts them."""

    def __init__(self, lines: list[str], separator: str, known: set[str], header_line: int | None) -> None:
        self.separator = separator
        self.lines = lines
        cut = ([cell.strip() for cell in split_line(line, separator)] for line in lines)
        self.rows = {index: row for index, row in enumerate(cut) if any(row)}
        lower_half = list(self.rows.values())[len(self.rows) // 2 :] or [[]]
        self.width = Counter(map(len, lower_half)).most_common(1)[0][0]
        self.filled = sorted(sum(map(bool, row)) for row in lower_half)[len(lower_half) // 2]
        if header_line is None:
            self.header = self._find_header(known)
        else:
            self.header = header_line - 1 if header_line else None

    def fit(self) -> int:
        """How many rows agree with this separator."""
        width = self.width if self.header is None else len(self.rows.get(self.header, []))
        rows = [(index, row) for index, row in self.rows.items() if index >= (self.header or 0)]
        if self.separator in ", " and all(is_number(self.lines[index]) for index, _ in rows[-3:]):
            has_header = self.header is not None and width == self.width
            if not has_header or is_unit(self.rows[self.header or 0][-1].strip("[]()")):
                return 0  # one column of numbers such as 12,5 or 1 200
        if self.separator == SPACES:
            is_numeric = rows and all(map(is_number, rows[-1][1][:SAMPLE_CELLS]))
            if (
                not is_numeric
                or any(mark in self.lines[rows[-1][0]] for mark in ";\t|")
                or ", " in self.lines[rows[-1][0]]
            ):
                return 0
        agree = sum(len(row) > 1 and len(row) in (width, self.width) for _, row in rows)
        return agree + (self.header is not None) if width > 1 and 2 * agree > len(self.rows) - self._above() else 0

    def _above(self) -> int:
        return sum(index < (self.header or 0) for index in self.rows)

    def _find_header(self, known: set[str]) -> int | None:
        """The first row with the most names that we know; failing that, the last row of names above the numbers."""
        best, most, last, run = None, 0, None, 0
        for index, row in self.rows.items():
            cells = [cell for cell in row if cell]
            if 2 * len(cells) <= self.filled and (cells == row[: len(cells)] or len(row) < self.width):
                continue  # a title
            if not _are_names(cells[:SAMPLE_CELLS]):
                run += 1
                if run >= 3 and best is not None:
                    break
                continue
            count = sum(channel_key(split_unit(" ".join(cell.split()))[0]) in known for cell in cells[:SAMPLE_CELLS])
            if count > most and (len(cells) >= self.filled or count > 1 or len(row) >= self.width):
                best, most = index, count
            if last is None or (run < 3 and not _are_units(row)):
                last, run = index, 0
                self._first = getattr(self, "_first", index)
        if best is not None and (
            most > 1
            or last is None
            or not run
            or len(self.rows[best]) - self.rows[best].count("") >= len(self.rows[last]) - self.rows[last].count("")
        ):
            return best
        if last is not None and not run:
            return self._first  # no numbers at all
        if last is not None and sum(index < last for index in self.rows) > len(self.rows) // 2 + 3:
            return None  # a footer
        return last

    def layout(self) -> Layout:
        if self.header is None:
            first = next((index for index, row in self.rows.items() if len(row) >= self.width), 0)
            headings = ["value"] if self.width == 1 else [f"column_{n + 1}" for n in range(self.width)]
            return Layout(self.separator, headings, [], sum(index < first for index in self.rows), first)
        headings = [" ".join(cell.split()) for cell in self.rows.get(self.header, [])]
        while headings and not headings[-1]:
            headings.pop()
        below = self.rows.get(self.header + 1, [])
        after = self.rows.get(self.header + 2, [])
        # A unit stands above a number, which tells it from a first part of grade "M".
        is_units = _are_units(below) and any(a and is_number(b) for a, b in zip(below, after, strict=False))
        units = [cell.strip("[]()-") for cell in below] if is_units else []
        return Layout(self.separator, headings, units, self._above(), self.header + 1 + is_units)


def _are_names(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    if numbers:  # a window's columns may be called 1, 2, 3
        counted = len(numbers) > 4 and numbers[0] in ("0", "1") and all(map(str.isdecimal, numbers))
        return counted and all(int(b) == int(a) + 1 for a, b in pairwise(numbers))
    return not any(_DATE.match(cell) for cell in cells) and not is_missing(cells[-1])


def _are_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell.strip("-")]
    return bool(cells) and all(is_unit(cell.strip("()")) or re.fullmatch(r"\[.*\]", cell) for cell in cells)
