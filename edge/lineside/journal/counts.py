"""Counts parts, findings and alarms for each period of a selection, such as the plant's days or shifts.

Each function returns one result for each of the selection's periods, or a single one if it has none.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.records import Outcome
from lineside.journal.format import PART_KINDS, RECORD_KINDS
from lineside.journal.loading import CheckSubject, StoredShape
from lineside.journal.search import Search
from lineside.journal.selection import Selection

ShapeCounts = list[tuple[StoredShape, int]]


class PartCounts(Struct):
    """Challenge parts are counted only in `challenges`."""

    parts: int = 0
    outcomes: dict[Outcome, int] = {}  # the newest of each
    first_pass: int = 0  # `ok` or `warn` without rework
    reworked: int = 0
    bypassed: int = 0
    challenges: int = 0
    fates: dict[str, int] = {}  # by people's newest decision


class CheckKey(Struct, frozen=True):
    """A check, by what it does. Renaming it changes nothing here, and another model makes it another."""

    kind: str
    sources: tuple[str, ...]
    channel: str
    severity: str
    model: str  # SHA-256
    shadow: bool


class CheckCounts(Struct):
    """What one check said of the records, but for those of challenge parts."""

    check: CheckKey
    station: str  # with the name: what they were called last
    name: str
    outcomes: dict[Outcome, int] = {}  # of records, so each of a drift's counts
    drifts: int = 0  # alarms, of which a drift raises only one
    against_controller_ok: int = 0  # it objected, and the controller did not
    against_controller_nok: int = 0  # the controller objected, and it did not


class Cause(Struct, frozen=True):
    """What alarms were raised for."""

    station: str
    source: str
    check: str  # its kind
    name: str
    label: str
    outcome: Outcome
    shadow: bool


_FATES = ("released", "scrapped", "reworked", "false alarm")


def part_counts(search: Search, selection: Selection) -> list[PartCounts]:
    with search.journal.snapshot():
        periods = [_count_parts(shapes) for shapes in _by_shape(search, selection, PART_KINDS, of_parts=True)]
        for fate in (fate for fate in _FATES if selection.fate in (None, fate)):
            decided = search.finder(replace(selection, fate=fate), PART_KINDS, of_parts=True).counts()
            for counts, by_shape in zip(periods, decided, strict=True):
                if by_shape:
                    counts.fates[fate] = by_shape.total()
    return periods


def _count_parts(shapes: ShapeCounts) -> PartCounts:
    counts = PartCounts()
    for shape, count in shapes:
        if shape.challenge:
            counts.challenges += count
            continue
        outcome = Outcome(shape.outcome or "")
        counts.parts += count
        counts.outcomes[outcome] = counts.outcomes.get(outcome, 0) + count
        if shape.fields.get("reworked"):
            counts.reworked += count
        elif outcome in (Outcome.OK, Outcome.WARN):
            counts.first_pass += count
        if shape.bypassed:
            counts.bypassed += count
    return counts


def check_counts(search: Search, selection: Selection) -> list[list[CheckCounts]]:
    selection = replace(selection, challenge=False)
    with search.journal.snapshot():
        records, alarms = _by_shape(search, selection, RECORD_KINDS), _by_shape(search, selection, ["alarm"])
    return [_count_checks(*period) for period in zip(records, alarms, strict=True)]


def _count_checks(records: ShapeCounts, alarms: ShapeCounts) -> list[CheckCounts]:
    by_key: dict[CheckKey, CheckCounts] = {}
    by_name: dict[tuple[object, ...], CheckCounts] = {}  # an alarm says only what its check was called
    for shape, count in records:
        controller = shape.fields.get("controller")
        for finding in _named_findings(shape):
            subject = shape.checks.get(finding["name"], CheckSubject((shape.source,)))
            model, shadow = finding.get("model", ""), finding.get("shadow", False)
            key = CheckKey(finding["check"], subject.sources, subject.channel, subject.severity, model, shadow)
            counts = by_name[_as_called(shape, finding)] = by_key.setdefault(key, CheckCounts(key, "", ""))
            counts.station, counts.name = shape.station, finding["name"]
            outcome = Outcome(finding["outcome"])
            counts.outcomes[outcome] = counts.outcomes.get(outcome, 0) + count
            if controller == Outcome.OK and outcome in (Outcome.WARN, Outcome.NOK):
                counts.against_controller_ok += count
            elif controller == Outcome.NOK and outcome is Outcome.OK:
                counts.against_controller_nok += count
    for shape, count in alarms:
        for finding in _named_findings(shape):
            if finding["outcome"] == Outcome.WARN and (known := by_name.get(_as_called(shape, finding))):
                known.drifts += count
    return list(by_key.values())


def _named_findings(shape: StoredShape) -> Iterator[dict[str, Any]]:
    """Yield the findings that checks have made, and not the station itself."""
    return (finding for finding in shape.verdict["findings"] if finding.get("name"))


def _as_called(shape: StoredShape, finding: dict[str, Any]) -> tuple[object, ...]:
    return shape.station, finding["name"], finding.get("model"), finding.get("shadow")


def alarm_counts(search: Search, selection: Selection) -> list[Counter[Cause]]:
    """Count alarms by their cause. `most_common` of each result is a Pareto."""
    periods = []
    with search.journal.snapshot():
        for shapes in _by_shape(search, selection, ["alarm"]):
            causes: Counter[Cause] = Counter()
            for shape, count in shapes:
                [finding] = shape.verdict["findings"]
                name, label, shadow = finding.get("name", ""), finding.get("label", ""), finding.get("shadow", False)
                outcome = Outcome(finding["outcome"])
                causes[Cause(shape.station, shape.source, finding["check"], name, label, outcome, shadow)] += count
            periods.append(causes)
    return periods


def _by_shape(
    search: Search, selection: Selection, kinds: Collection[str], of_parts: bool = False
) -> list[ShapeCounts]:
    """Return, for each period, the shapes of the selected entries with their counts, in the order of first use."""
    periods = search.finder(selection, kinds, of_parts).counts()
    return [[(search.journal.loader.shape(shape), counts[shape]) for shape in sorted(counts)] for counts in periods]
