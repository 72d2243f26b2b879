"""From the names of files, or a query, to a source of rows."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from coresift.files.lake.addresses import absolute, is_remote, reading
from coresift.files.lake.assembly import listed_parts, logged_parts, query_parts
from coresift.files.lake.delta import read_delta
from coresift.files.lake.iceberg import read_iceberg
from coresift.files.lake.listing import check_outside, is_parquet, list_table
from coresift.files.lake.logged import is_delta, is_iceberg
from coresift.files.lake.readers import Readers
from coresift.files.reading import TableFile, read_standard_input
from coresift.files.source import Source
from coresift.jobs.request import Request


def open_source(tables: Sequence[str] | pl.LazyFrame, request: Request) -> Source:
    readers, hints, previous = readers_for(request), request.hints, request.previous
    if isinstance(tables, pl.LazyFrame):
        return query_parts(tables, "the LazyFrame", readers)
    if list(tables) == ["-"]:
        return read_standard_input(hints, request.output)
    name, *others = tables
    may_grow = previous.exists() if isinstance(previous, Path) else previous is not None
    if not others and (is_iceberg(name) or is_delta(name)):
        # These libraries raise errors of many kinds.
        with reading(name, Exception):
            logged = (read_iceberg if is_iceberg(name) else read_delta)(absolute(name))
        return logged_parts(logged, name, hints, readers, may_grow)
    first, *rest = (listing := list_table(tables)).files
    if isinstance(previous, Path):
        check_outside(previous, tables)
    # A Parquet file that is alone in a folder is read in parts, however large it is.
    if not (rest or is_remote(first.address)) and (
        first.address in tables or not (previous or "=" in first.address or is_parquet(first))
    ):
        table = TableFile(Path(first.address), hints)
        table.form.notes += listing.notes
        return table
    return listed_parts(listing, hints, readers, may_grow)


def readers_for(request: Request) -> Readers:
    return Readers(request.scheduler, request.jobs, request.shows_progress)
