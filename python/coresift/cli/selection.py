"""One selection from a command's table, and the trials that judge it."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from coresift.cli.methods import Model
from coresift.cli.problem import Problem
from coresift.estimators import takes_weights
from coresift.evaluation.trial import run_trial
from coresift.files.parts import Parts
from coresift.kernels.arguments import Floats, Indices
from coresift.partitions import first_round, merged_size
from coresift.selectors.base import Selector, Table
from coresift.selectors.greedy import GreedyCoreset
from coresift.selectors.random_sample import RandomSample, stratified_order
from coresift.selectors.representatives import Representatives
from coresift.selectors.smits import SMITS
from coresift.selectors.split import hold_out
from coresift.tables.features import TableEncoder
from coresift.workers import open_workers

ENCODER_ROWS = 200_000


class Selection(NamedTuple):
    rows: Indices
    weights: Floats | None
    selector: Selector | None
    """None if the partitions' own selections were final."""


class Bench:
    """A problem and a model. Nothing here reads a row outside `candidates`, except to score it."""

    def __init__(
        self, problem: Problem, model: Model, candidates: Indices, options: Namespace
    ) -> None:
        self.problem, self.model, self.candidates, self._options = (
            problem,
            model,
            candidates,
            options,
        )
        self._encoder = None
        if not model.takes_frames:
            self._encoder = TableEncoder().fit(
                problem.features(candidates[:: 1 + len(candidates) // ENCODER_ROWS])
            )

    def table(self, rows: Indices) -> Table:
        features = self.problem.features(rows)
        return Table(
            self._encoder.transform(features) if self._encoder else features,
            self.problem.target.take(rows),
        )

    def select(self, selector: Selector, count: int | None) -> Selection:
        problem, rows, seed = self.problem, self.candidates, self._options.seed
        if isinstance(problem.source, Parts):
            rows, count = self._merge_partitions(problem.source, selector, count or len(rows) // 10)
            if len(rows) == count:
                return Selection(rows, self._weights_of(rows), None)
        table, selector = self.table(rows), clone(selector)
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

    def score(self, selection: Selection, test: Table) -> float:
        """With the weights only if they are written out, since that is how the user will train."""
        is_weighted = self.problem.weight_name and takes_weights(self.model.estimator)
        weights = selection.weights if is_weighted else None
        return run_trial(
            self.model.estimator,
            self.model.scoring,
            self._options.seed,
            self.table(selection.rows),
            weights,
            test,
        ).score

    def _weights_of(self, rows: Indices) -> Floats | None:
        return None if self.problem.weights is None else self.problem.weights[rows]

    def _merge_partitions(
        self, source: Parts, selector: Selector, count: int
    ) -> tuple[Indices, int]:
        problem, rows, options = self.problem, self.candidates, self._options
        size = merged_size(len(rows), count, len(problem.feature_names))
        within = (
            type(selector)() if isinstance(selector, RandomSample | SMITS) else Representatives()
        )
        with open_workers(options.scheduler, options.jobs) as workers:
            rows = rows[
                first_round(
                    source.partitions,
                    problem.feature_names,
                    problem.rows[rows],
                    problem.target.take(rows),
                    size,
                    within,
                    options.seed,
                    workers,
                )
            ]
        if size == count:
            order = stratified_order(problem.target.take(rows), np.random.default_rng(options.seed))
            rows = np.sort(rows[order[:count]])
        return rows, count
