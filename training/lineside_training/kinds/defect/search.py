"""Finds the defect model that validates best: the swarm's SVM, and the partners that earn a place beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from lineside.checks.defect.features import Inputs, Preparer
from lineside.core.records import Floats
from lineside_training.estimators.balanced_svm import BalancedSVM
from lineside_training.estimators.mdsmote import MDSMOTE
from lineside_training.estimators.progress import progress, stage
from lineside_training.estimators.swarm import ParticleSwarmSearch
from lineside_training.kinds.defect.inputs import Mask, balancing, fit_inputs, thinned

Rows = NDArray[np.intp]
Folds = Sequence[tuple[Rows, Rows]]

SVM, FOREST, BOOSTING = "SVM", "forest", "boosting"
TEAMS = [(SVM,), (SVM, FOREST), (SVM, BOOSTING), (SVM, FOREST, BOOSTING)]
SVM_ROWS = (1500, 500)  # good parts and defects; an SVM's time grows as their square
TREE_ROWS = (20_000, 5000)
_SEARCH_FIT_ROWS, _SEARCH_HELD_ROWS = (1000, 350), (1500, 500)  # likewise, in each fold of the search
PARTICLES, STEPS = 8, 6
TREES = 500
MAX_SVM_COLUMNS = 120
CLEARLY = 0.1  # of the error (1 - AUC); with a few dozen defects, a smaller gain is mostly luck
FOREST_FLOOR = 0.02  # added before the logarithm of the forest's vote


@dataclass(frozen=True)
class EnsemblePlan:
    """What the search has chosen: the SVM's settings, whether columns are paired, and the members."""

    svm: BalancedSVM
    paired: bool
    members: tuple[str, ...]


@dataclass(frozen=True)
class Ensemble:
    """Fitted members, by name, and the inputs that they all read."""

    inputs: Inputs
    members: dict[str, Any]

    def scores(self, matrix: Floats) -> Floats:
        """Return a column of scores for each member."""
        features = Preparer(self.inputs).features(matrix)
        return np.column_stack(
            [
                np.log(member.predict(features) + FOREST_FLOOR)
                if name == FOREST
                else member.decision_function(features)
                for name, member in self.members.items()
            ]
        )


def fit_ensemble(plan: EnsemblePlan, matrix: Floats, defect: Mask) -> Ensemble:
    """Choose the inputs, and fit each member of the plan to these rows."""
    inputs = fit_inputs(matrix, defect, plan.paired)
    members = {}
    for name in plan.members:
        rows = thinned(defect, *(SVM_ROWS if name == SVM else TREE_ROWS))
        features, truth = Preparer(inputs).features(matrix[rows]), defect[rows]
        if name == SVM:
            members[name] = clone(plan.svm).fit(features, truth)
        elif name == FOREST:
            members[name] = _forest(TREES).fit(features, truth, balancing(truth))
        else:
            with threadpool_limits(1):  # its threads wait on each other for minutes on a busy machine
                members[name] = _boosting().fit(features, truth)
    return Ensemble(inputs, members)


def _forest(trees: int) -> Any:
    return ExtraTreesRegressor(trees, max_features="sqrt", min_samples_leaf=3, max_leaf_nodes=128, random_state=0)


def _boosting() -> Any:
    return HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=150,
        max_leaf_nodes=8,
        max_features=0.3,
        l2_regularization=5,
        early_stopping=False,
        random_state=0,
    )


def held_out_scores(plan: EnsemblePlan, matrix: Floats, defect: Mask, folds: Folds) -> Floats:
    """Return each member's score of each row, from an ensemble fitted without it. NaN if no fold holds it out."""
    scores = np.full((len(matrix), len(plan.members)), np.nan)
    jobs = (delayed(_fold_scores)(plan, matrix, defect, fit, held) for fit, held in folds)
    done = progress(Parallel(n_jobs=-1, return_as="generator")(jobs), "folds", len(folds))
    for (_, held), found in zip(folds, done, strict=True):
        scores[held] = found
    return scores


def _fold_scores(plan: EnsemblePlan, matrix: Floats, defect: Mask, fit: Rows, held: Rows) -> Floats:
    return fit_ensemble(plan, matrix[fit], defect[fit]).scores(matrix[held])


def tune_svm(matrix: Floats, defect: Mask, folds: Folds, seed: int) -> tuple[EnsemblePlan, dict[str, float]]:
    """Return the plan for an SVM alone, and the validation AUC of each thing tried."""
    tried, prepared = {}, {}
    for paired, name in ((False, "without pairs"), (True, "with pairs")):
        found = Parallel(n_jobs=-1)(delayed(_prepare)(matrix, defect, fit, held, paired) for fit, held in folds)
        prepared[paired], tried[name] = found, float(np.mean([fold.auc for fold in found]))
    paired = _clearly_beats(tried["with pairs"], tried["without pairs"])
    features, truth, splits = _stacked(prepared[paired])
    width = features.shape[1]
    bounds = {"C": (0.03, 100.0), "gamma": (0.02, 6.0), "columns": (min(3, width), width)}
    svms = {}
    for name, sampler in (("class weights", None), ("improved MDSMOTE", MDSMOTE(random_state=0))):
        swarm = ParticleSwarmSearch(
            BalancedSVM(sampler=sampler),
            bounds,
            scoring="roc_auc",
            cv=splits,
            particles=PARTICLES,
            steps=STEPS,
            refit=False,
            n_jobs=-1,
            random_state=seed,
        )
        with stage(f"searching with {name}"):
            swarm.fit(features, truth)
        svms[name], tried[name] = swarm.best_estimator_, swarm.best_score_
    return EnsemblePlan(svms[max(svms, key=tried.__getitem__)], paired, (SVM,)), tried


@dataclass(frozen=True)
class _Fold:
    """One fold, with the inputs that were chosen on its own training rows."""

    features: Floats  # the rows to fit to, then those held out
    defect: Mask
    fitted: int  # how many of the rows are to fit to
    auc: float  # of a quick forest


def _prepare(matrix: Floats, defect: Mask, fit: Rows, held: Rows, paired: bool) -> _Fold:
    """Choose one fold's inputs, and try a quick forest on them."""
    preparer = Preparer(fit_inputs(matrix[fit], defect[fit], paired))
    fit, held = fit[thinned(defect[fit], *_SEARCH_FIT_ROWS)], held[thinned(defect[held], *_SEARCH_HELD_ROWS)]
    rows, count = np.r_[fit, held], len(fit)
    features = preparer.features(matrix[rows])[:, :MAX_SVM_COLUMNS]
    forest = _forest(100).fit(features[:count], defect[fit], balancing(defect[fit]))
    return _Fold(features, defect[rows], count, roc_auc_score(defect[held], forest.predict(features[count:])))


def _stacked(folds: list[_Fold]) -> tuple[Floats, Mask, Folds]:
    """Return the folds' rows one below the other, with a split for each, since each fold chose its own columns."""
    width, start, splits = max(fold.features.shape[1] for fold in folds), 0, []
    for fold in folds:
        rows = start + np.arange(len(fold.defect))
        splits.append((rows[: fold.fitted], rows[fold.fitted :]))
        start += len(rows)
    padded = [np.pad(fold.features, ((0, 0), (0, width - fold.features.shape[1]))) for fold in folds]
    return np.vstack(padded), np.concatenate([fold.defect for fold in folds]), splits


def choose_team(
    plan: EnsemblePlan, teams: Sequence[tuple[str, ...]], matrix: Floats, defect: Mask, folds: Folds
) -> tuple[EnsemblePlan, dict[str, float], Floats]:
    """Return the plan, each team's AUC, and the chosen members' held-out scores.

    The last of `teams` has everyone. The folds must be new to the SVM, whose search has flattered it on its own.
    Members count equally: weights fitted to a few dozen defects would be noise.
    """
    everyone = teams[-1]
    raw = held_out_scores(replace(plan, members=everyone), matrix, defect, folds)
    scores = raw * equal_weights(raw)
    aucs = {team: float(roc_auc_score(defect, scores[:, np.isin(everyone, team)].sum(axis=1))) for team in teams}
    best = max(teams, key=aucs.__getitem__)
    if not _clearly_beats(aucs[best], aucs[everyone]):
        best = everyone
    if aucs[best] <= aucs[(SVM,)]:
        best = (SVM,)
    named = {" + ".join(team): auc for team, auc in aucs.items()}
    return replace(plan, members=best), named, raw[:, np.isin(everyone, best)]


def equal_weights(scores: Floats) -> Floats:
    """Return the weights that give each member's scores the same spread."""
    return np.asarray(1 / np.maximum(scores.std(axis=0), 0.02))


def _clearly_beats(auc: float, other: float) -> bool:
    return 1 - auc < (1 - other) * (1 - CLEARLY)
