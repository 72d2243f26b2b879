"""Improving a selection by swaps that the validation rows approve."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.progress import Budget
from coresift.selectors.auto.learner import Learner
from coresift.selectors.auto.terrain import Terrain
from coresift.selectors.base import Table
from coresift.tables.features import standardise

# Fixed rather than one for each thread, so that the result does not depend on the threads.
BROOD = 2
FIRST_SWAP_SHARE = 0.12


def polish(
    terrain: Terrain,
    learner: Learner,
    kept: Indices,
    start: tuple[float, Any],
    validation: Table,
    scoring: Any,
    budget: Budget,
) -> tuple[Indices, float]:
    """The best subset found from `kept`, whose score and model are `start`, and its score."""
    (score, model), rng, evaluations = start, terrain.rng, budget.left
    while budget.left:
        gains, cells = terrain.gains(learner.predict(model)), terrain.cells(kept)
        worth = _worth(terrain, kept, cells)
        while budget.left:
            swaps = max(1, int(len(kept) * FIRST_SWAP_SHARE * budget.left / evaluations))
            swaps = min(swaps, len(gains) - len(kept))
            brood = []
            for _ in range(min(BROOD, budget.left)):
                rest = terrain.without_cheapest(kept, worth * rng.uniform(0.3, 1, len(kept)), swaps)
                chances = gains * rng.uniform(0.3, 1, len(gains))
                brood.append(
                    np.append(
                        rest, terrain.best_additions(chances, kept, cells, len(kept) - len(rest))
                    )
                )
            results = learner.judge(brood, validation, scoring, terrain.n_jobs)
            budget.spend(len(brood))
            best = int(np.argmax([score for score, _ in results]))
            if results[best][0] > score:
                kept, (score, model) = brood[best], results[best]
                break
    return kept, score


def _worth(terrain: Terrain, kept: Indices, cells: Indices) -> Floats:
    """Low for a kept row that its nearest kept row stands in for, or that its cell contradicts."""
    gaps, places = knn(terrain.points[kept], 1, n_jobs=terrain.n_jobs)
    distances, mates = gaps[:, 0], places[:, 0]
    if not terrain.target.n_classes:
        y, spread = (
            standardise(terrain.target.values)[kept],
            np.sqrt(terrain.points.var(axis=0).sum()),
        )
        return np.abs(y - y[mates]) + distances / (spread or 1)
    labels = terrain.target.labels
    agreement = np.bincount(cells, 2.0 * (labels == labels[kept][cells]) - 1, len(kept))
    return 0.5 + (agreement > 0) + (labels[kept] != labels[kept][mates])
