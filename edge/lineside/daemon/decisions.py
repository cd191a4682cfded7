"""Finds the one part that a person's decision is about."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.events import Decision, PartClosed
from lineside.core.records import Outcome
from lineside.core.status import PartStatus
from lineside.journal.format import PART_KINDS
from lineside.journal.reader import Journal
from lineside.journal.rows import Row, visit_of


class DecisionSubject(Struct, frozen=True):
    """A visit of a part, or a record that stands alone, that a decision could be about."""

    station: str
    visit: int
    name: str
    good: bool
    challenge: bool


def subject_at_station(station: str, part: PartStatus) -> DecisionSubject:
    """Return a part that the station has or remembers, as the subject of a decision."""
    return DecisionSubject(station, part.visit, part.name, _leaves_by_itself(part), part.challenge)


def _leaves_by_itself(part: PartStatus | PartClosed) -> bool:
    """Whether the part may leave without anybody's release."""
    return part.release is Outcome.OK and part.outcome is not Outcome.NOK and not part.released_by


def subjects_in_journal(data_dir: Path, stations: Sequence[str], decision: Decision) -> list[DecisionSubject]:
    """Return, for each station, the newest part that the decision names. This blocks."""
    with Journal(data_dir) as journal:
        return [subject for station in stations if (subject := _newest(journal, station, decision))]


def _newest(journal: Journal, station: str, decision: Decision) -> DecisionSubject | None:
    """Return the station's newest part or lone record that has the decision's visit or serial number."""
    rows: Iterable[Row]
    if decision.visit:
        rows = filter(None, [journal.newest_of_visit(decision.visit)])
    else:
        rows = journal.rows(kinds=PART_KINDS, station=station, part=decision.part, newest_first=True, bulk=False)
    for entry, verdict in rows:
        closed = entry.event
        if entry.station == station and isinstance(closed, PartClosed):
            return DecisionSubject(
                station, visit_of(entry.seq, closed), closed.part, _leaves_by_itself(closed), closed.challenge
            )
        if entry.station == station and verdict and not verdict.visit:
            good = verdict.outcome in (Outcome.OK, Outcome.WARN)
            return DecisionSubject(station, entry.seq, verdict.part, good, verdict.challenge)
    return None


def pinned(decision: Decision, subjects: Sequence[DecisionSubject]) -> tuple[str, Decision]:
    """Return the station, and the decision with its part's visit and name. Raises UserError if it cannot stand."""
    if not subjects:
        if decision.part or decision.visit:
            raise UserError(f"no part is known as {decision.part or decision.visit!r}")
        raise UserError("no part is at the station: give its serial number")
    if len(subjects) > 1:
        raise UserError(f"name the station: {', '.join(subject.station for subject in subjects)}")
    [subject] = subjects
    name = subject.name or "the part"
    if subject.challenge:
        raise UserError(f"{name} is a challenge part, which is never released and needs no decision")
    if decision.fate == "released" and subject.good:
        raise UserError(f"{name} is not held, so there is nothing to release")
    return subject.station, replace(decision, visit=subject.visit, part=subject.name)
