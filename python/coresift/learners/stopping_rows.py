"""The rows on which a booster of kept rows stops early."""

import math
from copy import deepcopy
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.learners.class_weights import class_weights
from coresift.learners.families import family_of
from coresift.learners.fitting import LEAST_STOPPING_ROWS, STOPPING_SHARE
from coresift.problem import Problem
from coresift.problem.strata import places_in_class, random_places, stratified_order
from coresift.problem.whole_groups import random_group_order, whole_start

STOPPING_ROWS = 5000
# A selection of more than this share takes so many of the hard rows that the others are too easy
# to show when a model overfits.
MOST_KEPT_SHARE = 0.1
# A study fits many times on one table, and ordering a large one takes longer than a small fit.
_orders: WeakKeyDictionary[Problem, tuple[Indices, np.random.Generator]] = WeakKeyDictionary()


def stopping_rows(model: Any, problem: Problem, kept: Problem, is_evened: bool) -> Indices | None:
    """Rows that are not kept, or else a random sample, whose kept rows must not be trained on.

    The classes have their true shares. For rows that were evened out on purpose, and for a model
    with class weights, they have the shares that it learns, or its loss would mislead. None if
    there are too few.
    """
    target, least, (order, rng) = problem.target, STOPPING_SHARE * len(kept), _shuffled(problem)
    is_closed, most = np.isin(problem.positions, kept.positions), max(STOPPING_ROWS, least)
    if len(kept) > MOST_KEPT_SHARE * len(problem):
        is_closed, most, least = ~_random_part(problem, kept, rng), len(problem), 0
    order = order[~is_closed[order]]
    if target.n_classes and not problem.has_whole_groups:
        learnt = np.bincount(kept.target.labels, kept.weights, target.n_classes)
        # CatBoost weighs the classes of these rows itself.
        asked = 1 if family_of(model).library == "catboost" else class_weights(model, kept.target)
        is_tilted = is_evened or np.ptp(asked)
        sizes = asked * (learnt if is_tilted else target.table_sizes * (learnt > 0))
        shares, free = sizes / (sizes.sum() or 1), target.take(order).class_sizes
        # A class that is nearly all kept gives what it has.
        most = min(most, *((free + 1) / shares.clip(1e-9)))
        order = order[places_in_class(order, target) < np.ceil(most * shares)[target.labels[order]]]
    elif len(order):
        order = whole_start(order, problem, math.ceil(most))
    return np.sort(order) if len(order) >= max(least, LEAST_STOPPING_ROWS) else None


def _shuffled(problem: Problem) -> tuple[Indices, np.random.Generator]:
    """A random order of its rows or groups, and the stream from there on."""
    if problem not in _orders:
        rng = np.random.default_rng(0)
        if problem.has_whole_groups:
            _orders[problem] = random_group_order(problem, rng), rng
        else:
            _orders[problem] = stratified_order(problem.target, rng), rng
    order, rng = _orders[problem]
    return order, deepcopy(rng)


def _random_part(problem: Problem, kept: Problem, rng: np.random.Generator) -> np.ndarray:
    """True for a sample of whole groups, or of rows with their copies, that the fit can spare."""
    units = problem.originals if problem.groups is None else problem.groups
    places = random_places(problem.positions if units is None else units, rng)
    is_drawn = places < min(STOPPING_SHARE, STOPPING_ROWS / len(problem)) * places.max()
    is_needed = np.isin(problem.positions, kept.positions[kept.target.first_rows])
    return is_drawn & ~(is_needed | problem.always_keep)
