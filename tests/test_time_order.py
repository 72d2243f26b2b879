"""Judging on later rows must not cost the selection those rows."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.svm import SVR

from coresift import AutoSelector, EvoCore
from coresift.cli import main
from coresift.selectors.registry import METHODS, Method

X = np.random.default_rng(0).normal(size=(900, 3))
STEADY = X[:, 0] + np.sin(X[:, 1])
DRIFTING = X[:, 0] * np.linspace(-3, 3, 900)


@pytest.mark.parametrize(
    "selector", [AutoSelector(SVR(), max_evaluations=12), EvoCore(max_evaluations=400)], ids=repr
)
@pytest.mark.parametrize("cv", [TimeSeriesSplit(), list(TimeSeriesSplit().split(X))], ids=type)
def test_it_judges_on_the_latest_rows_and_then_selects_from_all(selector, cv):
    selector.set_params(keep=60, cv=cv, random_state=0).fit(X, STEADY, always_keep=[3, 899])
    assert selector.validation_indices_.tolist() == list(range(750, 900))
    assert selector.reselected_
    assert {3, 899} < set(selector.sample_indices_)
    assert len(selector.sample_indices_) <= 60
    assert np.count_nonzero(selector.sample_indices_ >= 750) > 2
    assert selector.n_evaluations_ <= selector.max_evaluations


def test_one_given_split_keeps_its_test_rows_out():
    cv = [(np.arange(600), np.arange(600, 900))]
    selector = AutoSelector(SVR(), keep=60, cv=cv, max_evaluations=4).fit(X, STEADY)
    assert (selector.reselected_, selector.sample_indices_.max() < 600) == (False, True)


def test_recent_rows_win_where_the_data_drifts():
    selector = AutoSelector(
        SVR(), keep=60, cv=TimeSeriesSplit(), max_evaluations=8, random_state=0
    ).fit(X, DRIFTING)
    assert max(selector.scores_, key=selector.scores_.get) == "recent"
    assert selector.sample_indices_.min() >= 675
    assert "recent" not in AutoSelector(Ridge(), max_evaluations=3).fit(X, DRIFTING).scores_


@pytest.mark.parametrize("method", ["auto", "evocore", "smits", "random"])
def test_the_command_line_says_which_selection_it_measured(method, tmp_path, capsys, monkeypatch):
    quick = Method("EvoCore", {"max_evaluations": 400}, model="ridge")
    monkeypatch.setitem(METHODS, "evocore", quick)
    table = (
        pl.DataFrame(X).with_columns(day=np.arange(900), y=STEADY).sample(900, shuffle=True, seed=0)
    )
    table.write_csv(tmp_path / "in.csv")

    def run(*options):
        command = ["select", str(tmp_path / "in.csv"), "--time", "day", "--keep", "60"]
        model = "knn" if method == "auto" else "ridge"
        assert main([*command, "--model", model, "--method", method, *options]) == 0
        out, err = capsys.readouterr()
        return pl.read_csv(io.StringIO(out))["day"].max(), err[err.index("Verdict") :].splitlines()

    (newest, verdict), (newest_scored, plain_verdict) = run(), run("--no-reselect")
    assert newest_scored < 720 <= newest
    # The second line is the advice, which rests on measured times.
    assert (verdict[0], verdict[2:6]) == (plain_verdict[0], plain_verdict[2:6])
    assert ["measured the earlier" in str(own) for own in (verdict, plain_verdict)] == [True, False]
