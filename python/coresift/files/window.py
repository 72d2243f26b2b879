"""The latest span of a table's time."""

import datetime
import re
from numbers import Real

import numpy as np
import polars as pl

from coresift.files.reading import LoadedTable
from coresift.kernels.arguments import Floats, Indices
from coresift.support.wording import named, option

# As polars spells them. It reads "m" as minutes, which people may mean as months.
UNITS = {"s": "s", "min": "m", "h": "h", "d": "d", "w": "w", "mo": "mo", "y": "y"}
SPAN = rf"(0*[1-9]\d{{0,5}}) ?({'|'.join(UNITS)})"
Window = float | str


def check_window(window: Window | None, time: str | None) -> None:
    if window is None:
        return
    if time is None:
        raise ValueError(
            f"{named('window')} needs {option('time')}, the column that it is a span of"
        )
    is_number = isinstance(window, Real) and not isinstance(window, bool) and float(window) > 0
    if not (is_number or (isinstance(window, str) and re.fullmatch(SPAN, window))):
        raise ValueError(
            f"{option('window', window)} is no span: give a number above 0, or a whole number with "
            f"one of the units {', '.join(UNITS)}, such as 90d"
        )


def moments(times: pl.Series, window: Window | None) -> Floats:
    """Numbers as they are, dates in microseconds, and NaN for a missing cell."""
    if not times.count():
        return np.full(len(times), np.nan)
    is_dated = times.dtype in (pl.Date, pl.Datetime)
    if not (is_dated or times.dtype.is_numeric()):
        raise no_times_error(times)
    if is_dated != isinstance(window, str):
        kind, form = ("dates", "a unit, as in 90d") if is_dated else ("numbers", "no unit")
        raise ValueError(f"column {times.name!r} holds {kind}, so {named('window')} takes {form}")
    return (times.dt.epoch("us") if is_dated else times).cast(pl.Float64).to_numpy()


def no_times_error(column: pl.Series) -> ValueError:
    return ValueError(
        f"{option('time', column.name)} must hold dates or numbers, but has "
        f"{column.drop_nulls()[0]!r}; name their layout, such as "
        f"{option('time_format', '%d %b %y')}"
    )


def edge(latest: float, window: Window) -> float:
    """The rows that are later than this lie in the window."""
    if not isinstance(window, str):
        return latest - window
    [(count, unit)] = re.findall(SPAN, window)
    start = pl.Series([int(latest)], dtype=pl.Datetime("us")).dt.offset_by(f"-{count}{UNITS[unit]}")
    return float(start.dt.epoch("us").item())


def check_times(times: Floats, name: str) -> None:
    if missing := (~np.isfinite(times)).sum():
        raise ValueError(f"{option('time', name)} is missing in {missing:,} rows")


def is_to_come(moment: float, window: Window | None) -> bool:
    tomorrow = datetime.datetime.now(datetime.UTC) + datetime.timedelta(1)
    return isinstance(window, str) and moment > tomorrow.timestamp() * 1e6


def in_window(
    source: LoadedTable, rows: Indices, time: str | None, window: Window | None
) -> Indices:
    """Those of the `rows` of a table in memory that lie in the window."""
    check_window(window, time)
    if window is None or time is None:
        return rows
    check_times(times := moments(source.times(time), window)[rows], time)
    rows, count = rows[times > edge(times.max(), window)], len(rows)
    if len(rows) < count:
        source.form.notes.append(f"without {count - len(rows):,} rows before the window")
    return rows
