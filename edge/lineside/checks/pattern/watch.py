"""Judges a stream of readings against one baseline."""

import math
from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from lineside.checks.pattern.baseline import Baseline
from lineside.checks.pattern.detector import WILD, WINDOW, Detector, RecentPoints, bears_out, wild_limit
from lineside.checks.pattern.drift import MEMORY, Mark, StandingDrift
from lineside.checks.pattern.fits import REACH
from lineside.checks.pattern.model import PatternModel
from lineside.checks.pattern.wording import KIND, Wording
from lineside.core.records import Finding, Outcome, Record

_STUCK_SHARE = 0.03  # of the budget. It is taken from nothing else: a gauge that repeats itself has fewer other alarms
# The thresholds were measured on learned means and σ, and a whole learned shape is less certain. Its points count for
# this much, and its budget is lengthened by this much: fitted on simulated baselines of 30 to 2,000 readings.
_SHAPE_WORTH, _SHAPE_MARGIN = 0.45, 1.2
_DRIFT_POINTS = 16  # the latest ones, which show how far a standing drift reaches
_OK = Outcome.OK  # looking a member up on its enum is slow enough to show in the live path


class EqualReadings(Struct):
    """The latest readings that were all the same."""

    reading: float = 0.0
    length: int = 0
    onset: Mark = ("", "")


class WatchState(Struct):
    """What a watch remembers. It is stored, so a new field needs a default."""

    trail: RecentPoints
    marks: list[Mark]  # of each recent point's first record
    group: list[float]  # the readings of a subgroup that is not yet full
    drift: StandingDrift | None
    run: EqualReadings = field(default_factory=EqualReadings)


class Watch:
    """Passes readings to the detector and keeps the standing alarm. It also reports outliers and a stuck gauge."""

    def __init__(
        self,
        model: PatternModel,
        baseline: Baseline,
        channel: str,
        subgroup: int,
        every: float,
        past: WatchState | None,
    ) -> None:
        self._model, self.baseline, self._subgroup = model, baseline, subgroup
        self._wording = Wording(channel, baseline, subgroup)
        # The budget is in parts. Wild ones take their share of it, and the rest is spent once a point.
        self._wild_limit, wild_rate = wild_limit(every, baseline.points)
        if subgroup > 1:
            wild_rate += wild_rate / subgroup
        every_point = 1 / (1 / every - wild_rate) / subgroup
        if baseline.shape and subgroup == 1:  # in a mean of several, errors of the shape cancel
            self.threshold = model.threshold(every_point * _SHAPE_MARGIN, round(baseline.points * _SHAPE_WORTH))
        else:
            self.threshold = model.threshold(every_point, baseline.points)
        self._release = min(model.settings.release, self.threshold)
        self.stuck_from = baseline.repeats.stuck_from(every / _STUCK_SHARE) if baseline.repeats else math.inf

        past = past or WatchState(RecentPoints([], []), [], [], None)
        self._memory = max(MEMORY, model.settings.window)
        self._detector = Detector(model.detector, baseline, past.trail)
        self._marks, self._group, self._drift, self._run = past.marks, past.group, past.drift, past.run

    def state(self) -> WatchState:
        """Return a copy of all that later findings depend on. Only a standing alarm looks far back."""
        surprises = max(WINDOW, self._model.settings.window)
        levels = max(REACH, surprises, min(self._drift.standing, MEMORY) if self._drift else 0)
        drift = replace(self._drift) if self._drift else None
        trail = self._detector.trail(levels, surprises)
        return WatchState(trail, self._marks[-REACH - 1 :], self._group[:], drift, replace(self._run))

    def judge_one(self, record: Record, reading: float) -> Finding:
        """Return `judge([record], [reading])[0]` with less work: live, parts come one at a time."""
        if self._subgroup > 1:
            return self.judge([record], [reading])[0]
        detector, marks = self._detector, self._marks
        if len(marks) > 2 * self._memory:
            self._forget_old_points()
        marks.append((record.id, record.part))
        wild = detector.push(self.baseline.as_normal(reading))
        score = self._take_score(detector.newest_score(), wild, len(detector.levels), len(marks))
        return self._finding(record, reading, wild, score, len(detector.levels), 0)

    def judge(self, records: Sequence[Record], readings: list[float]) -> list[Finding]:
        """Return a finding for each reading. First all the points go in, so that one matrix product scores them."""
        detector, marks, group, subgroup = self._detector, self._marks, self._group, self._subgroup
        if len(marks) > 2 * self._memory:
            self._forget_old_points()
        points, in_subgroup = len(detector.levels), len(group)
        marked = len(marks) - 1 if group else len(marks)  # the points that are whole
        push = detector.push if subgroup == 1 else self._add_to_subgroup
        wilds = []
        for record, reading in zip(records, map(self.baseline.as_normal, readings), strict=True):
            if not group:
                marks.append((record.id, record.part))
            wilds.append(push(reading))
        scores = iter(detector.scores(len(detector.levels) - points))

        findings = []
        for record, reading, wild in zip(records, readings, wilds, strict=True):
            in_subgroup = (in_subgroup + 1) % subgroup
            score = None
            if not in_subgroup:
                points, marked = points + 1, marked + 1
                score = self._take_score(next(scores), wild, points, marked)
            findings.append(self._finding(record, reading, wild, score, points, in_subgroup))
        return findings

    def _forget_old_points(self) -> None:
        self._detector.keep_only(self._memory)
        del self._marks[: -REACH - 1]

    def _take_score(self, score: float, wild: float, points: int, marked: int) -> float | None:
        """Start, follow or end the alarm at a whole point, and return the score to report.

        The point is the last of the first `points` levels, and of the first `marked` marks.
        """
        if wild and self._subgroup == 1:  # the next point may yet change this one's score
            if self._drift:
                self._drift.advance(self._drift.score)
            return None
        if self._drift or score > self.threshold or (score > 0 and self._bears_out_wild_point(points)):
            self._update_drift(score, points, marked)
        return score

    def _finding(
        self, record: Record, reading: float, wild: float, score: float | None, points: int, in_subgroup: int
    ) -> Finding:
        """Return one reading's finding: an outlier, the standing drift, a stuck gauge or `ok`, in that order."""
        run = self._run
        if reading == run.reading and run.length:
            run.length += 1
        else:
            run.reading, run.length, run.onset = reading, 1, (record.id, record.part)

        if wild and abs(wild) > self._wild_limit and not (self._drift and self._is_within_drift(reading, points)):
            offset = abs(self.baseline.as_normal(reading) - self.baseline.mean)
            is_wild_itself = self._subgroup == 1 or offset > WILD * self.baseline.sigma
            return self._wording.outlier(record, reading, is_wild_itself)
        if self._drift:
            return self._wording.drift(self._drift, record, in_subgroup)
        if run.length >= self.stuck_from:
            return self._wording.stuck(record, reading, run.onset, run.length)
        return Finding(check=KIND, outcome=_OK, score=score)

    def _add_to_subgroup(self, reading: float) -> float:
        """Do for one reading of a subgroup what `Detector.push` does. A lone wild one is left out of the mean."""
        mean, sigma, group = self.baseline.mean, self.baseline.sigma, self._group
        group.append(reading)
        wild = self._wild_in_group() if max(max(group) - mean, mean - min(group)) > WILD * sigma else 0.0
        if len(group) == self._subgroup:
            *others, farthest = sorted(group, key=lambda one: abs(one - mean))
            rest = math.fsum(others) / len(others)
            slipped = min(abs(farthest - mean), abs(farthest - rest)) > WILD * sigma
            self._detector.push(rest + ((mean if slipped else farthest) - rest) / len(group), doubt=False)
            group.clear()
        return wild

    def _wild_in_group(self) -> float:
        """Return the surprise of the subgroup's wild reading, or 0 if there is none to report.

        Its warning lasts the subgroup if the next reading bears it out, so that a shift is one alarm.
        """
        wild = 0.0
        for reading in self._group:
            sigmas = self._detector.unskewed((reading - self.baseline.mean) / self.baseline.sigma)
            if bears_out(wild, sigmas):
                break
            wild = sigmas if abs(sigmas) > WILD else 0.0
        return wild

    def _bears_out_wild_point(self, points: int) -> bool:
        """Whether the point before was wild and has been let in, so that its warning goes on as a drift."""
        return any(abs(surprise) > self._wild_limit for surprise in self._detector.surprises(points - 1, 1))

    def _update_drift(self, score: float, points: int, marked: int) -> None:
        """Start, keep or end the standing alarm with this score, and name its pattern when that is due."""
        if self._drift and self._drift.ends(is_weak=score < self._release):
            self._drift = None
            return
        drift = self._drift = self._drift or StandingDrift()
        drift.advance(score)
        if not drift.label or (score > self.threshold and drift.is_due_a_look()):
            drift.look(
                self._model,
                self.baseline,
                self._detector.surprises(points, self._model.settings.window),
                self._detector.levels[max(points - MEMORY, 0) : points],
                self._marks[max(marked - REACH, 0) : marked],
            )

    def _is_within_drift(self, reading: float, points: int) -> bool:
        """Whether a far reading belongs to the standing drift, which it does unless it is well beyond that."""
        baseline = self.baseline
        end = points - 1 if self._subgroup == 1 else points  # a single reading is itself the newest point
        before = self._detector.levels[max(points - _DRIFT_POINTS, 0) : end]
        reach = max(map(abs, before), default=0) * baseline.point_sigma + WILD * baseline.sigma
        return abs(baseline.as_normal(reading) - baseline.mean) < reach
