"""Slow, obvious versions of the kernels, and the awkward tables to compare them on."""

import numpy as np

TABLES = {
    "uniform": lambda rng, shape: rng.random(shape),
    "ties": lambda rng, shape: rng.integers(4, size=shape).astype(float),
    "duplicates": lambda rng, shape: rng.random((9, shape[1]))[rng.integers(9, size=shape[0])],
    "far": lambda rng, shape: 1e8 + rng.integers(64, size=shape) / 8,
    "skewed": lambda rng, shape: rng.random(shape) * np.geomspace(1, 1e3, shape[1]),
}


def length(vectors, p):
    sizes = np.abs(np.moveaxis(vectors, -1, 0))
    if p == np.inf:
        return sizes.max(axis=0)
    total = sum(size**p for size in sizes)
    return np.sqrt(total) if p == 2 else total ** (1 / p)


def knn(X, k, queries=None, p=2):
    distances = length((X if queries is None else queries)[:, None] - X, p)
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices


def weights(X, y, weighting, space, k, p, initial=None):
    """`initial` is the table whose weights a remoteness rank counts."""
    if weighting == "remoteness":
        ranks = []
        for part in ("proximity", "surrounding"):
            before = np.sort(weights(*(initial or (X, y)), part, space, k, p))
            ranks.append(np.searchsorted(before, weights(X, y, part, space, k, p)))
        return np.mean(ranks, axis=0)
    neighbours = knn(X, k, p=p)[1]
    points = np.column_stack([X, y]) if space == "xy" or weighting == "nonlinearity" else X
    vectors = points[:, None] - points[neighbours]
    if weighting == "proximity":
        return sum(length(vectors, p).T) / k
    if weighting == "surrounding":
        return length(sum(np.moveaxis(vectors, 1, 0)) / k, p)
    return np.array([_distance_to_plane(around) for around in vectors])


def _distance_to_plane(vectors):
    shifted = vectors - vectors[0]
    centred, centre = shifted - shifted.mean(axis=0), vectors.mean(axis=0)
    slope = np.linalg.lstsq(centred[:, :-1], centred[:, -1], rcond=1e-10)[0]
    return abs(centre[-1] - centre[:-1] @ slope) / np.sqrt(1 + slope @ slope)
