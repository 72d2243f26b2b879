"""`coresift tune`."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from coresift.cli import main
from coresift.jobs.methods import with_params
from coresift.jobs.spaces import from_json, read_space, ready_space, starts_in
from coresift.learners.models import NATIVE_BOOSTERS, REGRESSORS, ready_model
from coresift.problem import Problem
from coresift.tuning.levels import with_setting

X, Y = make_friedman1(1500, 6, noise=1, random_state=0)
LABELS = np.where(np.median(Y) < Y, "high", "low")


@pytest.fixture
def tune(tmp_path, capsys):
    def run(table, *options, space=None):
        table.write_csv(tmp_path / "in.csv")
        if space is not None:
            (path := tmp_path / "space.json").write_text(space)
            options = (*options, "--space", str(path))
        out = tmp_path / "out.json"
        status = main(["tune", str(tmp_path / "in.csv"), "--json", str(out), *options])
        return json.loads(out.read_text()) if status == 0 else None, capsys.readouterr()

    return run


def test_every_ready_made_model_has_a_space():
    problem = Problem.of(X[:50], Y[:50])
    for name in itertools.chain(REGRESSORS, NATIVE_BOOSTERS):
        model = ready_model(name, problem)[0]
        setting = {key: values[0] for key, values in ready_space(model).items()}
        assert setting.items() <= with_setting(model, setting).get_params().items()


def test_a_space_and_its_starts_use_the_names_that_the_model_was_set_up_with():
    model = CatBoostRegressor(iterations=5, eta=0.123, l2_leaf_reg=2, max_depth=3)
    assert ready_space(model).keys() == {"iterations", "eta", "l2_leaf_reg", "max_depth"}
    assert 0.123 in ready_space(model)["eta"]
    space = ready_space(model := LGBMRegressor(min_data=3, early_stopping_round=5))
    assert "min_data" in space
    assert not {"min_child_samples", "n_estimators"} & space.keys()
    for start in starts_in(space, model):
        assert start.keys() == space.keys()
        assert all(start[name] in space[name] for name in start)


@pytest.mark.parametrize(("model", "sign"), [("svm", -1), ("knn", 1)])
def test_tune_beats_the_default_on_held_out_rows(tune, model, sign):
    y = np.sin(6 * np.pi * X[:, 0]) if model == "svm" else LABELS
    table = pl.DataFrame(X[:, :2]).with_columns(y=y)
    record, said = tune(table, "--model", model, "--trials", "16")
    assert sign * record["score"] > sign * record["default_score"]
    assert (record["held_out"], record["trials"]) == (300, 16)
    assert all(f"{name}={value!r}" in said.out for name, value in record["best_params"].items())


def weak():
    return LogisticRegression(C=1e-9)


def test_a_space_file_and_folds_serve_a_named_positive_class_with_weights(tune):
    space = {"C": {"low": 0.01, "high": 9, "log": True}, "max_iter": {"low": 50, "high": 60}}
    table = pl.DataFrame(X).with_columns(w=1 + X[:, 5], y=LABELS)
    options = f"--model {__name__}:weak --trials 4 --cv 3 --scoring f1 --positive low"
    options += " --weight-column w"
    record, _ = tune(table, *options.split(), space=json.dumps(space | {"tol": [0.001]}))
    best = record["best_params"]
    assert (best["tol"], record["trials"]) == (0.001, 4)
    assert 0.01 <= best["C"] <= 9
    assert best["max_iter"] in range(50, 61)
    assert record["score"] > 0.8


def test_a_default_that_wins_is_the_setting_that_is_written(tune):
    space = json.dumps({"selectkbest__k": [1], "n_estimators": [1], "max_bin": [2]})
    table = pl.DataFrame(X).with_columns(y=Y)
    record, said = tune(table, "--model", f"{__name__}:selecting", space=space)
    assert "n_estimators=1\n" in said.out
    assert "Keep the default setting" in said.out
    assert record["best_params"] == {"selectkbest__k": 1, "n_estimators": 20}
    assert record["score"] == record["default_score"]
    assert with_params(selecting(), record)[-1].get_params() == selecting()[-1].get_params()


def selecting():
    return make_pipeline(SelectKBest(f_regression, k=1), LGBMRegressor(n_estimators=20, verbose=-1))


def test_a_space_file_reaches_the_steps_of_a_pipeline(tune):
    space = json.dumps({"selectkbest__k": [1, 5], "lgbmregressor__max_bin": [63]})
    table = pl.DataFrame(X).with_columns(y=Y)
    record, _ = tune(table, "--model", f"{__name__}:selecting", space=space)
    assert record["best_params"] == {"selectkbest__k": 5, "max_bin": 63}
    assert record["score"] < 0.8 * record["default_score"]
    assert with_params(selecting(), record)[0].k == 5


@pytest.mark.parametrize(
    ("model", "undeclared", "unknown"),
    [
        (selecting(), "feature_fraction_bynode", "select__k"),
        (LGBMRegressor(), "min_data", "num_leafs"),
        (XGBRegressor(objective="reg:tweedie"), "tweedie_variance_power", "num_leaves"),
        (XGBClassifier(objective="multi:softprob"), "eta", "depth"),
    ],
)
def test_a_parameter_that_a_booster_would_ignore_is_refused(tmp_path, model, undeclared, unknown):
    (path := tmp_path / "space.json").write_text(json.dumps({undeclared: [1]}))
    assert list(read_space(path, model).values()) == [[1]]
    path.write_text(json.dumps({unknown: [1]}))
    with pytest.raises(ValueError, match=f"has no parameter '{unknown}'"):
        read_space(path, model)


@pytest.mark.parametrize("y", [Y, LABELS])
def test_every_kernel_of_the_space_is_read_back_from_its_text(y):
    model = ready_model("gp", Problem.of(X[:50], y[:50]))[0]
    (kernels,) = ready_space(model).values()
    assert [from_json(model, "kernel", str(kernel)) for kernel in kernels] == kernels


def test_a_parameter_of_a_kernel_is_written_as_params_takes_it(tune):
    table = pl.DataFrame(X[:40]).with_columns(y=np.sin(5 * X[:40, 0]))
    # A scale for each column beats the default, which would otherwise be written.
    space = {"kernel__k2__noise_level": [0.5], "kernel__k1__k2__length_scale": [[3] * 6]}
    record, _ = tune(table, "--model", "gp", space=json.dumps(space))
    model = with_params(ready_model("gp", Problem.of(X[:40], Y[:40]))[0], record)
    assert model[-1].kernel.k2.noise_level == 0.5


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ("alpha: 1", "is not JSON"),
        ("[]", "must hold a JSON object"),
        ('{"alfa": [1]}', "Ridge has no parameter 'alfa'"),
        ('{"alpha": 1}', "alpha must be a list"),
        ('{"alpha": {"low": 0, "high": 1.0, "log": true}}', "alpha must be a list"),
        ('{"alpha": [-1]}', "'alpha' parameter"),
    ],
)
def test_a_bad_space_is_refused_with_its_cause(tune, space, cause):
    record, said = tune(
        pl.DataFrame(X[:99]).with_columns(y=Y[:99]), "--model", "ridge", space=space
    )
    assert record is None
    assert cause in said.err
