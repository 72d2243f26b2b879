"""`CoresetSearchCV`: scikit-learn's contract, and a winner whose score is real."""

import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform, randint, uniform
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBRegressor, XGBRFRegressor

from coresift import CoresetSearchCV

X, Y = make_friedman1(3000, 6, noise=1, random_state=0)
LABELS = np.where(np.median(Y) < Y, "high", "low")
QUIET = {"verbose": -1, "n_jobs": 1}
FITS = []


class Shifted(RegressorMixin, BaseEstimator):
    """Its best `shift` is 0.2 on few rows, and `best` on nearly all. It records its fits."""

    def __init__(self, shift=-1.0, best=0.8, raises=None, after=0):
        self.shift, self.best, self.raises, self.after = shift, best, raises, after

    def fit(self, X, y, extra=None):
        FITS.append((X, extra))
        if self.raises and len(FITS) == self.after:
            raise self.raises("no luck")
        self.miss_ = self.shift - (self.best if len(X) > 1500 else 0.2)
        return self

    def predict(self, X):
        return X[:, 0] + self.miss_


@pytest.fixture(autouse=True)
def no_fits_yet():
    FITS.clear()


def shifted(model=None, **options):
    space = {"shift": uniform(0, 1)}
    return CoresetSearchCV(model or Shifted(), space, random_state=0, **options)


def real_settings(search):
    results = search.cv_results_
    return results["params"][: np.sum(results["iter"] == results["iter"][0])]


@parametrize_with_checks(
    [
        CoresetSearchCV(Ridge(), {"alpha": [0.1, 1]}, random_state=0),
        CoresetSearchCV(LogisticRegression(), {"C": [1]}, cv=2, random_state=0),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def both(model, X, y, sample_weight=None):
    return {
        "slope": model.coef_[0],
        "r2": r2_score(y, model.predict(X), sample_weight=sample_weight),
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", [both, ["neg_mean_squared_log_error", "r2"]])
def test_on_a_small_table_it_is_a_grid_search(scoring):
    grid = {"alpha": [-1, 0.01, 1, 1e4], "fit_intercept": [True, False]}
    options = {"cv": KFold(3), "scoring": scoring, "refit": "r2", "return_train_score": True}
    # The logarithm's metric fails on the low predictions of the best settings.
    rows = X[:300], np.maximum(Y[:300] - 12, 0)
    ours, theirs = (
        kind(Ridge(), grid, error_score=-9, **options).fit(*rows, sample_weight=np.arange(300) % 3)
        for kind in (CoresetSearchCV, GridSearchCV)
    )
    assert (ours.best_params_, ours.best_score_) == (theirs.best_params_, theirs.best_score_)
    assert ours.best_estimator_.coef_ == pytest.approx(theirs.best_estimator_.coef_)
    order = [theirs.cv_results_["params"].index(one) for one in ours.cv_results_["params"]]
    for name in theirs.cv_results_.keys() - {"params", "rank_test_neg_mean_squared_log_error"}:
        if "time" not in name:
            expected = np.asarray(theirs.cv_results_[name], float)[order]
            assert np.asarray(ours.cv_results_[name], float) == pytest.approx(expected), name


RATES = loguniform(0.02, 1.3)
CASES = [
    (Ridge(), {"alpha": loguniform(1e-3, 1e4), "fit_intercept": [True, False]}, Y),
    (
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [2, 4, None], "min_samples_leaf": randint(1, 99)},
        LABELS,
    ),
    (
        RandomForestClassifier(2, random_state=0),
        {"max_depth": randint(1, 9), "max_features": uniform()},
        LABELS,
    ),
    (SVC(), {"C": loguniform(0.1, 10), "gamma": loguniform(0.01, 10)}, LABELS),
    (KNeighborsRegressor(), {"n_neighbors": randint(1, 30), "p": [1, 2]}, Y),
    (
        LGBMClassifier(n_estimators=6, **QUIET),
        {"reg_alpha": loguniform(0.1, 2000), "colsample_bytree": uniform(0.2, 0.8)},
        LABELS,
    ),
    (XGBRegressor(n_estimators=4, max_depth=2, n_jobs=1), {"learning_rate": RATES}, Y - 20),
    (XGBRFRegressor(n_estimators=2, max_bin=16, n_jobs=1), {"max_depth": randint(1, 7)}, Y),
    (
        TransformedTargetRegressor(
            LGBMRegressor(n_estimators=5, **QUIET), func=np.log, inverse_func=np.exp
        ),
        {"regressor__learning_rate": RATES},
        Y + 5,
    ),
    (
        Pipeline([("model", Ridge())]),
        [
            {"model__alpha": loguniform(1, 1e4)},
            {"model": [DecisionTreeRegressor(random_state=0)], "model__max_depth": randint(1, 9)},
        ],
        Y,
    ),
]


@pytest.mark.parametrize("seed", range(2 * len(CASES)))
def test_the_best_score_is_that_of_the_winner_fitted_by_hand(seed):
    model, space, y = CASES[seed % len(CASES)]
    rng = np.random.default_rng(seed)
    n_iter = {0: 60, 5: 1, 11: 60}.get(seed) or round(60 ** rng.random())
    cv = ShuffleSplit(1 + (n_iter < 10), test_size=150, train_size=900, random_state=seed)
    scoring = rng.choice(["accuracy", "roc_auc"] if y is LABELS else ["r2", "neg_max_error"])
    options = {"n_iter": n_iter, "cv": cv, "scoring": str(scoring), "error_score": "raise"}
    search = CoresetSearchCV(model, space, refit=False, random_state=seed, **options).fit(X, y)
    winner = clone(model).set_params(**search.best_params_)
    scores = [
        get_scorer(scoring)(winner.fit(X[own], y[own]), X[held], y[held])
        for own, held in cv.split(X)
    ]
    assert search.best_score_ == pytest.approx(np.mean(scores), rel=1e-12)
    assert set(search.best_params_) in map(set, space if isinstance(space, list) else [space])
    tried = set(map(repr, search.cv_results_["params"]))
    assert len(tried) == len(search.cv_results_["params"])
    assert len(tried) == (min(n_iter, 6) if isinstance(model, XGBRFRegressor) else n_iter)


def test_a_larger_n_iter_never_searches_less():
    searches = [shifted(Shifted(best=0.2), n_iter=n).fit(X, X[:, 0]) for n in (1, 2, 7, 10, 24, 60)]
    assert [len(own.cv_results_["params"]) for own in searches] == [1, 2, 7, 10, 24, 60]
    real = [len(real_settings(own)) for own in searches]
    assert real[:2] == [1, 2]
    assert all(2 <= count <= 8 for count in real[2:])


def test_more_trials_are_real_where_cheap_ones_mislead():
    misled, trusting = (shifted(Shifted(best=best)).fit(X, X[:, 0]) for best in (0.8, 0.2))
    assert misled.best_params_["shift"] == pytest.approx(0.8, abs=0.1)
    assert trusting.best_params_["shift"] == pytest.approx(0.2, abs=0.02)
    assert len(real_settings(misled)) > len(real_settings(trusting))
    assert misled.cv_results_["n_resources"][misled.best_index_] == 2400
    assert np.median(misled.cv_results_["n_resources"]) == 600
    assert len(FITS[-1][0]) == 3000


class Underfitted(SVR):
    """Like an SVR whose main column is squeezed by outliers: few rows or a low C miss it."""

    gain = 0.6

    def fit(self, X, y):
        pull = self.C * self.gamma * (len(X) / 2400) ** 3
        self.miss_ = 1 + self.gain / (1 + pull / 4) + 0.2 * self.gamma * self.C**0.3
        return self

    def predict(self, X):
        return X[:, 0] + self.miss_


@pytest.mark.parametrize("seed", range(3))
def test_a_high_c_that_only_pays_on_all_rows_is_found(seed, monkeypatch):
    space = {"C": loguniform(0.1, 100), "gamma": loguniform(0.003, 1)}
    search = CoresetSearchCV(
        Underfitted(), space, scoring="neg_mean_absolute_error", random_state=seed
    )
    # The least loss is about 1.25, and that of a low C is 1.6.
    assert -search.fit(X, X[:, 0]).best_score_ < 1.32
    assert len(search.cv_results_["params"]) == 50
    assert len(real_settings(search)) <= 8
    monkeypatch.setattr(Underfitted, "gain", 0)
    assert len(real_settings(search.fit(X, X[:, 0]))) == 3


def test_a_degree_that_only_pays_on_all_rows_is_found():
    rng = np.random.default_rng(0)
    wide = rng.uniform(-1, 1, (12_000, 9))
    y = 8 * wide[:, :3].prod(axis=1) + wide[:, 3] + rng.normal(0, 1.5, len(wide))
    model = make_pipeline(PolynomialFeatures(1), LinearRegression())
    space = {
        "polynomialfeatures__degree": [1, 2, 3],
        "linearregression__fit_intercept": [True, False],
    }
    search = CoresetSearchCV(model, space, n_iter=6, random_state=0).fit(wide[:2500], y[:2500])
    assert search.best_params_["polynomialfeatures__degree"] == 3


def test_a_refit_function_only_sees_real_scores():
    def worst(results):
        seen.update(results)
        return int(np.argmin(results["mean_test_score"]))

    seen = {}
    search = shifted(refit=worst, scoring="neg_mean_absolute_error", n_iter=20).fit(X, X[:, 0])
    assert seen["params"] == real_settings(search)
    assert seen["mean_test_score"] == pytest.approx(-abs(seen["param_shift"].data - 0.8))
    assert search.best_score_ == pytest.approx(search.score(X, X[:, 0]))
    assert search.best_params_ == search.cv_results_["params"][search.best_index_]


@pytest.mark.parametrize(
    ("values", "listed"), [(uniform(0, 2), 1.0), (randint(0, 50), 1), (range(20_000), 1)]
)
def test_the_present_setting_is_a_finalist_once(values, listed):
    search = CoresetSearchCV(Shifted(1.0, best=1), {"shift": values}, n_iter=9, random_state=0)
    search.fit(X, X[:, 0])
    assert repr(search.best_params_) == repr({"shift": listed})
    assert search.cv_results_["params"].count({"shift": 1}) == 1


def test_one_feature_and_all_features_are_two_settings():
    search = CoresetSearchCV(DecisionTreeRegressor(), {"max_features": [1, 1.0]}, random_state=0)
    assert sorted(repr(own["max_features"]) for own in search.fit(X, Y).cv_results_["params"]) == [
        "1",
        "1.0",
    ]
    assert repr(search.best_params_["max_features"]) == "1.0"


def test_a_setting_that_fails_on_few_rows_is_tried_on_more_and_an_invalid_one_loses():
    space = {"n_neighbors": [500, 700, 900]}
    options = {"n_iter": 3, "error_score": "raise", "random_state": 0}
    search = CoresetSearchCV(KNeighborsRegressor(), space, **options).fit(X, Y)
    assert search.best_params_ == {"n_neighbors": 500}
    with pytest.warns(FitFailedWarning, match="'alpha' parameter"):
        search = CoresetSearchCV(
            Ridge(-1), {"alpha": uniform(-9, 10)}, n_iter=30, random_state=0
        ).fit(X, Y)
    results = search.cv_results_
    assert search.best_params_["alpha"] > 0
    assert np.array_equal(np.isnan(results["mean_test_score"]), results["param_alpha"] < 0)
    for options in ({"error_score": "raise"}, {}):
        with pytest.raises(ValueError, match="'alpha' parameter"):
            CoresetSearchCV(Ridge(), {"alpha": [-1, -2, -3]}, n_iter=3, **options).fit(X, Y)


def test_groups_and_copies_stay_on_one_side_and_parameters_follow_the_rows():
    groups, rows = np.arange(3000) // 30, np.arange(3000.0)[:, None]
    shifted(n_iter=5, refit=False).fit(rows, rows[:, 0], groups=groups, extra=rows[:, 0])
    assert all(np.array_equal(seen[:, 0], extra) for seen, extra in FITS)
    seen = np.unique(np.concatenate([extra for _, extra in FITS])).astype(int)
    assert set(np.bincount(groups[seen])) == {0, 30}
    search = CoresetSearchCV(KNeighborsRegressor(), {"n_neighbors": [1]}, random_state=0)
    assert search.fit(np.tile(X[:300], (4, 1)), np.tile(Y[:300], 4)).best_score_ < 0.7


def test_an_interruption_or_a_time_limit_still_ends_in_a_real_trial():
    with pytest.warns(UserWarning, match="interrupted"):
        interrupted = shifted(Shifted(raises=KeyboardInterrupt, after=5)).fit(X, X[:, 0])
    late = shifted(max_time=1e-9).fit(X, X[:, 0])
    for search, count in ((interrupted, 4), (late, 1)):
        assert (search.timed_out_, len(search.cv_results_["params"])) == (True, count)
        assert search.cv_results_["n_resources"][search.best_index_] == 2400


def test_one_seed_gives_one_result_for_any_jobs():
    space = {"max_depth": [2, 4, 8, None], "min_samples_leaf": randint(1, 40)}
    first, second = (
        CoresetSearchCV(
            RandomForestClassifier(3), space, n_iter=12, random_state=0, n_jobs=jobs
        ).fit(X, LABELS)
        for jobs in (1, 2)
    )
    assert first.cv_results_["params"] == second.cv_results_["params"]
    assert first.best_score_ == second.best_score_ > 0.75
    assert np.array_equal(first.predict(X), pickle.loads(pickle.dumps(second)).predict(X))


def test_routed_weights_go_only_where_they_were_requested():
    weights, cv = np.where(LABELS == "high", 20.0, 1), KFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=False)
        scorer = make_scorer(r2_score).set_score_request(sample_weight=True)
        ours, theirs = (
            kind(model, {"alpha": [1.0]}, scoring=scorer, cv=cv).fit(X, Y, sample_weight=weights)
            for kind in (CoresetSearchCV, GridSearchCV)
        )
    assert ours.best_score_ == theirs.best_score_
    assert ours.best_estimator_.intercept_ == Ridge().fit(X, Y).intercept_


def test_documents_kernels_and_no_target_are_searched_too():
    options = {"n_iter": 4, "random_state": 0}
    documents = [f"row{nth % 7} {label}" for nth, label in enumerate(LABELS[:1200])]
    text = make_pipeline(CountVectorizer(), MultinomialNB())
    search = CoresetSearchCV(text, {"multinomialnb__alpha": uniform()}, **options)
    assert search.fit(documents, LABELS[:1200]).best_score_ == 1
    search = CoresetSearchCV(SVC(kernel="precomputed"), {"C": uniform(0.1, 1)}, **options)
    assert search.fit(X[:1200] @ X[:1200].T, LABELS[:1200]).best_score_ > 0.75
    search = CoresetSearchCV(KMeans(n_init=1), {"n_clusters": [1, 2, 3, 4]}, **options)
    assert search.fit(X).best_params_ == {"n_clusters": 4}


def test_a_pipeline_on_a_frame_may_search_over_models():
    table = pl.DataFrame(X).with_columns(kind=LABELS).to_pandas()
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = Pipeline([("encode", encoder), ("model", Ridge())])
    boosters = {"model": [LGBMRegressor(**QUIET)], "model__n_estimators": [1, 40]}
    space = [{"model__alpha": loguniform(0.1, 1e4)}, boosters]
    search = CoresetSearchCV(model, space, n_iter=10, random_state=0).fit(table, Y)
    assert search.best_params_["model__n_estimators"] == 40
    assert not hasattr(boosters["model"][0], "n_features_in_")
    assert search.feature_names_in_.tolist() == table.columns.tolist()


def test_log_loss_knows_a_class_that_is_too_rare_to_validate_on():
    labels = np.append(LABELS[:299], "odd")
    search = CoresetSearchCV(LogisticRegression(), {"C": [1e-4, 10]}, scoring="neg_log_loss")
    assert search.fit(X[:300], labels).best_params_ == {"C": 10}
