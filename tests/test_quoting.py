"""Keeping track of quotes changes no cell, and rows are written so that they read the same."""

import csv
import io

import numpy as np
import polars as pl
import pytest

from coresift.files.delimited import read_delimited
from coresift.files.source import Hints
from coresift.files.writing import write_table

PIECES = ["a", "b c", ",", '"', '""', "\n", "\r\n", " ", ";", "\t", "\\", "é", ', "']


@pytest.mark.parametrize("seed", range(12))
def test_cells_are_those_of_pythons_reader(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = [
        [str(n), *("".join(rng.choice(PIECES, rng.integers(4))) for _ in range(3))]
        for n in range(40)
    ]
    style = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed % 2]
    separator, suffix = [(",", "csv"), ("\t", "tsv"), (";", "csv")][seed % 3]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=style).writerows(["nabc", *rows])
    cells, form, *_ = read_delimited(text.getvalue(), Hints(separator=separator, header=True))
    assert cells.fill_null("").equals(pl.DataFrame(rows, list("nabc"), orient="row"))
    write_table(cells, form, out := tmp_path / f"out.{suffix}")
    with out.open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file, delimiter=separator))[1:] == rows
