import ast
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

from coresift import FormulaRegressor, ImportanceSample, load_dataset, plot_formulas
from coresift.symbolic import notation

X, y = make_friedman1(300, 5, noise=0.5, random_state=0)
ODD = ["lambda", "a b", "a_b", "np", "x`\n__import__('os')\\input{$%}"]


def small(max_nodes=30, **settings):
    return FormulaRegressor(max_nodes, **{"effort": 0.08, "random_state": 0, **settings})


@pytest.fixture(scope="module")
def model():
    return small(40, effort=0.2, n_jobs=1).fit(X, y)


def from_source(model):
    namespace = {}
    exec(model.to_source(), namespace)
    return namespace["predict"]


def from_text(text, X):
    return eval(text, notation.UFUNCS | {f"x{at}": column for at, column in enumerate(X.T)})


def nodes_in(text):
    kinds = (ast.BinOp, ast.Name, ast.Constant)
    return sum(isinstance(node, kinds) for node in ast.walk(ast.parse(text)))


@parametrize_with_checks([small(12, effort=0.03)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_every_formula_of_the_front_is_what_it_says(model):
    front = model.front_
    assert front["nodes"][0] == 1
    assert 25 < front["nodes"].max() <= 40
    assert (front["nodes"].diff()[1:] > 0).all()
    assert (front["train_rmse"].diff()[1:] < 0).all()
    assert front.filter("chosen")["formula"].to_list() == [str(model)]
    for nodes, error, _, _, text in front.iter_rows():
        picked = model.pick(nodes)
        assert (picked.formula_, picked.n_nodes_) == (text, nodes_in(text))
        assert root_mean_squared_error(y, picked.predict(X)) == pytest.approx(error)
        np.testing.assert_allclose(from_text(text, X), picked.predict(X), rtol=1e-12)
    assert model.score(*make_friedman1(500, 5, random_state=1)) > 0.95


def random_code(rng, depth):
    if depth == 0:
        return (int(rng.integers(3)),)
    name = str(rng.choice(list(notation.UFUNCS)))
    arguments = [random_code(rng, depth - 1)]
    if notation.UFUNCS[name].nin == 2:
        constant = (float(rng.choice([-2.5, 3.0, 1.25e-7, -4e5])),)
        arguments.append(constant if rng.random() < 0.4 else random_code(rng, depth - 1))
    return (*(token for at in rng.permutation(len(arguments)) for token in arguments[at]), name)


def test_text_numpy_and_sympy_agree_on_random_formulas():
    rng, names, compared = np.random.default_rng(0), ["x0", "x1", "x2"], 0
    rows = rng.uniform(0.5, 2, (5, 3))
    for _ in range(80):
        code = random_code(rng, 3)
        expected = notation.evaluate(code, rows)
        if not (np.abs(expected) < 1e9).all():
            continue
        compared += 1
        text = notation.as_plain_text(code, names)
        assert nodes_in(text) == notation.count_nodes(code)
        source = notation.as_numpy(code, dict(enumerate(names)))
        with np.errstate(all="ignore"):
            for values in (
                from_text(text, rows),
                eval(source, {"np": np, **dict(zip(names, rows.T, strict=True))}),
                sympy.lambdify(names, notation.as_sympy(code, names), "numpy")(*rows.T),
            ):
                np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-9, err_msg=text)
    assert compared > 40


def test_latex():
    code = (-2.5e-7, 0, 1, "sub", "square", "mul", 1, "sqrt", 0, "log", "div", "add")
    assert notation.as_latex(code, ["t", "a_$b"]) == (
        r"-2.5 \cdot 10^{-7} \cdot \left(t - \text{a\_\$b}\right)^{2} + "
        r"\frac{\sqrt{\text{a\_\$b}}}{\log\left(t\right)}"
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_odd_names_stay_text(frame):
    table = frame(dict(zip(ODD, X.T, strict=True)))
    model = small().fit(table, X @ [1, 2, 3, 4, 5])
    expected = model.predict(table)
    assert model.features_used_ == ODD
    assert "`a b`" in str(model)
    assert r"`x``\n__import__('os')\input{$%}`" in str(model)
    assert r"\textbackslash{}input\{\$\%\}" in model.to_latex()
    assert {symbol.name for symbol in model.to_sympy().free_symbols} == set(ODD)
    assert all(symbol.is_real for symbol in model.to_sympy().free_symbols)
    assert model.to_sympy().free_symbols == {sympy.Symbol(name, real=True) for name in ODD}
    for rows in (X, table, table[ODD[::-1]]):
        np.testing.assert_array_equal(from_source(model)(rows), expected)


@pytest.mark.parametrize(
    "law", ["x0*x1/x2**2", "2.5*x0*log(x1/x2)", "x0*sin(x1) + x2", "x0/(x1 + x2)"]
)
def test_a_law_is_recovered_and_never_predicts_nan(law):
    rows = np.random.default_rng(0).uniform(1, 5, (100, 3))
    model = FormulaRegressor(random_state=0).fit(rows, from_text(law, rows))
    assert model.n_nodes_ <= nodes_in(law)
    np.testing.assert_allclose(model.predict(9 * rows), from_text(law, 9 * rows), rtol=1e-9)
    strange = np.random.default_rng(0).choice([-1e9, -1, 0, 1e-300, 2, 1e9], (300, 3))
    predicted = model.predict(strange)
    assert np.isfinite(predicted).all()
    np.testing.assert_array_equal(from_source(model)(strange), predicted)


def test_it_extrapolates_the_harmonic_numbers():
    *training, X_test, y_test = load_dataset("keijzer-6").fold(0)
    assert np.abs(small(effort=0.3).fit(*training).predict(X_test) - y_test).max() < 0.01


def test_noise_gets_a_short_formula():
    assert small(90, effort=0.3).fit(X, np.random.default_rng(0).normal(size=300)).n_nodes_ < 12


def test_a_few_rows_are_not_interpolated():
    noise = np.random.default_rng(0).normal(size=12)
    assert small(90, effort=0.5).fit(X[:12], noise).score(X[:12], noise) < 0.999


def test_weights_decide_the_fit():
    is_light = np.arange(300) % 2 == 1
    model = small().fit(X, np.where(is_light, 50, 3 * X[:, 0]), np.where(is_light, 1e-12, 1))
    np.testing.assert_allclose(model.predict(X), 3 * X[:, 0], atol=1e-6)


@pytest.mark.parametrize("function", ["tanh", "min", "cos"])
def test_only_the_chosen_functions_appear(function):
    for text in small(functions=[function]).fit(X, y).front_["formula"]:
        calls = {node.func.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)}
        assert calls <= {function}
        assert "/" not in text
        assert "**" not in text


@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (1e30, 0), (1e5, 1.7e9)])
def test_units_and_origins_do_not_matter(unit, origin):
    target = (X[:, 0] * X[:, 1] + X[:, 2]) * unit
    assert small().fit(X * unit + origin, target).score(X * unit + origin, target) > 0.999


@pytest.mark.parametrize("size", [0, 1e-300, 1e300])
def test_features_that_cannot_be_used_leave_a_finite_model(size):
    assert np.isfinite(small().fit((X - 0.5) * size, y).predict(X)).all()


def test_a_constant_target_and_a_single_row():
    for rows in (1, 50):
        model = small().fit(X[:rows], np.full(rows, 2.5))
        assert (str(model), from_source(model)(X[:2]).tolist()) == ("2.5", [2.5, 2.5])


def test_threads_do_not_change_the_formulas(model):
    assert small(40, effort=0.2, n_jobs=3).fit(X, y).front_.equals(model.front_)


@pytest.mark.parametrize("selector", [None, ImportanceSample()])
def test_the_constants_come_from_all_rows_of_a_large_table(selector):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 1))
    target = 5 + 2 * rows[:, 0] + rng.normal(size=3000)
    model = small(5, max_rows=60, selector=selector).fit(rows, target)
    assert model.n_search_rows_ == 60
    line = np.polyval(np.polyfit(rows[:, 0], target, 1), rows[:, 0])
    assert root_mean_squared_error(line, model.predict(rows)) < 0.025


def test_max_time_ends_the_search():
    model = small(effort=1e9, max_time=1e-6).fit(X, y)
    assert model.timed_out_
    assert np.isfinite(model.predict(X)).all()


def test_pickles_are_small_and_checked(model):
    stored = pickle.dumps(picked := model.pick(15))
    assert len(stored) < 10_000
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), picked.predict(X))
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(stored.replace(b"add", b"sub"))


def test_the_first_stored_model_opens():
    stored = pickle.loads((Path(__file__).parent / "fixtures/formula/format-2.bin").read_bytes())
    assert str(stored) == "6.674*mass/radius**2"
    assert stored.predict(pl.DataFrame({"mass": [8.0], "radius": [2.0]})).tolist() == [13.348]


def test_the_plot_marks_the_chosen_formula(model):
    star = plot_formulas(model, ax=Figure().subplots()).lines[-1]
    chosen = model.front_.filter("chosen").select("nodes", "validation_rmse")
    np.testing.assert_array_equal(star.get_xydata(), chosen)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_nodes": 0}, "max_nodes=0"),
        ({"max_nodes": 301}, "at most 300"),
        ({"functions": ["tan"]}, "one of 'add'.*got 'tan'"),
        ({"functions": "log"}, "a list of names"),
        ({"effort": 0}, "effort=0"),
        ({"validation_fraction": 1}, "at most 0.9"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        small(**settings).fit(X, y)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_target_that_cannot_be_squared_is_refused(unit):
    with pytest.raises(ValueError, match="change its unit"):
        small().fit(X, y * unit)
