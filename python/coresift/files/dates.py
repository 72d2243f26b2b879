"""Text that spells dates or times."""

import datetime

import polars as pl
from dateutil import parser

from coresift.threads import no_warnings

YEAR_FIRST = r"^\d{4}[-/]\d{1,2}([-/]\d{1,2}\b|[-/]\d\dT|$)"
YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d\d)\b"
NAMED_MONTH = (
    r"(?i)^(\w+,? )?(\d{1,2}[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. ]+\d"
)
TIME = r"(?i)^\d{1,2}:\d\d(:\d\d)?( ?[ap]m)?$"


def as_dates(text: pl.Series, order: str | None) -> pl.Series | None:
    """The column as moments, if every cell that is not null is one."""
    if not any(
        text.str.contains(pattern).all() for pattern in (YEAR_FIRST, YEAR_LAST, NAMED_MONTH, TIME)
    ):
        return None
    if text.str.contains(YEAR_FIRST).all():
        # polars reads the usual layouts far faster than dateutil does.
        for layout in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"):
            if (dates := text.str.to_datetime(layout, strict=False)).count() == text.count():
                return dates
    day_first = text.str.contains(YEAR_LAST).all() and _is_day_first(text, order)
    distinct = text.drop_nulls().unique()
    try:
        with no_warnings():
            moments = [_read(cell, day_first) for cell in distinct]
    except (ValueError, OverflowError):
        return None
    return text.replace_strict(distinct, pl.Series(moments), default=None)


def _read(cell: str, day_first: bool) -> datetime.datetime:
    moment = parser.parse(cell, default=datetime.datetime(2000, 1, 1), dayfirst=day_first)
    return moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())


def _is_day_first(text: pl.Series, order: str | None) -> bool:
    first, second = (text.str.extract(YEAR_LAST, group).cast(pl.Int64) for group in (1, 2))
    if (first > 12).any() or (second > 12).any():
        return (first > 12).any()
    # No country puts points after a leading month.
    if order or (first == second).all() or text.str.contains(r"^\d+\.").all():
        return order != "mdy"
    raise ValueError(
        f"in column {text.name!r}, {text.filter(first != second)[0]!r} could start with the day or "
        "the month; pass --date-order dmy or --date-order mdy"
    )
