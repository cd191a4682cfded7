"""The curves that a person has chosen to teach from, each with whether it would be learned."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lineside.checks.tightening.learned import MIN_GOOD
from lineside.config.taught_file import LearnedCurves
from lineside.core.errors import UserError
from lineside.core.records import Curve, Finding, Outcome
from lineside.files.labels import is_good
from lineside.files.learnable import Objection, objection, undone_bolts
from lineside.journal.finder import MAX_SEQ
from lineside.journal.format import json_list
from lineside.journal.found import FoundRecord
from lineside.journal.loading import StoredRow
from lineside.journal.search import Search
from lineside.journal.selection import Period, Selection
from lineside.reports.printing.words import counted, local
from lineside.teaching.subjects import Subject

DEFAULT_CURVES = 500  # as many as a person can still look through
MAX_CURVES = 5000  # more teach hardly better, and training would take the memory of a small box
_LATEST_LOOSENINGS = 5000  # that are looked at, from the stretch's beginning on


class StretchChoice(Struct, frozen=True, kw_only=True):
    """Which of a program's tightenings. All conditions must hold, and of those that meet them the newest are taken."""

    periods: tuple[Period, ...] = ()
    from_part: str = ""  # a serial number; both ends count
    to_part: str = ""
    first_seq: int = 1
    last_seq: int = MAX_SEQ
    since_change: bool = False  # from the first bolt of the newest "the process has changed"
    newest: int = DEFAULT_CURVES


class ChosenCurve(Struct, frozen=True):
    """One tightening of a stretch."""

    record: FoundRecord
    label: str  # a person's, or ""
    objection: Objection | None  # why it is not learned from

    def is_learned_as_good(self) -> bool:
        return not self.objection and (not self.label or is_good(self.label))

    def had_an_alarm(self) -> bool:
        return any(finding.outcome in (Outcome.NOK, Outcome.WARN) for finding in self.record.verdict.findings)

    def words(self) -> str:
        """Return what training does with it."""
        if self.objection:
            return f"left out: {self.objection.value}"
        if not self.label:
            return "taken as good"
        return "good, as a person said" if is_good(self.label) else f"learned as the fault {self.label}"


class ChosenCurves(Struct, frozen=True):
    """A stretch of one program's tightenings, oldest first."""

    subject: Subject
    curves: list[ChosenCurve]
    has_older: bool  # that meet the conditions too, but are more than was asked for

    def good(self) -> list[ChosenCurve]:
        return [curve for curve in self.curves if curve.is_learned_as_good()]

    def alarms(self) -> list[ChosenCurve]:
        """Return those that are left out only because nobody has reviewed their alarm."""
        return [curve for curve in self.curves if curve.objection is Objection.ALARM]

    def curves_needed(self) -> int:
        return max(MIN_GOOD - len(self.good()), 0)

    def good_by_position(self) -> dict[str, int]:
        """Return how many good curves each position has, also where that is none."""
        counts = Counter(curve.record.verdict.position for curve in self.good())
        positions = {curve.record.verdict.position for curve in self.curves} - {""}
        return {position: counts[position] for position in sorted(positions, key=lambda name: (len(name), name))}

    def needed_by_position(self) -> dict[str, int]:
        """Return how many more good curves each position would need for a model of its own, where that is any."""
        counts = self.good_by_position()
        if len(counts) < 2:
            return {}
        return {position: MIN_GOOD - count for position, count in counts.items() if count < MIN_GOOD}

    def numbers(self) -> LearnedCurves:
        """Return which curves training takes, and as what."""
        return LearnedCurves(
            first_seq=self.curves[0].record.seq,
            last_seq=self.curves[-1].record.seq,
            left_out=[curve.record.seq for curve in self.curves if curve.objection],
            faults=[one.record.seq for one in self.curves if not one.objection and not one.is_learned_as_good()],
        )

    def extent(self) -> str:
        """Return where it begins and ends, such as "records 12 to 480, 2027-01-04 06:10 to 2027-01-04 09:55"."""
        if not self.curves:
            return "no records"
        first, last = self.curves[0].record, self.curves[-1].record
        times = " to ".join(local(record.time_s, "%Y-%m-%d %H:%M") for record in (first, last))
        return f"records {first.seq} to {last.seq}, {times}"

    def tally(self) -> list[str]:
        """Return in sentences what would be learned, and what is left out and why."""
        good, learned = self.good(), [curve for curve in self.curves if not curve.objection]
        by_people = sum(bool(curve.label) for curve in good)
        said = []
        if good:
            assumed = len(good) - by_people
            said.append(f"{counted(len(good), 'good curve')}: {assumed} assumed, {by_people} labelled by people.")
        if faults := Counter(curve.label for curve in learned if not curve.is_learned_as_good()):
            said.append(f"Labelled faults: {', '.join(f'{count} {label}' for label, count in faults.most_common())}.")
        return said + self.left_out()

    def left_out(self) -> list[str]:
        """Return a sentence for each reason why curves are not learned from."""
        reasons = Counter(curve.objection for curve in self.curves if curve.objection)
        return [f"Left out: {count} {why.value}." for why, count in reasons.most_common()]


def read_stretch(search: Search, subject: Subject, choice: StretchChoice) -> ChosenCurves:
    """Return the chosen tightenings, without their samples. Raises UserError if the choice names what is not there."""
    if not 1 <= choice.newest <= MAX_CURVES:
        raise UserError(f"a stretch has from 1 to {MAX_CURVES} curves")
    with search.journal.snapshot():
        first_seq, last_seq = _bounds(search, subject, choice)
        finder = search.finder(replace(subject.selection(), periods=choice.periods), ["curve"], after=first_seq - 1)
        seqs = finder.seqs(choice.newest + 1, newest_first=True, through=last_seq)
        rows = search.journal.stored_rows(seqs[: choice.newest])
        return ChosenCurves(subject, _sorted_out(search, subject, rows), len(seqs) > choice.newest)


def _sorted_out(search: Search, subject: Subject, rows: Sequence[StoredRow]) -> list[ChosenCurve]:
    if not rows:
        return []
    seqs = [row.entry.seq for row in rows]
    query = "SELECT seq FROM samples WHERE seq IN (SELECT value FROM json_each(?))"
    with_samples = {seq for (seq,) in search.journal.query(query, [json_list(seqs)])}
    undone = _undone(search, subject, rows)
    curves = []
    for row, found in zip(rows, search.reactions.of_records(rows), strict=True):
        assert isinstance(row.entry.event, Curve)
        label = found.label.event.label if found.label else ""
        why = objection(row.entry.event, found.verdict, label, found.seq in undone)
        if found.seq not in with_samples and why in (None, Objection.ALARM):
            why = Objection.INCOMPLETE
        if why is Objection.ALARM and found.decision and found.decision.event.fate == "scrapped":
            why = Objection.SCRAPPED
        if why is not Objection.NO_TIGHTENING:
            curves.append(ChosenCurve(found, label, why))
    return curves


def _undone(search: Search, subject: Subject, rows: Sequence[StoredRow]) -> set[int]:
    """Return which of these bolts were undone. A loosening can come after the stretch, and under another program."""
    journal = search.journal
    finder = search.finder(Selection(source=subject.source), ["curve"], after=rows[0].entry.seq)
    shapes = {number: journal.loader.shape(number) for number in finder.shapes}
    finder.shapes = [
        number for number, shape in shapes.items() if not shape.is_measurement or _is_rework(shape.verdict)
    ]
    later = journal.stored_rows(finder.seqs(_LATEST_LOOSENINGS, newest_first=False))
    # A loosening that names no part undoes the bolt before it, which may be one of another program.
    any_curve = search.finder(Selection(source=subject.source), ["curve"])
    unnamed = [row.entry.seq for row in later if row.verdict and not row.verdict.visit and not row.shape.is_measurement]
    before = journal.stored_rows([seq for one in unnamed for seq in any_curve.seqs(1, True, through=one - 1)])
    by_seq = {row.entry.seq: row for row in (*rows, *later, *before)}
    return undone_bolts(
        (seq, row.entry.event, row.verdict)
        for seq, row in sorted(by_seq.items())
        if row.verdict and isinstance(row.entry.event, Curve)
    )


def _is_rework(shared_of_verdict: dict[str, int]) -> bool:
    return shared_of_verdict.get("attempt", 0) > 1


def _bounds(search: Search, subject: Subject, choice: StretchChoice) -> tuple[int, int]:
    """Return the first and the last number in the journal that the choice allows."""
    first_seq, last_seq = choice.first_seq, choice.last_seq
    if choice.from_part:
        first_seq = max(first_seq, _seq_of_part(search, subject, choice.from_part, newest=False))
    if choice.to_part:
        last_seq = min(last_seq, _seq_of_part(search, subject, choice.to_part, newest=True))
    if choice.since_change:
        latest = read_stretch(search, subject, StretchChoice(newest=MAX_CURVES))
        if not (change := newest_change(latest.curves)):
            raise UserError(f"no finding on {subject.words()} says that the process has changed")
        first_seq = max(first_seq, change.first_seq)
    if first_seq > last_seq:
        raise UserError("the stretch ends before it begins")
    return first_seq, last_seq


def _seq_of_part(search: Search, subject: Subject, serial: str, newest: bool) -> int:
    finder = search.finder(Selection(source=subject.source, serial=serial.strip()), ["curve"])
    if not (seqs := finder.seqs(1, newest_first=newest)):
        raise UserError(f"{subject.source} has tightened no part {serial!r}; give the whole serial number")
    return seqs[0]


class RedStretch(Struct, frozen=True):
    """A run of bolts that were red in the same way."""

    first_seq: int
    last_seq: int
    model_sha256: str  # that found them red
    words: str


def newest_change(curves: Sequence[ChosenCurve]) -> RedStretch | None:
    """Return the newest change of the process that a finding on these curves speaks of."""
    reds = [(curve.record, finding) for curve in curves if (finding := _red_finding(curve.record))]
    for place, (record, finding) in reversed(list(enumerate(reds))):
        if change := finding.details.get("process_changed"):
            run = [one for one, _ in reds[: place + 1] if change["position"] in ("", one.verdict.position)]
            # The count leaves out rework and bolts with faults of their own, so the run may have begun earlier still.
            possible = run[: max(len(run) - change["bolts"], 0) + 1]
            named = [
                one for one in possible if change["since"] in (f"part {one.serial}", f"record {one.verdict.record}")
            ]
            words = f"{change['bolts']} bolts have been red in the same way since {change['since']}: {change['way']}."
            first = (named or possible)[-1]
            of_its_part = [one.seq for one in run if first.visit and one.visit == first.visit]
            return RedStretch(min(of_its_part, default=first.seq), record.seq, finding.model, words)
    return None


def _red_finding(record: FoundRecord) -> Finding | None:
    """Return the active tightening check's finding, if that is an alarm."""
    findings = (one for one in record.verdict.findings if one.check == "tightening" and not one.shadow)
    return next((one for one in findings if one.outcome in (Outcome.NOK, Outcome.WARN)), None)
