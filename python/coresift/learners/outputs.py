"""Any classifier's outputs, in the columns of the whole table's classes."""

from copy import copy
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.families import family_of, own_family
from coresift.learners.label_coder import estimator_has
from coresift.learners.parameters import parameters_of, wrapped_by
from coresift.problem import Problem

# Trees and neighbours give chances of exactly zero, which no correction could move.
LEAST_CHANCE, LEAST_COUNTED_CHANCE = 1e-12, 1e-3
# The log odds that a margin of 1 stands for.
MARGIN_LOG_ODDS = 3


def class_positions(classes: np.ndarray, labels: Any) -> Indices:
    """Some libraries hand labels back in another type, such as "True" for True."""
    distinct, inverse = np.unique(np.ravel(labels), return_inverse=True)
    position = {key: at for at, own in enumerate(classes.tolist()) for key in (str(own), own)}
    try:
        return np.array([position[label] for label in distinct.tolist()], np.intp)[inverse]
    except KeyError as error:
        raise ValueError(f"the model predicted {error}, which is not a class") from None


def as_predictions(predicted: Any) -> np.ndarray:
    """1-D, unless there are several targets."""
    values = predicted.toarray() if hasattr(predicted, "toarray") else np.asarray(predicted)
    return values.ravel() if values.size == len(values) else values


def chances_of(scores: np.ndarray) -> Floats:
    """The softmax of each row. NumPy reduces over a short axis much faster when it comes first."""
    return softmax(np.ascontiguousarray(scores.T), axis=0).T


def class_chances(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """A column for each of `classes`, of zeros where the model never saw one."""
    own = class_positions(classes, model.classes_)
    known = model.predict_proba(X)[:, : len(own)]
    chances = np.zeros((len(known), len(classes)))
    chances[:, own] = known
    return chances


def class_margins(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """The decision function, with a column for each of `classes`. Unseen ones come last."""
    margins = np.asarray(model.decision_function(X), np.float64)
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins]) / 2
    elif _has_paired_margins(model):
        # A class's margin is that at its nearest border.
        first, second = np.triu_indices(len(model.classes_), 1)
        borders = (
            np.hstack([margins[:, first == nth], -margins[:, second == nth]])
            for nth in range(len(model.classes_))
        )
        margins = np.column_stack([pairs.min(axis=1) for pairs in borders]) / 2
    padded = np.full((len(margins), len(classes)), margins.min() - 1)
    padded[:, class_positions(classes, model.classes_)] = margins
    return padded


def _has_paired_margins(model: Any) -> bool:
    """Whether there is one for each pair of classes. The wrappers for many classes have none."""
    if hasattr(model, "best_estimator_"):
        return _has_paired_margins(model.best_estimator_)
    if (inner := wrapped_by(model)) is None:
        return parameters_of(model).get("decision_function_shape") == "ovo"
    return type(model).__module__ != "sklearn.multiclass" and _has_paired_margins(inner)


def class_scores(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """Log chances up to a factor and an offset, from the best that the model offers."""
    if hasattr(model, "predict_proba"):
        chances = class_chances(model, X, classes)
    elif hasattr(model, "decision_function"):
        return class_margins(model, X, classes)
    else:
        chances = np.eye(len(classes))[class_positions(classes, model.predict(X))]
    is_counted = family_of(model).counts_votes or not hasattr(model, "predict_proba")
    return np.log(chances + (LEAST_COUNTED_CHANCE if is_counted else LEAST_CHANCE))


def model_outputs(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """A regressor's predictions, or a classifier's log chances with a column for each class."""
    if len(classes):
        return class_scores(model, X, classes)
    return as_predictions(model.predict(X)).astype(float)


def own_class_chances(model: Any, problem: Problem) -> Floats:
    """The chance that the model gives to each row's own class."""
    X, target, rows = problem.given, problem.target, np.arange(len(problem))
    if hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        return softmax(class_scores(model, X, target.classes), axis=1)[rows, target.labels]
    margins = class_margins(model, X, target.classes)
    leads, margins[rows, target.labels] = margins[rows, target.labels], -np.inf
    leads -= margins.max(axis=1)
    return expit(MARGIN_LOG_ODDS * leads)


def _predicts_likeliest(model: Any) -> bool:
    """A wrapper or a subclass may decide otherwise, as by a threshold."""
    last = model[-1] if isinstance(model, Pipeline) else model
    libraries = "sklearn.", "lightgbm.", "xgboost."
    is_plain = getattr(last.predict, "__module__", "").startswith(libraries)
    return (
        is_plain
        and own_family(last).predicts_likeliest
        and isinstance(getattr(last, "classes_", None), np.ndarray)
        and hasattr(last, "predict_proba")
    )


class Recorded:
    """A model on one table, which computes each kind of output once. It ignores its `X`."""

    def __init__(self, model: Any, X: Any, params: dict[str, Any] | None = None) -> None:
        self.estimator, self._X, self._params = model, X, params or {}
        self._outputs: dict[str, np.ndarray] = {}
        self._rows: Indices | slice = slice(None)
        self._predicts_likeliest = _predicts_likeliest(model)

    def on(self, rows: Indices) -> "Recorded":
        part = copy(self)
        part._rows = rows
        return part

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator.classes_

    def predict(self, X: Any) -> np.ndarray:
        # Trees would be walked once for the classes, and again for their chances.
        if self._predicts_likeliest:
            chances = self._output("predict_proba")
            if chances.shape[1:] == (len(self.classes_),):
                return np.asarray(self.classes_)[chances.argmax(axis=1)]
        return self._output("predict")

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._output("predict_proba")

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._output("decision_function")

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        return {"estimator": self.estimator}

    def _output(self, method: str) -> np.ndarray:
        if method not in self._outputs:
            outputs = getattr(self.estimator, method)(self._X, **self._params)
            self._outputs[method] = np.asarray(outputs)
        return self._outputs[method][self._rows]

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
