"""Says what a cell or a row looks like: a number, a date, a name, units, a summary."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from lineside.core.records import channel_key
from lineside.core.units import is_unit, split_unit
from lineside.files.numbers import is_missing, is_number, unit_in

LOOKED_AT_CELLS = 60  # of each row, which is enough to tell what kind of row it is
_LOOKED_AT_CHARS = 100

_DATE = re.compile(r"\d{1,4}([-./])(\d\d?|[A-Za-z]{3})\1\d|\d\d?:\d\d|\d{4}年")
_DIGIT = re.compile(r"\d")
_DIGITS, _LETTERS = re.compile(r"\d+"), re.compile(r"[^\W\d]+")
_UNIT_WORD = re.compile(r"(units?|einheit(en)?|单位)[:=\uff1a]?", re.IGNORECASE)
_DRAWING_WORD = re.compile(
    r"nominal|target|design|[ul][sct]l|tol(erances?|eranz)?|spec|specification|limits?|"
    r"soll(wert)?|nennma(ß|ss)|[ou][ets]g|[ou]gw|标准值|名义值|[上下]限"
)
_SUMMARY_WORD = re.compile(
    r"(sub)?totals?|sum|mean|average|avg|ave|median|min(imum)?|max(imum)?|range|count|n|sigma|σ|[cp][pm]k?|x̄|xbar|"
    r"stdd?ev[ps]?|std|sd|deviation|variance|summe|gesamt(ergebnis)?|mittel(wert)?|anzahl|spannweite|standardabw\w*|stabw|"
    r"合计|总计|平均值?|最[大小]值|标准差|极差"
)
# These may stand beside such a word, as in "Maximum value" and "Upper spec limit".
_QUALIFIER = re.compile(
    r"values?|wert|upper|lower|plus|minus|control|grand|overall|within|sample|standard|dev|of|parts"
)
_NO_PART_OF_A_LABEL = re.compile(
    r"[(\[](\D*|n ?= ?\d+)[)\]]|^[-+±]? ?\d ?(?=sigma|σ|sd|std)"
)  # a unit, and the 3 of "3 sigma"
_BETWEEN_WORDS = re.compile(r"[\s_.:=/+±\uff1a-]+")
_SPLIT_WORDS = re.compile(r"\b(x|st)[ .-]+(?=bar|dev)")  # "X-bar" and "St. Dev"


class Look(Enum):
    EMPTY = auto()
    MISSING = auto()  # such as "n/a" and "#DIV/0!"
    NUMBER = auto()  # with or without a unit
    DATE = auto()  # or a time of day
    CODE = auto()  # other text with a digit, such as a serial number
    WORD = auto()


TEXTS = (Look.CODE, Look.WORD)


@lru_cache(4096)
def look_of(cell: str) -> Look:
    cell = cell.strip()[:_LOOKED_AT_CHARS]
    if not cell:
        return Look.EMPTY
    if is_number(cell):
        return Look.NUMBER
    if is_missing(cell):
        return Look.MISSING
    if not has_digit(cell):
        return Look.WORD
    if _DATE.match(cell):
        return Look.DATE
    return Look.NUMBER if unit_in(cell) else Look.CODE


def looks_of(row: Sequence[str]) -> list[Look]:
    return list(map(look_of, row[:LOOKED_AT_CELLS]))


has_digit = _DIGIT.search


def pattern_of(cell: str) -> str:
    """Return the cell with "a" for each run of letters and "9" for each run of digits: "SN-1042" is "a-9"."""
    return _DIGITS.sub("9", _LETTERS.sub("a", cell.strip()[:_LOOKED_AT_CHARS])).lstrip("+-")


def first_filled(row: Sequence[str]) -> tuple[int, str]:
    """Return the place and the text of the first cell that holds anything, which is the row's label."""
    return next(((place, cell.strip()) for place, cell in enumerate(row) if cell.strip()), (0, ""))


def tidy_heading(cell: str) -> str:
    return " ".join(cell.split())


@lru_cache(4096)
def name_key(heading: str) -> str:
    """Return what is left of a heading without its unit, letter case and spacing."""
    return channel_key(split_unit(tidy_heading(heading))[0])


def is_unit_word(cell: str) -> bool:
    return bool(_UNIT_WORD.fullmatch(cell.strip()))


def is_summary_word(cell: str) -> bool:
    """Whether it names a total or a statistic, and nothing else: "Maximum value" does, "Total runout" does not."""
    words = _label_words(cell)
    return bool(words) and all(map(_SUMMARY_WORD.fullmatch, words))


def is_drawing_word(cell: str) -> bool:
    """Whether it labels a row of the drawing's values, which gauge software puts above the parts."""
    words = [word for word in _label_words(cell) if not _SUMMARY_WORD.fullmatch(word)]  # as in "Max limit"
    return bool(words) and all(map(_DRAWING_WORD.fullmatch, words))


@lru_cache(4096)
def _label_words(cell: str) -> tuple[str, ...]:
    """Return a label's words in lower case, without units, signs and qualifiers."""
    text = _NO_PART_OF_A_LABEL.sub("", cell[:_LOOKED_AT_CHARS].lower())
    words = _BETWEEN_WORDS.split(_SPLIT_WORDS.sub(r"\1", text))
    return tuple(word for word in words if word and not _QUALIFIER.fullmatch(word))


def are_units(row: Sequence[str]) -> bool:
    """Whether the row holds units. If it says so, or leaves the first column out, some may be unknown to us."""
    row = [cell.strip() for cell in row[:LOOKED_AT_CELLS]]
    says_so = is_unit_word(row[0])
    is_marked = says_so or not row[0]
    cells = [cell for cell in (row[1:] if is_marked else row) if cell.strip("-")]
    known = sum(is_unit(cell.strip("()")) or (cell[0], cell[-1]) == ("[", "]") for cell in cells)
    if known == len(cells):
        return bool(cells) or says_so
    return is_marked and (says_so or 2 * known >= len(cells)) and not any(map(is_number, cells))


def units_in(row: Sequence[str]) -> list[str]:
    """Return the units of a row that `are_units`, with "" where there is none."""
    return ["" if is_unit_word(cell) else cell.strip().strip("[]()-") for cell in row]
