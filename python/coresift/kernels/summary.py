"""The energy distance's sums, and the search for rows that make it small."""

import numpy as np

from coresift import _core
from coresift.kernels.arguments import Floats, Indices, Singles
from coresift.support.threads import count_threads


def distance_sums(
    points: Singles, reference: Singles, weights: Floats | float, n_jobs: int | None
) -> Floats:
    """For each of `points`, its weighted distances to `reference`, summed. Centre both first."""
    weights = np.broadcast_to(weights, len(reference))
    return _core.distance_sums(points, reference, weights.astype(np.float32), count_threads(n_jobs))


def herd_and_swap(
    points: Singles, costs: Floats, start: Indices, count: int, sweeps: int, seed: int
) -> Indices:
    """`count` rows with a low sum of `costs`, less the distance of each pair of them."""
    rows = _core.herd_and_swap(points, costs, start.astype(np.uint32), count, sweeps, seed)
    return rows.astype(np.intp)
