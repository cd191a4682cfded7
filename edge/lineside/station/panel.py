"""The lamp, and the alarms, drifts and learning checks behind it."""

from collections.abc import Collection, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from lineside.core.events import Ack, Alarm, AlarmEnded, AlarmsSeen, Entry, Notice
from lineside.core.lamp import Lamp
from lineside.core.records import LEARNING, RECORDED, Finding, Outcome, Verdict, program_key
from lineside.station.alarms import StandingAlarm, StandingAlarms, covered_by
from lineside.station.checking import Stream
from lineside.station.release import Shows, effect


class Drift(Struct):
    """A warning that stands until its evidence has gone."""

    alarm: Alarm
    lit: bool
    seen: bool = False
    seen_by: str = ""


class Panel(Struct):
    """Plain data, so that a checkpoint can hold it."""

    red: StandingAlarms = field(default_factory=StandingAlarms)
    yellow: StandingAlarms = field(default_factory=StandingAlarms)
    drifts: dict[tuple[str, str, str], Drift] = {}  # by check, program and position
    learning: dict[str, str] = {}  # reasons, by check
    recording: dict[str, str] = {}  # reasons, by source
    programs: dict[str, str] = {}  # the one that each check saw last
    latest_number: int = 0  # of an alarm

    def lamp(self, good: bool, not_judging: bool) -> Lamp:
        """Return the lamp. `good` is the station's word on its latest work, and `not_judging` on its devices."""
        red = bool(self.red.detailed or self.red.numbered or self.red.counted)
        if not_judging or self.learning or self.recording or self.yellow:
            return Lamp(red, "flashing", False, red)
        if self.drifts and any(drift.lit for drift in self.drifts.values()):
            return Lamp(red, "steady", False, red)
        return Lamp(red, "off", good and not red, red)

    def has_unseen_hold(self) -> bool:
        """Whether an alarm stands, unacknowledged, for a finding that holds a part."""
        if any(alarms.numbered or alarms.counted for alarms in (self.red, self.yellow)):
            return True
        unseen = [*self.latched(), *(drift.alarm for drift in self.drifts.values() if drift.lit and not drift.seen)]
        return any(effect(alarm.finding).plc is not Outcome.OK for alarm in unseen)

    def raise_alarms(
        self, entry: Entry, verdict: Verdict, findings: Sequence[Finding], latch: bool, channel: str = ""
    ) -> list[Notice]:
        """Raise one alarm for the worst of these findings, and one for each `nok` in shadow, which lights nothing."""
        notices: list[Notice] = []
        for finding in findings:
            if finding.shadow and finding.outcome is Outcome.NOK:
                notices.append(self._alarm(entry, verdict, finding))
            elif finding.label == RECORDED and effect(finding).lamp is Shows.NOT_JUDGING and verdict.source:
                self.recording[verdict.source] = finding.reason
        for shows, alarms in ((Shows.RED_ALARM, self.red), (Shows.YELLOW_ALARM, self.yellow)):
            for finding in findings:
                if effect(finding).lamp is shows:
                    alarm = self._alarm(entry, verdict, finding)
                    alarms.add(StandingAlarm(alarm, latch, channel))
                    return [*notices, alarm]
        return notices

    def clear_unlatched(self, source: str, channel: str, but_visit: int) -> None:
        """Clear the unlatched alarms that the next record of this source ends. A part that is still bad keeps its own.

        The alarms of a whole part have no source. One channel's good reading does not clear another's.
        """
        for alarms in (self.red, self.yellow):
            if alarms.detailed:
                alarms.clear_unlatched(source, channel, but_visit)

    def follow(self, entry: Entry, verdict: Verdict, finding: Finding, stream: Stream) -> list[Notice]:
        """Keep track of whether the check of this finding is learning, and whether it sees a drift."""
        learning = finding.label == LEARNING and finding.outcome is Outcome.UNJUDGED
        if learning and not finding.shadow:
            self.learning[finding.name] = finding.reason
        elif finding.shadow or finding.outcome is not Outcome.UNJUDGED:
            self.learning.pop(finding.name, None)
        self.programs[finding.name] = stream[0]
        key = (finding.name, *stream)
        drift = self.drifts.get(key)
        if finding.outcome is Outcome.WARN and drift:
            self.drifts[key] = replace(drift, alarm=replace(drift.alarm, finding=finding), lit=not finding.shadow)
        elif finding.outcome is Outcome.WARN:
            self.drifts[key] = Drift(self._alarm(entry, verdict, finding), not finding.shadow)
            return [self.drifts[key].alarm]
        elif drift and (finding.outcome is Outcome.OK or learning):
            del self.drifts[key]
            return [AlarmEnded(alarm=drift.alarm)]
        return []

    def acknowledge(self, ack: Ack) -> AlarmsSeen:
        """Clear the alarms that the person was shown. A drift is only marked as seen."""
        red, red_unlisted = self.red.acknowledge(ack)
        yellow, yellow_unlisted = self.yellow.acknowledge(ack)
        seen, covers = [*red, *yellow], covered_by(ack)
        for drift in self.drifts.values():
            if drift.lit and covers(drift.alarm.number, drift.alarm.seq):
                seen += [] if drift.seen else [drift.alarm.number]
                drift.seen, drift.seen_by = True, drift.seen_by or ack.by
                # A program that has left the line brings no evidence either way. Its drift lights again if it returns.
                drift.lit = self.programs.get(drift.alarm.finding.name) == program_key(drift.alarm.program)
        return AlarmsSeen(by=ack.by, cause=ack.cause, alarms=sorted(seen), unlisted=red_unlisted + yellow_unlisted)

    def relearn(self, check: str, streams: Sequence[Stream], active: bool) -> list[Notice]:
        """End the drifts of baselines that have been forgotten."""
        if active:
            self.learning[check] = "learning again"
        ended = [self.drifts.pop((check, *stream), None) for stream in streams]
        return [AlarmEnded(alarm=drift.alarm) for drift in ended if drift]

    def keep_only(self, checks: Collection[str], learners: Collection[str], sources: Collection[str]) -> None:
        """Drop what a removed check or source began, since nothing would ever end it. Alarms stay."""
        self.drifts = {key: drift for key, drift in self.drifts.items() if key[0] in checks}
        self.learning = {check: reason for check, reason in self.learning.items() if check in learners}
        self.recording = {source: reason for source, reason in self.recording.items() if source in sources}

    def adopt(self, other: "Panel") -> None:
        """Take over the alarms of a station that is gone."""
        self.red.adopt(other.red)
        self.yellow.adopt(other.yellow)
        self.latest_number = max(self.latest_number, other.latest_number)

    def why(self) -> list[str]:
        """Return the lamp's reasons in words: the newest alarm of each colour, and all that stands."""
        newest = [alarms.detailed[-1].alarm for alarms in (self.red, self.yellow) if alarms.detailed]
        reasons = [
            (" ".join(filter(None, [alarm.source, alarm.part])), alarm.finding.words())
            for alarm in newest + self.standing_drifts()
        ]
        if any(alarms and not alarms.detailed for alarms in (self.red, self.yellow)):
            reasons.append(("", "older alarms have not been acknowledged"))
        reasons += [*self.learning.items(), *self.recording.items()]
        return [": ".join(filter(None, pair)) for pair in reasons]

    def latched(self) -> list[Alarm]:
        """Return the newest alarms that keep the lamp lit, oldest first."""
        return sorted((one.alarm for one in (*self.red.detailed, *self.yellow.detailed)), key=lambda a: a.number)

    def standing_drifts(self) -> list[Alarm]:
        return [drift.alarm for drift in self.drifts.values() if drift.lit]

    def drifts_seen_by(self) -> dict[int, str]:
        """Return who acknowledged each standing drift that anybody has, by its number."""
        return {drift.alarm.number: drift.seen_by for drift in self.drifts.values() if drift.lit and drift.seen}

    def _alarm(self, entry: Entry, verdict: Verdict, finding: Finding) -> Alarm:
        # Each alarm gets a journal entry after the one that raised it, so no two in the box share a number.
        self.latest_number = max(self.latest_number + 1, entry.seq)
        return Alarm(
            seq=entry.seq,
            time_s=entry.time_s,
            source=verdict.source,
            part=verdict.part,
            program=verdict.program,
            finding=finding,
            number=self.latest_number,
            position=verdict.position,
            visit=verdict.visit,
            challenge=verdict.challenge,
        )
