"""Models that predict something other than a mean."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import linear_model as linear
from sklearn import metrics
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from coresift import AutoSelector, RandomSample, SelectThenFit, TeacherSample, select
from coresift.cli import main
from coresift.learners.loss_names import loss_of

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(9000, 3))
SPREAD = 10 * X[:, 0] + RNG.normal(size=9000) * (1 + 3 * X[:, 1])
AMOUNTS = RNG.gamma(2, np.exp(2 * X[:, 0]))


def lightgbm(**settings):
    return LGBMRegressor(n_estimators=30, learning_rate=0.2, verbose=-1, n_jobs=1, **settings)


def xgboost(**settings):
    return XGBRegressor(n_estimators=10, max_depth=3, n_jobs=1, **settings)


def catboost(name):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostRegressor(iterations=10, learning_rate=0.1, depth=3, loss_function=name, **quiet)


def boosting(**settings):
    return HistGradientBoostingRegressor(max_iter=10, max_leaf_nodes=8, **settings)


MATRIX = {
    "quantile:0.8": [
        lightgbm(objective="quantile", alpha=0.8),
        xgboost(objective="reg:quantileerror", quantile_alpha=0.8),
        catboost("Quantile:alpha=0.8"),
        boosting(loss="quantile", quantile=0.8),
        GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=5),
        make_pipeline(StandardScaler(), linear.QuantileRegressor(quantile=0.8, alpha=0)),
    ],
    "absolute": [
        lightgbm(objective="l2", application="mae"),
        xgboost(objective="reg:absoluteerror"),
        catboost("MAE"),
        catboost("Quantile"),
        boosting(loss="absolute_error"),
    ],
    "huber:2": [
        lightgbm(objective="huber", alpha=2),
        xgboost(objective="reg:pseudohubererror", huber_slope=2),
        catboost("Huber:delta=2"),
        linear.SGDRegressor(loss="huber", epsilon=2),
    ],
    "huber": [linear.HuberRegressor(), GradientBoostingRegressor(loss="huber", n_estimators=5)],
    "poisson": [
        lightgbm(objective="poisson"),
        xgboost(objective="count:poisson"),
        catboost("Poisson"),
        boosting(loss="poisson"),
        GridSearchCV(linear.PoissonRegressor(), {"alpha": [0.01, 1]}, cv=2),
        RandomForestRegressor(3, criterion="poisson"),
    ],
    "gamma": [
        lightgbm(objective="gamma"),
        xgboost(objective="reg:gamma"),
        boosting(loss="gamma"),
        linear.GammaRegressor(),
    ],
    "tweedie:1.5": [
        lightgbm(objective="tweedie"),
        xgboost(objective="reg:tweedie"),
        catboost("Tweedie:variance_power=1.5"),
        linear.TweedieRegressor(power=1.5),
    ],
}
METRICS = {
    "q": "pinball loss at 0.8",
    "p": "Poisson",
    "g": "gamma",
    "t": "Tweedie deviance of power 1.5",
}


@pytest.mark.parametrize(
    ("loss", "model"),
    [(loss, model) for loss, models in MATRIX.items() for model in models],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_each_loss_under_each_library(loss, model):
    assert str(loss_of(model)) == loss
    table, y = X[:800], AMOUNTS[:800]
    verdict = select(table, target=y, model=model, method=TeacherSample(rounds=2), keep=100).verdict
    assert METRICS.get(loss[0], "mean_absolute_error") in verdict.metric
    fitted = SelectThenFit(RandomSample(keep=100, random_state=0), model, calibrate=True).fit(
        table, y
    )
    plain, corrected = fitted.estimator_.predict(X), fitted.predict(X)
    if loss[0] in "pgt":
        np.testing.assert_allclose(corrected, fitted.correction_["factor"] * plain, rtol=1e-6)
        assert corrected.mean() == pytest.approx(AMOUNTS.mean(), rel=0.1)
    elif loss[0] in "qa":
        assert np.mean(corrected >= AMOUNTS) == pytest.approx(
            0.8 if loss[0] == "q" else 0.5, abs=0.05
        )


@pytest.mark.parametrize("quantile", [0.1, 0.9])
@pytest.mark.parametrize("is_own_loss", [True, False])
def test_kept_rows_serve_a_quantile(quantile, is_own_loss):
    model = lightgbm(objective="quantile", alpha=quantile)
    scorer = metrics.make_scorer(metrics.mean_pinball_loss, alpha=quantile, greater_is_better=False)
    ours = AutoSelector(model) if is_own_loss else AutoSelector(lightgbm(), scoring=scorer)
    fitted = SelectThenFit(ours.set_params(keep=300, random_state=0), ours.estimator).fit(
        X[:6000], SPREAD[:6000]
    )
    random = model.fit(X[:600], SPREAD[:600])
    assert scorer(fitted, X[6000:], SPREAD[6000:]) > scorer(random, X[6000:], SPREAD[6000:])
    assert np.mean(SPREAD[6000:] <= fitted.predict(X[6000:])) == pytest.approx(quantile, abs=0.05)


def test_exposure_as_weights_gives_the_right_total():
    years = RNG.uniform(0.1, 1, 9000)
    claims, model = RNG.poisson(0.15 * np.exp(2 * X[:, 0]) * years), lightgbm(objective="poisson")
    fitted = SelectThenFit(AutoSelector(model, keep=600, random_state=0), model, calibrate=True)
    rates = fitted.fit(X, claims / years, sample_weight=years).predict(X)
    assert rates.min() > 0
    assert rates @ years == pytest.approx(claims.sum(), rel=0.03)


def test_an_unknown_loss_is_named_and_a_metric_is_obeyed():
    model = lightgbm(objective=lambda y, guess: (guess - y, np.ones(len(y))))
    text = str(select(X[:500], target=SPREAD[:500], model=model, method="random", keep=200))
    assert "loss of LGBMRegressor is unknown, so the rows are chosen for the loss squared" in text
    options = {"method": "random", "scoring": "neg_mean_absolute_error", "keep": 200}
    assert "for the loss absolute" in str(
        select(X[:500], target=SPREAD[:500], model=model, **options)
    )
    with pytest.warns(UserWarning, match="loss is unknown"):
        SelectThenFit(RandomSample(keep=200), model, calibrate=True).fit(X[:500], SPREAD[:500])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--loss quantile:0.9", "pinball loss at 0.9 (lower is better) of boosting"),
        ("--loss poisson --model lightgbm", "Poisson deviance (lower is better) of lightgbm"),
        ("--loss tweedie:1.2 --model xgboost", "Tweedie deviance of power 1.2"),
        ("--loss huber:2 --model catboost", "mean_absolute_error (lower is better) of catboost"),
        ("--loss quantile:9", "--loss 'quantile:9' is not"),
        ("--loss tweedie --model boosting", "these models have: lightgbm, xgboost, catboost"),
        ("--loss poisson --model sklearn.svm:SVR", "--loss is for the ready-made boosters"),
    ],
)
@pytest.mark.usefixtures("small_models")
def test_the_command_line_sets_the_loss(options, words, tmp_path, capsys):
    towns = RNG.choice(["a", "b", None], 400)
    table = pd.DataFrame(X[:400]).assign(town=towns, y=AMOUNTS[:400].round().clip(max=9))
    table.to_csv(tmp_path / "in.csv", index=False, header=[*"abc", "town", "y"])
    main(["select", str(tmp_path / "in.csv"), *options.split()])
    assert words in capsys.readouterr().err
