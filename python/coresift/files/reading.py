"""One file of any format, in memory."""

import csv
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from coresift.files.arff import read_arff
from coresift.files.columns import interpret
from coresift.files.dates import YEAR_FIRST, as_dates
from coresift.files.delimited import read_delimited
from coresift.files.numerals import decimal_mark, plain_number_columns
from coresift.files.parquet import read_parquet
from coresift.files.source import Form, Hints
from coresift.files.totals import ends_in_totals
from coresift.files.workbook import read_workbook
from coresift.kernels.arguments import Indices
from coresift.support.memory import check_memory

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
ARCHIVES = (".gz", ".bz2", ".xz", ".zst", ".zip")
# Text is held several times over while it is parsed.
BYTES_PER_BYTE = 8
PARQUET_MARK = b"PAR1"


class LoadedTable:
    """A `Source` that is held whole."""

    def __init__(
        self, cells: pl.DataFrame, form: Form, hints: Hints, name: str, paths: list[Path]
    ) -> None:
        if cells.is_empty():
            raise ValueError(f"{name} is empty: it has no rows")
        self._cells, self.form, self._hints = cells, form, hints
        self.name, self.paths, self.schema = name, paths, cells.schema
        self._values: dict[str, pl.Series] = {}
        if not form.is_typed:
            self._study_text()

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        for name in names:
            if name not in self._values:
                self._values[name] = self._meaning(self._cells[name])
        table = pl.DataFrame({name: self._values[name] for name in names})
        return table if rows is None else table[rows]

    def cells(self, rows: Indices) -> Iterator[pl.DataFrame]:
        yield self._cells[rows]

    def _study_text(self) -> None:
        form = self.form
        form.decimal = self._hints.decimal or decimal_mark(self._cells)
        if ends_in_totals(self._cells, form.decimal):
            self._cells = self._cells[:-1]
            form.notes.append("a last row of totals skipped")
        form.numbers_as_text = plain_number_columns(self._cells, form)

    def _meaning(self, column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column
        if not self.form.is_typed:
            return interpret(column, self.form, self._hints.date_order)
        # A typed file's text is text, unless it is dates in the one order that leaves no doubt.
        is_dated = column.count() and column.str.contains(YEAR_FIRST).all()
        dates = as_dates(column, None) if is_dated else None
        return column if dates is None else dates


class TableFile(LoadedTable):
    """From a text file every cell is text, so that "007" stays "007"."""

    def __init__(self, path: Path, hints: Hints, name: str | None = None) -> None:
        try:
            cells, form = _read(path, hints)
        except UnicodeError as error:
            raise ValueError(
                f"{name or path} is not {hints.encoding or 'UTF-8'} text ({error}); name its "
                "encoding with --encoding, such as cp1252 or utf-16"
            ) from None
        except (pl.exceptions.PolarsError, csv.Error, LookupError, ValueError) as error:
            raise ValueError(f"cannot read {name or path}: {error}".splitlines()[0]) from None
        super().__init__(cells, form, hints, name or str(path), [] if name else [path])


def read_standard_input(hints: Hints) -> TableFile:
    """Parquet, or else text."""
    start = sys.stdin.buffer.read(len(PARQUET_MARK))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("input.parquet" if start == PARQUET_MARK else "input.txt")
        with path.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(sys.stdin.buffer, file)
        return TableFile(path, hints, "standard input")


def _read(path: Path, hints: Hints) -> tuple[pl.DataFrame, Form]:
    suffix = path.suffix.lower()
    if suffix in ARCHIVES:
        raise ValueError("it is compressed; unpack it first")
    if suffix == ".parquet":
        return read_parquet(path), Form(is_typed=True)
    with path.open("rb") as file:
        if suffix in WORKBOOKS:
            return read_workbook(file, hints)
        needed = BYTES_PER_BYTE * path.stat().st_size
        check_memory(needed, "reading it", "convert it to Parquet parts")
        text = file.read().decode(hints.encoding or "utf-8").removeprefix("\ufeff")
    if "\0" in text:
        raise UnicodeError("it holds zero bytes")
    is_arff = suffix == ".arff" or re.match(r"(?i)(\s|%[^\n]*+)*+@relation", text)
    return read_arff(text) if is_arff else read_delimited(text, hints)
