"""`AutoSelector(keep="auto")`."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1, make_moons
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

from coresift import AutoSelector
from coresift.learners import fits

X, Y = make_friedman1(30_000, 5, noise=3, random_state=0)


def auto(estimator, **more):
    return AutoSelector(estimator, keep="auto", random_state=0, **more)


@pytest.mark.parametrize(
    "model", [LGBMRegressor(n_estimators=60, verbose=-1, n_jobs=1), Ridge()], ids=type
)
def test_the_promise_holds_on_new_rows(model):
    def loss(*kept):
        return root_mean_squared_error(Y[10_000:], model.fit(*kept).predict(X[10_000:]))

    kept = auto(model, tolerance=0.04).fit_resample(X[:10_000], Y[:10_000])
    assert len(kept[0]) < 2000
    assert loss(*kept) < 1.06 * loss(X[:10_000], Y[:10_000])


def test_the_curve_ends_with_the_first_size_that_is_enough():
    selector = auto(KNeighborsRegressor(), tolerance=0.1).fit(X[:4000], Y[:4000])
    whole, *tried = selector.curve_.rows(named=True)
    kept, held = selector.sample_indices_, selector.validation_indices_
    assert (whole["method"], whole["size"], selector.reference_) == (
        "whole table",
        3200,
        "whole table",
    )
    enough = [own for own in tried if own["gap"] + own["gap_error"] <= 0.1]
    assert {own["size"] for own in enough} == {len(kept)} == {tried[-1]["size"]}
    predicted = KNeighborsRegressor().fit(X[kept], Y[kept]).predict(X[held])
    assert selector.best_score_ == pytest.approx(-root_mean_squared_error(Y[held], predicted))
    assert selector.best_score_ / whole["score"] - 1 == pytest.approx(
        min(own["gap"] for own in enough)
    )
    assert pickle.loads(pickle.dumps(selector)).curve_.equals(selector.curve_)


def test_a_looser_tolerance_keeps_fewer_and_threads_change_nothing():
    def rows(**options):
        return (
            auto(KNeighborsRegressor(), **options).fit(X[:3000], Y[:3000]).sample_indices_.tolist()
        )

    assert rows(tolerance=0.1, n_jobs=1) == rows(tolerance=0.1, n_jobs=3)
    assert len(rows(tolerance=0.3)) < len(rows(tolerance=0.1))


def test_it_says_so_when_no_small_size_is_enough():
    smooth = np.sin(40 * X[:1000, 0])
    with pytest.warns(UserWarning, match="no size up to half the table .* keeping all 1,000 rows"):
        selector = auto(KNeighborsRegressor(1), tolerance=0).fit(X[:1000, :1], smooth)
    assert len(selector.sample_indices_) == 1000


@pytest.mark.parametrize("limit", [{"max_evaluations": 8}, {"max_time": 1e-9}], ids=str)
def test_a_search_that_is_cut_short_says_so(limit):
    with pytest.warns(UserWarning, match="stopped before any size"):
        selector = auto(KNeighborsRegressor(), **limit).fit(X[:3000], Y[:3000])
    assert selector.n_evaluations_ <= 8
    assert selector.timed_out_ == ("max_time" in limit)


def test_only_reference_size_changes_the_reference(monkeypatch):
    class Slow(Ridge):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    sizes = []
    clock = dict.fromkeys(["perf_counter", "thread_time"], lambda: sum(sizes) / 10)
    monkeypatch.setattr(fits, "time", SimpleNamespace(**clock))
    with pytest.warns(UserWarning, match="40 minutes; reference_size="):
        assert auto(Slow(), n_jobs=1).fit(X, Y).reference_ == "whole table"
    assert max(sizes) == 24_000
    sizes.clear()
    assert auto(Slow(), reference_size=900).fit(X, Y).reference_ == "random sample of 900 rows"
    assert max(sizes) == 900


def test_rows_that_must_be_kept_and_the_latest_rows_are_kept():
    table = make_moons(3000, noise=0.3, random_state=0)
    selector = auto(SVC(), tolerance=0.3, cv=TimeSeriesSplit()).fit(*table, always_keep=[1, 2999])
    assert {1, 2999} < set(selector.sample_indices_)
    assert np.count_nonzero(selector.sample_indices_ >= 2500) > 1


def test_a_rare_class_gets_its_held_out_rows_back():
    selector = auto(LogisticRegression(), tolerance=0.1).fit(X[:6000], Y[:6000] > 24)
    assert selector.reselected_
    assert len(selector.sample_indices_) == selector.curve_["size"][-1]


@pytest.mark.parametrize(
    "wrong", [{"tolerance": -1}, {"tolerance": "1%"}, {"reference_size": 0}], ids=str
)
def test_a_bad_goal_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        auto(Ridge(), **wrong).fit(X[:99], Y[:99])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("most", [8, 14])
def test_selecting_again_for_a_rare_class_stays_within_the_budget(most):
    selector = auto(LogisticRegression(), tolerance=0.5, max_evaluations=most)
    assert selector.fit(X[:3000], Y[:3000] > 24).n_evaluations_ <= most
