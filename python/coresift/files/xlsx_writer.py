"""Excel workbooks, out."""

import datetime
import io
import math
import re
import tempfile
from decimal import Decimal
from typing import Any

import polars as pl

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767
# Excel shows no more digits than this.
LARGEST_WHOLE_NUMBER = 10**15
LAYOUTS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}
LONG_NUMBER = re.compile(r"\s*-?(?=[\d.,]{17})\d*[.,]?\d*([eE][-+]?\d+)?\s*")


class _Exact(float):
    """XlsxWriter formats a number with sixteen digits, but a float may need seventeen."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self).upper().removesuffix(".0")


class _StaysOpen(io.BytesIO):
    """After a failure XlsxWriter leaves its archive open, which writes here once collected."""

    def close(self) -> None:
        pass


def workbook_bytes(header: list[str], typed: pl.DataFrame, given: pl.DataFrame) -> bytes:
    """`typed`, or `given` where that has no value. Text never becomes a formula, link or number."""
    # Imported here, since most runs write no workbook.
    import xlsxwriter

    content = _StaysOpen()
    typed = typed.with_columns(own.dt.to_string("iso:strict") for own in typed if _too_exact(own))
    try:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": folder}) as book,
        ):
            _fill(book, header, typed, given)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    return content.getvalue()


def _fill(book: Any, header: list[str], typed: pl.DataFrame, given: pl.DataFrame) -> None:
    sheet = book.add_worksheet()
    formats = {kind: book.add_format({"num_format": text}) for kind, text in LAYOUTS.items()}
    for column, name in enumerate(header):
        sheet.write_string(0, column, name)
    pairs = zip(typed.iter_rows(), given.iter_rows(), strict=True)
    for row, pair in enumerate(pairs, start=bool(header)):
        for column, (value, spelling) in enumerate(zip(*pair, strict=True)):
            cell = spelling if value is None or _has_more_digits(spelling, value) else value
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif _fits_a_number(cell):
                sheet.write_number(row, column, _Exact(cell))
            elif type(cell) in formats and getattr(cell, "year", 1900) >= 1900:
                sheet.write_datetime(row, column, cell, formats[type(cell)])
            elif cell is not None and sheet.write_string(row, column, str(cell)):
                raise ValueError(
                    f"a cell of column {typed.columns[column]!r} is longer than the "
                    f"{MOST_CHARACTERS:,} characters that Excel holds; use -o OUT.parquet"
                )


def _too_exact(column: pl.Series) -> bool:
    """Excel holds no time zone, nothing finer than a millisecond, and no year past 9999."""
    if column.dtype in (pl.Date, pl.Datetime) and not column.dt.year().is_between(1, 9999).all():
        return True
    return column.dtype in (pl.Datetime, pl.Time) and bool(
        getattr(column.dtype, "time_zone", None) or (column.dt.nanosecond() % 10**6 > 0).any()
    )


def _has_more_digits(spelling: Any, value: Any) -> bool:
    is_long = isinstance(spelling, str) and LONG_NUMBER.fullmatch(spelling)
    if not (is_long and isinstance(value, float)):
        return False
    number = Decimal(spelling.replace(",", "."))
    digits = len(number.as_tuple().digits)
    return number not in (Decimal(repr(value)), Decimal(f"{value:.{digits}g}"))


def _fits_a_number(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    is_small = isinstance(cell, int | Decimal) and abs(int(cell)) < LARGEST_WHOLE_NUMBER
    return is_small and (isinstance(cell, int) or Decimal(repr(float(cell))) == cell)
