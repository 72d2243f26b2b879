"""Any table as finite numbers, for the selection's own use."""

from collections import Counter
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import validate_data

from coresift.kernels.arguments import Floats
from coresift.support.blocks import row_blocks
from coresift.support.memory import check_memory
from coresift.support.stored import StoredEstimator
from coresift.tables.containers import (
    Text,
    as_table,
    as_text,
    column_names,
    find_missing,
    read_columns,
    read_numbers,
)

# Keeps an identifier or free text from exploding into thousands of indicator columns.
MOST_LEVELS = 64
# A selection scales or splits the encoded table, which copies it.
WORKING_COPIES = 2


class TableEncoder(TransformerMixin, StoredEstimator):
    """Fills missing numbers with their column's mean, and turns text into indicator columns.

    The numeric columns come first, in their order. A missing text cell is a level of its own. A
    column with more than `MOST_LEVELS` levels keeps the most frequent of those that repeat.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        X = as_table(X)
        validate_data(self, X, skip_check_array=True)
        numbers, texts = _split(X, text_columns=None)
        self.levels_ = {position: _frequent_levels(text) for position, text in texts.items()}
        self.means_ = _means(numbers)
        return self._assemble(numbers, texts)

    def transform(self, X: Any) -> Floats:
        X = as_table(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._assemble(*_split(X, text_columns=list(self.levels_)))

    def _assemble(self, numbers: Floats, texts: dict[int, Text]) -> Floats:
        if (missing := np.isnan(numbers)).any():
            numbers = np.where(missing, self.means_, numbers)
        width = numbers.shape[1] + sum(map(len, self.levels_.values()))
        what = f"{len(numbers):,} rows of {width:,} numbers and indicators"
        check_memory(
            WORKING_COPIES * 8 * len(numbers) * width, what, "select within parts of the table"
        )
        blocks = [numbers]
        for position, levels in self.levels_.items():
            code_of = {level: code for code, level in enumerate(levels)}
            codes = np.array([code_of.get(cell, -1) for cell in texts[position]])
            blocks.append(codes[:, None] == np.arange(len(levels)))
        encoded = np.hstack(blocks) if self.levels_ else numbers
        return encoded if encoded.shape[1] else np.zeros((len(numbers), 1))


def check_features(X: Any) -> None:
    """Refuse infinite values, without encoding the table or making it dense."""
    if not sparse.issparse(X):
        _split(X, text_columns=None)
    elif len(infinite := np.flatnonzero(np.isinf((cells := X.tocoo()).data))):
        raise _infinite_value(cells.col[infinite[0]], cells.row[infinite[0]])


def _infinite_value(column: object, row: int) -> ValueError:
    return ValueError(f"column {column} has an infinite value at row index {row}")


def _split(X: Any, text_columns: list[int] | None) -> tuple[Floats, dict[int, Text]]:
    """The numeric columns as a matrix, and the text columns by position."""
    texts: dict[int, Text] = {}
    numbers = None if text_columns else read_numbers(X)
    if numbers is None:
        numeric: list[Any] = []
        for position, column in enumerate(read_columns(X)):
            is_text = isinstance(column, list)
            if is_text if text_columns is None else position in text_columns:
                texts[position] = column if isinstance(column, list) else as_text(column)
            elif is_text and not find_missing(column).all():
                raise ValueError(
                    f"column {column_names(X)[position]} held numbers, but is now text"
                )
            else:
                numeric.append(np.full(len(column), np.nan) if is_text else column)
        numbers = np.column_stack(numeric) if numeric else np.empty((X.shape[0], 0))
    if (infinite := np.isinf(numbers)).any():
        row, nth = np.argwhere(infinite)[0]
        names = [name for position, name in enumerate(column_names(X)) if position not in texts]
        raise _infinite_value(names[nth], row)
    return numbers, texts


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


def _frequent_levels(text: Text) -> Text:
    counts = Counter(text)
    least = 2 if len(counts) > MOST_LEVELS else 1
    return [level for level, count in counts.most_common(MOST_LEVELS) if count >= least]
