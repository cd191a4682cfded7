"""A pattern model: the detector's weights and thresholds, and the namer, which is the graph.

The graph hands out the detector's weights once, because a call into onnxruntime would cost each part more than the
detector's whole product does.
"""

import functools
import math

import numpy as np
from msgspec import Struct

from lineside.checks.columns import Column
from lineside.checks.model import Fitted
from lineside.checks.pattern.detector import WINDOW
from lineside.checks.pattern.evidence import FEATURES, features
from lineside.core.errors import UserError
from lineside.core.records import Floats

KNOWN = 0  # stands for a baseline that was given, among the sizes of learned ones
_FARTHEST_SIGMAS = 1e4  # the features' squares must fit a float32


class PatternCard(Struct, frozen=True, kw_only=True):
    """A pattern model's settings."""

    window: int  # the namer's
    columns: list[Column] = []  # of a window that comes as one row
    good: str  # the label of a window in control; empty if the training data had none
    centre: float = 0.0  # of the training windows, in their own unit
    sigma: float = 1.0
    standardised: bool = False  # each training window had been brought to mean 0 and sigma 1 on its own
    release: float  # an alarm ends below this score
    baselines: list[int]  # sizes, in points, that there is a calibration for

    def in_sigmas(self, windows: Floats) -> Floats:
        """Return the windows in σ from the centre of the training data."""
        reach = _FARTHEST_SIGMAS * self.sigma
        bounded: Floats = windows.clip(self.centre - reach, self.centre + reach)
        return (bounded - self.centre) / self.sigma


def calibration_name(points: int) -> str:
    """Return the key in the card of the calibration for a baseline of so many points."""
    return "given" if points == KNOWN else f"learned from {points}"


@functools.lru_cache(maxsize=4)
def _shared(detector: bytes) -> Floats:
    """Return one copy of the weights for all gauges and programs, which keeps it in the processor's cache."""
    weights: Floats = np.frombuffer(detector, np.float32).astype(float).reshape(2 * WINDOW + 1, -1)
    return weights


class PatternModel:
    """Gives the detector's weights and thresholds, and names windows."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self.labels = fitted, fitted.card.labels
        self.settings = fitted.settings(PatternCard)
        if fitted.model.session.get_inputs()[0].shape[1] != len(FEATURES):
            raise UserError(f"{fitted.model.name}: it was made for other features; train it again")
        # A real window, so that the first alarm finds the features' matrices built.
        self.detector = _shared(fitted.run(features(np.zeros((1, self.settings.window))), ["detector"])[0].tobytes())

    def threshold(self, every: float, baseline_points: int) -> float:
        """Return the score at which an alarm begins, for a baseline learned from so many points, or 0 for a given one.

        An estimate's error falls as one over its points, so two calibrations are interpolated by that.
        """
        sizes = [KNOWN, *sorted(self.settings.baselines, reverse=True)]
        errors = [1 / size if size else 0.0 for size in sizes]
        thresholds = [self._fitted.card.calibrations[calibration_name(size)].threshold(every) for size in sizes]
        return float(np.interp(1 / (baseline_points or math.inf), errors, thresholds))

    def votes(self, windows: Floats) -> Floats:
        """Return each label's votes for each window. The windows are in units of sigma."""
        return self._fitted.run(features(windows), ["votes"])[0]

    def name(self, window: Floats) -> str:
        """Name the pattern in a window that is known to be out of control."""
        if self.settings.standardised:
            window = self.settings.in_sigmas((window - window.mean()) / (window.std() or 1.0))
        votes = zip(self.votes(window[None])[0].tolist(), self.labels, strict=True)
        _, winner = max((count, label) for count, label in votes if label != self.settings.good)
        return winner
