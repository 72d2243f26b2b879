"""The ways in which a verdict could mislead, or be lost."""

import json
import pickle
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from coresift import (
    AutoSelector,
    RandomSample,
    SelectThenFit,
    TeacherSample,
    compare,
    score_rows,
    select,
)
from coresift.learners import families

SCHEMA = json.loads((Path(__file__).parents[1] / "docs/schema-1.json").read_bytes())
X, Y = make_friedman1(3000, 5, noise=1, random_state=0)


def rng():
    return np.random.default_rng(1)


def test_no_worth_is_claimed_where_nothing_beats_a_constant():
    is_claim = rng().random(3000) < 0.11
    result = select(X, target=is_claim, model="svm", scoring="accuracy", method="representatives")
    verdict, held = result.verdict, 600
    assert verdict.baseline.score == pytest.approx(1 - is_claim.mean(), abs=1 / held)
    assert (verdict.outcome, verdict.worth) == ("level", verdict.kept.size)
    assert "no model beat a constant" in str(result)
    assert "worth" not in str(verdict)
    assert (
        "log loss" in select(X, target=is_claim, model="logistic", method="random").verdict.metric
    )


def test_a_metric_for_numbers_makes_the_target_numbers():
    payout, scoring = np.array([0, 10, 50, 500])[np.digitize(Y, [10, 15, 20])], "r2"
    result = select(X, target=payout, scoring=scoring, model="knn", method="random")
    assert result.to_dict()["input"]["task"] == "regression"
    assert AutoSelector(scoring=scoring, max_evaluations=1).fit(X, payout).task_ == "regression"
    # A classifier's error is that of its labels, not of their positions.
    options = {"scoring": "neg_mean_absolute_error", "method": "random"}
    assert (
        select(X, target=payout, model=KNeighborsClassifier(), **options).verdict.kept.score < -10
    )


def copied(times, share=1.0):
    rows = rng().permutation(
        np.r_[np.arange(1000), np.tile(np.arange(int(1000 * share)), times - 1)]
    )
    return X[rows], rng().integers(2, size=1000)[rows], rows


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("times", "share"), [(3, 1.0), (2, 0.3)])
def test_copies_stay_on_one_side_and_are_not_kept(times, share, container):
    table, noise, rows = copied(times, share)
    result = select(container(table), target=noise, model=KNeighborsClassifier(1), keep=300)
    assert result.verdict.reference.score < 0.6
    assert f"{len(rows) - 1000:,} of {len(rows):,} rows are copies" in str(result)
    assert len(set(rows[result.positions])) == 300


@pytest.mark.parametrize("kind", [AutoSelector, TeacherSample])
@pytest.mark.parametrize("keep", [200, 1000, 1100])
def test_no_copy_is_kept_while_a_distinct_row_is_left(kind, keep):
    table, _, rows = copied(3)
    kept = kind(Ridge(), keep=keep, random_state=0).fit(table, Y[rows]).sample_indices_
    assert (len(kept), len(set(rows[kept]))) == (keep, min(keep, 1000))


def test_copies_fool_neither_compare_nor_score_rows():
    table, noise, rows = copied(3)
    with pytest.warns(UserWarning, match="are copies"):
        results = compare(table, noise, [], estimator=KNeighborsClassifier(1), keep=50, cv=2)
    assert results["score"].max() < 0.6
    is_wrong = (rng().random(1000) < 0.04)[rows]
    doubt = score_rows(table, (table[:, 0] > 0.5) ^ is_wrong)["doubt"].to_numpy()
    assert is_wrong[np.argsort(-doubt)[: is_wrong.sum()]].mean() > 0.8


def by_chance():
    codes = rng().integers([[6, 10, 4]], size=(3000, 3))
    yield codes, rng().integers(2, size=3000)
    yield codes, codes.sum(axis=1) % 2
    yield np.hstack([np.eye(10)[column] for column in codes.T]), codes[:, 0] > codes[:, 2]
    yield np.c_[codes, codes[:, 1] * 1.5, codes[:, 1] % 3], rng().poisson(codes[:, 0])
    yield rng().zipf(2.5, size=(3000, 4)).clip(max=9), rng().integers(2, size=3000)
    yield codes[:, :1], codes[:, 0] % 2


@pytest.mark.parametrize(("table", "y"), list(by_chance()))
def test_rows_that_are_equal_by_chance_get_no_warning(table, y):
    assert len(np.unique(np.c_[table, y], axis=0)) < 2000
    assert "copies" not in str(select(table, target=y, model="ridge", method="random", holdout=0))


def test_a_table_of_few_values_that_is_repeated_whole_has_copies():
    cells = rng().permutation(20**3)[:2000]
    table = np.tile(np.column_stack(np.unravel_index(cells, [20] * 3)), (3, 1))
    text = str(select(table, target=table[:, 0] > table[:, 1], method="random", holdout=0))
    assert "4,000 of 6,000 rows are copies" in text


@pytest.mark.parametrize("y", [Y, Y > 20, np.digitize(Y, [9, 12, 15, 18])], ids=["y", "2", "5"])
def test_a_column_that_gives_the_target_away_is_named(y):
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=y)
    assert "gives the target away" not in str(select(table, method="random", holdout=0))
    text = str(select(table.assign(later=np.exp(Y / 9)), target="y", method="random", holdout=0))
    assert "'later' alone all but gives the target away" in text


def regions(is_weak):
    table = pd.DataFrame(rng().normal(size=(20_000, 3)), columns=list("uvw"))
    table["region"] = rng().choice(["north", "south", "<isle>"], len(table), p=[0.5, 0.49, 0.01])
    slope = np.where(is_weak & (table["region"] == "<isle>"), -3, 3)
    return table.assign(y=slope * table["u"] + np.random.default_rng(2).normal(size=len(table)))


@pytest.mark.parametrize("is_weak", [True, False])
def test_a_small_group_that_suffers_is_named(is_weak):
    result = select(regions(is_weak), model="lightgbm", method="random", keep=600)
    assert [group.value for group in result.verdict.groups] == ["<isle>"] * is_weak
    assert ("'region' = '<isle>'" in str(result)) == is_weak
    assert "<isle>" not in result._repr_html_()


def test_by_reports_every_value_and_keeps_a_row_of_each():
    table = pd.DataFrame(X).assign(shop=np.minimum(rng().geometric(0.3, 3000), 30), y=Y)
    result = select(table, model=Ridge(), method="random", keep=60, by="shop", ignore="shop")
    assert set(result.rows["shop"]) == set(table["shop"])
    groups = {int(group.value): group for group in result.verdict.groups}
    assert {shop: group.rows for shop, group in groups.items()} == dict(
        table["shop"].value_counts()
    )
    held = table[(result.explain()["stage"] == "held out").to_numpy()].query("shop == 2")
    model = Ridge().fit(X[result.positions], Y[result.positions])
    assert groups[2].loss == pytest.approx(np.abs(model.predict(X[held.index]) - held["y"]).mean())
    assert "By 'shop'" in str(pickle.loads(pickle.dumps(result)).verdict)
    jsonschema.validate(result.to_dict(), SCHEMA)
    with pytest.raises(ValueError, match="by='shop' keeps a row of each value, which takes"):
        select(table, keep=5, by="shop")


def test_stretches_of_time_that_disagree_widen_the_worth():
    table, y = make_friedman1(16_000, 5, noise=2, random_state=0)
    options = {"model": LGBMRegressor(n_estimators=60), "keep": 500, "time": np.arange(16_000)}
    steady = select(table, target=y, **options).verdict
    y[-800:] = 30 - y[-800:]
    shifted = select(table, target=y, **options).verdict
    assert shifted.worth_range[0] == 500 < steady.worth_range[0] <= steady.worth
    assert "on later rows expect" in str(steady)


def test_a_panel_is_judged_on_later_rows_of_its_groups():
    roles = {"time": np.arange(3000) // 10, "group": np.arange(3000) % 10}
    result = select(X, target=Y, model=Ridge(), keep=100, **roles)
    assert result.verdict.held_out == 600
    assert "later rows of the same groups" in str(result)


class Capped(KNeighborsRegressor):
    def fit(self, X, y):
        if len(X) > 700:
            raise ValueError("over the limit")
        return super().fit(X, y)


def test_a_model_with_a_limit_is_judged_with_the_fits_that_can_be_made():
    verdict = select(X, target=Y, model=Capped(), method="random", keep=100).verdict
    assert (verdict.is_whole, verdict.reference.size) == (False, 267)
    assert "failed on 800 rows: over the limit" in str(verdict)
    assert "everything" not in verdict.advice
    with pytest.warns(UserWarning, match="2 of 4 fits failed .* 'whole table': over the limit"):
        results = compare(X, Y, [], estimator=Capped(), keep=50, cv=2)
    assert results["method"].to_list() == ["random"] * 2
    with pytest.warns(UserWarning, match="against a random sample of 600"):
        AutoSelector(Capped(), keep="auto", tolerance=0.2, random_state=0).fit(X, Y)


def test_a_gaussian_process_is_never_fitted_on_more_rows_than_memory_suits(monkeypatch):
    monkeypatch.setattr(families.GaussianProcess, "most_rows", 300)
    model = GaussianProcessRegressor(alpha=0.1, optimizer=None, normalize_y=True)
    with pytest.warns(UserWarning, match="would need gigabytes"):
        result = select(X, target=Y, model=model, keep="auto", tolerance=0.3)
    assert result.selector.reference_ == "random sample of 300 rows"
    assert result.verdict.reference.size <= 300


def test_an_encoder_that_refuses_new_values_meets_none():
    points, labels = make_classification(3000, 4, random_state=0)
    towns = rng().choice(list("ABCDEF"), 3000, p=[0.5, 0.48, 0.005, 0.005, 0.005, 0.005])
    table = pd.DataFrame(points, columns=list("abcd")).assign(town=towns, label=labels)
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression())
    result = select(table, model=model, keep=60)
    assert (set(result.rows["town"]), result.verdict.is_whole) == (set(towns), True)
    assert "handle_unknown" in str(select(table, model=model, method=RandomSample(), keep=60))


def test_one_class_is_no_obstacle_to_the_teacher():
    assert len(TeacherSample(keep=20).fit(X, np.full(3000, "normal")).sample_indices_) == 20


@pytest.fixture(scope="module")
def uneven_copies():
    """Rows of the second class are repeated, which raises its share from a fifth to a half."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14_000, 3))
    y = X[:, 0] + rng.logistic(size=len(X)) > 1.65
    rows = np.repeat(np.arange(len(X)), np.where(y, 4, 1))
    return X[rows], y[rows]


@pytest.mark.parametrize("keep", [600, "auto"])
def test_on_a_large_table_the_rates_count_the_copies(uneven_copies, keep):
    X, y = uneven_copies
    selector = AutoSelector(LogisticRegression(), keep=keep, scoring="neg_log_loss", random_state=0)
    model = LogisticRegression().fit(*selector.fit_resample(X, y))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)


def test_rows_that_get_weights_stand_for_their_copies(uneven_copies):
    X, y = uneven_copies
    model = LogisticRegression()
    fitted = SelectThenFit(TeacherSample(model, keep=15_000, random_state=0), model).fit(X, y)
    assert fitted.predict_proba(X) == pytest.approx(model.fit(X, y).predict_proba(X), abs=1e-3)
