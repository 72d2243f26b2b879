"""`CoresetSearchCV` with boosters that stop early, and with rankers."""

import itertools
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor, Pool
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from scipy.stats import randint
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from xgboost import XGBClassifier, XGBRanker, XGBRegressor
from xgboost.callback import EarlyStopping

from coresift import CoresetSearchCV

X, Y = make_friedman1(1200, 6, noise=6, random_state=0)
OWN, HELD = np.arange(900), np.arange(900, 1200)
WEIGHTS = 1.0 + 9 * (X[:, 0] > 0.8)
DEPTHS = {"max_depth": randint(2, 6)}
LIGHT = {"n_estimators": 400, "verbose": -1, "n_jobs": 1}
CAT = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "border_count": 16}
# Each library's way to stop on the weighted validation rows.
ON_HELD = {
    LGBMRegressor: {"eval_X": X[HELD], "eval_y": Y[HELD], "eval_sample_weight": [WEIGHTS[HELD]]},
    XGBRegressor: {"eval_set": [(X[HELD], Y[HELD])], "sample_weight_eval_set": [WEIGHTS[HELD]]},
    CatBoostRegressor: {"eval_set": Pool(X[HELD], Y[HELD], weight=WEIGHTS[HELD])},
}


def search_of(model, space=DEPTHS, **options):
    options = {"n_iter": 3, "cv": [(OWN, HELD)], "error_score": "raise", **options}
    return CoresetSearchCV(model, space, random_state=0, **options)


def count_trees(model):
    if isinstance(model, XGBRegressor):
        return model.get_booster().num_boosted_rounds()
    names = ("tree_count_", "n_estimators_", "n_iter_")
    return next(getattr(model, name) for name in names if hasattr(model, name))


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (LGBMRegressor(early_stopping_round=8, **LIGHT), {}),
        (LGBMRegressor(num_boost_round=300, **LIGHT), {"callbacks": [lightgbm.early_stopping(8)]}),
        (XGBRegressor(n_estimators=400, learning_rate=0.1, early_stopping_rounds=8, n_jobs=1), {}),
        (XGBRegressor(n_estimators=400, callbacks=[EarlyStopping(rounds=8)], n_jobs=1), {}),
        (CatBoostRegressor(iterations=400, od_wait=8, **CAT), {}),
        (
            HistGradientBoostingRegressor(
                max_iter=400, early_stopping=True, max_bins=16, random_state=0
            ),
            {},
        ),
        (GradientBoostingRegressor(n_estimators=400, n_iter_no_change=4, random_state=0), {}),
    ],
)
def test_trials_stop_early_and_the_last_fit_grows_as_many_trees(model, params):
    search = search_of(model).fit(X, Y, sample_weight=WEIGHTS, **params)
    winner = clone(model).set_params(**search.best_params_)
    winner.fit(X[OWN], Y[OWN], sample_weight=WEIGHTS[OWN], **params, **ON_HELD.get(type(model), {}))
    by_hand = sklearn.metrics.r2_score(
        Y[HELD], winner.predict(X[HELD]), sample_weight=WEIGHTS[HELD]
    )
    is_catboost = isinstance(model, CatBoostRegressor)
    if is_catboost:
        # Its own score takes no weights.
        by_hand = winner.score(X[HELD], Y[HELD])
        assert search.best_estimator_.learning_rate_ == winner.learning_rate_
    assert search.best_score_ == pytest.approx(by_hand, rel=1e-9)
    trees = winner.best_iteration + 1 if isinstance(winner, XGBRegressor) else count_trees(winner)
    results = search.cv_results_
    assert count_trees(search.best_estimator_) == trees == results["n_trees"][search.best_index_]
    assert (results["n_trees"] < 300 * results["share_of_trees"]).all()
    assert list(search.best_params_) == ["max_depth"]


@pytest.mark.parametrize("is_routed", [False, True])
def test_the_last_fit_of_a_pipeline_trains_on_all_rows(is_routed):
    model = make_pipeline(StandardScaler(), LGBMRegressor(early_stopping_round=8, **LIGHT))
    with sklearn.config_context(enable_metadata_routing=is_routed):
        search = search_of(model, {"lgbmregressor__max_depth": [3]}).fit(100 * X, Y)
    plain = search_of(model[-1], {"max_depth": [3]}).fit(X, Y)
    tree = search.best_estimator_[-1].booster_.dump_model()["tree_info"][0]["tree_structure"]
    assert tree["internal_count"] == len(Y)
    assert search.best_score_ == pytest.approx(plain.best_score_, abs=0.02)


def test_a_booster_stops_on_the_columns_that_its_own_pipeline_chose():
    choices = itertools.cycle([[1, 1, 0, 1, 0, 0], [0, 0, 1, 0, 1, 1]])
    chooser = SelectKBest(lambda X, y: np.array(next(choices)), k=3)
    booster = LGBMRegressor(early_stopping_round=8, max_depth=3, **LIGHT)
    search = search_of(make_pipeline(chooser, booster), {"selectkbest__k": [3]}, refit=False)
    plain = search_of(booster, {"max_depth": [3]}).fit(X[:, [0, 1, 3]], Y)
    assert search.fit(X, Y).best_score_ == plain.best_score_ > 0.2


@pytest.mark.parametrize("is_routed", [False, True])
def test_nested_steps_and_weights_reach_a_booster_as_in_a_plain_fit(is_routed):
    # A target encoder treats its training rows differently, but fails under routing.
    table, encoder = X.round(1), MinMaxScaler() if is_routed else TargetEncoder(cv=KFold(3))
    booster = LGBMRegressor(early_stopping_round=8, max_depth=3, **LIGHT)
    with sklearn.config_context(enable_metadata_routing=is_routed):
        scorer = sklearn.metrics.make_scorer(sklearn.metrics.r2_score)
        if is_routed:
            booster.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
        model = make_pipeline(encoder, make_pipeline("passthrough", booster))
        search = search_of(model, {"verbose": [False]}, scoring=scorer)
        search.fit(table, Y, sample_weight=WEIGHTS)
    own, held = encoder.fit_transform(table[OWN], Y[OWN]), encoder.transform(table[HELD])
    booster.fit(own, Y[OWN], WEIGHTS[OWN], **ON_HELD[LGBMRegressor] | {"eval_X": held})
    assert search.best_score_ == pytest.approx(booster.score(held, Y[HELD], WEIGHTS[HELD]))


@pytest.mark.parametrize(
    "model", [LGBMClassifier(**LIGHT), CatBoostClassifier(iterations=20, **CAT)]
)
def test_the_validation_rows_may_hold_a_class_that_the_training_rows_lack(model):
    labels = np.where(np.median(Y) < Y, "high", "low")
    labels[HELD[0]] = "new"
    model = clone(model).set_params(early_stopping_rounds=3)
    search = search_of(model, {"max_depth": [2]}, scoring="accuracy").fit(X, labels)
    model.set_params(max_depth=2).fit(X[OWN], labels[OWN], eval_set=[(X[901:], labels[901:])])
    assert search.best_score_ == np.mean(model.predict(X[HELD]) == labels[HELD])


def test_catboost_stops_on_categories_that_only_its_fit_is_told_of():
    table = pd.DataFrame({"x": X[:, 0], "kind": (5 * X[:, 3]).astype(int).astype(str)})
    model = CatBoostRegressor(iterations=20, od_wait=3, max_depth=2, **CAT)
    search = search_of(model, {"max_depth": [2]}).fit(table, Y, cat_features=["kind"])
    model.fit(table[:900], Y[OWN], ["kind"], eval_set=(table[900:], Y[HELD]))
    assert search.best_score_ == pytest.approx(model.score(table[900:], Y[HELD]))


def test_rows_to_stop_on_may_be_the_users_own_and_ours_have_their_offsets():
    model, space = LGBMRegressor(early_stopping_round=8, **LIGHT), {"max_depth": [3]}
    given = {"eval_X": X[:50], "eval_y": -Y[:50]}
    search = search_of(model, space).fit(X, Y, **given)
    assert (
        search.best_estimator_.best_iteration_
        == clone(model).set_params(max_depth=3).fit(X, Y, **given).best_iteration_
    )
    offsets = 10 * X[:, 3] + 100
    shifted = search_of(model, space).fit(X, Y + offsets, init_score=offsets)
    zero = search_of(model, space).fit(X, Y, init_score=0 * offsets)
    assert shifted.cv_results_["n_trees"] == pytest.approx(zero.cv_results_["n_trees"], abs=5)


@pytest.mark.parametrize("model", [XGBClassifier(n_jobs=1), LGBMClassifier(**LIGHT)])
def test_a_booster_stops_at_the_same_tree_whatever_its_classes_are_called(model):
    model, codes = clone(model).set_params(early_stopping_rounds=3), (np.median(Y) < Y).astype(int)
    trees = [
        search_of(model, {"max_depth": [2]})
        .fit(X, np.array(names)[codes])
        .cv_results_["n_trees"][0]
        for names in ([0, 1], [1, 2], ["high", "low"])
    ]
    assert 5 < trees[0] == trees[1] == trees[2] < 90


def test_a_class_weight_is_judged_by_real_trials():
    X, y = make_classification(
        2500, 8, n_informative=5, weights=[0.95], class_sep=0.6, random_state=0
    )
    space = {"scale_pos_weight": [1, 2, 25], "num_leaves": [4, 8, 16]}
    model = LGBMClassifier(**LIGHT | {"n_estimators": 15})
    search = search_of(model, space, n_iter=9, cv=None, scoring="balanced_accuracy").fit(X, y)
    results = search.cv_results_
    assert search.best_params_["scale_pos_weight"] == 25
    assert len(set(results["param_scale_pos_weight"][results["iter"] == results["iter"][0]])) > 1


QUERIES, GRADES = (
    np.arange(1200) // 20,
    (make_friedman1(1200, 6, random_state=0)[1] // 7).astype(int),
)
XGB_RANKER = XGBRanker(n_estimators=15, early_stopping_rounds=3, n_jobs=1)


@pytest.mark.parametrize(
    ("model", "table", "queries"),
    [
        (LGBMRanker(early_stopping_round=5, **LIGHT), X, {"group": [20] * 60}),
        (
            CatBoostRanker(iterations=15, learning_rate=0.3, od_wait=5, **CAT),
            X,
            {"groups": QUERIES},
        ),
        (XGB_RANKER, X, {"qid": QUERIES, "sample_weight": np.linspace(1, 2, 60)}),
        (XGB_RANKER, X, {"qid": QUERIES, "sample_weight": 1 + QUERIES / 60}),
        (XGB_RANKER, pd.DataFrame(X).add_prefix("x").assign(qid=QUERIES), {}),
    ],
)
def test_a_ranker_is_searched_by_ndcg(model, table, queries):
    search = search_of(model, {"max_depth": [4]}, cv=None).fit(table, GRADES, **queries)
    assert 0.8 < search.best_score_ < 1
    assert search.best_score_ < search.score(table, GRADES, **queries) < 1
    assert b"coresift.tuning" not in pickle.dumps(search)


def test_ndcg_is_scikit_learns_and_may_stand_among_other_metrics():
    model = LGBMRanker(**LIGHT | {"n_estimators": 20})
    search = search_of(model, {"n_estimators": [1, 20]}, scoring=["r2", "ndcg"], refit="ndcg")
    search.fit(X, GRADES, groups=QUERIES)
    predicted = model.fit(X[OWN], GRADES[OWN], group=[20] * 45).predict(X[HELD])
    gains = 2.0 ** GRADES[HELD].reshape(-1, 20) - 1
    expected = sklearn.metrics.ndcg_score(gains, predicted.reshape(-1, 20), k=10)
    assert search.best_score_ == pytest.approx(expected)
    one_query = sklearn.metrics.ndcg_score([2.0**GRADES - 1], [search.predict(X)], k=10)
    assert search.score(X, GRADES) == pytest.approx(one_query)
