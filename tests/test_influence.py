import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from coresift import AutoSelector, RandomSample, check_selector
from coresift.problem import Problem
from coresift.problem.scaling import standardise
from coresift.selectors.auto import influence


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_prices_are_the_slopes_of_ridges_loss(form):
    X, y = make_regression(60, 12, noise=30, random_state=0)
    X, y, kept = (X / 4).astype(np.float32), standardise(y), np.arange(20)
    inputs = np.column_stack([X, np.ones(60)]).astype(float)

    def predictions(weights):
        model = Ridge(influence.PENALTY, fit_intercept=False)
        return model.fit(inputs, y, sample_weight=weights).predict(inputs[20:])

    weights = 1.0 * (np.arange(60) < 20)
    misses, nudges = y[20:] - predictions(weights), np.eye(60)
    gains = [
        misses @ (predictions(weights + 1e-6 * own) - predictions(weights)) for own in nudges[20:]
    ]
    costs = [misses @ (predictions(weights) - predictions(weights - own)) for own in nudges[:20]]
    prices = influence._Ridge(form(X), Problem.of(X, y)).prices(kept)
    assert prices.loss == pytest.approx(np.mean(misses**2), rel=1e-3)
    assert prices.gains[20:] / influence.PENALTY == pytest.approx(
        np.array(gains) * 1e6 / 40, abs=1e-4
    )
    assert prices.costs == pytest.approx(np.array(costs) / 40, abs=1e-4)


def test_it_wins_for_a_linear_model_on_a_wide_table():
    X, y = make_classification(
        2000,
        100,
        n_informative=30,
        n_classes=5,
        n_clusters_per_class=1,
        class_sep=2,
        random_state=0,
    )
    X /= 30
    auto = AutoSelector(LinearSVC(), keep=40, max_evaluations=6, random_state=0)
    ours, random = (
        1 - LinearSVC().fit(*own.fit_resample(X[:1000], y[:1000])).score(X[1000:], y[1000:])
        for own in (auto, RandomSample(keep=40, random_state=0))
    )
    assert auto.n_evaluations_ == 6
    assert type(auto.best_selector_) is influence.Influence
    assert ours < 0.6 * random


def test_it_is_the_first_to_race_when_fits_are_scarce():
    X, y = make_regression(200, 100, random_state=0)
    assert "influence" in AutoSelector(Ridge(), max_evaluations=3).fit(X, y).scores_


def test_it_keeps_the_contract(monkeypatch):
    monkeypatch.setattr(influence, "ROUNDS", 4)
    check_selector(influence.Influence(Ridge(), rounds=2))
    check_selector(influence.Influence(LinearSVC(), rounds=2))
