"""What has become of a part at one station, from all of its visits there."""

from collections.abc import Sequence
from enum import StrEnum

from lineside.core.events import Decision, PartClosed
from lineside.core.records import Curve, Finding, Outcome, worst
from lineside.journal.found import FoundPart, Logged
from lineside.journal.search import Search
from lineside.station.release import release_of


class PartResult(StrEnum):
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
    PartResult.GOOD: "good",
    PartResult.REWORKED: "passed after rework",
    PartResult.MARKED_REWORKED: "marked as reworked",
    PartResult.PASSED_UNJUDGED: "passed, not fully judged",
    PartResult.FALSE_ALARM: "marked as a false alarm",
    PartResult.RELEASED: "released by a person",
    PartResult.SCRAPPED: "scrapped",
    PartResult.HELD: "not judged",
    PartResult.REJECTED: "rejected",
}


def is_back_in_work(closed: PartClosed) -> bool:
    """Whether this entry only takes a verdict back from the PLC, because rework on the part has begun."""
    has_objection = any(finding.outcome is not Outcome.OK for finding in closed.findings)
    return closed.counter is not None and not closed.plc and closed.outcome is Outcome.UNJUDGED and not has_objection


def by_verdict(outcome: Outcome, release: Outcome) -> PartResult:
    """Return what the station's own verdict comes to. `release` says whether the part may leave."""
    if Outcome.NOK in (outcome, release):
        return PartResult.REJECTED
    if release is not Outcome.OK:
        return PartResult.HELD
    return PartResult.PASSED_UNJUDGED if outcome is Outcome.UNJUDGED else PartResult.GOOD


def by_findings(findings: Sequence[Finding]) -> PartResult:
    """Return the same for a record that stands alone."""
    return by_verdict(worst([finding.outcome for finding in findings if not finding.shadow]), release_of(findings))


def with_fate(result: PartResult, fate: str | None) -> PartResult:
    """Return a result as a person's decision leaves it."""
    match fate:
        case "scrapped":
            return PartResult.SCRAPPED
        case "reworked":
            return PartResult.MARKED_REWORKED
        case "released":
            return PartResult.RELEASED
        case "false alarm" if result in (PartResult.HELD, PartResult.REJECTED):
            return PartResult.FALSE_ALARM
    return result


def of_visit(visit: FoundPart) -> PartResult:
    """Return how one visit ended, without what a person has decided since its last entry."""
    if visit.record:
        return by_findings(visit.record.verdict.findings)
    assert visit.closed
    return PartResult.RELEASED if visit.closed.released_by else by_verdict(visit.closed.outcome, visit.closed.release)


def newest_decision(visits: Sequence[FoundPart]) -> Logged[Decision] | None:
    return max((visit.decision for visit in visits if visit.decision), key=lambda one: one.seq, default=None)


def of_part(visits: Sequence[FoundPart], was_reworked: bool) -> PartResult:
    """Return where a part stands now. Its visits are oldest first, and `was_reworked` says whether any had rework."""
    latest, decision = visits[-1], newest_decision(visits)
    result, fate = of_visit(latest), decision.event.fate if decision else None
    if fate == "scrapped":  # this holds for all later visits too
        return PartResult.SCRAPPED
    if result is PartResult.RELEASED and not (decision and fate == "undecided" and decision.seq > latest.seq):
        return PartResult.RELEASED
    if result is PartResult.RELEASED and latest.closed:  # taken back after the station had forgotten the part
        return PartResult.REJECTED if latest.outcome is Outcome.NOK else PartResult.HELD
    was_held = any(of_visit(visit) not in (PartResult.GOOD, PartResult.PASSED_UNJUDGED) for visit in visits[:-1])
    if result in (PartResult.GOOD, PartResult.PASSED_UNJUDGED) and (was_reworked or was_held):
        return PartResult.REWORKED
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
