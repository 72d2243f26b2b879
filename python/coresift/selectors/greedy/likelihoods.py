"""Each row's log-likelihood as a vector: Campbell and Broderick's random projection."""

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.problem.scaling import standardise
from coresift.problem.target import Target
from coresift.support.blocks import row_blocks, triangular_factor
from coresift.support.memory import check_memory

LEAST_NOISE = 1e-6
# The posterior costs the cube of the columns.
MOST_PLAIN_COLUMNS = 1500
# As a share of a typical entry.
SHIFT = 0.1


def likelihood_vectors(
    features: Floats, target: Target, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Centred, for each row and draw, in float32, under ridge's model.

    Not a logistic one: there an easy row has almost no vector, and so gets a weight of millions.
    """
    rows, columns = features.shape
    is_wide = columns > max(rows, MOST_PLAIN_COLUMNS)
    width = rows if is_wide else columns + 1
    outputs = target.n_classes if target.n_classes > 2 else 1
    needed = draws * (4 * rows + 32 * width * outputs) + 32 * width**2 + 12 * rows * outputs
    needed += 12 * features.size
    what = f"n_draws={draws:,} on {rows:,} rows of {columns:,} features"
    check_memory(needed, what, "lower it, or pass fewer columns")
    vectors = np.zeros((rows, draws), np.float32)
    if target.n_classes == 1:
        return vectors
    design = np.ones((rows, columns + 1), np.float32)
    design[:, :-1] = standardise(features)
    if is_wide:
        # Under a round prior only the rows' inner products matter, and fewer columns can hold them.
        design = triangular_factor(design.T).T
    goals = _goals(target, outputs).astype(np.float32)
    parameters, precisions = _draw_posterior(design, goals, draws, rng)
    for block in row_blocks(rows, outputs * draws):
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
    design: np.ndarray, goals: np.ndarray, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A column of coefficients for each output and draw, and each output's noise precision.

    All rows count: the draws would be wild along a rare feature that a sample missed.
    """
    (rows, width), outputs = design.shape, goals.shape[1]
    gram, pull, squares = np.zeros((width, width)), np.zeros((width, outputs)), np.zeros(outputs)
    for block in row_blocks(rows, width):
        X, Y = design[block].astype(np.float64), goals[block].astype(np.float64)
        gram += X.T @ X
        pull += X.T @ Y
        squares += (Y * Y).sum(axis=0)
    strengths, axes = np.linalg.eigh(gram)
    strengths = strengths.clip(0)[:, None]
    # The prior is standard normal.
    centres = axes @ (axes.T @ pull / (strengths + 1))
    errors = squares + (centres * (gram @ centres - 2 * pull)).sum(axis=0)
    precisions = 1 / (errors / rows).clip(LEAST_NOISE)
    spreads = (strengths * precisions + 1) ** -0.5
    noise = spreads[..., None] * rng.standard_normal((width, outputs, draws))
    parameters = np.repeat(centres, draws, axis=1) + axes @ noise.reshape(width, -1)
    return parameters.astype(np.float32), precisions.astype(np.float32)
