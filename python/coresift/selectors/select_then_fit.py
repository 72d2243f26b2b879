"""A selector and an estimator as one estimator."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from coresift.kernels.arguments import Floats, Indices, draw_seed
from coresift.learners.bias import Bias
from coresift.learners.calibration import Correction
from coresift.learners.estimators import (
    refuse_precomputed,
    require_weight_parameter,
    tags_of_wrapper,
    task_of,
    weight_parameter,
)
from coresift.learners.fitting import (
    Examples,
    fit_copy,
    lacks_stopping_rows,
    with_new_targets,
    with_queries,
)
from coresift.learners.label_coder import estimator_has
from coresift.learners.loss_names import has_known_centre, is_ranker, loss_of, wanted_loss
from coresift.learners.losses import UNKNOWN
from coresift.learners.offsets import Offsets
from coresift.learners.outputs import Recorded, model_outputs
from coresift.learners.parameters import layers_of
from coresift.learners.scoring import only_decides
from coresift.learners.stopping_rows import stopping_rows
from coresift.problem import Problem, Receiver, read_groups
from coresift.problem.containers import as_array, as_table
from coresift.problem.copies import with_originals
from coresift.problem.target import read_target
from coresift.selectors.base import PER_ROW_PARAMETERS, Selector, selection_of
from coresift.selectors.keep import warn_of_one_row
from coresift.selectors.teacher.distilled import DistilledSample
from coresift.support.copying import copy_of
from coresift.support.naming import top_level
from coresift.support.silence import restored_filters
from coresift.support.stored import StoredEstimator


def _offers(method: str) -> Callable[[Any], bool]:
    def is_offered(self: Any) -> bool:
        is_forced = self.calibrate != "auto" and self.calibrate and is_classifier(self)
        return bool(is_forced or estimator_has(method)(self))

    return is_offered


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
    calibrate : bool or "auto"
        Correct a classifier's probabilities and decisions, or a regressor's bias, on a random
        sample of all the rows. "auto" does so wherever the selection is biased, which a random or
        an importance sample never is. With True, any classifier has `predict_proba`. The effect of
        class weights is left as it is.

    Attributes
    ----------
    selector_, estimator_
        The fitted copies. A classifier that only takes the labels 0, 1, 2 and so on, and was given
        others, is the `estimator_` of a wrapper that translates them.
    correction_ : dict or None
        If one was made, the ``slope`` that multiplies each class's log probability, and the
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

    def __init__(
        self, selector: Any, estimator: Any, *, calibrate: bool | Literal["auto"] = "auto"
    ) -> None:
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
        that stops early, and gets no ``eval_set``, stops on rows that were dropped, or if over a
        tenth is kept, on a random sample that it does not train on.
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
            X, fit_params = with_queries(X, fit_params)
        groups = read_groups(fit_params.get("groups"), rows)
        selector_params, params, is_routed = self._share_out(fit_params)

        weights, forced = (selector_params.get(name) for name in ("sample_weight", "always_keep"))
        name, offsets = (
            weight_parameter(self.estimator),
            Offsets.among(params, loss_of(self.estimator)),
        )
        if fit_params.get("sample_weight") is not None and not is_routed:
            params[require_weight_parameter(self.estimator)] = fit_params["sample_weight"]
        y = y if hasattr(y, "shape") else as_array(y)
        if (shape := y.shape)[1:] == (1,):
            y = column_or_1d(y, warn=True)

        @cache
        def problem() -> Problem:
            return replace(Problem.of(X, y, task, weights, groups, forced), has_whole_groups=ranks)

        scoring = getattr(selector, "scoring", None)
        corrects = self._may_correct(scoring, shape[1:] > (1,) or ranks)
        if type(selector).fit is Selector.fit:
            warn_of_one_row(keep)
            seen = offsets.removed(problem()) if offsets else problem()
            if (wanted := selector._task()) not in ("auto", seen.target.task):
                seen = replace(seen, target=read_target(y, rows, wanted))
            chosen = selector._select(replace(seen, receiver=Receiver(name is not None, corrects)))
        else:
            chosen = selection_of(selector.fit(X, y, **selector_params))
            if weights is not None and chosen.weights is not None:
                own = np.asarray(weights, float)[chosen.rows]
                chosen = replace(chosen, weights=chosen.weights / np.where(own, own, 1))
        table = Examples(X, y, params, groups)
        examples, targets = table.take(chosen.rows), chosen.targets
        if chosen.weights is not None:
            given = examples.params.get(name := require_weight_parameter(self.estimator))
            examples.params[name] = chosen.weights * (1 if given is None else np.asarray(given))
        if offsets and targets is not None and targets.ndim == 1:
            targets = offsets.added(targets, chosen.rows)

        held, is_trained = None, np.ones(len(chosen.rows), bool)
        if lacks_stopping_rows(self.estimator, params):
            kept, is_evened = chosen._as_trained(problem()), corrects or only_decides(scoring)
            stopping = stopping_rows(self.estimator, with_originals(problem()), kept, is_evened)
            if stopping is not None:
                held, is_trained = table.take(stopping), ~np.isin(chosen.rows, stopping)

        def fit(places: Indices) -> Any:
            places = places[is_trained[places]]
            part = examples.take(places)
            if targets is not None:
                part = with_new_targets(part, targets[places], selector.classes_, name)
            return fit_copy(self.estimator, part, held)

        self.estimator_, self.selector_ = fit(np.arange(len(chosen.rows))), selector
        self.correction_ = None
        winner = getattr(selector, "best_selector_", selector)
        if corrects and not (self.calibrate == "auto" and getattr(winner, "_is_unbiased", False)):
            seed = draw_seed(getattr(selector, "random_state", 0))
            loss = wanted_loss(self.estimator, scoring)
            bias = Bias(self.estimator_, problem(), chosen.rows, loss, offsets, seed)
            # With their own targets, a teacher's rows were chosen for a corrected model.
            is_expected = getattr(winner, "_has_teacher", False) and not isinstance(
                winner, DistilledSample
            )
            if self.calibrate != "auto" or is_expected or bias.is_clear:
                correction, target = bias.correction(fit), problem().target
                is_for_decisions = scoring is None and target.n_classes and not target.is_rare_event
                is_optional = self.calibrate == "auto" and is_for_decisions
                if not (is_optional and bias.spoils_decisions(correction)):
                    self.correction_ = correction._asdict()
        return self

    def _may_correct(self, scoring: Any, has_several_outputs: bool) -> bool:
        if self.calibrate == "auto":
            if not is_classifier(self.estimator):
                return not has_several_outputs and has_known_centre(self.estimator, scoring)
            # Whoever selects for a metric of decisions wants those as they come out.
            wants_chances = not only_decides(scoring)
            return (
                not has_several_outputs
                and wants_chances
                and hasattr(self.estimator, "predict_proba")
            )
        if self.calibrate and has_several_outputs:
            raise ValueError("calibrate=True takes one target, not several, and no ranker")
        if self.calibrate and wanted_loss(self.estimator, scoring) == UNKNOWN:
            warnings.warn(
                "the estimator's loss is unknown, so its mean error is corrected", stacklevel=3
            )
        return bool(self.calibrate)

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
    def predict(self, X: Any, **params: Any) -> Any:
        """The fitted estimator's predictions, with any correction."""
        is_corrected, params = self._is_corrected(), self._for_estimator("predict", params)
        asked = {name for name, value in params.items() if value is True}
        if is_corrected and is_classifier(self) and not asked:
            return self._decide(X, params)
        predicted = self.estimator_.predict(X, **params)
        if not is_corrected or asked & {"pred_leaf", "pred_contrib"}:
            return predicted
        correction = Correction(**self.correction_ or {})
        if asked & {"raw_score", "output_margin"}:
            return correction.on_link(predicted)
        # A Gaussian process may add its uncertainty.
        return (
            (correction(predicted[0]), *predicted[1:])
            if isinstance(predicted, tuple)
            else correction(predicted)
        )

    def _decide(self, X: Any, params: dict[str, Any]) -> np.ndarray:
        """A fixed threshold holds for the corrected chances. Any other keeps its decisions."""
        kinds = FixedThresholdClassifier | TunedThresholdClassifierCV
        rule = next((part for part in layers_of(self.estimator) if isinstance(part, kinds)), None)
        if rule is None:
            return self.classes_[self._corrected(X, params).argmax(axis=1)]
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
    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """The fitted estimator's, with any correction."""
        return (
            softmax(self._corrected(X, params), axis=1)
            if self._is_corrected()
            else self.estimator_.predict_proba(X, **params)
        )

    @available_if(_offers("predict_log_proba"))
    @restored_filters()
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return (
            log_softmax(self._corrected(X, {}), axis=1)
            if self._is_corrected()
            else self.estimator_.predict_log_proba(X)
        )

    @available_if(estimator_has("decision_function"))
    @restored_filters()
    def decision_function(self, X: Any) -> np.ndarray:
        """The fitted estimator's decision function, or the corrected log odds."""
        if not self._is_corrected():
            return self.estimator_.decision_function(X)
        scores = self._corrected(X, {})
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @restored_filters()
    def score(self, X: Any, y: Any, **params: Any) -> float:
        """The fitted estimator's own score, or with a correction accuracy or R²."""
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

    def _corrected(self, X: Any, params: dict[str, Any]) -> Floats:
        return Correction(**self.correction_ or {})(
            model_outputs(Recorded(self.estimator_, X, params), X, self.classes_)
        )

    def __sklearn_tags__(self) -> Tags:
        return tags_of_wrapper(self.estimator)
