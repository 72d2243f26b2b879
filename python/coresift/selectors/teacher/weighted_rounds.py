"""Rounds for a booster that gets weights: importance draws, tilted toward the student's mistakes.

Few rows gain most from the tilt. Many rows teach the model more than the teacher knows, so as their
share grows the tilt fades, and the draws become unbiased. `benches/league.py` measures the result.
"""

import math

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.rounds import ClassGain
from coresift.problem import Problem
from coresift.selectors.importance import inclusion_chances
from coresift.selectors.teacher.goals import CHANCE_FLOOR, Goal, make_goal
from coresift.selectors.teacher.rounds import MEMORY, Rounds
from coresift.study import Study
from coresift.study.student import make_student

# From this share of the rows on, chances are in proportion to the teacher's errors. Below it, they
# follow a lower power of those, and a higher one of the gains.
FULL_SHARE, FADING = 0.4, 0.3
# From the first share on, these rounds do better than plain ones if a correction follows, and from
# the second on they need none.
LEAST_SHARE, UNBIASED_SHARE = 0.08, 0.2
# Added to every row's error, as a share of their mean, so that no weight is huge.
FLOOR = 0.25
# A round adds at most this share to the rows, each from among so many.
MOST_GROWTH, CHOICES = 0.35, 60
START_SHARE = 0.3


class WeightedRounds(Rounds):
    """A row's weight is the inverse of the chance that untilted draws would have given it."""

    def __init__(self, study: Study, problem: Problem, taught: Floats, count: int) -> None:
        self._study, self._guesses = study, np.full(len(problem), np.nan)
        super().__init__(study, problem, taught, count)

    @property
    def is_unbiased(self) -> bool:
        return len(self.kept) >= UNBIASED_SHARE * len(self._problem)

    @property
    def weights(self) -> Floats:
        """Unbiased ones sum to the table's. With smaller ones, a penalty steadies few rows."""
        weights = self._row_weights()[self.kept]
        return weights / weights.mean() ** (1 - self._power)

    def trained_on(self) -> Problem:
        kept = self._problem.take(self.kept)
        return kept.weighted(self.weights * (1 if kept.weights is None else kept.weights))

    def aim_at(self, count: int) -> None:
        problem, target, self._count = self._problem, self._problem.target, count
        self._fullness = count / len(problem) / FULL_SHARE
        self._power = min(self._fullness, 1) ** FADING
        if target.n_classes:
            beliefs = self._taught[np.arange(len(problem)), target.labels]
            goal, errors = Goal(beliefs, beliefs, ClassGain(beliefs, CHANCE_FLOOR)), 1 - beliefs
        else:
            goal = make_goal(problem, self._taught, self._learner, count, self._seed)
            errors = np.abs(goal.loss.gradients(goal.gain.targets, goal.gain.teacher))
        usual = np.average(errors, weights=target.stands_for) or 1
        sizes = (errors + FLOOR * usual) ** self._power
        self._goal = goal._replace(first_chances=sizes)
        self._masses = target.weights_in_table(sizes) * (self._weights + 1e-12)

    def sizes(self, rounds: int) -> Indices:
        growth = math.log(1 + MOST_GROWTH * self._power)
        return super().sizes(min(rounds, round(math.log(self._count / len(self.kept)) / growth)))

    def _start_rows(self, count: int) -> int:
        return max(round(START_SHARE * self._power * count), 1)

    def _add_best(self, size: int) -> None:
        before, after = (inclusion_chances(self._masses, own) for own in (len(self.kept), size))
        # Pareto sampling: the least keys are drawn, and dividing a key multiplies the row's odds.
        lots, added = self._rng.random(len(after)), size - len(self.kept)
        keys = lots / (1 - lots) * (1 - after) / (after - before + 1e-300)
        keys[self.kept] = np.inf
        offered = min(CHOICES * added, len(keys) - len(self.kept))
        pool = np.sort(np.argpartition(keys, offered - 1)[:offered])
        odds = self._tilts(pool, (after - before)[pool])
        self.kept = np.append(self.kept, pool[np.argsort(keys[pool] / odds)[:added]])

    def _tilts(self, pool: Indices, chances: Floats) -> Floats | float:
        problem = self._problem.weighted(self._row_weights() * self._weights)
        self._student = make_student(self._study, problem, self._count)
        if (new := self._guess(pool)) is None:
            return 1.0
        earlier = self._guesses[pool]
        self._guesses[pool] = new = np.where(np.isnan(earlier), new, new + MEMORY * (earlier - new))
        gains = np.nan_to_num(self._goal.gains(pool, new)).clip(0)
        gains = (gains / (gains.max() or 1)) ** (1 / self._power)
        return gains + self._fullness**2 * np.average(gains, weights=chances + 1e-300) + 1e-100

    def _row_weights(self) -> Floats:
        chances = inclusion_chances(self._masses, len(self.kept))
        chances[self._problem.always_keep] = 1
        return self._problem.target.weights_in_table(1 / chances)

    def _offer(self) -> None:
        """The draws need no candidates of the kernel's."""
