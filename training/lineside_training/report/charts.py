"""Charts and tables that several kinds of model show."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lineside.checks.model import Calibration
from lineside.reports.drawing.chart import COLOURS, Chart
from lineside.reports.drawing.html import Html, table


def calibration_chart(
    calibration: Calibration, scores: ArrayLike, every: float, score: str = "score", records: int = 1
) -> Html:
    """Draw the threshold for each budget, over the held-out good scores that it came from.

    Each score is the highest of so many `records`.
    """
    falling = np.sort(np.ravel(scores))[::-1]
    rarity = records * (len(falling) + 1) / np.arange(1, len(falling) + 1)
    budgets, thresholds = np.array(calibration.every), np.array(calibration.thresholds)
    measured = budgets <= calibration.proven_every
    beyond = (budgets >= calibration.proven_every) & (budgets <= 3 * max(every, records * len(falling)))
    return (
        Chart("The threshold for each budget", x="good records to one false alarm", y=score, log_x=True)
        .points(rarity[rarity >= 2], falling[rarity >= 2], colour="grey", label="held-out good records")
        .line(budgets[measured], thresholds[measured], label="measured")
        .line(budgets[beyond], thresholds[beyond], colour="amber", dashed=True, label="extrapolated")
        .rule(x=every, colour="red", label="the budget")
        .html()
    )


def caught_chart(calibration: Calibration, faults: Mapping[str, ArrayLike], every: float) -> Html:
    """Draw the share caught against false alarms, from the held-out scores of each kind of fault."""
    budgets = np.array([budget for budget in calibration.every if budget <= 10 * every])
    thresholds = [calibration.threshold(budget) for budget in budgets]
    chart = Chart(
        "Caught against false alarms", x="good records to one false alarm", y="caught, %", log_x=True, y_range=(0, 102)
    )
    for place, (label, scores) in enumerate(faults.items()):
        caught = [100 * np.mean(np.asarray(scores) > threshold) for threshold in thresholds]
        chart.line(budgets, caught, colour=COLOURS[place % len(COLOURS)], label=label)
    return chart.rule(x=every, label="the budget").html()


def confusion_table(truth: Sequence[str], said: Sequence[str]) -> Html:
    """Return a table of counts, with a row for each true label and a column for each answer."""
    counts, totals = Counter(zip(truth, said, strict=True)), Counter(truth)
    labels = sorted(totals)
    answers = labels + sorted(set(said) - set(labels))
    rows = (
        [
            label,
            *(counts[label, answer] or "" for answer in answers),
            f"{100 * counts[label, label] / totals[label]:.1f} %",
        ]
        for label in labels
    )
    return table(["is ↓, called →", *answers, "right"], rows)
