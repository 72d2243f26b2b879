"""One Parquet file. pyarrow reads and writes it, because polars alters or refuses some types."""

import datetime
from collections import Counter
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coresift.files.arrow_types import form_of, to_arrow, to_polars
from coresift.files.pandas_index import with_range_as_column
from coresift.files.source import Contents, Form
from coresift.support.memory import check_memory

IN_PARTS = "put it in a folder and pass that, so that it is read in parts"
LEAST_CELL_BYTES, GLANCED_ROWS, BUFFER_BYTES = 8.0, 256, 1 << 22
# Cells are held by Arrow, and again while they are encoded or written.
COPIES = 2
# What nanoseconds in 64 bits can hold, in whole years.
NANOSECOND_YEARS = (datetime.datetime(1678, 1, 1), datetime.datetime(2262, 1, 1))
UNWRITABLE = ("Interval", "BSON", "Geometry", "Geography")


class ParquetFile:
    def __init__(self, source: pa.NativeFile) -> None:
        # INT96 comes in microseconds, since a day such as 9999-12-31 overflows nanoseconds.
        self._source, self._file = source, self._open(source, "us")
        self.rows: int = self._file.metadata.num_rows
        self.schema: pa.Schema = self._file.schema_arrow
        self._int96 = [leaf.path for leaf in self._file.schema if leaf.physical_type == "INT96"]

    @staticmethod
    def _open(source: pa.NativeFile, unit: str) -> pq.ParquetFile:
        return pq.ParquetFile(source, buffer_size=BUFFER_BYTES, coerce_int96_timestamp_unit=unit)

    def read(self) -> pa.Table:
        what = f"its {self.rows:,} rows of {len(self._file.schema_arrow):,} columns"
        check_memory(COPIES * self.rows * sum(self.cell_bytes().values()), what, IN_PARTS)
        table = self._file.read()
        return _with_columns(table, self._nanoseconds(table))

    def empty_table(self) -> pa.Table:
        """With INT96 in nanoseconds only if it has any, since another part may have far days."""
        table = self._file.schema_arrow.empty_table()
        coarse = self._file.read([name for name in self._int96 if name in table.column_names])
        exact = self._nanoseconds(coarse)
        finer = {
            name: cells[:0]
            for name, cells in exact.items()
            if not cells.equals(coarse[name].cast(cells.type))
        }
        return _with_columns(table, finer)

    def read_rows(self, names: list[str], rows: slice, in_nanoseconds: list[str]) -> pa.Table:
        table = _read_rows(self._file, names, rows)
        if not (exact := [name for name in in_nanoseconds if name in self._int96]):
            return table
        finer = _read_rows(self._open(self._source, "ns"), exact, rows)
        return _with_columns(table, {name: finer[name] for name in exact})

    def cell_bytes(self) -> dict[str, float]:
        """From the footer, and from the first rows, since that counts a repeated text once."""
        footer, schema = self._file.metadata, self._file.schema_arrow
        sizes = dict.fromkeys(schema.names, LEAST_CELL_BYTES)
        varying = [field.name for field in schema if not pa.types.is_primitive(field.type)]
        if not (varying and self.rows):
            return sizes
        packed = Counter[str]()
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                path = chunk.path_in_schema
                size = max(chunk.total_uncompressed_size, LEAST_CELL_BYTES * chunk.num_values)
                packed[path if path in sizes else path.partition(".")[0]] += size
        first = next(self._file.iter_batches(GLANCED_ROWS, columns=varying))
        for name, cells in zip(first.column_names, first.columns, strict=True):
            unpacked = 0 if pa.types.is_dictionary(cells.type) else cells.nbytes / len(cells)
            sizes[name] = max(unpacked, packed[name] / self.rows)
        return sizes

    def form(self, table: pa.Table) -> Form:
        """Only with the file's whole `table` is the order of its categories known."""
        form, leaves = form_of(table), self._file.schema
        assert form.stored
        # pyarrow writes either all moments as INT96, or none.
        has_others = any(leaf.logical_type.type == "TIMESTAMP" for leaf in leaves)
        form.stored.has_int96 = bool(self._int96) and not has_others
        form.stored.unwritable = {
            leaf.path: kind
            for leaf in leaves
            for kind in UNWRITABLE
            if str(leaf.logical_type).startswith(kind)
        }
        return form

    def _nanoseconds(self, table: pa.Table) -> dict[str, pa.ChunkedArray]:
        """Hive and Impala fill INT96 to the nanosecond, so it is read again where that fits."""
        exact, (low, high) = {}, NANOSECOND_YEARS
        for name in set(self._int96) & set(table.column_names):
            moments = table[name].cast(pa.timestamp("us"))
            if not pc.any(pc.or_(pc.less(moments, low), pc.greater(moments, high))).as_py():
                exact[name] = self._open(self._source, "ns").read([name])[0]
        return exact


def read_parquet(source: pa.NativeFile) -> Contents:
    table = with_range_as_column((file := ParquetFile(source)).read())
    return Contents(to_polars(table), file.form(table))


def write_parquet(table: pl.DataFrame, form: Form, file: IO[bytes]) -> None:
    has_int96 = bool(form.stored and form.stored.has_int96)
    arrow = to_arrow(table, form)
    pq.write_table(arrow, file, compression="zstd", use_deprecated_int96_timestamps=has_int96)


def _with_columns(table: pa.Table, columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    for name, cells in columns.items():
        nth = table.column_names.index(name)
        table = table.set_column(nth, table.field(nth).with_type(cells.type), cells)
    return table


def _read_rows(file: pq.ParquetFile, names: list[str], rows: slice) -> pa.Table:
    """A batch at a time, since one row group may be larger than memory."""
    sizes = [file.metadata.row_group(nth).num_rows for nth in range(file.num_row_groups)]
    starts = np.cumsum([0, *sizes])
    first, last = np.searchsorted(starts, [rows.start, rows.stop - 1], "right") - 1
    start, count, batches = int(starts[first]), rows.stop - rows.start, []
    # The partitions are already read side by side.
    for batch in file.iter_batches(count, range(first, last + 1), names, use_threads=False):
        if start + len(batch) > rows.start:
            batches.append(batch[max(rows.start - start, 0) : rows.stop - start])
        if (start := start + len(batch)) >= rows.stop:
            break
    return pa.Table.from_batches(batches)
