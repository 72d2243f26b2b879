"""Rounds that add whole groups, by what the student has yet to learn from each."""

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.losses import RANK
from coresift.learners.ranking import ndcg_by_query
from coresift.problem.whole_groups import group_order, whole_start
from coresift.selectors.teacher.rounds import Rounds

# A group's rows pull the student in many directions, so the first fit needs more of them.
START_SHARE = 0.3
# A round predicts about this many rows for each that it adds.
CHOICES = 12


class GroupRounds(Rounds):
    def _start_rows(self, count: int) -> int:
        return max(round(START_SHARE * count), 1)

    def fill(self, size: int) -> None:
        self._extend(self._rng.random(self._problem.required_groups.max() + 1), size)
        self._mark_stage()

    def _add_best(self, size: int) -> None:
        groups, lots = (
            self._problem.required_groups,
            self._rng.random(self._problem.required_groups.max() + 1),
        )
        is_free = np.ones(len(groups), bool)
        is_free[self.kept] = False
        pool = np.flatnonzero(
            is_free & (lots[groups] * is_free.sum() <= CHOICES * (size - len(self.kept)))
        )
        merits = -1e30 * (1 + lots)
        if len(pool) and (guesses := self._guess(pool)) is not None:
            offered, numbers = np.unique(groups[pool], return_inverse=True)
            merits[offered] = np.nan_to_num(self._gains(pool, numbers, guesses), nan=-1e29)
        self._extend(merits, size)

    def _gains(self, pool: Indices, groups: Indices, guesses: Floats) -> Floats:
        if self._learner.loss != RANK:
            gains = self._goal.gains(pool, guesses) * self._weights[pool]
            return np.bincount(groups, gains) / np.bincount(groups)
        y = self._problem.target.values[pool]
        return ndcg_by_query(y, self._taught[pool], groups) - ndcg_by_query(y, guesses, groups)

    def _extend(self, merits: Floats, size: int) -> None:
        order = group_order(self._problem, merits)
        order = np.append(self.kept, order[~np.isin(order, self.kept)])
        self.kept = whole_start(order, self._problem, max(size, len(self.kept)))
