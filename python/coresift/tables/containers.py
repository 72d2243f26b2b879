"""The containers that tables arrive in: NumPy, pandas, polars, SciPy sparse and lists."""

from collections.abc import Collection
from numbers import Number
from types import NoneType
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Floats, Indices, as_floats, check_table_shape

# Not a polars series, because polars hangs in a forked child.
Text: TypeAlias = list[str | None]
# A missing number is NaN.
Column: TypeAlias = Floats | Text


class CellError(TypeError, ValueError):
    """A `ValueError` like all bad input, and the `TypeError` that scikit-learn expects here."""


def as_table(X: Any) -> Any:
    """`X` itself if it is a frame, an array or sparse, and otherwise an array of its cells."""
    if not sparse.issparse(X) and as_frame(X) is None:
        X = as_array(X)
    check_table_shape("X", X.shape)
    return X


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame; collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def as_array(values: Any) -> np.ndarray:
    array = np.asarray(values)
    # NumPy would turn the numbers in a mixed list into text.
    mixed = isinstance(values, list | tuple) and array.dtype.kind == "U"
    return np.array(values, dtype=object) if mixed else array


def take_rows(container: Any, rows: Indices) -> Any:
    """The given rows, in a container of the same kind."""
    wrapped = nw.from_native(container, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame) and wrapped.implementation.is_polars():
        # Column by column, because a whole frame needs polars' threads, which a fork loses.
        return type(container)([column[rows] for column in container])
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native()
    if sparse.issparse(container):
        return container.tocsr()[rows].asformat(container.format)
    if isinstance(container, list | tuple):
        return type(container)(container[row] for row in rows)
    return np.asarray(container)[rows]


def column_names(X: Any) -> list[str]:
    frame = as_frame(X)
    return [repr(name) for name in (range(X.shape[1]) if frame is None else frame.columns)]


def read_numbers(X: Any) -> Floats | None:
    """The whole table at once, if it is an array of numbers."""
    is_numeric = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc")
    return as_floats("X", X) if is_numeric else None


def read_plain_numbers(X: Any) -> Floats | None:
    """The table as a matrix, unless it holds anything but numbers or has missing cells."""
    frame = as_frame(X)
    if frame is not None and all(t.is_numeric() or t == nw.Boolean for t in frame.schema.dtypes()):
        X = np.array(read_columns(X)).T
    numbers = read_numbers(X)
    return None if numbers is None or np.isnan(numbers).any() else numbers


def read_columns(X: Any) -> list[Column]:
    frame = as_frame(X)
    columns = X.T if frame is None else frame.iter_columns()
    return [read_column(*named) for named in zip(columns, column_names(X), strict=True)]


def read_column(column: nw.Series[Any] | np.ndarray, name: str) -> Column:
    """Dates and booleans become numbers, and categories become text."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "mM":
            zero = np.zeros((), column.dtype)
            return (column - zero) / np.timedelta64(1, "s")
        return as_floats("X", column) if column.dtype.kind in "biufc" else _read_cells(column, name)
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return as_floats("X", column.cast(nw.Float64).to_numpy())
    if column.dtype in (nw.Date, nw.Datetime):
        return as_floats("X", column.dt.timestamp("ms").cast(nw.Float64).to_numpy()) / 1000
    if column.dtype == nw.Time:
        times = column.to_list()
        return as_floats("X", [at and (at.hour * 60 + at.minute) * 60 + at.second for at in times])
    if column.dtype == nw.Duration:
        return read_column(column.to_numpy(), name)
    cells = np.fromiter(column.to_list(), object, len(column))
    cells[column.is_null().to_numpy()] = None
    return as_text(cells) if column.dtype in (nw.Categorical, nw.Enum) else _read_cells(cells, name)


def as_text(cells: np.ndarray | Text) -> Text:
    return [None if _is_missing(cell) else str(cell) for cell in cells]


def find_missing(column: Column) -> np.ndarray:
    if isinstance(column, list):
        return np.array([cell is None for cell in column])
    return np.isnan(column)


def _read_cells(cells: np.ndarray, name: str) -> Column:
    for kind in set(map(type, cells)):
        if issubclass(kind, Collection) and not issubclass(kind, str | bytes):
            raise CellError(
                f"column {name} holds a {kind.__name__}, but each cell of the argument must be "
                "a string, a number or a date"
            )
    present = [None if _is_missing(cell) else cell for cell in cells.tolist()]
    if all(
        kind is NoneType or issubclass(kind, Number | np.bool_) for kind in set(map(type, present))
    ):
        return as_floats("X", present)
    return as_text(present)


def _is_missing(cell: Any) -> bool:
    # pandas' NA has no truth value, and its NaT, like NaN, differs from itself.
    return cell is None or type(cell).__name__ == "NAType" or cell != cell
