"""What has become of a part at one station, from all of its visits there."""

from collections.abc import Sequence
from enum import StrEnum

from lineside.core.events import Decision, PartClosed
from lineside.core.records import Curve, Finding, Outcome, worst
from lineside.journal.found import FoundPart, Logged
from lineside.journal.search import Search
from lineside.station.release import release_of


class Result(StrEnum):
    GOOD = "good"  # with no rework
    REWORKED = "reworked"  # it passed in the end
    PASSED_UNJUDGED = "passed unjudged"  # nothing held it, but a check was learning or only recording
    MARKED_REWORKED = "marked reworked"  # a person says so, and the station has not seen it pass since
    FALSE_ALARM = "false alarm"  # likewise
    RELEASED = "released"
    SCRAPPED = "scrapped"
    HELD = "held"  # something is missing or could not be judged, and nobody has decided
    REJECTED = "rejected"  # and nobody has decided


RESULT_WORDS = {
    Result.GOOD: "good",
    Result.REWORKED: "passed after rework",
    Result.MARKED_REWORKED: "marked as reworked",
    Result.PASSED_UNJUDGED: "passed, not fully judged",
    Result.FALSE_ALARM: "marked as a false alarm",
    Result.RELEASED: "released by a person",
    Result.SCRAPPED: "scrapped",
    Result.HELD: "not judged",
    Result.REJECTED: "rejected",
}


def is_back_in_work(closed: PartClosed) -> bool:
    """Whether this entry only takes a verdict back from the PLC, because rework on the part has begun."""
    has_objection = any(finding.outcome is not Outcome.OK for finding in closed.findings)
    return closed.counter is not None and not closed.plc and closed.outcome is Outcome.UNJUDGED and not has_objection


def by_verdict(outcome: Outcome, release: Outcome) -> Result:
    """Return what the station's own verdict comes to. `release` says whether the part may leave."""
    if Outcome.NOK in (outcome, release):
        return Result.REJECTED
    if release is not Outcome.OK:
        return Result.HELD
    return Result.PASSED_UNJUDGED if outcome is Outcome.UNJUDGED else Result.GOOD


def by_findings(findings: Sequence[Finding]) -> Result:
    """Return the same for a record that stands alone."""
    return by_verdict(worst([finding.outcome for finding in findings if not finding.shadow]), release_of(findings))


def with_fate(result: Result, fate: str | None) -> Result:
    """Return a result as a person's decision leaves it."""
    match fate:
        case "scrapped":
            return Result.SCRAPPED
        case "reworked":
            return Result.MARKED_REWORKED
        case "released":
            return Result.RELEASED
        case "false alarm" if result in (Result.HELD, Result.REJECTED):
            return Result.FALSE_ALARM
    return result


def of_visit(visit: FoundPart) -> Result:
    """Return how one visit ended, without what a person has decided since its last entry."""
    if visit.record:
        return by_findings(visit.record.verdict.findings)
    assert visit.closed
    return Result.RELEASED if visit.closed.released_by else by_verdict(visit.closed.outcome, visit.closed.release)


def newest_decision(visits: Sequence[FoundPart]) -> Logged[Decision] | None:
    return max((visit.decision for visit in visits if visit.decision), key=lambda one: one.seq, default=None)


def of_part(visits: Sequence[FoundPart], was_reworked: bool) -> Result:
    """Return where a part stands now. Its visits are oldest first, and `was_reworked` says whether any had rework."""
    latest, decision = visits[-1], newest_decision(visits)
    result, fate = of_visit(latest), decision.event.fate if decision else None
    if fate == "scrapped":  # this holds for all later visits too
        return Result.SCRAPPED
    if result is Result.RELEASED and not (decision and fate == "undecided" and decision.seq > latest.seq):
        return Result.RELEASED
    if result is Result.RELEASED and latest.closed:  # taken back after the station had forgotten the part
        return Result.REJECTED if latest.outcome is Outcome.NOK else Result.HELD
    was_held = any(of_visit(visit) not in (Result.GOOD, Result.PASSED_UNJUDGED) for visit in visits[:-1])
    if result in (Result.GOOD, Result.PASSED_UNJUDGED) and (was_reworked or was_held):
        return Result.REWORKED
    # Work that came after a decision has the last word, and ends a release.
    is_last_word = decision is not None and decision.seq > max([latest.visit, *_record_seqs(latest)])
    return with_fate(result, fate if is_last_word else None)


def _record_seqs(visit: FoundPart) -> list[int]:
    return visit.closed.record_seqs if visit.closed else []


def had_rework(search: Search, visit: FoundPart) -> bool:
    """Whether a bolt was done again. A reading that was cancelled does not count, even if it had been rejected."""
    if not (visit.closed and visit.closed.reworked):
        return False
    rows = search.journal.stored_rows(visit.closed.record_seqs)
    return any(isinstance(row.entry.event, Curve) and row.verdict and row.verdict.attempt > 1 for row in rows)
