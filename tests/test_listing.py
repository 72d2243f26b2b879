"""Which files make up a table: it is read whole and right, or refused."""

import json
import os
import re
import struct
import warnings
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from polars.testing import assert_frame_equal
from pyiceberg.catalog.sql import SqlCatalog
from pyroaring import BitMap64

import object_store
from coresift import select
from coresift.cli import main
from coresift.files.lake import assembly, parts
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


def test_delta_columns_are_found_under_their_physical_names(tmp_path):
    table = rows(0, 6).with_columns(town=pl.lit("a/b %"), more=pl.struct(inner="a"))
    settings = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path, table, partition_by="town", configuration=settings)
    # Renaming and adding a column only change the log.
    entries = map(json.loads, (tmp_path / f"_delta_log/{0:020}.json").read_text().splitlines())
    [entry] = [own for own in entries if "metaData" in own]
    schema = json.loads(entry["metaData"]["schemaString"].replace('"name":"a"', '"name":"b"'))
    physical = {"delta.columnMapping.id": 99, "delta.columnMapping.physicalName": "col-99"}
    schema["fields"].append({"name": "a", "type": "long", "nullable": True, "metadata": physical})
    entry["metaData"]["schemaString"] = json.dumps(schema)
    entry["metaData"]["configuration"]["delta.columnMapping.maxColumnId"] = "99"
    (tmp_path / f"_delta_log/{1:020}.json").write_text(json.dumps(entry))
    kept = select(tmp_path, target="label", ignore="more", keep=1.0, method="random").rows
    assert_frame_equal(kept, table.rename({"a": "b"}).with_columns(a=pl.lit(None, pl.Int64)))


def test_a_deletion_vector_removes_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PARTITION_ROWS", 4)
    path, settings = tmp_path / "a b", {"delta.enableDeletionVectors": "true"}
    write_deltalake(
        path,
        rows(0, 20).with_columns(town=pl.lit("c %")),
        partition_by="town",
        configuration=settings,
    )
    options = {"target": "label", "method": "random", "keep": 1.0, "previous": tmp_path / "history"}
    select(path, **options)
    entries = map(json.loads, (path / f"_delta_log/{0:020}.json").read_text().splitlines())
    [added], deleted = [own["add"] for own in entries if "add" in own], [0, 3, 4, 11]
    bitmap = struct.pack("<I", 1681511377) + BitMap64(deleted).serialize()
    (path / "vector.bin").write_bytes(
        b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    vector = {"storageType": "p", "pathOrInlineDv": (path / "vector.bin").as_uri(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(deleted)}
    changes = (
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector}},
    )
    (path / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, changes)))
    assert select(path, **options).rows["row"].to_list() == [
        own for own in range(20) if own not in deleted
    ]


def test_dask_workers_read_logged_tables_where_they_lie(tmp_path, monkeypatch):
    from distributed import LocalCluster

    write_deltalake(path := tmp_path / "events", rows(0, 20))
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri())
    catalog.create_namespace("shop")
    (table := catalog.create_table("shop.events", rows(0).to_arrow().schema)).append(
        rows(0, 20).to_arrow()
    )
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, threads_per_worker=1, **where) as cluster:
        monkeypatch.setattr(assembly.tempfile, "TemporaryDirectory", None)
        for name in (path, table.metadata_location.removeprefix("file://")):
            options = {"keep": 1.0, "method": "random", "scheduler": cluster.scheduler_address}
            assert_frame_equal(select(name, **options).rows, rows(0, 20))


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


def test_files_without_rows_are_left_out_and_named(tmp_path):
    put(tmp_path / "train-0.parquet", rows(0))
    put(tmp_path / "train-1.parquet", rows(5))
    (tmp_path / "README.md").write_text("a,b\nc,d\n")
    (tmp_path / "notes.txt").write_text("Made in May, by hand.\nDo not edit.\n")
    (tmp_path / "schema.json").write_text('{\n "row": 1,\n "a": 2,\n "label": 3\n}\n')
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert "without 'README.md', 'notes.txt', 'schema.json'" in str(read(tmp_path))


@pytest.mark.parametrize(
    ("name", "kind"),
    [("b.csv", "csv"), ("b.txt", "csv"), ("b.json", "ndjson"), ("old/b.parquet", "parquet")],
)
def test_a_folder_is_not_read_in_part(tmp_path, capsys, name, kind):
    put(tmp_path / "a.parquet", rows(0))
    put(tmp_path / name, rows(5, 3), kind)
    first, second = re.findall(r"'(\S*\*\S*)'", refusal(capsys, tmp_path))
    assert (len(read(first).rows), len(read(second).rows)) == (5, 8 if "/" in name else 3)


@pytest.mark.parametrize(
    "names",
    [
        ["train-00000-of-00002.csv", "train-00001-of-00002.csv", "test-00000-of-00001.csv"],
        ["split=train/1.csv", "split=train/2.csv", "split=dev/1.csv"],
        ["TrainSet1.csv", "TrainSet2.csv", "TestSet.csv"],
        ["part1.csv", "part2.csv", "holdout.csv"],
    ],
)
def test_splits_are_not_merged(tmp_path, capsys, names):
    for nth, name in enumerate(names):
        put(tmp_path / name, rows(5 * nth), "csv")
    [pattern] = re.findall(r"as in '(.*)'", refusal(capsys, tmp_path))
    assert read(pattern).rows["row"].to_list() == list(range(10))
    paths = sorted(tmp_path / name for name in names)
    assert "test split" in refusal(capsys, *paths)
    with pytest.warns(UserWarning, match="read as one table"):
        assert len(read(paths[::-1]).rows) == 15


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
