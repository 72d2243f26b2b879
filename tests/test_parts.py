"""Reading a table from many files: folders, patterns, object stores and queries."""

import datetime
import json
import os

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import object_store
from coresift import select
from coresift.cli import main
from coresift.files.lake import parts

RNG = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "row": range(240),
        "a": RNG.normal(size=240).round(3),
        "town": RNG.choice(["New York", "a/b=c", "7", "Köln 100%"], 240),
        "year": pl.Series([2023, None, 2024] * 80),
        "label": RNG.choice(["no", "yes"], 240),
    }
)


def everything(table, **options):
    return select(table, keep=1.0, method="random", **options)


def write_parts(folder, frames, suffix=".parquet"):
    folder.mkdir(parents=True, exist_ok=True)
    for nth, frame in enumerate(frames):
        write = {".parquet": frame.write_parquet, ".csv": frame.write_csv}[suffix]
        write(folder / f"part.{nth}{suffix}")
    return folder


def error_of(capsys, *arguments):
    assert main(["select", *map(str, arguments)]) == 2
    return capsys.readouterr().err


@pytest.mark.parametrize("keys", [["label"], ["year", "town"]])
@pytest.mark.parametrize("writer", ["pandas", "pyarrow", "polars"])
def test_columns_in_folder_names_come_back(tmp_path, writer, keys):
    if writer == "pandas":
        frame = TABLE.to_pandas().astype({"year": "Int64"}).set_axis(np.arange(240) ** 2)
        frame.to_parquet(tmp_path, partition_cols=keys)
    elif writer == "pyarrow":
        pq.write_to_dataset(TABLE.to_arrow(), tmp_path, keys)
    else:
        TABLE.write_parquet(tmp_path, partition_by=keys)
    (tmp_path / "_SUCCESS").touch()
    write_parts(tmp_path / "_temporary", [TABLE])
    for name in (tmp_path, f"{tmp_path}/{'*=*/' * len(keys)}*.parquet"):
        result = everything(name, target="label")
        assert_frame_equal(result.rows.select(TABLE.columns).sort("row"), TABLE)
        assert result.to_dict()["input"]["features"] == 4
        assert result.target.tolist() == result.rows["label"].to_list()


def test_a_folders_column_is_the_default_target_only_if_the_table_ended_in_it(tmp_path):
    pq.write_to_dataset(TABLE.to_arrow(), tmp_path / "by year", ["year"])
    TABLE.to_pandas().to_parquet(tmp_path / "by label", partition_cols=["label"])
    for folder in tmp_path.iterdir():
        assert everything(folder).to_dict()["input"]["target"] == "label"


@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["007", "12"], ["007", "12"]),
        (["-1", "NULL"], [-1, None]),
        (["0.5", "2"], [0.5, 2.0]),
        (["False", "true"], [False, True]),
        (["2024-01-31", "2024-02-01"], [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)]),
    ],
)
def test_a_folders_value_keeps_its_spelling(tmp_path, names, values):
    for name in names:
        write_parts(tmp_path / f"run=1/lake/key={name}", [TABLE[:1]])
    rows = everything(tmp_path / "run=1/lake").rows
    assert rows.columns == [*TABLE.columns, "key"]
    assert rows["key"].to_list() == values


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_small_parts_give_the_rows_of_one_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(parts, "PARTITION_ROWS", 16)
    table = TABLE.with_columns(code=pl.col("row").cast(pl.String).str.zfill(3))
    one = write_parts(tmp_path / "one", [table], suffix) / f"part.0{suffix}"
    folder = write_parts(tmp_path / "many", [table[:0], *table.iter_slices(20)], suffix)
    options = ["--target", "label", "--method", "representatives", "--keep", "30", "--holdout", "0"]
    outputs = []
    ways = [[one], [folder], [folder / "part.*"], sorted(map(str, folder.iterdir()))]
    for names in ways[: 2 if suffix == ".csv" else None]:
        assert main(["select", *map(str, names), *options, "-o", str(tmp_path / "o.csv")]) == 0
        outputs.append((tmp_path / "o.csv").read_text())
    assert len(set(outputs)) == 1
    assert outputs[0].count(",0") >= 5


def test_types_that_differ_in_width_or_through_missing_cells_are_one_table(tmp_path):
    moment = datetime.datetime(2024, 1, 1, 0, 0, 0, 1)
    first = {
        "count": pa.array([1], pa.int8()),
        "share": pa.array([0.5], pa.float32()),
        "gaps": pa.array([3]),
        "note": pa.array([None], pa.float64()),
        "flag": pa.nulls(1),
        "kind": pa.array(["x"]).dictionary_encode(),
        "when": pa.array([moment.replace(microsecond=0)], pa.timestamp("ms")),
    }
    second = {"count": [2**40], "share": [0.1], "gaps": [0.5], "note": ["n"], "flag": [True]}
    second |= {"kind": ["y"], "when": [moment]}
    pq.write_table(pa.table(first), tmp_path / "1.parquet")
    pq.write_table(pa.table(dict(reversed(second.items()))), tmp_path / "2.parquet")
    assert everything(tmp_path, target="kind").rows.rows() == [
        (1, 0.5, 3, None, None, "x", moment.replace(microsecond=0)),
        (2**40, 0.1, 0.5, "n", True, "y", moment),
    ]


def test_unlike_parts_are_named(tmp_path, capsys):
    folder = write_parts(tmp_path / "absent", [TABLE, TABLE.drop("a")])
    assert f"absent in {folder / 'part.1.parquet'}" in error_of(capsys, folder)
    folder = write_parts(tmp_path / "text", [TABLE, TABLE.cast({"a": pl.String})])
    assert f"but String in {folder / 'part.1.parquet'}" in error_of(capsys, folder)
    (folder / "part.1.parquet").write_bytes(b"PAR1\x15 cut short")
    assert f"cannot read {folder / 'part.1.parquet'}" in error_of(capsys, folder)
    assert "there is no file" in error_of(capsys, tmp_path / "x*.parquet")


def test_a_lazy_frame_is_its_result(tmp_path):
    query = pl.scan_parquet(write_parts(tmp_path, TABLE.iter_slices(100))).filter(pl.col("a") > 0)
    options = {"keep": 20, "method": "representatives", "holdout": 0}
    assert_frame_equal(select(query, **options).rows, select(query.collect(), **options).rows)
    with pytest.raises(ValueError, match=r"cannot read the LazyFrame.*nothing"):
        select(query.select("nothing"))


def test_an_object_store_gives_the_rows_of_a_folder(bucket, tmp_path):
    pq.write_to_dataset(TABLE.to_arrow(), bucket / "hive.parquet", ["year", "town"])
    write_parts(bucket / "text/day=1", TABLE.iter_slices(120), ".csv")
    TABLE.write_parquet(bucket / "one.parquet")
    for name in ("hive.parquet", "hive.parquet/*/*/*.parquet", "text/", "one.parquet"):
        remote = everything(f"s3://{bucket.name}/{name}")
        assert_frame_equal(remote.rows, everything(f"{bucket}/{name}").rows)
        assert remote.to_dict()["input"]["name"].startswith(f"s3://{bucket.name}")


def test_credentials_stay_out_of_all_output(bucket, tmp_path, capsys, monkeypatch):
    TABLE.write_parquet(bucket / "one.parquet")
    address = f"s3://{bucket.name}/one.parquet"
    record, page = tmp_path / "out.json", tmp_path / "out.html"
    options = ["--method", "random", "--holdout", "0", "--json", record, "--report", page]
    assert main(["select", address, *map(str, options)]) == 0
    said = capsys.readouterr().err + record.read_text() + page.read_text()
    assert address in json.loads(record.read_text())["command"]
    assert "there is no file" in error_of(capsys, f"s3://{bucket.name}/none.parquet")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "WRONGKEYID")
    said += (refusal := error_of(capsys, f"s3://other{bucket.name}/lake/"))
    assert "403" in refusal
    for secret in (object_store.KEY, object_store.SECRET, object_store.TOKEN, "WRONGKEYID"):
        assert secret not in said


def test_a_signed_address_is_shown_without_its_signature(bucket, tmp_path, capsys):
    TABLE.write_parquet(bucket / "one.parquet")
    address = f"{os.environ['AWS_ENDPOINT_URL']}/{bucket.name}/one.parquet?signature="
    options = ["--method", "random", "--holdout", "0", "--json", str(tmp_path / "out.json")]
    assert main(["select", address + object_store.SIGNATURE, *options]) == 0
    said = capsys.readouterr().err + (tmp_path / "out.json").read_text()
    said += error_of(capsys, address + object_store.SIGNATURE + "x")
    assert "one.parquet" in said
    assert object_store.SIGNATURE not in said
