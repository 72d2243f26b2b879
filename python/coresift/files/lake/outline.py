"""One file of a table in parts, local or in an object store."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from coresift.files.arrow_types import to_polars
from coresift.files.lake.addresses import reading, shown
from coresift.files.lake.listing import is_parquet
from coresift.files.lake.logged import LoggedFile
from coresift.files.lake.storage import File
from coresift.files.names import given_name
from coresift.files.pandas_index import RowLabels, row_labels
from coresift.files.parquet import ParquetFile
from coresift.files.reading import EmptyTableError, TableFile
from coresift.files.source import Form, Hints


class Outline(NamedTuple):
    """What a file holds, and how to read it again."""

    file: File | LoggedFile
    schema: pl.Schema
    rows: int
    form: Form
    cell_bytes: dict[str, float]
    """About what each column's cells take in memory."""
    is_sliced: bool = False
    """Whether some of its rows cost less to read than all, as in Parquet."""
    hints: Hints = Hints()
    labels: RowLabels | None = None
    parsed: Path | None = None
    """An Arrow file of its cells, so that text is only parsed once."""

    @property
    def order(self) -> list[str]:
        """The table's columns before pandas moved some into folders' names, if it did."""
        described = self.form.stored and self.form.stored.schema.pandas_metadata
        return [column.get("field_name") for column in (described or {}).get("columns", [])]

    def read(self, names: list[str], rows: slice) -> pl.DataFrame:
        """At least these columns."""
        if isinstance(self.file, LoggedFile):
            # The library behind it may raise errors of any kind.
            with reading(self.file.address, Exception):
                return self.file.read(list(map(given_name, names)), rows)
        if not (self.is_sliced or self.parsed):
            return _parse(self.file, self.hints, self.form).stored_cells[rows]
        with self.file.opened() as stream:
            if self.parsed:
                return pl.read_ipc(self.parsed.read_bytes(), columns=names)[rows]
            exact = [name for name in names if getattr(self.schema[name], "time_unit", "") == "ns"]
            names, exact = (list(map(given_name, own)) for own in (names, exact))
            return to_polars(ParquetFile(stream).read_rows(names, rows, exact))

    def with_labels(self) -> "Outline":
        """pandas' range of row labels as a column, which `FilePartition` fills."""
        if not (self.labels and self.form.stored):
            return self
        stored = self.form.stored
        labelled = self.labels.added_to(stored.schema.empty_table(), slice(0))
        schema = pl.Schema(self.schema | {self.labels.field: pl.Int64()})
        stored = replace(stored, schema=labelled.schema, dtypes=schema)
        form = replace(self.form, stored=stored, index=[self.labels.field])
        return self._replace(schema=schema, form=form)


def outline(item: tuple[File, Path | None], hints: Hints, first_part: Form) -> Outline:
    """From a Parquet file's footer. Any other is parsed, and its cells are saved at the path."""
    file, parsed = item
    if is_parquet(file):
        with file.opened() as stream:
            parquet = ParquetFile(stream)
            empty, rows = parquet.empty_table(), parquet.rows
            schema, form, sizes = to_polars(empty).schema, parquet.form(empty), parquet.cell_bytes()
        return Outline(file, schema, rows, form, sizes, True, labels=row_labels(empty.schema, rows))
    try:
        table = _parse(file, hints, first_part)
    # Tools write a file for a partition without rows too.
    except EmptyTableError:
        return Outline(file, pl.Schema(), 0, Form(), {})
    cells = table.stored_cells
    if parsed:
        cells.write_ipc(parsed, compression="lz4")
    sizes = {column.name: column.estimated_size() / len(cells) for column in cells}
    return Outline(file, cells.schema, len(cells), table.form, sizes, hints=hints, parsed=parsed)


def logged_outline(file: LoggedFile, schema: pl.Schema) -> Outline:
    with reading(file.address, Exception):
        rows, sizes = file.size()
    return Outline(file, schema, rows, Form(is_typed=True), sizes, file.is_sliced)


def _parse(file: File, hints: Hints, first_part: Form) -> TableFile:
    name = shown(file.address)
    with file.opened() as stream:
        table = TableFile(Path(name), hints, name, stream, first_part)
    if table.matrix is not None:
        raise ValueError(f"{name} holds sparse features, which cannot be read in parts")
    return table
