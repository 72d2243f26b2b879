"""The search as published."""

import math
from functools import partial

import numpy as np

from coresift.kernels.nsga2 import Evaluate, Front, Search
from coresift.learners.subset_scores import Fitness
from coresift.problem.target import Target
from coresift.selectors.evocore.front import Scored
from coresift.support.progress import Budget


class PaperSearch:
    """NSGA-II from random subsets, sized by equations 10 to 12."""

    def __init__(self, fitness: Fitness, target: Target, sizes: tuple[int, int]) -> None:
        digits = sizes[1] * math.log10(2)
        population, generations = int(max(100, digits)), int(max(100, digits / 2))
        self.default_evaluations = population + 2 * population * generations
        self._start = partial(
            start_search, fitness.score, target, sizes, population, 2 * population
        )

    def run(self, budget: Budget, seed: int, n_jobs: int | None) -> Front:
        return self._start(budget, seed, n_jobs).run()

    def choose(self, front: Scored) -> int:
        """The best on validation, and the smaller on a tie."""
        return int(np.argmax(front.validation))


def start_search(
    score: Evaluate,
    target: Target,
    sizes: tuple[int, int],
    population: int,
    offspring: int,
    budget: Budget,
    seed: int,
    n_jobs: int | None,
) -> Search:
    """A search over the training rows in which every subset holds every class."""
    return Search(
        lambda subsets: -score(subsets),
        budget,
        len(target.values),
        sizes=sizes,
        groups=target.labels if target.n_classes else None,
        population=population,
        offspring=offspring,
        seed=seed,
        n_jobs=n_jobs,
    )
