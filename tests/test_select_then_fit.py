import numpy as np
import pytest
from sklearn.datasets import make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from coresift import SMITS, EvoCore, RandomSample, SelectThenFit

X, y = make_regression(100, 3, noise=30, random_state=0)


@parametrize_with_checks(
    [
        SelectThenFit(SMITS(random_state=0), Ridge()),
        SelectThenFit(RandomSample(keep=0.9, random_state=0), LogisticRegression()),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_weights_reach_the_last_step_of_a_pipeline():
    weights = np.arange(100.0)
    model = SelectThenFit(SMITS(keep=40), make_pipeline(StandardScaler(), Ridge()))
    kept = model.fit(X, y, sample_weight=weights).selector_.sample_indices_
    expected = make_pipeline(StandardScaler(), Ridge())
    expected.fit(X[kept], y[kept], ridge__sample_weight=weights[kept])
    np.testing.assert_allclose(model.predict(X), expected.predict(X))
    with pytest.raises(ValueError, match="takes no sample_weight"):
        SelectThenFit(SMITS(), KNeighborsRegressor()).fit(X, y, sample_weight=weights)


def test_the_selector_gets_the_estimators_task_and_the_groups():
    groups = np.arange(100) // 10
    model = SelectThenFit(EvoCore(max_evaluations=20), Ridge()).fit(X, y > 0, groups=groups)
    assert model.selector_.task_ == "regression"
    assert len(set(groups[model.selector_.validation_indices_])) == 1
