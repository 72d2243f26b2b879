"""Any learner works, with any labels and any metric."""

import io
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor, RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from coresift import AutoSelector, EvoCore, RandomSample, SelectThenFit, TeacherSample, compare
from coresift.cli import main
from coresift.learners.estimators import seeded_clone, weight_parameter
from coresift.learners.learner import Learner
from coresift.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore:The least populated class")

X = np.random.default_rng(0).normal(size=(300, 3))
# The one-row class lies between the others, so that codes without it have a gap.
LABELS = np.array(["ash", "fir", "oak"])[np.r_[1, 2 * (X[1:, 0] + X[1:, 1] / 2 > 0)]]
YES_NO = np.where(X[:, 0] + X[:, 2] > 1, "fraud", "legit")


def lightgbm():
    return LGBMClassifier(n_estimators=8, min_child_samples=3, learning_rate=0.4)


def xgboost():
    return XGBClassifier(n_estimators=5)


def catboost():
    return CatBoostClassifier(
        iterations=8,
        learning_rate=0.5,
        depth=3,
        ignored_features=[2],
        verbose=0,
        allow_writing_files=False,
        thread_count=1,
    )


def pipeline():
    return make_pipeline(StandardScaler(), LogisticRegression())


def grid_search():
    return GridSearchCV(DecisionTreeClassifier(), {"max_depth": [2, 4]}, cv=3)


GUIDED = [AutoSelector(max_evaluations=8), EvoCore(max_evaluations=20, n_jobs=1)]
guided = pytest.mark.parametrize("selector", GUIDED, ids=lambda own: type(own).__name__)
learners = pytest.mark.parametrize("make", [lightgbm, xgboost, catboost, pipeline, grid_search])
scorings = pytest.mark.parametrize("scoring", ["f1_weighted", "neg_log_loss"])


def using(selector, estimator, **more):
    return clone(selector).set_params(
        estimator=estimator, **{"keep": 40, "random_state": 0, **more}
    )


def held_out_score(selector):
    if isinstance(selector, EvoCore):
        return selector.front_["validation_score"].max()
    return selector.best_score_


@guided
@learners
@scorings
def test_selectors_under_every_learner(selector, make, scoring):
    selector = using(selector, make(), scoring=scoring)
    model = SelectThenFit(selector, make()).fit(X, LABELS)
    assert model.classes_.tolist() == ["ash", "fir", "oak"]
    assert model.score(X, LABELS) > 0.75
    assert np.isfinite(held_out_score(model.selector_))


@learners
def test_the_teacher_under_every_learner(make):
    selector = TeacherSample(make(), keep=40, rounds=4, random_state=0)
    model = SelectThenFit(selector, make(), calibrate=True).fit(X, LABELS)
    assert (model.selector_.n_rounds_, model.classes_.tolist()) == (4, ["ash", "fir", "oak"])
    assert model.score(X, LABELS) > 0.75


@learners
@scorings
def test_compare_under_every_learner(make, scoring, capfd):
    selectors = [AutoSelector(max_evaluations=4)]
    results = compare(X, LABELS, selectors, estimator=make(), keep=40, cv=2, scoring=scoring)
    assert (len(results), results["score"].is_finite().all()) == (6, True)
    assert scoring != "f1_weighted" or results["score"].min() > 0.7
    assert capfd.readouterr().out == ""


@learners
@scorings
@pytest.mark.usefixtures("small_models", "short_searches")
def test_the_command_line_under_every_learner(make, scoring, tmp_path, capfd):
    pl.DataFrame(X).with_columns(tree=LABELS).write_csv(table := tmp_path / "in.csv")
    options = ["--model", f"test_learners:{make.__name__}", "--scoring", scoring, "--keep", "40"]
    assert main(["select", str(table), *options]) == 0
    out, err = capfd.readouterr()
    assert pl.read_csv(io.StringIO(out)).shape == (40, 4)
    assert ",fir\n" in out
    assert "Verdict: the kept rows" in err
    assert err.count("least populated") <= 1


def test_nothing_that_a_model_prints_reaches_standard_output(tmp_path):
    (tmp_path / "loud.py").write_text(
        "from sklearn.svm import SVC\nprint('hello')\ndef make():\n    return SVC(verbose=True)\n"
    )
    pl.DataFrame(X).with_columns(y=YES_NO).write_csv(tmp_path / "in.csv")
    command = [sys.executable, "-m", "coresift", "select", "in.csv", "--model", "loud:make"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert set(done.stdout.splitlines()) < set((tmp_path / "in.csv").read_text().splitlines())
    assert len(done.stdout.splitlines()) == 31


def test_trial_fits_keep_to_the_thread_limit_and_leave_the_users_estimator_alone():
    target = Problem.of(X, X[:, 0]).target
    for estimator in (LGBMRegressor(), XGBRegressor(), RandomForestRegressor(n_jobs=-1)):
        search = GridSearchCV(make_pipeline(StandardScaler(), estimator), {}, n_jobs=-1)
        before = search.get_params()
        copy = Learner(search, target, seed=0).estimator
        assert (copy.n_jobs, copy.estimator[-1].n_jobs) == (1, 1)
        assert repr(search.get_params()) == repr(before)


def scored(estimator, y, scoring, train, test, pos_label=None, weights=None):
    problem = Problem.of(X, y, sample_weight=weights)
    learner = Learner(estimator, problem.target, scoring, pos_label, seed=0)
    return learner.score(learner.fit(problem.take(train)), problem.take(test))


@pytest.mark.parametrize(
    ("train", "test"), [(np.arange(99), np.arange(99, 300)), (np.arange(99, 300), np.arange(99))]
)
def test_probability_scores_where_one_side_lacks_a_class(train, test):
    model = LogisticRegression().fit(X[train], LABELS[train])
    chances = dict(zip(model.classes_, model.predict_proba(X[test]).T, strict=True))
    padded = np.column_stack([chances.get(name, 0 * test) for name in ("ash", "fir", "oak")])
    expected = metrics.log_loss(LABELS[test], padded, labels=["ash", "fir", "oak"])
    assert scored(model, LABELS, "neg_log_loss", train, test) == pytest.approx(-expected)
    assert scored(model, LABELS, "roc_auc_ovr", train, test) > 0.8

    def own(model, X, y):
        return -metrics.log_loss(y, model.predict_proba(X))

    assert scored(model, LABELS, own, train, test) == pytest.approx(-expected, abs=0.02)


@pytest.mark.parametrize(
    ("y", "pos_label", "positive"),
    [
        (YES_NO, None, "fraud"),
        (YES_NO, "legit", "legit"),
        (YES_NO == "legit", None, True),
        (np.where(YES_NO == "legit", 1, 2), None, 1),
        (np.where(YES_NO == "legit", 7, 3), None, 3),
        (np.where(YES_NO == "legit", 1, 0), "0", 0),
    ],
)
def test_two_class_scores_are_about_the_positive_class(y, pos_label, positive):
    train, test, model = np.arange(20), np.arange(20, 300), SVC()
    fitted = clone(model).fit(X[train], y[train] == positive)
    truth, margins = y[test] == positive, fitted.decision_function(X[test])
    for scoring, expected in [
        ("f1", metrics.f1_score(truth, margins > 0)),
        ("average_precision", metrics.average_precision_score(truth, margins)),
        (
            metrics.make_scorer(metrics.fbeta_score, beta=2),
            metrics.fbeta_score(truth, margins > 0, beta=2),
        ),
    ]:
        assert scored(model, y, scoring, train, test, pos_label) == pytest.approx(
            expected, abs=1e-3
        )


def test_the_positive_class_on_the_command_line(tmp_path, capsys):
    pl.DataFrame(X).with_columns(y=YES_NO).write_csv(table := tmp_path / "in.csv")

    def run(*options):
        main(
            [
                "select",
                str(table),
                "--model",
                "knn",
                "--method",
                "random",
                "--scoring",
                "f1",
                *options,
            ]
        )
        return re.findall(r"kept rows  .*|error: .*", capsys.readouterr().err)[0]

    assert run() == run("--positive", "fraud") != run("--positive", "legit")
    assert "'maybe' is neither 'fraud' nor 'legit'" in run("--positive", "maybe")


@guided
def test_if_every_candidate_fails_the_cause_is_raised(selector):
    def broken(model, X, y):
        raise RuntimeError("the metric is broken")

    with pytest.raises(RuntimeError, match="the metric is broken"):
        using(selector, SVC(), scoring=broken).fit(X, YES_NO)


@guided
@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(early_stopping=True, min_samples_leaf=3, max_iter=5),
        CalibratedClassifierCV(SVC(), cv=3),
        with_samplers(StandardScaler(), SMOTE(k_neighbors=3), SVC()),
        with_samplers(RandomUnderSampler(), StandardScaler(), SVC()),
    ],
    ids=["early stopping", "calibration", "oversampling", "undersampling"],
)
def test_the_kept_rows_can_train_a_learner_that_splits_or_resamples_them(selector, estimator):
    y = np.r_[[2] * 6, X[6:, 0] > 0]
    kept = using(selector, estimator).fit_resample(X, y)
    assert clone(estimator).fit(*kept).classes_.tolist() == [0, 1, 2]
    results = compare(X, y, [], estimator=estimator, keep=40, cv=2, whole=False)
    assert results["score"].is_finite().all()


def test_radius_neighbours_are_judged_although_rows_have_none():
    selector = using(GUIDED[0], RadiusNeighborsClassifier(0.8)).fit(X, YES_NO)
    assert min(selector.scores_.values()) > 0.5


@guided
def test_weights_reach_the_judging_model_and_its_score(selector):
    weights = np.where(X[:, 1] > 0, 1.0, 0.001)
    y = np.where(X[:, 1] > 0, X[:, 0], -9 * X[:, 0])
    selector = using(selector, Ridge()).fit(X, y, weights)
    kept, held = selector.sample_indices_, selector.validation_indices_
    predicted = Ridge().fit(X[kept], y[kept], weights[kept]).predict(X[held])
    error = metrics.root_mean_squared_error(y[held], predicted, sample_weight=weights[held])
    scores = (
        selector.front_["validation_score"]
        if hasattr(selector, "front_")
        else [selector.best_score_]
    )
    assert pytest.approx(-error) in list(scores)


class Forwards(KNeighborsRegressor):
    def fit(self, X, y, **more):
        return super().fit(X, y, **more)


class Ignores(BaseEstimator):
    def fit(self, X, y, **more):
        return self


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (Forwards(), None),
        (Ignores(), None),
        (GridSearchCV(KNeighborsRegressor(), {}), None),
        (GridSearchCV(make_pipeline(StandardScaler(), SVR()), {}), "svr__sample_weight"),
        (TransformedTargetRegressor(SVR()), "sample_weight"),
        (VotingRegressor([("a", SVR()), ("b", Ridge())]), "sample_weight"),
        (XGBRegressor(), "sample_weight"),
    ],
)
def test_who_takes_weights(estimator, name):
    assert weight_parameter(estimator) == name


def test_splitters_and_estimators_in_a_grid_are_seeded():
    grid = {"regressor": [RandomForestRegressor()]}
    search = GridSearchCV(TransformedTargetRegressor(), grid, cv=KFold(shuffle=True))
    copy = seeded_clone(search, 7)
    assert (copy.cv.random_state, copy.param_grid["regressor"][0].random_state) == (7, 7)
    assert (search.cv.random_state, grid["regressor"][0].random_state) == (None, None)
    assert seeded_clone(GridSearchCV(SVR(), {}, cv=KFold()), 7).cv.random_state is None
    selector = using(GUIDED[0], SVR(), cv=ShuffleSplit())
    assert len({tuple(selector.fit(X, X[:, 0]).validation_indices_) for _ in range(2)}) == 1


def test_precomputed_kernels_are_refused_by_name():
    model, kernel = SVC(kernel="precomputed"), X @ X.T
    for work in (
        AutoSelector(model).fit,
        EvoCore(model).fit,
        SelectThenFit(RandomSample(), model).fit,
        lambda X, y: compare(X, y, [], estimator=model),
    ):
        with pytest.raises(ValueError, match="precomputed kernel"):
            work(kernel, YES_NO)
