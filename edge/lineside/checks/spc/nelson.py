"""The eight tests for special causes of L. S. Nelson, Journal of Quality Technology 16 (1984)."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from lineside.core.records import Floats

Flags = NDArray[np.bool_]


# Two means that are equal in decimals may differ in their last bits. No gauge resolves a millionth of σ.
_TIE_SIGMAS = 1e-6


def _directions(z: Floats) -> Floats:
    """Return 1 for each step up, -1 for each step down, and 0 between equal points."""
    steps = z[..., 1:] - z[..., :-1]
    return np.asarray(np.sign(steps) * (np.abs(steps) > _TIE_SIGMAS))


def _rises(z: Floats) -> Flags:
    """Flag the points that are higher than the one before."""
    rises = np.zeros(z.shape, dtype=bool)
    rises[..., 1:] = _directions(z) > 0
    return rises


def _turns(z: Floats) -> Flags:
    """Flag the points whose step goes the other way than the step before."""
    steps = _directions(z)
    turns = np.zeros(z.shape, dtype=bool)
    turns[..., 2:] = steps[..., 1:] * steps[..., :-1] < 0
    return turns


class Rule(Struct, frozen=True):
    """One of Nelson's rules.

    A point breaks it when `test` holds for that point, and for `needed` of the `window` points that end with it.
    """

    text: str
    test: Callable[[Floats], Flags]
    needed: int
    window: int
    mirrored: bool = False  # it is tried on each side of the centre line


RULES = {
    1: Rule("a point beyond 3σ", lambda z: np.abs(z) > 3, 1, 1),
    2: Rule("9 points in a row on one side of the centre", lambda z: z > 0, 9, 9, mirrored=True),
    3: Rule("6 points in a row rising, or falling", _rises, 5, 5, mirrored=True),
    4: Rule("14 points in a row going up and down in turn", _turns, 12, 12),
    5: Rule("2 of 3 points beyond 2σ on one side", lambda z: z > 2, 2, 3, mirrored=True),
    6: Rule("4 of 5 points beyond 1σ on one side", lambda z: z > 1, 4, 5, mirrored=True),
    7: Rule("15 points in a row within 1σ", lambda z: np.abs(z) < 1, 15, 15),
    8: Rule("8 points in a row beyond 1σ, on either side", lambda z: np.abs(z) > 1, 8, 8),
}
ALL_RULES = tuple(RULES)
_ABOUT_STEPS = (3, 4)  # the rules that compare a point with the one before, and not with a line
MEMORY = 14  # the earlier points that any rule looks at


def standardise(points: Floats, centre: float | Floats, sigma: float | Floats) -> Floats:
    """Return the points in σ from the centre.

    They are rounded, so that a reading that lies on a line in decimals does not cross it in binary.
    """
    return np.round((points - centre) / sigma, 9)


def breaks(z: Floats, number: int) -> Flags:
    """Flag the points that complete the rule. `z` is in σ from the centre, with time on the last axis and no gaps."""
    rule = RULES[number]
    holds = rule.test(np.array([z, -z]) if rule.mirrored else z)
    if rule.window > 1:
        count = holds.cumsum(axis=-1, dtype=np.uint8)  # it wraps around, which a difference does not mind
        count[..., rule.window :] -= count[..., : -rule.window].copy()
        holds &= count >= rule.needed
    return holds[0] | holds[1] if rule.mirrored else holds


def violations(z: Floats, rules: Iterable[int] = ALL_RULES, heights: Floats | None = None) -> dict[int, Flags]:
    """Flag, for each rule, the points of one series that break it. A NaN breaks none, and a run carries on across it.

    Subgroups of different sizes have different `z` for the same mean. `heights` are then the points on one scale,
    by which they rise and fall.
    """
    present = ~np.isnan(z)
    found = {number: np.zeros(len(z), dtype=bool) for number in sorted(rules)}
    for number, flags in found.items():
        points = heights if heights is not None and number in _ABOUT_STEPS else z
        flags[present] = breaks(points[present], number)
    return found
