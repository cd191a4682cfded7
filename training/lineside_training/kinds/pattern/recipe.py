"""A pattern model: the shipped one from simulated patterns, or one that names windows as the user's labels do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline

from lineside.checks.columns import Column
from lineside.checks.model import Calibration, ProgramCard
from lineside.checks.pattern.evidence import FEATURES
from lineside.checks.pattern.features import MAX_WINDOW, MIN_WINDOW, PAPER, PAPER_SIGMA
from lineside.checks.pattern.model import PatternCard, PatternModel
from lineside.config.model_files import read_model
from lineside.core.errors import UserError
from lineside.core.numbers import format_number
from lineside.core.records import VALUE, Floats
from lineside.core.shipped import shipped
from lineside.synthetic.patterns import WINDOW, paper_windows
from lineside_training.estimators import folds
from lineside_training.estimators.progress import progress, stage
from lineside_training.export import kernels
from lineside_training.export.graph import Graph
from lineside_training.jobs.job import Fit, Job, TooFew
from lineside_training.jobs.tables import tabulate
from lineside_training.kinds.pattern import detector as pattern_detector
from lineside_training.kinds.pattern import report as sections
from lineside_training.kinds.pattern.namer import feature_rows, namer, simulated

MIN_PER_LABEL = 3
MAX_LABELS = 50
MAX_WINDOWS = 20_000  # an SVM's time grows with the square of this
_SEARCHED_WINDOWS = 4000
_CANDIDATES = (  # settings for `namer`, the smoothest first
    {"c": 1, "gamma": 1, "paper_weight": 0.3},
    {"c": 10, "gamma": 0.3, "paper_weight": 0.3},
    {"c": 10, "gamma": 1, "paper_weight": 1.0},
    {"c": 100, "gamma": 1, "paper_weight": 0.3},
    {"c": 30, "gamma": 4, "paper_weight": 1.0},
)

Labels = NDArray[np.str_]


def simulated_fit(seed: int, every: float, per_pattern: int = 1000, points: int = 6_000_000) -> Fit:
    """Return the shipped model. `points` is how many good parts the thresholds are measured on."""
    naming, testing, calibrating = np.random.default_rng(seed).spawn(3)
    with stage("training the namer"):
        rows, labels = simulated(naming, per_pattern)
        pipeline = namer(c=10).fit(rows, labels)
    with stage("calibrating the detector"):
        detector = pattern_detector.weights()
        calibrations = pattern_detector.calibrate(detector, calibrating, points)
    graph = _graph(pipeline, rows, detector)
    held_out, truth = simulated(testing, per_pattern // 2)
    said = pipeline.classes_[graph.run(held_out)["votes"].argmax(axis=1)]
    settings = PatternCard(
        window=WINDOW, good="normal", release=pattern_detector.RELEASE, baselines=list(pattern_detector.BASELINES)
    )
    card = _card(pipeline, settings, calibrations, labels, float(np.mean(said == np.array(truth))))
    examples, example_labels = paper_windows(testing, 3)
    return Fit(
        graph=graph,
        card=card,
        channels=[VALUE],
        fitness=sections.fitness(truth, said.tolist(), is_simulated=True),
        summary=[
            "The windows that it was tried on include patterns that have only begun.",
            sections.budget_statement(calibrations, every),
        ],
        report=sections.report(examples, example_labels, truth, said.tolist(), pipeline, calibrations, every),
    )


def fit(job: Job) -> Fit:
    """Fit a namer to the user's windows. The detector works in sigmas, so the shipped one serves every model."""
    columns, windows, labels, groups, warnings = _windows(job)
    base = read_model(shipped("exported_models") / "pattern.onnx").fitted("")
    assert base
    shipped_model = PatternModel(base)
    good = job.good_label if job.good_label and job.good_label in labels else _most_like_noise(windows, labels)
    settings = _with_scale(msgspec.structs.replace(shipped_model.settings, columns=columns), windows, labels, good)
    rows = feature_rows(settings.in_sigmas(windows))

    tried = np.sort(_sample_by_label(labels, _SEARCHED_WINDOWS, job.seed))
    pipeline, said = _search(rows[tried], labels[tried], None if groups is None else groups[tried], job.seed)
    pipeline.fit(rows, labels)
    accuracy = float(np.mean(said == labels[tried]))
    card = _card(pipeline, settings, base.card.calibrations, labels.tolist(), accuracy)
    if not good:
        warnings.append("no label is taken as in control, so every window is a warning; name one with --good")
    elif good != job.good_label:
        warnings.append(f"{good!r} looks like plain noise, so it stands for in control; if it should not, use --good")
    return Fit(
        graph=_graph(pipeline, rows, shipped_model.detector),
        card=card,
        channels=[column.name for column in columns],
        units={column.name: column.unit for column in columns},
        fitness=sections.fitness(labels[tried].tolist(), said.tolist(), is_simulated=False),
        summary=[
            f"Windows of {len(columns)} points, {columns[0].name} to {columns[-1].name}, "
            f"about a centre of {format_number(settings.centre, digits=6)} "
            f"with sigma {format_number(settings.sigma, digits=3)}.",
            "The budget holds on a stream, where the detector says when. A whole window is only given its class.",
        ],
        warnings=warnings,
        report=sections.report(
            windows,
            labels.tolist(),
            labels[tried].tolist(),
            said.tolist(),
            pipeline,
            card.calibrations,
            job.false_alarm_every,
        ),
    )


def _windows(job: Job) -> tuple[list[Column], Floats, Labels, Labels | None, list[str]]:
    """Return the columns, windows, labels, groups and warnings. A row's numbers are its window, in their order."""
    first = job.records[0].values
    texts = [name for name, value in first.items() if isinstance(value, str)]
    # The points of a window are meant to tell its label.
    table = tabulate(replace(job, ignore=[*job.ignore, *texts]), warns_of_giveaways=False)
    columns = table.columns.columns
    if not MIN_WINDOW <= len(columns) <= MAX_WINDOW:
        raise UserError(
            f"a window takes {MIN_WINDOW} to {MAX_WINDOW} columns of numbers, and the rows have {len(columns)}. "
            "A plain log of readings needs no training: the shipped model serves every gauge"
        )
    labels = np.array(job.labels)[table.kept]
    counts = Counter(labels.tolist())
    if len(counts) > MAX_LABELS:
        raise UserError(f"the windows have {len(counts):,} different labels, and a model takes at most {MAX_LABELS}")
    if len(counts) < 2:
        raise TooFew(f"every window is labelled {str(labels[0])!r}, and it takes two labels to tell them apart")
    if rare := [label for label, count in counts.items() if count < MIN_PER_LABEL]:
        raise TooFew(f"each label needs at least {MIN_PER_LABEL} windows, and {rare[0]!r} has {counts[rare[0]]}")
    warnings = [f"column {name!r} is left out: it holds text" for name in texts]
    warnings += table.warnings
    used = np.sort(_sample_by_label(labels, MAX_WINDOWS, job.seed))
    if len(used) < len(labels):
        warnings.append(f"{len(used):,} of the {len(labels):,} windows are used, drawn at random")
    groups = np.array(job.groups)[table.kept][used] if job.groups else None
    return columns, table.matrix[used], labels[used], groups, warnings


def _sample_by_label(labels: Labels, most: int, seed: int) -> NDArray[np.intp]:
    """Return about that many places, with each label in proportion but none made rare."""
    rng, share = np.random.default_rng(seed), most / len(labels)
    places = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    return np.concatenate([own[: max(round(share * len(own)), 50)] for own in places])


def _rough_scale(windows: Floats) -> tuple[float, float]:
    """Guess the centre and σ. Most patterns start on the centre line, and leave noise when two lines are taken out."""
    centre, spread = float(np.median(windows[:, :2])), float(windows.std()) or 1.0
    errors = feature_rows((windows[:: len(windows) // 2000 + 1] - centre) / spread)[:, PAPER.index("PMSE")]
    return centre, spread * float(np.sqrt(np.median(errors))) / PAPER_SIGMA


def _most_like_noise(windows: Floats, labels: Labels) -> str:
    """Return the label whose windows most often look like plain noise, or "" if none mostly do."""
    centre, sigma = _rough_scale(windows)
    if _are_standardised(windows):
        centre, sigma = 0.0, 1.0
    noisy = feature_rows((windows - centre) / sigma)[:, FEATURES.index("against noise")] == 0
    share, label = max((noisy[labels == label].mean(), str(label)) for label in np.unique(labels))
    return label if share > 0.5 else ""


def _are_standardised(windows: Floats) -> bool:
    """Whether each window has been brought to mean 0 and σ 1 by itself."""
    return bool(np.allclose(windows.mean(axis=1), 0, atol=0.01) and np.allclose(windows.std(axis=1), 1, atol=0.07))


def _with_scale(settings: PatternCard, windows: Floats, labels: Labels, good: str) -> PatternCard:
    """Return the settings with the windows' length, centre and σ, taken from the good ones if there are any."""
    centre, sigma = _rough_scale(windows)
    if good:
        own = windows[labels == good]
        usual = own[np.abs(own - np.median(own)) <= 3 * np.quantile(np.abs(own - np.median(own)), 0.9)]
        centre, sigma = float(usual.mean()), float(usual.std()) or sigma
    return msgspec.structs.replace(
        settings,
        window=windows.shape[1],
        good=good,
        centre=centre,
        sigma=sigma,
        standardised=_are_standardised(windows),
    )


def _search(rows: Floats, labels: Labels, groups: Labels | None, seed: int) -> tuple[Pipeline, Labels]:
    """Return the smoothest namer within a standard error of the best, and what it says of each held-out row."""
    count = min(folds.FOLDS, *Counter(labels.tolist()).values())
    splits = folds.splits(folds.shuffled(labels, groups, folds=count, seed=seed))
    if any(len(set(labels[fitted])) < 2 for fitted, _ in splits):
        raise TooFew("the labels need to come in more groups, so that whole groups can be held out")
    said = [cross_val_predict(namer(**one), rows, labels, cv=splits) for one in progress(_CANDIDATES, "searching")]
    errors = np.array([np.sum(answers != labels) for answers in said])
    chosen = int(np.argmax(errors <= errors.min() + np.sqrt(errors.min())))
    return namer(**_CANDIDATES[chosen]), said[chosen]


def _graph(pipeline: Pipeline, rows: Floats, detector: Floats) -> Graph:
    """Return the graph that gives the namer's votes, and hands out the detector's weights."""
    graph = Graph(len(FEATURES))
    decisions = kernels.svm(graph, pipeline)
    graph.output("decisions", decisions)
    graph.output("votes", kernels.votes(graph, decisions, len(pipeline.classes_)))
    graph.output("detector", graph.constant(detector))
    probe = rows[:: len(rows) // 1000 + 1]
    graph.expect(probe, tolerance=0.01, share=0.002, decisions=pipeline.decision_function(probe))
    return graph


def _card(
    pipeline: Pipeline,
    settings: PatternCard,
    calibrations: dict[str, Calibration],
    labels: Sequence[str],
    accuracy: float,
) -> ProgramCard:
    trained_on: dict[str, Any] = {"windows": len(labels), "labels": dict(Counter(labels))}
    return ProgramCard(
        labels=pipeline.classes_.tolist(),
        calibrations=calibrations,
        settings=msgspec.to_builtins(settings),
        trained_on=trained_on,
        performance={"accuracy": round(accuracy, 4)},
    )
