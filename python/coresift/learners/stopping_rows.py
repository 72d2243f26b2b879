"""The rows on which a booster of kept rows stops early."""

import math
from typing import Any

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.learners.class_weights import class_weights
from coresift.learners.families import family_of
from coresift.learners.fitting import LEAST_STOPPING_ROWS, STOPPING_SHARE
from coresift.problem import Problem
from coresift.problem.strata import places_in_class, stratified_order
from coresift.problem.whole_groups import random_group_order, whole_start

STOPPING_ROWS = 5000
# A selection of more than this share takes so many of the hard rows that the others are too easy
# to show when a model overfits.
MOST_KEPT_SHARE = 0.1


def stopping_rows(model: Any, problem: Problem, kept: Problem, is_evened: bool) -> Indices | None:
    """Rows that are not kept, or else a random sample, whose kept rows must not be trained on.

    The classes have their true shares. For rows that were evened out on purpose, and for a model
    with class weights, they have the shares that it learns, or its loss would mislead. None if
    there are too few.
    """
    rng, target, least = np.random.default_rng(0), problem.target, STOPPING_SHARE * len(kept)
    order = (
        random_group_order(problem, rng)
        if problem.has_whole_groups
        else stratified_order(target, rng)
    )
    is_closed, most = np.isin(problem.positions, kept.positions), max(STOPPING_ROWS, least)
    if len(kept) > MOST_KEPT_SHARE * len(problem):
        is_closed, most, least = ~_random_part(problem, kept, rng), len(problem), 0
    order = order[~is_closed[order]]
    if target.n_classes and not problem.has_whole_groups:
        learnt = np.bincount(kept.target.labels, kept.weights, target.n_classes)
        # CatBoost weighs the classes of these rows itself.
        asked = 1 if family_of(model).library == "catboost" else class_weights(model, kept.target)
        sizes = asked * (
            learnt if is_evened or np.ptp(asked) else target.table_sizes * (learnt > 0)
        )
        shares, free = sizes / (sizes.sum() or 1), target.take(order).class_sizes
        # A class that is nearly all kept gives what it has.
        most = min(most, *((free + 1) / shares.clip(1e-9)))
        order = order[places_in_class(order, target) < np.ceil(most * shares)[target.labels[order]]]
    elif len(order):
        order = whole_start(order, problem, math.ceil(most))
    return np.sort(order) if len(order) >= max(least, LEAST_STOPPING_ROWS) else None


def _random_part(problem: Problem, kept: Problem, rng: np.random.Generator) -> np.ndarray:
    """True for a sample of whole groups, or of rows with their copies, that the fit can spare."""
    units = next(
        own for own in (problem.groups, problem.originals, problem.positions) if own is not None
    )
    units = np.unique(units, return_inverse=True)[1]
    share = min(STOPPING_SHARE, STOPPING_ROWS / len(problem))
    is_drawn = rng.permutation(units.max() + 1)[units] < share * units.max()
    is_needed = np.isin(problem.positions, kept.positions[kept.target.first_rows])
    return is_drawn & ~(is_needed | problem.always_keep)
