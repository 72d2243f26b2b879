"""What adding or dropping each row would do to a ridge model, without refitting it.

Adding a row is a rank-one update: every prediction moves by that row's residual, times its
similarity to the predicted row under the subset's inverse moments. A quadratic model of a smooth
loss then prices that move, so a thousand rows are screened for the cost of a few evaluations.
"""

import numpy as np

from coresift.fitness.ridge import BatchedRidge
from coresift.kernels.arguments import Floats, Indices

# Rows that estimate the loss's slope, and its curvature.
SLOPE_ROWS = 8192
CURVATURE_ROWS = 96


class Influence:
    """The ridge model of one subset, and the loss around it.

    No one smooth loss tracks F1 on every table, so its sharpness, its patience with hopeless
    rows and its caution are drawn at random. The true score decides which proposals are taken.
    """

    def __init__(self, ridge: BatchedRidge, subset: Indices, rng: np.random.Generator) -> None:
        self._X, self._target = ridge.X, ridge.target
        self._size = len(subset)
        self._fit(ridge, subset)
        start = rng.integers(max(1, len(ridge.X) - SLOPE_ROWS + 1))
        sample = slice(start, start + SLOPE_ROWS)
        X = ridge.X[sample]
        # Outputs by rows: NumPy reduces over a short axis much faster when it comes first.
        scores = self._slopes.T @ X.T + (self._intercepts - self._means @ self._slopes)[:, None]
        pull, curvature = self._loss(scores, sample, rng)
        probes = np.searchsorted(curvature.cumsum(), rng.random(CURVATURE_ROWS) * curvature.sum() * 0.999)
        self._contrasts = _leading_contrasts(scores[:, probes])
        self._curvature = curvature.sum() * np.exp(rng.uniform(-1.2, 1.2)) / CURVATURE_ROWS
        self._intercept_pull = pull.sum(axis=1)
        slope_pull = pull @ X - np.outer(self._intercept_pull, self._means)
        directions = np.vstack([slope_pull, X[probes] - self._means])
        self._directions = (self._solve(directions * self._factors) * self._factors).T

    def gains(self, rows: Indices, sign: int, company: int) -> Floats:
        """The expected fall in loss from adding (+1) or dropping (-1) each row.

        `company` rows will move at once, and overshoot more than one alone would.
        """
        centred = self._X[rows] - self._means
        scaled = centred * self._factors
        leverage = 1 / self._size + np.einsum("ij,ij->i", self._solve(scaled), scaled)
        residuals = self._outputs(rows) - self._intercepts - centred @ self._slopes
        moves = residuals * (sign / np.maximum(1 + sign * leverage, 1e-6))[:, None]
        along, probed = np.hsplit(centred @ self._directions, [moves.shape[1]])
        first_order = np.einsum("ij,ij->i", along + self._intercept_pull / self._size, moves)
        shifts = (probed + 1 / self._size) * (moves @ self._contrasts)
        return first_order - self._curvature * company**0.5 * np.einsum("ij,ij->i", shifts, shifts)

    def _fit(self, ridge: BatchedRidge, subset: Indices) -> None:
        members = self._X[subset]
        self._means = members.mean(axis=0)
        # Columns are scaled so that the penalty becomes 1. The table's own variance stands in for
        # that of a column which the subset holds constant.
        penalty = np.full(members.shape[1], float(ridge.settings.alpha))
        if ridge.settings.standardize:
            variance = members.var(axis=0) + ridge.variances / self._size
            penalty *= np.where(variance > 0, variance, 1)
        self._factors = penalty**-0.5
        self._members = (members - self._means) * self._factors
        self._is_dual = len(subset) < members.shape[1]
        vectors = self._members if self._is_dual else self._members.T
        gram = vectors @ vectors.T
        np.fill_diagonal(gram, gram.diagonal() * (1 + 1e-10) + 1)
        self._inverse = np.linalg.inv(gram)
        outputs = self._outputs(subset)
        self._intercepts = outputs.mean(axis=0)
        moments = (outputs - self._intercepts).T @ self._members
        self._slopes = (self._solve(moments) * self._factors).T

    def _solve(self, vectors: Floats) -> Floats:
        """Each row times the inverse of the subset's penalised moments."""
        if self._is_dual:
            return vectors - vectors @ self._members.T @ self._inverse @ self._members
        return vectors @ self._inverse

    def _outputs(self, rows: Indices | slice) -> Floats:
        values, classes = self._target.values[rows, None], self._target.n_classes
        if not classes:
            return values
        return 2.0 * (values == (np.arange(classes) if classes > 2 else 1)) - 1

    def _loss(self, scores: Floats, rows: slice, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Minus the loss's slope in each score, and half its curvature at each row."""
        truth = self._outputs(rows).T
        if not self._target.n_classes:
            return truth - scores, np.full(scores.shape[1], 0.5)
        is_binary = len(scores) == 1
        if is_binary:
            scores, truth = np.vstack([scores, -scores]) / 2, np.vstack([truth, -truth])
        behind = scores - scores.max(axis=0)
        leads = -np.sort(behind[:, :256], axis=0)[-2]
        temperature = np.exp(rng.uniform(-1.6, 0.0)) * leads.mean() + 1e-9
        chances = np.exp(np.maximum(behind / temperature, -30).astype(np.float32))
        chances /= chances.sum(axis=0)
        is_own = truth > 0
        weights = ((chances * is_own).sum(axis=0) + 1e-4) ** rng.choice([0.0, 0.5])
        pull = (is_own - chances) * (weights / temperature)
        doubt = np.maximum(1 - np.square(chances).sum(axis=0), 1e-9)
        return pull[:1] if is_binary else pull, weights * doubt / (4 * temperature**2)


def _leading_contrasts(scores: Floats) -> Floats:
    """For each row, its best score minus its second best, as weights on the scores."""
    if len(scores) == 1:
        return np.ones_like(scores)
    second, best = np.argsort(scores, axis=0)[-2:]
    outputs = np.arange(len(scores))[:, None]
    return (outputs == best) * 1.0 - (outputs == second)
