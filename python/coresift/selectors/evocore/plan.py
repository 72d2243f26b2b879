"""Which sizes the guided search refines, and how it shares its evaluations among them.

The plan depends only on shapes, so that one seed gives one result. Costs are nominal seconds,
from operation counts at the rates of two ordinary cores.
"""

import math
from typing import NamedTuple

import numpy as np

from coresift.fitness.linear_scores import NUDGES
from coresift.fitness.ridge import HEAT_ROWS, BatchedRidge
from coresift.selectors.evocore.influence import CURVATURE_ROWS, SLOPE_ROWS
from coresift.selectors.evocore.swaps import LEAST_PRICED_REMOVAL, POOL_ROWS

SMALL_TABLE = 5000
OFFSPRING = 16
INFORMED_CHILDREN = 8
ESTIMATOR_EVALUATIONS = 1200
# Of the effort, with `keep`, what goes to that size; and what goes to the paper's operators.
KEEP_SHARE = 0.85
BREEDING_SHARE = 0.05


class Rung(NamedTuple):
    """One size, and how many steps of each kind it takes in the default budget."""

    size: int
    blind_children: int
    blind_steps: float
    informed_steps: float


class Plan(NamedTuple):
    rungs: list[Rung]
    breedings: float

    @property
    def evaluations(self) -> int:
        swaps = sum(
            rung.blind_steps * rung.blind_children + rung.informed_steps * INFORMED_CHILDREN
            for rung in self.rungs
        )
        return len(self.rungs) + math.ceil(swaps + self.breedings * OFFSPRING)


def is_nudged(ridge: BatchedRidge) -> bool:
    """On a small table the search would otherwise thread its boundary between single rows."""
    return bool(ridge.target.n_classes) and len(ridge.X) <= SMALL_TABLE


def plan_for_estimator(rows: int, sizes: tuple[int, int], concentrate: bool) -> Plan:
    evaluations = min(ESTIMATOR_EVALUATIONS, 4 * rows)
    rungs = []
    for size, share in _ladder(sizes, concentrate, ratio=2.0, most_rungs=5):
        steps = evaluations * share * (1 - BREEDING_SHARE) / INFORMED_CHILDREN
        rungs.append(Rung(size, INFORMED_CHILDREN, steps / 4, steps * 3 / 4))
    return Plan(rungs, evaluations * BREEDING_SHARE / OFFSPRING)


def plan_for_ridge(ridge: BatchedRidge, sizes: tuple[int, int], concentrate: bool) -> Plan:
    costs = _Costs(ridge)
    seconds = max(
        3.5 if is_nudged(ridge) else 2.0, math.sqrt(costs.rows * ridge.coefficients / 4e4)
    )
    seconds = min(seconds, 7.0 if costs.rows <= SMALL_TABLE else 60.0)
    rungs = []
    for size, share in _ladder(
        sizes, concentrate, ratio=2.0 if concentrate else 1.5, most_rungs=12
    ):
        informed = costs.guidance(size) + costs.step(size, INFORMED_CHILDREN)
        children = int(np.clip(1e-3 / costs.evaluation(size), 8, 48))
        blind = costs.step(size, children)
        # Blind swaps only keep up where many of them cost less than one informed step.
        blind_share = 0.6 if children > 8 else 0.3 if blind < 0.01 else 0.05
        effort = seconds * share * (1 - BREEDING_SHARE)
        # A small table has few swaps to try.
        swaps = costs.rows * min(size, 100) * 2 * share
        blind_steps = min(effort * blind_share / blind, 4 * swaps / children)
        informed_steps = min(effort * (1 - blind_share) / informed, swaps / 32)
        rungs.append(Rung(size, children, blind_steps, informed_steps))
    breedings = seconds * BREEDING_SHARE / (OFFSPRING * costs.evaluation(sizes[1]) + 1e-3)
    return Plan(rungs, min(breedings, costs.rows / 4))


def _ladder(
    sizes: tuple[int, int], concentrate: bool, ratio: float, most_rungs: int
) -> list[tuple[int, float]]:
    """Sizes spread logarithmically, the largest first, each with its share of the effort."""
    least, most = sizes
    count = min(most_rungs, 1 + math.ceil(math.log(most / least, ratio)))
    rungs = np.unique(np.geomspace(most, least, count).round().astype(int))[::-1].tolist()
    if concentrate and len(rungs) > 1:
        return [(most, KEEP_SHARE)] + [
            (size, (1 - KEEP_SHARE) / (len(rungs) - 1)) for size in rungs[1:]
        ]
    return [(size, 1 / len(rungs)) for size in rungs]


class _Costs:
    def __init__(self, ridge: BatchedRidge) -> None:
        self.rows, self._columns = ridge.X.shape
        classes = ridge.target.n_classes
        self._outputs = ridge.coefficients // (self._columns + 1)
        self._scored_rows = self.rows if classes else self._columns * 4
        self._scored_rows *= NUDGES if is_nudged(ridge) else 1
        self._is_raced = bool(ridge.heats)

    def evaluation(self, size: int, rows: int | None = None) -> float:
        order = min(size, self._columns)
        fit = size * self._columns * (order / 2 + 40) + order**3 / 3 + order**2 * self._outputs
        scoring = (rows or self._scored_rows) * (self._outputs * (self._columns + 5) + 8)
        return 4e-6 + fit / 2e10 + scoring / 5e10

    def step(self, size: int, children: int) -> float:
        if self._is_raced:
            return 5e-4 + children * self.evaluation(size, HEAT_ROWS) + 3 * self.evaluation(size)
        return 2e-4 + children * self.evaluation(size)

    def guidance(self, size: int) -> float:
        order, sample = min(size, self._columns), min(self.rows, SLOPE_ROWS)
        screened = min(self.rows, POOL_ROWS) + CURVATURE_ROWS
        products = (
            (size * order + screened * (2 * order + CURVATURE_ROWS + 100)) * self._columns
            + 2 * order**3
            + sample * (2 * (self._outputs + 10) * self._columns + 200 * self._outputs + 400)
            + screened * CURVATURE_ROWS * 60
        )
        return (5e-4 + products / 1.5e10) * (2 if size >= LEAST_PRICED_REMOVAL else 1)
