"""Features of control-chart windows, given in units of sigma about the centre line.

The first 41 are those of Wang and Zhuo (2020). The rest are ours. Whatever is linear in the window comes out of
precomputed matrices, since the cost of one window is the number of numpy calls.
"""

import functools
import itertools

import numpy as np

from lineside.core.records import Floats

STATISTICAL = (
    *("mean", "variance", "maximum", "minimum", "range", "median", "variation", "skewness", "kurtosis"),
    *("mean deviation", "mean amplitude", "rms", "waveform factor", "impulse factor"),
)
SHAPE = (  # by the paper's abbreviations
    *("B", "RVE", "ACLPI", "ACLMLC", "ALSPI", "ALSLSC", "RACLALS", "PMLC", "PLSC", "PSMLSC", "RDIST", "AASBP"),
    *("ASL", "SRANGE", "ABL", "BRANGE", "REAE", "RVAE", "DABL", "DBRANGE"),
    *("PMSE", "AABPE", "ABDPE", "SASDPE", "SASPE", "REPEPE", "RVPEPE"),
)
PAPER = STATISTICAL + SHAPE
MIN_WINDOW, MAX_WINDOW = 8, 1024  # each quarter needs two points for its line
PAPER_MEAN, PAPER_SIGMA = 80.0, 5.0  # the ratios to the mean need a level
FLOOR = 1e-3  # added to every denominator: a coarse gauge gives flat windows


def _line(length: int, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the weights that give these points' slope, and the two unit vectors that span their least-squares line."""
    inside = np.isin(np.arange(length), points).astype(float)
    time = (np.arange(length) - points.mean()) * inside
    return time / (time @ time), inside / np.sqrt(len(points)), time / np.sqrt(time @ time)


class _Weights:
    """The matrices that give the linear features of windows of one length."""

    def __init__(self, length: int) -> None:
        time = np.arange(float(length))
        quarters = np.array_split(time, 4)
        pairs = list(itertools.combinations(quarters, 2))
        edge = max(length // 4, 2)
        self.splits = length - 2 * edge + 1
        left = [_line(length, time[:cut]) for cut in range(edge, edge + self.splits)]
        right = [_line(length, time[cut:]) for cut in range(edge, edge + self.splits)]
        joined = [_line(length, np.concatenate(pair)) for pair in pairs]
        chords = [(np.isin(time, b) / len(b) - np.isin(time, a) / len(a)) / (b.mean() - a.mean()) for a, b in pairs]
        own = [_line(length, quarter)[0] for quarter in quarters]
        slope, level, tilt = _line(length, time)
        self.average = np.full(length, 1 / length)
        self.residual = np.eye(length) - np.outer(level, level) - np.outer(tilt, tilt)
        # Three sets of six slopes, so that one call finds all their ranges; repeats change no range.
        self.slopes = np.array([*chords, *(line[0] for line in joined), *own, *own[:2]]).T
        # Pairs come in the order 12, 13, 14, 23, 24, 34: DABL sets the two halves against the two interleaved pairs.
        pairings = np.array([1, -1, 0, 0, -1, 1]) / 2 @ self.slopes.T[6:12]
        self.single = np.array([slope, np.mean(chords, axis=0), self.slopes[:, 6:12].mean(axis=1), pairings]).T
        # A line's squared error is the sum of squares less that of the projections on its two unit vectors.
        freedom = np.array([len(a) + len(b) - 2 for a, b in pairs])
        self.pair_squares = np.array([line[1] > 0 for line in joined]).T @ (1 / (6 * freedom))
        self.pair_lines = np.array(
            [unit / np.sqrt(6 * free) for line, free in zip(joined, freedom, strict=True) for unit in line[1:]]
        ).T
        self.split_lines = np.array([(*a[1:], *b[1:]) for a, b in zip(left, right, strict=True)]).reshape(-1, length).T
        self.split_slopes = np.array([(a[0], b[0]) for a, b in zip(left, right, strict=True)])


_weights = functools.lru_cache(maxsize=8)(_Weights)


def paper_features(windows: Floats) -> Floats:
    """Return a row of `PAPER` for each window. The centre line is the window's own mean."""
    count, length = windows.shape
    weights = _weights(length)
    x = PAPER_MEAN + PAPER_SIGMA * windows
    mean = x @ weights.average
    both = np.array(
        [x - mean[:, None], x @ weights.residual]
    )  # about the centre line, and about the least-squares line
    centred, squares = both[0], both * both
    total, error = squares.sum(axis=2)
    deviation, line_deviation = deviations = np.abs(both) @ weights.average
    crossings = (both[..., 1:] * both[..., :-1] < -1e-9).sum(axis=2)
    variance, mse = total / (length - 1), error / (length - 2) + FLOOR
    sd = np.sqrt(variance) + FLOOR
    per_interval = deviations * (length / (length - 1)) / sd
    per_crossing = deviations * length / (crossings + 1) / sd
    pmlc, plsc = crossings / length

    ordered = np.sort(x, axis=1)
    low, high = ordered[:, 0], ordered[:, -1]
    median = (ordered[:, (length - 1) // 2] + ordered[:, length // 2]) / 2
    amplitude = np.abs(x) @ weights.average + FLOOR
    rms = np.sqrt(mean * mean + total / length)
    skewness = (squares[0] * centred) @ weights.average / sd**3
    kurtosis = (squares[0] * squares[0]) @ weights.average / sd**4
    steps = np.abs(x[:, 1:] - x[:, :-1])
    distance, step = np.array([np.sqrt(1 + steps * steps), steps]).sum(axis=2) / (length - 1)

    slope, asl, abl, dabl = (centred @ weights.single).T
    slopes = np.sort((centred @ weights.slopes).reshape(count, 3, 6))
    srange, brange, dbrange = (slopes[..., -1] - slopes[..., 0]).T
    pair_mse = squares[0] @ weights.pair_squares - np.square(centred @ weights.pair_lines).sum(axis=1) + FLOOR

    explained = np.square(centred @ weights.split_lines).reshape(count, weights.splits, 4).sum(axis=2)
    pmse = (total - explained.max(axis=1)) / (length - 4) + FLOOR
    first, second = (weights.split_slopes[explained.argmax(axis=1)] @ centred[..., None])[..., 0].T
    middle = (first + second) / 2
    aabpe, abdpe, off_first, off_second, first, second = np.abs(
        [middle, slope - middle, slope - first, slope - second, first, second]
    )
    return np.array(
        [
            *(mean, variance, high, low, high - low, median, sd / (np.abs(mean) + FLOOR), skewness, kurtosis),
            *(deviation, amplitude, rms, rms / amplitude, high / amplitude),
            *(slope, variance / mse, per_interval[0], per_crossing[0], per_interval[1], per_crossing[1]),
            *(deviation / (line_deviation + FLOOR), pmlc, plsc, (pmlc + plsc) / 2, distance / sd, step),
            *(asl, srange, abl, brange, mse / pair_mse, variance / pair_mse, dabl, dbrange),
            *(pmse, aabpe, abdpe, off_first + off_second, first + second, mse / pmse, variance / pmse),
        ]
    ).T
