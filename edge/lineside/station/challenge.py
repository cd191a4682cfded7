"""Challenge parts: known bad or master parts that are run to prove that the station still judges rightly."""

from msgspec import Struct

from lineside.core.events import ChallengeEnded, ChallengeStarted
from lineside.core.records import Outcome
from lineside.core.status import ChallengeStatus

HOUR_S = 3600


class Challenges(Struct, omit_defaults=True):
    """Where a station stands with its challenges."""

    started: ChallengeStarted | None = None  # until its part has been judged
    passed_s: float | None = None
    counted_from_s: float | None = None  # the latest pass, or else the start of the schedule
    overdue: bool = False
    failed: bool = False

    def trouble(self, every_h: float | None) -> str:
        """Return why the station is not judging, or "". Only a station with a schedule stops for a challenge."""
        if every_h and self.failed:
            return "the last challenge failed: find the cause, and run a challenge part again"
        return "a challenge is overdue: run a challenge part" if every_h and self.overdue else ""

    def end(self, outcome: Outcome, release: Outcome, part: str, visit: int, now_s: float) -> ChallengeEnded | None:
        """Compare what the station said of the challenge part with what was expected."""
        if not (started := self.started):
            return None
        if release is Outcome.NOK:
            got = Outcome.NOK
        elif outcome is Outcome.WARN:
            got = Outcome.OK
        else:
            got = outcome
        self.started, self.failed = None, got.value != started.expected
        if not self.failed:
            self.passed_s = self.counted_from_s = now_s
            self.overdue = False
        return ChallengeEnded(started=started, got=got, passed=not self.failed, part=part, visit=visit)

    def status(self, every_h: float | None) -> ChallengeStatus:
        due_s = self.counted_from_s + every_h * HOUR_S if every_h and self.counted_from_s is not None else None
        return ChallengeStatus(
            started=self.started, passed_s=self.passed_s, failed=self.failed, due_s=due_s, trouble=self.trouble(every_h)
        )
