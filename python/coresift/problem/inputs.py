"""A table's features, as given and as numbers. They are read and encoded once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Indices
from coresift.kernels.boosting import Bins, bin_table
from coresift.problem.cells import Cells, check_sparse, read_cells
from coresift.problem.containers import Text, holds_only_numbers, take_rows
from coresift.problem.features import CategoryCoder, SparseEncoder, TableEncoder

# The bins' edges come from about this many rows.
EDGE_ROWS = 30_000

Encoder = TypeVar("Encoder", bound=TableEncoder)
# The encoder or the function that a table is read through, or None for the table as given.
Form: TypeAlias = type[TableEncoder] | Callable[[Any], Any] | None


class Inputs:
    """The encoding's means and levels come from `typical_rows`, which may be set before use."""

    def __init__(self, table: Any) -> None:
        self.table, self.is_sparse = table, sparse.issparse(table)
        self.typical_rows: Indices | slice = slice(None)
        self._encoders: dict[Form, Any] = {}
        self._encoded: dict[Form, Any] = {}
        self._bins: Bins | None = None

    @cached_property
    def cells(self) -> Cells:
        return read_cells(self.table)

    def ignoring(self, columns: Sequence[int]) -> "Inputs":
        """The same table, in whose cells and encodings these columns are constant."""
        (numbers, texts, vectors), other = self.cells, Inputs(self.table)
        blank, numbers = Text(np.zeros(len(numbers), np.intp), [None]), numbers.copy()
        for column, entries in enumerate(Cells(numbers, texts, vectors).columns()):
            if column in columns and not isinstance(entries, Text):
                entries[:] = 0
        texts = {column: blank if column in columns else own for column, own in texts.items()}
        other.cells, other.typical_rows = Cells(numbers, texts, vectors), self.typical_rows
        other.is_plain = self.is_plain
        return other

    @property
    def vectors(self) -> Sequence[slice]:
        """The runs of encoded columns that are each one vector."""
        return () if self.is_sparse else self.cells.vectors

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """A sparse table's columns that are in use. A missing cell counts as zero."""
        whole = sparse.csr_array(self.table)
        values = whole.data if whole.dtype == np.float32 else whole.data.astype(float)
        used, columns = np.unique(whole.indices, return_inverse=True)
        # scikit-learn's linear models only take 32-bit indices.
        index = np.int32 if whole.nnz < 2**31 else np.int64
        cells = np.nan_to_num(values), columns.astype(index), whole.indptr.astype(index)
        matrix = sparse.csr_array(cells, (whole.shape[0], max(len(used), 1)))
        matrix.sum_duplicates()
        return matrix

    def bins(self, n_jobs: int | None) -> Bins:
        """The table as our booster reads it."""
        self._bins = self._bins or self._bin(n_jobs)
        return self._bins

    def __getstate__(self) -> dict[str, Any]:
        """For a worker, which can make the bins again."""
        return vars(self) | {"_bins": None}

    def _bin(self, n_jobs: int | None) -> Bins:
        table, categorical = self.cells.numbers, []
        if self.cells.texts:
            coder = self.encoder(CategoryCoder)
            table, categorical = coder.encode(self.cells), coder.categorical
        typical = np.arange(len(table))[self.typical_rows]
        if len(typical) == len(table):
            return bin_table(table, categorical, n_jobs=n_jobs)
        typical = np.random.default_rng(0).choice(typical, min(EDGE_ROWS, len(typical)), False)
        edges = bin_table(table[typical], categorical, n_jobs=n_jobs)
        return bin_table(table, categorical, edges, n_jobs=n_jobs)

    def numbers(self, rows: Indices | None) -> np.ndarray:
        """Like ``read(TableEncoder, rows)``, but float32 stays float32."""
        numbers, _, vectors = self.cells
        if numbers.dtype != np.float32 or vectors:
            return self.read(TableEncoder, rows)
        numbers = numbers if rows is None else numbers[rows]
        return self.encoder(TableEncoder).fill(Cells(numbers, {}))

    def encoder(self, kind: type[Encoder]) -> Encoder:
        if kind not in self._encoders:
            self._encoders[kind] = kind().learn(self.table, self.cells, self.typical_rows)
        return self._encoders[kind]

    def read(self, form: Form, rows: Indices | None = None) -> Any:
        """These rows, or all of them."""
        table = self._whole(form)
        return table if rows is None else take_rows(table, rows)

    def _whole(self, form: Form) -> Any:
        if form is None or form is SparseEncoder:
            return self.table if form is None else self.matrix
        if form not in self._encoded and isinstance(form, type):
            # It may be the user's own array, and every selector in a race shares it.
            self._encoded[form] = self.encoder(form).encode(self.cells).view()
            self._encoded[form].flags.writeable = False
        elif form not in self._encoded:
            self._encoded[form] = form(self.table)
        return self._encoded[form]

    @cached_property
    def is_plain(self) -> bool:
        """Whether the table holds only numbers, with none missing, so that it equals `features`."""
        if self.is_sparse:
            return not np.isnan(self.table.tocoo().data).any()
        return holds_only_numbers(self.table) and not np.isnan(self.cells.numbers).any()

    def check(self) -> None:
        """Refuse what cannot be encoded, without making a sparse matrix dense."""
        if self.is_sparse:
            check_sparse(self.table)
        else:
            _ = self.cells
