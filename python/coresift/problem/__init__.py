"""The checked training set that selectors and learners work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from coresift.kernels.arguments import Floats, Indices, check_length
from coresift.problem.containers import as_array, as_table, as_text
from coresift.problem.inputs import Inputs, Rows
from coresift.problem.target import Target, Task, read_target, read_weights


@dataclass(frozen=True, eq=False)
class Problem:
    """A checked training set. Each array has one entry for each row.

    Attributes
    ----------
    given
        The features in the user's container.
    features : array of shape (rows, columns)
        The features as finite numbers, encoded on first use. It must not be written to.
    target : Target
        ``values`` holds the numbers, or the classes' positions in ``classes``.
    weights : array or None
    groups, times : array or None
        Whole numbers from 0. Times are ranks, the oldest first.
    always_keep : array
        True for the rows that must be kept.
    """

    target: Target
    always_keep: np.ndarray
    weights: Floats | None
    groups: Indices | None
    times: Indices | None
    inputs: Inputs
    _given: Rows
    _features: Rows
    _is_numbers: bool = False

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        task: Task = "auto",
        sample_weight: Any = None,
        groups: Any = None,
        always_keep: Any = None,
    ) -> Self:
        inputs = Inputs(as_table(X))
        rows = inputs.table.shape[0]
        target, weights = read_target(y, rows, task), read_weights(sample_weight, rows)
        inputs.check()
        mask = _read_mask(always_keep, rows)
        return cls(target, mask, weights, _read_groups(groups, rows), None, *views_of(inputs))

    def __len__(self) -> int:
        return len(self.target.values)

    @cached_property
    def given(self) -> Any:
        return self._given()

    @cached_property
    def features(self) -> Floats:
        return self._features()

    @property
    def is_plain(self) -> bool:
        """Whether `given` holds only numbers, with none missing."""
        return self._is_numbers or self.inputs.is_plain

    @property
    def width(self) -> int:
        """The number of columns in `given`."""
        return self.take(np.arange(1)).given.shape[1]

    def take(self, rows: Indices) -> Self:
        """These rows, in this order, with the same encoding."""
        return replace(
            self,
            target=self.target.take(rows),
            always_keep=self.always_keep[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            _given=self._given.take(rows),
            _features=self._features.take(rows),
        )

    def alone(self) -> Self:
        """These rows as a table of their own, whose encoding knows nothing of any others."""
        inputs, given, features = views_of(Inputs(self.given))
        return replace(self, inputs=inputs, _given=given, _features=features)

    def as_numbers(self) -> Self:
        """The same problem, with `features` as what estimators see."""
        return replace(self, _given=self._features, _is_numbers=True)

    def given_as(self, numbers: Floats) -> Self:
        """The same problem, with `numbers` as what estimators see."""
        return replace(self, _given=Rows(Inputs(numbers).given_rows), _is_numbers=True)

    def without_empty_classes(self) -> Self:
        target = self.target.without_empty_classes()
        return self if target is self.target else replace(self, target=target)

    def weighted(self, weights: Floats | None) -> Self:
        return replace(self, weights=weights)

    def keeping(self, rows: Indices | np.ndarray) -> Self:
        """The same problem, in which these rows must be kept too."""
        mask = self.always_keep.copy()
        mask[rows] = True
        return replace(self, always_keep=mask)


def views_of(inputs: Inputs) -> tuple[Inputs, Rows, Rows]:
    return inputs, Rows(inputs.given_rows), Rows(inputs.feature_rows)


def _read_groups(groups: Any, rows: int) -> Indices | None:
    """Any labels as numbers from 0. Rows without a label are one group."""
    if groups is None:
        return None
    labels = as_array(groups)
    if labels.ndim != 1:
        raise ValueError(f"groups must be 1-D, got shape {labels.shape}")
    check_length("groups", len(labels), rows)
    if labels.dtype == object:
        codes, levels = as_text(labels)
        labels = np.array([level or "" for level in levels])[codes]
    return np.unique(labels, return_inverse=True)[1]


def _read_mask(always_keep: Any, rows: int) -> np.ndarray:
    """From a mask or from positions."""
    mask = np.zeros(rows, bool)
    if always_keep is None:
        return mask
    given = np.array(as_array(always_keep).tolist())
    if given.ndim != 1 or (len(given) and given.dtype.kind not in "biu"):
        raise ValueError(
            "always_keep must be a 1-D mask of booleans with none missing, or row positions; "
            f"got shape {given.shape} and dtype {given.dtype}"
        )
    if given.dtype == bool:
        check_length("always_keep", len(given), rows)
        return given
    if len(given) == rows > 2 and np.isin(given, (0, 1)).all():
        raise ValueError("always_keep holds a 0 or a 1 for each row; pass a mask as booleans")
    if len(outside := given[(given < 0) | (given >= rows)]):
        raise ValueError(f"always_keep holds the position {outside[0]}, outside the {rows} rows")
    mask[given.astype(np.intp)] = True
    return mask
