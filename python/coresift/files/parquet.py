"""One Parquet file. pyarrow reads and writes it, because polars alters or refuses some types."""

import datetime
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coresift.files.arrow_types import form_of, to_arrow, to_polars
from coresift.files.pandas_index import with_range_as_column
from coresift.files.source import Contents, Form
from coresift.support.memory import check_memory

IN_PARTS = "put it in a folder and pass that, so that it is read in parts"
BYTES_PER_VALUE = 8
# Text is held by Arrow, and again while it is encoded or written.
TEXT_COPIES = 2
ROW_GROUP_BYTES = 1 << 26
# What nanoseconds in 64 bits can hold, in whole years.
NANOSECOND_YEARS = (datetime.datetime(1678, 1, 1), datetime.datetime(2262, 1, 1))
UNWRITABLE = ("Interval", "BSON", "Geometry", "Geography")
ALTERED_BY_POLARS = r"INT96|tz=[-+]|extension|decimal256|halffloat|Variant|" + "|".join(UNWRITABLE)


def scan_parquet(path: Path) -> pl.LazyFrame:
    """Brackets or ``key=value`` in a file's path mean nothing here. See `needs_pyarrow`."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def open_parquet(source: Path | pa.NativeFile) -> pq.ParquetFile:
    """INT96 comes in microseconds, since a day such as 9999-12-31 overflows nanoseconds."""
    return pq.ParquetFile(source, coerce_int96_timestamp_unit="us")


def needs_pyarrow(file: pq.ParquetFile) -> bool:
    """Whether `scan_parquet` might panic, or give other types or values than `to_polars`."""
    leaves = (f"{own.physical_type} {own.logical_type}" for own in file.schema)
    return bool(re.search(ALTERED_BY_POLARS, f"{file.schema_arrow} {' '.join(leaves)}"))


def measure_parquet(path: Path) -> tuple[pl.Schema, int]:
    """Its columns and its number of rows, from the footer alone."""
    try:
        with open_parquet(path) as file:
            return to_polars(file.schema_arrow.empty_table()).schema, file.metadata.num_rows
    except pa.ArrowNotImplementedError:
        scan = scan_parquet(path)
        return scan.collect_schema(), scan.select(pl.len()).collect().item()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def parquet_form(file: pq.ParquetFile, table: pa.Table | None = None) -> Form:
    """Only with the file's `table` is the order of its categories known."""
    form = form_of(file.schema_arrow.empty_table() if table is None else table)
    assert form.stored
    # pyarrow writes either all moments as INT96, or none.
    moments = [own for own in file.schema if own.logical_type.type == "TIMESTAMP"]
    form.stored.has_int96 = not moments and any(own.physical_type == "INT96" for own in file.schema)
    form.stored.unwritable = {
        own.path: kind
        for own in file.schema
        for kind in UNWRITABLE
        if str(own.logical_type).startswith(kind)
    }
    return form


def read_parquet(source: pa.NativeFile) -> Contents:
    try:
        file = open_parquet(source)
    except pa.ArrowNotImplementedError:
        # Integers of 128 bits are polars' own addition to the format.
        check_memory(BYTES_PER_VALUE * source.size(), "reading it", IN_PARTS)
        return Contents(pl.read_parquet(source.read_at(source.size(), 0)), Form(is_typed=True))
    _check_size(source, file)
    table = with_range_as_column(_with_nanoseconds(source, file, file.read()))
    return Contents(to_polars(table), parquet_form(file, table))


def write_parquet(parts: Iterable[pl.DataFrame], form: Form, file: IO[bytes]) -> None:
    tables = (to_arrow(group, form) for group in _row_groups(parts))
    first = next(tables)
    has_int96 = bool(form.stored and form.stored.has_int96)
    with pq.ParquetWriter(
        file, first.schema, compression="zstd", use_deprecated_int96_timestamps=has_int96
    ) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _row_groups(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    group, size = [], 0.0
    for part in parts:
        group.append(part)
        if (size := size + part.estimated_size()) > ROW_GROUP_BYTES:
            yield pl.concat(group)
            group, size = [], 0
    if group:
        yield pl.concat(group)


def _with_nanoseconds(source: pa.NativeFile, file: pq.ParquetFile, table: pa.Table) -> pa.Table:
    """Hive and Impala fill INT96 to the nanosecond, so it is read again where that fits."""
    for own in file.schema:
        if own.physical_type == "INT96" and own.path in table.column_names:
            moments = table[own.path].cast(pa.timestamp("us"))
            low, high = NANOSECOND_YEARS
            if not pc.any(pc.or_(pc.less(moments, low), pc.greater(moments, high))).as_py():
                exact = pq.ParquetFile(source).read([own.path])
                table = table.set_column(
                    table.column_names.index(own.path), exact.field(0), exact[0]
                )
    return table


def _check_size(source: pa.NativeFile, file: pq.ParquetFile) -> None:
    footer, needed = file.metadata, 0
    what, coded = f"its {footer.num_rows:,} rows of {len(file.schema_arrow):,} columns", set()
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            needed += BYTES_PER_VALUE * chunk.num_values
            if chunk.physical_type in ("BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"):
                needed += TEXT_COPIES * chunk.total_uncompressed_size
            if chunk.physical_type == "BYTE_ARRAY" and "DICTIONARY" in str(chunk.encodings):
                coded.add(chunk.path_in_schema)
    check_memory(needed, what, IN_PARTS)
    # The footer counts a repeated text once, however often it is unpacked.
    repeated = [
        own.name
        for own in file.schema_arrow
        if own.name in coded and not pa.types.is_dictionary(own.type)
    ]
    as_codes = pq.ParquetFile(source, metadata=footer, read_dictionary=repeated)
    for name in repeated:
        for chunk in as_codes.read([name])[0].chunks:
            if pa.types.is_dictionary(chunk.type):
                lengths = pc.binary_length(chunk.dictionary.cast(pa.large_binary()))
                needed += TEXT_COPIES * (pc.sum(lengths.take(chunk.indices)).as_py() or 0)
    check_memory(needed, what, IN_PARTS)
