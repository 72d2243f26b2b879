"""`previous`: selecting from a table that grows, batch by batch."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

from coresift import select
from coresift.cli import main
from coresift.jobs import lake
from coresift.learners import families, teaching

FIXTURE = Path(__file__).parent / "fixtures/previous-1/history.parquet"
ROWS, POOL = 12_000, 1200
X = np.random.default_rng(0).normal(size=(ROWS, 2)).round(3)
TABLE = pl.DataFrame(X, ["a", "b"]).with_columns(
    row=np.arange(ROWS), label=np.where(np.hypot(*X.T) > 2.2, "rare", "common")
)
QUICK = ["--ignore", "row", "--method", "random", "--keep", "50", "--holdout", "0"]


@pytest.fixture(autouse=True)
def small_pool(monkeypatch):
    monkeypatch.setattr(teaching, "TREES", 12)
    monkeypatch.setattr(families.Booster, "most_rounds", 8)
    monkeypatch.setattr(lake, "LEAST_STORED_ROWS", POOL)
    monkeypatch.setattr(lake, "WHOLE_FACTOR", 1)


def test_batches_of_different_regions_are_all_remembered(tmp_path):
    table, history = TABLE.sort("a"), tmp_path / "history.parquet"
    options = {"ignore": "row", "keep": 100, "holdout": 0, "method": "teacher", "n_jobs": 1}
    options |= {"model": (tree := DecisionTreeClassifier(random_state=0)), "scoring": "f1_macro"}
    earlier = None
    for batch in table.iter_slices(ROWS // 3):
        result = select(batch, previous=history, **options)
        earlier = select(batch.to_pandas(), previous=earlier, **options)
    assert len(pl.read_parquet(history)) < 1.3 * POOL
    sizes = {own["label"]: own["rows"] for own in result.to_dict()["classes"]}
    assert sizes == dict(table["label"].value_counts().rows())
    for kept, own in ((result.rows, result), (pl.from_pandas(earlier.rows), earlier)):
        assert_frame_equal(kept, table[own.positions])
        is_found = tree.fit(kept["a", "b"].to_numpy(), kept["label"]).predict(X) == "rare"
        for side in (X[:, 0] < -1, X[:, 0] > 1):
            assert is_found[side & (TABLE["label"] == "rare").to_numpy()].mean() > 0.7


def test_a_file_counts_once_and_its_cells_come_back_as_written(tmp_path, capsys):
    table = TABLE.with_columns(pl.col("row").cast(pl.String).str.zfill(6))
    options = [*QUICK, "--previous", str(tmp_path / "history"), "-o", str(tmp_path / "kept.csv")]
    for month, batch in zip(("09", "10"), table.iter_slices(ROWS // 2), strict=True):
        (folder := tmp_path / f"lake/month={month}").mkdir(parents=True)
        batch.write_csv(folder / "part.csv")
        assert main(["select", str(folder), *options]) == 0
    first = pl.read_csv(tmp_path / "kept.csv", infer_schema=False)
    assert set(first["month"]) == {"09", "10"}
    assert first["row"].is_in(table["row"].to_list()).all()
    capsys.readouterr()
    assert main(["select", str(tmp_path / "lake"), *options]) == 0
    assert "without 12,000 that are among those): 12,000 rows" in capsys.readouterr().err
    assert pl.read_csv(tmp_path / "kept.csv", infer_schema=False).equals(first)


def test_a_wrong_file_is_refused_and_left_alone(tmp_path, capsys):
    batch, other = tmp_path / "batch.parquet", tmp_path / "other.parquet"
    TABLE.write_parquet(batch)
    newer = {"coresift.previous": '{"version": 99}'}
    for metadata, message in ((None, "not written by --previous"), (newer, "upgrade coresift")):
        TABLE.write_parquet(other, metadata=metadata)
        before = other.read_bytes()
        assert main(["select", str(batch), *QUICK, "--previous", str(other)]) == 2
        assert message in capsys.readouterr().err
        assert other.read_bytes() == before
    new = str(tmp_path / "new.parquet")
    assert main(["select", str(batch), *QUICK, "--previous", new, "-o", new]) == 2
    assert "named for two outputs" in capsys.readouterr().err
    shutil.copy(FIXTURE, other)
    TABLE[1000:].drop("b").write_parquet(batch)
    assert main(["select", str(batch), *QUICK, "--previous", str(other)]) == 2
    assert "column 'b' is absent" in capsys.readouterr().err


def test_the_first_format_opens(tmp_path):
    """It holds a pool of the first 1,000 rows."""
    history = shutil.copy(FIXTURE, tmp_path)
    options = {"ignore": "row", "keep": 50, "method": "random", "holdout": 0}
    result = select(TABLE[1000:1100], previous=history, **options)
    assert result.to_dict()["input"]["rows"] == 1100
    assert result.rows["row"].to_list() == result.positions.tolist()
    assert (result.positions < 1000).sum() > 35


def total_rows(*arguments, **options):
    quick = {"ignore": "row", "keep": 50, "method": "random", "holdout": 0}
    return select(*arguments, **quick | options).to_dict()["input"]["rows"]


def test_the_first_format_still_recognises_its_files(tmp_path):
    folder = shutil.copytree(FIXTURE.parent.with_name("previous-1-files"), tmp_path / "old")
    for _ in range(2):
        assert total_rows(folder / "batch.csv", previous=folder / "history.parquet") == 300


def test_the_second_format_opens(tmp_path):
    folder = shutil.copytree(FIXTURE.parent.with_name("previous-2"), tmp_path / "old")
    history = folder / "history.parquet"
    assert total_rows(folder / "batch.csv", previous=history) == 300
    TABLE[300:400].select("label", "row", "b", "a").write_csv(path := tmp_path / "next.csv")
    result = select(path, previous=history, ignore="row", method="random", holdout=0)
    assert result.to_dict()["input"]["target"] == "label"
    assert result.rows["row"].to_list() == result.positions.tolist()


def test_a_corrected_file_replaces_its_rows_but_a_frame_has_no_name_to_go_by(tmp_path):
    corrected = TABLE.with_columns(TABLE["row"].clone().scatter(6001, 6002))
    for table in (TABLE, corrected):
        table.write_csv(path := tmp_path / "batch.csv")
        assert total_rows(path, previous=tmp_path / "files") == ROWS
    assert total_rows(TABLE, previous=tmp_path / "frames") == ROWS
    with pytest.raises(ValueError, match="would count twice"):
        total_rows(corrected, previous=tmp_path / "frames")


def test_a_result_does_not_need_its_file_again(tmp_path):
    TABLE[:500].write_csv(path := tmp_path / "batch.csv")
    first = select(path, ignore="row", method="random", holdout=0)
    TABLE[500:900].write_csv(path)
    assert total_rows(path, previous=first) == 900
    path.rename(other := tmp_path / "next.csv")
    assert total_rows(other, previous=first) == 900


def test_it_says_when_too_few_rows_are_stored(tmp_path):
    total_rows(TABLE[:6000], previous=(history := tmp_path / "history"))
    with pytest.raises(ValueError, match=r"holds 1,\d+ of the 6,000 earlier rows; keep fewer"):
        total_rows(TABLE[6000:], previous=history, keep=0.8)
    with pytest.warns(UserWarning, match="the latest batch is favoured"):
        total_rows(TABLE[6000:], previous=history, keep=0.4)


def test_the_batch_is_stored_although_the_reader_has_had_enough(tmp_path, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr("coresift.cli.select.write_kept", closed)
    monkeypatch.setattr("coresift.cli.discard_the_rest", lambda _: None)
    TABLE[:500].write_csv(path := tmp_path / "batch.csv")
    assert main(["select", str(path), *QUICK, "--previous", str(tmp_path / "history")]) == 0
    assert len(pl.read_parquet(tmp_path / "history")) == 500


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata", "+05:30"])
def test_a_pandas_frames_types_come_back(zone):
    days = pd.date_range("2024-01-01 08:00:00.25", periods=400, freq="7h", tz=zone)
    table = pd.DataFrame({"day": days, "wait": days - days[0], "y": np.sqrt(np.arange(400))})
    table["month"] = pd.period_range("1990-01", periods=400, freq="M")
    table["key"] = pd.array([None if nth % 3 else 2**60 + nth for nth in range(400)], "Int64")
    options = {"target": "y", "method": "random", "model": "ridge", "keep": 50, "holdout": 0}
    result = select(table[200:], previous=select(table[:200], **options), **options)
    pd.testing.assert_frame_equal(result.rows, table.iloc[result.positions].reset_index(drop=True))
