"""The fitness of any scikit-learn estimator under any scoring."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from coresift.fitness import cut_into_heats
from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.subsets import Subsets
from coresift.support.silence import no_warnings
from coresift.support.threads import count_threads, is_child_process, single_threaded_libraries
from coresift.tables.containers import take_rows

HEAT_ROWS = 2048


class Rows(NamedTuple):
    X: Any
    y: np.ndarray

    def take(self, rows: Indices) -> "Rows":
        return Rows(take_rows(self.X, rows), self.y[rows])


class EstimatorFitness:
    """A `Fitness` that fits a copy of `estimator` for each subset, in joblib workers."""

    def __init__(
        self, estimator: Any, scoring: Any, training: Rows, validation: Rows, n_jobs: int | None
    ) -> None:
        self._estimator = estimator
        self._scorer = check_scoring(estimator, scoring)
        self._training, self._validation = training, validation
        self._workers = count_threads(n_jobs)
        self.heats = cut_into_heats(len(training.y), HEAT_ROWS)

    def score(self, subsets: Subsets, heat: int | None = None) -> Floats:
        rows = self._training
        if heat is not None:
            rows = rows.take(np.arange(self.heats[heat].start, self.heats[heat].stop))
        return self._score_on([rows], subsets)[0][:, 0]

    def losses(self, subset: Indices, rows: Indices) -> Floats:
        """How wrong a fit on `subset` is about each of `rows`; all ones if that is unknown."""
        X, y = self._training.take(rows)
        with no_warnings(), contextlib.suppress(Exception):
            predicted = np.ravel(
                clone(self._estimator).fit(*self._training.take(subset)).predict(X)
            )
            return (
                (predicted != y) * 1.0 if is_classifier(self._estimator) else np.abs(predicted - y)
            )
        return np.ones(len(rows))

    def report(self, subsets: Subsets) -> tuple[Floats, Floats]:
        """Raises the estimator's own error if no subset can be scored."""
        scores, errors = self._score_on([self._training, self._validation], subsets)
        if errors and not np.isfinite(scores[:, 0]).any():
            raise errors[-1]
        return scores[:, 0], scores[:, 1]

    def _score_on(self, tables: list[Rows], subsets: Subsets) -> tuple[Floats, list[Exception]]:
        members = subsets.unpack()
        workers = min(self._workers, len(members))
        # Dealt in turn, so that each worker gets subsets of every size.
        results = Parallel(self._workers, backend="threading" if is_child_process() else None)(
            delayed(_fit_and_score)(
                self._estimator, self._scorer, self._training, members[first::workers], tables
            )
            for first in range(workers)
        )
        scores = np.empty((len(members), len(tables)))
        for first, (part, _) in enumerate(results):
            scores[first::workers] = part
        return np.where(np.isnan(scores), -np.inf, scores), [e for _, e in results if e is not None]


def _fit_and_score(
    estimator: Any, scorer: Any, training: Rows, subsets: Sequence[Indices], tables: Sequence[Rows]
) -> tuple[Floats, Exception | None]:
    """Each subset's score on each table, and the last failure."""
    scores, failure = np.full((len(subsets), len(tables)), -np.inf), None
    with single_threaded_libraries(), no_warnings():
        for nth, subset in enumerate(subsets):
            try:
                model = clone(estimator).fit(*training.take(subset))
                for position, table in enumerate(tables):
                    scores[nth, position] = scorer(model, *table)
            except Exception as error:
                failure = error
    return scores, failure
