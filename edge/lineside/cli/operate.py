"""The commands that talk to the running daemon."""

import time
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import click
import msgspec

from lineside import config
from lineside.cli.arguments import by_option, config_argument, json_option, login_name
from lineside.core.errors import UserError
from lineside.core.events import (
    MAX_BYPASS_S,
    Ack,
    Alarm,
    Bypass,
    BypassEnded,
    ChallengeCancelled,
    ChallengeStarted,
    Command,
    Decision,
    Label,
    Relearn,
)
from lineside.core.records import Outcome
from lineside.core.settings import convert
from lineside.core.status import CheckStatus, PartStatus, StationStatus, Status
from lineside.core.text import printable
from lineside.daemon.control import ControlRequest, ask, ask_status

LISTED_ALARMS = 10
PLC_WORDS = {None: "no verdict yet", Outcome.OK: "OK", Outcome.NOK: "NOK", Outcome.UNJUDGED: "not judged"}

station_argument = click.argument("station", default="")


@click.command()
@config_argument
@json_option
def status(path: Path, as_json: bool) -> None:
    """Show each station's lamp and why, and the health of each device."""
    now = ask_status(config.data_dir(path))
    click.echo(msgspec.json.encode(now) if as_json else "\n".join(map(printable, _describe(now))))


def _describe(now: Status) -> Iterator[str]:
    """Yield the lines of `lineside status`."""
    yield f"box {now.box}, configuration {now.config[:12]}, up for {(now.time_s - now.started_s) / 3600:.1f} h"
    if not now.clock_set:
        yield "the clock is not set, and times are marked so"
    for name, station in now.stations.items():
        yield f"station {name}: {station.lamp.words()}"
        yield from (f"  {line}" for line in _describe_station(station))
    for name, device in now.devices.items():
        state = "up" if device.up else f"down: {device.reason}"
        counts = _describe_facts(now.outcomes.get(name, {}) | device.counts)
        yield f"{device.role} {name}: {state}; {counts}" if counts else f"{device.role} {name}: {state}"
    journal = now.journal
    state = "up" if journal.up else f"down: {journal.reason}; {journal.waiting} waiting"
    yield f"journal: {state}; {journal.lost} lost; {journal.size_bytes >> 20} MB, {journal.free_bytes >> 20} MB free"


def _describe_station(station: StationStatus) -> Iterator[str]:
    """Describe why a station's lamp is as it is, its part, its alarms and its checks."""
    yield from station.why
    if station.part:
        yield from _describe_part(station.part)
    if station.latched_count:
        yield f"{station.latched_count} to acknowledge"
        yield from (f"  {_describe_alarm(alarm)}" for alarm in station.latched[-LISTED_ALARMS:])
    if started := station.challenge.started:
        yield f"{started.by} has started a challenge: the part should be {started.expected}"
    if bypass := station.bypass:
        until = time.strftime("%H:%M", time.localtime(bypass.until_s))
        yield f"bypassed by {bypass.by} until {until}: {bypass.reason}"
    for check in station.checks:
        yield from _describe_check(check)


def _describe_check(check: CheckStatus) -> Iterator[str]:
    """Name a check, and below it say what it has learned for each program and position."""
    yield f"check {check.name} (shadow)" if check.shadow else f"check {check.name}"
    for program, summary in check.programs.items():
        if facts := _describe_facts(summary):
            yield f"  program {program}: {facts}" if program else f"  {facts}"
    for program, by_position in check.positions.items():
        for position, summary in by_position.items():
            where = f"program {program}, position {position}" if program else f"position {position}"
            yield f"  {where}: {_describe_facts(summary)}"


def _describe_part(part: PartStatus) -> Iterator[str]:
    """Describe the part at the station: its positions, what holds it, and what to do."""
    told = f"; the PLC has {PLC_WORDS[part.plc]}" if part.counter is not None else ""
    variant = f", variant {part.variant}" if part.variant else ""
    yield f"{'challenge part' if part.challenge else 'part'} {part.name or 'with no name'}{variant}{told}"
    for source, positions in groupby(part.positions, lambda position: position.source):
        states = (f"{'+'.join(position.channels) or position.position} {position.state}" for position in positions)
        yield f"  {source}: {', '.join(states)}"
    yield from (f"  held: {reason}" for reason in part.held_for)
    yield f"  {part.next_step}"


def _describe_alarm(alarm: Alarm) -> str:
    where = " ".join(filter(None, [alarm.source, alarm.part, alarm.position and f"position {alarm.position}"]))
    return ": ".join(filter(None, [f"alarm {alarm.number}", where, alarm.finding.words()]))


def _describe_facts(facts: dict[str, Any]) -> str:
    """Return the facts that have a value in one line, such as "mean 12.003, parts seen 40".

    Tables of figures are left to `--json`.
    """
    texts = []
    for name, value in facts.items():
        if isinstance(value, dict):
            continue
        if isinstance(value, list):
            value = "; ".join(str(item) for item in value if not isinstance(item, dict))
        elif isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, float):
            value = f"{value:.7g}"
        if value not in (None, ""):
            texts.append(f"{name.replace('_', ' ')} {value}")
    return ", ".join(texts)


def _tell(path: Path, station: str, shape: type[Command], **fields: object) -> None:
    """Check the fields, send them to the daemon as a command of this type, and print its answer."""
    command = convert(fields, shape, "", Path())
    reply = ask(config.data_dir(path), ControlRequest("tell", station, command))
    click.echo("\n".join(map(printable, reply.message.split("\n"))))


@click.command()
@config_argument
@station_argument
@by_option
@click.option("--cause", default="", help="What was found.")
@click.option(
    "--alarm", "numbers", type=int, multiple=True, metavar="N", help="Only this one, by its number in `status`."
)
def ack(path: Path, station: str, by: str, cause: str, numbers: tuple[int, ...]) -> None:
    """Acknowledge the alarms of one station, or of all, and list them. This releases no part."""
    now = ask_status(config.data_dir(path))
    standing = [a for name, own in now.stations.items() if station in ("", name) for a in (*own.latched, *own.drifts)]
    # An alarm that is raised after this listing stays lit.
    _tell(path, station, Ack, by=by, cause=cause, through=now.seq, alarms=list(numbers) or None)
    for alarm in standing:
        if not numbers or alarm.number in numbers:
            click.echo(printable(f"  {_describe_alarm(alarm)}"))


def _decision_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments that `release`, `scrap` and `mark` share."""
    for decorate in (
        click.option("--reason", default=""),
        click.option("--by", "--name", default="", help="Who answers for it."),
        click.option("--part", "--serial", "parts", multiple=True, help="By default the part at the station."),
        station_argument,
        config_argument,
    ):
        command = decorate(command)
    return command


def _decide(fate: str, path: Path, station: str, parts: tuple[str, ...], by: str, reason: str) -> None:
    """Tell the daemon the fate of each named part, or of the part at the station if none is named."""
    if not (by.strip() and reason.strip()):
        raise UserError("a decision about a part needs a name and a reason: give --by and --reason")
    for part in parts or ("",):
        _tell(path, station, Decision, by=by, reason=reason, fate=fate, part=part.strip())


@click.command()
@_decision_options
def release(**given: Any) -> None:
    """Let one held part leave. Its findings stay as they were."""
    if len(given["parts"]) > 1:
        raise UserError("parts are released one at a time")
    _decide("released", **given)


@click.command()
@_decision_options
def scrap(**given: Any) -> None:
    """Scrap a part, so that it gets NOK, also if it comes back."""
    _decide("scrapped", **given)


@click.command()
@_decision_options
@click.option("--as", "fate", type=click.Choice(["reworked", "false-alarm", "undecided"]), required=True)
def mark(fate: str, **given: Any) -> None:
    """Say what became of a part, or take a release or a scrapping back with `--as undecided`."""
    _decide(fate.replace("-", " "), **given)


@click.command()
@config_argument
@station_argument
@by_option
@click.option("--expect", type=click.Choice(["nok", "unjudged", "ok"]), default="nok", show_default=True)
@click.option("--master", default="", help="What the known part is called.")
@click.option("--cancel", is_flag=True, help="Call off a challenge whose part has not come.")
def challenge(path: Path, station: str, by: str, expect: str, master: str, cancel: bool) -> None:
    """Test the station with a known part, which must be the next one. That part is never released."""
    if cancel:
        _tell(path, station, ChallengeCancelled, by=by)
    else:
        _tell(path, station, ChallengeStarted, by=by, expected=expect, master=master)


@click.command()
@config_argument
@station_argument
@by_option
@click.option("--check", default="", help="A check's name, kind or source; by default all that learn.")
@click.option("--program", help="By default all programs.")
@click.option("--reason", default="")
def relearn(path: Path, station: str, by: str, check: str, program: str | None, reason: str) -> None:
    """Learn baselines again from the next parts."""
    _tell(path, station, Relearn, by=by, check=check, program=program, reason=reason)


@click.command()
@config_argument
@station_argument
@click.option("--by", "--name", default="", help="Who answers for it.")
@click.option("--reason", default="")
@click.option("--minutes", type=click.FloatRange(0, MAX_BYPASS_S / 60, min_open=True), help="Until it expires.")
@click.option("--end", is_flag=True, help="End it now.")
def bypass(path: Path, station: str, by: str, reason: str, minutes: float | None, end: bool) -> None:
    """Set the PLC's bypass register for a while. Parts still get their true verdict, and are marked as bypassed."""
    if end:
        _tell(path, station, BypassEnded, by=by or login_name())
    elif by.strip() and reason.strip() and minutes:
        _tell(path, station, Bypass, by=by, reason=reason, duration_s=60 * minutes)
    else:
        raise UserError("a bypass needs a name, a reason and an expiry: give --by, --reason and --minutes")


@click.command()
@config_argument
@click.argument("seq", type=int)
@click.argument("name", metavar="LABEL")
@by_option
def label(path: Path, seq: int, name: str, by: str) -> None:
    """Mark the record with the journal's number SEQ as `good`, or as a named fault. "" takes a label away."""
    _tell(path, "", Label, by=by, record_seq=seq, label=name.strip())


@click.command()
@config_argument
@by_option
def reload(path: Path, by: str) -> None:
    """Take up the changed configuration and models. If they are wrong, the old ones keep running."""
    click.echo(ask(config.data_dir(path), ControlRequest("reload", by=by)).message)
