"""Rows that are erased from a stored pool stay erased."""

import datetime

import numpy as np
import polars as pl
import pytest

from coresift import forget
from coresift.cli import main
from coresift.files.lake.history import History
from file_jobs import saved
from living_tables import all_text, people, run, total


def test_an_erasure_leaves_the_other_rows_their_weights(history, small_pool):
    table = people(0, 4000, np.arange(4000) % 4)
    run(table, history, keep=50)
    before = History.read(history)
    assert forget(history, {"day": [0]}) == (before.cells["day"] == 0).sum()
    is_left = (before.cells["day"] != 0).to_numpy()
    assert History.read(history).draws.stands_for == pytest.approx(before.draws.stands_for[is_left])
    result = run(people(4000, 100, np.arange(100) % 4), history, keep=50)
    assert "after about" in str(result)
    assert result.to_dict()["input"]["rows"] == pytest.approx(3075, rel=0.06)
    assert total(table, history) == 3075


def test_keys_match_however_they_are_saved(tmp_path, history, capsys):
    born = pl.date_range(datetime.date(2000, 1, 13), datetime.date(2000, 1, 24), eager=True)
    table = people(0, 12).with_columns(id=np.arange(12), born=born, code=pl.lit("007"))
    run(table, history)
    keys = [
        "email\nperson0@example.org\n",
        "ID\r\n1.0\r\n",
        "born;day\n15/01/2000;0\n16/01/2000;1\n",
    ]
    for text in [*keys, '{"id": 4}\n']:
        assert main(["forget", str(history), str(saved(tmp_path / "keys", text))]) == 0
        assert "Erased 1 stored row " in capsys.readouterr().err
    assert forget(history, pl.DataFrame({"id": [5, 99]}).to_pandas()) == 1
    for wrong, cause in (("name", "no column"), ("born", "row 1 is not"), ("code", "as text")):
        with pytest.raises(ValueError, match=cause):
            forget(history, {wrong: [7]})
    later = pl.concat([table, table[6].with_columns(id=99)], how="vertical_relaxed")
    later = later.with_columns(x=pl.col("x") + 1)
    run(later.cast({"id": pl.Float64}), history)
    assert set(pl.read_parquet(history)["id"]) == {3, *range(6, 12)}


def test_an_erased_key_is_not_left_among_the_categories(tmp_path, history):
    people(0, 9).to_pandas().astype({"email": "category"}).to_parquet(path := tmp_path / "a.pq")
    run(path, history)
    forget(history, {"email": ["person3@example.org"]})
    options = [path, "--previous", history, "--method", "random", "-o", tmp_path / "kept.arrow"]
    assert main(["select", *map(str, options), "--keep", "8"]) == 0
    assert "person3@" not in all_text(history) + (tmp_path / "kept.arrow").read_text("latin-1")
