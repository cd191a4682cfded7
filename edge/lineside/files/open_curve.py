"""The rows of one curve while it is read, and whether the next section of the table still belongs to it."""

import numpy as np
from msgspec import Struct

from lineside.core.records import Floats
from lineside.files.captions import CaptionFacts

ANGLE_ROW, TORQUE_ROW, TIME_ROW = range(3)  # among a curve's samples
_LEAST_TURN_DEG = 10  # below this, an angle that falls back may only jitter
_NEAR_START = 0.25  # of the way that the tool has turned


class OpenCurve(Struct):
    """The rows of one curve so far."""

    id: str
    line: int
    names: dict[str, set[str]]  # what its rows give as program, part and position
    facts: CaptionFacts  # of the captions above it
    begins_section: bool
    fault: str = ""
    count: int = 0
    rows_with_id: int = 0
    samples: list[Floats] = []  # each of shape (axes, rows)
    steps: list[str] = []
    stamps: list[str] = []  # the dates and times of its first and its last rows
    results: set[str] = set()  # what its rows give as the controller's verdict
    caption_results: set[str] = set()  # and what its captions do
    reach_deg: float = 0.0  # how far from its first angle it has turned

    def add_samples(self, samples: Floats) -> None:
        self.samples.append(samples)
        with np.errstate(all="ignore"):
            turned = np.abs(samples[ANGLE_ROW] - self.samples[0][ANGLE_ROW, 0])
        self.reach_deg = float(np.fmax.reduce(turned, initial=self.reach_deg))

    def ends_before(self, section_id: str, step: str, first_sample: Floats) -> bool:
        """Whether a section is another tightening, and not a further page or step of this one."""
        if section_id and section_id != self.facts.id:
            return True
        if step and self.steps and step != self.steps[0]:
            return False
        first, last = self.samples[0][:, 0], self.samples[-1][:, -1]
        with np.errstate(all="ignore"):
            from_start, from_end = np.abs(first_sample - first), np.abs(first_sample - last)
        if len(first_sample) > TIME_ROW and from_start[TIME_ROW] < from_end[TIME_ROW]:
            return True
        return self.reach_deg > _LEAST_TURN_DEG and bool(from_start[ANGLE_ROW] < _NEAR_START * self.reach_deg)

    def drops_to(self, sample: Floats) -> bool:
        """Whether the torque falls by more than half of the latest rows' peak, from the last sample to this one."""
        torques = np.abs(self.samples[-1][TORQUE_ROW])
        return bool(torques[-1] - abs(sample[TORQUE_ROW]) > torques.max() / 2)

    def close(self, *, ends_section: bool) -> None:
        """Forget the captions' verdict if the section holds other curves too, as it is then about them all."""
        if not (self.begins_section and ends_section):
            self.caption_results = set()
