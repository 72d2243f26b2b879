"""A table that the user holds in memory."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from coresift.files.arrow_types import to_polars
from coresift.files.columns import in_floats
from coresift.files.names import inner_name
from coresift.files.periods import as_times
from coresift.files.reading import LoadedTable
from coresift.files.source import Form, Hints
from coresift.kernels.arguments import Indices, as_floats, check_length
from coresift.problem.containers import Text, as_array, as_frame, as_table, read_column, take_rows

# Gives a sparse table's other columns their length, even if there are none.
ROW_NUMBERS = "(row)"


class TableInMemory(LoadedTable):
    """`extra` are further columns, such as a target that came as its own array.

    A sparse table stays sparse, in `matrix`, unless `is_dense` asks for its columns. Columns of
    numbers are only copied when they are asked for, since the features are used as they are.
    """

    def __init__(self, table: Any, extra: Mapping[str, Any], is_dense: bool = False) -> None:
        self.given, checked = table, as_table(table)
        if (frame := as_frame(checked)) is not None:
            columns: dict[str, Any] = {str(own.name): own for own in frame.iter_columns()}
        elif sparse.issparse(checked) and not is_dense:
            self.matrix, columns = checked.tocsr(), {ROW_NUMBERS: np.arange(checked.shape[0])}
        else:
            cells = as_floats("X", checked) if sparse.issparse(checked) else checked
            columns = {f"column_{nth}": own for nth, own in enumerate(cells.T, 1)}
        for name, values in extra.items():
            column = nw.from_native(values, series_only=True, pass_through=True)
            columns[name] = column if isinstance(column, nw.Series) else as_array(values)
            if len(shape := columns[name].shape) != 1:
                raise ValueError(f"{name} must be a name or a 1-D array, got shape {shape}")
            check_length(name, len(columns[name]), checked.shape[0])
        columns = {inner_name(name): own for name, own in columns.items()}
        self._columns = {name: _typed(name, own) for name, own in columns.items()}
        super().__init__(self._frame(slice(1)), Form(is_typed=True), Hints(), "the table")
        del self.stored_cells

    @cached_property
    def stored_cells(self) -> pl.DataFrame:  # type: ignore[override]
        return self._frame(slice(None))

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        columns = (self._column(name, slice(None) if rows is None else rows) for name in names)
        return pl.DataFrame([self._meaning(column) for column in columns])

    def times(self, name: str) -> pl.Series:
        times = as_times(self._column(name, slice(None)), None)
        return self.column(name) if times is None else times

    def as_given(self, names: list[str], rows: Indices) -> Any:
        """Those columns and rows, in the user's own container."""
        table, places = as_table(self.given), list(map(self.schema.names().index, names))
        table = table.tocsr() if sparse.issparse(table) else table
        if len(places) < table.shape[1]:
            frame = as_frame(table)
            table = table[:, places] if frame is None else frame[:, places].to_native()
        return table if len(rows) == table.shape[0] else take_rows(table, rows)

    def _frame(self, rows: slice) -> pl.DataFrame:
        return pl.DataFrame([self._column(name, rows) for name in self._columns])

    def _column(self, name: str, rows: Indices | slice) -> pl.Series:
        if isinstance(cells := self._columns[name][rows], pl.Series):
            return cells
        return pl.Series(name, cells.astype(cells.dtype.newbyteorder("=")))


def _typed(name: str, column: nw.Series[Any] | np.ndarray) -> pl.Series | np.ndarray:
    """With the type that a Parquet file would have, as far as that bears on the result."""
    values, is_category = column, False
    if isinstance(column, nw.Series):
        if column.implementation.is_polars():
            return column.to_native().alias(name)
        is_category = column.dtype in (nw.Categorical, nw.Enum)
        # NumPy would round whole numbers of which one is missing.
        if not (is_category or (column.dtype.is_integer() and column.null_count())):
            values = column.to_numpy()
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return values
    if not isinstance(cells := read_column(column, repr(name)), Text):
        exact = _exact(column) if cells.ndim == 1 else None
        # Arrow would drop the hours of a moment that comes among dates.
        is_same = exact is not None and np.allclose(in_floats(exact), cells, 1e-15, 1e-3, True)
        return pl.Series(name, exact if is_same else cells)
    text = pl.Series(name, cells.levels, pl.String)[cells.codes]
    return text.cast(pl.Categorical) if is_category else text


def _exact(column: nw.Series[Any] | np.ndarray) -> pl.Series | None:
    """Dates, spans and whole numbers as they are, since stored rows are delivered again."""
    try:
        cells = pa.array(nw.to_native(column, pass_through=True), from_pandas=True)
        exact = to_polars(pa.table({"cells": cells})).to_series()
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None
    is_plain = not isinstance(cells.type, pa.BaseExtensionType)
    return exact if is_plain and (exact.dtype.is_temporal() or exact.dtype.is_integer()) else None
