import itertools

import numpy as np
import pytest
from pymoo.operators.survival.rank_and_crowding.metrics import get_crowding_function
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from coresift import _core, nsga2


def sines(subsets):
    return [np.sin(subset).sum() for subset in subsets]


@pytest.mark.parametrize("seed", range(10))
def test_sorting_and_crowding_agree_with_pymoo(seed):
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.integers(30, size=300), rng.integers(200, size=300) / 7])
    ranks, crowding = map(np.array, _core.standings(points.tolist()))
    fronts, expected_ranks = NonDominatedSorting().do(points, return_rank=True)
    np.testing.assert_array_equal(ranks, expected_ranks)
    for front in map(np.sort, fronts):
        if len(np.unique(points[front], axis=0)) > 2:
            # pymoo averages over the objectives, where the paper sums.
            expected = 2 * get_crowding_function("cd").do(points[front])
            np.testing.assert_allclose(crowding[front], expected)


def test_finds_the_true_front_of_a_small_problem():
    front = nsga2(sines, 14, min_size=1, max_size=4, generations=30, random_state=0)
    best = [min(sines(itertools.combinations(range(14), size))) for size in (1, 2, 3, 4)]
    np.testing.assert_allclose(front.errors, best)
    np.testing.assert_allclose(sines(front.subsets), best)


def test_every_subset_is_feasible_and_new_whatever_the_threads():
    groups = np.array(["a"] * 297 + ["b", "b", "c"])

    def run(n_jobs):
        calls = []

        def evaluate(subsets):
            calls.append([tuple(subset) for subset in subsets])
            return sines(subsets)

        nsga2(
            evaluate,
            300,
            min_size=5,
            max_size=200,
            groups=groups,
            generations=6,
            random_state=0,
            n_jobs=n_jobs,
        )
        return calls

    calls = run(1)
    assert calls == run(3)
    assert len(calls) == 7
    seen = list(itertools.chain(*calls))
    assert len(set(seen)) == len(seen)
    for subset in seen:
        assert 5 <= len(subset) <= 200
        assert list(subset) == sorted(set(subset))
        assert set(groups[list(subset)]) == {"a", "b", "c"}


def test_nan_counts_as_the_worst():
    def evaluate(subsets):
        return [np.nan if 0 in subset else subset.sum() for subset in subsets]

    assert nsga2(evaluate, 9, min_size=2, max_size=2, random_state=0).subsets[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_size": 11}, "max_size=11 and n_items=10"),
        ({"groups": range(10)}, "max_size=4 cannot hold one item from each of 10 groups"),
        ({"groups": [0, 1]}, "groups has 2 entries"),
        ({"evaluate": lambda subsets: [0.0]}, "got 1 errors"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        nsga2(**{"evaluate": sines, "n_items": 10, "min_size": 1, "max_size": 4, **arguments})
