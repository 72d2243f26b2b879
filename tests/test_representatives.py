import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances_argmin_min

from coresift import Representatives
from coresift.problem import Problem
from coresift.problem.strata import apportion
from coresift.selectors import covering
from coresift.support.progress import Deadline


def distortion(points, rows):
    return np.mean(pairwise_distances_argmin_min(points, points[rows])[1] ** 2)


@pytest.mark.parametrize("most_centres", [1024, 40], ids=["at once", "by region"])
def test_it_covers_about_as_well_as_scikit_learns_k_means(most_centres, monkeypatch):
    monkeypatch.setattr(covering, "MOST_CENTRES", most_centres)
    points = make_blobs(3000, 4, centers=12, random_state=0)[0]
    centres = KMeans(150, random_state=0).fit(points).cluster_centers_
    theirs = pairwise_distances_argmin_min(centres, points)[0]
    clustering = covering.Clustering(np.random.default_rng(0), None, Deadline())
    ours = clustering.represent(points, Problem.of(points, None), 150)
    assert len(set(ours)) == 150
    assert distortion(points, ours) < 1.1 * distortion(points, theirs)


@pytest.mark.parametrize("seed", range(20))
def test_exactly_keep_rows_however_many_repeat(seed, monkeypatch):
    monkeypatch.setattr(covering, "MOST_CENTRES", 8)
    rng = np.random.default_rng(seed)
    X, y = (
        rng.integers(rng.integers(1, 4), size=(200, 2)),
        rng.integers(3, size=200) / (1 + seed % 2),
    )
    keep = int(rng.integers(3, 200))
    assert len(set(Representatives(keep=keep, random_state=seed).fit(X, y).sample_indices_)) == keep


def test_quotas_are_whole_bounded_and_proportional():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        sizes = rng.choice([1, 2, 3, 50, 1000], rng.integers(1, 9))
        count = rng.integers(len(sizes), sizes.sum() + 1)
        quotas = apportion(count, sizes)
        assert quotas.sum() == count
        assert ((quotas >= 1) & (quotas <= sizes)).all()
        if (ideal := count * sizes / sizes.sum()).min() >= 1:
            assert np.abs(quotas - ideal).max() < 1


def test_a_noisy_target_is_represented_by_typical_values():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 2)), rng.normal(size=3000)
    assert Representatives(keep=100, random_state=0).fit_resample(X, y)[1].std() < 0.6


@pytest.mark.parametrize("most_centres", [1024, 3], ids=["at once", "by region"])
def test_it_builds_around_the_rows_that_must_be_kept(most_centres, monkeypatch):
    monkeypatch.setattr(covering, "MOST_CENTRES", most_centres)
    X, blobs = make_blobs(600, centers=np.arange(6)[:, None] * [50, 50], random_state=0)
    forced = [np.flatnonzero(blobs == blob)[0] for blob in (0, 1, 2)]
    kept = (
        Representatives(keep=6, random_state=0)
        .fit(X, np.zeros(600), always_keep=forced)
        .sample_indices_
    )
    assert len(kept) == 6
    assert set(forced) <= set(kept)
    assert most_centres == 3 or sorted(blobs[kept]) == list(range(6))
