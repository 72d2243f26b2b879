"""Cutting a cloud of points into regions that each fit the cache, with their shares of the rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Codes, Floats, Indices, Singles
from coresift.problem.strata import apportion
from coresift.selectors.importance import inclusion_chances
from coresift.support.blocks import row_blocks

AXIS_ROWS, AXIS_STEPS = 256, 4


class Cloud(NamedTuple):
    points: Singles
    masses: Floats
    """Each is above zero."""
    labels: Codes
    is_fixed: np.ndarray

    def take(self, rows: Indices) -> "Cloud":
        return Cloud(self.points[rows], self.masses[rows], self.labels[rows], self.is_fixed[rows])


class Region(NamedTuple):
    rows: Indices
    quota: int
    """The rows to keep here, the fixed ones included."""


def class_regions(cloud: Cloud, count: int) -> list[Region]:
    """Each class gets its share of `count`, but no fewer than its fixed rows, or one."""
    labels, sizes = np.unique(cloud.labels, return_inverse=True, return_counts=True)[1:]
    fixed = np.bincount(labels, cloud.is_fixed).astype(np.intp)
    least = np.maximum(fixed, count >= fixed.clip(1).sum())
    wishes = np.bincount(labels, inclusion_chances(cloud.masses, count)).astype(float)
    quotas = apportion(count, sizes, least, wishes)
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    return [Region(*own) for own in zip(members, quotas.tolist(), strict=True) if own[1]]


def halved(
    cloud: Cloud,
    regions: list[Region],
    is_too_large: Callable[[Region], bool],
    rng: np.random.Generator,
) -> list[Region]:
    """Cut across the widest direction, again and again, where each side's share is whole."""
    waiting, done = regions[::-1], []
    while waiting:
        rows, quota = region = waiting.pop()
        if quota < 2 + cloud.is_fixed[rows].sum() or not is_too_large(region):
            done.append(region)
            continue
        axis = _widest_direction(cloud.points[rng.choice(rows, AXIS_ROWS)], rng)
        parts = (cloud.points.take(rows[own], axis=0) for own in row_blocks(len(rows), len(axis)))
        rows = rows[np.concatenate([part @ axis for part in parts]).argsort()]
        left, below = quota // 2, cloud.masses[rows].cumsum()
        cut = np.searchsorted(below, below[-1] * left / quota, "right")
        first, second = np.split(rows, [np.clip(cut, left, len(rows) - (quota - left))])
        left = int(np.clip(left, cloud.is_fixed[first].sum(), quota - cloud.is_fixed[second].sum()))
        waiting += Region(second, quota - left), Region(first, left)
    return done


def _widest_direction(sample: Singles, rng: np.random.Generator) -> Singles:
    centred = sample - sample.mean(axis=0, dtype=np.float64)
    axis = np.asarray(rng.normal(size=sample.shape[1]))
    for _ in range(AXIS_STEPS):
        axis = centred @ axis @ centred
        axis /= np.linalg.norm(axis) or 1
    return axis.astype(np.float32)
