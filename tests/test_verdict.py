"""The verdict's arithmetic, its cost and its honesty."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

from coresift import Selection, Selector, Verdict, select
from coresift.learners import fits
from coresift.study.measurements import Measurement


def verdict_of(score, random, **more):
    samples = [Measurement(100, own, 0.1, 1.0) for own in random]
    return Verdict("MAE", -1, "svm", 50, Measurement(100, score, 0.1, 1.0), samples, **more)


LARGER = [Measurement(200, -1.6), Measurement(400, -1.0), Measurement(3000, -0.5, 0.1, 21.0)]
GOOD = verdict_of(-1.3, [-1.99, -2, -2.01], larger=LARGER, is_whole=True, select_seconds=50)


@pytest.mark.parametrize(
    ("score", "words"),
    [
        (-0.9, "rows beat"),
        (-1.5, "could be chance"),
        (-1.9, "did not beat"),
        (-2.9, "perhaps by chance"),
        (-4.5, "are worse"),
    ],
)
def test_it_admits_a_loss(score, words):
    text = str(verdict_of(score, [-1.7, -2, -2.3]))
    assert words in text
    assert ("use a random sample" in text) == (words != "rows beat")


def test_worth_and_payback():
    assert (GOOD.worth, GOOD.payback_fits) == (round(200 * 2**0.5), 3)
    for words in ("1.300  ", "(95%: 1.090 to 1.510)", "worth about 280 random", "after 3 fits"):
        assert words in str(GOOD)
    assert "worth at least 3,000" in str(replace(GOOD, kept=Measurement(100, -0.4, 0.1, 1.0)))
    assert replace(GOOD, kept=Measurement(100, -1.3, 0.1, 30.0)).advice.startswith(
        "train on everything"
    )
    assert replace(GOOD, lead_error=0.8).outcome == "ahead"


def test_one_more_random_sample_is_seldom_said_to_beat_the_others():
    scores = np.random.default_rng(0).normal(size=(2000, 6))
    outcomes = np.array([verdict_of(draw[0], draw[1:]).outcome for draw in scores])
    assert np.mean(outcomes == "better") == pytest.approx(0.05, abs=0.015)
    assert 0.005 < np.mean(outcomes == "worse") < 0.03


class Misses(LinearRegression):
    """Each fit misses by the next of `amounts`."""

    amounts = None

    def fit(self, X, y):
        return super().fit(X, y + next(Misses.amounts, 0))


@pytest.mark.parametrize(
    ("kept", "samples", "outcome"),
    [
        (0.1, [1, 1.02, 0.98, 1.01], "better"),
        (0.7, [1, 1.02, 4, 1.01, 0.98, 3, 1.03, 0.99], "better"),
        (0.97, [1, 1.02, 4, 1.01, 0.98, 3, 1.03, 0.99], "level"),
        (1.005, [1, 1.02, 4, 1.01], "level"),
    ],
)
def test_a_model_that_fails_on_some_samples_does_not_hide_a_lead(kept, samples, outcome):
    X, Misses.amounts = np.random.default_rng(0).normal(size=(2000, 2)), iter([kept, *samples])
    verdict = select(X, target=10 * X[:, 0], model=Misses(), method="random", keep=50).verdict
    assert [-one.score for one in verdict.samples] == pytest.approx(samples)
    assert verdict.outcome == outcome


def test_the_advice_weighs_the_random_sample_that_is_as_good():
    larger = [Measurement(200, -1.6, 0.1, 2.0), Measurement(400, -1.0, 0.1, 4.0), LARGER[-1]]
    slow = replace(GOOD, larger=larger)
    assert slow.rival_seconds == pytest.approx(2.83, abs=0.01)
    assert (slow.payback_fits, slow.payback_fits_against_random) == (3, 28)
    assert "28 times or more; for fewer fits, a random sample of 280 rows is as good" in slow.advice
    assert "selecting and one fit were quicker" in replace(slow, select_seconds=1).advice


class Counted(DummyRegressor):
    sizes = None

    def fit(self, X, y):
        Counted.sizes.append(len(X))
        return super().fit(X, y)


@pytest.mark.parametrize("keep", [0.01, 0.04, 0.1, 0.25, 0.5])
def test_it_trains_on_about_three_times_the_table_at_most(keep):
    Counted.sizes = []
    verdict = select(make_friedman1(5000), model=Counted(), method="random", keep=keep).verdict
    assert (verdict.is_whole, verdict.reference.size) == (True, 4000)
    assert sum(Counted.sizes) <= 3 * 5000


def test_a_table_too_slow_to_fit_is_compared_with_a_named_sample(monkeypatch):
    Counted.sizes = []
    clock = type(
        "Clock",
        (),
        dict.fromkeys(["perf_counter", "thread_time"], lambda: sum(Counted.sizes) / 100),
    )
    monkeypatch.setattr(fits, "time", clock)
    text = str(select(make_friedman1(5000), model=Counted(), method="random", keep=100, n_jobs=1))
    assert max(Counted.sizes) == 444
    assert "a random sample of 444" in text
    assert "not fitted, because smaller fits predict 40 s" in text


def test_the_interval_covers_the_true_score():
    covered = 0
    for seed in range(60):
        y = np.random.default_rng(seed).normal(size=1000)
        result = select(np.zeros((1000, 1)), target=y, model=DummyRegressor(), method="random")
        low, high = result.verdict.kept.interval
        covered += low < -np.sqrt(1 + result.target.mean() ** 2) < high
        assert high - low < 0.4
    assert covered >= 53


def test_for_neighbours_the_verdict_states_the_time_to_predict():
    verdicts = [
        select(make_friedman1(600), model=name, method="random").verdict
        for name in ("knn", "ridge")
    ]
    assert ["Predicting the unseen rows takes" in str(verdict) for verdict in verdicts] == [
        True,
        False,
    ]
    quick = replace(
        GOOD, kept=Measurement(100, -1.3, 0.1, 30, 1), larger=[Measurement(3000, -1, 0.1, 1, 9)]
    )
    assert quick.advice == "train on the kept rows, which predict 9 times as fast as 3,000 do"


def test_a_fall_in_recall_is_shown():
    class WithoutC(Selector):
        def choose(self, problem, context):
            return Selection(np.flatnonzero(problem.target.given != "c")[:90])

    labels = np.array(list("abc") * 200)
    points = (np.arange(600) % 3)[:, None]
    verdict = select(
        points, target=labels, model=KNeighborsClassifier(1), method=WithoutC()
    ).verdict
    assert verdict.recalls == [("c", 1, 0)]
    assert "Recall fell for 'c' from 100% to 0%." in str(verdict)
