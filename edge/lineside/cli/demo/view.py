"""The demo's lines in the terminal."""

import click

from lineside.cli.demo.plant import TOOL
from lineside.core.events import Alarm, AlarmEnded, Entry
from lineside.core.records import Curve, Outcome, Verdict

HEADING = f"{'lamp':17}{'station':13}{'part':14}{'controller':12}{'lineside':10}why"
_COLOURS = {Outcome.OK: "green", Outcome.WARN: "yellow", Outcome.UNJUDGED: "yellow", Outcome.NOK: "red"}


def line(entry: Entry, verdict: Verdict | None, lamp: str) -> str | None:
    """Return the line for a journal entry, if it gets one. Every bolt does, and the faster stations only for alarms."""
    event = entry.event
    if verdict and isinstance(event, Curve):
        said = event.controller.upper() if event.controller else ""
        return _columns(lamp, entry.station, verdict.part, said, verdict.outcome, verdict.reasons())
    if isinstance(event, Alarm) and event.source != TOOL:
        return _columns(lamp, entry.station, event.part, "", event.finding.outcome, event.finding.words())
    if isinstance(event, AlarmEnded):
        return _columns(lamp, entry.station, "", "", Outcome.OK, "the warning has ended")
    return None


def lamp_column(lamp: str, width: int) -> str:
    """Return a lamp's words, in its colour."""
    colour = next((colour for colour in ("red", "yellow", "green") if colour in lamp), None)
    return click.style(f"● {lamp} ".ljust(width), fg=colour)


def _columns(lamp: str, station: str, part: str, controller: str, outcome: Outcome, why: str) -> str:
    outcome_column = click.style(outcome.upper().ljust(10), fg=_COLOURS[outcome])
    return f"{lamp_column(lamp, 17)}{station:13}{part:14}{controller:12}{outcome_column}{why}"
