"""The shortcut for usual columns gives what the general rules give."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal

from coresift.files import numerals

SPELLINGS = [
    *("7", "-3", "+4", "007", " 12", "99999999999999999999", "1e3", "inf"),
    *("1.5", ".5", "1.234", "1,5", "1,234", "1.234,5", "1,234.5", "(2.5)", "5%"),
    *(None, "NA", "nan", " ? ", ".", "-", "red", "a1"),
]


@pytest.mark.parametrize("seed", range(8))
def test_casts_agree_with_the_general_rules(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    cells = {
        str(n): ["1", *(SPELLINGS[nth] for nth in rng.integers(len(SPELLINGS), size=2))]
        for n in range(30)
    }
    table = pl.DataFrame(cells)

    def read():
        columns = [numerals.as_numbers(own, mark) for own in table for mark in (None, ".", ",")]
        return columns, [numerals.decimal_mark(table[:, n : n + 3]) for n in range(0, 30, 3)]

    columns, marks = read()
    monkeypatch.setattr(numerals, "_bare_numbers", lambda *_: None)
    expected, expected_marks = read()
    assert marks == expected_marks
    for actual, wanted in zip(columns, expected, strict=True):
        assert (actual is None) == (wanted is None)
        if wanted is not None:
            assert_series_equal(actual, wanted)
