"""The checked training set that selectors and learners work on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from coresift.kernels.arguments import Floats, Indices, as_floats, check_length
from coresift.problem.containers import as_array, as_table, as_text
from coresift.problem.features import CategoryCoder, SparseEncoder, TableEncoder
from coresift.problem.inputs import Form, Inputs
from coresift.problem.strata import essentials_first, least_size
from coresift.problem.target import Target, Task, read_target, read_weights
from coresift.support.wording import option

# A stored cell of a sparse matrix costs a model about as much as this many dense ones.
SPARSE_CELL_COST = 4
# Our own trees see a sparse matrix of at most this many columns as a dense one.
MOST_DENSE_COLUMNS = 256
LEAST_EMBEDDING = 32
ROW_ARRAYS = (
    *("always_keep", "weights", "groups", "times"),
    *("originals", "new_targets", "predictions", "splits", "earlier"),
)


class Receiver(NamedTuple):
    """What whoever trains on the kept rows does besides, and so what a selection may rely on."""

    weighs: bool = False
    corrects: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """A checked training set. Each array has one entry for each row.

    Attributes
    ----------
    given
        The features in the user's container.
    features : array of shape (rows, columns)
        The features as finite numbers, encoded on first use. It must not be written to. A sparse
        matrix becomes dense here.
    target : Target
        ``values`` holds the numbers, or the classes' positions in ``classes``. With several
        targets it has a column for each, and without a target it has none.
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
    originals: Indices | None = None
    """If the table has copies of rows, the position in `inputs` of each row's first."""
    _rows: Indices | None = None
    """Positions in `inputs`, or None for all of them."""
    _form: Form = None
    is_one_vector: bool = False
    """Whether the user said that the columns must not be scaled one by one."""
    has_whole_groups: bool = False
    """Whether each group is kept or dropped as one."""
    new_targets: Floats | None = None
    """To train on in the target's place: numbers, or a chance for each class."""
    predictions: np.ndarray | None = None
    """The user's own, for each row, in a teacher's place."""
    splits: np.ndarray | None = None
    """If the user named their rows: for each row and split, whether it trains and validates."""
    earlier: np.ndarray | None = None
    """True for the rows from which a selection in rounds goes on."""
    receiver: Receiver = Receiver()

    @classmethod
    def of(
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
        mask = read_mask(always_keep, rows)
        return cls(target, mask, weights, read_groups(groups, rows), None, inputs)

    def __len__(self) -> int:
        return len(self.target.values)

    @property
    def required_groups(self) -> Indices:
        if self.groups is None:
            raise ValueError(
                f"a ranker, or {option('whole_groups', True)}, needs each row's query or group"
            )
        return self.groups

    @property
    def positions(self) -> Indices:
        """Of the rows in `inputs`."""
        return np.arange(len(self)) if self._rows is None else self._rows

    @cached_property
    def key(self) -> bytes:
        """Tells apart tables, their parts, and their weights and new targets."""
        digest = hashlib.sha1(f"{id(self.inputs)} {self._form}".encode(), usedforsecurity=False)
        digest.update(self.positions.astype(np.intp).tobytes())
        for values in (self.weights, self.new_targets):
            digest.update(b"-" if values is None else values.tobytes())
        return digest.digest()

    @cached_property
    def is_copy(self) -> np.ndarray:
        """True for each row that repeats an earlier one of these."""
        marks = np.full(len(self), self.originals is not None)
        if self.originals is not None:
            marks[np.unique(self.originals, return_index=True)[1]] = False
        return marks

    @cached_property
    def given(self) -> Any:
        return self.read(self._form)

    @cached_property
    def features(self) -> Floats:
        return as_floats("X", self.read(TableEncoder))

    @property
    def sparse_features(self) -> Any:
        """Of a sparse table, the columns in use."""
        return self.read(SparseEncoder)

    def numbers(self) -> np.ndarray:
        """`features`, but float32 stays float32."""
        return self.inputs.numbers(self._rows)

    @property
    def is_plain(self) -> bool:
        """Whether `given` holds only numbers, with none missing."""
        is_filled = isinstance(self._form, type) and not issubclass(self._form, CategoryCoder)
        return is_filled or self.inputs.is_plain

    @property
    def has_given_columns(self) -> bool:
        """Whether `given` has the table's own columns, rather than an encoding."""
        return not isinstance(self._form, type)

    @property
    def vectors(self) -> Sequence[slice]:
        """The runs of columns in `features` that are each one vector."""
        return [slice(None)] if self.is_one_vector else self.inputs.vectors

    @property
    def is_wide_sparse(self) -> bool:
        return self.inputs.is_sparse and self.inputs.table.shape[1] > MOST_DENSE_COLUMNS

    @property
    def is_mostly_vectors(self) -> bool:
        """Such tables suit linear models and plain distances, rather than trees."""
        entries = sum(own.stop - own.start for own in self.inputs.vectors)
        return self.is_wide_sparse or self.is_one_vector or entries >= LEAST_EMBEDDING

    @property
    def width(self) -> int:
        """The columns in `given`, with each entry of a vector. Sparse ones count by their cells."""
        if self.is_wide_sparse:
            matrix = self.inputs.matrix
            return min(matrix.shape[1], 1 + SPARSE_CELL_COST * matrix.nnz // matrix.shape[0])
        entries = sum(
            own.stop - own.start - 1 for own in self.inputs.vectors if self.has_given_columns
        )
        return self.take(np.arange(1)).given.shape[1] + entries

    def read(self, form: Form) -> Any:
        """The features through an encoder, without keeping a copy of them here."""
        return self.inputs.read(form, self._rows)

    def take(self, rows: Indices) -> Self:
        """These rows, in this order, with the same encoding."""
        arrays = {name: getattr(self, name) for name in ROW_ARRAYS}
        return replace(
            self,
            target=self.target.take(rows),
            _rows=rows if self._rows is None else self._rows[rows],
            **{name: values[rows] for name, values in arrays.items() if values is not None},
        )

    def alone(self) -> Self:
        """These rows as a table of their own, whose encoding knows nothing of any others."""
        return self.with_inputs(self.given)

    def with_inputs(self, table: Any) -> Self:
        return replace(self, inputs=Inputs(table), _rows=None, _form=None)

    def given_as(self, form: Form) -> Self:
        """The same problem, in which estimators see the features through this encoder."""
        return replace(self, _form=form)

    def ignoring(self, columns: Sequence[int]) -> Self:
        """The same problem, in which only `given` has the values of these columns."""
        return replace(self, inputs=self.inputs.ignoring(columns)) if len(columns) else self

    def without_empty_classes(self) -> Self:
        target = self.target.without_empty_classes()
        return self if target is self.target else replace(self, target=target)

    def rows_with_weight(self, count: int) -> Indices:
        """All but those of weight zero, unless `always_keep`, a class or `count` needs them."""
        return self._rows_or_more(True, count)

    def distinct_rows(self, count: int) -> Indices:
        """Like `rows_with_weight`, and without copies."""
        is_spare = self.is_copy
        if self.originals is not None:
            is_spare = is_spare | np.isin(self.originals, self.originals[self.always_keep])
        return self._rows_or_more(~is_spare, count)

    def _rows_or_more(self, is_wanted: np.ndarray | bool, count: int) -> Indices:
        has_weight = True if self.weights is None else self.weights > 0
        is_wanted = (is_wanted & has_weight) | self.always_keep
        if is_wanted.all() or self.has_whole_groups:
            return np.arange(len(self))
        # At random, so that the rows which only fill up are not all from the table's start.
        rows = np.random.default_rng(0).permutation(len(self))
        rows = essentials_first(rows, self.target, is_wanted)
        return np.sort(rows[: max(least_size(self.target, is_wanted), count)])

    def weighted(self, weights: Floats | None) -> Self:
        return replace(self, weights=weights)

    def keeping(self, rows: Indices | np.ndarray) -> Self:
        """The same problem, in which these rows must be kept too."""
        mask = self.always_keep.copy()
        mask[rows] = True
        return replace(self, always_keep=mask)


def read_groups(groups: Any, rows: int) -> Indices | None:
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


def read_mask(always_keep: Any, rows: int) -> np.ndarray:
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
