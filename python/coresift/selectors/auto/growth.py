"""Growing a selection where the estimator is wrong."""

from dataclasses import field
from typing import Any

import numpy as np

from coresift.kernels.arguments import Seed
from coresift.problem import Problem
from coresift.problem.strata import least_size
from coresift.problem.target import Task
from coresift.selectors.auto.pool import Pool
from coresift.selectors.base import Context, Selector
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator

START_SHARE = 0.4


@top_level_estimator
class Growth(Selector):
    """Start from representatives, then refit `rounds` times and add rows that mend mistakes."""

    keeps_classes = builds_around = keeps_sparse = takes_several_targets = True

    estimator: Any = field(default=None, kw_only=False)
    keep: float = 0.1
    rounds: int = 8
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None

    def choose(self, problem: Problem, context: Context) -> Selection:
        pool, count, self.n_rounds_ = Pool(problem, context), context.count, 0
        # Few rounds add too many rows at once unless they start later.
        share = max(START_SHARE, 0.8**self.rounds) if pool.has_time_for_neighbours() else 1
        least = least_size(problem.target, problem.always_keep)
        kept = pool.representatives(max(int(count * share), least))
        for rounds_left in range(self.rounds, 0, -1):
            if len(kept) == count:
                break
            start = context.deadline.elapsed
            predicted = pool.predictions(context.study.fit(pool.problem.take(kept)))
            self.n_rounds_ += 1
            steps = 1 if context.deadline.is_late(context.deadline.elapsed - start) else rounds_left
            more = -((len(kept) - count) // steps)
            added = pool.best_additions(pool.gains(predicted), kept, pool.cells(kept), more)
            kept = np.append(kept, added)
        return Selection(pool.rows[kept])
