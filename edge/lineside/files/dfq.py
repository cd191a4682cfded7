"""Parses the Q-DAS ASCII transfer format (AQDEF): a .dfq file, or a .dfd description with its .dfx values.

A line is either a key field, such as `K2110/3 11.95` for the lower limit of characteristic 3, or a line of values with
one entry for each characteristic. Index 0 means all characteristics. A key without an index lists them in order.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct

from lineside.core.errors import UserError
from lineside.files.columns import MAX_COLUMNS
from lineside.files.numbers import to_number
from lineside.files.text import pieces

SUFFIXES = (".dfq", ".dfd", ".dfx")
MAX_VALUES = 5_000_000

_BETWEEN_CHARACTERISTICS, _BETWEEN_FIELDS = "\x0f", "\x14"
_KEY_LINE = re.compile(r"K(\d{4})(?:/(\d{1,9}))?(?:/(\d{1,9}))?(?:/\d+)*(?:[ \t](.*))?", re.DOTALL)

_VALUE, _ATTRIBUTE, _TIME, _TEXT, _SERIAL, _SAMPLE_SIZE = "0001", "0002", "0004", "0009", "0014", "0020"
_PART_NUMBER, _PART_TITLE = "1001", "1002"
_NUMBER, _TITLE, _TYPE, _NOMINAL, _UNIT = "2001", "2002", "2004", "2101", "2142"
_LOWER, _UPPER = ("2110", "2112", "2120"), ("2111", "2113", "2121")  # the limit, its allowance, and its type
_NO_LIMIT, _NATURAL_BOUND = "0", "2"


class DfqValue(Struct, gc=False):
    """One value of one characteristic."""

    value: float
    line: int
    attribute: str  # "0" or "" for a valid value
    time: str
    shared: dict[str, str]  # by key, what was said of all values of its measurement at once
    is_from_value_line: bool
    serial: str = ""
    text: str = ""

    @property
    def is_measurement(self) -> bool:
        """Whether a gauge gave the value. Attribute 255 marks an empty field, and 256 one that only fills a gap."""
        return self.attribute not in ("255", "256")


class DfqCharacteristic(Struct):
    """One characteristic of a file, with its values."""

    part: int
    fields: dict[str, str] = {}  # by key
    values: list[DfqValue] = []

    @property
    def name(self) -> str:
        return self.fields.get(_TITLE) or self.number

    @property
    def number(self) -> str:
        return self.fields.get(_NUMBER, "")

    @property
    def unit(self) -> str:
        return self.fields.get(_UNIT, "")

    @property
    def is_measured(self) -> bool:
        """Whether it has values from a gauge, and not counts of defects or grades."""
        return self.fields.get(_TYPE, "0") in ("0", "")

    def limits(self) -> tuple[float | None, float | None]:
        """Return the drawing's limits. A natural bound, such as a runout's zero, is none."""
        low, high = self._limit(*_LOWER), self._limit(*_UPPER)
        return (None, None) if low is not None and high is not None and low >= high else (low, high)

    def _limit(self, limit_key: str, allowance_key: str, type_key: str) -> float | None:
        kind = self.fields.get(type_key)
        limit = _number(self.fields.get(limit_key, ""))
        if math.isnan(limit) and kind != _NO_LIMIT:
            # Rounded, so that a value on the limit in decimals is not beyond it in binary.
            limit = round(_number(self.fields.get(_NOMINAL, "")) + _number(self.fields.get(allowance_key, "")), 12)
        # Some programs write type 0 beside a real limit, and others a limit of 0 where there is none.
        return None if math.isnan(limit) or kind == _NATURAL_BOUND or (kind == _NO_LIMIT and not limit) else limit


class PartType(Struct):
    """One kind of part in a file, with its characteristics."""

    number: str = ""
    title: str = ""
    characteristics: list[DfqCharacteristic] = []


def is_dfq(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def value_files(description: Path) -> list[Path]:
    """Return the .dfx files that a .dfd file describes: its namesake, and those up to the next .dfd by name."""
    found, current = [], None
    for file in _in_folder(description):
        if file.suffix.lower() == ".dfd":
            current = file.name
        elif current == description.name:
            found.append(file)
    same_name = [file for file in found if file.stem.lower() == description.stem.lower()]
    return found if description.stem[-1:].isdigit() else same_name


def _description_of(values: Path) -> Path:
    """Return the .dfd file of the same name, or where files are counted, the latest before it."""
    latest = None
    for file in _in_folder(values):
        if file.name == values.name:
            break
        if file.suffix.lower() == ".dfd":
            latest = file
    if latest and (latest.stem.lower() == values.stem.lower() or latest.stem[-1:].isdigit()):
        return latest
    raise UserError(f"{values}: it holds only values; put their description, {values.stem}.dfd, beside it")


def _in_folder(path: Path) -> list[Path]:
    files = (file for file in path.parent.iterdir() if file.suffix.lower() in (".dfd", ".dfx"))
    return sorted(files, key=lambda file: (file.stem.lower(), file.suffix.lower()))


def read_dfq(path: Path, encoding: str) -> list[PartType]:
    """Return the file's part types, each with its characteristics and their values."""
    parser = _Parser()
    for file in [_description_of(path), path] if path.suffix.lower() == ".dfx" else [path]:
        for line_number, line in enumerate(_lines(pieces(file, encoding)), 1):
            try:
                parser.take(line, line_number)
            except ValueError as error:
                raise UserError(f"{file}, line {line_number}: {error}") from None
    return parser.part_types()


def _lines(text: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(piece.removesuffix("\n").split("\n") for piece in text)


class _Parser:
    def __init__(self) -> None:
        self._parts: dict[int, PartType] = {}
        self._part = 1  # to which the next new characteristic belongs
        self._characteristics: dict[int, DfqCharacteristic] = {}
        self._for_all: dict[str, str] = {}
        self._shared: dict[str, str] = {}  # of the measurement that is being read
        self._in_measurement: set[int] = set()  # the characteristics that it has a value of
        self._count = 0

    def take(self, line: str, line_number: int) -> None:
        """Take in one line. Raises ValueError for one that makes no sense."""
        if not line.strip(" \t\x1a"):
            return
        if not line.lstrip().startswith("K"):
            self._take_values(line, line_number)
            return
        if not (match := _KEY_LINE.fullmatch(line.lstrip())):
            raise ValueError(f"{line[:40]!r} is no key field, such as K2001/1")
        key, index, value_number, content = match.groups("")
        if key.startswith("1"):
            self._take_part_field(key, int(index or self._part), content.strip())
        elif key.startswith("2") or key in (_VALUE, _ATTRIBUTE, _TIME, _TEXT, _SERIAL, _SAMPLE_SIZE):
            entries = [(int(index), content)] if index else enumerate(content.split(_BETWEEN_CHARACTERISTICS), 1)
            for number, text in entries:
                if key.startswith("2"):
                    fields = self._characteristic(number).fields if number else self._for_all
                    fields[key] = text.strip()
                else:
                    self._take_value_field(key, number, int(value_number or 0), text.strip(), line_number)

    def _take_part_field(self, key: str, number: int, content: str) -> None:
        self._part = number or self._part
        part = self._parts.setdefault(self._part, PartType())
        if key == _PART_NUMBER:
            part.number = content
        elif key == _PART_TITLE:
            part.title = content

    def _characteristic(self, number: int) -> DfqCharacteristic:
        if number not in self._characteristics:
            if len(self._characteristics) == MAX_COLUMNS:
                raise ValueError(f"it has more than the limit of {MAX_COLUMNS:,} characteristics")
            self._characteristics[number] = DfqCharacteristic(self._part, {_NUMBER: str(number)})
        return self._characteristics[number]

    def _described(self, number: int) -> DfqCharacteristic:
        if number not in self._characteristics:
            raise ValueError(f"this is a value of characteristic {number}, which the file has not described")
        return self._characteristics[number]

    def _take_value_field(self, key: str, number: int, value_number: int, text: str, line_number: int) -> None:
        if not number:
            if key == _VALUE:
                raise ValueError("K0001/0 does not say of which characteristic this is a value")
            if not value_number:
                self._shared[key] = text
            return
        characteristic = self._described(number)
        if key == _VALUE or (key == _SAMPLE_SIZE and not characteristic.is_measured):
            if not 0 < value_number <= len(characteristic.values):
                self._add(number, DfqValue(_number(text), line_number, "", "", {}, is_from_value_line=False))
            else:
                characteristic.values[value_number - 1].value = _number(text)
        elif value_number <= len(characteristic.values) and characteristic.values:
            measured = characteristic.values[value_number - 1]  # with no number, the latest
            if key == _ATTRIBUTE:
                measured.attribute = text
            elif key == _TIME:
                measured.time = text
            elif key == _SERIAL:
                measured.serial = text
            elif key == _TEXT:
                measured.text = text

    def _take_values(self, line: str, line_number: int) -> None:
        self._shared, self._in_measurement = {}, set()
        for number, entry in enumerate(line.split(_BETWEEN_CHARACTERISTICS), 1):
            if not entry.strip() and number not in self._characteristics:
                continue  # some programs end the line with a separator
            characteristic = self._described(number)
            value, attribute, time, *_ = [*entry.split(_BETWEEN_FIELDS), "", ""]
            if not time.strip() and characteristic.values:  # a time holds until another is given
                time = characteristic.values[-1].time
            measured = DfqValue(_number(value), line_number, attribute.strip(), time.strip(), {}, True)
            self._add(number, measured)

    def _add(self, number: int, measured: DfqValue) -> None:
        self._count += 1
        if self._count > MAX_VALUES:
            raise ValueError(f"it has more than the limit of {MAX_VALUES:,} values")
        if number in self._in_measurement:
            self._shared, self._in_measurement = {}, set()
        self._in_measurement.add(number)
        measured.shared = self._shared
        self._characteristics[number].values.append(measured)

    def part_types(self) -> list[PartType]:
        used_keys = (_TITLE, _TYPE, _NOMINAL, _UNIT, *_LOWER, *_UPPER)
        for_all = {key: text for key, text in self._for_all.items() if key in used_keys}
        for _, characteristic in sorted(self._characteristics.items()):
            characteristic.fields = for_all | characteristic.fields
            for measured in characteristic.values:
                if shared := measured.shared:
                    measured.attribute = measured.attribute or shared.get(_ATTRIBUTE, "")
                    measured.time = measured.time or shared.get(_TIME, "")
                    measured.serial = measured.serial or shared.get(_SERIAL, "")
            self._parts.setdefault(characteristic.part, PartType()).characteristics.append(characteristic)
        return [part for part in self._parts.values() if part.characteristics]


def _number(text: str) -> float:
    """Return the number, or NaN. The format has no thousands marks, and either decimal mark."""
    return to_number(text.strip().replace(",", "."), ".")
