"""Which files make up a table: it is read whole and right, or refused."""

import os
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from polars.testing import assert_frame_equal
from pyiceberg.catalog.sql import SqlCatalog

import object_store
from coresift import select
from coresift.cli import main
from file_jobs import refusal


def rows(start, count=5):
    numbers = np.arange(start, start + count)
    return pl.DataFrame({"row": numbers, "a": numbers % 7 / 2, "label": numbers % 2})


def read(table):
    return select(table, target="label", keep=1.0, method="random")


def put(path, table, kind="parquet"):
    path.parent.mkdir(parents=True, exist_ok=True)
    getattr(table, f"write_{kind}")(path)


def random_lake(folder, rng):
    """The committed rows, and whether the table has a log."""
    kind, names = [
        ("parquet", ["part-{}-c000.snappy.parquet", "00000{}_0", "20240101_abcde_{}", "{}.parq"]),
        ("csv", ["part-{}.csv"]),
        ("ndjson", ["part-{}.json"]),
        ("ipc", ["{}.arrow"]),
    ][rng.integers(4)]
    level = rng.choice(
        ["", "day={}/", "_day={}/", "y=1/day={}/", "202{}/", "HIVE_UNION_SUBDIR_{}/"]
    )
    committed = []
    for nth in range(rng.integers(2, 5)):
        committed.append(rows(10 * nth, rng.integers(2, 5)))
        place = folder / level.format(nth)
        put(path := place / rng.choice(names).format(nth), committed[-1], kind)
        for litter in rng.choice(
            ["_temporary/0/{}", ".{}.crc", ".hive-staging/{}", "{}._COPYING_"], 2
        ):
            put(rng.choice([place, folder]) / litter.format(path.name), rows(900), kind)
    for name in rng.choice(["_SUCCESS", "README.md", "LICENSE", "_metadata", "x_$folder$"], 2):
        (folder / name).write_text("about the table, and more\n")
    log = rng.choice([None] * 9 + ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
    if log:
        put(folder / log, rows(900), "ndjson")
    return pl.concat(committed), bool(log)


@pytest.mark.parametrize("seed", range(40))
def test_the_rows_read_are_the_rows_committed(bucket, seed):
    rng = np.random.default_rng(seed)
    committed, has_log = random_lake(bucket / "lake", rng)
    top = f"s3://{bucket.name}" if seed % 2 else str(bucket)
    name = top + rng.choice(["/lake", "/lake/", "/lake/**", "/lake/**/*", "/la*"])
    if has_log:
        with pytest.raises(ValueError, match=r"only its log|cannot read"):
            read(name)
    else:
        assert sorted(read(name).rows["row"]) == committed["row"].to_list()


def test_a_delta_table_gives_its_current_rows(bucket, capsys):
    path = bucket / "events"
    write_deltalake(path, rows(0, 40), partition_by="label")
    write_deltalake(path, rows(100, 40), mode="overwrite")
    write_deltalake(path, rows(200, 10), mode="append")
    DeltaTable(path).delete("row % 3 == 0")
    current = pl.concat([rows(100, 40), rows(200, 10)]).filter(pl.col("row") % 3 != 0)
    for name in (str(path), f"s3://{bucket.name}/events"):
        assert_frame_equal((first := read(name).rows).sort("row"), current)
        assert_frame_equal(read(name).rows, first)
        for inside in ("label=0", "*/*.parquet"):
            assert "a Delta table" in refusal(capsys, f"{name}/{inside}")
    assert "a Delta table" in refusal(capsys, *path.glob("*/*.parquet"))
    assert "a Delta table" in refusal(capsys, bucket)


def test_an_iceberg_table_gives_its_current_rows(tmp_path, capsys):
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.events", rows(0).to_arrow().schema)
    table.append(rows(0, 40).to_arrow())
    table.overwrite(rows(100, 40).to_arrow())
    table.delete("row < 110")
    metadata = Path(table.metadata_location.removeprefix("file://"))
    assert_frame_equal(read(metadata).rows.sort("row"), rows(110, 30))
    for folder in (metadata.parents[1], metadata.parents[1] / "data"):
        assert ".metadata.json" in refusal(capsys, folder)


def test_a_link_counts_once_and_a_broken_one_is_named(tmp_path, capsys):
    for year in (2024, 2025):
        put(tmp_path / f"{year}/part.parquet", rows(year * 10))
    (tmp_path / "latest").symlink_to("2025")
    (tmp_path / "2025/up").symlink_to("..")
    assert len(read(tmp_path).rows) == 10
    (tmp_path / "2026").symlink_to("unmounted")
    assert "2026" in refusal(capsys, tmp_path)


def test_files_that_are_left_out_and_splits_are_named(tmp_path):
    put(tmp_path / "train-0.parquet", rows(0))
    put(tmp_path / "train-1.parquet", rows(5))
    (tmp_path / "README.md").write_text("about")
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert "without 'README.md'" in str(read(tmp_path))
    put(tmp_path / "old/train-2.parquet", rows(10))
    with pytest.warns(UserWarning, match="old/train-2.parquet"):
        assert len(read(tmp_path).rows) == 10
    put(tmp_path / "test-0.parquet", rows(15))
    with pytest.warns(UserWarning, match="train and a test split"):
        read(f"{tmp_path}/*.parquet")


def test_one_object_needs_no_right_to_list(bucket):
    put(bucket / "a b/train.csv", rows(0), "csv")
    (bucket / object_store.NO_LISTING).touch()
    assert_frame_equal(read(f"s3://{bucket.name}/a b/train.csv").rows, rows(0))


def test_an_output_may_not_join_the_table(tmp_path, capsys):
    put(tmp_path / "0.csv", rows(0), "csv")
    put(tmp_path / "1.csv", rows(5), "csv")
    for option, name in (("-o", "kept.csv"), ("-o", "kept.parquet"), ("--previous", "history")):
        assert "next run would read it" in refusal(capsys, tmp_path, option, tmp_path / name)
    options = ["--method", "random", "-o", str(tmp_path / "_kept.csv")]
    assert main(["select", str(tmp_path), *options]) == 0


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_part_that_changes_or_is_damaged_stops_the_run(tmp_path, capsys, kind):
    folder = tmp_path / "the queue is empty"
    for nth in range(2):
        put(folder / f"{nth}.{kind}", rows(5 * nth), kind)
    result = select(folder, ignore="row", keep=1.0, method="random")
    put(folder / f"0.{kind}", rows(0).reverse(), kind)
    os.utime(folder / f"0.{kind}", (0, 0))
    with pytest.raises(ValueError, match="changed during the run"):
        len(result.rows)
    (folder / f"0.{kind}").write_bytes(b"row,a,label\n1,2,0\n2,3,1\n3,4" * (kind == "csv"))
    assert f"0.{kind}" in refusal(capsys, folder)
