"""The column that orders the rows in time, which may name periods rather than days."""

import datetime
import re

import polars as pl

from coresift.files.dates import DAY_OR_YEAR, in_utc
from coresift.files.source import TEXT
from coresift.support.wording import option

YEAR, MONTH, DAY = r"(?P<year>[12]\d{3})", r"(?P<month>0?[1-9]|1[0-2])", r"(?P<day>\d\d?)"
QUARTER, WEEK, NAME = r"Q(?P<quarter>[1-4])", r"W(?P<week>\d\d?)", r"(?P<name>[A-Z]{3})[A-Z]*"
# These can be read in one way only.
LAYOUTS = (
    rf"{YEAR}[- /]?{QUARTER}",
    rf"{QUARTER}[- /]?{YEAR}",
    rf"{YEAR}[- ]?M{MONTH}",
    rf"{YEAR}[- ]?{WEEK}",
    rf"{YEAR}[- ]{NAME}",
    rf"{MONTH}[-/]{YEAR}",
    rf"{YEAR}\.{MONTH}\.{DAY}",
    rf"{DAY}{NAME}{YEAR}",
    rf"{NAME}{YEAR}",
)
DOTTED_MONTH = rf"{MONTH}\.{YEAR}"
NAMES = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]


def as_times(column: pl.Series, time_format: str | None) -> pl.Series | None:
    """None if it is to be read like any other column."""
    if not (column.dtype in TEXT or (time_format and column.dtype.is_numeric())):
        return None
    text = column.cast(pl.String).str.strip_chars().replace("", None)
    cells = text.drop_nulls().unique(maintain_order=True)
    if time_format:
        moments = [_parsed(cell, time_format, text.name) for cell in cells]
    elif layout := _layout_of(cells):
        moments = [_period(cell, layout, text.name) for cell in cells]
    else:
        return None
    return text.replace_strict(cells, moments, default=None)


def _layout_of(cells: pl.Series) -> str | None:
    def fits(layout: str) -> bool:
        return len(cells) > 0 and cells.str.contains(f"(?i)^{layout}$").all()

    if fits(DOTTED_MONTH) and cells.str.starts_with("0").any():
        return DOTTED_MONTH
    doubts = {DOTTED_MONTH: ("a number", "%m.%Y"), DAY_OR_YEAR[1:-1]: ("a day", "%b-%y")}
    for layout, (other, time_format) in doubts.items():
        if fits(layout):
            raise ValueError(
                f"in column {cells.name!r}, {cells[0]!r} could be a month of a year, or {other}; "
                f"name its layout, such as {option('time_format', time_format)}"
            )
    return next(filter(fits, LAYOUTS), None)


def _period(cell: str, layout: str, column: str) -> datetime.datetime:
    """Its start."""
    match = re.fullmatch(layout, cell.upper())
    parts = match.groupdict() if match else {}
    try:
        year = int(parts["year"])
        if "week" in parts:
            # Weeks are numbered in several ways, which all keep this order.
            days = min(6.8 * int(parts["week"]), 364)
            return datetime.datetime(year, 1, 1) + datetime.timedelta(days)
        month = int(parts.get("month", 3 * int(parts.get("quarter", 1)) - 2))
        month = NAMES.index(parts["name"]) + 1 if "name" in parts else month
        return datetime.datetime(year, month, int(parts.get("day", 1)))
    except (KeyError, ValueError):
        raise ValueError(f"in column {column!r}, {cell!r} is no date") from None


def _parsed(cell: str, time_format: str, column: str) -> datetime.datetime:
    # strptime passes over a week's number unless it also gets a day of the week.
    is_week = re.search("%[UVW]", time_format) and not re.search("%[aAuw]", time_format)
    text, layout = (f"{cell} 1", f"{time_format} %u") if is_week else (cell, time_format)
    try:
        return in_utc(datetime.datetime.strptime(text, layout))
    except (ValueError, re.error):
        raise ValueError(
            f"in column {column!r}, {cell!r} does not fit {option('time_format', time_format)}"
        ) from None
