"""Local coresets: the limit on rows, the blend, and how many of them pay."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRanker, LGBMRegressor
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from coresift import AutoSelector, LocalCoresets, SelectThenFit, select
from coresift.problem import Problem
from coresift.selectors.local.blending import layer_sizes
from coresift.selectors.local.preparing import make_study
from coresift.selectors.local.regions import REACH, Regions

rng, ROWS, KEEP = np.random.default_rng(0), 3000, 200
X, FRESH = rng.uniform(size=(2, ROWS, 2))


def waves(X):
    return np.sin(11 * X[:, 0]) * np.cos(11 * X[:, 1])


Y, FRESH_Y = (waves(own) + rng.normal(0, 0.1, ROWS) for own in (X, FRESH))
LABELS = (rng.random(ROWS) < expit(6 * waves(X) - 2)).astype(int)
RATE = expit(6 * waves(FRESH) - 2).mean()


def local(estimator, **options):
    return LocalCoresets(estimator, **{"keep": KEEP, "random_state": 0, "n_jobs": 1} | options)


class InContext(ClassifierMixin, BaseEstimator):
    """Like TabPFN, it refuses too many rows, and does its work when it predicts."""

    calls: ClassVar = []

    def fit(self, X, y):
        if len(y) > KEEP:
            raise SystemExit(f"{len(y)} rows")
        self.rows_, self.classes_ = (X, y), np.unique(y)
        return self

    def predict_proba(self, X):
        self.calls.append(self)
        return KNeighborsClassifier(9).fit(*self.rows_).predict_proba(X)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.fixture(scope="module")
def fitted():
    return local(SVR()).fit(X, Y)


@parametrize_with_checks([local(Ridge()), local(LogisticRegression())])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_regions_hold_detail_that_one_coreset_cannot(fitted):
    single = SelectThenFit(AutoSelector(SVR(), keep=KEEP, random_state=0), SVR()).fit(X, Y)
    assert fitted.score(FRESH, FRESH_Y) > max(0.9, single.score(FRESH, FRESH_Y))
    assert len(fitted.coresets_) > 30


def test_regions_stay_compact_where_no_single_cut_gains(monkeypatch):
    def largest():
        regions = Regions.of(X.astype(np.float32), np.sin(25 * X).prod(axis=1), 45, 0)
        return regions.shares(FRESH).sum(axis=0).max()

    compact = largest()
    monkeypatch.setattr("coresift.selectors.local.regions.PLACE_SHARE", 0)
    assert compact < largest() / 3


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_table_gets_one_coreset(seed):
    noisy = X[:, 0] + np.random.default_rng(seed).normal(size=ROWS)
    assert len(local(SVR(), random_state=seed).fit(X, noisy).coresets_) == 1


def test_the_prediction_is_the_documented_blend_of_fits_on_the_coresets(fitted):
    shares = fitted.apply(FRESH).toarray()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    each = [
        np.clip(SVR().fit(X[rows], Y[rows]).predict(FRESH) + correction["offsets"], *bounds)
        for rows, correction, bounds in zip(
            fitted.coresets_, fitted.corrections_, fitted.bounds_, strict=True
        )
    ]
    np.testing.assert_allclose(fitted.predict(FRESH), (shares * np.transpose(each)).sum(axis=1))


def test_there_are_no_seams(fitted):
    line = np.linspace([0, 0.1], [1, 0.8], 20_000)
    assert len(np.unique(fitted.apply(line).argmax(axis=1))) > 4
    assert np.abs(np.diff(fitted.predict(line))).max() < 0.005


def test_the_walk_finds_the_gaps_that_brute_force_does():
    regions = Regions.of(X.astype(np.float32), Y, 20, 0)

    def gaps(node, so_far):
        if regions.children[node, 0] < 0:
            return [so_far]
        beyond = (FRESH[:, regions.columns[node]] - regions.cuts[node]) / regions.widths[node]
        low, high = regions.children[node]
        return gaps(low, so_far + beyond.clip(0)) + gaps(high, so_far + (-beyond).clip(0))

    nearness = (1 - np.transpose(gaps(0, 0)) / REACH).clip(0)
    expected = nearness / nearness.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(regions.shares(FRESH).toarray(), expected, atol=1e-12)


def test_an_in_context_model_gets_few_rows_and_one_call():
    model = local(InContext()).fit(X, LABELS)
    InContext.calls.clear()
    chances = model.predict_proba(FRESH)[:, 1]
    assert len(model.coresets_) > 1
    assert sorted(map(id, InContext.calls)) == sorted(map(id, model.estimators_))
    assert chances.mean() == pytest.approx(RATE, abs=0.025)


def test_a_region_without_a_class_gives_it_next_to_no_chance():
    labels = np.where(X[:, 0] > 0.9, "edge", np.array(["no", "yes"])[LABELS])
    model = local(make_pipeline(StandardScaler(), LogisticRegression())).fit(X, labels)
    chances = model.predict_proba(FRESH)
    assert chances[FRESH[:, 0] < 0.7, 0].mean() < 0.01 < 0.9 < chances[FRESH[:, 0] > 0.95, 0].mean()
    assert all(set(labels[rows]) == {"edge", "no", "yes"} for rows in model.coresets_)
    np.testing.assert_allclose(softmax(model.decision_function(FRESH), axis=1), chances)


def test_class_weights_keep_their_effect():
    plain, tilted = (
        expit(local(SVC(class_weight=own)).fit(X, LABELS).decision_function(FRESH)).mean()
        for own in (None, {1: 5})
    )
    assert plain == pytest.approx(RATE, abs=0.025)
    assert tilted > plain + 0.1


@pytest.mark.parametrize("kernel", [RBF(0.1) + WhiteKernel(1e-4), RBF(0.1)])
def test_a_gaussian_process_covers_fresh_targets_whatever_noise_it_assumes(kernel):
    process = GaussianProcessRegressor(kernel, alpha=0.003, optimizer=None)
    model = local(make_pipeline("passthrough", process)).fit(X, Y)
    means, deviations = model.predict(FRESH, return_std=True)
    assert np.mean(np.abs(FRESH_Y - means) < 1.645 * deviations) == pytest.approx(0.9, abs=0.03)
    np.testing.assert_allclose(means, model.predict(FRESH))


def test_one_seed_gives_one_result_on_any_threads_and_after_pickling(fitted):
    other = pickle.loads(pickle.dumps(local(SVR(), n_jobs=2).fit(X, Y)))
    np.testing.assert_array_equal(other.predict(FRESH), fitted.predict(FRESH))


def test_max_coresets_bounds_the_fits():
    assert 1 < len(local(SVR(), max_coresets=12).fit(X, Y).coresets_) <= 12
    for most in range(1, 400):
        assert 0.88 * most - 1 <= sum(layer_sizes(10**6, 1000, most)) <= most


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_and_missing_cells_make_regions_and_a_dropped_column_does_not(frame):
    def table(X, leak):
        towns = np.array(list("abcdefgh"))[(8 * X[:, 0]).astype(int)]
        size = np.where(np.arange(ROWS) % 50, X[:, 1], np.nan)
        return frame({"leak": leak, "town": towns, "size": size})

    def target(X):
        return np.where((8 * X[:, 0]).astype(int) % 2, 1, -1) * X[:, 1]

    steps = make_column_transformer((OneHotEncoder(), ["town"]), (SimpleImputer(), ["size"]))
    model = local(make_pipeline(steps, Ridge(0.01))).fit(table(X, target(X)), target(X))
    assert model.score(table(FRESH, np.zeros(ROWS)), target(FRESH)) > 0.95
    assert not (model.apply(table(FRESH, np.zeros(ROWS))) != model.apply(table(FRESH, Y))).nnz


def test_a_wide_sparse_table():
    wide = sparse.hstack([X, sparse.random(ROWS, 300, 0.002, random_state=0)], "csr")
    kinked = np.abs(X[:, 0] - 0.3)
    assert local(Ridge(0.01)).fit(wide, kinked).score(wide, kinked) > 0.9


def test_rows_without_weight_are_never_kept():
    weights = np.arange(ROWS) % 2
    model = local(SVR()).fit(X, np.where(weights, Y, 9), sample_weight=weights)
    assert weights[np.concatenate(model.coresets_)].all()
    assert model.score(FRESH, FRESH_Y) > 0.85


def test_layers_are_judged_on_new_groups():
    groups = np.arange(ROWS) % 100
    study = make_study(SVR(), Problem.of(X, Y, groups=groups), KEEP, 0, 1)
    assert len(study.test) == ROWS // 5
    assert not set(groups[study.test]) & set(groups[study.candidates])


@pytest.mark.parametrize("groups", [None, (3 * FRESH[:, 0]).astype(int)])
def test_held_out_rows_are_learnt_in_the_end(groups):
    kept = np.concatenate(local(SVR()).fit(X, Y, groups=groups).coresets_)
    assert len(set(kept)) > 0.9 * ROWS if groups is None else len(set(groups[kept])) == 3


def test_no_region_predicts_beyond_its_targets():
    amounts = np.exp(3 * waves(X))
    model = local(make_pipeline(StandardScaler(), Ridge())).fit(X, amounts)
    predicted = model.predict(FRESH * [1000, 1])
    assert amounts.min() <= predicted.min() < predicted.max() <= amounts.max() * (1 + 1e-12)


def test_a_model_of_the_logarithm_is_not_moved_to_the_mean():
    logged = TransformedTargetRegressor(SVR(), func=np.log, inverse_func=np.exp)
    model = local(logged).fit(X, np.exp(2 * waves(X) + 2 * FRESH_Y))
    assert np.mean(np.log(model.predict(FRESH)) - 2 * waves(FRESH)) == pytest.approx(0, abs=0.15)


def test_a_region_of_zero_counts_can_be_fitted():
    counts = np.random.default_rng(0).poisson(9 * waves(X).clip(0) * (X[:, 0] > 0.5))
    model = local(LGBMRegressor(objective="poisson", n_estimators=30, verbose=-1)).fit(X, counts)
    assert len(model.coresets_) > 1
    assert model.predict(FRESH).min() > 0


def test_the_models_own_loss_holds():
    quantile = LGBMRegressor(objective="quantile", alpha=0.9, n_estimators=30, verbose=-1)
    below = local(quantile, keep=500).fit(X, Y).predict(FRESH) > FRESH_Y
    assert below.mean() == pytest.approx(0.9, abs=0.04)
    counts = np.random.default_rng(0).poisson(np.exp(2 * waves(X)))
    rates = (
        local(make_pipeline(StandardScaler(), PoissonRegressor(alpha=0.01)))
        .fit(X, counts)
        .predict(FRESH)
    )
    assert rates.min() > 0
    assert rates.mean() == pytest.approx(np.exp(2 * waves(FRESH)).mean(), rel=0.06)


def test_a_monotone_model_stays_monotone():
    model = local(LGBMRegressor(monotone_constraints=[1, 0], n_estimators=20, verbose=-1)).fit(X, Y)
    assert (np.diff(model.predict(np.linspace([0, 0.3], [1, 0.3], 200))) >= 0).all()


def test_a_table_within_keep_gives_the_estimator_itself():
    model = local(SVC(), keep=1000).fit(X[:300], LABELS[:300])
    expected = SVC().fit(X[:300], LABELS[:300]).decision_function(FRESH)
    np.testing.assert_array_equal(model.decision_function(FRESH), expected)


def test_a_model_that_fails_in_a_region_keeps_its_one_coreset():
    with pytest.warns(UserWarning, match="failed in one of 45 regions"):
        model = local(QuadraticDiscriminantAnalysis()).fit(X, X[:, 0] > 0.5)
    assert model.score(FRESH, FRESH[:, 0] > 0.5) > 0.9


@pytest.mark.parametrize(
    ("model", "y", "params", "cause"),
    [
        (local(LGBMRanker()), LABELS, {}, "no ranker"),
        (local(Ridge()), X, {}, "several targets"),
        (local(FixedThresholdClassifier(SVC())), LABELS, {}, "inside FixedThresholdClassifier"),
        (local(InContext()), LABELS, {"sample_weight": X[:, 0]}, "takes no sample_weight"),
        (local(SVR(), max_coresets=0), Y, {}, "max_coresets"),
        (local(SVR(), keep="auto"), Y, {}, "give a row count"),
    ],
)
def test_refusals_name_the_cause(model, y, params, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y, **params)


@pytest.mark.parametrize(
    ("model", "y", "is_named"),
    [(SVR(), Y, True), (SVR(), X[:, 0] + FRESH_Y, False), (LGBMRegressor(verbose=-1), Y, False)],
)
def test_the_verdict_names_it_where_one_coreset_falls_far_short(model, y, is_named):
    advice = select(X, target=y, model=model, method="teacher", keep=KEEP).verdict.advice
    assert ("LocalCoresets" in advice) == is_named
