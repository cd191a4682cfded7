"""A part's record as a sheet to print. It opens with where the part stands, and with all that was found against it."""

from collections.abc import Iterator
from itertools import groupby

from lineside.core.records import Outcome
from lineside.core.text import capitalised
from lineside.reports.part_record import operation_sheet
from lineside.reports.part_record.record import PartRecord, PartVerdict, PartVisit, RaisedAlarm
from lineside.reports.printing import words
from lineside.reports.printing.blocks import (
    Banner,
    Block,
    Caution,
    Cell,
    Facts,
    Heading,
    Paragraph,
    Sheet,
    Signatures,
    Table,
    TableColumn,
    Tone,
    Toned,
)
from lineside.reports.printing.words import HASH_CHARS, OUTCOME_TONES, OUTCOME_WORDS
from lineside.reports.results import RESULT_WORDS, PartResult

_MOST_FINDINGS = 8  # in the banner
_TONES: dict[PartResult | None, Tone] = {
    PartResult.GOOD: "good",
    PartResult.REWORKED: "good",
    PartResult.SCRAPPED: "bad",
    PartResult.REJECTED: "bad",
}  # any other result is in doubt

Line = tuple[int, list[Cell]]  # a row of the history, after the entry's number by which it is sorted


def record_sheet(record: PartRecord) -> Sheet:
    """Return the sheet of a part's record."""
    numbers = ", ".join(dict.fromkeys(visit.part_number for visit in record.visits if visit.part_number))
    facts = {
        "Serial number": record.serial or "none",
        "Part number": numbers,
        "Box": record.box,
        "Time zone": words.zone(record.visits[0].time_s),
        "Record made": words.local(record.made_s, "%Y-%m-%d %H:%M"),
    }
    blocks: list[Block] = [Facts({name: text for name, text in facts.items() if text}), _banner(record)]
    blocks += map(Caution, [*_let_through(record), *record.cautions])
    for number, visit in enumerate(record.visits, 1):
        title = f"{capitalised(visit.station_title)}, {words.local(visit.time_s, '%Y-%m-%d %H:%M')}"
        blocks.append(Heading(f"Visit {number} of {len(record.visits)}: {title}", 2))
        blocks += _visit(visit)
    blocks.append(Signatures(["Quality"]))
    for number, visit in enumerate(record.visits, 1):
        blocks += operation_sheet.curves(visit.operations, f"Curves of visit {number}")
    name = record.serial or f"no. {record.visits[0].visit}"
    return Sheet(f"Part record: {name}", blocks)


def _banner(record: PartRecord) -> Banner:
    latest = {visit.station: visit for visit in record.visits}
    said = []
    for standing in record.results:
        unfinished = "a challenge part, never to be shipped" if latest[standing.station].challenge else "no verdict yet"
        said.append(f"{standing.station_title}: {RESULT_WORDS[standing.result] if standing.result else unfinished}")
    tones = {_TONES.get(standing.result, "doubt") for standing in record.results}
    if any(visit.verdicts and visit.verdicts[-1].outcome is Outcome.UNJUDGED for visit in latest.values()):
        tones.add("doubt")  # its rework passed while a check was learning
    tone: Tone = "good"
    if "bad" in tones:
        tone = "bad"
    elif "doubt" in tones:
        tone = "doubt"
    found = [line for number, visit in enumerate(record.visits, 1) for line in _findings(record, visit, number)]
    found.sort(key=lambda line: -list(Outcome).index(line[0]))
    lines = [text for _, text in found[:_MOST_FINDINGS]]
    if len(found) > _MOST_FINDINGS:
        lines.append(f"And {len(found) - _MOST_FINDINGS} more, below.")
    return Banner(tone, capitalised("; ".join(said)), lines or ["Nothing was found against it."])


def _let_through(record: PartRecord) -> Iterator[str]:
    """Yield a warning for each station that found the part not good while a bypass kept it from holding it."""
    for visit in {visit.station: visit for visit in record.visits}.values():
        if visit.bypasses and visit.verdicts and not visit.verdicts[-1].may_leave:
            station = capitalised(visit.station_title)
            yield f"{station} was bypassed while the part was there, so it may have left as it is."


def _findings(record: PartRecord, visit: PartVisit, number: int) -> Iterator[tuple[Outcome, str]]:
    """Yield all that was ever held against the part in one visit, so that it is not lost among sixty good bolts."""
    prefix = f"In visit {number}: " if len(record.visits) > 1 else ""
    told = set()
    for operation in visit.operations:
        if against := operation_sheet.reasons(operation):
            told.update(against)
            what = operation_sheet.name(operation, visit.operations)
            yield operation.outcome, f"{prefix}{what}: {'; '.join(against)}"
    for verdict in visit.verdicts:
        for reason in verdict.reasons:
            if reason not in told:
                told.add(reason)
                yield verdict.outcome, capitalised(f"{prefix}{reason}")


def _visit(visit: PartVisit) -> Iterator[Block]:
    if visit.challenge:
        result = {True: "passed", False: "FAILED", None: "has no result"}[visit.challenge_passed]
        yield Caution(f"This was a challenge: a known part was run to test the station. The challenge {result}.")
    counters = dict.fromkeys(str(verdict.counter) for verdict in visit.verdicts if verdict.counter is not None)
    facts = {
        "Variant": visit.variant,
        "Part number": visit.part_number,
        "Program": ", ".join(operation_sheet.programs(visit)),
        "PLC's counter": ", ".join(counters),
    }
    if known := {name: text for name, text in facts.items() if text}:
        yield Facts(known)
    if not visit.knows_parts:
        yield Paragraph("These records stand alone: the station gave no verdict on the part as a whole.", "faint")
    if history := sorted(_history(visit), key=lambda line: line[0]):
        yield Heading("Verdicts, alarms and what people did")
        columns = [TableColumn("Time"), TableColumn("What", "prose"), TableColumn("Who", "prose")]
        yield Table(columns, [row for _, row in history], "lines")
    yield Heading("Operations")
    yield operation_sheet.table(visit) if visit.operations else Paragraph("None.")
    yield from _in_force(visit)


def _in_force(visit: PartVisit) -> Iterator[Block]:
    for setup in visit.in_force:
        which = f"No. {setup.first_seq} to {setup.last_seq} were judged" if len(visit.in_force) > 1 else "Judged"
        since = words.local(setup.since_s, "%Y-%m-%d %H:%M")
        text = f"{which} under configuration {setup.config[:HASH_CHARS]}, in force since {since}: {setup.brought_in}."
        if setup.checks:
            text += f" Checks: {'; '.join(setup.checks)}."
        for model in setup.models:
            text += f" Model {model.name} ({model.sha256[:HASH_CHARS]}), trained on {model.trained_on}."
        yield Paragraph(text, "faint")


def _history(visit: PartVisit) -> Iterator[Line]:
    def when(time_s: float) -> str:
        return words.time_near(visit.time_s, time_s)

    for bypass in visit.bypasses:
        what = ", ".join(filter(None, [f"Station bypassed until {when(bypass.until_s)}", bypass.ended]))
        yield bypass.seq, [when(bypass.since_s), Toned(what, "doubt"), f"{bypass.by}: {bypass.reason}"]
    for said, (first, *_) in groupby(visit.verdicts, _verdict):  # some differ only in what is not shown
        yield first.seq, [when(first.time_s), said, ""]
    for alarm in visit.alarms:
        yield alarm.seq, [when(alarm.time_s), _alarm(alarm, visit), _reaction(alarm, visit)]
    for one in visit.decisions:
        decided = Toned(f"Decision: {one.event.fate}", "doubt")
        yield one.seq, [when(one.time_s), decided, f"{one.event.by}: {one.event.reason}"]
    for label in visit.labels:
        what = f"labelled {label.event.label}" if label.event.label else "has its label taken away"
        yield label.seq, [when(label.time_s), f"No. {label.event.record_seq} {what}", label.event.by]


def _verdict(verdict: PartVerdict) -> list[str | Toned]:
    if verdict.back_in_work:
        return ["Work goes on; the PLC has no verdict meanwhile"]
    told = "not held" if verdict.may_leave else "held"
    if verdict.counter is not None:
        told = f'the PLC was told "{OUTCOME_WORDS[verdict.plc]}"' if verdict.plc else "the PLC was not told"
        if verdict.bypassed and verdict.plc:
            told += ", with the bypass set"
    headline = Toned(f"Verdict: {OUTCOME_WORDS[verdict.outcome]}; {told}", OUTCOME_TONES[verdict.outcome])
    return [headline, *verdict.reasons]


def _alarm(alarm: RaisedAlarm, visit: PartVisit) -> str:
    raised_by = [one for one in visit.operations if one.seq == alarm.record_seq]
    where = f" ({operation_sheet.name(raised_by[0], visit.operations)})" if raised_by else ""
    return f"{'Would-be alarm' if alarm.finding.shadow else 'Alarm'}{where}: {alarm.finding.words()}"


def _reaction(alarm: RaisedAlarm, visit: PartVisit) -> Cell:
    if alarm.acknowledged:
        return operation_sheet.acknowledged(alarm.acknowledged, visit)
    if alarm.ended_s is not None:
        return f"ended by itself at {words.time_near(visit.time_s, alarm.ended_s)}"
    return "" if alarm.finding.shadow else Toned("not acknowledged", "doubt")
