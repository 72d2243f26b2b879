"""Correcting what a biased sample does to a model, and saying so on the command line."""

import io
import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC

from coresift import Selection, Selector, SelectThenFit
from coresift.cli import main
from coresift.learners.calibration import Correction
from coresift.problem.target import read_target

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40_000, 3))
CHANCES = expit(2 * X[:, 0] - 5)
Y = np.where(RNG.random(40_000) < CHANCES, "yes", "no")


class HighestTargets(Selector):
    """Half of its rows have the highest targets, and half are the first of the rest."""

    def choose(self, problem, context):
        order = np.argsort(-problem.target.values, kind="stable")
        return Selection(np.append(order[:500], np.sort(order[500:])[:500]))


def test_the_correction_equals_logistic_regression_on_the_log_odds():
    odds, weights = X[:5000, 0] / 3 + 1, RNG.uniform(1, 3, 5000)
    scores = np.column_stack([-odds, odds]) / 2
    slope, offsets, _ = Correction.fit(scores, read_target(Y[:5000], 5000, "auto"), weights)
    oracle = LogisticRegression(C=1e9, tol=1e-10).fit(odds[:, None], Y[:5000], weights)
    assert [slope, offsets[1]] == pytest.approx(
        [oracle.coef_[0, 0], oracle.intercept_[0]], rel=0.01
    )


def test_the_correction_recovers_a_distortion_of_many_classes():
    labels = (X + RNG.gumbel(size=X.shape)).argmax(axis=1)
    distorted = 3 * X + [0, 2, -1]
    correction = Correction.fit(distorted, read_target(labels, len(X), "auto"), None)
    np.testing.assert_allclose(
        softmax(correction(distorted), axis=1), softmax(X, axis=1), atol=0.02
    )


@pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [
        (LogisticRegression(), 0.05),
        (LinearSVC(), 0.05),
        (RandomForestClassifier(30, random_state=0), 0.25),
    ],
    ids=["chances", "margins", "memorises its rows"],
)
def test_probabilities_and_decisions_are_corrected(estimator, tolerance):
    model = SelectThenFit(HighestTargets(), estimator, calibrate=True).fit(X[:20_000], Y[:20_000])
    chances, test = model.predict_proba(X[20_000:]), slice(20_000, None)
    assert chances[:, 1].mean() == pytest.approx(CHANCES.mean(), rel=0.07)
    assert log_loss(Y[test], chances) < (1 + tolerance) * log_loss(Y[test], CHANCES[test])
    np.testing.assert_array_equal(model.predict(X[test]), model.classes_[chances.argmax(axis=1)])
    assert model.score(X[test], Y[test]) > model.estimator_.score(X[test], Y[test]) + 0.05


def test_a_regressors_bias_is_corrected():
    y = X[:, 0] + X[:, 1] ** 2
    model = SelectThenFit(HighestTargets(), Ridge(), calibrate=True).fit(X, y)
    assert model.estimator_.predict(X).mean() > y.mean() + 1
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.02)
    assert not hasattr(model, "predict_proba")


@pytest.fixture
def select(tmp_path, capsys):
    def run(*options, **columns):
        table = pl.DataFrame(X[:6000]).with_columns(**columns, y=Y[:6000])
        table.write_parquet(path := tmp_path / "in.parquet")
        status = main(["select", str(path), "--keep", "300", *options])
        out, err = capsys.readouterr()
        return None if status else pl.read_csv(io.StringIO(out)), err

    return run


def test_the_command_line_names_the_metric_the_classes_and_the_correction(select):
    kept, err = select("--model", "logistic", "--method", "teacher", "--scoring", "roc_auc")
    rare = (kept["y"] == "yes").sum()
    assert "Metric: roc_auc (higher is better) of logistic" in err
    assert f"'yes' {rare} of {np.sum(Y[:6000] == 'yes')}" in err
    assert "measured the earlier selection" in err
    slope, offset = map(float, re.search(r"of 'yes' by (\S+) and add (\S+)\.", err).groups())
    odds = LogisticRegression().fit(kept.drop("y"), kept["y"]).decision_function(pl.DataFrame(X))
    assert expit(odds).mean() > 1.5 * CHANCES.mean()
    assert expit(slope * odds + offset).mean() == pytest.approx(CHANCES.mean(), rel=0.3)


def test_an_explicit_score_is_obeyed_and_a_lost_class_is_pointed_out(select):
    options = "--model", "logistic", "--method", "random", "--scoring", "f1_weighted"
    assert "all but lost" not in (err := select(*options)[1])
    assert "Metric: weighted F1" in err
    assert "the class 'yes' is all but lost" in select(*options, "--keep", "60")[1]


@pytest.mark.usefixtures("small_models", "short_searches")
def test_weights_get_a_column_only_on_request(select):
    assert "weight" not in select("--model", "logistic", "--method", "teacher")[0]
    assert select("--model", "logistic", "--weighted")[0]["weight"].min() > 0
    kept, _ = select("--model", "logistic", "--method", "importance")
    assert kept["weight"].sum() == pytest.approx(6000, rel=0.1)
    assert "--weight-column" in select("--weighted", weight=1)[1].splitlines()[-1]
    assert "makes weights" in select("--weighted", "--method", "smits")[1].splitlines()[-1]


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_boosters_get_categories_and_missing_cells_natively(model, tmp_path, capsys):
    rng = np.random.default_rng(0)
    shop, is_missing = rng.integers(120, size=12_000), rng.random(12_000) < 0.3
    table = pl.DataFrame(
        {"shop": [f"shop {n}" for n in shop], "size": np.where(is_missing, np.nan, X[:12_000, 0])}
    )
    # A much larger step would rightly be reported as a column that gives the target away.
    table = table.with_columns(y=rng.normal(size=120)[shop] + 1.5 * is_missing)
    table.write_parquet(path := tmp_path / "in.parquet")
    assert main(["select", str(path), "--model", model, "--method", "random", "--keep", "50%"]) == 0
    err = capsys.readouterr().err
    assert float(re.search(r"kept rows +(\d\S+)", err)[1]) < 0.2
    assert "Warning" not in err
