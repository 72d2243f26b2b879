"""From the names of files, or a query, to a source of rows."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from coresift.files.lake.addresses import find_files, is_parquet, is_remote
from coresift.files.lake.history import History, as_parts
from coresift.files.lake.parts import Parts, Readers
from coresift.files.reading import TableFile, read_standard_input
from coresift.files.source import Source
from coresift.files.writing import check_path
from coresift.jobs.request import Request


def open_source(tables: Sequence[str] | pl.LazyFrame, request: Request) -> Source:
    if isinstance(tables, pl.LazyFrame):
        return Parts.of_query(tables, _readers(request))
    if list(tables) == ["-"]:
        return read_standard_input(request.hints)
    first, *others = found = find_files(tables)
    is_alone = not (others or is_remote(first))
    # A Parquet file that is alone in a folder is read in parts, however large it is.
    if is_alone and (first in tables or not (is_parquet(first) or "=" in first)):
        return TableFile(Path(first), request.hints)
    return Parts.of_files(found, request.hints, _readers(request))


def after_previous(source: Source, request: Request) -> Source:
    """With the rows that a growing table has carried forward."""
    if (previous := request.previous) is None:
        return source
    batch = as_parts(source, request.hints, _readers(request))
    if isinstance(previous, Path):
        check_path(previous, None, source.paths)
        if not previous.exists():
            batch.form.notes.append(f"the first batch for {previous}")
            return batch
        previous = History.read(previous)
    return previous.followed_by(batch)


def _readers(request: Request) -> Readers:
    return Readers(request.scheduler, request.jobs, request.shows_progress)
