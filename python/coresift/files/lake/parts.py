"""A table in many files, read a partition at a time, here or on a Dask cluster."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse
from tqdm import tqdm

from coresift.files.lake.addresses import is_remote, reading, without_secrets
from coresift.files.lake.columns import folder_columns, has_no_values, shared_schema
from coresift.files.lake.file import Outline, outline
from coresift.files.lake.partitions import FilePartition, Partition, copied_rows
from coresift.files.reading import LoadedTable
from coresift.files.source import Form, Hints
from coresift.kernels.arguments import Indices
from coresift.support.memory import check_cells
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
    row_bytes: float = 0
    """As far as the files tell."""
    marks: Sequence[str] = ()
    """Of the earlier batches of a growing table."""
    loaded: tuple[Indices, pl.DataFrame] | None = None
    """Ascending rows whose cells need not be read again."""
    scratch: tempfile.TemporaryDirectory[str] | None = None
    given: Any = None
    """The last batch of a growing table in the user's own container, if it came in one."""
    matrix: sparse.csr_array | None = None

    @classmethod
    def of_files(cls, addresses: list[str], hints: Hints, readers: Readers) -> Self:
        paths = [Path(own) for own in addresses if not is_remote(own)]
        name = without_secrets(os.path.commonprefix(addresses).rpartition(os.sep)[0] or ".")  # noqa: RUF071
        # Absolute, because a Dask worker has another working directory.
        addresses = [own if is_remote(own) else os.path.abspath(own) for own in addresses]  # noqa: PTH100
        if readers.scheduler:
            _check_visible(addresses, readers.scheduler)
        found = zip(addresses, readers.each("Opening", outline, addresses, hints), strict=True)
        if not (files := {address: own for address, own in found if own.rows}):
            raise ValueError(f"the parts in {name} are empty: they have no rows")
        first = next(iter(files.values()))
        in_folders = folder_columns(list(files))
        in_folders = in_folders.select(own for own in in_folders if own.name not in first.schema)

        def is_empty(address: str, column: str) -> bool:
            own = files[address]
            whole = FilePartition(
                0, own.rows, own.schema, address, own.reader, 0, pl.DataFrame(), hints
            )
            return has_no_values(whole.read([column]).to_series())

        types = shared_schema({address: own.schema for address, own in files.items()}, is_empty)
        form, types = _shared_form(files, in_folders.columns), types | in_folders.schema
        order = first.order if set(first.order) == set(types) else types
        schema = pl.Schema({column: types[column] for column in order})
        row_bytes = max(8 * len(schema), *(own.bytes / own.rows for own in files.values()))
        most = min(PARTITION_ROWS, 2 ** int(max(np.log2(PARTITION_BYTES / row_bytes), 0)))
        partitions, start = list[Partition](), 0
        for nth, (address, own) in enumerate(files.items()):
            step = own.rows if own.reader == "whole" else most
            for offset in range(0, own.rows, step):
                partitions.append(
                    FilePartition(
                        start + offset,
                        min(step, own.rows - offset),
                        schema,
                        address,
                        own.reader,
                        offset,
                        in_folders.slice(nth, 1),
                        hints,
                    )
                )
            start += own.rows
        return cls(
            name,
            paths,
            schema,
            form,
            hints,
            partitions,
            readers,
            in_folders.columns,
            order is not types,
            row_bytes,
        )

    @classmethod
    def of_query(cls, query: pl.LazyFrame, readers: Readers) -> Self:
        """Run once, into a temporary file, since a second run might order its rows otherwise."""
        scratch = tempfile.TemporaryDirectory()
        with reading("the LazyFrame"):
            query.sink_parquet(path := Path(scratch.name) / "query.parquet")
        parts = cls.of_files([str(path)], Hints(), readers)
        form = Form(is_typed=True)
        return replace(parts, name="the LazyFrame", paths=[], form=form, scratch=scratch)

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

    def cells(self, rows: Indices) -> Iterator[pl.DataFrame]:
        yield self.load(self.schema.names(), rows)

    def meaning(self, cells: pl.DataFrame) -> Cells:
        return Cells(cells, self.form, self.hints, self.name)

    def load(self, names: list[str], rows: Indices | None) -> pl.DataFrame:
        if self.loaded and rows is not None:
            held, cells = self.loaded
            if set(names) <= set(cells.columns) and np.isin(rows, held).all():
                return cells[names][np.searchsorted(held, rows)]
        count = self.size if rows is None else len(rows)
        check_cells(count, len(names), 8, "use fewer of its rows or files")
        wanted = [(own, None if rows is None else own.places(rows)) for own in self.partitions]
        wanted = [(own, places) for own, places in wanted if places is None or len(places)]
        return pl.concat(self.readers.each("Reading", _load, wanted, names), rechunk=True)


def _load(wanted: tuple[Partition, Indices | None], names: list[str]) -> pl.DataFrame:
    partition, places = wanted
    return partition.read(names) if places is None else copied_rows(partition.read(names), places)


def _shared_form(files: dict[str, Outline], in_folders: list[str]) -> Form:
    forms = [own.form for own in files.values()]
    if len({own.is_typed for own in forms}) > 1:
        examples = {own.form.is_typed: address for address, own in files.items()}
        raise ValueError(
            f"{examples[False]} is text, but {examples[True]} is not; all parts must be alike"
        )
    first, notes = forms[0], [f"{len(files):,} file" + "s" * (len(files) > 1)]
    if in_folders:
        notes.append(f"{' and '.join(map(repr, in_folders))} from the folders' names")
    return replace(
        first,
        header=first.header and first.header + in_folders,
        decimal=next((own.decimal for own in forms if own.decimal), None),
        numbers_as_text=[
            name
            for name in first.numbers_as_text
            if all(name in own.numbers_as_text for own in forms)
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
            outline(address, Hints())
    except ValueError as error:
        return str(error)
    return None
