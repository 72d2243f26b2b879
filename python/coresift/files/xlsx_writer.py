"""Excel workbooks, out."""

import datetime
import math
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767
# Excel shows no more digits than this.
LARGEST_WHOLE_NUMBER = 10**15
LAYOUTS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def write_workbook(path: Path, header: list[str], typed: pl.DataFrame, given: pl.DataFrame) -> None:
    """`typed`, or `given` where that has no value. Text never becomes a formula, link or number."""
    with xlsxwriter.Workbook(path, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": text}) for kind, text in LAYOUTS.items()}
        for column, name in enumerate(header):
            sheet.write_string(0, column, name)
        pairs = zip(typed.iter_rows(), given.iter_rows(), strict=True)
        for row, pair in enumerate(pairs, start=bool(header)):
            for column, (value, spelling) in enumerate(zip(*pair, strict=True)):
                cell = spelling if value is None else value
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif _fits_a_number(cell):
                    sheet.write_number(row, column, cell)
                elif type(cell) in formats and getattr(cell, "year", 1900) >= 1900:
                    sheet.write_datetime(row, column, cell, formats[type(cell)])
                elif cell is not None and sheet.write_string(row, column, str(cell)):
                    raise ValueError(
                        f"a cell of column {typed.columns[column]!r} is longer than the "
                        f"{MOST_CHARACTERS:,} characters that Excel holds; use -o OUT.parquet"
                    )


def _fits_a_number(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    return isinstance(cell, int | Decimal) and abs(int(cell)) < LARGEST_WHOLE_NUMBER
