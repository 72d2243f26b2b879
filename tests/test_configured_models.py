"""Models as people configure them."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier, XGBRFRegressor

from coresift import AutoSelector, RandomSample, SelectThenFit, TeacherSample, select
from coresift.jobs.methods import with_params
from coresift.learners.estimators import cheap_copy
from coresift.learners.learner import Learner
from coresift.learners.models import ready_model
from coresift.learners.stopping import Stopping
from coresift.learners.stopping_rows import stopping_rows
from coresift.problem import Problem

X, Y = make_classification(1500, 6, weights=[0.85], class_sep=0.7, random_state=0)
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def fitted(model, y=Y, keep=400, calibrate=False, **params):
    sample = RandomSample(keep=keep, random_state=0)
    return SelectThenFit(sample, model, calibrate=calibrate).fit(X, y, **params)


def test_a_threshold_survives_calibration():
    fixed = fitted(FixedThresholdClassifier(LogisticRegression(), threshold=0.1), calibrate=True)
    np.testing.assert_array_equal(fixed.predict(X), fixed.predict_proba(X)[:, 1] >= 0.1)
    tuned = fitted(TunedThresholdClassifierCV(LogisticRegression()), calibrate=True)
    np.testing.assert_array_equal(tuned.predict(X), tuned.estimator_.predict(X))


def test_the_labels_of_an_evaluation_set_are_translated_too():
    booster = XGBClassifier(n_estimators=40, early_stopping_rounds=3, n_jobs=1)
    fits = [
        fitted(booster, y, eval_set=[(X[1000:], y[1000:])], verbose=False) for y in (Y, 2 * Y - 1)
    ]
    np.testing.assert_array_equal(*(fit.predict_proba(X) for fit in fits))


@pytest.mark.parametrize(
    ("model", "trees"),
    [
        (
            LGBMClassifier(n_estimators=900, early_stopping_round=5, verbose=-1),
            lambda m: m.best_iteration_,
        ),
        (
            XGBClassifier(n_estimators=900, early_stopping_rounds=5, n_jobs=1),
            lambda m: m.best_iteration,
        ),
        (
            CatBoostClassifier(900, 0.3, 3, early_stopping_rounds=5, **QUIET),
            lambda m: m.tree_count_,
        ),
    ],
    ids=["lightgbm", "xgboost", "catboost"],
)
@pytest.mark.parametrize("keep", [400, 1.0])
def test_a_booster_that_stops_early_gets_rows_to_stop_on(model, trees, keep):
    assert 1 < trees(fitted(model, keep=keep).estimator_) < 200
    assert 1 < trees(fitted(make_pipeline(StandardScaler(), model), keep=keep).estimator_[-1]) < 200
    assert select(X, target=Y, model=model, method="random", keep=300).verdict.is_whole


def test_a_booster_of_many_classes_may_meet_only_two():
    used = XGBClassifier(n_estimators=5, n_jobs=1).fit(X, np.arange(len(X)) % 3)
    for model in (used, LGBMClassifier(objective="multiclass", num_class=3, verbose=-1)):
        assert fitted(model, np.where(Y, "b", "c")).score(X, np.where(Y, "b", "c")) > 0.85


def test_catboost_gets_its_text_as_text():
    table = pd.DataFrame({"town": np.array(list("abcdef"))[np.arange(1500) % 6], "size": X[:, 0]})
    y = table["size"] + 3 * (table["town"] == "a")
    model = CatBoostRegressor(20, 0.3, 3, cat_features=["town"], **QUIET)
    assert (
        SelectThenFit(AutoSelector(model, keep=200, max_evaluations=4), model)
        .fit(table, y)
        .score(table, y)
        > 0.9
    )
    assert (
        select(table.assign(y=y), model=model, method="teacher", keep=200).verdict.kept.score > -0.5
    )


def test_a_students_settings_suit_aliases_forests_and_open_steps():
    student = cheap_copy(
        LGBMRegressor(num_boost_round=400, eta=0.01, early_stopping=0)
    ).get_params()
    assert (student["num_boost_round"], student["eta"], student["early_stopping"]) == (40, 0.1, 0)
    assert cheap_copy(XGBRFRegressor(n_estimators=100)).learning_rate == 1
    steps = Pipeline([("scale", StandardScaler(with_mean=False)), ("model", "passthrough")])
    search = GridSearchCV(steps, {"model": [Ridge(), SVR()]}, cv=2, scoring="r2")
    wide = sparse.hstack([X, sparse.random(1500, 300, 0.01, random_state=0)], "csr")
    for model in (search, LGBMRegressor(num_boost_round=90, verbose=-1)):
        assert TeacherSample(model, keep=80, rounds=2).fit(wide, X[:, 0]).n_rounds_ == 2


@pytest.mark.parametrize("classes", [3, 4])
def test_margins_of_pairs_are_not_taken_for_those_of_classes(classes):
    points, labels = make_classification(
        1500, 6, n_informative=4, n_classes=classes, flip_y=0, random_state=0
    )
    paired, wrapped = SVC(C=10, decision_function_shape="ovo"), OneVsRestClassifier(SVC(C=10))
    random = RandomSample(keep=150, random_state=0)
    plain = SelectThenFit(random, paired).fit(points, labels).score(points, labels)
    for model in (
        SelectThenFit(random, paired, calibrate=True),
        SelectThenFit(TeacherSample(wrapped, keep=150, random_state=0), wrapped),
    ):
        assert model.fit(points, labels).score(points, labels) > plain - 0.02


def test_groups_reach_a_search_that_needs_them():
    groups, search = (
        np.arange(1500) // 15,
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold(3)),
    )
    assert fitted(search, groups=groups).score(X, Y) > 0.85
    assert select(X, target=Y, group=groups, model=search, keep=200).verdict.is_whole


def test_a_keep_beyond_the_table_keeps_every_row():
    assert len(fitted(LogisticRegression(), keep=9000).selector_.sample_indices_) == 1500


@pytest.mark.parametrize("name", ["boosting", "lightgbm", "xgboost", "catboost"])
def test_on_a_large_table_a_ready_made_booster_stops_early_on_noise(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(13_000, 3))
    problem = Problem.of(X, X[:, 0] + rng.normal(size=len(X)))
    model, form = ready_model(name, problem)
    learner, problem = Learner(model, problem.target, seed=0), problem.given_as(form)
    fitted = learner.fit(problem.take(np.arange(1000)), problem)
    assert 5 < Stopping(model, {}).found(fitted)[0] < 150


def test_an_eval_set_of_none_is_no_rows_to_stop_on():
    booster = LGBMClassifier(n_estimators=900, early_stopping_round=5, verbose=-1)
    model = SelectThenFit(RandomSample(keep=400, random_state=0), booster)
    expected = model.fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(model.fit(X, Y, eval_set=None).predict_proba(X), expected)


def test_the_rows_to_stop_on_do_not_depend_on_earlier_fits():
    def rows(problem, size):
        return stopping_rows(LGBMClassifier(), problem, problem.take(np.arange(size)), False)

    used = Problem.of(X, Y)
    for size in (len(X) // 2, len(X) // 20, len(X) // 2):
        np.testing.assert_array_equal(rows(used, size), rows(Problem.of(X, Y), size))


def test_a_callback_gets_rows_to_stop_on_and_no_warning_comes_of_them(recwarn):
    model = SelectThenFit(RandomSample(keep=400), LGBMClassifier(n_estimators=900, verbose=-1))
    model.fit(X, Y, callbacks=[early_stopping(5, verbose=False)])
    assert 1 < model.estimator_.best_iteration_ < 200
    assert not [own for own in recwarn if "eval_set" in str(own.message)]


def test_a_model_with_class_weights_stops_on_the_shares_that_it_learns():
    problem = Problem.of(X, np.arange(len(X)) % 10 == 0)
    kept = problem.take(np.arange(len(X) // 2))
    for weighting, share in ((None, 0.1), ("balanced", 0.5)):
        rows = stopping_rows(LGBMClassifier(class_weight=weighting), problem, kept, False)
        assert problem.target.labels[rows].mean() == pytest.approx(share, abs=0.04)


def test_params_reach_a_ready_made_model_under_any_synonym():
    model = ready_model("catboost", Problem.of(X, Y))[0]
    fitted = with_params(model, {"iterations": 7, "l2_leaf_reg": 5}).fit(X, Y)
    assert (fitted.tree_count_, fitted.get_all_params()["l2_leaf_reg"]) == (7, 5)
