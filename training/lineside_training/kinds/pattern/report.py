"""A pattern model's sections of the report."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.pipeline import Pipeline

from lineside.checks.model import Calibration, Fitness
from lineside.checks.pattern.evidence import FEATURES
from lineside.checks.pattern.features import PAPER
from lineside.checks.pattern.model import KNOWN, calibration_name
from lineside.core.numbers import format_number
from lineside.core.records import Floats
from lineside.reports.drawing.chart import COLOURS, Chart
from lineside.reports.drawing.html import Html, facts, panels, section
from lineside_training.report.charts import confusion_table
from lineside_training.report.words import TRY_IN_SHADOW, USEFUL, quoted

_EXAMPLES = 3


def fitness(truth: Sequence[str], said: Sequence[str], *, is_simulated: bool) -> Fitness:
    """Return the verdict, from the true labels of held-out windows and what they were called."""
    labels, is_right = np.array(truth), np.array(truth) == np.array(said)
    shares = {label: float(is_right[labels == label].mean()) for label in dict.fromkeys(truth)}
    windows = "simulated windows" if is_simulated else "windows"
    why = f"It named {is_right.sum():,} of {len(truth):,} {windows} rightly that it had not seen."
    if confused := [label for label, share in shares.items() if share < USEFUL]:
        why += f" It gets most of {quoted(confused)} wrong."
    # Each label counts alike, or calling everything by the commonest would pass. A model must get at least half way
    # from guessing to perfect.
    guessing = 1 / len(shares)
    if np.mean(list(shares.values())) < guessing + USEFUL * (1 - guessing):
        next_step = "Merge the labels that the report shows it confusing, or add more windows of each, and train again."
        return Fitness(fit_to_use=False, why=f"It tells the labels apart too poorly. {why}", next_step=next_step)
    return Fitness(fit_to_use=True, why=why, next_step=f"Give it as the `model` of a `pattern` check. {TRY_IN_SHADOW}")


def budget_statement(calibrations: Mapping[str, Calibration], every: float) -> str:
    """Say whether the threshold for this budget is measured or estimated."""
    proven = calibrations[calibration_name(KNOWN)].proven_every
    how = "is measured" if every <= proven else "is estimated"
    return (
        f"With a given mean and sigma, the threshold for 1 false alarm in {every:,.0f} {how} on simulated good parts."
    )


def report(
    windows: Floats,
    labels: Sequence[str],
    truth: Sequence[str],
    said: Sequence[str],
    namer: Pipeline,
    calibrations: Mapping[str, Calibration],
    every: float,
) -> list[Html]:
    """Return the model's sections of the report."""
    _, pca, svm = (step for _, step in namer.steps)
    about = {
        "Features": f"{len(FEATURES)}, of which {len(PAPER)} are Wang and Zhuo's",
        "Principal components": int(pca.n_components_),
        "Support vectors": len(svm.support_),
        "C and γ": f"{format_number(svm.C)} and {format_number(svm.gamma)}",
    }
    return [
        section("The patterns", panels(*_examples(windows, labels))),
        section("Naming, on windows left out of fitting", confusion_table(truth, said), facts(about)),
        section(
            "When it warns",
            "An alarm begins when the detector's score passes the threshold. A baseline that is learned from few "
            "points is uncertain, so its threshold is higher.",
            _thresholds(calibrations, every),
        ),
    ]


def _examples(windows: Floats, labels: Sequence[str]) -> list[Html]:
    """Draw a few windows of each label, all on one scale."""
    names = np.array(labels)
    shown = {label: windows[names == label][:_EXAMPLES] for label in dict.fromkeys(labels)}
    low, high = min(own.min() for own in shown.values()), max(own.max() for own in shown.values())
    charts = []
    for label, own in shown.items():
        chart = Chart(label, x="point", y_range=(low, high) if low < high else None, width=460, height=200)
        for window, colour in zip(own, COLOURS, strict=False):
            chart.line(np.arange(1, len(window) + 1), window, colour=colour, width=1.2)
        charts.append(chart.html())
    return charts


def _thresholds(calibrations: Mapping[str, Calibration], every: float) -> Html:
    """Draw the threshold for each budget, with a line for each size of baseline."""
    chart = Chart(
        "The threshold for each budget", x="good points to one false alarm", y="score", log_x=True, y_range=(-2, 20)
    )
    budgets = np.geomspace(5, max(1e5, every), 60)
    for (name, calibration), colour in zip(calibrations.items(), COLOURS, strict=False):
        thresholds = np.array([calibration.threshold(budget) for budget in budgets])
        measured = budgets <= calibration.proven_every
        chart.line(budgets[measured], thresholds[measured], colour=colour, label=name)
        chart.line(budgets, thresholds, colour=colour, dashed=True, width=1)
    return chart.rule(x=every, label="the budget").html()
