"""A table that the user holds in memory."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from scipy import sparse

from coresift.files.reading import LoadedTable
from coresift.files.source import Form, Hints
from coresift.kernels.arguments import Indices, as_floats, check_length
from coresift.problem.containers import Text, as_array, as_frame, as_table, read_column, take_rows

# Gives a sparse table's other columns their length, even if there are none.
ROW_NUMBERS = "(row)"


class TableInMemory(LoadedTable):
    """A `Source`. `extra` are further columns, such as a target that came as its own array.

    A sparse table stays sparse, in `matrix`, unless `is_dense` asks for its columns.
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
            if len(columns[name].shape) != 1:
                raise ValueError(
                    f"{name} must be a name or a 1-D array, got shape {columns[name].shape}"
                )
            check_length(name, len(columns[name]), checked.shape[0])
        cells = pl.DataFrame([_as_series(name, own) for name, own in columns.items()])
        super().__init__(cells, Form(is_typed=True), Hints(), "the table", [])

    def as_given(self, names: list[str], rows: Indices) -> Any:
        """Those columns and rows, in the user's own container."""
        table, places = as_table(self.given), list(map(self.schema.names().index, names))
        if (frame := as_frame(table)) is not None:
            return take_rows(frame[:, places].to_native(), rows)
        return take_rows((table.tocsr() if sparse.issparse(table) else table)[:, places], rows)


def _as_series(name: str, column: nw.Series[Any] | np.ndarray) -> pl.Series:
    """With the type that a Parquet file would have, as far as that bears on the result."""
    if isinstance(column, nw.Series) and column.implementation.is_polars():
        return column.to_native().alias(name)
    is_category = isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum)
    values = column.to_numpy() if isinstance(column, nw.Series) else column
    if values.ndim == 1 and values.dtype.kind in "biuf" and not is_category:
        return pl.Series(name, values.astype(values.dtype.newbyteorder("=")))
    if not isinstance(cells := read_column(column, repr(name)), Text):
        return pl.Series(name, cells)
    return pl.Series(name, cells.levels, pl.String)[cells.codes].cast(
        pl.Categorical if is_category else pl.String
    )
