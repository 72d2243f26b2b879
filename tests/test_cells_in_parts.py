"""Cells survive being stored in parts."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coresift import select
from coresift.jobs import lake
from coresift.jobs.lake import census
from file_jobs import refusal, saved
from file_jobs import select as run

BASE = pd.DataFrame({"u": np.arange(100) / 4, "label": np.arange(100) % 2})


def through_parts(tmp_path, *tables, **options):
    (folder := tmp_path / "parts").mkdir()
    for nth, table in enumerate(tables):
        table = table if isinstance(table, pa.Table) else pa.Table.from_pandas(table)
        pq.write_table(table, folder / f"{nth}.parquet", **options)
    run(folder, tmp_path / "kept.parquet", "--target", "label", keep="100%")
    return pq.read_table(tmp_path / "kept.parquet")


def test_the_output_fits_every_part(tmp_path):
    shops = [[f"{part}-{nth}" for nth in range(100)] for part in "ab"]
    first = pa.Table.from_pandas(BASE.assign(shop=pd.Categorical(shops[0]), v=np.float16(1), w=1.0))
    first = first.cast(pa.schema([field.with_nullable(False) for field in first.schema]))
    second = BASE.assign(shop=pd.Categorical(shops[1]), v=np.float32(1e6), w=[None, 2.0] * 50)
    kept = through_parts(tmp_path, first, second).to_pydict()
    assert kept["shop"] == shops[0] + shops[1]
    assert kept["v"] == [1] * 100 + [1e6] * 100
    assert kept["w"] == [1] * 100 + [None, 2] * 50


def test_large_integers_are_never_rounded(tmp_path, capsys):
    accounts = 2**60 + np.arange(100)
    kept = through_parts(tmp_path, BASE.assign(id=accounts), BASE.assign(id=np.nan))
    assert kept["id"].to_pylist() == [*accounts, *[None] * 100]
    BASE.assign(id=0.5).to_parquet(tmp_path / "parts/2.parquet")
    assert f"cannot hold {2**60 + 1}" in refusal(capsys, tmp_path / "parts")


@pytest.mark.parametrize(("unit", "far"), [("ns", 1_700_000_000_000_000_001), ("us", 2 * 10**17)])
def test_int96_keeps_nanoseconds_and_far_days(tmp_path, unit, far):
    moments = [np.full(100, value, f"M8[{unit}]") for value in (10**15, far)]
    tables = [BASE.assign(at=values) for values in moments]
    through_parts(tmp_path, *tables, use_deprecated_int96_timestamps=True)
    kept = pq.read_table(tmp_path / "kept.parquet", coerce_int96_timestamp_unit=unit)
    assert np.array_equal(kept["at"].to_numpy(), np.concatenate(moments))


@pytest.mark.parametrize(("starts", "name"), [((0, 500), None), ((0, 100), "order")])
def test_row_labels_come_back(tmp_path, starts, name):
    tables = [BASE.set_axis(pd.RangeIndex(start, start + 100, name=name)) for start in starts]
    pd.testing.assert_frame_equal(through_parts(tmp_path, *tables).to_pandas(), pd.concat(tables))


def test_json_parts_may_have_one_row_and_omit_null_keys(tmp_path):
    saved(tmp_path / "part-0.json", '{"a":1,"y":0}\n')
    saved(tmp_path / "part-1.json", '{"a":2,"b":"x","y":1}\n{"a":3,"y":0}\n')
    rows = select(tmp_path, keep=1.0, method="random").rows
    assert rows.rows() == [(1, None, 0), (2, "x", 1), (3, None, 0)]


def test_more_classes_than_are_counted_are_refused(tmp_path, monkeypatch):
    for module, name, value in [(census, "MOST_LEVELS", 50), (lake, "MOST_ROWS", 400)]:
        monkeypatch.setattr(module, name, value)
    numbers = np.arange(4000)
    labels = np.where(numbers < 3900, numbers % 3, numbers).astype(str)
    pl.DataFrame({"a": numbers, "label": labels}).write_parquet(tmp_path / "0.parquet")
    with pytest.raises(ValueError, match="classes, of which a sample would lose many"):
        select(tmp_path, keep=200, method="random", holdout=0)


def test_repeated_text_counts_at_its_unpacked_size(tmp_path, monkeypatch):
    text = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["x" * 30_000])
    table = pa.table({"a": range(5000), "terms": text, "y": np.arange(5000) % 2})
    pq.write_table(table, tmp_path / "0.parquet", store_schema=False)
    monkeypatch.setattr("coresift.support.memory.free_bytes", lambda: 10**8)
    with pytest.raises(ValueError, match="would need"):
        select(tmp_path, keep=10, method="random", holdout=0)
    assert len(select(tmp_path, keep=10, method="random", holdout=0, ignore="terms").rows) == 10
