"""How many layers pay, and how much each counts. The held-out rows' own targets decide."""

import math
import warnings
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.learners.calibration import Correction
from coresift.learners.fits import Scores, score_model
from coresift.learners.learner import Learner, is_from_model
from coresift.learners.loss_names import has_known_centre
from coresift.learners.outputs import LEAST_CHANCE, chances_of
from coresift.learners.views import known_model
from coresift.problem import Problem
from coresift.selectors.local.layers import Layer, LayerMaker

# The finest layer has this many regions for each `keep` rows of the table, and at most so many.
FINEST, MOST_REGIONS = 3, 2000
# Each layer has at least this many times the regions of the one before.
LEAST_STEP = 10
WEIGHTS = (1.0, 0.75, 0.5, 0.25)
# More models must lower the loss by this share of it, and by a standard error besides.
LEAST_GAIN = 0.002


class Part(NamedTuple):
    layer: Layer
    weight: float
    is_corrected: bool

    def corrections(self, last: Correction) -> list[Correction]:
        """Each coreset's own, if those are used, followed by the `last`."""
        if not self.is_corrected:
            return [last] * len(self.layer.coresets)
        return [
            Correction(last.slope * own.slope, last(own.offsets), last.factor * own.factor)
            for own in (coreset.correction for coreset in self.layer.coresets)
        ]


class Blend(NamedTuple):
    parts: list[Part]
    outputs: Floats
    scores: Scores


@dataclass(frozen=True)
class Judge:
    """It scores outputs for the `held` rows by the model's own loss, or by log loss."""

    learner: Learner
    held: Problem

    def scores(self, outputs: Floats) -> Scores:
        classes = self.held.target.classes
        model = known_model(classes, chances_of(outputs) if len(classes) else outputs)
        return score_model(self.learner, model, self.held)

    def is_ahead(self, one: Scores, other: Scores) -> bool:
        if not other.is_known:
            return one.is_known
        margin = LEAST_GAIN * self.learner.scorer.loss(other.score) + one.lead_error(other)
        return one.score - other.score > margin

    @property
    def may_correct(self) -> bool:
        """A model of the target's logarithm, say, is not meant to predict its mean."""
        return bool(self.held.target.n_classes) or has_known_centre(self.learner.estimator, None)

    def correction(self, blend: Blend) -> Correction:
        """Of the whole blend. It changes nothing unless the held-out rows clearly show a bias."""
        held, loss = self.held, self.learner.taught_loss
        last = Correction.fit(blend.outputs, held.target, held.weights, loss)
        if self.may_correct and self.is_ahead(self.scores(last(blend.outputs)), blend.scores):
            return last
        return Correction(1.0, np.zeros_like(last.offsets))


def layer_sizes(rows: int, keep: int, most: float) -> list[int]:
    """From one region to the finest layer, in equal steps, with at most `most` in all."""
    finest = int(min(FINEST * rows / keep, MOST_REGIONS, most - 1))
    while finest > 1:
        steps = max(int(math.log(finest, LEAST_STEP)), 1)
        sizes = [round(finest ** (step / steps)) for step in range(steps + 1)]
        if sum(sizes) <= most:
            return sizes
        finest -= 1
    return [1]


def grow_blend(maker: LayerMaker, judge: Judge, sizes: list[int]) -> Blend:
    """Finer layers are tried while they gain, or while the teacher is clearly ahead."""
    aims = maker.aims[maker.study.test]
    teacher = judge.scores(np.log(aims + LEAST_CHANCE) if aims.ndim > 1 else aims)
    best = _best_blend(None, maker.layer(sizes[0]), judge)
    for count in sizes[1:]:
        try:
            new = _best_blend(best, maker.layer(count), judge)
        except Exception as error:
            if not is_from_model(error):
                raise
            failure = f"the estimator failed in one of {count:,} regions, so that layer is left out"
            warnings.warn(f"{failure}: {error}", stacklevel=2)
            break
        if judge.is_ahead(new.scores, best.scores):
            best = new
        elif not judge.is_ahead(teacher, best.scores):
            break
    return best


def _best_blend(earlier: Blend | None, layer: Layer, judge: Judge) -> Blend:
    # A margin says nothing of a chance until it is corrected.
    has_margins = layer.outputs.ndim > 1 and not hasattr(layer.coresets[0].model, "predict_proba")
    ways = [False] * (not has_margins) + [True] * judge.may_correct
    choices = product(ways, WEIGHTS if earlier else (1.0,))
    blends = []
    for is_corrected, weight in choices:
        parts = [Part(layer, weight, is_corrected)]
        outputs = layer.corrected if is_corrected else layer.outputs
        if earlier and weight < 1:
            fading = [own._replace(weight=own.weight * (1 - weight)) for own in earlier.parts]
            parts, outputs = fading + parts, weight * outputs + (1 - weight) * earlier.outputs
        blends.append(Blend(parts, outputs, judge.scores(outputs)))
    return max(blends, key=lambda blend: blend.scores.score)
