"""The detector's patterns, and its thresholds, which are found by running it on simulated good parts."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lineside.checks.model import Calibration
from lineside.checks.pattern.baseline import Baseline, Given, learn
from lineside.checks.pattern.detector import WINDOW, Detector
from lineside.checks.pattern.model import KNOWN, calibration_name
from lineside.core.records import Floats
from lineside_training.estimators.progress import progress

RELEASE = -1.0  # a score that good parts stay under four times in five
BASELINES = (20, 35, 60, 100, 200, 500)  # the sizes, in points, of the learned baselines that are calibrated
_EVERY = np.geomspace(1, 1e8, 41)
_RUN = 500  # points judged against each learned baseline
_FEWEST_ALARMS = 150  # from here on the thresholds are extrapolated


class _Candidate(NamedTuple):
    """One pattern of one size and age, which the detector holds against plain noise."""

    prior: float  # its weight within its family
    mean: Floats  # at each point since its onset
    noise: float = 1.0  # σ about that mean


def _ages(*ages: int) -> Iterator[tuple[int, Floats]]:
    """For each age, give how many onsets it stands for (those since the age before), and the points 1 to age."""
    for younger, age in itertools.pairwise((0, *ages)):
        yield age - younger, np.arange(1.0, age + 1)


def _families() -> Iterator[tuple[float, list[_Candidate]]]:
    """Give each family of patterns with its weight. Sizes are in σ, and `t` counts the points since the onset.

    Large patterns need only young onsets and small ones only old, which keeps the matrix small.
    """
    shifts = [
        *(_Candidate(n, np.full_like(t, 2)) for n, t in _ages(1, 2, 3, 4, 5, 6, 7, 8, 10, 12)),
        *(_Candidate(0.4 * n, np.full_like(t, 1)) for n, t in _ages(4, 6, 8, 10, 12, 15, 18, 22, 27, 32)),
        *(_Candidate(0.1 * n, np.full_like(t, 0.6)) for n, t in _ages(24, 32)),
    ]
    trends = [_Candidate(n, 0.085 * t) for n, t in _ages(8, 11, 14, 17, 20, 24, 28, 32)]
    alternations = [
        *(_Candidate(n, 2.2 * (-1) ** t) for n, t in _ages(*range(2, 9))),
        *(_Candidate(0.7 * n, 1.2 * (-1) ** t) for n, t in _ages(4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 32)),
    ]
    cycles = [_Candidate(n, 2 * np.sin(2 * np.pi * t / p)) for p in (8, 16) for n, t in _ages(*range(2, 17))]
    age_by_period = {3: 12, 4: 12, 5: 12, 6: 14, 7: 16, 8: 24, 10: 16, 12: 20, 16: 28, 22: 28}
    other_cycles = [
        _Candidate(1.0, 1.4 * np.sin(2 * np.pi * (np.arange(age) / period + phase / 6)))
        for period, age in age_by_period.items()
        for phase in range(3)
    ]
    for weight, shapes in ((1.3, shifts), (1, trends), (1, alternations), (1, cycles), (0.2, other_cycles)):
        yield weight, [shape._replace(mean=sign * shape.mean) for shape in shapes for sign in (1, -1)]
    quiet = [_Candidate(n, np.zeros_like(t), noise=0.3) for n, t in _ages(*range(4, 13), 14, 16, 20)]
    yield 0.9, quiet + [_Candidate(0.15 * n, np.zeros_like(t), noise=0.5) for n, t in _ages(16, 20, 26, 32)]
    loud = [_Candidate(n, np.zeros_like(t), noise=2.0) for n, t in _ages(3, 5, 8, 12, 16)]
    yield 0.15, loud + [_Candidate(n, np.zeros_like(t), noise=1.5) for n, t in _ages(22, 32)]


def weights() -> Floats:
    """Return the weights as `Detector` takes them: a log-likelihood ratio is linear in the points and their squares."""
    families = list(_families())
    columns = []
    for weight, shapes in families:
        share = weight / sum(weight for weight, _ in families) / sum(prior for prior, _, _ in shapes)
        for prior, mean, noise in shapes:
            pairs = np.zeros((WINDOW, 2))
            pairs[-len(mean) :] = np.column_stack([mean / noise**2, np.full(len(mean), (1 - noise**-2) / 2)])
            constant = math.log(share * prior) - mean @ mean / noise**2 / 2 - len(mean) * math.log(noise)
            columns.append([*pairs.ravel(), constant])
    return np.array(columns, np.float32).astype(float).T  # as the model's file will hold them


def calibrate(matrix: Floats, rng: np.random.Generator, points: int) -> dict[str, Calibration]:
    """Measure the thresholds: on this many points for a given baseline, and a third as many for each learned size."""
    calibrations = {}
    for size in progress((KNOWN, *BASELINES), "calibrating"):
        runs = max(points // _RUN // (1 if size == KNOWN else 3), 1)
        peaks = [peak for _ in range(runs) for peak in _peaks(matrix, _baseline(rng, size), rng)]
        calibrations[calibration_name(size)] = _table(peaks, runs * _RUN)
    return calibrations


def _baseline(rng: np.random.Generator, size: int) -> Baseline:
    """Return a baseline learned from so many simulated good parts, or for size 0 the true one."""
    learned = learn(rng.standard_normal(size), Given()) if size else None
    return learned or Baseline(mean=0.0, sigma=1.0, point_sigma=1.0)


def _peaks(matrix: Floats, baseline: Baseline, rng: np.random.Generator) -> list[float]:
    """Return the highest score of each stretch above `RELEASE`: a threshold below it would have raised one alarm."""
    detector = Detector(matrix, baseline)
    readings = rng.standard_normal(WINDOW + _RUN).tolist()
    wild = np.array([detector.push(baseline.as_normal(reading)) for reading in readings])
    scores = np.array(detector.scores(_RUN + 1))[wild[WINDOW - 1 :] == 0]
    starts = 1 + np.flatnonzero((scores[1:] >= RELEASE) & (scores[:-1] < RELEASE))
    return np.maximum.reduceat(scores, starts).tolist() if len(starts) else []


def _table(peaks: Sequence[float], points: int) -> Calibration:
    """Return the threshold for each budget, from the peaks that so many good points gave."""
    falling, proven_every = np.sort(peaks)[::-1], points / _FEWEST_ALARMS

    def measured(every: Floats | float) -> Floats:
        return np.asarray(np.interp(points / every, np.arange(1, len(falling) + 1), falling))

    # A likelihood ratio passes x about once in x points; an estimated baseline only lengthens that tail.
    slope = max(float(measured(proven_every) - measured(proven_every / 8)) / math.log(8), 1.0)
    thresholds = measured(np.minimum(_EVERY, proven_every)) + slope * np.log(np.maximum(_EVERY / proven_every, 1))
    every = [float(f"{step:.4g}") for step in _EVERY]
    return Calibration(every=every, thresholds=thresholds.round(3).tolist(), proven_every=proven_every)
