"""Growing a selection where the estimator is wrong."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Indices, Seed
from coresift.selectors.auto.learner import Learner
from coresift.selectors.auto.terrain import Terrain
from coresift.selectors.base import Selector, Table, count_kept
from coresift.selectors.covering import represent
from coresift.tables.target import Task

START_SHARE = 0.4


class Growth(Selector):
    """Start from representatives, then refit `rounds` times and add rows that mend mistakes."""

    def __init__(
        self,
        estimator: Any,
        *,
        keep: float = 0.1,
        rounds: int = 8,
        task: Task = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.keep = keep
        self.rounds = rounds
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select(self, table: Table, seed: int, **options: Any) -> Indices:
        """The option `after_fit` is called after each fit, and returns whether to go on."""
        count = count_kept(self.keep, table)
        terrain = Terrain(table, self.estimator, count, seed, self.n_jobs)
        learner = Learner(self.estimator, terrain.table)
        # Few rounds add too many rows at once unless they start later.
        share = max(START_SHARE, 0.8**self.rounds)
        start = max(int(count * share), table.target.n_classes, 1)
        kept = represent(terrain.points, terrain.target, start, terrain.rng, self.n_jobs)
        for rounds_left in range(self.rounds, 0, -1):
            if len(kept) == count:
                break
            gains = terrain.gains(learner.predict(learner.fit(kept)))
            steps = rounds_left if options.get("after_fit", lambda: True)() else 1
            added = terrain.best_additions(
                gains, kept, terrain.cells(kept), -((len(kept) - count) // steps)
            )
            kept = np.append(kept, added)
        return terrain.rows[kept]
