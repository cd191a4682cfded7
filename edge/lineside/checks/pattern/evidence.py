"""How well each kind of shape explains a window, wherever in the window it began.

The paper's features describe a pattern that fills its window. These also tell apart patterns that have only begun.
"""

import functools

import numpy as np

from lineside.checks.pattern.features import FLOOR, PAPER, paper_features
from lineside.core.records import Floats

KINDS = ("noise", "shift", "trend", "systematic", "cyclic", "stratification")
EVIDENCE = (
    *(f"against {kind}" for kind in KINDS),
    *("shift or trend", "shift at a quarter or trend throughout", "step or line", "direction", "step place"),
)
PARTS = 8  # the window's level is also given in this many parts
FEATURES = (*PAPER, *EVIDENCE, *(f"level {part + 1}" for part in range(PARTS)))
_QUIET = 0.3  # what stratification leaves of the noise


def ages(length: int, most: int = 64) -> Floats:
    """Return a row for each onset: 0 before it, then 1, 2 and so on. There are at most `most` onsets."""
    parts = np.unique(np.linspace(1, length, min(length, most)).round())
    return np.maximum(np.arange(1.0, length + 1) - length + parts[:, None], 0)


def _waves(length: int) -> Floats:
    """Return cycles that fill the window, of any period and phase, and the paper's two periods from any onset."""
    turns = np.arange(1.5, min(length / 3, 12), 0.5)[:, None, None] * np.arange(length) / length
    filling = np.sin(2 * np.pi * (turns + np.arange(4)[:, None] / 8)).reshape(-1, length)
    return np.concatenate([filling, *(np.sin(2 * np.pi * ages(length, 32) / period) for period in (8, 16))])


class _WindowShapes:
    """The shapes that windows of one length are set against.

    With a normal prior on its size, a shape's log-likelihood ratio is (|window · shape| + lift)² + offset.
    """

    def __init__(self, length: int) -> None:
        age = ages(length)
        self.begun = (age > 0).astype(float).T
        families = [  # shapes, their usual size, and its spread
            (self.begun.T, 2.0, 0.33),
            (age * 32 / length, 0.075, 0.016),
            (self.begun.T * (-1.0) ** age, 2.0, 0.7),
            (_waves(length), 2.0, 0.5),
        ]
        shapes, lifts, offsets = [], [], []
        for shape, size, spread in families:
            energy = np.square(shape).sum(axis=1)
            scale = 1 / np.sqrt(2 * (energy + spread**-2))
            shapes.append(shape * scale[:, None])
            lifts.append(size / spread**2 * scale)
            offsets.append(-((size / spread) ** 2 + np.log1p(energy * spread**2)) / 2 - np.log(len(shape)))
        self.shapes, self.lift, self.offset = np.concatenate(shapes).T, np.concatenate(lifts), np.concatenate(offsets)
        self.starts = np.cumsum([0, *map(len, shapes)])
        onsets = self.begun.sum(axis=0)
        self.quarters = np.array([np.abs(onsets - quarter * length / 4).argmin() for quarter in (1, 2, 3)])
        self.quiet_weights = self.begun * (1 - _QUIET**-2) / 2
        self.quiet_offset = -onsets * np.log(_QUIET) - np.log(len(age))

        # A step and a line from any level, not only from the centre line.
        inner = self.begun[:, :-1]
        free = np.column_stack([np.arange(float(length)), inner])
        free -= free.mean(axis=0)
        self.free = free / np.linalg.norm(free, axis=0)
        self.place = inner.mean(axis=0)
        parts = np.array_split(np.arange(length), PARTS)
        self.levels = np.array([np.isin(np.arange(length), part) / len(part) for part in parts]).T


_window_shapes = functools.lru_cache(maxsize=8)(_WindowShapes)


def features(windows: Floats) -> Floats:
    """Return a row of `FEATURES` for each window."""
    known = _window_shapes(windows.shape[1])
    means = np.square(np.abs(windows @ known.shapes) + known.lift) + known.offset
    ratios = np.concatenate([means, (windows * windows) @ known.quiet_weights + known.quiet_offset], axis=1)
    best = np.maximum(ratios.max(axis=1, keepdims=True), 0)
    odds = np.add.reduceat(np.exp(np.maximum(ratios - best, -200)), known.starts, axis=1)
    against = np.concatenate([best, -np.log(odds)], axis=1)
    against -= against.min(axis=1, keepdims=True)

    paper = paper_features(windows)
    fits = np.square(windows @ known.free)
    step = fits[:, 1:].max(axis=1)
    noise = paper[:, PAPER.index("PMSE")] / 25 + FLOOR
    levels = windows @ known.levels
    contrasts = [
        against[:, 2] - against[:, 1],
        np.logaddexp.reduce(means[:, known.quarters], axis=1) - means[:, known.starts[2] - 1],
        (step - fits[:, 0]) / noise / 2,
        levels[:, -1] + levels[:, -2],
    ]
    place = known.place[fits[:, 1:].argmax(axis=1), None]
    return np.concatenate([paper, np.log1p(np.minimum(against, 50)), np.arcsinh(contrasts).T, place, levels], axis=1)
