"""A table's column names and units, with the user's own names mapped to ours."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.records import VALUE, channel_key
from lineside.core.units import MAX_HEADING_CHARS, split_unit
from lineside.files.controller_words import PROGRAM_NAME
from lineside.files.layout import Layout
from lineside.files.numbers import is_number
from lineside.files.options import ReadOptions

MAX_COLUMNS = 20_000
NAMING_COLUMNS = ("id", "time", "program", "part")  # these say which record a row is
STANDARD = (*NAMING_COLUMNS, "position", "label", "group", "step", "time_s", "angle_deg", "torque_nm", VALUE)
_WHOLE_NUMBER = re.compile(r"\d+([.,]0)?")
_LISTED = 12  # names in a message


class NoColumn(UserError):
    """The table lacks a column that was asked for."""


class _HeaderColumn(Struct):
    position: int
    heading: str
    name: str
    unit: str


def refuse_past_limits(path: Path, headings: Sequence[str]) -> None:
    if len(headings) > MAX_COLUMNS:
        raise UserError(f"{path}: it has {len(headings):,} columns, and the limit is {MAX_COLUMNS:,}")
    if any(len(heading) > MAX_HEADING_CHARS for heading in headings):
        raise UserError(f"{path}: a column's name is longer than the limit of {MAX_HEADING_CHARS} characters")


class HeaderColumns:
    """`names` are the headings without their units. Ours, such as `id` and `value`, are in lower case.

    Columns that share a heading are numbered, as "torque (1)" and "torque (2)". That is an error only for whoever asks
    for "torque".
    """

    def __init__(self, path: Path, layout: Layout, first_cells: Sequence[Sequence[str]], options: ReadOptions):
        self.path = path
        self.names: list[str] = []
        self.units: dict[str, str] = {}
        self.headings: dict[str, str] = {}  # by name, as the file has them
        self.positions: dict[str, int] = {}
        self._by_key: dict[str, str] = {}
        self._repeated: dict[str, list[str]] = defaultdict(list)  # by the key that they share, their numbered names

        columns = _without_spare_twins(_named_columns(layout), first_cells)
        stems = {column.position: channel_key(column.name) for column in columns}
        self._tell_apart(columns)
        self.unmatched = _map_names(columns, stems, options.columns)  # the user's mappings that name no column
        if program := _program_by_other_name(columns, first_cells, options):
            program.name = "program"
        uses = Counter(channel_key(column.name) for column in columns)
        for column in columns:
            if uses[key := channel_key(column.name)] > 1:  # several fit one of the user's mappings
                self._repeated[key].append(column.heading)
                column.name = column.heading
            self._add(column)
        for name, heading in self.headings.items():
            self._by_key.setdefault(channel_key(heading), name)

    def _tell_apart(self, columns: list[_HeaderColumn]) -> None:
        stems = Counter(channel_key(column.name) for column in columns)
        headings = Counter(channel_key(column.heading) for column in columns)
        for column in columns:
            stem, heading = channel_key(column.name), channel_key(column.heading)
            if headings[heading] > 1:
                column.name = column.heading = f"{column.name} ({len(self._repeated[stem]) + 1})"
                self._repeated[stem].append(column.name)
                self._repeated[heading] = self._repeated[stem]
            elif stems[stem] > 1:
                column.name = column.heading  # "force [1]" and "force [2]"

    def _add(self, column: _HeaderColumn) -> None:
        key = channel_key(column.name)
        name = key if key in STANDARD else column.name
        self._by_key[key] = name
        self.names.append(name)
        self.headings[name] = column.heading
        self.positions[name] = column.position
        if column.unit:
            self.units[name] = column.unit

    def find(self, name: str) -> str | None:
        """Return the column's name in `names`, whatever the letter case and spacing, and with or without its unit."""
        return self._by_key.get(channel_key(name))

    def optional(self, name: str) -> str | None:
        """Find a column that is used if it is there. Unlike `find`, refuse a mapping that fails or a repeated name."""
        if name in self.unmatched or channel_key(name) in self._repeated:
            return self.require(name)
        return self.find(name)

    def require(self, name: str) -> str:
        if found := name if name in self.positions and name not in self.unmatched else None:
            return found
        if twins := self._repeated.get(channel_key(name)):
            raise UserError(
                f"{self.path}: two columns are called {name!r}; name the one that you mean as "
                f"{' or '.join(map(repr, twins[:_LISTED]))}, or rename it"
            )
        found = None if name in self.unmatched else self.find(name)
        if found is None:
            hint = f"; name yours with --column {name}=NAME" if name in STANDARD else ""
            raise NoColumn(
                f"{self.path}: there is no column {self.unmatched.get(name, name)!r} in {self.listing()}{hint}"
            )
        return found

    def listing(self) -> str:
        headings = list(self.headings.values())
        more = f" and {len(headings) - _LISTED} more" if len(headings) > _LISTED else ""
        return ", ".join(map(repr, headings[:_LISTED])) + more


def _named_columns(layout: Layout) -> list[_HeaderColumn]:
    """Return the columns that have a name. The others are an empty margin, or the row numbers of R and pandas."""
    columns = []
    for position, heading in enumerate(layout.headings):
        if heading:
            name, unit = split_unit(heading)
            unit_below = layout.units[position] if position < len(layout.units) else ""
            columns.append(_HeaderColumn(position, heading, name, unit.strip("-") or unit_below))
    return columns


def _without_spare_twins(columns: list[_HeaderColumn], first_cells: Sequence[Sequence[str]]) -> list[_HeaderColumn]:
    """Leave out a column that has another's name and adds nothing, being empty or a copy."""
    by_stem = defaultdict(list)
    for column in columns:
        by_stem[channel_key(column.name)].append(column)
    spare = set()
    for twins in by_stem.values():
        if len(twins) > 1 and first_cells:
            seen = set()
            filled = {twin.position for twin in twins if "".join(first_cells[twin.position]).strip()}
            for twin in twins:
                content = channel_key(twin.heading), tuple(first_cells[twin.position])
                if content in seen or (filled and twin.position not in filled):
                    spare.add(twin.position)
                seen.add(content)
    return [column for column in columns if column.position not in spare]


def _program_by_other_name(
    columns: list[_HeaderColumn], first_cells: Sequence[Sequence[str]], options: ReadOptions
) -> _HeaderColumn | None:
    """Return the column that holds the program under a controller's name for it, such as "Pset".

    A column that the command reads under that name, as a model may, stays a channel.
    """
    if not first_cells or "program" in options.columns:
        return None
    if any(channel_key(column.name) == "program" for column in columns):
        return None
    fitting = []
    for column in columns:
        if PROGRAM_NAME.fullmatch(column.heading) and column.name == column.heading and not column.unit:
            cells = {cell.strip() for cell in first_cells[column.position]} - {""}
            is_measured = any(is_number(cell) and not _WHOLE_NUMBER.fullmatch(cell) for cell in cells)
            if channel_key(column.name) in options.given_keys():
                return None
            if cells and not is_measured:
                fitting.append(column)
    # A controller names the program by its number when it runs live, so "Pset number" goes before "Pset name".
    return min(fitting, key=lambda column: "name" in column.name.casefold(), default=None)


def _map_names(columns: list[_HeaderColumn], stems: dict[int, str], mapping: dict[str, str]) -> dict[str, str]:
    """Give our names to the columns that the user mapped, and return the mappings that fit none."""
    unmatched, mapped = {}, {}
    for ours, theirs in mapping.items():
        key = channel_key(theirs)
        fitting = [column for column in columns if key in (channel_key(column.heading), channel_key(column.name))]
        fitting = fitting or [column for column in columns if stems[column.position] == key]
        mapped.update({column.position: ours for column in fitting})
        if not fitting:
            unmatched[ours] = theirs
    taken = {channel_key(name) for name in mapped.values()}
    for column in columns:
        if column.position in mapped:
            column.name = mapped[column.position]
        elif channel_key(column.name) in taken:
            column.name = f"{column.name} (unmapped)"
    # A file that already has our name needs no mapping, as when curves and their labels share the options.
    names = {channel_key(column.name) for column in columns}
    return {ours: theirs for ours, theirs in unmatched.items() if channel_key(ours) not in names}
