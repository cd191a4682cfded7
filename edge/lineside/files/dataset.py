"""Records with their labels, for training."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.records import Record, program_key
from lineside.files import history
from lineside.files.batch import Batch
from lineside.files.curve_columns import holds_curves
from lineside.files.history import TrainingRange
from lineside.files.labels import GOOD, Labelled, is_good, is_struck_out, one_spelling, read_labels
from lineside.files.learnable import Objection
from lineside.files.left_out import LeftOut
from lineside.files.options import DEFAULTS, ReadOptions
from lineside.files.own_export import exported_records, is_own_export
from lineside.files.readings import NOT_CHANNELS, readings_in
from lineside.files.records import Allowance, Paths, expand, read_file
from lineside.files.sheet import TableReader
from lineside.journal.reader import Journal, is_journal

_Listed = tuple[Record, Labelled | Objection | None]  # None for a record that the labels do not list

_EVERYTHING = TrainingRange()
_UNLISTED = "without a label"


class Dataset(Struct, frozen=True):
    """Records to learn from. Each list has one item for each record."""

    records: list[Record]
    labels: list[str] | None  # None when nobody has labelled any, and all are taken as good
    groups: list[str] | None  # None when no groups are given. A record without one is its own group
    not_learned: dict[str, int] = {}  # how many records were left out, by a reason that follows the count
    left_out: str = ""  # a sentence about the rows that gave no record, if there were any
    journal_numbers: list[int] | None = None  # if any come from a journal; 0 for the others
    assumed: frozenset[int] = frozenset()  # the places of those that nobody labelled, and that are taken as good

    @property
    def unlisted(self) -> int:
        """How many records were left out in all."""
        return sum(self.not_learned.values())


def read_labelled(
    paths: Paths,
    options: ReadOptions = DEFAULTS,
    labels: Path | str | None = None,
    label_column: str | None = None,
    *,
    curves: bool = False,
    wanted: TrainingRange = _EVERYTHING,
    good: str | None = None,
) -> Dataset:
    """Read records and their labels. Raises UserError if there are none.

    The label column and a `group` column are taken out of the records' values. `curves` insists on curves. `good` is
    the label of good parts, if the user has named one.
    """
    if labels and label_column:
        raise UserError("give either --labels or --label-column, not both")
    by_id = read_labels(labels, options) if labels else None
    unpadded = {program_key(name): name for name in by_id or ()}  # a spreadsheet turns 007 into 7

    def listed_id(record: Record) -> str:
        if by_id is None or record.id in by_id or len(unpadded) < len(by_id):  # or the zeros tell ids apart
            return record.id
        return unpadded.get(program_key(record.id), record.id)

    def with_labels(path: Path) -> Iterator[_Listed]:
        if is_journal(path):
            with Journal(path) as journal:
                source = history.choose_source(journal, options.source, curves=curves)
                for record, given in history.labelled_in(journal, source, wanted):
                    is_no_work = given in (Objection.CANCELLED, Objection.NO_TIGHTENING)
                    yield record, given if by_id is None or is_no_work else by_id.get(listed_id(record))
        elif wanted.since_s is not None or wanted.until_s is not None:
            raise UserError(f"{path}: --since and --until go by the box's clock, so they need a journal")
        elif label_column:
            yield from _by_column(TableReader(path, options, tally), label_column)
        else:
            for record in _to_learn_from(read_file(path, options, tally, curves=curves), tally, by_id is not None):
                yield record, Labelled(GOOD, is_assumed=True) if by_id is None else by_id.get(listed_id(record))

    kept: list[tuple[Record, Labelled]] = []
    not_learned: Counter[str] = Counter()
    allowance, tally, some_id = Allowance(), LeftOut(), ""
    for record, given in (pair for path in expand(paths) for pair in with_labels(path)):
        if not wanted.has_program(record.program):
            continue
        some_id = some_id or record.id
        if not isinstance(given, Labelled):
            not_learned[given.value if given else _UNLISTED] += 1
        elif is_struck_out(given.label):
            not_learned[Objection.STRUCK_OUT.value] += 1
        else:
            allowance.take(record)
            kept.append((record, given))
    if not kept and by_id and some_id:
        raise UserError(f"{labels}: none of its ids, such as {next(iter(by_id))!r}, is a record's, such as {some_id!r}")
    if not kept:
        raise UserError(_why_none(not_learned, wanted))
    if by_id is not None:
        _refuse_repeated_ids([listed_id(record) for record, _ in kept])
    return replace(dataset_of(kept, good), not_learned=dict(not_learned), left_out=tally.sentence())


def dataset_of(kept: Sequence[tuple[Record, Labelled]], good: str | None = None) -> Dataset:
    """Put labelled records together. `good` is the label of good parts, if the user has named one."""
    assumed = frozenset(place for place, (_, given) in enumerate(kept) if given.is_assumed)
    numbers = [given.journal_number for _, given in kept]
    groups = [given.group or f"(record {row + 1})" for row, (_, given) in enumerate(kept)]
    labels = [given.label for _, given in kept]
    if good is not None and assumed and len(assumed) < len(kept):  # or the assumed ones would count as a fault
        labels = [good if is_good(label, also=good) else label for label in labels]
    return Dataset(
        records=[record for record, _ in kept],
        labels=one_spelling(labels) if len(assumed) < len(kept) else None,
        groups=groups if any(given.group for _, given in kept) else None,
        journal_numbers=numbers if any(numbers) else None,
        assumed=assumed,
    )


def _to_learn_from(batches: Iterable[Batch], tally: LeftOut, are_labelled: bool) -> Iterator[Record]:
    """Yield the records but for those that an export sets aside, or shows with an alarm where nobody labelled them."""
    sources: set[str] = set()
    for batch in batches:
        for index, record in enumerate(batch.records):
            sources.add(record.source)
            if len(sources) > 1:
                raise UserError(f"the file holds records of {', '.join(sorted(sources))}; pick one with --source")
            if index in batch.set_aside:
                tally.add(batch.set_aside[index])
            elif index in batch.rejected and not are_labelled:
                tally.add("that the line rejected")
            elif index in batch.alarmed and not are_labelled:
                tally.add(Objection.ALARM.value)
            else:
                yield record


def _why_none(not_learned: Counter[str], wanted: TrainingRange) -> str:
    if not not_learned and wanted != _EVERYTHING:
        return "no record is of that program and time: look at --program, --since and --until"
    said = f"none of the {not_learned.total():,} records has a label or can be taken as good"
    reasons = "; ".join(f"{count:,} {why}" for why, count in not_learned.most_common())
    return f"{said}: {reasons}" if reasons else said


def _refuse_repeated_ids(ids: list[str]) -> None:
    for name, count in Counter(ids).most_common(1):
        if count > 1:
            raise UserError(f"two records have the id {name!r}, so the labels cannot tell them apart")


def _by_column(sheet: TableReader, label_column: str) -> Iterator[_Listed]:
    name = sheet.require(label_column)
    is_export = is_own_export(sheet)
    if name in NOT_CHANNELS or (not is_export and holds_curves(sheet, prefer_readings=True)):
        raise UserError(f"{sheet.path}: column {name!r} cannot hold the labels here; list them in a file for --labels")
    batches = (exported_records if is_export else readings_in)(sheet, (name, "group"))
    for record in _to_learn_from(batches, sheet.tally, are_labelled=True):
        label, group = str(record.values.pop(name)), str(record.values.pop("group", ""))
        record.units.pop(name, None)
        yield record, Labelled(label, group) if label and not record.fault else None
