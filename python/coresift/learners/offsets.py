"""Offsets, such as the logarithm of an exposure, which a booster adds to its own scores."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from coresift.kernels.arguments import Floats, Indices, as_floats
from coresift.learners.losses import Loss, Tweedie
from coresift.learners.outputs import Recorded, model_outputs
from coresift.learners.parameters import given_names
from coresift.problem import Problem

# XGBoost's, LightGBM's and CatBoost's. Only the first is a parameter of `predict` too.
OFFSETS = ("base_margin", "init_score", "baseline")


class Offsets(NamedTuple):
    name: str
    values: Floats
    loss: Loss

    @classmethod
    def among(cls, params: dict[str, Any], loss: Loss) -> Self | None:
        for name, given in given_names(params).items():
            if name in OFFSETS:
                return cls(name, np.squeeze(as_floats(name, params[given])), loss)
        return None

    def outputs(self, model: Any, part: Problem) -> Floats:
        """Like `model_outputs`, with each row's offset."""
        own, classes = self.values[part.positions], part.target.classes
        if self.name == OFFSETS[0]:
            return model_outputs(Recorded(model, part.given, {self.name: own}), part.given, classes)
        outputs = model_outputs(model, part.given, classes)
        if len(classes):
            return outputs + (np.outer(own, [0, 1]) if own.ndim == 1 else own)
        return self.added(outputs, part.positions)

    def added(self, numbers: Floats, rows: Indices) -> Floats:
        own = self.values[rows]
        return numbers * np.exp(own) if self.loss.has_log_link else numbers + own

    def removed(self, problem: Problem) -> Problem:
        """The same task without offsets: what is left of a number, or rates with weights."""
        target, weights = problem.target, problem.weights
        if target.n_classes or target.columns > 1:
            return problem
        values = self._replace(values=-self.values).added(target.values, problem.positions)
        if isinstance(self.loss, Tweedie):
            exposures = np.exp((2 - self.loss.power) * self.values)
            weights = exposures if weights is None else exposures * weights
        target = replace(target, given=values, values=values)
        return replace(problem, target=target, weights=weights)
