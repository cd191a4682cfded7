"""Notices a tool that turns and stops again without ever reaching the trigger, as on a stripped thread."""

from msgspec import Struct

Sample = tuple[float, float, float]  # a plain tuple, as thousands are made each second
TORQUE, ANGLE, TIME = range(3)  # its places

BACKLASH_DEG = 2.0  # less than this is play in the socket, and no turning
_FEWEST_STEPS = 8  # fewer are a jump, as when the transducer resets its angle


class ToolTurn(Struct):
    """One movement in one direction."""

    direction: int  # 1 tightens, and -1 loosens
    start_deg: float
    furthest_deg: float
    samples: list[Sample]
    runs_on: bool  # from a tightening or loosening, with no rest between
    steps: int = 0  # samples that took it further
    still: int = 0  # the latest samples in a row that did not

    def degrees(self) -> float:
        return abs(self.furthest_deg - self.start_deg)


class TurnWatch:
    """Takes the samples between two triggered curves, and gives each turn of at least `least_deg` when it is over."""

    def __init__(self, least_deg: float, hold_samples: int, max_samples: int) -> None:
        self._least_deg, self._hold_samples, self._max_samples = least_deg, hold_samples, max_samples
        self._turn: ToolTurn | None = None
        self._rest: Sample | None = None  # where the tool last stood
        self._since_curve = hold_samples  # samples

    def add(self, sample: Sample) -> ToolTurn | None:
        """Take the next sample, and return the turn that it ends, if any."""
        angle, turn = sample[ANGLE], self._turn
        if turn is None:
            self._rest = rest = self._rest or sample
            self._since_curve += 1
            if abs(angle - rest[ANGLE]) > BACKLASH_DEG:
                runs_on = self._since_curve < self._hold_samples
                self._turn = ToolTurn(1 if angle > rest[ANGLE] else -1, rest[ANGLE], angle, [rest, sample], runs_on)
            return None
        ahead_deg = (angle - turn.furthest_deg) * turn.direction
        if ahead_deg < -BACKLASH_DEG:
            return self.end(sample)
        turn.samples.append(sample)
        if ahead_deg > 0:
            turn.furthest_deg, turn.steps, turn.still = angle, turn.steps + 1, 0
        else:
            turn.still += 1
        if turn.still >= self._hold_samples or len(turn.samples) >= self._max_samples:
            return self.end(sample)
        return None

    def end(self, at: Sample | None = None) -> ToolTurn | None:
        """End the turn that is under way, and return it if it counts."""
        turn, self._turn, self._rest = self._turn, None, at
        self._since_curve = self._hold_samples
        return turn if turn and turn.steps >= _FEWEST_STEPS and turn.degrees() >= self._least_deg else None

    def triggered(self) -> None:
        """Drop the turn, as it has reached the trigger and is part of a curve. The next sample comes after that."""
        self._turn = self._rest = None
        self._since_curve = 0
