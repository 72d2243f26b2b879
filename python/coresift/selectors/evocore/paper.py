"""The search as published."""

import math

import numpy as np

from coresift.kernels.nsga2 import Evaluate, Front, SubsetSearch
from coresift.problem.target import Target
from coresift.selectors.evocore.front import Scored
from coresift.selectors.evocore.objective import Fitness
from coresift.support.progress import Budget


class PaperSearch:
    """NSGA-II from random subsets of the training rows, sized by equations 10 to 12."""

    def __init__(self, fitness: Fitness, target: Target, sizes: tuple[int, int]) -> None:
        self._fitness, self._target, self._sizes = fitness, target, sizes
        self._score: Evaluate = fitness.score
        digits = sizes[1] * math.log10(2)
        self._population, generations = int(max(100, digits)), int(max(100, digits / 2))
        self._offspring = 2 * self._population
        self.default_evaluations = self._population + self._offspring * generations

    def run(self, budget: Budget, seed: int, n_jobs: int | None) -> Front:
        return self._start(budget, seed, n_jobs).run()

    def choose(self, front: Scored) -> int:
        """The best on validation, and the smaller on a tie."""
        return int(np.argmax(front.validation))

    def _start(self, budget: Budget, seed: int, n_jobs: int | None) -> SubsetSearch:
        """Every subset holds every class."""
        score, target = self._score, self._target
        return SubsetSearch(
            lambda subsets: -score(subsets),
            budget,
            len(target.values),
            sizes=self._sizes,
            groups=target.labels if target.n_classes else None,
            population=self._population,
            offspring=self._offspring,
            seed=seed,
            n_jobs=n_jobs,
        )
