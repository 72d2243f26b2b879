"""What adding or dropping each row would do to a ridge model, without refitting it.

Adding a row is a rank-one update: every prediction moves by that row's residual, times its
similarity to the predicted row under the subset's inverse moments. A quadratic model of a smooth
loss then prices that move, so a thousand rows are screened for the cost of a few evaluations.
"""

import numpy as np

from coresift.kernels.arguments import Codes, Floats, Indices
from coresift.learners.ridge import BatchedRidge

# Rows that estimate the loss's slope, and its curvature.
SLOPE_ROWS = 8192
CURVATURE_ROWS = 96


class RowEffects:
    """The ridge model of one subset, and the loss around it.

    The loss is ridge's own squared error, or a softmax loss. No one softmax loss tracks F1 on
    every table, so its sharpness, its patience with hopeless rows and its caution are drawn at
    random. The true score decides which proposals are taken.
    """

    def __init__(
        self, ridge: BatchedRidge, subset: Indices, squared: bool, rng: np.random.Generator
    ) -> None:
        self._X, self._target = ridge.X, ridge.target
        self._size = len(subset)
        self._fit(ridge, subset)
        start = rng.integers(max(1, len(ridge.X) - SLOPE_ROWS + 1))
        sample = slice(start, start + SLOPE_ROWS)
        X = ridge.X[sample]
        # Outputs by rows: NumPy reduces over a short axis much faster when it comes first.
        scores = self._slopes.T @ X.T
        scores += (self._intercepts - self._means @ self._slopes)[:, None]
        if squared:
            pull, curvature = self._outputs(sample).T - scores, np.full(len(X), 0.5)
            count = min(len(X), max(CURVATURE_ROWS, 2 * min(self._size, X.shape[1])))
            probes = rng.choice(len(X), count, replace=False)
            self._contrasts = None
        else:
            pull, curvature = _softmax_loss(scores, ridge.target.take(sample).labels, rng)
            marks = rng.random(CURVATURE_ROWS) * curvature.sum()
            probes = np.searchsorted(curvature.cumsum()[:-1], marks)
            self._contrasts = _leading_contrasts(scores[:, probes])
        caution = 1 if squared else np.exp(rng.uniform(-1.2, 1.2))
        self._curvature = caution * curvature.sum() / len(probes)
        self._intercept_pull = pull.sum(axis=1)
        slope_pull = pull @ X - np.outer(self._intercept_pull, self._means)
        directions = np.vstack([slope_pull, X[probes] - self._means])
        self._directions = (self._solve(directions * self._factors) * self._factors).T

    def gains(self, rows: Indices, sign: int) -> Floats:
        """The expected fall in loss from adding (+1) or dropping (-1) each row."""
        centred = self._X[rows] - self._means
        scaled = centred * self._factors
        leverage = 1 / self._size + np.einsum("ij,ij->i", self._solve(scaled), scaled)
        residuals = self._outputs(rows) - self._intercepts - centred @ self._slopes
        moves = residuals * (sign / np.maximum(1 + sign * leverage, 1e-6))[:, None]
        along, probed = np.hsplit(centred @ self._directions, [moves.shape[1]])
        first_order = np.einsum("ij,ij->i", along + self._intercept_pull / self._size, moves)
        shifts = probed + 1 / self._size
        if self._contrasts is None:
            shifts *= np.linalg.norm(moves, axis=1, keepdims=True)
        else:
            shifts *= moves @ self._contrasts
        return first_order - self._curvature * np.einsum("ij,ij->i", shifts, shifts)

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


def _softmax_loss(scores: Floats, labels: Codes, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Minus the loss's slope in each score, and half its curvature at each row."""
    is_binary = len(scores) == 1
    # In place and in float32: on a narrow table this costs more than the products around it.
    chances = (np.vstack([-scores, scores]) / 2 if is_binary else scores).astype(np.float32)
    chances -= chances.max(axis=0)
    typical_lead = -np.sort(chances[:, :256], axis=0)[-2].mean()
    temperature = float(np.exp(rng.uniform(-1.6, 0.0)) * typical_lead + 1e-9)
    chances /= temperature
    np.exp(np.maximum(chances, -30, out=chances), out=chances)
    chances /= chances.sum(axis=0)
    own = labels, np.arange(len(labels))
    weights = (chances[own] + 1e-4) ** (0.5 if rng.random() < 0.5 else 0.0)
    doubt = np.maximum(1 - np.einsum("ij,ij->j", chances, chances, dtype=np.float64), 1e-9)
    chances[own] -= 1
    chances *= weights / -temperature
    return chances[is_binary:].astype(np.float64), weights * doubt / (4 * temperature**2)


def _leading_contrasts(scores: Floats) -> Floats:
    """For each row, its best score minus its second best, as weights on the scores."""
    if len(scores) == 1:
        return np.ones_like(scores)
    second, best = np.argsort(scores, axis=0)[-2:]
    outputs = np.arange(len(scores))[:, None]
    return (outputs == best) * 1.0 - (outputs == second)
