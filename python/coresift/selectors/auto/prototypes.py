"""Swaps for nearest-neighbour models, whose effect can be priced without a fit."""

from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices, Seed
from coresift.kernels.neighbours import knn
from coresift.learners.parameters import innermost
from coresift.problem import Problem
from coresift.problem.scaling import scale_to_unit
from coresift.problem.target import Task
from coresift.selectors.auto.pool import Pool
from coresift.selectors.base import Context, Selector
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator

# As many rounds as this many operations in their searches allow.
OPERATIONS, LEAST_ROUNDS, MOST_ROUNDS = 60_000_000_000, 8, 30
FIRST_SWAP_SHARE = 0.1
# A candidate is priced on the rows that have it among this many neighbours, at most.
MOST_NEIGHBOURS, MOST_PAIRS = 100, 10_000_000


class Votes(NamedTuple):
    """For each row, its k + 1 nearest kept rows other than itself."""

    distances: Floats
    places: Indices
    misses: Floats
    total: Floats
    """The first k misses' sum, whose square is the row's loss."""


@top_level_estimator
class Prototypes(Selector):
    """Start from representatives, then swap the least useful for the rows that would help most."""

    keeps_classes = builds_around = keeps_sparse = True

    estimator: Any = field(default=None, kw_only=False)
    keep: float = 0.1
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None

    def choose(self, problem: Problem, context: Context) -> Selection:
        count, k = context.count, innermost(context.required_learner.estimator).n_neighbors
        pool = Pool(problem, context)
        points, target, rows = pool.points, pool.target, len(pool.rows)
        kept = pool.representatives(count)
        if not k + 2 <= count < rows or not pool.has_time_for_neighbours():
            return Selection(pool.rows[kept])
        y = target.values if target.n_classes else scale_to_unit(target.values)

        def misses_of(others: Indices) -> Floats:
            return (y[others] != y[:, None]) * 1.0 if target.n_classes else y[others] - y[:, None]

        def count_votes(kept: Indices) -> Votes:
            distances, places = knn(points[kept], k + 2, queries=points, n_jobs=context.n_jobs)
            is_self = kept[places] == np.arange(rows)[:, None]
            others = np.argsort(is_self, axis=1, kind="stable")[:, : k + 1]
            places = np.take_along_axis(places, others, 1)
            misses = misses_of(kept[places])
            return Votes(
                np.take_along_axis(distances, others, 1), places, misses, misses[:, :k].sum(axis=1)
            )

        width = min(
            rows - 1, MOST_NEIGHBOURS, 2 * k * rows // count + 10, max(MOST_PAIRS // rows, 5)
        )
        gaps, candidates = knn(points, width, n_jobs=context.n_jobs)
        offers, best, least_loss = misses_of(candidates), kept, np.inf
        rounds = min(max(OPERATIONS // (points.size * count), LEAST_ROUNDS), MOST_ROUNDS)
        for share in np.linspace(FIRST_SWAP_SHARE, 0, rounds):
            distances, places, misses, total = count_votes(kept)
            if total @ total < least_loss:
                best, least_loss = kept, float(total @ total)
            if context.deadline.is_late():
                break
            # A new row displaces the k-th vote of each row that it is nearer to.
            savings = total[:, None] ** 2 - ((total - misses[:, k - 1])[:, None] + offers) ** 2
            savings *= gaps < distances[:, k - 1, None]
            gains = np.bincount(candidates.ravel(), savings.ravel(), rows).astype(float)
            kept = np.append(
                kept, pool.best_additions(gains, kept, places[:, 0], max(1, int(count * share)))
            )
            # A dropped row's votes pass to the next in line.
            _, places, misses, total = count_votes(kept)
            losses = (total[:, None] - misses[:, :k] + misses[:, k:]) ** 2 - total[:, None] ** 2
            costs = np.bincount(places[:, :k].ravel(), losses.ravel(), len(kept))
            # Twins are each cheap to drop, but not both.
            ranks = np.lexsort((pool.rng.random(len(kept)), costs)).argsort()
            is_spared = ranks > ranks[places[kept, 0]]
            kept = pool.without_cheapest(kept, ranks + len(kept) * is_spared, len(kept) - count)
        return Selection(pool.rows[best])
