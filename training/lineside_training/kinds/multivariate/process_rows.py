"""A job's readings as a process in time order: its variables, its subgroups, and the blocks that are held out."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from lineside.checks.columns import Column
from lineside.checks.multivariate.check import subgroup_of
from lineside.checks.multivariate.features import SUBGROUP, Places, ProcessVariable, as_variables
from lineside.checks.tails import glitches
from lineside.core.errors import UserError
from lineside.core.numbers import format_number
from lineside.core.records import Floats
from lineside_training.estimators.folds import in_order
from lineside_training.estimators.long_tails import least_step
from lineside_training.jobs.job import Job, TooFew
from lineside_training.jobs.names import row_name
from lineside_training.jobs.tables import tabulate

BLOCKS = 8  # stretches of time, each held out in turn
LARGEST_BLOCK = 0.6  # as a share of the rows
DEFAULT_WINDOW = 32
MAX_WINDOW = 256
MAX_VARIABLES = 200
MAX_CELLS = 4_000_000  # rows × variables; beyond it the oldest rows are left out
MIN_GOOD_ROWS = 60
MIN_SUBGROUPS = 20
MIN_FAULT_ROWS = 16
MAX_FAULTS = 30


@dataclass(frozen=True)
class Process:
    """The rows that a model learns from."""

    job: Job
    records: Places  # for each row, the place of its record in the job
    columns: list[Column]
    variables: list[ProcessVariable]
    rows: Floats  # only whole subgroups, if there are subgroups
    good: Places
    faults: dict[str, Places]
    blocks: NDArray[np.intp]  # of each row; the good rows and each fault's are cut into blocks separately
    windows: tuple[int, ...]
    subgroups: bool
    warnings: list[str]

    @property
    def stride(self) -> int:
        """The rows from one complete score to the next."""
        return self.windows[-1] if self.subgroups else 1

    def row_name(self, row: int) -> str:
        return row_name(self.job, int(self.records[row]))

    def name(self, variable: int) -> str:
        """Return a variable's name, such as "pressure" or "cavity = 2"."""
        place, category = self.variables[variable].column, self.variables[variable].category
        column = self.columns[place]
        return column.name if category is None else f"{column.name} = {column.categories[category]}"


def read_process(job: Job, subgroup: int | None, window: int | None) -> Process:
    """Return the job's usable rows, with a warning for all that is left out. Raises TooFew."""
    table = tabulate(replace(job, ignore=(*job.ignore, SUBGROUP)))
    columns, warnings = table.columns.columns, list(table.warnings)
    variables = _variables(columns, table.matrix)
    runs = [len(list(run)) for _, run in groupby(map(subgroup_of, job.records))]
    if not subgroup and not window and len(runs) > 1:
        size = Counter(runs).most_common(1)[0][0]
        subgroup = size if 2 <= size <= MAX_WINDOW else None
    wild = _wild(table.matrix, job.good[table.kept])
    if wild.any():
        row, place = np.argwhere(wild)[0]
        value = format_number(table.matrix[row, place])
        first = f"{row_name(job, table.kept[row])}, whose {columns[place].name} is {value}"
        warnings.append(f"{wild.any(axis=1).sum():,} of the rows are left out for a wild reading. The first is {first}")
        table = replace(table, matrix=table.matrix[~wild.any(axis=1)], kept=table.kept[~wild.any(axis=1)])
    labels, usable = np.asarray(job.labels)[table.kept], np.arange(len(table.kept))
    if subgroup:
        usable = _whole_subgroups(runs, subgroup, table.kept, labels)
        if lost := len(labels) - len(usable):
            warnings.append(f"{lost:,} rows are left out: they make no whole subgroup of {subgroup} with one label")
    most = MAX_CELLS // max(len(variables), 10) // (subgroup or 1) * (subgroup or 1)
    if len(usable) > most:
        warnings.append(f"only the last {most:,} rows are used, which is plenty")
        usable = usable[-most:]
    labels, length = labels[usable], subgroup or window or DEFAULT_WINDOW

    good = np.flatnonzero(labels == job.good_label)
    needed = max(MIN_SUBGROUPS * subgroup if subgroup else 3 * length, 2 * len(variables), MIN_GOOD_ROWS)
    if len(good) < needed:
        shape = f"whole subgroups of {subgroup}" if subgroup else "time order"
        raise TooFew(f"it takes {needed} good rows in {shape}, and there are {len(good)}")
    faults: dict[str, Places] = {}
    enough = max(MIN_FAULT_ROWS, 4 * (subgroup or 0))
    for label, count in Counter(labels[labels != job.good_label].tolist()).most_common():
        if count >= enough and len(faults) < MAX_FAULTS:
            faults[label] = np.flatnonzero(labels == label)
    if unused := sorted(set(labels.tolist()) - {job.good_label, *faults}):
        named = ", ".join(map(repr, unused[:8]))
        warnings.append(
            f"not learned by name: {named}. That takes {enough} rows of each, for up to {MAX_FAULTS} faults"
        )
    groups = None if job.groups is None else np.asarray(job.groups)[table.kept[usable]]
    blocks = np.full(len(labels), -1)
    for places in (good, *faults.values()):
        blocks[places] = _blocks(len(places), subgroup or 1, None if groups is None else groups[places])
    windows = (length,) if subgroup or length < 8 else (length // 4, length)
    rows = as_variables(table.matrix[usable], variables)
    return Process(
        job, table.kept[usable], columns, variables, rows, good, faults, blocks, windows, bool(subgroup), warnings
    )


def _wild(matrix: Floats, good: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the cells that are glitches. One 9999 among the good rows would pass for usual, and blind the model."""
    wild = np.abs(matrix) > 1e100
    if good.sum() >= MIN_GOOD_ROWS:
        for place, values in enumerate(matrix[good].T):
            wild[good, place] |= glitches(values, least_step(values))
    return wild


def _variables(columns: list[Column], matrix: Floats) -> list[ProcessVariable]:
    """Return a variable for each number, and for each category but the commonest, which follows from the others."""
    variables = []
    for place, column in enumerate(columns):
        if column.categories:
            counts = np.bincount(matrix[:, place].astype(int), minlength=len(column.categories))
            variables += [ProcessVariable(place, code) for code in range(len(counts)) if code != counts.argmax()]
        else:
            variables.append(ProcessVariable(place))
    if len(variables) > MAX_VARIABLES:
        raise UserError(f"{len(variables):,} variables are more than {MAX_VARIABLES}: leave some out with --ignore")
    if not variables:
        raise TooFew("no column varies")
    return variables


def _whole_subgroups(runs: list[int], size: int, kept: Places, labels: NDArray[np.str_]) -> Places:
    """Return the table's rows that make up whole subgroups, counted through each run of the subgroup column."""
    row_of = np.full(sum(runs), -1)
    row_of[kept] = np.arange(len(kept))
    ends = np.cumsum(runs).tolist()
    starts = [start for run, end in zip(runs, ends, strict=True) for start in range(end - run, end - size + 1, size)]
    rows = row_of[np.array(starts, np.intp)[:, None] + np.arange(size)]
    return np.asarray(rows[(rows >= 0).all(axis=1) & (labels[rows] == labels[rows[:, :1]]).all(axis=1)].ravel())


def _blocks(count: int, stride: int, groups: NDArray[np.str_] | None) -> NDArray[np.intp]:
    """Cut whole subgroups into stretches of time. A group stays in one, unless that leaves too little outside it."""
    alike = np.zeros(count)
    if groups is not None:
        by_group = in_order(alike, np.repeat(groups[::stride], stride), folds=BLOCKS)
        if np.bincount(by_group).max() <= LARGEST_BLOCK * count:
            return by_group
    return in_order(alike, np.arange(count) // stride, folds=BLOCKS)
