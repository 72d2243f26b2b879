import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris, make_regression
from sklearn.random_projection import GaussianRandomProjection

import oracles
from coresift import SMITS, instance_weights, smits_rank

WEIGHTINGS = ["proximity", "surrounding", "remoteness", "nonlinearity"]


@pytest.mark.parametrize(("space", "k", "p"), [("x", 5, 2), ("xy", 2, 1), ("xy", 9, 2)])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("table", oracles.TABLES)
def test_every_removal_follows_algorithm_1(table, weighting, space, k, p):
    rng = np.random.default_rng(k)
    X, y = oracles.TABLES[table](rng, (70, 3)), rng.integers(3, size=70) / 2
    settings = {"weighting": weighting, "space": space, "k": k, "p": p}
    ranking = smits_rank(X, y, **settings)
    np.testing.assert_array_equal(np.sort(ranking), np.arange(70))
    expected = oracles.weights(X, y, **settings)
    np.testing.assert_allclose(instance_weights(X, y, **settings), expected, atol=1e-9)
    for count in range(70, k, -1):
        living = np.sort(ranking[:count])
        weights = oracles.weights(X[living], y[living], initial=(X, y), **settings)
        if weighting == "nonlinearity":
            assert weights[living == ranking[count - 1]] <= weights.min() + 1e-9
        else:
            assert ranking[count - 1] == living[weights.argmin()]


@pytest.mark.parametrize("smallest", [1e-3, 1e-8, 1e-12, 0])
def test_nonlinearity_cuts_singular_values_at_1e_minus_10(smallest):
    rng = np.random.default_rng(0)
    X, y = rng.random((40, 12)) * [*[1] * 11, smallest], rng.random(40)
    for k in (6, 13, 20):
        expected = oracles.weights(X, y, "nonlinearity", "xy", k, 2)
        found = instance_weights(X, y, weighting="nonlinearity", k=k)
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_weights_match_the_authors_own(data_dir):
    reference = pl.read_parquet(data_dir / "reference/instance_weights.parquet")
    cases = reference.partition_by("dataset", "weighting", "space", "p", as_dict=True)
    assert len(cases) == 24
    for (name, weighting, space, p), expected in cases.items():
        table = pl.read_parquet(data_dir / f"regression/{name}.parquet")
        values = table.filter(pl.col("fold") != 0).drop("fold").to_numpy()
        values = (values - values.min(axis=0)) / np.ptp(values, axis=0)
        found = instance_weights(
            values[:, :-1], values[:, -1], weighting=weighting, space=space, p=p
        )
        np.testing.assert_allclose(
            found / found.sum(), expected.sort("row")["weight"], rtol=0, atol=1e-12
        )


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize(
    ("scale", "p"), [(2.0**-700, 2), (2.0**700, 2), (2.0**-40, 50), (2.0**40, 50)]
)
def test_weights_survive_any_scale(weighting, scale, p):
    X, y = np.random.default_rng(0).random((30, 2)), np.random.default_rng(1).random(30)
    settings = {"weighting": weighting, "space": "xy", "k": 20, "p": p}
    factor = 1 if weighting == "remoteness" else scale
    found = instance_weights(X * scale, y * scale, **settings) / factor
    np.testing.assert_allclose(found, oracles.weights(X, y, **settings), rtol=1e-9)


@pytest.mark.parametrize("weighting", ["proximity", "surrounding"])
def test_a_mean_survives_the_overflow_of_its_sum(weighting):
    weights = instance_weights([[0], [1], [2], [1.5e308]], weighting=weighting, k=3)
    np.testing.assert_allclose(weights, [5e307, 5e307, 5e307, 1.5e308])


def test_cosine_ranks_the_rows_of_unit_length():
    X, y = make_regression(60, 4, random_state=0)
    X *= [1, 2, 3, 4]
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_allclose(instance_weights(X, metric="cosine"), instance_weights(units))
    selector = SMITS(space="x", metric="cosine", random_state=0).fit(X, y)
    np.testing.assert_array_equal(selector.ranking_, smits_rank(units, random_state=0))
    np.testing.assert_array_equal(selector.ranking_, smits_rank(X, random_state=0, metric="cosine"))


def test_the_seed_orders_only_the_last_k_rows():
    X = np.random.default_rng(0).random((50, 2))
    first, second = (smits_rank(X, k=8, random_state=seed).tolist() for seed in (0, 1))
    assert first[8:] == second[8:]
    assert first[:8] != second[:8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": "xy"}, "needs the target y"),
        ({"y": [1, 2]}, "X has 8 rows but y has 2"),
        ({"weighting": "near"}, "one of 'proximity'.*'near'"),
        ({"y": np.arange(8), "weighting": "nonlinearity"}, "between 1 and 7.*k=9"),
        ({"y": np.full(8, np.nan), "space": "xy"}, "y: row 0"),
        ({"X": np.eye(8) * 1.7e308}, "overflows"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        smits_rank(**{"X": np.eye(8), **arguments})


def test_the_selector_ranks_the_scaled_table_and_serves_every_keep():
    X, y = make_regression(120, 4, random_state=0)
    X *= [1, 10, 100, 1000]
    ranking = SMITS(random_state=0).fit(X, y).ranking_
    scaled = [(v - v.min(axis=0)) / np.ptp(v, axis=0) for v in (X, y)]
    np.testing.assert_array_equal(ranking, smits_rank(*scaled, space="xy", random_state=0))
    for keep in (1, 30, 120):
        kept = SMITS(keep=keep, random_state=0).fit(X, y).sample_indices_
        np.testing.assert_array_equal(kept, np.sort(ranking[:keep]))


def test_each_class_leads_the_ranking_and_nonlinearity_is_refused():
    X, y = load_iris(return_X_y=True)
    assert set(y[SMITS(space="x").fit(X, y).ranking_[:3]]) == {0, 1, 2}
    with pytest.raises(ValueError, match="numeric target"):
        SMITS(weighting="nonlinearity").fit(X, y)


@pytest.mark.parametrize("embedding", ["pca", "isomap", "mds", "tsne", GaussianRandomProjection(2)])
def test_an_embedding_is_seeded_and_skipped_for_two_features(embedding):
    X, y = make_regression(40, 5, random_state=0)

    def ranking(X, embedding):
        return SMITS(embedding=embedding, random_state=0).fit(X, y).ranking_.tolist()

    assert ranking(X, embedding) == ranking(X, embedding) != ranking(X, None)
    assert ranking(X[:, :2], embedding) == ranking(X[:, :2], None)


@pytest.mark.parametrize("embedding", ["mds", "isomap"])
def test_a_pairwise_embedding_refuses_a_large_table(embedding):
    with pytest.raises(ValueError, match=r"limited to 10,000 rows: 10,001 .* 0\.8 GB"):
        SMITS(embedding=embedding).fit(*make_regression(10_001, 3, random_state=0))
