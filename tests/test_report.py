import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from coresift import select
from coresift.jobs import report

X, Y = make_friedman1(1000, 5, noise=0.5, random_state=0)


@pytest.fixture
def curve(tmp_path, monkeypatch):
    """The sizes and scores that a result's report draws for the kept rows."""

    def drawn(result):
        frames, plot = [], report.plot_comparison
        monkeypatch.setattr(
            report, "plot_comparison", lambda own, **more: frames.append(own) or plot(own, **more)
        )
        result.write_report(tmp_path / "report.html")
        return dict(frames[0].filter(method="kept rows").select("size", "score").rows())

    return drawn


@pytest.mark.parametrize("method", ["auto", "representatives"])
def test_each_point_of_the_curve_is_what_that_size_would_score(curve, method):
    results = {
        size: select(X, target=Y, model=Ridge(), method=method, keep=size) for size in (80, 32, 12)
    }
    scores = {size: result.verdict.kept.score for size, result in results.items()}
    assert curve(results[80]) == pytest.approx(scores)


def test_a_size_that_the_model_cannot_take_is_left_off_the_curve(curve):
    result = select(X, target=Y, model=KNeighborsRegressor(15), method="summary", keep=80)
    assert list(curve(result)) == [80, 32]


def test_what_needs_action_comes_first_and_once(tmp_path):
    labels = (X[:, 0] > 0.5) ^ (np.arange(1000) % 20 == 0)
    table = pl.DataFrame(X).with_columns(serial=np.arange(1000) * 7, label=labels)
    result = select(table, model="knn", method="random", keep=100)
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    parts = "could be an identifier", "target looks wrong in", "Advice", "doubtful", "This run"
    assert [page.count(part) for part in parts] == [1] * 5
    assert sorted(parts, key=page.index) == list(parts)


def test_one_of_a_kind_is_not_plural():
    table = pl.DataFrame({"a": [1.5, None, 2.5], "label": ["x"] * 3})
    said = str(select(table, method="random", keep=2))
    assert "1 missing cell." in said
    assert "classification, 1 class " in said
    assert ": 1 row, " in str(select(table[:1], method="random", keep=1.0))
