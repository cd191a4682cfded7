"""Which variables are behind a multivariate warning, in the plant's words and units."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from lineside.checks.multivariate.features import WANDER_SIGMAS, ProcessBaseline, ProcessCard, WindowEvidence
from lineside.core.numbers import format_number
from lineside.core.records import Floats, channel_words

MAX_NAMED = 5
_SHOWN_SIGMAS = 0.2  # a value gets the digits that tell this much of its variable's σ
_PLAIN_SIGMAS = 0.3  # a mean that is off by less than this is out of line only with the other variables

KindOfMove = Literal["high", "low", "wider", "narrower", "out of step"]


class VariableMove(Struct, frozen=True):
    """What one variable did."""

    variable: int
    change: KindOfMove
    rows: int  # of the window that shows it best
    score: float


class MoveFinder:
    """Finds the variables that moved, and says what they did.

    It takes them one by one, since the paper's class for each of the 2^k sets of variables would not scale.
    """

    def __init__(self, card: ProcessCard, baseline: ProcessBaseline) -> None:
        self._card, self._baseline, self._k = card, baseline, len(baseline.centre)
        self._clear = math.sqrt(2 * math.log(max(self._k, 2))) + 1.1  # the largest of k scores rarely passes this
        whitened = [np.linalg.solve(window.whiten, window.directions[:, : self._k]) for window in baseline.windows]
        self._overlaps = [shifts.T @ shifts for shifts in whitened]

    def find(self, evidence: list[WindowEvidence], row: int) -> list[VariableMove]:
        """Return the variables that moved at this row, the strongest first, and at least one."""
        k, windows = self._k, self._baseline.windows
        best = max(range(len(windows)), key=lambda at: np.abs(evidence[at].shifts[row, : 2 * k]).max())
        moves = self._shifts(evidence[best].shifts[row], self._overlaps[best], windows[best].rows)
        unexplained = []
        for window, found in zip(windows, evidence, strict=True):
            if found.scatter is not None and found.squares is not None:
                scatter, squares = found.scatter[row], found.squares[row, :k]
                for variable in np.flatnonzero(np.abs(scatter) > self._clear + 0.5).tolist():
                    change: KindOfMove = "wider" if scatter[variable] > 0 else "narrower"
                    moves.append(VariableMove(variable, change, window.rows, abs(scatter[variable])))
                unexplained.append(VariableMove(int(squares.argmax()), "out of step", window.rows, squares.max()))
        # Where a variable has been jumping about, its latest jump is no shift.
        wild = {move.variable for move in moves if move.change == "wider" and move.score > self._clear + 2}
        moves = [move for move in moves if move.rows > 1 or move.variable not in wild]
        moves.sort(key=lambda move: -move.score)
        if moves[0].score < self._clear:
            return [max([moves[0], *unexplained], key=lambda move: move.score)]
        strongest: dict[int, VariableMove] = {}
        for move in moves:
            if move.score >= self._clear:
                strongest.setdefault(move.variable, move)
        return list(strongest.values())

    def _shifts(self, scores: Floats, overlap: Floats, rows: int) -> list[VariableMove]:
        """Return a window's shifts: the one that explains most, then most of the rest, and so on."""
        left, alone = scores[: self._k].copy(), scores[self._k : 2 * self._k]
        plain = np.flatnonzero(np.abs(alone) > self._clear + 0.5).tolist()
        moves = [VariableMove(at, "high" if alone[at] > 0 else "low", rows, abs(alone[at])) for at in plain]
        free, taken = np.ones(self._k), list[Floats]()
        while len(taken) < min(self._k, MAX_NAMED):
            score = left / np.sqrt(np.maximum(free, 1e-6))
            # When two of three that go together move, the third looks odd. It counts for less if it has stayed put.
            at = int((np.abs(score) * np.where(alone * np.sign(score) > 1.5, 1, 0.7)).argmax())
            if taken and abs(score[at]) < self._clear:
                break
            moves.append(VariableMove(at, "high" if score[at] > 0 else "low", rows, abs(score[at])))
            axis = (overlap[at] - sum(earlier * earlier[at] for earlier in taken)) / math.sqrt(max(free[at], 1e-6))
            left, free = left - axis * score[at], free - axis**2
            taken.append(axis)
        return moves

    def name(self, move: VariableMove) -> str:
        """Return the name of the column that moved."""
        return self._card.columns[self._card.variables[move.variable].column].name

    def words(self, moves: list[VariableMove], recent: Floats) -> str:
        """Say what the variables did. `recent` ends with the row that is judged, and holds only its subgroup."""
        said = [self._words(move, recent[:, move.variable].tolist()) for move in moves[:MAX_NAMED]]
        if len(moves) > MAX_NAMED:
            said.append(f"and {len(moves) - MAX_NAMED} more")
        return "; ".join(said)

    def _words(self, move: VariableMove, recent: list[float]) -> str:
        variable, values = self._card.variables[move.variable], recent[-move.rows :]
        column = self._card.columns[variable.column]
        name, over = channel_words(column.name), f" over {len(values)} rows" if len(values) > 1 else ""
        if variable.category is not None:
            usual = format_number(100 * self._baseline.centre[move.variable], "%", digits=2)
            text = column.categories[variable.category]
            return f"{name} is {text!r} in {sum(values):.0f} of {len(values)} rows, usually {usual}"
        if move.change == "out of step":
            return f"{name} no longer follows the other variables{over}"
        if move.change in ("wider", "narrower"):
            return f"{name} {self._spread_words(move, values, column.unit, over)}"
        return f"{name} {self._level_words(move, recent, column.unit, over)}"

    def _spread_words(self, move: VariableMove, values: list[float], unit: str, over: str) -> str:
        step = math.dist(values[1:], values[:-1]) / math.sqrt(max(len(values) - 1, 1))
        usual = float(self._baseline.step[move.variable])
        now, before = format_number(step, unit, digits=2, apart_from=[usual]), format_number(usual, unit, digits=2)
        return f"varies {'more' if move.change == 'wider' else 'less'}: steps of {now}{over}, usually {before}"

    def _level_words(self, move: VariableMove, recent: list[float], unit: str, over: str) -> str:
        baseline, values = self._baseline, recent[-move.rows :]
        centre, sigma = float(baseline.centre[move.variable]), float(baseline.sigma[move.variable])
        mean, sign = sum(value / len(values) for value in values), 1 if move.change == "high" else -1

        def shown(value: float) -> str:
            return format_number(value, unit, resolution=_SHOWN_SIGMAS * sigma)

        if move.variable in baseline.wandering and abs(recent[-1] - centre) < WANDER_SIGMAS * sigma:
            start = recent[-move.rows - 1 :][0]
            if sign * (recent[-1] - start) > _PLAIN_SIGMAS * sigma:
                went = "risen" if sign > 0 else "fallen"
                return f"has {went} from {shown(start)} to {shown(recent[-1])}{over}, faster than it wanders by itself"
        elif sign * (mean - centre) > _PLAIN_SIGMAS * sigma:
            return f"is {move.change}: {shown(mean)}{over}, usually {shown(centre)}"
        return f"is too {move.change} for the other variables and the rows before: {shown(mean)}{over}"
