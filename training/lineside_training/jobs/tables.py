"""A job's readings as a table: which columns are of use, and which of them look wrong."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lineside.checks.columns import Column, Columns, category, unit_key
from lineside.core.errors import UserError
from lineside.core.records import Floats, Record, channel_key
from lineside.files.labels import GOOD_WORDS
from lineside_training.jobs.job import Job, TooFew

MAX_COLUMNS = 2000
MAX_CATEGORIES = 50  # text with more values than this is a name or a note
MIN_ROWS_TO_SUSPECT = 20


@dataclass(frozen=True)
class TrainingTable:
    """A job's usable rows and columns, with a warning for all that is left out or looks wrong."""

    columns: Columns  # put `columns.columns` in the card's settings, and the check builds the same matrix
    matrix: Floats  # text as the place of its category; NaN only in optional columns
    kept: NDArray[np.intp]  # for each row, the place of its record in the job
    warnings: list[str]

    @property
    def units(self) -> dict[str, str]:
        return {column.name: column.unit for column in self.columns.columns if column.unit}


def tabulate(job: Job, *, missing: bool = False, warns_of_giveaways: bool = True) -> TrainingTable:
    """Return the job's usable rows and columns. With `missing`, a column may have gaps; without, such rows go.

    A column that tells the label by itself gets a warning, unless `warns_of_giveaways` is off.
    """
    warnings: list[str] = []
    columns = []
    for name, (values, unit) in _by_column(job.records, job.ignore).items():
        column = _column(name, unit, values, len(job.records), missing)
        if isinstance(column, str):
            warnings.append(f"column {name!r} is left out: {column}")
        else:
            columns.append(column)
    if not columns:
        raise TooFew("; ".join(["no column is left to learn from", *warnings[:5]]))
    reader = Columns(columns)
    matrix, faults = reader.matrix(job.records)
    kept = np.flatnonzero([not fault for fault in faults])
    if reasons := Counter(filter(None, faults)):
        why = reasons.most_common(1)[0][0]
        warnings.append(f"{reasons.total():,} of {len(faults):,} rows are left out, most often because {why}")
    if not len(kept):
        raise TooFew(warnings[-1])
    labels = np.asarray(job.labels)[kept]
    for column, values in zip(columns, matrix[kept].T, strict=True):
        if job.good.all() and len(column.categories) > 1 and GOOD_WORDS.intersection(column.categories):
            warnings.append(
                f"column {column.name!r} is learned as a measurement, and all its rows as good. If it holds the "
                f"labels, give it to --label-column"
            )
        elif warns_of_giveaways and _gives_away(values, labels, job.good[kept]):
            warnings.append(
                f"column {column.name!r} gives the label away. If it is only known after the part is judged, "
                f"leave it out with --ignore"
            )
    return TrainingTable(reader, matrix[kept], kept, warnings)


def _by_column(records: Sequence[Record], ignore: Sequence[str]) -> dict[str, tuple[list[float | str], str]]:
    """Return each column's values and its commonest unit, under the first spelling of its name."""
    layouts: dict[tuple[object, ...], list[Record]] = {}
    for record in records:
        layouts.setdefault((*record.values, *record.units.items()), []).append(record)
    ignored = {channel_key(name) for name in ignore}
    spellings: dict[str, str] = {}
    values: dict[str, list[float | str]] = {}
    units: dict[str, dict[str, str]] = {}
    for alike in layouts.values():
        for theirs, column in zip(alike[0].values, zip(*(r.values.values() for r in alike), strict=True), strict=True):
            if (key := channel_key(theirs)) not in ignored:
                name = spellings.setdefault(key, theirs)
                values.setdefault(name, []).extend(column)
                if unit := alike[0].units.get(theirs):
                    units.setdefault(name, {}).setdefault(unit_key(unit), unit)
    if len(values) > MAX_COLUMNS:
        raise UserError(f"the data has {len(values):,} columns, and a model takes at most {MAX_COLUMNS:,}")
    for name, found in units.items():
        if len(found) > 1:
            raise UserError(f"column {name!r} comes in different units: {', '.join(map(repr, found.values()))}")
    return {name: (column, next(iter(units.get(name, {}).values()), "")) for name, column in values.items()}


def _column(name: str, unit: str, values: list[float | str], rows: int, missing: bool) -> Column | str:
    """Return the column, or why it is of no use."""
    numbers = np.array([value for value in values if not isinstance(value, str) and math.isfinite(value)])
    words = sum(1 for value in values if isinstance(value, str) and value.strip())
    categories: tuple[str, ...] = ()
    if words > len(numbers):
        texts = Counter(filter(None, map(category, values)))
        present, categories = texts.total(), tuple(sorted(texts))
        if len(texts) > MAX_CATEGORIES or (present >= MIN_ROWS_TO_SUSPECT and len(texts) > present / 2):
            return f"with {len(texts):,} different texts it is only an identifier"
    else:
        present = len(numbers)
        if _counts_rows(numbers):
            return "it only counts the rows, like an identifier"
    if not present:
        return "it is empty"
    if not missing and present < rows / 2:
        return f"{rows - present:,} of {rows:,} rows have no value in it"
    return Column(name=name, unit=unit, categories=categories, optional=missing and present < rows)


def _counts_rows(numbers: Floats) -> bool:
    """Whether these are whole numbers that always rise, or shuffled row numbers: new parts would all look strange."""
    if len(numbers) < MIN_ROWS_TO_SUSPECT or (numbers % 1).any():
        return False
    return bool((np.diff(numbers) > 0).all() or (np.diff(np.sort(numbers)) == 1).all())


def _gives_away(values: Floats, labels: NDArray[np.str_], good: NDArray[np.bool_]) -> bool:
    """Whether the column looks like a result of the test: a code or a flag that only faults have."""
    if len(values) < MIN_ROWS_TO_SUSPECT or (labels == labels[0]).all():
        return False
    levels, level = np.unique(values, return_inverse=True)
    if len(levels) > min(MAX_CATEGORIES, len(values) / 5):
        # A measurement that parts good from bad by itself, with not one exception.
        known = np.isfinite(values)
        sound, faulty = values[known & good], values[known & ~good]
        if min(len(sound), len(faulty)) < 10:
            return False
        return bool(sound.max() < faulty.min() or faulty.max() < sound.min())
    if good.any():
        sizes, faults = np.bincount(level), np.bincount(level, ~good)
        telling = faults[(faults >= 0.98 * sizes) & (sizes >= 3)].sum()
        return bool(telling >= max(5, 0.1 * (~good).sum()) and (~good).mean() < 0.8) or telling == (~good).sum()
    names, label = np.unique(labels, return_inverse=True)
    counts = np.zeros((len(levels), len(names)))
    np.add.at(counts, (level, label), 1)
    return bool(counts.max(axis=1).sum() >= 0.99 * len(values) > counts.sum(axis=0).max())
