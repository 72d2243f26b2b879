"""Correcting a model that was trained on a biased sample of its table."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from coresift.kernels.arguments import Floats
from coresift.learners.losses import SQUARED, Loss
from coresift.problem import Problem
from coresift.problem.target import Target

# A slope of zero would erase the model's ranking.
LEAST_SLOPE = 1e-3
# The pull toward no correction, in rows. It settles classes that the sample lacks or separates.
PRIOR_ROWS = 0.5


class Correction(NamedTuple):
    """Each class's log chance is multiplied by `slope`, and gets its offset.

    With two classes that is Platt's scaling. A regressor's prediction only gets an offset, or
    under a log link a `factor`.
    """

    slope: float
    offsets: Floats
    factor: float = 1.0

    @classmethod
    def fit(
        cls,
        outputs: Floats,
        target: Target,
        weights: Floats | None,
        loss: Loss = SQUARED,
        has_slope: bool = True,
        tolerance: float = 1e-9,
    ) -> Self:
        """From `model_outputs` on rows that stand for the table."""
        weights = np.ones(len(outputs)) if weights is None or not weights.any() else weights
        shares = weights / weights.sum()
        if not target.n_classes:
            if loss.has_log_link and (predicted := shares @ outputs) > 0:
                return cls(1.0, np.zeros(1), float(shares @ target.values / predicted))
            return cls(1.0, np.ravel(loss.centre((target.values - outputs.T).T, shares)))
        # Classes by rows: NumPy reduces over a short axis much faster when it comes first.
        scores, prior = np.ascontiguousarray(outputs.T), PRIOR_ROWS / len(outputs)
        own, start = (target.labels, np.arange(len(outputs))), np.r_[1.0, np.zeros(len(scores))]

        def log_loss(values: Floats) -> tuple[float, Floats]:
            logs = log_softmax(values[0] * scores + values[1:, None], axis=0)
            misses = np.exp(logs)
            misses[own] -= 1
            misses *= shares
            slopes = np.r_[np.vdot(misses, scores), misses.sum(axis=1)]
            moved = values - start
            pull = 2 * moved / (1 + moved**2)
            return prior * np.log1p(moved**2).sum() - shares @ logs[own], slopes + prior * pull

        bounds = [(LEAST_SLOPE, None) if has_slope else (1, 1)] + [(None, None)] * len(scores)
        best = minimize(
            log_loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=tolerance
        ).x
        return cls(float(best[0]), best[1:] - best[1])

    def __call__(self, outputs: Floats) -> Floats:
        return self.factor * self.slope * outputs + self.offsets

    def on_link(self, scores: Floats) -> Floats:
        """For a booster's raw scores, of which two classes have one."""
        is_binary = scores.ndim == 1 and len(self.offsets) == 2
        offsets = np.diff(self.offsets) if is_binary else self.offsets
        return self.slope * scores + offsets + np.log(self.factor)


def calibrated_chances(scores: Floats, test: Problem) -> Floats:
    """Each half of the rows is corrected by the other, so that no row informs its own chances."""
    by_class, chances = np.argsort(test.target.labels, kind="stable"), np.empty_like(scores)
    if len(test) < 2:
        return softmax(scores, axis=1)
    for own, other in ((by_class[::2], by_class[1::2]), (by_class[1::2], by_class[::2])):
        sample = test.take(other)
        correction = Correction.fit(scores[other], sample.target, sample.weights)
        chances[own] = softmax(correction(scores[own]), axis=1)
    return chances
