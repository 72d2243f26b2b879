"""NSGA-II over subsets, minimising their size and their error."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coresift import _core
from coresift.kernels.arguments import (
    Floats,
    Indices,
    Seed,
    as_floats,
    check_count,
    check_seconds,
    draw_seed,
)
from coresift.kernels.subsets import Subsets
from coresift.support.memory import check_memory
from coresift.support.naming import top_level
from coresift.support.progress import Budget, Deadline, progress_bar
from coresift.support.threads import count_threads

# A generation is handed out in parts when it could hold more indices than this.
BATCH_ITEMS = 1 << 25
MOST_INDIVIDUALS = 1 << 24

Evaluate = Callable[[Subsets], Floats]


@top_level
class Front(NamedTuple):
    """The non-dominated subsets, the smallest first, and their errors."""

    subsets: list[Indices]
    errors: Floats


class SubsetSearch:
    """A population in Rust, an objective, and a budget that they spend."""

    def __init__(
        self,
        evaluate: Evaluate,
        budget: Budget,
        n_items: int,
        *,
        sizes: tuple[int, int],
        groups: ArrayLike | None,
        population: int,
        offspring: int,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        held, typical = min(population + offspring, budget.limit), min(sum(sizes) // 2, n_items)
        # A batch is copied for the objective, which may unpack it too.
        needed = 4 * held * typical + 16 * min(held * typical, BATCH_ITEMS) + 24 * n_items
        what = f"{held:,} subsets of about {typical:,} rows"
        check_memory(needed, what, "lower their number or their size")
        labels = None
        if groups is not None:
            labels = np.unique(groups, return_inverse=True)[1].ravel().astype(np.uint32)
        self._core = _core.Search(
            n_items, sizes, labels, population, offspring, seed, count_threads(n_jobs)
        )
        self._evaluate = evaluate
        self._budget = budget
        self._batch = max(2, BATCH_ITEMS // sizes[1])
        self._population, self._offspring = population, offspring

    def breed(self) -> None:
        """Run one generation of the paper's operators, or as much as the budget allows."""
        slots = self._offspring if self._core.generation else self._population
        while slots and (count := self._budget.batch(min(slots, self._batch))):
            self._tell(Subsets(*self._core.ask(count)))
            # Repeats are not evaluated but still count, or a tiny space would never finish.
            self._budget.spend(count)
            slots -= count

    def propose(self, families: list[Subsets]) -> list[tuple[Subsets, Floats]]:
        """Evaluate the caller's candidates in one batch, and let them into the population.

        Returns, for each family, the candidates that were new, and their errors. The caller
        charges the budget.
        """
        fresh = [Subsets(*self._core.propose(family)) for family in families]
        errors = self._tell(Subsets.join(fresh))
        ends = itertools.pairwise(itertools.accumulate((part.total for part in fresh), initial=0))
        return [(part, errors[start:stop]) for part, (start, stop) in zip(fresh, ends, strict=True)]

    def select(self) -> None:
        """End the generation now. Proposals can thus stand in for the random first one."""
        self._core.select()

    def run(self) -> Front:
        while self._budget.left:
            self.breed()
        return self.front()

    def front(self) -> Front:
        subsets, errors = self._core.front()
        return Front(Subsets(*subsets).unpack(), errors)

    def _tell(self, subsets: Subsets) -> Floats:
        errors = self._evaluate(subsets) if subsets.total else np.empty(0)
        self._core.tell(errors)
        return errors


def nsga2(
    evaluate: Callable[[list[Indices]], ArrayLike],
    n_items: int,
    *,
    min_size: int,
    max_size: int,
    groups: ArrayLike | None = None,
    population_size: int = 100,
    offspring_size: int | None = None,
    generations: int = 100,
    max_time: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Front:
    """Search for subsets of ``range(n_items)`` that are small and have a low error.

    Parameters
    ----------
    evaluate : callable
        Takes a list of sorted index arrays, normally a whole generation, and returns one error
        for each. NaN counts as the worst. No subset is passed twice.
    n_items : int
        The number of items to choose from.
    min_size, max_size : int
        Bounds on a subset's size.
    groups : array of shape (n_items,), optional
        Every subset holds at least one item of each group.
    population_size : int
        Individuals that survive a generation.
    offspring_size : int, optional
        Children in a generation. By default twice the population.
    generations : int
        Generations after the random first one.
    max_time : float, optional
        Stop after about this many seconds. The result then depends on the machine's speed.
    random_state : int, optional
    n_jobs : int, optional
        Threads for breeding. By default all cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    subsets : list of arrays
        The non-dominated subsets, the smallest first.
    errors : array
        Their errors.

    Examples
    --------
    >>> def miss(subsets):
    ...     return [abs(subset.sum() - 37) for subset in subsets]
    >>> front = nsga2(miss, 20, min_size=1, max_size=5, random_state=0)
    >>> [subset.tolist() for subset in front.subsets], front.errors.tolist()
    ([[19], [18, 19]], [18.0, 0.0])

    References
    ----------
    Deb, Pratap, Agarwal and Meyarivan, "A fast and elitist multiobjective genetic algorithm:
    NSGA-II", 2002, with the operators of Barbiero, Squillero and Tonda (see `EvoCore`).
    """
    population = check_count("population_size", population_size, most=MOST_INDIVIDUALS)
    offspring = 2 * population
    if offspring_size is not None:
        offspring = check_count("offspring_size", offspring_size, most=MOST_INDIVIDUALS)
    evaluations = population + offspring * check_count("generations", generations, least=0)
    seconds = check_seconds(max_time)
    with progress_bar("NSGA-II", verbose) as progress:
        return SubsetSearch(
            lambda subsets: as_floats("evaluate's result", evaluate(subsets.unpack())).ravel(),
            Budget(evaluations, Deadline(seconds), progress),
            check_count("n_items", n_items),
            sizes=(check_count("min_size", min_size), check_count("max_size", max_size)),
            groups=groups,
            population=population,
            offspring=offspring,
            seed=draw_seed(random_state),
            n_jobs=n_jobs,
        ).run()
