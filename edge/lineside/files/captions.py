"""Reads what the captions above a section say about its rows, as "Result ID,17", "Pset: 3" and "Status NOK" do."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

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


class Facts(Struct, frozen=True, kw_only=True):
    """What some captions say, as they write it. What they do not say is empty."""

    id: str = ""
    program: str = ""
    part: str = ""
    result: str = ""
    step: str = ""
    time: str = ""
    torque_unit: str = ""

    def overlaid(self, later: "Facts") -> "Facts":
        """Return the facts of both, with the later ones where both say something."""
        return replace(self, **{name: value for name, value in asdict(later).items() if value})


def facts_in(rows: Sequence[Sequence[str]]) -> Facts:
    """Return what these captions say. Of two that say the same thing, the first counts, unless the other is a NOK."""
    said: dict[str, str] = {}
    for name, value in _names_and_values(rows):
        field = _field_named(name)
        if field == "time" and field in said:
            said[field] += f" {value}"  # the date and the time of day stand apart
        elif field == "result" and verdict_in(value) is Outcome.NOK:
            said[field] = value
        elif field and value:
            said.setdefault(field, value)
    return Facts(**said)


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
