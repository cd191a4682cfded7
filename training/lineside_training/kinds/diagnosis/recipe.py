"""Diagnosis: spheres for the good parts and for each labelled fault, and how far outside them is `unknown`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import to_builtins

from lineside.checks.columns import Columns
from lineside.checks.diagnosis.features import (
    LEAN,
    OUTPUTS,
    UNKNOWN,
    UNKNOWN_EVERY,
    AnswerRule,
    DiagnosisCard,
    Scaler,
    remoteness_key,
)
from lineside.checks.model import Calibration, ProgramCard
from lineside.checks.tails import glitches
from lineside.core.errors import UserError
from lineside.core.numbers import format_number
from lineside.core.records import Floats, Reading
from lineside.synthetic import sallen_key
from lineside_training.estimators.diagnoser import (
    SIGMAS,
    SPACES,
    Classes,
    Diagnoser,
    NamingSpheres,
    Space,
    sample_each_class,
)
from lineside_training.estimators.folds import FOLDS, in_order
from lineside_training.estimators.long_tails import ENOUGH_ROWS, least_step
from lineside_training.estimators.progress import progress
from lineside_training.export.graph import Graph
from lineside_training.jobs.calibration import MIN_SCORES, calibrate
from lineside_training.jobs.job import Fit, Job, TooFew
from lineside_training.jobs.names import row_name
from lineside_training.jobs.tables import TrainingTable, tabulate
from lineside_training.kinds.diagnosis.graph import diagnoser_graph
from lineside_training.kinds.diagnosis.report import FAR_SIGMAS, HeldOutRows, fitness, sections, summary

STRETCHES_PER_FOLD = 4  # of neighbouring rows, which are alike and so are held out together
MIN_FAULT_ROWS = 5
# The largest step that is taken for a gauge's own: a flag's, or this share of its value.
FLAG_STEP, CONSTANT_STEP = 1.0, 0.05
CHANGE_SPREADS = 14  # the least change of a column that never varied counts as this many of its spreads
TRIALS = 400  # rows with one measurement moved far out, on which the model is tried
MAX_CLASSES = 50
MAX_FEATURES = 500
MAX_SEARCH_ROWS = 2400


def example(seed: int) -> tuple[list[Reading], list[str]]:
    """Return simulated filter boards, good and with each known fault, and their labels."""
    conditions = [sallen_key.GOOD] * 3000 + list(sallen_key.FAULTS) * 150
    return sallen_key.readings(conditions, np.random.default_rng(seed)), conditions


def fit(job: Job) -> Fit:
    """Fit the spheres, and calibrate them on rows that each fold's model has not seen."""
    table = _without_glitches(tabulate(job), job)
    given = [job.labels[place] for place in table.kept]
    groups = [job.groups[place] for place in table.kept] if job.groups else None
    folds = in_order(given, groups, stretches_per_fold=STRETCHES_PER_FOLD)
    labels, warnings = _labels(given, folds, job.good_label)
    used = np.flatnonzero(np.isin(given, labels))
    classes, folds = np.array([labels.index(given[row]) for row in used], np.intp), folds[used]
    settings = _settings(table, table.matrix[used], classes, has_good=job.good_label is not None)
    rows = Scaler(settings).features(table.matrix[used]).astype(np.float32).astype(np.float64)
    steps = np.array([least_step(column) or CHANGE_SPREADS for column in rows.T])
    floor = steps**2 / 12  # the variance of rounding to such a step

    space, sigmas = _search(rows, classes, folds, job.seed) if len(labels) > 1 else (SPACES[0], [])
    draws_in_tails = settings.has_good and int((classes == 0).sum()) < ENOUGH_ROWS
    diagnoser = Diagnoser(rows, classes, floor, space, sigmas, job.seed, draws_in_tails=draws_in_tails)
    outputs = {name: np.zeros((len(rows), 1 if name == LEAN else len(labels))) for name in OUTPUTS}
    for fold in progress(np.unique(folds), "calibrating"):
        out = folds == fold
        without = Diagnoser(
            rows[~out], classes[~out], floor, space, sigmas, job.seed, draws_in_tails=draws_in_tails, like=diagnoser
        )
        for name, values in diagnoser_graph(without).run(rows[out]).items():
            outputs[name][out] = values
    calibrations = _calibrations(outputs, classes, settings.has_good, job.false_alarm_every)

    graph = diagnoser_graph(diagnoser)
    probe = rows[sample_each_class(classes, 100, job.seed)]
    for name, values in diagnoser.outputs(probe).items():
        graph.expect(probe, tolerance=0.01, share=0, **{name: values})

    held_out = HeldOutRows(
        labels=labels,
        settings=settings,
        every=job.false_alarm_every,
        calibrations=calibrations,
        ids=[row_name(job, place) for place in table.kept[used]],
        rows=rows,
        classes=classes,
        outputs=outputs,
        rule=AnswerRule(calibrations, len(labels), settings.has_good, job.false_alarm_every, None),
    )
    card = ProgramCard(
        labels=labels,
        calibrations=calibrations,
        settings=to_builtins(settings) | {"space": space.name, "sigmas": sigmas},
        trained_on={"rows": len(rows), "labels": dict(zip(labels, np.bincount(classes).tolist(), strict=True))},
        performance=held_out.performance(),
    )
    return Fit(
        graph=graph,
        card=card,
        channels=table.columns.names,
        units=table.units,
        fitness=fitness(held_out, _far_value_caught(graph, held_out)),
        summary=summary(held_out),
        warnings=table.warnings + warnings + held_out.warnings(),
        report=sections(held_out),
    )


def _without_glitches(table: TrainingTable, job: Job) -> TrainingTable:
    """Leave out the good rows that hold a glitch. One 9999 among them would stretch their sphere over every fault."""
    good = job.good[table.kept]
    if good.sum() < MIN_SCORES:
        return table
    wild = np.zeros(table.matrix.shape, bool)
    for place, values in enumerate(table.matrix[good].T):
        if not table.columns.columns[place].categories:
            # Where nearly all rows are equal, a flag or a last digit may still flip.
            step = min(least_step(values), max(FLAG_STEP, CONSTANT_STEP * abs(float(np.median(values)))))
            wild[good, place] = glitches(values, step)
    if not wild.any():
        return table
    (row, place), keep = np.argwhere(wild)[0], ~wild.any(axis=1)
    warning = (
        f"{(~keep).sum():,} of the good rows are left out as glitches, and parts like them will be flagged. The first "
        f"is {row_name(job, table.kept[row])}, whose {table.columns.names[place]} is "
        f"{format_number(table.matrix[row, place])}"
    )
    return TrainingTable(table.columns, table.matrix[keep], table.kept[keep], [*table.warnings, warning])


def _labels(given: Sequence[str], folds: Classes, good: str | None) -> tuple[list[str], list[str]]:
    """Return the labels that can be learned, the good one first, and warnings about the others."""
    counts, in_fold = Counter(given), Counter(zip(given, folds.tolist(), strict=True))
    if len(counts) > MAX_CLASSES:
        raise UserError(f"the data has {len(counts):,} different labels, and a model names at most {MAX_CLASSES}")

    def lacks(label: str, needed: int) -> str:
        if counts[label] < needed:
            return f"it has {counts[label]} rows, and needs {needed}"
        if counts[label] - max(in_fold[label, fold] for fold in range(FOLDS)) < 2:
            return "nearly all its rows are in one group, so none can be held out"
        return ""

    if good is not None and (why := lacks(good, MIN_SCORES)):
        raise TooFew(f"the good class cannot be learned: {why}")
    labels, warnings = [] if good is None else [good], []
    for label in sorted(counts.keys() - {good}):
        why = "that is the model's own word" if label.casefold() == UNKNOWN else lacks(label, MIN_FAULT_ROWS)
        if why:
            warnings.append(f"the fault {label!r} is left out, and will not be named: {why}")
        else:
            labels.append(label)
    if sum(counts[label] for label in labels) < MIN_SCORES:
        raise TooFew(f"it takes {MIN_SCORES} rows in all, and {MIN_FAULT_ROWS} of each fault")
    return labels, warnings


def _settings(table: TrainingTable, matrix: Floats, classes: Classes, *, has_good: bool) -> DiagnosisCard:
    """Return the model's columns, with the mean and spread by which each is scaled."""
    wide = table.columns.one_hot(matrix)
    if wide.shape[1] > MAX_FEATURES:
        raise UserError(f"diagnosis takes at most {MAX_FEATURES} columns and categories, not {wide.shape[1]:,}")
    if np.abs(wide).max() > 1e30:
        name = table.columns.names[table.columns.owners[np.abs(wide).max(axis=0).argmax()]]
        raise UserError(f"column {name!r} has a value past 1e30, which is no measurement: mend it or use --ignore")
    usual = wide[classes == 0] if has_good else wide
    mean, spread = usual.mean(axis=0), usual.std(axis=0)
    for place in np.flatnonzero(np.ptp(usual, axis=0) == 0):
        # It never varied, so any change counts, short of a register's rounding to float32.
        mean[place] = usual[0, place]
        spread[place] = (least_step(wide[:, place]) or max(1e-3 * abs(mean[place]), 1e-6)) / CHANGE_SPREADS
    return DiagnosisCard(columns=table.columns.columns, has_good=has_good, mean=mean.tolist(), spread=spread.tolist())


def _far_value_caught(graph: Graph, held_out: HeldOutRows) -> float | None:
    """Return the share of good rows that are caught once one measurement is moved far out, if there are any."""
    columns = Columns(held_out.settings.columns)
    measured = [place for place, owner in enumerate(columns.owners) if not columns.columns[owner].categories]
    if not measured or not held_out.settings.has_good:
        return None
    good, random = held_out.rows[~held_out.faulty], np.random.default_rng(0)
    rows = good[random.integers(len(good), size=TRIALS)]
    rows[np.arange(TRIALS), random.choice(measured, TRIALS)] = random.choice([-FAR_SIGMAS, FAR_SIGMAS], TRIALS)
    outputs = graph.run(rows)
    return float(1 - held_out.rule(*(outputs[name] for name in OUTPUTS)).good.mean())


def _search(rows: Floats, classes: Classes, folds: Classes, seed: int) -> tuple[Space, list[float]]:
    """Return the space and the three widths that name most held-out rows rightly: of equals, the smoothest."""
    counts = np.bincount(classes)
    some = sample_each_class(classes, max(MAX_SEARCH_ROWS // len(counts), 50), seed)
    rows, classes, folds = rows[some], classes[some], folds[some]
    right = np.zeros((len(SPACES), len(SIGMAS) - 2))
    for place, fold in progress([(p, f) for p in range(len(SPACES)) for f in np.unique(folds)], "choosing sigma"):
        out = folds == fold
        present = np.unique(classes[~out])
        nearness = NamingSpheres(rows[~out], classes[~out], SPACES[place], SIGMAS).nearness(rows[out])
        for first in range(right.shape[1]):
            called = present[nearness[first : first + 3].sum(axis=0).argmax(axis=1)]
            right[place, first] += (called == classes[out]).sum()
    place, first = divmod(int(right.argmax()), right.shape[1])
    return SPACES[place], list(SIGMAS[first : first + 3])


def _calibrations(outputs: dict[str, Floats], classes: Classes, has_good: bool, every: float) -> dict[str, Calibration]:
    """Return the thresholds of each class's remoteness, and of the lean from good towards a fault."""
    own = outputs["remoteness"][np.arange(len(classes)), classes]
    calibrations = {}
    for place, count in enumerate(np.bincount(classes)):
        scores = own[classes == place]
        if count < MIN_SCORES:
            # Too few to show a tail of their own, so the other classes' upper half makes up the number.
            others = np.sort(own[classes != place])
            scores = np.concatenate([scores, np.quantile(others, np.linspace(0.5, 0.95, MIN_SCORES - count))])
        calibrations[remoteness_key(place)] = calibrate(scores, every, UNKNOWN_EVERY, squared=True)
    if has_good and classes.any():
        calibrations[LEAN] = calibrate(outputs[LEAN][classes == 0], 2 * every)
    return calibrations
