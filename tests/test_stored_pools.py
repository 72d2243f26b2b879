"""Pools of every stored format still grow, expire and forget."""

import json
import shutil

import polars as pl
import pytest

from coresift import forget
from coresift.files.lake.history import History
from living_tables import FIXTURES, dated, run, total


def test_seconds_that_an_older_format_stored_become_dates_again(history):
    frame = dated(0, 10).to_pandas()
    run(frame.assign(day=dated(0, 10)["day"].dt.epoch("s").cast(pl.Float64)), history)
    old = History.read(history).changing(lambda _, own: own._replace(is_merged=True))
    old.write(history)
    days = run(dated(10, 10).to_pandas(), history, keep=1.0).rows["day"]
    assert days.tolist() == dated(0, 20).to_pandas()["day"].tolist()
    assert total(frame, history) == 20


@pytest.mark.parametrize("name", ["previous-1-files", "previous-2", "previous-3"])
def test_each_format_grows_expires_and_forgets(tmp_path, name):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    history, table = folder / "history.parquet", pl.read_csv(folder / "batch.csv")
    options = {"target": "label", "time": "row"}
    table.with_columns(pl.col("row") + 300).write_csv(later := folder / "later.csv")
    erased = len(
        json.loads(pl.read_parquet_metadata(history)["coresift.previous"]).get("erasures", [])
    )
    assert total(later, history, **options) == 600 - erased
    with pytest.raises(ValueError, match="the input of an earlier run"):
        run(later, history, **options).write_json(folder / "batch.csv")
    assert total(folder / "batch.csv", history, **options) == 600 - erased
    assert forget(history, {"row": [299]}) == 1
    assert total(later, history, window=400, **options) == 399


def test_rows_of_an_older_format_are_replaced_whole_or_not_at_all(tmp_path):
    folder = shutil.copytree(FIXTURES / "previous-2", tmp_path / "old")
    history, table = folder / "history.parquet", pl.read_csv(path := folder / "batch.csv")
    table[:100].write_csv(path)
    with pytest.raises(ValueError, match="an earlier release stored"):
        run(path, history, target="label")
    table[10:].write_csv(path)
    assert total(path, history, target="label") == 290
