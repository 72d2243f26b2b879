"""From the names of files, or a query, to a source of rows."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from coresift.files.lake.addresses import is_remote
from coresift.files.lake.history import History, as_parts
from coresift.files.lake.listing import is_parquet, list_table, would_join
from coresift.files.lake.logged import logged_query
from coresift.files.lake.parts import Parts, Readers
from coresift.files.reading import TableFile, read_standard_input
from coresift.files.source import Source
from coresift.files.writing import check_path
from coresift.jobs.request import Request


def open_source(tables: Sequence[str] | pl.LazyFrame, request: Request) -> Source:
    if isinstance(tables, pl.LazyFrame):
        return Parts.of_query(tables, "the LazyFrame", _readers(request))
    if list(tables) == ["-"]:
        return read_standard_input(request.hints)
    name, *others = tables
    if (
        not others
        and (query := pl.scan_parquet(name) if name.startswith("hf://") else logged_query(name))
        is not None
    ):
        return Parts.of_query(query, name, _readers(request))
    first, *rest = (listing := list_table(tables)).files
    if isinstance(request.previous, Path) and not is_remote(first.address):
        check_outside(request.previous, tables, [Path(first.address)])
    is_alone = not (rest or is_remote(first.address))
    # A Parquet file that is alone in a folder is read in parts, however large it is.
    if is_alone and (first.address in tables or not ("=" in first.address or is_parquet(first))):
        table = TableFile(Path(first.address), request.hints)
        table.form.notes += listing.notes
        return table
    return Parts.of_files(listing, request.hints, _readers(request))


def check_outside(output: Path, tables: Sequence[str], inputs: list[Path]) -> None:
    for name in tables if inputs else ():
        if would_join(name, output, inputs[0]):
            raise ValueError(
                f"cannot write {output}: the next run would read it as a part of {name}; put it "
                "elsewhere, or start its name with _"
            )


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
