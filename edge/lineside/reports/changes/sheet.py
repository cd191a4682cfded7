"""The list of changes as a sheet."""

from collections.abc import Iterator

from lineside.journal.found import ResultPage
from lineside.reports.changes.listing import Change
from lineside.reports.printing import words
from lineside.reports.printing.blocks import Block, Facts, Paragraph, Row, Sheet, Table, TableColumn, Toned


def changes_sheet(found: ResultPage[Change]) -> Sheet:
    """Return a sheet that lists these changes."""
    zones = ", ".join(dict.fromkeys(words.zone(change.time_s) for change in found.items))
    facts = [Facts({"Time zone": zones})] if zones else []
    return Sheet("Changes of configuration and model", [*facts, *change_blocks(found)])


def change_blocks(found: ResultPage[Change]) -> Iterator[Block]:
    """Yield the table of changes, newest first, for this sheet or for another."""
    if not found.items:
        yield Paragraph("Nothing was changed.")
        return
    yield Table(
        [TableColumn("When"), TableColumn("Who"), TableColumn("What changed", "prose")],
        list(map(_row, found.items)),
        "lines",
    )
    if found.total > len(found.items):
        yield Paragraph(f"These are {len(found.items)} of {found.total} changes.", "faint")


def _row(change: Change) -> Row:
    when: list[str | Toned] = [words.local(change.time_s)]
    if not change.clock_set:
        when.append(Toned("the clock was not set", "doubt"))
    return [when, change.who, [difference.words for difference in change.differences]]
