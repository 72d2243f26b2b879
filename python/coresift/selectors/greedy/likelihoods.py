"""Each row's log-likelihood under ridge's model, as a vector: its gradient and its curvature.

With `z` a row's whitened features and `r` its residuals under the whole table's fit, these are
`z rᵀ` and `z zᵀ`. Weights that match both sums give the whole table's fit. The vectors are too long
to store, but two rows' inner product is just `(z₁·z₂) (r₁·r₂ + z₁·z₂)`.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from coresift.kernels.arguments import Floats, Indices
from coresift.problem.scaling import standardise
from coresift.problem.target import Target
from coresift.support.blocks import row_blocks, triangular_factor
from coresift.support.memory import check_memory

LEAST_NOISE = 1e-6
# Few rows cannot match every direction, so weak ones count for less. See benches/greedy.py.
DAMPING = 0.3
# A gradient that is matched exactly gives the whole table's fit alone. Where there are enough rows
# for that, the curvature counts only this much beside it.
SLIGHT_CURVATURE = 0.01
# Smaller shares of a squared length are rounding.
NEGLIGIBLE = 1e-10


class Likelihoods:
    """The vectors for a choice of `count` rows, and a goal for their weighted sum, at first zero.

    The model is not a logistic one: there an easy row has almost no vector, and so gets a weight
    of millions.
    """

    def __init__(self, features: Floats, target: Target, count: int, draws: int) -> None:
        rows, columns = features.shape
        width, drawn = min(rows, columns + 1), min(rows, draws)
        outputs = target.n_classes if target.n_classes > 2 else 1
        needed = 12 * features.size + 48 * (width**2 + drawn**2 + (width + drawn) * outputs)
        what = f"n_draws={draws:,} on {rows:,} rows of {columns:,} features"
        check_memory(needed, what, "lower it, or pass fewer columns")
        self._design: np.ndarray = np.ones((rows, columns + 1), np.float32)
        self._design[:, :-1] = standardise(features)
        if width <= columns:
            # Ridge sees only the rows' inner products, and fewer columns can hold them.
            self._design = triangular_factor(self._design.T).T
        self._values = target.labels if target.n_classes else standardise(target.values)
        self._classes = np.arange(outputs) if target.n_classes else None

        gram, pull, squares = self._sums(outputs)
        strengths, axes = np.linalg.eigh(gram)
        is_real = strengths > NEGLIGIBLE * strengths[-1]
        strengths, axes = strengths[is_real], axes[:, is_real]
        self.rank = len(strengths)
        """How many coefficients the table determines for each output."""
        self._fit = axes @ (axes.T @ pull / (strengths[:, None] + 1))
        errors = squares + (self._fit * (gram @ self._fit - 2 * pull)).sum()
        curvature = SLIGHT_CURVATURE if min(count, draws) > self.rank * outputs else 1
        # `z` has a mean squared length of 1, and `r` of 1 / `curvature`.
        self._noise = np.sqrt(max(errors / rows, LEAST_NOISE) * curvature)
        squeezes = 1 / (strengths + DAMPING * rows * self.rank / count)
        squeezes *= rows / (squeezes @ strengths)
        self._whitening = axes * np.sqrt(squeezes)
        gradient = self._whitening.T @ (pull - gram @ self._fit) / self._noise
        self._total = np.hstack([gradient, np.diag(strengths * squeezes)])
        self._goal = np.zeros_like(self._total)

    def raise_goal(self, share: float) -> None:
        """By this share of the sum of all rows' vectors."""
        self._goal += share * self._total

    def lower_goal(self, rows: Indices, weights: Floats) -> None:
        """By these rows' weighted sum."""
        left, right = self._factors(rows)
        self._goal -= (left.T * weights) @ right

    def coordinates(self, rows: Indices) -> tuple[np.ndarray, Floats]:
        """These rows' vectors, in float32, and the goal, in an orthonormal basis of their span."""
        left, right = self._factors(rows)
        products = (left @ left.T) * (right @ right.T)
        lengths = np.sqrt(products.diagonal())
        products /= np.outer(lengths, lengths)
        factor, pivots, rank, _ = dpstrf(products.T, tol=NEGLIGIBLE, lower=True, overwrite_a=True)
        units, order = np.tril(factor[:, :rank]), pivots - 1
        along = np.einsum("ij,ij->i", left @ self._goal, right) / lengths
        vectors = np.empty(units.shape, np.float32)
        vectors[order] = units * lengths[order, None]
        return vectors, solve_triangular(units[:rank], along[order[:rank]], lower=True)

    def _factors(self, rows: Indices) -> tuple[Floats, Floats]:
        """Each row's vector is the outer product of these two."""
        X = self._design[rows].astype(np.float64)
        whitened = X @ self._whitening
        return whitened, np.hstack([(self._outputs(rows) - X @ self._fit) / self._noise, whitened])

    def _outputs(self, rows: Indices | slice) -> np.ndarray:
        """Classes count as 1 and -1, as in `RidgeClassifier`."""
        values = self._values[rows, None]
        return values if self._classes is None else np.where(values == self._classes, 1.0, -1.0)

    def _sums(self, outputs: int) -> tuple[Floats, Floats, float]:
        rows, width = self._design.shape
        gram, pull, squares = np.zeros((width, width)), np.zeros((width, outputs)), 0.0
        for block in row_blocks(rows, width + outputs):
            X, Y = self._design[block].astype(np.float64), self._outputs(block)
            gram += X.T @ X
            pull += X.T @ Y
            squares += (Y * Y).sum()
        return gram, pull, squares
