"""Holds a part's work against its plan: what is missing, what is wrong, and whether the part may leave."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from lineside.core.records import WAITING, Finding, Outcome, program_key, worst
from lineside.station import readings
from lineside.station.part import Part, Position
from lineside.station.plan import Need, Plan
from lineside.station.release import doubt, rejection, release_of
from lineside.station.setup import StationConfig
from lineside.station.work import plans_for, position_name, program_in

# Labels of findings.
MISSING, WRONG_PROGRAM, EXTRA_WORK, NO_PLAN = "missing", "wrong program", "extra work", "no plan"


class Assessment(Struct, frozen=True, kw_only=True):
    """A part as it stands."""

    program: str  # for its records that name none
    missing: list[str]  # in words, such as "1 of 4 from nutrunner"
    own_findings: list[Finding]  # of the part as a whole
    findings: list[Finding]  # all that count and are not `ok`, with those of its records
    complete: bool  # all that it needs is there and has been judged, for better or worse
    outcome: Outcome
    release: Outcome  # ok, nok or unjudged
    good_so_far: bool


def assess(part: Part, config: StationConfig) -> Assessment:
    """Work out how a part stands. This changes nothing."""
    plans = plans_for(part, config)
    plan = plans[0] if len(plans) == 1 else None
    missing = missing_work(part, plan, config)
    program = program_in(plan, part)

    own = [*part.doubts, *_about_identity(part, plans)] if part.scrapped_by or not plans else list(part.doubts)
    of_records: list[Finding] = []
    has_work = has_undone_bolt = False
    for source, positions in part.work.items():
        need, of_bolts = plan.need(source) if plan else None, config.source(source).gives == "curves"
        for index, position in enumerate(positions):
            if not (of_bolts and need and _is_plainly_as_planned(position, index, need)):
                own += objections(source, positions, index, need, program, config)
            for attempt in position.standing:
                has_work = True
                of_records += attempt.findings
            has_undone_bolt |= of_bolts and position.attempts > 0 and not position.standing
    if part.joined_findings is not None:
        own += part.joined_findings
        of_records = [finding for finding in of_records if (finding.label, finding.check) != (WAITING, "record")]
    if missing and part.has_ended():
        why = "the part timed out" if part.timed_out else "the next part came"
        own.insert(0, doubt(MISSING, f"{why} with {', '.join(missing)} missing"))
    elif part.begun and part.timed_out and part.counter is not None:
        own.insert(0, doubt(MISSING, f"the part timed out with a record of {part.begun[0][0]} still on its way"))

    findings = [f for f in (*own, *of_records) if f.outcome is not Outcome.OK and not f.shadow]
    complete = not (missing or (config.joins_sources and part.joined_findings is None))
    outcome = release = Outcome.OK if complete else Outcome.UNJUDGED
    if findings:
        if any(finding.label == WAITING for finding in findings):
            complete, release = False, Outcome.UNJUDGED
        outcome = worst([release, *(finding.outcome for finding in findings)])
        release = worst([release, release_of(findings)])
    lacks_channel = bool(missing) and plan is not None and _has_all_lines_but_not_all_channels(part, plan, config)
    is_unclear = has_undone_bolt or lacks_channel or (part.has_unknown_bolts and not complete)
    return Assessment(
        program=program,
        missing=missing,
        own_findings=own,
        findings=findings,
        complete=complete,
        outcome=outcome,
        release=release,
        good_so_far=has_work and not findings and not is_unclear and not part.challenge,
    )


def _is_plainly_as_planned(position: Position, index: int, need: Need) -> bool:
    """Whether a bolt went in at the first attempt where the plan has it, so that `objections` would find nothing.

    Nearly every bolt is, and a part's bolts are all looked at again for each new one.
    """
    if position.attempts != 1 or len(position.standing) != 1 or index >= need.count:
        return False
    attempt = position.standing[0]
    return not attempt.borrowed_program and (not need.bolts or attempt.program in need.bolts[index].programs)


def plc_verdict(part: Part, assessment: Assessment) -> Outcome | None:
    """Return what the PLC is to be told of the part now. None means: not yet."""
    if part.challenge:
        return Outcome.NOK if assessment.complete or part.timed_out or assessment.release is Outcome.NOK else None
    more_may_come = bool(part.begun) or part.counter_unconfirmed
    if part.released_by and not more_may_come:
        return Outcome.OK
    if (held := release_of(assessment.findings)) is not Outcome.OK:
        return held
    return Outcome.OK if assessment.complete and not more_may_come else None


def missing_work(part: Part, plan: Plan | None, config: StationConfig) -> list[str]:
    """Return what the part still needs, in words."""
    if plan is None:
        return ["its variant"]
    missing = []
    for source in {**plan.needs, **part.work}:
        if source not in part.done_without and source in config.sources:
            missing += _missing_from(source, part, plan, config)
    if not missing and next(part.standing(), None) is None:
        return ["its record"]
    return missing


def _missing_from(source: str, part: Part, plan: Plan, config: StationConfig) -> list[str]:
    positions, need, title = part.work.get(source, []), plan.need(source), config.source(source).title or source
    if config.source(source).gives == "curves":
        count = max(need.count, len(positions)) if need.open_ended else need.count
        to_do = [index for index in range(count) if index >= len(positions) or not positions[index].standing]
        if to_do and need.bolts:
            names = ", ".join(need.bolts[index].position for index in to_do)
            return [f"{len(to_do)} of {count} from {title} (position {names})"]
        return [f"{len(to_do)} of {count} from {title}"] if to_do else []
    if source not in plan.needs:
        # A sample is not needed, but one that was rejected and then cancelled must be measured again.
        cancelled = sum(position.is_undone() for position in positions)
        return [f"{cancelled} of {len(positions)} from {title}"] if cancelled else []
    lines = readings.read_so_far(positions)
    if len(lines) < need.count:
        return [f"{need.count - len(lines)} of {need.count} from {title}"]
    if () in lines:  # a line that could not be read stands for any channel, and holds the part by itself
        return []
    checked = config.checked_channels(source, program_in(plan, part))
    return [f"{source}.{channel}" for channel in readings.unread_channels(positions, need, checked)]


def _has_all_lines_but_not_all_channels(part: Part, plan: Plan, config: StationConfig) -> bool:
    """Whether a gauge has left a channel out. It may still come, but the part does not look good meanwhile."""
    return any(
        config.source(source).several_channels
        and 0 < need.count <= len(readings.read_so_far(part.work.get(source, [])))
        and _missing_from(source, part, plan, config)
        for source, need in plan.needs.items()
    )


def objections(
    source: str, positions: Sequence[Position], index: int, need: Need | None, program: str, config: StationConfig
) -> list[Finding]:
    """Return what the plan holds against one position, whatever the checks said of its records."""
    position, found = positions[index], []
    of_bolt, title = config.source(source).gives == "curves", config.source(source).title or source

    def where() -> str:
        return f"position {position_name(positions, index, need or Need(), of_bolt)} of {title}"

    if position.attempts > config.max_attempts:
        reason = f"{where()} has had {position.attempts} attempts, and {config.max_attempts} are allowed"
        found.append(rejection("too many attempts", reason))
    if not position.standing:
        return found
    attempt = position.standing[-1]
    if attempt.borrowed_program and readings.has_another_programs_verdict(attempt, program):
        reason = f"{where()} was judged as program {attempt.borrowed_program}, but the part is of program {program}"
        found.append(doubt("another program", reason))
    if not of_bolt:
        is_surplus = need and not attempt.is_unjudged() and readings.is_surplus(_read_up_to(positions, index), need)
        if len(position.standing) > 1 or is_surplus:
            found.append(doubt(EXTRA_WORK, f"{title} sent more readings than the plan has"))
    elif len(position.standing) > 1:
        reason = f"more tightenings than the plan has: {where()} was tightened again without being loosened"
        found.append(rejection(EXTRA_WORK, reason))
    elif need and not need.open_ended and index >= need.count:
        found.append(rejection(EXTRA_WORK, f"more tightenings than the plan has: {where()} is not in it"))
    if need and index < len(need.bolts) and attempt.program:
        wanted = need.bolts[index].programs
        if wanted and program_key(attempt.program) not in wanted:
            reason = f"{where()} was tightened with program {attempt.program}, and needs {' or '.join(wanted)}"
            found.append(rejection(WRONG_PROGRAM, reason))
    return found


def _read_up_to(positions: Sequence[Position], index: int) -> list[tuple[str, ...]]:
    return readings.read_so_far(positions[: index + 1])


def _about_identity(part: Part, plans: Sequence[Plan]) -> Iterator[Finding]:
    if part.scrapped_by:
        yield rejection("scrapped", f"{part.scrapped_by} has scrapped this part")
    if not plans:
        known = {"variant": part.variant, "serial number": part.name, "program": part.first_program()}
        facts = " and ".join(f"{what} {value}" for what, value in known.items() if value)
        yield doubt(NO_PLAN, f"there is no plan for {facts}")
