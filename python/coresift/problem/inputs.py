"""A table's features, as given and as numbers. They are read and encoded once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Floats, Indices
from coresift.problem.containers import holds_only_numbers, take_rows
from coresift.problem.features import Cells, TableEncoder, check_sparse, read_cells


class Rows(NamedTuple):
    """Some rows of a table, which are only fetched when they are needed."""

    fetch: Callable[[Indices | None], Any]
    positions: Indices | None = None
    """None for all rows."""

    def take(self, rows: Indices) -> "Rows":
        return Rows(self.fetch, rows if self.positions is None else self.positions[rows])

    def __call__(self) -> Any:
        return self.fetch(self.positions)


class Inputs:
    """The encoding's means and levels come from `typical_rows`, which may be set before use."""

    def __init__(
        self,
        table: Any,
    ) -> None:
        self.table = table
        self.typical_rows: Indices | slice = slice(None)

    @cached_property
    def cells(self) -> Cells:
        return read_cells(self.table)

    @cached_property
    def encoder(self) -> TableEncoder:
        return TableEncoder().learn(self.table, self.cells, self.typical_rows)

    @cached_property
    def features(self) -> Floats:
        # It may be the user's own array, and every selector in a race shares it.
        features = self.encoder.encode(self.cells).view()
        features.flags.writeable = False
        return features

    @cached_property
    def is_plain(self) -> bool:
        """Whether the table holds only numbers, with none missing, so that it equals `features`."""
        if sparse.issparse(self.table):
            return not np.isnan(self.table.tocoo().data).any()
        return holds_only_numbers(self.table) and not np.isnan(self.cells.numbers).any()

    def given_rows(self, rows: Indices | None) -> Any:
        return self.table if rows is None else take_rows(self.table, rows)

    def feature_rows(self, rows: Indices | None) -> Floats:
        return self.features if rows is None else self.features[rows]

    def check(self) -> None:
        """Refuse what cannot be encoded, without making a sparse matrix dense."""
        if sparse.issparse(self.table):
            check_sparse(self.table)
        else:
            _ = self.cells
