"""The weights that bring kept rows nearest to their table."""

import numpy as np
from scipy.optimize import Bounds, minimize

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.summary import distance_sums
from coresift.selectors.summary.regions import Cloud

STEPS = 40
# Keeps a class's total above zero, so that its rows' shares are defined.
LEAST_SIZE = 1e-6


def best_weights(cloud: Cloud, rows: Indices, mean_distances: Floats, n_jobs: int | None) -> Floats:
    """Each class's weights sum to its mass. `mean_distances` are from `rows` to the cloud."""
    points = cloud.points[rows]
    classes, labels = np.unique(cloud.labels[rows], return_inverse=True)
    shares = np.bincount(cloud.labels, cloud.masses)[classes].astype(float)
    shares /= shares.sum()

    def weights_of(sizes: Floats) -> Floats:
        return sizes * (shares / np.bincount(labels, sizes))[labels]

    def energy(sizes: Floats) -> tuple[float, Floats]:
        """Up to a constant, and scaled so that a step of 1 in a size matters."""
        weights = weights_of(sizes).astype(np.float32).astype(np.float64)
        gaps = mean_distances - distance_sums(points, points, weights, n_jobs)
        class_gaps = np.bincount(labels, weights * gaps) / shares
        slopes = 2 * weights / sizes * (gaps - class_gaps[labels])
        return len(rows) ** 2 * float(weights @ (mean_distances + gaps)), len(rows) ** 2 * slopes

    bounds, options = Bounds(LEAST_SIZE, np.inf), {"maxfun": STEPS, "ftol": 0}
    best = minimize(
        energy, np.ones(len(rows)), method="L-BFGS-B", jac=True, bounds=bounds, options=options
    )
    return weights_of(best.x) * cloud.masses.sum()
