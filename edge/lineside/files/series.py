"""Gathers one channel's values in order, apart for each program and position, as a control chart takes them."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from lineside.core.errors import UserError
from lineside.core.records import MAX_PROGRAMS, Floats, channel_key, program_key
from lineside.files import left_out
from lineside.files.left_out import LeftOut
from lineside.files.options import ReadOptions
from lineside.files.records import Paths, expand
from lineside.files.stretches import Stretch, Wanted, stretches_of
from lineside.journal.configurations import Limits

MAX_VALUES = 20_000_000  # on one run's charts
MAX_SERIES = 20 * MAX_PROGRAMS
Texts = NDArray[np.generic]
Rows = NDArray[np.intp]
_TEXT = np.dtypes.StringDType()


class Series(Struct, kw_only=True):
    """The values of one chart, in order."""

    source: str
    program: str
    position: str
    channel: str
    unit: str
    values: Floats  # a row a record, a column a channel
    ids: Texts
    columns: list[Texts]  # as `Wanted` lists them
    limits: Limits = (None, None)  # the drawing's, as a Q-DAS file or a journal's configuration last had them
    mixed: str = ""  # a sentence, if the values seem to be of several features or spindles
    left_out: Counter[str]  # by reason, the records that are not in `values`, and the values that are NaN there


class Gathered(Struct, frozen=True):
    """Every series that some files hold."""

    series: list[Series]
    left_out: LeftOut  # records of programs and positions that have nothing else to chart


def read_series(paths: Paths, options: ReadOptions, wanted: Wanted, tally: LeftOut) -> Gathered:
    """Read the files' series. `tally` counts the rows that are no records."""
    options = options.wanting([*wanted.channels, *wanted.columns])
    found: dict[Hashable, list[Series]] = {}
    count, programs, positions = 0, set[str](), set[str]()
    for path in expand(paths):
        for stretch in stretches_of(path, options, wanted, tally):
            count += stretch.values.size
            for piece in _pieces(stretch):
                programs.add(piece.program)
                positions.add(piece.position)
                if _is_chosen(piece.program, wanted.program) and _is_chosen(piece.position, wanted.position):
                    names = piece.source, piece.program, piece.position, channel_key(piece.channel), piece.unit
                    found.setdefault((*names, stretch.edition), []).append(piece)
                if len(programs) > MAX_PROGRAMS or len(found) > MAX_SERIES or count > MAX_VALUES:
                    raise UserError(
                        f"one run takes at most {MAX_PROGRAMS:,} programs, {MAX_SERIES:,} charts and "
                        f"{MAX_VALUES:,} values"
                    )
    series, elsewhere = [], LeftOut()
    for whole in map(_joined, found.values()):
        if len(whole.values):
            series.append(whole)
        else:
            elsewhere.counts.update(whole.left_out)
    if not series:
        raise UserError(" ".join([_why_none(wanted, programs, positions), elsewhere.sentence()]).strip())
    return Gathered(series, elsewhere)


def _is_chosen(name: str, wanted: str | None) -> bool:
    return wanted is None or name == program_key(wanted)


def _why_none(wanted: Wanted, programs: set[str], positions: set[str]) -> str:
    for what, name, seen in (("program", wanted.program, programs), ("position", wanted.position, positions)):
        if seen and name is not None and program_key(name) not in seen:
            return f"there are no records of {what} {name!r}, only of {sorted(seen)[:20]}."
    return "there are no records to chart."


def _pieces(stretch: Stretch) -> Iterator[Series]:
    """Cut a stretch by program, position and unit."""
    ids, columns = np.array(stretch.ids, _TEXT), [np.array(column, _TEXT) for column in stretch.columns]
    limits = {(program_key(program), program_key(at)): own for (program, at), own in stretch.limits.items()}
    for (program, position, unit), rows in _groups(stretch):
        reasons: Counter[str] = Counter()
        if stretch.set_aside:
            reasons.update(stretch.set_aside[row] for row in rows.tolist() if row in stretch.set_aside)
            rows = np.setdiff1d(rows, list(stretch.set_aside))
        values = stretch.values[rows]
        for row in rows[np.nonzero(np.isnan(values))[0]].tolist():
            reasons[left_out.UNREADABLE if row in stretch.faulty else left_out.NO_NUMBER] += 1
        yield Series(
            source=stretch.source,
            program=program,
            position=position,
            channel=stretch.channel,
            unit=unit,
            values=values,
            ids=ids[rows],
            columns=[column[rows] for column in columns],
            limits=limits.get((program, position), (None, None)),
            mixed=stretch.mixed,
            left_out=reasons,
        )


def _groups(stretch: Stretch) -> Iterator[tuple[tuple[str, str, str], Rows]]:
    """Yield each program, position and unit with its rows."""
    count = len(stretch.values)
    if not count:
        return
    texts: tuple[Sequence[str], ...] = stretch.programs, stretch.positions, stretch.units
    if all(len(set(column)) == 1 for column in texts):
        yield (program_key(texts[0][0]), program_key(texts[1][0]), texts[2][0]), np.arange(count)
        return
    written = list(zip(*(column if len(column) == count else [column[0]] * count for column in texts), strict=True))
    keys = {names: (program_key(names[0]), program_key(names[1]), names[2]) for names in dict.fromkeys(written)}
    rows: dict[tuple[str, str, str], list[int]] = {key: [] for key in keys.values()}
    for row, names in enumerate(written):
        rows[keys[names]].append(row)
    yield from ((key, np.array(own)) for key, own in rows.items())


def _joined(pieces: list[Series]) -> Series:
    whole = pieces[-1]
    whole.values = np.concatenate([piece.values for piece in pieces])
    whole.ids = np.concatenate([piece.ids for piece in pieces])
    whole.columns = [np.concatenate(column) for column in zip(*(piece.columns for piece in pieces), strict=True)]
    whole.left_out = sum((piece.left_out for piece in pieces), Counter())
    return whole
