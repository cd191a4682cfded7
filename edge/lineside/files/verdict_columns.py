"""Finds the controller's own verdict among a table's columns."""

from collections.abc import Iterable

from lineside.core.records import Outcome
from lineside.files.controller_words import RESULT_NAME, verdict_in
from lineside.files.numbers import is_missing
from lineside.files.sheet import TableReader


def verdict_columns(sheet: TableReader) -> list[str]:
    """Return the columns that may hold the controller's verdict: the one that the user named, or those so called."""
    if "result" in sheet.options.columns:
        return [sheet.require("result")]
    return [name for name in sheet.names if RESULT_NAME.fullmatch(sheet.layout.headings[sheet.positions[name]])]


def controllers_verdict(cells: Iterable[str]) -> tuple[Outcome | None, str]:
    """Return the verdict in one record's cells, where any NOK decides. Without one, return a word that is neither."""
    verdicts = {cell.strip(): verdict_in(cell) for cell in cells if not is_missing(cell)}
    for verdict in (Outcome.NOK, Outcome.OK):
        if verdict in verdicts.values():
            return verdict, ""
    return None, min(verdicts, default="")
