"""Instance weights and the SMITS ranking."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from coresift import _core
from coresift.kernels.arguments import (
    Floats,
    Indices,
    Seed,
    as_floats,
    as_matrix,
    check_choice,
    check_count,
    check_length,
    draw_seed,
)
from coresift.kernels.neighbours import Distance, check_metric, check_neighbours, directions
from coresift.support.progress import Progress
from coresift.support.threads import count_threads

Weighting = Literal["proximity", "surrounding", "remoteness", "nonlinearity"]
Space = Literal["x", "xy"]
DEFAULT_K = 5


class Weighing(NamedTuple):
    """A table and a way to weigh its rows. Rust reads these fields by name."""

    inputs: Floats
    targets: Floats | None
    weighting: Weighting
    k: int
    p: float

    def rank(
        self, seed: int, n_jobs: int | None, progress: Progress | None = None
    ) -> tuple[Indices, Floats]:
        """The ranking, and the weights before any removal."""
        order, weights = _core.smits_rank(self, seed, count_threads(n_jobs), progress)
        return order.astype(np.intp), weights


def set_up_weighing(
    X: ArrayLike,
    y: ArrayLike | None,
    weighting: Weighting,
    space: Space,
    k: int | None,
    p: float,
    metric: Distance = "euclidean",
) -> Weighing:
    check_choice("weighting", weighting, get_args(Weighting))
    check_choice("space", space, get_args(Space))
    inputs, p = as_matrix("X", X), check_metric(metric, p)
    if metric == "cosine":
        inputs = directions("X", inputs)
    if y is not None:
        y = np.atleast_1d(y)
        check_length("y", len(y), len(inputs))
    targets = None
    if space == "xy" or weighting == "nonlinearity":
        if y is None:
            raise ValueError(f"weighting={weighting!r} in space={space!r} needs the target y")
        targets = as_floats("y", y).reshape(len(inputs), -1)
    if k is None:
        k = inputs.shape[1] + 1 if weighting == "nonlinearity" else DEFAULT_K
    check_neighbours(inputs, len(inputs), k := check_count("k", k))
    return Weighing(inputs, targets, weighting, k, p)


def instance_weights(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    weighting: Weighting = "proximity",
    space: Space = "x",
    k: int | None = None,
    p: float = 2.0,
    n_jobs: int | None = None,
    metric: Distance = "euclidean",
) -> Floats:
    """Weigh each row by how much it adds to its `k` nearest neighbours.

    Parameters
    ----------
    X : array of shape (rows, features)
        Finite numbers, used as given. Neighbours are always found here.
    y : array of shape (rows,) or (rows, targets), optional
        Needed for ``space="xy"`` and for nonlinearity.
    weighting : {"proximity", "surrounding", "remoteness", "nonlinearity"}
        The mean distance to the neighbours; the length of the mean of the vectors to them; the
        mean of those two ranks, counted from 0; or the Euclidean distance, in inputs and target,
        to the least-squares plane through them.
    space : {"x", "xy"}
        Whether the target is one more coordinate when the weight is measured.
    k : int, optional
        By default 5, or the number of features plus one for nonlinearity.
    p : float
        The Minkowski exponent.
    n_jobs : int, optional
        Threads. By default all cores.
    metric : {"euclidean", "cosine"}
        With "cosine", rows are first scaled to unit length. Neighbours are then those of `knn`
        under that metric, and weights are Euclidean lengths.

    Returns
    -------
    array of shape (rows,)

    Examples
    --------
    >>> instance_weights([[0.0], [1.0], [5.0]], k=1).tolist()
    [1.0, 1.0, 4.0]
    """
    weighing = set_up_weighing(X, y, weighting, space, k, p, metric)
    return _core.instance_weights(weighing, count_threads(n_jobs))


def smits_rank(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    weighting: Weighting = "proximity",
    space: Space = "x",
    k: int | None = None,
    p: float = 2.0,
    n_jobs: int | None = None,
    random_state: Seed = None,
    metric: Distance = "euclidean",
) -> Indices:
    """Rank rows by removing the lightest one and reweighing its associates, until `k` are left.

    The parameters are those of `instance_weights`. `random_state` orders the last `k` rows.

    Returns
    -------
    array of shape (rows,)
        Every row index, the most important first.

    Examples
    --------
    >>> smits_rank([[0.0], [0.1], [5.0], [9.0]], k=1).tolist()
    [3, 1, 2, 0]
    """
    weighing = set_up_weighing(X, y, weighting, space, k, p, metric)
    return weighing.rank(draw_seed(random_state), n_jobs)[0]
