"""One file of a table in parts, local or in an object store."""

import re
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from coresift.files.arrow_types import form_of, to_polars
from coresift.files.lake.addresses import (
    PACKED,
    is_parquet,
    is_remote,
    reading,
    scan_lines,
    without_secrets,
)
from coresift.files.parquet import measure_parquet, needs_pyarrow, open_parquet, parquet_form
from coresift.files.reading import TableFile
from coresift.files.source import Form, Hints

# Parquet is read a slice at a time, and through pyarrow where polars would alter its types.
Reader = Literal["polars", "pyarrow", "whole"]


class Outline(NamedTuple):
    schema: pl.Schema
    rows: int
    form: Form
    reader: Reader
    bytes: float = 0
    """Unpacked, where that is known."""

    @property
    def order(self) -> list[str]:
        """The table's columns before pandas moved some into folders' names, if it did."""
        described = self.form.stored and self.form.stored.schema.pandas_metadata
        return [own.get("field_name") for own in (described or {}).get("columns", [])]


def outline(address: str, hints: Hints) -> Outline:
    """From a Parquet file's footer. Any other file is read."""
    with reading(address):
        if is_parquet(address):
            return _remote_outline(address) if is_remote(address) else _local_outline(Path(address))
    try:
        cells, form = _read_whole(address, hints)
    except ValueError as error:
        # Tools write a file for a partition without rows too.
        if " is empty" not in str(error):
            raise
        cells, form = pl.DataFrame(), Form()
    return Outline(cells.schema, len(cells), form, "whole", cells.estimated_size())


def read_rows(
    address: str, reader: Reader, names: list[str], rows: slice, hints: Hints
) -> pl.DataFrame:
    """At least these columns."""
    if reader == "whole":
        return _read_whole(address, hints)[0]
    with reading(address):
        if reader == "polars":
            return _scan(address)[rows].select(pl.selectors.by_name(names)).collect()
        with open_parquet(Path(address)) as file:
            sizes = [file.metadata.row_group(nth).num_rows for nth in range(file.num_row_groups)]
            starts = np.cumsum([0, *sizes])
            first, last = np.searchsorted(starts, [rows.start, rows.stop - 1], "right") - 1
            table = file.read_row_groups(range(first, last + 1), names)
        return to_polars(table.slice(rows.start - starts[first], rows.stop - rows.start))


def _local_outline(path: Path) -> Outline:
    schema, rows = measure_parquet(path)
    try:
        with open_parquet(path) as file:
            reader: Reader = "pyarrow" if needs_pyarrow(file) else "polars"
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = sum(own.total_byte_size for own in groups)
            return Outline(schema, rows, parquet_form(file), reader, size)
    except pa.ArrowNotImplementedError:
        return Outline(schema, rows, Form(is_typed=True), "polars")


def _remote_outline(address: str) -> Outline:
    scan, form = _scan(address), Form(is_typed=True)
    if stored := pl.read_parquet_metadata(address).get("ARROW:schema"):
        with suppress(pa.ArrowException):
            form = form_of(pa.ipc.read_schema(pa.py_buffer(b64decode(stored))).empty_table())
    return Outline(scan.collect_schema(), scan.select(pl.len()).collect().item(), form, "polars")


def _read_whole(address: str, hints: Hints) -> tuple[pl.DataFrame, Form]:
    name = without_secrets(address)
    if not is_remote(address):
        table = TableFile(Path(address), hints)
    else:
        with reading(address):
            lines = scan_lines(address, glob=False, raise_if_empty=False).collect()
        text = lines.write_csv(include_header=False, quote_style="never").encode()
        table = TableFile(Path(re.sub(PACKED, "", name)), hints, name, text)
    if table.matrix is not None:
        raise ValueError(f"{name} holds sparse features, which cannot be read in parts")
    return table._cells, table.form


def _scan(address: str) -> pl.LazyFrame:
    return pl.scan_parquet(address, glob=False, hive_partitioning=False)
