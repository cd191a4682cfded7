"""Reads what the captions above a section say about its rows, as "Result ID,17", "Pset: 3" and "Status NOK" do."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from lineside.core.records import Outcome
from lineside.files import looks
from lineside.files.controller_words import PROGRAM_NAME, RESULT_NAME, verdict_in

_NUMBER_WORD = r"[ _.-]?(id|no|nr|number|nummer|#)\.?"
_NAMES = {
    "id": re.compile(
        rf"id|result{_NUMBER_WORD}|(tightening|rundown|cycle|curve|trace|kurve|verschraubung)({_NUMBER_WORD})?", re.I
    ),
    "program": PROGRAM_NAME,
    "part": re.compile(rf"(vin|serial)({_NUMBER_WORD})?|seriennummer|id[ -]?code", re.I),
    "result": RESULT_NAME,
    "step": re.compile(rf"(step|stage|stufe|schritt)({_NUMBER_WORD})?", re.I),
    "time": re.compile(r"date([ /]?time)?|time ?(stamp)?|datum|(uhr)?zeit", re.I),
    "torque_unit": re.compile(r"(torque[ _])?units?|einheit", re.I),
}
_NAME_AND_VALUE = re.compile(r"([^:=]+)[:=](.+)")
_MAX_CAPTION_CHARS = 200


class CaptionFacts(Struct, frozen=True, kw_only=True):
    """What some captions say, as they write it. What they do not say is empty."""

    id: str = ""
    program: str = ""
    part: str = ""
    result: str = ""
    step: str = ""
    time: str = ""
    torque_unit: str = ""
    earlier: tuple["CaptionFacts", ...] = ()  # of sections just above that have captions, but no rows

    def followed_by(self, later: "CaptionFacts") -> "CaptionFacts":
        """Return the facts of a title together with those of the captions between the header and the first row."""
        if self.id and later.id:
            return replace(later, earlier=(*self.earlier, self, *later.earlier))
        return replace(self, **{name: value for name, value in asdict(later).items() if value})


def facts_in(rows: Sequence[Sequence[str]]) -> CaptionFacts:
    """Return what these captions say about the rows below them."""
    said = [(name.strip(), value) for name, value in _names_and_values(rows) if value and is_name_of_fact(name)]
    naming = [name for name, _ in said if _field_named(name) in ("id", "program")]
    if len(set(naming)) == len(naming):
        return _facts_of(said)
    # These are the captions of several sections. Each begins as the first does.
    starts = [place for place, (name, _) in enumerate(said) if name == said[0][0]]
    *earlier, last = (_facts_of(said[start:end]) for start, end in pairwise([*starts, len(said)]))
    return replace(last, earlier=tuple(earlier))


def _facts_of(said: list[tuple[str, str]]) -> CaptionFacts:
    """Return one section's facts. Of two captions that say the same thing the first counts, unless one is a NOK."""
    found: dict[str, Any] = {}
    for name, value in said:
        field = _field_named(name)
        if field == "time" and field in found:
            found[field] += f" {value}"  # the date and the time of day stand apart
        elif field not in found or (field == "result" and verdict_in(value) is Outcome.NOK):
            found[field] = value
    return CaptionFacts(**found)


def is_name_of_fact(cell: str) -> bool:
    return bool(_field_named(cell))


def _field_named(cell: str) -> str:
    name = cell.strip(" #:=")
    return next((field for field, pattern in _NAMES.items() if pattern.fullmatch(name)), "")


def _names_and_values(rows: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Yield every pair that may be a name and its value: in one cell, side by side, or one above the other."""
    tidy = [[cell.strip()[:_MAX_CAPTION_CHARS] for cell in row[: looks.LOOKED_AT_CELLS]] for row in rows]
    for row, below in pairwise([*tidy, []]):
        filled = [cell for cell in row if cell]
        if is_row_of_names(row) and any(map(looks.has_digit, below)):
            yield from zip(row, below, strict=False)
            continue
        yield from pairwise(filled)
        for cell in filled:
            if written := _NAME_AND_VALUE.fullmatch(cell):
                yield written[1], written[2].strip()
                continue
            name, _, value = cell.rpartition(" ")
            if looks.has_digit(value) or verdict_in(value):  # "Program 7" names one, and "Program overview" does not
                yield name, value.lstrip("#")


def is_row_of_names(row: Sequence[str]) -> bool:
    """Whether the cells head a small table, as in "Result ID,Pset,Status", and hold no value themselves."""
    cells = [cell.strip() for cell in row[: looks.LOOKED_AT_CELLS] if cell.strip()]
    if any(looks.has_digit(cell) or verdict_in(cell) or cell.endswith(":") for cell in cells):
        return False
    return any(is_name_of_fact(left) and is_name_of_fact(right) for left, right in pairwise(cells))
