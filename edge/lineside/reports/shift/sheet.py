"""The shift report as a sheet to print and sign. Each station begins a new page."""

from collections.abc import Iterator, Sequence

from lineside.config.shifts import Shift
from lineside.core.text import capitalised
from lineside.reports.changes.sheet import change_blocks
from lineside.reports.printing import words
from lineside.reports.printing.blocks import (
    Block,
    Caution,
    Facts,
    Heading,
    Paragraph,
    Row,
    Sheet,
    Signatures,
    Table,
    TableColumn,
    Toned,
)
from lineside.reports.shift.report import ShiftReport, StationReport
from lineside.reports.shift.station_sheet import station_blocks, yield_text

_SIGNED_BY = ["Shift leader", "Quality"]
_HOW_PARTS_COUNT = (
    "A part counts once, in the shift of its first verdict at the station, and its result is as it stood when this"
    " report was made. First-pass yield is the share of the parts that passed at their first visit with no"
    " rework. Challenge parts and cancelled readings enter no yield and no capability."
)


def shift_sheet(report: ShiftReport) -> Sheet:
    """Return the sheet of a report."""
    shift, has_several = report.shift, len(report.stations) > 1
    blocks: list[Block] = [_facts(report), *map(Caution, report.cautions)]
    if has_several:
        blocks += [Heading("All stations"), _overview(report.stations), *_closing(report)]
    for station in report.stations:
        blocks.append(Heading(f"Station {station.title}", 2, on_new_page=has_several))
        if has_several:
            blocks.append(Facts({"Part number": _part_numbers([station])}))
        blocks += station_blocks(station, shift)
    if not has_several:
        blocks += _closing(report)
    name = f"{shift.name} shift" if shift.name else "whole day"
    return Sheet(f"Shift report: {name}, {shift.day}", blocks)


def _facts(report: ShiftReport) -> Facts:
    shift = report.shift
    zones = dict.fromkeys([words.zone(shift.since_s), words.zone(shift.until_s)])
    return Facts(
        {
            "Part number": _part_numbers(report.stations),
            "Date": f"{shift.day:%A} {shift.day}",
            "Hours": _hours(shift),
            "Time zone": ", then ".join(zones),
            "Box": report.box,
            "Report made": words.local(report.made_s, "%Y-%m-%d %H:%M"),
        }
    )


def _hours(shift: Shift) -> str:
    since, until = words.local(shift.since_s, "%a %H:%M"), words.local(shift.until_s, "%a %H:%M")
    return f"{since} to {until} ({words.duration(shift.until_s - shift.since_s)})"


def _part_numbers(stations: Sequence[StationReport]) -> str:
    """Return the part numbers, or a line to write one on."""
    return ", ".join(dict.fromkeys(number for station in stations for number in station.part_numbers)) or "_" * 14


def _overview(stations: Sequence[StationReport]) -> Table:
    figures = ("Parts", "First-pass yield", "Alarms", "Bypasses", "Not judging")
    rows: list[Row] = [
        [
            capitalised(station.title),
            ", ".join(station.part_numbers),
            str(station.production.total.parts),
            [yield_text(station.production.total), *_not_fully_judged(station)],
            str(station.alarms.alarms),
            str(len(station.bypasses)),
            words.duration(station.not_judging.duration_s),
        ]
        for station in stations
    ]
    return Table(
        [TableColumn("Station"), TableColumn("Part number"), *(TableColumn(name, "number") for name in figures)], rows
    )


def _not_fully_judged(station: StationReport) -> list[Toned]:
    count = station.production.total.not_fully_judged
    return [Toned(f"{count} not fully judged", "doubt")] if count else []


def _closing(report: ShiftReport) -> Iterator[Block]:
    yield Heading("Changes of configuration and model")
    yield from change_blocks(report.changes)
    yield Paragraph(_HOW_PARTS_COUNT, "faint")
    yield Signatures(_SIGNED_BY)
