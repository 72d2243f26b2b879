"""Exact nearest neighbours."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from coresift import _core
from coresift.kernels.arguments import (
    Floats,
    Indices,
    as_matrix,
    check_choice,
    check_count,
    check_positive,
)
from coresift.support.memory import check_memory
from coresift.support.threads import count_threads

Distance = Literal["euclidean", "cosine"]


def check_metric(metric: Distance, p: float) -> float:
    """Returns `p`, which only the default metric takes."""
    check_choice("metric", metric, get_args(Distance))
    if (p := check_positive("p", p)) != 2 and metric == "cosine":
        raise ValueError(f"metric='cosine' takes no exponent, so leave p at 2; got p={p:g}")
    return p


def directions(name: str, rows: Floats, has_spare_axis: bool = False) -> Floats:
    """Rows of unit length. Rows of zeros point along one more axis, at right angles to the rest.

    By default, that axis exists only if such a row does.
    """
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    if not np.isfinite(largest).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        where = f"row {row}, column {column} is {rows[row, column]}"
        raise ValueError(f"{name}: {where}; every value must be finite")
    check_memory(8 * rows.size, f"{name} in rows of unit length", "pass fewer rows")
    is_zero, width = largest == 0, rows.shape[1]
    units = np.empty((len(rows), width + bool(has_spare_axis or is_zero.any())))
    # Dividing by the largest value keeps the squares from overflowing or underflowing.
    own = np.divide(rows, np.where(is_zero, 1, largest)[:, None], out=units[:, :width])
    own /= np.sqrt(np.einsum("ij,ij->i", own, own) + is_zero)[:, None]
    units[:, width:] = is_zero[:, None]
    return units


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
    metric: Distance = "euclidean",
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
    metric : {"euclidean", "cosine"}
        The default is Minkowski's distance for any `p`. The cosine distance is 1 minus the cosine
        of the angle between two rows. A row of zeros is at 1 from every row but another such.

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
    k, p = check_count("k", k), check_metric(metric, p)
    rows = as_matrix("X", X)
    asked = None if queries is None else as_matrix("queries", queries)
    check_neighbours(rows, len(rows if asked is None else asked), k)
    if metric == "cosine":
        if asked is not None and asked.shape[1] != rows.shape[1]:
            raise ValueError(f"queries have {asked.shape[1]} columns but X has {rows.shape[1]}")
        rows = directions("X", rows, has_spare_axis=True)
        asked = None if asked is None else directions("queries", asked, has_spare_axis=True)
    distances, indices = _core.knn(rows, asked, k, p, count_threads(n_jobs))
    if metric == "cosine":
        distances = np.minimum(distances**2 / 2, 2)
    return distances.reshape(-1, k), indices.astype(np.intp).reshape(-1, k)
