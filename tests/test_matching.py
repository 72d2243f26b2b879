"""EvoCore's swaps toward a softmax model, against refitting."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_classification
from sklearn.linear_model import RidgeClassifier

from coresift import EvoCore
from coresift.kernels.linear import exchange
from coresift.selectors.evocore import plan


def problem(seed, rows, columns, outputs):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(rows, columns)), rng.normal(size=(rows, outputs))
    aim = rng.normal(size=(columns, outputs))

    def inverse(subset):
        return np.linalg.inv(X[subset].T @ X[subset] + np.eye(columns))

    def miss(subset):
        model = inverse(subset) @ X[subset].T @ Y[subset]
        cosine = (model * aim).sum() / np.linalg.norm(model) / np.linalg.norm(aim)
        return 1 - cosine * abs(cosine)

    def run(members, swaps, labels=None, n_jobs=1):
        first = np.arange(members)
        model = inverse(first) @ X[first].T @ Y[first]
        return exchange(
            rows=X,
            solved=X @ inverse(first),
            residuals=Y - X @ model,
            labels=np.zeros(rows, np.uint32) if labels is None else labels.astype(np.uint32),
            members=members,
            model=model.T,
            aim=aim.T,
            swaps=swaps,
            seed=seed,
            n_jobs=n_jobs,
        )

    return miss, run


@pytest.mark.parametrize("seed", range(6))
def test_one_swap_drops_the_cheapest_row_and_adds_the_best(seed):
    miss, run = problem(seed, 45, 3 + 4 * seed, 1 + seed % 3)
    first = list(range(9))
    rest = min(map(list, itertools.combinations(first, 8)), key=miss)
    expected = min(([*rest, row] for row in range(45) if row not in rest), key=miss)
    assert sorted(run(9, 1)[0]) == sorted(expected)


@pytest.mark.parametrize(("columns", "members"), [(5, 30), (40, 12), (20, 20)])
def test_the_miss_stays_exact_over_thousands_of_swaps(columns, members):
    miss, run = problem(0, 150, columns, 3)
    kept, reported = run(members, 3000)
    assert len(set(kept)) == members
    assert reported == pytest.approx(miss(kept), rel=1e-6)
    assert reported < run(members, 5)[1]


def test_it_finds_the_best_subset_that_holds_every_class():
    (miss, run), labels = problem(1, 16, 4, 2), np.arange(16) % 5
    subsets = map(list, itertools.combinations(range(16), 6))
    best = min((own for own in subsets if len(set(labels[own])) == 5), key=miss)
    assert sorted(run(6, 2000, labels)[0]) == best


def test_threads_change_nothing():
    _, run = problem(2, 1500, 60, 4)
    np.testing.assert_equal(run(50, 30, n_jobs=1), run(50, 30, n_jobs=3))


def test_a_pool_without_two_members_is_refused():
    with pytest.raises(ValueError, match="fewer than two members"):
        problem(0, 10, 2, 1)[1](1, 1)


def test_matching_beats_the_other_moves_on_unseen_rows(monkeypatch):
    X, y = make_classification(
        6000, 120, n_informative=60, n_classes=6, class_sep=2, random_state=0
    )

    def score():
        selector = EvoCore(RidgeClassifier(), keep=300, random_state=0, max_evaluations=evaluations)
        return selector.fit(X[:3000], y[:3000]).estimator_.score(X[3000:], y[3000:])

    evaluations = 1500
    matched, evaluations = score(), 200
    monkeypatch.setattr(plan, "MATCHING_SHARE", 0)
    assert matched > score() + 0.02


def test_scales_constant_columns_and_forced_rows_do_no_harm():
    X, y = load_digits(return_X_y=True)
    X = np.c_[X * np.geomspace(1e-6, 1e9, 64), X[:, 20]]
    selector = EvoCore(keep=60, random_state=0, max_evaluations=4000)
    selector.fit(X[:900], y[:900], always_keep=np.arange(900) < 5)
    assert set(range(5)) <= set(selector.sample_indices_)
    assert selector.estimator_.score(X[900:], y[900:]) > 0.8
