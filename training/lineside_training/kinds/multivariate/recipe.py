"""SVM control and diagnosis of mixed data, learned from a process's own rows.

Each block of time is scored by a baseline and an SVM that were fitted to the other blocks, and those scores set the
threshold. The model that is written is then fitted to all of them.
"""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from sklearn.svm import SVC

from lineside.checks.model import Calibration, ProgramCard
from lineside.checks.multivariate.features import Places, ProcessBaseline, ProcessCard
from lineside.core.records import Floats, Reading
from lineside.synthetic import moulding
from lineside_training.estimators.baseline import fit_baseline
from lineside_training.estimators.long_tails import are_widespread, finely_measured, long_sides
from lineside_training.estimators.monotone_svm import MonotoneSVM
from lineside_training.estimators.progress import progress
from lineside_training.export import kernels
from lineside_training.export.graph import FEATURES, Graph
from lineside_training.jobs.calibration import calibrate
from lineside_training.jobs.job import GOOD, Fit, Job
from lineside_training.kinds.multivariate.process_rows import Process, read_process
from lineside_training.kinds.multivariate.report import ProcessResults, describe
from lineside_training.kinds.multivariate.simulated_faults import with_faults
from lineside_training.kinds.multivariate.trial import try_faults

SIMULATED_PER_BLOCK = 500
MAX_GOOD_EXAMPLES = 5000
MAX_FAULT_EXAMPLES = 2000  # of the labelled ones
MAX_NAMING_EXAMPLES = 150  # of each fault
TRUSTED_WINDOWS = 100
SIMULATED, IN_CONTROL = 0, -1  # classes; the labelled faults count from 1
_NO_BLOCK = -1


@dataclass
class _Examples:
    """Rows as a baseline that was not fitted to them sees them."""

    statistics: list[Floats] = field(default_factory=list)
    signatures: list[Floats] = field(default_factory=list)
    tags: list[NDArray[np.intp]] = field(default_factory=list)  # class, block, place among the process's rows

    def add(self, baseline: ProcessBaseline, evidence: Any, kind: int, block: int, places: Places, named: bool) -> None:
        """Add the rows at these places, all of one class and one block. Only `named` faults need signatures."""
        self.statistics.append(baseline.statistics(evidence).reshape(len(places), -1))
        signatures = baseline.signature(evidence).reshape(len(places), -1) if named else np.empty((len(places), 0))
        self.signatures.append(signatures.astype(np.float32))
        self.tags.append(np.column_stack(np.broadcast_arrays(kind, block, places)))


def fit(job: Job, *, subgroup: int | None = None, window: int | None = None) -> Fit:
    """Fit the baseline, the detector and, with labelled faults, the namer, and calibrate on held-out blocks."""
    process, rng = read_process(job, subgroup, window), np.random.default_rng(job.seed)
    examples = _examples(process, rng)
    statistics, signatures = np.vstack(examples.statistics), np.vstack(examples.signatures)
    kind, block, place = np.vstack(examples.tags).T
    whole = (place + 1) % process.stride == 0  # the end of a subgroup; simulated faults have the place -1
    taught = np.concatenate(
        [
            rng.permutation(np.flatnonzero(whole & rows))[:most]
            for rows, most in (
                (kind == IN_CONTROL, MAX_GOOD_EXAMPLES),
                (kind == SIMULATED, None),
                (kind > SIMULATED, MAX_FAULT_EXAMPLES),
            )
        ]
    )

    def fit_detector(rows: Places) -> MonotoneSVM:
        svm = MonotoneSVM(C=0.03, prior=_prior(process), far_prior=0 if process.subgroups else 0.1)
        return svm.fit(statistics[rows], kind[rows] != IN_CONTROL)

    scores = np.empty(len(kind))
    for held in np.unique(block):
        graph = _graph(fit_detector(taught[block[taught] != held]), None)
        scores[block == held] = graph.run(statistics[block == held])["score"].ravel()
    good = np.flatnonzero(kind == IN_CONTROL)
    good = good[place[good].argsort()]
    calibration, peaks, stretch = _calibrate(scores[good], process, job.false_alarm_every)

    namer, called = None, np.zeros(len(kind), np.intp)
    if process.faults:
        # A row that shows nothing yet would teach the fault's name to noise.
        telling = whole & ((kind == SIMULATED) | ((kind > SIMULATED) & (scores > np.quantile(scores[good], 0.95))))
        namer = _namer(signatures, kind, np.flatnonzero(telling), len(process.faults), rng)
        for held in np.unique(block[kind > SIMULATED]):
            others = _namer(signatures, kind, np.flatnonzero(telling & (block != held)), len(process.faults), rng)
            rows = (block == held) & (kind > SIMULATED)
            called[rows] = others.predict(signatures[rows])

    svm, baseline = fit_detector(taught), _baseline(process, without=_NO_BLOCK)
    graph, features = _graph(svm, namer), np.hstack([statistics, signatures])[taught]
    graph.expect(features, score=svm.decision_function(statistics[taught]))
    if namer:
        graph.expect(features, fault=namer.predict(signatures[taught]), share=0.01)
    labelled = {label: whole & (kind == number) for number, label in enumerate(process.faults, 1)}
    every = job.false_alarm_every
    results = ProcessResults(
        process=process,
        baseline=baseline,
        calibration=calibration,
        every=every,
        powers=try_faults(process, baseline, graph, every, calibration.threshold(every), rng),
        good=scores[good],
        peaks=peaks,
        stretch=stretch,
        faults={label: (scores[rows], called[rows]) for label, rows in labelled.items()},
    )
    description = describe(results)
    settings = ProcessCard(
        columns=process.columns,
        variables=process.variables,
        subgroups=process.subgroups,
        baseline=msgspec.to_builtins(baseline, enc_hook=np.ndarray.tolist),
        ends_early=len(process.windows) > 1,
    )
    card = ProgramCard(
        labels=list(process.faults),
        calibrations={"score": calibration},
        settings=msgspec.to_builtins(settings),
        trained_on={"good": len(process.good), "faults": {label: len(at) for label, at in process.faults.items()}},
        performance=description.performance,
    )
    return Fit(
        graph=graph,
        card=card,
        channels=[column.name for column in process.columns],
        units={column.name: column.unit for column in process.columns},
        fitness=description.fitness,
        summary=description.summary,
        warnings=[*process.warnings, *description.warnings],
        report=description.report,
    )


def _baseline(process: Process, without: int) -> ProcessBaseline:
    """Fit a baseline to all the blocks but one. With _NO_BLOCK, to all of them."""
    faults = [process.rows[places[process.blocks[places] != without]] for places in process.faults.values()]
    use = process.blocks[process.good] != without
    return fit_baseline(process.rows[process.good], use, process.windows, process.subgroups, faults)


def _examples(process: Process, rng: np.random.Generator) -> _Examples:
    """Return the statistics of each block's good rows, labelled faults and simulated faults."""
    examples, named, length = _Examples(), bool(process.faults), process.windows[-1]
    good_rows = process.rows[process.good]
    for block in progress(np.unique(process.blocks[process.blocks >= 0]).tolist(), "held-out blocks"):
        baseline = _baseline(process, block)
        # Good rows are taken as one stream, so that no window of theirs holds a fault. Faults are seen as they came.
        streams = [(IN_CONTROL, good_rows, np.flatnonzero(process.blocks[process.good] == block))]
        for kind, places in enumerate(process.faults.values(), 1):
            streams.append((kind, process.rows, places[process.blocks[places] == block]))
        for kind, rows, places in streams:
            if not len(places):
                continue
            start = max(places[0] - length, 0)
            surprise, at = baseline.surprises(rows[start : max(places[-1] + 1, length)]), places - start
            evidence = baseline.evidence(surprise, at, at - at % length if process.subgroups else 0)
            examples.add(baseline, evidence, kind, block, places, named)
            if kind == IN_CONTROL:
                for _ in range(SIMULATED_PER_BLOCK // 100):
                    faulty = with_faults(baseline, surprise, 100, process.subgroups, rng)
                    evidence = baseline.evidence(faulty, np.array([length - 1]))
                    examples.add(baseline, evidence, SIMULATED, block, np.full(100, -1), named)
    return examples


def _prior(process: Process) -> Floats:
    """Return where the SVM's weights start: at Hotelling's chart, with some of the other statistics.

    They are in hundredths, in the order of `ProcessBaseline.statistics`, and were chosen on simulated processes.
    """
    known = [3.0] if process.faults else []
    single = np.array([1, 1, 1, 0.3, *known])
    if process.subgroups:
        return np.asarray(np.r_[0.3 * single, 8, 1, 0.5, 0.5, known, 1.5, 0.3, 0.5] / 100)
    # A record of few long windows says little about how far the process wanders by itself.
    trust = min(len(process.good) / process.windows[-1] / TRUSTED_WINDOWS, 1)
    window = np.array([3, 2, 2, 1, *known, 2, 0.7, 1])
    shorter_windows = [window for _ in process.windows[:-1]]
    return np.asarray(np.concatenate([3 * single, *shorter_windows, trust * window]) / 100)


def _calibrate(scores: Floats, process: Process, every: float) -> tuple[Calibration, Floats, int]:
    """Return the thresholds, the highest score of each stretch of rows, and the rows in a stretch.

    The budget counts alarms, and one alarm spans many rows, so only those highest scores set the thresholds.
    """
    length = process.windows[-1]
    stretch = length if process.subgroups else max(min(length // 2, len(scores) // 20), 1)
    peaks = scores[len(scores) % stretch :].reshape(-1, stretch).max(axis=1)
    logs = np.log1p(peaks - peaks.min())
    follows = np.corrcoef(logs[1:], logs[:-1])[0, 1].clip(0, 0.9) if logs[1:].std() * logs[:-1].std() > 0 else 0
    good = process.rows[process.good]
    is_fine = finely_measured(good)
    # Widespread long tails are drawn in only as far as they were seen, so the scores' tail is longer too.
    is_long = are_widespread(long_sides(good, is_fine), is_fine)
    found = calibrate(peaks, max(every / stretch, 2), independent=len(peaks) * (1 - follows), squared=is_long)
    in_rows = Calibration(
        every=[stretch * budget for budget in found.every],
        thresholds=found.thresholds,
        proven_every=stretch * found.proven_every,
    )
    return in_rows, peaks, stretch


def _namer(signatures: Floats, kind: NDArray[np.intp], rows: Places, faults: int, rng: np.random.Generator) -> SVC:
    """Fit the SVM that names faults. Simulated ones are a class, so that an unknown fault gets no known name."""
    most = [4 * MAX_NAMING_EXAMPLES, *[MAX_NAMING_EXAMPLES] * faults]
    rows = np.concatenate([rng.permutation(rows[kind[rows] == number])[:count] for number, count in enumerate(most)])
    # A fault that never showed keeps its place among the classes by a point that nothing is near.
    absent = np.setdiff1d(np.arange(faults + 1), kind[rows])
    points = np.vstack([signatures[rows], np.full((len(absent), signatures.shape[1]), 2.0)])
    return SVC(C=1, gamma=3).fit(points, np.r_[kind[rows], absent])


def _graph(svm: MonotoneSVM, namer: SVC | None) -> Graph:
    """Return the graph that gives the detector's `score`, and the namer's `fault`."""
    count = svm.n_features_in_
    graph = Graph(count + (namer.n_features_in_ if namer else 0))

    def exact(values: Floats) -> str:
        return graph.constant(values, np.float64)

    # In double precision, or the last digit would depend on how many rows are scored at once.
    copies = np.repeat(np.arange(count), len(svm.knots))
    knots = svm.centre_[copies] + np.tile(svm.knots, count) * svm.scale_[copies]
    beyond = graph.op("Sub", graph.op("Cast", graph.columns(FEATURES, copies), to=TensorProto.DOUBLE), exact(knots))
    beyond = graph.op("Max", beyond, exact(np.zeros(1)))
    score = graph.op("MatMul", graph.op("Mul", beyond, beyond), exact((svm.coef_ / svm.scale_[copies] ** 2)[:, None]))
    score = graph.op("Cast", graph.op("Add", score, exact(np.array(svm.intercept_))), to=TensorProto.FLOAT)
    graph.output("score", score)
    votes = score  # one column, so the first class wins
    if namer:
        decisions = kernels.svm(graph, namer, graph.columns(FEATURES, np.arange(count, graph.width)))
        votes = kernels.votes(graph, decisions, len(namer.classes_))
    graph.output("fault", graph.op("ArgMax", votes, axis=1), np.int64)
    return graph


def example(seed: int) -> tuple[list[Reading], list[str]]:
    """Return a simulated moulding machine's rows and labels: a long good run, then two of its faults, twice each."""
    rng = np.random.default_rng(seed)
    runs = [(None, 20_000), *[("worn-check-ring", 200), (None, 200), ("wet-resin", 200), (None, 200)] * 2]
    rows = [(row, fault or GOOD) for fault, count in runs for row in islice(moulding.rows(rng, fault), count)]
    return [Reading(values=row, units=moulding.UNITS) for row, _ in rows], [label for _, label in rows]
