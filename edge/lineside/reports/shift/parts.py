"""Counts a station's parts, and what has become of them.

A part belongs to the shift in which it got its first verdict at this station, however often it comes back. So the
shifts' counts add up to the number of parts that there are.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from lineside.core.records import Finding, Outcome
from lineside.journal import scan
from lineside.journal.conditions import serial_key
from lineside.journal.format import RECORD_KINDS
from lineside.journal.found import FoundPart
from lineside.journal.loading import StoredShape
from lineside.journal.visits import visits_of_serials
from lineside.reports import results
from lineside.reports.results import PartResult
from lineside.reports.setups import part_number
from lineside.reports.shift.scope import Scope

_FATES = ("released", "scrapped", "reworked", "false alarm")


class PartFigures(Struct, kw_only=True):
    """The parts of one part number, or of all."""

    part_number: str = ""
    parts: int = 0
    first_pass: int = 0  # passed at their first visit, with no rework
    not_fully_judged: int = 0  # of those, since a check was learning or only recording
    first_pass_yield: float | None = None  # from 0 to 1; None if no part was judged
    results: dict[PartResult, int] = {}  # where they stand now; these add up to `parts`

    def add(self, first_result: PartResult, result: PartResult, count: int) -> None:
        """Count parts, by how their first visit went and by where they stand now."""
        self.parts += count
        self.results[result] = self.results.get(result, 0) + count
        # To leave these out would not be neutral: meanwhile the other checks went on rejecting parts.
        if first_result is PartResult.PASSED_UNJUDGED:
            self.not_fully_judged += count
        if first_result in (PartResult.GOOD, PartResult.PASSED_UNJUDGED):
            self.first_pass += count
        self.first_pass_yield = self.first_pass / self.parts if self.parts > self.not_fully_judged else None


class Production(Struct, frozen=True, kw_only=True):
    """What a station built. Challenge parts are no part of it."""

    total: PartFigures
    by_part_number: list[PartFigures]
    lone_records: int  # how many of the parts are records that stand alone, at a station that knows no parts
    repeat_visits: int  # in this shift, of any part that had been here before
    from_earlier_shifts: int  # parts that came back, and are counted in the shift that first had them


class _Alike(NamedTuple):
    """What parts that are counted together have in common."""

    config: str  # the SHA-256 of the one in force at their first visit
    variant: str
    first_result: PartResult
    result: PartResult


def production(scope: Scope) -> Production:
    """Count the parts that got their first verdict in the period."""
    counts = _lone_records(scope)
    lone_records, repeat_visits, from_earlier_shifts = counts.total(), 0, set()
    for visit, visits in _visits_with_their_parts(scope):
        if visit.visit == visits[0].visit:
            counts[_of_part(scope, visits)] += 1
        else:
            repeat_visits += 1
            if not scope.period.since_s <= visits[0].time_s < scope.period.until_s:
                from_earlier_shifts.add(serial_key(visit.serial))

    total, by_number = PartFigures(), dict[str, PartFigures]()
    for alike, count in counts.items():
        number = part_number(scope.setups.config(alike.config), scope.station, alike.variant)
        for figures in (total, by_number.setdefault(number, PartFigures(part_number=number))):
            figures.add(alike.first_result, alike.result, count)
    return Production(
        total=total,
        by_part_number=[by_number[number] for number in sorted(by_number)],
        lone_records=lone_records,
        repeat_visits=repeat_visits,
        from_earlier_shifts=len(from_earlier_shifts),
    )


def _first_result(by_station: PartResult, result: PartResult) -> PartResult:
    """Return how a part's only visit went. What a person has scrapped or reworked was not good after all."""
    return result if result in (PartResult.SCRAPPED, PartResult.MARKED_REWORKED) else by_station


def _of_part(scope: Scope, visits: Sequence[FoundPart]) -> _Alike:
    first, had_rework = visits[0], [results.had_rework(scope.search, visit) for visit in visits]
    result = results.of_part(visits, any(had_rework))
    first_result = PartResult.REWORKED if had_rework[0] else results.of_visit(first)
    if len(visits) == 1:
        first_result = _first_result(first_result, result)
    return _Alike(
        scope.setups.sha256_at(first.visit), first.closed.variant if first.closed else "", first_result, result
    )


def _lone_records(scope: Scope) -> Counter[_Alike]:
    """Count the records that stand alone, by their shapes. Loosenings and cancelled readings are left out."""

    def by_shape(fate: str | None) -> Counter[int]:
        selection = scope.selection(measurements_only=True, fate=fate)
        return scope.search.finder(selection, RECORD_KINDS, of_parts=True).counts()[0]

    by_fate: dict[str | None, Counter[int]] = {fate: by_shape(fate) for fate in _FATES}
    by_fate[None] = by_shape(None) - sum(by_fate.values(), Counter())
    counts = Counter[_Alike]()
    for fate, shapes in by_fate.items():
        for shape_id, count in shapes.items():
            shape = scope.search.journal.loader.shape(shape_id)
            by_station = results.by_findings(_findings(shape))
            result = results.with_fate(by_station, fate)
            counts[_Alike(shape.verdict["config"], "", _first_result(by_station, result), result)] += count
    return counts


def _findings(shape: StoredShape) -> list[Finding]:
    """Return the findings that a shape's records share, which lack only their reasons and scores."""
    return [Finding(**(shared | {"outcome": Outcome(shared["outcome"])})) for shared in shape.verdict["findings"]]


def _visits_with_their_parts(scope: Scope) -> Iterator[tuple[FoundPart, list[FoundPart]]]:
    """Yield each visit of the period, with all visits of that part to the station, oldest first."""
    search = scope.search

    def load(seqs: Sequence[int]) -> list[FoundPart]:
        return search.reactions.of_parts(search.journal.stored_rows(seqs))

    for seqs in scan.pages(search.finder(scope.selection(challenge=False), ["part"], of_parts=True)):
        page = load(seqs)
        related = visits_of_serials(search, scope.station, [visit.serial for visit in page if visit.serial])
        by_serial: dict[str, list[FoundPart]] = {}
        for visit in sorted([*page, *load(list(set(related).difference(seqs)))], key=lambda one: one.visit):
            by_serial.setdefault(serial_key(visit.serial), []).append(visit)
        for visit in page:
            visits = by_serial[serial_key(visit.serial)] if visit.serial else [visit]
            yield visit, visits
