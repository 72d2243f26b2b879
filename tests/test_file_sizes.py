"""A small file that unpacks to more than fits is refused."""

import gzip

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from file_jobs import saved, values

LONG = "x" * 10**5
TEXTS = pa.table({"text": pa.chunked_array([[LONG] * 50] * 20)})
WRITERS = {
    "repeated text": lambda path: pq.write_table(TEXTS, path),
    "repeated text by polars": lambda path: pl.DataFrame(TEXTS).write_parquet(path),
    "plain text": lambda path: pq.write_table(TEXTS, path, use_dictionary=False),
    "lists": lambda path: pq.write_table(
        pa.table({"v": pa.chunked_array([pa.array([[True] * 10**5])] * 110)}), path
    ),
    "Arrow": lambda path: feather.write_feather(TEXTS, path),
    "gzip": lambda path: saved(path, gzip.compress(b"1,2\n" * 10**6, 1) * 10),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_it_is_refused(tmp_path, monkeypatch, kind):
    WRITERS[kind](path := tmp_path / "small")
    monkeypatch.setattr("coresift.support.memory.free_bytes", lambda: 8 * 10**7)
    with pytest.raises(ValueError, match=r"would need 0\.\d GB of memory"):
        values(path)


@pytest.mark.parametrize("table", [pa.table({}), pa.table({"a": pa.array([], pa.string())})])
def test_a_parquet_file_without_rows_is_empty(tmp_path, table):
    pq.write_table(table, path := tmp_path / "in.parquet")
    with pytest.raises(ValueError, match="is empty"):
        values(path)
