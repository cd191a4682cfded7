"""Looks through a table of readings for signs that it does not mean what it is read as.

None of them is proof, so each gives a message that names the line or the column, and the rows stay as they are.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from lineside.core.records import Floats
from lineside.files import looks
from lineside.files.looks import Look
from lineside.files.rows import Block
from lineside.files.sheet import TableReader
from lineside.files.time_order import Order, order_of
from lineside.files.verdict_columns import verdict_columns

_RUNNING_NUMBER = re.compile(r"(id|no|nr|#|index|sample|seq|cycle|序号)\.?", re.IGNORECASE)
_LEAST_REPEATED_ROWS = 3
_FEW_VALUES = 3  # the whole parts of a steady process's readings, such as 11 and 12
_FOOT_ROWS = 10
_ROUNDING = 0.02  # of the standard deviation: so near to the mean, a value may be the mean itself
_LEAST_GROUP_ROWS = 3  # on average
_APART = 5  # groups lie apart where the scatter of all values is this many times that within a group


def checked_blocks(sheet: TableReader, channels: Sequence[str]) -> Iterator[Block]:
    """Yield the rows oldest first, and warn of what is in doubt about them and the channels that are used."""
    _warn_if_counting_down(sheet)
    _warn_of_repeated_rows(sheet)
    for name in channels[: looks.LOOKED_AT_CELLS]:
        _warn_if_cut_at_comma(sheet, name)
    last = sheet.first
    for block in sheet.blocks_in_time_order():
        if block.lines[0] >= last.lines[0]:
            last = block
        yield block
    _warn_of_statistics_at_foot(sheet, last)
    if len(channels) == 1:
        _warn_of_mean_at_foot(sheet, channels[0])


def _warn_if_counting_down(sheet: TableReader) -> None:
    """Point out a running number that falls. Without times, it is not sure that it counts the parts as made."""
    for name in [] if sheet.time_columns else filter(_RUNNING_NUMBER.fullmatch, sheet.names):
        if order_of(sheet.cells(sheet.first, name)) is Order.NEWEST_FIRST:
            sheet.warn(
                f"{sheet.headings[name]!r} counts down, but the rows are taken as they stand; "
                f"if they run newest first, add --column time={sheet.headings[name]}"
            )


def _warn_of_repeated_rows(sheet: TableReader) -> None:
    """Point out rows that come again with their times, as where two exports that overlap were joined."""
    if not sheet.time_columns:
        return
    block, stamps = sheet.first, sheet.stamps(sheet.first)
    rows = zip(*(sheet.cells(block, name) for name in sheet.names[: looks.LOOKED_AT_CELLS]), strict=True)
    first_rows: dict[tuple[str, ...], int] = {}
    repeats = []
    for row, cells in enumerate(rows):
        first = first_rows.setdefault(cells, row)
        if first != row and stamps[row] and stamps[row] != stamps[row - 1]:  # two parts of one minute may be alike
            repeats.append((block.lines[row], block.lines[first]))
    if len(repeats) >= _LEAST_REPEATED_ROWS:
        line, first_line = repeats[0]
        sheet.warn(f"line {line} repeats line {first_line}, time and all, and more such rows follow; each counts twice")


def _warn_if_cut_at_comma(sheet: TableReader, name: str) -> None:
    """Point out a channel of whole numbers whose decimals seem to stand in the next column, as in 12,013."""
    place = sheet.positions[name] + 1
    if sheet.separator != "," or place >= len(sheet.first.columns):
        return
    wholes, decimals = set(sheet.cells(sheet.first, name)), set(sheet.first.columns[place])
    if len(wholes) > _FEW_VALUES or len(decimals) <= _FEW_VALUES:
        return
    are_digits = all(cell.lstrip("-").isdigit() for cell in wholes | decimals)
    if are_digits and (sheet.options.decimal == "," or any(re.match(r"0\d", cell) for cell in decimals)):
        sheet.warn(
            f"{sheet.headings[name]!r} is read as whole numbers, but its decimals may stand in the next column; "
            "if it has decimal commas, save the file with semicolons between the cells"
        )


def _warn_of_statistics_at_foot(sheet: TableReader, last: Block) -> None:
    """Point out the last rows if they have a word such as "Mean" beside their numbers, and not in front."""
    for name in sheet.names[1 : looks.LOOKED_AT_CELLS]:
        cells = sheet.cells(last, name)
        for line, cell in zip(last.lines[-_FOOT_ROWS:], cells[-_FOOT_ROWS:], strict=True):
            if looks.is_summary_word(cell) and len(cell) > 1 and cells.count(cell) == 1:
                sheet.warn(f"line {line} says {cell.strip()!r}, but is taken as a part; if it is a total, delete it")


def _warn_of_mean_at_foot(sheet: TableReader, channel: str) -> None:
    """Point out a few last rows that stand apart and hold the mean of those above, as a spreadsheet's formulas do."""
    block = sheet.first
    start = max(block.sections, default=0)
    if start < _FOOT_ROWS or len(block.lines) - start > _FOOT_ROWS or len(block.sections) > 1:
        return
    values = sheet.numbers(block, channel)
    with np.errstate(all="ignore"):
        mean, sigma = np.mean(values[:start]), np.std(values[:start])
        if (np.abs(values[start:] - mean) < _ROUNDING * sigma).any():
            sheet.warn(f"the rows from line {block.lines[start]} on are taken as parts, but may be statistics")


def why_mixed(sheet: TableReader, channel: str, charted_apart: Sequence[Sequence[str]]) -> str:
    """Return a sentence if the channel's values lie far apart by some column or by section, or else "".

    Such values may be of different features or spindles. `charted_apart` are the first rows' programs and the like.
    """
    block = sheet.first
    values = sheet.numbers(block, channel)
    charts = _numbered(list(zip(*charted_apart, strict=True)))
    unused = {channel, *verdict_columns(sheet)}
    names = [name for name in sheet.names[: looks.LOOKED_AT_CELLS] if name not in unused]
    for name in sorted(names, key=lambda name: looks.look_of(sheet.cells(block, name)[0]) is Look.NUMBER):
        groups = _numbered(sheet.cells(block, name))
        take_turns = np.count_nonzero(np.diff(groups)) > 2 * groups.max()  # a lot that differs is a real change
        if take_turns and _lie_apart(values, charts, groups):
            heading = sheet.headings[name]
            return (
                f"The values lie far apart by {heading!r}. If it tells features or spindles apart, "
                f"--column position={heading!r} gives each its own chart."
            )
    sections = np.cumsum([row in block.sections for row in range(len(values))])
    if block.sections and _lie_apart(values, charts, sections):
        return "The values lie far apart by section. If the sections are of different features, save each as a file."
    return ""


def _numbered(labels: Sequence[object]) -> np.ndarray:
    """Return a number for each label, the same for the same."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def _lie_apart(values: Floats, charts: np.ndarray, groups: np.ndarray) -> bool:
    """Whether nearly all of the scatter on the charts is between the groups, and yet some is within them."""
    known = ~np.isnan(values)
    values, charts, groups = values[known], charts[known], groups[known]
    both = _numbered(list(zip(charts.tolist(), groups.tolist(), strict=True)))
    if not len(values) or _LEAST_GROUP_ROWS * (both.max() + 1) > len(values):
        return False
    with np.errstate(all="ignore"):
        within = _scatter(values, both)
        # A column such as the deviation only repeats the value, and leaves no scatter but for rounding.
        repeats_value = len(set(zip(both.tolist(), values.tolist(), strict=True))) == both.max() + 1
        return not repeats_value and _APART * within < _scatter(values, charts)


def _scatter(values: Floats, groups: np.ndarray) -> float:
    """Return the standard deviation of the values about the means of their groups."""
    means = np.bincount(groups, values) / np.bincount(groups)
    return float(np.std(values - means[groups]))
