"""The shift report's table of capability."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from lineside.checks.spc.capability import CAPABLE, index_text
from lineside.checks.spc.shape import NORMAL
from lineside.config.drawing import LimitPair
from lineside.config.shifts import Shift
from lineside.core.numbers import format_number
from lineside.reports.printing import words
from lineside.reports.printing.blocks import Across, Block, Cell, Heading, Paragraph, Row, Table, TableColumn, Toned
from lineside.reports.shift.characteristics import Characteristic

_FOR_NORMAL_VALUES = (
    "normal distribution; Cp and Cpk from the mean moving range, Pp and Ppk from the standard deviation"
)
_FIGURES = ("Values", "Outside", "Mean", "Cp", "Cpk", "Pp", "Ppk")
_STEPS_IN_THE_RANGE = 100  # the mean is shown to this share of the values' range


def capability_blocks(characteristics: Sequence[Characteristic], shift: Shift) -> Iterator[Block]:
    """Yield the table, and below it the methods that its rows refer to by number."""
    yield Heading("Capability")
    if not characteristics:
        yield Paragraph("Nothing was measured that has limits on the drawing.")
        return
    methods = list(dict.fromkeys(_method(one) for one in characteristics))
    series_of_stream = Counter(map(_stream, characteristics))
    positions = {(one.source, one.channel, one.position) for one in characteristics}
    positions_of_channel = Counter((source, channel) for source, channel, _ in positions)
    rows: list[Row] = []
    for title, group in groupby(characteristics, lambda one: one.title):
        rows.append(Across([title], is_caption=True))
        for one in group:
            position = one.position if positions_of_channel[one.source, one.channel] > 1 else ""
            limits = words.limits(LimitPair(one.low, one.high), one.unit)
            rows.append([one.program, position, limits, *_figures(one), f"({methods.index(_method(one)) + 1})"])
            if series_of_stream[_stream(one)] > 1:
                span = words.span_in(shift, one.since_s, one.until_s)
                rows.append(Across([Toned(f"{span}, after {one.begins_with}" if one.begins_with else span, "faint")]))
    columns = [TableColumn("Program"), TableColumn("Position"), TableColumn("Limits")]
    yield Table([*columns, *(TableColumn(name, "number") for name in _FIGURES), TableColumn("Method", "number")], rows)
    notes = " ".join(f"({number}) {method}." for number, method in enumerate(methods, 1))
    yield Paragraph(f"{notes} A Ppk below {CAPABLE} is marked with *. Rejected and repeated attempts count.", "faint")


def _stream(one: Characteristic) -> tuple[str, ...]:
    return one.source, one.channel, one.unit, one.program, one.position


def _method(one: Characteristic) -> str:
    if not one.capability:
        return f"no index: {one.why_no_capability}"
    return _FOR_NORMAL_VALUES if one.capability.distribution == NORMAL else one.capability.method


def _figures(one: Characteristic) -> list[Cell]:
    resolution = (one.most - one.least) / _STEPS_IN_THE_RANGE
    mean = format_number(one.mean, resolution=resolution, apart_from=(one.low, one.high))
    cells: list[Cell] = [str(one.count), Toned(str(one.outside), "bad" if one.outside else "plain"), mean]
    if not (able := one.capability):
        return [*cells, "", "", "", ""]
    # Percentiles give one pair of indices, which is not to be mistaken for a short-term one.
    within = (able.cp, able.cpk) if able.distribution == NORMAL else (None, None)
    cells += ["" if index is None else index_text(index) for index in (*within, able.pp)]
    if able.ppk is None or able.ppk >= CAPABLE:
        return [*cells, "" if able.ppk is None else index_text(able.ppk)]
    return [*cells, Toned(f"*{index_text(able.ppk)}", "bad" if able.ppk < 1 else "doubt")]
