"""The line as it is at this moment, for the operator. It needs only the daemon's status, and no disk."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lineside.config import Config
from lineside.config.titles import Titles
from lineside.core.events import Alarm
from lineside.core.lamp import Lamp
from lineside.core.records import Outcome, program_key
from lineside.core.status import DeviceStatus, PartStatus, PositionStatus, StationStatus, Status
from lineside.core.text import capitalised
from lineside.daemon.web.views import advice
from lineside.daemon.web.views.words import (
    PLC_WORDS,
    Said,
    Tone,
    ViewLink,
    finding_said,
    joined,
    near_moment,
    part_link,
    position_words,
    program_words,
    record_link,
    shown_position,
    teaching_link,
    tone_of,
    with_detail,
)
from lineside.reports.printing.words import counted

_ALARMS_NAMED = 3  # on a station's card; the rest are counted
_POSITION_TONES: dict[str, Tone] = {"done": "ok", "bad": "nok", "not judged": "unjudged", "to do": "plain"}
_CHALLENGE_RESULTS = {"nok": "be rejected", "unjudged": "be not judged", "ok": "pass"}


class LampReason(Struct, frozen=True):
    """One reason for what the lamp shows."""

    subject: str
    said: Said
    detail: str = ""  # in small print
    link: ViewLink | None = None


class PositionTile(Struct, frozen=True):
    name: str
    state: Said
    is_next: bool
    attempts: str  # "2 attempts", if it took more than one
    link: ViewLink | None


class TileGroup(Struct, frozen=True):
    title: str
    tiles: list[PositionTile]


class PartNow(Struct, frozen=True, kw_only=True):
    link: ViewLink
    about: str
    visit: int
    groups: list[TileGroup]
    next_step: Said
    held_for: list[str]
    plc: Said | None
    fates: list[str]  # the decisions that can be made of it


class DeviceNow(Struct, frozen=True):
    title: str
    up: bool


class StationNow(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    lamp: Lamp
    state: Literal["ok", "warn", "unjudged", "nok", "held", "dark"]
    state_words: str
    hindrances: list[LampReason]  # that keep the station from judging at all
    reasons: list[LampReason]
    to_acknowledge: int
    part: PartNow | None
    knows_parts: bool
    bypass: LampReason | None
    can_bypass: bool
    challenge: LampReason | None  # one that has been started
    challenge_result: LampReason | None  # while its part is at the station
    challenge_words: str  # when the last one passed, and when the next is due
    devices: list[DeviceNow]


class Now(Struct, frozen=True, kw_only=True):
    box: str
    time_s: float
    clock: str
    shift: str
    stored_seq: int  # when it moves, the other views may have changed
    stations: list[StationNow]
    to_acknowledge: int
    troubles: list[LampReason]  # of the box itself


def now(config: Config, status: Status) -> Now:
    titles = Titles(config)
    stations = [_station(config, status, titles, name) for name in status.stations]
    shift = config.shifts.at(status.time_s)
    return Now(
        box=status.box,
        time_s=status.time_s,
        clock=near_moment(status.time_s, status.time_s),
        shift=f"{shift.name} shift" if shift and shift.name else "",
        stored_seq=status.journal.stored_seq,
        stations=stations,
        to_acknowledge=sum(station.to_acknowledge for station in stations),
        troubles=_troubles_of_the_box(config, status, titles),
    )


def unacknowledged(station: StationStatus) -> list[Alarm]:
    """Return the newest of the alarms and drifts that nobody has acknowledged, newest first."""
    drifts = [drift for drift in station.drifts if drift.number not in station.drifts_seen_by]
    return sorted([*station.latched, *drifts], key=lambda alarm: alarm.number, reverse=True)


def count_to_acknowledge(station: StationStatus) -> int:
    return station.latched_count + len(station.drifts) - len(station.drifts_seen_by)


def _station(config: Config, status: Status, titles: Titles, name: str) -> StationNow:
    station, own = status.stations[name], config.stations[name]
    devices = {device: about for device, about in status.devices.items() if about.station == name}
    hindrances = [_device_down(config, titles, device, about) for device, about in devices.items() if not about.up]
    if not status.journal.up:
        hindrances.append(_journal_down(status))
    if trouble := station.challenge.trouble:
        hindrances.append(LampReason("Challenge", Said(capitalised(trouble), "unjudged")))
    state, state_words = _state(station)
    locks_a_tool = any(config.sources[source].locks_tool() for source in own.sources)
    return StationNow(
        name=name,
        title=titles.station(name),
        lamp=station.lamp,
        state=state,
        state_words=state_words,
        hindrances=hindrances,
        reasons=_alarm_reasons(station, config, titles, name) + _other_reasons(station, titles, name),
        to_acknowledge=count_to_acknowledge(station),
        part=_part(station.part, config, titles, station, devices.get(own.plc)) if station.part else None,
        knows_parts=bool(own.plans or own.plc),
        bypass=_bypass(station, devices.get(own.plc), locks_a_tool, status.time_s),
        can_bypass=bool(own.plc) or locks_a_tool,
        challenge=_challenge(station),
        challenge_result=_challenge_result(station),
        challenge_words=_challenge_words(station, status.time_s),
        devices=[DeviceNow(titles.device(device), about.up) for device, about in devices.items()],
    )


def _state(station: StationStatus) -> tuple[Literal["ok", "warn", "unjudged", "nok", "held", "dark"], str]:
    lamp = station.lamp
    if lamp.red:
        return "nok", "NOK, not judging" if lamp.yellow == "flashing" else "NOK"
    if lamp.yellow == "flashing":
        return "unjudged", "Not judging"
    if lamp.yellow == "steady":
        return "warn", "Warning"
    if lamp.green:
        return "ok", "Good"
    is_held = station.part and station.part.held_for and not station.part.challenge
    if is_held:
        return "held", "Part not good" if station.bypass else "Part held"
    return "dark", "Waiting"


def _alarm_reasons(station: StationStatus, config: Config, titles: Titles, name: str) -> list[LampReason]:
    """Return why the part is held, and then the newest alarms that say something else."""
    reasons, others = [], station.latched[::-1]
    part, why_held = station.part, "Why the part would be held" if station.bypass else "Why the part is held"
    for words in part.held_for if part else ():
        assert part
        alarm = next((one for one in others if one.visit == part.visit and one.finding.words() == words), None)
        if alarm:
            others.remove(alarm)
            subject = with_detail(why_held, _place(config, titles, alarm.source, alarm.position))
            reasons.append(replace(alarm_reason(alarm, config, titles), subject=subject))
        else:
            reasons.append(LampReason(why_held, Said(capitalised(words), tone_of(part.release))))
    named_alarms = len(station.latched) - len(others)
    # The reason for a red lamp must not be crowded out by yellow alarms.
    others.sort(key=lambda alarm: alarm.finding.outcome is not Outcome.NOK)
    newest = others[: max(_ALARMS_NAMED - len(reasons), 1)]
    reasons += [alarm_reason(alarm, config, titles) for alarm in newest]
    if more := station.latched_count - named_alarms - len(newest):
        link = ViewLink("Show all", "alarms", {"station": name, "state": "standing"})
        reasons.append(LampReason("", Said(f"And {counted(more, 'more alarm')}."), link=link))
    return reasons


def _other_reasons(station: StationStatus, titles: Titles, name: str) -> list[LampReason]:
    """Return the drifts, the checks that are not judging yet, and the sources that have gone quiet."""
    reasons = []
    for drift in station.drifts:
        seen_by = station.drifts_seen_by.get(drift.number)
        detail = "" if seen_by is None else f"Acknowledged by {seen_by or 'a person'}. It stays lit while it goes on."
        subject = joined(titles.device(drift.source), program_words(drift.program))
        reasons.append(LampReason(subject, finding_said(drift.finding), detail))
    for check, progress in station.learning.items():
        reasons.append(LampReason(titles.check(name, check), Said(capitalised(progress), "unjudged")))
    for source, why in station.only_recorded.items():
        reasons.append(LampReason(titles.device(source), Said(capitalised(why), "unjudged")))
    reasons += [LampReason(titles.device(source), Said("It has sent nothing for a while")) for source in station.idle]
    return reasons


def _place(config: Config, titles: Titles, source: str, position: str) -> str:
    return joined(titles.device(source), position_words(shown_position(config, source, position)))


def alarm_reason(alarm: Alarm, config: Config, titles: Titles) -> LampReason:
    place = _place(config, titles, alarm.source, alarm.position)
    subject = joined("Challenge part" if alarm.challenge else "", alarm.part, place)
    if change := alarm.finding.details.get("process_changed"):
        said = finding_said(alarm.finding)
        said = replace(said, words=said.words.replace(f" with `{change['command']}`", "."))  # the link does that here
        link = teaching_link("Teach again", alarm.source, program_key(alarm.program), since_change=True)
        return LampReason(subject, said, link=link)
    if alarm.source:
        return LampReason(subject, finding_said(alarm.finding), link=record_link(alarm.seq, "Open"))
    return LampReason(subject or titles.check("", "", alarm.finding.check), finding_said(alarm.finding))


def _device_down(config: Config, titles: Titles, name: str, device: DeviceStatus) -> LampReason:
    to_check = advice.what_to_check(config.devices().get(name), device.reason)
    return LampReason(f"{titles.device(name)} is down", Said(to_check, "unjudged"), device.reason)


def _journal_down(status: Status) -> LampReason:
    return LampReason("Nothing is being stored", Said(advice.FOR_JOURNAL, "unjudged"), status.journal.reason)


def _troubles_of_the_box(config: Config, status: Status, titles: Titles) -> list[LampReason]:
    loose = {name: device for name, device in status.devices.items() if not device.station and not device.up}
    troubles = [_device_down(config, titles, name, device) for name, device in loose.items()]
    if not (status.journal.up or status.stations):
        troubles.append(_journal_down(status))
    if status.journal.lost:
        lost = f"Entries that could not be stored: {status.journal.lost}."
        troubles.append(LampReason("The journal has a gap", Said(lost, "unjudged")))
    if not status.clock_set:
        troubles.append(
            LampReason("The box's clock is not set", Said("Times may be wrong, and are marked so.", "warn"))
        )
    return troubles


def _bypass(station: StationStatus, plc: DeviceStatus | None, locks_a_tool: bool, now_s: float) -> LampReason | None:
    if not (bypass := station.bypass):
        return None
    effects = []
    if plc and plc.up:
        effects.append("The PLC is told to let every part leave, good or bad.")
    elif plc:
        effects.append("The PLC cannot be reached, and will be told to let every part leave once it can.")
    if locks_a_tool:
        effects.append("The tool is not locked for a held part.")
    said = Said(" ".join(effects) or "Parts are marked as built in a bypass.", "bypass")
    return LampReason(
        f"Bypassed until {near_moment(bypass.until_s, now_s)}", said, with_detail(bypass.by, bypass.reason)
    )


def _challenge(station: StationStatus) -> LampReason | None:
    if not (started := station.challenge.started):
        return None
    known_part = started.master or "the known part"
    words = f"Run {known_part} now. It should {_CHALLENGE_RESULTS[started.expected]}, and must not be shipped."
    return LampReason("Challenge", Said(words, "challenge"), f"Started by {started.by}")


def _challenge_result(station: StationStatus) -> LampReason | None:
    """Say how the challenge went. A red lamp alone would not tell a test that passed from real trouble."""
    if station.challenge.started or not (station.part and station.part.challenge):
        return None
    if station.challenge.failed:
        return LampReason("Challenge failed", Said("The station did not give the expected result.", "nok"))
    return LampReason("Challenge passed", Said("The station gave the expected result.", "challenge"))


def _challenge_words(station: StationStatus, now_s: float) -> str:
    passed_s, due_s = station.challenge.passed_s, station.challenge.due_s
    return joined(
        "The latest challenge failed" if station.challenge.failed else "",
        f"Challenge last passed {near_moment(passed_s, now_s)}" if passed_s else "",
        f"Challenge due {near_moment(due_s, now_s)}" if due_s else "",
    )


def _part(
    part: PartStatus, config: Config, titles: Titles, station: StationStatus, plc: DeviceStatus | None
) -> PartNow:
    wrong = [position for position in part.positions if position.state in ("bad", "not judged")]
    to_do = [position for position in part.positions if position.state == "to do"]
    is_decided = part.released_by or part.scrapped_by
    next_position = None if is_decided else next(iter([*wrong, *to_do]), None)
    groups: dict[str, TileGroup] = {}
    for position in part.positions:
        group = groups.setdefault(position.source, TileGroup(titles.device(position.source), []))
        is_bolt = position.source in config.sources and config.sources[position.source].gives == "curves"
        group.tiles.append(_tile(position, is_bolt, position is next_position))
    tone: Tone = "ok" if part.release is Outcome.OK else "plain"
    return PartNow(
        link=part_link(part.name, part.visit),
        about=joined(
            "challenge part" if part.challenge else "",
            f"variant {part.variant}" if part.variant else program_words(part.program),
        ),
        visit=part.visit,
        groups=list(groups.values()),
        next_step=Said(part.next_step, "challenge" if part.challenge else "nok" if part.held_for else tone),
        held_for=[capitalised(reason) for reason in part.held_for],
        plc=_plc_said(part, plc, is_bypassed=station.bypass is not None),
        fates=_fates(part),
    )


def _tile(position: PositionStatus, is_bolt: bool, is_next: bool) -> PositionTile:
    channels = " + ".join(channel.replace("_", " ") for channel in position.channels)
    return PositionTile(
        position.position if is_bolt else channels or position.position,
        Said(position.state, _POSITION_TONES[position.state]),
        is_next,
        counted(position.attempts, "attempt") if position.attempts > 1 else "",
        record_link(position.record_seq) if position.record_seq else None,
    )


def _plc_said(part: PartStatus, plc: DeviceStatus | None, is_bypassed: bool) -> Said | None:
    if not plc or part.counter is None:
        return None
    if not plc.up:
        return Said("The PLC cannot be reached", "unjudged")
    words = f"The PLC has {PLC_WORDS[part.plc]}" if part.plc else "The PLC has no verdict yet"
    if is_bypassed and part.plc is not Outcome.OK:
        return Said(f"{words}, but the bypass lets the part leave", "bypass")
    return Said(words, tone_of(part.plc) if part.plc else "plain")


def _fates(part: PartStatus) -> list[str]:
    """Return the decisions that are worth offering at the station."""
    if part.challenge:
        return []
    if part.released_by or part.scrapped_by:
        return ["undecided"]
    return ["released", "scrapped"] if part.held_for else []
