"""Any table as finite numbers, for the selection's own use."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import validate_data

from coresift.kernels.arguments import Floats, Indices, as_floats
from coresift.problem.containers import (
    Column,
    Text,
    as_table,
    as_text,
    column_names,
    find_missing,
    read_columns,
    read_numbers,
)
from coresift.problem.scaling import balance
from coresift.support.blocks import row_blocks
from coresift.support.memory import check_memory
from coresift.support.naming import top_level
from coresift.support.stored import StoredEstimator

# Keeps an identifier or free text from exploding into thousands of indicator columns.
MOST_LEVELS = 64
# A selection scales or splits the encoded table, which copies it.
WORKING_COPIES = 2


class Cells(NamedTuple):
    """A table, read: its numeric columns as a matrix, and its text columns by position."""

    numbers: np.ndarray
    texts: dict[int, Text]
    vectors: Sequence[slice] = ()
    """The runs of `numbers`' columns that came as one column of vectors."""

    def columns(self) -> Iterator[Column]:
        """In the table's order."""
        vectors, start = {own.start: own for own in self.vectors}, 0
        entries = sum(own.stop - own.start - 1 for own in self.vectors)
        for nth in range(self.numbers.shape[1] - entries + len(self.texts)):
            if nth in self.texts:
                yield self.texts[nth]
            else:
                yield self.numbers[:, vectors.get(start, start)]
                start = vectors[start].stop if start in vectors else start + 1

    def count_missing(self) -> int:
        """A vector is one cell."""
        gaps = np.isnan(self.numbers).sum(axis=0)
        for own in self.vectors:
            gaps[own][1:] = 0
        return int(gaps.sum() + sum(find_missing(own).sum() for own in self.texts.values()))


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


def check_sparse(X: Any) -> None:
    """Refuse infinite values, without making the matrix dense."""
    if len(infinite := np.flatnonzero(np.isinf((cells := X.tocoo()).data))):
        raise _infinite_value(cells.col[infinite[0]], cells.row[infinite[0]])


def _infinite_value(column: object, row: int) -> ValueError:
    return ValueError(f"column {column} has an infinite value at row index {row}")


def read_cells(X: Any, text_columns: list[int] | None = None) -> Cells:
    """Refuses infinite values. Without `text_columns`, each column's content decides."""
    texts: dict[int, Text] = {}
    numbers, widths = None if text_columns else read_numbers(X), list[int]()
    if numbers is None:
        numeric: list[Any] = []
        for position, column in enumerate(read_columns(X)):
            is_text = isinstance(column, Text)
            if is_text if text_columns is None else position in text_columns:
                texts[position] = column if isinstance(column, Text) else as_text(column)
            elif is_text and not find_missing(column).all():
                raise ValueError(
                    f"column {column_names(X)[position]} held numbers, but is now text"
                )
            else:
                numeric.append(np.full(X.shape[0], np.nan) if is_text else column)
        widths = [own.shape[1] if own.ndim == 2 else 0 for own in numeric]
        numbers = _side_by_side(numeric) if numeric else np.empty((X.shape[0], 0))
    ends = np.maximum(widths, 1).cumsum()
    if (infinite := np.isinf(numbers)).any():
        row, nth = np.argwhere(infinite)[0]
        names = [name for position, name in enumerate(column_names(X)) if position not in texts]
        raise _infinite_value(names[np.searchsorted(ends, nth, "right") if widths else nth], row)
    return Cells(
        numbers,
        texts,
        [slice(end - own, end) for end, own in zip(ends, widths, strict=True) if own],
    )


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """Beside float32 vectors, other columns become float32 too if that loses next to nothing."""
    if len(columns) == 1 and columns[0].ndim == 2:
        return columns[0]

    def fits(column: np.ndarray) -> bool:
        if column.ndim == 2:
            return column.dtype == np.float32
        low, high = np.fmin.reduce(column), np.fmax.reduce(column)
        return not max(high, -low) > min(1e30, 1e3 * (high / 2 - low / 2) or np.inf)

    is_single = any(own.ndim == 2 for own in columns) and all(map(fits, columns))
    blocks = [own.reshape(len(own), -1) for own in columns]
    return np.hstack(blocks, dtype=np.float32 if is_single else np.float64)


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
