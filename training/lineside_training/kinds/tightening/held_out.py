"""Scores every curve by a model that was fitted without it."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from lineside.core.records import Floats
from lineside_training.estimators import folds
from lineside_training.estimators.progress import progress
from lineside_training.jobs.job import Job, TooFew
from lineside_training.kinds.tightening.scores.outline import as_if_fitted_to
from lineside_training.kinds.tightening.scores.scorer import NAMED_VOTES, OUTLINE, UNLIKENESS, Scorer
from lineside_training.kinds.tightening.views import AS_RECORDED, Mask

_FEWEST_TO_FIT = 5  # good curves outside a fold
_FEWEST_PARTS = 25  # for parts to stand in for groups
_MOST_MISLABELLED = 0.03  # of the good curves
_HARMLESS_MISLABELLED = 0.02  # of the faults: so few cannot have misled the forest
_ROUNDS = 3
_OUTLINE_COLUMN = UNLIKENESS.index(OUTLINE)


def fold_numbers(job: Job) -> folds.FoldNumbers:
    """Return each curve's fold. Without groups or parts these are blocks in time, as next week will differ too."""
    parts = [record.part for record in job.records]
    parts_are_groups = all(parts) and 1 < max(Counter(parts).values()) < len(parts) // _FEWEST_PARTS
    groups = parts if job.groups is None and parts_are_groups else job.groups
    if groups is not None:
        return folds.in_order(job.labels, groups, stretches_per_fold=len(groups))
    # Every label starts at the first fold, so that the good and the bad curves of one time are held out together.
    labels, numbers = np.array(job.labels), np.empty(len(job.labels), np.intp)
    for label in set(job.labels):
        numbers[labels == label] = folds.in_order(labels[labels == label])
    return numbers


def score_held_out(job: Job, views: Floats, kinds: NDArray[np.intp], trusted: Mask) -> tuple[Floats, Mask]:
    """Return the views of the scores, and `trusted` without the few good curves that look just like the faults."""
    fold, spare = fold_numbers(job), _MOST_MISLABELLED * trusted.sum()
    for _ in range(_ROUNDS):
        scores = _one_round(views, kinds, trusted, fold, job.seed)
        if not kinds.any():
            break
        vote = scores[AS_RECORDED, :, NAMED_VOTES].sum(axis=1)
        doubted = trusted & (vote > np.clip(np.quantile(vote[kinds > 0], 0.25), 0.5, 0.9))
        if doubted.sum() > spare:
            break
        trusted, spare = trusted & ~doubted, spare - doubted.sum()
        if doubted.sum() <= _HARMLESS_MISLABELLED * np.count_nonzero(kinds):
            break
    return scores, trusted


def _one_round(views: Floats, kinds: NDArray[np.intp], trusted: Mask, fold: folds.FoldNumbers, seed: int) -> Floats:
    """Score each fold's curves, in all their views, by a scorer that is fitted to the other folds."""
    faults = int(kinds.max())
    scores = np.zeros((*views.shape[:2], len(UNLIKENESS) + (faults + 1 if faults else 0)))
    for number in progress(np.unique(fold), "folds"):
        held = fold == number
        fitted_to = int((trusted & ~held).sum())
        if fitted_to < _FEWEST_TO_FIT:
            raise TooFew("the good curves are in one group, or nearly: add groups, or leave that column out")
        scorer = Scorer(views, trusted & ~held, np.where(held, 0, kinds), faults, seed)
        own = np.array([scorer(view[held]) for view in views])
        own[:, :, _OUTLINE_COLUMN] = as_if_fitted_to(own[:, :, _OUTLINE_COLUMN], fitted_to, int(trusted.sum()))
        scores[:, held] = own
    return scores
