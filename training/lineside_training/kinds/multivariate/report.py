"""What a multivariate model's verdict, summary and report say."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lineside.checks.model import Calibration, Fitness
from lineside.checks.multivariate.alarm import CALM_ROWS, limits
from lineside.checks.multivariate.features import ProcessBaseline
from lineside.core.numbers import format_number
from lineside.core.records import Floats
from lineside.reports.drawing.chart import Chart
from lineside.reports.drawing.html import Html, section, table
from lineside_training.jobs.calibration import budget_words
from lineside_training.kinds.multivariate.process_rows import BLOCKS, Process
from lineside_training.kinds.multivariate.trial import PLAIN_SHIFT, Power
from lineside_training.report.charts import calibration_chart, confusion_table
from lineside_training.report.description import Description
from lineside_training.report.words import TRY_IN_SHADOW, USEFUL, counted, percent, quoted

DRIFT_SIGMAS = 1.5  # between the first and the last third of the good rows
UNSTEADY = 4.5  # times the variance that chance gives the means of long blocks
FAR_RANGES = 15  # a score this far above the median, in the range of the middle 80 %, is a stray


@dataclass(frozen=True, kw_only=True)
class ProcessResults:
    """How a model did on rows that it was not fitted to, and on made-up faults."""

    process: Process
    baseline: ProcessBaseline
    calibration: Calibration
    every: float
    good: Floats  # scores, in time order
    peaks: Floats  # the highest of each stretch
    stretch: int  # rows
    faults: dict[str, tuple[Floats, NDArray[np.intp]]]  # scores, and the class that each row was called
    powers: dict[str, Power]

    @cached_property
    def threshold(self) -> float:
        return self.calibration.threshold(self.every)

    @cached_property
    def caught(self) -> dict[str, float]:
        """The share of each labelled fault's rows that raise a warning."""
        return {label: float(np.mean(scores > self.threshold)) for label, (scores, _) in self.faults.items()}

    @cached_property
    def false_alarms(self) -> int:
        """Counted as the check counts them: a run of high scores is one alarm, until the scores are low again."""
        start, end = limits(self.calibration, self.every)
        stride = self.process.stride
        needed = CALM_ROWS if stride == 1 else 1
        is_calm = np.convolve(self.good <= end, np.ones(needed))[: len(self.good)] == needed
        ends = is_calm & (np.arange(1, len(self.good) + 1) % stride == 0)
        return len(np.unique(np.cumsum(ends)[self.good > start]))


def describe(results: ProcessResults) -> Description:
    performance = {
        "held_out_rows": len(results.good),
        "false_alarms": results.false_alarms,
        "caught": results.caught,
        "simulated": {fault: power._asdict() for fault, power in results.powers.items()},
    }
    return Description(_fitness(results), _summary(results), _warnings(results), _sections(results), performance)


def _fitness(results: ProcessResults) -> Fitness:
    """Go by the labelled faults, or without any by a plain shift that is made up."""
    process, shift = results.process, results.powers[PLAIN_SHIFT].at_threshold
    missed = [label for label, share in results.caught.items() if share < USEFUL]
    if missed and len(missed) == len(results.caught):
        warned = sum(int((scores > results.threshold).sum()) for scores, _ in results.faults.values())
        rows = sum(len(scores) for scores, _ in results.faults.values())
        judged = "subgroups" if process.subgroups else "rows"
        return Fitness(
            fit_to_use=False,
            why=f"It warned on only {warned:,} of the {rows:,} {judged} that are labelled as faults.",
            next_step="Check that the labels are right and that these columns can show those faults. Then add more "
            "good rows and train again.",
        )
    seen = (
        f"When one variable was raised by twice its usual scatter for {process.windows[-1]} rows, it noticed "
        f"{percent(shift)} of the time."
    )
    if not results.caught and shift < USEFUL:
        return Fitness(
            fit_to_use=False,
            why=f"The good rows are too few or too uneven to tell a fault from. {seen}",
            next_step="Take out the stretches that were not in control, add more good rows, and train again.",
        )
    why = [
        f"It raised {counted(results.false_alarms, 'false alarm')} in {len(results.good):,} good rows it had not seen."
    ]
    if results.caught:
        why.append(f"It warns of {quoted([label for label in results.caught if label not in missed])}.")
        if missed:
            why.append(f"It misses most of {quoted(missed)}.")
    else:
        why.append(seen)
    steps = [TRY_IN_SHADOW]
    if wandering := [process.name(variable) for variable in results.baseline.wandering]:
        steps.append(f"Add a `limits` check if the level of {quoted(wandering)} matters: only fast changes warn there.")
    if results.every > results.calibration.proven_every:
        steps.append("Train again when there are good rows from more shifts and batches.")
    return Fitness(fit_to_use=True, why=" ".join(why), next_step=" ".join(steps))


def _summary(results: ProcessResults) -> list[str]:
    process, length = results.process, results.process.windows[-1]
    shape = f"subgroups of {length}" if process.subgroups else f"a sliding window of {length} rows"
    lines = [
        f"Learned {counted(len(process.variables), 'variable')} from {len(process.good):,} good rows, in {shape}.",
        budget_words(results.calibration, results.every, len(process.good), "rows"),
    ]
    if process.subgroups:
        lines.append(f"That is 1 false alarm in {results.every / length:,.0f} subgroups.")
    lines.append(f"A warning starts at a score of {format_number(results.threshold, digits=3)}.")
    lines += [f"{label!r}: warned on {percent(share)} of its held-out rows." for label, share in results.caught.items()]
    return lines


def _warnings(results: ProcessResults) -> list[str]:
    process, baseline = results.process, results.baseline
    good = process.rows[process.good]
    third = len(good) // 3
    wanders = np.isin(np.arange(len(process.variables)), baseline.wandering)
    drifted = np.abs(good[:third].mean(axis=0) - good[-third:].mean(axis=0)) / baseline.sigma > DRIFT_SIGMAS
    blocks = np.array_split(baseline.surprises(good), BLOCKS)
    unsteady = np.mean([len(block) * block.mean(axis=0) ** 2 for block in blocks], axis=0) > UNSTEADY
    is_estimate = results.every > results.calibration.proven_every
    warnings = []
    for which, meaning in (
        (
            wanders,
            "wandered or drifted through the good rows, so only a faster change will be a warning, not a new level",
        ),
        (drifted & ~wanders, "drifted while the good rows were taken, and that much drift is learned as usual"),
        (unsteady & ~wanders & is_estimate, "had no steady level, and may go further than so few rows show"),
        (np.ptp(good, axis=0) == 0, "never changed in the good rows, so any change will be a warning"),
    ):
        if names := [process.name(variable) for variable in np.flatnonzero(which).tolist()]:
            warnings.append(f"{quoted(names)} {meaning}")
    lower, usual, upper = np.quantile(results.peaks, [0.1, 0.5, 0.9])
    if results.peaks.max() - usual > max(FAR_RANGES * (upper - lower), 1):
        warnings.append(
            f"{process.row_name(process.good[results.good.argmax()])} is far from all the other good rows, and raises "
            "the threshold. If it was not in control, take it out or label it"
        )
    return warnings


def _sections(results: ProcessResults) -> list[Html]:
    rows = np.arange(len(results.peaks)) * results.stretch
    course = Chart("The good rows' held-out scores", x="row", y="highest score").line(rows, results.peaks)
    sections = [
        section(
            "Beside Hotelling's chart",
            f"One variable of the good rows is changed for {results.process.windows[-1]} rows. Both charts are read at "
            "the last of them, with limits that the same share of the unchanged rows pass. These faults are simulated.",
            table(
                ["one variable", "this model catches", "Hotelling's T² catches"],
                ([fault, percent(power.model), percent(power.hotelling)] for fault, power in results.powers.items()),
            ),
        ),
        section(
            "False alarms",
            course.rule(y=results.threshold, colour="red", label="the threshold").html(),
            calibration_chart(results.calibration, results.peaks, results.every, records=results.stretch),
        ),
        section("Variables", _variables(results.process, results.baseline)),
    ]
    if results.faults:
        sections.insert(0, section("Labelled faults, held out", _faults(results)))
    return sections


def _faults(results: ProcessResults) -> Html:
    names, truth, said = ["another fault", *results.faults], [], []
    for label, (scores, called) in results.faults.items():
        for score, name in zip(scores, called, strict=True):
            truth.append(label)
            said.append(names[name] if score > results.threshold else "missed")
    return confusion_table(truth, said)


def _variables(process: Process, baseline: ProcessBaseline) -> Html:
    foretold = np.clip(1 - baseline.surprise_sigma**2, 0, 1)
    spread = process.rows[process.good].std(axis=0)
    return table(
        ["variable", "unit", "mean", "σ", "foretold by the row before", "judged by"],
        (
            [
                process.name(at),
                process.columns[variable.column].unit,
                format_number(baseline.centre[at], resolution=spread[at] / 10),
                format_number(spread[at], digits=3),
                percent(foretold[at]),
                "its changes" if at in baseline.wandering else "its level",
            ]
            for at, variable in enumerate(process.variables)
        ),
    )
