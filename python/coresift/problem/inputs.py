"""A table's features, as given and as numbers. They are read and encoded once."""

from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Floats, Indices
from coresift.problem.containers import holds_only_numbers, take_rows
from coresift.problem.features import Cells, TableEncoder, check_sparse, read_cells

Encoder = TypeVar("Encoder", bound=TableEncoder)
# The encoder that a table is read through, or None for the table as given.
Form: TypeAlias = type[TableEncoder] | None


class Inputs:
    """The encoding's means and levels come from `typical_rows`, which may be set before use."""

    def __init__(
        self,
        table: Any,
    ) -> None:
        self.table = table
        self.typical_rows: Indices | slice = slice(None)
        self._encoders: dict[Form, Any] = {}
        self._encoded: dict[Form, Floats] = {}

    @cached_property
    def cells(self) -> Cells:
        return read_cells(self.table)

    def encoder(self, kind: type[Encoder]) -> Encoder:
        if kind not in self._encoders:
            self._encoders[kind] = self._fit(kind())
        return self._encoders[kind]

    def read(self, form: Form, rows: Indices | None = None) -> Any:
        """These rows, or all of them."""
        if form is None:
            return self.table if rows is None else take_rows(self.table, rows)
        if form not in self._encoded:
            # It may be the user's own array, and every selector in a race shares it.
            self._encoded[form] = self.encoder(form).encode(self.cells).view()
            self._encoded[form].flags.writeable = False
        return self._encoded[form] if rows is None else self._encoded[form][rows]

    def _fit(self, encoder: TableEncoder) -> TableEncoder:
        return encoder.learn(self.table, self.cells, self.typical_rows)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the table holds only numbers, with none missing, so that it equals `features`."""
        if sparse.issparse(self.table):
            return not np.isnan(self.table.tocoo().data).any()
        return holds_only_numbers(self.table) and not np.isnan(self.cells.numbers).any()

    def check(self) -> None:
        """Refuse what cannot be encoded, without making a sparse matrix dense."""
        if sparse.issparse(self.table):
            check_sparse(self.table)
        else:
            _ = self.cells
