"""What every selector promises."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import Pipeline
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import coresift
from coresift import (
    EvoCore,
    GreedyCoreset,
    RandomSample,
    Selector,
    check_selector,
)
from coresift.learners.estimators import configured
from coresift.problem.containers import take_rows
from coresift.selectors.registry import LISTED, METHODS

pytestmark = [
    pytest.mark.usefixtures("small_models"),
    pytest.mark.filterwarnings(
        "ignore:The number of unique classes",
        "ignore:keep=",
        "ignore:the rows sum",
    ),
]

QUICK = {
    "auto": {"max_evaluations": 6},
    "evocore": {"max_evaluations": 80},
    "giga": {"n_draws": 40},
    "teacher": {"rounds": 3},
}
# One of each class in the registry, and the variants that share little with their default.
NAMES = {METHODS[name].class_name: name for name in reversed(LISTED)}.values()
SELECTORS = [
    *(configured(METHODS[name].make(), 0, **QUICK.get(name, {})) for name in NAMES),
    EvoCore(search="paper", max_evaluations=300, random_state=0),
    GreedyCoreset(method="lar", vectors="features", random_state=0),
]
SAMPLERS = [selector for selector in SELECTORS if not selector._needs_weights]
CLASSES = make_classification(120, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
VALUES = make_regression(120, 5, noise=5, random_state=0)
both_tasks = pytest.mark.parametrize(("X", "y"), [CLASSES, VALUES], ids=["classes", "values"])


@pytest.fixture(params=SELECTORS, ids=repr)
def selector(request):
    return with_keep(clone(request.param), 30)


@pytest.fixture(params=[item for item in SELECTORS if hasattr(item, "keep")], ids=repr)
def sized(request):
    return clone(request.param)


def with_keep(selector, keep):
    return selector.set_params(keep=keep) if hasattr(selector, "keep") else selector


def messy_columns():
    rng = np.random.default_rng(0)
    return {
        "number": [None if n % 7 == 0 else float(n % 40) for n in range(120)],
        "text": [None if n % 11 == 0 else "abc"[n % 3] for n in range(120)],
        "identifier": [f"{n:03}" for n in range(120)],
        "flag": (rng.random(120) < 0.5).tolist(),
        "day": [datetime.datetime(2020, 1, 1 + n % 28) for n in range(120)],
        "constant": [4] * 120,
        "blank": [None] * 120,
    }


def test_every_public_selector_is_covered():
    public = [getattr(coresift, name) for name in coresift.__all__]
    selectors = {item for item in public if isinstance(item, type) and issubclass(item, Selector)}
    assert selectors - {Selector} == {METHODS[name].selector_class for name in LISTED}


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_the_public_check(selector):
    check_selector(selector)


@pytest.mark.parametrize("name", [name for name in METHODS if name not in LISTED])
def test_the_public_check_of_methods_that_only_race(name):
    for estimator in (KNeighborsClassifier(1), KNeighborsRegressor(3)):
        check_selector(configured(METHODS[name].make(), 0, estimator=estimator))


@both_tasks
@pytest.mark.parametrize("forced", [[5], range(0, 120, 12), range(28)], ids=len)
def test_rows_that_must_be_kept_count_toward_keep(selector, X, y, forced):
    kept = selector.fit(X, y, always_keep=list(forced)).sample_indices_
    assert set(forced) <= set(kept)
    if hasattr(selector, "keep"):
        assert len(kept) == 30 if selector.exact_size else len(kept) <= 30
    assert selector.task_ == "regression" or len(set(y[kept])) == 3
    mask = pd.Series(np.isin(np.arange(120), forced))
    np.testing.assert_array_equal(selector.fit(X, y, always_keep=mask).sample_indices_, kept)


def resampled(selector, X, y, **params):
    """A method whose rows need weights refuses `fit_resample`, and names its rows instead."""
    if not selector._needs_weights:
        return selector.fit_resample(X, y, **params)
    rows = selector.fit(X, y, **params).sample_indices_
    return take_rows(X, rows), take_rows(y, rows)


def test_the_last_free_places_go_to_the_classes_that_lack_a_row(sized):
    X, y = CLASSES
    forced = np.flatnonzero(y == 0)[:8]
    _, kept = resampled(sized.set_params(keep=10), X, y, always_keep=forced)
    assert np.bincount(kept).tolist() == [8, 1, 1]
    with pytest.raises(ValueError, match=r"keep=9 is too few .* beside the 8 in always_keep"):
        sized.set_params(keep=9).fit(X, y, always_keep=forced)
    with pytest.raises(ValueError, match="is 7 rows, fewer than the 8 in always_keep"):
        sized.set_params(keep=7).fit(X, y, always_keep=forced)


@pytest.mark.parametrize("selector", SAMPLERS, ids=repr)
def test_imbalanced_learn_routes_metadata_to_fit_resample(selector):
    selector, forced = with_keep(clone(selector), 30), np.arange(120) < 20
    with config_context(enable_metadata_routing=True):
        selector.set_fit_request(always_keep="pinned")
        pipeline = Pipeline([("select", selector), ("model", KNeighborsClassifier(1))])
        pipeline.fit(*CLASSES, pinned=forced, sample_weight=np.full(120, 2.0))
    assert set(range(20)) <= set(pipeline["select"].sample_indices_)
    assert pipeline["select"].sample_weight_[0] == 2


@parametrize_with_checks(SELECTORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@both_tasks
@pytest.mark.parametrize(
    ("keep", "count"), [(30, 30), (0.104, 12), (0.105, 13), (1.0, 120), (120, 120)]
)
def test_keep(sized, X, y, keep, count):
    size = len(sized.set_params(keep=keep).fit(X, y).sample_indices_)
    is_upper_bound = not sized.exact_size and count < 120
    assert size <= count if is_upper_bound else size == count


@both_tasks
def test_rows_are_untouched(selector, X, y):
    X, before = X.astype(np.float32), X.astype(np.float32)
    X_kept, y_kept = resampled(selector, X, y)
    kept = selector.sample_indices_
    np.testing.assert_array_equal(kept, np.unique(kept))
    np.testing.assert_array_equal(X_kept, X[kept], strict=True)
    if not hasattr(selector, "targets_"):
        np.testing.assert_array_equal(y_kept, y[kept], strict=True)
    np.testing.assert_array_equal(X, before)
    assert not hasattr(selector, "transform")


def test_pandas_and_polars_come_back_as_they_were(selector):
    labels = ["only"] + ["yes", "no"] * 59 + ["no"]
    index = pd.Index(np.arange(120)[::-1] // 2, name="repeated")
    X = pd.DataFrame(messy_columns(), index).astype({"text": "category", "number": "Int64"})
    y = pd.Series(labels, index, name="label")
    X_kept, y_kept = resampled(selector, X, y)
    kept = selector.sample_indices_
    pd.testing.assert_frame_equal(X_kept, X.iloc[kept])
    distils = hasattr(selector, "targets_")
    pd.testing.assert_series_equal(y_kept, y.iloc[kept].mask([distils] * len(kept), y_kept.array))
    assert set(y_kept) == {"only", "yes", "no"}

    X, y = pl.DataFrame(messy_columns()), pl.Series("label", labels)
    X_kept, y_kept = resampled(selector, X, y)
    assert X_kept.equals(X[kept])
    assert y_kept.equals(y[kept]) or (distils and y_kept.dtype == y.dtype)
    assert list(selector.feature_names_in_) == X.columns


@pytest.mark.parametrize(
    "container", [sparse.csr_matrix, sparse.coo_array, np.asfortranarray, np.ndarray.tolist]
)
def test_other_containers_give_the_same_rows(selector, container):
    X, y = CLASSES
    # Methods that keep a matrix sparse do not scale its columns.
    is_unscaled = selector.keeps_sparse and sparse.issparse(container(X))
    kept = selector.fit(sparse.csc_array(X) if is_unscaled else X, y).sample_indices_
    X_kept, _ = resampled(selector, container(X), y)
    assert type(X_kept) is type(container(X))
    np.testing.assert_array_equal(X_kept.toarray() if sparse.issparse(X_kept) else X_kept, X[kept])


@both_tasks
def test_one_seed_gives_one_result_for_any_threads(selector, X, y):
    expected = selector.fit(X, y).sample_indices_
    for n_jobs in (1, 3) if "n_jobs" in selector.get_params() else ():
        selector.set_params(n_jobs=n_jobs)
        np.testing.assert_array_equal(selector.fit(X, y).sample_indices_, expected)
    np.testing.assert_array_equal(clone(selector).fit(X, y).sample_indices_, expected)


def test_joblib_workers_give_the_same_result():
    selector = EvoCore(KNeighborsClassifier(1), max_evaluations=60, random_state=0)
    one, two = (selector.set_params(n_jobs=n_jobs).fit(*CLASSES).front_ for n_jobs in (1, 2))
    assert one.equals(two)


def test_a_pickle_opens_and_a_newer_format_is_refused(selector):
    selector.fit(*CLASSES)
    copy = pickle.loads(pickle.dumps(selector))
    np.testing.assert_array_equal(copy.sample_indices_, selector.sample_indices_)
    assert vars(copy).keys() == vars(selector).keys()
    with pytest.raises(ValueError, match="stored in format 99"):
        copy.__setstate__({**selector.__getstate__(), "_format_version": 99})


@pytest.mark.parametrize("selector", SAMPLERS, ids=repr)
def test_inside_a_pipeline_and_a_grid_search(selector):
    selector = clone(selector)
    pipeline = Pipeline([("select", selector), ("model", KNeighborsClassifier(1))])
    grid = {"select__keep": [6, 0.3]} if hasattr(selector, "keep") else {"select__k": [3, 5]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*CLASSES)
    best = search.best_estimator_
    assert best["model"].n_samples_fit_ == len(best["select"].sample_indices_) < 120


def test_weights_follow_their_rows(selector):
    own = selector.fit(*VALUES).sample_weight_
    assert (own is not None) == selector.gives_weights
    selector.fit(*VALUES, sample_weight=np.arange(120) + 1)
    if own is None:
        np.testing.assert_array_equal(selector.sample_weight_, selector.sample_indices_ + 1)
    else:
        doubled = selector.fit(*VALUES, sample_weight=np.full(120, 2)).sample_weight_
        np.testing.assert_allclose(doubled, 2 * own)


def test_too_small_a_fraction_rises_to_one_row_of_each_class(sized):
    with pytest.warns(UserWarning, match="keeping 3, one for each class"):
        _, y = resampled(sized.set_params(keep=0.01), *CLASSES)
    assert sorted(y) == [0, 1, 2]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.ones((40, 3)), np.arange(40) % 2),
        (np.ones((40, 3)), np.full(40, 0.5)),
        (np.arange(40.0)[:, None], np.zeros(40)),
        (np.eye(40) * 1e-300, np.arange(40) * 1e-300),
        (np.eye(3), ["a", "b", "c"]),
        (np.eye(2), [0.5, 1.5]),
    ],
)
def test_degenerate_tables_work(selector, X, y):
    most = max(len(X) // 2, 3) if hasattr(selector, "keep") else len(X)
    assert 1 <= len(with_keep(selector, 0.5).fit(X, y).sample_indices_) <= most


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"X": pd.DataFrame({"a": "x", "b": [0] * 119 + [-np.inf]})},
            "column 'b' has an infinite .* 119",
        ),
        ({"X": sparse.csr_array(np.diag([0] * 119 + [np.inf]))}, "column 119 has an infinite"),
        ({"X": np.empty((0, 5)), "y": []}, "X is empty"),
        ({"y": CLASSES[1][:7]}, "X has 120 rows but y has 7"),
        ({"y": pl.Series("price", [1.5] * 119 + [None])}, "target 'price' is missing .* index 119"),
        ({"y": ["a"] * 119 + [np.nan]}, "y is missing"),
        ({"y": [np.inf] * 120}, "y has an infinite value"),
        ({"y": np.ones((120, 2, 2))}, r"or a table of targets.*\(120, 2, 2\)"),
        ({"y": np.zeros(120, "i4,f4")}, "y is a structured array"),
        ({"y": [object()] * 120}, "y holds values of type object"),
        ({"y": np.ma.masked_equal(CLASSES[1], 2)}, "y is missing"),
        ({"always_keep": [120]}, "always_keep holds the position 120"),
        ({"always_keep": [True] * 7}, "always_keep has 7"),
        ({"always_keep": [0, 1] * 60}, "pass a mask as booleans"),
        ({"always_keep": [0.5]}, "always_keep must be a 1-D mask"),
        ({"groups": [1] * 7}, "groups has 7"),
        ({"sample_weight": [-1] * 120}, "sample_weight .* -1"),
    ],
)
def test_bad_input_is_named(selector, change, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(**{"X": CLASSES[0], "y": CLASSES[1], **change})


@pytest.mark.parametrize(
    ("keep", "message"),
    [
        (0, "keep=0 is impossible"),
        (121, "keep=121 .* 120 rows"),
        (1.5, "keep=1.5 is impossible"),
        ("half", "keep='half'"),
        (2, "keep=2 .* 3 classes"),
    ],
)
def test_a_bad_keep_is_named(sized, keep, message):
    with pytest.raises(ValueError, match=message):
        sized.set_params(keep=keep).fit(*CLASSES)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(120) % 20, "classification"),
        (np.arange(120.0) % 20, "classification"),
        (np.arange(120) % 21, "regression"),
        (np.arange(120) % 2 + 0.5, "regression"),
        (np.arange(120) % 2 == 0, "classification"),
        (pd.Series(np.arange(120) % 25 / 2, dtype="category"), "classification"),
        (np.array(np.arange(120) % 3, dtype=object), "classification"),
        (pd.cut(pd.Series(np.arange(120)), 3), "classification"),
        (pd.date_range("2020", periods=120).date, "regression"),
    ],
)
def test_the_target_decides_the_task(selector, y, task):
    assert selector.fit(CLASSES[0], y).task_ == task


def test_an_estimator_decides_the_task():
    y = np.arange(120) % 25
    selector = EvoCore(LogisticRegression(), max_evaluations=2, n_jobs=1)
    assert selector.fit(CLASSES[0], y).task_ == "classification"
    with pytest.raises(ValueError, match="task='regression' does not fit LogisticRegression"):
        selector.set_params(task="regression").fit(CLASSES[0], y)


def test_a_random_sample_keeps_the_class_shares():
    y = np.repeat([0, 1, 2], [700, 299, 1])
    _, kept = RandomSample(keep=101, random_state=0).fit_resample(np.zeros((1000, 1)), y)
    np.testing.assert_allclose(np.bincount(kept), [70, 30, 1], atol=1)
