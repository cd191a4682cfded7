"""The factors that turn a subgroup's range or standard deviation into σ, for normal data."""

import math

import numpy as np
from numpy.typing import NDArray

from lineside.core.records import Floats

MAX_RANGE_SIZE = 25  # where the tables end; well before it, a range wastes most of a subgroup

# By subgroup size: the mean and the standard deviation of the range, in σ. They have the digits of the tables that
# statistics packages use (d3 as R's qcc has it), so that an auditor's limits and ours agree to the last place.
# fmt: off
D2 = np.array([
    math.nan, math.nan, 1.128, 1.693, 2.059, 2.326, 2.534, 2.704, 2.847, 2.970, 3.078, 3.173, 3.258,
    3.336, 3.407, 3.472, 3.532, 3.588, 3.640, 3.689, 3.735, 3.778, 3.819, 3.858, 3.895, 3.931,
])
D3 = np.array([
    math.nan, math.nan, 0.8525033, 0.8883697, 0.8798108, 0.8640855, 0.8480442, 0.8332108, 0.8198378,
    0.8078413, 0.7970584, 0.7873230, 0.7784873, 0.7704257, 0.7630330, 0.7562217, 0.7499188, 0.7440627,
    0.7386021, 0.7334929, 0.7286980, 0.7241851, 0.7199267, 0.7158987, 0.7120802, 0.7084528,
])
# fmt: on


def c4(sizes: NDArray[np.intp]) -> Floats:
    """Return, for each size, the mean of a subgroup's standard deviation in σ."""
    distinct, where = np.unique(sizes, return_inverse=True)
    factors = [
        math.sqrt(2 / (n - 1)) * math.exp(math.lgamma(n / 2) - math.lgamma((n - 1) / 2)) if n > 1 else math.nan
        for n in distinct.tolist()
    ]
    return np.array(factors, dtype=np.float64)[where]
