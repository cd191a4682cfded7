"""Turns readings into a matrix, by the names and units of a model's columns."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from lineside.core.records import Floats, Record, channel_key

UNSEEN = -1.0  # text that the training data did not have
_MAX_LAYOUTS = 64  # remembered ways in which records name their channels and units
_MAX_LISTED = 5  # missing channels, in a finding


class Column(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One channel that a model reads."""

    name: str
    unit: str = ""
    categories: tuple[str, ...] = ()  # of a text column, as `category` spells them; a value is its place here
    optional: bool = False  # the model was trained to do without it


def category(value: float | str) -> str:
    """Return the value as a category: the same for a file's "3" and a register's 3.0, and "" for no value."""
    if isinstance(value, str):
        return value.strip().casefold()
    return f"{value:.15g}" if math.isfinite(value) else ""


class Columns:
    """Reads a model's columns from records, however those spell and order them."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self._codes = {
            place: {text: float(code) for code, text in enumerate(column.categories)}
            for place, column in enumerate(columns)
            if column.categories
        }
        self._required = np.array([not column.optional for column in columns])
        self._layouts: dict[tuple[object, ...], tuple[list[str], str]] = {}

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def matrix(self, records: Sequence[Record]) -> tuple[Floats, list[str]]:
        """Return a row for each record, with NaN for no value, and why each cannot be judged ("" if it can)."""
        rows, faults = [], []
        for record in records:
            names, fault = self._layout(record)
            row = [record.values.get(name, math.nan) for name in names]
            for place, codes in self._codes.items():
                text = category(row[place])
                row[place] = codes.get(text, UNSEEN) if text else math.nan
            rows.append([math.nan if isinstance(value, str) else value for value in row])
            faults.append(fault)
        matrix = np.array(rows, np.float64).reshape(len(records), len(self.columns))
        if not (finite := np.isfinite(matrix)).all():
            matrix[~finite] = math.nan
            lacking = ~finite & self._required
            for place in np.flatnonzero(lacking.any(axis=1)).tolist():
                faults[place] = faults[place] or f"{self.columns[lacking[place].argmax()].name} is not a number"
        return matrix, faults

    def one_hot(self, matrix: Floats) -> Floats:
        """Turn each text column into a column of 0 or 1 for each category: all 0 for unseen or missing text."""
        if not self._codes:
            return matrix
        return np.hstack(
            [
                matrix[:, [place]] == np.arange(len(column.categories)) if column.categories else matrix[:, [place]]
                for place, column in enumerate(self.columns)
            ],
            dtype=np.float64,
        )

    @property
    def owners(self) -> list[int]:
        """For each column of `one_hot`, the place of the column that it came from."""
        return [place for place, column in enumerate(self.columns) for _ in range(len(column.categories) or 1)]

    def _layout(self, record: Record) -> tuple[list[str], str]:
        """Return the record's own name for each column, and what is wrong with all records laid out like it."""
        key = (*record.values, *record.units.items())
        if (layout := self._layouts.get(key)) is None:
            if len(self._layouts) >= _MAX_LAYOUTS:
                self._layouts.clear()
            theirs = {channel_key(name): name for name in record.values}
            names = [theirs.get(channel_key(column.name), column.name) for column in self.columns]
            layout = self._layouts[key] = (names, self._mismatch(record, names))
        return layout

    def _mismatch(self, record: Record, names: list[str]) -> str:
        """Return why the record cannot fill the columns, for a missing channel or another unit, or ""."""
        pairs = list(zip(names, self.columns, strict=True))
        if missing := [name for name, column in pairs if name not in record.values and not column.optional]:
            more = f" and {len(missing) - _MAX_LISTED} more" if len(missing) > _MAX_LISTED else ""
            return f"the record has no {', '.join(missing[:_MAX_LISTED])}{more}"
        for name, column in pairs:
            unit = record.units.get(name, "")
            if unit and column.unit and unit_key(unit) != unit_key(column.unit):
                return f"{name} is in {unit}, and the model was trained on {column.unit}"
        return ""


def unit_key(unit: str) -> str:
    """Return a spelling that is the same for "N·m" and "Nm", or "µm" and "um"."""
    plain = unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u")
    return "".join(letter for letter in plain if letter not in " ·*.")
