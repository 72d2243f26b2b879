"""Every stated score is that of the user's own model, trained by hand on the delivered rows."""

import json

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

from coresift import AutoSelector, LocalCoresets, SelectThenFit, TeacherSample, compare, select
from coresift.cli import main
from coresift.learners.estimators import weight_parameter
from coresift.learners.fitting import Examples, fit_copy
from coresift.learners.outputs import model_outputs
from coresift.support.copying import copy_of

rng, ROWS, KEEP = np.random.default_rng(0), 1000, 200
X = pd.DataFrame(
    {
        "shop": pd.Categorical(rng.choice(list("abcdef"), ROWS)),
        "size": rng.uniform(size=ROWS),
        "age": np.where(rng.random(ROWS) < 0.05, np.nan, rng.normal(size=ROWS)),
        "later": rng.normal(size=ROWS),
    }
)
SIGNAL = 3 * X["size"] + X["shop"].cat.codes % 3 + X["age"].fillna(0) + rng.normal(size=ROWS)
AMOUNTS, IS_RARE = np.exp(SIGNAL / 3).rename("y"), (SIGNAL > 4.8).astype(int).rename("y")
FEW = {"n_estimators": 8, "learning_rate": 0.3, "random_state": 0, "n_jobs": 1}
LIGHT = FEW | {"verbose": -1, "min_child_samples": 5}
HISTOGRAMS = {"max_iter": 5, "max_depth": 3, "learning_rate": 0.3, "random_state": 0}
CAT = {"iterations": 6, "depth": 3, "learning_rate": 0.3, "random_seed": 0, "thread_count": 1}
CAT |= {"cat_features": ["shop"], "verbose": 0, "allow_writing_files": False}


def encoded(model, encoder=None):
    """It drops the column "later"."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(
        make_column_transformer((encoder, ["shop"]), (numbers, ["size", "age"])), model
    )


class Stopping(LGBMRegressor):
    """By hand, it stops on the rows that it was given for that, and trains on all the others."""

    seen = None

    def fit(self, X, y, sample_weight=None, **params):
        if params:
            Stopping.seen.append((set(X["size"]), params))
            return super().fit(X, y, sample_weight, **params)
        for trained, params in Stopping.seen:
            is_trained = ~X["size"].isin(params["eval_set"][0][0]["size"]).to_numpy()
            if set(X["size"][is_trained]) == trained:
                weights = None if sample_weight is None else sample_weight[is_trained]
                return super().fit(X[is_trained], y[is_trained], weights, **params)
        raise AssertionError("no model was trained on these rows")


MODELS = {
    "lightgbm's categories": LGBMRegressor(**LIGHT),
    "lightgbm's constraints": LGBMRegressor(monotone_constraints=[0, 1, 0, 0], **LIGHT),
    "lightgbm's class weights": LGBMClassifier(class_weight="balanced", **LIGHT),
    "lightgbm's counts": LGBMRegressor(objective="poisson", **LIGHT),
    "lightgbm stopping early": Stopping(early_stopping_round=2, **LIGHT),
    "xgboost's constraints": XGBRegressor(
        enable_categorical=True, monotone_constraints={"size": 1}, **FEW
    ),
    "xgboost's positive weight": XGBClassifier(enable_categorical=True, scale_pos_weight=3, **FEW),
    "catboost's categories": CatBoostClassifier(**CAT),
    "catboost's ignored column": CatBoostRegressor(ignored_features=["later"], **CAT),
    "constraints by name": HistGradientBoostingRegressor(monotonic_cst={"size": 1}, **HISTOGRAMS),
    "stopping by itself": HistGradientBoostingClassifier(early_stopping=True, **HISTOGRAMS),
    "a logarithm": TransformedTargetRegressor(
        LGBMRegressor(**LIGHT), func=np.log, inverse_func=np.exp
    ),
    "a dropped column": encoded(LogisticRegression()),
    "a target encoder": encoded(
        Ridge(), TargetEncoder(target_type="continuous", cv=2, random_state=0)
    ),
    "a weighted forest": encoded(RandomForestClassifier(4, class_weight={1: 4}, random_state=0)),
    "a calibrated SVM": encoded(CalibratedClassifierCV(SVC(), cv=2)),
    "a search": GridSearchCV(encoded(Ridge()), {"ridge__alpha": [0.1, 10]}, cv=2),
}
current = None
pytestmark = pytest.mark.filterwarnings("ignore")


def the_model():
    return current


@pytest.fixture(params=MODELS)
def model(request, monkeypatch):
    monkeypatch.setattr(Stopping, "seen", [])
    monkeypatch.setitem(globals(), "current", MODELS[request.param])
    return MODELS[request.param]


def task_of(model):
    if is_classifier(model):
        return IS_RARE, "neg_log_loss"
    return AMOUNTS, "neg_root_mean_squared_error"


def by_hand(model, rows, test, weights=None):
    y, scoring = task_of(model)
    weighting = {} if weights is None else {weight_parameter(model): weights}
    fitted = copy_of(model).fit(X.iloc[rows], y.iloc[rows], **weighting)
    return pytest.approx(get_scorer(scoring)(fitted, X.iloc[test], y.iloc[test]), rel=1e-6)


# In time order, the rows that are set aside are known to be the last fifth.
LATEST, SHORT = np.arange(800, ROWS), TeacherSample(rounds=3)


@pytest.mark.parametrize("weighted", [False, True])
def test_select(model, weighted):
    y, scoring = task_of(model)
    method = AutoSelector(max_evaluations=5) if weighted else SHORT
    options = {"keep": KEEP, "reselect": False, "weighted": weighted, "method": method}
    result = select(X, target=y, time=np.arange(ROWS), model=model, scoring=scoring, **options)
    assert result.rows.equals(X.iloc[result.positions])
    assert result.verdict.kept.score == by_hand(model, result.positions, LATEST, result.weights)
    if not isinstance(model, Stopping):
        assert result.verdict.reference.score == by_hand(model, np.arange(800), LATEST)


def test_the_command_line(model, tmp_path, monkeypatch):
    y, scoring = task_of(model)
    monkeypatch.chdir(tmp_path)
    X.assign(day=np.arange(ROWS), y=y).to_csv("table.csv", index=False)
    command = f"select table.csv --model {__name__}:the_model --keep {KEEP} --time day"
    command += f" --scoring {scoring} --method importance --no-reselect -o kept.csv --json run.json"
    assert main(command.split()) == 0
    kept, verdict = (
        pd.read_csv("kept.csv"),
        json.loads((tmp_path / "run.json").read_text())["verdict"],
    )
    assert -verdict["kept"]["score"] == by_hand(
        model, kept["day"], LATEST, kept["weight"].to_numpy()
    )


def test_compare_and_the_selectors(model):
    y, scoring = task_of(model)
    selector = TeacherSample(model, keep=KEEP, rounds=2, random_state=0)
    options = {"estimator": model, "keep": KEEP, "scoring": scoring, "whole": False}
    results = compare(X, y, [selector], cv=[(np.arange(800), LATEST)], **options)
    rows = selector.fit(X[:800], y[:800]).sample_indices_
    assert results.filter(method="TeacherSample")["score"][0] == by_hand(model, rows, LATEST)


def test_the_race_and_select_then_fit(model):
    y, scoring = task_of(model)
    split = [(np.arange(800), LATEST)]
    race = AutoSelector(
        model, keep=KEEP, scoring=scoring, cv=split, max_evaluations=1, random_state=0
    )
    assert race.fit(X, y).best_score_ == by_hand(model, race.sample_indices_, LATEST)
    selector = TeacherSample(model, keep=KEEP, rounds=1, random_state=0)
    fitted = SelectThenFit(selector, model, calibrate=False).fit(X[:800], y[:800])
    rows, weights = fitted.selector_.sample_indices_, fitted.selector_.sample_weight_
    assert get_scorer(scoring)(fitted, X[800:], y[800:]) == by_hand(model, rows, LATEST, weights)


def test_local_coresets(model):
    y, _ = task_of(model)
    if isinstance(model, Stopping):
        model = LGBMRegressor(**model.get_params())
    fitted = LocalCoresets(model, keep=KEEP, max_coresets=4, random_state=0).fit(X, y)
    blend, shares = 0, fitted.apply(X).toarray().T
    parts = zip(fitted.coresets_, fitted.corrections_, fitted.bounds_, shares, strict=True)
    for rows, correction, bounds, share in parts:
        assert len(rows) <= KEEP
        own = fit_copy(model, Examples(X.iloc[rows], y.iloc[rows], {}))
        outputs = model_outputs(own, X, np.unique(y) if is_classifier(model) else [])
        outputs = correction["slope"] * correction["factor"] * outputs + correction["offsets"]
        blend += (outputs.clip(*bounds).T * share).T
    if is_classifier(model):
        np.testing.assert_allclose(fitted.predict_proba(X), softmax(blend, axis=1), rtol=1e-5)
    else:
        np.testing.assert_allclose(fitted.predict(X), blend, rtol=1e-5)
