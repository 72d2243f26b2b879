"""Kept rows that carry the teacher's targets."""

import json
import pickle
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVR

from coresift import AutoSelector, DistilledSample, SelectThenFit, TeacherSample, compare, select
from coresift.cli import main
from coresift.jobs import lake

SCHEMA = json.loads((Path(__file__).parents[1] / "docs/schema-1.json").read_bytes())
ROWS = 8000
X, Y = make_friedman1(2 * ROWS, 5, noise=3, random_state=0)
X, X_TEST, Y, Y_TEST = X[:ROWS], X[ROWS:], Y[:ROWS], Y[ROWS:]
LABELS = np.array(["low", "mid", "top"])[np.digitize(Y, [12, 18])]
QUICK = {"n_estimators": 60, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}


def trained(kind, model, y=Y, **settings):
    return SelectThenFit(kind(model, keep=300, random_state=0, **settings), model).fit(X, y)


@pytest.mark.parametrize("model", [LGBMRegressor(**QUICK), SVR(C=30)], ids=type)
def test_new_targets_beat_the_rows_own(model):
    new, own = (
        root_mean_squared_error(Y_TEST, trained(kind, model).predict(X_TEST))
        for kind in (DistilledSample, TeacherSample)
    )
    assert new < own


@pytest.mark.parametrize("classes", [2, 4])
def test_chances_need_no_calibration(classes):
    shares = [0.9, 0.1] if classes == 2 else None
    X, y = make_classification(
        2 * ROWS, 6, n_informative=4, n_classes=classes, weights=shares, flip_y=0.1, random_state=0
    )
    model = LGBMClassifier(**QUICK)
    fit = SelectThenFit(DistilledSample(model, keep=400, random_state=0), model)
    chances = fit.fit(X[:ROWS], y[:ROWS]).predict_proba(X[ROWS:])
    np.testing.assert_allclose(fit.selector_.targets_.sum(axis=1), 1)
    np.testing.assert_allclose(chances.mean(axis=0), np.bincount(y) / len(y), atol=0.025)
    random = clone(model).fit(X[:1600], y[:1600]).predict_proba(X[ROWS:])
    assert log_loss(y[ROWS:], chances) < log_loss(y[ROWS:], random)


def test_a_model_trains_on_weighted_copies_or_else_on_the_likeliest_class():
    fit = trained(DistilledSample, LogisticRegression(tol=1e-8, max_iter=999), LABELS)
    rows, chances = fit.selector_.sample_indices_, fit.selector_.targets_
    copies = clone(fit.estimator).fit(
        np.repeat(X[rows], 3, axis=0), np.tile(fit.classes_, len(rows)), chances.ravel()
    )
    uncorrected = fit.estimator_.predict_proba(X_TEST)
    np.testing.assert_allclose(uncorrected, copies.predict_proba(X_TEST), atol=0.03)

    fit = trained(DistilledSample, KNeighborsClassifier(1), LABELS)
    rows, labels = clone(fit.selector).fit_resample(X, pd.Series(LABELS, name="level"))
    assert labels.name == "level"
    assert labels.tolist() == fit.classes_[fit.selector_.targets_.argmax(axis=1)].tolist()
    assert fit.predict(rows).tolist() == labels.tolist()
    random = KNeighborsClassifier(1).fit(X[:300], LABELS[:300])
    assert fit.score(X[300:], LABELS[300:]) > random.score(X[300:], LABELS[300:])


def test_a_correction_that_would_spoil_the_decisions_is_not_made():
    fit = trained(TeacherSample, KNeighborsClassifier(5), LABELS)
    forced = clone(fit).set_params(calibrate=True).fit(X, LABELS)
    assert fit.correction_ is None
    assert fit.score(X, LABELS) > forced.score(X, LABELS) + 0.01


def test_new_targets_follow_the_loss():
    upper = trained(DistilledSample, LGBMRegressor(objective="quantile", alpha=0.9, **QUICK))
    assert np.mean(upper.predict(X_TEST) >= Y_TEST) == pytest.approx(0.9, abs=0.05)
    counts = np.random.default_rng(0).poisson(np.exp(3 * X[:, 0] - 3))
    fit = trained(DistilledSample, LGBMRegressor(objective="poisson", **QUICK), counts)
    assert fit.selector_.targets_.min() > 0
    assert fit.predict(X).sum() == pytest.approx(counts.sum(), rel=0.05)


@pytest.mark.parametrize("keep", [200, "auto"])
def test_it_is_only_considered_when_asked_for(keep):
    selector = AutoSelector(LGBMRegressor(**QUICK), keep=keep, tolerance=0.05, random_state=0)
    assert not hasattr(selector.fit(X, Y), "targets_")
    kept, targets = selector.set_params(distil=True).fit_resample(X, Y)
    assert isinstance(selector.best_selector_, DistilledSample)
    sizes = [
        [
            len(clone(selector).set_params(distil=own, random_state=n).fit(X, Y).sample_indices_)
            for own in (True, False)
        ]
        for n in range(1, 4 * (keep == "auto"))
    ]
    assert np.sum([distilled - plain for distilled, plain in sizes]) <= 0
    np.testing.assert_array_equal(kept, X[selector.sample_indices_])
    np.testing.assert_array_equal(targets, pickle.loads(pickle.dumps(selector)).targets_)
    assert not hasattr(selector.set_params(distil=False).fit(X, Y), "targets_")


def test_the_verdict_is_on_true_targets_that_the_teacher_never_saw():
    def run(y):
        return select(X, target=y, model=KNeighborsRegressor(), keep=200, distil=True)

    result = run(Y)
    verdict, held = result.verdict, result._run.plan.study.test
    model = KNeighborsRegressor().fit(result.rows, result.distilled)
    error = root_mean_squared_error(Y[held], model.predict(X[held]))
    assert -verdict.kept.score == pytest.approx(error)
    assert verdict.teacher.score > verdict.reference.score
    assert "better model" in str(verdict)
    np.testing.assert_array_equal(result.target, Y[result.positions])
    jsonschema.validate(result.to_dict(), SCHEMA)

    changed = Y.copy()
    # Too little to change the targets' order, by which the rows are held out.
    changed[held] += np.diff(np.sort(Y)).min() / 2
    np.testing.assert_array_equal(run(changed).distilled, result.distilled)


def test_compare_trains_on_the_new_targets():
    model = LGBMRegressor(**QUICK)
    selectors = [kind(model, keep=200) for kind in (DistilledSample, TeacherSample)]
    table = compare(X, Y, selectors, estimator=model, keep=200, cv=2, random_state=0)
    scores = dict(table.group_by("method").agg(pl.col("score").mean()).rows())
    assert scores["DistilledSample"] > scores["TeacherSample"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    ("target", "added"),
    [(Y, ["y_distilled"]), (LABELS, ["y_chance_low", "y_chance_mid", "y_chance_top"])],
    ids=["numbers", "classes"],
)
@pytest.mark.usefixtures("small_models")
def test_the_output_adds_columns_and_changes_none(tmp_path, capsys, suffix, target, added):
    table = pl.DataFrame(X[:2000]).with_columns(y=target[:2000]).with_row_index()
    kind, source, output = (
        suffix.replace("jsonl", "ndjson"),
        tmp_path / f"in.{suffix}",
        tmp_path / f"out.{suffix}",
    )
    getattr(table, f"write_{kind}")(source)
    options = ["--target", "y", "--ignore", "index", "--method", "distil", "--keep", "100"]
    main(["select", str(source), *options, "-o", str(output)])
    kept, table = (getattr(pl, f"read_{kind}")(path) for path in (output, source))
    assert kept.columns == [*table.columns, *added]
    assert kept.drop(added).equals(table[kept["index"]])
    assert added[0] in capsys.readouterr().err


def test_a_lake_is_distilled(tmp_path, monkeypatch):
    for name in ("LEAST_ROWS", "MOST_ROWS"):
        monkeypatch.setattr(lake, name, 4000)
    table = pl.DataFrame(X).with_columns(y=Y)
    for nth, part in enumerate(table.iter_slices(2000)):
        part.write_parquet(tmp_path / f"{nth}.parquet")
    model = LGBMRegressor(**QUICK)
    rows = select(tmp_path, target="y", model=model, keep=200, distil=True).rows
    errors = [
        root_mean_squared_error(Y_TEST, model.fit(*part).predict(X_TEST))
        for part in ((rows[:, :5].to_numpy(), rows["y_distilled"]), (X[:600], Y[:600]))
    ]
    assert errors[0] < errors[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "teacher", "distil": True}, "needs the method auto or distil"),
        ({"method": "random", "distil": True}, "needs the method auto or distil"),
        ({"distil": True, "target": "taken"}, "column 'taken_distilled' already"),
        ({"distil": True, "group": "kind", "whole_groups": True}, "nor whole groups"),
        ({"distil": True, "target": ["y", "taken"]}, "one target"),
    ],
)
def test_what_cannot_be_distilled_is_refused(options, message):
    columns = {"y": Y, "taken": Y, "taken_distilled": X[:, 0], "kind": np.arange(ROWS) // 10}
    with pytest.raises(ValueError, match=message):
        select(pl.DataFrame(columns), **{"target": "y", "model": Ridge(), "keep": 100} | options)
