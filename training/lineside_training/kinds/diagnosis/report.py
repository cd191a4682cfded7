"""What a diagnosis model did on rows that it was not fitted to, in words and charts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lineside.checks.diagnosis.features import OUTPUTS, UNKNOWN, AnswerRule, Answers, DiagnosisCard, remoteness_key
from lineside.checks.model import Calibration, Fitness
from lineside.core.numbers import format_number
from lineside.core.records import Floats
from lineside.reports.drawing.chart import COLOURS, Chart
from lineside.reports.drawing.html import Html, section, table
from lineside_training.jobs.calibration import budget_words
from lineside_training.jobs.names import one_hot_names
from lineside_training.report.charts import calibration_chart, confusion_table
from lineside_training.report.words import TRY_IN_SHADOW, USEFUL, counted, percent, quoted

FAR_SIGMAS = 20  # how far a measurement is moved, to try a model that has no labelled faults
FEW_GOOD_ROWS = 200
MAX_SUSPECTS = 10
MAX_DRAWN_ROWS = 500  # of a class
_FAULT_COLOURS = [colour for colour in COLOURS if colour != "green"]


@dataclass(frozen=True, kw_only=True)
class HeldOutRows:
    """Every training row, as scored by the exported model of the fold that left it out."""

    labels: list[str]
    settings: DiagnosisCard
    every: float
    calibrations: dict[str, Calibration]
    rule: AnswerRule
    ids: list[str]
    rows: Floats
    classes: NDArray[np.intp]
    outputs: dict[str, Floats]

    @cached_property
    def answers(self) -> Answers:
        return self.rule(*(self.outputs[name] for name in OUTPUTS))

    @cached_property
    def truth(self) -> NDArray[np.str_]:
        return np.array(self.labels)[self.classes]

    @cached_property
    def said(self) -> NDArray[np.str_]:
        """The label that the model gave each row."""
        named = np.where(self.answers.known, np.array(self.labels)[self.answers.fault], UNKNOWN)
        return np.where(self.answers.good, self.labels[0], named)

    @cached_property
    def faulty(self) -> NDArray[np.bool_]:
        return np.asarray(self.classes >= self.first_fault)

    @property
    def first_fault(self) -> int:
        """The place of the first fault among the labels, which is after the good one if there is one."""
        return 1 if self.settings.has_good else 0

    @property
    def fault_labels(self) -> list[str]:
        return self.labels[self.first_fault :]

    @cached_property
    def passed(self) -> dict[str, float]:
        """The share of each fault's rows that are called good."""
        return {label: float(self.answers.good[self.truth == label].mean()) for label in self.fault_labels}

    def performance(self) -> dict[str, Any]:
        """Return the shares that go into the card."""
        figures = {}
        if self.settings.has_good:
            figures["false_alarms"] = 1 - self.answers.good[~self.faulty].mean()
        if self.faulty.any():
            figures["caught"] = 1 - self.answers.good[self.faulty].mean()
            figures["named"] = (self.said == self.truth)[self.faulty].mean()
            figures["unknown"] = (self.said == UNKNOWN)[self.faulty].mean()
            figures["forced_choice"] = (self.answers.nearest == self.classes).mean()
        return {name: round(float(share), 5) for name, share in figures.items()}

    def warnings(self) -> list[str]:
        if not self.settings.has_good:
            return ["no label is taken as good, so this model calls every part nok. If one is, name it with --good"]
        warnings = [
            f"{percent(passed)} of the fault {label!r} pass as good: these columns hardly show it at this budget"
            for label, passed in self.passed.items()
            if passed > USEFUL
        ]
        scores = self.outputs["remoteness"][~self.faulty, 0]
        middle, high = np.quantile(scores, [0.5, 0.9])
        strays = int((scores > high + 30 * (high - middle) + 1).sum())
        if strays * self.every >= len(scores):
            warnings.append(
                f"{strays} of the good rows are very unlike the rest, which raises the threshold and may hide faults. "
                f"The report lists them: if they were not good, label or remove them"
            )
        return warnings


def fitness(held_out: HeldOutRows, far_value_caught: float | None) -> Fitness:
    """Return the verdict. It goes by the labelled faults, or without any by the share of made-up ones caught."""
    faults, good = int(held_out.faulty.sum()), int((~held_out.faulty).sum())
    named = int((held_out.said == held_out.truth)[held_out.faulty].sum())
    check_labels = "Check that the labels are right and that these columns can show the faults. Then train again."
    if not held_out.settings.has_good:
        sorts = f"It named {named:,} of {faults:,} faults rightly that it had not seen. No label is taken as good."
        if named < USEFUL * faults:
            return Fitness(fit_to_use=False, why=sorts, next_step=check_labels)
        next_step = "Use it only to sort parts that are known to be bad: it calls every part nok."
        return Fitness(fit_to_use=True, why=sorts, next_step=next_step)

    caught = int((~held_out.answers.good[held_out.faulty]).sum())
    if caught < USEFUL * faults:
        return Fitness(
            fit_to_use=False, why=f"It caught only {caught:,} of {faults:,} labelled faults.", next_step=check_labels
        )
    why = [f"It passed {held_out.answers.good[~held_out.faulty].sum():,} of {good:,} good parts that it had not seen."]
    if faults:
        why.append(f"It caught {caught:,} of {faults:,} labelled faults, and named {named:,} rightly.")
        if missed := [label for label, passed in held_out.passed.items() if passed > USEFUL]:
            why.append(f"It misses most of {quoted(missed)}.")
    elif far_value_caught is not None:
        tried = (
            f"With one measurement moved out by {FAR_SIGMAS} times its usual scatter, it caught "
            f"{percent(far_value_caught)} of the parts."
        )
        if far_value_caught < USEFUL:
            return Fitness(
                fit_to_use=False,
                why=f"The good parts differ so much among themselves that it would miss most faults. {tried}",
                next_step="Look at the most suspect rows in the report. Label the bad ones, add more good rows, and "
                "train again.",
            )
        why.append(tried)
    steps = [TRY_IN_SHADOW]
    if good < FEW_GOOD_ROWS:
        steps.append("Train again on a few hundred good parts: with so few, expect more false alarms than the budget.")
    return Fitness(fit_to_use=True, why=" ".join(why), next_step=" ".join(steps))


def summary(held_out: HeldOutRows) -> list[str]:
    """Return the figures behind the verdict."""
    figures, has_good = held_out.performance(), held_out.settings.has_good
    good, faults = int((~held_out.faulty).sum()), len(held_out.fault_labels)
    learned = [f"{good:,} good rows"] if good else []
    if faults:
        learned.append(f"{held_out.faulty.sum():,} rows of {counted(faults, 'known fault')}")
    lines = [f"Learned from {' and '.join(learned)}, in {counted(len(held_out.settings.columns), 'column')}."]
    if faults:
        caught = f"{percent(figures['caught'], 1)} caught, " if has_good else ""
        lines.append(
            f"Held-out faults: {caught}{percent(figures['named'], 1)} named rightly, {percent(figures['unknown'], 1)} "
            f"called unknown. By forced choice, {percent(figures['forced_choice'], 1)} of all rows are right."
        )
    else:
        lines.append("With no faults to learn from, whatever is unlike the good rows is called unknown.")
    if has_good:
        lines.append(budget_words(held_out.calibrations[remoteness_key(0)], held_out.every, good, "rows"))
    else:
        proven = min(calibration.proven_every for calibration in held_out.calibrations.values())
        estimate = ", which is an estimate with so few rows" if proven < held_out.every else ""
        lines.append(
            f"With no good class, the budget is 1 known fault in {held_out.every:,.0f} called unknown{estimate}. "
            "The lower the budget, the more new faults are recognised."
        )
    return lines


def sections(held_out: HeldOutRows) -> list[Html]:
    """Return the model's sections of the report."""
    parts = [
        section(
            "What the held-out rows were called",
            "Each row is judged by a model that was fitted without it and its neighbours. The kernel widths and the "
            "thresholds were chosen on these same rows, so new parts may do a little worse.",
            confusion_table(held_out.truth.tolist(), held_out.said.tolist()),
        ),
        section("Where the classes lie", _class_map(held_out)),
    ]
    if held_out.faulty.any():
        parts.append(section("What each fault looks like", _fault_table(held_out)))
    if held_out.settings.has_good:
        scores = held_out.outputs["remoteness"][~held_out.faulty, 0]
        chart = calibration_chart(held_out.calibrations[remoteness_key(0)], scores, held_out.every, "remoteness")
        parts.append(section("False alarms", chart))
    advice = "These are the least like their own class. A wrong label among them widens that class."
    return [*parts, section("The most suspect training rows", advice, _suspect_table(held_out))]


def _class_map(held_out: HeldOutRows) -> Html:
    """Draw the rows of each class along the two directions in which they spread most."""
    drawn = [np.flatnonzero(held_out.classes == place)[:MAX_DRAWN_ROWS] for place in range(len(held_out.labels))]
    rows = np.pad(np.arcsinh(held_out.rows / 5), ((0, 0), (0, 1)))  # a lone column needs a second
    shown = rows[np.concatenate(drawn)]
    plane = (rows - shown.mean(axis=0)) @ np.linalg.svd(shown - shown.mean(axis=0), full_matrices=False)[2][:2].T
    chart = Chart("The two directions of greatest spread", x="first component", y="second component", height=420)
    for place, (label, some) in enumerate(zip(held_out.labels, drawn, strict=True)):
        fault = place - held_out.first_fault
        colour = _FAULT_COLOURS[fault % len(_FAULT_COLOURS)] if fault >= 0 else "green"
        chart.points(plane[some, 0], plane[some, 1], colour=colour, label=label, opacity=0.65)
    return chart.html()


def _departures(held_out: HeldOutRows, row: Floats) -> str:
    """Name the three columns in which a row is furthest from the usual, with how far."""
    names = one_hot_names(held_out.settings.columns)
    furthest = np.argsort(-np.abs(row))[:3]
    return ", ".join(f"{names[place]} {format_number(row[place], 'σ', digits=2, signed=True)}" for place in furthest)


def _fault_table(held_out: HeldOutRows) -> Html:
    """Return a table of the columns in which each fault's median row stands out."""
    rows = (
        [label, int(own.sum()), _departures(held_out, np.median(held_out.rows[own], axis=0))]
        for place, label in enumerate(held_out.labels)
        if place >= held_out.first_fault and (own := held_out.classes == place).any()
    )
    return table(
        ["fault", "rows", f"furthest from {'the good rows' if held_out.settings.has_good else 'the mean'}"], rows
    )


def _suspect_table(held_out: HeldOutRows) -> Html:
    """Return a table of the rows that are most remote from their own class."""
    own = held_out.outputs["remoteness"][np.arange(len(held_out.classes)), held_out.classes]
    rows = (
        [
            held_out.ids[row],
            held_out.truth[row],
            held_out.said[row],
            own[row],
            _departures(held_out, held_out.rows[row]),
        ]
        for row in np.argsort(-own)[:MAX_SUSPECTS]
    )
    return table(["row", "labelled", "called", "remoteness", "furthest columns"], rows)
