"""Each row's log-likelihood as a vector: Campbell and Broderick's random projection."""

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.selectors.random_sample import stratified_order
from coresift.support.memory import check_memory
from coresift.tables.scaling import standardise
from coresift.tables.target import Target

# The draws need only cover the plausible parameters, which a sample's posterior does.
FITTED_ROWS = 20_000
BLOCK_CELLS = 1 << 20
LEAST_NOISE = 1e-6
# As a share of a typical entry.
SHIFT = 0.1


def likelihood_vectors(
    features: Floats, target: Target, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Centred, for each row and draw, in float32, under ridge's model.

    Not a logistic one: there an easy row has almost no vector, and so gets a weight of millions.
    """
    rows, width = len(features), features.shape[1] + 1
    outputs = target.n_classes if target.n_classes > 2 else 1
    needed = draws * (4 * rows + 32 * width * outputs) + 32 * width**2 + 12 * rows * outputs
    what = f"n_draws={draws:,} on {rows:,} rows of {width - 1:,} features"
    check_memory(needed, what, "lower it, or pass fewer columns")
    vectors = np.zeros((rows, draws), np.float32)
    if target.n_classes == 1:
        return vectors
    design = np.ones((rows, width), np.float32)
    design[:, :-1] = standardise(features)
    goals = _goals(target, outputs).astype(np.float32)
    sample = stratified_order(target, rng)[: max(FITTED_ROWS, outputs)]
    parameters, precisions = _draw_posterior(design, goals, sample, draws, rng)
    for block in _blocks(rows, outputs * draws):
        misses = (design[block] @ parameters).reshape(-1, outputs, draws) - goals[block, :, None]
        logs = -precisions / 2 @ np.square(misses, out=misses)
        vectors[block] = logs - logs.mean(axis=1, keepdims=True)
    # A shift that all rows share is at right angles to centred vectors. Matching it holds the
    # weights' sum near the number of rows, so that a model's penalty keeps its meaning.
    vectors += SHIFT * np.sqrt(np.einsum("ij,ij->i", vectors, vectors) / draws).mean()
    return vectors


def _goals(target: Target, outputs: int) -> Floats:
    """Classes count as 1 and -1, as in `RidgeClassifier`."""
    if not target.n_classes:
        return standardise(target.values)[:, None]
    return np.where(target.labels[:, None] == np.arange(outputs), 1.0, -1.0)


def _draw_posterior(
    design: np.ndarray, goals: np.ndarray, sample: Indices, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A column of coefficients for each output and draw, and each output's noise precision."""
    X, Y = design[sample].astype(np.float64), goals[sample]
    strengths, axes = np.linalg.eigh(sum(X[part].T @ X[part] for part in _blocks(*X.shape)))
    strengths = strengths.clip(0)[:, None]
    # The prior is standard normal.
    centres = axes @ (axes.T @ (X.T @ Y) / (strengths + 1))
    precisions = 1 / np.mean((X @ centres - Y) ** 2, axis=0).clip(LEAST_NOISE)
    spreads = (strengths * precisions + 1) ** -0.5
    noise = spreads[..., None] * rng.standard_normal((*centres.shape, draws))
    parameters = np.repeat(centres, draws, axis=1) + axes @ noise.reshape(len(axes), -1)
    return parameters.astype(np.float32), precisions.astype(np.float32)


def _blocks(rows: int, cells_per_row: int) -> list[slice]:
    step = max(64, BLOCK_CELLS // cells_per_row)
    return [slice(start, start + step) for start in range(0, rows, step)]
