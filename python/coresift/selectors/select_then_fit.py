"""A selector and an estimator as one estimator."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from coresift.learners.estimators import task_of, weight_parameter
from coresift.support.stored import StoredEstimator
from coresift.tables.containers import take_rows


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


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
        The fitted copies.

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

        The kept rows' ``sample_weight`` goes on to the estimator, or to a pipeline's last step.
        ``groups`` goes to a selector that takes it. Any other parameter goes to the estimator.
        """
        selector = clone(self.selector)
        if getattr(selector, "task", None) == "auto":
            selector.set_params(task=task_of(self.estimator, "auto"))
        selector_params = {
            name: value
            for name in ("sample_weight", "groups")
            if (value := fit_params.pop(name, None)) is not None
            and has_fit_parameter(selector, name)
        }
        kept = selector.fit(X, y, **selector_params).sample_indices_
        y_kept = take_rows(y, kept)
        if np.ndim(y_kept) == 2:
            y_kept = column_or_1d(y_kept, warn=True)
        if (weights := getattr(selector, "sample_weight_", None)) is not None:
            fit_params[weight_parameter(self.estimator)] = weights
        self.estimator_ = clone(self.estimator).fit(take_rows(X, kept), y_kept, **fit_params)
        self.selector_ = selector
        return self

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The fitted estimator's predictions."""
        return self._fitted().predict(X, **params)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The fitted estimator's probabilities, which reflect the kept rows' class shares."""
        return self._fitted().predict_proba(X)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return self._fitted().predict_log_proba(X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The fitted estimator's decision function."""
        return self._fitted().decision_function(X)

    def score(self, X: Any, y: Any, **params: Any) -> float:
        """The fitted estimator's own score, on all the given rows."""
        return self._fitted().score(X, y, **params)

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
