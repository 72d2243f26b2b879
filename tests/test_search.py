"""`CoresetSearchCV` and `coresift tune`."""

import itertools
import json
import pickle

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMRanker, LGBMRegressor
from scipy.stats import loguniform, randint
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterSampler
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier

from coresift import CoresetSearchCV
from coresift.cli import main
from coresift.learners.models import NATIVE_BOOSTERS, REGRESSORS, ready_model
from coresift.problem import Problem
from coresift.tuning.ready_spaces import ready_space
from coresift.tuning.trials import with_setting

X, Y = make_friedman1(3000, 6, noise=1, random_state=0)
LABELS = np.where(np.median(Y) < Y, "high", "low")
FITS = []


class Shifted(RegressorMixin, BaseEstimator):
    """Its best `shift` is 0.2 on few rows, and 0.6 on many. It records its fits."""

    def __init__(self, shift=0.0, raises=None, after=0):
        self.shift, self.raises, self.after = shift, raises, after

    def fit(self, X, y, extra=None):
        FITS.append((X, extra))
        if self.raises and len(FITS) == self.after:
            raise self.raises("no luck")
        self.miss_ = self.shift - (0.6 if len(X) > 500 else 0.2)
        return self

    def predict(self, X):
        return X[:, 0] + self.miss_


@pytest.fixture(autouse=True)
def no_fits_yet():
    FITS.clear()


def shifted(n_jobs=1, **options):
    model = Shifted(**{name: options.pop(name) for name in {"raises", "after"} & set(options)})
    space = {"shift": np.linspace(0, 1, 41)}
    return CoresetSearchCV(model, space, n_jobs=n_jobs, random_state=0, **options)


@parametrize_with_checks(
    [
        CoresetSearchCV(Ridge(), {"alpha": [0.1, 1]}, random_state=0),
        CoresetSearchCV(LogisticRegression(), {"C": [1, 10]}, cv=2, random_state=0),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_on_a_small_table_it_is_a_grid_search():
    grid, cv = {"alpha": [0.01, 1, 100], "fit_intercept": [True, False]}, KFold(3)
    weights = np.arange(300) % 3
    options = {"cv": cv, "scoring": ["r2", "neg_mean_absolute_error"], "refit": "r2"}
    ours = CoresetSearchCV(Ridge(), grid, **options).fit(X[:300], Y[:300], sample_weight=weights)
    theirs = GridSearchCV(Ridge(), grid, **options).fit(X[:300], Y[:300], sample_weight=weights)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))
    order = [theirs.cv_results_["params"].index(one) for one in ours.cv_results_["params"]]
    for name in theirs.cv_results_.keys() - {"params"}:
        if "time" not in name:
            expected = np.asarray(theirs.cv_results_[name], float)[order]
            assert np.asarray(ours.cv_results_[name], float) == pytest.approx(expected)


def test_a_setting_that_lost_on_few_rows_can_win_on_many():
    search = shifted(n_iter=200).fit(X, X[:, 0])
    results = search.cv_results_
    assert search.best_params_["shift"] == pytest.approx(0.6, abs=0.06)
    assert len(results["params"]) <= 200
    assert results["n_resources"][search.best_index_] == 2400
    assert np.median(results["n_resources"]) == 400
    assert len(FITS[-1][0]) == 3000


def test_no_trial_sees_its_validation_groups_and_parameters_follow_the_rows():
    groups, rows = np.arange(3000) // 30, np.arange(3000.0)[:, None]
    held = next(GroupKFold(3).split(rows, groups=groups))
    shifted(cv=[held], refit=False).fit(rows, rows[:, 0], extra=rows[:, 0])
    assert all(np.array_equal(seen[:, 0], extra) for seen, extra in FITS)
    assert not np.isin(np.concatenate([extra for _, extra in FITS]), held[1]).any()
    FITS.clear()
    shifted(n_iter=200, refit=False).fit(rows, rows[:, 0], groups=groups)
    assert set(np.bincount(groups[FITS[-1][0][:, 0].astype(int)])) == {0, 30}


def test_a_failure_is_recorded_and_an_interruption_keeps_the_best():
    with pytest.warns(FitFailedWarning, match="1 fits failed.*no luck"):
        search = shifted(raises=ValueError, after=3).fit(X, X[:, 0])
    assert np.flatnonzero(np.isnan(search.cv_results_["mean_test_score"])).tolist() == [2]
    assert search.cv_results_["rank_test_score"][2] == len(search.cv_results_["params"])
    FITS.clear()
    with pytest.warns(UserWarning, match="interrupted after 4 trials"):
        search = shifted(raises=KeyboardInterrupt, after=5).fit(X, X[:, 0])
    assert search.timed_out_
    assert search.best_score_ == search.cv_results_["mean_test_score"].max()
    assert search.best_estimator_.shift == search.best_params_["shift"]
    with pytest.raises(ValueError, match="'alpha' parameter"):
        CoresetSearchCV(Ridge(), {"alpha": [-1, -2]}).fit(X, Y)


def test_without_time_it_still_finishes_one_trial():
    search = shifted(max_time=1e-9).fit(X, X[:, 0])
    assert (search.timed_out_, len(search.cv_results_["params"])) == (True, 1)


SEARCHES = {
    "forest": (
        RandomForestClassifier(12),
        {"max_depth": [2, 4, 8, None], "min_samples_leaf": randint(1, 40)},
    ),
    "svm": (SVC(), {"C": loguniform(0.01, 100), "gamma": loguniform(0.01, 100)}),
    "xgboost": (
        XGBClassifier(n_estimators=20),
        {"max_depth": randint(1, 6), "learning_rate": loguniform(0.003, 0.3)},
    ),
    "boosting": (
        HistGradientBoostingClassifier(max_iter=16),
        {"max_features": [0.01, 0.1, 1.0], "max_bins": [2, 3, 60]},
    ),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_one_seed_gives_one_good_result_for_any_threads(name):
    first, second = (
        CoresetSearchCV(*SEARCHES[name], n_iter=36, random_state=0, n_jobs=jobs).fit(
            X[:2000], LABELS[:2000]
        )
        for jobs in (1, 3)
    )
    assert first.cv_results_["params"] == second.cv_results_["params"]
    assert first.cv_results_["stand_in"].any() == (name == "xgboost")
    assert not first.cv_results_["stand_in"][first.best_index_]
    assert np.array_equal(first.predict(X), pickle.loads(pickle.dumps(second)).predict(X))
    assert first.score(X[2000:], LABELS[2000:]) > 0.8


def test_a_setting_whose_chances_are_too_sure_loses_on_every_level():
    is_rare = np.random.default_rng(0).random(len(Y)) < 0.1 * (np.median(Y) < Y)
    space = {"min_samples_leaf": [1, 40], "max_features": [1, 2, 3, 4]}
    search = CoresetSearchCV(
        RandomForestClassifier(4), space, scoring="neg_log_loss", random_state=0
    ).fit(X, is_rare)
    results = search.cv_results_
    is_sure = np.array([setting["min_samples_leaf"] == 1 for setting in results["params"]])
    assert search.best_params_["min_samples_leaf"] == 40
    # A constant scores -0.2, and so would any forest after calibration.
    assert results["mean_test_score"][is_sure].max() < -0.4


def test_the_stand_in_finds_one_of_a_boosters_better_settings():
    model = LGBMRegressor(n_estimators=40, verbose=-1, n_jobs=1)
    space = {"learning_rate": loguniform(0.01, 0.4), "num_leaves": randint(2, 30)}
    found = CoresetSearchCV(model, space, random_state=0).fit(X[:2000], Y[:2000])
    scores = [
        with_setting(model, setting).fit(X[:2000], Y[:2000]).score(X[2000:], Y[2000:])
        for setting in ParameterSampler(space, 12, random_state=0)
    ]
    assert found.score(X[2000:], Y[2000:]) > max(scores) - 0.01


def test_a_pipeline_on_text_may_search_over_models():
    table = pl.DataFrame(X).with_columns(kind=LABELS).to_pandas()
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = Pipeline([("encode", encoder), ("model", Ridge())])
    boosters = {"model": [LGBMRegressor(verbose=-1)], "model__n_estimators": [1, 40]}
    space = [{"model__alpha": loguniform(0.1, 1e4)}, boosters]
    search = CoresetSearchCV(model, space, random_state=0).fit(table, Y)
    assert search.best_params_["model__n_estimators"] == 40
    assert not hasattr(boosters["model"][0], "n_features_in_")
    assert search.feature_names_in_.tolist() == table.columns.tolist()


def test_a_ranker_is_searched_by_ndcg():
    model, grades = LGBMRanker(verbose=-1), (Y // 7).astype(int)
    search = CoresetSearchCV(model, {"n_estimators": [1, 80]}, random_state=0)
    search.fit(X, grades, group=[20] * 150)
    assert search.best_params_ == {"n_estimators": 80}
    assert 0.9 < search.best_score_ <= 1


def test_every_ready_made_model_has_a_space():
    problem = Problem.of(X[:50], Y[:50])
    for name in itertools.chain(REGRESSORS, NATIVE_BOOSTERS):
        model = ready_model(name, problem)[0]
        setting = {key: values[-1] for key, values in ready_space(model).items()}
        assert setting.items() <= with_setting(model, setting).get_params().items()


@pytest.mark.parametrize(("model", "sign"), [("svm", -1), ("knn", 1)])
def test_tune_beats_the_default_on_held_out_rows(tmp_path, capsys, model, sign):
    y = np.sin(6 * np.pi * X[:, 0]) if model == "svm" else LABELS
    pl.DataFrame(X[:, :2]).with_columns(y=y).write_csv(tmp_path / "in.csv")
    path = tmp_path / "out.json"
    assert main(["tune", str(tmp_path / "in.csv"), "--model", model, "--json", str(path)]) == 0
    record, said = json.loads(path.read_text()), capsys.readouterr().out
    assert sign * record["score"] > sign * record["default_score"]
    assert record["held_out"] == 600
    assert all(f"{name}={value!r}" in said for name, value in record["best_params"].items())
