"""`TeacherSample`, `ImportanceSample`, and `AutoSelector` where it uses them."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.linalg import sqrtm
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_friedman1, make_moons
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from coresift import (
    AutoSelector,
    EvoCore,
    ImportanceSample,
    RandomSample,
    SelectThenFit,
    TeacherSample,
)
from coresift.learners.estimators import cheap_copy
from coresift.learners.families import family_of
from coresift.learners.learner import Learner
from coresift.learners.smooth import Features, SmoothModel
from coresift.problem import Problem
from coresift.selectors.importance import inclusion_chances

MOONS = make_moons(9000, noise=0.2, random_state=0)
FRIEDMAN = make_friedman1(18_000, 5, noise=2, random_state=0)
QUIET = {"n_estimators": 60, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}


def sectors(rows):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    return X, np.array(list("abcde"))[np.digitize(np.arctan2(*X.T), [-2, -1, 0.5, 2])]


def error(model, selector, table, rows=6000):
    X, y = table
    predicted = clone(model).fit(*selector.fit_resample(X[:rows], y[:rows])).predict(X[rows:])
    return np.mean(predicted != y[rows:] if y.dtype.kind != "f" else (predicted - y[rows:]) ** 2)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (LGBMRegressor(**QUIET), FRIEDMAN),
        (SVR(C=30), FRIEDMAN),
        (LGBMClassifier(**QUIET), sectors(9000)),
        (SVC(C=10), sectors(9000)),
        (KNeighborsClassifier(1), MOONS),
        (RandomForestClassifier(20, random_state=0), MOONS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_its_rows_beat_twice_as_many_random_ones(model, table):
    random = [error(model, RandomSample(keep=300, random_state=seed), table) for seed in range(7)]
    ours = [error(model, TeacherSample(model, keep=150, random_state=n), table) for n in range(7)]
    assert np.median(ours) < np.mean(random)


def test_wrong_labels_are_passed_over():
    X, y = MOONS
    is_flipped = np.random.default_rng(0).random(len(y)) < 0.1
    kept = (
        TeacherSample(SVC(), keep=300, rounds=8, random_state=0)
        .fit(X, y ^ is_flipped)
        .sample_indices_
    )
    assert is_flipped[kept].mean() < 0.1


@pytest.mark.parametrize("kind", [TeacherSample, ImportanceSample])
def test_the_users_teacher_or_its_predictions_decide(kind):
    X, y = (part[:1000] for part in MOONS)
    chances = cross_val_predict(KNeighborsClassifier(15), X, y, method="predict_proba")

    def rows(teacher):
        quick = {"estimator": SVC(), "rounds": 3} if kind is TeacherSample else {}
        return kind(teacher=teacher, random_state=0, **quick).fit(X, y).sample_indices_.tolist()

    assert rows(chances) == rows(pd.Series(chances[:, 1])) != rows(1 - chances)
    assert rows(LinearSVC()) != rows(None) != rows(chances.argmax(axis=1))
    for teacher, message in [
        (chances[:9], "teacher has 9"),
        (chances * 2, "chances from 0 to 1"),
        (np.ones((1000, 3)), "each of the 2 classes"),
        ("boosting", "an estimator or its predictions"),
        (Ridge(), "does regression"),
    ]:
        with pytest.raises(ValueError, match=message):
            rows(teacher)


def test_the_student_is_a_cheap_version_of_the_model():
    search = GridSearchCV(
        LGBMRegressor(n_estimators=400, learning_rate=0.01), {"max_depth": [3, 5]}
    )
    student = cheap_copy(make_pipeline(StandardScaler(), search))
    assert (student[-1].n_estimators, student[-1].learning_rate) == (40, pytest.approx(0.1))
    assert search.estimator.n_estimators == 400


def test_a_wide_table_is_projected_for_a_student_that_measures_distances():
    class Spy(KNeighborsClassifier):
        def fit(self, X, y):
            widths.add(X.shape[1])
            return super().fit(X, y)

    X, y = (part[:600] for part in MOONS)
    widths, wide = set(), X @ np.random.default_rng(0).normal(size=(2, 200))
    model = make_pipeline(StandardScaler(), Spy(1))
    kept = TeacherSample(model, keep=40, rounds=6, random_state=0).fit_resample(wide, y)
    assert widths == {48}
    assert model.fit(*kept).score(wide, y) > 0.93


@pytest.mark.parametrize(
    "kind", [SVR, MLPRegressor, GaussianProcessRegressor, RandomForestRegressor]
)
def test_a_slow_model_is_never_fitted_while_selecting(kind):
    class Refusing(kind):
        def fit(self, X, y):
            raise AssertionError

    selector = AutoSelector(make_pipeline(StandardScaler(), Refusing()), keep=400, random_state=0)
    assert isinstance(selector.fit(*FRIEDMAN).best_selector_, TeacherSample)


@pytest.mark.parametrize("has_classes", [False, True])
def test_the_smooth_student_equals_a_kernel_model_when_every_row_is_a_landmark(has_classes):
    X, y = (part[:150] for part in (sectors(150) if has_classes else FRIEDMAN))
    problem, rows = Problem.of(X, y), np.arange(150)
    learner = Learner((SVC if has_classes else SVR)(gamma=0.7), problem.target, seed=0)
    model = SmoothModel(Features(learner, problem, rows, 800, 0), learner, problem, rows)
    ours = [model.outputs(rows[:size], rows) for size in (40, 90, 90, 90)][-1]
    kernel = rbf_kernel(X, gamma=0.7) + 9
    if has_classes:
        points = np.real(sqrtm(kernel))
        oracle = LogisticRegression(C=1 / 0.7, fit_intercept=False).fit(points[:90], y[:90])
        np.testing.assert_allclose(softmax(ours, axis=1), oracle.predict_proba(points), atol=0.02)
    else:
        oracle = KernelRidge(y.std(), kernel="precomputed").fit(kernel[:90, :90], y[:90] - y.mean())
        np.testing.assert_allclose(ours, oracle.predict(kernel[:, :90]) + y.mean(), atol=0.05)


def test_categories_reach_the_teacher():
    rng = np.random.default_rng(0)
    shop = rng.integers(150, size=8000)
    noise, X = rng.normal(size=8000), pd.DataFrame({"shop": [f"shop {n}" for n in shop]})
    y = 5 * rng.normal(size=150)[shop] + noise
    kept = ImportanceSample(random_state=0).fit(X, y).sample_indices_
    assert np.abs(noise[kept]).mean() > 1.25 * np.abs(noise).mean()


@pytest.mark.parametrize(
    "selector",
    [
        TeacherSample(Ridge(), rounds=3),
        ImportanceSample(),
        AutoSelector(SVR(), max_evaluations=10),
        EvoCore(max_evaluations=30, n_jobs=1),
    ],
    ids=lambda own: type(own).__name__,
)
def test_rows_of_weight_zero_are_not_kept(selector):
    X, y = (part[:400] for part in FRIEDMAN)
    weights = (np.arange(400) % 4 == 0) * 1.0
    assert selector.set_params(keep=40, random_state=0).fit(X, y, weights).sample_weight_.all()
    assert len(selector.set_params(keep=150).fit(X, y, weights).sample_indices_) <= 150
    assert len(selector.sample_indices_) == 150 or not selector.exact_size


def test_heavier_rows_are_preferred():
    X, y = (part[:3000] for part in FRIEDMAN)
    selector = TeacherSample(SVR(), rounds=4, random_state=0).fit(
        X, y, np.where(X[:, 4] > 0.5, 10, 1)
    )
    assert np.mean(X[selector.sample_indices_, 4] > 0.5) > 0.75


def test_inclusion_chances_equal_repeated_capping():
    rng = np.random.default_rng(0)
    for _ in range(200):
        sizes = rng.lognormal(0, 3, rng.integers(2, 30))
        count, expected = rng.integers(1, len(sizes) + 1), np.zeros(len(sizes))
        for _ in sizes:
            free = expected < 1
            expected[free] = np.minimum(
                sizes[free] * (count - (~free).sum()) / (sizes[free].sum() or 1), 1
            )
        np.testing.assert_allclose(inclusion_chances(sizes, count), expected, rtol=1e-9)


@pytest.mark.parametrize("is_classes", [False, True])
def test_importance_weights_are_unbiased(is_classes):
    rng = np.random.default_rng(0)
    X, user = rng.normal(size=(60, 1)), rng.uniform(0.5, 2, 60)
    y, teacher = (X[:, 0] > 1, rng.random(60)) if is_classes else (rng.normal(size=60), X[:, 0])
    totals = np.zeros(60)
    for seed in range(1500):
        sample = ImportanceSample(keep=25, teacher=teacher, random_state=seed)
        sample.fit(X, y, user, always_keep=[3])
        totals[sample.sample_indices_] += sample.sample_weight_ / 1500
    np.testing.assert_allclose(totals, user, rtol=0.25)
    assert totals.sum() == pytest.approx(user.sum(), rel=0.01)
    assert totals[3] == pytest.approx(user[3])


class Counted(DecisionTreeRegressor):
    sizes = None

    def fit(self, X, y):
        Counted.sizes.append(len(X))
        return super().fit(X, y)


@pytest.mark.parametrize("budget", [None, 1, 2, 14])
def test_a_large_table_races_only_the_teacher_within_the_budget(budget):
    Counted.sizes = []
    selector = AutoSelector(Counted(), keep=300, max_evaluations=budget, random_state=0).fit(
        *FRIEDMAN
    )
    assert list(selector.scores_) == ["random", "teacher"][:budget]
    assert len(Counted.sizes) == selector.n_evaluations_ <= (budget or 26)
    assert max(Counted.sizes) <= len(selector.sample_indices_) == 300
    assert selector.reselected_
    assert selector.sample_weight_ is None


def test_one_seed_gives_one_result_on_a_large_table():
    model = LGBMRegressor(n_estimators=20)
    fits = (
        AutoSelector(model, keep=4500, max_evaluations=12, random_state=0, **options).fit(*FRIEDMAN)
        for options in ({"n_jobs": 1}, {"n_jobs": 3}, {"max_time": 1e6})
    )
    assert len({tuple(selector.sample_indices_) for selector in fits}) == 1


@pytest.mark.parametrize("kind", [AutoSelector, TeacherSample])
def test_a_time_limit_still_gives_keep_rows(kind):
    selector = kind(Ridge(), keep=500, max_time=1e-9).fit(*FRIEDMAN)
    assert (len(selector.sample_indices_), selector.timed_out_) == (500, True)


def test_a_clear_lead_of_the_random_sample_counts():
    def wants_noise(model, X, y):
        return np.mean((model.predict(X) - y) ** 2)

    selector = AutoSelector(LGBMRegressor(**QUIET), keep=400, scoring=wants_noise, random_state=0)
    assert isinstance(selector.fit(*FRIEDMAN).best_selector_, RandomSample)


def test_in_time_order_the_teacher_learns_the_latest_rows_too():
    selector = AutoSelector(
        SVR(), keep=200, cv=TimeSeriesSplit(), max_evaluations=14, random_state=0
    )
    assert list(selector.fit(*FRIEDMAN).scores_) == ["random", "recent", "teacher"]
    assert np.mean(selector.sample_indices_ >= 15_000) > 0.1


def test_weighted_candidates_race_only_on_request():
    X, y = (part[:500] for part in FRIEDMAN)
    selector = AutoSelector(SVR(), max_evaluations=4, random_state=0)
    assert "importance" not in selector.fit(X, y).scores_
    assert "importance" in selector.set_params(weighted=True).fit(X, y).scores_
    assert selector.sample_weight_.shape == (50,)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        selector.set_params(estimator=KNeighborsRegressor()).fit(X, y)


def rare_table(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    return X, np.where(rng.logistic(size=rows) < 2 * X[:, 0] + X[:, 1] - 6, "fraud", "legit")


@pytest.mark.parametrize("rows", [4000, 14_000])
def test_a_rare_class_is_seen_and_kept(rows):
    X, y = rare_table(rows + 9000)
    selector = AutoSelector(LogisticRegression(), keep=0.05, random_state=0)
    assert -0.1 < selector.fit(X[:rows], y[:rows]).best_score_ < 0
    kept = selector.set_params(scoring="roc_auc").fit_resample(X[:rows], y[:rows])
    assert np.mean(kept[1] == "fraud") > 5 * np.mean(y == "fraud")
    held = np.intersect1d(selector.validation_indices_, selector.sample_indices_)
    assert "fraud" in y[held]
    assert (
        roc_auc_score(y[rows:], LogisticRegression().fit(*kept).decision_function(X[rows:])) > 0.92
    )
    assert selector.set_params(scoring="accuracy").fit(X[:rows], y[:rows]).best_score_ > 0.97


STRONG = {"n_estimators": 300, "num_leaves": 63, "early_stopping_round": 15}
STRONG |= {"colsample_bytree": 0.8, "n_jobs": 1, "verbose": -1}


def uneven_noise(rows, seed):
    """A fifth of the rows hold most of the detail, and of the noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 4))
    scale = np.where(X[:, 0] > 0.8, 5, 0.3)
    return X, scale * (np.sin(9 * X[:, 1]) * np.cos(7 * X[:, 2]) + 0.3 * rng.normal(size=rows))


def test_more_rows_come_nearer_to_the_whole_table_and_many_are_unbiased():
    (X, y), (X_test, y_test), model = (
        uneven_noise(6000, 0),
        uneven_noise(6000, 1),
        LGBMRegressor(**STRONG),
    )

    def loss(selector):
        fitted = SelectThenFit(selector, model).fit(X, y)
        return np.sqrt(np.mean((fitted.predict(X_test) - y_test) ** 2)), fitted

    sizes = 0.05, 0.15, 0.4
    runs = [loss(TeacherSample(model, keep=keep, random_state=0)) for keep in sizes]
    losses, fitted = zip(*runs, strict=True)
    random = [loss(RandomSample(keep=keep, random_state=0))[0] for keep in (*sizes, 1.0)]
    assert losses[0] > losses[1] > losses[2]
    assert np.all(np.less(losses, random[:3]))
    assert losses[2] - random[3] < 0.5 * (random[2] - random[3])
    assert fitted[0].correction_ is not None
    assert fitted[2].correction_ is None
    kept, weights = fitted[2].selector_.sample_indices_, fitted[2].selector_.sample_weight_
    is_hard = X[kept, 0] > 0.8
    assert is_hard.mean() > 0.35
    assert np.average(is_hard, weights=weights) == pytest.approx(0.2, abs=0.04)


def test_a_booster_does_not_stop_on_the_easy_rows_that_a_large_selection_leaves():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 5))
    y = X[:, 0] + rng.logistic(size=8000) > 2
    model = LGBMClassifier(**STRONG)
    fitted = SelectThenFit(TeacherSample(model, keep=0.4, random_state=0), model).fit(X, y)
    assert fitted.estimator_.best_iteration_ < 40


def test_a_model_that_weighs_the_classes_itself_gets_no_weights():
    X, y = uneven_noise(3000, 0)
    model = LGBMClassifier(class_weight="balanced", **STRONG)
    fitted = SelectThenFit(TeacherSample(model, keep=0.4, random_state=0), model).fit(X, y > 1)
    assert fitted.selector_.sample_weight_ is None


@pytest.mark.parametrize(
    ("model", "leaves", "column_share"),
    [
        (LGBMRegressor(num_leaves=500, feature_fraction=0.5), 500, 0.5),
        (LGBMRegressor(num_leaves=500, max_depth=4), 16, 1),
        (XGBRegressor(max_depth=9, colsample_bytree=0.7), 512, 0.7),
        (XGBRegressor(), 64, 1),
    ],
)
def test_a_boosters_student_is_as_deep_and_samples_as_many_columns(model, leaves, column_share):
    student = family_of(model).student_trees(0)
    assert (student.leaves, student.column_share) == (leaves, column_share)


def test_an_svr_of_a_skewed_target_is_judged_by_its_own_fits():
    X, y = FRIEDMAN[0], np.exp((FRIEDMAN[1] - FRIEDMAN[1].mean()) / FRIEDMAN[1].std())
    split = [(np.arange(2000, len(y)), np.arange(2000))]
    selector = AutoSelector(SVR(), keep=300, cv=split, random_state=0).fit(X, y)
    kept = selector.sample_indices_
    misses = SVR().fit(X[kept], y[kept]).predict(X[:2000]) - y[:2000]
    assert selector.best_score_ == pytest.approx(-np.sqrt(np.mean(misses**2)))
