"""Improving a selection by swaps that the validation rows approve."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.learners.fits import Fit
from coresift.problem.scaling import standardise
from coresift.selectors.auto.pool import Pool
from coresift.selectors.base import Context
from coresift.support.progress import Budget

# Fixed rather than one for each thread, so that the result does not depend on the threads.
BATCH = 2
FIRST_SWAP_SHARE = 0.12


def polish(rows: Indices, fit: Fit, budget: Budget, context: Context) -> tuple[Indices, Fit]:
    """The best of the study's candidates that the budget finds from `rows`, and their fit."""
    study, evaluations = context.study, budget.left
    if not evaluations or not 1 < len(rows) < len(study.candidates):
        return rows, fit
    start = np.searchsorted(study.candidates, rows)
    pool = Pool(study.training, replace(context, count=len(rows)), start)
    if not pool.has_time_for_neighbours():
        return rows, fit
    kept, swap = np.searchsorted(pool.rows, start), None
    [best] = study.evaluate([study.trial(pool.problem.take(kept))])
    while budget.left:
        swap = swap or _swapper(pool, kept, pool.predictions(fit))
        swaps = max(1, int(len(rows) * FIRST_SWAP_SHARE * budget.left / evaluations))
        subsets = [swap(swaps) for _ in range(min(BATCH, budget.left))]
        parts = [pool.problem.take(subset) for subset in subsets]
        fits = [study.fit(part) for part in parts]
        tried = study.evaluate([study.trial(part) for part in parts])
        budget.spend(len(subsets), max(scores.seconds for scores in tried))
        if tried[nth := int(np.argmax([scores.score for scores in tried]))].score > best.score:
            best, kept, fit, swap = tried[nth], subsets[nth], fits[nth], None
    return study.candidates[pool.rows[kept]], fit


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
