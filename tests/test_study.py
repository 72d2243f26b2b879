"""One study behind `select`: every fit is made once, and the test rows decide nothing."""

import hashlib

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from coresift import AutoSelector, ImportanceSample, TeacherSample, select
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


def test_a_race_that_the_teacher_wins_never_fits_the_users_booster():
    selector = AutoSelector(counted(LGBMRegressor), keep=700, random_state=0).fit(X, Y)
    assert (FITS, type(selector.best_selector_)) == ([], TeacherSample)
    assert -4 < selector.scores_["random"] < selector.scores_["teacher"] < -3


@pytest.mark.parametrize("keep", [600, "auto"])
@pytest.mark.parametrize("model", [LGBMRegressor(n_estimators=20), Ridge()], ids=type)
def test_the_test_rows_targets_do_not_change_the_judged_selection(model, keep):
    options = {"model": model, "keep": keep, "tolerance": 0.1 if keep == "auto" else None}
    result = select(X, target=Y, **options)
    is_held = (result.explain()["stage"] == "held out").to_numpy()
    other = select(X, target=np.where(is_held, 1000 - 50 * Y, Y), **options)
    assert other.positions.tolist() == result.positions.tolist()
    assert other.verdict.kept.score < 10 * result.verdict.kept.score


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


def test_rows_that_need_weights_do_not_lose_them_in_silence():
    with pytest.warns(UserWarning, match="mislead without their weights"):
        ImportanceSample(random_state=0).fit_resample(X[:500], Y[:500])


def test_a_result_does_not_follow_later_changes_to_the_table():
    table = X[:300].copy()
    result = select(table, target=Y[:300], model=DummyRegressor(), method="random")
    table[:] = 0
    np.testing.assert_array_equal(result.rows, X[result.positions])
