"""Correcting a model that was trained on a biased sample of its table."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.loss_names import loss_of
from coresift.learners.losses import SQUARED, Loss
from coresift.learners.outputs import as_predictions, class_positions, class_scores
from coresift.problem import Problem
from coresift.problem.strata import places_in_class, stratified_order
from coresift.problem.target import Target

# A slope of zero would erase the model's ranking.
LEAST_SLOPE = 1e-3
# The pull toward no correction, in rows. It settles classes that the sample lacks or separates.
PRIOR_ROWS = 0.5
SAMPLE_ROWS, FOLDS = 100_000, 5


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
        cls, outputs: Floats, target: Target, weights: Floats | None, loss: Loss = SQUARED
    ) -> Self:
        """From `model_outputs` on rows that stand for the table."""
        weights = np.ones(len(outputs)) if weights is None or not weights.any() else weights
        shares = weights / weights.sum()
        if not target.n_classes:
            if loss.has_log_link and (predicted := shares @ outputs) > 0:
                return cls(1.0, np.zeros(1), float(shares @ target.values / predicted))
            return cls(1.0, np.array([loss.centre(target.values - outputs, shares)]))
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

        bounds = [(LEAST_SLOPE, None)] + [(None, None)] * len(scores)
        best = minimize(log_loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-9).x
        return cls(float(best[0]), best[1:] - best[1])

    def __call__(self, outputs: Floats) -> Floats:
        return self.factor * self.slope * outputs + self.offsets


def model_outputs(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """A regressor's predictions, or a classifier's log chances with a column for each class."""
    return (
        class_scores(model, X, classes)
        if len(classes)
        else as_predictions(model.predict(X)).astype(float)
    )


def correction_for(
    model: Any, refit: Callable[[Indices], Any], problem: Problem, kept: Indices, seed: int
) -> Correction:
    """For a `model` of the `kept` rows, from a random sample of the whole `problem`.

    The sample holds kept rows too, since those may be most of a rare class. The model knows them
    by heart, so each is predicted by a `refit` on other positions in `kept`.
    """
    rng, target = np.random.default_rng(seed), problem.target
    rows, weights = rng.permutation(len(problem)), np.ones(len(problem))
    if target.n_classes:
        # A rare class's rows tell the most, so the classes are sampled evenly and weighted back.
        quota = SAMPLE_ROWS // target.n_classes + 1
        rows = rows[places_in_class(rows, target) < quota]
        weights = np.maximum(target.class_sizes / quota, 1)[target.labels]
    rows = np.sort(rows if target.n_classes else rows[:SAMPLE_ROWS])
    sample = problem.take(rows)
    if target.n_classes:
        # A class that the selection lacks has no column to correct.
        known = class_positions(target.classes, model.classes_)
        rows = rows[np.isin(sample.target.labels, known)]
        sample = problem.take(rows).without_empty_classes()
    classes = sample.target.classes
    outputs = model_outputs(model, sample.given, classes)
    order = stratified_order(target.take(kept), rng)[len(classes) :]
    for fold in (order[nth::FOLDS] for nth in range(FOLDS)):
        if len(own := np.flatnonzero(np.isin(rows, kept[fold]))):
            # Where so few rows cannot train the model, its own outputs have to do.
            with contextlib.suppress(ValueError):
                other = refit(np.delete(np.arange(len(kept)), fold))
                outputs[own] = model_outputs(other, sample.take(own).given, classes)
    weights = weights[rows] * (1 if sample.weights is None else sample.weights)
    return Correction.fit(outputs, sample.target, weights, loss_of(model))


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
