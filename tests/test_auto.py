from unittest import mock

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from coresift import AutoSelector, RandomSample
from coresift.learners.fits import score_model
from coresift.learners.learner import Learner
from coresift.learners.views import known_model
from coresift.problem import Problem
from coresift.selectors.auto.race import _winner

MOONS, FRIEDMAN = (
    make_moons(3000, noise=0.15, random_state=0),
    make_friedman1(3000, 5, noise=1, random_state=0),
)
X, Y = (part[:600] for part in FRIEDMAN)


class Spy(DecisionTreeRegressor):
    sizes = None

    def fit(self, X, y):
        Spy.sizes.append(len(X))
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (SVC(C=10), MOONS),
        (KNeighborsClassifier(1), MOONS),
        (DecisionTreeClassifier(random_state=0), MOONS),
        (SVR(C=10), FRIEDMAN),
        (KNeighborsRegressor(3), FRIEDMAN),
    ],
    ids=lambda value: type(value).__name__,
)
def test_it_beats_random_samples_on_unseen_rows(model, table):
    X, y = table

    def error(selector):
        predicted = clone(model).fit(*selector.fit_resample(X[:1000], y[:1000])).predict(X[1000:])
        return np.mean((predicted - y[1000:]) ** 2)

    random = np.mean([error(RandomSample(keep=50, random_state=seed)) for seed in range(10)])
    assert error(AutoSelector(model, keep=50, random_state=0)) < 0.8 * random


@pytest.mark.parametrize("keep", [40, 450, 599])
@pytest.mark.parametrize("budget", [1, 3, 4, 9, 20])
def test_the_estimator_sees_at_most_keep_rows_and_the_budget_holds(keep, budget):
    Spy.sizes = []
    selector = AutoSelector(Spy(), keep=keep, max_evaluations=budget, random_state=0).fit(X, Y)
    assert len(set(selector.sample_indices_)) == keep >= max(Spy.sizes)
    assert len(Spy.sizes) == selector.n_evaluations_ <= budget


def test_the_scores_are_the_held_out_scores_of_the_rows():
    selector = AutoSelector(SVR(), keep=40, random_state=0).fit(X, Y)
    held = selector.validation_indices_

    def score(X_kept, y_kept):
        return -root_mean_squared_error(Y[held], SVR().fit(X_kept, y_kept).predict(X[held]))

    pool = np.delete(X, held, axis=0), np.delete(Y, held)
    assert score(*clone(selector.best_selector_).fit_resample(*pool)) == max(
        selector.scores_.values()
    )
    assert (
        score(*selector.fit_resample(X, Y)) == selector.best_score_ > max(selector.scores_.values())
    )
    assert set(selector.scores_) == {"random", "representatives", "smits", "growth"}


def test_the_users_metric_decides():
    def prefers_errors(model, X, y):
        return -accuracy_score(y, model.predict(X))

    selector = AutoSelector(SVC(), keep=20, scoring=prefers_errors, random_state=0).fit(*MOONS)
    assert selector.best_score_ > -0.9 > min(selector.scores_.values())


def test_the_result_does_not_depend_on_threads_or_a_generous_time_limit():
    fits = (
        AutoSelector(DecisionTreeRegressor(), random_state=0, **options).fit(X, Y)
        for options in ({"n_jobs": 1}, {"n_jobs": 3}, {"max_time": 1e6})
    )
    assert len({tuple(selector.sample_indices_) for selector in fits}) == 1


def test_a_time_limit_still_gives_keep_rows():
    selector = AutoSelector(SVR(), keep=40, max_time=1e-9).fit(X, Y)
    assert (len(selector.sample_indices_), selector.timed_out_, selector.n_evaluations_) == (
        40,
        True,
        1,
    )


def test_groups_and_time_shape_the_held_out_rows():
    groups, selector = np.arange(600) % 15, AutoSelector(SVR(), max_evaluations=2)
    held = selector.fit(X, Y, groups=[f"patient {n}" for n in groups]).validation_indices_
    assert len(set(groups[held])) == 3
    assert not set(groups[held]) & set(np.delete(groups, held))
    selector.set_params(cv=TimeSeriesSplit(2)).fit(X, Y)
    assert selector.validation_indices_.tolist() == list(range(400, 600))


def test_an_estimator_that_always_fails_raises_its_own_error():
    with pytest.raises(ValueError, match="n_neighbors"):
        AutoSelector(KNeighborsRegressor(50), keep=10).fit(X, Y)
    assert len(AutoSelector(KNeighborsRegressor(9), keep=10).fit(X, Y).sample_indices_) == 10


def test_keeping_every_row_fits_nothing_but_leaves_a_fitted_winner():
    Spy.sizes = []
    selector = AutoSelector(Spy(), keep=1.0).fit(X, Y)
    assert (Spy.sizes, selector.best_selector_.sample_indices_.tolist()) == ([], list(range(600)))


@pytest.mark.parametrize(("better_rows", "winner"), [(1, "teacher"), (3000, "random")])
def test_one_extreme_row_is_no_clear_lead_for_the_random_sample(better_rows, winner):
    table = Problem.of(FRIEDMAN[0], y := FRIEDMAN[1], "regression")
    learner, errors = Learner(SVR(), table.target, seed=0), np.full(len(y), 1.1)
    errors[0] = 100
    better = np.where(np.arange(len(y)) < better_rows, 0.1, errors)
    scores = {
        name: score_model(learner, known_model(np.empty(0), y + own), table)
        for name, own in (("random", better), ("teacher", errors))
    }
    assert scores["random"].score > scores["teacher"].score
    assert _winner(scores, table, learner) == winner


def test_a_random_sample_that_wins_gets_no_class_weights():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (15_000, 3))
    y = (X[:, 0] + 2 * X[:, 1] ** 2 + rng.normal(0, 0.3, len(X)) > 1.4).astype(int)
    options = {"keep": 0.3, "weighted": True, "scoring": "neg_log_loss", "random_state": 0}
    selector = AutoSelector(LogisticRegression(), **options)
    with mock.patch("coresift.selectors.auto.race._winner", return_value="random"):
        selector.fit(X, y)
    assert set(selector.sample_weight_) == {1}
    assert y[selector.sample_indices_].mean() == pytest.approx(y.mean(), abs=0.002)
