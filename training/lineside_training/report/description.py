"""What is said of a fitted model, in the terminal, the report and the card."""

from dataclasses import dataclass
from typing import Any

from lineside.checks.model import Fitness
from lineside.reports.drawing.html import Html


@dataclass(frozen=True)
class Description:
    """The verdict, sentences and report of one fitted model.

    Each field goes to the field of `Fit` with its name, and `performance` into the card.
    """

    fitness: Fitness
    summary: list[str]
    warnings: list[str]
    report: list[Html]
    performance: dict[str, Any]
