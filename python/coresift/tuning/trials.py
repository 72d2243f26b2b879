"""One setting, fitted and scored on one split at one level of effort."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.learners.estimators import trainable_order
from coresift.learners.learner import Learner
from coresift.learners.outputs import Recorded
from coresift.learners.scoring import Scorer
from coresift.problem import Problem
from coresift.problem.containers import take_per_row
from coresift.problem.whole_groups import whole_start
from coresift.support.copying import copy_of
from coresift.tuning.levels import Level, adapt, relative_cost
from coresift.tuning.stand_in import StandIn


class Outcome(NamedTuple):
    scores: dict[str, float]
    fit_time: float
    score_time: float
    error: Exception | None = None
    cost: float = 1
    """Of the setting on the whole table, up to a factor."""


def with_setting(estimator: Any, setting: Mapping[str, Any]) -> Any:
    return copy_of(estimator).set_params(**copy_of(dict(setting)))


class Fold:
    """A split of `problem`, whose training rows have an `order` of which every start is usable."""

    def __init__(
        self,
        problem: Problem,
        training: Indices,
        validation: Indices,
        estimator: Any,
        scorers: Mapping[str, Scorer],
        fit_params: dict[str, Any],
        seed: int,
    ) -> None:
        self._estimator, self._fit_params, self._seed = estimator, fit_params, seed
        self._problem, self._rows = problem, training
        self.training, self._validation = problem.take(training), problem.take(validation)
        self.stand_in: StandIn | None = None
        self._scorers = scorers
        self.order = trainable_order(estimator, self.training, np.random.default_rng(seed), seed)

    def use_stand_in(self) -> None:
        self.stand_in = StandIn(self._problem, self._estimator, self._rows, self._seed)

    def loss(self, metric: str, score: float) -> float:
        return self._scorers[metric].loss(score)

    def count_rows(self, level: Level) -> int:
        return round(level.rows * len(self.training))

    def run(self, setting: Mapping[str, Any], level: Level, threads: int) -> Outcome:
        """A failure is an outcome too."""
        estimator, test = with_setting(self._estimator, setting), self._validation
        scorers, start = self._scorers, time.perf_counter()
        try:
            cost = relative_cost(estimator)
            if not level.is_stand_in:
                adapt(estimator, level)
            learner = Learner(estimator, test.target, seed=self._seed, threads=threads)
            if level.is_stand_in and self.stand_in:
                model = self.stand_in.fitted(estimator, level.trees, test.positions)
            else:
                model = self._fit(learner, level)
            fitted = time.perf_counter()
            with learner.running(len(test)):
                outputs = Recorded(model, test.given)
                scores = {name: scorer.of_judged(outputs, test) for name, scorer in scorers.items()}
        except Exception as error:
            return Outcome(dict.fromkeys(scorers, np.nan), time.perf_counter() - start, 0, error)
        return Outcome(scores, fitted - start, time.perf_counter() - fitted, None, cost)

    def _fit(self, learner: Learner, level: Level) -> Any:
        rows = whole_start(self.order, self.training, self.count_rows(level))
        kept = self.training.take(np.sort(rows))
        params = {
            name: take_per_row(value, kept.positions, len(self._problem))
            for name, value in self._fit_params.items()
        }
        return learner.fit(kept, self.training, params)
