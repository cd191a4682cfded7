"""Fits the baseline of a process in control: how each row follows from the last, and how windows of rows vary."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lineside.checks.multivariate.features import ProcessBaseline, Tails, Window, sums
from lineside.core.records import Floats
from lineside_training.estimators.long_tails import ENOUGH_ROWS, finely_measured, fit_squash, least_step, long_sides
from lineside_training.estimators.wander import creep_variance, unseen_wander_sigmas, wandering

Mask = NDArray[np.bool_]

BLOCKS = 5  # the rows are cut into so many, and each is held out in turn to choose a ridge or a shrinkage
RIDGES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 1e9)  # per row; the last leaves each variable to its own past
EXACT = 1e-4  # variance left to a relation that was exact in training, such as a total and its parts
COARSE = 0.25  # with this share of repeated readings, a run of equal ones says nothing about spread
TAIL_KEPT = 0.1  # little, since the windows catch a far value as soon as it lasts
OVERLAP_WORTH = 1.5  # sliding windows tell this much more than windows laid end to end
STEP_WORTH = 2 / 3  # of an independent value: each step from row to row shares a row with the next
SHRINKAGES = (EXACT, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1)  # shares of a covariance that the identity may replace


def fit_baseline(
    rows: Floats, use: Mask, windows: tuple[int, ...], subgroups: bool, faults: list[Floats]
) -> ProcessBaseline:
    """Return the baseline of `rows[use]`, which are in time order. `faults` holds the rows of each labelled fault.

    Which variables wander, and each gauge's step, are read from all rows, so that every fold treats a variable alike.
    """
    k, good = rows.shape[1], rows[use]
    centre, step = good.mean(axis=0), np.array([least_step(column) for column in rows.T])
    varies = np.ptp(good, axis=0) > 0
    sigma_if_constant = np.where(step > 0, step / 4, np.maximum(np.abs(centre), 1) * 1e-6)
    sigma = np.where(varies, good.std(axis=0), sigma_if_constant)
    standard = (rows - centre) / sigma

    # What each row foretells of the next, and the surprises that remain.
    wanders = np.zeros(k, bool) if subgroups else wandering(standard)
    carried = np.diag(wanders.astype(float))  # takes from a row the levels that the next one starts from
    has_row_before = use[1:] & use[:-1]
    if subgroups:  # hours may lie between two subgroups, so one foretells nothing of the next
        lag, surprise = np.zeros((k, k)), standard[use]
    else:
        before, after = standard[:-1][has_row_before], standard[1:][has_row_before]
        lag, surprise = _fit_lag(before - before @ carried, after - before @ carried)
        lag = carried + (np.eye(k) - carried) @ lag
    surprise_sigma = np.where(varies, np.maximum(np.sqrt(np.square(surprise).mean(axis=0)), 1e-3), 1)
    surprise, step = surprise / surprise_sigma, step / sigma / surprise_sigma
    seldom_repeats = (np.diff(good, axis=0) == 0).mean(axis=0) < COARSE
    # A value that is held between updates has surprises that are mostly none, which is no long tail.
    is_fine = finely_measured(good)
    may_have_tail = is_fine & (seldom_repeats | long_sides(good, is_fine).any(axis=0))
    if tails := _fit_tails(surprise, may_have_tail, len(rows) < ENOUGH_ROWS):
        surprise = tails(surprise)

    # What is usual for a single row.
    covariance = _widened_for_steps(_covariance(surprise), step)
    level = _widened_for_steps(_covariance(standard[use]), step * surprise_sigma)
    baseline = ProcessBaseline(
        centre=centre,
        sigma=sigma,
        step=np.sqrt(np.square(np.diff(good, axis=0)).mean(axis=0)),
        lag=lag,
        first=(np.eye(k) - carried) @ _matrix_power(level, -0.5) @ _matrix_power(covariance, 0.5),
        surprise_sigma=surprise_sigma,
        windows=(),
        tails=tails,
        wandering=tuple(np.flatnonzero(wanders).tolist()),
    )
    known_faults = np.array([baseline.surprises(fault)[1:].mean(axis=0) for fault in faults]).reshape(-1, k)
    single_row = Window(1, *_directions(baseline, 1, covariance, known_faults), spread=np.empty((2, 0)))
    baseline = replace(baseline, windows=(single_row,))

    # What is usual for each longer window.
    lasting = np.zeros((k, k))  # the covariance of offsets that the steady variables may take on without a fault
    if wanders.any():  # while a machine warms up, its other variables creep too. Elsewhere a slope is chance
        creep = creep_variance(surprise, np.flatnonzero(has_row_before) / len(rows), windows[-1])
        lasting += np.diag(np.where(wanders, 0, creep))
    if wanders.any() and use.all():  # rows that are held out lie inside the record, so they need no such margin
        offsets = ((np.eye(k) - lag) / surprise_sigma)[~wanders] * unseen_wander_sigmas(len(rows) / windows[-1])
        lasting += offsets.T @ offsets
    totals = baseline.running_totals(surprise)
    fitted = list(baseline.windows)
    for length in windows:
        stride = length if subgroups else max(length // 4, 1)
        summed, spread = sums(totals, length, np.arange(length - 1, len(surprise), stride))
        independent = len(surprise) / length * (1 if subgroups else OVERLAP_WORTH)
        of_sums = _widened_for_steps(_covariance_of_sums(summed, length * covariance, independent), step)
        of_sums += lasting * length**2
        squares = _moments(spread[:, : k + 1], np.r_[np.full(k, length), length * k], least=1)
        scatter = _moments(spread[:, k + 1 :], np.full(k, length * STEP_WORTH), least=0)
        scatter[0, ~seldom_repeats] = 0
        fitted.append(
            Window(length, *_directions(baseline, length, of_sums, known_faults), np.hstack([squares, scatter]))
        )
    return replace(baseline, windows=tuple(fitted))


def _fit_tails(surprise: Floats, is_fine: Mask, is_short: bool) -> Tails | None:
    """Return what draws in the surprises' long tails, or None if they have none."""
    if not (squash := fit_squash(surprise, is_fine, TAIL_KEPT, is_short=is_short)):
        return None
    drawn_in = squash(surprise)
    return Tails(squash, drawn_in.mean(axis=0), np.where(is_fine, np.maximum(drawn_in.std(axis=0), 1e-6), 1))


def _fit_lag(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Return the matrix that foretells a row from the one before, and its errors on blocks that it was not fitted to.

    It is a ridge VAR(1) around each variable's own AR(1). The ridge is the one with the least held-out error.
    """
    blocks = np.array_split(np.arange(len(before)), BLOCKS)
    grams = np.array([before[block].T @ before[block] for block in blocks])
    crosses = np.array([before[block].T @ after[block] for block in blocks])

    def solve(gram: Floats, cross: Floats, count: int, ridge: float) -> Floats:
        own = np.clip(np.diag(cross) / np.maximum(np.diag(gram), 1e-9), -1, 1)
        own *= np.maximum(1 - 4 / np.maximum(count * own**2, 1e-9), 0)  # drop what is within two standard errors of 0
        rest = np.linalg.solve(gram + ridge * count * np.eye(len(own)), cross - gram * own)
        return np.asarray(np.diag(own) + rest)

    def errors(ridge: float) -> Floats:
        parts = []
        for block, gram, cross in zip(blocks, grams, crosses, strict=True):
            lag = solve(grams.sum(axis=0) - gram, crosses.sum(axis=0) - cross, len(before) - len(block), ridge)
            parts.append(after[block] - before[block] @ lag)
        return np.concatenate(parts)

    best = min(RIDGES, key=lambda ridge: np.log(np.square(errors(ridge)).mean(axis=0) + 1e-9).sum())
    return solve(grams.sum(axis=0), crosses.sum(axis=0), len(before), best), errors(best)


def _covariance(values: Floats) -> Floats:
    """Return the covariance about zero, with as much shrinkage as makes held-out blocks most likely."""
    count, k = values.shape
    scatter = values.T @ values
    shares = np.array(SHRINKAGES)[:, None]
    loss = np.zeros(len(shares))
    for block in np.array_split(values, BLOCKS):
        held = block.T @ block
        variances, axes = np.linalg.eigh((scatter - held) / (count - len(block)))
        shrunk = (1 - shares) * variances + shares
        loss += (len(block) * np.log(shrunk) + ((held @ axes) * axes).sum(axis=0) / shrunk).sum(axis=1)
    share = shares[loss.argmin(), 0]
    covariance: Floats = (1 - share) * scatter / count + share * np.eye(k)
    np.fill_diagonal(covariance, 1)  # constants too
    return covariance


def _covariance_of_sums(summed: Floats, if_independent: Floats, count: float) -> Floats:
    """Return the covariance of the windows' sums.

    It departs from that of independent rows only as far as `count` independent windows show more than chance would.
    """
    k, root = len(if_independent), _matrix_power(if_independent, 0.5)
    white = summed @ np.linalg.inv(root)
    seen = white.T @ white / len(white)
    spread = np.sqrt(np.maximum(np.diag(seen), 1e-9))
    logs, correlation = np.log(spread), seen / np.outer(spread, spread) - np.eye(k)
    logs[spread < 1e-3] = 0
    np.fill_diagonal(correlation, 0)
    spread = np.exp(logs * _beyond_chance(np.square(logs).sum(), k / (2 * count)))
    correlation *= _beyond_chance(np.square(correlation).sum(), k * (k - 1) / count)
    return np.asarray(root @ ((correlation + np.eye(k)) * np.outer(spread, spread)) @ root)


def _beyond_chance(seen: float, by_chance: float) -> float:
    """Return the share of a sum of squares that chance does not explain."""
    return max(1 - by_chance / seen, 0) if seen > 0 else 0


def _widened_for_steps(covariance: Floats, step: Floats) -> Floats:
    """Return the covariance with wider variances for variables that move in coarse steps.

    The first event of a rare flag or count would otherwise stand dozens of σ out.
    """
    variance = np.diag(covariance)
    return np.asarray(
        covariance + np.diag(np.maximum(step * np.maximum(1.25 * np.sqrt(variance), step / 12) - variance, 0))
    )


def _directions(
    baseline: ProcessBaseline, rows: int, covariance: Floats, known_faults: Floats
) -> tuple[Floats, Floats]:
    """Return the `whiten` and `directions` of a `Window` of so many rows, whose sums have this covariance."""
    k, whiten = len(covariance), _matrix_power(covariance, -0.5)
    # What a lasting shift of each variable adds to a window: all of it once, then what the lag does not foretell.
    shifts = (np.eye(k) - baseline.lag * (1 - 1 / rows)) / baseline.surprise_sigma
    precision = whiten @ whiten
    together = np.linalg.eigh(covariance)[1][:, -1:]  # the way a common cause moves them
    directions = np.hstack([precision @ shifts.T, np.eye(k), together, precision @ known_faults.T])
    return whiten, directions / np.sqrt(np.maximum(((covariance @ directions) * directions).sum(axis=0), 1e-18))


def _moments(values: Floats, freedom: Floats, least: float) -> Floats:
    """Return the mean and variance of mean squares, never tighter than normal data would be."""
    mean = np.maximum(values.mean(axis=0), least)
    return np.array([mean, np.maximum(values.var(axis=0), np.maximum(2 * mean**2 / freedom, 1e-12))])


def _matrix_power(matrix: Floats, exponent: float) -> Floats:
    """Raise a symmetric matrix to a power."""
    variances, axes = np.linalg.eigh(matrix)
    return np.asarray((axes * np.maximum(variances, 1e-12) ** exponent) @ axes.T)
