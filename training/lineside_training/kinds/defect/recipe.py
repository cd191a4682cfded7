"""Improved MDSMOTE and a particle-swarm-tuned SVM, with the partners that validate better than it does alone.

Three separate cuts of the rows into folds: one tunes the SVM, one chooses its partners, and one, in stretches of
time, sets the threshold and turns the score into a risk. Every choice of columns is made anew inside each fold.
The verdict comes from a fourth cut, in which each stretch is scored by a model of the stretches before it.
"""

from dataclasses import replace
from itertools import islice

import msgspec
import numpy as np
from msgspec import structs
from sklearn.linear_model import LogisticRegression

from lineside.checks.defect.check import RANGE_SHARE
from lineside.checks.defect.features import DefectCard, Preparer, beyond
from lineside.checks.model import Calibration, ProgramCard
from lineside.core.records import Floats, Reading
from lineside.synthetic import clusters
from lineside_training.estimators.folds import in_order, shuffled, splits
from lineside_training.estimators.progress import stage
from lineside_training.estimators.svdd import SVDD
from lineside_training.export import kernels
from lineside_training.export.graph import Graph
from lineside_training.jobs.calibration import calibrate
from lineside_training.jobs.job import Fit, Job, TooFew
from lineside_training.jobs.tables import tabulate
from lineside_training.kinds.defect import search
from lineside_training.kinds.defect.graph import ensemble_graph
from lineside_training.kinds.defect.inputs import Mask, plain_inputs
from lineside_training.kinds.defect.later import FEWEST_TO_FIT, LaterParts, forward_splits
from lineside_training.kinds.defect.report import MIN_DEFECTS, Validated, describe

MIN_GOOD = 30  # parts
RANGE_FOLDS = 10  # stretches of time, each held against the others' range to calibrate `out-of-range`
LEAST_SHARE_TO_FIT = 0.4  # of the defects, and of the good parts, must lie outside each stretch of time
MIN_SLOPE = 0.05  # of the log-odds on the score: however weak the model proves, the risk keeps its order


def fit(job: Job, *, svm_only: bool = False) -> Fit:
    """Fit a model that predicts the test, or with too few defects one that only knows the good parts."""
    table = tabulate(job, missing=True)
    matrix, defect = table.columns.one_hot(table.matrix), ~job.good[table.kept]
    groups = None if job.groups is None else np.unique(np.asarray(job.groups)[table.kept], return_inverse=True)[1]
    if (~defect).sum() < MIN_GOOD:
        raise TooFew(f"it takes {MIN_GOOD} good parts, and there are {(~defect).sum()}")
    if groups is not None and len(np.unique(groups[~defect])) < 2:
        raise TooFew("the good parts are all of one group, so none can be held out")
    if defect.sum() >= MIN_DEFECTS:
        graph, validated = _from_defects(matrix, defect, groups, job.seed, svm_only)
    else:
        graph, validated = _from_good_parts(matrix, defect, groups, job.seed)

    columns = table.columns.columns
    if sum(column.optional for column in columns) > len(columns) / 2:
        # Where most channels drop out now and then, the others have only not done so yet.
        columns = [structs.replace(column, optional=True) for column in columns]
    low, high = _column_ranges(table.matrix)
    settings = DefectCard(
        low=low.tolist(),
        high=high.tolist(),
        columns=columns,
        inputs=validated.inputs,
        most_gaps=min(2 * int(np.isnan(table.matrix).sum(axis=1).max()), len(columns) - 1),
        members=list(validated.members),
        risk=validated.plan is not None,
    )
    calibration = _calibrate(validated, ~defect, job.false_alarm_every / (1 - RANGE_SHARE))
    outside = np.empty(len(defect))
    for others, held in splits(in_order(np.zeros(len(defect)), folds=RANGE_FOLDS)):
        outside[held] = beyond(table.matrix[held], *_column_ranges(table.matrix[others])).max(axis=1)
    description = describe(validated, defect, settings, calibration, job.false_alarm_every)
    card = ProgramCard(
        calibrations={"score": calibration, "range": calibrate(outside[~defect], job.false_alarm_every / RANGE_SHARE)},
        settings=msgspec.to_builtins(settings),
        trained_on={"good": int((~defect).sum()), "defects": int(defect.sum())},
        performance=description.performance,
    )
    return Fit(
        graph=graph,
        card=card,
        channels=table.columns.names,
        units=table.units,
        fitness=description.fitness,
        summary=description.summary,
        warnings=[*table.warnings, *description.warnings],
        report=description.report,
    )


def _calibrate(validated: Validated, good: Mask, every: float) -> Calibration:
    """Return the higher of two thresholds: good parts score higher beside known defects, or in a new stretch."""
    found = [
        calibrate(scores[good], every) for scores in (validated.scores, validated.shuffled_scores) if scores is not None
    ]
    return structs.replace(found[0], thresholds=np.max([each.thresholds for each in found], axis=0).tolist())


def _column_ranges(matrix: Floats) -> tuple[Floats, Floats]:
    """Return each column's lowest and highest value. Where it has none, any value is inside."""
    low, high = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    return np.nan_to_num(low, nan=-1e100), np.nan_to_num(high, nan=1e100)


def _from_defects(
    matrix: Floats, defect: Mask, groups: search.Rows | None, seed: int, svm_only: bool
) -> tuple[Graph, Validated]:
    """Tune, choose, calibrate and try a model that predicts the test."""
    tuning = [(fit, held) for fit, held in _shuffled_folds(3, defect, groups, seed) if 0 < defect[held].mean() < 1]
    if not tuning:
        raise TooFew("no group of parts has both good ones and defects, so nothing can be validated")
    plan, tried = search.tune_svm(matrix, defect, tuning, seed)
    with stage("validating"):
        teams = [(search.SVM,)] if svm_only else search.TEAMS
        folds = _shuffled_folds(5, defect, groups, seed + 1)
        plan, team_aucs, mixed = search.choose_team(plan, teams, matrix, defect, folds)
    with stage("calibrating"):
        scores = search.held_out_scores(plan, matrix, defect, _folds_in_time(defect, groups))
    weights = search.equal_weights(scores)
    weights /= max((scores @ weights).std(), 0.5)
    slope, offset = _log_odds(scores @ weights, defect)
    ensemble = search.fit_ensemble(plan, matrix, defect)
    graph = ensemble_graph(ensemble, slope * weights, offset)
    some = matrix[:: max(len(matrix) // 1000, 1)]
    expected = ensemble.scores(some) @ weights * slope + offset
    graph.expect(Preparer(ensemble.inputs).features(some), score=expected, tolerance=5e-3, share=0.02)
    scores, mixed = (found @ weights * slope + offset for found in (scores, mixed))
    later, stretch = None, in_order(np.zeros(len(defect)), groups)
    if forward := forward_splits(stretch, defect):
        with stage("trying it on later parts"):
            held = np.concatenate([rows for _, rows in forward])
            found = search.held_out_scores(plan, matrix, defect, forward)[held]
        later = LaterParts(found @ weights * slope + offset, defect[held], stretch[held])
    return graph, Validated(ensemble.inputs, scores, plan.members, plan, tried, team_aucs, mixed, later)


def _log_odds(scores: Floats, defect: Mask) -> tuple[float, float]:
    """Return the slope and offset that turn a score into the log-odds of failing: Platt's scaling."""
    middle = float(scores.mean())
    line = LogisticRegression().fit(scores[:, None] - middle, defect)
    slope = max(line.coef_.item(), MIN_SLOPE)
    return slope, line.intercept_.item() - slope * middle


def _shuffled_folds(count: int, defect: Mask, groups: search.Rows | None, seed: int) -> search.Folds:
    """Return so many shuffled folds. Raises TooFew if one leaves too little of a class to fit to."""
    folds = splits(shuffled(defect, groups, folds=count, seed=seed))
    if any(min(defect[fit].sum(), (~defect[fit]).sum()) < FEWEST_TO_FIT for fit, _ in folds):
        raise TooFew("nearly all the defects, or the good parts, are of one group, so it cannot be held out")
    return folds


def _folds_in_time(defect: Mask, groups: search.Rows | None) -> search.Folds:
    """Return folds that are stretches of time, or shuffled ones if the rows are sorted by their label."""
    folds = splits(in_order(np.zeros(len(defect)), groups))
    if all(kind[fit].sum() >= LEAST_SHARE_TO_FIT * kind.sum() for fit, _ in folds for kind in (defect, ~defect)):
        return folds
    return _shuffled_folds(5, defect, groups, 0)


def _from_good_parts(matrix: Floats, defect: Mask, groups: search.Rows | None, seed: int) -> tuple[Graph, Validated]:
    """Fit a sphere round the good parts, which only says how unusual a part is."""

    def sphere(rows: Floats) -> tuple[Graph, Validated]:
        inputs = plain_inputs(rows)
        features = Preparer(inputs).features(rows)
        svdd, graph = SVDD(random_state=seed).fit(features), Graph(features.shape[1])
        graph.output("score", kernels.remoteness(graph, svdd))
        graph.expect(features[:1000], score=svdd.remoteness(features[:1000]))
        return graph, Validated(inputs, np.empty(0), ("SVDD",))

    def scored(graph: Graph, validated: Validated, rows: Floats) -> Floats:
        return graph.run(Preparer(validated.inputs).features(rows))["score"].ravel()

    good, scores = np.flatnonzero(~defect), np.empty(len(matrix))
    for fit, held in splits(in_order(defect[good], None if groups is None else groups[good])):
        scores[good[held]] = scored(*sphere(matrix[good[fit]]), matrix[good[held]])
    graph, validated = sphere(matrix[good])
    scores[defect] = scored(graph, validated, matrix[defect])
    return graph, replace(validated, scores=scores)


def example(seed: int, parts: int = 8000) -> tuple[list[Reading], list[str]]:
    """Return simulated instrument clusters, and the result of their final test."""
    rng = np.random.default_rng(seed)
    rows = list(islice(clusters.rows(rng), parts))
    labels = ["fail" if clusters.fails(row, rng) else "pass" for row in rows]
    return [Reading(values=row, units=clusters.UNITS) for row in rows], labels
