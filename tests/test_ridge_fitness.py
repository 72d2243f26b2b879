import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import f1_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from coresift import RidgeFitness

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")


def predictions(X, y, subset, ridge, standardize):
    model = make_pipeline(StandardScaler(), ridge) if standardize else ridge
    return model.fit(X[subset], y[subset]).predict(X)


def awkward_features(rng, columns):
    X = rng.normal(size=(400, columns)) * np.geomspace(0.1, 100, columns) + 1e6
    X[:, 0], X[:, 1] = 0.1, rng.random(400) < 0.05
    return X


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("classes", "columns"), [(2, 6), (2, 90), (3, 6), (11, 6), (30, 90)])
def test_equals_ridge_classifier(classes, columns, standardize):
    rng = np.random.default_rng(classes)
    X, y = awkward_features(rng, columns), rng.integers(classes, size=400)
    subsets = [rng.choice(400, size, replace=False) for size in (5, 8, 40, 90, 300, 400)]
    expected = [
        1 - f1_score(y, predictions(X, y, s, RidgeClassifier(0.3), standardize), average="weighted")
        for s in subsets
    ]
    found = RidgeFitness(X, y, alpha=0.3, standardize=standardize)(subsets)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("columns", [4, 90])
def test_equals_ridge_regression(columns, standardize):
    rng = np.random.default_rng(columns)
    X = awkward_features(rng, columns)
    y = X @ rng.normal(size=columns) + rng.normal(size=400)
    subsets = [rng.choice(400, size, replace=False) for size in (1, 3, 40, 400)]
    expected = [
        root_mean_squared_error(y, predictions(X, y, s, Ridge(), standardize)) for s in subsets
    ]
    found = RidgeFitness(X, y, standardize=standardize, task="regression")(subsets)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["credit-g", "jm1", "micro-mass", "letter"])
def test_equals_ridge_classifier_on_real_tables(data_dir, name):
    table = pl.read_parquet(data_dir / f"classification/{name}.parquet")
    X = table.drop("target").select(pl.all().to_physical().cast(float).fill_null(0)).to_numpy()
    y = table["target"].to_physical().rank("dense").to_numpy()
    rng = np.random.default_rng(0)
    subsets = [rng.choice(len(X), size, replace=False) for size in (30, 100, 500)]
    expected = [
        1 - f1_score(y, predictions(X, y, s, RidgeClassifier(), False), average="weighted")
        for s in subsets
    ]
    np.testing.assert_allclose(RidgeFitness(X, y)(subsets), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("classes", [1, 2, 4])
def test_a_subset_of_one_class_predicts_it(classes):
    X, y = np.random.default_rng(0).random((50, 3)), np.sort(np.arange(50) ** 2 % 7 % classes)
    for label in np.unique(y):
        expected = 1 - f1_score(y, np.full(50, label), average="weighted")
        assert RidgeFitness(X, y)([np.flatnonzero(y == label)]) == pytest.approx(expected)


def test_threads_batches_and_pickling_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 8)), rng.integers(5, size=3000)
    subsets = [rng.choice(3000, 30) for _ in range(100)]
    expected = RidgeFitness(X, y, n_jobs=1)(subsets)
    monkeypatch.setattr("coresift.learners.ridge.BATCH_COEFFICIENTS", 45 * 33)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(RidgeFitness(X, y, n_jobs=3)))(subsets), expected
    )
    assert RidgeFitness(X, y)([]).shape == (0,)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ([], "subset 1 must be a non-empty"),
        ([4], "4 is outside"),
        ([-1], "-1 is outside"),
        ([True], "bool"),
    ],
)
def test_a_bad_subset_is_named(subset, message):
    with pytest.raises(ValueError, match=message):
        RidgeFitness(np.eye(4), [0, 1, 0, 1])([[0, 1], subset])
