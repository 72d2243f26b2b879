"""Exact nearest neighbours."""

import numpy as np
from numpy.typing import ArrayLike

from coresift import _core
from coresift.kernels.arguments import Floats, Indices, as_matrix, check_count, check_positive
from coresift.support.memory import check_memory
from coresift.support.threads import count_threads


def check_neighbours(rows: Floats, queries: int, k: int) -> None:
    """The lists, and the search's float32 copy of the rows."""
    needed = 24 * queries * min(k, len(rows)) + 4 * rows.size
    check_memory(needed, f"k={k:,} neighbours of {queries:,} rows", "lower k, or pass fewer rows")


def knn(
    X: ArrayLike,
    k: int,
    *,
    queries: ArrayLike | None = None,
    p: float = 2.0,
    n_jobs: int | None = None,
) -> tuple[Floats, Indices]:
    """Find the `k` nearest rows of `X`, exactly.

    Parameters
    ----------
    X : array of shape (rows, features)
        Finite numbers, used as given.
    k : int
        Neighbours for each query.
    queries : array of shape (queries, features), optional
        By default the rows of `X` themselves. A row is then not its own neighbour, though its
        duplicates are.
    p : float
        The Minkowski exponent: above 0, or infinity.
    n_jobs : int, optional
        Threads. By default all cores.

    Returns
    -------
    distances, indices : arrays of shape (queries, k)
        Ordered by distance, then by row index.

    Examples
    --------
    >>> distances, indices = knn([[0.0], [1.0], [3.0]], 1)
    >>> indices.ravel().tolist(), distances.ravel().tolist()
    ([1, 0, 1], [1.0, 1.0, 2.0])
    """
    k = check_count("k", k)
    rows = as_matrix("X", X)
    asked = None if queries is None else as_matrix("queries", queries)
    check_neighbours(rows, len(rows if asked is None else asked), k)
    distances, indices = _core.knn(rows, asked, k, check_positive("p", p), count_threads(n_jobs))
    return distances.reshape(-1, k), indices.astype(np.intp).reshape(-1, k)
