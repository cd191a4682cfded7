"""Decides whether a column's decimal mark is the point or the comma, and refuses where the file leaves it open."""

import re
from collections.abc import Sequence
from itertools import chain

from lineside.core.errors import UserError
from lineside.files import numbers
from lineside.files.columns import NAMING_COLUMNS, HeaderColumns
from lineside.files.rows import Block

_PROOF_CELLS = 4000  # of the other columns together
_HUNDREDS = re.compile(r"-?[1-9]\d\d")


class DecimalMarks:
    """A column's mark is the one that its own cells prove, or else the other columns', or else the separator's."""

    def __init__(self, columns: HeaderColumns, separator: str) -> None:
        self._columns = columns
        self._usual = "," if separator == ";" else "."
        self._separator_says_nothing = len(columns.names) == 1 or separator not in ",;"
        self._known: dict[str, str] = {}  # by column
        self._neighbours: tuple[int, str | None] = (0, None)  # a block's first line, and what its columns prove

    def mark(self, block: Block, name: str, cells: Sequence[str]) -> str:
        joined = "".join(cells)
        if name not in self._known:
            if "." not in joined and "," not in joined:
                return "."
            self._known[name] = self._decide(block, name, cells, joined)
        mark = self._known[name]
        other = numbers.OTHER_MARK[mark]
        # 12.005 among 12,004 and 12,01 is as likely a slip as twelve thousand, unless the column has 1.200,5 too.
        if other in joined and mark in joined and not any(mark in cell and other in cell for cell in cells):
            self._refuse_ambiguous(block, name, cells, other)
        return mark

    def _decide(self, block: Block, name: str, cells: Sequence[str], joined: str) -> str:
        usual, unusual = self._usual, numbers.OTHER_MARK[self._usual]
        neighbours = self._neighbours_mark(block)
        has_hundreds = self._separator_says_nothing and any(map(_HUNDREDS.fullmatch, cells))  # 987 beside 1.012
        if unusual not in joined and neighbours != unusual and not has_hundreds:
            return usual
        if proven := numbers.proven_mark(cells):
            return proven
        if neighbours == unusual:
            self._refuse_ambiguous(block, name, cells, usual)
        elif neighbours is None:
            if unusual in joined:
                self._refuse_ambiguous(block, name, cells, unusual)
            if has_hundreds:
                self._refuse_ambiguous(block, name, cells, usual)
        return neighbours or usual

    def _neighbours_mark(self, block: Block) -> str | None:
        if self._neighbours[0] != block.lines[0]:
            names = [name for name in self._columns.names if name not in NAMING_COLUMNS]
            rows = min(max(_PROOF_CELLS // len(self._columns.names), 10), 200)
            columns = (block.columns[self._columns.positions[name]][:rows] for name in names)
            # A column that never changes may hold a version, such as 1.2, and says nothing against the separator.
            telling = (cells for cells in columns if len(cells) == 1 or len(set(cells)) > 1 or "." not in cells[0])
            self._neighbours = block.lines[0], numbers.proven_mark(chain.from_iterable(telling))
        return self._neighbours[1]

    def _refuse_ambiguous(self, block: Block, name: str, cells: Sequence[str], mark: str) -> None:
        for line, cell in zip(block.lines, cells, strict=True):
            if mark in cell and numbers.is_ambiguous(cell):
                raise UserError(
                    f"{self._columns.path}, line {line}: {cell.strip()} in column {self._columns.headings[name]!r} "
                    f"could be a decimal number or {cell.strip().replace(mark, '')}; say which mark is the decimal one "
                    "with --decimal point or --decimal comma"
                )
