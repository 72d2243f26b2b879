"""Objects that a scorer can take for a fitted model."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.label_coder import estimator_has
from coresift.learners.outputs import (
    class_chances,
    class_margins,
    class_positions,
)


class KnownChances(ClassifierMixin, BaseEstimator):
    """Stands for a classifier whose chances for the scored rows are known."""

    def __init__(self, classes: np.ndarray, chances: Floats) -> None:
        self.classes_, self.chances = classes, chances

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.chances.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        return self.chances


class KnownNumbers(RegressorMixin, BaseEstimator):
    """Stands for a regressor whose predictions for the scored rows are known."""

    def __init__(self, numbers: Floats) -> None:
        self.numbers = numbers

    def predict(self, X: Any) -> Floats:
        return self.numbers


def known_model(classes: np.ndarray, outputs: Floats) -> KnownChances | KnownNumbers:
    """From chances, or without classes from numbers."""
    return KnownChances(classes, outputs) if len(classes) else KnownNumbers(outputs)


class ClassView:
    """A classifier that calls its classes by `names`, and has a column for each of `shown`."""

    def __init__(self, model: Any, classes: np.ndarray, names: np.ndarray, shown: Indices) -> None:
        self.estimator, self.classes_ = model, names[shown]
        self._classes, self._names, self._shown = classes, names, shown

    def predict(self, X: Any) -> np.ndarray:
        return self._names[class_positions(self._classes, self.estimator.predict(X))]

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        chances = class_chances(self.estimator, X, self._classes)[:, self._shown]
        chances += np.finfo(float).tiny
        return chances / chances.sum(axis=1, keepdims=True)

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        margins = class_margins(self.estimator, X, self._classes)[:, self._shown]
        return margins[:, 1] - margins[:, 0] if len(self._shown) == 2 else margins

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
