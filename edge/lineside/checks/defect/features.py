"""Turns a part's process values into what the defect model reads: gaps filled, pairs combined, all on one scale."""

from typing import Literal

import numpy as np
from msgspec import Struct

from lineside.checks.columns import Column
from lineside.core.records import Floats

Operation = Literal["−", "×", "/"]
OPERATIONS: dict[Operation, np.ufunc] = {"−": np.subtract, "×": np.multiply, "/": np.divide}


class Pair(Struct, frozen=True):
    """Two columns that are combined into one input, such as torque × speed, which is power."""

    left: int
    operation: Operation
    right: int


class Inputs(Struct, frozen=True, kw_only=True):
    """How a part's columns become the inputs of the model."""

    usual: list[float]  # of each column; it stands in for a gap
    pairs: list[Pair]
    order: list[int]  # which of the columns and pairs the model reads, most telling first
    centre: list[float]  # of those
    scale: list[float]


class DefectCard(Struct, frozen=True, kw_only=True):
    """A defect model's settings."""

    columns: list[Column]
    inputs: Inputs  # from the columns, with text as one column of 0 or 1 for each category
    most_gaps: int  # optional columns that one part may lack
    low: list[float]  # the range of each column in training
    high: list[float]
    members: list[str]
    risk: bool  # the graph gives the log-odds of failing; if not, it only knows good parts and gives a distance


class Preparer:
    """Makes the model's inputs from a matrix of columns."""

    def __init__(self, inputs: Inputs) -> None:
        self.usual, self.pairs, self._order = np.array(inputs.usual), inputs.pairs, np.array(inputs.order)
        self._centre, self._scale = np.array(inputs.centre), np.array(inputs.scale)

    def filled(self, matrix: Floats) -> Floats:
        """Return the matrix with each gap filled by its column's usual value."""
        return np.where(np.isfinite(matrix), matrix, self.usual)

    def features(self, matrix: Floats) -> Floats:
        """Return the inputs, standardised, in the order in which the model reads them."""
        standard = (with_pairs(self.filled(matrix), self.pairs)[:, self._order] - self._centre) / self._scale
        # arcsinh draws outliers in and keeps their order. The result is rounded as in the graph, so trees split alike.
        return np.asarray((2 * np.arcsinh(standard / 2)).astype(np.float32).astype(np.float64))


def beyond(matrix: Floats, low: Floats, high: Floats) -> Floats:
    """Return how far each value lies outside its range, on a logarithmic scale. Negative inside, and for a gap."""
    span = np.maximum(high - low, 1e-6 * np.maximum(np.abs(high), 1))
    with np.errstate(over="ignore"):
        outside = np.nan_to_num(np.maximum(matrix - high, low - matrix) / span, nan=-1)
    return np.asarray(np.arcsinh(outside))


def with_pairs(filled: Floats, pairs: list[Pair]) -> Floats:
    """Return the columns, followed by a column for each pair."""
    with np.errstate(all="ignore"):
        derived = [OPERATIONS[pair.operation](filled[:, pair.left], filled[:, pair.right]) for pair in pairs]
    # Zero over zero counts as zero, and an overflow as very large.
    return np.asarray(np.fmin(np.fmax(np.nan_to_num(np.column_stack([filled, *derived])), -1e100), 1e100))
