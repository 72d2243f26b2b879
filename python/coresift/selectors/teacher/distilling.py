"""Rounds for rows that carry the teacher's predictions, and the tuning of those targets."""

from dataclasses import replace

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.boosting import Settings
from coresift.kernels.neighbours import knn
from coresift.learners.class_weights import as_asked
from coresift.learners.families import Booster, Neighbours
from coresift.learners.losses import SQUARED, Tweedie
from coresift.learners.outputs import chances_of, model_outputs
from coresift.learners.parameters import innermost
from coresift.learners.smooth import as_seen
from coresift.learners.trees import Trees
from coresift.problem import Problem
from coresift.problem.target import Target
from coresift.selectors.teacher.goals import Goal
from coresift.selectors.teacher.rounds import Rounds
from coresift.study import Study

# `benches/distilling.py` measures what these come to.
START_SHARE = 0.12
# A row is drawn in proportion to the student's excess loss on it, to this power.
GAP_POWER = 5
POOL_FACTOR, LEAST_POOL = 5, 20_000
# In a target's move, the share of a booster's miss on that row. The rest is the miss nearby, which
# alone counts for models that know their rows by heart.
OWN_SHARE = 0.5
# The model's misses on other rows are carried to the kept ones by a booster.
MISS_SETTINGS = Settings(trees=30, rate=0.3, leaves=63, penalty=5.0, least_rows=10, drawn_rows=8000)
MISSED_FACTOR, LEAST_MISSED_ROWS = 3, 12_000
LEAST_CHANCE, LONGEST_PUSH = 1e-4, 2


def check_distillable(problem: Problem) -> None:
    if problem.has_whole_groups or problem.target.columns > 1:
        raise ValueError("distilling takes one target, and neither a ranker nor whole groups")


class DistilRounds(Rounds):
    def __init__(self, study: Study, problem: Problem, taught: Floats, count: int) -> None:
        check_distillable(problem)
        self._study, self._range = study, (problem.target.values.min(), problem.target.values.max())
        self._asked = (
            as_asked(study.learner.estimator, problem, taught) if taught.ndim > 1 else taught
        )
        taught = taught if taught.ndim > 1 else taught.clip(*self._range)
        super().__init__(study, replace(problem, new_targets=taught), taught, count)

    def aim_at(self, count: int) -> None:
        target, self._count = self._problem.target, count
        # Where the teacher is unsure, a chance has more to tell.
        first = (
            np.sqrt(1 - self._taught.T.max(axis=0) + 1e-3)
            if target.n_classes
            else np.ones(len(self._taught))
        )
        self._goal = Goal(first, target.weights_in_table(first), None)

    def trained_on(self) -> Problem:
        """The kept rows, with targets under which the user's model predicts as the teacher does."""
        problem, study, aims = self._problem, self._study, self._on_link(self._taught)
        # Without weights a row only has its likeliest class, which a push could only falsify.
        if problem.target.n_classes and not self._learner.weight_parameter:
            return problem.take(self.kept)
        is_boosted = isinstance(self._learner.family, Booster)
        count = max(MISSED_FACTOR * len(self.kept), LEAST_MISSED_ROWS * (not is_boosted))
        lots = np.random.default_rng(self._seed).exponential(size=len(problem)) / (
            self._goal.pool_chances * self._weights + 1e-12
        )
        others = np.setdiff1d(np.argsort(lots)[:count], self.kept)
        seen, kept, pushed = (
            problem.take(rows := np.append(self.kept, others)),
            problem.take(self.kept),
            aims[self.kept],
        )
        for _ in range(self._learner.family.tuning_fits):
            try:
                model = study.fit(kept).model
            # Whoever trains on the rows will meet the error.
            except Exception:
                break
            with study.learner.running():
                outputs = model_outputs(model, seen.given, problem.target.classes)
            misses = self._misses(rows, outputs)
            pushed = pushed + self._at_kept_rows(seen, misses)
            kept = replace(kept, new_targets=self._off_link(pushed))
        return kept

    def _at_kept_rows(self, seen: Problem, misses: Floats) -> Floats:
        size = len(self.kept)
        if len(seen) < 2 * size or seen.is_wide_sparse:
            return misses[:size]
        if isinstance(self._learner.family, Neighbours):
            return self._from_neighbours(seen, misses)
        is_binary = self._problem.target.n_classes == 2
        values = misses[:, 1] if is_binary else misses
        table = replace(seen, target=Target(values, values, np.empty(0)), new_targets=None)
        trees, places = Trees(table, None, 1, SQUARED), np.arange(len(seen))
        [model] = trees.fit([(places[size:], places[:0])], MISS_SETTINGS, self._seed, 1)
        nearby = trees.outputs(trees.scores(model, places[:size], 1))
        nearby = np.column_stack([-nearby, nearby]) if is_binary else nearby
        return nearby + OWN_SHARE * isinstance(self._learner.family, Booster) * (
            misses[:size] - nearby
        )

    def _from_neighbours(self, seen: Problem, misses: Floats) -> Floats:
        """Each kept row answers for the misses on the rows that it helps to predict."""
        size, points = len(self.kept), as_seen(self._learner, seen, np.arange(len(self.kept)))
        k = min(getattr(innermost(self._learner.estimator), "n_neighbors", None) or 1, size)
        voters = knn(points[:size], k, queries=points, n_jobs=self._study.n_jobs)[1]
        sums = np.zeros_like(misses[:size])
        np.add.at(sums, voters.ravel(), np.repeat(misses, k, axis=0))
        return (sums.T / np.bincount(voters.ravel(), minlength=size).clip(1)).T

    def _misses(self, rows: Indices, outputs: Floats) -> Floats:
        aims = self._on_link(self._asked[rows])
        if not self._problem.target.n_classes:
            return aims - self._on_link(outputs)
        return (aims - self._on_link(chances_of(outputs))).clip(-LONGEST_PUSH, LONGEST_PUSH)

    def _on_link(self, values: Floats) -> Floats:
        if self._problem.target.n_classes:
            logs = np.log(values + LEAST_CHANCE)
            return logs - logs.mean(axis=1, keepdims=True)
        if self._learner.loss.has_log_link:
            return np.log(np.maximum(values, LEAST_CHANCE * self._taught.mean()))
        return values

    def _off_link(self, values: Floats) -> Floats:
        if self._problem.target.n_classes:
            return np.ascontiguousarray(chances_of(values))
        return (np.exp(values) if self._learner.loss.has_log_link else values).clip(*self._range)

    def _start_rows(self, count: int) -> int:
        return max(round(START_SHARE * count), 1)

    def _add_best(self, size: int) -> None:
        added = size - len(self.kept)
        pool = self._candidates.draw(
            min(self._learner.family.choices * added, max(POOL_FACTOR * self._count, LEAST_POOL))
        )
        gains = None
        if (outputs := self._guess(pool, self._student.outputs)) is not None:
            taught = self._taught[pool]
            if self._problem.target.n_classes:
                gaps = (np.square(np.sqrt(taught) - np.sqrt(chances_of(outputs)))).sum(axis=1)
            else:
                gaps = np.square((taught - outputs) / (np.abs(self._taught).max() or 1))
                if isinstance(loss := self._learner.loss, Tweedie):
                    gaps /= np.maximum(taught, 1e-300) ** loss.power
            gains = (gaps / (gaps.mean() or 1)) ** GAP_POWER / self._rng.exponential(size=len(pool))
        self.kept = np.append(self.kept, self._candidates.choose(gains, None, added, 0))
