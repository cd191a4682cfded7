"""One station's part of the shift report's sheet."""

from collections.abc import Iterator, Sequence

from lineside.config.shifts import Shift
from lineside.core.records import Outcome
from lineside.core.text import capitalised
from lineside.reports.printing import words
from lineside.reports.printing.blocks import (
    Bar,
    Block,
    Caution,
    Heading,
    Paragraph,
    Row,
    Table,
    TableColumn,
    Tile,
    Tiles,
    Toned,
)
from lineside.reports.printing.words import OUTCOME_WORDS, counted
from lineside.reports.results import RESULT_WORDS, PartResult
from lineside.reports.shift.alarms import AlarmFigures
from lineside.reports.shift.capability_sheet import capability_blocks
from lineside.reports.shift.not_judging import NotJudging
from lineside.reports.shift.parts import PartFigures
from lineside.reports.shift.people import BypassedPart, BypassReport, ChallengeRun
from lineside.reports.shift.report import StationReport
from lineside.reports.shift.scope import MAX_LISTED

_MOST_CAUSES = 12  # in the Pareto chart; the rest make one bar
_MOST_PERIODS = 4
_MOST_GOOD_PARTS = 20  # that are named under one bypass


def station_blocks(station: StationReport, shift: Shift) -> Iterator[Block]:
    """Yield all that the sheet says of one station."""
    yield _tiles(station)
    yield from _let_through(station.bypasses)
    yield from _parts(station)
    yield from _alarms(station.alarms)
    yield from _not_judging(station.not_judging, shift)
    yield from _bypasses(station.bypasses, shift)
    yield from _challenges(station.challenges, shift)
    yield from _decisions(station, shift)
    yield from capability_blocks(station.characteristics, shift)


def yield_text(figures: PartFigures) -> str:
    return "-" if figures.first_pass_yield is None else words.percent(figures.first_pass_yield)


def _tiles(station: StationReport) -> Tiles:
    total = station.production.total

    first_pass = f"{total.first_pass} of {total.parts}"
    if total.not_fully_judged:
        first_pass += f", but {total.not_fully_judged} not fully judged"

    def standing(*results: PartResult) -> str:
        return str(sum(total.results.get(result, 0) for result in results))

    return Tiles(
        [
            Tile("Records" if 0 < total.parts == station.production.lone_records else "Parts", str(total.parts)),
            Tile("First-pass yield", yield_text(total), first_pass),
            Tile("Reworked", standing(PartResult.REWORKED, PartResult.MARKED_REWORKED)),
            Tile("Scrapped", standing(PartResult.SCRAPPED)),
            Tile("Released", standing(PartResult.RELEASED), "by a person"),
            Tile("Undecided", standing(PartResult.REJECTED, PartResult.HELD), "rejected or not judged"),
            Tile("Not judging", words.duration(station.not_judging.duration_s, coarse=True)),
        ]
    )


def _let_through(bypasses: Sequence[BypassReport]) -> Iterator[Block]:
    if any(report.not_good or report.held_at_its_start for report in bypasses):
        yield Caution("Parts that were not good may have left in a bypass. They are named under Bypasses.")


def _parts(station: StationReport) -> Iterator[Block]:
    built = station.production
    remarks = []
    if built.total.parts:
        results = [result for result in PartResult if result in built.total.results]
        names = ["Parts", "First-pass yield", *(capitalised(RESULT_WORDS[result]) for result in results)]
        rows: list[Row] = [
            [
                figures.part_number or "none given",
                str(figures.parts),
                yield_text(figures),
                *(str(figures.results.get(result, 0)) for result in results),
            ]
            for figures in built.by_part_number
        ]
        yield Table([TableColumn("Part number"), *(TableColumn(name, "number") for name in names)], rows)
    if built.lone_records:
        remarks.append(f"{counted(built.lone_records, 'record')} belonged to no part, and each counts as one.")
    if built.repeat_visits:
        remarks.append(f"Repeat visits, which are not counted again: {built.repeat_visits}.")
    if built.from_earlier_shifts:
        remarks.append(f"Parts that came back from an earlier shift, and count there: {built.from_earlier_shifts}.")
    if station.cancelled_readings:
        cancelled, rejected = station.cancelled_readings, station.cancelled_after_rejection
        remarks.append(f"Cancelled readings: {cancelled}, of which {rejected} had been rejected.")
    if remarks:
        yield Paragraph(" ".join(remarks), "faint")


def _alarms(figures: AlarmFigures) -> Iterator[Block]:
    yield Heading("Alarms by cause")
    if not figures.alarms:
        yield Paragraph("None.")
        return
    bars = [
        (cause.words, "" if cause.kind == "rejected" else cause.kind, cause.alarms)
        for cause in figures.causes[:_MOST_CAUSES]
    ]
    if rest := figures.causes[_MOST_CAUSES:]:
        bars.append((counted(len(rest), "other cause"), "", sum(cause.alarms for cause in rest)))
    rows: list[Row] = []
    so_far, longest = 0, max(count for _, _, count in bars)
    for cause, kind, count in bars:
        so_far += count
        rows.append(
            [
                f"{cause} ({kind})" if kind else cause,
                str(count),
                Bar(count / longest),
                words.percent(so_far / figures.alarms),
            ]
        )
    columns = [TableColumn("Cause", "prose"), TableColumn("Alarms", "number"), TableColumn("")]
    yield Table([*columns, TableColumn("Cumulative", "number")], rows, "table")

    sentences = [f"Acknowledged: {figures.acknowledged} of {figures.alarms}."]
    if figures.median_to_acknowledge_s is not None and figures.longest_to_acknowledge_s is not None:
        median, longest_wait = map(words.duration, (figures.median_to_acknowledge_s, figures.longest_to_acknowledge_s))
        sentences.append(f"Time to acknowledge: median {median}, longest {longest_wait}.")
    if figures.ended_by_themselves:
        sentences.append(f"Drifts that ended before that: {figures.ended_by_themselves}.")
    if figures.not_acknowledged:
        sentences.append(f"Not acknowledged: {figures.not_acknowledged}.")
    yield Paragraph(" ".join(sentences))


def _not_judging(lost: NotJudging, shift: Shift) -> Iterator[Block]:
    yield Heading("Time not judging")
    if not lost.reasons:
        yield Paragraph("None.")
        return
    rows: list[Row] = []
    for reason in lost.reasons:
        when = ", ".join(
            words.span_in(shift, period.since_s, period.until_s) for period in reason.periods[:_MOST_PERIODS]
        )
        if reason.times > _MOST_PERIODS:
            when += f" and {reason.times - _MOST_PERIODS} more"
        rows.append([reason.words, when, words.duration(reason.duration_s)])
    if len(rows) > 1:
        rows.append(["In all, with overlaps counted once", "", words.duration(lost.duration_s)])
    yield Table(
        [TableColumn("Why", "prose"), TableColumn("When", "prose"), TableColumn("For", "number")], rows, "table"
    )


def _bypasses(reports: Sequence[BypassReport], shift: Shift) -> Iterator[Block]:
    yield Heading("Bypasses")
    if not reports:
        yield Paragraph("None.")
        return
    rows: list[Row] = [
        [
            [words.span_in(shift, report.bypass.since_s, report.bypass.until_s), Toned(report.bypass.ended, "faint")],
            words.duration(report.duration_s),
            report.bypass.by,
            report.bypass.reason,
            _bypassed_parts(report),
        ]
        for report in reports[:MAX_LISTED]
    ]
    columns = [TableColumn("When"), TableColumn("In this shift"), TableColumn("By"), TableColumn("Reason", "prose")]
    yield Table([*columns, TableColumn("Parts built meanwhile", "prose")], rows)
    yield from _more(len(reports))


def _bypassed_parts(report: BypassReport) -> list[str | Toned]:
    def name(part: BypassedPart) -> str:
        return part.serial or f"no. {part.visit}"

    lines: list[str | Toned] = [f"{counted(report.parts, 'part')}, {report.not_good} not good"]
    not_good = report.listed[: report.not_good]
    for result in PartResult:
        if names := [name(part) for part in not_good if part.result is result]:
            lines.append(Toned(f"{RESULT_WORDS[result]}: {', '.join(names)}", "bad"))
    good = report.listed[report.not_good :][:_MOST_GOOD_PARTS]
    if good:
        lines.append(f"good: {', '.join(map(name, good))}")
    if unnamed := report.parts - len(not_good) - len(good):
        lines.append(Toned(f"and {unnamed} more; `lineside export --bypassed` lists all", "faint"))
    if held := report.held_at_its_start:
        lines.append(Toned(f"at the station when it began: {name(held)}, {RESULT_WORDS[held.result]}", "bad"))
    return lines


def _challenges(runs: Sequence[ChallengeRun], shift: Shift) -> Iterator[Block]:
    yield Heading("Challenges")
    if not runs:
        yield Paragraph("None.")
        return
    rows: list[Row] = [
        [
            words.time_in(shift, run.time_s),
            run.by,
            ", ".join(filter(None, [run.master, run.part])),
            OUTCOME_WORDS[Outcome(run.expected)],
            OUTCOME_WORDS[run.got] if run.got else "",
            _challenge_result(run),
        ]
        for run in runs[:MAX_LISTED]
    ]
    columns = [
        TableColumn("When"),
        TableColumn("By"),
        TableColumn("Part", "prose"),
        TableColumn("Expected"),
        TableColumn("Got"),
    ]
    yield Table([*columns, TableColumn("Result")], rows)
    yield from _more(len(runs))


def _challenge_result(run: ChallengeRun) -> Toned:
    match run.state:
        case "passed":
            return Toned("passed", "good")
        case "failed":
            return Toned("FAILED", "bad")
        case "called off":
            return Toned(f"called off by {run.called_off_by}", "faint")
    return Toned("its part had not come", "doubt")


def _decisions(station: StationReport, shift: Shift) -> Iterator[Block]:
    if not station.decisions:
        return
    yield Heading("Decisions made in this shift")
    # If there are too many to list, no release may be among those left out.
    releases_first = sorted(station.decisions, key=lambda one: one.event.fate != "released")
    rows: list[Row] = [
        [
            words.time_in(shift, one.time_s),
            one.event.part or f"no. {one.event.visit}",
            Toned(one.event.fate, "doubt" if one.event.fate == "released" else "plain"),
            one.event.by,
            one.event.reason,
        ]
        for one in sorted(releases_first[:MAX_LISTED], key=lambda one: one.seq)
    ]
    yield Table(
        [
            TableColumn("When"),
            TableColumn("Part"),
            TableColumn("Decision"),
            TableColumn("By"),
            TableColumn("Reason", "prose"),
        ],
        rows,
    )
    yield from _more(len(station.decisions))


def _more(count: int) -> Iterator[Block]:
    if count > MAX_LISTED:
        yield Paragraph(f"These are {MAX_LISTED} of {count}. The report as JSON has all.", "faint")
