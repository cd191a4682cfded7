"""A stream of torque and angle samples, cut into tightenings."""

import math
from collections import deque

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lineside.core.records import LOOSENING, MAX_SAMPLES, TIGHTENING, Curve
from lineside.devices.serial_line.protocol.template import LineTemplate
from lineside.devices.transducer.weak_turns import ANGLE, BACKLASH_DEG, TORQUE, Sample, ToolTurn, TurnWatch

FREE_RUN = "free run"  # the operation of a tool that turned with no bolt to speak of
_LOADED_SHARE = 0.1  # of the trigger: with this much torque, the tool was on a bolt


class SampleReader:
    """Turns lines into samples in Nm, degrees and seconds. An angle that wraps is made continuous."""

    def __init__(self, template: LineTemplate, scales: tuple[float, float, float], wraps_at: float | None) -> None:
        if not {"torque", "angle"} <= set(template.fields) <= {"torque", "angle", "time"}:
            raise ValueError("`line` needs {torque} and {angle}, and may have {time} and {skip}")
        self._template, self._scales, self._wraps_at = template, scales, wraps_at
        self._torque, self._angle = template.numbers.index("torque"), template.numbers.index("angle")
        self._time = template.numbers.index("time") if "time" in template.numbers else None
        self._last_angle = 0.0

    def is_sample(self, line: bytes) -> bool:
        return bool(self._template.match(line))

    def read(self, line: bytes) -> Sample | None:
        """Return the line's sample, or None if it is unreadable."""
        if not (match := self._template.match(line)):
            return None
        digits = self._template.digits(match)
        torque_scale, angle_scale, time_scale = self._scales
        angle = float(digits[self._angle])
        if self._wraps_at:
            angle = self._last_angle = self._last_angle + math.remainder(angle - self._last_angle, self._wraps_at)
        time_s = math.nan if self._time is None else float(digits[self._time]) * time_scale
        return float(digits[self._torque]) * torque_scale, angle * angle_scale, time_s


class Trigger(Struct, frozen=True, kw_only=True):
    """When a tightening begins and ends."""

    start_nm: float
    end_nm: float
    hold_samples: int  # below `end_nm`, before the tightening is over
    lead_samples: int  # the most rundown that is kept from before `start_nm`
    min_turn_deg: float  # turning this far is work, even if it stays under `start_nm`
    max_samples: int = MAX_SAMPLES
    sample_s: float | None = None  # for lines with no time


class CurveCutter:
    """Cuts a stream of samples into curves.

    A tightening reaches back from the trigger to where the tool began to turn, and ends when the torque has gone.

    Turning that never reaches the trigger makes a record too, so that the lamp does not keep the bolt before.
    """

    def __init__(self, trigger: Trigger, program: str = "") -> None:
        self._trigger, self._program = trigger, program
        self._lead: deque[Sample] = deque(maxlen=trigger.lead_samples)
        self._samples: list[Sample] = []
        self._below = 0  # the latest samples in a row that were under `end_nm`
        self._fault = ""
        self._gap = "the tightening began before the port was open"  # why samples were last lost, until the next curve
        self._since_gap = 0  # samples
        self._turns = TurnWatch(trigger.min_turn_deg, trigger.hold_samples, trigger.max_samples)
        self._latest_was_weak = False
        self.stuck = False  # the torque outlasted `max_samples`, and has not gone yet

    def is_triggered(self) -> bool:
        """Whether a tightening is under way, which is sure to end in a curve."""
        return bool(self._samples)

    def add(self, sample: Sample) -> Curve | None:
        """Take the next sample, and return the curve that it ends, if any."""
        trigger, torque = self._trigger, abs(sample[TORQUE])
        if not self._samples and not self.stuck:
            self._lead.append(sample)
            self._since_gap += 1
            if torque < trigger.start_nm:
                turn = self._turns.add(sample)
                return self._weak_turn_record(turn) if turn else None
            self._turns.triggered()
            self._samples = self._rundown()
            reaches_back_to_gap = len(self._samples) >= self._since_gap
            self._fault = self._gap if reaches_back_to_gap else ""
            self._gap = ""
            return None
        self._below = self._below + 1 if torque < trigger.end_nm else 0
        if self.stuck:
            if self._below >= trigger.hold_samples:
                self.stuck, self._below = False, 0
            return None
        self._samples.append(sample)
        if self._below >= trigger.hold_samples:
            return self._finish()
        if len(self._samples) - self._below > trigger.max_samples:
            self.stuck, self._fault = True, f"the torque stayed up for more than {trigger.max_samples} samples"
            self._samples.pop()
            return self._finish()
        return None

    def spoil(self, reason: str) -> None:
        """Note that samples were lost here. That spoils a tightening under way, even in its rundown."""
        if self._samples:
            self._fault = self._fault or reason
        else:
            self._gap, self._since_gap = reason, 0

    def pause(self, reason: str, *, expected: bool = False) -> Curve | None:
        """Note that the stream has stopped, and return the curve that this ends, if any.

        A stop is `expected` of a device that sends only while the tool turns.
        """
        if not self._below:
            self.spoil(reason)
        turn = self._turns.end()
        curve = None
        if self._samples:
            curve = self._finish()
        elif turn:
            curve = self._weak_turn_record(turn)
        self._lead.clear()
        self._gap, self._since_gap = "" if expected else reason, 0
        return curve

    def _rundown(self) -> list[Sample]:
        """Take the samples from where the tool last began to turn forward, up to the trigger."""
        lead = list(self._lead)
        self._lead.clear()
        forward, start = math.copysign(1, lead[-1][TORQUE]), len(lead) - 1
        for at in range(start, 0, -1):
            step = (lead[at][ANGLE] - lead[at - 1][ANGLE]) * forward
            if step < -BACKLASH_DEG or start - at >= self._trigger.hold_samples:
                break
            if step > 0:
                start = at - 1
        return lead[start:]

    def _finish(self) -> Curve:
        """Return the curve of the tightening or loosening that was under way, and get ready for the next."""
        curve = self._curve(self._samples[: len(self._samples) - self._below])
        if (np.diff(curve.time_s) < 0).any():
            self.spoil("the transducer's time ran backwards, as after a restart")
        tightens = self._fault or curve.torque_nm.max() >= -curve.torque_nm.min()
        curve = replace(curve, fault=self._fault, operation=TIGHTENING if tightens else LOOSENING)
        self._samples, self._below, self._fault, self._latest_was_weak = [], 0, "", False
        return curve

    def _weak_turn_record(self, turn: ToolTurn) -> Curve | None:
        """Return the record of a turn that stayed under the trigger, if it was work."""
        curve = self._curve(turn.samples[: len(turn.samples) - turn.still])
        if turn.direction < 0:
            # Undoing a tight bolt reaches the trigger. Any other turn back is a ratchet's, or the rest of a loosening.
            undoes_weak_bolt, self._latest_was_weak = self._latest_was_weak, False
            return replace(curve, operation=LOOSENING) if undoes_weak_bolt else None
        peak_nm, trigger_nm = float(np.abs(curve.torque_nm).max()), self._trigger.start_nm
        if peak_nm < _LOADED_SHARE * trigger_nm:
            return None if turn.runs_on else replace(curve, operation=FREE_RUN)
        self._latest_was_weak = True
        reached = f"reached only {peak_nm:.3g} Nm, under `trigger_nm` ({trigger_nm:g})"
        return replace(curve, fault=f"the bolt turned {turn.degrees():.0f} deg and {reached}")

    def _curve(self, samples: list[Sample]) -> Curve:
        torque, angle, time_s = np.array(samples).T.copy()
        if math.isnan(time_s[0]):
            time_s = np.arange(len(torque)) * self._trigger.sample_s if self._trigger.sample_s else np.empty(0)
        return Curve(program=self._program, torque_nm=torque, angle_deg=angle - angle[0], time_s=time_s - time_s[:1])
