"""Running one selector on a stored table, in memory or in partitions."""

from typing import NamedTuple

import numpy as np

from coresift.files.parts import Parts
from coresift.jobs.partitions import first_round
from coresift.jobs.request import Request
from coresift.jobs.table import Table
from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import configured
from coresift.problem import Problem
from coresift.selectors.base import Selection, Selector, run_selector


class Choice(NamedTuple):
    rows: Indices
    """Ascending positions in the table's problem."""
    weights: Floats | None
    selector: Selector | None
    """Fitted. None if the partitions' own selections were final."""


class Chooser(NamedTuple):
    table: Table
    problem: Problem
    """The table's, as the model sees it."""
    selector: Selector
    request: Request

    def choose(self, rows: Indices, count: int | None, earlier: Selector | None = None) -> Choice:
        """From the ascending `rows`; with `earlier`, in the way that it settled on."""
        if isinstance(self.table.source, Parts):
            count = count or len(rows) // 10
            rows = first_round(
                self.table, self.table.source, rows, count, self.selector, self.request
            )
            if len(rows) == count:
                return Choice(rows, self.problem.take(rows).weights, None)
        problem = self.problem.take(rows)
        problem = problem.alone() if isinstance(self.table.source, Parts) else problem
        if earlier is None:
            size = {} if count is None else {"keep": count}
            selector = configured(self.selector, self.request.seed, **size)
            chosen = run_selector(selector, problem)
        else:
            selector = earlier._refit(problem)
            chosen = Selection(selector.sample_indices_, selector.sample_weight_)
        weights = chosen.weights
        if weights is not None and getattr(selector, "best_selector_", selector).gives_weights:
            # They stand for the whole table, not only the rows that the selector saw.
            weights = weights * np.where(
                problem.always_keep[chosen.rows], 1, len(self.problem) / len(rows)
            )
        return Choice(rows[chosen.rows], weights, selector)
