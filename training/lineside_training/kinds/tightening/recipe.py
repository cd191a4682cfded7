"""Turns good curves, and perhaps labelled faults, into a calibrated tightening model."""

from collections import Counter

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from lineside.checks.model import ProgramCard
from lineside.checks.tightening.features import NAMES
from lineside.checks.tightening.learned import MIN_GOOD, Learned
from lineside.core.errors import UserError
from lineside.core.records import Curve, Floats
from lineside.synthetic.bolts import FAULTS, bolt
from lineside_training.export.graph import Graph
from lineside_training.jobs.job import GOOD, Fit, Job, TooFew
from lineside_training.kinds.tightening.evidence import Evidence
from lineside_training.kinds.tightening.held_out import score_held_out
from lineside_training.kinds.tightening.norms import learn_band, learn_ends
from lineside_training.kinds.tightening.report import sections
from lineside_training.kinds.tightening.scores.distance import far_from_the_rest
from lineside_training.kinds.tightening.scores.scorer import Scorer
from lineside_training.kinds.tightening.thresholds import budget_shares, calibrations
from lineside_training.kinds.tightening.trial import try_made_up_faults
from lineside_training.kinds.tightening.verdict import fitness, summary, warnings
from lineside_training.kinds.tightening.views import AS_RECORDED, by_coarseness, choose_windows, take_views
from lineside_training.report.words import counted

MIN_FAULTS, MAX_KINDS = 3, 100
_MOST_STRAYS = 0.08  # any more are a second kind of good curve
_FOR_WINDOWS = 500  # about this many good curves are enough to choose the windows
_PROBES = 150  # about this many curves, in all their views, check the graph against the estimators


def example(seed: int) -> tuple[list[Curve], list[str]]:
    """Return the simulated bolts that the shipped model is trained on, and their labels."""
    rng = np.random.default_rng(seed)
    labels = [GOOD] * 3000 + list(FAULTS) * 60
    return [bolt(rng, None if label == GOOD else label) for label in labels], labels


def curves_needed(job: Job) -> int:
    """Return how many more good curves it takes to train, or 0."""
    return max(MIN_GOOD - int(job.good.sum()), 0)


def fit(job: Job) -> Fit:
    """Train one model. Raises TooFew."""
    curves, count = [record for record in job.records if isinstance(record, Curve)], int(job.good.sum())
    if needed := curves_needed(job):
        raise TooFew(f"it needs {counted(needed, 'more good curve')}, as it has {count} of {MIN_GOOD}")
    faults, kinds = _kinds(job)
    aligned = [curve.aligned for curve in curves]
    windows = choose_windows([aligned[place] for place in np.flatnonzero(job.good)[:: count // _FOR_WINDOWS + 1]])
    views, ends = take_views(curves, windows, job.seed)

    far = np.zeros(len(curves), bool)
    far[job.good] = far_from_the_rest(views[AS_RECORDED, job.good])
    trusted = job.good & ~far if far.sum() <= max(2, _MOST_STRAYS * count) else job.good
    held_out, trusted = score_held_out(job, views, kinds, trusted)
    learned_from = int(trusted.sum())

    learned = Learned(
        windows=windows,
        band=learn_band([aligned[place] for place in np.flatnonzero(trusted)], windows),
        ends=[learn_ends(good, ends[AS_RECORDED, ~job.good], windows) for good in by_coarseness(ends, trusted)],
        faults=faults,
        shares=budget_shares(learned_from),
    )
    card = ProgramCard(
        labels=[job.good_label or GOOD, *faults],
        calibrations=calibrations(views, held_out, trusted, ~job.good, job.false_alarm_every),
        trained_on={"good": learned_from, "set_aside": count - learned_from, "faults": len(curves) - count},
    )
    evidence = Evidence(job, curves, card, learned, held_out, trusted, far)
    settings = replace(learned, ends=learned.ends[: evidence.usable_coarsenesses()])
    scorer = Scorer(views, trusted, kinds, len(faults), job.seed)
    trial = try_made_up_faults(evidence, scorer)
    return Fit(
        graph=_graph(scorer, views),
        card=replace(card, settings=msgspec.to_builtins(settings), performance=evidence.performance()),
        channels=["angle_deg", "torque_nm"],
        units={"angle_deg": "deg", "torque_nm": "Nm"},
        fitness=fitness(evidence, trial),
        summary=summary(evidence, trial),
        warnings=warnings(evidence),
        report=sections(evidence),
    )


def _kinds(job: Job) -> tuple[list[str], NDArray[np.intp]]:
    """Return the faults' names, and for each curve 0 or its fault's number. Too few faults teach a forest nothing."""
    counts = Counter(label for label in job.labels if label != job.good_label)
    if len(counts) > MAX_KINDS:
        raise UserError(f"the labels name {len(counts):,} kinds of fault, and a model holds at most {MAX_KINDS}")
    names = sorted(counts) if counts.total() >= MIN_FAULTS else []
    numbers = {name: number for number, name in enumerate(names, 1)}
    return names, np.array([numbers.get(label, 0) for label in job.labels])


def _graph(scorer: Scorer, views: Floats) -> Graph:
    graph = Graph(width=len(NAMES))
    graph.output("scores", scorer.export(graph))
    probes = np.vstack(list(views[:, :: views.shape[1] // _PROBES + 1]))
    graph.expect(probes, scores=scorer(probes))
    return graph
