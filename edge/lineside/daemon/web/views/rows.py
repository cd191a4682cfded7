"""A part, a record or an alarm as one row of a list, with what a person can do about it."""

from msgspec import Struct
from msgspec.structs import replace

from lineside.config import Config
from lineside.config.drawing import NO_LIMITS, LimitPair, drawing_limits, warning_limits
from lineside.core.events import Decision, PartClosed
from lineside.core.numbers import format_number
from lineside.core.records import PEAK_TORQUE, TIGHTENING, TOTAL_ANGLE, VALUE, Outcome, Verdict, channel_words
from lineside.core.text import capitalised
from lineside.daemon.web.views.context import ViewContext
from lineside.daemon.web.views.curves import CurveLine, small_curve
from lineside.daemon.web.views.words import (
    PLC_WORDS,
    Said,
    ViewLink,
    badge,
    finding_said,
    joined,
    moment,
    objections,
    part_link,
    position_words,
    record_link,
    shown_position,
    with_detail,
)
from lineside.journal.found import Acknowledgement, FoundAlarm, FoundPart, FoundRecord, Logged
from lineside.reports.printing.words import counted
from lineside.reports.printing.words import limits as limits_words

_CHANNELS_NAMED = 3  # in a row; the record's own view has all
_REASONS_NAMED = 3
_NOT_A_FAULTS_NAME = ("", "abnormal", "unknown")
_DECIDED = {"released": "Released", "scrapped": "Scrapped", "reworked": "Marked as reworked"}


class ListRow(Struct, frozen=True, kw_only=True):
    key: int  # stays the same when the row's facts change
    time: str
    badge: Said
    link: ViewLink
    also: ViewLink | None = None  # its part, or its record
    more: ViewLink | None = None
    where: str
    values: str = ""
    said: list[Said] = []
    tags: list[Said] = []  # what has become of it
    curve: CurveLine | None = None

    # What commands name it by. None where that command makes no sense for it.
    record_seq: int | None = None
    visit: int | None = None
    alarm_number: int | None = None

    label: str = ""
    fault_names: list[str] = []  # that checks have given it, which may serve as its label
    fates: list[str] = []  # the decisions that can be made of its part


def channel_name(context: ViewContext, source: str, channel: str) -> str:
    """Return a channel's name beside its source's."""
    return context.titles.device(source) if channel == VALUE else capitalised(channel_words(channel).replace("_", " "))


def limits_in(config: Config | None, verdict: Verdict, channel: str) -> tuple[LimitPair, LimitPair]:
    """Return the drawing's limits and the warning limits that a configuration has for this record."""
    if config is None:
        return NO_LIMITS, NO_LIMITS
    place = (verdict.source, channel, verdict.program, verdict.position)
    return drawing_limits(config, *place), warning_limits(config, *place)


def value_words(record: FoundRecord, channel: str, config: Config | None) -> str:
    """Return a channel's value, with as many digits as show on which side of each limit it lies."""
    if channel in record.texts:
        return record.texts[channel]
    drawing, warning = limits_in(config, record.verdict, channel)
    digits = 4 if record.kind == "curve" else 7  # a gauge's own digits are all real, and those of a sum are not
    return format_number(record.numbers[channel], record.units[channel], digits=digits, apart_from=[*drawing, *warning])


def _main_values(context: ViewContext, record: FoundRecord, with_limits: bool) -> str:
    verdict = record.verdict
    config = context.config_of(verdict.config) if with_limits else context.config
    limited = [channel for channel in record.numbers if limits_in(config, verdict, channel)[0] != NO_LIMITS]
    usual = [PEAK_TORQUE, TOTAL_ANGLE] if record.kind == "curve" else list(record.numbers)
    channels = [channel for channel in dict.fromkeys([*limited, *usual]) if channel in record.numbers]
    named = channels[: max(_CHANNELS_NAMED, len(limited) if with_limits else 0)]
    pieces = []
    for channel in named:
        piece = value_words(record, channel, config)
        if channel != VALUE:  # a lone gauge has been named already
            piece = f"{channel_name(context, verdict.source, channel)} {piece}"
        if with_limits and record.operation in ("", TIGHTENING) and channel in limited:
            piece += f" (limits {limits_words(limits_in(config, verdict, channel)[0], '')})"
        pieces.append(piece)
    return joined(*pieces, f"{len(channels) - len(named)} more" if len(channels) > len(named) else "")


def record_row(
    context: ViewContext, record: FoundRecord, with_curve: bool = True, with_limits: bool = False
) -> ListRow:
    """Return a record's row. `with_limits` adds those then in force, which may mean reading an older configuration."""
    verdict, is_work = record.verdict, record.operation in ("", TIGHTENING)
    place = context.place_words(record.station, verdict.source, verdict.program, verdict.position)
    is_rejected = verdict.outcome is Outcome.NOK
    fates = _fates_of_part(record.part.event, record.decision) if record.part else _fates(verdict, record.decision)
    return ListRow(
        key=record.seq,
        time=moment(record.time_s, record.clock_set),
        badge=badge(verdict.outcome) if is_work or is_rejected else Said(capitalised(record.operation)),
        link=record_link(record.seq),
        also=part_link(record.serial, record.visit) if record.serial or record.visit else None,
        where=joined(place, f"attempt {verdict.attempt}" if verdict.attempt > 1 else ""),
        values=_main_values(context, record, with_limits),
        said=objections(verdict.findings) if is_work or is_rejected else [],
        tags=_record_tags(record),
        curve=small_curve(context, record) if with_curve else None,
        record_seq=record.seq,
        visit=(record.visit or record.seq) if fates else None,
        label=record.label.event.label if record.label else "",
        fault_names=[
            finding.label
            for finding in verdict.findings
            if finding.outcome is Outcome.NOK and finding.model and finding.label not in _NOT_A_FAULTS_NAME
        ],
        fates=fates,
    )


def _record_tags(record: FoundRecord) -> list[Said]:
    tags = _circumstances(record.verdict)
    if record.cancelled:
        tags.append(Said("Cancelled"))
    if record.acknowledged:
        tags.append(_acknowledged(record.acknowledged))
    if record.label:
        tags.append(Said(f"Labelled {record.label.event.label} by {record.label.event.by}"))
    return tags + _decided(record.decision)


def _circumstances(judged: Verdict | PartClosed) -> list[Said]:
    tags = [Said("Bypassed", "bypass")] if judged.bypassed else []
    return [*tags, Said("Challenge part", "challenge")] if judged.challenge else tags


def _acknowledged(ack: Acknowledgement) -> Said:
    return Said(with_detail(f"Acknowledged by {ack.by}", ack.cause))


def decision_words(decision: Decision) -> str:
    """Return "Scrapped", "Marked as a false alarm" and so on."""
    if decision.fate == "undecided":
        return "Decision taken back"
    return _DECIDED.get(decision.fate, "Marked as a false alarm")


def _decided(decision: Logged[Decision] | None) -> list[Said]:
    if not decision or decision.event.fate == "undecided":
        return []
    return [Said(with_detail(f"{decision_words(decision.event)} by {decision.event.by}", decision.event.reason))]


def _fates(judged: Verdict | PartClosed, decision: Logged[Decision] | None, is_held: bool = False) -> list[str]:
    """Return the decisions that can be made. Any part can be scrapped, but only a held one released."""
    if judged.challenge:
        return []
    fates = ["scrapped", "reworked", "false alarm"]
    if is_held:
        fates.append("released")
    return [*fates, "undecided"] if _decided(decision) else fates


def _fates_of_part(closed: PartClosed, decision: Logged[Decision] | None) -> list[str]:
    return _fates(closed, decision, is_held=closed.release is not Outcome.OK)


def part_row(context: ViewContext, part: FoundPart) -> ListRow:
    if part.record:  # at a station that knows no parts
        row = record_row(context, part.record)
        return replace(row, link=row.also, also=row.link) if row.also else row
    closed = part.closed
    assert closed
    said, first_bad = _reasons_of_part(context, closed)
    tags = _circumstances(closed)
    if closed.reworked:
        tags.append(Said("Reworked"))
    fates = _fates_of_part(closed, part.decision)
    return ListRow(
        key=part.visit,
        time=moment(part.time_s, part.clock_set),
        badge=badge(part.outcome),
        link=part_link(part.serial, part.visit),
        where=context.place_words(part.station, "", closed.program, ""),
        values=joined(counted(len(closed.record_seqs), "record"), plc_words(closed)),
        said=said,
        tags=tags + _decided(part.decision),
        curve=small_curve(context, first_bad) if first_bad else None,
        visit=part.visit if fates else None,
        fates=fates,
    )


def plc_words(closed: PartClosed) -> str:
    """Return what the PLC was told of the part, or "" where there is no PLC."""
    if closed.counter is None:
        return ""
    words = f"the PLC was told {PLC_WORDS[closed.plc]}" if closed.plc else "the PLC was told nothing"
    return f"{words}, with the bypass on" if closed.bypassed else words


def _reasons_of_part(context: ViewContext, closed: PartClosed) -> tuple[list[Said], FoundRecord | None]:
    """Return what was wrong with the part and its records, worst first, and the first record that was not good."""
    if closed.outcome is Outcome.OK and not closed.reworked:
        return [], None
    rows = context.journal.stored_rows(closed.record_seqs)
    bad = [row for row in rows if row.verdict and row.verdict.outcome is not Outcome.OK]
    records = [record for record in context.search.reactions.of_records(bad) if record.operation in ("", TIGHTENING)]
    records.sort(key=lambda record: record.verdict.outcome is not Outcome.NOK)
    said = []
    for record in records:
        verdict = record.verdict
        position = shown_position(context.config, verdict.source, verdict.position)
        subject = joined(context.titles.device(verdict.source), position_words(position))
        against = [one for one in verdict.findings if one.outcome is not Outcome.OK and not one.shadow]
        words = f"{subject}: {'; '.join(finding.words() for finding in against)}"
        if closed.outcome is Outcome.OK:
            said.append(Said(f"Before rework: {words}"))
        else:
            said.append(Said(words, badge(verdict.outcome).tone))
    of_records = [finding for record in records for finding in record.verdict.findings]
    said = objections(finding for finding in closed.findings if finding not in of_records) + said
    if len(said) > _REASONS_NAMED + 1:
        said[_REASONS_NAMED:] = [Said(f"And {len(said) - _REASONS_NAMED} more")]
    return said, next(iter(records), None)


def alarm_row(context: ViewContext, found: FoundAlarm) -> ListRow:
    alarm, finding = found.alarm, found.alarm.finding
    stands = alarm.number in context.to_acknowledge and not finding.shadow
    if found.record:  # whose own acknowledgement may be that of another of its alarms
        row = record_row(context, replace(found.record, acknowledged=None))
    else:
        row = _row_of_whole_part(context, found)
    tags = list(row.tags)
    if stands:
        tags.insert(0, Said("To acknowledge", "warn"))
    elif found.acknowledged and not finding.shadow:
        tags.insert(0, _acknowledged(found.acknowledged))
    if found.ended:
        tags.append(Said(f"Ended {moment(found.ended.time_s, found.ended.clock_set)}"))
    return replace(
        row,
        key=found.seq,
        badge=Said("Shadow") if finding.shadow else badge(finding.outcome),
        said=[finding_said(finding)],
        tags=tags,
        alarm_number=alarm.number if stands else None,
    )


def _row_of_whole_part(context: ViewContext, found: FoundAlarm) -> ListRow:
    """Return the row for an alarm that no one record raised, such as a missing bolt."""
    alarm = found.alarm
    row = ListRow(
        key=found.seq,
        time=moment(alarm.time_s, found.clock_set),
        badge=badge(alarm.finding.outcome),
        link=part_link(alarm.part, alarm.visit) if alarm.part or alarm.visit else ViewLink("The box", "box"),
        where=context.place_words(found.station, "", alarm.program, ""),
    )
    if part := find_part(context, alarm.visit):
        of_part = part_row(context, part)
        return replace(row, tags=of_part.tags, visit=of_part.visit, fates=of_part.fates)
    return row


def find_part(context: ViewContext, visit: int) -> FoundPart | None:
    """Return a visit with its newest verdict, or a record that stands alone."""
    entry, _ = (context.journal.newest_of_visit(visit) if visit else None) or (None, None)
    rows = [row for row in context.journal.stored_rows([entry.seq] if entry else []) if row.is_part]
    return next(iter(context.search.reactions.of_parts(rows)), None)
