"""The part at the station as an operator sees it: its positions, why it is held, and what to do next."""

from collections.abc import Iterator
from typing import Literal

from lineside.core.records import Outcome
from lineside.core.status import PartStatus, PositionStatus
from lineside.station import bolts, readings, work
from lineside.station.assessment import EXTRA_WORK, NO_PLAN, Assessment, assess, objections
from lineside.station.part import Part, Position
from lineside.station.plan import ANY_ONE_RECORD
from lineside.station.release import effect, rejects
from lineside.station.setup import StationConfig


def part_status(part: Part, config: StationConfig) -> PartStatus:
    """Describe the part for `lineside status` and the page."""
    assessment, plan = assess(part, config), work.plan_of(part, config)
    positions = list(_positions(part, config))
    holding = [finding for finding in assessment.findings if effect(finding).plc is not Outcome.OK]
    return PartStatus(
        name=part.name,
        visit=part.visit,
        counter=part.counter,
        variant=part.variant or (plan.variant if plan else ""),
        program=work.program_of(part, config),
        positions=positions,
        complete=assessment.complete,
        outcome=assessment.outcome,
        release=Outcome.OK if part.released_by else assessment.release,
        plc=part.plc_verdict if part.counter is not None else None,
        held_for=[] if part.released_by else list(dict.fromkeys(finding.words() for finding in holding)),
        next_step=_next_step(part, assessment, positions, config),
        released_by=part.released_by,
        scrapped_by=part.scrapped_by,
        challenge=part.challenge,
    )


def _positions(part: Part, config: StationConfig) -> Iterator[PositionStatus]:
    plan, program = work.plan_of(part, config), work.program_of(part, config)
    for source in {**(plan or ANY_ONE_RECORD).needs, **part.work}:
        need, positions = (plan or ANY_ONE_RECORD).need(source), part.work.get(source, [])
        of_bolts = config.source(source).gives == "curves"
        unread: list[str] = []
        if plan and source in plan.needs and not of_bolts:
            unread = readings.unread_channels(positions, need, config.checked_channels(source, program))
            unread = [c for c in unread if not any(c in p.channels and not p.standing for p in positions)]
        for index in range(max(need.count - len(unread), len(positions))):
            position = positions[index] if index < len(positions) else Position()
            if index >= need.count and not (of_bolts or position.attempts or position.standing or position.channels):
                continue  # a reading too many, which was cancelled
            against = objections(source, positions, index, need, program, config) if index < len(positions) else []
            state: Literal["to do", "done", "bad", "not judged"] = "done" if position.standing else "to do"
            if any(map(rejects, against)) or any(attempt.is_rejected() for attempt in position.standing):
                state = "bad"
            elif against or position.is_bad():
                state = "not judged"
            yield PositionStatus(
                source=source,
                position=work.position_name(positions, index, need, of_bolts),
                channels=[] if of_bolts else list(position.channels),
                state=state,
                attempts=position.attempts,
                record_seq=position.latest_seq() or None,
            )
        for channel in unread:
            name = str(1 + sum(channel in line for line in readings.read_so_far(positions)))
            yield PositionStatus(
                source=source, position=name, channels=[channel], state="to do", attempts=0, record_seq=None
            )


def _next_step(part: Part, assessment: Assessment, positions: list[PositionStatus], config: StationConfig) -> str:
    if part.scrapped_by:
        return "Put the part in the scrap bin."
    if part.released_by:
        return f"Send the part on: {part.released_by} has released it."
    if part.doubts or any(finding.label == "too many attempts" for finding in assessment.own_findings):
        return "Set the part aside for a person to release or scrap."
    if any((finding.label, finding.outcome) == (EXTRA_WORK, Outcome.UNJUDGED) for finding in assessment.own_findings):
        return "There is a reading too many. Cancel it, or set the part aside for a person to release or scrap."
    wrong = [position for position in positions if position.state in ("bad", "not judged")]
    if wrong and assessment.release is not Outcome.OK and not part.challenge:
        # A loosening that names no position undoes the latest bolt, so that one is mended first.
        return _how_to_mend(max(wrong, key=lambda position: position.record_seq or 0), part, assessment, config)
    if any(finding.label == NO_PLAN for finding in assessment.own_findings) and not part.challenge:
        return "Set the part aside: this station has no plan for it."
    if part.is_only_looked_up():
        return "This serial number has passed already. Scan the next part, or do this one's work."
    if to_do := next((position for position in positions if position.state == "to do"), None):
        if config.source(to_do.source).gives == "curves":
            return f"Tighten position {to_do.position}."
        return f"Measure {_feature(to_do, config)}."
    if part.challenge:
        return "Take the challenge part off the line."
    if not assessment.complete:
        return "Begin the work on the part."
    if config.plc and part.counter is None:
        return "The PLC has not counted this part, so it gets no verdict. Put the part through again."
    return "Send the part on." if assessment.release is Outcome.OK else "Set the part aside for a person to decide."


def _how_to_mend(position: PositionStatus, part: Part, assessment: Assessment, config: StationConfig) -> str:
    positions = part.work[position.source]
    if config.source(position.source).gives == "curves":
        index = [one.latest_seq() for one in positions].index(position.record_seq or 0)
        if not bolts.is_behind_later_bolts(index, positions, config, part.visit):
            return f"Loosen position {position.position}, and tighten it again."
        if part.name and part.announced and assessment.complete:
            return f"Take the part out, and bring it back to repair position {position.position}."
        return f"Loosen back to position {position.position}, the latest bolt first, and tighten those again."
    feature = _feature(position, config)
    if position.state == "bad":
        return f"Set the part aside. If {feature} was measured wrongly, cancel the reading and measure again."
    return f"Measure {feature} again."


def _feature(position: PositionStatus, config: StationConfig) -> str:
    return " and ".join(position.channels) or config.source(position.source).title or position.source
