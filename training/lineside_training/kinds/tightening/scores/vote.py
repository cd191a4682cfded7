"""The weighted forest's vote for each labelled fault."""

import numpy as np
from numpy.typing import NDArray

from lineside.checks.tightening.features import NAMES
from lineside.core.records import Floats
from lineside_training.estimators.improved_smote import ImprovedSMOTE
from lineside_training.estimators.weighted_forest import WeightedForest
from lineside_training.export import forest
from lineside_training.export.graph import FEATURES, Graph
from lineside_training.kinds.tightening.views import FINE

_TREE_ROWS = 12_000
# What a tool's program acts on is offered to the trees more often than any one bin.
_OFFERS = {"peak": 4, "final": 4, "angle": 4, "reached": 2, "dwell": 2}
_OFFERED = np.repeat(np.arange(len(NAMES)), [_OFFERS.get(name, 1) for name in NAMES])


class Vote:
    """Gives each labelled fault's share of the forest's vote.

    The forest is taught each curve as recorded, as resampled, and at one coarseness.
    """

    def __init__(self, views: Floats, kinds: NDArray[np.intp], faults: int, seed: int) -> None:
        self._faults = faults
        shown = list(views[FINE])
        if coarse_views := len(views) - FINE.stop:
            each = np.arange(len(kinds))
            shown.append(views[FINE.stop + each % coarse_views, each])
        sampler = ImprovedSMOTE(ratio=0.2, most_growth=2, random_state=seed)
        rows, labels = zip(*(sampler.fit_resample(view, kinds) for view in shown), strict=True)
        # Random cuts are several times quicker to grow, and their vote falls off smoothly between good and bad.
        self._forest = WeightedForest(
            splitter="random", max_features=0.4, max_samples=_TREE_ROWS, n_jobs=-1, random_state=seed
        )
        self._forest.fit(np.vstack(rows)[:, _OFFERED], np.concatenate(labels))

    def __call__(self, rows: Floats) -> Floats:
        shares = np.zeros((len(rows), 1 + self._faults))
        shares[:, self._forest.classes_] = self._forest.predict_proba(rows[:, _OFFERED])
        return shares[:, 1:]

    def export(self, graph: Graph) -> str:
        """Add the shares to the graph, and return their name."""
        shares = forest.shares(graph, self._forest, graph.columns(FEATURES, _OFFERED))
        return graph.columns(shares, 1 + np.arange(self._faults))
