import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from coresift import SMITS, GSGPRegressor, SelectThenFit, semantic_crossover, semantic_mutation

X, y = make_friedman1(450, 5, random_state=0)
variants = pytest.mark.parametrize("variant", ["scaled", "paper"])


def small(**settings):
    return GSGPRegressor(
        **{"population_size": 100, "generations": 30, "random_state": 0, **settings}
    )


@parametrize_with_checks([small(), small(variant="paper", generations=100, dtype="float32")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(5))
def test_the_operators_follow_their_formulas_and_their_geometry(seed):
    rng = np.random.default_rng(seed)
    first, second, up, down = rng.normal(size=(4, 70, 501)) * 10.0 ** rng.integers(
        -3, 4, (4, 70, 1)
    )
    second[0] = first[0]
    child = semantic_crossover(first, second, up)
    np.testing.assert_allclose(child, expit(up) * first + expit(-up) * second, atol=1e-11)
    assert (np.minimum(first, second) <= child).all()
    assert (child <= np.maximum(first, second)).all()
    mutant = semantic_mutation(np.asfortranarray(first), up, down, step=0.3)
    np.testing.assert_allclose(mutant, first + 0.3 * (expit(up) - expit(down)), atol=1e-11)
    assert (first - 0.3 <= mutant).all()
    assert (mutant <= first + 0.3).all()


def test_the_operators_absorb_an_overflowed_tree_but_not_a_broken_parent():
    np.testing.assert_allclose(semantic_crossover(1, 3, [np.inf, -np.inf, np.nan]), [1, 3, 3])
    with pytest.raises(ValueError, match="parents must be finite"):
        semantic_mutation([np.nan], 0, 0, step=1)


@variants
def test_the_history_never_rises_and_ends_at_the_models_own_error(variant):
    weights = np.random.default_rng(0).random(450)
    model = small(variant=variant, islands=1).fit(X, y, sample_weight=weights)
    errors = model.history_["train_rmse"].to_numpy()
    assert len(errors) == 31
    assert (np.diff(errors) <= 0).all()
    assert errors[-1] < errors[0]
    own = root_mean_squared_error(y, model.predict(X), sample_weight=weights)
    assert own == pytest.approx(errors[-1], rel=1e-12)


def test_the_papers_mutation_step_is_a_tenth_of_the_targets_deviation():
    settings = {"variant": "paper", "crossover_rate": 0, "tournament_size": 10**6}
    before, after = (
        small(generations=count, **settings).fit(X * 9, y).predict(X * 9) for count in (0, 1)
    )
    assert 0.05 < np.abs(after - before).max() / y.std() <= 0.1 + 1e-12


def test_the_default_ignores_units_and_beats_the_paper():
    def score(variant, factor=1.0):
        model = small(variant=variant).fit(X[:300] * factor, y[:300] * factor)
        return model.score(X[300:] * factor, y[300:] * factor)

    assert score("scaled", 2.0**-40) == pytest.approx(score("scaled"))
    assert score("scaled") > max(score("paper"), 0.85)


def test_validation_keeps_the_default_from_fitting_noise():
    noise = np.random.default_rng(0).normal(size=450)
    stopped, unchecked = (
        small(islands=n, generations=100).fit(X, noise).score(X, noise) for n in (5, 1)
    )
    assert stopped < 0.15 < unchecked


@variants
@pytest.mark.parametrize("pse_interval", [None, 5])
def test_threads_pickling_and_source_give_the_same_predictions(variant, pse_interval, monkeypatch):
    model = small(variant=variant, pse_interval=pse_interval, n_jobs=1).fit(X, y)
    new = np.random.default_rng(1).normal(size=(1000, 5))
    expected = model.predict(new)
    namespace = {}
    exec(model.to_source(), namespace)
    np.testing.assert_allclose(namespace["predict"](new), expected, rtol=1e-9, atol=1e-9)
    copy = pickle.loads(pickle.dumps(model.set_params(n_jobs=3).fit(X, y)))
    monkeypatch.setattr("coresift.support.blocks.BLOCK_CELLS", 333)
    np.testing.assert_array_equal(copy.predict(new), expected)
    assert 0 < copy.n_individuals_ < 100 * 31 / 4
    assert copy.n_nodes_ > copy.n_individuals_


@variants
def test_float32_is_as_good_and_its_source_and_threads_agree(variant):
    double, single = (
        small(variant=variant, dtype=kind, n_jobs=1).fit(X, y) for kind in (np.float64, np.float32)
    )
    expected = single.predict(X)
    assert single.score(X, y) == pytest.approx(double.score(X, y), abs=0.15)
    np.testing.assert_array_equal(single.set_params(n_jobs=3).fit(X, y).predict(X), expected)
    namespace = {}
    exec(single.to_source(), namespace)
    np.testing.assert_allclose(namespace["predict"](X), expected, atol=1e-3)
    exact = double.predict(X)
    quick = double.set_params(dtype="float32").predict(X)
    assert 0 < np.abs(quick - exact).max() < 1e-3


def test_the_source_uses_column_names_and_keeps_odd_ones_as_text():
    names = ["age", "gate", "s0", "a b", "a-b'\nraise"]
    table = pl.DataFrame(X, schema=names)
    model, namespace = small().fit(table, y), {}
    assert "* age" in model.to_source()
    exec(model.to_source(), namespace)
    for rows in (X, table[names[::-1]]):
        np.testing.assert_allclose(namespace["predict"](rows), model.predict(table), rtol=1e-9)


def test_pse_changes_the_run_from_its_first_draw_on():
    plain, resampled = (
        small(variant="paper", pse_interval=n).fit(X, y).history_["train_rmse"] for n in (None, 10)
    )
    assert plain[:10].equals(resampled[:10])
    assert not plain[10:].equals(resampled[10:])


@variants
@pytest.mark.parametrize("size", [0, 1e-300, 1e300])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_overflow_never_yields_nan(variant, size, dtype):
    model = small(variant=variant, dtype=dtype).fit((X - 0.5) * size, y)
    new = np.random.default_rng(0).choice([-1.7e308, -1, 0, 1e200], size=(200, 5))
    assert model.history_["train_rmse"].is_finite().all()
    assert np.isfinite(model.predict(new)).all()


def test_a_huge_target_is_scaled_or_refused():
    assert np.corrcoef(small().fit(X, y * 1e300).predict(X) / 1e300, y)[0, 1] > 0.9
    with pytest.raises(ValueError, match="too large to square"):
        small(variant="paper").fit(X, y * 1e300)


@pytest.mark.parametrize("part", ["_model", "_centres", "_spreads", "_history"])
def test_a_damaged_pickle_is_refused(part):
    model = small().fit(X, y)
    stored = bytearray(pickle.dumps(model))
    stored[stored.index(bytes(getattr(model, part))) + 9] ^= 1
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(stored)


def test_max_time_ends_the_run():
    model = small(generations=10**9, max_time=1e-6).fit(X, y)
    assert model.timed_out_
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"population_size": 10**11, "variant": "paper"}, r"450 rows would need [\d,.]+ GB"),
        ({"variant": "best"}, "one of 'scaled', 'paper'"),
        ({"dtype": "float16"}, "one of 'float64', 'float32'"),
        ({"crossover_rate": 2}, "crossover_rate"),
        ({"max_depth": 11}, "at most 10"),
        ({"generations": -1}, "generations=-1"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        small(**settings).fit(X, y)


def test_cross_validates_after_smits():
    assert cross_val_score(SelectThenFit(SMITS(), small()), X, y, cv=3).min() > 0.8
