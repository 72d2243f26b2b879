"""Any labels, for a classifier that only takes 0, 1, 2 and so on."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from coresift.problem.containers import take_rows
from coresift.support.copying import copy_of
from coresift.support.naming import top_level
from coresift.support.stored import StoredEstimator


def estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


@top_level
class LabelCoder(ClassifierMixin, StoredEstimator):
    """Fits `estimator_` on each label's position in `classes_`, and predicts the labels."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        sets = {
            name: [self._coded(*pair) for pair in pairs]
            for name, pairs in params.items()
            if name.endswith("eval_set") and pairs
        }
        self.estimator_ = copy_of(self.estimator).fit(X, codes, **params | sets)
        return self

    def _coded(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        """Without the rows of a class that is not being learned."""
        known = np.flatnonzero(np.isin(y, self.classes_))
        return take_rows(X, known), np.searchsorted(self.classes_, np.asarray(y)[known])

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        predicted = self.estimator_.predict(X, **params)
        return predicted if params.get("output_margin") else self.classes_[predicted]

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        # With one class, XGBoost still gives two columns.
        return self.estimator_.predict_proba(X, **params)[:, : len(self.classes_)]

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
