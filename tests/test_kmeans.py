import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import pairwise_distances_argmin

from coresift.kernels.kmeans import kmeans
from coresift.selectors import covering
from coresift.support.progress import Deadline


def cover(points, count, weights, fixed=(), seconds=None):
    cloud = covering.Coverable(points, weights, np.isin(np.arange(len(points)), fixed), np.ones(0))
    return covering.Clustering(np.random.default_rng(0), 1, Deadline(seconds))._cover(cloud, count)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_inertia_is_near_scikit_learns(is_weighted):
    X = load_digits().data
    weights = np.random.default_rng(0).exponential(size=len(X)) ** (2 * is_weighted)
    ours = sum(weights @ kmeans(X, 60, weights=weights, seed=s).distances ** 2 for s in range(3))
    fits = (KMeans(60, random_state=s).fit(X, sample_weight=weights) for s in range(3))
    assert ours < 1.02 * sum(fit.inertia_ for fit in fits)


def test_threads_precision_and_layout_change_nothing():
    X = np.random.default_rng(0).normal(size=(12_000, 20)).astype(np.float32)
    expected = kmeans(X, 50, n_jobs=1)
    for same, n_jobs in [(X, 3), (X.astype(float), 2), (np.asfortranarray(X), 1)]:
        np.testing.assert_equal(kmeans(same, 50, n_jobs=n_jobs), expected)


def test_float32_is_not_copied():
    X = np.random.default_rng(0).random((2000, 200), np.float32)
    tracemalloc.start()
    kmeans(X, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_a_heavy_row_is_in_the_sample_and_a_weightless_one_only_joins():
    X, weights = np.random.default_rng(0).random((60_000, 1)), np.ones(60_000)
    X[:2, 0], weights[:2] = [2, 1000], [59_998, 0]
    assert kmeans(X, 1, weights=weights).centres[0, 0] == pytest.approx(1.25, abs=0.01)
    centres, labels, _ = kmeans(X, 3, weights=weights)
    assert centres[labels[1], 0] == pytest.approx(2)


def test_sentinels_do_not_blur_the_other_rows():
    X, blobs = make_blobs(600, centers=np.arange(4)[:, None] * [30, 30], random_state=0)
    X[:3, 0], blobs[:3] = -3.4e38, 4
    assert len(set(zip(kmeans(X, 5).labels, blobs, strict=True))) == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.float32([[0], [np.nan]])}, "row 1, column 0 is NaN"),
        ({"weights": [0, 0]}, "one must be above 0"),
        ({"weights": [1]}, "for each row"),
        ({"fixed": [2]}, "fixed row 2"),
        ({"fixed": [0, 1]}, "between 2 and"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        kmeans(**{"X": [[0], [1]], "count": 1, **arguments})


def test_each_chosen_row_gets_its_clusters_weight():
    X, blobs = make_blobs([10, 50, 200], centers=[[0], [100], [200]], random_state=0)
    weights = np.random.default_rng(0).random(len(X))
    rows, sizes = cover(X, 3, weights)
    np.testing.assert_allclose(sizes, np.bincount(blobs, weights)[blobs[rows]])
    means = np.bincount(blobs, weights * X[:, 0]) / np.bincount(blobs, weights)
    assert set(rows) == set(pairwise_distances_argmin(means[:, None], X))


@pytest.mark.parametrize("seed", range(40))
def test_a_cover_has_its_size_and_all_the_weight(seed, monkeypatch):
    monkeypatch.setattr(covering, "MOST_CENTRES", 20)
    rng = np.random.default_rng(seed)
    X = rng.integers(rng.choice([1, 3, 100]), size=(200, 2)).astype(np.float32)
    weights = rng.exponential(size=200) ** rng.choice([0, 5]) * (rng.random(200) < 0.8)
    fixed, count = range(seed % 3), rng.integers(2, rng.choice([20, 201]))
    rows, sizes = cover(X, count, weights, fixed, seconds=None if seed % 8 else 0)
    assert len(set(rows)) == len(rows) == count
    assert set(fixed) <= set(rows)
    assert sizes.sum() == pytest.approx(weights.sum())
