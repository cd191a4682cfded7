"""Says what came of people's commands."""

from collections.abc import Sequence

from msgspec import Struct

from lineside.config.titles import Titles
from lineside.core.events import (
    Ack,
    Bypass,
    BypassEnded,
    ChallengeCancelled,
    ChallengeStarted,
    Command,
    Decision,
    Label,
    Relearn,
)
from lineside.core.status import PartStatus, StationStatus
from lineside.core.text import capitalised

_EXPECTED = {"nok": "NOK", "unjudged": "not judged", "ok": "OK"}


class Answer(Struct, frozen=True):
    """What a person is told after a command."""

    message: str  # a line for each station, with the names that the configuration and the commands use
    words: str  # the same with titles, for the page

    def with_note(self, note: str) -> "Answer":
        return Answer(f"{self.message}\n{note}", f"{self.words}\n{note}")


class CommandDone(Struct, frozen=True):
    """A command that a station has been told."""

    station: str
    command: Command
    acknowledged: int = 0  # alarms
    before: StationStatus | None = None  # these two are left out for labels and decisions, which come by the hundred
    after: StationStatus | None = None
    released: PartStatus | None = None  # as it was before a release, if the station remembers it


def answer_to(done: Sequence[CommandDone], titles: Titles) -> Answer:
    """Return the answer to a request, whose commands are all of one kind."""
    first = done[0].command
    if len(done) > 1 and isinstance(first, (Label, Decision)):
        summary = _of_several(first, len(done))
        return Answer(summary, summary)
    lines, titled_lines = [], []
    for one in done:
        text, titled_text = _of_one(one, None), _of_one(one, titles)
        lines.append(f"{one.station}: {text}" if one.station else text)
        titled_lines.append(
            f"{titles.station(one.station)}: {titled_text}" if one.station else capitalised(titled_text)
        )
    return Answer("\n".join(lines), "\n".join(titled_lines))


def _of_several(command: Label | Decision, count: int) -> str:
    if isinstance(command, Decision):
        return f"{count} parts are marked: {command.fate}"
    return f"{count} records are labelled {command.label}" if command.label else f"{count} records have no label"


def _overruled(part: PartStatus | None) -> str:
    """Return what a release has passed over that the person may not have had in mind, or ""."""
    if part is None:
        return ""
    facts = [f"{part.scrapped_by} had scrapped it"] if part.scrapped_by else []
    if to_do := sum(position.state == "to do" for position in part.positions):
        facts.append(f"{to_do} of its {len(part.positions)} operations are not done")
    return f", although {' and '.join(facts)}" if facts else ""


def _of_one(done: CommandDone, titles: Titles | None) -> str:
    """Say what came of one command. With `titles`, checks are called by those."""
    command, before, after = done.command, done.before, done.after
    if isinstance(command, Label):
        return f"record {command.record_seq} " + (f"is labelled {command.label}" if command.label else "has no label")
    if isinstance(command, Decision):
        verb = "is marked:" if command.fate in ("reworked", "false alarm") else "is"
        return f"{command.part or 'the part'} {verb} {command.fate}{_overruled(done.released)}"
    assert before and after
    match command:
        case Ack():
            count = f"{done.acknowledged} acknowledged" if done.acknowledged else "nothing was left to acknowledge"
            why = ", since the drift goes on" if after.lamp.yellow == "steady" and not after.lamp.red else ""
            return f"{count}; the lamp is {after.lamp.words()}{why}"
        case ChallengeStarted():
            return f"the next part is a challenge part, and should be {_EXPECTED[command.expected]}"
        case ChallengeCancelled():
            called_off = before.challenge.started and not after.challenge.started
            return "the challenge is called off" if called_off else "no challenge was waiting for its part"
        case Relearn():
            again = [new.name for old, new in zip(before.checks, after.checks, strict=True) if old != new]
            again = [titles.check(done.station, name) for name in again] if titles else again
            return f"learning again: {', '.join(again)}" if again else "no check had learned anything"
        case Bypass():
            return f"bypassed for {command.duration_s / 60:g} min"
        case BypassEnded():
            return "the bypass has ended" if before.bypass else "there was no bypass"
