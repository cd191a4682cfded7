"""A whole table in memory, by column."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.records import Floats
from lineside.files.left_out import LeftOut
from lineside.files.numbers import is_missing
from lineside.files.options import DEFAULTS, ReadOptions
from lineside.files.rows import Block
from lineside.files.sheet import TableReader

MAX_CELLS = 100_000_000  # in a table that is held whole; files that are replayed have no such limit


def mostly_numbers(cells: Sequence[str], numbers: Floats) -> bool:
    """Whether, of the cells that hold anything, at least half are numbers."""
    others = [cells[row] for row in np.flatnonzero(np.isnan(numbers)).tolist()]
    missing = set(filter(is_missing, set(others)))
    return sum(cell not in missing for cell in others) <= len(cells) - len(others)


class _PackedColumns(Sequence[Sequence[str]]):
    """Columns that are each held as one string, in a tenth of the memory of their cells."""

    def __init__(self, columns: Sequence[Sequence[str]]) -> None:
        self._joined = list(map("\0".join, columns))  # no cell holds a NUL

    def __len__(self) -> int:
        return len(self._joined)

    def __getitem__(self, position: int) -> Sequence[str]:  # type: ignore[override]
        return self._joined[position].split("\0")


class WholeTable:
    """A whole table, whose columns are asked for by name in any letter case. A missing one is a UserError."""

    def __init__(self, sheet: TableReader) -> None:
        self.path = sheet.path
        self.names = sheet.names
        self.units = sheet.units
        self.find = sheet.find
        self.require = sheet.require
        self.rows = 0
        self.damaged: dict[int, str] = {}  # by row, why it cannot be trusted
        self._sheet = sheet
        self._blocks: list[Block] = []
        self._numbers: dict[str, Floats] = {}
        for block in sheet.blocks_in_time_order():
            self.damaged.update({self.rows + row: why for row, why in block.damaged.items()})
            self.rows += len(block.lines)
            if self.rows * len(block.columns) > MAX_CELLS:
                raise UserError(f"{self.path}: it has more than the limit of {MAX_CELLS:,} cells")
            self._blocks.append(replace(block, columns=_PackedColumns(block.columns)))

    def texts(self, name: str) -> list[str]:
        name = self.require(name)
        return [text for block in self._blocks for text in self._sheet.texts(block, name)]

    def numbers(self, name: str) -> Floats:
        """Return the column's numbers, with NaN where a cell holds none."""
        name = self.require(name)
        if name not in self._numbers:
            parts = [self._sheet.numbers(block, name) for block in self._blocks]
            self._numbers[name] = np.concatenate([np.empty(0), *parts])
        return self._numbers[name]

    def is_numeric(self, name: str) -> bool:
        numbers = self.numbers(name)
        missing = int(np.isnan(numbers).sum())
        return missing < self.rows and (2 * missing <= self.rows or mostly_numbers(self.texts(name), numbers))

    def line(self, row: int) -> int:
        """Return where the row stands in the file."""
        for block in self._blocks:
            if row < len(block.lines):
                break
            row -= len(block.lines)
        return block.lines[row]


def read_table(path: Path | str, options: ReadOptions = DEFAULTS) -> WholeTable:
    tally = LeftOut()
    table = WholeTable(TableReader(Path(path), options, tally))
    tally.report()
    return table
