"""Finds a table's header among its first rows.

The rows fall into stretches: some rows of text, then the rows of data below them. In each stretch, the row of text that
best names the data is the header of a table, unless the stretch only carries on the table above. The table with the
names that the user gave is the one to read, or else the largest.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise

from msgspec import Struct

from lineside.core.records import VALUE, channel_key
from lineside.files import looks
from lineside.files.cells import Rows
from lineside.files.looks import TEXTS, Look
from lineside.files.numbers import is_number, to_number
from lineside.files.options import ReadOptions

SAMPLE_ROWS = 200  # that hold something; the header is among them
_PLAIN_SAMPLE_ROWS = 40
_COMPARED_ROWS = 12  # of a stretch's data, to see what its columns hold
_WEIGHT_OF_TITLES = 0.001  # what may be only titles or remarks is the table only where there is no other
_MIN_COUNTED_COLUMNS = 5  # a window's columns may be called 1, 2, 3 and so on

# Names that are common in headers and rare in titles.
_USUAL_NAMES = frozenset(
    {"id", "nr", "no", "no.", "nr.", "serial", "sample", "label", VALUE, "time_s", "angle_deg", "torque_nm"}
)
_OUR_NAMES = _USUAL_NAMES | {"time", "program", "part", "position", "group", "step", "angle", "torque"}


class Layout(Struct, frozen=True):
    """Where a table begins, and what its columns are called."""

    headings: list[str]
    header_cells: list[str]  # as the file has them, and will repeat them; none if it has no header
    units: list[str]  # from a row of their own below the header
    unit_line: int  # 0 if there is no such row
    first_line: int  # below the header
    titles: list[list[str]]  # the rows above that hold something
    sample: list[list[str]]  # the first rows from `first_line` on that hold something
    given_names: int  # how many of the names that the user gave are in the header
    data_rows: int  # in the sample


class _Row:
    def __init__(self, line: int, cells: list[str], given: set[str]) -> None:
        self.line, self.cells = line, cells
        self.looks = looks.looks_of(cells)
        self.filled = len(self.looks) - self.looks.count(Look.EMPTY)
        self._given = given
        has_values = Look.NUMBER in self.looks or Look.DATE in self.looks
        self.is_text = not has_values or _counts_columns(self, _MIN_COUNTED_COLUMNS)
        label = "" if self.looks[:1] == [Look.NUMBER] else looks.first_filled(cells)[1]
        self.is_summary = not self.is_text and (looks.is_summary_word(label) or looks.is_drawing_word(label))

    @cached_property
    def keys(self) -> set[str]:
        return {key for cell in set(self.cells) if cell.strip() for key in (looks.name_key(cell), channel_key(cell))}

    def given_names(self) -> int:
        return len(self.keys & self._given) if self._given else 0

    def is_known(self) -> bool:
        """Whether it has a name that the user gave, or one that is usual in headers."""
        return bool(self.given_names() or self.keys & _USUAL_NAMES)

    def is_word_and_number(self) -> bool:
        return self.filled == 2 and looks.look_of(looks.first_filled(self.cells)[1]) is Look.WORD

    def patterns(self) -> tuple[str, ...]:
        return tuple(looks.pattern_of(cell) for cell in self.cells[: looks.LOOKED_AT_CELLS] if cell.strip())


class _RowRun(Struct):
    texts: list[_Row] = []
    data: list[_Row] = []


class _TableCandidate(Struct):
    header: _Row | None
    data: list[_Row]

    def rank(self) -> tuple[int, float]:
        """Return how many of the user's names it has, and its size."""
        size = float(sum(row.filled for row in self.data))
        is_known = self.header is not None and self.header.is_known()
        if self.is_list_of_facts() or (not is_known and all(row.is_text for row in self.data)):
            size *= _WEIGHT_OF_TITLES
        return self.header.given_names() if self.header else 0, size

    def is_list_of_facts(self) -> bool:
        """Whether its rows are such as "Shift;2" and "Humidity;40.5": a word each, and numbers that are unalike."""
        if not self.data or not all(row.is_word_and_number() for row in self.data):
            return False
        sizes = [abs(to_number(cell, ".")) for row in self.data for cell in row.cells if is_number(cell)]
        return max(sizes) > 2 * min(sizes) if len(sizes) > 1 else all(size.is_integer() for size in sizes)


def find_layout(start: Rows, options: ReadOptions) -> Layout:
    """Return the layout of the table that begins in these rows, of which at least one holds something."""
    given = options.given_keys()
    rows = _sample(start, options, given)
    if options.header_line is None:
        header = _find_header(rows)
    elif options.header_line:
        header = next((row for row in rows if row.line == options.header_line), _Row(options.header_line, [], given))
    else:
        header = None
    if header is None:
        return _without_header(rows)
    above, below = [row for row in rows if row.line < header.line], [row for row in rows if row.line > header.line]
    unit_row = _unit_row(below)
    return Layout(
        headings=_headings(header, above[-1] if above and above[-1].line == header.line - 1 else None),
        header_cells=header.cells,
        units=looks.units_in(unit_row.cells) if unit_row else [],
        unit_line=unit_row.line if unit_row else 0,
        first_line=header.line + 1,
        titles=[row.cells for row in above],
        sample=[row.cells for row in below],
        given_names=header.given_names(),
        data_rows=sum(not row.is_text for row in below),
    )


def _sample(start: Rows, options: ReadOptions, given: set[str]) -> list[_Row]:
    """Return the first rows that hold something. A few will do where a telling header has only data below it."""
    filled = ((line, row) for line, row in zip(start.lines, start.cells, strict=True) if "".join(row).strip())
    rows = [_Row(line, row, given) for line, row in islice(filled, _PLAIN_SAMPLE_ROWS)]
    is_telling = rows[0].given_names() or {"time_s", "angle_deg", "torque_nm"} & rows[0].keys
    if options.header_line or not is_telling or any(row.is_text for row in rows[1:]):
        more = SAMPLE_ROWS + (options.header_line or 0) - len(rows)
        rows += [_Row(line, row, given) for line, row in islice(filled, more)]
    return rows


def _without_header(rows: list[_Row]) -> Layout:
    """Return the layout of a table that begins with its first row of the usual width."""
    width = Counter(len(row.cells) for row in reversed(rows[len(rows) // 2 :])).most_common(1)[0][0]
    first = next(index for index, row in enumerate(rows) if len(row.cells) >= width)
    return Layout(
        headings=[VALUE] if width == 1 else [f"column_{number}" for number in range(1, width + 1)],
        header_cells=[],
        units=[],
        unit_line=0,
        first_line=rows[first].line,
        titles=[row.cells for row in rows[:first]],
        sample=[row.cells for row in rows[first:]],
        given_names=0,
        data_rows=sum(not row.is_text for row in rows),
    )


def _find_header(rows: list[_Row]) -> _Row | None:
    tables = _tables(rows)
    best = max(tables, key=_TableCandidate.rank, default=_TableCandidate(None, []))
    if best.header is None:
        return _header_with_numbers(rows)
    if not best.header.given_names() and (named := _header_with_numbers(rows)) and named.given_names():
        return named
    # A report's sections may differ by a column or two, and the first of them is where the table begins.
    keys = best.header.keys
    for table in tables:
        if table.header and table.data:
            shares_most_names = 2 * len(table.header.keys & keys) > len(keys)
            if shares_most_names and bool(table.header.given_names()) == bool(best.header.given_names()):
                return table.header
    return best.header


def _tables(rows: list[_Row]) -> list[_TableCandidate]:
    tables: list[_TableCandidate] = []
    by_names: dict[tuple[str, ...], _TableCandidate] = {}
    current: _TableCandidate | None = None
    for stretch in _stretches(rows):
        if not stretch.data:
            if table := _table_of_text(stretch.texts):
                tables.append(table)
                current = table
            continue
        header = _best_header(stretch)
        if current is not None and (header is None or _carries_on(current, header, stretch)):
            current.data += stretch.data
        elif header and (names := tuple(header.cells)) in by_names:
            current = by_names[names]
            current.data += stretch.data
        else:
            current = by_names[tuple(header.cells) if header else ()] = _TableCandidate(header, stretch.data)
            tables.append(current)
    return tables


def _stretches(rows: list[_Row]) -> list[_RowRun]:
    stretches = [_RowRun()]
    is_below_summary = False
    for row in rows:
        if row.is_text:
            if stretches[-1].data or (is_below_summary and not looks.are_units(row.cells)):
                stretches.append(_RowRun())
            stretches[-1].texts.append(row)
        elif not row.is_summary:
            stretches[-1].data.append(row)
        is_below_summary = row.is_summary
    return stretches


def _table_of_text(texts: list[_Row]) -> _TableCandidate | None:
    """Return the table in rows that hold no number, such as labels. Its header is the first row of full width."""
    if not texts:
        return None
    usual_filled = sorted(row.filled for row in texts)[len(texts) // 2]

    def rank(row: _Row) -> tuple[int, int, bool, int]:
        keys = row.keys
        ours = len(keys & _OUR_NAMES) if keys & _USUAL_NAMES else 0
        return row.given_names(), ours, row.filled >= usual_filled, -row.line

    header = max(texts, key=rank)
    return _TableCandidate(header, [row for row in texts if row.line > header.line])


class _DataColumns:
    """What the columns of some rows of data hold."""

    def __init__(self, data: list[_Row]) -> None:
        self.cells: dict[int, list[str]] = {}
        self.numeric: set[int] = set()
        for row in data[:_COMPARED_ROWS]:
            for place, look in enumerate(row.looks):
                if look is not Look.EMPTY:
                    self.cells.setdefault(place, []).append(row.cells[place].strip())
                if look is Look.NUMBER:
                    self.numeric.add(place)

    def named_by(self, row: _Row) -> set[int]:
        """Return the columns for which the row has a name."""
        names = (*TEXTS, Look.NUMBER) if row.is_text else TEXTS
        return {place for place, look in enumerate(row.looks) if look in names and place in self.cells}

    def likeness(self, row: _Row) -> float:
        """Return the share of the columns of text in which the row's cell could be one of theirs."""
        places = self.cells.keys() - self.numeric
        alike = sum(_is_like(row.cells[place].strip(), self.cells[place]) for place in places & self.named_by(row))
        return alike / len(places) if places else 0


def _is_like(cell: str, others: list[str]) -> bool:
    if cell in others:
        return True
    if looks.has_digit(cell):
        return looks.pattern_of(cell) in map(looks.pattern_of, others)
    return len(cell) == 1 and all(len(other) == 1 for other in others)  # parts called A, B and C


def _best_header(stretch: _RowRun) -> _Row | None:
    """Return the row of text that names the stretch's data best, if any does."""
    columns = _DataColumns(stretch.data)
    ranked: list[tuple[tuple[int, ...], _Row]] = []
    for index, row in enumerate(stretch.texts):
        named, keys, likeness = columns.named_by(row), row.keys, columns.likeness(row)
        if (columns.numeric and not named & columns.numeric) or (index and looks.are_units(row.cells) and ranked):
            continue
        if row.looks[0] is Look.EMPTY and 0 in columns.cells:
            named.add(0)  # R and pandas leave the row numbers unnamed
        is_known = row.is_known()
        names_enough = 2 * len(named) > len(columns.cells) or (is_known and len(named) > 1)
        if names_enough and (is_known or likeness < 1 or index == 0 == len(stretch.texts) - 1):
            given = row.given_names()
            ranked.append(((given, is_known or not likeness, len(named), bool(keys & _USUAL_NAMES), index), row))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _carries_on(table: _TableCandidate, header: _Row, stretch: _RowRun) -> bool:
    """Whether what seemed a header is a row of text amid the table's data, such as "jammed"."""
    if not table.data or header.is_known():
        return False
    if header.filled > 1 and stretch.texts[0].line > table.data[-1].line + 1:
        return False  # an empty line has ended the table
    if len(table.data) > 1 and table.is_list_of_facts() and not (table.header and table.header.is_known()):
        return False
    if header.filled > max(row.filled for row in [table.header or table.data[-1], *table.data[-_COMPARED_ROWS:]]) + 1:
        return False  # it is wider than the table
    below = {row.patterns() for row in stretch.data[:_COMPARED_ROWS]}
    alike = [row for row in table.data[-_COMPARED_ROWS:] if row.patterns() in below]
    if table.header is None:  # a line or two of whole numbers, such as "Shift;2", are a title
        return len(alike) >= 3 or any({"9.9", "9,9"}.intersection(row.patterns()) for row in alike)
    return bool(alike) or header.filled == 1


def _header_with_numbers(rows: list[_Row]) -> _Row | None:
    """Return a header in which some names are numbers, as in `nr,bore,2024` and `sample,1,2,3`."""
    for index, row in enumerate(rows):
        if row.is_text or row.is_summary:
            continue
        if Look.WORD not in row.looks and Look.CODE not in row.looks:
            return None
        columns = _DataColumns([below for below in rows[index + 1 :][:_COMPARED_ROWS] if not below.is_text])
        words = len(columns.named_by(row) & columns.numeric)
        is_header = row.given_names() or words > row.looks.count(Look.NUMBER) or _counts_columns(row, 3)
        if words and row.filled >= len(columns.cells) and is_header:
            return row
    return None


def _counts_columns(row: _Row, at_least: int) -> bool:
    """Whether the row's numbers are 1, 2, 3 and so on, or the same from 0."""
    if row.looks.count(Look.NUMBER) < at_least:
        return False
    numbers = [cell.strip() for cell, look in zip(row.cells, row.looks, strict=False) if look is Look.NUMBER]
    return numbers[0] in ("0", "1") and numbers == [str(int(numbers[0]) + step) for step in range(len(numbers))]


def _headings(header: _Row, above: _Row | None) -> list[str]:
    """Return the header's names. A row of groups above it, as merged cells leave it, tells repeated names apart."""
    headings = list(map(looks.tidy_heading, header.cells))
    uses = Counter(headings)
    repeated = {heading for heading in headings if heading and uses[heading] > 1}
    if repeated and above and above.is_text and above.filled > 1:
        group = ""
        for place, cell in enumerate([*above.cells, *[""] * len(headings)][: len(headings)]):
            group = looks.tidy_heading(cell) or group
            if headings[place] in repeated:
                headings[place] = f"{group} {headings[place]}".strip()
    while headings and not headings[-1]:
        headings.pop()
    return headings


def _unit_row(below: Sequence[_Row]) -> _Row | None:
    """Return the row of units, which comes before any data."""
    for row, following in pairwise(below):
        if row.is_summary:
            continue
        if not row.is_text or not looks.are_units(row.cells):
            return None
        # A unit stands above a number, which tells it from a first part of grade "M".
        pairs = zip(looks.units_in(row.cells), following.looks, strict=False)
        if any(unit and look is not Look.WORD for unit, look in pairs) or looks.is_unit_word(row.cells[0]):
            return row
        return None
    return None
