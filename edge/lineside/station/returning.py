"""Parts that have left, and what each takes up again when it comes back under its serial number."""

import copy

from msgspec import Struct

from lineside.core.records import WAITING, Outcome
from lineside.station.assessment import EXTRA_WORK, assess
from lineside.station.part import Part, Position, Work
from lineside.station.release import rejects
from lineside.station.setup import StationConfig

# A part that has been forgotten needs all of its operations again, which errs on the safe side.
MAX_HELD_PARTS = 500
MAX_GOOD_PARTS = 100


class Departed(Struct):
    """The latest visit of each part that may come back, by its name in lower case, oldest first."""

    held: dict[str, Part] = {}
    good: dict[str, Part] = {}

    def find(self, name: str) -> Part | None:
        return self.held.get(name.casefold()) or self.good.get(name.casefold())

    def remember(self, part: Part, held: bool) -> None:
        key = part.name.casefold()
        self.forget(part.name)
        parts, limit = (self.held, MAX_HELD_PARTS) if held else (self.good, MAX_GOOD_PARTS)
        parts[key] = part
        if len(parts) > limit:
            del parts[next(iter(parts))]

    def forget(self, name: str) -> None:
        self.held.pop(name.casefold(), None)
        self.good.pop(name.casefold(), None)


def was_held(earlier: Part, config: StationConfig) -> bool:
    """Whether the part left with something bad, missing or in doubt."""
    assessment = assess(earlier, config)
    return assessment.release is not Outcome.OK or assessment.outcome is Outcome.NOK


def take_up(part: Part, earlier: Part, config: StationConfig) -> None:
    """Give a part that has come back the work of its earlier visit."""
    part.scrapped_by = part.scrapped_by or earlier.scrapped_by
    part.released_by = ""  # whoever released it before it was named did not know its past
    part.has_unknown_bolts |= earlier.has_unknown_bolts
    work = copy.deepcopy(earlier.work)
    if earlier.released_by and earlier.decided_after_leaving and not part.record_seqs:
        part.work, part.released_by = work, earlier.released_by  # it has come to be let through
        earlier.decided_after_leaving = False  # a release lets it through once
        part.doubts = [*earlier.doubts, *part.doubts]
        return
    if _is_in_doubt(earlier):
        work, part.has_unknown_bolts = _only_rejected(work), True
    _open_bad_readings(work, earlier, config)
    for source in part.work.keys() & work.keys():  # work that was done before the part was named
        if config.source(source).gives == "curves":
            if was_held(earlier, config):
                part.add_doubt("named late", f"{part.name} has been here before, and was named only after work began")
            del work[source]
        else:
            read = {channel for position in part.work[source] for channel in position.channels}
            others = [position for position in work[source] if position.channels and read.isdisjoint(position.channels)]
            work[source] = [*part.work[source], *others]

    trial = Part(part.visit, name=part.name, counter=part.counter, variant=part.variant or earlier.variant, work=work)
    trial.joined_findings = []
    if was_held(earlier, config) and (was_held(trial, config) or (part.work and assess(earlier, config).missing)):
        part.work, part.variant = part.work | work, trial.variant
    else:
        # Nothing is open, so a stale name would pass an untouched part. It must show that it is the same one.
        part.earlier_work = work


def _is_in_doubt(earlier: Part) -> bool:
    waiting = any(
        (finding.check, finding.label) == ("program", WAITING)
        for attempt in earlier.standing()
        for finding in attempt.findings
    )
    return bool(earlier.doubts or earlier.begun or earlier.left_unheard or waiting)


def _only_rejected(work: Work) -> Work:
    """Return the work without what was good: it may have been another part's, or have been undone unheard."""
    return {
        source: [position if any(a.is_rejected() for a in position.standing) else Position() for position in positions]
        for source, positions in work.items()
        if any(attempt.is_rejected() for position in positions for attempt in position.standing)
    }


def _open_bad_readings(work: Work, earlier: Part, config: StationConfig) -> None:
    """Undo the readings that held the part. It has been away, so it may have been mended, and is measured again."""
    own_findings = assess(earlier, config).own_findings
    had_extra_reading = any(f.label == EXTRA_WORK and f.outcome is Outcome.UNJUDGED for f in own_findings)
    all_again = had_extra_reading or any(finding.name and rejects(finding) for finding in own_findings)
    for source, positions in work.items():
        for position in positions if config.source(source).gives != "curves" else ():
            rejected = any(attempt.is_rejected() for attempt in position.standing)
            if position.standing and (rejected or all_again or position.standing[-1].is_unjudged()):
                position.standing.clear()
                position.reworked |= rejected
                if not rejected:
                    position.attempts -= 1
