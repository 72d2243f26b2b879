"""The user's metric: how a fitted model is scored."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import (
    check_scoring,
    d2_log_loss_score,
    get_scorer_names,
    log_loss,
    make_scorer,
    mean_squared_error,
    roc_auc_score,
)

from coresift.kernels.arguments import Floats
from coresift.learners.batch_metrics import is_batched, plain_score
from coresift.learners.calibration import calibrated_chances
from coresift.learners.class_weights import class_weights
from coresift.learners.loss_names import as_scorer, loss_scored_by
from coresift.learners.losses import SQUARED
from coresift.learners.metric import Metric
from coresift.learners.outputs import (
    Recorded,
    as_predictions,
    class_chances,
    class_positions,
    class_scores,
)
from coresift.learners.ranking import ndcg_by_query
from coresift.learners.views import ClassView, KnownChances
from coresift.problem import Problem
from coresift.problem.splits import parts_for_noise
from coresift.problem.target import Target
from coresift.support.silence import no_warnings
from coresift.support.wording import option

# These can be told about classes that the scored rows lack.
TAKE_ALL_CLASSES = {
    "neg_log_loss": partial(make_scorer, log_loss, greater_is_better=False),
    "d2_log_loss_score": partial(make_scorer, d2_log_loss_score),
}
PROBABILITY_METRICS = (*TAKE_ALL_CLASSES, "neg_brier_score", "d2_brier_score")


def default_scoring(target: Target) -> str:
    return "f1_weighted" if target.task == "classification" else "neg_root_mean_squared_error"


def _module_of(scoring: Any) -> str:
    return getattr(getattr(as_scorer(scoring), "_score_func", None), "__module__", "")


def scores_numbers(scoring: Any) -> bool:
    """Whether it is one of scikit-learn's metrics for regression, named or made."""
    return _module_of(scoring) == mean_squared_error.__module__


def only_ranks(scoring: Any) -> bool:
    return _module_of(scoring) == roc_auc_score.__module__


def only_decides(scoring: Any) -> bool:
    """Whether it looks at the predicted classes alone."""
    return getattr(as_scorer(scoring), "_response_method", None) == "predict"


class Scorer:
    """Scores a model whatever its labels are, and whichever classes it or the rows lack.

    If it `calibrates`, chances are corrected before a probability metric scores them.

    Attributes
    ----------
    needs_chances : bool
        Whether the model has them, and the user named no metric that only ranks or decides.
    """

    def __init__(
        self, estimator: Any, target: Target, scoring: Any, pos_label: Any, calibrates: bool
    ) -> None:
        self.is_default, has_chances = scoring is None, hasattr(estimator, "predict_proba")
        self.needs_chances = has_chances and not (only_ranks(scoring) or only_decides(scoring))
        # Weighted F1 hardly sees a rare class.
        if scoring is None and target.is_rare_event:
            scoring = "neg_log_loss" if has_chances or calibrates else "f1_macro"
            # Log loss would punish the bias that class weights ask for.
            is_tilted = has_chances and np.ptp(class_weights(estimator, target))
            scoring = "roc_auc" if is_tilted else scoring
        self.scoring = default_scoring(target) if scoring is None else scoring
        name = self.scoring if isinstance(self.scoring, str) else None
        if name not in (*get_scorer_names(), "ndcg", None):
            raise ValueError(
                f"{option('scoring', name)} is not one of scikit-learn's scorers, such as "
                "accuracy, f1_macro, roc_auc, r2 or neg_mean_absolute_error"
            )
        self.is_calibrated = calibrates and target.columns == 1 and name in PROBABILITY_METRICS
        self.scores_chances = self.needs_chances and not only_decides(self.scoring)
        # The user's own function may need more of a model than its outputs.
        self.needs_model = not (name or hasattr(self.scoring, "_score_func"))
        self._score: Any = None if name == "ndcg" else check_scoring(estimator, self.scoring)
        self._classes, self.positive = target.classes, positive_class(target, pos_label)
        # What the scorer is told that each class is called. The positive one is 1.
        self._names = np.arange(target.n_classes)[:: -1 if self.positive == 0 else 1]
        self._takes_all = target.columns == 1 and name in TAKE_ALL_CLASSES
        if self._takes_all:
            labels = np.arange(target.n_classes)
            self._score = TAKE_ALL_CLASSES[scoring](response_method="predict_proba", labels=labels)
        # The user's own function knows the real labels, unless it takes 1 for the positive one.
        expected = getattr(self._score, "_get_pos_label", lambda: None)()
        is_renamed = expected == 1 and self.positive is not None and self.positive_label != 1
        self._knows_labels = scores_numbers(self.scoring) or not (name or is_renamed)

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self._classes[self.positive]

    @property
    def metric(self) -> Metric:
        name, sign = Metric.of(self.scoring)
        return Metric("calibrated " * self.is_calibrated + name, sign)

    def __call__(self, model: Any, test: Problem) -> float:
        return self.of_judged(self.as_judged(Recorded(model, test.given), test), test)

    def loss(self, score: float) -> float:
        """How far it falls short of a perfect score.

        Of an unknown function, a score from 0 to 1 falls short of 1, and any other is its own size.
        """
        if hasattr(self._score, "_sign") and score <= 1:
            return abs(score) if self._score._sign < 0 else 1 - score
        return 1 - score if 0 < score <= 1 else abs(score)

    def as_judged(self, outputs: Recorded, test: Problem) -> Recorded:
        if not self.is_calibrated:
            return outputs
        chances = calibrated_chances(class_scores(outputs, test.given, self._classes), test)
        return Recorded(KnownChances(self._classes, chances), test.given)

    def of_judged(self, judged: Recorded, test: Problem) -> float:
        if self._score is None:
            predicted = judged.predict(test.given)
            each = ndcg_by_query(test.target.values, predicted, test.required_groups)
            return float(each[~np.isnan(each)].mean()) if not np.isnan(each).all() else np.nan
        return self._score_as_it_is(judged.estimator if self.needs_model else judged, test)

    def on_parts(self, judged: Recorded, test: Problem) -> Floats:
        """The scores of parts of `test`, whose spread tells how noisy the whole's is."""
        parts, is_plain = parts_for_noise(test), test.target.columns == 1 and test.weights is None
        if is_plain and self.scoring == "neg_log_loss":
            losses = self.row_losses(judged, test)
            return np.array([-losses[rows].mean() for rows in parts])
        if is_plain and is_batched(self.scoring, test.target):
            # scikit-learn's checks of each part would cost more than a small model's fit.
            predicted = judged.predict(test.given).ravel()
            if len(self._classes):
                predicted = class_positions(self._classes, predicted)
            pairs = ((test.target.take(rows), predicted[rows]) for rows in parts)
            return np.array([plain_score(self.scoring, *pair) for pair in pairs])
        with no_warnings():
            return np.array([self._on_part(judged.on(rows), test.take(rows)) for rows in parts])

    def row_losses(self, judged: Recorded, test: Problem) -> Floats:
        """For one target: the absolute or pinball error, the log loss, or 1 for a wrong class."""
        target = test.target
        if not target.n_classes:
            loss = loss_scored_by(self.scoring) or SQUARED
            return loss.row_errors(target.values, as_predictions(judged.predict(test.given)))
        if self.scoring in PROBABILITY_METRICS:
            chances = class_chances(judged, test.given, self._classes)
            return -np.log(chances[np.arange(len(test)), target.labels].clip(np.finfo(float).eps))
        return (class_positions(self._classes, judged.predict(test.given)) != target.labels) * 1.0

    def _on_part(self, judged: Recorded, part: Problem) -> float:
        try:
            return self.of_judged(judged, part)
        # A part may be too small for the metric.
        except ValueError:
            return np.nan

    def _score_as_it_is(self, model: Any, test: Problem) -> float:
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
        view = ClassView(model, self._classes, names, shown[np.argsort(names[shown])])
        return self._weighted(view, test, names[test.target.labels])

    def _weighted(self, model: Any, test: Problem, y: np.ndarray) -> float:
        if test.weights is not None and test.weights.any():
            # No public call tells whether a scorer takes weights.
            with suppress(TypeError):
                return float(self._score(model, test.given, y, sample_weight=test.weights))
        return float(self._score(model, test.given, y))


def standard_error(part_scores: Floats) -> float:
    """Of a score on all the parts together. NaN if it is defined on fewer than two."""
    known = part_scores[np.isfinite(part_scores)]
    return float(known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else np.nan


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
    return labels.index(1) if 1 in labels else int(target.table_sizes[1] <= target.table_sizes[0])
