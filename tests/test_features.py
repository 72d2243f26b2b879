import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from coresift import GSGPRegressor, RandomSample, knn
from coresift.problem.features import MOST_LEVELS, TableEncoder
from coresift.problem.scaling import scale_to_unit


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


DAYS = pd.date_range("2021-01-01", periods=4)
SECONDS = [1609459200 + 86400 * day for day in range(4)]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (DAYS.date, SECONDS),
        (pd.Series(list(DAYS), dtype=object), SECONDS),
        (pd.Series(list(DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")), dtype=object), SECONDS),
        (DAYS.to_period("D"), SECONDS),
        ([DAYS[0].date(), None, DAYS[2].date(), pd.NaT], np.take(SECONDS, [0, 1, 2, 1])),
        (pd.Series(list(DAYS - DAYS[0]), dtype=object), [0, 86400, 172800, 259200]),
        ([datetime.time(hour) for hour in range(4)], [0, 3600, 7200, 10800]),
        ([Decimal("1.5"), None, Decimal(2), Decimal("2.5")], [1.5, 2, 2, 2.5]),
        (pd.IntervalIndex.from_breaks([0, 1, 3, 7, np.inf]), [0.5, 2, 5, 7]),
    ],
)
def test_objects_that_stand_for_numbers_are_numbers(column, expected):
    encoded = TableEncoder().fit_transform(pd.DataFrame({"column": column}))
    np.testing.assert_allclose(encoded, np.reshape(expected, (4, 1)), rtol=1e-12)


def test_masked_cells_are_missing_and_come_back_masked():
    X = np.ma.masked_equal([[1], [-9999], [3], [8]], -9999)
    assert TableEncoder().fit_transform(X).ravel().tolist() == [1, 4, 3, 8]
    kept, _ = RandomSample(keep=1.0).fit_resample(X, [0.5] * 4)
    assert kept.tolist() == [[1], [None], [3], [8]]
    for refuses in (lambda: knn(X, 1), lambda: GSGPRegressor().fit(X, [0.5] * 4)):
        with pytest.raises(ValueError, match=r"NaN|finite"):
            refuses()
