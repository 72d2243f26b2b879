"""The target column, and the task that it implies."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from numbers import Number
from typing import Any, Literal, Self, TypeAlias, get_args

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
Series: TypeAlias = nw.Series[Any] | np.ndarray
MOST_WHOLE_NUMBER_CLASSES = 20
# A class is rare with under this much of an even share of the rows: of two classes, under 15%.
RARE_SHARE = 0.3
# Of more than two classes, one with a smaller chance than this gets no copy of the row.
LEAST_LIKELY = 0.002


@dataclass(frozen=True)
class Target:
    given: np.ndarray
    """The user's values, for the user's estimator."""
    values: Floats
    """Numbers, or positions among the sorted classes. It is 2-D for several targets, or none."""
    classes: np.ndarray
    """Empty unless there is one column of classes."""
    is_multilabel: bool = False
    """Whether several columns each say with 0 or 1 if the row has a label."""
    stands_for: Floats | None = None
    """If the rows are a sample of a larger table, how many of its rows each stands for."""

    @classmethod
    def absent(cls, rows: int) -> Self:
        return cls(np.empty((rows, 0)), np.empty((rows, 0)), np.empty(0))

    @property
    def columns(self) -> int:
        return 1 if self.values.ndim == 1 else self.values.shape[1]

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def task(self) -> Task:
        """Without a target it stays "auto"."""
        if not self.columns:
            return "auto"
        return "classification" if self.n_classes or self.is_multilabel else "regression"

    @cached_property
    def labels(self) -> Codes:
        return self.values.astype(np.uint32)

    @cached_property
    def class_sizes(self) -> Indices:
        return np.bincount(self.labels, minlength=self.n_classes)

    @property
    def is_sample(self) -> bool:
        return self.stands_for is not None

    @property
    def table_sizes(self) -> Indices:
        """Of the classes, in the table that the rows stand for."""
        if self.stands_for is None:
            return self.class_sizes
        return np.bincount(self.labels, self.stands_for, self.n_classes).round().astype(np.intp)

    @property
    def is_rare(self) -> np.ndarray:
        """For each class."""
        sizes = self.table_sizes if self.n_classes else np.empty(0)
        return sizes * len(sizes) < RARE_SHARE * sizes.sum()

    @property
    def is_rare_event(self) -> bool:
        """Whether there are two classes, of which one is rare."""
        return self.n_classes == 2 and bool(self.is_rare.any())

    @property
    def is_mostly_zeros(self) -> bool:
        """Whether it is one number, which few rows have, as with the amounts of claims."""
        is_number = self.task == "regression" and self.columns == 1
        return is_number and 0 < float(np.mean(self.values != 0)) < RARE_SHARE

    @property
    def first_rows(self) -> Indices:
        """The first of each class, or the first of all. No fit can do with fewer."""
        return np.unique(self.labels if self.n_classes else [0], return_index=True)[1]

    @property
    def table_rows(self) -> int:
        return max(len(self.values), 0 if self.stands_for is None else round(self.stands_for.sum()))

    @property
    def random_rows(self) -> int:
        """The largest random sample of that table that the rows hold."""
        if self.stands_for is None:
            return len(self.values)
        return int(self.stands_for.sum() / self.stands_for.max())

    def weights_in_table(self, weights: Any) -> Any:
        """`weights`, or None, such that a sum over the rows is about the sum over that table."""
        if self.stands_for is None or weights is None:
            return self.stands_for if weights is None else weights
        return self.stands_for * weights

    def take(self, rows: Indices | slice) -> Self:
        """The classes keep their positions, also where some have no row left."""
        stands_for = None if self.stands_for is None else self.stands_for[rows]
        given, values = self.given[rows], self.values[rows]
        return replace(self, given=given, values=values, stands_for=stands_for)

    def without_empty_classes(self) -> Self:
        if not self.n_classes or self.class_sizes.all():
            return self
        present, labels = np.unique(self.values, return_inverse=True)
        return replace(self, values=labels.astype(float), classes=self.classes[present.astype(int)])

    def as_new_targets(self) -> Floats:
        """Its own numbers, or chances of 0 and 1."""
        return np.eye(self.n_classes)[self.labels] if self.n_classes else self.values

    def name_of(self, label: int) -> str:
        return repr(str(self.classes[label]))


def likely_classes(chances: Floats) -> tuple[Indices, Indices, Floats]:
    """A row, a class and a weight for each copy that stands for these chances. No class is lost."""
    is_likely = chances >= (LEAST_LIKELY if chances.shape[1] > 2 else np.finfo(np.float32).tiny)
    is_likely[np.arange(len(chances)), chances.argmax(axis=1)] = True
    is_likely[chances.argmax(axis=0), np.arange(chances.shape[1])] = True
    rows, labels = np.nonzero(is_likely)
    return rows, labels, chances[rows, labels] / (chances * is_likely).sum(axis=1)[rows]


def likeliest_classes(chances: Floats) -> Indices:
    """Except that a class that is nowhere the likeliest gets its best row, if it can."""
    labels = chances.argmax(axis=1)
    for label in np.setdiff1d(np.arange(chances.shape[1]), labels):
        if (is_spare := np.bincount(labels)[labels] > 1).any():
            labels[np.where(is_spare, chances[:, label], -1).argmax()] = label
    return labels


def read_target(y: Any, rows: int, task: Task) -> Target:
    """From one column, several, or None."""
    check_choice("task", task, get_args(Task))
    if y is None:
        return Target.absent(rows)
    columns = target_columns(y)
    check_length("y", len(columns[0]), rows)
    return _read_one(columns[0], task) if len(columns) == 1 else _read_several(columns, task)


def _read_several(columns: list[Series], task: Task) -> Target:
    targets = [_read_one(column, "auto") for column in columns]
    is_text = [own.given.dtype.kind not in "biuf" for own in targets]
    # Of two words, such as "no" and "yes", the later means that the row has the label.
    values = np.column_stack(
        [own.values if text else own.given for own, text in zip(targets, is_text, strict=True)]
    ).astype(np.float64)
    is_label = np.isin(values, (0, 1)).all(axis=0)
    if is_label.all() and task != "regression":
        return Target(values.astype(np.intp), values, np.empty(0), is_multilabel=True)
    if task == "classification" or any(is_text):
        raise ValueError(
            "several targets must all be numbers to predict, or all labels such as 0 and 1; "
            f"{_name(columns[np.argmax(is_text if any(is_text) else ~is_label)])} does not fit"
        )
    return Target(values, values, np.empty(0))


def _name(column: Series) -> str:
    return f"the target {column.name!r}" if isinstance(column, nw.Series) and column.name else "y"


def _read_one(column: Series, task: Task) -> Target:
    name, rows = _name(column), len(column)
    given = column.to_numpy() if isinstance(column, nw.Series) else column
    if given.dtype.kind == "V":
        raise ValueError(f"{name} is a structured array ({given.dtype}); pass one of its fields")
    cells = read_column(column, name)
    if not isinstance(cells, Text) and cells.ndim > 1:
        raise ValueError(f"{name} holds vectors; give each of their entries a column of its own")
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


def target_columns(y: Any) -> list[Series]:
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return [series]
    frame = as_frame(y)
    table = frame if frame is not None else y.toarray() if sparse.issparse(y) else as_array(y)
    if len(table.shape) == 1:
        return [np.asarray(table)]
    if len(table.shape) != 2 or not table.shape[1]:
        raise ValueError(
            f"y should be a 1d array, or a table of targets, but has shape {table.shape}"
        )
    return [table[:, nth] for nth in range(table.shape[1])]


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
