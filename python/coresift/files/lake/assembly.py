"""From the files of a listing, a log or a query to one table in parts."""

import os
import re
import tempfile
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import polars as pl

from coresift.files.lake.addresses import absolute, is_public, is_remote, reading, shown
from coresift.files.lake.columns import folder_columns, has_no_values, shared_schema
from coresift.files.lake.listing import Listing
from coresift.files.lake.logged import Logged
from coresift.files.lake.outline import Outline, logged_outline, outline
from coresift.files.lake.partitions import FilePartition
from coresift.files.lake.parts import Parts
from coresift.files.lake.readers import Readers
from coresift.files.lake.storage import File
from coresift.files.names import given_name
from coresift.files.source import Form, Hints


def listed_parts(listing: Listing, hints: Hints, readers: Readers, may_grow: bool = False) -> Parts:
    """With `may_grow`, parts may lack columns that others have added, or all be empty."""
    addresses = [shown(file.address) for file in listing.files]
    paths = [Path(address) for address in addresses if not is_remote(address)]
    name = re.sub(r"[^/\\]*$", "", os.path.commonprefix(addresses))[:-1] or "."  # noqa: RUF071
    scratch = None if readers.scheduler else tempfile.TemporaryDirectory()
    parts = Parts(name, paths, pl.Schema(), Form(), hints, [], readers, scratch=scratch)
    parts.found_in = {absolute(file): [absolute(own)] for file, own in listing.found_in.items()}
    if not (files := {own.file.address: own for own in _outlines(listing.files, parts)}):
        if may_grow:
            return parts
        raise ValueError(f"the parts in {name} are empty: they have no rows")
    first = next(iter(files.values()))
    in_folders = folder_columns([shown(own) for own in files])
    in_folders = in_folders.select(one for one in in_folders if one.name not in first.schema)

    def is_empty(address: str, column: str) -> bool:
        file = files[address]
        whole = FilePartition(0, file.rows, file.schema, file, 0, pl.DataFrame())
        return has_no_values(whole.read([column]).to_series())

    may_lack = may_grow or all(file.form.omits_nulls for file in files.values())
    types = shared_schema({own: file.schema for own, file in files.items()}, is_empty, may_lack)
    parts.form = _shared_form(files, in_folders.columns, list(types))
    parts.form.notes += listing.notes
    types |= in_folders.schema
    order = first.order if set(first.order) == set(types) else types
    parts.schema = pl.Schema({column: types[column] for column in order})
    parts.in_folders = in_folders.columns
    parts.appended = in_folders.columns if order is types else ()
    return parts.cut(list(files.values()), in_folders)


def logged_parts(table: Logged, name: str, hints: Hints, readers: Readers, may_grow: bool) -> Parts:
    readers.check_visible(addresses := [file.address for file in table.files])
    files = readers.each("Opening", logged_outline, table.files, table.schema)
    if not (may_grow or any(file.rows for file in files)):
        raise ValueError(f"{shown(name)} is empty: it has no rows")
    form = Form(is_typed=True, origins=list(map(shown, addresses)))
    paths = [Path(own).resolve() for own in (table.folder, *addresses) if not is_remote(own)]
    parts = Parts(shown(name), paths, table.schema, form, hints, [], readers, is_logged=True)
    parts.found_in = dict.fromkeys([table.folder, *addresses], (table.folder, table.identity))
    return parts.cut(files, pl.DataFrame())


def query_parts(query: pl.LazyFrame, name: str, readers: Readers) -> Parts:
    """Run once, into a temporary file, since a second run might order its rows otherwise."""
    # A Dask worker on another machine could not see that file.
    scratch, readers = tempfile.TemporaryDirectory(), readers._replace(scheduler=None)
    # The library behind a query may raise errors of any kind.
    with reading(name, Exception):
        query.sink_parquet(path := Path(scratch.name) / "query.parquet")
    try:
        parts = listed_parts(Listing([File.at(str(path))], [], {}), Hints(), readers)
    except ValueError as error:
        raise ValueError(str(error).replace(str(path), name).replace(scratch.name, name)) from None
    return replace(parts, name=name, paths=[], form=Form(is_typed=True), scratch=scratch)


def _outlines(found: list[File], parts: Parts) -> list[Outline]:
    """Of the files that have rows."""
    readers, hints, scratch = parts.readers, parts.hints, parts.scratch
    # Absolute, because a Dask worker has another working directory.
    found = [file._replace(address=absolute(file.address)) for file in found]
    readers.check_visible([file.address for file in found])
    items = [(file, scratch and Path(scratch.name, str(nth))) for nth, file in enumerate(found)]
    [first] = readers.each("Opening", outline, items[:1], hints, Form())
    others = readers.each("Opening", outline, items[1:], hints, first.form) if items[1:] else []
    files = [file for file in (first, *others) if file.rows]
    columns = {name for file in files for name in file.schema}
    are_positions = all(
        labels.field not in columns and (labels.are_positions(0) or labels.are_positions(start))
        for file, start in zip(files, accumulate((f.rows for f in files), initial=0), strict=False)
        if (labels := file.labels)
    )
    labelled = [file.with_labels() for file in files]
    # Where only some parts have labels, they label nothing.
    if not are_positions and all(file.form.index == labelled[0].form.index for file in labelled):
        return labelled
    return [file._replace(labels=None) for file in files]


def _shared_form(files: dict[str, Outline], in_folders: list[str], names: list[str]) -> Form:
    forms = [own.form for own in files.values()]
    examples = {own.form.is_typed: address for address, own in files.items()}
    if len(examples) > 1:
        text, typed = shown(examples[False]), shown(examples[True])
        raise ValueError(f"{text} is text, but {typed} is not; all parts must be alike")
    fullest = max(files.values(), key=lambda own: len(own.schema))
    written = dict(zip(fullest.schema, fullest.form.header or [], strict=False))
    notes = [f"{len(files):,} file" + "s" * (len(files) > 1)]
    if in_folders:
        notes.append(f"{' and '.join(map(repr, in_folders))} from the folders' names")
    others = set().union(*(own.schema.keys() - own.form.numbers_as_text for own in files.values()))
    return replace(
        fullest.form,
        header=fullest.form.header and [written.get(name, given_name(name)) for name in names],
        decimal=next((own.decimal for own in forms if own.decimal), None),
        numbers_as_text=[name for name in fullest.form.numbers_as_text if name not in others],
        notes=notes + list(dict.fromkeys(note for own in forms for note in own.notes)),
        origins=[shown(own) for own in files if not is_public(own)],
    )
