"""What is computed in blocks equals NumPy's answer on the whole array."""

import numpy as np
import pytest

from coresift.learners.ridge import BatchedRidge, RidgeSettings
from coresift.problem.duplicates import merge_rows
from coresift.problem.features import TableEncoder
from coresift.problem.scaling import moments
from coresift.problem.target import read_target
from coresift.support.blocks import triangular_factor


@pytest.fixture(params=range(4))
def rng(request, monkeypatch):
    monkeypatch.setattr("coresift.support.blocks.BLOCK_CELLS", 1)
    return np.random.default_rng(request.param)


def test_repeated_rows_merge_whatever_their_order(rng):
    values = [-1e300, -2, -5e-324, -0.0, 0.0, 5e-324, 1, 256, 1e300]
    table, weights = np.asfortranarray(rng.choice(values, (200, 2))), rng.integers(3, size=200)
    repeated = rng.permutation(np.repeat(table, weights, axis=0))
    merged, totals = merge_rows(table, weights * 1.0, seed=0)
    distinct, counts = np.unique(repeated, axis=0, return_counts=True)
    order = np.lexsort(merged.T[::-1])
    np.testing.assert_array_equal(merged[order], distinct)
    np.testing.assert_allclose(totals[order], counts / counts.mean())
    np.testing.assert_array_equal(merge_rows(repeated, None, seed=0)[0], merged)


def test_means_and_spreads(rng):
    X, weights = rng.normal(5, 3, (200, 3)), rng.random(200)
    means, spreads = moments(X * 1e300, weights)
    np.testing.assert_allclose(means / 1e300, np.average(X, axis=0, weights=weights))
    np.testing.assert_allclose(
        (spreads / 1e300) ** 2, np.cov(X.T, aweights=weights, ddof=0).diagonal()
    )
    target = read_target(weights, 200, "regression")
    ridge = BatchedRidge(X, target, RidgeSettings(1.0, False), "r2", None)
    np.testing.assert_allclose(ridge.variances, X.var(axis=0))
    X[rng.random(X.shape) < 0.3] = np.nan
    np.testing.assert_allclose(TableEncoder().fit(X).means_, np.nanmean(X, axis=0))


@pytest.mark.parametrize("columns", [3, 100, 300])
def test_the_triangular_factor_keeps_inner_products(rng, columns):
    table = rng.normal(size=(200, columns))
    factor = triangular_factor(table)
    assert len(factor) == min(table.shape)
    np.testing.assert_allclose(factor.T @ factor, table.T @ table, atol=1e-10)
