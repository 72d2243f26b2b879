"""Real rows that cover a cloud of points: k-means on our own neighbour search.

scikit-learn's `KMeans` hangs in a forked child, and its sums depend on the number of threads.
"""

import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.tables.scaling import standardise
from coresift.tables.target import Target

STEPS = 10
# A numeric target's spread, as a share of all the inputs' together.
TARGET_WEIGHT = 0.8
SIGNAL_ROWS = 5000
# A larger problem is cut into regions, which keeps the work close to linear in the rows.
MOST_CENTRES, REGIONS = 1024, 16
# Centres are fitted on a sample of at most this many rows for each.
ROWS_PER_CENTRE = 100


def represent(
    points: Floats, target: Target, count: int, rng: np.random.Generator, n_jobs: int | None
) -> Indices:
    """Cover the inputs class by class, or the inputs and a numeric target together."""
    if target.n_classes:
        return cover_groups(points, target.labels, count, rng, n_jobs)
    values = standardise(target.values)
    weight = TARGET_WEIGHT * (np.sqrt(points.var(axis=0).sum()) or 1)
    # Noise in the target must not shape the clusters, or they would seek out its extremes. It
    # still counts when a cluster's row is chosen, so that the row's target is a typical one.
    signal = max(_predictable_share(points, values, rng, n_jobs), 0.1)
    points = np.column_stack([points, weight * signal * values])
    return cover(points, count, rng, n_jobs, stress=1 / signal)


def _predictable_share(
    points: Floats, values: Floats, rng: np.random.Generator, n_jobs: int | None
) -> float:
    """The correlation between nearest neighbours' values."""
    if len(points) < 3 or not np.ptp(points, axis=0).any():
        return 1
    rows = rng.permutation(len(points))[:SIGNAL_ROWS]
    mates = rows[knn(points[rows], 1, n_jobs=n_jobs)[1][:, 0]]
    return float(1 - np.mean((values[rows] - values[mates]) ** 2) / 2)


def cover(
    points: Floats, count: int, rng: np.random.Generator, n_jobs: int | None, stress: float = 1
) -> Indices:
    """Exactly `count` distinct rows, each the nearest to the centre of its cluster.

    In that last choice, the last axis is stretched by `stress`.
    """
    if count >= len(points):
        return np.arange(len(points))
    if count > MOST_CENTRES:
        regions = _cluster(points, REGIONS, rng, n_jobs)[1]
        if np.bincount(regions).max() > 0.9 * len(points):
            # Duplicates or outliers defeat the clusters, and the recursion has to end.
            regions = points[:, points.std(axis=0).argmax()].argsort().argsort() * 2 // len(points)
        return cover_groups(points, regions, count, rng, n_jobs, stress)
    distances, clusters = _cluster(points, count, rng, n_jobs)
    means = np.bincount(clusters, points[:, -1]) / np.bincount(clusters).clip(1)
    chosen = leaders(
        -(distances**2) - (stress**2 - 1) * (points[:, -1] - means[clusters]) ** 2, clusters
    )
    # Clusters are empty where rows repeat. Random rows then keep the repeats' shares.
    spare = np.delete(np.arange(len(points)), chosen)
    return np.append(chosen, rng.choice(spare, count - len(chosen), replace=False))


def cover_groups(
    points: Floats,
    groups: np.ndarray,
    count: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    stress: float = 1,
) -> Indices:
    """`cover` within each group, in proportion to its size and with at least one row."""
    sizes = np.unique(groups, return_counts=True)[1]
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    quotas = apportion(count, sizes)
    return np.concatenate(
        [
            rows[cover(points[rows], quota, rng, n_jobs, stress)]
            for rows, quota in zip(members, quotas, strict=True)
        ]
    )


def apportion(count: int, sizes: Indices) -> Indices:
    """Whole shares of `count` in proportion to `sizes`, each from 1 to its size."""
    spare = sizes - 1
    ideal = np.maximum(count * sizes / sizes.sum() - 1, 0)
    # Scaled down to pay for the groups that were raised to one row.
    ideal = np.minimum(ideal * (count - len(sizes)) / (ideal.sum() or 1), spare)
    extra = ideal.astype(np.intp)
    remainders = np.where(extra < spare, ideal - extra, -1)
    extra[np.argsort(-remainders, kind="stable")[: count - len(sizes) - extra.sum()]] += 1
    return extra + 1


def leaders(merits: Floats, groups: Indices) -> Indices:
    """The position of each group's highest merit, the highest first."""
    order = np.argsort(-merits, kind="stable")
    return order[np.sort(np.unique(groups[order], return_index=True)[1])]


def nearest(centres: Floats, points: Floats, n_jobs: int | None) -> tuple[Floats, Indices]:
    distances, places = knn(centres, 1, queries=points, n_jobs=n_jobs)
    return distances[:, 0], places[:, 0]


def _cluster(
    points: Floats, count: int, rng: np.random.Generator, n_jobs: int | None
) -> tuple[Floats, Indices]:
    """Each point's distance to its centre, and which centre that is."""
    sample = points
    if len(points) > (most := max(ROWS_PER_CENTRE * count, 10_000)):
        sample = points[rng.choice(len(points), most, replace=False)]
    centres = _spread(sample, count, rng, n_jobs)
    for _ in range(STEPS):
        clusters = nearest(centres, sample, n_jobs)[1]
        members = sparse.csc_array(
            (np.ones(len(sample)), clusters, np.arange(len(sample) + 1)),
            (len(centres), len(sample)),
        )
        sizes = np.bincount(clusters, minlength=len(centres))
        centres = (members @ sample)[sizes > 0] / sizes[sizes > 0, None]
    return nearest(centres, points, n_jobs)


def _spread(points: Floats, count: int, rng: np.random.Generator, n_jobs: int | None) -> Floats:
    """Starting centres: the cells of greatest total distance each draw one more, in batches.

    k-means++ draws by squared distance, which spends too many on outliers.
    """
    chosen = rng.integers(len(points), size=1)
    distances, cells = nearest(points[chosen], points, n_jobs)
    while len(chosen) < count and distances.any():
        drawn = leaders(distances / rng.exponential(size=len(points)), cells)
        drawn = drawn[distances[drawn] > 0]
        heaviest = np.argsort(-np.bincount(cells, distances)[cells[drawn]], kind="stable")
        new = drawn[heaviest[: min(count - len(chosen), 1 + len(chosen) // 8)]]
        gaps, places = nearest(points[new], points, n_jobs)
        cells = np.where(gaps < distances, len(chosen) + places, cells)
        distances, chosen = np.minimum(gaps, distances), np.append(chosen, new)
    return points[chosen]
