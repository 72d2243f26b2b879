"""Each greedy method against its definition, and against scikit-learn or SciPy."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize_scalar, nnls
from sklearn.datasets import (
    load_breast_cancer,
    load_diabetes,
    load_digits,
    load_wine,
    make_classification,
)
from sklearn.linear_model import Ridge, RidgeClassifier, lars_path, orthogonal_mp
from sklearn.preprocessing import normalize, scale

from coresift import GreedyCoreset, RandomSample, SelectThenFit
from coresift.problem.target import read_target
from coresift.selectors.greedy import METHODS
from coresift.selectors.greedy.atoms import Atoms
from coresift.selectors.greedy.likelihoods import DAMPING, SLIGHT_CURVATURE, Likelihoods

seeds = pytest.mark.parametrize("seed", range(5))
methods = pytest.mark.parametrize("method", METHODS)


def problem(seed, rows=60, columns=12):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(rows, columns)) + 0.3) * rng.uniform(0.2, 3, (rows, 1))


def path(method, vectors, steps):
    """The unit vectors, their target, and each iterate's coefficients, from zero."""
    atoms = Atoms(vectors.copy())
    dense = [np.zeros(len(vectors))]
    for rows, coefficients, _ in itertools.islice(METHODS[method](atoms), steps):
        dense.append(np.bincount(rows, coefficients, len(vectors)))
    assert len(dense) > min(steps, 8)
    return normalize(vectors), atoms.total, np.array(dense)


@seeds
def test_giga_takes_the_best_plane_through_the_current_sum(seed):
    units, total, iterates = path("giga", problem(seed), 15)
    for before, after in itertools.pairwise(iterates):
        best = min(nnls(np.column_stack([before @ units, unit]), total)[1] for unit in units)
        assert np.linalg.norm(total - after @ units) == pytest.approx(best)


@seeds
def test_frank_wolfe_searches_towards_the_best_corner_of_the_simplex(seed):
    vectors = problem(seed)
    units, total, iterates = path("frank-wolfe", vectors, 15)
    reach = np.linalg.norm(vectors, axis=1).sum() * total[0] / vectors[:, 0].sum()
    np.testing.assert_allclose(iterates[1:].sum(axis=1), reach)
    for before, after in itertools.pairwise(iterates[1:] @ units):
        corner = reach * units[np.argmax(units @ (total - before))]

        def error(share, before=before, corner=corner):
            return np.linalg.norm(total - before - share * (corner - before))

        best = minimize_scalar(error, bounds=(0, 1), options={"xatol": 1e-10}).fun
        assert np.linalg.norm(total - after) == pytest.approx(best)


@seeds
@pytest.mark.parametrize(("method", "share"), [("mp", 1), ("stagewise", 0.1)])
def test_pursuit_changes_the_one_weight_that_helps_most(seed, method, share):
    units, total, iterates = path(method, problem(seed), 40)
    for before, after in itertools.pairwise(iterates):
        residual = total - before @ units
        changes = np.maximum(units @ residual, -before)
        row = np.linalg.norm(residual - changes[:, None] * units, axis=1).argmin()
        expected = before.copy()
        expected[row] = max(before[row] + share * units[row] @ residual, 0)
        np.testing.assert_allclose(after, expected, atol=1e-9)


@seeds
def test_orthogonal_pursuit_equals_scipy_and_scikit_learn(seed):
    units, total, iterates = path("omp", problem(seed, 200, 30), 25)
    for before, after in itertools.pairwise(iterates):
        rows = np.append(np.flatnonzero(before), np.argmax(units @ (total - before @ units)))
        np.testing.assert_allclose(after[rows], nnls(units[rows].T, total)[0], atol=1e-9)
    # On orthogonal rows no weight turns negative, so the unconstrained method agrees.
    units, total, iterates = path("omp", np.diag(problem(seed)[:20, 0]), 10)
    np.testing.assert_allclose(iterates[-1], orthogonal_mp(units.T, total, n_nonzero_coefs=10))


@seeds
def test_least_angle_equals_scikit_learn(seed):
    units, total, iterates = path("lar", problem(seed, 200, 30), 28)
    expected = lars_path(units.T, total, method="lasso", positive=True)[2].T
    np.testing.assert_allclose(iterates, expected[: len(iterates)], atol=1e-6)


@methods
@pytest.mark.parametrize("size", [1, 1e-300, 1e300])
def test_the_weighted_rows_add_up_to_the_table(method, size):
    X = np.vstack([problem(0, 300), problem(0, 300)[:50], np.zeros((5, 12))])
    coreset = GreedyCoreset(method=method, keep=300, vectors="features").fit(X * size, X[:, 0])
    assert coreset.sample_weight_.min() > 0
    np.testing.assert_allclose(
        coreset.sample_weight_ @ X[coreset.sample_indices_], X.sum(axis=0), rtol=1e-6
    )


@methods
def test_keep_leaves_room_for_every_class(method):
    y = np.append(np.zeros(55), [1, 2, 3, 4, 5])
    _, kept = GreedyCoreset(method=method, keep=8, vectors="features").fit_resample(problem(0), y)
    assert len(kept) == 8
    assert set(kept) == set(y)


def test_standardised_features_give_a_warning_and_noise():
    X, y = scale(problem(0, 500)), np.arange(500.0)
    selector, kept = GreedyCoreset(method="omp", vectors="features"), []
    for order in (np.arange(500), np.random.default_rng(0).permutation(500)):
        with pytest.warns(UserWarning, match="rounding noise"):
            kept.append(set(selector.fit_resample(X[order], y[order])[1]))
    assert len(kept[0] & kept[1]) < 4


def test_model_vectors_recover_the_whole_tables_fit():
    X, y = load_diabetes(return_X_y=True)
    X = scale(X)
    whole = Ridge().fit(X, y).predict(X)
    ours, random = (
        np.std(
            SelectThenFit(selector(keep=60, random_state=0), Ridge()).fit(X, y).predict(X) - whole
        )
        for selector in (GreedyCoreset, RandomSample)
    )
    assert ours < random / 2


@pytest.mark.parametrize("method", ["giga", "omp"])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_no_easy_row_takes_over_the_weights_of_a_classifier(method, load):
    X, y = load(return_X_y=True)
    X = scale(X)
    whole = RidgeClassifier().fit(X, y).decision_function(X)
    ours, random = (
        SelectThenFit(selector.set_params(keep=60, random_state=0), RidgeClassifier()).fit(X, y)
        for selector in (GreedyCoreset(method=method), RandomSample())
    )
    assert 0.5 < ours.selector_.sample_weight_.sum() / len(X) < 1.5
    assert np.std(ours.decision_function(X) - whole) < np.std(random.decision_function(X) - whole)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("columns", [4, 50])
def test_model_vectors_are_whitened_gradients_and_curvatures(columns, task):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)) @ rng.normal(size=(3, columns)), np.arange(30) % 3
    design = np.column_stack([scale(X), np.ones(30)])
    Y = 2 * np.eye(3)[y] - 1 if task == "classification" else scale(y)[:, None]
    residuals = Y - Ridge(fit_intercept=False).fit(design, Y).predict(design).reshape(Y.shape)
    damped = design.T @ design + DAMPING * 30 * 4 / 10 * np.eye(columns + 1)
    whitened = design @ np.linalg.cholesky(np.linalg.inv(damped))
    z, r = (part * np.sqrt(30) / np.linalg.norm(part) for part in (whitened, residuals))
    r /= np.sqrt(SLIGHT_CURVATURE if Y.shape[1] * 4 < 10 else 1)
    expected = np.array([np.outer(z[n], np.append(r[n], z[n])).ravel() for n in range(30)])

    likelihoods = Likelihoods(X, read_target(y, 30, task), 10, 12)
    likelihoods.raise_goal(0.5)
    likelihoods.lower_goal(np.array([0, 1]), np.array([2.0, 3.0]))
    vectors, goal = likelihoods.coordinates(np.arange(5, 17))
    assert likelihoods.rank == 4
    np.testing.assert_allclose(vectors @ vectors.T, expected[5:17] @ expected[5:17].T, atol=1e-3)
    rest = expected.sum(axis=0) / 2 - [2, 3] @ expected[:2]
    np.testing.assert_allclose(vectors @ goal, expected[5:17] @ rest, atol=1e-3)


@methods
def test_many_coefficients_are_matched_over_several_rounds(method):
    X, y = make_classification(
        1500, 30, n_informative=20, n_classes=12, n_clusters_per_class=1, random_state=0
    )
    X = scale(X)
    whole = RidgeClassifier().fit(X, y).decision_function(X)
    ours, random = (
        SelectThenFit(selector.set_params(keep=300, random_state=0), RidgeClassifier()).fit(X, y)
        for selector in (GreedyCoreset(method=method, n_draws=150), RandomSample())
    )
    assert len(ours.selector_.sample_indices_) > 290
    assert ours.selector_.sample_weight_.sum() == pytest.approx(1500)
    misses = [np.std(model.decision_function(X) - whole) for model in (ours, random)]
    assert misses[0] < 0.75 * misses[1]


@methods
@pytest.mark.parametrize("keep", [40, 45, 199])
def test_rounds_leave_room_for_every_class(method, keep):
    X, y = problem(0, 200, 3), np.minimum(np.arange(200) // 2, 39)
    coreset = GreedyCoreset(
        method=method, keep=keep, n_draws=16, max_iter=300, task="classification", random_state=0
    )
    assert set(y[coreset.fit(X, y).sample_indices_]) == set(y)
    assert coreset.sample_weight_.sum() == pytest.approx(200)


@pytest.mark.filterwarnings("error")
def test_no_more_rows_than_coefficients_give_a_warning():
    X = np.tile(problem(0), 2)
    GreedyCoreset(keep=14).fit(X, X[:, 0])
    with pytest.warns(UserWarning, match="keep allows 13 rows, too few .* 13 coefficients"):
        GreedyCoreset(keep=13).fit(X, X[:, 0])
    very_wide = np.random.default_rng(0).normal(size=(30, 100_000))
    with pytest.warns(UserWarning, match="30 coefficients"):
        assert len(GreedyCoreset(keep=5).fit(very_wide, X[:30, 0]).sample_indices_) == 5


def test_limits():
    X, y = load_digits(return_X_y=True)
    assert GreedyCoreset(max_iter=3, n_draws=20).fit(X, y).n_iter_ == 3
    assert GreedyCoreset(max_time=1e-9, n_draws=20).fit(X, y).timed_out_
    with pytest.raises(ValueError, match=r"n_draws=1,000,000,000 .* would need [\d,.]+ GB"):
        GreedyCoreset(n_draws=10**9).fit(np.zeros((10**6, 1)), np.arange(10**6) % 2)
