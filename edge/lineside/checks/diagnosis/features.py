"""What goes into a diagnosis graph, and how its outputs become an answer. Training scores itself by the same rule."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from lineside.checks.columns import Column, Columns
from lineside.checks.model import Calibration
from lineside.core.records import Floats

UNKNOWN = "unknown"
UNKNOWN_EVERY = 50  # a known fault is called unknown this rarely; it is `nok` either way
LEAN = "lean"
OUTPUTS = ["remoteness", "nearness", LEAN]

_FAR = 1e9  # in spreads: any further, and the graph's squares could overflow


class DiagnosisCard(Struct, frozen=True, kw_only=True):
    """A diagnosis model's settings. Its labels are the classes in the graph's order, with a good class first."""

    columns: list[Column]
    has_good: bool
    # Of the good rows, or of all if there are none, for each column of `Columns.one_hot`.
    mean: list[float]
    spread: list[float]


class Scaler:
    """Makes the graph's input from a matrix of columns."""

    def __init__(self, card: DiagnosisCard) -> None:
        self.columns = Columns(card.columns)
        self._mean, self._spread = np.array(card.mean), np.array(card.spread)

    def features(self, matrix: Floats) -> Floats:
        """Return the rows in spreads from the mean. That is done here, in float64, to keep a gauge's last digits."""
        with np.errstate(over="ignore"):
            return np.asarray(((self.columns.one_hot(matrix) - self._mean) / self._spread).clip(-_FAR, _FAR))


def remoteness_key(place: int) -> str:
    """Return the name of a class's calibration."""
    return f"remoteness {place}"


class Answers(NamedTuple):
    """What the model says of each row. A class is given by its place among the labels."""

    nearest: NDArray[np.intp]  # the forced choice among all classes
    fault: NDArray[np.intp]  # the nearest class that is not good
    known: NDArray[np.bool_]  # the row is within that fault's reach
    good: NDArray[np.bool_]


class AnswerRule:
    """Turns the graph's outputs into answers, within the budget of false alarms.

    A row is good unless it is remote from the good sphere, or leans to a fault's. The two share the budget.
    """

    def __init__(
        self,
        calibrations: Mapping[str, Calibration],
        classes: int,
        has_good: bool,
        every: float,
        unknown_every: float | None,
    ) -> None:
        self._faults = slice(1 if has_good else 0, None)  # their places among the classes
        # Without good parts, the only false alarm there can be is `unknown` for a known fault.
        unknown_every = unknown_every or (UNKNOWN_EVERY if has_good else every)
        self.reach = np.array([calibrations[remoteness_key(c)].threshold(unknown_every) for c in range(classes)])
        self.max_lean, self.max_remoteness, spent = math.inf, -math.inf, 0.0
        if lean := calibrations.get(LEAN):
            # A row that is nearer to good than to any fault never leans, and what that saves goes to remoteness.
            self.max_lean = max(lean.threshold(2 * every), 0.0)
            spent = min(math.exp(-np.interp(self.max_lean, lean.thresholds, np.log(lean.every))), 0.5 / every)
        if has_good:
            self.max_remoteness = calibrations[remoteness_key(0)].threshold(1 / (1 / every - spent))

    def __call__(self, remoteness: NDArray[Any], nearness: NDArray[Any], lean: NDArray[Any]) -> Answers:
        good = (remoteness[:, 0] <= self.max_remoteness) & (lean[:, 0] <= self.max_lean)
        nearest = _nearest(remoteness, nearness)
        if len(self.reach) == self._faults.start:  # the model knows no fault
            return Answers(nearest, nearest, np.zeros(len(good), bool), good)
        fault = self._faults.start + _nearest(remoteness[:, self._faults], nearness[:, self._faults])
        return Answers(nearest, fault, remoteness[np.arange(len(fault)), fault] <= self.reach[fault], good)


def _nearest(remoteness: NDArray[Any], nearness: NDArray[Any]) -> NDArray[np.intp]:
    """Return the nearest class. Far from every naming sphere all kernels round to 0, and remoteness decides."""
    is_near_any = nearness.max(axis=1, keepdims=True) > 1e-12
    return np.asarray(np.where(is_near_any, nearness, -remoteness).argmax(axis=1))
