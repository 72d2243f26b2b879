"""Weighted k-means.

scikit-learn's `KMeans` hangs in a forked child, and its sums depend on the number of threads.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coresift import _core
from coresift.kernels.arguments import Floats, Indices, as_floats, as_matrix, check_table_shape
from coresift.support.memory import check_memory
from coresift.support.threads import count_threads

Points: TypeAlias = NDArray[np.floating[Any]]
"""A table of float32 or float64."""


class Clusters(NamedTuple):
    centres: Floats
    """The fixed ones come first. There are fewer than asked if distinct rows or time run out."""
    labels: Indices
    distances: Floats
    """From each row to its cluster's centre, to float32's precision."""


def kmeans(
    X: ArrayLike,
    count: int,
    *,
    fixed: ArrayLike = (),
    weights: ArrayLike | None = None,
    seed: int = 0,
    seconds: float = math.inf,
    n_jobs: int | None = None,
) -> Clusters:
    """Find `count` clusters. The rows listed in `fixed` are centres that never move.

    float32 stays float32. After `seconds`, no centre is added or improved.
    """
    if isinstance(X, np.ndarray) and X.dtype == np.float32 and not np.ma.is_masked(X):
        points: Points = np.require(X, None, ["C", "A"])
        check_table_shape("X", points.shape)
    else:
        points = as_matrix("X", X)
    check_memory(4 * points.size, "k-means", "pass fewer rows or columns")
    fixed, threads = np.array(fixed, np.uint32), count_threads(n_jobs)
    weights = None if weights is None else as_floats("weights", weights)
    centres, labels, distances = _core.kmeans(points, count, fixed, weights, seed, seconds, threads)
    return Clusters(centres.reshape(-1, points.shape[1]), labels.astype(np.intp), distances)
