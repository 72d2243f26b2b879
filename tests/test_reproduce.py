"""The experiment runner: resuming, failing, Dask, and what it reports."""

import json
import os
import socket

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from coresift import __version__, reproduce
from coresift.cli import main
from coresift.papers.gsgp.statistics import friedman, summarise
from coresift.support import workers
from processes import running, wait_until

X, Y = make_classification(200, 6, n_informative=4, random_state=0)
LEFT_OUT = ("surrounding", "remoteness", "nonlinearity", "proximity+tsne", "regcnn")


class FirstRows(BaseEstimator):
    def __init__(self, keep=1):
        self.keep = keep

    def fit(self, X, y):
        if "BROKEN" in os.environ:
            raise RuntimeError("<b>broken | today")
        self.sample_indices_ = np.arange(self.keep)
        return self


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for task, (inputs, target) in {
        "classification": (X, Y),
        "regression": make_friedman1(40, 5, random_state=0),
    }.items():
        (folder / task).mkdir()
        pl.DataFrame(inputs).with_columns(target=target).write_parquet(
            folder / task / "own.parquet"
        )
    return folder


@pytest.fixture(scope="module")
def command(tables):
    return [
        *("reproduce", "gsgp", "--datasets", "own,keijzer-6", "--runs", "2", "--removed", "25"),
        *(
            "--methods",
            "proximity,surrounding,remoteness,nonlinearity,proximity+tsne,random,regcnn",
        ),
        *("--data-dir", str(tables), "--out"),
    ]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert main([*command, str(out), "--jobs", "1"]) == 0
    return out


@pytest.fixture
def shorter(command):
    return [own if "tsne" not in own else "proximity,random" for own in command]


def scores(out, left_out=()):
    results = pl.read_parquet(out / "results.parquet").drop("seconds")
    return results.filter(~pl.col("method").is_in(list(left_out)))


def finished(out):
    return list(out.glob("pending/results/*.parquet"))


def test_the_gsgp_report(unbroken):
    results, report = scores(unbroken), (unbroken / "report.md").read_text("utf-8")
    assert len(results) == 2 * (8 + 7)
    assert set(results.filter(dataset="own", removed=25)["size"]) == {24}
    assert len(pl.read_parquet(unbroken / "selections.parquet")) == 2 * (7 + 6)
    ours = results.filter(dataset="keijzer-6", method="surrounding")["test_rmse"].median()
    assert f"{ours:#.4g} (0.477) |" in report
    for figure in ("figure-5", "figure-6", "figure-7", "figure-8-none", "random-removal"):
        assert (unbroken / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert f"({figure}.png)" in report


def test_a_killed_run_resumes_to_the_same_scores(shorter, unbroken, tmp_path):
    with running("coresift", *shorter, tmp_path, "--jobs", 2) as process:
        wait_until(lambda: len(finished(tmp_path)) >= 4, process)
    before = pl.read_parquet(finished(tmp_path))
    assert len(before) < 12
    assert main([*shorter, str(tmp_path), "--jobs", "1"]) == 0
    assert scores(tmp_path).equals(scores(unbroken, LEFT_OUT))
    assert set(before["seconds"]) < set(pl.read_parquet(tmp_path / "results.parquet")["seconds"])


def test_dask_gives_the_same_scores_when_a_worker_is_killed(shorter, unbroken, cluster, tmp_path):
    with running("coresift", *shorter, tmp_path, "--scheduler", cluster.address) as process:
        wait_until(lambda: len(finished(tmp_path)) >= 4, process)
        cluster.workers[0].kill()
        assert process.wait(300) == 0
    assert scores(tmp_path).equals(scores(unbroken, LEFT_OUT))


def test_an_absent_scheduler_is_named(command, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert main([*command, str(tmp_path), "--scheduler", address]) == 2
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err


def test_a_process_that_dies_loses_only_its_own_job():
    jobs = [workers.Job(abs, (-n,)) for n in range(6)]
    jobs[3] = workers.Job(os._exit, (1,))
    with workers.open_workers(None, 2) as pool:
        outcomes = dict(pool.run(jobs))
    assert outcomes.pop(3).kind == "Crash"
    assert outcomes == {n: n for n in (0, 1, 2, 4, 5)}


@pytest.fixture
def evocore(tables, tmp_path):
    defaults = {
        "datasets": ["own"],
        "methods": ["omp", ("mine", FirstRows())],
        "runs": 2,
        "n_jobs": 1,
    }
    return lambda **changes: reproduce(
        "evocore", tmp_path, **{"data_dir": tables, **defaults, **changes}
    )


def test_a_method_of_ones_own_follows_the_published_protocol(evocore, tmp_path):
    results = evocore(figures="svg")
    assert set(results["method"]) == {"mine", "omp-features", "omp-model", "whole"}
    expected = []
    for train, test in list(StratifiedKFold(10).split(X, Y))[:2]:
        scaled = StandardScaler().fit(X[train]).transform(X)
        model = RidgeClassifier().fit(scaled[train[:18]], Y[train[:18]])
        expected.append(f1_score(Y[test], model.predict(scaled[test]), average="weighted"))
    assert results.filter(method="mine")["test_f1"].to_list() == expected
    line = f"| mine | 2 | 18.0 ± 0.0 | {np.mean(expected):.3f} ± {stats.sem(expected):.3f} |"
    assert line in (tmp_path / "report.md").read_text("utf-8")
    assert "<svg" in (tmp_path / "other-tables.svg").read_text("utf-8")


def test_a_failing_cell_is_recorded_and_tried_again(evocore, tmp_path, monkeypatch):
    monkeypatch.setenv("BROKEN", "1")
    first = evocore()
    assert set(first.drop_nulls("error")["method"]) == {"mine"}
    assert r"RuntimeError: \<b\>broken \| today" in (tmp_path / "report.md").read_text("utf-8")
    monkeypatch.delenv("BROKEN")
    second = evocore()
    assert second["error"].null_count() == 8
    assert second.filter(method="whole").equals(first.filter(method="whole"))


def test_a_search_that_was_cut_short_is_marked(evocore, tmp_path):
    evocore(methods=["evocore"], runs=1, max_time=1e-6)
    assert "| evocore-paper † | 1 |" in (tmp_path / "report.md").read_text("utf-8")


def test_other_settings_are_refused_and_more_cells_need_extend(evocore, tmp_path):
    evocore()
    (tmp_path / "classification").mkdir()
    pl.DataFrame(X + 1).with_columns(target=Y).write_parquet(
        tmp_path / "classification/own.parquet"
    )
    for change, message in [
        ({"random_state": 1, "extend": True}, "seed was 0 and is now 1"),
        ({"data_dir": tmp_path}, "table own was"),
        ({"methods": ["omp", ("mine", FirstRows(5))]}, "method mine was"),
        ({"runs": 3}, "runs was 2 and is now 3.* extend=True"),
        ({"methods": ["best"]}, "no method 'best'"),
    ]:
        with pytest.raises(ValueError, match=message):
            evocore(**change)
    assert len(evocore(runs=3, methods=["random"], extend=True)) == 8 + 4
    record = json.loads((tmp_path / "settings.json").read_text())
    (tmp_path / "settings.json").write_text(json.dumps({**record, "format_version": 99}))
    with pytest.raises(ValueError, match="is in format 99"):
        evocore()


def test_our_own_methods_are_compared_with_random_removal_at_each_level(tables, tmp_path):
    methods = ["representatives", "teacher", ("summary", FirstRows()), "random"]
    settings = {"datasets": ["own"], "runs": 1, "data_dir": tables, "n_jobs": 1}
    results = reproduce("gsgp", tmp_path, methods=methods, removed=[75], **settings)
    assert results["size"].sort().to_list() == [8, 8, 8, 8, 32]
    rmse = dict(results.select("method", "test_rmse").rows())
    ratios = [rmse["teacher"] / rmse[other] for other in ("whole", "random")]
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "| teacher | 1 | 75 | {:.3f} | {:.3f} |".format(*ratios) in report.split("more rows")[1]
    assert f"Every cell comes from coresift {__version__}." in report


def test_deep_cuts_and_generated_problems_are_reported_apart(tables, tmp_path):
    settings = {"datasets": ["own", "keijzer-6"], "runs": 1, "data_dir": tables, "n_jobs": 1}
    results = reproduce("gsgp", tmp_path, methods=["random"], removed=[10, 75], **settings)
    rmse = results.pivot("removed", index="dataset", values="test_rmse").sort("dataset")
    slight, deep = rmse["10"] / rmse["0"], rmse["75"] / rmse["0"]
    papers, beyond = (tmp_path / "report.md").read_text("utf-8").split("more rows")
    assert f"| random | 2 | 10 | {stats.gmean(slight):.3f} |" in papers
    assert f"| random | 2 | 75 | {stats.gmean(deep):.3f} |" in beyond
    assert f"| random | 1 | 75 | {deep[1]:.3f} |" in beyond.split("generated")[1]


def test_the_friedman_test_on_a_unanimous_ranking():
    rows = [
        (f"t{n}", method, 25, 0, 9, n + rank + 1.0, None)
        for n in range(10)
        for rank, method in enumerate("abcd")
    ]
    columns = ["dataset", "method", "removed", "run", "size", "test_rmse", "error"]
    test = friedman(summarise(pl.DataFrame(rows, columns, orient="row")), list("abcd"))
    assert test.mean_ranks == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert test.p == pytest.approx(stats.chi2.sf(30, 3))
    # Demšar's table gives 2.569 for four methods.
    assert test.critical_difference == pytest.approx(2.569 * (20 / 60) ** 0.5, rel=1e-3)
    assert test.nemenyi["a"]["c"] < 0.05 < test.nemenyi["a"]["b"]
