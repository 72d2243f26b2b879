import json

import numpy as np
import polars as pl
import pytest

from coresift.cli import main

QUICK = ["--effort", "0.1", "--max-nodes", "20", "--jobs", "1"]


def write(path, rows):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(20, 90, rows).round(1), rng.choice(["Ayr", "Rye"], rows)
    table = pl.DataFrame(
        {"town": town, "floor area": area, "price": 3 * area + 40 * (town == "Rye")}
    )
    table.write_csv(path)
    return table


def test_it_prints_the_front_and_the_law_and_writes_them(tmp_path, capsys):
    table, (record, plot) = (
        write(tmp_path / "a.csv", 200),
        (tmp_path / n for n in ("a.json", "a.png")),
    )
    options = ["--target", "price", "--json", str(record), "--plot", str(plot), *QUICK]
    assert main(["formula", str(tmp_path / "a.csv"), *options]) == 0
    printed, record = capsys.readouterr().out, json.loads(record.read_text())
    assert f"\nprice = {record['formula']}\n" in printed
    assert "`floor area`" in record["formula"]
    assert "RMSE on 40 held-out rows" in printed
    assert record["held_out_rmse"] < 1e-9 < 10 < record["mean_rmse"]
    assert printed.splitlines()[1].endswith(record["front"][0]["formula"])
    namespace = {}
    exec(record["python"], namespace)
    indicators = table.to_dummies("town", separator="=")
    np.testing.assert_allclose(namespace["predict"](indicators), table["price"])
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_it_points_out_a_short_formula_that_is_nearly_as_good(tmp_path, capsys):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 6000))
    pl.DataFrame({"a": a, "b": b, "y": 3 * a + 0.2 * a * b + noise}).write_csv(tmp_path / "a.csv")
    assert main(["formula", str(tmp_path / "a.csv"), "--json", str(tmp_path / "o"), *QUICK]) == 0
    record = json.loads((tmp_path / "o").read_text())
    short = record["nearly_as_good"]
    assert "b" in record["formula"]
    assert short["nodes"] == 3
    assert 1 < short["held_out_rmse"] / record["held_out_rmse"] < 1.04
    assert f": {short['formula']}\n" in capsys.readouterr().out


def test_its_source_reads_dates_in_any_unit(tmp_path):
    days = np.arange(200).astype("M8[D]") + 19_000
    table = pl.DataFrame({"when": days, "y": np.arange(200) / 50})
    table.write_parquet(path := tmp_path / "a.parquet")
    assert main(["formula", str(path), "--json", str(tmp_path / "o"), *QUICK]) == 0
    exec(json.loads((tmp_path / "o").read_text())["python"], names := {})
    for frame in (table, table.to_pandas(), table.cast({"when": pl.Datetime("ns")})):
        np.testing.assert_allclose(names["predict"](frame), table["y"], atol=1e-3)


def test_it_says_what_fills_a_gap_and_that_nothing_was_held_out(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(
        "x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(11)) + ",10\n"
    )
    assert main(["formula", str(path), *QUICK]) == 0
    printed = capsys.readouterr().out
    assert "\ny = 2*x\n" in printed
    assert "A missing x counts as 5" in printed
    assert "No rows were held out" in printed


def test_a_large_table_is_searched_on_selected_rows(tmp_path, capsys):
    rows = np.random.default_rng(0).normal(size=(8000, 1))
    pl.DataFrame({"x": rows[:, 0], "y": 3 * rows[:, 0]}).write_parquet(tmp_path / "a.parquet")
    assert main(["formula", str(tmp_path / "a.parquet"), *QUICK]) == 0
    assert (
        "search used 5,000 rows, and the constants were fitted on 6,400" in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "town"], "regression needs numbers"),
        (["--holdout", "30"], "would leave none of the 30 rows"),
        (["--functions", "log,tan"], "got 'tan'"),
    ],
)
def test_bad_input_is_named(options, message, tmp_path, capsys):
    write(tmp_path / "a.csv", 30)
    assert main(["formula", str(tmp_path / "a.csv"), *options]) == 2
    assert message in capsys.readouterr().err
