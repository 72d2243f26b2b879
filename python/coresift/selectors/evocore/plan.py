"""Which sizes the guided search refines, and how it shares its evaluations among them.

The plan depends only on shapes, so that one seed gives one result.
"""

import math
from typing import NamedTuple

import numpy as np

from coresift.learners.ridge import BatchedRidge
from coresift.selectors.evocore.costs import RidgeCosts

SMALL_TABLE = 5000
OFFSPRING = 16
INFORMED_CHILDREN = 8
# Of the effort, with `keep`, what goes to that size; and what goes to the paper's operators.
KEEP_SHARE = 0.85
BREEDING_SHARE = 0.05
# Neighbouring sizes differ by this factor, or by the finer one where ridge may choose its size.
SIZE_RATIO, FINE_SIZE_RATIO = 2.0, 1.5

ESTIMATOR_EVALUATIONS, ESTIMATOR_EVALUATIONS_PER_ROW = 1200, 4
ESTIMATOR_SIZES, ESTIMATOR_BLIND_SHARE = 5, 0.25

RIDGE_SIZES = 12
# Ridge's effort, in nominal seconds, is the root of its rows times its coefficients, over this.
CELLS_PER_SQUARED_SECOND = 4e4
LEAST_SECONDS, LEAST_NUDGED_SECONDS = 2.0, 3.5
MOST_SMALL_TABLE_SECONDS, MOST_MATCHED_SECONDS, MOST_SECONDS = 7.0, 30.0, 60.0
# For classes: the most effort that matching takes, and the swaps after which it gains little.
MATCHING_SHARE, LEAST_MATCHING_SWAPS, MATCHING_SWAPS_PER_ROW = 0.6, 4000, 4
# A blind step tries as many children as take this long, within bounds.
BLIND_STEP_SECONDS, LEAST_BLIND_CHILDREN, MOST_BLIND_CHILDREN = 1e-3, 8, 48
# Blind swaps only keep up where many of them cost less than one informed step. These are their
# shares of the effort where a step has more than the least children, is quick, and is slow.
CHEAP_BLIND_SHARE, QUICK_BLIND_SHARE, SLOW_BLIND_SHARE = 0.6, 0.3, 0.05
QUICK_STEP_SECONDS = 0.01
# A small table has few swaps to try: each row, for each of at most so many members.
MOST_COUNTED_MEMBERS = 100
BLIND_TRIES_PER_SWAP, SWAPS_PER_INFORMED_STEP, ROWS_PER_BREEDING = 8, 16, 4
BREEDING_OVERHEAD_SECONDS = 1e-3


class SizeSchedule(NamedTuple):
    """One size, and how many steps of each kind it takes in the default budget."""

    size: int
    blind_children: int
    blind_steps: float
    informed_steps: float
    matching_swaps: int = 0


class Schedule(NamedTuple):
    sizes: list[SizeSchedule]
    breedings: float

    @property
    def evaluations(self) -> int:
        swaps = sum(
            own.blind_steps * own.blind_children
            + own.informed_steps * INFORMED_CHILDREN
            + own.matching_swaps
            for own in self.sizes
        )
        return len(self.sizes) + math.ceil(swaps + self.breedings * OFFSPRING)


def is_nudged(ridge: BatchedRidge) -> bool:
    """On a small table the search would otherwise thread its boundary between single rows."""
    return bool(ridge.target.n_classes) and len(ridge.X) <= SMALL_TABLE


def plan_for_estimator(rows: int, bounds: tuple[int, int], concentrate: bool) -> Schedule:
    evaluations = min(ESTIMATOR_EVALUATIONS, ESTIMATOR_EVALUATIONS_PER_ROW * rows)
    sizes = []
    for size, share in _spread_sizes(bounds, concentrate, SIZE_RATIO, ESTIMATOR_SIZES):
        steps = evaluations * share * (1 - BREEDING_SHARE) / INFORMED_CHILDREN
        blind = steps * ESTIMATOR_BLIND_SHARE
        sizes.append(SizeSchedule(size, INFORMED_CHILDREN, blind, steps - blind))
    return Schedule(sizes, evaluations * BREEDING_SHARE / OFFSPRING)


def plan_for_ridge(ridge: BatchedRidge, bounds: tuple[int, int], concentrate: bool) -> Schedule:
    costs, rows = RidgeCosts(ridge, is_nudged(ridge)), len(ridge.X)
    seconds = math.sqrt(rows * ridge.coefficients / CELLS_PER_SQUARED_SECOND)
    seconds = max(seconds, LEAST_NUDGED_SECONDS if is_nudged(ridge) else LEAST_SECONDS)
    seconds = min(seconds, MOST_SMALL_TABLE_SECONDS if rows <= SMALL_TABLE else MOST_SECONDS)
    sizes, ratio = [], SIZE_RATIO if concentrate else FINE_SIZE_RATIO
    shares, matching = _spread_sizes(bounds, concentrate, ratio, RIDGE_SIZES), {}
    if ridge.target.n_classes > 1 and costs.aims() < MATCHING_SHARE * seconds:
        seconds = min(seconds, MOST_MATCHED_SECONDS)
        matching = _matching_swaps(costs, shares, MATCHING_SHARE * seconds)
        spent = sum(swaps * costs.exchange(size) for size, swaps in matching.items())
        # With two classes, F1 can peak far from a softmax model, and single swaps can get there.
        seconds -= spent if ridge.target.n_classes == 2 else MATCHING_SHARE * seconds
    for size, share in shares:
        informed = costs.guidance(size) + costs.step(size, INFORMED_CHILDREN)
        affordable = BLIND_STEP_SECONDS / costs.evaluation(size)
        children = int(np.clip(affordable, LEAST_BLIND_CHILDREN, MOST_BLIND_CHILDREN))
        blind = costs.step(size, children)
        if children > LEAST_BLIND_CHILDREN:
            blind_share = CHEAP_BLIND_SHARE
        else:
            blind_share = QUICK_BLIND_SHARE if blind < QUICK_STEP_SECONDS else SLOW_BLIND_SHARE
        effort = seconds * share * (1 - BREEDING_SHARE)
        swaps = rows * min(size, MOST_COUNTED_MEMBERS) * share
        blind_steps = min(effort * blind_share / blind, BLIND_TRIES_PER_SWAP * swaps / children)
        informed_steps = min(effort * (1 - blind_share) / informed, swaps / SWAPS_PER_INFORMED_STEP)
        matched = matching.get(size, 0)
        sizes.append(SizeSchedule(size, children, blind_steps, informed_steps, matched))
    breeding = OFFSPRING * costs.evaluation(bounds[1]) + BREEDING_OVERHEAD_SECONDS
    return Schedule(sizes, min(seconds * BREEDING_SHARE / breeding, rows / ROWS_PER_BREEDING))


def _matching_swaps(
    costs: RidgeCosts, shares: list[tuple[int, float]], seconds: float
) -> dict[int, int]:
    """Large sizes get more, and what a small size does not need goes to them too."""
    claims = {size: share * math.sqrt(size) for size, share in shares}
    swaps, most = {}, shares[0][1]
    for size, share in reversed(shares):
        needed = (LEAST_MATCHING_SWAPS + MATCHING_SWAPS_PER_ROW * size) * share / most
        affordable = seconds * claims[size] / sum(claims.values()) / costs.exchange(size)
        swaps[size] = int(min(needed, affordable))
        seconds -= swaps[size] * costs.exchange(size)
        del claims[size]
    return swaps


def _spread_sizes(
    bounds: tuple[int, int], concentrate: bool, ratio: float, most_sizes: int
) -> list[tuple[int, float]]:
    """Sizes spread logarithmically, the largest first, each with its share of the effort."""
    least, most = bounds
    count = min(most_sizes, 1 + math.ceil(math.log(most / least, ratio)))
    sizes = np.unique(np.geomspace(most, least, count).round().astype(int))[::-1].tolist()
    if concentrate and len(sizes) > 1:
        return [(most, KEEP_SHARE)] + [
            (size, (1 - KEEP_SHARE) / (len(sizes) - 1)) for size in sizes[1:]
        ]
    return [(size, 1 / len(sizes)) for size in sizes]
