"""A selector and an estimator as one estimator."""

from contextlib import suppress
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from coresift.learners.estimators import (
    fit_copy,
    refuse_precomputed,
    require_weight_parameter,
    task_of,
)
from coresift.learners.label_coder import estimator_has
from coresift.problem.containers import as_table, take_per_row, take_rows
from coresift.selectors.base import PER_ROW_PARAMETERS
from coresift.support.naming import top_level
from coresift.support.stored import StoredEstimator


@top_level
class SelectThenFit(MetaEstimatorMixin, StoredEstimator):
    """Select rows, then fit an estimator on them.

    The selection happens inside `fit`, so cross-validation never selects among test rows.

    Parameters
    ----------
    selector : selector
        With ``task="auto"`` it takes the estimator's task.
    estimator : estimator

    Attributes
    ----------
    selector_, estimator_
        The fitted copies. A classifier that only takes the labels 0, 1, 2 and so on, and was given
        others, is the `estimator_` of a wrapper that translates them.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from coresift import SMITS
    >>> model = SelectThenFit(SMITS(keep=200), Ridge()).fit(*load_diabetes(return_X_y=True))
    >>> len(model.selector_.sample_indices_)
    200
    """

    def __init__(self, selector: Any, estimator: Any) -> None:
        self.selector = selector
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Select, and fit the estimator on the kept rows.

        ``sample_weight``, ``groups`` and ``always_keep`` go to a selector that takes them, and
        the kept rows' weights go on to the estimator, or to a pipeline's last step. Any other
        parameter goes to the estimator, cut to the kept rows if it has an entry for each row.
        With scikit-learn's metadata routing, each of the two gets what it requested.
        """
        refuse_precomputed(self.estimator)
        selector = clone(self.selector)
        if getattr(selector, "task", None) == "auto":
            selector.set_params(task=task_of(self.estimator, "auto"))
        selector_params, params, is_routed = self._share_out(fit_params)
        kept = selector.fit(X, y, **selector_params).sample_indices_
        rows = as_table(X).shape[0]
        params = {name: take_per_row(value, kept, rows) for name, value in params.items()}
        weights = getattr(selector, "sample_weight_", None)
        if weights is not None and (not is_routed or getattr(selector, "gives_weights", True)):
            name = require_weight_parameter(self.estimator)
            is_included = "sample_weight" in selector_params or params.get(name) is None
            params[name] = weights if is_included else weights * np.asarray(params[name])
        y_kept = take_rows(y, kept)
        if np.ndim(y_kept) == 2:
            y_kept = column_or_1d(y_kept, warn=True)
        self.estimator_ = fit_copy(self.estimator, take_rows(X, kept), y_kept, params)
        self.selector_ = selector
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

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The fitted estimator's predictions."""
        return self._fitted().predict(X, **self._for_estimator("predict", params))

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The fitted estimator's probabilities, which reflect the kept rows' class shares."""
        return self._fitted().predict_proba(X)

    @available_if(estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return self._fitted().predict_log_proba(X)

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The fitted estimator's decision function."""
        return self._fitted().decision_function(X)

    def score(self, X: Any, y: Any, **params: Any) -> float:
        """The fitted estimator's own score, on all the given rows."""
        return self._fitted().score(X, y, **self._for_estimator("score", params))

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.selector_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.selector_.feature_names_in_

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.estimator))
        tags.target_tags.multi_output = tags.array_api_support = False
        tags.transformer_tags = None
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags
