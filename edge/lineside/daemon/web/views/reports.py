"""The printable reports: a shift, a part's record, and the changes of configuration and model.

`lineside.reports` makes them. It is imported only when one is asked for, which keeps the daemon small until then.
"""

from datetime import date

from msgspec import Struct

from lineside.config.shifts import Shift
from lineside.core.errors import UserError
from lineside.core.text import capitalised
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.filters import Option
from lineside.daemon.web.views.words import ViewLink
from lineside.reports.printing.words import counted

_EARLIEST_YEAR, _LATEST_YEAR = 1971, 9998  # the days before and after must be dates too
_DAYS_OF_A_WEEK = 7  # within which every shift comes round


class ShiftChoice(Struct, frozen=True, kw_only=True):
    """Which shift is meant, and the ways to another."""

    day: str
    shift: str
    shifts: list[Option]  # of that day
    stations: list[Option]
    earlier: ViewLink
    later: ViewLink | None


class ChangesPage(Struct, frozen=True):
    heading: str
    older: int | None


def _chosen_shift(context: ViewContext, query: Query) -> Shift:
    """Return the shift that `day` and `shift` name: with only a day all of it, and with neither the latest."""
    shifts, name = context.config.shifts, query.text("shift")
    if (text := query.text("day")) is None:
        return shifts.latest(context.status.time_s, name)
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = date.min
    if not _EARLIEST_YEAR <= day.year <= _LATEST_YEAR:
        raise UserError("day must be a date like 2027-01-31")
    return shifts.named(name or "", day)


def shift_choice(context: ViewContext, query: Query) -> ShiftChoice:
    shifts, shift = context.config.shifts, _chosen_shift(context, query)
    first, last = (date.fromordinal(shift.day.toordinal() + days) for days in (-_DAYS_OF_A_WEEK, _DAYS_OF_A_WEEK))
    if shift.name:
        around = shifts.between(first, last)
    else:
        around = [shifts.named("", date.fromordinal(shift.day.toordinal() + days)) for days in (-1, 0, 1)]
    earlier, later = around[around.index(shift) - 1], around[around.index(shift) + 1]

    def link(words: str, other: Shift) -> ViewLink:
        return ViewLink(
            words, "shift", {"day": str(other.day), "shift": other.name, "station": query.text("station") or ""}
        )

    of_the_day = [Option(one.name, capitalised(one.name)) for one in shifts.on(shift.day) if one.name]
    return ShiftChoice(
        day=str(shift.day),
        shift=shift.name,
        shifts=[Option("", "Whole day"), *of_the_day],
        stations=[Option("", "All"), *(Option(name, context.titles.station(name)) for name in context.config.stations)],
        earlier=link("Earlier", earlier),
        later=link("Later", later) if later.since_s <= context.status.time_s else None,
    )


def shift_document(context: ViewContext, query: Query) -> str:
    from lineside.reports.printing.page import as_html
    from lineside.reports.shift import shift_report, shift_sheet

    report = shift_report(context.search, _chosen_shift(context, query), context.status.time_s, query.text("station"))
    return as_html(shift_sheet(report))


def part_document(context: ViewContext, query: Query) -> str:
    from lineside.reports.part_record import part_record, record_sheet
    from lineside.reports.printing.page import as_html

    serial, visit = query.text("serial") or "", query.number("visit") or 0
    return as_html(record_sheet(part_record(context.search, serial=serial, visit=visit, now_s=context.status.time_s)))


def changes_page(context: ViewContext, query: Query) -> ChangesPage:
    from lineside.reports.changes import list_changes

    found = list_changes(context.search, before=query.number("before"))
    return ChangesPage(counted(found.total, "change"), found.older)


def changes_document(context: ViewContext, query: Query) -> str:
    from lineside.reports.changes import changes_sheet, list_changes
    from lineside.reports.printing.page import as_html

    return as_html(changes_sheet(list_changes(context.search, before=query.number("before"))))
