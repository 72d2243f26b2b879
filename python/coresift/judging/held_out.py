"""Scoring selections on rows that played no part in choosing them."""

from typing import Any, NamedTuple

import numpy as np

from coresift.judging.timing import fits_within
from coresift.learners.calibration import Correction, model_outputs
from coresift.learners.learner import Learner, Trial
from coresift.problem import Problem
from coresift.problem.strata import stratified_order
from coresift.selectors.base import Selection

RANDOM_SAMPLES = 5


class HeldOutTest(NamedTuple):
    """Selections are from `candidates`, and `test` only scores them."""

    learner: Learner
    candidates: Problem
    test: Problem
    seed: int

    def trial(self, selection: Selection) -> Trial:
        kept = self.candidates.take(selection.rows).weighted(selection.weights)
        return self.learner.trial(kept, self.test)

    def score(self, selection: Selection) -> float:
        return self.trial(selection).score

    def correction(self, model: Any) -> Correction:
        with self.learner.running():
            outputs = model_outputs(model, self.test.given, self.test.target.classes)
        return Correction.fit(outputs, self.test.target, self.test.weights)

    def random_scores(self, count: int) -> list[float]:
        return [self.score(self.sample(count, number)) for number in range(RANDOM_SAMPLES)]

    def whole_score(self, seconds: float) -> float | None:
        """None if smaller fits predict that it would take over `seconds`."""
        if not fits_within(seconds, self.learner, self.candidates, self.test, self.seed):
            return None
        return self.learner.trial(self.candidates, self.test).score

    def sample(self, count: int, number: int) -> Selection:
        order = stratified_order(self.candidates.target, np.random.default_rng([self.seed, number]))
        rows, weights = np.sort(order[:count]), self.candidates.weights
        return Selection(rows, None if weights is None else weights[rows])
