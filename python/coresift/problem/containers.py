"""The containers that tables arrive in: NumPy, pandas, polars, SciPy sparse and lists."""

import datetime
from collections.abc import Collection, Mapping
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Indices, as_floats, check_table_shape, unmasked
from coresift.problem.vectors import CellError, is_missing, read_vectors

EPOCH = datetime.date(1970, 1, 1)


class Text(NamedTuple):
    """Not a polars series, because polars hangs in a forked child."""

    codes: Indices
    levels: list[str | None]
    """None stands for a missing cell."""


# A missing number is NaN. A column of vectors is 2-D, and stays float32 if it came so.
Column: TypeAlias = np.ndarray | Text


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
    array = np.asarray(unmasked(values))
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
    return (container if np.ma.isMaskedArray(container) else np.asarray(container))[rows]


def with_values(column: Any, values: np.ndarray) -> Any:
    """`values` in a container like `column`, with its name and any index."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return with_columns(series.to_frame().to_native(), {series.name: values})[series.name]
    return values.tolist() if isinstance(column, list | tuple) else values.reshape(np.shape(column))


def with_columns(table: Any, columns: Mapping[Any, np.ndarray]) -> Any:
    """A frame with these columns set. Any other table stays as it is."""
    if (frame := as_frame(table)) is None or not columns:
        return table
    for name, values in columns.items():
        cells = values.tolist() if values.dtype.kind in "OU" else values
        frame = frame.with_columns(nw.new_series(name, cells, backend=frame.implementation))
    return frame.to_native()


def take_per_row(value: Any, rows: Indices, length: int) -> Any:
    """Those rows of `value` if it has an entry for each of `length` rows, or else all of it."""
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return take_rows(value, rows) if shape[:1] == (length,) else value


def column_names(X: Any) -> list[str]:
    frame = as_frame(X)
    return [repr(name) for name in (range(X.shape[1]) if frame is None else frame.columns)]


def read_numbers(X: Any) -> np.ndarray | None:
    """The whole table at once, if it is an array of numbers. float32 is not copied."""
    if type(X) is np.ndarray and X.dtype == np.float32:
        return X
    is_numeric = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc")
    return as_floats("X", X) if is_numeric else None


def holds_only_numbers(X: Any) -> bool:
    if (frame := as_frame(X)) is None:
        return X.dtype.kind in "biuf"
    return all(dtype.is_numeric() or dtype == nw.Boolean for dtype in frame.schema.dtypes())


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
    if column.dtype == nw.Duration:
        return read_column(column.to_numpy(), name)
    if column.dtype in (nw.Categorical, nw.Enum):
        return as_text(column.to_list())
    if column.dtype in (nw.List, nw.Array):
        return read_vectors(column.to_numpy(), name)
    return _read_cells(column.to_list(), name)


def as_text(cells: Any) -> Text:
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [None if is_missing(cell) else str(cell) for cell in cells]
    code_of = {level: code for code, level in enumerate(dict.fromkeys(cells))}
    return Text(np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells)), list(code_of))


def find_missing(column: Column) -> np.ndarray:
    if isinstance(column, Text):
        return np.array([level is None for level in column.levels])[column.codes]
    return np.isnan(column)


def _read_cells(cells: Any, name: str) -> Column:
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    kinds = set(map(type, cells))
    if kinds & {list, tuple, np.ndarray}:
        return read_vectors(cells, name)
    for kind in kinds:
        if issubclass(kind, Collection) and not issubclass(kind, str | bytes):
            raise CellError(
                f"column {name} holds a {kind.__name__}, but each cell of the argument must be "
                "a string, a number, a date or a vector of numbers"
            )
    if str not in kinds:
        numbers = [np.nan if is_missing(cell) else _as_number(cell) for cell in cells]
        if not any(number is None for number in numbers):
            return as_floats("X", numbers)
    return as_text(cells)


def _as_number(cell: Any) -> Any:
    """Moments and spans count as seconds, a period as its start and an interval as its middle."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return read_column(np.array([cell]), "")[0]
    if isinstance(cell, Number | np.bool_):
        return cell
    if isinstance(cell, datetime.datetime):
        return (cell if cell.tzinfo else cell.replace(tzinfo=datetime.UTC)).timestamp()
    if isinstance(cell, datetime.date):
        return (cell - EPOCH).total_seconds()
    if isinstance(cell, datetime.time):
        return (cell.hour * 60 + cell.minute) * 60 + cell.second
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if hasattr(cell, "start_time"):
        return _as_number(cell.start_time)
    if hasattr(cell, "mid"):
        # An open-ended bin counts as the end that it has.
        ends = [end for end in map(_as_number, (cell.left, cell.right)) if np.isfinite(end)]
        return np.mean(ends or np.nan)
    return None
