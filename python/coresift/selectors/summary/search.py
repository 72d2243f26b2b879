"""The search for a summary: thin a large table region by region, then match what remains.

Matching needs each row's mean distance to all others, which is why a large table is thinned first.
`benches/summary.py` measures the result.
"""

from dataclasses import replace

import numpy as np

from coresift.kernels.arguments import Floats, Indices, Singles
from coresift.kernels.summary import distance_sums, herd_and_swap
from coresift.selectors.base import Context
from coresift.selectors.importance import inclusion_chances
from coresift.selectors.selection import Selection
from coresift.selectors.summary.regions import Cloud, Region, class_regions, halved
from coresift.selectors.summary.weights import best_weights
from coresift.support.progress import part_of
from coresift.support.threads import in_threads

# A table is thinned to this many rows for each one to keep, and to no fewer than LEAST_POOL.
POOL_FACTOR, LEAST_POOL = 8, 20_000
# Beyond this many rows after thinning, districts with at most this quota are summarised apart.
MOST_MATCHED_ROWS, DISTRICT_QUOTA = 50_000, 4000
# Thinning works on regions of at most this many rows, and reports after this many regions.
THINNED_ROWS, BATCH = 2048, 64
# A matched region fits this many cells, unless its quota would be too small.
REGION_CELLS, LEAST_QUOTA = 2**18, 48
# The most sweeps of swaps when thinning, and in each of the passes over the matched regions.
THINNING_SWEEPS, SWEEPS, PASSES = 1, 4, 3
NO_ROWS = np.arange(0)


def match_cloud(cloud: Cloud, context: Context, is_weighted: bool) -> Selection:
    """``context.count`` rows. Their weights sum to the cloud's mass."""
    rng, size = np.random.default_rng(context.seed), len(cloud.points)
    pool = max(POOL_FACTOR * context.count, LEAST_POOL)
    if context.count == size:
        return Selection(np.arange(size), cloud.masses if is_weighted else None)
    if min(size, pool) > MOST_MATCHED_ROWS and context.count > cloud.is_fixed.sum() + 1:
        return _by_district(cloud, context, is_weighted, rng)
    if size <= 1.5 * pool:
        return _match(cloud, context, is_weighted, rng)
    rows, masses = _thin(cloud, pool, _stretch(context, 0, 0.5), rng)
    thinned = cloud.take(rows)._replace(masses=masses)
    chosen = _match(thinned, _stretch(context, 0.5, 1), is_weighted, rng)
    return replace(chosen, rows=rows[chosen.rows])


def _by_district(
    cloud: Cloud, context: Context, is_weighted: bool, rng: np.random.Generator
) -> Selection:
    classes = class_regions(cloud, context.count)
    districts = halved(cloud, classes, lambda own: own.quota > DISTRICT_QUOTA, rng)
    rows, weights = [], list[Floats]()
    for nth, (own, quota) in enumerate(districts):
        part = _stretch(context, nth / len(districts), (nth + 1) / len(districts))
        chosen = match_cloud(cloud.take(own), replace(part, count=quota), is_weighted)
        rows.append(own[chosen.rows])
        weights += [] if chosen.weights is None else [chosen.weights]
    return Selection(np.concatenate(rows), np.concatenate(weights) if is_weighted else None)


def _thin(
    cloud: Cloud, count: int, context: Context, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """About `count` rows, and the masses that they stand for. Fixed and heavy rows stay."""
    chances = inclusion_chances(cloud.masses, count)
    stays, regions = cloud.is_fixed | (chances == 1), []
    for rows, _ in class_regions(cloud, len(stays)):
        if len(rows := rows[~stays[rows]]):
            regions.append(Region(rows, max(round(chances[rows].sum()), 1)))
    regions = halved(cloud, regions, lambda own: len(own.rows) > THINNED_ROWS, rng)

    def thin(task: tuple[Region, int]) -> Indices:
        (rows, quota), seed = task
        points, masses = _centred(cloud.points[rows]), cloud.masses[rows]
        costs = distance_sums(points, points, quota * masses / masses.sum(), 1)
        return rows[herd_and_swap(points, costs, NO_ROWS, quota, THINNING_SWEEPS, seed)]

    tasks = list(zip(regions, rng.integers(2**63, size=len(regions)).tolist(), strict=True))
    kept, masses = [np.flatnonzero(stays)], [cloud.masses[stays]]
    for start in range(0, len(tasks), BATCH):
        kept += in_threads(thin, tasks[start : start + BATCH], context.n_jobs)
        context.progress(start / len(tasks))
    masses += [np.full(quota, cloud.masses[rows].sum() / quota) for rows, quota in regions]
    return np.concatenate(kept), np.concatenate(masses)


def _match(
    cloud: Cloud, context: Context, is_weighted: bool, rng: np.random.Generator
) -> Selection:
    """Each region in turn chooses its rows, given those of all the others."""
    points, fixed, n_jobs = _centred(cloud.points), np.flatnonzero(cloud.is_fixed), context.n_jobs

    def is_too_large(region: Region) -> bool:
        return len(region.rows) * points.shape[1] > REGION_CELLS and region.quota >= 2 * LEAST_QUOTA

    regions = [
        Region(rows[~cloud.is_fixed[rows]], free)
        for rows, quota in halved(cloud, class_regions(cloud, context.count), is_too_large, rng)
        if (free := quota - int(cloud.is_fixed[rows].sum()))
    ]
    means = distance_sums(points, points, cloud.masses / cloud.masses.sum(), n_jobs)
    # A lone region sweeps on without a break. Others first choose as if they were alone.
    kept = [rng.choice(len(rows), quota, replace=False) for rows, quota in regions]
    passes, sweeps = (1, SWEEPS * PASSES) if len(regions) == 1 else (PASSES + 1, SWEEPS)
    for turn in range(passes):
        for nth, (rows, quota) in enumerate(regions):
            others = [own.rows[kept[at]] for at, own in enumerate(regions) if at != nth]
            own, outside = points[rows], points[np.concatenate([fixed, *others])]
            costs = context.count * means[rows] - distance_sums(own, outside, 1, n_jobs)
            start, seed = kept[nth] if turn else NO_ROWS, int(rng.integers(2**63))
            kept[nth] = herd_and_swap(own, costs, start, quota, sweeps, seed)
            context.progress(0.5 + 0.5 * (turn + nth / len(regions)) / passes)
    rows = np.concatenate([fixed, *(own.rows[at] for own, at in zip(regions, kept, strict=True))])
    if not is_weighted:
        return Selection(rows)
    return Selection(rows, best_weights(cloud._replace(points=points), rows, means[rows], n_jobs))


def _centred(points: Singles) -> Singles:
    return np.subtract(points, points.mean(axis=0, dtype=np.float64), dtype=np.float32, order="C")


def _stretch(context: Context, start: float, end: float) -> Context:
    """For a step that takes the progress from `start` to `end`."""
    return replace(context, progress=part_of(context.progress, start, end))
