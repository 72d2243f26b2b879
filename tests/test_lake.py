"""Selecting from a lake through a bounded pool of its rows, here and on Dask."""

import threading
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import energy_distance
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from coresift import select
from coresift.files.lake import parts, readers
from coresift.jobs import lake
from coresift.jobs.lake import drawing
from coresift.learners import families, teaching
from coresift.problem.strata import stratified_order
from coresift.support import workers

ROWS, POOL = 20_000, 3000
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 2))
LABELS = np.where(np.hypot(*X.T) > 2.6, "rare", "common")
TABLE = pl.DataFrame(X, ["a", "b"]).with_columns(
    value=X[:, 0] * X[:, 1],
    label=LABELS,
    three=np.where(np.arange(ROWS) % 7000 == 0, "tiny", np.where(X[:, 0] > X[:, 1], "x", "y")),
    group=RNG.integers(400, size=ROWS),
    time=RNG.permutation(ROWS),
    mass=np.where(X[:, 0] > 0, 3.0, 1.0),
    must=np.arange(ROWS) % 1000 == 5,
)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.fixture(autouse=True)
def small_pool(monkeypatch):
    monkeypatch.setattr(teaching, "TREES", 12)
    monkeypatch.setattr(families.Booster, "most_rounds", 8)
    monkeypatch.setattr(parts, "PARTITION_ROWS", 4096)
    for name in ("LEAST_ROWS", "LEAST_STORED_ROWS", "MOST_ROWS"):
        monkeypatch.setattr(lake, name, POOL)


@pytest.fixture
def run(tmp_path):
    """Selects from parts that are sorted by the target, and checks the rows' positions."""

    def run(target="label", table=TABLE, suffix="parquet", files=4, **options):
        table = table.sort(target or "a", maintain_order=True)
        (folder := tmp_path / f"{len(list(tmp_path.iterdir()))}").mkdir()
        for nth, part in enumerate(table.iter_slices(-(-len(table) // files))):
            getattr(part, f"write_{suffix}")(folder / f"part.{nth}.{suffix}")
        roles = {"a", "b", target, *(own for own in options.values() if isinstance(own, str))}
        options = {"keep": 100, "n_jobs": 1, "holdout": 300, **options}
        options = options | {"model": options.get("model", TREE)} if target else options
        result = select(folder, target=target, ignore=set(table.columns) - roles, **options)
        assert result.rows["time"].equals(table["time"][result.positions])
        assert len(result._run.plan.problem) < 1.5 * POOL
        return result

    return run


def test_a_rare_class_is_learnt_from_sorted_parts(run):
    result = run(scoring="f1_macro")
    assert len(result.rows) == 100
    assert result.verdict.kept.score > result.verdict.random.score
    found = clone(TREE).fit(result.rows["a", "b"].to_numpy(), result.target).predict(X)
    assert f1_score(LABELS, found, pos_label="rare") > 0.7
    assert not result.verdict.is_whole
    record = result.to_dict()
    assert record["input"]["rows"] == ROWS
    assert {own["label"]: own["rows"] for own in record["classes"]} == dict(
        TABLE["label"].value_counts().rows()
    )
    assert f"Kept 100 of {ROWS:,} rows" in str(result)


def test_the_pool_stands_for_the_table_and_leans_to_hard_rows(run):
    result = run("value", model=DecisionTreeRegressor(random_state=0), method="teacher")
    target, truth = result._run.plan.problem.target, np.abs(TABLE["value"].to_numpy()).mean()
    sizes = np.abs(target.values)
    assert sizes.mean() > 1.15 * truth
    assert np.average(sizes, weights=target.stands_for) == pytest.approx(truth, rel=0.06)
    random = stratified_order(target, np.random.default_rng(0))[: target.random_rows]
    assert sizes[random].mean() == pytest.approx(truth, rel=0.08)
    assert sizes[result._run.plan.study.test].mean() == pytest.approx(truth, rel=0.15)


def test_rows_do_not_depend_on_the_files_their_format_or_the_threads(run):
    table = TABLE.with_columns(pl.col("a", "b").round(4))[:8000]
    first, *others = (
        run(table=table, method="teacher", holdout=0, **own).positions.tolist()
        for own in ({}, {"files": 7, "n_jobs": 2}, {"suffix": "csv", "files": 2})
    )
    assert others == [first, first]
    assert first != run(table=table, method="teacher", holdout=0, random_state=1).positions.tolist()


@pytest.mark.parametrize("method", ["random", "representatives", "teacher"])
def test_a_class_of_three_rows_is_kept_and_a_share_is_of_the_whole_table(run, method):
    result = run("three", method=method, keep=0.005, holdout=0)
    counts = dict(result.rows["three"].value_counts().rows())
    assert (len(result.rows), len(counts)) == (100, 3)
    assert method != "random" or counts["tiny"] == 1


@pytest.mark.parametrize("method", ["importance", "summary"])
def test_weights_stand_for_the_whole_table(run, method):
    result = run(method=method, weighted=True, weight_column="mass", keep=400, model="ridge")
    is_rare = (result.rows["label"] == "rare").to_numpy()
    assert result.weights.sum() == pytest.approx(TABLE["mass"].sum(), rel=0.1)
    rare = TABLE.filter(label="rare")["mass"].sum()
    assert result.weights[is_rare].sum() == pytest.approx(rare, rel=0.25)


def test_held_out_rows_are_of_other_groups_or_later(run):
    plan = run(group="group", always_keep="must", method="teacher")._run.plan
    groups = plan.problem.groups
    assert len(plan.study.test) > 200
    assert not np.isin(groups[plan.study.candidates], groups[plan.study.test]).any()
    result = run(time="time", always_keep="must", method="teacher")
    times, plan = result._run.plan.problem.times, result._run.plan
    assert times[plan.study.candidates].max() < times[plan.study.test].min()
    assert result.rows["must"].sum() == TABLE["must"].sum()
    assert result.rows["time"].max() > 0.9 * ROWS


def test_keep_auto_names_the_sample_that_it_matched(run):
    result = run(keep="auto", scoring="f1_macro", tolerance=0.1)
    assert result.selector.reference_.startswith("random sample of")
    assert len(result.rows) <= result.selector.curve_["size"][0]


def test_missing_targets_are_counted_in_every_part(run):
    table = TABLE.with_columns(pl.when(pl.col("group") > 0).then("label"))
    missing = table["label"].null_count()
    with pytest.raises(
        ValueError, match=f"missing in {missing} of 20,000 rows, first in data row 1;"
    ):
        run(table=table)
    result = run(table=table, method="random", drop_missing_target=True, holdout=0)
    assert result.to_dict()["input"]["rows"] == ROWS - missing


def test_summaries_merge_across_sorted_parts(run):
    def energy(result):
        kept, lines = result.rows["a", "b"].to_numpy(), ([1, 0], [0, 1], [1, 1], [1, -1])
        return sum(energy_distance(kept @ line, X @ line) ** 2 for line in lines)

    summary, random = run(False, keep=50), run(False, keep=50, method="random")
    assert energy(summary) < energy(random) / 3
    assert (summary.verdict.outcome, summary.verdict.rows) == ("better", ROWS)
    assert run(False, keep=50, weighted=True).weights.sum() == pytest.approx(ROWS)


def test_the_pool_holds_only_its_own_text(run):
    table = TABLE.with_columns(b=pl.col("time").cast(pl.String).str.zfill(100))
    text = run(table=table, method="random", holdout=0)._run.plan.lake.pool.cells["b"]
    held = text.to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size()
    assert held < 200 * len(text)


def test_padded_labels_are_classes(run):
    table = TABLE[:6000].with_columns(label=(pl.col("group") % 25).cast(pl.String).str.zfill(3))
    result = run(table=table, suffix="csv", method="random", model="ridge", holdout=0)
    assert len(set(result.target)) == 25
    assert "007" in result.target


def test_the_report_counts_the_whole_table(run, tmp_path):
    result = run(method="random")
    result.write_report(tmp_path / "page.html")
    assert f"100 of {ROWS:,} rows" in (tmp_path / "page.html").read_text()
    with pytest.raises(ValueError, match="too large"):
        result.explain()


@pytest.mark.parametrize("seed", range(5))
def test_even_chances_fill_the_smallest_groups_first(seed):
    sizes = np.random.default_rng(seed).integers(1, 1000, 8) ** 2 // 1000 + 1.0
    drawn = drawing.even_chances(sizes, 500) * sizes
    assert drawn.sum() == pytest.approx(min(500, sizes.sum()))
    assert drawn == pytest.approx(np.minimum(sizes, drawn.max()))


def test_dask_keeps_the_same_rows_when_a_worker_is_killed(run, cluster, monkeypatch):
    # The workers then score the rows too.
    monkeypatch.setattr(lake, "MOST_HELD_BYTES", 0)
    local, finished = run(method="teacher", files=8), workers._Cluster.run

    def with_a_death(self, jobs):
        for nth, outcome in enumerate(finished(self, jobs)):
            if nth == 1 and jobs[0].function is drawing._draw:
                cluster.workers[0].kill()
            yield outcome

    monkeypatch.setattr(workers._Cluster, "run", with_a_death)
    remote = run(method="teacher", files=8, scheduler=cluster.address)
    assert cluster.workers[0].poll() is not None
    assert_frame_equal(remote.rows, local.rows)


def test_an_unfit_cluster_is_refused_before_any_work(run, monkeypatch):
    from distributed import LocalCluster

    def version_on(found):
        """The cluster runs in other threads of this process."""
        real = metadata.Distribution.from_name

        def installed(name):
            if name != "coresift" or threading.current_thread() is threading.main_thread():
                return real(name)
            if found is None:
                raise metadata.PackageNotFoundError(name)
            return SimpleNamespace(version=found)

        return installed

    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.5)
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, threads_per_worker=1, **where) as cluster:
        with pytest.raises(OSError, match="has had no workers"):
            run(scheduler=cluster.scheduler_address)
        monkeypatch.setattr(workers, "CONNECT_SECONDS", 30)
        cluster.scale(1)
        for found, message in ((None, "has no coresift"), ("0.9", "has coresift 0.9; install")):
            with monkeypatch.context() as changed:
                changed.setattr(metadata.Distribution, "from_name", version_on(found))
                with pytest.raises(OSError, match=message):
                    run(scheduler=cluster.scheduler_address)
        monkeypatch.setattr(readers.os, "access", lambda path, _: "part.2" not in str(path))
        with pytest.raises(ValueError, match=r"worker at tcp.* cannot see .*part\.2"):
            run(scheduler=cluster.scheduler_address)
