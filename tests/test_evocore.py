from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from coresift import EvoCore, RandomSample, plot_front
from coresift.kernels.subsets import Subsets
from coresift.learners.ridge import BatchedRidge, RidgeSettings
from coresift.problem.target import read_target
from coresift.selectors.evocore.front import Scored, choose_member
from coresift.selectors.evocore.guided import GuidedSearch
from coresift.selectors.evocore.influence import RowEffects
from coresift.selectors.evocore.paper import PaperSearch

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes", "ignore:EvoCore's")

CLASSES = make_classification(400, 8, n_informative=5, n_classes=3, random_state=0)
VALUES = make_regression(400, 6, noise=20, random_state=0)


def quick(estimator=None, **settings):
    return EvoCore(estimator, **{"max_evaluations": 60, "random_state": 0, "n_jobs": 1, **settings})


@pytest.mark.parametrize("search", ["guided", "paper"])
@pytest.mark.parametrize(
    ("table", "estimator", "scoring"),
    [
        (CLASSES, RidgeClassifier(), "f1_weighted"),
        (CLASSES, make_pipeline(StandardScaler(), RidgeClassifier(3.0)), "f1_macro"),
        (CLASSES, make_pipeline(StandardScaler(with_std=False), RidgeClassifier()), "accuracy"),
        (CLASSES, RidgeClassifier(), "balanced_accuracy"),
        (CLASSES, RidgeClassifier(class_weight="balanced"), "accuracy"),
        (CLASSES, LogisticRegression(), "neg_log_loss"),
        (VALUES, make_pipeline(StandardScaler(), Ridge()), "neg_root_mean_squared_error"),
        (VALUES, Ridge(), "r2"),
        (VALUES, Ridge(), "neg_mean_squared_error"),
        (VALUES, Ridge(fit_intercept=False), "r2"),
        (VALUES, KNeighborsRegressor(1), "neg_mean_absolute_error"),
    ],
)
def test_the_front_reports_scikit_learns_own_scores(table, estimator, scoring, search):
    X, y = table
    selector = quick(estimator, scoring=scoring, search=search).fit(X, y)
    front, held_out = selector.front_, selector.validation_indices_
    training = np.setdiff1d(np.arange(400), held_out)
    assert len(held_out) == 40
    assert (front["size"].diff().drop_nulls() > 0).all()
    assert (front["train_score"].diff().drop_nulls() > 0).all()
    assert selector.sample_indices_.tolist() in front["indices"].to_list()
    for size, train_score, validation_score, rows in front.iter_rows():
        assert len(rows) == size <= 40
        assert set(rows) <= set(training)
        model = clone(estimator).fit(X[rows], y[rows])
        expected = [get_scorer(scoring)(model, X[part], y[part]) for part in (training, held_out)]
        assert [train_score, validation_score] == pytest.approx(expected, rel=1e-9)


def test_the_default_rows_work_on_their_own():
    X, y = CLASSES
    selector = quick().fit(X, y)
    kept = selector.sample_indices_
    alone = make_pipeline(StandardScaler(), RidgeClassifier()).fit(X[kept], y[kept])
    np.testing.assert_allclose(selector.estimator_.decision_function(X), alone.decision_function(X))


def test_plain_ridge_is_fitted_by_scikit_learn_only_once(monkeypatch):
    fits, fit = [], RidgeClassifier.fit
    monkeypatch.setattr(RidgeClassifier, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    quick(make_pipeline(StandardScaler(), RidgeClassifier())).fit(
        pd.DataFrame(CLASSES[0]), CLASSES[1]
    )
    assert len(fits) == 1


def test_the_paper_search_follows_its_equations_and_its_choice():
    selector = EvoCore(search="paper", random_state=0).fit(*CLASSES)
    assert selector.n_evaluations_ == 100 + 200 * 100
    best = selector.front_["validation_score"].arg_max()
    assert selector.sample_indices_.tolist() == selector.front_["indices"][best].to_list()
    assert PaperSearch(Mock(), None, (2, 4078)).default_evaluations == 1227 + 2454 * 613


def test_guided_beats_the_paper_search_with_the_same_budget():
    X, y = load_digits(return_X_y=True)
    best = {
        search: quick(search=search, keep=30, max_evaluations=2000)
        .fit(X, y)
        .front_["train_score"]
        .max()
        for search in ("guided", "paper")
    }
    assert best["guided"] > best["paper"] + 0.02


@pytest.mark.parametrize(
    ("estimator", "table"), [(KNeighborsClassifier(1), CLASSES), (Ridge(), VALUES)]
)
def test_beats_random_samples_on_unseen_rows(estimator, table):
    X, y = table
    selectors = [quick(estimator, keep=12, max_evaluations=300)]
    selectors += [RandomSample(keep=12, random_state=seed) for seed in range(10)]
    ours, *random = (
        clone(estimator).fit(*selector.fit_resample(X[:300], y[:300])).score(X[300:], y[300:])
        for selector in selectors
    )
    assert ours > np.mean(random)


@pytest.mark.parametrize(("size", "sign"), [(4, +1), (30, +1), (30, -1)])
def test_influence_equals_refitting(size, sign):
    X, y = (part[:90] for part in VALUES)
    target = read_target(y, 90, "regression")
    ridge = BatchedRidge(X, target, RidgeSettings(2.0, False), "neg_mean_squared_error", 1)
    subset = np.arange(size)
    rows = np.arange(size, 90) if sign > 0 else subset
    scores = ridge.score(Subsets.pack([subset, *(np.setxor1d(subset, row) for row in rows)], 90))
    gains = RowEffects(ridge, subset, True, np.random.default_rng(0)).gains(rows, sign)
    np.testing.assert_allclose(gains, (scores[1:] - scores[0]) * 90 / 2, rtol=1e-5)


def test_one_lucky_validation_score_does_not_decide():
    sizes, training = np.array([4, 8, 16, 32, 64]), np.array([0.70, 0.80, 0.898, 0.899, 0.90])
    lucky = training + np.array([0, 0.15, 0, 0, 0])
    overfitted = np.array([0.70, 0.75, 0.70, 0.60, 0.50])
    ridge = BatchedRidge(
        CLASSES[0], read_target(CLASSES[1], 400, "auto"), RidgeSettings(1, False), "accuracy", 1
    )

    def choose(validation, concentrate):
        search = GuidedSearch(ridge, ridge.target, (3, 64), concentrate)
        return search.choose(Scored([], sizes, training, training, validation))

    assert choose(training, False) == choose(lucky, False) == 2
    assert (choose(training, True), choose(overfitted, True)) == (4, 2)


def test_near_a_perfect_score_a_hundredth_is_not_about_as_good():
    scores = np.array([0.9, 0.988, 0.996])
    assert choose_member(Scored([], np.array([4, 30, 300]), scores, scores, scores), True) == 2


@pytest.mark.parametrize("estimator", [RidgeClassifier(), KNeighborsClassifier(1)])
def test_a_result_far_below_the_whole_table_warns_with_both_scores(estimator):
    X, y = (part[:200] for part in load_digits(return_X_y=True))
    with pytest.warns(UserWarning, match="for the whole table") as caught:
        selector = quick(estimator, cv=2).fit(X, y)
    held_out, scorer = selector.validation_indices_, get_scorer("f1_weighted")
    whole = clone(estimator).fit(np.delete(X, held_out, axis=0), np.delete(y, held_out))
    ours, theirs = (scorer(own, X[held_out], y[held_out]) for own in (selector.estimator_, whole))
    assert f"of {ours:.3g}, against {theirs:.3g}" in str(caught[0].message)


@pytest.mark.filterwarnings("error")
def test_no_warning_for_a_good_result_or_a_size_that_was_asked_for():
    quick(max_evaluations=500).fit(*make_classification(1000, 5, class_sep=2, random_state=0))
    quick(keep=10).fit(*load_digits(return_X_y=True))


def test_nudging_prefers_the_wider_of_two_perfect_margins():
    X = np.array([[-9.0], [-8], [-1], [1], [8], [9]])
    target = read_target(X[:, 0] > 0, 6, "auto")
    ridge = BatchedRidge(X, target, RidgeSettings(1, False), "accuracy", 1)
    subsets = Subsets.pack([[0, 5], [1, 5]], 6)
    assert ridge.score(subsets).tolist() == [1, 1]
    centred, off_centre = ridge.nudged_score(subsets)
    assert centred > off_centre


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(1)])
def test_raced_candidates_are_still_scored_on_all_rows(estimator, monkeypatch):
    for module in ("ridge", "subset_scores"):
        monkeypatch.setattr(f"coresift.learners.{module}.SAMPLE_ROWS", 100)
    X, y = load_digits(return_X_y=True)
    front = quick(estimator, max_evaluations=200).fit(X[:600], y[:600]).front_
    assert len(front) > 2
    assert (front["train_score"].diff().drop_nulls() > 0).all()


def test_a_pipeline_sees_the_frame_as_given():
    X = pd.DataFrame({"size": CLASSES[0][:, 0], "kind": np.array(["a", "b", "c"])[CLASSES[1]]})
    encode = make_column_transformer((OneHotEncoder(), ["kind"]))
    selector = quick(make_pipeline(encode, LogisticRegression())).fit(X, CLASSES[1])
    assert len(selector.sample_indices_) == 3
    assert selector.estimator_.score(X, CLASSES[1]) == 1


@pytest.mark.parametrize("search", ["guided", "paper"])
def test_candidates_that_cannot_be_fitted_score_worst(search):
    assert quick(KNeighborsClassifier(20), search=search).fit(*CLASSES).front_["size"].min() >= 20
    with pytest.raises(ValueError, match="n_neighbors"):
        quick(KNeighborsClassifier(50), search=search).fit(*CLASSES)


def test_cv_and_groups_decide_the_validation_rows():
    groups = np.arange(400) % 23
    for cv in (None, 4):
        selector = quick(cv=cv).fit(*CLASSES, groups=groups)
        held_out = selector.validation_indices_
        assert len(held_out)
        assert not set(groups[held_out]) & set(np.delete(groups, held_out))
    selector = quick(cv=TimeSeriesSplit(3), search="paper").fit(*VALUES)
    assert selector.validation_indices_.tolist() == list(range(100, 200))
    assert selector.sample_indices_.max() < 100


def test_a_class_that_cv_holds_out_whole_still_keeps_a_row():
    y = np.r_[CLASSES[1][:-1], 9]
    selector = quick(cv=[(np.arange(300), np.arange(300, 400))]).fit(CLASSES[0], y)
    assert 399 in selector.sample_indices_
    assert 399 not in selector.validation_indices_


@pytest.mark.parametrize("search", ["guided", "paper"])
def test_budgets_end_the_search(search):
    counted = quick(search=search, max_evaluations=333).fit(*CLASSES)
    assert (counted.n_evaluations_, counted.timed_out_) == (333, False)
    timed = quick(search=search, max_evaluations=10**12, max_time=1e-6).fit(*CLASSES)
    assert timed.timed_out_
    assert set(CLASSES[1][timed.sample_indices_]) == {0, 1, 2}


def test_the_plot_shows_the_front_and_the_whole_tables_score():
    X, y = CLASSES
    selector = quick(RidgeClassifier()).fit(X, y)
    ax = plot_front(selector, X, y, ax=Figure().subplots())
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    held_out = selector.validation_indices_
    whole = RidgeClassifier().fit(np.delete(X, held_out, axis=0), np.delete(y, held_out))
    expected = get_scorer("f1_weighted")(whole, X[held_out], y[held_out])
    assert lines["all 360 training rows"][0] == pytest.approx(expected)
    np.testing.assert_array_equal(lines["front"], selector.front_["validation_score"])
    assert np.isfinite(lines["random sample"]).all()
    with pytest.raises(ValueError, match="fitted on 400 rows, not 99"):
        plot_front(selector, X[:99], y[:99], ax=ax)


def test_keeping_every_row_needs_no_search():
    X = np.random.default_rng(0).random((100, 3))
    coreset = EvoCore(keep=1.0).fit(X, X[:, 0])
    assert (coreset.n_evaluations_, coreset.front_["size"].to_list()) == (0, [90])
