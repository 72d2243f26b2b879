"""The levels of effort that a search climbs, and how a setting is adapted to each."""

import math
import re
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from coresift.kernels.arguments import Floats
from coresift.learners.families import Booster, Kernel, Tree, own_family
from coresift.learners.parameters import (
    RATE,
    count_trees,
    innermost,
    learning_rate,
    parameters_of,
    with_fewer_trees,
)
from coresift.problem import Problem
from coresift.support.copying import copy_of
from coresift.tuning.space import Space

# So many settings show which kinds of model a space holds. One of at most this share of `n_iter`
# is tried in full, on all rows.
PROBES, SMALL_SPACE = 8, 1 / 6
# With less than this, a fit costs little less, and says little.
LEAST_ROWS, LEAST_CLASS_ROWS, LEAST_TREES = 400, 10, 10
# A booster's trees are merged up to the first rate. That hides its own, so the second is preferred:
# a higher one ends worse, and a lower one is slow for little gain.
CHEAP_RATE, USUAL_RATE, RATE_DISLIKE = 0.3, 0.06, 0.1
# On a share of the rows, these are multiplied by the share to this power. A model must be that
# much coarser to meet as much noise as it would on the whole table.
POWERS = {"max_depth": 0.2, "gamma": 0.3}
# Cheap trials are trusted, until they err, on these sizes and penalties of trees and kernels.
SIZES = r"num_leaves|max_(leaves|leaf_nodes|bins?|features|iter)|.*depth|n_estimators|iterations|C"
ORDINARY = SIZES + r"|(min|reg|l2|colsample)_.*|subsample.*|learning_rate|eta|gamma|epsilon"
# A size makes fits slow, so the top of its range must lower the loss by this share.
PRICE = 0.003


class Level(NamedTuple):
    rows: float = 1
    trees: float = 1
    """The share of the training rows, and the least share of a model's trees."""


# A boosted tree's cost has a floor, so few rows save little.
BY_RATE = (Level(0.3, 1 / 20), Level(1, 1 / 20))
BY_ROWS = (Level(0.05, 1 / 3), Level(0.25, 1 / 3))


class Plan(NamedTuple):
    levels: list[Level]
    """The last is the real one."""
    doubted: list[int]
    strengths: list[int]
    """Parameters that may only show on all rows, and a kernel's `C`, whose top few rows hide."""
    prices: Floats | float = 0
    dislikes: Floats | float = 0
    """What counts against each setting: as a share of its loss, and in the forecast's units."""


def with_setting(estimator: Any, setting: dict[str, Any]) -> Any:
    return copy_of(estimator).set_params(**copy_of(setting))


def make_plan(estimator: Any, space: Space, n_iter: int, training: Problem) -> Plan:
    examples = [with_setting(estimator, own) for own in space.settings[:PROBES]]
    rows, classes = len(training), training.target.n_classes
    least = max(LEAST_ROWS, LEAST_CLASS_ROWS * classes) / rows
    if classes and (rare := rows - np.bincount(training.target.labels).max()):
        least = max(least, min(3 * LEAST_CLASS_ROWS / rare, 0.5))
    if least > 0.5 or space.count <= max(2, SMALL_SPACE * n_iter):
        return Plan([Level()], [], [])
    is_by_rate = 0 < min(_rate(innermost(example)) for example in examples) <= CHEAP_RATE / 2
    ladder = BY_RATE if is_by_rate else BY_ROWS
    low, high = (Level(max(own.rows, least), own.trees) for own in ladder)
    levels = [low, high, Level()] if high.rows > 1.5 * low.rows else [high, Level()]
    names = [_own_name(name, examples[0]) for name in space.names]
    varied = np.flatnonzero(np.ptp(space.places, axis=0)).tolist()
    doubted = [nth for nth in varied if not re.fullmatch(ORDINARY, names[nth])]
    sizes = [nth for nth in varied if re.fullmatch(SIZES, names[nth]) and space.is_ordered[nth]]
    rate = next((name for name in space.names if name.rpartition("__")[2] in RATE), "")
    rates = np.array([(is_by_rate and own.get(rate)) or USUAL_RATE for own in space.settings])
    dislikes = RATE_DISLIKE * np.log2(abs(rates) / USUAL_RATE) ** 2
    strengths = [nth for nth in sizes if names[nth] == "C"]
    return Plan(levels, doubted, strengths, PRICE * space.places[:, sizes].sum(axis=1), dislikes)


def adapt(estimator: Any, level: Level) -> float:
    """Make it act on this level as it would on all rows, and return the share of its trees."""
    own, share = parameters_of(model := innermost(estimator)), 1.0
    if rate := _rate(model):
        trees = count_trees(own)
        fewer = min(math.ceil(trees * max(level.trees, rate / CHEAP_RATE)), trees)
        if (share := fewer / trees) < 1:
            model.set_params(**with_fewer_trees(own, fewer, rate / share))
        return share
    # The chances from a few trees are too coarse to tell what deep ones are worth.
    least = LEAST_TREES * (3 if is_classifier(model) else 1)
    if isinstance(own_family(model), Tree) and (trees := own.get("n_estimators", 0)) > least:
        share = max(level.trees, least / trees)
        model.set_params(n_estimators=round(share * trees))
    for name in POWERS.keys() & own.keys():
        if level.rows < 1 and isinstance(own[name], Real):
            scaled = own[name] * level.rows ** POWERS[name]
            model.set_params(**{name: math.ceil(scaled) if name == "max_depth" else scaled})
    return share


def _own_name(name: str, example: Any) -> str:
    """Empty, unless it is a parameter of a booster, a forest or a kernel model."""
    model, (owner, _, own) = innermost(example), name.rpartition("__")
    is_known = isinstance(own_family(model), Booster | Tree | Kernel)
    return own if is_known and example.get_params().get(owner, example) is model else ""


def _rate(model: Any) -> float:
    """A booster's, and 0 for any other model."""
    return learning_rate(parameters_of(model)) if isinstance(own_family(model), Booster) else 0
