"""The ridge fitness: a whole generation of subsets per call, and no scikit-learn call."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from coresift.kernels.arguments import Floats, as_matrix
from coresift.kernels.linear import SubsetRidge
from coresift.kernels.subsets import Subsets
from coresift.learners.batch_metrics import is_batched
from coresift.learners.learner import Learner
from coresift.learners.linear_scores import linear_scores
from coresift.learners.scoring import default_scoring
from coresift.learners.subset_scores import cut_into_samples
from coresift.problem import Problem
from coresift.problem.target import Target, Task, read_target, target_columns
from coresift.support.blocks import row_blocks
from coresift.support.memory import check_memory
from coresift.support.naming import top_level
from coresift.support.stored import upgraded, with_version

# Coefficients that are held at once.
BATCH_COEFFICIENTS = 1 << 23
# One copy of the table for fitting, and as much again for scoring.
BYTES_PER_CELL = 16
SAMPLE_ROWS = 8192
LEAST_SCREENED_COEFFICIENTS = 32
# Sums of squares of larger values overflow.
LARGEST_VALUE = 1e145


class RidgeSettings(NamedTuple):
    alpha: float
    standardize: bool


def batched_settings(learner: Learner, problem: Problem) -> RidgeSettings | None:
    """Those of plain ridge, alone or after `StandardScaler`, if `BatchedRidge` can stand for it."""
    estimator = learner.estimator
    steps = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
    *scalers, ridge = steps
    is_plain = (
        [type(scaler) for scaler in scalers] in ([], [StandardScaler])
        and type(ridge) in (Ridge, RidgeClassifier)
        and isinstance(ridge.alpha, Real)
        and float(ridge.alpha) > 0
        and ridge.fit_intercept
        and not ridge.positive
        and ridge.solver in ("auto", "cholesky", "svd")
        and getattr(ridge, "class_weight", None) is None
        and is_batched(learner.scorer.scoring, problem.target)
        and problem.weights is None
        and problem.is_plain
    )
    return RidgeSettings(ridge.alpha, any(s.with_std for s in scalers)) if is_plain else None


class BatchedRidge:
    """Like `EstimatorFitness`, for ridge. Without `validation`, the training rows validate."""

    def __init__(
        self,
        X: Floats,
        target: Target,
        settings: RidgeSettings,
        scoring: str,
        n_jobs: int | None,
        validation: tuple[Floats, Target] | None = None,
    ) -> None:
        what = f"ridge on {len(X):,} rows of {X.shape[1]:,} features"
        check_memory(BYTES_PER_CELL * (X.size + 2 * len(X)), what, "pass fewer rows")
        targets = (target.labels, target.n_classes) if target.n_classes else target.values
        self._ridge = SubsetRidge(X, targets, *settings)
        if (largest := max(X.max(), -X.min(), np.abs(target.values).max())) > LARGEST_VALUE:
            raise ValueError(f"ridge cannot square values as large as {largest:g}; scale them down")
        self.X, self.target, self.settings = X, target, settings
        self.n_jobs, self.always_keep = n_jobs, np.empty(0, np.intp)
        self.coefficients = math.prod(self._ridge.model_shape)
        self._training = linear_scores(X, target, scoring, n_jobs)
        self._validation = (
            linear_scores(*validation, scoring, n_jobs) if validation else self._training
        )
        # With few products to a row, and in regression, scoring costs no more than fitting.
        costly = target.n_classes and self.coefficients >= LEAST_SCREENED_COEFFICIENTS
        self.samples = cut_into_samples(len(X), SAMPLE_ROWS) if costly else []
        self._sample_scores = [
            linear_scores(X[sample], target.take(sample), scoring, n_jobs)
            for sample in self.samples
        ]

    @cached_property
    def variances(self) -> Floats:
        X, means = self.X, self.X.mean(axis=0)
        squares = [((X[block] - means) ** 2).sum(axis=0) for block in row_blocks(*X.shape)]
        return np.sum(squares, axis=0) / len(X)

    def fit(self, subsets: Subsets) -> Floats:
        return self._ridge.fit(subsets.including(self.always_keep), self.n_jobs)

    def score(self, subsets: Subsets, sample: int | None = None) -> Floats:
        rows = self._training if sample is None else self._sample_scores[sample]
        return self._in_batches(subsets, rows.fast)[0]

    def nudged_score(self, subsets: Subsets) -> Floats:
        """Like `score`, but lower for a boundary that only just clears the training rows."""
        return self._in_batches(subsets, self._training.nudged)[0]

    def report(self, subsets: Subsets) -> tuple[Floats, Floats]:
        both = self._in_batches(subsets, self._training.exact, self._validation.exact)
        return both[0], both[1]

    def _in_batches(self, subsets: Subsets, *scorers: Callable[[Floats], Floats]) -> Floats:
        """A row of scores for each scorer."""
        step = max(1, BATCH_COEFFICIENTS // self.coefficients)
        scores = np.empty((len(scorers), subsets.total))
        for start in range(0, subsets.total, step):
            models = self.fit(subsets.between(start, start + step))
            failed = np.isnan(models[:, 0, 0])
            for own, score in zip(scores, scorers, strict=True):
                own[start : start + step] = np.where(failed, -np.inf, score(models))
        return scores


@top_level
class RidgeFitness:
    """The error, on all rows, of ridge fitted on each of many subsets.

    It equals `RidgeClassifier` with 1 - weighted F1, or `Ridge` with RMSE. A class that a subset
    lacks is never predicted. Fits are in float64; classes are scored in float32, so a row that
    lies almost on a boundary may change sides.

    Parameters
    ----------
    X : array of shape (rows, features)
        Finite numbers, used as given.
    y : array of shape (rows,)
    alpha : float
        The penalty, above 0.
    standardize : bool
        Put a `StandardScaler`, fitted on each subset alone, before the ridge.
    task : {"classification", "regression", "auto"}
    n_jobs

    Examples
    --------
    >>> fitness = RidgeFitness([[0.0], [1.0], [4.0], [5.0]], ["a", "a", "b", "b"])
    >>> fitness([[0, 3], [0, 1]]).round(3).tolist()
    [0.0, 0.667]
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        alpha: float = 1.0,
        standardize: bool = False,
        task: Task = "classification",
        n_jobs: int | None = None,
    ) -> None:
        X = as_matrix("X", X)
        if (columns := 0 if y is None else len(target_columns(y))) != 1:
            raise ValueError(f"RidgeFitness takes one target, but y has {columns}")
        target = read_target(y, len(X), task)
        settings = RidgeSettings(alpha, standardize)
        self._ridge = BatchedRidge(X, target, settings, default_scoring(target), n_jobs)
        # Scoring now copies the rows, so later changes to X cannot reach them.
        self([[0]])

    def __call__(self, subsets: Iterable[ArrayLike]) -> Floats:
        """One error for each array of row indices."""
        best_score = 1.0 if self._ridge.target.n_classes else 0.0
        return best_score - self._ridge.score(Subsets.pack(subsets, len(self._ridge.X)))

    def __getstate__(self) -> dict[str, Any]:
        ridge = self._ridge
        table = {"X": ridge.X, "y": ridge.target.given, "task": ridge.target.task}
        return with_version({**table, **ridge.settings._asdict(), "n_jobs": ridge.n_jobs})

    def __setstate__(self, state: dict[str, Any]) -> None:
        RidgeFitness.__init__(self, **upgraded(self, state))
