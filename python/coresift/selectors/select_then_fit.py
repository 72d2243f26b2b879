"""A selector and an estimator as one estimator."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from coresift.kernels.arguments import Floats, Indices, draw_seed
from coresift.learners.calibration import Correction, correction_for, model_outputs
from coresift.learners.estimators import (
    refuse_precomputed,
    require_weight_parameter,
    task_of,
    weight_parameter,
)
from coresift.learners.fitting import Examples, fit_copy, with_new_targets, with_queries_as_groups
from coresift.learners.label_coder import estimator_has
from coresift.learners.learner import spare_rows
from coresift.learners.loss_names import is_ranker, loss_of
from coresift.learners.losses import UNKNOWN
from coresift.learners.parameters import layers_of
from coresift.problem import Problem, read_groups
from coresift.problem.containers import as_table, take_per_row, take_rows
from coresift.selectors.base import PER_ROW_PARAMETERS, run_selector
from coresift.support.copying import copy_of
from coresift.support.naming import top_level
from coresift.support.silence import restored_filters
from coresift.support.stored import StoredEstimator


def _offers(method: str) -> Callable[[Any], bool]:
    return lambda self: (self.calibrate and is_classifier(self)) or estimator_has(method)(self)


@top_level
class SelectThenFit(MetaEstimatorMixin, StoredEstimator):
    """Select rows, then fit an estimator on them.

    The selection happens inside `fit`, so cross-validation never selects among test rows.

    Parameters
    ----------
    selector : selector
        With ``task="auto"`` it takes the estimator's task. A `keep` above the number of rows
        keeps them all.
    estimator : estimator
    calibrate : bool
        Correct a classifier's probabilities and decisions, or a regressor's bias, on a random
        sample of all the rows. Any classifier then has `predict_proba`.

    Attributes
    ----------
    selector_, estimator_
        The fitted copies. A classifier that only takes the labels 0, 1, 2 and so on, and was given
        others, is the `estimator_` of a wrapper that translates them.
    correction_ : dict or None
        With `calibrate`, the ``slope`` that multiplies each class's log probability, and the
        ``offsets`` that are then added. A regressor's prediction gets the one offset, which
        centres it as its loss would, or under a log link is multiplied by a ``factor``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from coresift import SMITS
    >>> model = SelectThenFit(SMITS(keep=200), Ridge()).fit(*load_diabetes(return_X_y=True))
    >>> len(model.selector_.sample_indices_)
    200
    """

    def __init__(self, selector: Any, estimator: Any, *, calibrate: bool = False) -> None:
        self.selector = selector
        self.estimator = estimator
        self.calibrate = calibrate

    @restored_filters()
    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Select, and fit the estimator on the kept rows.

        ``sample_weight``, ``groups`` and ``always_keep`` go to a selector that takes them, and
        the kept rows' weights go on to the estimator, or to a pipeline's last step. Any other
        parameter goes to the estimator, cut to the kept rows if it has an entry for each row.
        ``groups`` also reach a search that splits by them, and are a ranker's queries. A booster
        that stops early, and gets no ``eval_set``, stops on rows that were dropped.
        With scikit-learn's metadata routing, each of the two gets what it requested.
        """
        refuse_precomputed(self.estimator)
        if y is None:
            raise ValueError("SelectThenFit requires y to be passed, but the target y is None")
        selector, task = copy_of(self.selector), task_of(self.estimator, "auto")
        rows, ranks = as_table(X).shape[0], is_ranker(self.estimator)
        if getattr(selector, "task", None) == "auto":
            selector.set_params(task=task)
        # A halving search or a learning curve starts with fewer rows than `keep`.
        if isinstance(keep := getattr(selector, "keep", None), Integral) and int(keep) > rows:
            selector.set_params(keep=rows)
        if ranks:
            fit_params = with_queries_as_groups(fit_params)
        groups = read_groups(fit_params.get("groups"), rows)
        selector_params, params, is_routed = self._share_out(fit_params)

        @cache
        def problem() -> Problem:
            weights, forced = (
                selector_params.get(name) for name in ("sample_weight", "always_keep")
            )
            return replace(Problem.of(X, y, task, weights, groups, forced), has_whole_groups=ranks)

        if ranks:
            run_selector(selector, problem())
        kept = (selector if ranks else selector.fit(X, y, **selector_params)).sample_indices_
        params = {name: take_per_row(value, kept, rows) for name, value in params.items()}
        weights = getattr(selector, "sample_weight_", None)
        if weights is not None and (not is_routed or getattr(selector, "gives_weights", True)):
            name = require_weight_parameter(self.estimator)
            is_included = "sample_weight" in selector_params or params.get(name) is None
            params[name] = weights if is_included else weights * np.asarray(params[name])
        y_kept = take_rows(y, kept)
        if np.ndim(y_kept) == 2 and np.shape(y_kept)[1] == 1:
            y_kept = column_or_1d(y_kept, warn=True)
        examples = Examples(
            take_rows(X, kept), y_kept, params, None if groups is None else groups[kept]
        )
        targets = getattr(selector, "targets_", None)

        def fit(places: Indices | None = None) -> Any:
            part = examples if places is None else examples.take(places)
            if targets is not None:
                new = targets if places is None else targets[places]
                part = with_new_targets(
                    part, new, selector.classes_, weight_parameter(self.estimator)
                )
            return fit_copy(self.estimator, part, lambda: spare_rows(problem(), kept))

        self.estimator_, self.selector_, self.correction_ = fit(), selector, None
        if self.calibrate:
            if ranks or problem().target.columns > 1:
                raise ValueError("calibrate=True takes one target, not several, and no ranker")
            if loss_of(self.estimator) == UNKNOWN:
                warnings.warn(
                    "the estimator's loss is unknown, so its mean error is corrected", stacklevel=2
                )
            seed = draw_seed(getattr(selector, "random_state", 0))
            correction = correction_for(self.estimator_, fit, problem(), kept, seed)
            self.correction_ = correction._asdict()
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Routes `fit` to the selector and the estimator, and all else to the estimator."""
        to_estimator = MethodMapping()
        for method in ("fit", "predict", "score"):
            to_estimator.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__)
        router.add(
            selector=self.selector, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        return router.add(estimator=self.estimator, method_mapping=to_estimator)

    def _share_out(self, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], bool]:
        """The selector's parameters, the estimator's, and whether their requests decided."""
        if routed := self._routed("fit", params):
            return dict(routed["selector"]["fit"]), dict(routed["estimator"]["fit"]), True
        own = {
            name: value
            for name in PER_ROW_PARAMETERS
            if (value := params.get(name)) is not None and has_fit_parameter(self.selector, name)
        }
        rest = {
            name: value
            for name, value in params.items()
            if name not in own and name not in ("sample_weight", "groups")
        }
        return own, rest, False

    def _routed(self, method: str, params: dict[str, Any]) -> Any:
        """None where requests are not in use, or not set, so that the plain rules apply."""
        if params and get_config()["enable_metadata_routing"]:
            with suppress(UnsetMetadataPassedError, TypeError):
                return process_routing(self, method, **params)
        return None

    def _for_estimator(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        return routed["estimator"][method] if (routed := self._routed(method, params)) else params

    @restored_filters()
    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The fitted estimator's predictions, corrected if `calibrate`."""
        if self._is_corrected() and is_classifier(self):
            return self._decide(X)
        predicted = self.estimator_.predict(X, **self._for_estimator("predict", params))
        return Correction(**self.correction_)(predicted) if self.correction_ else predicted

    def _decide(self, X: Any) -> np.ndarray:
        """A fixed threshold holds for the corrected chances. Any other keeps its decisions."""
        kinds = FixedThresholdClassifier | TunedThresholdClassifierCV
        rule = next((part for part in layers_of(self.estimator) if isinstance(part, kinds)), None)
        if rule is None:
            return self.classes_[self._corrected(X).argmax(axis=1)]
        is_chance = rule.response_method != "decision_function" and hasattr(rule, "predict_proba")
        if not (is_chance and isinstance(rule, FixedThresholdClassifier)):
            return self.estimator_.predict(X)
        positive = int(rule.pos_label is None or rule.pos_label == self.classes_[1])
        is_positive = self.predict_proba(X)[:, positive] >= (
            0.5 if rule.threshold == "auto" else rule.threshold
        )
        return self.classes_[np.where(is_positive, positive, 1 - positive)]

    @available_if(_offers("predict_proba"))
    @restored_filters()
    def predict_proba(self, X: Any) -> np.ndarray:
        """Without `calibrate`, these reflect the kept rows rather than the table."""
        return (
            softmax(self._corrected(X), axis=1)
            if self._is_corrected()
            else self.estimator_.predict_proba(X)
        )

    @available_if(_offers("predict_log_proba"))
    @restored_filters()
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return (
            log_softmax(self._corrected(X), axis=1)
            if self._is_corrected()
            else self.estimator_.predict_log_proba(X)
        )

    @available_if(estimator_has("decision_function"))
    @restored_filters()
    def decision_function(self, X: Any) -> np.ndarray:
        """The fitted estimator's decision function, or with `calibrate` the corrected log odds."""
        if not self._is_corrected():
            return self.estimator_.decision_function(X)
        scores = self._corrected(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @restored_filters()
    def score(self, X: Any, y: Any, **params: Any) -> float:
        """The fitted estimator's own score, or with `calibrate` accuracy or R²."""
        is_corrected, params = self._is_corrected(), self._for_estimator("score", params)
        if not is_corrected:
            return self.estimator_.score(X, y, **params)
        return (accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X), **params)

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.selector_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.selector_.feature_names_in_

    def _is_corrected(self) -> bool:
        check_is_fitted(self)
        return self.correction_ is not None

    def _corrected(self, X: Any) -> Floats:
        return Correction(**self.correction_ or {})(
            model_outputs(self.estimator_, X, self.classes_)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.estimator))
        tags.target_tags.multi_output = tags.array_api_support = False
        tags.transformer_tags = None
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags
