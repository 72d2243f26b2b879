"""Columns whose cells are vectors, such as embeddings."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import as_floats


class CellError(TypeError, ValueError):
    """A `ValueError` like all bad input, and the `TypeError` that scikit-learn expects here."""


def read_vectors(cells: Any, name: str) -> np.ndarray:
    """One row for each vector. A missing one is all NaN."""
    if not (isinstance(cells, np.ndarray) and cells.ndim == 2):
        present = [
            nth for nth, cell in enumerate(cells) if _is_vector(cell) or not is_missing(cell)
        ]
        lengths = [len(cells[nth]) if _is_vector(cells[nth]) else 1 for nth in present]
        if odd := [nth for nth, own in enumerate(lengths) if own != lengths[0]]:
            raise CellError(
                f"column {name} holds lists of different lengths: {lengths[0]} at row index "
                f"{present[0]}, and {lengths[odd[0]]} at {present[odd[0]]}. Only vectors of one "
                "length can be features"
            )
        try:
            vectors = np.array([cells[nth] for nth in present] or np.empty((0, 1)))
        except ValueError:
            vectors = np.empty(0)
        cells = _with_gaps(_vector_numbers(vectors, name), present, len(cells))
    return _vector_numbers(cells, name)


def _vector_numbers(vectors: np.ndarray, name: str) -> np.ndarray:
    is_flat = vectors.ndim == 2 and vectors.shape[1] and vectors.dtype.kind in "biufO"
    if not is_flat or any(isinstance(own, str) or _is_vector(own) for own in vectors[:1].flat):
        raise CellError(f"column {name} holds lists, which must be flat vectors of numbers")
    if vectors.dtype.kind == "f" and vectors.itemsize <= 4:
        return vectors.astype(np.float32, copy=False)
    return as_floats(f"column {name}", vectors)


def _with_gaps(vectors: np.ndarray, present: list[int], rows: int) -> np.ndarray:
    if len(present) == rows:
        return vectors
    padded = np.full((rows, vectors.shape[1]), np.nan, vectors.dtype)
    padded[present] = vectors
    return padded


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def is_missing(cell: Any) -> bool:
    # pandas' NA has no truth value, and its NaT, like NaN, differs from itself.
    return cell is None or type(cell).__name__ == "NAType" or cell != cell
