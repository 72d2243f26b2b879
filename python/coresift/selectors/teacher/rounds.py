"""Growing a selection, round by round, toward what the teacher knows.

`benches/large.py settings` measures the constants.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.rounds import Candidates
from coresift.learners.families import Booster
from coresift.learners.fits import Fit
from coresift.problem import Problem
from coresift.problem.strata import least_size
from coresift.selectors.teacher.goals import make_goal
from coresift.study import Study
from coresift.study.student import make_student

# The share of the rows that is drawn before any student is fitted. It is larger while it
# would be under so many rows, and for models that our students are less like than like boosters.
START_SHARE, MOST_START_SHARE, START_ROWS = 0.1, 0.25, 100
# A round predicts at most this many candidates for each row to keep, or else this many in all.
MOST_POOL_FACTOR, SMALL_POOL = 5, 15_000
# Many rows teach a model more than the teacher knows, so the choice narrows toward a plain draw.
# Where this share of the rows is kept, the better half of the candidates is added.
HALVED_SHARE = 0.4
# For a booster, this share of them, the runners-up, stays for the next round.
STAYING_SHARE = 0.3
# The share of earlier students in a candidate's prediction, which steadies it.
MEMORY = 0.5


class Rounds:
    """`kept` is in the order of choice, so each start of it is a good smaller selection."""

    def __init__(self, study: Study, problem: Problem, taught: Floats, count: int) -> None:
        self._problem, self._taught, self._learner = problem, taught, study.learner
        self._seed, self._rng = study.seed, np.random.default_rng(study.seed)
        self._is_boosted = isinstance(study.learner.family, Booster)
        weights = problem.weights
        self._weights = np.ones(len(problem)) if weights is None else weights / weights.mean()
        self.kept, self._stages = np.empty(0, np.intp), np.full(len(problem), -1)
        self.failures: list[Exception | None] = []
        """One entry for each round."""
        self.fit: Fit | None = None
        """Of the user's model on the rows as they were last checked."""
        self.aim_at(count)
        self._student = make_student(study, self._as_weighted(problem), count)
        self.start, first = self._start_rows(count), problem.always_keep
        first = first if problem.earlier is None else first | problem.earlier
        self.fill(max(self.start, least_size(problem.target, first)))

    @property
    def stages(self) -> Indices:
        """For each kept row, the round that added it, or 0."""
        return self._stages[self.kept]

    @property
    def weights(self) -> Floats | None:
        """The kept rows' own, on top of the table's."""
        return None

    @property
    def is_unbiased(self) -> bool:
        """Whether the rows, with their weights, stand for the table."""
        return False

    @property
    def checks(self) -> int:
        """The most fits of the user's model that `check` wants."""
        return 0

    def check(self, fits: int) -> None:
        """Mend the rows with the help of at most so many fits of the user's model."""

    def aim_at(self, count: int) -> None:
        """Make the later rounds suit a selection of this size."""
        self._count = count
        self._goal = make_goal(self._problem, self._taught, self._learner, count, self._seed)

    def sizes(self, rounds: int) -> Indices:
        """For reaching the aim in so many rounds, each of which adds the same share."""
        sizes = np.geomspace(len(self.kept), self._count, rounds + 1).round()
        return np.unique(sizes.astype(np.intp))[1:]

    def grow(self, size: int) -> None:
        """Fit a student, and add the best of a pool of candidates, up to `size` rows."""
        self._add_best(size)
        self._mark_stage()

    def trained_on(self) -> Problem:
        """The kept rows, as the user's model is to see them."""
        return self._as_weighted(self._problem.take(self.kept))

    def _as_weighted(self, part: Problem) -> Problem:
        return part

    def _mark_stage(self) -> None:
        self._stages[self.kept[self.stages < 0]] = len(self.failures)

    def _start_rows(self, count: int) -> int:
        rows = START_ROWS if self._is_boosted else count
        return max(round(max(START_SHARE * count, min(MOST_START_SHARE * count, rows))), 1)

    def _add_best(self, size: int) -> None:
        pool = self._draw(added := size - len(self.kept))
        self._choose(pool, self._guess(pool), added)

    def _draw(self, added: int) -> Indices:
        most = max(MOST_POOL_FACTOR * self._count, SMALL_POOL * self._is_boosted)
        return self._candidates.draw(min(round(self._choices * added), most))

    @property
    def _choices(self) -> float:
        """The candidates for each row that is added."""
        faded = 1 + (HALVED_SHARE * len(self._problem) / self._count) ** 2
        return min(self._learner.family.choices, faded)

    def _choose(self, pool: Indices, guesses: Any, added: int) -> None:
        guesses, gain = (None, None) if guesses is None else self._goal.read(pool, guesses)
        staying = int(STAYING_SHARE * len(pool)) * self._is_boosted
        self.kept = np.append(self.kept, self._candidates.choose(guesses, gain, added, staying))

    def _guess(
        self, pool: Indices, ask: Callable[[Indices, Indices], Floats] | None = None
    ) -> Floats | None:
        try:
            guesses = (ask or self._student.guesses)(np.sort(self.kept), pool)
        # A later, larger selection may suit the user's model. Until then the draw decides.
        except Exception as error:
            self.failures.append(error)
            return None
        self.failures.append(None)
        return guesses

    def fill(self, size: int) -> None:
        """Add rows without a fit: those that must be kept, one of each class, and drawn ones."""
        if (added := size - len(self.kept)) <= 0:
            return
        target = self._problem.target
        chances = target.weights_in_table(self._goal.first_chances) * self._weights
        keys = self._rng.exponential(size=len(chances)) / (chances + 1e-12)
        if self._problem.earlier is not None:
            keys[self._problem.earlier] = -2
        keys[self._problem.always_keep] = -2
        if target.n_classes:
            np.minimum.at(least := np.full(target.n_classes, np.inf), target.labels, keys)
            keys[(keys == least[target.labels]) & (keys >= 0)] = -1
        keys[self.kept] = np.inf
        rows = np.sort(np.argpartition(keys, added - 1)[:added])
        self.kept = np.append(self.kept, rows[np.argsort(keys[rows], kind="stable")])
        self._mark_stage()
        self._offer()

    def _offer(self) -> None:
        self._candidates = Candidates(
            self._goal.pool_chances, self._weights, self.kept, MEMORY, self._seed
        )
