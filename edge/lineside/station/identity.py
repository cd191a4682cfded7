"""Who a part is, by what the PLC, a scanner and the controller call it."""

from lineside.core.records import LOOSENING, Curve, Finding, Outcome, Record, program_key
from lineside.station.names import same_name
from lineside.station.part import NAMES_DIFFER, UNHEARD, UNSCANNED, Namer, Part
from lineside.station.presence import Presence
from lineside.station.returning import take_up


def identify(presence: Presence, part: Part, name: str, variant: str, by: Namer) -> Finding | None:
    """Give the part what a device calls it. Return the finding if another device has called it otherwise."""
    presence.mark_changed(part)
    if variant and part.variant and program_key(variant) != program_key(part.variant):
        part.add_doubt(NAMES_DIFFER, f"the {by} names variant {variant}, but the part is of variant {part.variant}")
    part.variant = part.variant or variant
    if name and part.name and not same_name(name, part.name):
        return part.add_doubt(NAMES_DIFFER, f"the {by} calls it {name}, but the {part.named_by} calls it {part.name}")
    if name and not part.name:
        part.name, part.named_by = name, by
        welcome_back(presence, part)
    return None


def welcome_back(presence: Presence, part: Part) -> None:
    """Give a part that has just been named the work of its earlier visit, if it had one."""
    if not presence.can_come_back(part) or part.has_doubt(NAMES_DIFFER):
        return
    if part.may_be_more_of and same_name(part.may_be_more_of, part.name):
        part.add_doubt(UNSCANNED, f"{part.name} has had more work than the plan has")
    for other in presence.state.leaving:
        if same_name(other.name, part.name) and not other.complete:
            presence.stop_waiting_for(other)
    if earlier := presence.state.departed.find(part.name):
        take_up(part, earlier, presence.config)


def doubt_stale_name(presence: Presence, part: Part, record: Record) -> Finding | None:
    """Notice a controller that still holds the name of the held part before, which must not gain this work."""
    state = presence.state
    if part.counter is None or part.name or not record.part or part.challenge:
        return None
    if isinstance(record, Curve) and record.operation == LOOSENING:  # a new part has no bolt to loosen
        return None
    if not (same_name(record.part, state.previous_name) and record.part.casefold() in state.departed.held):
        return None
    reason = f"the PLC has counted another part, but the controller still calls it {record.part}, which is held"
    return part.add_doubt(NAMES_DIFFER, reason)


def doubt_early_scan(presence: Presence, part: Part) -> Finding | None:
    """Notice work on the PLC's part after another has been scanned: either of them may be the one that is here."""
    state = presence.state
    if not state.upcoming or part is not state.current:
        return None
    scanned, state.upcoming = state.upcoming.name or "another part", None
    reason = f"the scanner has read {scanned}, while the PLC's counter stands at {part.name or part.counter}"
    return part.add_doubt(NAMES_DIFFER, reason)


def doubt_unscanned_work(part: Part, before: Part) -> None:
    """Put a scanned part in doubt when more work comes without a scan: it may be that part's, or the next one's."""
    if before.announced and before.name and (before.complete or before.begun) and before.counter is None:
        before.add_doubt(UNSCANNED, "more work came than the plan has, and no other part was scanned")
        before.alarmed.append(UNSCANNED)  # the new part raises the alarm, if it turns out to be no whole and good one
        part.may_be_more_of = before.name


def clear_part_before(presence: Presence, part: Part) -> None:
    """End that doubt, as the work has made a whole and good part of its own, which only missed its scan."""
    before, part.may_be_more_of = presence.state.departed.find(part.may_be_more_of), ""
    if before:
        before.doubts = [finding for finding in before.doubts if finding.label != UNSCANNED]
        presence.remember(before)
        presence.mark_changed(before)


def distrust_namesake(presence: Presence, record: Record) -> None:
    """Stop trusting the good work of a part that has left, if this record carries its name and may have spoiled it."""
    harmful = isinstance(record, Curve) and (record.operation == LOOSENING or record.controller is Outcome.NOK)
    if (harmful or record.late) and (earlier := presence.state.departed.find(record.part)):
        earlier.add_doubt(UNHEARD, f"{record.source} reported work on it after it had left")
