"""Scores of many linear models on one set of rows."""

from functools import cached_property

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.kernels.linear import LabelledRows
from coresift.learners.batch_metrics import FROM_COUNTS, FROM_SQUARED_ERROR
from coresift.problem.target import Target
from coresift.support.blocks import triangular_factor

NUDGES = 4
# A nudge's size at up to 400 rows, as a share of the spread of the model's scores. Beyond that it
# shrinks like sampling error does.
NUDGE = 0.2
SPREAD_ROWS = 96


class ClassifierScores:
    def __init__(self, X: Floats, target: Target, scoring: str, n_jobs: int | None) -> None:
        self._X, self._labels, self._n_jobs = X, target.labels, n_jobs
        self._metric = FROM_COUNTS[scoring]
        self._actual = np.bincount(self._labels, minlength=target.n_classes).astype(np.float64)

    @cached_property
    def _packed(self) -> LabelledRows:
        return LabelledRows(self._X, self._labels, len(self._actual), self._n_jobs)

    def fast(self, models: Floats) -> Floats:
        """In float32, so a row that lies almost on a boundary may change sides."""
        counts = self._packed.count(models, self._n_jobs).astype(np.float64)
        wrong, right = counts[..., 0], counts[..., 1]
        return self._metric(right, wrong + right, self._actual)

    def nudged(self, models: Floats) -> Floats:
        """The mean of `fast` with the intercepts nudged a few fixed ways, which rewards margins."""
        sample, nudges = self._nudging
        scores = models[..., :-1].reshape(-1, sample.shape[0]) @ sample
        spreads = np.sqrt(np.square(scores).reshape(len(models), -1).mean(axis=1))
        copies = np.repeat(models[:, None], NUDGES, axis=1)
        copies[..., -1] += spreads[:, None, None] * nudges
        return self.fast(copies).reshape(-1, NUDGES).mean(axis=1)

    @cached_property
    def _nudging(self) -> tuple[Floats, Floats]:
        sample = self._X[:SPREAD_ROWS]
        classes = len(self._actual)
        ways = np.random.default_rng(0).normal(size=(2, classes)) if classes > 2 else [[0.5], [1.5]]
        size = NUDGE * min(1, np.sqrt(400 / len(self._X)))
        return (sample - sample.mean(axis=0)).T.copy(), size * np.vstack([ways, np.negative(ways)])

    def exact(self, models: Floats) -> Floats:
        right, predicted = np.empty((2, len(models), len(self._actual)))
        for nth, model in enumerate(models):
            scores = self._X @ model[:, :-1].T + model[:, -1]
            winners = (
                scores.argmax(axis=1) if len(model) > 1 else (scores[:, 0] > 0).astype(np.intp)
            )
            predicted[nth] = np.bincount(winners, minlength=len(self._actual))
            right[nth] = np.bincount(winners[winners == self._labels], minlength=len(self._actual))
        return self._metric(right, predicted, self._actual)


class RegressorScores:
    """Scores from the triangular factor of the rows, at a cost that does not grow with them."""

    def __init__(self, X: Floats, target: Target, scoring: str) -> None:
        self._metric = FROM_SQUARED_ERROR[scoring]
        self._variance = float(target.values.var())
        table = np.column_stack([X, target.values])
        self._means = table.mean(axis=0)
        table -= self._means
        self._factor = triangular_factor(table) / np.sqrt(len(table))

    def exact(self, models: Floats) -> Floats:
        weights = models[:, 0].copy()
        weights[:, -1] = -1
        bias = weights @ self._means + models[:, 0, -1]
        errors = np.square(weights @ self._factor.T).sum(axis=1) + bias**2
        return self._metric(errors, self._variance)

    fast = nudged = exact


def linear_scores(
    X: Floats, target: Target, scoring: str, n_jobs: int | None
) -> ClassifierScores | RegressorScores:
    if target.n_classes:
        return ClassifierScores(X, target, scoring, n_jobs)
    return RegressorScores(X, target, scoring)
