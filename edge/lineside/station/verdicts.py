"""From records to their verdicts: each goes to its part and position, through the checks, and onto the lamp."""

from collections.abc import Sequence
from itertools import groupby
from typing import cast

from msgspec.structs import replace

from lineside.core.events import Cancelled, Entry, Notice, ReadingUndone
from lineside.core.records import LOOSENING, TIGHTENING, Curve, Finding, Outcome, Reading, Record, Verdict
from lineside.station import bolts, joined, work
from lineside.station.announcer import Announcer
from lineside.station.assessment import WRONG_PROGRAM, assess, objections
from lineside.station.batches import with_true_count
from lineside.station.judging import (
    WAITS_FOR_PART,
    WAITS_FOR_PROGRAM,
    Checks,
    run_checks,
    run_checks_together,
    run_with_borrowed_program,
)
from lineside.station.names import real_name
from lineside.station.part import UNHEARD, Attempt, Part
from lineside.station.part_verdicts import PartVerdicts
from lineside.station.release import doubt, release_of
from lineside.station.screening import screen
from lineside.station.setup import StationConfig
from lineside.station.state import StationState, WaitingRecord
from lineside.station.tracker import PartTracker
from lineside.station.waiting import WaitingRoom, keep_findings

Judged = tuple[Verdict, list[Notice]]


class RecordVerdicts:
    def __init__(self, config: StationConfig, checks: Checks, state: StationState, config_sha256: str) -> None:
        self._config, self._checks, self._state = config, checks, state
        self._announcer = Announcer(config, checks, state, config_sha256)
        self.tracker = PartTracker(config, state.tracker)
        self.waiting = WaitingRoom(config, checks, state, self._announcer)
        self.parts = PartVerdicts(config, checks, state, self.tracker, self.waiting, self._announcer)
        self._borrow_programs = {
            source
            for source in config.sources
            if config.source(source).borrows_program and checks.depend_on_program(source)
        }

    def judge(self, entries: Sequence[Entry]) -> list[Judged]:
        """Judge records of one source, program and position. Those that stand alone go through the checks together."""
        if self._stands_alone(cast(Record, entries[0].event).source):
            return self._judge_together(entries)
        return [self.judge_one(entry) for entry in entries]

    def judge_one(self, entry: Entry) -> Judged:
        record = self._tidied(entry)
        if self._stands_alone(record.source):
            return self._judge_lone(entry, record)
        if self._state.tracker.run_aheads and isinstance(record, Curve):
            record = with_true_count(self._state.tracker.run_aheads, record)
        part, in_doubt = self.tracker.part_of(entry, record)
        notices = self.parts.follow(entry, but=part)  # the part before, if this record has ended it
        if part is None:
            verdict, own_notices = self._judge_lone(entry, record, in_doubt)
        else:
            verdict, own_notices = self._judge_in_part(entry, record, part, in_doubt)
        return verdict, [*notices, *own_notices, *self.parts.follow(entry)]

    def _stands_alone(self, source: str) -> bool:
        """Whether this source's next records have nothing to do with a part, a challenge or another record."""
        tracker = self._state.tracker
        has_parts = self._config.plans or tracker.current or tracker.leaving
        has_tickets = tracker.begun_between_parts or tracker.orphans
        waits = self._state.waiting or source in self._borrow_programs
        return not (has_parts or has_tickets or tracker.next_is_challenge or waits)

    def _tidied(self, entry: Entry) -> Record:
        """Return the entry's record with an id, and without a filler for a name."""
        record = cast(Record, entry.event)
        is_numbered_row = record.part == "0" and type(record) is Reading
        if (
            record.part
            and not is_numbered_row
            and (name := real_name(record.part, self._config.no_name)) != record.part
        ):
            record = replace(record, part=name)
        return record if record.id else replace(record, id=str(entry.seq))

    # Records that stand alone.

    def _judge_lone(self, entry: Entry, record: Record, in_doubt: Finding | None = None) -> Judged:
        record = self._place_lone(record)
        challenge = self._state.tracker.next_is_challenge and self._begin_lone_challenge(record)
        findings, is_sound = screen(record)
        if in_doubt:
            findings.append(in_doubt)
        if is_sound and not record.program and record.source in self._borrow_programs:
            record = self._borrow_running_program(entry, record, findings, challenge)
        elif is_sound:
            # A bolt that the controller rejected has a finding by now, and must not enter a baseline.
            findings += run_checks(self._checks.of(record.source), record, not (findings or challenge))
        return self._conclude_lone(entry, record, findings, challenge)

    def _judge_together(self, entries: Sequence[Entry]) -> list[Judged]:
        """Do what `_judge_lone` does for each of these, with fewer calls of the checks."""
        records = [self._place_lone(self._tidied(entry)) for entry in entries]
        checks, screened = self._checks.of(records[0].source), [screen(record) for record in records]
        sound = [(record, findings) for record, (findings, is_sound) in zip(records, screened, strict=True) if is_sound]
        for (_, rejected), group in groupby(sound, lambda pair: (pair[0].position, bool(pair[1]))):
            if rejected:
                for record, findings in group:
                    findings += run_checks(checks, record, learn=False)
            else:
                run_checks_together(checks, list(group))
        return [
            self._conclude_lone(entry, record, findings, challenge=False)
            for entry, record, (findings, _) in zip(entries, records, screened, strict=True)
        ]

    def _place_lone(self, record: Record) -> Record:
        """Note the record's program as the running one, and return the record with its position."""
        if record.program:
            self._state.running_program = record.program
        return replace(record, position=bolts.lone_position(record, self._config)) if type(record) is Curve else record

    def _borrow_running_program(self, entry: Entry, record: Record, findings: list[Finding], challenge: bool) -> Record:
        """Judge a lone record by the program that the station is running, or have it wait for one."""
        learn, program = not (findings or challenge), self._state.running_program
        if program or self.waiting.is_full():
            findings += run_with_borrowed_program(self._checks.of(record.source), record, program, learn)
            return replace(record, program=program)
        waiting = WaitingRecord(entry.seq, entry.time_s, record, [], 0, 0, 0, learn, challenge)
        findings += self.waiting.admit(waiting, findings)
        return record

    def _begin_lone_challenge(self, record: Record) -> bool:
        """Return whether this record is the challenge that is awaited. Where there are parts, a whole part is."""
        is_work = not isinstance(record, Curve) or record.operation == TIGHTENING
        if is_work and not (self._config.plans or self._config.plc):
            self._state.tracker.next_is_challenge = False
            return True
        return False

    def _conclude_lone(self, entry: Entry, record: Record, findings: list[Finding], challenge: bool) -> Judged:
        state = self._state
        self._complete_findings(record, findings, challenge)
        verdict = self._announcer.verdict(record, findings, None, challenge=challenge)
        state.good = verdict.outcome is Outcome.OK and not state.part_is_bad and not challenge
        if type(record) is Reading and len(record.values) == 1:  # only such lines can be cancelled
            [channel] = record.values
            state.lone_readings.setdefault(record.source, {})[channel] = entry.seq
        notices = self._show(entry, record, verdict, still_bad_visit=0)
        if challenge and not verdict.is_waiting():
            notices += self._announcer.end_challenge(entry, verdict, release_of(findings))
        return verdict, notices

    # Records of a part.

    def _judge_in_part(self, entry: Entry, record: Record, part: Part, in_doubt: Finding | None) -> Judged:
        findings, is_sound = screen(record)
        if in_doubt:
            findings.append(in_doubt)
        notices: list[Notice] = []
        attempts = 0
        if isinstance(record, Curve) and record.operation != TIGHTENING:
            record = self._other_operation(entry, record, part, findings)
        else:
            index, attempt = work.add_record(part, entry.seq, record, self._config)
            attempts = part.work[record.source][index].attempts
            self._work_changed(part, record.source)
            notices += self.waiting.end_waits_for_program(part)  # first, as they came first
            record = self._judge_attempt(entry, record, part, index, attempt, findings, is_sound)
            if joined_findings := self.parts.run_joined_checks(part):
                findings = [finding for finding in findings if finding is not WAITS_FOR_PART] + joined_findings
        part.alarmed += [f.label for f in findings if f.check == "part" and f.label not in part.alarmed]
        verdict = self._announcer.verdict(record, findings, part, attempts)
        good_so_far = self.parts.assess_anew(part).good_so_far
        if not (part.left and self._state.tracker.current):
            self._state.good = good_so_far and verdict.outcome is Outcome.OK
        return verdict, notices + self._show(entry, record, verdict, 0 if good_so_far else part.visit)

    def _judge_attempt(
        self,
        entry: Entry,
        record: Record,
        part: Part,
        index: int,
        attempt: Attempt,
        findings: list[Finding],
        is_sound: bool,
    ) -> Record:
        """Add the findings of the plan and of the checks. Return the record with its position and program."""
        config, source = self._config, record.source
        positions, plan = part.work[source], work.plan_of(part, config)
        program = work.program_in(plan, part)
        against = objections(source, positions, index, plan.need(source) if plan else None, program, config)
        position = work.name_of_position(part, source, index, config)
        record = replace(record, position=position, part=record.part or part.name)  # a drift names its first part
        attempt.wrong_program = any(finding.label == WRONG_PROGRAM for finding in against)
        self._state.running_program = program or record.program or self._state.running_program
        if isinstance(record, Curve) and record.fault and not record.controller and config.source(source).catches_up:
            part.add_doubt(UNHEARD, f"{source} did work that is not known: {record.fault}")
            part.alarmed.append(UNHEARD)
        # Only a first attempt that is beyond doubt shows what the process is like.
        learn = not (findings or against or part.challenge) and positions[index].attempts == 1
        if is_sound and source in self._checks.joined_sources:
            joined.keep_values(attempt, record)
        if not is_sound:
            record = replace(record, program=record.program or program)
        elif record.program or not (program or config.source(source).borrows_program):
            findings += run_checks(self._checks.of(source), record, learn)
        elif program or self.waiting.is_full() or not self._checks.that_wait(source):
            findings += run_with_borrowed_program(self._checks.of(source), record, program, learn)
            attempt.borrowed_program = program if self._checks.depend_on_program(source) else ""
            record = replace(record, program=program)
        else:
            attempts = positions[index].attempts
            waiting = WaitingRecord(entry.seq, entry.time_s, record, [], part.visit, index, attempts, learn, False)
            findings += self.waiting.admit(waiting, [*findings, *against])
        self._complete_findings(record, findings, part.challenge)
        keep_findings(attempt, findings)
        findings += against
        if isinstance(record, Curve) or release_of(findings) is not Outcome.OK or WAITS_FOR_PROGRAM in findings:
            part.released_by = ""  # the person did not know of this
        return record

    def _other_operation(self, entry: Entry, curve: Curve, part: Part, findings: list[Finding]) -> Curve:
        """Take in a loosening, or a step of the controller that tightens nothing. Return it with its position."""
        if curve.operation != LOOSENING:
            if curve.controller is Outcome.NOK:  # such as an aborted job, which no later bolt makes good
                part.doubts += [finding for finding in findings if finding.check == "controller"][:1]
                part.released_by = ""
            return replace(curve, position="")
        index = work.loosen(part, curve, self._config, self._state.tracker.run_aheads)
        if index is None:
            part.has_unknown_bolts, part.released_by = True, ""
            self.tracker.mark_changed(part)
            return replace(curve, position="")
        self._work_undone(entry, part, curve.source)
        return replace(curve, position=work.name_of_position(part, curve.source, index, self._config))

    def cancel(self, entry: Entry, cancelled: Cancelled) -> list[Notice]:
        """Undo the reading that the operator has taken back."""
        state, part, source = self._state, self._state.tracker.current, cancelled.source
        lone_seq = state.lone_readings.get(source, {}).pop(cancelled.channel, 0)
        if part and lone_seq < part.visit and (seq := work.cancel(part, source, cancelled.channel)):
            self._work_undone(entry, part, source)
            state.good = assess(part, self._config).good_so_far
            return [ReadingUndone(record_seq=seq)]
        state.good = False
        if lone_seq or not (self._config.plans or self._config.plc):
            return [ReadingUndone(record_seq=lone_seq)] if lone_seq else []
        name = state.tracker.previous_name
        finding = doubt("cancelled", f"a reading of {source} was cancelled after its part had left")
        if earlier := state.tracker.departed.find(name):
            earlier.add_doubt(finding.label, finding.reason)
            earlier.alarmed.append(finding.label)
            self.tracker.mark_changed(earlier)
        verdict = Verdict(record="", part=name, program="", outcome=finding.outcome, findings=[finding])
        return self._announcer.show(entry, verdict, [finding])

    def _work_undone(self, entry: Entry, part: Part, source: str) -> None:
        part.timed_out, part.since_s, part.released_by = False, entry.time_s, ""
        self._work_changed(part, source)

    def _work_changed(self, part: Part, source: str) -> None:
        if source in self._checks.joined_sources:
            part.joined_findings, part.done_without = None, []
        self.tracker.mark_changed(part)

    # Both.

    def _complete_findings(self, record: Record, findings: list[Finding], challenge: bool) -> None:
        """Say so if no active check has judged the record, or if the station itself is not to be trusted."""
        for finding in findings:
            if not finding.shadow and finding.check != "part":
                break
        else:
            findings.append(self._checks.nobody_judges(record))
        if self._config.challenge_every_h and not challenge and not self._config.source(record.source).polled:
            trouble = self._state.challenges.trouble(self._config.challenge_every_h)
            findings += [doubt("due", trouble, "challenge")] if trouble else []

    def _show(self, entry: Entry, record: Record, verdict: Verdict, still_bad_visit: int) -> list[Notice]:
        panel, channel = self._state.panel, ""
        if type(record) is Reading and len(record.values) == 1 and self._config.source(record.source).several_channels:
            [channel] = record.values
        if not self._config.latch:
            panel.clear_unlatched(record.source, channel, still_bad_visit)
        panel.recording.pop(record.source, None)
        return self._announcer.show(entry, verdict, verdict.findings, channel)
