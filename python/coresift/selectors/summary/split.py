"""A train and test split whose test rows stand for the table."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from coresift.kernels.arguments import Indices, Seed, check_count, draw_seed
from coresift.problem import Problem
from coresift.problem.coordinates import Distance, coordinates
from coresift.problem.scaling import standardise
from coresift.problem.target import Task
from coresift.selectors.covering import nearest
from coresift.selectors.summary import SummarySample
from coresift.support.naming import top_level_estimator
from coresift.support.stored import upgraded, with_version

TESTED_PER_REGION = 3


@top_level_estimator
class SummarySplit(BaseCrossValidator):
    """A scikit-learn splitter whose test rows are spread evenly over the table.

    A `SummarySample` cuts the table into regions, and each gives its share of the test rows at
    random. Every row is equally likely to be tested, so a score is unbiased, and it varies less
    between seeds than one on a plain random split.

    Parameters
    ----------
    test_size : int or float
        A number of rows, or a fraction of them, rounded up.
    n_splits : int
        Each split has its own seed, and their test rows may overlap.
    scale, metric, task, random_state, n_jobs, verbose
        As in `SummarySample`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> train, test = next(SummarySplit(random_state=0).split(X, y))
    >>> len(train), np.bincount(y[test]).tolist()
    (120, [10, 10, 10])
    """

    test_size: float = 0.2
    n_splits: int = 1
    scale: bool = True
    metric: Distance = "euclidean"
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return check_count("n_splits", self.n_splits)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """The training and the test rows' positions. `y`, if given, is matched too."""
        if groups is not None:
            raise ValueError("SummarySplit cannot keep groups together; use GroupShuffleSplit")
        problem, first = Problem.of(X, y, self.task), draw_seed(self.random_state)
        count, target = self._count(len(problem)), problem.target
        # A class's only row belongs to training.
        is_free = target.class_sizes[target.labels] > 1 if target.n_classes else True
        rows = np.flatnonzero(np.broadcast_to(is_free, len(problem)))
        if len(rows) < len(problem):
            problem = problem.take(rows).without_empty_classes()
        if count > len(rows) or count < problem.target.n_classes:
            raise ValueError(
                f"test_size={self.test_size} is {count} rows, which does not suit "
                f"{target.n_classes} classes; pass no y, or task='regression'"
            )
        own = {name: getattr(self, name) for name in ("scale", "metric", "n_jobs", "verbose")}
        regions = max(count // TESTED_PER_REGION, problem.target.n_classes, 1)
        for nth in range(self.get_n_splits()):
            seed = (first + 7919 * nth) % 2**32
            centres = SummarySample(keep=regions, random_state=seed, **own)._fit(problem)
            test = rows[self._draw(problem, centres.sample_indices_, count, seed)]
            yield np.delete(np.arange(len(target.values)), test), test

    def _draw(self, problem: Problem, centres: Indices, count: int, seed: int) -> Indices:
        """At even steps through the classes and their regions, from a random start."""
        points, target = coordinates(problem, seed, self.scale, self.metric), problem.target
        if target.columns and not target.n_classes:
            spread = np.sqrt(points.var(axis=0).sum() / target.columns) or 1
            points = np.column_stack([points, spread * standardise(target.values)])
        regions, rng = nearest(points[centres], points, self.n_jobs)[1], np.random.default_rng(seed)
        labels = target.labels if target.n_classes else np.zeros(len(problem))
        order = np.lexsort((rng.random(len(problem)), regions, labels))
        steps = (rng.integers(len(problem)) + np.arange(count) * len(problem)) // count
        return np.sort(order[steps])

    def _count(self, rows: int) -> int:
        size = self.test_size
        if isinstance(size, Real) and not isinstance(size, bool) and 0 < float(size) < rows:
            count = int(size) if isinstance(size, Integral) else math.ceil(float(size) * rows)
            if count < rows:
                return count
        raise ValueError(
            f"test_size={size!r} is impossible: give a count or a fraction that leaves some of the "
            f"{rows} rows for training"
        )

    def __getstate__(self) -> dict[str, Any]:
        return with_version(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgraded(self, state))
