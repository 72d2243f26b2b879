"""Rounds for rows that are trained on as they are, so that the model's mean prediction is right.

The student's mean steers each round. Where a small error in the mean would matter, the user's own
model has the last word: it is fitted on the rows, and some are swapped until its mean is right.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.outputs import model_outputs
from coresift.problem import Problem
from coresift.selectors.teacher.rounds import Rounds
from coresift.study import Study
from coresift.study.student import make_student

# The rows on which a student's mean is taken, and the model's.
STEERING_ROWS, CHECKED_ROWS = 4000, 20_000


class CentredRounds(Rounds, ABC):
    """A miss is how far the mean is too low, in a subclass's own terms."""

    checked_rows, _slack, _is_steered = CHECKED_ROWS, 1.0, True

    def __init__(self, study: Study, problem: Problem, taught: Floats, count: int) -> None:
        self._study, rng = study, np.random.default_rng([study.seed, 2])
        self._masses = problem.target.weights_in_table(problem.weights)
        if self._masses is None:
            self._masses = np.ones(len(problem))
        lots = rng.exponential(size=len(problem)) / (self._masses + 1e-300)
        self._typical = np.argsort(lots)[: self.checked_rows]
        super().__init__(study, problem, taught, count)

    @abstractmethod
    def _miss(self, outputs: Floats) -> Any:
        """From a model's outputs for a start of the typical rows."""

    @abstractmethod
    def _excess(self, miss: Any) -> float:
        """Its size, where 1 is as much as may be left."""

    @abstractmethod
    def _swap(self, miss: Any, outputs_for: Any) -> None:
        """Exchange kept rows for others that should make up for `miss`."""

    def _outputs(self, pool: Indices) -> tuple[Floats | None, Floats | None]:
        """The student's, for the pool and for typical rows."""
        asked = np.append(pool, self._typical[:STEERING_ROWS])
        if (outputs := self._guess(asked, self._student.outputs)) is None:
            return None, None
        return outputs[: len(pool)], outputs[len(pool) :]

    def mend(self, rows: Indices, fits: int, slack: float) -> None:
        """Check another method's rows, which may be off by `slack` times the tolerance."""
        self.kept, self._slack, self._is_steered = rows, slack, False
        self._offer()
        self.check(fits)

    def check(self, fits: int) -> None:
        problem, learner, best = self._problem, self._learner, (np.inf, self.kept)

        def outputs_for(rows: Indices) -> Floats:
            with learner.running():
                return model_outputs(fit.model, problem.take(rows).given, problem.target.classes)

        for left in reversed(range(min(fits, self.checks))):
            fit = self._study.fit(self.trained_on())
            try:
                miss = self._miss(outputs_for(self._typical))
            # Whoever trains on the rows will meet the error.
            except Exception:
                break
            if (excess := self._excess(miss)) < best[0]:
                best, self.fit = (excess, self.kept), fit
            if not excess > self._slack or not left:
                break
            self._swap(miss, outputs_for)
            self._mark_stage()
        if self.kept is not best[1]:
            self.kept = best[1]
            self._offer()
        # A student may build on the rows that it has seen, and some have left.
        self._student = make_student(self._study, self._as_weighted(problem), self._count)
