"""What the symbolic regressors share: checking their input, their export, and their checksum."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from coresift.kernels.arguments import Floats, as_floats, unmasked
from coresift.problem.duplicates import merge_rows
from coresift.problem.target import read_weights
from coresift.support.blocks import row_blocks
from coresift.support.memory import check_memory
from coresift.support.silence import restored_filters
from coresift.support.stored import StoredEstimator
from coresift.symbolic.names import reading_source

# Of the table, while its rows are merged and standardised.
WORKING_COPIES = 3


class SymbolicRegressor(RegressorMixin, StoredEstimator, ABC):
    @abstractmethod
    def __sklearn_is_fitted__(self) -> bool: ...

    @abstractmethod
    def _sum_up(self) -> int:
        """A checksum of what was fitted, which `fit` leaves in `_checksum`."""

    @property
    def _names(self) -> list[str]:
        """Those of the columns that it was fitted with, or else x0, x1 and so on."""
        if hasattr(self, "feature_names_in_"):
            return list(map(str, self.feature_names_in_))
        return [f"x{position}" for position in range(self.n_features_in_)]

    @restored_filters()
    def _distinct_rows(self, X: Any, y: Any, weights: Any, seed: int) -> tuple[Floats, Floats]:
        """The features with the target after them, in a random order, and each row's weight.

        A duplicate on both sides of a validation split would hide overfitting.
        """
        X, y = unmasked(X), unmasked(y)
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        X = as_floats("X", X)
        what = f"{type(self).__name__} on {len(X):,} rows of {X.shape[1]:,} features"
        check_memory(WORKING_COPIES * 8 * (X.size + 3 * len(X)), what, "select fewer rows first")
        table = np.column_stack([X, as_floats("y", y)])
        return merge_rows(table, read_weights(weights, len(X)), seed)

    def _blocks(self, X: Any, spare_columns: int = 0) -> Iterator[Floats]:
        """The rows to predict, in parts that leave room for so many more columns."""
        check_is_fitted(self)
        X = validate_data(self, unmasked(X), accept_sparse="csr", reset=False)
        blocks = row_blocks(X.shape[0], X.shape[1] + spare_columns)
        return (as_floats("X", X[block]) for block in blocks)

    def _source(self, definitions: list[str], columns: Sequence[int], body: list[str]) -> str:
        """Of ``predict(X)``, whose `body` finds these columns in the array `X`."""
        names = self._names if hasattr(self, "feature_names_in_") else []
        lines = ["import numpy as np", *definitions, *reading_source(names, columns), *body]
        return "def predict(X):\n" + "".join(f"    {line}\n" for line in lines)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__() and state.get("_checksum") != self._sum_up():
            raise ValueError(f"this stored {type(self).__name__} is damaged")
