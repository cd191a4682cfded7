"""Finds all that the journal has about one part, and sorts it into visits."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.events import Alarm, ChallengeEnded, Decision, Label, PartClosed
from lineside.core.records import Curve, Outcome
from lineside.journal import timeline
from lineside.journal.conditions import serial_key
from lineside.journal.finder import MAX_SEQ
from lineside.journal.format import RECORD_KINDS
from lineside.journal.found import logged
from lineside.journal.loading import StoredRow
from lineside.journal.search import Search
from lineside.journal.selection import Selection
from lineside.journal.visits import counter_moved, entries_of_visit
from lineside.reports import results
from lineside.reports.bypasses import BypassFacts, bypass_facts
from lineside.reports.part_record.operations import in_force, operation
from lineside.reports.part_record.record import PartRecord, PartVerdict, PartVisit, RaisedAlarm, StationResult
from lineside.reports.results import PartResult
from lineside.reports.setups import Setups, part_number

# Only a name that a controller never changes has more than these. The newest are kept.
MAX_ENTRIES = 5000
MAX_CURVES = 300

_KINDS = (*RECORD_KINDS, "part", "alarm", "decision", "label", "challenge-ended")
_SUGGESTED = 10


class _Stay(Struct):
    """The entries of one visit."""

    station: str
    visit: int
    knows_parts: bool
    rows: list[StoredRow]

    def closings(self) -> list[tuple[StoredRow, PartClosed]]:
        return [(row, row.entry.event) for row in self.rows if isinstance(row.entry.event, PartClosed)]

    def records(self) -> list[StoredRow]:
        return [row for row in self.rows if row.verdict]


def part_record(search: Search, *, serial: str = "", visit: int = 0, now_s: float) -> PartRecord:
    """Return the record of a whole serial number, in any letter case, or of the part that made one visit.

    Raises UserError if the journal does not know it.
    """
    with search.journal.snapshot():
        setups = Setups(search)
        rows, is_whole = _find(search, serial.strip(), visit)
        stays = _sorted_into_stays(rows)
        curves = [row.entry.seq for row in rows if isinstance(row.entry.event, Curve)]
        spells = list(timeline.bypasses(search, None))
        visits = [_visit(search, setups, stay, spells, set(curves[-MAX_CURVES:])) for stay in stays]
        standing = [
            StationResult(name, title, _result(search, [stay for stay in stays if stay.station == name]))
            for name, title in {one.station: one.station_title for one in visits}.items()
        ]
    cautions = setups.cautions()
    if not is_whole:
        cautions.append(f"The journal has more under this name. These are its newest {MAX_ENTRIES} entries.")
    elif gone := _records_gone(search, stays):
        cautions.append(f"The journal lacks {gone} of this part's operations: deleted under `keep_days`, or lost.")
    if len(curves) > MAX_CURVES:
        cautions.append(f"Only the newest {MAX_CURVES} of {len(curves)} curves are drawn.")
    if not all(row.entry.clock_set for row in rows):
        cautions.append("The box's clock was not set for some of this, so its times may be wrong. The order is right.")
    return PartRecord(
        serial=_serial_in(rows, serial.strip()),
        box=setups.box,
        made_s=now_s,
        cautions=cautions,
        results=standing,
        visits=visits,
    )


def _records_gone(search: Search, stays: Sequence[_Stay]) -> int:
    """Return how many of the records that the part's verdicts name are not in the journal."""
    named = {seq for stay in stays for _, closed in stay.closings() for seq in closed.record_seqs}
    unseen = sorted(named - {row.entry.seq for stay in stays for row in stay.rows})
    return len(unseen) - len(search.journal.stored_rows(unseen))


def _find(search: Search, serial: str, visit: int) -> tuple[list[StoredRow], bool]:
    """Return the part's entries in their order, and whether those are all."""
    if not serial:
        seqs = entries_of_visit(search, visit) if 0 < visit < MAX_SEQ else []
        rows = [row for row in search.journal.stored_rows(seqs[-MAX_ENTRIES:]) if row.shape.kind in _KINDS]
        if not rows:
            raise UserError(f"the journal has no part or record with the number {visit}")
        if rows[0].entry.seq == visit and rows[0].verdict and rows[0].about not in (None, visit):
            return _find(search, "", rows[0].about or 0)  # it was the number of one of a part's records
        return _find(search, name, 0) if (name := _serial_in(rows)) else (rows, len(seqs) <= MAX_ENTRIES)
    seqs = search.finder(Selection(serial=serial), _KINDS).seqs(MAX_ENTRIES + 1, newest_first=True)
    if not seqs:
        alike = search.serials(serial, limit=_SUGGESTED)
        names = ", ".join(match.serial for match in alike.items)
        more = f" and {alike.total - len(alike.items)} more" if alike.total > len(alike.items) else ""
        hint = f". These have it in their serial number: {names}{more}" if names else ""
        raise UserError(f"the journal has no part {serial!r}{hint}")
    return search.journal.stored_rows(seqs[:MAX_ENTRIES]), len(seqs) <= MAX_ENTRIES


def _serial_in(rows: Sequence[StoredRow], asked_for: str = "") -> str:
    """Return the name that the part was last given. Where devices gave it two, it is the one that was asked for."""
    names = (row.verdict.part if row.verdict else getattr(row.entry.event, "part", "") for row in reversed(rows))
    return next((name for name in names if name and serial_key(asked_for) in ("", serial_key(name))), asked_for)


def _sorted_into_stays(rows: Sequence[StoredRow]) -> list[_Stay]:
    stays: list[_Stay] = []
    by_subject: dict[int, _Stay] = {}  # by the number of a visit, and by that of each record
    latest: dict[str, _Stay] = {}  # by station
    for row in rows:
        station, is_lone_record = row.entry.station, bool(row.verdict) and not row.about
        stay = by_subject.get(row.about or 0)
        if not stay and is_lone_record:
            stay = stays[-1] if stays and stays[-1].station == station and not stays[-1].knows_parts else None
        elif not stay and not row.about:  # an alarm that came after the part had left
            stay = latest.get(station)
        if not stay:
            stay = _Stay(station, row.about or row.entry.seq, not is_lone_record, [])
            stays.append(stay)
            by_subject[stay.visit] = latest[station] = stay
        stay.rows.append(row)
        if row.verdict:
            by_subject[row.entry.seq] = stay
    return sorted(stays, key=lambda stay: stay.visit)


def _visit(
    search: Search, setups: Setups, stay: _Stay, spells: Sequence[timeline.BypassSpell], drawn: set[int]
) -> PartVisit:
    records, closings = stay.records(), stay.closings()
    alarms = list(_alarms(search, stay))
    with_alarm = {alarm.record_seq for alarm in alarms}
    operations = [
        operation(search, setups, row, found, found.seq in with_alarm, found.seq in drawn)
        for row, found in zip(records, search.reactions.of_records(records), strict=True)
    ]
    entries = [row.entry for row in stay.rows]
    variant = closings[-1][1].variant if closings else ""
    challenges = [entry.event.passed for entry in entries if isinstance(entry.event, ChallengeEnded)]
    return PartVisit(
        station=stay.station,
        station_title=setups.titles_at(stay.visit).station(stay.station) or "no station",
        visit=stay.visit,
        time_s=entries[0].time_s,
        part_number=part_number(setups.config_at(stay.visit), stay.station, variant),
        variant=variant,
        knows_parts=stay.knows_parts or not any(row.is_part for row in records),  # as for format 1's open part
        challenge=any(row.shape.challenge for row in stay.rows),
        challenge_passed=challenges[-1] if challenges else None,
        operations=operations,
        in_force=list(in_force(setups, stay.station, operations)),
        verdicts=[_verdict(row, closed) for row, closed in closings],
        alarms=alarms,
        decisions=[logged(entry, entry.event) for entry in entries if isinstance(entry.event, Decision)],
        labels=[logged(entry, entry.event) for entry in entries if isinstance(entry.event, Label)],
        bypasses=list(_bypasses(search, stay, spells)),
    )


def _alarms(search: Search, stay: _Stay) -> Iterator[RaisedAlarm]:
    for found in search.reactions.of_alarms([row for row in stay.rows if isinstance(row.entry.event, Alarm)]):
        yield RaisedAlarm(
            seq=found.seq,
            number=found.alarm.number,
            time_s=found.alarm.time_s,
            record_seq=found.record.seq if found.record else None,
            finding=found.alarm.finding,
            acknowledged=found.acknowledged,
            ended_s=found.ended.time_s if found.ended else None,
        )


def _verdict(row: StoredRow, closed: PartClosed) -> PartVerdict:
    is_format_1 = not closed.visit  # which did not store what the PLC was told, since that was always the `release`
    return PartVerdict(
        seq=row.entry.seq,
        time_s=row.entry.time_s,
        outcome=closed.outcome,
        back_in_work=not is_format_1 and results.is_back_in_work(closed),
        may_leave=closed.release is Outcome.OK,
        counter=closed.counter,
        plc=closed.release if is_format_1 and closed.counter is not None else closed.plc,
        bypassed=closed.bypassed,
        reasons=[finding.words() for finding in closed.findings if finding.outcome is not Outcome.OK],
    )


def _bypasses(search: Search, stay: _Stay, spells: Sequence[timeline.BypassSpell]) -> Iterator[BypassFacts]:
    """Yield the bypasses that held at any time while the part was at the station."""
    own = [spell for spell in spells if spell.began.station == stay.station]
    closings = stay.closings()
    worked = [row.entry.seq for row in stay.records()] + [row.entry.seq for row, _ in closings[:1]]
    stretches = [(stay.visit, max(worked, default=stay.visit))] if stay.knows_parts else [(n, n) for n in worked]
    if own and closings and (counter := closings[-1][1].counter) is not None:
        last_record = max(closings[-1][1].record_seqs, default=stay.visit)
        stretches = [(stay.visit, counter_moved(search, stay.station, counter, last_record) or MAX_SEQ)]
    for spell in own:
        ended = spell.ended.seq if spell.ended else MAX_SEQ
        if any(spell.began.seq < last and ended > first for first, last in stretches):
            yield bypass_facts(spell)


def _result(search: Search, stays: Sequence[_Stay]) -> PartResult | None:
    """Return where the part stands at a station, given its stays there."""
    counting = [row for stay in stays for row in stay.rows if row.is_part and not row.shape.challenge]
    visits = search.reactions.of_parts(counting)
    if not stays[-1].knows_parts:
        # Nothing says that a later record made an earlier one good, so the worst of them stands.
        alone = [one for one in visits if one.record and one.record.is_measurement]
        return max((results.of_part([one], False) for one in alone), key=list(PartResult).index, default=None)
    visits = sorted((one for one in visits if one.closed), key=lambda one: one.visit)
    if not visits or visits[-1].visit != stays[-1].visit:
        return None
    return results.of_part(visits, any(results.had_rework(search, one) for one in visits))
