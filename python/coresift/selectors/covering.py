"""Real rows that cover a cloud of points: k-means on our own neighbour search.

scikit-learn's `KMeans` hangs in a forked child, and its sums depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.problem import Problem
from coresift.problem.scaling import standardise
from coresift.problem.strata import apportion
from coresift.support.progress import Deadline

STEPS = 10
# A numeric target's spread, as a share of all the inputs' together.
TARGET_WEIGHT = 0.8
SIGNAL_ROWS = 5000
# A larger problem is cut into regions, which keeps the work close to linear in the rows.
MOST_CENTRES, REGIONS = 1024, 16
# Centres are fitted on a sample of at most this many rows for each.
ROWS_PER_CENTRE = 100


class Clustering(NamedTuple):
    """Past its deadline it stops refining, and random rows make up the number."""

    rng: np.random.Generator
    n_jobs: int | None
    deadline: Deadline

    def represent(self, points: Floats, problem: Problem, count: int) -> Indices:
        """Cover the inputs class by class, or the inputs and a numeric target together."""
        target, fixed = problem.target, problem.always_keep
        if target.n_classes:
            return self._cover_groups(points, target.labels, count, fixed, stress=1, least=1)
        values = standardise(target.values)
        weight = TARGET_WEIGHT * (np.sqrt(points.var(axis=0).sum()) or 1)
        # Noise in the target must not shape the clusters, or they would seek out its extremes. It
        # still counts when a cluster's row is chosen, so that the row's target is a typical one.
        signal = max(self._predictable_share(points, values), 0.1)
        points = np.column_stack([points, weight * signal * values])
        return self.cover(points, count, fixed, stress=1 / signal)

    def cover(self, points: Floats, count: int, fixed: np.ndarray, stress: float = 1) -> Indices:
        """Exactly `count` distinct rows, each the nearest to the centre of its cluster.

        In that last choice, the last axis is stretched by `stress`. The rows marked in `fixed`
        are centres that never move.
        """
        if count >= len(points):
            return np.arange(len(points))
        chosen = np.flatnonzero(fixed)
        if count > len(chosen) and not self.deadline.is_late():
            if count > MOST_CENTRES:
                regions, least = self._regions(points), int(not len(chosen))
                return self._cover_groups(points, regions, count, fixed, stress, least)
            distances, clusters = self._cluster(points, count, points[chosen])
            means = np.bincount(clusters, points[:, -1]) / np.bincount(clusters).clip(1)
            misses = distances**2 + (stress**2 - 1) * (points[:, -1] - means[clusters]) ** 2
            best = leaders(-misses, clusters)
            chosen = np.append(chosen, best[clusters[best] >= len(chosen)])
        # Clusters are empty where rows repeat. Random rows then keep the repeats' shares.
        spare = np.delete(np.arange(len(points)), chosen)
        return np.append(chosen, self.rng.choice(spare, count - len(chosen), replace=False))

    def _cover_groups(
        self,
        points: Floats,
        groups: np.ndarray,
        count: int,
        fixed: np.ndarray,
        stress: float,
        least: int,
    ) -> Indices:
        """`cover` within each group, in proportion to its size and with at least `least` rows."""
        sizes = np.unique(groups, return_counts=True)[1]
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
        quotas = apportion(count, sizes, np.maximum([fixed[rows].sum() for rows in members], least))
        return np.concatenate(
            [
                rows[self.cover(points[rows], quota, fixed[rows], stress)]
                for rows, quota in zip(members, quotas, strict=True)
            ]
        )

    def _regions(self, points: Floats) -> Indices:
        regions = self._cluster(points, REGIONS, points[:0])[1]
        if np.bincount(regions).max() <= 0.9 * len(points):
            return regions
        # Duplicates or outliers defeat the clusters, and the recursion has to end.
        return points[:, points.std(axis=0).argmax()].argsort().argsort() * 2 // len(points)

    def _predictable_share(self, points: Floats, values: Floats) -> float:
        """The correlation between nearest neighbours' values."""
        if len(points) < 3 or not np.ptp(points, axis=0).any():
            return 1
        rows = self.rng.permutation(len(points))[:SIGNAL_ROWS]
        mates = rows[knn(points[rows], 1, n_jobs=self.n_jobs)[1][:, 0]]
        return float(1 - np.mean((values[rows] - values[mates]) ** 2) / 2)

    def _cluster(self, points: Floats, count: int, fixed: Floats) -> tuple[Floats, Indices]:
        """Each point's distance to its centre, and which centre that is. The fixed come first."""
        sample = points
        if len(points) > (most := max(ROWS_PER_CENTRE * count, 10_000)):
            sample = points[self.rng.choice(len(points), most, replace=False)]
        centres = self._spread(sample, count, fixed)
        for _ in range(STEPS):
            if self.deadline.is_late():
                break
            clusters = nearest(centres, sample, self.n_jobs)[1]
            members = sparse.csc_array(
                (np.ones(len(sample)), clusters, np.arange(len(sample) + 1)),
                (len(centres), len(sample)),
            )
            sizes = np.bincount(clusters, minlength=len(centres))
            sizes[: len(fixed)] = 0
            centres = np.vstack([fixed, (members @ sample)[sizes > 0] / sizes[sizes > 0, None]])
        return nearest(centres, points, self.n_jobs)

    def _spread(self, points: Floats, count: int, fixed: Floats) -> Floats:
        """Starting centres: the cells of greatest total distance each draw one more, in batches.

        k-means++ draws by squared distance, which spends too many on outliers.
        """
        centres = fixed if len(fixed) else points[self.rng.integers(len(points), size=1)]
        distances, cells = nearest(centres, points, self.n_jobs)
        while len(centres) < count and distances.any() and not self.deadline.is_late():
            drawn = leaders(distances / self.rng.exponential(size=len(points)), cells)
            drawn = drawn[distances[drawn] > 0]
            heaviest = np.argsort(-np.bincount(cells, distances)[cells[drawn]], kind="stable")
            new = points[drawn[heaviest[: min(count - len(centres), 1 + len(centres) // 8)]]]
            gaps, places = nearest(new, points, self.n_jobs)
            cells = np.where(gaps < distances, len(centres) + places, cells)
            distances, centres = np.minimum(gaps, distances), np.vstack([centres, new])
        return centres


def leaders(merits: Floats, groups: Indices) -> Indices:
    """The position of each group's highest merit, the highest first."""
    order = np.argsort(-merits, kind="stable")
    return order[np.sort(np.unique(groups[order], return_index=True)[1])]


def nearest(centres: Floats, points: Floats, n_jobs: int | None) -> tuple[Floats, Indices]:
    distances, places = knn(centres, 1, queries=points, n_jobs=n_jobs)
    return distances[:, 0], places[:, 0]
