"""Two-dimensional embeddings that stand in for the inputs during a selection."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import MDS, TSNE, Isomap

from coresift.kernels.arguments import Floats, as_matrix, check_choice
from coresift.learners.estimators import seeded_clone
from coresift.support.memory import check_memory
from coresift.support.threads import limited_libraries

EMBEDDINGS = ("pca", "isomap", "mds", "tsne")
LEAST_FEATURES = 3
# scikit-learn's MDS and Isomap hold several rows-by-rows arrays: 0.8 GB each at this size.
MOST_PAIRWISE_ROWS = 10_000


def embed(X: Floats, embedding: Any, seed: int) -> Floats:
    """`X` through a named embedding or a transformer, or unchanged with under three features."""
    if embedding is None:
        return X
    if not hasattr(embedding, "fit_transform"):
        check_choice("embedding", embedding, EMBEDDINGS)
    if X.shape[1] < LEAST_FEATURES or not np.ptp(X, axis=0).any():
        return X
    transformer = _named(embedding, len(X)) if isinstance(embedding, str) else embedding
    if isinstance(transformer, MDS | Isomap):
        _check_pairs_fit(type(transformer).__name__, len(X))
    with limited_libraries():
        points = as_matrix("the embedding", seeded_clone(transformer, seed).fit_transform(X))
    # One factor for all axes keeps the geometry, on the same scale as the target.
    return (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1)


def _check_pairs_fit(name: str, rows: int) -> None:
    advice = "use 'pca' or 'tsne'"
    if rows > MOST_PAIRWISE_ROWS:
        raise ValueError(
            f"{name} is limited to {MOST_PAIRWISE_ROWS:,} rows: {rows:,} would need several "
            f"arrays of {rows**2 * 8e-9:.1f} GB; {advice}"
        )
    check_memory(40 * rows**2, f"{name} on {rows:,} rows", advice)


def _named(name: str, rows: int) -> Any:
    if name == "pca":
        return PCA(2)
    if name == "isomap":
        # The default solver, ARPACK, starts from a vector that cannot be seeded.
        return Isomap(n_components=2, n_neighbors=min(5, rows - 1), eigen_solver="dense")
    if name == "tsne":
        return TSNE(2, perplexity=min(30, (rows - 1) / 3))
    return MDS(2, n_init=1, init="random")
