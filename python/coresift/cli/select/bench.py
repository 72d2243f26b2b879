"""One selection from a command's table, and the trials that judge it."""

from argparse import Namespace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from coresift.cli.methods import Model
from coresift.cli.problem import Problem
from coresift.cli.select.partitions import first_round
from coresift.evaluation.trial import run_trial
from coresift.files.parts import Parts
from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import takes_weights
from coresift.selectors.base import Selector, Table
from coresift.selectors.greedy import GreedyCoreset
from coresift.selectors.random_sample import stratified_order
from coresift.selectors.split import hold_out
from coresift.tables.features import TableEncoder

ENCODER_ROWS = 200_000
RANDOM_SAMPLES = 5


class Selection(NamedTuple):
    rows: Indices
    weights: Floats | None
    selector: Selector | None
    """None if the partitions' own selections were final."""


class Bench:
    """A problem and a model. Rows are selected from `candidates`, and `held` only scores them."""

    def __init__(
        self, problem: Problem, model: Model, candidates: Indices, held: Indices, options: Namespace
    ) -> None:
        self.problem, self.model, self._options = problem, model, options
        self.candidates, self.held = candidates, held
        self._encoder = None
        if not model.takes_frames:
            sample = candidates[:: 1 + len(candidates) // ENCODER_ROWS]
            self._encoder = TableEncoder().fit(problem.features(sample))

    @cached_property
    def test(self) -> Table:
        return self._table(self.held)

    def select(self, selector: Selector, count: int | None) -> Selection:
        problem, rows, seed = self.problem, self.candidates, self._options.seed
        if isinstance(problem.source, Parts):
            count = count or len(rows) // 10
            rows = first_round(problem, problem.source, rows, count, selector, self._options)
            if len(rows) == count:
                return Selection(rows, self._weights_of(rows), None)
        table, selector = self._table(rows), clone(selector)
        if count is not None:
            selector.set_params(keep=count)
        groups = None if problem.groups is None else problem.groups[rows]
        extra: dict[str, Any] = {}
        if has_fit_parameter(selector, "groups"):
            extra["groups"] = groups
            if problem.times is not None:
                split = hold_out(
                    table.target, min(len(rows) // 5, 10_000), seed, groups, problem.times[rows]
                )
                selector.set_params(cv=[(np.sort(split.training), split.validation)])
        selector.fit(table.given, table.target.given, self._weights_of(rows), **extra)
        weights = selector.sample_weight_
        if weights is not None and isinstance(selector, GreedyCoreset):
            # They stand for the whole table, not only the rows that the selector saw.
            weights = weights * len(problem) / len(rows)
        return Selection(rows[selector.sample_indices_], weights, selector)

    def sample(self, count: int, number: int) -> Selection:
        rng = np.random.default_rng([self._options.seed, number])
        order = stratified_order(self.problem.target.take(self.candidates), rng)
        rows = np.sort(self.candidates[order[:count]])
        return Selection(rows, self._weights_of(rows), None)

    def score(self, selection: Selection) -> float:
        """With the weights only if they are written out, since that is how the user will train."""
        model, kept = self.model, self._table(selection.rows)
        is_weighted = self.problem.weight_name and takes_weights(model.estimator)
        weights, seed = selection.weights if is_weighted else None, self._options.seed
        return run_trial(model.estimator, model.scoring, seed, kept, weights, self.test).score

    def random_scores(self, count: int) -> list[float]:
        return [self.score(self.sample(count, number)) for number in range(RANDOM_SAMPLES)]

    def _table(self, rows: Indices) -> Table:
        features = self.problem.features(rows)
        return Table(
            self._encoder.transform(features) if self._encoder else features,
            self.problem.target.take(rows),
        )

    def _weights_of(self, rows: Indices) -> Floats | None:
        return None if self.problem.weights is None else self.problem.weights[rows]
