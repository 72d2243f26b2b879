"""Text that spells dates or times."""

import datetime

import polars as pl
from dateutil import parser

from coresift.support.silence import no_warnings
from coresift.support.wording import option

YEAR_FIRST = r"^\d{4}[-/]\d{1,2}([-/]\d{1,2}\b|[-/]\d\dT|$)"
YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d\d)\b"
NAMED_MONTH = (
    r"(?i)^(\w+,? )?(\d{1,2}[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. ]+\d"
)
DAY_OR_YEAR = r"^[A-Za-z]+[-. ]+\d\d?$"
TIME = r"(?i)^\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?$"
DOTTED_TIME = r"([01]?\d|2[0-3])\.([0-5]\d)\.([0-5]\d)(?:[.,](\d+))?$"
DOTTED_DAY = r"^(0?[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])\.\d\d$"
PATTERNS = (YEAR_FIRST, YEAR_LAST, NAMED_MONTH, TIME)
# With a year in four digits, which a version or a part number is unlikely to look like.
FULL_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]\d.*)?$"
CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f", "T%H:%M:%S%.fZ")


def as_dates(text: pl.Series, order: str | None) -> pl.Series | None:
    """The column as moments, if every cell that is not null is one."""
    text = _with_colons(text)
    pattern = next((pattern for pattern in PATTERNS if text.str.contains(pattern).all()), None)
    if pattern is None:
        return None
    if pattern == NAMED_MONTH and text.str.contains(DAY_OR_YEAR).all():
        return None
    day_first = pattern == YEAR_LAST and _is_day_first(text, order)
    if text.str.contains(FULL_DATE).all():
        # polars reads the usual layouts far faster than dateutil does.
        days = "%Y-%m-%d" if pattern == YEAR_FIRST else "%d-%m-%Y" if day_first else "%m-%d-%Y"
        dashed = text.str.replace(r"^(\d+)[/.](\d+)[/.]", "${1}-${2}-")
        for clock in CLOCKS:
            dates = dashed.str.to_datetime(days + clock, strict=False)
            if dates.count() == text.count():
                return dates
    moments = {}
    with no_warnings():
        for cell in text.drop_nulls().unique():
            if (moment := _read(cell, day_first)) is None:
                return None
            moments[cell] = moment
    return text.replace_strict(moments, default=None)


def in_utc(moment: datetime.datetime) -> datetime.datetime:
    return moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())


def first_stray(text: pl.Series) -> int:
    """In a column that `as_dates` refused, the first cell that is unlike most, or is no date."""
    text = _with_colons(text)
    is_usual = max((text.str.contains(pattern) for pattern in PATTERNS), key=pl.Series.sum)
    if not is_usual.all():
        return (~is_usual).arg_true()[0]
    with no_warnings():
        return next((nth for nth, cell in enumerate(text) if cell and not _read(cell, False)), 0)


def _with_colons(text: pl.Series) -> pl.Series:
    """Times such as 07.30.00, alone or after a date. A column that could all be days is days."""
    if not text.str.contains(DOTTED_TIME).any():
        return text
    is_time, is_day = text.str.contains(f"^{DOTTED_TIME}"), text.str.contains(DOTTED_DAY)
    # With a third point, and no date before it, it is a phone number or a version.
    is_alone = is_time.sum() > is_day.sum() and not text.str.contains(r"^(\d+\.){3}").any()
    before = "^()" if is_alone else r"^(.*[-/. ]\d+)[- T]"
    text = text.str.replace(before + DOTTED_TIME, "${1} ${2}:${3}:${4}.${5}")
    return text.str.strip_chars_start().str.strip_suffix(".")


def _read(cell: str, day_first: bool) -> datetime.datetime | None:
    try:
        return in_utc(parser.parse(cell, default=datetime.datetime(2000, 1, 1), dayfirst=day_first))
    except (ValueError, OverflowError):
        return None


def _is_day_first(text: pl.Series, order: str | None) -> bool:
    first, second = (text.str.extract(YEAR_LAST, group).cast(pl.Int64) for group in (1, 2))
    # A cell that proves each order, if there is one.
    proofs = {
        name: cells[0]
        for name, day, month in (("dmy", first, second), ("mdy", second, first))
        if len(cells := text.filter(day.is_between(13, 31) & (month <= 12)))
    }
    if len(proofs) == 2 and text.str.contains(FULL_DATE).all():
        raise ValueError(
            f"in column {text.name!r}, {proofs['dmy']!r} starts with the day but "
            f"{proofs['mdy']!r} with the month; write all its dates in one order"
        )
    if (first > 12).any() or (second > 12).any():
        return (first > 12).any()
    # No country puts points after a leading month.
    if order or (first == second).all() or text.str.contains(r"^\d+\.").all():
        return order != "mdy"
    raise ValueError(
        f"in column {text.name!r}, {text.filter(first != second)[0]!r} could start with the day or "
        f"the month; pass {option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
    )
