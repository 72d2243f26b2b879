"""Running the entrants, and scoring their rows."""

from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.learners.estimators import configured
from coresift.selectors.auto.entrants import Field
from coresift.selectors.auto.learner import Judged, Learner, Referee
from coresift.selectors.base import Selector, Table
from coresift.selectors.random_sample import stratified_order
from coresift.support.progress import Budget

# The entrants get this share of a time limit, since their rows have yet to be scored.
LATE = 0.7


class Winner(NamedTuple):
    name: str
    selector: Selector
    result: Judged


class Race:
    def __init__(self, field: Field, budget: Budget, seed: int, n_jobs: int | None) -> None:
        self._field, self._seed, self._n_jobs = field, seed, n_jobs
        self.budget = budget
        self.scores: dict[str, float] = {}
        self._hurried = False

    @property
    def timed_out(self) -> bool:
        return self._hurried or self.budget.timed_out

    def run(self, learner: Learner, count: int, referee: Referee) -> Winner:
        """Raises the estimator's own error if it can be scored on no entrant's rows."""
        selectors, subsets = {}, []
        for name in self._field.entrants:
            if name == "random" or self._in_time():
                selectors[name], rows = self.enter(name, learner.table, count)
                subsets.append(rows)
        results = dict(zip(selectors, learner.judge(subsets, referee), strict=True))
        self.budget.spend(len(results))
        self.scores = {name: result.score for name, result in results.items()}
        if learner.failure and max(self.scores.values()) == -np.inf:
            raise learner.failure
        # A tie goes to the later entrant, which knows more about the estimator.
        name = max(reversed(self.scores), key=self.scores.__getitem__)
        return Winner(name, selectors[name], results[name])

    def enter(self, name: str, table: Table, count: int) -> tuple[Selector, Indices]:
        """The fitted entrant, and exactly `count` rows."""
        seconds = self.budget.seconds_left()
        selector = configured(
            self._field.entrants[name],
            self._seed,
            keep=count,
            task=table.target.task,
            n_jobs=self._n_jobs,
            max_time=None if seconds is None else max(seconds / 2, 1e-3),
        )
        selector._fit(
            table.given,
            table.target.given,
            None,
            groups=None,
            after_fit=self._after_fit,
            in_time=self._in_time,
        )
        self._hurried |= getattr(selector, "timed_out_", False)
        rows = selector.sample_indices_
        if len(rows) < count:
            # EvoCore's `keep` is only an upper bound.
            order = stratified_order(table.target, np.random.default_rng(self._seed))
            rows = np.append(rows, order[~np.isin(order, rows)][: count - len(rows)])
        return selector, rows

    def _after_fit(self) -> bool:
        self.budget.spend(int(self._field.growth_is_counted))
        return self._in_time()

    def _in_time(self) -> bool:
        self._hurried |= self.budget.is_late(LATE)
        return not self.budget.is_late(LATE)
