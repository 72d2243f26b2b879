from decimal import Decimal

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import oracles
from coresift import knn


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
@pytest.mark.parametrize("table", oracles.TABLES)
def test_equals_the_oracle(table, p):
    rng = np.random.default_rng(0)
    for rows, columns, k in [(2, 1, 1), (40, 3, 39), (300, 2, 5), (200, 40, 7)]:
        X, outside = (oracles.TABLES[table](rng, (count, columns)) for count in (rows, 20))
        for queries in (None, outside):
            distances, indices = knn(X, k, queries=queries, p=p)
            expected_distances, expected_indices = oracles.knn(X, k, queries, p)
            # NumPy's vectorised power may differ from the C library's in the last bit, which
            # decides ties.
            exact = p in (1, 2, np.inf)
            np.testing.assert_allclose(distances, expected_distances, rtol=0 if exact else 1e-13)
            if exact or table in ("uniform", "skewed"):
                np.testing.assert_array_equal(indices, expected_indices)


@pytest.mark.parametrize("p", [0.002, 0.5, 2, 50, 2000])
@pytest.mark.parametrize("scale", [1e-300, 1e-9, 3e7, 1e300])
def test_powers_may_overflow_and_underflow(scale, p):
    X = np.random.default_rng(0).random((7, 5)) * scale

    def distance(a, b):
        sizes, power = (+Decimal(size) for size in np.abs(a - b)), Decimal(str(p))
        return sum(size**power for size in sizes) ** (1 / power)

    exact = np.array([[distance(a, b) for b in X] for a in X])
    distances, indices = knn(X, 6, p=p)
    np.testing.assert_array_equal(indices, exact.argsort(axis=1)[:, 1:])
    np.testing.assert_allclose(distances, np.sort(exact)[:, 1:].astype(float), rtol=1e-11)


def test_cosine_distances_ignore_the_length_of_rows():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(200, 6)), rng.normal(size=(30, 6))
    expected = cdist(queries, X, "cosine")
    X *= np.geomspace(1e-300, 1e300, 200)[:, None]
    distances, indices = knn(X, 200, queries=queries, metric="cosine")
    np.testing.assert_array_equal(indices, expected.argsort(axis=1))
    np.testing.assert_allclose(distances, np.sort(expected), atol=1e-14)


def test_a_row_of_zeros_is_at_right_angles_to_all_but_its_like():
    distances, indices = knn([[0, 0], [2, 0], [0, 0], [-1, 0]], 3, metric="cosine")
    np.testing.assert_allclose(distances[:2], [[0, 1, 1], [1, 1, 2]])
    assert indices[:2].tolist() == [[2, 1, 3], [0, 2, 3]]
    assert knn([[3, 4]], 1, queries=[[0, 0]], metric="cosine")[0] == pytest.approx(1)


def test_any_array_layout_gives_the_same_answer():
    X = np.random.default_rng(0).integers(100, size=(60, 6)).astype(float)
    read_only = X.copy()
    read_only.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for same in (
        np.asfortranarray(X),
        strided,
        read_only,
        X.astype(np.uint8),
        X.astype(">f4"),
        X.tolist(),
    ):
        np.testing.assert_array_equal(knn(same, 3), knn(X, 3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k=0"),
        ({"k": 4}, "between 1 and 3.*k=4"),
        ({"k": 1.5}, "k=1.5"),
        ({"p": 0}, "p=0"),
        ({"p": np.nan}, "p=nan"),
        ({"metric": "manhattan"}, "one of 'euclidean', 'cosine'"),
        ({"metric": "cosine", "p": 1}, "takes no exponent"),
        ({"metric": "cosine", "queries": np.ones((2, 3))}, "3 columns but X has 4"),
        ({"metric": "cosine", "X": [[0, 1], [2, np.inf]]}, "row 1, column 1 is inf"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"queries": np.ones((2, 3))}, "queries have 3 columns but X has 4"),
        ({"X": [[0, 1], [2, np.inf]]}, "row 1, column 1 is inf"),
        ({"X": np.empty((0, 4))}, "empty"),
        ({"X": [1, 2, 3]}, "2-D"),
        ({"X": [["a"], ["b"]]}, "must hold numbers"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        knn(**{"X": np.eye(4), "k": 1, **arguments})
