"""Tries a multivariate model on faults made up from its good rows, beside Hotelling's chart."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lineside.checks.multivariate.features import Places, ProcessBaseline
from lineside.core.records import Floats
from lineside_training.export.graph import Graph
from lineside_training.kinds.multivariate.process_rows import Process

TRIALS = 600  # of each fault
PLAIN_SHIFT = "up by 2σ"
_UNCHANGED_TRIALS = 8 * TRIALS
_AT_ONCE = 100  # stretches, which bounds the memory

Fault = Callable[[Floats], Floats]  # changes one variable, given in σ from its mean
FAULTS: dict[str, Fault] = {
    "up by 1σ": lambda standard: standard + 1,
    "down by 1σ": lambda standard: standard - 1,
    PLAIN_SHIFT: lambda standard: standard + 2,
    "σ doubled": lambda standard: standard * 2,
}


class Power(NamedTuple):
    """The share of one fault's trials that were caught."""

    model: float  # this and the next with limits that the same share of the unchanged rows pass
    hotelling: float
    at_threshold: float  # by the model as it is written


def try_faults(
    process: Process, baseline: ProcessBaseline, graph: Graph, every: float, threshold: float, rng: np.random.Generator
) -> dict[str, Power]:
    """Change one variable for a whole window, and read both charts at its last row."""
    good, length = (process.rows[process.good] - baseline.centre) / baseline.sigma, process.windows[-1]
    precision = np.linalg.pinv(np.atleast_2d(np.cov(good.T)), hermitian=True)
    starts = rng.permutation(np.arange(process.stride, len(good) - length + 1, process.stride))

    # The level of a variable that wanders is not judged, so it is changed only where no other is steady.
    steady = [place for place in range(good.shape[1]) if place not in baseline.wandering] or baseline.wandering

    def scores(starts: Places, fault: Fault | None) -> Floats:
        """Return this model's scores and Hotelling's. Each stretch has the row before it too, as it was."""
        statistics, hotelling = [], []
        for some in np.array_split(starts, len(starts) // _AT_ONCE + 1):
            stretches = good[some[:, None] + np.arange(-1, length)]
            if fault:
                moved = np.arange(len(some)), slice(1, None), rng.choice(steady, size=len(some))
                stretches[moved] = fault(stretches[moved])
            surprise = baseline.surprises(stretches.reshape(-1, good.shape[1]) * baseline.sigma + baseline.centre)
            evidence = baseline.evidence(surprise.reshape(stretches.shape), np.array([length]))
            statistics.append(baseline.statistics(evidence)[:, 0])
            means = stretches[:, 1:].mean(axis=1)
            hotelling.append(((means @ precision) * means).sum(axis=1))
        features = np.vstack(statistics)
        features = np.pad(features, ((0, 0), (0, graph.width - features.shape[1])))
        return np.array([graph.run(features)["score"].ravel(), np.concatenate(hotelling)])

    unchanged = scores(starts[:_UNCHANGED_TRIALS], None)
    limits = np.quantile(unchanged, 1 - min(process.stride / every, 0.5), axis=1, keepdims=True)
    powers = {}
    for name, fault in FAULTS.items():
        found = scores(np.resize(starts, TRIALS), fault)
        model, hotelling = (found > limits).mean(axis=1).tolist()
        powers[name] = Power(model, hotelling, float((found[0] > threshold).mean()))
    return powers
