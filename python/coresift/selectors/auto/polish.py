"""Improving a selection by swaps that the validation rows approve."""

from collections.abc import Callable

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.selectors.auto.learner import Judged, Learner, Referee
from coresift.selectors.auto.terrain import Terrain
from coresift.support.progress import Budget
from coresift.tables.scaling import standardise

# Fixed rather than one for each thread, so that the result does not depend on the threads.
BROOD = 2
FIRST_SWAP_SHARE = 0.12


def polish(start: Judged, learner: Learner, referee: Referee, budget: Budget, seed: int) -> Judged:
    """The best subset of the learner's table that the budget finds from `start`."""
    estimator, count, evaluations = learner.estimator, len(start.rows), budget.left
    if not evaluations or not 1 < count < len(learner.table):
        return start
    terrain = Terrain(learner.table, estimator, count, seed, referee.n_jobs, including=start.rows)
    learner = Learner(estimator, terrain.table)
    best = start._replace(rows=np.searchsorted(terrain.rows, start.rows))
    while budget.left:
        swap = _swapper(terrain, best.rows, learner.predict(best.model))
        while budget.left:
            swaps = max(1, int(count * FIRST_SWAP_SHARE * budget.left / evaluations))
            brood = learner.judge([swap(swaps) for _ in range(min(BROOD, budget.left))], referee)
            budget.spend(len(brood))
            if (fittest := max(brood, key=lambda child: child.score)).score > best.score:
                best = fittest
                break
    return best._replace(rows=terrain.rows[best.rows])


def _swapper(
    terrain: Terrain, kept: Indices, predicted: np.ndarray | None
) -> Callable[[int], Indices]:
    """A function that swaps so many of `kept` for promising rows, differently each time."""
    gains, cells = terrain.gains(predicted), terrain.cells(kept)
    worth, rng = _worth(terrain, kept, cells), terrain.rng

    def swap(count: int) -> Indices:
        costs = worth * rng.uniform(0.3, 1, len(kept))
        rest = terrain.without_cheapest(kept, costs, min(count, len(gains) - len(kept)))
        chances = gains * rng.uniform(0.3, 1, len(gains))
        return np.append(rest, terrain.best_additions(chances, kept, cells, len(kept) - len(rest)))

    return swap


def _worth(terrain: Terrain, kept: Indices, cells: Indices) -> Floats:
    """Low for a kept row that its nearest kept row stands in for, or that its cell contradicts."""
    gaps, places = knn(terrain.points[kept], 1, n_jobs=terrain.n_jobs)
    distances, mates = gaps[:, 0], places[:, 0]
    if not terrain.target.n_classes:
        y = standardise(terrain.target.values)[kept]
        spread = np.sqrt(terrain.points.var(axis=0).sum())
        return np.abs(y - y[mates]) + distances / (spread or 1)
    labels = terrain.target.labels
    agreement = np.bincount(cells, 2.0 * (labels == labels[kept][cells]) - 1, len(kept))
    return 0.5 + (agreement > 0) + (labels[kept] != labels[kept][mates])
