"""Our own booster on a problem's rows, in the target's own terms."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.boosting import (
    Booster,
    Examples,
    Settings,
    Task,
    fit_boosters,
    predict_scores,
)
from coresift.learners.losses import Loss
from coresift.problem import Problem
from coresift.problem.scaling import Standardiser
from coresift.problem.target import likely_classes

# A target is wild if it lies so many ranges beyond all but this share, at either end.
WILD_SHARE, WILD_RANGES = 0.01, 10
# One for each target.
Boosters: TypeAlias = Sequence[Booster]


def loss_for(classes: int) -> tuple[str, float]:
    return {0: "squared", 2: "logistic"}.get(classes, "softmax"), classes


def as_class_scores(scores: np.ndarray) -> Floats:
    """Log chances up to an offset, with a column for each class."""
    both = np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
    return both.astype(np.float64)


class Trees:
    """Rows are positions in `problem`. Only the targets of the `known` rows are used."""

    def __init__(
        self,
        problem: Problem,
        weights: Floats | None,
        n_jobs: int | None,
        loss: Loss,
        known: Indices | slice = slice(None),
    ) -> None:
        target, self._weights = problem.target, weights
        self._bins, self._positions = problem.inputs.bins(n_jobs), problem.positions
        self._classes, values, self._chances = target.n_classes, target.values, None
        if (new := problem.new_targets) is not None and self._classes > 2:
            self._chances = new
        elif new is not None:
            values = new[:, 1] if self._classes else new
        self._loss, self._has_log_link = loss_for(self._classes), False
        if not self._classes:
            # The booster works in float32, where one wild value would flatten all others.
            if not loss.predicts_mean:
                low, high = np.quantile(values[known], (WILD_SHARE, 1 - WILD_SHARE), 0)
                reach = np.where(high > low, WILD_RANGES * (high - low), np.inf)
                values = values.clip(low - reach, high + reach)
            self._scale = scale = Standardiser.of(values[known])
            self._has_log_link = loss.has_log_link and values[known].min() >= 0 < np.min(scale.mean)
            if self._has_log_link:
                self._scale = Standardiser(0, scale.mean)
            if self._has_log_link or not loss.has_log_link:
                self._loss = loss.for_trees(float(np.mean(scale.spread)))
            values = self._scale(values)
        self._columns = values.reshape(len(values), -1).T

    @property
    def width(self) -> int:
        """The bytes in a binned row."""
        return self._bins.shape[1]

    def fit(
        self,
        pairs: Sequence[tuple[Indices, Indices]],
        settings: Settings,
        seed: int,
        n_jobs: int | None,
    ) -> list[Boosters]:
        """For each pair of training rows and rows that stop the fit early, which may be none."""

        def examples(rows: Indices, column: Floats) -> Examples:
            weights = None if self._weights is None else self._weights[rows]
            if self._chances is not None:
                places, labels, shares = likely_classes(self._chances[rows])
                weights = shares if weights is None else shares * weights[places]
                return Examples(self._positions[rows[places]], labels.astype(float), weights)
            return Examples(self._positions[rows], column[rows], weights)

        def fit_column(column: Floats) -> list[Booster]:
            tasks = [
                Task(examples(rows, column), examples(stop, column) if len(stop) else None, number)
                for number, (rows, stop) in enumerate(pairs, seed)
            ]
            return fit_boosters(self._bins, tasks, self._loss, settings, n_jobs)

        return list(zip(*map(fit_column, self._columns), strict=True))

    def scores(self, boosters: Boosters, rows: Indices, n_jobs: int | None) -> np.ndarray:
        """As the boosters give them. They may be averaged before `outputs` reads them."""
        each = [predict_scores(one, self._bins, self._positions[rows], n_jobs) for one in boosters]
        return each[0] if len(each) == 1 else np.column_stack(each)

    def outputs(self, scores: np.ndarray) -> Floats:
        """Numbers, or log chances with a column for each class."""
        if self._classes:
            return as_class_scores(scores)
        scores = scores.astype(np.float64)
        return self._scale.undo(np.exp(scores) if self._has_log_link else scores)
