"""One file of any format, in memory."""

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from coresift.files.columns import interpret, padded_codes, records_error, typed_meaning
from coresift.files.compression import read_all
from coresift.files.declared import as_declared
from coresift.files.dispatch import read_contents
from coresift.files.lake.storage import File
from coresift.files.libsvm import check_dense
from coresift.files.numerals import decimal_mark, plain_number_columns
from coresift.files.pandas_index import UNNAMED
from coresift.files.periods import as_times
from coresift.files.source import Form, Hints, Source
from coresift.files.totals import ends_in_totals
from coresift.kernels.arguments import Indices
from coresift.support.wording import listed


class EmptyTableError(ValueError):
    pass


class LoadedTable(Source):
    """A table that is held whole, or some of a larger one's cells. Its form is settled."""

    file: File | None = None
    given: Any = None
    """The user's own container, if it came in one."""

    def __init__(
        self,
        cells: pl.DataFrame,
        form: Form,
        hints: Hints,
        name: str = "",
        paths: Sequence[Path] = (),
    ) -> None:
        if cells.is_empty():
            raise EmptyTableError(f"{name} is empty: it has no rows")
        self.stored_cells, self.form, self.hints = cells, form, hints
        self.name, self.paths, self.schema = name, list(paths), cells.schema
        self._values: dict[str, pl.Series] = {}

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        for name in names:
            if name not in self._values:
                self._values[name] = self._meaning(self._present(name))
        table = pl.DataFrame({name: self._values[name] for name in names})
        return table if rows is None or not names else table[rows]

    def times(self, name: str) -> pl.Series:
        """A column that orders the rows in time."""
        times = as_times(self._present(name), self.hints.time_format)
        return self.column(name) if times is None else times

    def cells(self, rows: Indices) -> pl.DataFrame:
        return self.stored_cells[rows]

    def codes(self, name: str) -> pl.Series | None:
        """A column such as "007" as text, although `values` reads it as numbers."""
        is_open = not self.form.is_typed and name not in self.form.declared
        is_text = is_open and self.schema[name] == pl.String
        return padded_codes(self._present(name)) if is_text else None

    def _present(self, name: str) -> pl.Series:
        """With the cells that the user calls missing as nulls."""
        column, missing = self.stored_cells[name], self.hints.missing
        if not missing or column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            return column
        words = pl.Series([missing] if isinstance(missing, str) else list(map(str, missing)))
        if column.dtype.is_numeric():
            cells, words = column.cast(pl.Float64), words.cast(pl.Float64, strict=False)
        else:
            cells = column.cast(pl.String).str.strip_chars()
        is_missing = cells.is_in(words.to_list())
        return pl.select(pl.when(~is_missing).then(column)).to_series()

    def _meaning(self, column: pl.Series) -> pl.Series:
        if column.name in self.form.records:
            raise records_error(column.name)
        if self.form.is_typed or column.dtype != pl.String:
            return typed_meaning(column, self.form)
        # Writers of ARFF keep to no one layout for a date whose format they leave out.
        if (kind := self.form.declared.get(column.name, "date")) != "date":
            return as_declared(column, kind)
        return interpret(column, self.form, self.hints.date_order)


class TableFile(LoadedTable):
    """From a text file every cell is text, so that "007" stays "007".

    With `content`, `path` only lends its ending. A part of a table gets the form of its
    `first_part`, which is blank for that part itself.
    """

    def __init__(
        self,
        path: Path,
        hints: Hints,
        name: str | None = None,
        content: pa.NativeFile | None = None,
        first_part: Form | None = None,
    ) -> None:
        self.file = File.at(str(path)) if content is None and path.is_file() else None
        contents = read_contents(path, hints, name or str(path), content, first_part)
        cells, form, self.lines, self.matrix, self._matrix_names = contents
        form.index = list(dict.fromkeys([*form.index, *filter(UNNAMED.fullmatch, cells.columns)]))
        form.origins = [str(path.absolute())] if self.file else []
        if form.index:
            form.notes.append(f"{listed(form.index)} not among the features")
        super().__init__(cells, form, hints, name or str(path), [] if name else [path])
        if not form.is_typed:
            form.decimal = form.decimal or hints.decimal or decimal_mark(cells)
            if form.header is not None and ends_in_totals(cells, form.decimal):
                self.stored_cells = cells[:-1]
                form.notes.append("a last row of totals skipped")
            form.numbers_as_text = plain_number_columns(self.stored_cells, form)

    def cells(self, rows: Indices) -> pl.DataFrame:
        if self.matrix is None:
            return self.stored_cells[rows]
        check_dense(len(rows), self.matrix.shape[1])
        dense = self.matrix[rows].toarray(order="F")
        features = pl.from_numpy(dense, self._matrix_names, orient="row")
        return features.hstack(self.stored_cells[rows])


def read_standard_input(hints: Hints, output: Path | None = None) -> TableFile:
    content = read_all(sys.stdin.buffer, 1)
    table = TableFile(Path(), hints, "standard input", pa.BufferReader(content))
    with suppress(AttributeError, OSError):
        if stat.S_ISREG(os.fstat(number := sys.stdin.fileno()).st_mode):
            table.paths = [Path(f"/dev/fd/{number}").resolve(strict=True)]
    # A pipe does not tell where its bytes came from, but a file with the same bytes is the input.
    is_alike = output and output.is_file() and output.stat().st_size == len(content)
    if output and is_alike and output.read_bytes() == content:
        table.paths.append(output)
    table.form.origins = list(map(str, table.paths))
    return table
