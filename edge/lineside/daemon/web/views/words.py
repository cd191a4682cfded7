"""The small pieces that every view is made of, and how outcomes, times and counts are worded."""

import time
from collections.abc import Iterable
from datetime import date
from typing import Literal

from msgspec import Struct

from lineside.config import Config
from lineside.core.records import Finding, Outcome
from lineside.core.text import capitalised

# What a piece of text is about, which decides its colour.
Tone = Literal["ok", "warn", "unjudged", "nok", "bypass", "challenge", "plain"]

OUTCOME_WORDS = {Outcome.OK: "OK", Outcome.WARN: "Warning", Outcome.UNJUDGED: "Not judged", Outcome.NOK: "NOK"}
PLC_WORDS = {Outcome.OK: "OK", Outcome.NOK: "NOK", Outcome.UNJUDGED: "not judged"}
SINCE_CHANGE = "change"  # the stretch of curves from where the process changed
_NEAR_DAYS = {-1: "yesterday ", 0: "", 1: "tomorrow "}


class Said(Struct, frozen=True):
    words: str
    tone: Tone = "plain"


class ViewLink(Struct, frozen=True):
    """Leads to one of the page's views."""

    words: str
    view: str
    query: dict[str, str] = {}


def tone_of(outcome: Outcome) -> Tone:
    tones: dict[Outcome, Tone] = {Outcome.OK: "ok", Outcome.WARN: "warn", Outcome.NOK: "nok"}
    return tones.get(outcome, "unjudged")


def badge(outcome: Outcome) -> Said:
    return Said(OUTCOME_WORDS[outcome], tone_of(outcome))


def finding_said(finding: Finding) -> Said:
    """Return a finding's words. One in shadow has no colour, as it lights no lamp."""
    return Said(capitalised(finding.words()), "plain" if finding.shadow else tone_of(finding.outcome))


def objections(findings: Iterable[Finding]) -> list[Said]:
    """Return the words of the findings that are not `ok`."""
    return [finding_said(finding) for finding in findings if finding.outcome is not Outcome.OK]


def moment(time_s: float, clock_set: bool = True) -> str:
    """Return the date and the time at the plant, whatever time zone the browser is in."""
    text = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time_s))
    return text if clock_set else f"{text} (clock not set)"


def near_moment(time_s: float, now_s: float) -> str:
    """Return "11:23" for today, "tomorrow 11:23" or "yesterday 11:23", and otherwise the date too."""
    day = date.fromtimestamp(time_s)
    prefix = _NEAR_DAYS.get((day - date.fromtimestamp(now_s)).days, f"{day} ")
    return prefix + time.strftime("%H:%M", time.localtime(time_s))


def joined(*pieces: str) -> str:
    """Return the pieces that are not empty, in one line."""
    return " · ".join(filter(None, pieces))


def with_detail(words: str, detail: str) -> str:
    """Return "Scrapped by Ann: stripped thread", or without a detail only the words."""
    return f"{words}: {detail}" if detail else words


def program_words(program: str) -> str:
    return f"program {program}" if program else ""


def position_words(position: str) -> str:
    return f"position {position}" if position else ""


def shown_position(config: Config, source: str, position: str) -> str:
    """Return the position, unless it is that of a part's first reading, which most parts have only one of."""
    settings = config.sources.get(source)
    return "" if settings and settings.gives == "readings" and position == "1" else position


def record_link(seq: int, words: str = "") -> ViewLink:
    """Return a link to a record. Its number in the journal is the only one that the page calls it by."""
    return ViewLink(words or f"Record {seq}", "record", {"seq": str(seq)})


def teaching_link(words: str, source: str, program: str, since_change: bool = False) -> ViewLink:
    """Return a link to the curves that a program can be taught from."""
    stretch = SINCE_CHANGE if since_change else ""
    return ViewLink(words, "teach-curves", {"source": source, "program": program, "stretch": stretch})


def part_link(serial: str, visit: int) -> ViewLink:
    """Return a link to all about a serial number, or about one visit of a part that has none."""
    if serial:
        return ViewLink(serial, "part", {"serial": serial})
    return ViewLink("Part with no name", "part", {"visit": str(visit)})
