"""NSGA-II whose population is also fed by annealed same-size swaps."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.nsga2 import Front
from coresift.kernels.subsets import Subsets
from coresift.learners.ridge import BatchedRidge
from coresift.problem.strata import stratified_order
from coresift.problem.target import Target
from coresift.selectors.evocore.front import Scored, choose_member
from coresift.selectors.evocore.matching import LEAST_ROUND_SWAPS, Matcher
from coresift.selectors.evocore.objective import Fitness
from coresift.selectors.evocore.paper import PaperSearch
from coresift.selectors.evocore.plan import (
    INFORMED_CHILDREN,
    MATCHING_SHARE,
    OFFSPRING,
    SizeSchedule,
    is_nudged,
    plan_for_estimator,
    plan_for_ridge,
)
from coresift.selectors.evocore.swaps import EstimatorSwaps, RidgeSwaps, Swaps
from coresift.support.progress import Budget

POPULATION = 48
# The starting temperature, as a share of the error that a typical swap adds.
FIRST_TEMPERATURE = 0.05


@dataclass
class Chain:
    """The subset that is being refined at one size."""

    plan: SizeSchedule
    subset: Indices
    error: float = math.inf

    def advance(self, children: Subsets, errors: Floats, allowance: float) -> None:
        """Move to the best child, even if it is a little worse."""
        if not children.total:
            return
        best, middle = int(errors.argmin()), len(errors) // 2
        typical_harm = abs(float(np.partition(errors, middle)[middle]) - self.error)
        slack = allowance * typical_harm if typical_harm < math.inf else 0
        if errors[best] <= self.error + slack:
            self.subset, self.error = children.member(best), float(errors[best])


class GuidedSearch(PaperSearch):
    def __init__(
        self, fitness: Fitness, target: Target, sizes: tuple[int, int], concentrate: bool
    ) -> None:
        super().__init__(fitness, target, sizes)
        self._population, self._offspring, self._concentrate = POPULATION, OFFSPRING, concentrate
        if isinstance(fitness, BatchedRidge):
            self._plan = plan_for_ridge(fitness, sizes, concentrate)
            self._score = fitness.nudged_score if is_nudged(fitness) else fitness.score
        else:
            self._plan = plan_for_estimator(len(target.values), sizes, concentrate)
        self.default_evaluations = self._plan.evaluations

    def run(self, budget: Budget, seed: int, n_jobs: int | None) -> Front:
        fitness, target, plan = self._fitness, self._target, self._plan
        self._budget, self._search = budget, self._start(budget, seed, n_jobs)
        self._rng = rng = np.random.default_rng([seed, 1])
        chains = [Chain(own, stratified_order(target, rng)[: own.size]) for own in plan.sizes]
        self._step([(chain, chain.subset[None]) for chain in chains])
        if isinstance(fitness, BatchedRidge):
            swaps: Swaps = RidgeSwaps(fitness, target, rng)
            self._match(fitness, chains)
        else:
            swaps = EstimatorSwaps(fitness, target, rng)
        self._search.select()
        rounds = max(
            plan.breedings, *(max(own.blind_steps, own.informed_steps) for own in plan.sizes)
        )
        for turn in itertools.count():
            if not budget.left:
                break
            proposals = []
            for chain in chains:
                own, children = chain.plan, []
                if _is_due(turn, own.informed_steps / rounds) and not budget.deadline.is_late():
                    children.append(swaps.informed(chain.subset, INFORMED_CHILDREN))
                if _is_due(turn, own.blind_steps / rounds):
                    children.append(swaps.blind(chain.subset, own.blind_children))
                proposals += [(chain, np.concatenate(children))] if children else []
            self._step(proposals)
            if _is_due(turn, plan.breedings / rounds):
                self._search.breed()
        return self._search.front()

    def choose(self, front: Scored) -> int:
        return choose_member(front, smallest_good=not self._concentrate)

    def _match(self, ridge: BatchedRidge, chains: list[Chain]) -> None:
        """Move each chain to the best subset that matches an aim, if that is better."""
        scale = min(1, self._budget.left / self.default_evaluations)
        swaps = [int(chain.plan.matching_swaps * scale) for chain in chains]
        if max(swaps) < LEAST_ROUND_SWAPS:
            return
        deadline = self._budget.deadline.part(MATCHING_SHARE)
        matcher = Matcher(ridge, self._budget, deadline, self._rng)
        for chain, own in zip(chains, swaps, strict=True):
            if own and not deadline.is_late():
                children = Subsets.from_matrix(matcher.candidates(chain.subset, own))
                chain.advance(*self._search.propose([children])[0], allowance=0)

    def _step(self, proposals: list[tuple[Chain, Indices]]) -> None:
        """Score several chains' children in one batch, and advance each chain."""
        budget, chains, families, tried = self._budget, [], [], 0
        for chain, children in proposals:
            if len(children := children[: budget.left - tried]):
                tried += len(children)
                chains.append(chain)
                families.append(Subsets.from_matrix(self._screen(children)))
        if chains:
            temperature = FIRST_TEMPERATURE * (1 - budget.share)
            for chain, (fresh, errors) in zip(chains, self._search.propose(families), strict=True):
                chain.advance(fresh, errors, temperature * self._rng.exponential())
        budget.spend(tried)

    def _screen(self, children: Indices) -> Indices:
        """On a large table, only the best child on a sample of rows is scored on them all."""
        if not self._fitness.samples or len(children) == 1:
            return children
        sample = int(self._rng.integers(len(self._fitness.samples)))
        return children[[self._fitness.score(Subsets.from_matrix(children), sample).argmax()]]


def _is_due(turn: int, rate: float) -> bool:
    """True on a share `rate` of all turns, evenly spaced."""
    return round((turn + 1) * rate) > round(turn * rate)
