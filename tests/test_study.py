"""One study behind `select`: every fit is made once, and the test rows decide nothing."""

import gc
import hashlib
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from coresift import (
    AutoSelector,
    Selection,
    Selector,
    TeacherSample,
    compare,
    select,
)
from coresift.cli import main

X, Y = make_friedman1(18_000, 5, noise=3, random_state=0)
FITS = []


def counted(kind, **parameters):
    class Counted(kind):
        def fit(self, X, y):
            FITS.append((len(X), hashlib.sha1(np.ascontiguousarray(X)).digest()))
            return super().fit(X, y)

    FITS.clear()
    return Counted(**parameters)


@pytest.mark.parametrize("size", [{"keep": 0.04}, {"keep": "auto", "tolerance": 0.15}], ids=str)
@pytest.mark.parametrize(
    ("kind", "parameters", "y"),
    [
        (LGBMRegressor, {"n_estimators": 40}, Y),
        (Ridge, {}, Y),
        (DecisionTreeRegressor, {"max_depth": 4}, Y[:2000]),
        (DecisionTreeClassifier, {"max_depth": 3}, Y > 25),
    ],
    ids=["booster", "linear", "small", "rare"],
)
@pytest.mark.filterwarnings("ignore")
def test_no_trial_is_repeated(kind, parameters, y, size, tmp_path):
    result = select(X[: len(y)], target=y, model=counted(kind, **parameters), **size)
    assert result.verdict.is_whole
    result.explain()
    result.write_report(tmp_path / "report.html")
    # Smaller fits are a student's, whose models are not kept.
    trials = [fit for fit in FITS if fit[0] >= len(result.positions)]
    assert len(set(trials)) == len(trials)
    # The size search's reference leaves out the rows on which it scores.
    wholes = [0.64 * len(y)] * (size["keep"] == "auto") + [result.verdict.reference.size]
    assert sorted(rows for rows, _ in FITS if rows > 0.6 * len(y)) == wholes


def test_a_booster_has_the_last_word_in_a_race_and_a_forest_is_spared():
    AutoSelector(counted(RandomForestRegressor), keep=700, random_state=0).fit(X, Y)
    assert not FITS
    selector = AutoSelector(counted(LGBMRegressor), keep=700, random_state=0).fit(X, Y)
    assert ([rows for rows, _ in FITS], type(selector.best_selector_)) == ([525] * 2, TeacherSample)
    assert -4 < selector.scores_["random"] < selector.scores_["teacher"] < -3


@pytest.mark.parametrize(
    "options",
    [
        {"keep": 600},
        {"keep": "auto", "tolerance": 0.1},
        {"keep": 600, "distil": True},
        {"keep": 600, "time": np.arange(len(Y))},
        {"keep": 600, "time": np.arange(len(Y)), "method": "distil"},
    ],
    ids=lambda options: ",".join(options),
)
@pytest.mark.parametrize("model", [LGBMRegressor(n_estimators=20), Ridge()], ids=type)
def test_the_test_rows_targets_do_not_change_the_judged_selection(model, options):
    result = select(X, target=Y, model=model, reselect=False, **options)
    is_held = (result.explain()["stage"] == "held out").to_numpy()
    other = select(
        X, target=np.where(is_held, 1000 - 50 * Y, Y), model=model, reselect=False, **options
    )
    assert other.positions.tolist() == result.positions.tolist()
    np.testing.assert_array_equal(other.distilled, result.distilled)
    assert other.verdict.kept.score < 10 * result.verdict.kept.score


def test_selecting_again_in_time_order_changes_no_score():
    options = {"target": Y, "time": np.arange(len(Y)), "method": "distil", "keep": 300}
    again, once = (
        select(X, model=Ridge(), reselect=own, **options).verdict for own in (True, False)
    )
    assert (again.teacher.score, again.kept.score) == (once.teacher.score, once.kept.score)


@pytest.mark.parametrize("size", [{"keep": 0.04}, {"keep": "auto", "tolerance": 0.1}], ids=str)
def test_threads_change_no_row_and_no_score_and_none_outlives_the_job(size):
    before = threading.active_count()
    one, three = (
        select(X, target=Y > 22, model=LGBMClassifier(n_estimators=10), n_jobs=n, **size)
        for n in (1, 3)
    )
    assert one.positions.tolist() == three.positions.tolist()
    assert [own.score for own in one.verdict.curve] == [own.score for own in three.verdict.curve]
    for thread in threading.enumerate()[before:]:
        thread.join(30)
    assert threading.active_count() <= before


def test_trials_run_side_by_side_unless_memory_is_short(monkeypatch):
    class Meeting(Ridge):
        def fit(self, X, y):
            running.add(threading.get_ident())
            most.append(len(running))
            if len(most) <= barrier.parties:
                barrier.wait(60)
            running.remove(threading.get_ident())
            return super().fit(X, y)

    for free, parties in ((10**12, 3), (1, 1)):
        monkeypatch.setattr("coresift.support.tasks.free_bytes", lambda free=free: free)
        running, most, barrier = set(), [], threading.Barrier(parties)
        assert len(compare(X, Y, [], estimator=Meeting(), keep=50, whole=False, n_jobs=3)) == 5
        assert max(most) == parties


def test_a_result_holds_no_fitted_model():
    result = select(X[:3000], target=Y[:3000], keep=200, model=counted(DecisionTreeRegressor))
    gc.collect()
    trees = [own for own in gc.get_objects() if type(own) is type(result.selector.estimator)]
    assert (len(FITS) > 20, [tree for tree in trees if hasattr(tree, "tree_")]) == (True, [])


def test_the_whole_table_is_the_same_rows_whether_or_not_the_size_is_sought():
    fixed = select(X, target=Y, model=Ridge(), keep=500, method="random").verdict
    sought = select(X, target=Y, model=Ridge(), keep="auto").verdict
    assert (sought.reference.size, sought.reference.score) == (14_400, fixed.reference.score)


def test_predictions_and_splits_name_the_tables_rows():
    table = pl.DataFrame(X[:2000]).with_columns(y=pl.Series(Y[:2000]).scatter(range(50), None))
    options = {"keep": 100, "model": Ridge(), "drop_missing_target": True}
    given = AutoSelector(cv=[(np.arange(600), np.arange(600, 1200))], max_evaluations=3)
    assert select(table, method=given, **options).positions.max() < 600
    # Only the rows whose target the teacher predicts are free of noise.
    teacher = TeacherSample(
        teacher=Y[:2000] + 100 * (np.arange(2000) % 10 > 0) * (-1) ** np.arange(2000), rounds=0
    )
    assert np.mean(select(table, method=teacher, **options).positions % 10 == 0) > 0.15


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_column_that_the_model_drops_changes_no_row(frame):
    columns = dict(zip("abcde", X[:3000].T, strict=True))
    steps = make_column_transformer(("passthrough", list("abcde")))
    selector = TeacherSample(
        make_pipeline(steps, LGBMRegressor(n_estimators=20)), rounds=3, random_state=0
    )
    rows = [
        selector.fit(frame(columns | {"invoice": own}), Y[:3000]).sample_indices_
        for own in (Y[:3000], Y[3000:6000])
    ]
    np.testing.assert_array_equal(*rows)


def test_a_model_gets_categories_or_numbers_only_if_it_needs_them():
    table = pl.DataFrame(
        {"town": list("abc") * 200, "size": X[:600, 0], "y": [0, 5, 0] * 200 + Y[:600] / 10}
    )
    native, linear = (
        select(table, model=own, method="random", keep=200) for own in (LGBMRegressor(), Ridge())
    )
    assert ["one-hot encoded" in str(result) for result in (native, linear)] == [False, True]
    assert min(result.verdict.kept.score for result in (native, linear)) > -1


def test_params_set_the_model(tmp_path):
    (path := tmp_path / "best.json").write_text(
        '{"tune_schema": 1, "best_params": {"alpha": 1e12}}'
    )
    for params in ({"alpha": 1e12}, '{"alpha": 1e12}', path):
        verdict = select(
            X[:500], target=Y[:500], model="ridge", params=params, method="random"
        ).verdict
        assert verdict.reference.score == pytest.approx(verdict.baseline.score)
    with pytest.raises(ValueError, match=r"params must be the model's settings.*'depth'"):
        select(X[:500], target=Y[:500], model="ridge", params={"depth": 3})


def test_one_held_out_group_can_beat_a_constant():
    groups = np.maximum(np.arange(1000) // 10, 30)
    verdict = select(
        X[:1000],
        target=Y[:1000],
        group=groups,
        time=-np.arange(1000),
        whole_groups=True,
        keep=200,
        model="ridge",
    ).verdict
    assert (verdict.held_out, verdict.beat_baseline) == (310, (True, True))


def test_a_budget_without_rounds_still_gives_every_row_asked_for():
    assert len(AutoSelector(Ridge(), keep=500, max_evaluations=2).fit(X, Y).sample_indices_) == 500
    assert len(TeacherSample(Ridge(), keep=500, rounds=0).fit(X, Y).sample_indices_) == 500


def test_new_targets_survive_rows_that_must_be_kept():
    class Relabel(Selector):
        def choose(self, problem, context):
            return Selection(np.arange(2), targets=np.array([7.5, 8.5]))

    assert Relabel().fit_resample(X[:9], Y[:9], always_keep=[1])[1].tolist() == [7.5, Y[1], 8.5]


@pytest.mark.parametrize("scoring", ["r2", make_scorer(r2_score)], ids=["named", "made"])
def test_the_gap_does_not_jump_where_r2_crosses_zero(scoring):
    noise = np.random.default_rng(0).normal(size=3000) + 0.3 * X[:3000, 0]
    selector = AutoSelector(Ridge(), keep="auto", tolerance=0.002, scoring=scoring, random_state=0)
    whole, *tried = selector.fit(X[:3000], noise).curve_.rows(named=True)
    assert min(point["score"] for point in tried) < 0 < whole["score"]
    for point in tried:
        assert point["gap"] == pytest.approx((1 - point["score"]) / (1 - whole["score"]) - 1)


def test_in_time_order_the_delivered_rows_teacher_is_as_strong_as_the_judged_one(monkeypatch):
    from coresift.learners.teaching import Teacher

    taught, teach = [], Teacher.teach
    monkeypatch.setattr(
        Teacher,
        "teach",
        lambda self, problem, rows: (
            taught.append((self.count, self.folds, len(rows))) or teach(self, problem, rows)
        ),
    )
    model = LGBMRegressor(n_estimators=20)
    select(X, target=Y, time=np.arange(len(Y)), model=model, keep="auto", tolerance=0.1)
    assert [rows for *_, rows in taught] == [11_520, 14_400, 18_000]
    assert len({settings[:2] for settings in taught}) == 1


def test_our_own_errors_are_not_blamed_on_the_model():
    with pytest.raises(ValueError, match=r"^tolerance must be a finite number"):
        select(X[:500], target=Y[:500], model=Ridge(), keep="auto", tolerance=-1)
    with pytest.raises(ValueError, match=r"^Ridge failed under .* 'alpha'"):
        select(X[:500], target=Y[:500], model=Ridge(-1))


def test_the_users_own_text_is_never_reworded(tmp_path, capsys):
    (path := tmp_path / "in.csv").write_text("--keep,keep=3\n" + "1,\n2,3\n" * 9)
    with pytest.raises(ValueError, match=r"'keep=3' is missing .* drop_missing_target=True"):
        select(path)
    with pytest.raises(ValueError, match="the columns are '--keep', 'keep=3'"):
        select(path, target="y")
    assert main(["select", str(path)]) == 2
    assert "--drop-missing-target leaves" in capsys.readouterr().err


def test_a_result_does_not_follow_later_changes_to_the_table():
    table = X[:300].copy()
    result = select(table, target=Y[:300], model=DummyRegressor(), method="random")
    table[:] = 0
    np.testing.assert_array_equal(result.rows, X[result.positions])
