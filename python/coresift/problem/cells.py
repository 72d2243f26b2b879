"""Reading a table of any kind into a matrix of its numbers, and its text columns."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from coresift.problem.containers import (
    Column,
    Text,
    as_text,
    column_names,
    find_missing,
    read_columns,
    read_numbers,
)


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
    vectors = [slice(end - own, end) for end, own in zip(ends, widths, strict=True) if own]
    return Cells(numbers, texts, vectors)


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
