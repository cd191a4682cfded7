"""A journal as a file of records, with the labels that people gave them."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct, structs

from lineside.core.errors import UserError
from lineside.core.events import ReadingUndone
from lineside.core.records import Curve, Reading, Record, program_key
from lineside.files.labels import GOOD, Labelled, is_good
from lineside.files.learnable import JudgedRecord, Objection, objection, undone_bolts
from lineside.journal.format import RECORD_KINDS
from lineside.journal.reader import Journal

_BATCH = 256


class TrainingRange(Struct, frozen=True, kw_only=True):
    """Which records to learn from. What is left out is not asked about."""

    since_s: float | None = None
    until_s: float | None = None
    programs: tuple[str, ...] = ()

    def has_program(self, program: str) -> bool:
        """Whether this program is wanted. `7` and `007` are one."""
        return not self.programs or program_key(program) in map(program_key, self.programs)


def choose_source(journal: Journal, source: str | None, *, curves: bool = False, station: str | None = None) -> str:
    """Return the source that was named, or else the only one that fits. Raises UserError."""
    sources = journal.sources()
    if not sources:
        raise UserError(f"{journal.path}: the journal holds no records yet")
    if source is not None:
        if source not in sources:
            raise UserError(f"{journal.path}: there are no records of {source!r}, only of {', '.join(sources)}")
        return source
    fitting = [name for name, kind in sources.items() if kind == "curve" or not curves] or list(sources)
    if station is not None:
        fitting = [name for name in fitting if any(journal.rows(source=name, station=station, limit=1))] or fitting[:1]
    if len(fitting) > 1:
        raise UserError(f"{journal.path}: it holds records of {', '.join(fitting)}; pick one with --source")
    return fitting[0]


def judged_in(
    journal: Journal, source: str | None, since_s: float | None = None, until_s: float | None = None
) -> Iterator[JudgedRecord]:
    """Yield each record with the id, part and program that it was judged under, which a scanner may have given."""
    for entry, verdict in journal.rows(kinds=RECORD_KINDS, source=source, since_s=since_s, until_s=until_s):
        if verdict and isinstance(record := entry.event, Curve | Reading):
            named = {"id": verdict.record, "part": verdict.part, "program": verdict.program, "source": verdict.source}
            yield entry.seq, structs.replace(record, **named, position=verdict.position), verdict


def records_in(path: Path, source: str | None, *, mixed: bool, curves: bool) -> Iterator[list[Record]]:
    """Yield a journal's records in batches: those of one source, or with `mixed` and no `source`, those of all."""
    with Journal(path) as journal:
        if source is not None or not mixed:
            source = choose_source(journal, source, curves=curves)
        records = (record for _, record, _ in judged_in(journal, source))
        while batch := list(islice(records, _BATCH)):
            yield batch


def labelled_in(journal: Journal, source: str, wanted: TrainingRange) -> Iterator[tuple[Record, Labelled | Objection]]:
    """Yield each wanted record with what it is learned as, or with why it is not. A part's records are one group."""
    labels, undone = journal.labels(), undone_in(journal, source, wanted.since_s)
    for seq, record, verdict in judged_in(journal, source, wanted.since_s, wanted.until_s):
        if wanted.has_program(record.program):
            label = labels.get(seq, "")
            yield record, objection(record, verdict, label, seq in undone) or learned_as(label, record.part, seq)


def learned_as(label: str, part: str, seq: int) -> Labelled:
    """Return what a record is learned as, given its label in the journal or "". All words for good are one label."""
    return Labelled(GOOD if not label or is_good(label) else label, part, seq, is_assumed=not label)


def undone_in(journal: Journal, source: str, since_s: float | None = None) -> set[int]:
    """Return the readings that were cancelled and the bolts that were undone, however much later."""
    cancellations = (entry.event for entry, _ in journal.rows(kinds=["reading-undone"], since_s=since_s))
    rows = journal.rows(kinds=["curve"], source=source, since_s=since_s, bulk=False)
    curves = ((entry.seq, entry.event, verdict) for entry, verdict in rows if verdict and type(entry.event) is Curve)
    return undone_bolts(curves) | {event.record_seq for event in cancellations if isinstance(event, ReadingUndone)}
