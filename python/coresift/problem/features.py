"""Any table as finite numbers, for the selection's own use."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import validate_data

from coresift.kernels.arguments import Floats, Indices, as_floats
from coresift.problem.cells import Cells, read_cells
from coresift.problem.containers import Text, as_table
from coresift.problem.scaling import balance
from coresift.support.blocks import row_blocks
from coresift.support.memory import check_memory
from coresift.support.naming import top_level
from coresift.support.stored import StoredEstimator

# Keeps an identifier or free text from exploding into thousands of indicator columns.
MOST_LEVELS = 64
# A selection scales or splits the encoded table, which copies it.
WORKING_COPIES = 2


@top_level
class TableEncoder(TransformerMixin, StoredEstimator):
    """Fills missing numbers with their column's mean, and turns text into indicator columns.

    The numeric columns come first, in their order. A missing text cell is a level of its own. A
    column with more than `MOST_LEVELS` levels keeps the most frequent of those that repeat.
    The result is float64, except that a table with float32 vectors may stay float32.
    """

    most_levels: ClassVar[int] = MOST_LEVELS

    def fit(self, X: Any, y: Any = None) -> Self:
        X = as_table(X)
        return self.learn(X, read_cells(X))

    def transform(self, X: Any) -> Floats:
        X = as_table(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self.encode(read_cells(X, text_columns=list(self.levels_)))

    def learn(self, X: Any, cells: Cells, rows: Indices | slice = slice(None)) -> Self:
        """Fit on these rows of a table whose cells are already read."""
        validate_data(self, X, skip_check_array=True)
        self.levels_ = {
            at: _frequent_levels(text, rows, self.most_levels) for at, text in cells.texts.items()
        }
        self.means_ = _means(cells.numbers[rows])
        return self

    def encode(self, cells: Cells) -> Floats:
        numbers = cells.numbers if cells.vectors else as_floats("X", cells.numbers)
        return self.fill(cells._replace(numbers=numbers))

    def fill(self, cells: Cells) -> np.ndarray:
        """The encoding, in the cells' own precision."""
        numbers = cells.numbers
        if numbers.shape[1] != len(self.means_):
            raise ValueError("the vectors' length differs from the one that was fitted")
        if (missing := np.isnan(numbers)).any():
            numbers = np.where(missing, self.means_.astype(numbers.dtype), numbers)
        width = numbers.shape[1] + sum(map(len, self.levels_.values()))
        what = f"{len(numbers):,} rows of {width:,} numbers and indicators"
        needed = WORKING_COPIES * numbers.itemsize * len(numbers) * width
        check_memory(needed, what, "select within parts of the table")
        indicators = [
            self._codes(cells, position)[:, None] == np.arange(len(levels))
            for position, levels in self.levels_.items()
        ]
        encoded = np.hstack([numbers, *indicators]) if indicators else numbers
        return encoded if encoded.shape[1] else np.zeros((len(numbers), 1))

    def _codes(self, cells: Cells, position: int) -> Indices:
        """Positions among the levels that count, or -1."""
        text, known = cells.texts[position], self.levels_[position]
        code_of = {level: code for code, level in enumerate(known)}
        return np.array([code_of.get(level, -1) for level in text.levels])[text.codes]


class CategoryCoder(TableEncoder):
    """For boosters: missing cells stay NaN, and each text column is one column of codes.

    A level that does not count is NaN too.
    """

    # What one byte holds in a booster's histogram.
    most_levels = 254

    @property
    def categorical(self) -> list[int]:
        return list(range(len(self.means_), len(self.means_) + len(self.levels_)))

    def encode(self, cells: Cells) -> Floats:
        codes = [self._codes(cells, position) for position in self.levels_]
        columns = [np.where(own < 0, np.nan, own).astype(cells.numbers.dtype) for own in codes]
        return np.column_stack([cells.numbers, *columns]) if codes else cells.numbers


class WholeCategoryCoder(CategoryCoder):
    """For CatBoost, which takes no fractional type as a category. A missing one is -1."""

    def encode(self, cells: Cells) -> Any:
        if not self.levels_:
            return cells.numbers
        codes = [self._codes(cells, position).astype(object) for position in self.levels_]
        return np.column_stack([cells.numbers.astype(object), *codes])


class BalancedEncoder(TableEncoder):
    """For the default trees, which work in float32: balanced values cannot overflow it."""

    def encode(self, cells: Cells) -> Floats:
        return balance(super().encode(cells))


class SparseEncoder(TableEncoder):
    """Names the form in which our own models see a sparse matrix: `Inputs.matrix`."""


def _means(numbers: Floats) -> Floats:
    present = ~np.isnan(numbers)
    # Dividing first cannot overflow.
    shares = 1 / np.maximum(present.sum(axis=0), 1)
    means = np.zeros(numbers.shape[1])
    for block in row_blocks(*numbers.shape):
        means += np.sum(numbers[block] * shares, axis=0, where=present[block])
    # Rounding must not make a constant column vary.
    lows, highs = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return np.nan_to_num(np.clip(means, lows, highs))


def _frequent_levels(text: Text, rows: Indices | slice, most: int) -> list[str | None]:
    """The most frequent first, and otherwise in the order in which they appear."""
    codes, firsts, counts = np.unique(text.codes[rows], return_index=True, return_counts=True)
    least = 2 if len(codes) > most else 1
    order = np.lexsort((firsts, -counts))[:most]
    return [text.levels[codes[nth]] for nth in order if counts[nth] >= least]
