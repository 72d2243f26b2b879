"""Improving a selection by swaps that the validation rows approve."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.learners.fits import Fit
from coresift.problem import Problem
from coresift.problem.scaling import standardise
from coresift.problem.splits import Split
from coresift.selectors.auto.pool import Pool
from coresift.selectors.base import Context
from coresift.support.progress import Budget
from coresift.support.threads import in_threads

# Fixed rather than one for each thread, so that the result does not depend on the threads.
BATCH = 2
FIRST_SWAP_SHARE = 0.12


def polish(
    rows: Indices, problem: Problem, split: Split, budget: Budget, context: Context
) -> Indices:
    """The best subset of the split's training rows that the budget finds from `rows`."""
    training, count, evaluations = np.sort(split.training), len(rows), budget.left
    if not evaluations or not 1 < count < len(training):
        return rows
    pool = Pool(
        problem.take(training), replace(context, count=count), np.searchsorted(training, rows)
    )
    if not pool.has_time_for_neighbours():
        return rows
    held_out = problem.take(split.validation if len(split.validation) else training)

    def attempt(subset: Indices) -> tuple[float, Fit, Indices]:
        fit = context.study.fit(pool.problem.take(subset))
        return fit.on(held_out).score, fit, subset

    first = best = attempt(np.searchsorted(training[pool.rows], rows))
    while budget.left:
        swap = _swapper(pool, best[2], pool.predictions(best[1].model))
        while budget.left:
            swaps = max(1, int(count * FIRST_SWAP_SHARE * budget.left / evaluations))
            subsets = [swap(swaps) for _ in range(min(BATCH, budget.left))]
            fittest = max(in_threads(attempt, subsets, context.n_jobs), key=lambda each: each[0])
            budget.spend(len(subsets), fittest[1].seconds + fittest[1].on(held_out).seconds)
            if fittest[0] > best[0]:
                best = fittest
                break
    return rows if best is first else training[pool.rows[best[2]]]


def _swapper(pool: Pool, kept: Indices, predicted: Floats | None) -> Callable[[int], Indices]:
    """A function that swaps so many of `kept` for promising rows, differently each time."""
    gains, cells = pool.gains(predicted), pool.cells(kept)
    worth, rng = _worth(pool, kept, cells), pool.rng

    def swap(count: int) -> Indices:
        costs = worth * rng.uniform(0.3, 1, len(kept))
        rest = pool.without_cheapest(kept, costs, min(count, len(gains) - len(kept)))
        chances = gains * rng.uniform(0.3, 1, len(gains))
        return np.append(rest, pool.best_additions(chances, kept, cells, len(kept) - len(rest)))

    return swap


def _worth(pool: Pool, kept: Indices, cells: Indices) -> Floats:
    """Low for a kept row that its nearest kept row stands in for, or that its cell contradicts."""
    gaps, places = knn(pool.points[kept], 1, n_jobs=pool.n_jobs)
    distances, mates = gaps[:, 0], places[:, 0]
    if not pool.target.n_classes:
        y = standardise(pool.target.values)[kept].reshape(len(kept), -1)
        spread = np.sqrt(pool.points.var(axis=0).sum())
        return np.abs(y - y[mates]).mean(axis=1) + distances / (spread or 1)
    labels = pool.target.labels
    agreement = np.bincount(cells, 2.0 * (labels == labels[kept][cells]) - 1, len(kept))
    return 0.5 + (agreement > 0) + (labels[kept] != labels[kept][mates])
