"""Measuring the bias of a model of kept rows, on a sample of the whole table."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.calibration import Correction
from coresift.learners.class_weights import class_weights
from coresift.learners.losses import Loss
from coresift.learners.offsets import Offsets
from coresift.learners.outputs import (
    chances_of,
    class_positions,
    model_outputs,
)
from coresift.problem import Problem
from coresift.problem.strata import places_in_class

FOLDS, SAMPLE_ROWS = 5, 10_000
# A number's mean is sought to within this share of it. A pilot tells how many rows that takes.
MEAN_ERROR, PILOT_ROWS, MOST_SAMPLE_ROWS = 0.01, 2000, 100_000
# In standard errors.
CLEAR_BIAS = 3


class Bias:
    """For a `model` of the `kept` rows, a random sample of the whole `problem` and its outputs.

    The rows count as the model was asked to count them, so that class weights keep their effect.
    """

    def __init__(
        self,
        model: Any,
        problem: Problem,
        kept: Indices,
        loss: Loss,
        offsets: Offsets | None,
        seed: int,
    ) -> None:
        self._offsets, self._loss, target = offsets, loss, problem.target
        # A stream of its own, or the sample would start with a `RandomSample`'s very rows.
        rows = np.random.default_rng([seed, 3]).permutation(len(problem))
        weights = np.ones(len(problem))
        if target.n_classes:
            # A rare class's rows tell the most, so classes are sampled evenly and weighted back.
            quota, sizes = SAMPLE_ROWS // target.n_classes + 1, target.class_sizes[target.labels]
            places = places_in_class(rows, target)[np.argsort(rows)]
            weights = np.maximum(sizes / quota, 1) * class_weights(model, target)[target.labels]
            # A class that the selection lacks has no column to correct.
            is_known = np.isin(target.labels, class_positions(target.classes, model.classes_))
            rows = np.flatnonzero(is_known & (places < quota))
        else:
            pilot = problem.take(rows[:PILOT_ROWS])
            unit = np.abs(target.values).max() or 1
            misses = pilot.target.values / unit - self._outputs_of(model, pilot) / unit
            error = MEAN_ERROR * abs(np.mean(target.values / unit)) + 1e-100
            quota = np.clip(misses.var() / error**2, SAMPLE_ROWS, MOST_SAMPLE_ROWS)
            places, sizes = np.argsort(rows), np.full(len(problem), len(problem))
            rows = np.flatnonzero(places < quota)
        # In the sample's order, so that a small sample needs few of the folds.
        self._kept, self._folds = problem.take(kept), (FOLDS * places // sizes)[kept]
        self._folds[self._kept.target.first_rows] = FOLDS
        weights *= 1 if problem.weights is None else problem.weights
        self._sample = problem.weighted(weights).take(rows).without_empty_classes()
        self._outputs = self._outputs_of(model, self._sample)

    @property
    def is_clear(self) -> bool:
        """Whether the mean of a class or of the target is off by more than chance explains."""
        target, weights = self._sample.target, np.asarray(self._sample.weights)
        if target.n_classes:
            pulls = target.as_new_targets() - chances_of(self._outputs)
        else:
            pulls = self._loss.pulls((target.values - self._outputs.T).T)
        pulls = pulls.T * weights
        return bool(np.any(np.abs(pulls.sum(-1)) > CLEAR_BIAS * np.linalg.norm(pulls, axis=-1)))

    def correction(self, refit: Callable[[Indices], Any]) -> Correction:
        """The sample holds kept rows too, since those may be most of a rare class.

        The model knows them by heart, so each is predicted by a `refit` on the other kept rows.
        """
        sample, kept, outputs = self._sample, self._kept, self._outputs.copy()
        for fold in (np.flatnonzero(self._folds == nth) for nth in range(FOLDS)):
            if len(own := np.flatnonzero(np.isin(sample.positions, kept.positions[fold]))):
                # Where so few rows cannot train the model, its own outputs have to do.
                with contextlib.suppress(ValueError):
                    other = refit(np.delete(np.arange(len(kept)), fold))
                    outputs[own] = self._outputs_of(other, sample.take(own))
        # Users add the offsets themselves, after which a slope would be wrong.
        return Correction.fit(outputs, sample.target, sample.weights, self._loss, not self._offsets)

    def spoils_decisions(self, correction: Correction) -> bool:
        """Right chances decide at least as well, but coarse ones, such as votes, are not mended."""
        labels, weights = self._sample.target.labels, self._sample.weights
        before, after = (
            np.average(outputs.argmax(axis=1) == labels, weights=weights)
            for outputs in (self._outputs, correction(self._outputs))
        )
        return bool(after < before)

    def _outputs_of(self, model: Any, part: Problem) -> Floats:
        if self._offsets:
            return self._offsets.outputs(model, part)
        return model_outputs(model, part.given, part.target.classes)
