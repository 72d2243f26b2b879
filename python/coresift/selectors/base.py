"""What all selectors share: reading the table, `keep`, and handing the user's rows back."""

import math
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from coresift.kernels.arguments import Floats, Indices, Seed, draw_seed
from coresift.learners.estimators import task_of
from coresift.support.stored import StoredEstimator
from coresift.tables.containers import as_table, take_rows
from coresift.tables.features import TableEncoder
from coresift.tables.target import Target, Task, read_target, read_weights


@dataclass(frozen=True)
class Table:
    """A checked training set."""

    given: Any
    """The features in the user's container."""
    target: Target

    def __len__(self) -> int:
        return len(self.target.values)

    def encode(self) -> Floats:
        """The features as finite numbers. The result may be the user's array: never write to it."""
        return TableEncoder().fit_transform(self.given)

    def take(self, rows: Indices) -> "Table":
        return Table(take_rows(self.given, rows), self.target.take(rows))


class Weighted(NamedTuple):
    """The result of a method that gives its rows weights."""

    rows: Indices
    weights: Floats


class Selector(StoredEstimator, ABC):
    """Subclasses have `task` and `random_state` parameters, and write `_select`."""

    task: Task
    random_state: Seed

    @abstractmethod
    def _select(self, table: Table, seed: int, **options: Any) -> Indices | Weighted:
        """The distinct rows to keep, in any order."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the rows, and leave their positions in `sample_indices_`.

        Parameters
        ----------
        X : array, sparse matrix, or pandas or polars frame
            Text columns and missing cells are allowed.
        y : array or series of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Does not steer the selection. The kept rows' weights go to `sample_weight_`.
        """
        return self._fit(X, y, sample_weight)

    def fit_resample(self, X: Any, y: Any, **fit_params: Any) -> tuple[Any, Any]:
        """Fit, and return the kept rows of `X` and `y`, in their own order and containers."""
        kept = self.fit(X, y, **fit_params).sample_indices_
        return take_rows(X, kept), take_rows(y, kept)

    def _fit(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Self:
        X = as_table(X)
        validate_data(self, X, skip_check_array=True)
        target = read_target(y, X.shape[0], task_of(getattr(self, "estimator", None), self.task))
        weights = read_weights(sample_weight, X.shape[0])
        kept = self._select(Table(X, target), draw_seed(self.random_state), **options)
        self.task_ = target.task
        self.sample_indices_ = np.sort(kept.rows if isinstance(kept, Weighted) else kept)
        self.sample_weight_ = None if weights is None else weights[self.sample_indices_]
        if isinstance(kept, Weighted):
            own = kept.weights[np.argsort(kept.rows)]
            self.sample_weight_ = own if self.sample_weight_ is None else own * self.sample_weight_
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def count_kept(keep: Any, table: Table) -> int:
    """`keep` as a number of rows, with room for one of every class."""
    rows, classes = len(table), table.target.n_classes
    if isinstance(keep, Integral) and not isinstance(keep, bool):
        if not 1 <= int(keep) <= rows:
            raise ValueError(f"keep={keep} is impossible: it must be from 1 to the {rows} rows")
        if int(keep) < classes:
            raise ValueError(f"keep={keep} is too few to hold one row of each of {classes} classes")
        return int(keep)
    if isinstance(keep, bool) or not isinstance(keep, Real) or not 0 < float(keep) <= 1:
        raise ValueError(
            f"keep={keep!r} is impossible: give a row count, or a fraction above 0 and up to 1.0"
        )
    count = math.floor(float(keep) * rows + 0.5)
    if count < classes:
        warnings.warn(
            f"keep={keep} is {count} of {rows} rows; keeping {classes}, one for each class",
            stacklevel=2,
        )
    return max(count, classes, 1)


def classes_first(ranking: Indices, target: Target) -> Indices:
    """`ranking`, with each class's best row moved to the front."""
    if not target.n_classes:
        return ranking
    leaders = np.sort(np.unique(target.labels[ranking], return_index=True)[1])
    return np.concatenate([ranking[leaders], np.delete(ranking, leaders)])


def stand_ins(kept: Indices, target: Target, ranking: Indices) -> Indices:
    """The first row in `ranking` of each class that `kept` lacks, or of an empty selection."""
    if not target.n_classes:
        return ranking[: int(not len(kept))]
    leaders = ranking[np.unique(target.labels[ranking], return_index=True)[1]]
    return leaders[~np.isin(target.labels[leaders], target.labels[kept])]
