"""`coresift.select`, its `Result`, and the command line's outputs for scripts."""

import io
import json
import pickle
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1, make_moons
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from coresift import Selection, Selector, score_rows, select
from coresift.cli import main

SCHEMA = json.loads((Path(__file__).parents[1] / "docs/schema-1.json").read_bytes())
X, Y = make_moons(900, noise=0.2, random_state=0)
FRAME = pd.DataFrame(
    {
        "a": X[:, 0].round(4),
        "b": np.where(np.arange(900) % 31, X[:, 1].round(4), np.nan),
        "shop": [None if n % 50 == 0 else f"<b>{n % 3}" for n in range(900)],
        "day": pd.date_range("2020-01-01", periods=900),
        "label": np.where(Y, "up", "<i>down"),
    },
    index=np.arange(900)[::-1] * 2,
)


class Lowest(Selector):
    def choose(self, problem, context):
        return Selection(problem.features[:, 0].argsort()[:60])


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("in.csv", index=False)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("--keep 60", {"keep": 60}),
        (
            "--keep auto --tolerance 50% --seed 3",
            {"keep": "auto", "tolerance": 0.5, "random_state": 3},
        ),
        ("--method teacher --time day", {"method": "teacher", "time": "day"}),
    ],
)
@pytest.mark.usefixtures("small_models", "short_searches")
def test_select_and_the_command_line_agree(run, options, parameters):
    status, out, _ = run(f"select in.csv --model svm --ignore shop --json out.json {options}")
    record = json.loads(Path("out.json").read_bytes())
    jsonschema.validate(record, SCHEMA)
    assert (status, record["command"].split()[:3]) == (0, ["coresift", "select", "in.csv"])
    assert (
        pd.read_csv(io.StringIO(out))["a"].tolist() == FRAME["a"].iloc[record["positions"]].tolist()
    )
    for table in (Path("in.csv"), FRAME, pl.from_pandas(FRAME)):
        result = select(table, model="svm", ignore="shop", **parameters)
        jsonschema.validate(ours := result.to_dict(), SCHEMA)
        assert ours["positions"] == result.positions.tolist() == record["positions"]
        assert ours["verdict"]["kept"]["score"] == record["verdict"]["kept"]["score"]
        assert list(result.rows["a"]) == FRAME["a"].iloc[result.positions].tolist()


def test_the_schema_refuses_a_record_that_lacks_a_field():
    record = select(X, target=Y, model="knn", method="random").to_dict()
    del record["verdict"]["kept"]["interval"]
    with pytest.raises(jsonschema.ValidationError, match="interval"):
        jsonschema.validate(record, SCHEMA)


@pytest.mark.usefixtures("small_models", "short_searches")
def test_rows_come_back_in_their_own_container():
    result = select(FRAME, model="knn", method="representatives")
    pd.testing.assert_frame_equal(result.rows, FRAME.iloc[result.positions])
    assert (result.weights, result.target.tolist()) == (None, result.rows["label"].tolist())
    given = select(X, target=Y, model=KNeighborsClassifier(1), always_keep=[7], weight_column=Y + 1)
    np.testing.assert_array_equal(given.rows, X[given.positions])
    np.testing.assert_array_equal(given.weights, Y[given.positions] + 1)
    assert 7 in given.positions
    joined, apart = select(np.c_[X, Y], model="knn"), select((X, Y), model="knn")
    assert joined.positions.tolist() == apart.positions.tolist()


@pytest.mark.usefixtures("short_searches")
def test_a_pipeline_sees_the_users_own_frame():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["shop"]), ("passthrough", ["a"])
    )
    model = make_pipeline(columns, LogisticRegression())
    result = select(FRAME, model=model, method="teacher", keep=200)
    assert result.verdict.model == "LogisticRegression"
    assert result.verdict.kept.score > 0.6


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"target": "cost"}, "no column 'cost'"),
        ({"target": "b"}, "drop_missing_target=True leaves"),
        ({"target": Y[:9]}, "has 9"),
        ({"tolerance": 0.1}, "^tolerance is only for keep='auto'"),
        ({"keep": "auto", "method": "smits"}, "needs the method auto"),
        ({"method": "best"}, "method must be one of"),
        ({"holdout": 2.5}, "holdout=2.5 is impossible"),
        ({"model": dict}, "must make a scikit-learn estimator"),
    ],
)
def test_a_mistake_is_named_in_pythons_terms(parameters, message):
    with pytest.raises(ValueError, match=message):
        select(FRAME, **parameters)


@pytest.mark.usefixtures("small_models", "short_searches")
def test_a_result_prints_writes_and_pickles(tmp_path, capsys):
    result = select(FRAME, model="knn", keep="auto", tolerance=1.0, ignore=["shop", "day"])
    assert capsys.readouterr() == ("", "")
    assert str(result.verdict) in str(result)
    assert "&lt;i&gt;down" in result._repr_html_()
    result.write_json(tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_bytes()) == result.to_dict()
    result.write_report(tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    for part in (
        "The race",
        "Size against",
        "kept by class",
        "most doubtful",
        "scikit-learn",
        "seed",
    ):
        assert part in page
    assert "<i>" not in page + result._repr_html_()
    copy = pickle.loads(pickle.dumps(result))
    assert (str(copy), copy.to_dict(), len(copy.rows)) == (
        str(result),
        result.to_dict(),
        len(result.rows),
    )
    with pytest.raises(ValueError, match="without its table"):
        copy.explain()


@pytest.mark.usefixtures("short_searches")
def test_every_row_is_explained(run):
    FRAME.assign(pin=np.arange(900) == 5).to_csv("in.csv", index=False)
    run(
        "select in.csv --model svm --method teacher --always-keep pin "
        "--explain why.csv --json o.json"
    )
    why, record = pl.read_csv("why.csv"), json.loads(Path("o.json").read_bytes())
    assert why["position"].to_list() == list(range(900))
    assert why.filter("kept")["position"].to_list() == record["positions"]
    assert why["stage"][5] == "always kept"
    assert {"start", "round 1", "round 9"} < set(why.filter("kept")["stage"])
    assert dict(why.filter(kept=False)["stage"].value_counts().rows()) == {
        "held out": 180,
        "dropped": 675,
    }
    assert (why["predicted"] == why["target"]).mean() > 0.9


@pytest.mark.usefixtures("small_models", "short_searches")
def test_quiet_standard_input_and_logs(run, monkeypatch):
    status, out, err = run("select in.csv --model knn --keep auto --tolerance 1")
    assert (status, "\r" in err, "%|" in err, err.count("\n") < 30) == (0, False, False, True)
    FRAME.to_parquet("in.parquet", index=False)
    for name in ("in.csv", "in.parquet"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
        status, piped, err = run("select - --model knn --keep auto --tolerance 1 --quiet")
        assert (status, err) == (0, "")
        assert pl.read_csv(io.StringIO(piped))["a"].equals(pl.read_csv(io.StringIO(out))["a"])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    assert "standard input" in run("select - --quiet")[2]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Verdict 100%|" in run("select in.csv --model knn --method random")[2]


@pytest.mark.usefixtures("short_searches")
def test_worse_rows_can_fail_a_script(run):
    line = "select in.csv --model knn --method test_select:Lowest"
    (status, out, _), (failed, same, _) = run(line), run(f"{line} --fail-if-worse")
    assert (status, failed, out) == (0, 3, same)
    assert run("select in.csv --model knn --ignore day --ignore shop --fail-if-worse")[0] == 0
    assert "needs a verdict" in run(f"{line} --fail-if-worse --holdout 0")[2]
    assert "two outputs" in run(f"{line} -o a.csv --explain a.csv")[2]
    assert "it is the input" in run(f"{line} --json in.csv")[2]


def test_compare_writes_json(run):
    run("compare in.csv --model knn --methods smits --keep 50 --cv 2 --json out.json --quiet")
    jsonschema.validate(record := json.loads(Path("out.json").read_bytes()), SCHEMA)
    assert [own["method"] for own in record["results"]] == ["random", "smits", "whole table"] * 2


@pytest.mark.parametrize("estimator", [None, LogisticRegression(C=100)])
def test_changed_labels_are_the_most_doubtful(estimator):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1500, 3))
    is_changed = rng.random(1500) < 0.04
    labels = np.array(list("abc"))[(points.argmax(axis=1) + is_changed) % 3]
    scores = score_rows(points, labels, estimator=estimator)
    assert is_changed[scores["doubt"].arg_sort(descending=True)[: is_changed.sum()]].mean() > 0.8
    assert ((scores["doubt"] > 0.5) == (scores["predicted"] != pl.Series(labels))).all()
    assert scores.equals(score_rows(points, labels, estimator=estimator, n_jobs=1))


def test_a_wild_target_is_doubtful_only_where_targets_are_usually_exact():
    points, y = make_friedman1(2000, 5, random_state=0)
    is_noisy = points[:, 4] > 0.5
    y += is_noisy * np.random.default_rng(0).normal(0, 12, 2000)
    y[wild := np.flatnonzero(points[:, 4] < 0.3)[0]] += 15
    scores = score_rows(points, y)
    assert scores["doubt"][int(wild)] > scores["doubt"].quantile(0.99)
    assert scores["difficulty"][int(wild)] < scores["difficulty"].quantile(0.95)
    np.testing.assert_allclose(scores["difficulty"], np.abs(y - scores["predicted"].to_numpy()))
    assert len(score_rows(points[:2], [0.5, 1.5], estimator=Ridge())) == 2
