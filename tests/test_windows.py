"""Dates in a stored pool, and windows of them."""

import pandas as pd
import polars as pl
import pytest

from coresift import forget, select
from file_jobs import refusal
from living_tables import QUICK, dated, run, total


def test_a_window_needs_no_previous(tmp_path, capsys):
    for start in (0, 50):
        dated(start, 50).write_csv(tmp_path / f"{start}.csv")
    for table in (dated(0, 100).to_pandas(), tmp_path):
        for window, first in (("2mo", 40), ("3w", 79)):
            result = select(table, time="day", window=window, keep=1.0, **QUICK)
            assert result.positions.tolist() == list(range(first, 100))
    assert "needs --time" in refusal(capsys, tmp_path, "--window", "9d")
    for span, cause in (("6m", "min, h, d"), ("90", "holds dates"), ("0", "above 0")):
        assert cause in refusal(capsys, tmp_path, "--time", "day", "--window", span)


def test_a_pandas_frame_is_stored_with_its_dates_and_long_numbers(history):
    frame = dated(0, 6).to_pandas()
    frame["at"] = frame["day"].dt.as_unit("ns").dt.tz_localize("Europe/Paris") + pd.Timedelta(7)
    frame["born"], frame["span"] = frame["day"].dt.date, frame["day"] - frame["day"][0]
    frame["id"] = pd.array([None, *range(2**60, 2**60 + 5)], "Int64")
    rows = run(frame, history, keep=6).rows
    pd.testing.assert_frame_equal(rows[["day", "at", "span"]], frame[["day", "at", "span"]])
    assert pl.read_parquet(history)["born"].to_list() == frame["born"].tolist()
    for keys in ({"day": ["2020-01-01"]}, frame[["at"]][1:2], {"id": [2**60 + 1]}):
        assert forget(history, keys) == 1
    assert total(frame, history) == 3


def test_batches_may_hold_days_as_dates_or_as_moments(history):
    run(dated(0, 10).to_pandas(), history)
    assert total(dated(10, 10), history, time="day", window="15d") == 15


def test_a_mistyped_year_does_not_empty_the_pool(history):
    run(dated(0, 30), history, time="day", window="1y")
    with pytest.raises(ValueError, match="lies in the future"):
        run(pl.concat([dated(30, 30), dated(300_000, 2)]), history, time="day", window="1y")
    assert len(pl.read_parquet(history)) == 30
