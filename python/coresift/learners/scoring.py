"""The user's metric: how a fitted model is scored, and how people read the score."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import (
    check_scoring,
    d2_log_loss_score,
    get_scorer_names,
    log_loss,
    make_scorer,
)
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.label_coder import estimator_has
from coresift.problem import Problem
from coresift.problem.target import Target

# These can be told about classes that the scored rows lack.
TAKE_ALL_CLASSES = {
    "neg_log_loss": partial(make_scorer, log_loss, greater_is_better=False),
    "d2_log_loss_score": partial(make_scorer, d2_log_loss_score),
}
SHORT_NAMES = {"f1_weighted": "weighted F1", "neg_root_mean_squared_error": "RMSE"}


def default_scoring(target: Target) -> str:
    return "f1_weighted" if target.n_classes else "neg_root_mean_squared_error"


class Scorer:
    """Scores a model whatever its labels are, and whichever classes it or the rows lack."""

    def __init__(self, estimator: Any, target: Target, scoring: Any, pos_label: Any) -> None:
        self.scoring = default_scoring(target) if scoring is None else scoring
        if isinstance(self.scoring, str) and self.scoring not in get_scorer_names():
            raise ValueError(
                f"scoring={scoring!r} is not one of scikit-learn's scorers, such as accuracy, "
                "f1_macro, roc_auc, r2 or neg_mean_absolute_error"
            )
        self._score, self._classes = check_scoring(estimator, self.scoring), target.classes
        self.positive = positive_class(target, pos_label)
        # What the scorer is told that each class is called. The positive one is 1.
        self._names = np.arange(target.n_classes)[:: -1 if self.positive == 0 else 1]
        self._takes_all = isinstance(self.scoring, str) and self.scoring in TAKE_ALL_CLASSES
        if self._takes_all:
            labels = np.arange(target.n_classes)
            self._score = TAKE_ALL_CLASSES[scoring](response_method="predict_proba", labels=labels)
        # The user's own function knows the real labels, unless it takes 1 for the positive one.
        expected = getattr(self._score, "_get_pos_label", lambda: None)()
        self._knows_labels = not isinstance(self.scoring, str) and not (
            expected == 1 and self.positive is not None and self._classes[self.positive] != 1
        )

    def __call__(self, model: Any, test: Problem) -> float:
        if not len(self._classes):
            return self._weighted(model, test, test.target.given)
        if not self._knows_labels:
            return self._renamed(model, test, self._names)
        try:
            return self._weighted(model, test, test.target.given)
        except ValueError:
            if np.array_equal(getattr(model, "classes_", ()), np.unique(test.target.given)):
                raise
            return self._renamed(model, test, self._classes)

    def _renamed(self, model: Any, test: Problem, names: np.ndarray) -> float:
        shown = np.flatnonzero(test.target.class_sizes)
        if len(shown) < 2 or self._takes_all:
            shown = np.arange(len(names))
        view = _ClassView(model, self._classes, names, shown[np.argsort(names[shown])])
        return self._weighted(view, test, names[test.target.labels])

    def _weighted(self, model: Any, test: Problem, y: np.ndarray) -> float:
        if test.weights is not None and test.weights.any():
            try:
                return float(self._score(model, test.given, y, sample_weight=test.weights))
            # No public call tells whether a scorer takes weights.
            except TypeError:
                pass
        return float(self._score(model, test.given, y))


def positive_class(target: Target, pos_label: Any) -> int | None:
    """Of two classes, the one named; or else 1, as in scikit-learn; or else the rarer."""
    labels = target.classes.tolist()
    if pos_label is not None:
        if len(labels) != 2:
            held = f"{len(labels)} classes" if labels else "numbers"
            raise ValueError(f"a positive class needs two classes, but the target has {held}")
        for label, own in enumerate(labels):
            if own == pos_label or str(own) == str(pos_label):
                return label
        raise ValueError(
            f"the positive class {pos_label!r} is neither {labels[0]!r} nor {labels[1]!r}"
        )
    if len(labels) != 2:
        return None
    return labels.index(1) if 1 in labels else int(target.class_sizes[1] <= target.class_sizes[0])


def class_positions(classes: np.ndarray, labels: Any) -> Indices:
    """Some libraries hand labels back in another type, such as "True" for True."""
    distinct, inverse = np.unique(np.ravel(labels), return_inverse=True)
    position = {key: at for at, own in enumerate(classes.tolist()) for key in (str(own), own)}
    try:
        return np.array([position[label] for label in distinct.tolist()], np.intp)[inverse]
    except KeyError as error:
        raise ValueError(f"the model predicted {error}, which is not a class") from None


def class_chances(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """A column for each of `classes`, of zeros where the model never saw one."""
    own = class_positions(classes, model.classes_)
    chances = np.zeros((X.shape[0], len(classes)))
    chances[:, own] = model.predict_proba(X)[:, : len(own)]
    return chances


def class_margins(model: Any, X: Any, classes: np.ndarray) -> Floats:
    """The decision function, with a column for each of `classes`. Unseen ones come last."""
    margins = np.asarray(model.decision_function(X), np.float64)
    margins = np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
    padded = np.full((len(margins), len(classes)), margins.min() - 1)
    padded[:, class_positions(classes, model.classes_)] = margins
    return padded


class _ClassView:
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


class Metric(NamedTuple):
    """A scorer as people read it: scikit-learn negates errors, and we do not show them negated."""

    name: str
    sign: int

    @classmethod
    def of(cls, scoring: Any) -> "Metric":
        if not isinstance(scoring, str):
            return cls("score", 1)
        name = SHORT_NAMES.get(scoring, scoring.removeprefix("neg_"))
        return cls(name, -1 if scoring.startswith("neg_") else 1)

    @property
    def label(self) -> str:
        return f"{self.name} ({'higher' if self.sign > 0 else 'lower'} is better)"

    def show(self, score: float) -> str:
        return show_number(self.sign * score)


def show_number(value: float, digits: int = 4) -> str:
    return (
        f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0:#.{digits}g}"
    )
