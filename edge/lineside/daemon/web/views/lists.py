"""A selection as a list of parts, of records or of alarms, newest first and with its true total.

`before` gives an older page. `keys` gives the rows that are on the screen once more, with what has become of them,
so that a list can stay current while no row moves under a finger.
"""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.records import Outcome
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.filters import chosen
from lineside.daemon.web.views.rows import ListRow, alarm_row, find_part, part_row, record_row
from lineside.daemon.web.views.words import ViewLink
from lineside.journal.finder import MAX_SEQ
from lineside.journal.format import PART_KINDS, RECORD_KINDS
from lineside.journal.found import FoundAlarm
from lineside.journal.loading import StoredRow
from lineside.reports.printing.words import counted

PAGE_ROWS = 50
_NEWER_COUNTED = 999


class Listing(Struct, frozen=True, kw_only=True):
    words: str  # of the selection
    heading: str  # "279 alarms"
    total: int
    rows: list[ListRow]
    older: int | None  # `before`, for the next page
    newest_seq: int  # `after`, to ask what has come since
    newer: str  # "3 new"; empty if nothing has come since `after`
    note: str


class _Kind(Struct, frozen=True):
    """What differs between the three lists."""

    noun: str
    entry_kinds: Collection[str]
    describe: Callable[[ViewContext, Sequence[StoredRow]], list[ListRow]]


def parts(context: ViewContext, query: Query) -> Listing:
    return _listing(context, query, _Kind("part", PART_KINDS, _part_rows))


def records(context: ViewContext, query: Query) -> Listing:
    return _listing(context, query, _Kind("record", RECORD_KINDS, _record_rows))


def alarms(context: ViewContext, query: Query) -> Listing:
    return _listing(context, query, _Kind("alarm", ["alarm"], _alarm_rows))


def _listing(context: ViewContext, query: Query, kind: _Kind) -> Listing:
    of_parts, journal = kind.noun == "part", context.journal
    choice = chosen(context, query, of_alarms=kind.noun == "alarm")
    with journal.snapshot():
        finder, older = context.search.finder(choice.selection, kind.entry_kinds, of_parts), None
        if keys := query.numbers("keys"):
            rows = _parts_again(context, keys) if of_parts else kind.describe(context, journal.stored_rows(keys, True))
        else:
            seqs = finder.seqs(PAGE_ROWS + 1, newest_first=True, through=(query.number("before") or MAX_SEQ) - 1)
            rows = kind.describe(context, journal.stored_rows(seqs[:PAGE_ROWS], newest_first=True))
            older = seqs[PAGE_ROWS - 1] if len(seqs) > PAGE_ROWS else None
        newer = 0
        if after := query.number("after"):
            since = context.search.finder(choice.selection, kind.entry_kinds, of_parts, after)
            newer = len(since.seqs(_NEWER_COUNTED + 1, newest_first=True))
        total = finder.total()
        return Listing(
            words=choice.words,
            heading=counted(total, kind.noun),
            total=total,
            rows=rows,
            older=older,
            newest_seq=journal.newest_seq(),
            newer=_newer_words(newer, of_parts),
            note="Older entries are still being converted, and are not listed yet."
            if journal.has_format_1_entries()
            else "",
        )


def _newer_words(count: int, of_parts: bool) -> str:
    if not count:
        return ""
    number = f"Over {_NEWER_COUNTED}" if count > _NEWER_COUNTED else str(count)
    return f"{number} new or changed" if of_parts else f"{number} new"


def _part_rows(context: ViewContext, rows: Sequence[StoredRow]) -> list[ListRow]:
    return [part_row(context, part) for part in context.search.reactions.of_parts(rows)]


def _parts_again(context: ViewContext, visits: list[int]) -> list[ListRow]:
    return [part_row(context, part) for visit in visits if (part := find_part(context, visit))]


def _record_rows(context: ViewContext, rows: Sequence[StoredRow]) -> list[ListRow]:
    found = context.search.reactions.of_records([row for row in rows if row.verdict])
    return [record_row(context, record) for record in found]


def _alarm_rows(context: ViewContext, rows: Sequence[StoredRow]) -> list[ListRow]:
    return [_with_its_run(alarm_row(context, found), found) for found in context.search.reactions.of_alarms(rows)]


def _with_its_run(row: ListRow, found: FoundAlarm) -> ListRow:
    """Link a warning to all the records that it lasted for, since only the first of them raises an alarm."""
    alarm = found.alarm
    if alarm.finding.outcome is not Outcome.WARN or alarm.finding.shadow or not alarm.source:
        return row
    query = {"source": alarm.source, "program": alarm.program, "outcome": "not-ok", "since": f"@{alarm.time_s!r}"}
    if found.ended and found.ended.time_s > alarm.time_s:
        query["until"] = f"@{found.ended.time_s!r}"
    return replace(row, more=ViewLink("All records of this warning", "records", query))
