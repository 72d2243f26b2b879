"""The quick scores of a held-out set's parts, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from coresift.learners.batch_metrics import FROM_COUNTS, FROM_SQUARED_ERROR
from coresift.learners.outputs import Recorded
from coresift.learners.scoring import Scorer
from coresift.problem import Problem
from coresift.problem.splits import parts_for_noise


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("scoring", [*FROM_COUNTS, *FROM_SQUARED_ERROR])
def test_they_are_scikit_learns(scoring):
    rng = np.random.default_rng(0)
    X, is_class = rng.normal(size=(300, 2)), scoring in FROM_COUNTS
    y = X[:, 0] + rng.normal(size=300)
    y = np.array(["z", "b", "rare"])[np.digitize(y, [0, 2.8])] if is_class else y
    model = (DecisionTreeClassifier if is_class else DecisionTreeRegressor)().fit(X[:99], y[:99])
    test = Problem.of(X, y, "auto")
    parts = Scorer(model, test.target, scoring, None, False).on_parts(Recorded(model, X), test)
    expected = [get_scorer(scoring)(model, X[rows], y[rows]) for rows in parts_for_noise(test)]
    assert len(parts) > 2
    np.testing.assert_allclose(parts, expected)
