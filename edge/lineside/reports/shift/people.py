"""What people did at a station: decisions about parts, challenges, and bypasses with the parts built in them."""

from collections.abc import Iterator

from msgspec import Struct

from lineside.core.events import ChallengeCancelled, ChallengeEnded, ChallengeStarted, Decision
from lineside.core.records import Outcome
from lineside.journal import scan
from lineside.journal.conditions import serial_key
from lineside.journal.finder import MAX_SEQ
from lineside.journal.format import PART_KINDS
from lineside.journal.found import FoundPart, Logged, logged
from lineside.journal.selection import Selection
from lineside.journal.timeline import BypassSpell
from lineside.journal.visits import counter_moved, newest_entries
from lineside.reports import results
from lineside.reports.bypasses import BypassFacts, bypass_facts
from lineside.reports.results import PartResult
from lineside.reports.shift.scope import MAX_LISTED, Scope

_CHALLENGE_KINDS = ("challenge", "challenge-cancelled", "challenge-ended")
_LOOKED_BACK = 20  # entries, for the part that is at the station; decisions about older parts can lie between


def decisions(scope: Scope) -> list[Logged[Decision]]:
    """Return the decisions that were made in the period, about parts of any shift."""
    return [logged(entry, entry.event) for entry in scope.entries(["decision"]) if isinstance(entry.event, Decision)]


class ChallengeRun(Struct, frozen=True, kw_only=True):
    time_s: float  # of its result; while it has none, of its start
    by: str
    master: str
    expected: str
    state: str  # "passed", "failed", "called off" or "waiting"
    got: Outcome | None = None
    part: str = ""
    called_off_by: str = ""


def challenges(scope: Scope) -> list[ChallengeRun]:
    """Return the challenges that ended in the period, and one that was still waiting for its part at the end."""
    runs: list[ChallengeRun] = []
    waiting: Logged[ChallengeStarted] | None = None
    for entry in [*scope.latest_before(_CHALLENGE_KINDS), *scope.entries(_CHALLENGE_KINDS)]:
        event = entry.event
        if isinstance(event, ChallengeStarted):
            waiting = logged(entry, event)
        elif isinstance(event, ChallengeCancelled) and waiting:
            runs.append(_run(entry.time_s, waiting.event, "called off", called_off_by=event.by))
            waiting = None
        elif isinstance(event, ChallengeEnded) and entry.time_s >= scope.period.since_s:
            if runs and not waiting and runs[-1].called_off_by:  # too late: its part had come, and it went on
                runs.pop()
            runs.append(_run(entry.time_s, event.started, "passed" if event.passed else "failed", event))
            waiting = None
    return [*runs, _run(waiting.time_s, waiting.event, "waiting")] if waiting else runs


def _run(
    time_s: float, started: ChallengeStarted, state: str, ended: ChallengeEnded | None = None, called_off_by: str = ""
) -> ChallengeRun:
    return ChallengeRun(
        time_s=time_s,
        by=started.by,
        master=started.master,
        expected=started.expected,
        state=state,
        got=ended.got if ended else None,
        part=ended.part if ended else "",
        called_off_by=called_off_by,
    )


class BypassedPart(Struct, frozen=True):
    serial: str
    visit: int  # or the number of a record that stands alone
    result: PartResult  # by the station's own verdict on that visit


class BypassReport(Struct, frozen=True, kw_only=True):
    """One bypass. If it reaches into another shift, only this shift's time and parts are counted."""

    bypass: BypassFacts
    duration_s: float
    parts: int  # that were worked on or judged meanwhile
    not_good: int  # of those
    listed: list[BypassedPart]  # those that are not good first
    held_at_its_start: BypassedPart | None  # which the bypass may have let through, though it was built before


def bypass_report(scope: Scope, spell: BypassSpell) -> BypassReport:
    """Find the parts of one bypass."""
    held = spell.period()
    by_part: dict[str | int, BypassedPart] = {}
    for part in _built_in(scope, spell):
        key = serial_key(part.serial) if part.serial and part.closed else part.visit
        if key not in by_part or by_part[key].result is PartResult.GOOD:  # a visit that was not good is the one to show
            by_part[key] = _bypassed(part)
    parts = sorted(by_part.values(), key=lambda part: (part.result is PartResult.GOOD, part.visit))
    standing = _standing_at(scope, spell.began.seq) if held.since_s >= scope.period.since_s else None
    is_news = standing and standing.result is not PartResult.GOOD and standing not in parts
    return BypassReport(
        bypass=bypass_facts(spell),
        duration_s=max(min(held.until_s, scope.period.until_s) - max(held.since_s, scope.period.since_s), 0),
        parts=len(parts),
        not_good=sum(part.result is not PartResult.GOOD for part in parts),
        listed=parts[:MAX_LISTED],
        held_at_its_start=standing if is_news else None,
    )


def _bypassed(part: FoundPart) -> BypassedPart:
    return BypassedPart(part.serial, part.visit, results.of_visit(part))


def _built_in(scope: Scope, spell: BypassSpell) -> Iterator[FoundPart]:
    """Yield the parts that had a record, or got their first verdict, between the bypass's start and its end.

    A part's newest entry does not tell, since a later decision gives it another.
    """
    search = scope.search
    finder = search.finder(scope.selection(bypassed=True, challenge=False), PART_KINDS, after=spell.began.seq)
    for seqs in scan.pages(finder, spell.ended.seq if spell.ended else MAX_SEQ):
        rows = search.journal.stored_rows(seqs)
        subjects = {row.about or row.entry.seq for row in rows if row.counted_s == row.entry.time_s}
        parts = search.reactions.of_parts(search.journal.stored_rows(newest_entries(search, subjects)))
        yield from (part for part in parts if not part.record or part.record.is_measurement)


def _standing_at(scope: Scope, seq: int) -> BypassedPart | None:
    """Return the part that the PLC had at the station at this entry."""
    search, selection = scope.search, Selection(station=scope.station)
    rows = search.journal.stored_rows(search.finder(selection, PART_KINDS).seqs(_LOOKED_BACK, True, through=seq))
    latest_visit = max((row.about for row in rows if row.about), default=None)
    seqs = newest_entries(search, [latest_visit]) if latest_visit else []
    for part in search.reactions.of_parts(search.journal.stored_rows(seqs)):
        if part.closed and part.closed.counter is not None and not part.challenge:
            left = counter_moved(
                search, scope.station, part.closed.counter, max(part.closed.record_seqs, default=part.visit)
            )
            if left is None or left > seq:
                return _bypassed(part)
    return None
