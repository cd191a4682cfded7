"""Reads numbers as people write them: decimal points and commas, thousands marks, and cells that hold no number."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from lineside.core.records import Floats
from lineside.core.units import is_unit

_MISSING = {"", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null", "none", "err", "error", "inf"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/?[AV]|#+")
_NUMBER = re.compile(r"[+-]?(?=[.,]?\d)(?:\d{1,3}(?:[.,' ]\d{3})+|\d*)(?:[.,]\d*)?(?:[eE][+-]?\d+)?")
PLAIN_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(?:[.,][0-9]{1,30})?")  # most are, and it is quick to match
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 and 1,234
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[,' ]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[.' ]\d{3})+(?:,\d*)?"),
}
_PLAIN = str.maketrans("−\u2019", "-'")
_MAX_NUMBER_CHARS = 400
_JSON_NUMBERS = msgspec.json.Decoder(list[float])
OTHER_MARK = {".": ",", ",": "."}


def _plain(cell: str) -> str:
    """Undo full-width digits, typographic signs and spaces, and the ' or ="…" that marks text in a spreadsheet."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_PLAIN)
    cell = cell.strip().lstrip("'")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or holds what people and spreadsheets write where there is no value."""
    cell = cell.strip()
    return cell.casefold() in _MISSING or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_number(cell: str) -> bool:
    if PLAIN_NUMBER.fullmatch(cell):
        return True
    return len(cell) < _MAX_NUMBER_CHARS and bool(_NUMBER.fullmatch(_plain(cell)))


def unit_in(cell: str) -> str:
    """Return the unit of a cell such as "12.005 mm", or ""."""
    match = re.fullmatch(r"(.{0,30}\d)\s?(\D{1,10})", cell.strip())
    return match[2].strip() if match and is_number(match[1]) and is_unit(match[2]) else ""


def is_ambiguous(cell: str) -> bool:
    """Whether the cell's one mark could be the decimal one or that of the thousands."""
    return bool(_EITHER.fullmatch(_plain(cell)))


def proven_mark(cells: Iterable[str], enough: int = 20) -> str | None:
    """Return the usual decimal mark among the cells that can be read in one way only, if there are any."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if ("." in cell or "," in cell) and not is_ambiguous(cell) and is_number(cell):
            mark = "." if cell.rfind(".") > cell.rfind(",") else ","
            if cell.count(mark) == 1:
                votes[mark] += 1
                if votes[mark] == enough:
                    break
    return votes.most_common(1)[0][0] if votes else None


def to_numbers(cells: Sequence[str], mark: str) -> Floats:
    """Return the cells' numbers, with NaN for a cell that holds no finite one. `mark` is the decimal mark."""
    joined = "\0".join(cells)
    if OTHER_MARK[mark] not in joined and "_" not in joined:  # Python reads 1_2 as 12
        try:
            return _plain_numbers(joined.replace(",", "."))
        except ValueError:
            pass
    known = {cell: to_number(cell, mark) for cell in set(cells)}
    return np.fromiter(map(known.__getitem__, cells), np.float64, len(cells))


def _plain_numbers(joined: str) -> Floats:
    """Read a whole column in one call. Raises ValueError if some cell is neither empty nor a plain number."""
    try:  # msgspec is several times as fast as numpy, but takes only what JSON allows: no +1.5, 007 or empty cell
        found = _JSON_NUMBERS.decode("[" + joined.replace("\0", ",") + "]")
        return np.fromiter(found or [math.nan], np.float64, len(found) or 1)
    except msgspec.DecodeError:
        numbers = np.array([cell or "nan" for cell in joined.split("\0")], np.float64)
        return np.where(np.isinf(numbers), math.nan, numbers)


def to_number(cell: str, mark: str) -> float:
    """Return one cell's number, or NaN."""
    if cell[:1].isalpha():
        return math.nan
    if _GROUPED[mark].fullmatch(cell := _plain(cell)):
        cell = re.sub(f"[{OTHER_MARK[mark]}' ]", "", cell)
    try:
        number = math.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
