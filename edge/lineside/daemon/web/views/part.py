"""Finds a serial number, and tells all about its part: each visit, every record, and who did what."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.events import ChallengeEnded, Decision, Entry, Label, PartClosed, ReadingUndone
from lineside.core.records import LOOSENING, TIGHTENING, Outcome
from lineside.core.text import capitalised
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.now import PositionTile, TileGroup
from lineside.daemon.web.views.rows import ListRow, decision_words, part_row, plc_words, record_row
from lineside.daemon.web.views.words import (
    OUTCOME_WORDS,
    Said,
    ViewLink,
    badge,
    finding_said,
    joined,
    moment,
    part_link,
    record_link,
    tone_of,
    with_detail,
)
from lineside.journal.found import FoundAlarm, FoundPart, FoundRecord, SerialHistory
from lineside.reports.printing.words import counted
from lineside.reports.results import is_back_in_work

MATCHES_A_PAGE = 50
_MAX_ENTRIES = 1000
_SMALL_CURVES = 100  # the newest records of a part that are drawn, besides those that are not good


class Matches(Struct, frozen=True, kw_only=True):
    heading: str
    links: list[ViewLink]
    total: int
    only: ViewLink | None  # where there is no doubt what was meant
    next_offset: int | None
    record: ViewLink | None  # if the text is a record's number


class Happening(Struct, frozen=True):
    time: str
    said: Said


class Visit(Struct, frozen=True, kw_only=True):
    row: ListRow
    groups: list[TileGroup]


class PartShown(Struct, frozen=True, kw_only=True):
    title: str
    visits: list[Visit]  # newest first
    records: list[ListRow]  # in the order of the work
    happenings: list[Happening]
    note: str


def matches(context: ViewContext, query: Query) -> Matches:
    """Find serial numbers by any part of them, in any letter case."""
    text, offset = (query.text("text") or "").strip(), query.number("offset") or 0
    if not text:
        raise UserError("type a serial number, or any part of one")
    found = context.search.serials(text, offset, MATCHES_A_PAGE)
    links = [part_link(match.serial, 0) for match in found.items]
    is_number = text.isascii() and text.isdigit() and len(text) < 18
    record = record_link(int(text)) if is_number and context.search.record(int(text)) else None
    heading = f"{counted(found.total, 'serial number')} with “{text}”"
    if found.total > len(links) > 0:
        heading += f": {offset + 1} to {offset + len(links)}"
    return Matches(
        heading=heading if found.total else f"No serial number has “{text}” in it",
        links=links,
        total=found.total,
        only=links[0] if found.total == len(links) == 1 and not record else None,
        next_offset=offset + len(links) if offset + len(links) < found.total else None,
        record=record,
    )


def part(context: ViewContext, query: Query) -> PartShown:
    serial, search = query.text("serial"), context.search
    with context.journal.snapshot():
        if serial:
            history = search.history(serial, _MAX_ENTRIES)
        else:
            history = search.history_of_visit(query.number("visit") or 0, _MAX_ENTRIES)
        if not (history.records or history.parts or _visits_under_way(context, query)):
            raise UserError(f"no part is known as {serial}" if serial else "the journal has no such part")
        names = [one.serial for one in history.records] + [one.serial for one in history.parts]
        drawn = {record.seq for record in history.records[-_SMALL_CURVES:]}
        records = [
            record_row(context, one, one.seq in drawn or one.verdict.outcome is not Outcome.OK, with_limits=True)
            for one in history.records
        ]
        finished = [_visit(context, one, history.records) for one in reversed(history.parts) if one.closed]
        judged = {one.visit for one in history.parts}
        under_way = [
            _visit_under_way(context, station, visit, history.records)
            for visit, station in _visits_under_way(context, query).items()
            if visit not in judged
        ]
    return PartShown(
        title=next(filter(None, [*reversed(names), serial]), "Part with no name"),
        visits=under_way + finished,
        records=records,
        happenings=_happenings(context, history),
        note="" if history.is_whole else f"Only the newest {_MAX_ENTRIES} entries are shown. The export has all.",
    )


def _visits_under_way(context: ViewContext, query: Query) -> dict[int, str]:
    """Return the stations at which this part is now, by its visit there."""
    serial, visit = query.text("serial"), query.number("visit")
    here = {name: station.part for name, station in context.status.stations.items() if station.part}
    return {
        part.visit: name
        for name, part in here.items()
        if (part.name.casefold() == serial.casefold() if serial else part.visit == visit)
    }


def _visit(context: ViewContext, found: FoundPart, records: Sequence[FoundRecord]) -> Visit:
    return Visit(row=part_row(context, found), groups=_positions(context, found.visit, records))


def _visit_under_way(context: ViewContext, station: str, visit: int, records: Sequence[FoundRecord]) -> Visit:
    part = context.status.stations[station].part
    assert part
    row = ListRow(
        key=visit,
        time="Now",
        badge=Said("In work"),
        link=part_link(part.name, visit),
        where=context.place_words(station, "", part.program, ""),
        said=[Said(part.next_step)],
    )
    return Visit(row=row, groups=_positions(context, visit, records))


def _positions(context: ViewContext, visit: int, records: Sequence[FoundRecord]) -> list[TileGroup]:
    """Return each position that was worked on in this visit, as its last record left it."""
    last: dict[str, dict[tuple[str, ...], FoundRecord]] = {}
    for record in records:
        verdict = record.verdict
        if record.visit == visit and verdict.position and record.operation in ("", TIGHTENING, LOOSENING):
            last.setdefault(verdict.source, {})[verdict.position, *_own_channel(context, record)] = record
    return [
        TileGroup(context.titles.device(source), [_tile(key[-1], record) for key, record in positions.items()])
        for source, positions in last.items()
    ]


def _own_channel(context: ViewContext, record: FoundRecord) -> list[str]:
    """Return the channel of a reading from a gauge that sends its several channels one at a time."""
    source = context.config.sources.get(record.verdict.source)
    has_several = source is not None and source.gives == "readings" and len(source.channel_names()) > 1
    return list(record.numbers) if has_several and len(record.numbers) == 1 else []


def _tile(name: str, record: FoundRecord) -> PositionTile:
    verdict = record.verdict
    if record.operation == LOOSENING or record.cancelled:
        state = Said("cancelled" if record.cancelled else "loosened", "unjudged")
    else:
        state = badge(verdict.outcome)
    attempts = counted(verdict.attempt, "attempt") if verdict.attempt > 1 else ""
    return PositionTile(name.replace("_", " "), state, False, attempts, record_link(record.seq))


def _happenings(context: ViewContext, history: SerialHistory) -> list[Happening]:
    """Return, in their order, the part's verdicts and alarms, and all that people did about it."""
    by_seq = [
        (entry.seq, Happening(moment(entry.time_s, entry.clock_set), said))
        for entry in history.entries
        if (said := _entry_said(context, entry))
    ]
    acknowledged: dict[int, list[FoundAlarm]] = {}
    for found in history.alarms:
        alarm, said = found.alarm, finding_said(found.alarm.finding)
        place = context.place_words(found.station, alarm.source, "", alarm.position)
        time = moment(alarm.time_s, found.clock_set)
        by_seq.append((found.seq, Happening(time, Said(f"Alarm at {place}. {said.words}", said.tone))))
        if found.acknowledged:
            acknowledged.setdefault(found.acknowledged.seq, []).append(found)
    for seq, alarms in acknowledged.items():
        ack = alarms[0].acknowledged
        assert ack
        what = "the alarm" if len(alarms) == 1 else f"{len(alarms)} of its alarms"
        said = Said(with_detail(f"{ack.by} acknowledged {what}", ack.cause))
        by_seq.append((seq, Happening(moment(ack.time_s, ack.clock_set), said)))
    in_order = [happening for _, happening in sorted(by_seq, key=lambda pair: pair[0])]
    # A part's verdict is stored again when its last record has come, often just as it was.
    return [next(same) for _, same in groupby(in_order, lambda happening: happening.said)]


def _entry_said(context: ViewContext, entry: Entry) -> Said | None:
    match event := entry.event:
        case PartClosed() if is_back_in_work(event):
            return Said(f"Work goes on at {context.titles.station(entry.station)}; the PLC has no verdict meanwhile")
        case PartClosed():
            verdict = f"Verdict at {context.titles.station(entry.station)}: {OUTCOME_WORDS[event.outcome]}"
            return Said(joined(verdict, "reworked" if event.reworked else "", plc_words(event)), tone_of(event.outcome))
        case Decision():
            return Said(with_detail(f"{decision_words(event)} by {event.by}", event.reason))
        case Label(label=""):
            return Said(f"{event.by} removed the label of record {event.record_seq}")
        case Label():
            return Said(f"{event.by} labelled record {event.record_seq} {event.label}")
        case ReadingUndone():
            return Said(f"Record {event.record_seq} was cancelled at the gauge")
        case ChallengeEnded():
            return challenge_said(event)
    return None


def challenge_said(ended: ChallengeEnded) -> Said:
    expected, got = OUTCOME_WORDS[Outcome(ended.started.expected)], OUTCOME_WORDS[ended.got]
    result = "passed" if ended.passed else "failed"
    words = joined(f"challenge {result}", ended.started.master, f"expected {expected}, and got {got}")
    return Said(capitalised(words), "ok" if ended.passed else "nok")
