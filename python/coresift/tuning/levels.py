"""The levels of effort that a search climbs, and how a setting is adapted to each."""

import math
from typing import Any, NamedTuple

import numpy as np

from coresift.learners.families import Booster, own_family
from coresift.learners.parameters import (
    LEAVES,
    count_trees,
    innermost,
    learning_rate,
    parameters_of,
    setting,
    with_fewer_trees,
)

# Below this many rows, a fit costs little less, and says little.
LEAST_ROWS, LEAST_CLASS_ROWS, LEAST_TRIALS = 400, 10, 2
# A booster's trees are not merged beyond this rate.
MOST_RATE, MOST_LEAVES = 0.55, 255
# On a share of the rows, these are multiplied by the share to this power. A model must be that
# much coarser to meet as much noise as it would on the whole table.
POWERS = {"max_depth": 0.2, "gamma": 0.45}


class Level(NamedTuple):
    trials: float
    """A share of `n_iter` in the tables below, and a count in a plan."""
    rows: float = 1.0
    trees: float = 1.0
    """Shares of the training rows, and of a booster's trees."""
    is_stand_in: bool = False
    """Whether our own booster is fitted in the estimator's place."""


# A tree's cost has a floor, so fewer rows save a booster little, and rank its settings badly.
WITH_STAND_IN = (Level(0.55, 1, 1 / 6, True), Level(0.06, 1, 1 / 3), Level(0.015))
# On fewer rows than this, the settings differ by less than that ladder can tell apart.
LARGE_ROWS = 100_000
WITH_CAREFUL_STAND_IN = (Level(0.8, 1, 1 / 3, True), Level(0.06, 1, 1 / 2), Level(0.015))
BOOSTER = (Level(0.4, 0.3, 1 / 8), Level(0.12, 1, 1 / 4), Level(0.015))
# A forest's time is nearly linear in the rows, so its finalists can afford all of them.
FOREST = (Level(0.3, 0.05), Level(0.08, 0.2), Level(0.05))
OTHERS = (Level(0.4, 0.05), Level(0.1, 0.14), Level(0.04, 0.35), Level(0.015))


def choose_ladder(kinds: set[str], stands_in: bool, rows: int) -> tuple[Level, ...]:
    if stands_in:
        return WITH_STAND_IN if rows >= LARGE_ROWS else WITH_CAREFUL_STAND_IN
    return BOOSTER if kinds == {"boosting"} else FOREST if kinds == {"forest"} else OTHERS


def plan_levels(ladder: tuple[Level, ...], trials: int, rows: int, classes: int) -> list[Level]:
    """With at most `trials` in all. A small table's levels are merged into larger ones."""
    least = max(LEAST_ROWS, LEAST_CLASS_ROWS * classes)
    if rows < 2 * least or trials < 4 * LEAST_TRIALS:
        return [Level(trials)]
    levels: list[Level] = []
    for level in ladder:
        count, share = level.trials * trials, max(level.rows, least / rows)
        if levels and level.rows < 1 and share < 1.5 * levels[-1].rows:
            count += levels.pop().trials
        if (count := round(count)) >= LEAST_TRIALS:
            levels.append(level._replace(trials=count, rows=share))
    return levels


def adapt(estimator: Any, level: Level) -> None:
    """Change it so that on this level it behaves most like it would on the whole table."""
    model = innermost(estimator)
    parameters, changes = parameters_of(model), {}
    if isinstance(own_family(model), Booster):
        if level.trees < 1:
            changes = dict(with_fewer_trees(parameters, *merged_trees(parameters, level.trees)))
    elif level.rows < 1:
        for name in POWERS.keys() & parameters.keys():
            if isinstance(value := parameters[name], int | float | np.number):
                scaled = value * level.rows ** POWERS[name]
                changes[name] = max(round(scaled), 1) if name == "max_depth" else scaled
    model.set_params(**changes)


def count_leaves(booster: Any) -> int:
    """About how many each tree has, up to our own booster's most."""
    parameters = parameters_of(booster)
    has_default_depth = own_family(booster).library in ("xgboost", "catboost")
    leaves = min(setting(parameters, LEAVES, 0) or MOST_LEAVES, MOST_LEAVES)
    if (depth := setting(parameters, ("max_depth", "depth"), 6 * has_default_depth)) <= 0:
        return leaves
    # A tree that may grow to a depth seldom fills it.
    return min(leaves, 2**depth, round(4 * 1.6**depth))


def relative_cost(estimator: Any) -> float:
    """Of a booster's fit, up to a factor. It is 1 for any other model."""
    if not isinstance(own_family(model := innermost(estimator)), Booster):
        return 1
    return max(count_trees(parameters_of(model)) * math.sqrt(count_leaves(model)), 1)


def merged_trees(parameters: dict[str, Any], share: float) -> tuple[int, float]:
    """A smaller number of trees, and the rate at which they get as far."""
    trees, rate = count_trees(parameters), learning_rate(parameters)
    fewer = min(trees, math.ceil(trees * max(share, rate / MOST_RATE)))
    return fewer, rate if fewer == trees else 1 - (1 - rate) ** (trees / fewer)
