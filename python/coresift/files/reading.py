"""One file of any format, in memory."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from coresift.files.arff import read_arff
from coresift.files.columns import decimal_mark, holds_plain_numbers, interpret
from coresift.files.dates import YEAR_FIRST, as_dates
from coresift.files.delimited import read_delimited
from coresift.files.source import Form, Hints
from coresift.files.workbook import read_workbook
from coresift.kernels.arguments import Indices
from coresift.memory import check_memory

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
# Text is held several times over while it is parsed.
BYTES_PER_BYTE = 8


class TableFile:
    """A `Source`. From a text file every cell is text, so that "007" stays "007"."""

    def __init__(self, path: Path, hints: Hints) -> None:
        try:
            self._cells, self.form = _read(path, hints)
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {hints.encoding or 'UTF-8'} text ({error}); name its encoding with "
                "--encoding, such as cp1252 or utf-16"
            ) from None
        except (pl.exceptions.PolarsError, csv.Error, LookupError, ValueError) as error:
            raise ValueError(f"cannot read {path}: {str(error).splitlines()[0]}") from None
        if self._cells.is_empty():
            raise ValueError(f"{path} is empty: it has no rows")
        self.paths, self.schema, self._hints = [path], self._cells.schema, hints
        self._values: dict[str, pl.Series] = {}
        if not self.form.is_typed:
            self.form.decimal = hints.decimal or decimal_mark(self._cells)
            self.form.numbers_as_text = [
                text.name
                for text in self._cells.select(pl.col(pl.String))
                if text.name not in self.form.text_columns
                and holds_plain_numbers(text, self.form.decimal)
            ]

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        for name in (name for name in names if name not in self._values):
            column = self._cells[name]
            if column.dtype == pl.String and not self.form.is_typed:
                column = interpret(column, self.form.decimal, self._hints.date_order)
            elif (
                column.dtype == pl.String
                and column.count()
                and column.str.contains(YEAR_FIRST).all()
            ):
                column = column if (dates := as_dates(column, None)) is None else dates
            self._values[name] = column
        table = pl.DataFrame({name: self._values[name] for name in names})
        return table if rows is None else table[rows]

    def cells(self, rows: Indices) -> Iterator[pl.DataFrame]:
        yield self._cells[rows]


def _read(path: Path, hints: Hints) -> tuple[pl.DataFrame, Form]:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix == ".parquet":
            return pl.read_parquet(file), Form(is_typed=True)
        if suffix in WORKBOOKS:
            return read_workbook(file, hints)
        check_memory(
            BYTES_PER_BYTE * path.stat().st_size, "reading it", "convert it to Parquet parts"
        )
        text = file.read().decode(hints.encoding or "utf-8").removeprefix("\ufeff")
    if "\0" in text:
        raise UnicodeError("it holds zero bytes")
    is_arff = suffix == ".arff" or re.match(r"(?i)(\s|%[^\n]*+)*+@relation", text)
    return read_arff(text) if is_arff else read_delimited(text, hints)
