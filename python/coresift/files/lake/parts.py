"""A table in many files, read a partition at a time, here or on a Dask cluster."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse
from tqdm import tqdm

from coresift.files.lake.addresses import (
    absolute,
    is_remote,
    is_web,
    reading,
    shown,
    without_secrets,
)
from coresift.files.lake.columns import folder_columns, has_no_values, shared_schema
from coresift.files.lake.file import Outline, outline
from coresift.files.lake.history import History
from coresift.files.lake.listing import Listing
from coresift.files.lake.logged import Logged, LoggedFile, Size
from coresift.files.lake.partitions import (
    FilePartition,
    LoadedPartition,
    LoggedPartition,
    Partition,
    copied_rows,
)
from coresift.files.lake.storage import File
from coresift.files.names import given_name
from coresift.files.reading import LoadedTable
from coresift.files.source import Form, Hints, Source
from coresift.kernels.arguments import Indices
from coresift.support.memory import check_memory
from coresift.support.wording import named
from coresift.support.workers import Failure, Job, on_each_worker, open_workers

# Powers of two, like most writers' row groups, so that few of those are decoded twice.
PARTITION_BYTES, PARTITION_ROWS = 2**27, 2**20


class Readers(NamedTuple):
    """Who reads the partitions: a Dask scheduler's workers, or else threads."""

    scheduler: str | None = None
    n_jobs: int | None = None
    shows_progress: bool = False

    def each(self, label: str, work: Callable[..., Any], items: Sequence[Any], *more: Any) -> Any:
        """A list of ``work(item, *more)``, in the items' order."""
        results: list[Any] = [None] * len(items)
        with open_workers(self.scheduler, self.n_jobs, in_threads=True) as workers:
            outcomes = workers.run([Job(work, (item, *more)) for item in items])
            for nth, outcome in tqdm(
                outcomes, label, len(items), False, unit="part", disable=not self.shows_progress
            ):
                if isinstance(outcome, Failure):
                    kind = "" if outcome.kind == "ValueError" else f"{outcome.kind} in a part: "
                    raise ValueError(without_secrets(kind + outcome.message))
                results[nth] = outcome
        # Arrow's allocator would hold on to the partitions' memory while the pool is worked on.
        pa.default_memory_pool().release_unused()
        return results


class Cells(LoadedTable):
    """Some of a larger table's cells, whose form is settled already."""

    def __init__(self, cells: pl.DataFrame, form: Form, hints: Hints, name: str = "") -> None:
        super().__init__(cells, form, hints, name, [])

    def _study_text(self) -> None:
        pass


@dataclass
class Parts:
    """A `Source`."""

    name: str
    paths: list[Path]
    schema: pl.Schema
    form: Form
    hints: Hints
    partitions: list[Partition]
    readers: Readers
    in_folders: Sequence[str] = ()
    """The columns that only the folders' names hold."""
    knows_order: bool = False
    """Whether those stand where they stood in the table that was written, rather than last."""
    cell_bytes: dict[str, float] = field(default_factory=dict)
    """As far as the files tell."""
    found_in: dict[str, Sequence[str]] = field(default_factory=dict)
    """For each file that was not named itself, by its address: the names of its table."""
    is_logged: bool = False
    history: History | None = None
    """Of a growing table: all that is to be stored, but with the last run's pool."""
    loaded: tuple[Indices, pl.DataFrame] | None = None
    """Ascending rows whose cells need not be read again."""
    scratch: tempfile.TemporaryDirectory[str] | None = None
    given: Any = None
    """The last batch of a growing table in the user's own container, if it came in one."""
    matrix: sparse.csr_array | None = None

    @classmethod
    def of_files(
        cls, listing: Listing, hints: Hints, readers: Readers, may_grow: bool = False
    ) -> Self:
        """With `may_grow`, parts may lack columns that others have added, or all be empty."""
        addresses = [shown(file.address) for file in listing.files]
        paths = [Path(address) for address in addresses if not is_remote(address)]
        name = re.sub(r"[^/\\]*$", "", os.path.commonprefix(addresses))[:-1] or "."  # noqa: RUF071
        scratch = None if readers.scheduler else tempfile.TemporaryDirectory()
        parts = cls(name, paths, pl.Schema(), Form(), hints, [], readers, scratch=scratch)
        parts.found_in = {absolute(file): [absolute(own)] for file, own in listing.found_in.items()}
        if not (files := _outlines(listing.files, hints, readers, scratch)):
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

        schemas = {address: file.schema for address, file in files.items()}
        may_lack = may_grow or all(file.form.omits_nulls for file in files.values())
        types = shared_schema(schemas, is_empty, may_lack)
        parts.form = form = _shared_form(files, in_folders.columns, list(types))
        types |= in_folders.schema
        form.notes += listing.notes
        # A web address without credentials is open to all.
        form.origins = [
            shown(own) for own in files if not is_web(own) or own != without_secrets(own)
        ]
        order = first.order if set(first.order) == set(types) else types
        parts.schema = schema = pl.Schema({column: types[column] for column in order})
        parts.in_folders, parts.knows_order = in_folders.columns, order is not types
        parts.cell_bytes = {
            column: max(file.cell_bytes.get(column, 0) for file in files.values())
            for column in schema
        }
        most, start = parts._partition_rows(), 0
        for nth, file in enumerate(files.values()):
            step, folders = most if file.is_parquet else file.rows, in_folders.slice(nth, 1)
            parts.partitions += [
                FilePartition(start + at, min(step, file.rows - at), schema, file, at, folders)
                for at in range(0, file.rows, step)
            ]
            start += file.rows
        return parts

    @classmethod
    def of_logged(
        cls, table: Logged, name: str, hints: Hints, readers: Readers, may_grow: bool
    ) -> Self:
        addresses = [file.address for file in table.files]
        if readers.scheduler:
            _check_visible(addresses, readers.scheduler)
        sizes: list[Size] = readers.each("Opening", _size, table.files)
        if not (may_grow or any(size.rows for size in sizes)):
            raise ValueError(f"{shown(name)} is empty: it has no rows")
        form, schema = Form(is_typed=True, origins=list(map(shown, addresses))), table.schema
        paths = [Path(own).resolve() for own in (table.folder, *addresses) if not is_remote(own)]
        parts = cls(shown(name), paths, schema, form, hints, [], readers, is_logged=True)
        parts.cell_bytes = {
            own: max((size.cell_bytes.get(own, 0) for size in sizes), default=0) for own in schema
        }
        parts.found_in = dict.fromkeys([table.folder, *addresses], (table.folder, table.identity))
        most, start, names = parts._partition_rows(), 0, schema.names()
        for file, (rows, _) in zip(table.files, sizes, strict=True):
            step = most if file.is_sliced else max(rows, 1)
            parts.partitions += [
                LoggedPartition(start + at, min(step, rows - at), schema, file, at, names)
                for at in range(0, rows, step)
            ]
            start += rows
        return parts

    @classmethod
    def of_source(cls, source: Source, hints: Hints, readers: Readers) -> "Parts":
        if isinstance(source, Parts):
            return source
        if source.matrix is not None:
            raise ValueError(f"{named('previous')} cannot store sparse features")
        cells, file = cast(LoadedTable, source).stored_cells, getattr(source, "file", None)
        whole = LoadedPartition(0, len(cells), source.schema, cells, file=file)
        parts = cls(source.name, source.paths, source.schema, source.form, hints, [whole], readers)
        return replace(parts, given=getattr(source, "given", None))

    @classmethod
    def of_query(cls, query: pl.LazyFrame, name: str, readers: Readers) -> Self:
        """Run once, into a temporary file, since a second run might order its rows otherwise."""
        # A Dask worker on another machine could not see that file.
        scratch, readers = tempfile.TemporaryDirectory(), readers._replace(scheduler=None)
        # The library behind a query may raise errors of any kind.
        with reading(name, Exception):
            query.sink_parquet(path := Path(scratch.name) / "query.parquet")
        try:
            parts = cls.of_files(Listing([File.at(str(path))], [], {}), Hints(), readers)
        except ValueError as error:
            message = str(error).replace(str(path), name).replace(scratch.name, name)
            raise ValueError(message) from None
        form = Form(is_typed=True)
        return replace(parts, name=name, paths=[], form=form, scratch=scratch)

    def _partition_rows(self) -> int:
        fitting = PARTITION_BYTES / self.row_bytes(self.schema.names())
        return min(PARTITION_ROWS, 2 ** int(max(np.log2(fitting), 0)))

    def row_bytes(self, names: list[str]) -> float:
        return sum(max(self.cell_bytes.get(name, 0), 8) for name in names)

    @property
    def size(self) -> int:
        return self.partitions[-1].start + self.partitions[-1].size

    def width(self, names: list[str]) -> int:
        """The number of cells in a row of these columns, going by the first for lists."""
        lists = [name for name in names if self.schema[name] == pl.List]
        first = self.partitions[0].read(lists) if lists else pl.DataFrame()
        entries = sum(int(own.list.len().fill_null(1).to_numpy().max()) - 1 for own in first)
        return entries + sum(getattr(self.schema[name], "size", 1) for name in names)

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        return self.meaning(self.load(names, rows)).values(names)

    def times(self, name: str) -> pl.Series:
        return self.meaning(self.load([name], None)).times(name)

    def cells(self, rows: Indices) -> Iterator[pl.DataFrame]:
        yield self.load(self.schema.names(), rows)

    def meaning(self, cells: pl.DataFrame) -> Cells:
        return Cells(cells, self.form, self.hints, self.name)

    def load(self, names: list[str], rows: Indices | None) -> pl.DataFrame:
        if self.loaded and rows is not None:
            held, cells = self.loaded
            if set(names) <= set(cells.columns) and np.isin(rows, held).all():
                return pl.DataFrame({own: cells[own] for own in names})[np.searchsorted(held, rows)]
        count = self.size if rows is None else len(rows)
        check_memory(
            count * self.row_bytes(names), f"its {count:,} rows", "use fewer rows or columns"
        )
        wanted = [(own, None if rows is None else own.places(rows)) for own in self.partitions]
        wanted = [(own, places) for own, places in wanted if places is None or len(places)]
        return pl.concat(self.readers.each("Reading", _load, wanted, names), rechunk=True)


def _size(file: LoggedFile) -> Size:
    with reading(file.address, Exception):
        return file.size()


def _load(wanted: tuple[Partition, Indices | None], names: list[str]) -> pl.DataFrame:
    partition, places = wanted
    return partition.read(names) if places is None else copied_rows(partition.read(names), places)


def _outlines(
    found: list[File],
    hints: Hints,
    readers: Readers,
    scratch: tempfile.TemporaryDirectory[str] | None,
) -> dict[str, Outline]:
    """Of the files that have rows, by their addresses."""
    # Absolute, because a Dask worker has another working directory.
    found = [file._replace(address=absolute(file.address)) for file in found]
    if readers.scheduler:
        _check_visible([file.address for file in found], readers.scheduler)
    items = [(file, scratch and Path(scratch.name, str(nth))) for nth, file in enumerate(found)]
    [first] = readers.each("Opening", outline, items[:1], hints, Form())
    others = readers.each("Opening", outline, items[1:], hints, first.form) if items[1:] else []
    files = [file for file in (first, *others) if file.rows]
    starts, columns = (
        np.cumsum([0, *(file.rows for file in files)]),
        {n for f in files for n in f.schema},
    )
    ranges = [
        (file.labels, start) for file, start in zip(files, starts, strict=False) if file.labels
    ]
    are_positions = all(
        labels.field not in columns and (labels.are_positions(0) or labels.are_positions(start))
        for labels, start in ranges
    )
    labelled = [file.with_labels() for file in files]
    # Where only some parts have labels, they label nothing.
    if not are_positions and all(file.form.index == labelled[0].form.index for file in labelled):
        return {file.file.address: file for file in labelled}
    return {file.file.address: file._replace(labels=None) for file in files}


def _shared_form(files: dict[str, Outline], in_folders: list[str], names: list[str]) -> Form:
    forms = [own.form for own in files.values()]
    if len({own.is_typed for own in forms}) > 1:
        examples = {own.form.is_typed: shown(address) for address, own in files.items()}
        raise ValueError(
            f"{examples[False]} is text, but {examples[True]} is not; all parts must be alike"
        )
    fullest = max(files.values(), key=lambda own: len(own.schema))
    first, written = (
        fullest.form,
        dict(zip(fullest.schema, fullest.form.header or [], strict=False)),
    )
    notes = [f"{len(files):,} file" + "s" * (len(files) > 1)]
    if in_folders:
        notes.append(f"{' and '.join(map(repr, in_folders))} from the folders' names")
    return replace(
        first,
        header=first.header and [written.get(name, given_name(name)) for name in names],
        decimal=next((own.decimal for own in forms if own.decimal), None),
        numbers_as_text=[
            name
            for name in first.numbers_as_text
            if all(name in f.form.numbers_as_text or name not in f.schema for f in files.values())
        ],
        notes=notes + list(dict.fromkeys(note for own in forms for note in own.notes)),
    )


def _check_visible(addresses: list[str], scheduler: str) -> None:
    for worker, problem in on_each_worker(scheduler, Job(_unseen, (addresses,))).items():
        if problem:
            raise ValueError(
                f"the Dask worker at {worker} {problem}; every worker needs the same paths, and "
                "its own credentials for an object store"
            )


def _unseen(addresses: list[str]) -> str | None:
    for address in addresses:
        if not is_remote(address) and not os.access(address, os.R_OK):
            return f"cannot see {address}"
    try:
        for address in [own for own in addresses if is_remote(own)][:1]:
            with reading(address):
                File.at(address)
    except ValueError as error:
        return str(error)
    return None
