"""Exact nearest neighbours."""

import numpy as np
from numpy.typing import ArrayLike

from coresift import _core
from coresift.kernels.arguments import (
    Floats,
    Indices,
    as_matrix,
    check_count,
    check_positive,
    count_threads,
)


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
    distances, indices = _core.knn(
        as_matrix("X", X),
        None if queries is None else as_matrix("queries", queries),
        k,
        check_positive("p", p),
        count_threads(n_jobs),
    )
    return distances.reshape(-1, k), indices.astype(np.intp).reshape(-1, k)
