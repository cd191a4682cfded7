"""Faults made from a process's own good rows, for the SVM to learn from when nobody has labelled any."""

import numpy as np

from lineside.checks.multivariate.features import ProcessBaseline
from lineside.core.records import Floats

SHARES = {"shift": 0.65, "cause": 0.25, "wider": 0.05, "narrower": 0.03, "spike": 0.02}  # of each kind of fault


def with_faults(
    baseline: ProcessBaseline, surprise: Floats, count: int, subgroups: bool, rng: np.random.Generator
) -> Floats:
    """Return `count` stretches of `surprise`, each with a fault that stands at its last row.

    The result is indexed by stretch, row of the longest window, and variable.
    """
    length = baseline.windows[-1].rows
    starts = rng.integers(len(surprise) - length + 1, size=count)
    if subgroups:
        starts -= starts % length
    stretches = surprise[starts[:, None] + np.arange(length)]
    covariance = np.linalg.matrix_power(baseline.windows[0].whiten, -2)
    for stretch, kind in zip(stretches, rng.choice(list(SHARES), count, p=list(SHARES.values())), strict=True):
        rows = length if subgroups else min(round(2 ** rng.uniform(1, np.log2(length) + 2)), length)
        moved = _some_variables(stretch.shape[1], rng)
        if kind == "shift":
            stretch[-rows:] += _shift(baseline, moved, rows, rng)
        elif kind == "cause":  # one variable moves, and those that go with it follow
            stretch[-rows:] += covariance[moved[0]] * rng.choice([-1, 1]) * rng.uniform(3, 5) / np.sqrt(rows)
        elif kind == "spike":
            stretch[-1] += 1.3 * _shift(baseline, moved, 1, rng)
        elif kind == "wider":
            stretch[-rows:, moved[:3]] *= 1 + rng.uniform(2, 4) / np.sqrt(rows)
        else:
            stretch[:, moved[0]] *= rng.uniform(0, 0.4)
    return np.asarray(stretches)


def _some_variables(k: int, rng: np.random.Generator) -> list[int]:
    """Choose from 1 to all k variables at random, and more often few than many."""
    return list(rng.permutation(k)[: round((k + 0.49) ** rng.uniform())])


def _shift(baseline: ProcessBaseline, moved: list[int], rows: int, rng: np.random.Generator) -> Floats:
    """Return a shift of these variables, up or down, that so many rows can only just detect.

    The SVM would learn nothing from an obvious fault.
    """
    shift = np.zeros(len(baseline.centre))
    shift[moved] = rng.choice([-1, 1], len(moved) if rng.random() < 0.5 else 1)
    size = rng.uniform(3, 5) * (1 + 0.12 * np.log(len(moved)))
    return np.asarray(shift * size / np.sqrt(rows) / np.linalg.norm(shift @ baseline.windows[0].whiten))
