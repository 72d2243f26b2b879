"""Arrow's own files and streams. Feather is another name for the file."""

from typing import IO

import polars as pl
import pyarrow as pa
from pyarrow import feather

from coresift.files.arrow_types import form_of, to_arrow, to_polars
from coresift.files.pandas_index import with_range_as_column
from coresift.files.source import Contents, Form
from coresift.support.memory import check_memory

# As Arrow's table, and as polars' frame.
COPIES = 2
ADVICE = "convert it to Parquet parts"


def read_arrow(source: pa.NativeFile) -> Contents:
    check_memory(COPIES * source.size(), "reading it", ADVICE)
    start = source.read_at(4, 0)
    source.seek(0)
    table = feather.read_table(source) if start == b"FEA1" else _read_batches(source, start)
    # Unlike Parquet's, this reader trusts the file's offsets, and polars would follow them.
    table.validate(full=True)
    table = with_range_as_column(table)
    return Contents(to_polars(table), form_of(table))


def write_arrow(frame: pl.DataFrame, form: Form, file: IO[bytes]) -> None:
    # In one piece, because a file holds only one dictionary for each column.
    table = to_arrow(frame.rechunk(), form)
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _read_batches(source: pa.NativeFile, start: bytes) -> pa.Table:
    """Batches may be compressed, so their size is only known as they arrive."""
    if start == b"ARRO":
        reader = pa.ipc.open_file(source)
        count = reader.num_record_batches
        arriving = map(reader.get_batch, range(count))
    else:
        count, arriving = 0, (reader := pa.ipc.open_stream(source))
    batches, size = [], 0
    for done, batch in enumerate(arriving, 1):
        batches.append(batch)
        size += batch.get_total_buffer_size()
        check_memory(COPIES * size * max(count / done, 1) - size, "unpacking it", ADVICE)
    return pa.Table.from_batches(batches, reader.schema)
