"""RegENN and RegCNN against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

from coresift import RegCNN, RegENN

pytestmark = pytest.mark.parametrize("seed", range(5))


def problem(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((300, 3)) * [1, 10, 100]
    distances = cdist(minmax_scale(X), minmax_scale(X)) + np.diag(np.full(300, np.inf))
    return X, X[:, 0] * 5 + rng.standard_t(3, 300) / 3, distances, distances.argsort(axis=1)[:, :7]


def test_editing_drops_the_rows_that_their_neighbours_miss(seed):
    X, y, _, neighbours = problem(seed)
    fits = np.abs(y[neighbours].mean(axis=1) - y) <= 1.5 * y[neighbours].std(axis=1)
    kept = RegENN(alpha=1.5, k=7).fit(X, y).sample_indices_
    assert kept.tolist() == np.flatnonzero(fits).tolist() != list(range(300))


def test_editing_classes_drops_the_outvoted_but_never_a_whole_class(seed):
    X, values, _, neighbours = problem(seed)
    y = np.digitize(values, [1.5, 3.5])
    y[0] = 3
    votes = np.array([np.bincount(labels, minlength=4) for labels in y[neighbours]])
    wins = votes[np.arange(300), y] == votes.max(axis=1)
    assert RegENN(k=7).fit(X, y).sample_indices_.tolist() == [0, *np.flatnonzero(wins)]


@pytest.mark.parametrize("has_classes", [False, True])
def test_the_nearest_condensed_row_predicts_every_dropped_one(seed, has_classes):
    X, y, distances, neighbours = problem(seed)
    y = (y > 2.5) * 1.0 if has_classes else y
    kept = RegCNN(alpha=2, k=7, random_state=seed).fit(X, y).sample_indices_
    misses = np.abs(y[kept[distances[:, kept].argmin(axis=1)]] - y)
    allowed = 0 if has_classes else 2 * y[neighbours].std(axis=1)
    assert np.delete(misses <= allowed, kept).all()
    assert len(kept) < 200


@pytest.mark.parametrize("rule", [RegENN, RegCNN])
def test_cosine_sees_only_directions_and_columns_may_stay_unscaled(seed, rule):
    X, y, _, _ = problem(seed)

    def kept(X, **settings):
        return rule(alpha=1, random_state=0, **settings).fit(X, y).sample_indices_.tolist()

    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert kept(X, metric="cosine") == kept(units, scale=False) != kept(units)


def test_regenn_leaves_a_class_that_it_would_all_but_wipe_out(seed):
    X, y = np.arange(100.0)[:, None], np.where((np.arange(100) + seed) % 20, "usual", "rare")
    assert len(RegENN().fit(X, y).sample_indices_) == 100
