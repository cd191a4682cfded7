"""Turns rows of a process into the evidence, over windows of several lengths, that it has left its baseline.

Each row is first reduced to its surprise: what the row before it did not foretell. Windows sum the surprises. However
many variables there are, a window then gives the same few statistics, so one small SVM serves 2 variables or 100.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from lineside.checks.columns import Column
from lineside.checks.squash import Squash
from lineside.core.records import Floats

Places = NDArray[np.intp]

SUBGROUP = "subgroup"  # a channel that, where there is one, says which rows belong together
WILD_SIGMAS = 5.0  # a row counts no further than this in a window, so one bad reading is one short alarm
GRID = 2.0**20  # sums of multiples of 1 / GRID are exact, so a window is the same however the stream is cut
# A wandering variable is followed this far from its mean, in σ: some twenty times its range in training. Beyond that
# its level counts again, so that a broken sensor stays a warning.
WANDER_SIGMAS = 80.0
_FARTHEST_SIGMAS = 1e6  # keeps an absurd reading finite through the arithmetic


class ProcessVariable(Struct, frozen=True, omit_defaults=True):
    """A numeric column, or whether a text column holds one of its categories."""

    column: int
    category: int | None = None


class ProcessCard(Struct, frozen=True, kw_only=True):
    """A multivariate model's settings. Older models lack the fields that have defaults, here and in the baseline."""

    columns: list[Column]
    variables: list[ProcessVariable]
    subgroups: bool  # if not, the windows slide
    baseline: dict[str, Any]
    ends_early: bool = False  # whether an alarm may end before the longest window has forgotten it: see `ProcessAlarm`


def as_variables(matrix: Floats, variables: list[ProcessVariable]) -> Floats:
    """Turn a matrix of columns into one of variables, in which each category is a 0 or a 1."""
    rows = matrix[:, [variable.column for variable in variables]]
    for place, variable in enumerate(variables):
        if variable.category is not None:
            rows[:, place] = rows[:, place] == variable.category
    return rows


@dataclass(frozen=True)
class Window:
    """What is usual for sums over this many rows."""

    rows: int
    whiten: Floats  # sum of surprises -> independent parts of unit variance
    # Sum -> standard scores: of each variable given the others, of each by itself, of all together, of known faults.
    directions: Floats
    spread: Floats  # mean and variance of each spread that `sums` gives; the mean is 0 for one too coarse to tell

    def spread_scores(self, spread: Floats) -> Floats:
        """Turn mean squares into standard scores."""
        gain, offset = self._wilson_hilferty
        return np.asarray(np.cbrt(spread) * gain + offset)

    @cached_property
    def _wilson_hilferty(self) -> tuple[Floats, Floats]:
        """The gain and offset for the cube root of a mean square, which is close to normal."""
        told, usual = self.spread[0] > 0, np.where(self.spread[0] > 0, self.spread[0], 1)
        ninth = self.spread[1] / (9 * usual**2)
        return told / np.cbrt(usual) / np.sqrt(ninth), told * (ninth - 1) / np.sqrt(ninth)


@dataclass(frozen=True)
class WindowEvidence:
    """Standard scores over one window, for each row."""

    distance: Floats  # the root of Hotelling's T²
    shifts: Floats  # along `Window.directions`
    squares: Floats | None = None  # a single row has no spread
    scatter: Floats | None = None


@dataclass(frozen=True)
class Tails:
    """Draws in the long tails of surprises, and standardises them again."""

    squash: Squash
    centre: Floats
    sigma: Floats

    def __call__(self, surprise: Floats) -> Floats:
        return (self.squash(surprise) - self.centre) / self.sigma


@dataclass(frozen=True)
class ProcessBaseline:
    """What the process is like while it is in control."""

    centre: Floats
    sigma: Floats
    step: Floats  # root mean square, from one row to the next
    lag: Floats  # standardised row -> what it foretells of the next
    first: Floats  # standardised row -> surprise, where no row came before
    surprise_sigma: Floats
    windows: tuple[Window, ...]  # shortest first, starting with the single row
    tails: Tails | None = None  # None where all variables are about normal
    wandering: tuple[int, ...] = ()  # the variables that are judged by their changes, which `lag` sees to

    @staticmethod
    def from_card(plain: dict[str, Any]) -> "ProcessBaseline":
        return msgspec.convert(plain, ProcessBaseline, dec_hook=lambda _, values: np.array(values, np.float64))

    def surprises(self, rows: Floats) -> Floats:
        """Return one for each row, in standard deviations. The first row is taken to have none before it."""
        with np.errstate(over="ignore"):
            standard = np.minimum(np.maximum((rows - self.centre) / self.sigma, -_FARTHEST_SIGMAS), _FARTHEST_SIGMAS)
        surprise = np.empty_like(standard)
        surprise[:1] = standard[:1] @ self.first
        before = standard[:-1]
        if self.wandering:
            before = np.minimum(np.maximum(before, -self._followed_sigmas), self._followed_sigmas)
        surprise[1:] = (standard[1:] - before @ self.lag) / self.surprise_sigma
        return self.tails(surprise) if self.tails else surprise

    @cached_property
    def _followed_sigmas(self) -> Floats:
        return np.where(np.isin(np.arange(len(self.centre)), self.wandering), WANDER_SIGMAS, _FARTHEST_SIGMAS)

    def running_totals(self, surprise: Floats) -> Floats:
        """Return the totals from which `sums` takes any window: (..., rows, variables) -> (..., rows + 1, terms)."""
        k, single = len(self.centre), self.windows[0]
        scores = surprise @ single.directions[:, : 2 * k]
        tame = WILD_SIGMAS / np.maximum(np.abs(scores).max(axis=-1, keepdims=True), WILD_SIGMAS)
        steps = np.ones_like(surprise)
        steps[..., 1:, :] = np.minimum(np.square(surprise[..., 1:, :] - surprise[..., :-1, :]), WILD_SIGMAS**2) / 2
        surprise = surprise * tame
        whole = np.square(surprise @ single.whiten).sum(axis=-1, keepdims=True) / k
        terms = np.concatenate([surprise, np.square(scores[..., :k] * tame), whole, steps], axis=-1)
        terms[..., k:] -= 1
        totals = np.zeros((*terms.shape[:-2], terms.shape[-2] + 1, terms.shape[-1]))
        np.cumsum(np.rint(terms * GRID) / GRID, axis=-2, out=totals[..., 1:, :])
        return totals

    def evidence(self, surprise: Floats, at: Places, floor: Places | int = 0) -> list[WindowEvidence]:
        """Return each window's evidence at the rows `at`, reaching back no further than the rows `floor`."""
        k, totals, single = len(self.centre), self.running_totals(surprise), self.windows[0]
        found = [WindowEvidence(*_location(single, surprise[..., at, :]))]
        for window in self.windows[1:]:
            total, spread = sums(totals, window.rows, at, floor)
            scores = window.spread_scores(spread)
            found.append(WindowEvidence(*_location(window, total), scores[..., : k + 1], scores[..., k + 1 :]))
        return found

    def statistics(self, evidence: list[WindowEvidence]) -> Floats:
        """Return what the SVM scores. Each only rises as the process departs.

        For every window: the distance, and the largest shift of a variable given the others, of one by itself, of all
        together and towards a known fault. Then, but for the single row: the widest variable, all, and the narrowest.
        """
        k, columns = len(self.centre), []
        for found in evidence:
            knows_faults = found.shifts.shape[-1] > 2 * k + 1
            kinds = [0, k, 2 * k, 2 * k + 1] if knows_faults else [0, k, 2 * k]  # where each kind of shift starts
            columns += [found.distance[..., None], np.maximum.reduceat(np.abs(found.shifts), kinds, axis=-1)]
            if found.squares is not None and found.scatter is not None:
                columns += [np.maximum.reduceat(found.squares, [0, k], axis=-1), -found.scatter.min(-1, keepdims=True)]
        return np.concatenate(columns, axis=-1)

    def signature(self, evidence: list[WindowEvidence]) -> Floats:
        """Return the way that the process has gone, whatever the distance. A known fault is named by that."""
        longest = evidence[-1]
        assert longest.squares is not None
        parts = np.concatenate([longest.shifts[..., : 2 * len(self.centre)], np.maximum(longest.squares, 0)], axis=-1)
        return np.asarray(parts / np.maximum(np.linalg.norm(parts, axis=-1, keepdims=True), 1e-9))


def sums(totals: Floats, rows: int, at: Places, floor: Places | int = 0) -> tuple[Floats, Floats]:
    """Return each window's sum of surprises, and its spreads.

    A window that is still filling is made up with rows at the baseline.
    The spreads are mean squares: of each variable given the others, of the whole row, and then of each variable's
    steps from row to row, in which a shift does not pass for scatter.
    """
    k, end = totals.shape[-1] // 3, at + 1
    total = totals.take(end, axis=-2) - totals.take(np.maximum(end - rows, floor), axis=-2)
    return total[..., :k], total[..., k:] / rows + 1


def _location(window: Window, total: Floats) -> tuple[Floats, Floats]:
    """Return the distance and the shifts of a window's sum, as `WindowEvidence` holds them."""
    return np.sqrt(np.square(total @ window.whiten).sum(axis=-1)), total @ window.directions
