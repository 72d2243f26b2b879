"""Batches of linear models: fitting them on row subsets, and counting their predictions.

A batch is an array of shape (models, outputs, features + 1), with the intercept last. Two classes
share one output, whose sign decides.
"""

import numpy as np
from numpy.typing import NDArray

from coresift import _core
from coresift.kernels.arguments import Codes, Floats, check_positive
from coresift.kernels.subsets import Subsets
from coresift.support.memory import check_memory
from coresift.support.threads import count_threads


class SubsetRidge:
    """Fits ridge on subsets of one table. `targets` is (labels, classes) or values."""

    def __init__(
        self, X: Floats, targets: tuple[Codes, int] | Floats, alpha: float, standardize: bool
    ) -> None:
        self._core = _core.Ridge(X, targets, check_positive("alpha", alpha), bool(standardize))
        classes = targets[1] if isinstance(targets, tuple) else 0
        self.model_shape = (classes if classes > 2 else 1, X.shape[1] + 1)

    def fit(self, subsets: Subsets, n_jobs: int | None) -> Floats:
        """An absent class has an intercept of minus infinity; an overflow gives NaN."""
        threads, columns = count_threads(n_jobs), self.model_shape[1]
        # Each thread holds a Gram matrix and its factor, and a short subset's rows.
        side = min(columns, subsets.largest)
        needed = 8 * side * (2 * side + columns) * min(threads, subsets.total)
        check_memory(needed, f"ridge on {columns - 1:,} features", "pass fewer, or smaller subsets")
        return self._core.fit(subsets, threads).reshape(-1, *self.model_shape)


class LabelledRows:
    """Counts, in float32, what classifiers predict for some rows."""

    def __init__(self, X: Floats, labels: Codes, classes: int, n_jobs: int | None) -> None:
        check_memory(4 * X.size + 16 * len(X), f"scoring {len(X):,} rows", "pass fewer")
        self._core = _core.LabelledRows(X, labels, classes, count_threads(n_jobs))
        self._classes = classes

    def count(self, models: Floats, n_jobs: int | None) -> NDArray[np.uint32]:
        """Shape (models, classes, 2): the wrong and the right predictions of each class."""
        counts = self._core.count(models.ravel(), count_threads(n_jobs))
        return counts.reshape(-1, self._classes, 2)


def exchange(
    *,
    rows: Floats,
    solved: Floats,
    residuals: Floats,
    labels: Codes,
    members: int,
    model: Floats,
    aim: Floats,
    swaps: int,
    seed: int,
    n_jobs: int | None,
) -> tuple[Codes, float]:
    """Swap rows of a ridge model's subset, to turn it toward `aim`.

    The subset is the first `members` of `rows`, and `solved` is `rows` times the inverse of its
    penalised moments. Returns the best subset, and the squared sine of its model's angle to `aim`.
    """
    matrices = [np.ascontiguousarray(own) for own in (rows, solved, residuals, model, aim)]
    return _core.exchange(matrices, labels, members, swaps, seed, count_threads(n_jobs))
