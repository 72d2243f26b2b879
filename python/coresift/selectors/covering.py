"""Real rows that cover a cloud of points: the row at the heart of each k-means cluster."""

from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices, draw_seed
from coresift.kernels.kmeans import Clusters, Points, kmeans
from coresift.kernels.neighbours import knn
from coresift.problem import Problem
from coresift.problem.scaling import standardise
from coresift.problem.strata import apportion
from coresift.support.progress import Deadline

# The numeric targets' spread, as a share of all the inputs' together.
TARGET_WEIGHT = 0.8
SIGNAL_ROWS = 5000
# A larger problem is cut into regions, which keeps the work close to linear in the rows.
MOST_CENTRES, REGIONS = 1024, 16


class Cover(NamedTuple):
    rows: Indices
    sizes: Floats
    """The summed weight of the rows that each one stands for, itself included."""


class Coverable(NamedTuple):
    """Points to cover, with a weight for each, and marks on those that must be chosen."""

    points: Points
    weights: Floats
    fixed: np.ndarray
    stress: Floats
    """How much each of the last axes is stretched when a cluster's row is chosen."""

    def take(self, rows: Indices) -> "Coverable":
        return Coverable(self.points[rows], self.weights[rows], self.fixed[rows], self.stress)


class Clustering(NamedTuple):
    """Past its deadline it stops refining, and random rows make up the number."""

    rng: np.random.Generator
    n_jobs: int | None
    deadline: Deadline

    def represent(self, points: Points, problem: Problem, count: int) -> Indices:
        """The rows that `summarise` chooses when all count the same."""
        return self.summarise(points, problem, count).rows

    def summarise(
        self, points: Points, problem: Problem, count: int, weights: Floats | None = None
    ) -> Cover:
        """Cover the inputs class by class, or the inputs and any numeric targets together."""
        target = problem.target
        weights = np.ones(len(points)) if weights is None else weights
        cloud = Coverable(points, weights, problem.always_keep, np.ones(0))
        if target.n_classes:
            return self._cover_groups(cloud, target.labels, count, least=1)
        if not target.values.size:
            return self._cover(cloud, count)
        values = standardise(target.values.reshape(len(points), -1))
        spread = np.sqrt(points.var(axis=0, dtype=np.float64).sum()) or 1
        # Noise in a target must not shape the clusters, or they would seek out its extremes. It
        # still counts when a cluster's row is chosen, so that the row's target is a typical one.
        signal = np.maximum(self._predictable_shares(points, values), 0.1)
        values *= TARGET_WEIGHT * spread * signal / np.sqrt(len(signal))
        points = np.hstack([points, values], dtype=points.dtype)
        return self._cover(cloud._replace(points=points, stress=1 / signal), count)

    def _cover(self, cloud: Coverable, count: int) -> Cover:
        """Exactly `count` distinct rows. The fixed ones are centres that never move."""
        points, weights, fixed, _ = cloud
        if count >= len(points):
            return Cover(np.arange(len(points)), weights.copy())
        chosen, labels = np.flatnonzero(fixed), np.zeros(len(points), np.intp)
        if count and not self.deadline.is_late():
            if count > MOST_CENTRES:
                return self._cover_groups(cloud, self._regions(points), count, int(not len(chosen)))
            clusters = self._cluster(points, count, chosen, weights if weights.any() else None)
            best, labels = _leaders(cloud, clusters), clusters.labels
            chosen = np.append(chosen, best[labels[best] >= len(chosen)])
        if count > len(chosen):
            # There are too few clusters where rows repeat. Random rows keep the repeats' shares.
            spare = self.rng.permutation(np.delete(np.arange(len(points)), chosen))
            spare = spare[np.argsort(weights[spare] == 0, kind="stable")]
            chosen = np.append(chosen, spare[: count - len(chosen)])
        homes = labels[chosen]
        return Cover(chosen, np.bincount(labels, weights)[homes] / np.bincount(homes)[homes])

    def _cover_groups(self, cloud: Coverable, groups: np.ndarray, count: int, least: int) -> Cover:
        """A cover of each group, in proportion to its weight and with at least `least` rows."""
        sizes = np.unique(groups, return_counts=True)[1]
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
        totals = np.array([cloud.weights[rows].sum() for rows in members])
        lows = np.maximum([cloud.fixed[rows].sum() for rows in members], least)
        quotas = apportion(count, sizes, lows, _fair_shares(count, totals, sizes))
        parts = [
            self._cover(cloud.take(rows), int(quota))
            for rows, quota in zip(members, quotas, strict=True)
        ]
        chosen = np.concatenate([rows[p.rows] for rows, p in zip(members, parts, strict=True)])
        cover = Cover(chosen, np.concatenate([part.sizes for part in parts]))
        for rows in (members[group] for group in np.flatnonzero(quotas == 0)):
            places = nearest(cloud.points[chosen], cloud.points[rows], self.n_jobs)[1]
            np.add.at(cover.sizes, places, cloud.weights[rows])
        return cover

    def _regions(self, points: Points) -> Indices:
        regions = self._cluster(points, REGIONS, np.arange(0), None).labels
        if np.bincount(regions).max() <= 0.9 * len(points):
            return regions
        # Duplicates or outliers defeat the clusters, and the recursion has to end.
        widest = (points.max(axis=0) / 2 - points.min(axis=0) / 2).argmax()
        return points[:, widest].argsort().argsort() * 2 // len(points)

    def _predictable_shares(self, points: Points, values: Floats) -> Floats:
        """For each target, the correlation between nearest neighbours' values."""
        if len(points) < 3 or not np.ptp(points, axis=0).any():
            return np.ones(values.shape[1])
        rows = self.rng.permutation(len(points))[:SIGNAL_ROWS]
        mates = rows[knn(points[rows], 1, n_jobs=self.n_jobs)[1][:, 0]]
        return 1 - np.mean((values[rows] - values[mates]) ** 2, axis=0) / 2

    def _cluster(
        self, points: Points, count: int, fixed: Indices, weights: Floats | None
    ) -> Clusters:
        clusters = kmeans(
            points,
            count,
            fixed=fixed,
            weights=weights,
            seed=draw_seed(self.rng),
            seconds=self.deadline.seconds_left,
            n_jobs=self.n_jobs,
        )
        # Asking records that the search may have been cut short.
        self.deadline.is_late()
        return clusters


def _leaders(cloud: Coverable, clusters: Clusters) -> Indices:
    """Each cluster's row nearest to its centre, among those with any weight; the nearest first."""
    (centres, labels, misses), first = clusters, cloud.points.shape[1] - len(cloud.stress)
    for axis, stress in enumerate(cloud.stress, first):
        gaps = cloud.points[:, axis] - centres[labels, axis]
        misses = np.hypot(misses, np.sqrt(max(stress**2 - 1, 0)) * gaps)
    misses = np.where(cloud.weights > 0, misses, np.inf)
    least = np.full(len(centres), np.inf)
    np.minimum.at(least, labels, misses)
    best = np.flatnonzero(misses == least[labels])
    best = best[np.unique(labels[best], return_index=True)[1]]
    return best[np.argsort(misses[best], kind="stable")]


def _fair_shares(count: int, totals: Floats, sizes: Indices) -> Floats:
    """Shares of `count` in proportion to `totals`, but none above its size."""
    is_full = np.zeros(len(sizes), bool)
    while True:
        claims = np.where(is_full, 0, totals if totals[~is_full].any() else sizes)
        rest = count - sizes[is_full].sum()
        shares = np.where(is_full, sizes, rest * claims / (claims.sum() or 1))
        if (shares <= sizes).all():
            return shares
        is_full |= shares > sizes


def nearest(centres: Points, points: Points, n_jobs: int | None) -> tuple[Floats, Indices]:
    distances, places = knn(centres, 1, queries=points, n_jobs=n_jobs)
    return distances[:, 0], places[:, 0]
