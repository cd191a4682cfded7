"""Decides which of a journal's records may be learned from, and as what.

A person's label counts. Without one, a record is taken as good only if nothing at all speaks against it: one bad curve
among the good teaches a model to pass that fault.
"""

import math
from collections.abc import Iterable
from enum import Enum

from lineside.core.records import LOOSENING, NO_FAULT, TIGHTENING, Curve, Outcome, Record, Verdict
from lineside.files.labels import STRUCK_OUT, is_good, is_struck_out
from lineside.station.checking import UNKNOWN_POSITION, UNKNOWN_PROGRAM

JudgedRecord = tuple[int, Record, Verdict]  # with its number in the journal

# A record that went unjudged for one of these reasons has nothing wrong with it.
_BLAMELESS = (*NO_FAULT, UNKNOWN_PROGRAM, UNKNOWN_POSITION)
_OF_THE_STATION = ("part", "challenge")  # findings that doubt the part or the station, and not the record itself


class Objection(Enum):
    """Why a record is not learned from. Each value follows a count, or "left out:"."""

    STRUCK_OUT = STRUCK_OUT
    NO_TIGHTENING = "loosened, or otherwise no tightening"
    CANCELLED = "cancelled by the operator"
    INCOMPLETE = "incomplete, or not possible to judge"
    CHALLENGE = "of a challenge part"
    CONTROLLER = "rejected by the controller"
    UNDONE = "undone afterwards"
    REWORK = "tightened or measured again"
    LIMITS = "outside the limits"
    AGAINST_PLAN = "against the part's plan"
    SCRAPPED = "with an alarm, on a part that was scrapped"  # only teaching tells these from the next
    ALARM = "with an alarm that nobody has reviewed"


def objection(record: Record, verdict: Verdict, label: str = "", is_undone: bool = False) -> Objection | None:
    """Return why nothing is learned from this record, or None if it is learned: as its label, or else as good.

    `is_undone` says that the reading was cancelled, or that the bolt was loosened or tightened again.
    """
    is_curve = isinstance(record, Curve)
    if is_struck_out(label):
        return Objection.STRUCK_OUT
    if isinstance(record, Curve) and record.operation != TIGHTENING:
        return Objection.NO_TIGHTENING
    if is_undone and not is_curve:
        return Objection.CANCELLED
    if verdict.challenge and (not label or is_good(label)):
        return Objection.CHALLENGE
    if record.fault or any(finding.label == "faulty" and finding.check == "record" for finding in verdict.findings):
        return Objection.INCOMPLETE
    if label:
        return None
    if isinstance(record, Curve) and record.controller is Outcome.NOK:
        return Objection.CONTROLLER
    if is_undone:
        return Objection.UNDONE
    if verdict.attempt > 1:
        return Objection.REWORK
    return _objection_of_checks(record, verdict)


def _objection_of_checks(record: Record, verdict: Verdict) -> Objection | None:
    """Return what the findings hold against a record. Those in shadow count like any other."""
    alarmed = {finding.check for finding in verdict.findings if finding.outcome in (Outcome.NOK, Outcome.WARN)}
    if "limits" in alarmed:
        return Objection.LIMITS
    if "part" in alarmed:
        return Objection.AGAINST_PLAN
    if alarmed:
        return Objection.ALARM
    was_refused = any(
        finding.outcome is Outcome.UNJUDGED and finding.label not in _BLAMELESS and finding.check not in _OF_THE_STATION
        for finding in verdict.findings
    )
    if isinstance(record, Curve):
        return Objection.INCOMPLETE if was_refused else None
    # A row with a gap is still a row, unless a check could do nothing with it.
    gaps = [isinstance(value, float) and not math.isfinite(value) for value in record.values.values()]
    return Objection.INCOMPLETE if all(gaps) or (any(gaps) and was_refused) else None


def undone_bolts(curves: Iterable[JudgedRecord]) -> set[int]:
    """Return the tightenings that were later loosened or done again, given one tool's records, oldest first."""
    undone: set[int] = set()
    standing: dict[str | int, dict[str, int]] = {}  # the latest tightening, by part and position
    for seq, record, verdict in curves:
        if not isinstance(record, Curve) or record.operation not in (TIGHTENING, LOOSENING):
            continue
        bolts = standing.setdefault(verdict.part or verdict.visit, {})
        if record.operation == TIGHTENING:
            earlier = bolts.pop(verdict.position, None)  # so that the newest is last
            if earlier and verdict.attempt > 1:
                undone.add(earlier)
            bolts[verdict.position] = seq
        elif verdict.position in bolts:
            undone.add(bolts[verdict.position])
        elif verdict.visit and not verdict.position:  # the station could not tell which of the part's bolts it was
            undone.update(bolts.values())
        elif bolts and not verdict.visit:
            undone.add(next(reversed(bolts.values())))
    return undone
