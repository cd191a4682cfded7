"""Learns from a table's first rows what the row of a part looks like, and tells other rows from it.

When in doubt, a row is a part. One that is not then shows as `unjudged`, whereas a part that was dropped shows nowhere.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import filterfalse, takewhile

from lineside.files import left_out, looks
from lineside.files.captions import is_name_of_fact
from lineside.files.layout import Layout
from lineside.files.looks import TEXTS, Look
from lineside.files.numbers import PLAIN_NUMBER, is_number

_LEAST_LEARNED_ROWS, _LEARNED_ROWS = 5, 30
_MAX_LETTERS_OF_A_NAME = 2  # a part may be called A or AB, but a longer word alone on its line is a caption
_NOT_IN_NUMBERS = re.compile(r"[^0-9.,+\-eE ]")
_RULED_LINE = re.compile(r"[-=_*]{4,}|`{3}")
# A quick search for labels such as "3 Sigma", "Mean (n=60)" and "Lot 7 Total":
_MAY_NAME_STATISTIC = re.compile(r"[(\[σ]|sigma| [a-z]{3,}$", re.IGNORECASE)
_ALSO_NAMES = ("max", "min", "n", "nominal", "target")  # of an operator, a shift or a class
_SEVERAL_WORDS = re.compile(r"[^\W\d_]{2}\S* +\S|.*[:=]")


class Next(Enum):
    """What follows a row, once any captions and totals are passed."""

    PART = auto()
    HEADER = auto()
    END = auto()


class Surroundings:
    """What stands around a row. The rows below it are looked at only if somebody asks about them."""

    def __init__(
        self,
        *,
        part_above: Sequence[str],
        below_empty_row: bool,
        below_summary: bool,
        ahead: list[list[str]],
        look_ahead: Callable[[], Next],
    ) -> None:
        self.part_above = part_above  # the latest part's row, which is empty above the first
        self.below_empty_row, self.below_summary = below_empty_row, below_summary
        self._ahead, self._look_ahead = ahead, look_ahead

    def labels_below(self) -> list[str]:
        """Return the labels of the next rows, up to one without a number."""
        rows = takewhile(lambda row: Look.NUMBER in looks.looks_of(row), self._ahead)
        return [looks.first_filled(row)[1] for row in rows]

    @property
    def is_between_parts(self) -> bool:
        return bool(self.part_above) and self.next is Next.PART

    @cached_property
    def next(self) -> Next:
        return self._look_ahead()

    @property
    def above_header(self) -> bool:
        return self.next is Next.HEADER


class UsualRow:
    """The look of a part's row."""

    def __init__(self, layout: Layout) -> None:
        width = self._width = min(len(layout.headings), looks.LOOKED_AT_CELLS)
        title_words = {word for row in layout.titles for word in _words(row)}
        parts = [(row + [""] * width)[:width] for row in _likely_parts(layout, title_words)]
        columns = [Counter(map(looks.look_of, column)) for column in zip(*parts, strict=True)]
        filled = [len(parts) - column[Look.EMPTY] for column in columns]

        self.numeric = {place for place, column in enumerate(columns) if 2 * column[Look.NUMBER] > _said(column)}
        self._textual = {place for place, column in enumerate(columns) if _said(column) and not column[Look.NUMBER]}
        self._always_filled = {place for place in self._textual if filled[place] == len(parts)}
        self._usual_filled = sum(2 * count > len(parts) for count in filled)
        # The first column in use says which part a row is about. That is also where captions and totals stand.
        self._label_place = next((place for place, count in enumerate(filled) if 2 * count > len(parts)), 0)
        labels = [row[self._label_place].strip() for row in parts]
        self._labels_have_digits = 2 * sum(bool(looks.has_digit(label)) for label in labels) > len(labels)
        self._label_patterns = set(map(looks.pattern_of, labels))
        are_measured = bool(self._label_patterns & {"9.9", "9,9"})
        self._labels_name_parts = self._labels_have_digits and not are_measured
        self._labels_are_times = bool(labels) and all(looks.look_of(label) is Look.DATE for label in labels if label)
        self._label_uses = Counter(labels)
        self._labels_count_rows = len(labels) >= _LEAST_LEARNED_ROWS and labels == [
            str(n + 1) for n in range(len(labels))
        ]
        self._recurring: set[str] = set()  # words for statistics that label several rows, as a name does
        self._dated = {place for place in self._always_filled if columns[place][Look.DATE] == len(parts)}
        self._patterns = {tuple(map(looks.pattern_of, row)) for row in parts}
        self._part_words = {word for row in parts for word in _words(row)}
        self._title_words = title_words - self._part_words
        # One column of numbers is enough to pick out the rows that need a closer look.
        self._probe = max(self.numeric, key=lambda place: (place != self._label_place, filled[place]), default=None)

    def unusual_rows(self, columns: Sequence[Sequence[str]]) -> set[int]:
        """Return the rows that may be no parts, by a quick look at two columns."""
        found = set() if self._probe is None else _rows_without_number(columns[self._probe])
        if self._label_place == self._probe:
            return found
        labels = columns[self._label_place]
        if self._label_place in self.numeric:
            return found | _rows_without_number(labels)
        if self._labels_have_digits:
            odd = set(filterfalse(looks.has_digit, labels))
        else:
            odd = {label for label in set(labels) if self._is_odd_word(label.strip())}
        if _has_letters("".join(labels)):
            odd.update(filter(_MAY_NAME_STATISTIC.search, labels))
            if self._labels_are_times:
                odd.update(label for label in labels if not label[:1].isdigit())
        if odd:
            found.update(row for row, label in enumerate(labels) if label in odd)
        return found

    def _is_odd_word(self, label: str) -> bool:
        is_title = (self._label_place, label) in self._title_words
        return not label[:1].isalnum() or is_title or looks.is_summary_word(label) or looks.is_drawing_word(label)

    def has_usual_patterns(self, row: list[str]) -> bool:
        """Whether the row's cells are written exactly as those of some part."""
        return tuple(map(looks.pattern_of, (row + [""] * self._width)[: self._width])) in self._patterns

    def misfits(self, row: Sequence[str]) -> int:
        """Return how many cells hold a number where text is due, or text where a number is."""
        return sum(self._is_misfit(place, cell) for place, cell in enumerate(row[: looks.LOOKED_AT_CELLS]))

    def may_have_moved(self, columns: Sequence[Sequence[str]], lengths: set[int]) -> bool:
        """Whether `has_moved_left` could hold for any of these rows, which end after so many cells."""
        last_places = self.numeric.intersection(length - 1 for length in lengths)
        if any(_NOT_IN_NUMBERS.search("".join(columns[place])) for place in last_places):
            return True
        return any(any(map(PLAIN_NUMBER.fullmatch, set(columns[place]))) for place in self._textual)

    def has_moved_left(self, row: list[str]) -> bool:
        """Whether a short row fits its columns only once a gap is put into it."""
        places = sorted({len(row) - 1, *self._textual.intersection(range(len(row)))})
        misfit = next((place for place in places if self._is_misfit(place, row[place])), None)
        if misfit is None:
            return False
        lacking = self._width - len(row)
        if misfit in self.numeric and lacking > 1:
            return False  # a controller has written why it stopped where the next step would begin
        return any(not self.misfits([*row[:misfit], *[""] * gap, *row[misfit:]]) for gap in {1, lacking})

    def _is_misfit(self, place: int, cell: str) -> bool:
        if place in self.numeric:
            return looks.look_of(cell) in (*TEXTS, Look.DATE)
        return place in self._textual and looks.look_of(cell) is Look.NUMBER

    def has_unusual_label(self, row: list[str]) -> bool:
        place, label = looks.first_filled(row)
        if place != self._label_place or (self._labels_have_digits and not looks.has_digit(label)):
            return True
        return looks.pattern_of(label) not in self._label_patterns

    def repeats_title(self, row: list[str]) -> bool:
        """Whether the row has a word where a row above the header had it, as each section's captions do."""
        return any(word in self._title_words or looks.is_unit_word(word[1]) for word in _words(row))

    def why_no_part(self, row: list[str], around: Surroundings) -> str | None:
        """Return the reason for leaving out a row that holds something, or None if it is a part's."""
        place, label = looks.first_filled(row)
        if label.startswith("# ") or _RULED_LINE.fullmatch(label):
            return left_out.CAPTION
        if _is_subtotal(row, around.part_above):
            return left_out.SUMMARY
        if looks.look_of(label) not in TEXTS or not any(map(str.isalpha, label)):
            return None
        if self._is_summary(row, around):
            return left_out.DRAWING if looks.is_drawing_word(label) else left_out.SUMMARY
        if self._labels_have_digits and is_name_of_fact(label) and self._probe is not None:
            return left_out.CAPTION
        cells = looks.looks_of(row)
        measured = {at: look for at, look in enumerate(cells) if at in self.numeric and at != place}
        if self._probe is None or (Look.MISSING in measured.values() and Look.NUMBER not in measured.values()):
            return None
        if numbers := [at for at, look in measured.items() if look is Look.NUMBER]:
            if around.below_summary and self._is_out_of_place(row) and not self._has_own_time(row):
                return left_out.SUMMARY
            is_caption = self._is_caption_with_number(row, numbers, around)
            if not is_caption and self._is_unknown_statistic(row, around):
                return left_out.SUMMARY
        else:
            is_caption = self._is_caption_of_words(row, around)
        return left_out.CAPTION if is_caption else None

    def may_be_no_part(self, row: list[str], around: Surroundings) -> bool:
        """Whether a row that is taken as a part could as well be a statistic or a value from the drawing."""
        if self._has_own_time(row) or Look.NUMBER not in looks.looks_of(row):
            return False
        place, label = looks.first_filled(row)
        if looks.is_summary_word(label):
            return label.casefold() not in _ALSO_NAMES or label not in self._recurring
        if place > self._label_place:
            return around.next is not Next.PART
        return self._labels_have_digits and self._is_out_of_place(row) and not around.is_between_parts

    def _is_out_of_place(self, row: list[str]) -> bool:
        """Whether the row's label is unlike any part's. Among serial numbers, one of another make is still one."""
        label = looks.first_filled(row)[1]
        return self.has_unusual_label(row) and (self._labels_are_times or not looks.has_digit(label))

    def _has_own_time(self, row: list[str]) -> bool:
        """Whether the row has a time beside its label, where every part has one. No statistic does."""
        return any(at < len(row) and looks.look_of(row[at]) is Look.DATE for at in self._dated - {self._label_place})

    def _lacks_text(self, row: list[str]) -> bool:
        """Whether a cell beside the label is empty that holds text for every part."""
        return any(at >= len(row) or not row[at].strip() for at in self._always_filled - {self._label_place})

    def _is_unknown_statistic(self, row: list[str], around: Surroundings) -> bool:
        """Whether the row is one of several above or below all parts that have words in place of a time or number.

        One such row alone, or a word in capitals such as "NOREAD", is more likely a part.
        """
        lacks_time = bool(self._dated) and Look.DATE not in looks.looks_of(row)
        lacks_number = self._labels_count_rows and not self._has_own_time(row)
        if not (lacks_time or lacks_number) or not self._is_out_of_place(row) or around.is_between_parts:
            return False
        label, below = looks.first_filled(row)[1], around.labels_below()[:1]
        return not label.isupper() and any(other != label and looks.look_of(other) in TEXTS for other in below)

    def _is_sparse(self, row: list[str]) -> bool:
        filled = _filled(row)
        return filled == 1 or 2 * filled <= self._usual_filled

    def _is_caption_with_number(self, row: list[str], numbers: list[int], around: Surroundings) -> bool:
        """Tell a line such as "Shift,2" from a part whose serial number was not read."""
        label, is_unusual = looks.first_filled(row)[1], self.has_unusual_label(row)
        if is_unusual and label.endswith(":"):
            return True
        if is_unusual and label.istitle() and not looks.has_digit(label) and _filled(row) == 2:
            place = numbers[0]
            if all(patterns[place] != looks.pattern_of(row[place]) for patterns in self._patterns):
                return True
        signs = (is_unusual, self._is_sparse(row), self.repeats_title(row))
        return sum(signs) >= 2 and around.above_header

    def _is_caption_of_words(self, row: list[str], around: Surroundings) -> bool:
        """Tell a line such as "Late shift" from a part that has no number."""
        if self.repeats_title(row):
            return True
        if self._usual_filled == 1:  # in a lone column, "gauge jammed" stands for a part
            return around.below_summary or around.above_header
        place, label = looks.first_filled(row)
        if len(row) == 1 and len(label) > _MAX_LETTERS_OF_A_NAME and label.isalpha() and not self._label_uses[label]:
            return True
        if any(at >= len(row) or not row[at].strip() for at in self._always_filled) and around.above_header:
            return True
        if not self.has_unusual_label(row):
            return False
        if _filled(row) == 1 and self._labels_name_parts and not looks.has_digit(label):
            return True
        if self._is_sparse(row) and _SEVERAL_WORDS.match(label):
            return True
        return place <= self._label_place and (around.below_empty_row or around.below_summary or around.above_header)

    def _is_summary(self, row: list[str], around: Surroundings) -> bool:
        place, label = looks.first_filled(row)
        if not (looks.is_summary_word(label) or looks.is_drawing_word(label)) or self._has_own_time(row):
            return False
        if place != self._label_place:  # or the part has no label, and this is its operator
            return (place, label) not in self._part_words and label not in around.part_above[place : place + 1]
        if self._labels_have_digits:
            has_all_text = bool(self._always_filled - {place}) and not self._lacks_text(row)
            return not (has_all_text and around.is_between_parts)
        if self._lacks_text(row) and label.casefold() not in _ALSO_NAMES:
            return True
        # Among labels that are words, "nominal" may be a class and "Max" an operator. A statistic is given once.
        below = around.labels_below()
        if label in below or self._label_uses[label] > 1:
            self._recurring.add(label)
        if self._probe is None or label in below or around.next is Next.PART:
            return False
        if around.below_summary or around.below_empty_row:
            return True
        if label in self._recurring:
            return False
        above_statistic = bool(below) and looks.is_summary_word(below[0]) and below.count(below[0]) == 1
        return above_statistic or label.casefold() not in _ALSO_NAMES


def _is_subtotal(row: list[str], part_above: Sequence[str]) -> bool:
    """Whether the row is labelled as a spreadsheet's subtotals are: "Lot 7 Total" below the rows of "Lot 7"."""
    place, label = looks.first_filled(row)
    group, _, word = label.rpartition(" ")
    if not group or place >= len(part_above) or part_above[place].strip() != group:
        return False
    return word == "Ergebnis" or (len(word) > 1 and looks.is_summary_word(word))


def _likely_parts(layout: Layout, title_words: set[tuple[int, str]]) -> list[list[str]]:
    """Return the first rows that hold a number, but for those that seem to be a summary, a caption or damaged."""
    parts: list[list[str]] = []
    doubtful: list[list[str]] = []
    for row in layout.sample:
        cells = [look for look in looks.looks_of(row) if look is not Look.EMPTY]
        place, label = looks.first_filled(row)
        if row == layout.header_cells:
            continue
        if Look.NUMBER not in cells:
            if len(parts) >= _LEAST_LEARNED_ROWS and cells.count(Look.WORD) > max(len(cells) // 2, 1):
                break  # another table may begin here
        elif (parts and (place, label) in title_words) or looks.is_summary_word(label) or looks.is_drawing_word(label):
            doubtful.append(row)
        else:
            parts.append(row)
            if len(parts) == _LEARNED_ROWS:
                break
    numbered = [row for row in parts if looks.has_digit(looks.first_filled(row)[1])]
    # Where most labels are words, a word that seemed to begin a summary may be one too.
    parts = numbered if 2 * len(numbered) >= len(parts) > 0 else parts + doubtful
    return [row for row in parts if len(row) == len(layout.header_cells)] or parts


def _words(row: list[str]) -> list[tuple[int, str]]:
    """Return the cells that are words, each with its column."""
    return [(place, row[place].strip()) for place, look in enumerate(looks.looks_of(row)) if look is Look.WORD]


def _has_letters(text: str) -> bool:
    """Whether the text has a letter that has two cases. This is far quicker than a search."""
    return text.lower() != text.upper()


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row[: looks.LOOKED_AT_CELLS])


def _said(column: Counter[Look]) -> int:
    """Return how many of a column's cells say anything."""
    return column.total() - column[Look.EMPTY] - column[Look.MISSING]


def _rows_without_number(cells: Sequence[str]) -> set[int]:
    if all(cells) and not _NOT_IN_NUMBERS.search("".join(cells)):
        return set()
    odd = {cell for cell in set(cells) if not is_number(cell) and looks.look_of(cell) is not Look.NUMBER}
    return {row for row, cell in enumerate(cells) if cell in odd}
