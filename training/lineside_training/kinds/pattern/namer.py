"""The namer, which is scaled features, PCA and an RBF SVM, and the simulated windows that the shipped one learns."""

from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lineside.checks.pattern.detector import CLIP
from lineside.checks.pattern.evidence import FEATURES, features
from lineside.checks.pattern.features import PAPER
from lineside.core.records import Floats
from lineside.synthetic.patterns import PATTERNS, WINDOW, disturbed, draw_sizes, paper_windows

VARIANCE_KEPT = 0.995  # the paper's 85 % drops what tells a trend from a shift
_BLOCK = 2000  # windows at a time, which bounds the memory


class WeightedScaler(StandardScaler):
    """Standardises to a total variance of 1. The paper's features overlap much, so each may count for less."""

    def __init__(self, paper_weight: float = 0.3) -> None:
        super().__init__()
        self.paper_weight = paper_weight

    def fit(self, X: Floats, y: Any = None, sample_weight: Any = None) -> Self:
        super().fit(X)
        weights = np.where(np.arange(X.shape[1]) < len(PAPER), self.paper_weight, 1.0)
        self.scale_: Floats = np.maximum(self.scale_, 1e-4) * np.linalg.norm(weights) / weights
        return self


def namer(c: float = 1, gamma: float = 1, paper_weight: float = 0.3) -> Pipeline:
    """Return an unfitted namer."""
    svm = SVC(C=c, gamma=gamma, decision_function_shape="ovo")
    return make_pipeline(WeightedScaler(paper_weight), PCA(VARIANCE_KEPT, svd_solver="covariance_eigh"), svm)


def feature_rows(windows: Floats) -> Floats:
    """Return the windows' features, rounded as the graph's input is."""
    blocks = [features(windows[start : start + _BLOCK]) for start in range(0, len(windows), _BLOCK)]
    return np.concatenate(blocks).astype(np.float32).astype(float)


def simulated(rng: np.random.Generator, per_pattern: int) -> tuple[Floats, list[str]]:
    """Return features and labels: the paper's windows, and the same patterns as an alarm finds them on a stream."""
    windows, labels = paper_windows(rng, per_pattern)
    rows = [feature_rows(windows)]
    for pattern in PATTERNS[1:]:
        count = per_pattern * (2 if pattern in ("cyclic", "systematic") else 1)  # these have both directions in one
        met = feature_rows(np.concatenate([_begun(rng, pattern, count), _varied(rng, pattern, count // 2)]))
        rows.append(met[met[:, FEATURES.index("against noise")] > 1])  # others raise no alarm
        labels += [pattern] * len(rows[-1])
    return np.concatenate(rows), labels


def _window_ages(newest: Floats) -> Floats:
    """Return the pattern's age at each point of windows whose newest points have these ages."""
    return newest + np.arange(1.0 - WINDOW, 1)


def _begun(rng: np.random.Generator, pattern: str, count: int) -> Floats:
    """Return windows in which a pattern of the paper's size began a random time ago."""
    age = _window_ages(rng.integers(2, WINDOW + 8, (count, 1)).astype(float))
    windows = disturbed(rng.standard_normal(age.shape), pattern, age, *draw_sizes(rng, pattern, count))
    return _either_way(rng, pattern, windows)


def _varied(rng: np.random.Generator, pattern: str, count: int) -> Floats:
    """Return windows with the sizes, periods, phases and ages that a line has and the paper does not."""
    newest = np.exp(rng.uniform(np.log(2), np.log(100), (count, 1))).round()
    age, (size, _) = _window_ages(newest), draw_sizes(rng, pattern, count)
    low, high = (-3, 0.8) if pattern == "stratification" else (-0.7, 1.6)  # logarithms of a factor on the paper's size
    size *= np.exp(rng.uniform(low, high, size.shape))
    period = np.exp(rng.uniform(np.log(3), np.log(24), size.shape))
    if pattern == "cyclic":
        age = np.where(age > 0, age + period * rng.random(size.shape), 0)
    noise = rng.standard_normal(age.shape) * rng.choice([1, 1, 1, 1, 0.5, 0.1, 0], size.shape)  # 0: a stuck gauge
    windows = disturbed(noise, pattern, age, size, period)
    return _either_way(rng, pattern, windows).clip(-CLIP, CLIP)


def _either_way(rng: np.random.Generator, pattern: str, windows: Floats) -> Floats:
    """Turn about half of the windows upside down, unless the pattern is named by its direction."""
    return windows if pattern.endswith(("-up", "-down")) else windows * rng.choice([-1.0, 1.0], (len(windows), 1))
