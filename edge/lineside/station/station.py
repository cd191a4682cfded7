"""One station: it is told entries, and answers with verdicts, notices, the lamp and the PLC's signals."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from lineside.core import events
from lineside.core.events import Entry, Notice
from lineside.core.lamp import Lamp, Signals
from lineside.core.records import Curve, Finding, Outcome, Reading, Record, Verdict
from lineside.core.status import BypassStatus, PartStatus, StationStatus
from lineside.station.challenge import HOUR_S
from lineside.station.checking import Models
from lineside.station.judging import Checks
from lineside.station.outages import note_lost_entries
from lineside.station.panel import Panel
from lineside.station.part import Part
from lineside.station.part_status import part_status
from lineside.station.setup import StationConfig
from lineside.station.state import StationState
from lineside.station.timers import Timer
from lineside.station.verdicts import RecordVerdicts
from lineside.station.work import plan_of


class Response(Struct, frozen=True):
    """What a station says to one entry."""

    verdict: Verdict | None  # a record's
    notices: list[Notice]


class Station:
    def __init__(self, config: StationConfig, models: Models, config_sha256: str = "") -> None:
        self.config, self._sha256 = config, config_sha256
        self.checks = Checks(config, models)
        self.down: dict[str, str] = {}  # reasons, by device
        read = {source for check in config.checks if check.is_active("") for source in check.sources}
        self._never_idle = {source for source in config.sources if source not in read or config.source(source).sampled}
        self.restore(StationState())

    def lamp(self) -> Lamp:
        state = self._state
        not_judging = bool(self.down or state.challenges.trouble(self.config.challenge_every_h))
        return state.panel.lamp(state.good and not (state.idle and self._idle_sources()), not_judging)

    def signals(self) -> Signals:
        tracker, bypassed = self._state.tracker, self._state.bypass is not None
        ready = not self.down or bypassed
        if (part := tracker.current) and part.counter is not None:
            return Signals(ready, bypassed, part.counter, part.plc_verdict, part.visit)
        return Signals(ready, bypassed, tracker.counter, None if tracker.counter is None else Outcome.UNJUDGED)

    def holds_work(self) -> bool:
        """Whether a part is held and nobody has acknowledged that yet, so that the tool may be locked."""
        return self._state.bypass is None and self._state.panel.has_unseen_hold()

    def take(self, entries: Sequence[Entry]) -> list[Response]:
        """Return one response for each entry, the same however the entries are cut into batches."""
        if len(entries) == 1:  # as they come live
            return [self._take_one(entries[0])]
        responses: list[Response] = []
        for stream, group in groupby(entries, _stream):
            if stream:
                responses += self._judge(list(group))
            else:
                responses += map(self._take_one, group)
        return responses

    def _take_one(self, entry: Entry) -> Response:
        event = entry.event
        if type(event) is Reading or type(event) is Curve:
            self._note_record(event.source, entry.seq)
            return Response(*self._verdicts.judge_one(entry))
        return Response(None, self._tell(entry))

    def _judge(self, entries: list[Entry]) -> list[Response]:
        """Judge records of one source, program and position."""
        self._note_record(cast(Record, entries[0].event).source, entries[-1].seq)
        return [Response(verdict, notices) for verdict, notices in self._verdicts.judge(entries)]

    def _note_record(self, source: str, seq: int) -> None:
        state = self._state
        if not self._has_begun:
            self._begin()
        state.latest_seqs[source] = seq
        if source in state.idle:
            state.idle.remove(source)

    def _begin(self) -> None:
        """Show that a check without a baseline is learning, even before its own source has spoken."""
        self._has_begun = True
        for check in self.checks.all:
            if all(check.learning()):
                self._state.panel.learning.setdefault(check.name, "learning the baseline")

    def _tell(self, entry: Entry) -> list[Notice]:
        state, tracker = self._state, self._verdicts.tracker
        notices: list[Notice] = []
        if self.config.challenge_every_h and state.challenges.counted_from_s is None:
            state.challenges.counted_from_s = entry.time_s
        match event := entry.event:
            case events.PartOpened():
                tracker.open(entry, event)
            case events.PartGone():
                if (part := state.tracker.current) and part.counter is not None:
                    tracker.leave(part)
            case events.WorkBegun(source=source, ticket=ticket):
                tracker.work_begun(entry, (source, ticket))
            case events.Cancelled():
                notices += self._verdicts.cancel(entry, event)
            case events.PartTimeout(visit=visit):
                tracker.time_out(visit)
                notices += self._verdicts.waiting.end_lone_waits(timed_out=True, seq=visit)
            case events.Idle(source=source):
                self._fall_idle(source)
            case events.Health():
                self._note_health(event)
            case events.JournalLoss():
                notices += self._note_loss(entry, event)
            case events.Ack():
                notices.append(state.panel.acknowledge(event))
            case events.Decision():
                tracker.decide(event)
            case events.Relearn(check=which, program=program):
                for check in self.checks.all:
                    if streams := check.relearn(which, program):
                        active = any(check.config.is_active(stream[0]) for stream in streams)
                        notices += state.panel.relearn(check.name, streams, active)
            case events.Bypass(by=by, reason=reason, duration_s=duration_s):
                until_s = entry.time_s + duration_s
                state.bypass = BypassStatus(by=by, reason=reason, since_s=entry.time_s, until_s=until_s)
            case events.BypassEnded():
                state.bypass = None
            case events.ChallengeStarted():
                state.challenges.started = event
                tracker.start_challenge()
            case events.ChallengeCancelled() if state.tracker.next_is_challenge:
                state.challenges.started, state.tracker.next_is_challenge = None, False
            case events.ChallengeDue():
                state.challenges.overdue = True
        return notices + self._verdicts.parts.follow(entry)

    def _fall_idle(self, source: str) -> None:
        state = self._state
        if not source:
            state.good = False
        elif source not in state.idle:
            state.idle.append(source)

    def _idle_sources(self) -> list[str]:
        """Return the idle sources that keep the lamp from green: those that the part at the station has a use for."""
        part = self._state.tracker.current
        plan = plan_of(part, self.config) if part else None
        return [source for source in self._state.idle if not (plan and plan.variant) or source in plan.needs]

    def _note_health(self, health: events.Health) -> None:
        if health.up:
            self.down.pop(health.device, None)
        else:
            self.down[health.device] = health.reason
        if health.device in self.config.sources or health.device == self.config.plc:
            self._verdicts.tracker.heard(health.device, health.up or health.heard)

    def _note_loss(self, entry: Entry, loss: events.JournalLoss) -> list[Notice]:
        """Latch an alarm, since a red may have been lost, and hold the part that it may have been about."""
        note_lost_entries(self._verdicts.tracker)
        finding = Finding(check="journal", outcome=Outcome.UNJUDGED, label=loss.label, reason=loss.reason)
        verdict = Verdict(record="", part="", program="", outcome=finding.outcome, findings=[finding])
        return self._state.panel.raise_alarms(entry, verdict, [finding], latch=True)

    def timers(self) -> Iterator[Timer]:
        """Return the time-outs that should be running now."""
        state, config = self._state, self.config
        watched = [source for source in config.sources if source not in self._never_idle]
        for source in watched:
            if source not in state.idle:
                key = ("idle", source, state.latest_seqs.get(source))
                yield Timer(key, config.source(source).idle_after_s, events.Idle(source=source))
        if state.good and not watched:
            after_s = max((config.source(source).idle_after_s for source in config.sources), default=0)
            yield Timer(("idle", max(state.latest_seqs.values(), default=0)), after_s, events.Idle())
        yield from self._verdicts.parts.timers()
        yield from self._verdicts.waiting.timers()
        if bypass := state.bypass:
            yield Timer(bypass, bypass.until_s - bypass.since_s, events.BypassEnded(), bypass.since_s, float("inf"))
        if config.challenge_every_h and not state.challenges.overdue:
            since_s = state.challenges.counted_from_s
            yield Timer(("challenge", since_s), config.challenge_every_h * HOUR_S, events.ChallengeDue(), since_s)

    @property
    def bypass(self) -> BypassStatus | None:
        return self._state.bypass

    def find_part(self, visit: int = 0, name: str = "") -> PartStatus | None:
        """Return the part of this visit or name if it is here or remembered, or with neither, the one that is here."""
        part = (
            self._verdicts.tracker.find(visit, "" if visit else name) if visit or name else self._state.tracker.current
        )
        return part_status(part, self.config) if part else None

    def unfinished_parts(self) -> list[Part]:
        """Return the parts that are here, and the held ones that may come back."""
        return [*self._verdicts.tracker.present(), *self._state.tracker.departed.held.values()]

    def standing_alarms(self) -> list[int]:
        """Return the numbers of the alarms and drifts that light the lamp, also of those that `status` leaves out."""
        panel = self._state.panel
        whole = [*panel.latched(), *panel.standing_drifts()]
        return sorted([*panel.red.numbered, *panel.yellow.numbered, *(alarm.number for alarm in whole)])

    def unheard(self) -> list[str]:
        """Return the devices whose messages were being lost when the station was last told of them."""
        return self._state.tracker.unheard

    def go_dark(self) -> None:
        """Forget that the latest work was good, as nothing has been judged since the start."""
        self._state.good = False

    def state(self) -> StationState:
        devices = tuple(filter(None, (*self.config.sources, self.config.light, self.config.plc)))
        return replace(self._state, checks={check.name: check.state() for check in self.checks.all}, devices=devices)

    def restore(self, state: StationState) -> None:
        """Carry on from a state, which may be another configuration's. Its checks have been given theirs already."""
        self._state = state = replace(state, checks={})
        learners = [check.name for check in self.checks.all if any(check.learning())]
        state.panel.keep_only(self.checks.by_name, learners, self.config.sources)
        for source in [source for source in state.panel.recording if self._is_judged_by_models(source)]:
            del state.panel.recording[source]  # it has been given a model since its last record
        running = state.running_program
        if any(check.needs_model_for(running) and not check.has_model_for(running) for check in self.checks.all):
            state.good = False
        state.idle = [source for source in state.idle if source in set(self.config.sources) - self._never_idle]
        if not self.config.challenge_every_h:
            state.challenges.counted_from_s, state.challenges.overdue = None, False
        self._verdicts = RecordVerdicts(self.config, self.checks, state, self._sha256)
        self._has_begun = False
        if state.good:
            self._begin()

    def _is_judged_by_models(self, source: str) -> bool:
        """Whether the source has active tightening checks, and each has a model for the program that it saw last."""
        programs = self._state.panel.programs
        own = [check for check in self.checks.all if check.config.default.source == source]
        active = [check for check in own if check.needs_model_for(programs.get(check.name, ""))]
        return bool(active) and all(check.has_model_for(programs.get(check.name, "")) for check in active)

    def adopt_alarms(self, gone: StationState) -> None:
        """Take over the alarms of a station that the configuration no longer has."""
        self._state.panel.adopt(gone.panel)

    def give_up_latched_alarms(self) -> StationState:
        """Hand over the alarms that only a person can clear, for another station to adopt."""
        panel = self._state.panel
        return StationState(Panel(panel.red.take_latched(), panel.yellow.take_latched()))

    def status(self) -> StationStatus:
        state, part = self._state, self._state.tracker.current
        why = [f"{device} is down: {reason}" for device, reason in self.down.items()]
        why += filter(None, [state.challenges.trouble(self.config.challenge_every_h)])
        why += state.panel.why()
        idle = self._idle_sources() if state.good else []
        why += [f"{source} has sent nothing for a while" for source in idle]
        return StationStatus(
            lamp=self.lamp(),
            why=why,
            latched=state.panel.latched(),
            latched_count=len(state.panel.red) + len(state.panel.yellow),
            drifts=state.panel.standing_drifts(),
            drifts_seen_by=state.panel.drifts_seen_by(),
            learning=dict(state.panel.learning),
            only_recorded=dict(state.panel.recording),
            idle=idle,
            bypass=state.bypass,
            open_part=part.name if part and not part.complete else None,
            part=part_status(part, self.config) if part else None,
            challenge=state.challenges.status(self.config.challenge_every_h),
            checks=[check.status() for check in self.checks.all],
        )


def _stream(entry: Entry) -> tuple[str, str, str] | None:
    event = entry.event
    return (event.source, event.program, event.position) if isinstance(event, (Reading, Curve)) else None
