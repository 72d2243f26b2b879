"""With default settings, the delivered rows train a right model."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostRanker, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_pinball_loss, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

from coresift import (
    SMITS,
    AutoSelector,
    DistilledSample,
    GreedyCoreset,
    ImportanceSample,
    RandomSample,
    RegENN,
    Selection,
    Selector,
    SelectThenFit,
    SummarySample,
    SummarySplit,
    TeacherSample,
    compare,
    select,
)
from coresift.cli import main

rng, ROWS = np.random.default_rng(0), 14_000
X, FRESH = rng.normal(size=(ROWS, 4)), rng.normal(size=(20_000, 4))
LIGHT = {"n_estimators": 40, "learning_rate": 0.15, "num_leaves": 12, "verbose": -1, "n_jobs": 1}
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def chances(table):
    return expit(1.5 * np.sin(2 * table[:, 0]) * table[:, 1] + table[:, 2] - 4)


IS_RARE = rng.random(ROWS) < chances(X)
CLAIMS = (rng.random(ROWS) < 0.1 + 0.05 * np.tanh(X[:, 0])) * rng.exponential(1000, ROWS)


def rate(model):
    return model.predict_proba(FRESH)[:, 1].mean() / IS_RARE.mean()


@pytest.mark.parametrize("model", [LGBMClassifier(**LIGHT), LogisticRegression()], ids=type)
def test_each_receiver_predicts_a_rare_class_at_its_rate(model):
    def loss(fitted):
        predicted, truth = fitted.predict_proba(FRESH)[:, 1], chances(FRESH)
        return -np.mean(truth * np.log(predicted) + (1 - truth) * np.log(1 - predicted))

    selector = AutoSelector(model, keep=800, random_state=0)
    random = loss(model.fit(X[:800], IS_RARE[:800]))
    assert rate(model.fit(*selector.fit_resample(X, IS_RARE))) == pytest.approx(1, abs=0.15)
    assert (selector.sample_weight_, loss(model) < random) == (None, True)
    for calibrate in ("auto", False):
        fitted = SelectThenFit(selector, model, calibrate=calibrate).fit(X, IS_RARE)
        assert rate(fitted) == pytest.approx(1, abs=0.15)
        assert (fitted.selector_.sample_weight_ is None) == bool(fitted.correction_)
    result = select(X, target=IS_RARE, model=model, keep=800, weighted=True, holdout=0)
    model.fit(result.rows, result.target, sample_weight=result.weights)
    assert rate(model) == pytest.approx(1, abs=0.15)


def test_a_small_tables_rows_are_centred_whichever_method_wins():
    y = np.digitize(X[:3000, 0] + np.random.default_rng(1).logistic(size=3000), [1.8, 3.4])
    model = LogisticRegression()
    selector = AutoSelector(model, keep=300, random_state=0)
    rates = model.fit(*selector.fit_resample(X[:3000], y)).predict_proba(FRESH).mean(axis=0)
    assert not isinstance(selector.best_selector_, TeacherSample)
    np.testing.assert_allclose(rates, np.bincount(y) / len(y), rtol=0.2)


def test_the_size_search_keeps_a_skewed_mean():
    noise, model = np.random.default_rng(1).gamma(20, 1 / 20, ROWS), LGBMRegressor(**LIGHT)
    y = np.exp(2 * np.tanh(X[:, 0]) + np.tanh(X[:, 1])) * noise
    selector = AutoSelector(model, keep="auto", tolerance=0.1, random_state=0)
    kept = selector.fit_resample(X, y)
    assert len(kept[1]) < ROWS / 2
    assert model.fit(*kept).predict(X).mean() == pytest.approx(y.mean(), rel=0.03)


def test_class_weights_on_a_rare_class_are_judged_by_their_ranking():
    model = LGBMClassifier(class_weight="balanced", **LIGHT)
    result = select(X, target=IS_RARE, model=model, keep=800, method="random")
    assert "Metric: roc_auc" in str(result)
    assert result.verdict.beat_baseline == (True, True)


def test_the_rows_to_stop_on_pass_through_the_steps_that_were_fitted():
    def any_order(X, y):
        return np.random.default_rng(next(calls)).permutation(X.shape[1])

    calls, y = itertools.count(), X.sum(axis=1)
    booster = LGBMRegressor(early_stopping_round=5, **LIGHT)
    model = make_pipeline(SelectKBest(any_order, k=2), booster)
    fitted = SelectThenFit(RandomSample(keep=2000, random_state=0), model).fit(X, y)
    assert next(calls) == 1
    assert fitted.score(FRESH, FRESH.sum(axis=1)) > 0.4


def test_hard_rows_do_not_make_a_model_timid():
    a, b, c, d = (table := np.random.default_rng(0).uniform(size=(40_000, 4))).T
    y = 0.6 * np.sin(25 * a) * np.sin(18 * b) + c + 0.3 * np.sin(30 * d) > 0.5
    model = LGBMClassifier(n_estimators=40, num_leaves=15, verbose=-1, n_jobs=1)
    fresh = slice(30_000, None)
    random = log_loss(y[fresh], model.fit(table[:2000], y[:2000]).predict_proba(table[fresh]))
    selector = TeacherSample(model, keep=2000, scoring="neg_log_loss", random_state=0)
    model.fit(*selector.fit_resample(table[:30_000], y[:30_000]))
    odds = model.predict(table[fresh], raw_score=True)[:, None]
    assert log_loss(y[fresh], model.predict_proba(table[fresh])) < random
    assert LogisticRegression().fit(odds, y[fresh]).coef_[0, 0] < 1.6


def test_a_metric_that_only_ranks_lets_the_classes_be_evened_out():
    model = LGBMClassifier(**LIGHT)
    plain, ranking = (
        select(X, target=IS_RARE, model=model, keep=800, scoring=s) for s in (None, "roc_auc")
    )
    assert ranking.target.mean() > 1.5 * plain.target.mean()
    assert ["Correction:" in str(result) for result in (plain, ranking)] == [False, True]
    assert (plain.verdict.metric, plain.verdict.weighted.size) == ("log loss", 800)


def test_weights_are_not_tried_where_no_gain_could_show():
    model = LGBMClassifier(**LIGHT)
    verdict = select(X[:3000], target=IS_RARE[:3000], model=model, keep=2000).verdict
    assert (verdict.reference.size, verdict.weighted) == (2500, None)


def test_the_mean_of_a_target_that_is_mostly_zeros():
    model, selector = LGBMRegressor(**LIGHT), AutoSelector(LGBMRegressor(**LIGHT), random_state=0)
    for fitted in (
        model.fit(*selector.fit_resample(X, CLAIMS)),
        SelectThenFit(selector, model).fit(X, CLAIMS),
    ):
        assert fitted.predict(FRESH).mean() == pytest.approx(CLAIMS.mean(), rel=0.04)


class Largest(Selector):
    def choose(self, problem, context):
        return Selection(np.argsort(-problem.target.values)[: len(problem) // 2])


def test_only_a_biased_selection_is_corrected():
    table, y = X[:600], X[:600, 0] + X[600:1200, 1]
    for selector in (RandomSample(random_state=0), ImportanceSample(random_state=0), SMITS()):
        assert SelectThenFit(selector, Ridge()).fit(table, y).correction_ is None
    fitted = SelectThenFit(Largest(), GaussianProcessRegressor(alpha=1)).fit(table, y)
    means, spreads = fitted.predict(table, return_std=True)
    assert means.mean() == pytest.approx(y.mean(), abs=0.1)
    np.testing.assert_array_equal(spreads, fitted.estimator_.predict(table, return_std=True)[1])


@pytest.mark.parametrize("kind", [TeacherSample, DistilledSample])
@pytest.mark.parametrize(
    "model",
    [LogisticRegression(class_weight="balanced"), LGBMClassifier(scale_pos_weight=10, **LIGHT)],
    ids=type,
)
def test_class_weights_keep_their_effect(kind, model):
    whole = rate(model.fit(X, IS_RARE))
    fitted = SelectThenFit(kind(model, keep=1000, random_state=0), model).fit(X, IS_RARE)
    assert whole > 4
    assert rate(fitted) == pytest.approx(whole, rel=0.2)


@pytest.mark.parametrize(
    "selector",
    [
        ImportanceSample(),
        GreedyCoreset(),
        AutoSelector(weighted=True),
        SummarySample(weighted=True),
    ],
    ids=type,
)
def test_essential_weights_are_never_dropped(selector):
    with pytest.raises(ValueError, match=r"without their weights.*SelectThenFit"):
        selector.fit_resample(X[:300], CLAIMS[:300])


def test_a_greedy_coresets_file_has_its_weights_and_too_few_rows_are_random():
    table = pl.DataFrame(X[:500]).with_columns(y=CLAIMS[:500])
    assert select(table, method="giga", holdout=0).weights.sum() == pytest.approx(500)
    with pytest.warns(UserWarning, match="they are a random sample"):
        few = GreedyCoreset(keep=3, random_state=0).fit(X[:300], CLAIMS[:300])
    assert few.sample_weight_.tolist() == [100] * 3
    assert len(GreedyCoreset(vectors="features").fit_resample(X[:300] + 3, IS_RARE[:300])[0])


def test_an_outnumbered_class_is_not_taken_for_noise():
    assert RegENN().fit_resample(X[:3000], IS_RARE[:3000])[1].sum() == IS_RARE[:3000].sum()


def test_compare_sees_a_rare_class():
    y, split = IS_RARE[:3000], [(np.arange(2000), np.arange(2000, 3000))]
    scores = [
        compare(X[:3000], y, [], estimator=model, keep=200, cv=split)["score"][-1]
        for model in (LogisticRegression(), SVC())
    ]
    fitted = LogisticRegression().fit(X[:2000], y[:2000])
    assert scores[0] == pytest.approx(-log_loss(y[2000:], fitted.predict_proba(X[2000:3000])))
    assert recall_score(y[2000:], SVC().fit(X[:2000], y[:2000]).predict(X[2000:3000])) < 0.1
    assert scores[1] < 0.6


def test_a_summary_split_tests_the_outliers_as_often_as_other_rows():
    y = rng.standard_t(3, 300)
    tests = [test for _, test in SummarySplit(n_splits=60, random_state=0).split(X[:300], y)]
    shares = np.bincount(np.concatenate(tests), minlength=300) / 60
    assert shares[np.argsort(np.abs(y))[-20:]].mean() == pytest.approx(0.2, abs=0.03)


DAYS = rng.uniform(5, 50, ROWS)
COUNTS = rng.poisson(DAYS * np.exp(0.5 * X[:, 0] - 2))


@pytest.mark.parametrize("kind", [RandomSample, TeacherSample, DistilledSample])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (
            LGBMRegressor(
                objective="poisson", early_stopping_round=5, **LIGHT | {"n_estimators": 120}
            ),
            "init_score",
        ),
        (
            XGBRegressor(objective="count:poisson", max_depth=2, early_stopping_rounds=5),
            "base_margin",
        ),
        (CatBoostRegressor(150, 0.08, 3, objective="Poisson", od_wait=5, **QUIET), "baseline"),
    ],
    ids=["lightgbm", "xgboost", "catboost"],
)
def test_offsets_reach_the_stopping_rows_the_teacher_and_the_correction(kind, model, name):
    selector = kind(keep=1000, random_state=0)
    selector = selector.set_params(estimator=model, rounds=4) if kind != RandomSample else selector
    fitted = SelectThenFit(selector, model).fit(
        X[:5000], COUNTS[:5000], **{name: np.log(DAYS[:5000])}
    )
    rates = fitted.predict(X, **{name: np.zeros(ROWS)} if name == "base_margin" else {})
    assert rates @ DAYS == pytest.approx(COUNTS.sum(), rel=0.1)


def test_a_corrected_classifier_takes_its_offset_when_it_predicts():
    model, margins = XGBClassifier(n_estimators=20, max_depth=2, n_jobs=1), X[:, 2] - 4
    selector = TeacherSample(model, keep=800, rounds=3, random_state=0)
    fitted = SelectThenFit(selector, model).fit(X[:, :2], IS_RARE, base_margin=margins)
    predicted = fitted.predict_proba(X[:, :2], base_margin=margins)[:, 1]
    assert predicted.mean() == pytest.approx(IS_RARE.mean(), rel=0.1)
    raw = fitted.predict(X[:, :2], base_margin=margins, output_margin=True)
    np.testing.assert_allclose(expit(raw), predicted, atol=1e-5)


def test_catboosts_pairs_follow_their_rows():
    class Watched(CatBoostRanker):
        def fit(self, X, y, pairs, pairs_weight, **params):
            np.testing.assert_array_equal(X[pairs[:, 1], 0] - X[pairs[:, 0], 0], 1)
            np.testing.assert_array_equal(X[pairs[:, 0], 0], pairs_weight)
            return super().fit(X, y, pairs=pairs, **params)

    rows, firsts = np.arange(200), np.arange(0, 200, 2)
    params = {"group_id": rows // 10, "pairs": np.c_[firsts, firsts + 1], "pairs_weight": firsts}
    model = Watched(iterations=2, loss_function="PairLogit", **QUIET)
    fitted = SelectThenFit(RandomSample(keep=0.5, random_state=0), model)
    assert (
        len(fitted.fit(np.c_[rows, X[:200]], 1 - rows % 2, **params).selector_.sample_indices_)
        == 100
    )


def test_several_quantiles_are_scored_together():
    levels, y = np.array([0.1, 0.5, 0.9]), X[:2000, 0] + X[2000:4000, 1]
    model = XGBRegressor(
        objective="reg:quantileerror", quantile_alpha=levels, n_estimators=10, max_depth=2
    )
    result = select(X[:2000], target=y, time=np.arange(2000), model=model, keep=300, reselect=False)
    predicted = model.fit(result.rows, result.target).predict(X[1600:2000]).T
    losses = [
        mean_pinball_loss(y[1600:], own, alpha=q) for own, q in zip(predicted, levels, strict=True)
    ]
    assert result.verdict.kept.score == pytest.approx(-np.mean(losses))
    with pytest.raises(ValueError, match="one quantile, but the model predicts 3"):
        TeacherSample(model).fit(X[:2000], y)


def test_distilled_targets_stay_in_range_and_survive_a_wild_value():
    model = TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1)
    assert DistilledSample(model, random_state=0).fit(X[:3000], CLAIMS[:3000]).targets_.min() >= 0
    y, model = np.r_[1e12, X[1:3000, 0]], LGBMRegressor(objective="l1", **LIGHT)
    kept = DistilledSample(model, keep=300, rounds=4, random_state=0).fit_resample(X[:3000], y)
    assert np.abs(model.fit(*kept).predict(FRESH) - FRESH[:, 0]).mean() < 0.15


@pytest.mark.parametrize(("loss", "y"), [("poisson", X[:, 0]), ("gamma", CLAIMS)])
def test_a_target_that_the_loss_cannot_take_is_refused(loss, y):
    with pytest.raises(ValueError, match=f"the loss {loss} needs targets"):
        select(X, target=y, model="lightgbm", loss=loss)


def test_a_column_that_counts_the_rows_does_not_flatter():
    y = np.sort(X[:1000, 3] > 0)
    table = pl.DataFrame(X[:1000, :2]).with_row_index("line", 1).with_columns(y=y)
    result = select(table, model="ridge", method="random")
    assert result.verdict.reference.score < 0.6
    assert ("Set aside: 'line'" in str(result), "line" in result.rows.columns) == (True, True)


def test_a_column_that_nearly_gives_the_target_away_leads(tmp_path, capsys, monkeypatch):
    y = X[:2000, 3] > 0
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(X[:2000, :2]).with_columns(paid=y ^ (X[:2000, 2] > 1.9), y=y).write_csv("t.csv")
    command = "select t.csv --model ridge --method random -o k.csv --json r.json --report r.html"
    assert main(command.split()) == 0
    lead, record = (
        "'paid' alone all but gives the target away",
        json.loads((tmp_path / "r.json").read_text()),
    )
    assert f"Verdict: {lead}" in capsys.readouterr().err
    assert next(iter(record.items())) == ("giveaways", ["paid"])
    assert record["verdict"]["advice"].startswith("leave out 'paid' with --ignore 'paid'")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.index("all but gives the target away") < page.index("kept rows")
