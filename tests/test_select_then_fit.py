import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier, XGBRegressor

from coresift import SMITS, EvoCore, RandomSample, SelectThenFit

X, y = make_regression(100, 3, noise=30, random_state=0)


@parametrize_with_checks(
    [
        SelectThenFit(SMITS(random_state=0), Ridge()),
        SelectThenFit(RandomSample(keep=0.9, random_state=0), LogisticRegression(), calibrate=True),
        SelectThenFit(SMITS(random_state=0), Ridge(), calibrate=True),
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


@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("base_margin", XGBRegressor(n_estimators=3, n_jobs=1)),
        ("init_score", LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)),
        ("ridge__sample_weight", make_pipeline(StandardScaler(), Ridge())),
    ],
)
def test_every_per_row_parameter_is_cut_to_the_kept_rows(name, estimator):
    values = np.linspace(1, 9, 100)
    model = SelectThenFit(SMITS(keep=60), estimator).fit(X, y, **{name: values})
    kept = model.selector_.sample_indices_
    expected = clone(estimator).fit(X[kept], y[kept], **{name: values[kept]})
    np.testing.assert_allclose(model.predict(X), expected.predict(X))


def test_metadata_is_routed_as_requested():
    weights, selector = np.linspace(1, 9, 100), RandomSample(keep=40, random_state=0)

    def scores(ridge, **params):
        return cross_val_score(SelectThenFit(selector, ridge), X, y, params=params).tolist()

    plain, weighted = scores(Ridge()), scores(Ridge(), sample_weight=weights)
    assert plain != weighted
    with config_context(enable_metadata_routing=True):
        for request, given, expected in [
            (True, "sample_weight", weighted),
            ("w", "w", weighted),
            (False, "sample_weight", plain),
        ]:
            ridge = Ridge().set_fit_request(sample_weight=request)
            assert (
                scores(ridge.set_score_request(sample_weight=False), **{given: weights}) == expected
            )
        unrequested = SelectThenFit(selector, Ridge()).fit(
            X, y, sample_weight=weights, always_keep=[7]
        )
    kept = unrequested.selector_.sample_indices_
    assert 7 in kept
    expected = Ridge().fit(X[kept], y[kept], weights[kept])
    np.testing.assert_allclose(unrequested.predict(X), expected.predict(X))


def test_xgboost_predicts_text_labels():
    labels = np.where(y > 0, "high", "low")
    model = SelectThenFit(SMITS(), XGBClassifier(n_jobs=1)).fit(X, labels)
    assert model.classes_.tolist() == ["high", "low"]
    assert model.score(X, labels) > 0.9
