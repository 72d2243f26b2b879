import numpy as np
import polars as pl
import pytest

from coresift.tables.features import MOST_LEVELS, TableEncoder
from coresift.tables.scaling import scale_to_unit


def test_means_fill_gaps_and_text_becomes_indicators():
    encoder = TableEncoder()
    table = pl.DataFrame({"kind": ["a", None, "a", "b"], "size": [1, None, 2, 6]})
    expected = [[1, 1, 0, 0], [3, 0, 1, 0], [2, 1, 0, 0], [6, 0, 0, 1]]
    assert encoder.fit_transform(table).tolist() == expected
    later = pl.DataFrame({"kind": ["new", "b"], "size": [None, None]})
    assert encoder.transform(later).tolist() == [[3, 0, 0, 0], [3, 0, 0, 1]]
    with pytest.raises(ValueError, match="'size' held numbers"):
        encoder.transform(pl.DataFrame({"kind": ["a"], "size": ["big"]}))


def test_identifiers_and_crowded_columns_stay_narrow():
    table = np.array([[f"id{n}", f"level{n % 500}"] for n in range(2000)])
    assert TableEncoder().fit_transform(table).shape == (2000, MOST_LEVELS)


def test_filling_leaves_a_constant_column_constant():
    column = np.array([[0.1]] * 6 + [[np.nan]])
    assert not scale_to_unit(TableEncoder().fit_transform(column)).any()


def test_scaling_survives_the_largest_values():
    assert scale_to_unit(np.array([-1.7e308, 0, 1.7e308])).tolist() == [0, 0.5, 1]
