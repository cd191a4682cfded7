"""From parts to their verdicts: what the PLC is told, the part's own alarms, and its entries in the journal."""

from collections.abc import Iterator

from lineside.core.events import Entry, Health, Notice, PartClosed, PartTimeout
from lineside.core.records import Finding, Outcome, Verdict
from lineside.station import identity, joined, work
from lineside.station.announcer import Announcer
from lineside.station.assessment import MISSING, Assessment, assess, missing_work, plc_verdict
from lineside.station.judging import Checks, run_checks, run_with_borrowed_program
from lineside.station.part import Announcement, Part
from lineside.station.setup import StationConfig
from lineside.station.state import StationState
from lineside.station.timers import Timer
from lineside.station.tracker import PartTracker
from lineside.station.waiting import WaitingRoom


class PartVerdicts:
    def __init__(
        self,
        config: StationConfig,
        checks: Checks,
        state: StationState,
        tracker: PartTracker,
        waiting: WaitingRoom,
        announcer: Announcer,
    ) -> None:
        self._config, self._checks, self._state = config, checks, state
        self._tracker, self._waiting, self._announcer = tracker, waiting, announcer
        self._fresh: tuple[Part, Assessment] | None = None
        self._owes_ok = False  # to the PLC, since the configuration changed
        if not (config.plans or config.plc or state.tracker.current):
            state.part_is_bad = False
        if part := state.tracker.current:
            # A new configuration can take an OK away at once. To give one takes an entry in the journal.
            assessment = assess(part, config)
            if (verdict := plc_verdict(part, assessment)) is not part.plc_verdict:
                part.plc_verdict = None if verdict is Outcome.OK else verdict
                self._owes_ok = verdict is Outcome.OK and part.counter is not None
            part.complete &= assessment.complete
            state.good &= assessment.good_so_far

    def assess_anew(self, part: Part) -> Assessment:
        """Assess a part that has just been worked on. `follow` uses the same assessment."""
        self._fresh = part, assess(part, self._config)
        return self._fresh[1]

    def follow(self, entry: Entry, but: Part | None = None) -> list[Notice]:
        """Announce what follows from this entry for each part that it has changed."""
        notices: list[Notice] = []
        while part := self._tracker.take_changed(but):
            notices += self._follow(entry, part)
        if self._state.waiting:
            notices += self._waiting.end_lone_waits()
        return notices

    def _follow(self, entry: Entry, part: Part) -> list[Notice]:
        state, config = self._state, self._config
        fresh, self._fresh = self._fresh, None
        notices = self._end_waits(part) if state.waiting else []
        has_new_verdicts = bool(notices)
        if found := self.run_joined_checks(part):
            has_new_verdicts = True
            notices += self._announcer.show(entry, self._verdict(part, Outcome.UNJUDGED, found), found)
        assessment = fresh[1] if fresh and fresh[0] is part and not has_new_verdicts else assess(part, config)

        just_completed = assessment.complete and not part.complete
        part.complete = assessment.complete
        if just_completed and not part.left:
            part.timed_out, part.since_s = False, entry.time_s
        if not part.left:
            part.plc_verdict = plc_verdict(part, assessment)
            self._owes_ok = False
        self._update_lamp(part, assessment, has_new_verdicts, just_completed)
        if part.is_only_looked_up():
            return notices
        if part.may_be_more_of and part.complete and assessment.release is Outcome.OK:
            identity.clear_part_before(self._tracker, part)
        if not isinstance(entry.event, Health):  # while a device is down the lamp flashes anyway
            notices += self._raise_alarms(entry, part, assessment)
        notices += self._announce(part, assessment, just_completed)
        answers_challenge = part.visit == state.tracker.challenge_visit and not state.tracker.next_is_challenge
        if answers_challenge and (part.complete or part.has_ended()):
            verdict = self._verdict(part, assessment.outcome, [])
            notices += self._announcer.end_challenge(entry, verdict, assessment.release)
        if part.complete and not part.left and part.counter is None and not config.plans:
            self._tracker.leave(part)  # without a plan, a scan names only one record
        return notices

    def _end_waits(self, part: Part) -> list[Notice]:
        config = self._config
        nothing_to_come = not part.begun and not missing_work(part, work.plan_of(part, config), config)
        has_gone = part.left and not part.begun
        if has_gone or nothing_to_come or work.program_of(part, config):
            return self._waiting.end_waits(part)
        return []

    def run_joined_checks(self, part: Part) -> list[Finding]:
        """Judge the part as one row, if its work is all there or no more will come. Return the new findings."""
        if not self._checks.joined or part.joined_findings is not None:
            return []
        config = self._config
        if missing_work(part, work.plan_of(part, config), config) and not part.has_ended():
            return []
        program, findings = work.program_of(part, config), []
        learn = not (part.challenge or part.doubts) and all(position.attempts <= 1 for position in part.positions())
        for check in self._checks.joined:
            row = joined.row(part, check.config.sources, program)
            if program or not any(config.source(source).borrows_program for source in check.config.sources):
                findings += run_checks([check], row, learn)
            else:
                findings += run_with_borrowed_program([check], row, program, learn)
        part.joined_findings = findings
        part.done_without = joined.sources_done_without(findings, self._checks.all, program)
        return findings

    def _update_lamp(self, part: Part, assessment: Assessment, has_new_verdicts: bool, just_completed: bool) -> None:
        state, tracker = self._state, self._state.tracker
        if part is tracker.current or (tracker.current is None and part.visit == tracker.previous_visit):
            state.good = assessment.good_so_far and bool(part.record_seqs) and (state.good or has_new_verdicts)
            state.part_is_bad = not assessment.good_so_far and bool(self._config.plans or part.counter is not None)
            state.running_program = assessment.program or state.running_program
        if just_completed and not self._config.latch:
            state.panel.clear_unlatched("", "", 0 if assessment.good_so_far else part.visit)

    def _raise_alarms(self, entry: Entry, part: Part, assessment: Assessment) -> list[Notice]:
        """Raise one alarm for whatever is newly wrong with the part as a whole."""
        if not (assessment.own_findings or part.alarmed):
            return []
        own = [finding for finding in assessment.own_findings if finding.check == "part"]
        new = [finding for finding in own if finding.label not in part.alarmed]
        part.alarmed = [finding.label for finding in own]
        if part.released_by or part.scrapped_by:  # a person has dealt with it, unless it has come back for more work
            new = [finding for finding in new if finding.label == "scrapped" and not part.decided_here]
        if part.left and part.announced and assessment.release is Outcome.NOK:
            new = [finding for finding in new if finding.label != MISSING]  # nobody finishes a part that is rejected
        if not new:
            return []
        return self._announcer.show(entry, self._verdict(part, assessment.outcome, new), new)

    def _announce(self, part: Part, assessment: Assessment, just_completed: bool) -> list[Notice]:
        """Return the part's entry for the journal, if it has a verdict that differs from the last one."""
        plc = part.plc_verdict if part.counter is not None else None
        if not (part.complete or part.has_ended() or plc or part.announcement):
            return []
        if (part.begun or part.counter_unconfirmed) and not part.has_ended():
            return []  # its verdict is about to change
        release = Outcome.OK if part.released_by else assessment.release
        if part.challenge:
            release = Outcome.NOK
        attempts = max((position.attempts for position in part.positions()), default=0)
        now = Announcement(part.name, assessment.outcome, release, plc, attempts, part.released_by, part.scrapped_by)
        has_more_records = len(part.record_seqs) != part.records_announced and (just_completed or part.has_ended())
        lacks_more = part.has_ended() and assessment.missing and not part.end_announced
        if now == part.announcement and not has_more_records and not lacks_more:
            return []
        part.announcement, part.records_announced = now, len(part.record_seqs)
        part.end_announced = part.has_ended()
        plan = work.plan_of(part, self._config)
        closed = PartClosed(
            part=part.name,
            outcome=assessment.outcome,
            release=release,
            record_seqs=list(part.record_seqs),
            findings=assessment.own_findings,
            counter=part.counter,
            bypassed=self._state.bypass is not None,
            visit=part.visit,
            variant=part.variant or (plan.variant if plan else ""),
            program=assessment.program,
            plc=plc,
            attempts=attempts,
            reworked=any(position.reworked for position in part.positions()),
            released_by=part.released_by,
            scrapped_by=part.scrapped_by,
            challenge=part.challenge,
        )
        return [closed]

    def _verdict(self, part: Part, outcome: Outcome, findings: list[Finding]) -> Verdict:
        return Verdict(
            record="",
            part=part.name,
            program=work.program_of(part, self._config),
            outcome=outcome,
            findings=findings,
            visit=part.visit,
            challenge=part.challenge,
        )

    def timers(self) -> Iterator[Timer]:
        """Return a time-out for each part that awaits work, and for a finished one that only the next can end."""
        for part in self._tracker.present():
            is_counted = part.counter is not None and not part.left
            if is_counted and self._owes_ok:
                yield Timer((part.visit, "owed"), 0.0, PartTimeout(visit=part.visit))
                continue
            has_verdict = part.plc_verdict is not None and (part.complete or part.released_by or part.scrapped_by)
            if part.timed_out or (is_counted and has_verdict and not part.begun):
                continue
            # After a restart with no clock, only a PLC's counter can say that it is still the same part.
            age_if_unknown_s = 0.0 if is_counted else float("inf")
            key = (part.visit, part.since_s, part.complete)
            yield Timer(key, self._config.part_timeout_s, PartTimeout(visit=part.visit), part.since_s, age_if_unknown_s)
