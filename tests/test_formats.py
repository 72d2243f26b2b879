"""Formats are told by their content. Those that we do not read are named."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import os
import pickle
import sqlite3
import tarfile
import threading
import zipfile
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from sklearn.datasets import load_svmlight_file

from coresift.files.reading import TableFile, read_standard_input
from coresift.files.source import Hints
from file_jobs import refusal, saved, select, values

TABLE = pl.DataFrame({"x": np.arange(30) / 7, "n": np.arange(30) % 4, "y": ["é", "b"] * 15})
CSV = TABLE.write_csv().encode()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


CONTENTS = {
    "gzip": gzip.compress(CSV[:100]) + gzip.compress(CSV[100:]),
    "zstd": b"".join(pa.compress(own, "zstd", asbytes=True) for own in (CSV[:100], CSV[100:])),
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "lz4": pa.compress(CSV, "lz4", asbytes=True),
    "JSON Lines": TABLE.write_ndjson().encode(),
    "packed JSON Lines": gzip.compress(TABLE.write_ndjson().encode()),
    "Parquet": written(TABLE.write_parquet),
    "packed Parquet": gzip.compress(written(TABLE.write_parquet)),
    "Arrow": written(lambda file: TABLE.write_ipc(file, compression="zstd")),
    "Arrow stream": written(TABLE.write_ipc_stream),
    "workbook": written(TABLE.write_excel),
}


@pytest.mark.parametrize("kind", CONTENTS)
def test_the_name_does_not_matter(tmp_path, monkeypatch, kind):
    assert_frame_equal(values(saved(tmp_path / "table.csv", CONTENTS[kind])), TABLE)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(CONTENTS[kind])))
    assert_frame_equal(read_standard_input(Hints()).values(TABLE.columns), TABLE)


@pytest.mark.parametrize("kind", CONTENTS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, kind):
    with pytest.raises(ValueError, match="cannot read") as refused:
        values(saved(tmp_path / "table", CONTENTS[kind][:-21]))
    assert "encoding" not in str(refused.value)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=saved, args=(pipe, CONTENTS["Parquet"]), daemon=True).start()
    assert_frame_equal(values(pipe), TABLE)


@pytest.mark.parametrize("name", ["PAR1", "ORC", "BZh", "FEA1", "PK", "[mm]", "{a}", "RDX2", "<b>"])
def test_a_header_that_starts_like_another_format_is_text(tmp_path, name):
    assert values(saved(tmp_path / "in", name.encode() + CSV[1:])).columns[0] == name


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("train.csv", CSV)


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("train.csv"))


def database():
    with closing(sqlite3.connect(":memory:")) as base:
        base.execute("create table t (x)")
        return base.serialize()


FOREIGN = {
    "zip archive": written(zipped),
    "tar archive": written(tarred),
    "Avro": written(TABLE.write_avro),
    "NumPy array": written(lambda file: np.save(file, np.eye(3))),
    "NumPy archive": written(lambda file: np.savez(file, np.eye(3))),
    "pickle": pickle.dumps([1.5]),
    "SQLite": database(),
    "ORC": b"ORC\x11\0\0\n\x06",
    "HDF5": b"\x89HDF\r\n\x1a\n\0",
    "R data": gzip.compress(b"X\n\0\0\0\3"),
    "Stata": written(TABLE.to_pandas().to_stata),
    "one JSON document": TABLE.write_json(),
    "JSON document": '{\n "x": [1, 2],\n "y": [3, 4]\n}',
    "HTML": "<!DOCTYPE html>\n<html>Sign in</html>",
    "XML": '<?xml version="1.0"?>\n<a b="c"/>',
    "Git LFS": "version https://git-lfs.github.com/spec/v1\nsize 3\n",
    "binary file": np.random.default_rng(0).integers(200, size=900, dtype=np.uint8).tobytes(),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_another_format_is_named(tmp_path, kind):
    with pytest.raises(ValueError, match=f"it is .*{kind}.*, which coresift does not read"):
        values(saved(tmp_path / "in.csv", FOREIGN[kind]))


@pytest.mark.parametrize(
    "suffix", [".csv.gz", ".tsv.xz", ".jsonl.zst", ".ndjson", ".feather", ".arrow", ".pq"]
)
def test_what_is_written_is_read_again(tmp_path, suffix):
    outcome = select(saved(tmp_path / "in.csv", CSV), out := tmp_path / f"out{suffix}")
    assert_frame_equal(values(out), TABLE[outcome["positions"]])
    assert (b"0." in out.read_bytes()[:9]) == (suffix == ".ndjson")


def test_half_characters_get_one_warning(tmp_path):
    (path := tmp_path / "cut.jsonl").write_text('{"a": "\\ud83d"}\n' * 3)
    with pytest.warns(UserWarning, match="line 1 .* 2 more") as caught:
        assert TableFile(path, Hints()).stored_cells["a"].to_list() == ["\ufffd"] * 3
    assert len(caught) == 1


def test_json_keeps_true_apart_from_numbers(tmp_path):
    source = saved(tmp_path / "in", '{"a": 1.5, "b": 1}\n{"a": true, "b": 2.5}\n')
    assert values(source).rows() == [("1.5", 1), ("true", 2.5)]


def test_lists_are_passed_on_or_refused_early(tmp_path, capsys):
    table = TABLE.select(pl.concat_list("x", "n").alias("vector"), pl.all())
    source = saved(tmp_path / "in.jsonl", table.write_ndjson())
    assert_frame_equal(values(source), table)
    table.write_parquet(source := tmp_path / "in.parquet")
    rows = select(source, out := tmp_path / "out.jsonl", "--ignore", "vector")["positions"]
    assert_frame_equal(pl.read_ndjson(out), table[rows])
    for name in ("out.csv", "out.xlsx"):
        message = refusal(capsys, source, "-o", tmp_path / name, "--ignore", "vector")
        assert "column 'vector' (List(Float64)) cannot be written" in message


LIBSVM = "# a note\n-1\n+1 qid:4 0:2 7:0.50 # first\n\n-1 qid:5 7:1e-3 2000000000:1\n"


def test_libsvm_stays_sparse(tmp_path):
    table = TableFile(saved(tmp_path / "a9a", LIBSVM), Hints())
    assert table.matrix.toarray().tolist() == [[0, 0, 0], [2, 0.5, 0], [0, 0.001, 1]]
    assert table.values(["qid", "label"]).rows() == [(None, -1), (4, 1), (5, -1)]


def test_a_row_that_ends_in_a_time_is_no_libsvm(tmp_path):
    text = "5,1,2024-01-01 12:30\n3,7,2024-01-02 08:15\n"
    assert values(saved(tmp_path / "in", text)).shape == (2, 3)


@pytest.mark.parametrize(
    "cells", [({}, {}), ({"a": [{}]}, None), ({"a": True}, {"a": 1.5}), ([1.5], [False])]
)
def test_what_parquet_would_refuse_or_change_stays_json_text(tmp_path, cells):
    lines = [json.dumps({"meta": cell, "x": nth, "y": nth}) for nth, cell in enumerate(cells)]
    source = saved(tmp_path / "in", "\n".join(lines))
    select(source, output := tmp_path / "out.pq", "--ignore", "meta", keep=2)
    assert pl.read_parquet(output)["meta"].to_list() == [
        None if cell is None else json.dumps(cell) for cell in cells
    ]


def test_keys_that_lines_omit_keep_their_places(tmp_path):
    source = saved(tmp_path / "in", '{"a":1,"c":3,"y":0}\n{"b":2,"c":3}\n{"a":1,"b":2,"y":1}\n')
    assert values(source).columns == ["a", "b", "c", "y"]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl", "arrow"])
def test_a_name_that_polars_takes_for_a_pattern_is_a_name(tmp_path, suffix):
    names = ["u", "*", "^x.*$"] + ["", " "] * (suffix != "csv")
    table = pa.table({name: [f"{name}a", "b", "b", "b"] for name in names} | {"^y$": [0, 1, 0, 1]})
    pq.write_table(table, first := tmp_path / "first.parquet")
    select(first, source := tmp_path / f"in.{suffix}", keep="100%")
    for more in ([], ["--previous", tmp_path / "_history"], ["--previous", tmp_path / "_history"]):
        options = "--target", "^y$", "--ignore", "*", *more
        record = select(f"{source}*", last := tmp_path / "last.parquet", *options, keep="100%")
        assert (record["input"]["target"], record["input"]["features"]) == ("^y$", len(names) - 1)
        assert pq.read_table(last).to_pydict() == table.to_pydict()


def test_libsvm_rows_come_back_as_written_or_as_columns(tmp_path):
    source = saved(tmp_path / "a9a.gz", gzip.compress(LIBSVM.encode()))
    assert select(source, out := tmp_path / "out.libsvm", keep=3)["input"]["target"] == "label"
    assert out.read_text() == LIBSVM.partition("\n")[2].replace("\n\n", "\n")
    select(source, out := tmp_path / "out.parquet", keep=3)
    row = {"0": 2, "7": 0.5, "2000000000": 0, "qid": 4, "label": 1}
    assert pl.read_parquet(out).row(1, named=True) == row


def test_wide_libsvm_is_not_written_as_columns(tmp_path, capsys):
    rows = (f"{n % 2} " + " ".join(f"{n * 600 + k}:1" for k in range(600)) for n in range(20))
    source = saved(tmp_path / "in.svm", "\n".join(rows))
    assert "12,000 features are too many" in refusal(capsys, source)


def test_a_table_of_numbers_is_written_as_libsvm(tmp_path, capsys):
    table = TABLE.select("y", "n", pl.col("x").replace(1, None) + 0.1 + 0.2, last=0)
    source, out = saved(tmp_path / "in.csv", table.write_csv()), tmp_path / "out.libsvm"
    assert "column 'y' is String" in refusal(capsys, source, "--target", "n", "-o", out)
    select(source, out, "--target", "n", "--ignore", "y", keep=30)
    assert "so it lacks 'y'" in capsys.readouterr().err
    X, y = load_svmlight_file(out, zero_based=False)
    np.testing.assert_array_equal(np.c_[X.toarray(), y], table["x", "last", "n"].to_numpy())
    options = ["--target", "n", "--ignore", "y", "-o", out, "--weighted", "--method", "importance"]
    assert "no place for the rows' weights" in refusal(capsys, source, *options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:2\n\n0 1:3\n1 2:x\n0 1:1\n", "line 4 is not valid LibSVM"),
        ("1,2 1:2 2:1\n0 1:3\n", "LibSVM with several labels"),
        ('{"a": 1}\n\n{"a": \n', "line 3 is not valid JSON"),
        ('// rows\n{"a": 1}\n{"a": 2}\n', "line 1 is not valid JSON"),
        ("a,b\n1,x\0\n2,y\n", "line 2 holds a zero byte"),
        ('{"a": 1}\n[2]\n', "line 2 is not a JSON object"),
        ('{"a": {"b": 1}}\n{"a": {"b": 2}}\n', "column 'a' holds records"),
        ("@relation r\n@attribute a string\n@data\n'b\n", "line 4, a quote is never closed"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", "line 4, there are 2 values for 1"),
        ("@relation r\n@attribute a real\n@data\n{3 1}\n", "line 4, a sparse row"),
        ("@relation r\n@attribute a real\n@data\n1,{2}\n", "line 4, the row has a weight"),
        ("@relation r\n@attribute a real\n@data\n1\nb\n", "numeric, but data row 2 has 'b'"),
        ("@relation r\n@attribute a relational\n", "line 2, attribute 'a' has the type"),
        ("@relation r\n@attribute a date dd/MM\n@data\n01/13\n", "dd/MM, but data row 1"),
    ],
)
def test_a_broken_line_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        values(saved(tmp_path / "in", content))


def test_arff_escapes(tmp_path):
    text = r"""@relation 'a b'
        @attribute 'it\'s' {'a\\b', "c, \"d\"", '?', '50\%'} % a note
        @attribute text string
        @data
        'a\\b', 'x\ty\nz' % a note
        "c, \"d\"" '<null> \u00e9\101'
        '?', '007'
        ?, '?'
        {0 '50\%', 1 '{1}'}
    """
    assert values(saved(tmp_path / "in.arff", text)).to_dict(as_series=False) == {
        "it's": ["a\\b", 'c, "d"', "?", None, "50%"],
        "text": ["x\ty\nz", "<null> éA", "007", "?", "{1}"],
    }


@pytest.mark.parametrize(
    ("declared", "cell", "moment"),
    [
        ("", "2024-02-01T07:30:00", (2024, 2, 1, 7, 30)),
        ("dd/MM/yyyy", "01/02/2024", (2024, 2, 1)),
        ("MM.dd.yy", "01.02.24", (2024, 1, 2)),
        ("yyyyMMdd", "20240201", (2024, 2, 1)),
        (
            "\"yyyy-dd-MM'T'HH:mm:ss.SSSXXX\"",
            "2024-01-02T07:30:00.250+05:30",
            (2024, 2, 1, 2, 0, 0, 250_000),
        ),
        ("'EEE, d MMM yyyy h:mm a'", "'Thu, 1 Feb 2024 7:30 PM'", (2024, 2, 1, 19, 30)),
    ],
)
def test_arff_dates_are_read_as_declared(tmp_path, declared, cell, moment):
    text = f"@relation r\n@attribute at date {declared}\n@data\n{cell}\n?\n"
    assert values(saved(tmp_path / "in", text))["at"].to_list() == [
        datetime.datetime(*moment),
        None,
    ]
