"""Files that need an option, and the refusals that name it."""

import json
import signal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from coresift import select
from coresift.cli import main
from coresift.files import delimited, splitting
from coresift.files.reading import TableFile
from coresift.files.source import Hints
from file_jobs import QUICK, refusal, saved, values
from file_jobs import select as run

MONTHS = pd.date_range("2015-01-01", periods=30, freq="MS")


def times(tmp_path, cells, **hints):
    pl.DataFrame({"when": list(cells), "y": range(len(cells))}).write_csv(tmp_path / "in.csv")
    return TableFile(tmp_path / "in.csv", Hints(**hints)).times("when").to_list()


@pytest.mark.parametrize(
    "layout", ["%YM%m", "%m/%Y", "%m.%Y", "%Y %B", "%Y.%m.%d", "%d%b%Y", "%b%Y", "%b %Y", "%Y-%m"]
)
def test_months_that_can_be_read_in_one_way_are(tmp_path, layout):
    assert times(tmp_path, MONTHS.strftime(layout)) == MONTHS.tolist()


def test_quarters_and_weeks_keep_their_order(tmp_path):
    assert times(tmp_path, ["2015Q1", "2014Q4"]) == [MONTHS[0], pd.Timestamp("2014-10-01")]
    assert times(tmp_path, ["Q2 2015", "Q1 2015"]) == [MONTHS[3], MONTHS[0]]
    weeks = times(tmp_path, ["2015-W02", "2015-W10", "2015-W52", "2015-W53", "2016-W01"])
    assert weeks == sorted(set(weeks))


@pytest.mark.parametrize(("layout", "months"), [("%b-%y", MONTHS), ("%m.%Y", MONTHS[9:12])])
def test_other_months_need_their_format(tmp_path, layout, months):
    with pytest.raises(ValueError, match=f"month of a year.*time_format='{layout}'"):
        times(tmp_path, months.strftime(layout))
    assert times(tmp_path, months.strftime(layout), time_format=layout) == months.tolist()
    with pytest.raises(ValueError, match="does not fit time_format"):
        times(tmp_path, months.strftime(layout), time_format="%d/%Y")


@pytest.mark.parametrize("strays", [{20: '"Back soon" she wrote'}, {20: '"open', 30: 'shut"'}])
def test_a_file_without_quoting_loses_no_rows(tmp_path, capsys, strays):
    lines = [f"{nth / 4}\t{strays.get(nth, 'fine')}\t{nth % 2}\n" for nth in range(50)]
    path = saved(tmp_path / "in.tsv", "length\ttext\tlabel\n" + "".join(lines))
    assert "--no-quotes" in refusal(capsys, path)
    run(path, tmp_path / "out.tsv", "--no-quotes", keep="100%")
    assert (tmp_path / "out.tsv").read_text() == path.read_text()


def test_a_header_may_have_several_rows(tmp_path, capsys):
    rows = "".join(f"{nth / 4},{nth}\n" for nth in range(20))
    path = saved(tmp_path / "units.csv", "length,mass\nm,kg\n" + rows)
    assert "--header-rows 2 " in refusal(capsys, path)
    assert values(path, header_rows=2).to_dict(as_series=False)["mass"] == [*range(20)]
    names = pd.MultiIndex.from_product([["Close", "Low"], ["A", "B"]], names=["Price", "Ticker"])
    prices = pd.DataFrame(np.arange(120).reshape(30, 4) / 4, MONTHS.rename("Date"), names)
    prices.to_csv(path)
    assert "--header-rows 3 " in refusal(capsys, path)
    table = values(path, header_rows=3)
    assert table.columns == ["Date", "Close A", "Close B", "Low A", "Low B"]
    assert np.array_equal(table[:, 1:], prices)
    result = select(prices, target=("Low", "A"), ignore=("Low", "B"), method="random", holdout=0)
    assert np.array_equal(result.target, prices["Low", "A"].iloc[result.positions])


def test_a_table_without_a_usable_feature_is_refused(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(200, 3)).tolist()
    pd.DataFrame({"embedding": vectors, "y": [0, 1] * 100}).to_csv(tmp_path / "in.csv", index=False)
    with pytest.raises(ValueError, match="no feature is usable: 'embedding'"):
        select(tmp_path / "in.csv")


@pytest.mark.parametrize(
    "extra", [lambda nth: "[" * 500 + "1" + "]" * 500, lambda nth: f'{{"key{nth}":1}}']
)
def test_deep_or_varying_json_stays_text(tmp_path, capsys, extra):
    lines = "".join(f'{{"a":{nth},"extra":{extra(nth)},"y":{nth % 2}}}\n' for nth in range(300))
    path = saved(tmp_path / "in.jsonl", lines)
    assert "--ignore 'extra'" in refusal(capsys, path)
    run(path, tmp_path / "out.parquet", "--ignore", "extra", keep="100%")
    assert json.loads(pl.read_parquet(tmp_path / "out.parquet")["extra"][7]) == json.loads(extra(7))


def test_half_an_emoji_is_named_and_written_back(tmp_path, capsys):
    path = saved(tmp_path / "in.jsonl", '{"t":"\\ud83d\\ude00","y":0}\n{"t":"cut \\ud83d","y":1}\n')
    run(path, tmp_path / "out.jsonl", keep="100%")
    assert "line 2 holds half a character" in capsys.readouterr().err
    assert (tmp_path / "out.jsonl").read_text() == path.read_text()


def test_termination_leaves_no_draft(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    path = saved(tmp_path / "in.csv", "a,y\n1,0\n2,1\n3,0\n")
    with pytest.raises(SystemExit, match="143"):
        main(["select", str(path), *QUICK, "-o", str(tmp_path / "out.csv")])
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("seed", range(4))
def test_polars_reads_plain_text_as_the_general_reader_does(monkeypatch, seed):
    rng, signs = np.random.default_rng(seed), [*"12.ab #'\\", "", "\\N", ",", "\n", "\r\n", "é"]
    signs += ['"', '""', '"a,b"', '"a""b"', '"a\nb"', '5"']

    def outcome(text):
        try:
            return delimited.read_delimited(text, Hints(separator=",", header=True)).cells.rows()
        except ValueError as error:
            return str(error)

    for _ in range(20):
        cells = np.where(rng.random((8, 3)) < 0.15, rng.choice(signs, (8, 3)), "7")
        text = rng.choice(["\n", "\r\n"]).join(["a,b,c", *map(",".join, cells), ""])
        quick = outcome(text)
        with monkeypatch.context() as patch:
            patch.setattr(splitting, "_full_rows", lambda *_: None)
            patch.setattr(splitting, "BLOCK_CHARACTERS", 10)
            patch.setattr(splitting, "LEAST_PER_COLUMN", 1)
            assert outcome(text) == quick
