"""The target column, and the task that it implies."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from numbers import Number
from typing import Any, Literal, Self, get_args

import narwhals as nw
import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Codes, Floats, Indices, as_floats, check_choice, check_length
from coresift.problem.containers import (
    Column,
    Text,
    as_array,
    as_frame,
    as_text,
    find_missing,
    read_column,
)

Task = Literal["auto", "classification", "regression"]
MOST_WHOLE_NUMBER_CLASSES = 20


@dataclass(frozen=True)
class Target:
    given: np.ndarray
    """The user's values, for the user's estimator."""
    values: Floats
    """Numbers, or positions among the sorted classes."""
    classes: np.ndarray
    """Empty for regression."""

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def task(self) -> Task:
        return "classification" if self.n_classes else "regression"

    @cached_property
    def labels(self) -> Codes:
        return self.values.astype(np.uint32)

    @cached_property
    def class_sizes(self) -> Indices:
        return np.bincount(self.labels, minlength=self.n_classes)

    def take(self, rows: Indices | slice) -> Self:
        """The classes keep their positions, also where some have no row left."""
        return replace(self, given=self.given[rows], values=self.values[rows])

    def without_empty_classes(self) -> Self:
        if not self.n_classes or self.class_sizes.all():
            return self
        present, labels = np.unique(self.values, return_inverse=True)
        return replace(self, values=labels.astype(float), classes=self.classes[present.astype(int)])

    def name_of(self, label: int) -> str:
        return repr(str(self.classes[label]))


def read_target(y: Any, rows: int, task: Task) -> Target:
    check_choice("task", task, get_args(Task))
    column = _single_column(y)
    check_length("y", len(column), rows)
    name = f"the target {column.name!r}" if isinstance(column, nw.Series) and column.name else "y"
    given = column.to_numpy() if isinstance(column, nw.Series) else column
    if given.dtype.kind == "V":
        raise ValueError(f"{name} is a structured array ({given.dtype}); pass one of its fields")
    cells = read_column(column, name)
    missing = find_missing(cells)
    if missing.any():
        raise ValueError(
            f"{name} is missing (NaN or null) in {missing.sum()} of {rows} rows, "
            f"first at row index {missing.argmax()}"
        )
    if given.dtype == object:
        given, cells = _plain_values(given, cells, name)
    is_text = isinstance(cells, Text) and given.dtype.kind not in "iuf"
    if is_text and task == "regression":
        raise ValueError(
            f"regression needs numbers, but {name} holds text such as {str(given[0])!r}"
        )
    if not is_text:
        numbers = given.astype(np.float64) if isinstance(cells, Text) else cells
        if (infinite := np.isinf(numbers)).any():
            raise ValueError(f"{name} has an infinite value at row index {infinite.argmax()}")
        # Past 2**53 every float is whole, whatever it measured.
        is_huge = (np.abs(numbers) > 2**53) & (given.dtype.kind == "f")
        fractions = numbers[(numbers != np.round(numbers)) | is_huge]
        if task == "auto":
            few = not len(fractions) and len(np.unique(numbers)) <= MOST_WHOLE_NUMBER_CLASSES
            task = "classification" if few or isinstance(cells, Text) else "regression"
        if task == "regression":
            return Target(numbers, numbers, np.empty(0))
        if len(fractions) and not isinstance(cells, Text):
            raise ValueError(
                f"Unknown label type: {name} is continuous (it holds {fractions[0]}), "
                "which suits the task 'regression', not 'classification'"
            )
        given = given.astype(str) if len(fractions) else given
    classes, labels = np.unique(given, return_inverse=True)
    return Target(given, labels.astype(np.float64), classes)


def _plain_values(objects: np.ndarray, cells: Column, name: str) -> tuple[np.ndarray, Column]:
    """scikit-learn cannot tell what an array of objects means."""
    if (given := np.array(objects.tolist())).dtype != object:
        return given, cells
    if hasattr(objects[0], "mid"):
        # A target that was cut into intervals has them as its classes.
        return objects.astype(str), as_text(objects)
    if not isinstance(cells, Text):
        return cells, cells
    kinds = set(map(type, objects))
    if len(kinds) == 1 and issubclass(kinds.pop(), date | Number):
        return objects, cells
    strange = next(type(cell) for cell in objects if not isinstance(cell, str))
    raise ValueError(
        f"{name} holds values of type {strange.__name__}, but a target must be numbers, text or "
        "dates"
    )


def _single_column(y: Any) -> nw.Series[Any] | np.ndarray:
    if y is None:
        raise ValueError("coresift requires y to be passed, but the target y is None")
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series
    frame = as_frame(y)
    table = frame if frame is not None else y.toarray() if sparse.issparse(y) else as_array(y)
    if len(table.shape) == 2 and table.shape[1] == 1:
        return table[:, 0]
    if len(table.shape) != 1:
        raise ValueError(f"y should be a 1d array, one target column, but has shape {table.shape}")
    return np.asarray(table)


def read_weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = as_floats("sample_weight", sample_weight)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, got shape {weights.shape}")
    check_length("sample_weight", len(weights), rows)
    if len(bad := weights[~(np.isfinite(weights) & (weights >= 0))]):
        raise ValueError(f"sample_weight must be finite and not negative, but holds {bad[0]}")
    if not weights.any():
        raise ValueError("every sample_weight is zero; at least one must be above zero")
    return weights
