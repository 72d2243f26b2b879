import warnings
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.svm import SVR

from coresift import (
    SMITS,
    AutoSelector,
    GreedyCoreset,
    RandomSample,
    RegCNN,
    SelectThenFit,
    compare,
    plot_comparison,
    plot_selection,
    plot_target,
    smallest_size,
)

X, Y = make_friedman1(200, 5, random_state=0)


def test_it_equals_cross_validation_with_selection_inside_each_fold():
    selectors = [SMITS(random_state=0), GreedyCoreset(random_state=0), RegCNN(random_state=0)]
    results = compare(X, Y, selectors, estimator=SVR(), keep=[20, 0.5], cv=KFold(2), scoring="r2")
    assert results.filter(method="random")["size"].to_list() == [20, 50, 20, 50]
    for name, keep, model in [
        ("SMITS", 0.5, SelectThenFit(SMITS(keep=0.5, random_state=0), SVR())),
        ("GreedyCoreset", 20, SelectThenFit(GreedyCoreset(keep=20, random_state=0), SVR())),
        ("RegCNN", None, SelectThenFit(selectors[2], SVR())),
        ("whole table", None, SVR()),
    ]:
        ours = results.filter(pl.col("keep").eq_missing(keep), method=name)["score"]
        np.testing.assert_allclose(ours, cross_val_score(model, X, Y, cv=KFold(2)))


def test_no_group_is_on_both_sides_and_auto_gets_the_estimator():
    class Strict(SVR):
        def fit(self, X, y):
            self.groups_ = set(X[:, -1])
            return super().fit(X, y)

        def score(self, X, y):
            calls.append(self.groups_ & set(X[:, -1]))
            return 0.0

    groups, calls = np.arange(200) % 20, []
    compare(
        np.column_stack([X, groups]),
        Y,
        [AutoSelector(max_evaluations=2)],
        estimator=Strict(),
        keep=20,
        cv=2,
        groups=groups,
        scoring=lambda model, X, y: model.score(X, y),
        whole=False,
    )
    # In each fold: the rival, two entrants, the four parts that measure their noise, and auto.
    assert calls == [set()] * 2 * (1 + 2 + 4 + 1)


def test_the_smallest_size_within_one_percent():
    rows = [
        ("a", 10, -2.1),
        ("a", 20, -2.019),
        ("a", 40, -1.0),
        ("random", 40, -2.03),
        ("whole table", 99, -2.0),
    ]
    results = pl.DataFrame(rows, ["method", "size", "score"], orient="row").with_columns(
        keep="size", select_time=0, fit_time=0
    )
    assert smallest_size(results) == {"a": 20, "random": None}
    assert smallest_size(results, within=0.1) == {"a": 10, "random": 40}
    with pytest.raises(ValueError, match="whole=True"):
        smallest_size(results[:4])


@pytest.mark.parametrize(
    ("seconds", "is_fitted"),
    [
        (lambda rows: 1 + rows / 1000, True),
        (lambda rows: 12 + rows / 1e4, True),
        (lambda rows: rows / 200, False),
        (lambda rows: (rows / 1000) ** 2, False),
    ],
)
def test_the_whole_table_is_left_out_aloud_if_smaller_fits_predict_too_long(
    seconds, is_fitted, monkeypatch, recwarn
):
    class Slow(DummyRegressor):
        def fit(self, X, y):
            fits.append(seconds(len(X)))
            return super().fit(X, y)

    fits, many = [], np.random.default_rng(0).random((40_000, 2))
    clock = dict.fromkeys(["perf_counter", "thread_time"], lambda: sum(fits))
    monkeypatch.setattr("coresift.learners.fits.time", SimpleNamespace(**clock))
    results = compare(many, many[:, 0], [], estimator=Slow(), keep=5, cv=2, n_jobs=1)
    assert ("whole table" in results["method"]) == is_fitted
    assert ["whole table is left out" in str(w.message) for w in recwarn] == [True] * (
        not is_fitted
    )
    assert is_fitted or sum(fits) < 15


def test_a_warning_of_every_fit_is_shown_once():
    with warnings.catch_warnings(record=True, action="always") as seen:
        compare(X, Y > 14, [], estimator=LogisticRegression(max_iter=1), keep=[20, 30])
    assert len(seen) == 1


def test_the_plots_draw_their_data_on_the_given_axes():
    first, second, third = Figure().subplots(3)
    results = compare(X, Y, {"$mine": RandomSample()}, estimator=SVR(), keep=[10, 20], cv=2)
    assert plot_comparison(results, scoring="neg_root_mean_squared_error", ax=first) is first
    assert (
        first.lines[0].get_ydata()[0] == -results.filter(method="random", size=10)["score"].mean()
    )
    assert plot_selection(X, RandomSample().fit(X, Y), ax=second) is second
    assert [len(points.get_offsets()) for points in second.collections] == [180, 20]
    assert plot_target([r"$\bad$"] * 3 + ["b"], [0, 3], ax=third) is third
    assert [bar.get_height() for bar in third.patches] == [0.75, 0.25, 0.5, 0.5]
    first.figure.draw_without_rendering()
