"""The rows of an export: the selected records, each with what became of it later."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.events import Decision, Entry, Label, PartClosed
from lineside.core.records import Curve, Outcome, Reading, Record, Verdict
from lineside.journal.format import PART_KINDS, RECORD_KINDS
from lineside.journal.found import Acknowledgement, FoundRecord
from lineside.journal.loading import StoredRow
from lineside.journal.search import Search
from lineside.journal.selection import Selection

_PAGE_ROWS = 512  # read in one transaction


class Item(Struct, frozen=True, kw_only=True):
    """One row of an export."""

    entry: Entry
    record: Record | None  # without samples. None for a part with something wrong that none of its records shows
    verdict: Verdict
    part: str
    values: dict[str, float | str] = {}  # by channel, with those that were measured on a curve
    units: dict[str, str] = {}
    closed: PartClosed | None  # the newest verdict of its part
    label: Label | None = None
    acknowledged: Acknowledgement | None
    decision: Decision | None
    cancelled: bool = False

    @property
    def part_outcome(self) -> Outcome | None:
        return self.closed.outcome if self.closed else None

    def released_by(self) -> str:
        """Return who released its part, if anybody did."""
        if self.decision and self.decision.fate in ("released", "scrapped", "undecided"):
            return self.decision.by if self.decision.fate == "released" else ""
        return self.closed.released_by if self.closed else ""

    def models(self) -> list[str]:
        """Return the SHA-256 of each model that judged it."""
        return list(dict.fromkeys([finding.model for finding in self.verdict.findings if finding.model]))


def selected_items(search: Search, selection: Selection) -> Iterator[Item]:
    """Return the rows in the journal's order, up to its newest entry now. Raises UserError for an unknown station."""
    if selection.station and selection.station not in (known := search.choices().stations):
        raise UserError(f"there is no station {selection.station!r} in the journal, only {', '.join(known)}")
    return _pages(search, selection, search.journal.newest_seq())


def _pages(search: Search, selection: Selection, newest_seq: int) -> Iterator[Item]:
    """Yield the rows a page at a time, so that no transaction stays open while they are written."""
    asks_for_records = (selection.source, selection.position, selection.label) != (None, None, None)
    kinds, after = RECORD_KINDS if asks_for_records else PART_KINDS, 0
    while True:
        with search.journal.snapshot():
            seqs = search.finder(selection, kinds, after=after).seqs(_PAGE_ROWS, newest_first=False, through=newest_seq)
            items = list(_items(search, search.journal.stored_rows(seqs)))
        if not seqs:
            return
        yield from items
        after = seqs[-1]


def _items(search: Search, rows: Sequence[StoredRow]) -> Iterator[Item]:
    records = iter(search.reactions.of_records([row for row in rows if row.verdict]))
    for row in rows:
        if row.verdict:
            yield _of_record(row.entry, next(records))
        elif row.is_part and (item := _of_part(search, row)):
            yield item


def _of_record(entry: Entry, found: FoundRecord) -> Item:
    record = entry.event
    assert isinstance(record, Curve | Reading)
    return Item(
        entry=entry,
        record=record,
        verdict=found.verdict,
        part=found.serial,
        values={**found.numbers, **record.values},
        units=record.all_units(),
        closed=found.part.event if found.part else None,
        label=found.label.event if found.label else None,
        acknowledged=found.acknowledged,
        decision=found.decision.event if found.decision else None,
        cancelled=found.cancelled,
    )


def _of_part(search: Search, row: StoredRow) -> Item | None:
    """Return a row for a part whose final verdict holds something against it that none of its records shows."""
    closed = row.entry.event
    assert isinstance(closed, PartClosed)
    against = [finding for finding in closed.findings if finding.outcome is not Outcome.OK]
    if not against:
        return None
    verdicts = [own.verdict for own in search.journal.stored_rows(closed.record_seqs) if own.verdict]
    shown = {(finding.check, finding.label) for verdict in verdicts for finding in verdict.findings}
    if all((finding.check, finding.label) in shown for finding in against):
        return None
    verdict = closed.as_verdict()
    if verdicts:
        verdict = replace(verdict, program=closed.program or verdicts[-1].program, config=verdicts[-1].config)
    [part] = search.reactions.of_parts([row])
    return Item(
        entry=row.entry,
        record=None,
        verdict=verdict,
        part=closed.part,
        closed=closed,
        acknowledged=search.reactions.ack_of_whole_part(part.visit),
        decision=part.decision.event if part.decision else None,
    )


def with_samples(items: Iterator[Item], search: Search) -> Iterator[Item]:
    """Give each curve its samples, one at a time."""
    for item in items:
        if isinstance(item.record, Curve):
            item = replace(item, record=search.curve(item.entry.seq) or item.record)
        yield item
