"""The spheres of a diagnosis model: one set to name a row's class, and one to say whether it belongs there at all.

Naming plays down whatever does not tell the known classes apart, and a new fault may show in just that. So each class
also has a plain sphere in its own whitened space, where every direction counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline, make_pipeline

from lineside.core.records import Floats
from lineside_training.estimators.long_tails import finely_measured, fit_squash
from lineside_training.estimators.multi_svdd import MultiSVDD
from lineside_training.estimators.spaces import Separator, Whitener
from lineside_training.estimators.svdd import SVDD

Classes = NDArray[np.intp]

# Kernel widths, in units of the distance between two rows of one class. A model averages three neighbouring widths,
# which beats the best one alone.
SIGMAS = (1.6, 1.0, 0.65, 0.4, 0.25)
LEAN_SIGMA = 0.65  # the middle width, which any three neighbours include
MAX_LEAN = 30.0  # `lean` is clipped to this, either way
MAX_CLASS_ROWS = 1000  # of each class, that the naming spheres are fitted to
_IQR_SIGMAS = 1.35  # the interquartile range of a normal distribution
TAIL_KEPT = 0.6  # a fault shows in one row or not at all, so a few times the farthest good value must be enough


@dataclass(frozen=True)
class Space:
    """One way to scale the columns before naming. Training tries each of SPACES."""

    name: str
    compress: bool  # by asinh, for columns that span decades
    shrinkage: float


SPACES = (
    Space("decorrelated", False, 0.02),
    Space("compressed and partly decorrelated", True, 0.3),
    Space("compressed", True, 1.0),
)


class NamingSpheres:
    """Says which known class a row is nearest to, by multi-class SVDD with negatives at several kernel widths."""

    def __init__(self, rows: Floats, classes: Classes, space: Space, sigmas: Sequence[float]) -> None:
        self.space, self.sigmas = space, list(sigmas)
        self.middle = np.median(rows, axis=0)
        spread = np.subtract(*np.percentile(rows, [75, 25], axis=0)) / _IQR_SIGMAS
        self.spread = np.where(spread > 0.01 * rows.std(axis=0), spread, np.maximum(rows.std(axis=0), 1e-6))
        self.separator = Separator(shrinkage=space.shrinkage).fit(self._compressed(rows), classes)
        placed = self.place(rows)
        self.models = [MultiSVDD(sigma=s, reject=0.02, reject_negatives=0.3).fit(placed, classes) for s in sigmas]

    def _compressed(self, rows: Floats) -> Floats:
        return np.arcsinh((rows - self.middle) / self.spread) if self.space.compress else rows

    def place(self, rows: Floats) -> Floats:
        """Map rows into the space in which the spheres lie."""
        return self.separator.transform(self._compressed(rows))

    def nearness(self, rows: Floats) -> Floats:
        """Return each row's nearness to each class, indexed by kernel width, row and class."""
        placed = self.place(rows)
        return np.array([model.nearness(placed) for model in self.models])

    def lean(self, rows: Floats) -> Floats:
        """Return how much nearer each row is to some other class than to class 0, on a log scale."""
        placed, spheres = self.place(rows), self.models[self.sigmas.index(LEAN_SIGMA)].spheres_
        first, *others = (sphere.remoteness(placed) for sphere in spheres)
        return np.asarray(np.clip(first - np.min(others, axis=0), -MAX_LEAN, MAX_LEAN))


class Diagnoser:
    """Fits a diagnosis model: the naming spheres, and for each class a guard that says how remote a row is from it.

    Classes are numbered from 0, which is the good one, and none is missing. `floor` is the variance of each column's
    last digit. With `draws_in_tails`, the long tails of class 0 are drawn in before its guard sees a row.

    A fold's model is fitted `like` the whole one, with the same clusters, so that their scores are on one scale.
    """

    def __init__(
        self,
        rows: Floats,
        classes: Classes,
        floor: Floats,
        space: Space,
        sigmas: Sequence[float],
        seed: int,
        *,
        draws_in_tails: bool,
        like: "Diagnoser | None" = None,
    ) -> None:
        count = int(classes.max()) + 1
        good = rows[classes == 0]
        self.squash = fit_squash(good, finely_measured(good), TAIL_KEPT, is_short=True) if draws_in_tails else None
        self.guards: list[Pipeline] = [
            _guard(self._seen_by(place, rows[classes == place]), floor, seed, like.guards[place][0] if like else None)
            for place in range(count)
        ]
        some = sample_each_class(classes, MAX_CLASS_ROWS, seed)
        self.namer = NamingSpheres(rows[some], classes[some], space, sigmas) if count > 1 else None

    def _seen_by(self, guard: int, rows: Floats) -> Floats:
        """Return the rows as this class's guard takes them. Only class 0 has its tails drawn in."""
        return self.squash(rows) if self.squash and guard == 0 else rows

    def outputs(self, rows: Floats) -> dict[str, Floats]:
        """Return the scores of the rows by output name. The exported graph must give the same."""
        remoteness = np.column_stack(
            [
                sphere.remoteness(whitener.transform(self._seen_by(place, rows)))
                for place, (whitener, sphere) in enumerate(self.guards)
            ]
        )
        if not self.namer:
            return {"remoteness": remoteness, "nearness": 0 * remoteness, "lean": 0 * remoteness}
        nearness = self.namer.nearness(rows).mean(axis=0)
        return {"remoteness": remoteness, "nearness": nearness, "lean": self.namer.lean(rows)[:, None]}


def _guard(rows: Floats, floor: Floats, seed: int, like: Whitener | None) -> Pipeline:
    """Fit one class's guard: a whitener, and a plain sphere in its space."""
    if like:
        whitener = Whitener(floor=like.floor, centres=like.centres_, random_state=seed)
    else:
        # A flag that this class never raised must be far out when it is, so its step is hardly allowed for.
        whitener = Whitener(floor=np.where(np.ptp(rows, axis=0) > 0, floor, floor / 16), random_state=seed)
    return make_pipeline(whitener, SVDD(sigma=0.8, reject=0.15, random_state=seed)).fit(rows)


def sample_each_class(classes: Classes, limit: int, seed: int) -> Classes:
    """Return the places of up to `limit` rows of each class, in order."""
    random = np.random.default_rng(seed)
    return np.sort(
        np.concatenate([random.permutation(np.flatnonzero(classes == c))[:limit] for c in np.unique(classes)])
    )
