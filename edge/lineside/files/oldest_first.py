"""Puts a table's rows or curves in time order, where they or the table's sections run newest first.

The rows are never sorted one by one, as a clock that was set back would then mix them up. They are cut into runs,
such as a report's sections or exports that were joined. Each run is kept or turned round as a whole, and the runs are
put in the order of their oldest rows.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from lineside.core.packing import pack_numpy, unpack_samples
from lineside.files.time_order import Order, dated_seconds, order_within, ways_to_read

T = TypeVar("T")

_TRIED_STAMPS = 20  # at either end of some rows, to find one with a date
_SAMPLED_STAMPS = 200  # from all over the first batch, to see whether the day or the month comes first


class Dated(Struct, Generic[T], frozen=True):
    """A batch of rows or curves, with the time of each as it is written."""

    batch: T
    stamps: Sequence[str]
    section_starts: list[int]

    def sections(self) -> list[range]:
        return _between(self.section_starts, len(self.stamps))


class _Run(Struct):
    """Rows that follow one another in time, and wait in a scratch file."""

    pieces: list[tuple[int, int]] = []  # each one's place in that file, and its size
    first_s: float | None = None  # the times of the first and the last row that have a date
    last_s: float | None = None


def oldest_first(
    batches: Iterator[Dated[T]],
    pick: Callable[[T, range], T],
    shape: type[T],
    say: Callable[[str], None],
    *,
    only_sections: bool = False,
) -> Iterator[T]:
    """Yield the batches' rows oldest first. `pick` takes some rows out of a batch, and `say` tells the user.

    With `only_sections`, the times are those of whole sections, and say nothing of the order within one.
    """
    if (first := next(batches, None)) is None:
        return
    batches = chain([first], batches)
    order = order_within(first.stamps[rows.start : rows.stop] for rows in first.sections())
    if only_sections:
        order = Order.OLDEST_FIRST
    clock = _DateReader(first.stamps)
    if order is Order.NEWEST_FIRST:
        say("the rows run newest first, so they are turned round")
        yield from _by_runs(batches, clock, pick, shape, say, turn_round=True)
    elif order is Order.OLDEST_FIRST and _has_older_section(first, clock):
        say("the sections are not in time order, so they are put in order")
        yield from _by_runs(batches, clock, pick, shape, say, turn_round=False)
    elif order is Order.OLDEST_FIRST:
        yield from _as_they_stand(batches, clock, say)
    else:
        if order is Order.MIXED:
            say("the rows are not in time order; they are taken as they stand")
        else:
            say("the day or the month may come first, so the rows are taken as they stand")
        yield from (dated.batch for dated in batches)


class _DateReader:
    """Reads a table's dates. Where 01/02 may be in January or in February, it takes the day that lies nearer."""

    def __init__(self, stamps: Sequence[str]) -> None:
        sample = stamps[:: len(stamps) // _SAMPLED_STAMPS + 1]
        self._day_first = min(ways_to_read(sample), key=lambda day_first: _span_s(sample, day_first))

    def seconds(self, stamp: str) -> float | None:
        return dated_seconds(stamp, self._day_first)

    def first_of(self, stamps: Iterable[str]) -> float | None:
        """Return the time of the first of these that has a date."""
        return next(
            (seconds for seconds in map(self.seconds, islice(stamps, _TRIED_STAMPS)) if seconds is not None), None
        )

    def ends(self, stamps: Sequence[str]) -> tuple[float, float] | None:
        """Return the first and the last time, or None if no row has a date."""
        first_s = self.first_of(stamps)
        last_s = None if first_s is None else self.first_of(reversed(stamps))
        return None if first_s is None or last_s is None else (first_s, last_s)


def _span_s(stamps: Sequence[str], day_first: bool) -> float:
    moments = [seconds for stamp in stamps if (seconds := dated_seconds(stamp, day_first)) is not None]
    return max(moments, default=0) - min(moments, default=0)


def _has_older_section(dated: Dated[T], clock: _DateReader) -> bool:
    """Whether some section is over before the one above it begins."""
    ends = filter(None, (clock.ends(dated.stamps[rows.start : rows.stop]) for rows in dated.sections()))
    return any(below[1] < above[0] for above, below in pairwise(ends))


def _as_they_stand(batches: Iterator[Dated[T]], clock: _DateReader, say: Callable[[str], None]) -> Iterator[T]:
    """Yield the batches as they come, and point out the first that ends before the table began."""
    began_s: float | None = None
    is_watching = True
    for dated in batches:
        if is_watching and (ends := clock.ends([dated.stamps[0], dated.stamps[-1]])):
            began_s = ends[0] if began_s is None else began_s
            if ends[1] < began_s:
                say("later rows are older than the first; they are taken as they stand")
                is_watching = False
        yield dated.batch


def _by_runs(
    batches: Iterator[Dated[T]],
    clock: _DateReader,
    pick: Callable[[T, range], T],
    shape: type[T],
    say: Callable[[str], None],
    *,
    turn_round: bool,
) -> Iterator[T]:
    """Yield the runs oldest first. They wait in a scratch file, so memory does not grow with their rows."""
    runs = [_Run()]
    with tempfile.TemporaryFile() as scratch:
        for dated in batches:
            starts = set(dated.section_starts)
            if turn_round:
                starts.update(_rows_newer_than_their_run(dated, clock, runs[-1].first_s))
            for rows in _between(starts, len(dated.stamps)):
                if rows.start in starts and runs[-1].pieces:
                    runs.append(_Run())
                run = runs[-1]
                if ends := clock.ends(dated.stamps[rows.start : rows.stop]):
                    run.first_s, run.last_s = run.first_s or ends[0], ends[1]
                piece = pick(dated.batch, rows[::-1] if turn_round else rows)
                run.pieces.append((scratch.tell(), scratch.write(msgspec.msgpack.encode(piece, enc_hook=pack_numpy))))
        if turn_round:
            runs.reverse()
        if all(run.first_s for run in runs):
            runs.sort(key=lambda run: min(run.first_s or 0, run.last_s or 0))
        elif len(runs) > 1:
            say("the sections have no dates, so their order is in doubt; they go the same way as their rows")
        for run in runs:
            for place, size in reversed(run.pieces) if turn_round else run.pieces:
                scratch.seek(place)
                yield msgspec.msgpack.decode(scratch.read(size), type=shape, dec_hook=unpack_samples)


def _rows_newer_than_their_run(dated: Dated[T], clock: _DateReader, newest_s: float | None) -> Iterator[int]:
    """Yield the rows at which another export begins, in a table that runs newest first."""
    for rows in dated.sections():
        if rows.start or dated.section_starts[:1] == [0]:  # a section begins here
            newest_s = None
        if not (ends := clock.ends(dated.stamps[rows.start : rows.stop])):
            continue
        newest_s = newest_s or ends[0]
        if max(ends) > newest_s:  # only then is each row's time worth reading
            for row in rows:
                if (seconds := clock.seconds(dated.stamps[row]) or 0) > newest_s:
                    newest_s = seconds
                    yield row


def _between(starts: Iterable[int], count: int) -> list[range]:
    """Return the rows from each start to the next."""
    return [range(start, end) for start, end in pairwise(sorted({0, *starts, count}))]
